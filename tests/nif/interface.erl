%% Runs the library `probe` inside this VM and in rookery-nif, and expects the same of both. If this
%% VM is not distributed, rookery-nif is its child, as under the Mix package.
-module(interface).

-compile([export_all, nowarn_export_all]).

-include_lib("stdlib/include/assert.hrl").

-import(suite, [next/0, nothing/0]).

-define(NODE, hosted@localhost).
-define(LATIN1, 1).
-define(UTF8, 2).

set_up() ->
    ok = probe:load(os:getenv("PROBE")),
    start(is_alive(), "bin/rookery-nif", [os:getenv("PROBE"), "--linger", "0"]).

start(true, Program, Args) ->
    suite:start(Program, ?NODE, Args);
start(false, Program, Args) ->
    Path = filename:join(os:getenv("BUILD_DIR"), Program),
    {ok, _} = rookery:start_link(?NODE, #{executable => Path, args => Args, timeout => infinity}).

%% `Place` is `vm`, or a node.
call(vm, Function, Args) ->
    apply(probe, Function, Args);
call(Pool, Function, Args) when node() == nonode@nohost ->
    rookery:call(Pool, probe, Function, Args);
call(Node, Function, Args) ->
    try
        erpc:call(Node, probe, Function, Args)
    catch
        error:{exception, Reason, Stack} -> erlang:raise(error, Reason, Stack)
    end.

run(Place, Operation, Argument) -> call(Place, run, [Operation, Argument]).

outcome(Place, Function, Args) ->
    try
        {returned, call(Place, Function, Args)}
    catch
        Class:Reason:Stack -> {Class, Reason, hd(Stack)}
    end.

same(Operation, Arguments) -> same(run, Operation, Arguments).

same(Function, Operation, Arguments) ->
    [
        ?assertEqual(
            {Argument, outcome(vm, Function, [Operation, Argument])},
            {Argument, outcome(?NODE, Function, [Operation, Argument])}
        )
     || Argument <- Arguments
    ].

in_both(Test) -> [Test(Place) || Place <- [vm, ?NODE]].

encodings() -> [?LATIN1 | [?UTF8 || list_to_integer(erlang:system_info(otp_release)) >= 26]].

dead_pid() ->
    {Pid, Ref} = spawn_monitor(fun() -> ok end),
    {'DOWN', Ref, _, _, _} = next(),
    Pid.

idle_process() -> spawn(timer, sleep, [infinity]).

samples() ->
    Bounds = [
        Sign * (1 bsl Bits) + Step
     || Bits <- [8, 27, 31, 32, 59, 61, 63, 64, 130], Sign <- [-1, 1], Step <- [-1, 0]
    ],
    Self = self(),
    Foreign = binary_to_term(<<131, 88, 119, 3, "a@b", 1:32, 2:32, 3:32>>),
    Bounds ++
        [
            binary:part(list_to_binary(lists:seq(1, 200)), 0, Size)
         || Size <- [0, 1, 11, 12, 13, 64, 65, 200]
        ] ++
        [0, -1, 1, 1.0, 0.0, -2.5e300, a, '', 'é', '日本', true, a_rather_long_name_for_an_atom] ++
        [<<1:3>>, <<"abc", 5:7>>, [], "a", "abcd", "abcdefghi", [1, 2 | 3], [256, $a], [[], a]] ++
        [
            [<<"io">>, [$l, [[]], <<"i">>] | <<"st">>],
            [<<1:1>>],
            [$a | $b],
            [binary:copy(<<"x">>, 99), 0]
        ] ++
        [{}, {a}, {[], a}, {1, {2.0, "x"}}, list_to_tuple(lists:seq(1, 2000))] ++
        [#{}, #{a => 1}, #{1 => a, 1.0 => #{[] => {}}}, maps:from_keys(lists:seq(1, 300), [x])] ++
        [Self, Foreign, make_ref(), hd(erlang:ports()), fun lists:sort/1, fun() -> Self end].

%% Terms

terms_test() ->
    [same(Operation, samples()) || Operation <- [describe, rebuild, phash2, raise_error]],
    same(phash2, [samples()]).

comparing_test() ->
    Some = [Term || {Place, Term} <- lists:enumerate(samples()), Place rem 3 == 0] ++ [1, 1.0],
    same(compare, [{A, B} || A <- Some, B <- Some]).

internal_hash_test() ->
    Hashes = [
        run(?NODE, internal_hash, {Term, Salt})
     || Term <- [a, b, {"a", 1.5}], Salt <- [0, 1]
    ],
    ?assertEqual(6, length(lists:usort(Hashes))),
    ?assert(lists:max(Hashes) < 1 bsl 32),
    ?assertEqual(lists:last(Hashes), run(?NODE, internal_hash, {{"a", 1.5}, 1})).

text_test() ->
    Strings = ["", "abc", "é", "aé日", [0], [-1], [16#D800], [$a | b], [a], a],
    Atoms = ['', abc, 'é', 'a日', "abc"],
    Bytes = [
        <<>>,
        <<"ok">>,
        <<0, 233>>,
        <<"é"/utf8>>,
        binary:copy(<<"a">>, 255),
        binary:copy(<<"a">>, 256)
    ],
    same(get_string, [
        {Text, Size, Encoding}
     || Text <- Strings, Size <- lists:seq(0, 7), Encoding <- encodings()
    ]),
    same(get_atom, [
        {Atom, Size, Encoding}
     || Atom <- Atoms, Size <- lists:seq(0, 5), Encoding <- encodings()
    ]),
    same(make_string, [{Text, Encoding} || Text <- Bytes, Encoding <- encodings()]),
    same(make_atom, Bytes),
    same(newer, [{Text, Encoding} || Text <- Bytes ++ Strings, Encoding <- encodings()]).

existing_atoms_are_those_of_the_vm_test() ->
    ?assertEqual(only_in_the_vm, run(?NODE, existing_atom, {<<"only_in_the_vm">>, ?LATIN1})),
    same(existing_atom, [
        {Name, ?LATIN1}
     || Name <- [<<"ok">>, <<"in neither">>, binary:copy(<<"a">>, 256)]
    ]).

maps_test() ->
    Maps = [#{}, #{1 => a}, #{1 => a, 2 => b}, maps:from_keys(lists:seq(1, 100), a), not_a_map],
    same(change_map, [{Map, Key} || Map <- Maps, Key <- [1, 1.0, 100]]),
    same(map_of_keys, [{}, {a}, {b, a}, {a, a}, {1, 1.0}] ++ [list_to_tuple(lists:seq(99, 1, -1))]),
    %% OTP 25 overlooks a repeated key in a large map, against its own manual.
    ?assertEqual(no, run(?NODE, map_of_keys, list_to_tuple([1 | lists:seq(1, 99)]))),
    same(iterate, [
        {Map, Entry, <<">>>><<<<<>>">>}
     || Map <- lists:sublist(Maps, 3), Entry <- [1, 2]
    ]).

binaries_test() ->
    Long = list_to_binary(lists:seq(0, 255)),
    same(sub_binary, [
        {Whole, At, Size}
     || Whole <- [Long, <<Long/binary, 1:1>>], At <- [0, 7], Size <- [0, 64, 65, 249]
    ]),
    same(grow_binary, [0, 1, 64, 65, 5000]).

external_format_test() ->
    [?assertEqual(Term, binary_to_term(run(?NODE, to_binary, Term))) || Term <- samples()],
    Safe = 16#20000000,
    Encoded = [term_to_binary(Term) || Term <- [samples(), known_to_the_vm]],
    Compressed = term_to_binary(lists:seq(1, 1000), [compressed]),
    ?assertEqual({byte_size(Compressed), lists:seq(1, 1000)}, run(?NODE, to_term, {Compressed, 0})),
    Bad = [<<>>, <<131>>, <<130, 97, 1>>, <<131, 108, 9:32>>, <<131, 80, 5:32, "junk">>],
    same(to_term, [
        {<<Bytes/binary, "more">>, Options}
     || Options <- [Safe, 0, 1], Bytes <- Encoded
    ]),
    same(to_term, [{Bytes, 0} || Bytes <- Bad] ++ [{<<131, 119, 9, "brand new">>, Safe}]).

queues_test() ->
    Many = [binary:copy(<<Size>>, Size) || Size <- lists:seq(0, 120, 3)],
    Steps =
        [
            {How, Vector, Skip}
         || How <- [plain, local, owned],
            {Vector, Skip} <- [{[], 0}, {[<<"ab">>, <<"cd">>], 3}, {Many, 70}]
        ] ++
            [{take, [], Count} || Count <- [0, 1, 500, 5000, 1000000]] ++
            [{buffer, Bytes, 2} || Bytes <- [<<"small">>, lists:last(Many)]] ++
            [{plain, Bad, 0} || Bad <- [[1], [<<"a">> | b], a]],
    same(queue, Steps ++ Steps ++ [{destroy, [], 0}]).

system_test() ->
    same(print, [{Term, Room} || Term <- [{a, [1, 2]}, 12], Room <- [256, 10]]),
    Units = [0, 1, 2, 3],
    same(convert_time, [
        {Time, From, To}
     || Time <- [-1001, 0, 1999], From <- Units, To <- [9 | Units]
    ]),
    same(system_facts, [[]]),
    Before = os:system_time(microsecond),
    [Time, Now, {_, _, _}, Ref, Unique] = run(?NODE, clocks, []),
    [_, Later, _, OtherRef, LaterUnique] = run(?NODE, clocks, []),
    ?assert(abs(Time - Before) < 60000000 andalso Later > Now),
    ?assert(
        is_reference(Ref) andalso Ref =/= OtherRef andalso Unique > 0 andalso LaterUnique > Unique
    ).

%% Calls

exceptions_test() ->
    same(raise_and_return, [x]),
    same(no_such_operation, [[]]),
    [check_failures_of_rpc() || is_alive()].

check_failures_of_rpc() ->
    Call = [raise_error, oops],
    ?assertEqual(
        {badrpc, {'EXIT', {oops, [{probe, run, Call, []}]}}}, rpc:call(?NODE, probe, run, Call)
    ),
    ?assertMatch({badrpc, {'EXIT', {oops, _}}}, rpc:block_call(?NODE, probe, run, Call)),
    [
        ?assertError(
            {exception, undef, [{Module, Function, Args, []}]},
            erpc:call(?NODE, Module, Function, Args)
        )
     || {Module, Function, Args} <- [
            {probe, run, []}, {probe, other, []}, {other, run, [1, 2]}, {rookery_nif, keep, []}
        ]
    ].

steps_test() ->
    [same(Function, steps, [{0, 0}, {7, 0}, {3, 1}]) || Function <- [run, run_on_cpu, run_on_io]],
    ?assertEqual(10, run(?NODE, use_slice, [])).

%% A sanitizer holds on to freed memory.
garbage_of_steps_is_shed_test() ->
    [shed_garbage() || is_alive(), os:getenv("SANITIZE", "") == ""].

%% The steps make 400 MB of garbage.
shed_garbage() ->
    Port = suite:start("bin/rookery-nif", stepper@localhost, [os:getenv("PROBE")]),
    ?assertEqual(run(vm, steps, {4000, 0}), run(stepper@localhost, steps, {4000, 100000})),
    {os_pid, Pid} = erlang:port_info(Port, os_pid),
    {ok, Status} = file:read_file(io_lib:format("/proc/~b/status", [Pid])),
    {match, [Peak]} = re:run(Status, "VmHWM:\\s*(\\d+) kB", [{capture, all_but_first, list}]),
    ?assert(list_to_integer(Peak) < 200000).

a_call_learns_that_its_caller_has_gone_test() ->
    Caller = spawn(?MODULE, call, [?NODE, run_on_io, [hang, {self(), until_abandoned}]]),
    hanging = next(),
    exit(Caller, kill),
    ?assertEqual(abandoned, next()).

%% Processes and ports

processes_test() ->
    true = register(known_name, self()),
    same(self, [[]]),
    same(whereis, [known_name, unknown_name, "no name"]),
    same(is_alive, [self(), whereis(init), dead_pid(), undefined]).

ports_test() ->
    Port = open_port({spawn, "cat"}, [binary]),
    true = register(echo_port, Port),
    in_both(fun(Place) ->
        ?assertEqual(1, run(Place, command_port, {echo_port, [<<"a">>, $b]})),
        receive
            {Port, {data, <<"ab">>}} -> ok
        end
    end),
    same(command_port, [{no_port, <<>>}, {init, <<>>}]),
    same(whereis, [echo_port]),
    same(is_alive, [Port]),
    port_close(Port),
    same(is_alive, [Port]).

messages_come_before_the_result_test() ->
    in_both(fun(Place) ->
        [
            begin
                ?assertEqual(1, run(Place, send_message, {self(), Message})),
                ?assertEqual({messages, [Message]}, process_info(self(), messages)),
                next()
            end
         || Message <- [small, samples(), binary:copy(<<"large">>, 200000)]
        ],
        ?assertEqual(0, run(Place, send_message, {dead_pid(), lost}))
    end).

%% A connection is dropped once 256 MiB wait to go over it.
a_flood_waits_for_the_connection_test() ->
    Count = 400,
    Sink = spawn(fun() -> lists:foreach(fun(_) -> next() end, lists:seq(1, Count + 1)) end),
    ?assertEqual(Count, run(?NODE, flood, {Sink, binary:copy(<<1>>, 1 bsl 20), Count})).

threads_test() ->
    in_both(fun(Place) ->
        ?assertEqual([1, mutex, condition, lock], call(Place, run_on_io, [threads, {self(), 200}])),
        Expected = [
            {Turn, lists:nth(1 + Turn rem 2, ["even", "odd"]), 0}
         || Turn <- lists:seq(0, 199)
        ],
        ?assertEqual(Expected, [next() || _ <- Expected])
    end).

a_thread_learns_that_its_receiver_has_ended_test() ->
    in_both(fun(Place) ->
        Receiver = spawn(suite, next, []),
        ?assertMatch([0 | _], call(Place, run_on_io, [threads, {Receiver, 1 bsl 60}]))
    end).

%% Resources

resources_test() ->
    in_both(fun(Place) ->
        Thing = run(Place, new_thing, {idle_process(), 7}),
        ?assertMatch(
            {7, Thing, <<"inside a resource", 0:83/unit:8>>}, run(Place, read_thing, Thing)
        ),
        ?assertMatch({7, _, _}, run(Place, read_thing, binary_to_term(term_to_binary(Thing)))),
        ?assertEqual(run(vm, describe, make_ref()), run(Place, describe, Thing)),
        {Plain, 1} = run(Place, new_plain, []),
        [?assertError(badarg, run(Place, read_thing, Other)) || Other <- [Plain, make_ref(), a]]
    end).

monitors_test() ->
    in_both(fun(Place) ->
        Observer = self(),
        spawn_link(fun() ->
            [Fired, Cancelled] = [run(Place, new_thing, {Observer, Id}) || Id <- [1, 2]],
            Target = idle_process(),
            [1, 1] = [run(Place, monitor, {Fired, Gone}) || Gone <- [dead_pid(), undefined]],
            [0, 0] = [run(Place, monitor, {Thing, Target}) || Thing <- [Cancelled, Fired]],
            [0, 1] = [run(Place, demonitor, Cancelled) || _ <- [first, again]],
            Observer ! {self(), Target},
            has_fired = next(),
            [1, 1] = [run(Place, demonitor, Thing) || Thing <- [Fired, Cancelled]],
            0 = run(Place, monitor, {Fired, Observer})
        end),
        {Holder, Watched} = next(),
        exit(Watched, kill),
        ?assertEqual({down, 1, Watched, 1}, next()),
        Holder ! has_fired,
        ?assertEqual([{destroyed, 1}, {destroyed, 2}], lists:sort([next(), next()]))
    end).

select_test() ->
    in_both(fun(Place) ->
        Thing = run(Place, new_thing, {self(), 1}),
        Pipe = fun(Action, Term) -> run(Place, use_pipe, {Thing, Action, Term}) end,
        Ref = make_ref(),
        {Stopped, ReadCancelled, Invalid} = {2#11, 16, 4},
        0 = Pipe(open, []),
        ?assertEqual([0, ReadCancelled, 0], [
            Pipe(Action, undefined)
         || Action <- [await_input, cancel, cancel]
        ]),
        0 = Pipe(await_input, Ref),
        0 = Pipe(await_output, {custom, "message"}),
        ?assertEqual({custom, "message"}, next()),
        1 = Pipe(write, []),
        ?assertEqual({select, Thing, Ref, ready_input}, next()),
        0 = Pipe(await_input, undefined),
        ?assertEqual({select, Thing, undefined, ready_input}, next()),
        ?assertEqual(-(1 bsl 31) bor Invalid, Pipe(await_bad, undefined)),
        [?assertNotEqual(0, Pipe(stop, End) band Stopped) || End <- [0, 1]],
        ?assertEqual([{stopped, 1}, {stopped, 1}], [next(), next()]),
        put(Place, Thing),
        nothing()
    end).
