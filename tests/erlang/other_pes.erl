%% Erlang talks to the processes of PEs that did not start the node; see programs/spread.c.
-module(other_pes).

-compile([export_all, nowarn_export_all]).

-import(suite, [next/0, nothing/0, until/1]).

-define(NODE, spread@localhost).

set_up() ->
    suite:start("tests/erlang/programs/spread", ?NODE, []).

agent(Pe) ->
    agent(?NODE, Pe).

agent(Node, Pe) ->
    rpc:call(Node, spread, agent, [Pe, self()]).

do(Agent, Order) ->
    gen_server:call(Agent, Order, infinity).

got(Agent) ->
    {got, Agent, Message} = next(),
    Message.

%% Everything that the agent had sent before has arrived, and the other way round.
settle(Agent) ->
    do(Agent, pe).

idler() ->
    spawn(fun() ->
        receive
            Reason -> exit(Reason)
        end
    end).

links_of(Pid) ->
    element(2, process_info(Pid, links)).

%% A launched PE and a worker, both of which are not the gateway.
on_each(Node, Pe, Test) ->
    Test(agent(Node, Pe)),
    Worker = rpc:call(Node, spread, start_worker, []),
    Test(agent(Node, Worker)),
    true = rpc:call(Node, spread, kill_worker, [Worker]).

converse(Agent) ->
    Agent ! {hello, <<0:800000>>},
    {hello, <<0:800000>>} = got(Agent),
    register(tester, self()),
    ok = do(Agent, {send, {tester, node()}, by_name}),
    by_name = next(),
    unregister(tester),
    6 = do(Agent, {rpc, node(), [[1, 2, 3]]}),
    Ref = monitor(process, Agent),
    process_flag(trap_exit, true),
    link(Agent),
    catch do(Agent, {exit, {because, [1]}}),
    receive
        {'DOWN', Ref, process, Agent, Down} -> {because, [1]} = Down
    end,
    {'EXIT', Agent, {because, [1]}} = next(),
    monitor(process, Agent),
    {'DOWN', _, process, Agent, noproc} = next().

any_pe_sends_calls_and_answers_test() ->
    2 = do(agent(2), pe),
    on_each(?NODE, 2, fun converse/1).

the_node_may_be_on_any_pe_test() ->
    suite:start("tests/erlang/programs/spread", aside@localhost, ["1"]),
    converse(agent(aside@localhost, 0)),
    on_each(aside@localhost, 2, fun converse/1).

watch_erlang(Agent) ->
    [Linked, Watched, Named, Spared] = [idler() || _ <- lists:seq(1, 4)],
    register(named, Named),
    ok = do(Agent, {link, Linked}),
    Ref = do(Agent, {monitor, Watched}),
    ByName = do(Agent, {monitor, {named, node()}}),
    ok = do(Agent, {link, Spared}),
    ok = do(Agent, {unlink, Spared}),
    ok = do(Agent, {demonitor, do(Agent, {monitor, Spared})}),
    [{links, []}, {monitored_by, []}] = process_info(Spared, [links, monitored_by]),
    Linked ! first,
    {'EXIT', Linked, first} = got(Agent),
    Watched ! second,
    {'DOWN', Ref, process, Watched, second} = got(Agent),
    Named ! third,
    Name = {named, node()},
    {'DOWN', ByName, process, Name, third} = got(Agent),
    ok = do(Agent, {link, Linked}),
    {'EXIT', Linked, noproc} = got(Agent),
    exit(Agent, go_away),
    Self = self(),
    {'EXIT', Self, go_away} = got(Agent).

any_pe_links_and_monitors_test() ->
    on_each(?NODE, 1, fun watch_erlang/1).

a_node_that_cannot_be_reached_is_noconnection_test() ->
    noconnection = do(agent(1), {call, {nobody, absent@localhost}, hello}).

a_lost_worker_fires_every_link_in_erlang_test() ->
    process_flag(trap_exit, true),
    Worker = rpc:call(?NODE, spread, start_worker, []),
    [Ours, Theirs, Survivor] = [agent(Pe) || Pe <- [Worker, Worker, 1]],
    Watched = idler(),
    link(Ours),
    link(Survivor),
    ok = do(Theirs, {link, self()}),
    do(Theirs, {monitor, Watched}),
    Ref = monitor(process, Theirs),
    true = rpc:call(?NODE, spread, kill_worker, [Worker]),
    Expected = [
        {'EXIT', Ours, noconnection},
        {'EXIT', Theirs, noconnection},
        {'DOWN', Ref, process, Theirs, noconnection}
    ],
    [] = Expected -- [next() || _ <- Expected],
    until(fun() -> process_info(Watched, monitored_by) == {monitored_by, []} end),
    monitor(process, Ours),
    {'DOWN', _, process, Ours, noconnection} = next(),
    1 = settle(Survivor),
    nothing().

a_lost_connection_fires_every_link_on_the_other_pes_test() ->
    Agent = agent(2),
    Idler = idler(),
    Ref = do(Agent, {monitor, Idler}),
    true = erlang:disconnect_node(?NODE),
    {'DOWN', Ref, process, Idler, noconnection} = got(Agent).

%% Whichever end acts last, the two must agree: one exit if Erlang is linked, and else none.
both_ends_agree_after_linking_and_unlinking_at_once_test() ->
    lists:foreach(fun flap/1, lists:seq(20, 59)).

flap(Times) ->
    Agent = agent(1),
    Parent = self(),
    Other = spawn(fun() ->
        receive
            go -> [(lists:nth(1 + N rem 2, [fun link/1, fun unlink/1]))(Agent) || N <- lists:seq(1, Times)]
        end,
        [settle(Agent) || _ <- [1, 2, 3]],
        Parent ! settled,
        receive
            Reason -> exit(Reason)
        end
    end),
    Request = gen_server:send_request(Agent, {flap, Other, Times div 2}),
    Other ! go,
    {reply, ok} = gen_server:wait_response(Request, infinity),
    settled = next(),
    [settle(Agent) || _ <- [1, 2, 3]],
    IsLinked = lists:member(Agent, links_of(Other)),
    Ref = do(Agent, {monitor, Other}),
    Other ! bye,
    Expected = [{'DOWN', Ref, process, Other, bye} | [{'EXIT', Other, bye} || IsLinked]],
    [] = Expected -- [got(Agent) || _ <- Expected],
    settle(Agent),
    nothing().

a_term_that_cannot_be_sent_is_its_senders_fault_test() ->
    Agent = agent(1),
    ok = do(Agent, {send_unsendable, self()}),
    {'EXIT', _, {badarg, _}} = got(Agent),
    1 = settle(Agent).

a_slow_node_holds_back_its_senders_and_no_others_test() ->
    Port = suite:start("tests/erlang/programs/spread", slow@localhost, []),
    Sink = agent(slow@localhost, 0),
    [Flooder, Other] = [agent(1), agent(1)],
    0 = do(Other, {call, Sink, pe}),
    suite:signal(Port, "STOP"),
    Sent = do(Flooder, {flood, Sink, 5000, <<0:800000>>}),
    1 = settle(Other),
    suite:signal(Port, "CONT"),
    true = Sent < 1000,
    [{N, _} = got(Sink) || N <- lists:seq(1, Sent)].

bounded(Refuses) ->
    Pid = rpc:call(?NODE, spread, bounded, [self(), Refuses]),
    trapping = next(),
    Pid.

a_full_mailbox_on_another_pe_takes_a_backlog_test() ->
    Agent = bounded(false),
    [Agent ! N || N <- lists:seq(1, 500)],
    1 = settle(agent(1)),
    exit(Agent, go),
    [N = got(Agent) || N <- lists:seq(1, 500)].

a_full_mailbox_on_another_pe_refuses_test() ->
    Agent = bounded(true),
    Other = agent(1),
    [begin Agent ! N, settle(Other) end || N <- lists:seq(1, 30)],
    exit(Agent, go),
    Got = [got(Agent) || _ <- lists:seq(1, 10)],
    Got = lists:seq(1, 10),
    settle(Other),
    Agent ! last,
    true = lists:member(got(Agent), [11, last]).

a_pe_that_becomes_a_node_gives_up_its_links_by_the_gateway_test() ->
    Worker = rpc:call(?NODE, spread, start_worker, []),
    Agent = agent(Worker),
    Ref = monitor(process, Agent),
    catch do(Agent, {become_node, own@localhost}),
    receive
        {'DOWN', Ref, process, Agent, Reason} -> noconnection = Reason
    end,
    true = rpc:call(?NODE, spread, kill_worker, [Worker]).
