%% This node shares one scope with a real Erlang node and one with programs/grouper.c. Both pairs
%% go through the same random steps, and after each they must have the same members and events.
-module(groups).

-compile([export_all, nowarn_export_all]).
-import(suite, [next/0, until/1]).

-define(GROUPER, "tests/erlang/programs/grouper").
-define(GROUPS, [kv, {room, <<"lobby">>}, 1, 1.0]).
-define(SLOTS, 3).

set_up() ->
    {ok, _, real@localhost} = peer:start(#{
        name => real,
        host => "localhost",
        connection => standard_io,
        args => ["-pa", filename:dirname(code:which(?MODULE))]
    }).

%% What grouper.c exports, for the real node.

idler() -> spawn(timer, sleep, [infinity]).

recorder(Scope) ->
    {ok, Pid} = gen_server:start(?MODULE, Scope, []),
    Pid.

init(Scope) ->
    pg:monitor_scope(Scope),
    {ok, []}.

handle_info(Change, Changes) -> {noreply, [Change | Changes]}.

handle_call(changes, _, Changes) -> {reply, Changes, Changes}.

%% A pair is this node, `here`, and another, `there`. Each has some slots with a process in them.
%% Pids differ between pairs, so a member is compared as the step that made it.

pair(Scope, Node) ->
    {ok, _} = pg:start_link(Scope),
    Recorders = [erpc:call(N, groups, recorder, [Scope]) || N <- [node(), Node]],
    Empty = #{scope => Scope, here => node(), there => Node, names => #{}, recorders => Recorders},
    lists:foldl(fun fill/2, Empty, [{Side, N} || Side <- [here, there], N <- lists:seq(1, ?SLOTS)]).

fill({Side, _} = Slot, #{names := Names} = Pair) ->
    Pid = erpc:call(maps:get(Side, Pair), groups, idler, []),
    Pair#{Slot => Pid, names := Names#{Pid => {Side, map_size(Names)}}}.

step({kill, Slot}, Pair) ->
    Ref = monitor(process, maps:get(Slot, Pair)),
    exit(maps:get(Slot, Pair), kill),
    {'DOWN', Ref, _, _, killed} = next(),
    {ok, fill(Slot, Pair)};
step({partition, Meanwhile}, #{scope := Scope, there := Node} = Pair) ->
    true = disconnect_node(Node),
    until(fun() ->
        lists:all(fun(G) -> pg:get_members(Scope, G) -- pg:get_local_members(Scope, G) =:= [] end,
                  ?GROUPS)
    end),
    Outcome = step(Meanwhile, Pair),
    false = lists:member(Node, nodes(connected)),
    pong = net_adm:ping(Node),
    Outcome;
step({Verb, {Side, _} = Slot, Group}, #{scope := Scope} = Pair) ->
    {erpc:call(maps:get(Side, Pair), pg, Verb, [Scope, Group, maps:get(Slot, Pair)]), Pair}.

pick(List) -> lists:nth(rand:uniform(length(List)), List).

random_step(Sides) ->
    Slot = {pick(Sides), rand:uniform(?SLOTS)},
    case rand:uniform(12) of
        1 when Sides =/= [here] -> {partition, random_step([here])};
        2 -> {kill, Slot};
        N when N < 7 -> {leave, Slot, pick(?GROUPS)};
        _ -> {join, Slot, pick(?GROUPS)}
    end.

members(Side, #{scope := Scope, names := Names} = Pair) ->
    [
        lists:sort([
            maps:get(Pid, Names)
         || Pid <- erpc:call(maps:get(Side, Pair), pg, get_members, [Scope, Group])
        ])
     || Group <- ?GROUPS
    ].

%% How often each member has joined and left each group, as each side has seen it.
events(#{names := Names, recorders := Recorders}) ->
    [
        lists:sort([
            {Verb, term_to_binary(Group), maps:get(Pid, Names)}
         || {_, Verb, Group, Pids} <- gen_server:call(Recorder, changes, infinity), Pid <- Pids
        ])
     || Recorder <- Recorders
    ].

%% The members that the steps so far call for: for each group, a sorted list.
expect({kill, Slot}, #{names := Names} = Pair, Model) ->
    [[M || M <- Members, M =/= maps:get(maps:get(Slot, Pair), Names)] || Members <- Model];
expect({partition, Meanwhile}, Pair, Model) ->
    expect(Meanwhile, Pair, Model);
expect({Verb, Slot, Group}, #{names := Names} = Pair, Model) ->
    Name = maps:get(maps:get(Slot, Pair), Names),
    [
        case {G =:= Group, Verb} of
            {true, join} -> lists:sort([Name | Members]);
            {true, leave} -> Members -- [Name];
            {false, _} -> Members
        end
     || {G, Members} <- lists:zip(?GROUPS, Model)
    ].

compare(0, _, _, _) ->
    ok;
compare(Steps, Real, Ours, Model) ->
    Step = random_step([here, there]),
    {Outcome, NextReal} = step(Step, Real),
    {Outcome, NextOurs} = step(Step, Ours),
    Expected = expect(Step, Real, Model),
    until(fun() ->
        [Expected] =:= lists:usort([members(S, P) || S <- [here, there], P <- [NextReal, NextOurs]])
    end),
    until(fun() -> events(NextReal) =:= events(NextOurs) end),
    compare(Steps - 1, NextReal, NextOurs, Expected).

compare_with(Name, Env) ->
    Seed = list_to_integer(os:getenv("TEST_SEED", integer_to_list(os:system_time(second)))),
    rand:seed(exsss, Seed),
    [RealScope, Node] = [list_to_atom(atom_to_list(Name) ++ End) || End <- ["_real", "@localhost"]],
    suite:start(?GROUPER, Node, [], Env),
    {ok, _} = erpc:call(real@localhost, pg, start, [RealScope]),
    Steps = list_to_integer(os:getenv("TEST_STEPS", "100")),
    try
        compare(Steps, pair(RealScope, real@localhost), pair(Name, Node), [[] || _ <- ?GROUPS])
    catch
        _:Reason:Stack -> error({seed, Seed, Reason, Stack})
    end.

one_pe_does_as_erlang_does_test() -> compare_with(lone, []).

three_pes_do_as_one_erlang_node_does_test() -> compare_with(trio, [{"ROOKERY_PES", "3"}]).

%% The node's PE never names these scopes. One starts before the node does, and one after.
any_pe_may_be_the_node_test() ->
    Env = [{"ROOKERY_PES", "3"}, {"ROOKERY_STOP_ON_EOF", "0"}], % PE 1 has no input
    Port = suite:start(?GROUPER, aside@localhost, ["1"], Env),
    try
        lists:foreach(fun(Scope) -> be_seen(aside@localhost, Scope) end, [early, late])
    after
        suite:signal(Port, "KILL")
    end.

be_seen(Node, Scope) ->
    {ok, _} = pg:start_link(Scope),
    ok = pg:join(Scope, g, self()),
    until(fun() -> erpc:call(Node, pg, get_members, [Scope, g]) =:= [self()] end).

kv_node_is_found_by_a_scope_that_starts_late_or_again_test() ->
    Port = suite:start("examples/kv_node", kv@localhost, []),
    pong = net_adm:ping(kv@localhost),
    Found = fun() -> pg:get_members(kv) =/= [] end,
    {ok, First} = pg:start(pg),
    until(Found),
    [Old] = pg:get_members(kv),
    ok = gen_server:stop(First),
    {ok, _} = pg:start_link(),
    until(fun() -> pg:get_members(kv) =:= [Old] end),
    exit(Old, kill),
    until(fun() -> pg:get_members(kv) -- [Old] =/= [] end),
    [New] = pg:get_members(kv),
    error = gen_server:call(New, {get, anything}),
    [] = nodes() -- [real@localhost],
    suite:signal(Port, "KILL"),
    until(fun() -> not Found() end).

a_large_scope_arrives_whole_and_lists_of_pids_are_understood_test() ->
    suite:start(?GROUPER, large@localhost, []),
    {ok, _} = pg:start_link(large),
    Pids = lists:sort([spawn_link(timer, sleep, [infinity]) || _ <- lists:seq(1, 5000)]),
    Seen = fun(G) -> lists:sort(erpc:call(large@localhost, pg, get_members, [large, G])) end,
    ok = pg:join(large, before, Pids),
    until(fun() -> Seen(before) =:= Pids end),
    ok = pg:join(large, later, [hd(Pids) | Pids]),
    ok = pg:leave(large, later, Pids),
    until(fun() -> Seen(later) =:= [hd(Pids)] end).
