%% What a Rookery node can do to Erlang, and to another like it. A puppet is a process in
%% programs/probe.c that makes the C calls it is told to.
-module(outgoing).

-compile([export_all, nowarn_export_all]).
-import(suite, [failure/1, next/0, nothing/0, until/1]).

-define(NODE, probe@localhost).
-define(PROBE, "tests/erlang/programs/probe").

set_up() ->
    suite:start(?PROBE, ?NODE, []).

puppet() -> puppet(?NODE).
puppet(Node) -> erpc:call(Node, probe, puppet, [self()]).

begin_order(Puppet, Order) -> Puppet ! {order, Order}.

outcome() ->
    receive
        {done, Result} -> Result
    after 60000 -> error(no_outcome)
    end.

order(Puppet, Order) ->
    begin_order(Puppet, Order),
    outcome().

idler() -> spawn(timer, sleep, [infinity]).

%% A gen_server and its supervisor.
init(supervisor) ->
    {ok, {#{}, [#{id => only, start => {gen_server, start_link, [?MODULE, child, []]}}]}};
init(State) ->
    {ok, State}.

handle_call({echo, Term}, _, State) -> {reply, Term, State};
handle_call(hang, _, State) -> {noreply, State};
handle_call(stop, _, State) -> {stop, {asked, to}, State}.

sends_test() ->
    P = puppet(),
    register(sends_test, self()),
    [ok = order(P, {send, To, N}) || {To, N} <- [{self(), 1}, {{sends_test, node()}, 2}, {alias(), 3}]],
    [1, 2, 3] = [next(), next(), next()],
    order(P, alias) ! by_alias,
    {got, by_alias} = next().

calls_test() ->
    P = puppet(),
    {ok, Server} = gen_server:start({local, served}, ?MODULE, {my, state}, []),
    {ok, 1} = order(P, {call, Server, {echo, 1}, infinity}),
    {ok, 2} = order(P, {call, {served, node()}, {echo, 2}, infinity}),
    {timeout, _} = order(P, {call, Server, hang, 10}),
    {ok, _} = order(P, {suspend, Server}),
    {ok, {my, state}} = order(P, {get_state, Server}),
    {timeout, _} = order(P, {call, Server, {echo, late}, 10}),
    {ok, _} = order(P, {resume, Server}),
    until(fun() -> process_info(Server, monitored_by) =:= {monitored_by, []} end),
    {exited, {asked, to}} = order(P, {call, Server, stop, infinity}),
    {noproc, _} = order(P, {call, {served, node()}, hello, infinity}),
    {ok, Supervisor} = supervisor:start_link(?MODULE, supervisor),
    {ok, [{only, _, worker, _}]} = order(P, {which_children, Supervisor}),
    nothing().

rpc_test() ->
    P = puppet(),
    {ok, [1, 2, 3]} = order(P, {rpc, node(), lists, seq, [1, 3], infinity}),
    {exited, {undef, _}} = order(P, {rpc, node(), no, such, [], infinity}),
    {exited, {badarith, _}} = order(P, {rpc, node(), erlang, '/', [1, 0], infinity}),
    {timeout, _} = order(P, {rpc, node(), timer, sleep, [60000], 10}),
    {noconnection, _} = order(P, {rpc, absent@localhost, erlang, node, [], infinity}).

links_test() ->
    P = puppet(),
    [Linked, Unlinked, Relinked] = Idlers = [idler(), idler(), idler()],
    [begin_order(P, {Verb, Pid}) || Pid <- Idlers, Verb <- [link, unlink, link, unlink]],
    [begin_order(P, {link, Pid}) || Pid <- [Linked, Relinked]],
    [ok = outcome() || _ <- lists:seq(1, 14)],
    exit(Unlinked, unseen),
    exit(Linked, seen),
    {got, {'EXIT', Linked, seen}} = next(),
    ok = order(P, {link, Linked}),
    {got, {'EXIT', Linked, noproc}} = next(),
    Ref = monitor(process, Relinked),
    exit(P, kill),
    {'DOWN', Ref, _, _, killed} = next().

monitors_and_exits_test() ->
    P = puppet(),
    Idler = idler(),
    register(idler, Idler),
    true = order(P, {demonitor, order(P, {monitor, Idler})}),
    ByPid = order(P, {monitor, Idler}),
    ByName = order(P, {monitor, {idler, node()}}),
    ok = order(P, {exit, Idler, {be, gone}}),
    Expected = lists:sort([
        {got, {'DOWN', ByPid, process, Idler, {be, gone}}},
        {got, {'DOWN', ByName, process, {idler, node()}, {be, gone}}}
    ]),
    Expected = lists:sort([next(), next()]),
    Unknown = order(P, {monitor, {idler, node()}}),
    {got, {'DOWN', Unknown, process, _, noproc}} = next().

a_resource_comes_back_as_itself_test() ->
    P = puppet(),
    Resource = order(P, resource),
    true = is_reference(Resource),
    true = order(P, {is_resource, Resource}).

what_erlang_cannot_hold_fails_the_sender_test() ->
    [
        begin
            P = puppet(),
            Ref = monitor(process, P),
            begin_order(P, Order),
            {'DOWN', Ref, _, _, {badarg, <<_, _/binary>>}} = next()
        end
     || Order <- [{send_nan, self()}, exit_with_nan]
    ],
    {badrpc, {'EXIT', {badarg, _}}} = rpc:call(?NODE, probe, nan, []),
    {badrpc, {'EXIT', {badarg, _}}} = rpc:block_call(?NODE, probe, nan, []).

a_call_that_ends_without_a_result_is_answered_test() ->
    {badrpc, {'EXIT', normal}} = rpc:block_call(?NODE, probe, quit, []),
    {exited, normal} = order(puppet(), {rpc, ?NODE, probe, quit, [], infinity}).

rex_is_restarted_test() ->
    suite:start(?PROBE, hurt@localhost, []),
    Ref = monitor(process, {rex, hurt@localhost}),
    exit(order(puppet(hurt@localhost), {whereis, rex}), kill),
    {'DOWN', Ref, _, _, killed} = next(),
    until(fun() -> is_pid(rpc:call(hurt@localhost, probe, puppet, [self()])) end).

a_call_learns_that_its_caller_has_gone_test() ->
    Me = self(),
    [
        begin
            Caller = spawn(rpc, How, [?NODE, probe, linger, [Me]]),
            {running, _, false} = next(),
            exit(Caller, kill),
            {woken, caller_gone, true} = next()
        end
     || How <- [call, block_call]
    ],
    Request = erpc:send_request(?NODE, probe, linger, [Me]),
    {running, _, false} = next(),
    {erpc, timeout} = failure(fun() -> erpc:receive_response(Request, 0) end),
    {woken, caller_gone, true} = next().

%% The probe lets two calls run, and two more wait.
calls_are_capped_test() ->
    Node = capped@localhost,
    suite:start(?PROBE, Node, []),
    Requests = [erpc:send_request(Node, probe, linger, [self()]) || _ <- lists:seq(1, 4)],
    {erpc, system_limit} = failure(fun() -> erpc:call(Node, probe, linger, [self()]) end),
    Started = fun() ->
        receive
            {running, Pid, false} -> Pid
        end
    end,
    First = [Started(), Started()],
    pong = net_adm:ping(Node),
    nothing(),
    [Pid ! finish || Pid <- First],
    [Started() ! finish || _ <- First],
    [finish = erpc:receive_response(Request) || Request <- Requests].

unreachable_nodes_test() ->
    P = puppet(),
    {noconnection, not_registered} = order(P, {connect, absent@localhost}),
    {noconnection, bad_name} = order(P, {connect, no_host}),
    ok = order(P, {send, {anyone, absent@localhost}, lost}),
    ok = order(P, {monitor_node, absent@localhost, true}),
    {got, {nodedown, absent@localhost}} = next(),
    suite:start(?PROBE, other@localhost, [], [{"ROOKERY_COOKIE", "another"}]),
    {noconnection, bad_cookie} = order(P, {connect, other@localhost}).

two_nodes_dial_each_other_at_once_test() ->
    suite:start(?PROBE, twin@localhost, []),
    [A, B] = [puppet(), puppet(twin@localhost)],
    [
        begin
            begin_order(A, {send, B, N}),
            begin_order(B, {send, A, N}),
            [{done, ok}, {done, ok}, {got, N}, {got, N}] = lists:sort([next(), next(), next(), next()]),
            ok = order(B, {monitor_node, ?NODE, true}),
            true = order(A, {disconnect, twin@localhost}),
            {got, {nodedown, ?NODE}} = next()
        end
     || N <- lists:seq(1, 20)
    ],
    {exited, {undef, _}} = order(A, {rpc, twin@localhost, no, such, [], infinity}),
    Large = rand:bytes(1000000),
    ok = order(A, {send, B, Large}),
    {got, Large} = next().

the_last_exit_goes_out_before_a_halt_test() ->
    Port = suite:start(?PROBE, brief@localhost, []),
    P = puppet(brief@localhost),
    Ref = monitor(process, P),
    Large = rand:bytes(5000000),
    begin_order(P, {send, self(), Large}),
    begin_order(P, {halt, 3}),
    [Large, {done, ok}, {'DOWN', Ref, _, _, shutdown}] = [next(), next(), next()],
    3 = suite:await_exit(Port).

%% One more VM, which ends with its standard input, serves every test that harms a peer.
another_erlang_node_test() ->
    Victim = victim@localhost,
    Boot = "io:put_chars(\"ready\\n\"), io:get_line(\"\"), halt().",
    Port = open_port({spawn_executable, filename:join([code:root_dir(), "bin", "erl"])}, [
        {args, ["-noshell", "-sname", atom_to_list(Victim), "-kernel", "net_ticktime", "4"] ++
            ["-pa", filename:dirname(code:which(?MODULE)), "-eval", Boot]},
        {line, 100}
    ]),
    "ready" = suite:output(Port),
    try
        both_dial_at_once(Victim),
        freeze(Victim, Port),
        kill(Victim, Port)
    after
        suite:signal(Port, "KILL")
    end.

both_dial_at_once(Victim) ->
    P = puppet(),
    Echo = spawn(Victim, fun Loop() ->
        receive
            {tell, Message} -> P ! Message;
            {Me, Message} -> Me ! Message
        end,
        Loop()
    end),
    [
        begin
            Echo ! {tell, N},
            begin_order(P, {send, Echo, {self(), N}}),
            [N, {done, ok}, {got, N}] = lists:sort([next(), next(), next()]),
            true = order(P, {disconnect, Victim}),
            until(fun() -> erpc:call(Victim, erlang, nodes, [hidden]) =:= [] end)
        end
     || N <- lists:seq(1, 10)
    ].

freeze(Victim, Port) ->
    Sink = spawn(Victim, timer, sleep, [infinity]),
    Patient = puppet(),
    {ok, _} = order(Patient, {connect, Victim}),
    %% This node ticks too seldom for a tick time of four seconds, so it keeps talking.
    suite:start(?PROBE, hasty@localhost, [], [{"ROOKERY_TICKTIME", "4"}]),
    Hasty = puppet(hasty@localhost),
    {ok, Timer} = timer:send_interval(200, {nobody, hasty@localhost}, chatter),
    {ok, _} = order(Hasty, {connect, Victim}),
    suite:signal(Port, "STOP"),
    true = order(Patient, {flood, Sink}) < 64 bsl 20,
    {noconnection, _} = order(Hasty, {rpc, Victim, erlang, node, [], infinity}),
    true = order(Patient, {disconnect, Victim}),
    suite:signal(Port, "CONT"),
    until(fun() -> order(Hasty, {rpc, Victim, erlang, node, [], infinity}) =:= {ok, Victim} end),
    timer:cancel(Timer).

kill(Victim, Port) ->
    [Watcher, Caller] = [puppet(), puppet()],
    ok = order(Watcher, {monitor_nodes, true}),
    Far = spawn(Victim, timer, sleep, [infinity]),
    ok = order(Watcher, {link, Far}),
    {got, {nodeup, Victim}} = next(),
    true = lists:member(Victim, order(Watcher, nodes)),
    Ref = order(Watcher, {monitor, Far}),
    Me = self(),
    Hang = fun() ->
        Me ! in_the_call,
        timer:sleep(infinity)
    end,
    begin_order(Caller, {rpc, Victim, erlang, apply, [Hang, []], infinity}),
    in_the_call = next(),
    suite:signal(Port, "KILL"),
    {noconnection, _} = outcome(),
    {got, {'EXIT', Far, noconnection}} = next(),
    {got, {'DOWN', Ref, process, Far, noconnection}} = next(),
    {got, {nodedown, Victim}} = next().
