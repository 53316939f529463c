%% TLS distribution, with certificates that test_tls.sh has put in the home folder.
-module(secured).

-compile([export_all, nowarn_export_all]).

set_up() -> ok.

start(Node, Certificate) ->
    Files = [filename:join(os:getenv("HOME"), File) || File <- [Certificate, "authority.pem"]],
    suite:start("examples/kv_node", Node, ["--tls" | Files]).

both_directions_test() ->
    start(kv@localhost, "node.pem"),
    Large = rand:bytes(3000000),
    Large = gen_server:call({kv, kv@localhost}, {echo, Large}, 60000),
    Worker = gen_server:call({kv, kv@localhost}, worker),

    %% A second node passes the word on, so the first must be the one that connects.
    start(relay@localhost, "node.pem"),
    Relay = gen_server:call({kv, relay@localhost}, worker),
    true = disconnect_node(kv@localhost),
    suite:until(fun() ->
        Relay ! {Worker, {self(), dialled}},
        receive
            dialled -> true
        after 200 -> false
        end
    end).

a_stranger_is_refused_test() ->
    start(stranger@localhost, "stranger.pem"),
    pang = net_adm:ping(stranger@localhost).
