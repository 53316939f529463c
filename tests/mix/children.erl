%% The Erlang API of the Mix package, with programs/child.c. test_children.sh runs it.
-module(children).
-compile([export_all, nowarn_export_all]).

-import(suite, [next/0, nothing/0, failure/1, until/1]).

set_up() ->
    ok = logger:remove_handler(default),
    ok = logger:set_primary_config(level, info),
    ok = logger:add_handler(?MODULE, ?MODULE, #{}).

%% The log goes to a process of this name, if there is one.
log(#{level := Level, msg := {Format, Values}}, _) when is_list(Format) ->
    {log_reader, node()} ! {log, Level, unicode:characters_to_binary(io_lib:format(Format, Values))};
log(_, _) ->
    ok.

logged(Level, Part) ->
    receive
        {log, Level, Text} ->
            case string:find(Text, Part) of
                nomatch -> logged(Level, Part);
                _ -> Text
            end
    after 60000 -> error({not_logged, Level, Part})
    end.

executable() ->
    filename:join(os:getenv("BUILD_DIR"), "tests/mix/programs/child").

%% Each test has a pool of its own, which ends with it.
start() -> start(#{}).
start(Options) ->
    Name = list_to_atom("pool" ++ integer_to_list(erlang:unique_integer([positive]))),
    {ok, _} = rookery:start_link(Name, maps:merge(#{executable => executable(), timeout => 60000}, Options)),
    Name.

%% Why a pool does not start. It leaves nothing behind.
refusal(Options) ->
    process_flag(trap_exit, true),
    {error, {cannot_start, Text}} = rookery:start_link(refused, maps:merge(#{executable => executable()}, Options)),
    receive {'EXIT', _, {shutdown, _}} -> ok end,
    {error, stopped} = outcome(refused, echo, [1]),
    Text.

call(Pool, Function, Args) -> rookery:call(Pool, child, Function, Args).
outcome(Pool, Function, Args) -> rookery:try_call(Pool, child, Function, Args, default).

%% Makes a call that does not end by itself, and returns the program that runs it.
begin_call(Pool, Function) ->
    Test = self(),
    spawn(fun() -> Test ! {outcome, outcome(Pool, Function, [Test])} end),
    receive {begun, OsPid} -> OsPid end.

await_end(OsPid) ->
    until(fun() -> element(1, file:read_link("/proc/" ++ integer_to_list(OsPid) ++ "/exe")) =:= error end).

signal(Name, OsPid) ->
    "" = os:cmd(lists:concat(["kill -", Name, " ", OsPid])).

puppet(Pool) ->
    rookery:proxy(Pool, call(Pool, start_puppet, [self(), []])).

ask(Server, Request) ->
    gen_server:call(Server, Request, 60000).

sleeper() ->
    spawn(fun() -> receive Reason -> exit(Reason) end end).

%% Calls

terms_come_back_whole_test() ->
    Pool = start(),
    [Term = call(Pool, echo, [Term])
     || Term <- [[], 'é', -1 bsl 200, 1.5, "text", [a | b], #{{1} => <<1:3>>}, self(), make_ref(),
                 hd(erlang:ports()), fun lists:sum/1, fun() -> Pool end, rand:bytes(3 bsl 20),
                 [rand:bytes(70000) || _ <- [1, 2, 3]], lists:seq(1, 100000)]].

many_callers_get_their_own_answers_test() ->
    Pool = start(),
    Caller = fun(N) -> [{N, I} = call(Pool, echo, [{N, I}]) || I <- lists:seq(1, 10)] end,
    Monitors = [element(2, spawn_monitor(fun() -> Caller(N) end)) || N <- lists:seq(1, 600)],
    [normal = receive {'DOWN', Monitor, _, _, Reason} -> Reason end || Monitor <- Monitors].

frames_are_found_wherever_a_read_ends_test() ->
    Frames = [rookery_wire:frame({28, 0, 0, 7}, short_id), rookery_wire:tick(),
              rookery_wire:frame({28, 0, 0, 70000}, long_id), rookery_wire:frame({2, '', self()}, hello)],
    Stream = iolist_to_binary([Bytes || {_, Bytes} <- Frames]),
    Decode = fun({Kind, Detail, Payload}, Found) -> [{Kind, Detail, binary_to_term(iolist_to_binary(Payload))} | Found];
                (tick, Found) -> [tick | Found]
             end,
    Read = fun(Bytes, {Found, Torn}) -> rookery_wire:fold(Decode, Found, Bytes, Torn) end,
    Expected = {[{signal, {2, '', self()}, hello}, {result, 70000, long_id}, tick, {result, 7, short_id}], none},
    [Expected = lists:foldl(Read, {[], none}, [binary:part(Stream, 0, A), binary:part(Stream, A, B - A),
                                               binary:part(Stream, B, byte_size(Stream) - B)])
     || A <- lists:seq(1, byte_size(Stream) - 2), B <- lists:seq(A + 1, byte_size(Stream) - 1)].

an_idle_connection_outlasts_its_tick_time_test() ->
    Pool = start(#{env => [{"ROOKERY_TICKTIME", "4ms"}]}),
    [OsPid] = rookery:os_pids(Pool),
    Keeper = hd(rookery_pool:keepers(Pool)),
    ok = sys:suspend(Keeper),
    until(fun() -> element(2, process_info(Keeper, message_queue_len)) > 10 end),
    ok = sys:resume(Keeper),
    OsPid = call(Pool, os_pid, [0]).

a_failed_call_leaves_the_program_running_test() ->
    Pool = start(),
    Before = rookery:os_pids(Pool),
    {raise, error, undef, [{child, absent, [1], _}]} = outcome(Pool, absent, [1]),
    undef = failure(fun() -> call(Pool, absent, []) end),
    {rookery, {exited, {my, reason}}} = failure(fun() -> call(Pool, end_call, [{my, reason}]) end),
    {error, {exited, {badarg, _}}} = outcome(Pool, not_a_number, []),
    {error, {too_large, _, 4 bsl 20}} = outcome(Pool, echo, [<<0:(4 bsl 20)/unit:8>>]),
    Before = rookery:os_pids(Pool).

the_environment_is_passed_but_the_socket_is_not_passed_on_test() ->
    Pool = start(#{env => [{"GREETING", <<"hello">>}]}),
    <<"hello">> = call(Pool, variable, [<<"GREETING">>]),
    false = call(Pool, variable, [<<"ROOKERY_PARENT">>]).

nothing_listens_test() ->
    [OsPid] = rookery:os_pids(start(#{env => [{"ROOKERY_NO_INSPECTOR", "1"}]})),
    Links = [file:read_link(File) || Pid <- [os:getpid(), integer_to_list(OsPid)],
                                     File <- filelib:wildcard("/proc/" ++ Pid ++ "/fd/*")],
    Inodes = [list_to_binary(lists:droplast(Inode)) || {ok, "socket:[" ++ Inode} <- Links],
    Rows = fun(Table) -> [string:lexemes(Row, " ") || Row <- string:lexemes(list_to_binary(os:cmd("cat " ++ Table)), "\n")] end,
    [_ | _] = Unix = [Flags || [_, _, _, Flags, _, _, Inode | _] <- Rows("/proc/net/unix"), lists:member(Inode, Inodes)],
    [<<"00000000">>] = lists:usort(Unix),
    [] = [Row || Row <- Rows("/proc/net/tcp /proc/net/tcp6"), lists:member(lists:nth(10, Row), Inodes)].

bad_options_are_named_test() ->
    {missing_option, executable} = failure(fun() -> rookery:start_link(a, #{}) end),
    {bad_option, {pool_size, 0}} = failure(fun() -> start(#{pool_size => 0}) end),
    {bad_option, {timeuot, 1}} = failure(fun() -> start(#{timeuot => 1}) end),
    {bad_option, {on_start, {a, b, 0}}} = failure(fun() -> start(#{on_start => {a, b, 0}}) end),
    {error, stopped} = outcome(no_such_pool, echo, [1]),
    {rookery, stopped} = failure(fun() -> rookery:os_pids(no_such_pool) end).

%% Crashes and hangs

a_crash_fails_the_calls_in_flight_and_is_logged_test() ->
    register(log_reader, self()),
    Pool = start(),
    OsPid = begin_call(Pool, await_abandonment),
    {error, {crashed, sigabrt}} = outcome(Pool, abort_now, []),
    receive {outcome, Outcome} -> {error, {crashed, sigabrt}} = Outcome end,
    Report = logged(error, "crashed with SIGABRT"),
    {match, _} = re:run(Report, "the last words\n.* at abort_now ", [dotall]),
    true = OsPid =/= call(Pool, os_pid, [0]).

crashes_back_off_and_never_reach_the_supervisor_test() ->
    register(log_reader, self()),
    Pool = start(#{max_backoff => 60000}),
    Pauses = [begin
                  {error, {crashed, sigabrt}} = outcome(Pool, abort_now, []),
                  {match, [Pause]} = re:run(logged(error, "SIGABRT"), "again in (\\d+) ms", [{capture, [1], list}]),
                  list_to_integer(Pause)
              end || _ <- lists:seq(1, 6)],
    [0, 10, 20, 40, 80, 160] = Pauses,
    1 = call(Pool, echo, [1]).

output_is_logged_by_its_level_test() ->
    register(log_reader, self()),
    Pool = start(),
    ok = call(Pool, print, [<<"plain \e[2J\xff\nrookery: warning: mind\n  the gap\nend\n">>]),
    logged(info, "plain \\x1B[2Jÿ"),
    logged(warning, ": mind\n  the gap"),
    {error, {exited, {badarg, _}}} = outcome(Pool, print, [42]),
    nomatch = string:find(logged(error, "at print "), "last_message").

a_failed_start_says_why_test() ->
    Cause = fun refusal/1,
    <<"/no/such: no such file or directory">> = Cause(#{executable => "/no/such"}),
    <<"there is no application absent">> = Cause(#{executable => {absent, "priv/x"}}),
    <<"the program exited with status 3\nno licence">> = Cause(#{args => ["fail"]}),
    <<"the program was killed, since it did not start", _/binary>> = Cause(#{args => ["stall"], start_timeout => 50}),
    <<"the option `node` needs", _/binary>> = Cause(#{node => a}),
    <<"the program was killed, since on_start failed with no_data">> = Cause(#{on_start => {erlang, exit, [no_data]}}),
    <<"the program crashed with SIGABRT", _/binary>> = Cause(#{on_start => {?MODULE, call, [refused, abort_now, []]}}),
    <<"the program exited with status 3", _/binary>> = Cause(#{args => ["fail"], pool_size => 2, start_timeout => infinity}).

a_program_that_has_never_run_is_tried_again_only_for_a_call_test() ->
    register(log_reader, self()),
    {ok, _} = rookery_pool:start_link(lazy, #{executable => "/no/such", timeout => 60000}, no_wait),
    [Keeper] = rookery_pool:keepers(lazy),
    [begin
         nomatch = string:find(logged(error, "lazy: the program cannot start"), "again"),
         until(fun() -> lists:member(idle, tuple_to_list(sys:get_state(Keeper))) end),
         {error, {cannot_start, _}} = outcome(lazy, echo, [1])
     end || _ <- [1, 2]].

%% An `on_start' that registers a server, and returns when it is told to.
load(Pool, Test) ->
    _ = call(Pool, start_puppet, [Test, loaded]),
    [OsPid] = rookery:os_pids(Pool),
    Test ! {loading, self(), OsPid},
    receive go -> ok end.

on_start_runs_for_each_program_before_any_other_call_test() ->
    Test = self(),
    Options = #{executable => executable(), timeout => 60000, pool_size => 2, on_start => {?MODULE, load, [warm, Test]}},
    Owner = spawn_link(fun() -> Test ! rookery:start_link(warm, Options), receive _ -> ok end end),
    Load = fun() ->
                   Loading = [receive {loading, Loader, OsPid} -> {Loader, OsPid} end || _ <- [1, 2]],
                   {error, timeout} = rookery:try_call(warm, child, echo, [1], 20),
                   nothing(),
                   [Loader ! go || {Loader, _} <- Loading],
                   true = lists:sort([OsPid || {_, OsPid} <- Loading]) =:= lists:sort(rookery:os_pids(warm)),
                   ok = ask(rookery:proxy(warm, loaded), ping)
           end,
    Load(),
    {ok, _} = next(),
    ok = rookery:restart(warm),
    Load(),
    Owner ! done.

a_call_that_times_out_is_abandoned_test() ->
    Pool = start(),
    [OsPid] = rookery:os_pids(Pool),
    %% A call that is abandoned before its turn never runs.
    Begins = fun Try(Timeout) ->
                     {error, timeout} = rookery:try_call(Pool, child, await_abandonment, [self()], Timeout),
                     1 = call(Pool, echo, [1]),
                     receive {begun, OsPid} -> ok after 0 -> Try(2 * Timeout) end
             end,
    Begins(20),
    {gone, true} = next(),
    [OsPid] = rookery:os_pids(Pool).

a_call_whose_caller_ends_is_abandoned_test() ->
    Pool = start(),
    Test = self(),
    Caller = spawn(fun() -> call(Pool, await_abandonment, [Test]) end),
    {begun, _} = next(),
    exit(Caller, kill),
    {gone, true} = next().

a_restart_ends_a_hung_call_test() ->
    Pool = start(),
    OsPid = begin_call(Pool, spin),
    ok = rookery:restart(Pool),
    {outcome, {error, restarted}} = next(),
    await_end(OsPid),
    1 = call(Pool, echo, [1]).

a_timeout_can_restart_a_frozen_program_test() ->
    Pool = start(#{on_timeout => restart}),
    [OsPid] = rookery:os_pids(Pool),
    signal("STOP", OsPid),
    {error, timeout} = rookery:try_call(Pool, child, echo, [<<0:(3 bsl 20)/unit:8>>], 50),
    true = OsPid =/= call(Pool, os_pid, [0]),
    await_end(OsPid).

the_program_ends_with_its_pool_even_if_frozen_test() ->
    [begin
         {ok, Supervisor} = rookery:start_link(brief, #{executable => executable(), stop_timeout => Grace}),
         [OsPid] = rookery:os_pids(brief),
         signal(Signal, OsPid),
         gen_server:stop(Supervisor),
         await_end(OsPid)
     end || {Signal, Grace} <- [{"CONT", 600000}, {"STOP", 20}]].

the_program_ends_when_its_keeper_is_killed_test() ->
    Pool = start(#{stop_timeout => 600000}),
    OsPid = begin_call(Pool, await_abandonment),
    exit(hd(rookery_pool:keepers(Pool)), kill),
    receive {outcome, Outcome} -> {error, stopped} = Outcome end,
    await_end(OsPid).

%% Pools

a_pool_spreads_calls_and_keeps_handles_at_home_test() ->
    Pool = start(#{pool_size => 3}),
    All = lists:sort(rookery:os_pids(Pool)),
    Ref = call(Pool, new_ref, []),
    Home = call(Pool, os_pid, [Ref]),
    All = lists:sort([begin_call(Pool, await_abandonment) || _ <- All]),
    Home = begin_call(Pool, await_abandonment),
    [Home = call(Pool, os_pid, [Args]) || Args <- [Ref, {a, [1 | Ref]}, #{key => #{Ref => 1}}]],
    true = Home =/= call(Pool, os_pid, [make_ref()]),
    signal("KILL", Home),
    [{outcome, {error, {crashed, sigkill}}} = next() || _ <- [1, 2]],
    [_, _] = [OsPid || OsPid <- rookery:os_pids(Pool), lists:member(OsPid, All)],
    nothing().

%% Signals

the_program_sends_to_pids_names_and_aliases_test() ->
    Puppet = puppet(start()),
    register(addressee, self()),
    ok = ask(Puppet, {send, {nobody, node()}, lost}),
    ok = ask(Puppet, {send, {addressee, other@nohost}, lost}),
    [begin ok = ask(Puppet, {send, To, {to, To}}), {to, To} = next() end
     || To <- [self(), {addressee, node()}, alias()]],
    Large = rand:bytes(3 bsl 20),
    ok = ask(Puppet, {send, self(), Large}),
    Large = next().

the_program_monitors_test() ->
    Puppet = puppet(start()),
    Pid = sleeper(),
    [Dropped, Kept] = [ask(Puppet, {monitor, Pid}) || _ <- [1, 2]],
    ok = ask(Puppet, {demonitor, Dropped}),
    Pid ! done,
    {heard, {'DOWN', Kept, process, Pid, done}} = next(),
    [begin Ref = ask(Puppet, {monitor, Name}), {heard, {'DOWN', Ref, process, Name, Reason}} = next() end
     || {Name, Reason} <- [{{nobody, node()}, noproc}, {{nobody, other@nohost}, noconnection}]].

the_program_links_test() ->
    process_flag(trap_exit, true),
    Pool = start(),
    Theirs = call(Pool, start_puppet, [self(), []]),
    Puppet = rookery:proxy(Pool, Theirs),
    [Unlinked, Ending, Victim] = Pids = [sleeper() || _ <- [1, 2, 3]],
    [ok = ask(Puppet, {link, Pid}) || Pid <- [self() | Pids]],
    ok = ask(Puppet, {unlink, Unlinked}),
    Ending ! done,
    {heard, {'EXIT', Ending, done}} = next(),
    ok = ask(Puppet, {exit, self(), nudge}),
    {'EXIT', Theirs, nudge} = next(),
    Monitor = monitor(process, Victim),
    ok = ask(Puppet, {stop, {shutdown, now}}),
    receive {'EXIT', Theirs, {shutdown, now}} -> ok end,
    {'DOWN', Monitor, _, _, {shutdown, now}} = next(),
    true = is_process_alive(Unlinked),
    ok = ask(puppet(Pool), {link, self()}),
    rookery:restart(Pool),
    {'EXIT', _, noconnection} = next().

the_program_calls_the_vm_test() ->
    Pool = start(),
    Server = spawn(fun() -> receive {'$gen_call', From, Request} -> gen_server:reply(From, {got, Request}) end end),
    {got, this} = call(Pool, call_back, [Server, this]),
    {error, _} = call(Pool, call_back, [Server, again]),
    3 = call(Pool, apply_at, [self(), length, [[a, b, c]]]),
    {error, {badarg, _}} = call(Pool, apply_at, [self(), length, [a]]).

a_proxy_and_its_process_end_together_test() ->
    Pool = start(),
    Test = self(),
    _ = call(Pool, start_puppet, [Test, named]),
    Proxy = rookery:proxy(Pool, named),
    Proxy = rookery:proxy(Pool, named),
    Proxy ! hello,
    {heard, hello} = next(),
    Test = sys:get_state(Proxy, 60000),
    ok = gen_server:stop(Proxy),
    {noproc, _} = failure(fun() -> ask(rookery:proxy(Pool, named), ping) end),

    Watcher = puppet(Pool),
    Theirs = call(Pool, start_puppet, [Test, []]),
    Ref = ask(Watcher, {monitor, Theirs}),
    exit(rookery:proxy(Pool, Theirs), kill),
    {heard, {'DOWN', Ref, process, Theirs, killed}} = next(),

    Monitor = monitor(process, Watcher),
    rookery:restart(Pool),
    {'DOWN', Monitor, _, _, noconnection} = next().

%% Distribution. Each of these leaves the VM as it found it.

distributed(Name, Domain, Fun) ->
    {ok, _} = net_kernel:start(Name, #{name_domain => Domain}),
    try Fun() after ok = net_kernel:stop() end.

the_vm_can_change_its_name_test() ->
    Pool = start(),
    Works = fun(Which) ->
                    Test = self(),
                    Test = call(Which, echo, [Test]),
                    ok = ask(puppet(Which), {send, Test, hello}),
                    hello = next(),
                    Node = node(),
                    Node = call(Which, apply_at, [Test, node, []])
            end,
    Works(Pool),
    distributed(short@localhost, shortnames, fun() -> Works(Pool), Works(start()) end),
    distributed('long@127.0.0.1', longnames, fun() -> Works(Pool), Works(start()), [] = nodes(connected) end),
    Works(Pool).

a_program_can_be_a_node_of_the_cluster_test() ->
    distributed('long@127.0.0.1', longnames, fun be_in_cluster/0).

be_in_cluster() ->
    {ok, Supervisor} = rookery:start_link(open, #{executable => executable(), node => open, on_timeout => restart, timeout => 60000,
                                                  on_start => {?MODULE, call, [open, echo, [1]]}}),
    1 = call(open, echo, [1]),
    2 = erpc:call('open@127.0.0.1', child, echo, [2]),
    'open@127.0.0.1' = node(puppet(open)),
    {raise, error, undef, _} = outcome(open, absent, []),
    {error, {exited, why}} = outcome(open, end_call, [why]),
    {error, {exited, noconnection}} = outcome(open, end_call, [noconnection]),
    Named = call(open, start_puppet, [self(), named]),
    Named = rookery:proxy(open, named),
    false = is_process_alive(rookery:proxy(open, nobody)),
    begin_call(open, await_abandonment),
    {error, {crashed, sigabrt}} = outcome(open, abort_now, []),
    receive {outcome, Crashed} -> {error, {crashed, sigabrt}} = Crashed end,
    begin_call(open, await_abandonment),
    ok = rookery:restart(open),
    receive {outcome, Restarted} -> {error, restarted} = Restarted end,
    [Second] = rookery:os_pids(open),
    {error, timeout} = rookery:try_call(open, child, await_abandonment, [sleeper()], 50),
    await_end(Second),
    [Third] = rookery:os_pids(open),
    gen_server:stop(Supervisor),
    await_end(Third).
