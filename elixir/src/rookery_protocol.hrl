%% The first elements of control messages, as src/erlang/protocol.h has them.
-define(LINK, 1).
-define(SEND, 2).
-define(EXIT, 3).
-define(REG_SEND, 6).
-define(EXIT2, 8).
-define(MONITOR, 19).
-define(DEMONITOR, 20).
-define(SEND_SENDER, 22).
-define(PAYLOAD_EXIT, 24).
-define(PAYLOAD_EXIT2, 26).
-define(PAYLOAD_DOWN, 28).
-define(ALIAS_SEND, 33).
-define(UNLINK, 35).
-define(UNLINK_ACK, 36).
-define(ALTACT, 37).
-define(PARENT_CALL, 64).
-define(PARENT_ABANDON, 65).

%% The second element of an ALTACT message, which can go to a pid, a name or an alias.
-define(AS_MESSAGE, 0).
-define(AS_EXIT, 16).
