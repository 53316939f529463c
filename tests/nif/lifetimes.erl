%% How long resources and the node itself live.
-module(lifetimes).

-compile([export_all, nowarn_export_all]).

-include_lib("stdlib/include/assert.hrl").

-import(suite, [next/0, until/1]).
-import(interface, [run/3]).

-define(NODE, keeper@localhost).

set_up() -> start(?NODE, ["--linger", "0"]).

start(Node, Options) -> suite:start("bin/rookery-nif", Node, [os:getenv("PROBE") | Options]).

own(Node, Function, Args) -> erpc:call(Node, rookery_nif, Function, Args).

id_of(Node, Thing) -> element(1, run(Node, read_thing, Thing)).

%% A process that runs each fun that `ask` gives it.
agent() ->
    spawn(fun Serve() ->
        {From, Fun} = next(),
        From ! {self(), Fun()},
        Serve()
    end).

ask(Agent, Fun) ->
    Agent ! {self(), Fun},
    receive
        {Agent, Result} -> Result
    end.

%% Ends an agent, and waits until the node has let go of all that the agent held.
dismiss(Node, Agent) ->
    Self = self(),
    ask(Agent, fun() -> run(Node, new_thing, {Self, -1}) end),
    exit(Agent, kill),
    receive
        {destroyed, -1} -> ok
    end.

%% Waits until the node prints a line that has `Text`.
await_output(Port, Text) ->
    case string:find(suite:output(Port), Text) of
        nomatch -> await_output(Port, Text);
        _ -> ok
    end.

%% Resources

a_resource_lives_as_long_as_any_process_that_has_used_it_test() ->
    Self = self(),
    [Maker, User, Keeper] = [agent() || _ <- [1, 2, 3]],
    Thing = ask(Maker, fun() -> run(?NODE, new_thing, {Self, 1}) end),
    ask(User, fun() -> run(?NODE, phash2, #{deep => [{Thing}]}) end),
    dismiss(?NODE, Maker),
    ?assertEqual(ok, ask(Keeper, fun() -> own(?NODE, keep, [[Thing]]) end)),
    dismiss(?NODE, User),
    ?assertEqual(1, ask(Keeper, fun() -> id_of(?NODE, Thing) end)),
    exit(Keeper, kill),
    ?assertEqual({destroyed, 1}, next()),
    ?assertError(badarg, id_of(?NODE, Thing)).

messages_and_exceptions_carry_resources_test() ->
    Self = self(),
    Sender = agent(),
    1 = ask(Sender, fun() -> run(?NODE, send_thing, {Self, 1, Self}) end),
    {thing, Sent} = next(),
    [Raised] = suite:failure(fun() -> run(?NODE, raise_thing, {Self, 2}) end),
    dismiss(?NODE, Sender),
    ?assertEqual([1, 2], [id_of(?NODE, Thing) || Thing <- [Sent, Raised]]).

a_resource_that_never_leaves_ends_with_its_call_test() ->
    {1, _} = run(?NODE, scratch_thing, {self(), 1}),
    ?assertEqual({destroyed, 1}, next()).

the_library_may_keep_a_resource_test() ->
    Self = self(),
    Maker = agent(),
    none = ask(Maker, fun() -> run(?NODE, swap_thing, run(?NODE, new_thing, {Self, 1})) end),
    dismiss(?NODE, Maker),
    ?assertEqual(1, id_of(?NODE, run(?NODE, swap_thing, none))).

release_test() ->
    [First, Second] = [run(?NODE, new_thing, {self(), Id}) || Id <- [1, 2]],
    ?assertMatch(#{held := 2}, own(?NODE, info, [])),
    ?assertEqual(ok, own(?NODE, release, [{First, First, binary:copy(<<0>>, 100)}])),
    ?assertEqual({destroyed, 1}, next()),
    ?assertEqual(2, id_of(?NODE, Second)),
    ?assertMatch(#{held := 1}, own(?NODE, info, [])).

nothing_is_left_of_many_short_callers_test() ->
    Node = many@localhost,
    start(Node, ["--linger", "50ms"]),
    Self = self(),
    Ids = lists:seq(1, 1000),
    [spawn_link(fun() -> Id = id_of(Node, run(Node, new_thing, {Self, Id})) end) || Id <- Ids],
    ?assertEqual([{destroyed, Id} || Id <- Ids], lists:sort([next() || _ <- Ids])),
    until(fun() -> own(Node, info, []) == #{resources => 0, held => 0, watched => 1} end).

a_resource_lingers_for_the_next_process_test() ->
    Node = lingering@localhost,
    start(Node, ["--linger", "600s"]),
    Self = self(),
    Maker = agent(),
    Thing = ask(Maker, fun() ->
        Made = run(Node, new_thing, {Self, 1}),
        0 = run(Node, monitor, {Made, self()}),
        Made
    end),
    exit(Maker, kill),
    {down, 1, Maker, 1} = next(),
    ?assertEqual(1, id_of(Node, Thing)).

resources_outlast_a_lost_connection_test() ->
    Node = reconnecting@localhost,
    start(Node, ["--linger", "600s"]),
    Thing = run(Node, new_thing, {self(), 1}),
    true = disconnect_node(Node),
    ?assertEqual(1, id_of(Node, Thing)),
    ?assertEqual(1, run(Node, send_message, {self(), back})),
    ?assertEqual(back, next()).

max_held_takes_the_least_recently_used_test() ->
    Node = bounded@localhost,
    Port = start(Node, ["--max-held", "2"]),
    [First, Second] = [run(Node, new_thing, {self(), Id}) || Id <- [1, 2]],
    1 = id_of(Node, First),
    run(Node, new_thing, {self(), 3}),
    await_output(Port, "has passed --max-held 2"),
    ?assertError(badarg, id_of(Node, Second)),
    await_output(Port, "a resource that is gone"),
    ?assertEqual({destroyed, 2}, next()),
    ?assertEqual(1, id_of(Node, First)).

%% The node

load_info_test() ->
    ?assertEqual(0, erpc:call(?NODE, probe, loaded_with, [])),
    start(text@localhost, ["--load-info", "{302, <<\"path\">>, [false, 1.5]}"]),
    ?assertEqual(
        {302, <<"path">>, [false, 1.5]}, erpc:call(text@localhost, probe, loaded_with, [])
    ),
    Term = #{self() => fun lists:sort/1},
    start(hex@localhost, [
        "--load-info-hex", binary_to_list(binary:encode_hex(term_to_binary(Term)))
    ]),
    ?assertEqual(Term, erpc:call(hex@localhost, probe, loaded_with, [])).

a_crash_costs_only_the_node_test() ->
    crash(in_a_call@localhost, in_a_call, "(probe:run/2)"),
    crash(in_a_thread@localhost, in_a_thread, "SIGSEGV in a thread").

crash(Node, Where, Report) ->
    Port = start(Node, []),
    ?assertError({erpc, noconnection}, run(Node, crash, Where)),
    await_output(Port, Report),
    [await_output(Port, "probe.so") || os:getenv("SANITIZE", "") == ""],
    ?assertNotEqual(0, suite:await_exit(Port)).

hung_calls_hold_up_neither_others_nor_the_stop_test() ->
    Node = hanging@localhost,
    Port = start(Node, []),
    [
        begin
            erpc:cast(Node, probe, Function, [hang, {self(), for_ever}]),
            hanging = next()
        end
     || Function <- [run, run_on_cpu, run_on_io], _ <- lists:seq(1, 4)
    ],
    ?assertEqual(1, run(Node, rebuild, 1)),
    suite:signal(Port, "TERM"),
    ?assertEqual(0, suite:await_exit(Port)).

%% Before OTP 26, the library has no way to ask.
a_library_is_told_of_the_halt_test() ->
    Port = start(halting@localhost, ["--load-info", "on_halt"]),
    port_command(Port, <<4>>),
    [await_output(Port, "halting after on_halt") || length(interface:encodings()) > 1],
    ?assertEqual(0, suite:await_exit(Port)).
