%% What Erlang can do to a Rookery node, with examples/kv_node as that node.
-module(incoming).

-compile([export_all, nowarn_export_all]).
-import(suite, [failure/1, next/0, nothing/0, until/1]).

-define(NODE, kv@localhost).
-define(KV, {kv, ?NODE}).

set_up() ->
    suite:start("examples/kv_node", ?NODE, []).

call(Request) -> gen_server:call(?KV, Request, 60000).

%% Returns once all that was sent to Worker before has been handled, and answered.
sync(Worker) ->
    Worker ! {self(), sync},
    sync = next().

ping_test() ->
    pong = net_adm:ping(?NODE),
    true = lists:member(?NODE, nodes(hidden)),
    [] = nodes().

calls_test() ->
    error = call({get, {any, <<"key">>}}),
    ok = call({put, {any, <<"key">>}, #{a => [1.5, self()]}}),
    Expected = #{a => [1.5, self()]},
    {ok, Expected} = call({get, {any, <<"key">>}}),
    {ok, Expected} = gen_server:call(?KV, {get, {any, <<"key">>}}, infinity),
    {reply, 7} = gen_server:wait_response(gen_server:send_request(?KV, {echo, 7}), 60000),
    {noproc, _} = failure(fun() -> gen_server:call({nobody, ?NODE}, hello) end).

system_messages_test() ->
    ok = call({put, seen, yes}),
    #{seen := yes} = sys:get_state(?KV),
    ok = sys:suspend(?KV),
    Request = gen_server:send_request(?KV, {echo, later}),
    #{seen := yes} = sys:get_state(?KV),
    timeout = gen_server:wait_response(Request, 0),
    ok = sys:resume(?KV),
    {reply, later} = gen_server:wait_response(Request, 60000).

status_has_the_shape_of_a_gen_servers_test() ->
    Kv = erpc:call(?NODE, erlang, whereis, [kv]),
    Sup = erpc:call(?NODE, erlang, whereis, [kv_sup]),
    State = sys:get_state(?KV),
    ok = sys:suspend(?KV),
    {status, Kv, {module, gen_server}, [[], suspended, Sup, [], Report]} = sys:get_status(?KV),
    ok = sys:resume(?KV),
    [
        {header, "Status for generic server kv"},
        {data, [{"Status", suspended}, {"Parent", Sup}, {"Logged events", []}]},
        {data, [{"State", State}]}
    ] = Report,
    {status, Sup, _, [_, running | _]} = sys:get_status(Sup).

%% A fun that fails must do so as it does on a real server, and leave the state alone.
replacing_a_state_test() ->
    #{replaced := 1} = sys:replace_state(?KV, fun(Map) -> Map#{replaced => 1} end),
    {ok, Real} = gen_server:start_link(?MODULE, real, []),
    [
        begin
            Expected = failure(fun() -> sys:replace_state(Real, Fun) end),
            Expected = failure(fun() -> sys:replace_state(?KV, Fun) end)
        end
     || Fun <- [fun(_) -> error(no) end, fun(_) -> exit(no) end, fun(_) -> throw(no) end]
    ],
    {ok, 1} = call({get, replaced}),
    {callback_failed, _, {error, no_set_state}} =
        failure(fun() -> sys:replace_state({kv_sup, ?NODE}, fun(State) -> State end) end).

init(State) -> {ok, State}.

child_specs_test() ->
    {ok, #{id := kv, restart := permanent, shutdown := 5000, type := worker} = Spec} =
        supervisor:get_childspec({kv_sup, ?NODE}, kv),
    ok = supervisor:check_childspecs([Spec]),
    {error, not_found} = supervisor:get_childspec({kv_sup, ?NODE}, other).

what_tools_ask_first_test() ->
    Ask = fun(Function, Args) -> erpc:call(?NODE, erlang, Function, Args) end,
    ?NODE = Ask(node, []),
    ?NODE = rpc:block_call(?NODE, erlang, node, []),
    {[], [Me]} = {Ask(nodes, []), Ask(nodes, [connected])},
    Me = node(),
    undefined = Ask(whereis, [nobody]),
    [] = [kv, kv_sup, rex] -- Ask(registered, []),
    [Kv, Sup] = [Ask(whereis, [Name]) || Name <- [kv, kv_sup]],
    [] = [Kv, Sup] -- Ask(processes, []),
    true = Ask(system_info, [process_count]) > 2,

    Worker = call(worker),
    link(Worker),
    Ref = monitor(process, Worker),
    Self = self(),
    [{links, [Self]}, {monitored_by, [Self]}, {label, <<"worker">>}, {registered_name, []}] =
        Ask(process_info, [Worker, [links, monitored_by, label, registered_name]]),
    [] = Ask(process_info, [Worker, registered_name]),
    {trap_exit, true} = Ask(process_info, [Sup, trap_exit]),
    [{registered_name, kv} | Items] = Ask(process_info, [Kv]),
    {links, [Sup]} = lists:keyfind(links, 1, Items),
    true = Ask(is_process_alive, [Worker]),
    unlink(Worker),
    exit(Worker, kill),
    {'DOWN', Ref, _, _, killed} = next(),
    {false, undefined} = {Ask(is_process_alive, [Worker]), Ask(process_info, [Worker])},

    Memory = Ask(memory, []),
    Kinds = [Kind || {Kind, _} <- erlang:memory()],
    Kinds = [Kind || {Kind, _} <- Memory],
    [{total, Total}, {processes, InProcesses}, {system, Rest}] =
        Ask(memory, [[total, processes, system]]),
    true = InProcesses > 0 andalso Total =:= InProcesses + Rest,
    [
        {exception, badarg, _} = failure(fun() -> Ask(Function, Args) end)
     || {Function, Args} <- [
            {whereis, [1]},
            {memory, [other]},
            {nodes, [other]},
            {process_info, [Self]},
            {process_info, [Kv, [status | other]]},
            {is_process_alive, [kv]}
        ]
    ].

supervision_test() ->
    [{kv, Old, worker, _}] = supervisor:which_children({kv_sup, ?NODE}),
    ByName = monitor(process, ?KV),
    {{boom, 1}, _} = failure(fun() -> call({crash, {boom, 1}}) end),
    {'DOWN', ByName, process, ?KV, {boom, 1}} = next(),
    until(fun() ->
        [{kv, New, worker, _}] = supervisor:which_children({kv_sup, ?NODE}),
        is_pid(New) andalso New =/= Old
    end),
    error = call({get, seen}),
    1 = proplists:get_value(active, supervisor:count_children({kv_sup, ?NODE})).

sends_test() ->
    Worker = call(worker),
    register(sends_test, self()),
    Alias = alias(),
    [Worker ! {To, N} || {To, N} <- [{self(), 1}, {{sends_test, node()}, 2}, {Alias, 3}]],
    [1, 2, 3] = [next(), next(), next()],
    unalias(Alias),
    Worker ! {Alias, dropped},
    sync(Worker),
    Numbers = lists:seq(1, 20000),
    [Worker ! {self(), N} || N <- Numbers],
    Numbers = [next() || _ <- Numbers].

traced_sends_test() ->
    Worker = call(worker),
    seq_trace:set_token(label, {any, term}),
    traced = call({echo, traced}),
    seq_trace:set_token(label, 1),
    3 = erpc:call(?NODE, kv, sum, [[1, 2]]),
    seq_trace:set_token(label, 1),
    Ref = monitor(process, Worker),
    exit(Worker, traced),
    {'DOWN', Ref, _, _, traced} = next().

links_test() ->
    process_flag(trap_exit, true),
    Worker = call(worker),
    link(Worker),
    Worker ! {stop, {my, reason}},
    {'EXIT', Worker, {my, reason}} = next(),
    link(Worker),
    {'EXIT', Worker, noproc} = next(),

    Victim = call(worker),
    Ref = monitor(process, Victim),
    spawn(fun() ->
        link(Victim),
        exit(contagious)
    end),
    {'DOWN', Ref, process, Victim, contagious} = next().

unlinks_test() ->
    process_flag(trap_exit, true),
    [
        begin
            Worker = call(worker),
            [link(Worker) andalso unlink(Worker) || _ <- lists:seq(1, 20)],
            Relink andalso link(Worker),
            Ref = monitor(process, Worker),
            Worker ! {stop, done},
            Relink andalso ({'EXIT', Worker, done} = next()),
            {'DOWN', Ref, _, _, done} = next(),
            nothing()
        end
     || Relink <- [false, true]
    ].

exit_signals_test() ->
    [
        begin
            Worker = call(worker),
            Ref = monitor(process, Worker),
            exit(Worker, normal),
            sync(Worker),
            exit(Worker, Sent),
            {'DOWN', Ref, process, Worker, Seen} = next()
        end
     || {Sent, Seen} <- [{kill, killed}, {{go, away}, {go, away}}]
    ].

monitors_test() ->
    Worker = call(worker),
    Dropped = monitor(process, Worker),
    Kept = monitor(process, Worker),
    demonitor(Dropped),
    Reason = rand:bytes(300000),
    Worker ! {stop, Reason},
    {'DOWN', Kept, process, Worker, Reason} = next(),
    Late = monitor(process, Worker),
    {'DOWN', Late, process, Worker, noproc} = next(),
    Unknown = monitor(process, {nobody, ?NODE}),
    {'DOWN', Unknown, process, {nobody, ?NODE}, noproc} = next().

exports_test() ->
    5050 = erpc:call(?NODE, kv, sum, [lists:seq(1, 100)]),
    0 = rpc:call(?NODE, kv, sum, [[]]),
    Large = [1 bsl 200, -(1 bsl 63), (1 bsl 63) - 1, (1 bsl 63) - 1, -7],
    true = lists:sum(Large) =:= rpc:call(?NODE, kv, sum, [Large], 60000),
    3 = rpc:block_call(?NODE, kv, sum, [[1, 2]]),
    {[3], []} = rpc:multicall([?NODE], kv, sum, [[1, 2]]),
    {rex, ?NODE} ! {self(), {call, kv, sum, [[4, 5]], user}},
    {rex, 9} = next(),
    Requests = [erpc:send_request(?NODE, kv, sum, [[N, N]]) || N <- lists:seq(1, 1000)],
    1001000 = lists:sum([erpc:receive_response(R) || R <- Requests]),
    {badrpc, {'EXIT', {badarg, x}}} = rpc:call(?NODE, kv, sum, [[x]]).

broadcasts_test() ->
    {[], [?NODE]} = rpc:sbcast([?NODE], nobody, hello),
    {[?NODE], []} = rpc:sbcast([?NODE], kv, {'$gen_call', {self(), tag}, {echo, 1}}),
    {tag, 1} = next(),
    abcast = rpc:abcast([?NODE], kv, {'$gen_call', {self(), tag}, {echo, 2}}),
    {tag, 2} = next(),
    {rex, ?NODE} ! {self(), {send, nobody, hello}},
    {rex, ?NODE, {nonexisting_name, nobody}} = next(),
    {rex, ?NODE} ! {self(), {send, call(worker), hello}},
    hello = next(),
    {rex, ?NODE} ! {self(), unheard_of},
    {rex, ?NODE} ! {self(), features_request},
    {features_reply, ?NODE, [erpc]} = next().

nothing_else_is_exported_test() ->
    {badrpc, {'EXIT', {undef, [{os, cmd, ["id"], []}]}}} = rpc:call(?NODE, os, cmd, ["id"]),
    {badrpc, {'EXIT', {undef, _}}} = rpc:call(?NODE, kv, sum, [1, 2]),
    {badrpc, {'EXIT', {undef, _}}} = rpc:block_call(?NODE, kv, product, [[]]),
    {exception, undef, _} = failure(fun() -> erpc:call(?NODE, fun() -> ok end) end),
    {_, Undefined} = spawn_monitor(?NODE, erlang, halt, []),
    {'DOWN', Undefined, _, _, {undef, _}} = next(),
    process_flag(trap_exit, true),
    Linked = spawn_link(?NODE, kv, sum, [[1]]),
    {'EXIT', Linked, normal} = next().

random_terms_test() ->
    Seed = list_to_integer(os:getenv("TEST_SEED", integer_to_list(os:system_time(second)))),
    rand:seed(exsss, Seed),
    put(port, hd(erlang:ports())),
    Terms = [term(4) || _ <- lists:seq(1, 2000)],
    [
        case gen_server:wait_response(Request, 60000) of
            {reply, Term} -> ok;
            Other -> error({seed, Seed, sent, Term, got, Other})
        end
     || {Term, Request} <- [{T, gen_server:send_request(?KV, {echo, T})} || T <- Terms]
    ].

term(0) ->
    Pid = self(),
    Bits = rand:uniform(200),
    Leaves = {
        rand:uniform(1 bsl Bits) - rand:uniform(1 bsl Bits),
        rand:normal() * math:pow(2, Bits - 100),
        list_to_atom([rand:uniform(2000) || _ <- lists:seq(1, rand:uniform(2))]),
        rand:bytes(Bits),
        <<(rand:uniform(1 bsl Bits)):Bits>>,
        binary_to_list(rand:bytes(Bits div 10)),
        Pid,
        make_ref(),
        get(port),
        fun lists:sum/1,
        fun() -> {Pid, Bits} end
    },
    element(rand:uniform(tuple_size(Leaves)), Leaves);
term(Depth) ->
    Items = [term(rand:uniform(Depth) - 1) || _ <- lists:seq(2, rand:uniform(8))],
    case rand:uniform(4) of
        1 -> Items;
        2 -> Items ++ term(0);
        3 -> list_to_tuple(Items);
        4 -> maps:from_list([{Key, term(0)} || Key <- Items])
    end.

sizes_around_a_fragment_test() ->
    Bytes = rand:bytes(140000),
    [
        Term = call({echo, Term})
     || Size <- lists:seq(65440, 65560, 7) ++ lists:seq(131000, 131100, 9),
        Part <- [binary:part(Bytes, 0, Size)],
        Term <- [Part, [Part, middle, Part]]
    ],
    List = lists:seq(1, 200000),
    List = call({echo, List}).

%% The large one is queued first, as its sender's next message to the other worker proves. With one
%% scheduler, no stall of a thread can let the writer finish before that worker has run.
a_large_message_holds_up_only_its_sender_test() ->
    Large = binary:copy(rand:bytes(1000), 50000),
    suite:start("examples/kv_node", solo@localhost, [], [{"ROOKERY_SCHEDULERS", "1"}]),
    [Slow, Quick] = [gen_server:call({kv, solo@localhost}, worker, 60000) || _ <- [1, 2]],
    Slow ! {self(), Large},
    Slow ! {Quick, {self(), small}},
    Slow ! {self(), after_large},
    [small, true, after_large] = [next(), next() =:= Large, next()].

reconnection_test() ->
    Worker = call(worker),
    Tied = call(worker),
    process_flag(trap_exit, true),
    link(Tied),
    sync(Tied),
    true = disconnect_node(?NODE),
    {'EXIT', Tied, noconnection} = next(),
    sync(Worker),
    Ref = monitor(process, Tied),
    {'DOWN', Ref, _, _, Reason} = next(),
    true = lists:member(Reason, [noproc, noconnection]).

a_restarted_node_has_none_of_the_old_pids_test() ->
    Node = again@localhost,
    First = suite:start("examples/kv_node", Node, []),
    Old = gen_server:call({kv, Node}, worker),
    monitor_node(Node, true),
    suite:signal(First, "KILL"),
    {nodedown, Node} = next(),
    until(fun() -> not lists:keymember("again", 1, element(2, net_adm:names(localhost))) end),
    suite:start("examples/kv_node", Node, []),
    New = gen_server:call({kv, Node}, worker),
    true = New =/= Old,
    Old ! {self(), stale},
    New ! {Old, {self(), stale}},
    Ref = monitor(process, Old),
    {'DOWN', Ref, process, Old, noproc} = next(),
    sync(New).

a_wrong_cookie_is_refused_and_not_logged_test() ->
    Port = suite:start("examples/kv_node", shy@localhost, [], [{"ROOKERY_COOKIE", "sesame"}]),
    pang = net_adm:ping(shy@localhost),
    Line = suite:output(Port),
    true = string:find(Line, "bad_cookie") =/= nomatch,
    nomatch = string:find(Line, "sesame"),
    erlang:set_cookie(shy@localhost, sesame),
    pong = net_adm:ping(shy@localhost).

shutdown_lets_the_last_signals_out_test() ->
    Port = suite:start("examples/kv_node", brief@localhost, []),
    Ref = monitor(process, {kv, brief@localhost}),
    ok = gen_server:call({kv, brief@localhost}, {put, a, b}),
    suite:signal(Port, "TERM"),
    0 = suite:await_exit(Port),
    {'DOWN', Ref, _, _, shutdown} = next().
