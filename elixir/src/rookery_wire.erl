%% @private The socket to a program, and the frames on it. Design: docs/design/parent.md.
%%
%% A frame is that of Erlang's distribution protocol, in its form without a header. The program
%% sends one frame to a packet; this VM sends any number, each led by its own length.
-module(rookery_wire).

-export([listen/0, accept/2, frame/1, frame/2, tick/0, split/1]).
-export_type([frame/0]).

-type frame() :: {Size :: pos_integer(), iodata()}.

-define(PASS_THROUGH, 112).
-define(SOL_SOCKET, 1).
-define(SO_PEERCRED, 17).

%% Monitors, by name too; a sender in each message; reasons as payloads; aliases; acknowledged unlinks.
-define(FLAGS, (1 bsl 3) bor (1 bsl 5) bor (1 bsl 19) bor (1 bsl 22) bor (1 bsl 25) bor (1 bsl 35)).
-define(FLAG_OF_28, 1 bsl 37).
-define(FLAG_OF_29, 1 bsl 38).

%% Listens under an abstract name, which needs no folder to write in, and leaves nothing behind.
%% Returns the name as the program is to be given it.
-spec listen() -> {ok, gen_tcp:socket(), string()} | {error, term()}.
listen() ->
    {Random, _} = rand:bytes_s(12, rand:seed_s(exsss)),
    Name = lists:concat(["rookery-", os:getpid(), "-", binary_to_list(binary:encode_hex(Random))]),
    %% A send waits only once 2 GiB are queued, so that a frozen program cannot freeze its keeper.
    Options = [{inet_backend, inet}, {ifaddr, {local, list_to_binary([0 | Name])}}, binary,
               {active, false}, {packet, 4}, {sndbuf, 1 bsl 20}, {buffer, 1 bsl 16},
               {high_watermark, 1 bsl 31 - 1}, {send_timeout, 1000}, {send_timeout_close, true}],
    case gen_tcp:listen(0, Options) of
        {ok, Listener} -> {ok, Listener, [$@ | Name]};
        {error, _} = Error -> Error
    end.

%% Waits for a connection from this user, exchanges the greetings, and gives the socket to `Owner'.
-spec accept(gen_tcp:socket(), pid()) ->
          {ok, gen_tcp:socket(), node(), MaxMessage :: pos_integer()} | {error, term()}.
accept(Listener, Owner) ->
    case gen_tcp:accept(Listener) of
        {ok, Socket} ->
            case user_of(Socket) =:= user_of(Listener) of
                true ->
                    greet(Socket, Owner);
                false ->
                    ok = gen_tcp:close(Socket),
                    accept(Listener, Owner)
            end;
        {error, _} = Error ->
            Error
    end.

%% The user at the other end. For a listener, Linux gives the user that listens.
user_of(Socket) ->
    {ok, [{raw, _, _, <<_Pid:32, User:32/native, _Group:32>>}]} =
        inet:getopts(Socket, [{raw, ?SOL_SOCKET, ?SO_PEERCRED, 12}]),
    User.

greet(Socket, Owner) ->
    _ = gen_tcp:send(Socket, [<<(flags()):64>>, atom_to_binary(node())]),
    case gen_tcp:recv(Socket, 0) of
        {ok, <<MaxMessage:32, Name/binary>>} ->
            ok = gen_tcp:controlling_process(Socket, Owner),
            {ok, Socket, binary_to_atom(Name), MaxMessage};
        {error, _} = Error ->
            Error
    end.

%% From these the program learns which terms this VM can decode.
flags() ->
    case list_to_integer(erlang:system_info(otp_release)) of
        Release when Release >= 29 -> ?FLAGS bor (?FLAG_OF_28) bor (?FLAG_OF_29);
        28 -> ?FLAGS bor (?FLAG_OF_28);
        _ -> ?FLAGS
    end.

-spec frame(tuple()) -> frame().
frame(Control) ->
    framed([term_to_binary(Control)]).

%% Large binaries in the payload are not copied.
-spec frame(tuple(), term()) -> frame().
frame(Control, Payload) ->
    framed([term_to_binary(Control) | erlang:term_to_iovec(Payload)]).

framed(Terms) ->
    Size = 1 + iolist_size(Terms),
    {Size, [<<Size:32, ?PASS_THROUGH>> | Terms]}.

-spec tick() -> frame().
tick() ->
    {4, <<0:32>>}.

%% Decodes the control message of a packet. The payload is left to whoever it is for.
-spec split(binary()) -> {Control :: term(), Payload :: binary()}.
split(<<?PASS_THROUGH, Terms/binary>>) ->
    {Control, Used} = binary_to_term(Terms, [used]),
    <<_:Used/binary, Payload/binary>> = Terms,
    {Control, Payload}.
