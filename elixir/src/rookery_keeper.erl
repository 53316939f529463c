%% @private Keeps one program running, and carries the calls to it.
%%
%% A keeper outlives its program, so that no crash counts against a supervisor. It never waits for
%% the program, and never encodes or decodes the terms of a call: the caller does.
%%
%%   starting -> preparing -> up -> ending -> resting -> starting
%%
%% In any phase but `up', requests are held, and are served once the next program is ready. While
%% `preparing', only the process that runs `on_start' is served. A program that has never been up
%% is tried again only for a request: until one comes, the keeper is `idle'.
-module(rookery_keeper).
-behaviour(gen_server).

-export([start_link/1, call/5, proxy/3, await/2, await_first_start/1, await_end/3, restart/1,
         note_timeout/2]).
-export([init/1, handle_continue/2, handle_call/3, handle_cast/2, handle_info/2, terminate/2]).

-include("rookery_protocol.hrl").

-type request() :: {call, rookery_wire:frame()} | {proxy, pid() | atom()} | await
                 | await_first_start | {await_end, OsPid :: pos_integer()}.
-type asker() :: {Tag :: reference(), Caller :: pid() | gone, timeout()}.

%% One run of the program.
-record(run, {program :: pid(),
              began :: integer(),
              timer :: reference() | none, % of the start's timeout
              os_pid :: pos_integer() | undefined,
              listener = none :: gen_tcp:socket() | none,
              connector = none :: pid() | none,
              preparer = none :: pid() | none, % runs `on_start'
              was_up = false :: boolean(),
              cause = none :: none | restarted | unicode:chardata()}). % why the keeper has ended it

-record(keeper, {options :: map(),
                 phase = resting :: starting | preparing | up | ending | resting | idle,
                 run = none :: #run{} | none,
                 has_been_up = false :: boolean(),
                 last_end = none :: {OsPid :: integer() | undefined, rookery:failure()} | none,
                 backoff = 0 :: non_neg_integer(),
                 held = #{} :: #{integer() => {asker(), request()}},
                 calls = #{} :: #{integer() => asker()},
                 is_sweeping = false :: boolean(),
                 socket = none :: gen_tcp:socket() | none,
                 torn = none :: rookery_wire:torn(),
                 max_message = 0 :: non_neg_integer(),
                 signals = none :: rookery_signals:signals() | none,
                 batch = [] :: iolist(),
                 weight = 0 :: non_neg_integer()}). % zero if the batch is empty

%% A batch leaves when the mailbox is empty, or at this weight: its bytes, and some for each message
%% that the keeper has handled since it began.
-define(FULL_BATCH, 65536).
-define(MESSAGE_WEIGHT, 256).
-define(READS_AT_ONCE, 256).
-define(UNWATCHED, 50). % ms that a caller waits before it monitors the keeper
-define(SWEEP_EVERY, 50). % ms between looks for callers that have ended
-define(EXIT_WAIT, 1000). % ms for a program that has hung up to end by itself
-define(FIRST_BACKOFF, 10). % ms
-define(NOT_READY, (1 bsl 32)). % the load of a keeper whose program is not up
-define(IS_CONNECTED(Phase), (Phase =:= preparing orelse Phase =:= up)).

%% In the caller

-spec start_link(map()) -> gen_server:start_ret().
start_link(#{keeper := Name} = Options) ->
    gen_server:start_link({local, Name}, ?MODULE, Options, [{spawn_opt, [{min_heap_size, 8192}]}]).

-spec call(pid(), module(), atom(), list(), timeout()) -> rookery:outcome().
call(Keeper, Module, Function, Args, Timeout) ->
    Id = new_id(),
    Frame = rookery_wire:frame({?PARENT_CALL, Id, self(), Module, Function, Args}),
    case ask(Keeper, Id, {call, Frame}, Timeout) of
        {error, _} = Error -> Error;
        Encoded -> outcome(Id, Encoded)
    end.

outcome(Id, Encoded) ->
    try binary_to_term(iolist_to_binary(Encoded)) of
        {Id, return, Value} -> {ok, Value};
        {Id, error, Reason, Stack} -> {raise, error, Reason, Stack};
        {Id, Class, Reason} when Class =:= throw; Class =:= exit -> {raise, Class, Reason, []};
        Reason -> {error, {exited, Reason}}
    catch
        error:badarg -> {error, bad_result}
    end.

-spec proxy(pid(), pid() | atom(), timeout()) -> {ok, pid()} | {error, rookery:failure()}.
proxy(Keeper, Process, Timeout) ->
    ask(Keeper, new_id(), {proxy, Process}, Timeout).

%% Waits until the program is up.
-spec await(pid(), timeout()) -> {ok, {node(), pos_integer()}} | {error, rookery:failure()}.
await(Keeper, Timeout) ->
    ask(Keeper, new_id(), await, Timeout).

%% The same, but a first start that has failed already is not tried again.
-spec await_first_start(pid()) -> {ok, {node(), pos_integer()}} | {error, rookery:failure()}.
await_first_start(Keeper) ->
    ask(Keeper, new_id(), await_first_start, infinity).

%% For a call to the program `OsPid' that did not pass through the keeper, and got `noconnection'.
%% Waits for the exit status, which tells why.
-spec await_end(pid(), pos_integer(), timeout()) -> {error, rookery:failure()}.
await_end(Keeper, OsPid, Timeout) ->
    ask(Keeper, new_id(), {await_end, OsPid}, Timeout).

%% These count up by one, and so take few bytes for as long as can be.
new_id() ->
    erlang:unique_integer([positive, monotonic]).

%% A request gets exactly one answer, even one that times out. Most come too soon to be worth a
%% monitor of the keeper.
ask(Keeper, Id, Request, Timeout) ->
    Tag = make_ref(),
    Keeper ! {request, Id, {Tag, self(), Timeout}, Request},
    receive
        {Tag, Answer} -> Answer
    after min(Timeout, ?UNWATCHED) ->
        Monitor = monitor(process, Keeper),
        Left = case Timeout of infinity -> infinity; _ -> max(Timeout - ?UNWATCHED, 0) end,
        Answer = await_answer(Keeper, Id, Tag, Monitor, Left),
        demonitor(Monitor, [flush]),
        Answer
    end.

await_answer(Keeper, Id, Tag, Monitor, Timeout) ->
    receive
        {Tag, Answer} -> Answer;
        {'DOWN', Monitor, process, _, _} -> {error, stopped}
    after Timeout ->
        Keeper ! {timed_out, Id},
        await_answer(Keeper, Id, Tag, Monitor, infinity)
    end.

-spec restart(pid()) -> ok.
restart(Keeper) ->
    gen_server:call(Keeper, restart, infinity).

%% For a call to the program `OsPid' that did not pass through the keeper.
-spec note_timeout(pid(), pos_integer()) -> ok.
note_timeout(Keeper, OsPid) ->
    gen_server:cast(Keeper, {timed_out, OsPid}).

%% In the keeper

-spec init(map()) -> {ok, #keeper{}, {continue, launch}}.
init(Options) ->
    process_flag(trap_exit, true),
    {ok, #keeper{options = Options}, {continue, launch}}.

-spec handle_continue(launch, #keeper{}) -> {noreply, #keeper{}}.
handle_continue(launch, K) ->
    {noreply, show_load(launch(K))}.

-spec handle_call(restart, gen_server:from(), #keeper{}) -> {reply, ok, #keeper{}}.
handle_call(restart, _From, K) ->
    {reply, ok, show_load(end_run(restarted, 0, K))}.

-spec handle_cast({timed_out, pos_integer()}, #keeper{}) -> {noreply, #keeper{}, timeout()}.
handle_cast({timed_out, OsPid}, #keeper{run = #run{os_pid = OsPid}} = K) ->
    go_on(after_timeout(K));
handle_cast({timed_out, _Earlier}, K) ->
    go_on(K).

-spec handle_info(term(), #keeper{}) -> {noreply, #keeper{}, timeout()}.
handle_info(timeout, K) ->
    go_on(flush(K));
handle_info(Message, K) ->
    go_on(handle(Message, K)).

go_on(#keeper{weight = 0} = K) -> {noreply, show_load(K), infinity};
go_on(#keeper{weight = Weight} = K) when Weight >= ?FULL_BATCH -> go_on(flush(K));
go_on(#keeper{weight = Weight} = K) -> {noreply, K#keeper{weight = Weight + ?MESSAGE_WEIGHT}, 0}.

-spec terminate(term(), #keeper{}) -> ok.
terminate(_Reason, #keeper{run = none}) ->
    ok;
terminate(_Reason, #keeper{run = #run{program = Program}, phase = Phase, options = Options} = K) ->
    _ = hang_up(flush(K)),
    rookery_program:close_input(Program),
    Grace = case ?IS_CONNECTED(Phase) of true -> map_get(stop_timeout, Options); false -> 0 end,
    rookery_program:stop(Program, Grace),
    receive {'EXIT', Program, _} -> ok end.

handle({request, Id, Asker, {await_end, OsPid}}, K) ->
    explain_end(Id, Asker, OsPid, K);
handle({request, Id, Asker, Request}, #keeper{phase = up} = K) ->
    serve(Id, Asker, Request, K);
handle({request, Id, {_, Caller, _} = Asker, Request}, #keeper{run = #run{preparer = Caller}} = K) ->
    serve(Id, Asker, Request, K);
handle({request, _Id, Asker, await_first_start},
       #keeper{has_been_up = false, last_end = {_, {cannot_start, _} = Failure}} = K) ->
    answer(Asker, {error, Failure}),
    K;
handle({request, Id, Asker, Request}, #keeper{phase = idle} = K) ->
    launch(K#keeper{held = #{Id => {Asker, Request}}});
handle({request, Id, Asker, Request}, #keeper{held = Held} = K) ->
    K#keeper{held = Held#{Id => {Asker, Request}}};
handle({tcp, Socket, Bytes}, #keeper{socket = Socket} = K) ->
    try rookery_wire:fold(fun take_frame/2, K, Bytes, K#keeper.torn) of
        {Next, Torn} -> Next#keeper{torn = Torn}
    catch error:_ -> end_run("it sent a malformed frame", 0, K)
    end;
handle({tcp_passive, Socket}, #keeper{socket = Socket} = K) ->
    _ = inet:setopts(Socket, [{active, ?READS_AT_ONCE}]),
    K;
handle({tcp_closed, Socket}, #keeper{socket = Socket} = K) ->
    end_run(none, ?EXIT_WAIT, K);
handle({tcp_error, Socket, _}, #keeper{socket = Socket} = K) ->
    end_run(none, ?EXIT_WAIT, K);
handle({nodedown, _}, #keeper{phase = Phase} = K) when ?IS_CONNECTED(Phase) ->
    end_run(none, ?EXIT_WAIT, K);
handle({timed_out, Id}, #keeper{calls = Calls} = K) when is_map_key(Id, Calls) ->
    answer(map_get(Id, Calls), {error, timeout}),
    after_timeout(abandon(Id, K));
handle({timed_out, Id}, #keeper{held = Held} = K) when is_map_key(Id, Held) ->
    {{Asker, _}, Left} = maps:take(Id, Held),
    answer(Asker, {error, timeout}),
    K#keeper{held = Left};
handle({timed_out, _Answered}, K) ->
    K;
handle(sweep, K) ->
    sweep(K#keeper{is_sweeping = false});
handle(launch, #keeper{phase = resting, has_been_up = false, held = Held} = K) when Held =:= #{} ->
    K#keeper{phase = idle};
handle(launch, #keeper{phase = resting} = K) ->
    launch(K);
handle({timeout, Timer, start}, #keeper{run = #run{timer = Timer}} = K) ->
    end_run([what_is_late(K), " within start_timeout"], 0, K);
handle({Program, {started, OsPid}}, #keeper{run = #run{program = Program} = Run} = K) ->
    accept(K#keeper{run = Run#run{os_pid = OsPid}});
handle({Program, ready}, #keeper{phase = starting, run = #run{program = Program}} = K) ->
    dial(K);
handle({'EXIT', Connector, Outcome}, #keeper{run = #run{connector = Connector}} = K) ->
    connected(Outcome, K);
handle({'EXIT', Preparer, Reason}, #keeper{run = #run{preparer = Preparer} = Run} = K) ->
    prepared(Reason, K#keeper{run = Run#run{preparer = none}});
handle({'EXIT', Program, Ending}, #keeper{run = #run{program = Program}} = K) ->
    ended(Ending, K);
handle(_Other, #keeper{signals = none} = K) ->
    K;
handle(Other, #keeper{signals = Signals} = K) ->
    post_all(rookery_signals:from_vm(Other, Signals), K).

%% Calls

serve(_Id, Asker, {call, {Size, _}}, #keeper{max_message = Limit} = K) when Size > Limit ->
    answer(Asker, {error, {too_large, Size, Limit}}),
    K;
serve(Id, Asker, {call, Frame}, #keeper{calls = Calls} = K) ->
    start_sweeping(post(Frame, K#keeper{calls = Calls#{Id => Asker}}));
serve(_Id, Asker, {proxy, Process}, #keeper{signals = Signals} = K) ->
    {Proxy, Result} = rookery_signals:proxy(Process, Signals),
    answer(Asker, {ok, Proxy}),
    post_all(Result, K);
serve(_Id, Asker, Await, #keeper{run = #run{os_pid = OsPid}, options = #{node_name := Node}} = K)
  when Await =:= await; Await =:= await_first_start ->
    answer(Asker, {ok, {Node, OsPid}}),
    K.

%% If the connection stands, `noconnection' was only the reason that the call's process ended with.
explain_end(Id, Asker, OsPid, #keeper{run = #run{os_pid = OsPid}, phase = Phase} = K) ->
    #keeper{options = #{node_name := Node}, calls = Calls} = K,
    case ?IS_CONNECTED(Phase) andalso lists:member(Node, nodes(connected)) of
        true -> answer(Asker, {error, {exited, noconnection}}), K;
        false -> K#keeper{calls = Calls#{Id => Asker}}
    end;
explain_end(_Id, Asker, OsPid, #keeper{last_end = {OsPid, Failure}} = K) ->
    answer(Asker, {error, Failure}),
    K;
explain_end(_Id, Asker, _Forgotten, K) ->
    answer(Asker, {error, {crashed, noconnection}}),
    K.

answer({_Tag, gone, _Timeout}, _Answer) ->
    ok;
answer({Tag, Caller, _Timeout}, Answer) ->
    Caller ! {Tag, Answer},
    ok.

take_frame({result, Id, Outcome}, #keeper{calls = Calls} = K) ->
    {Asker, Left} = maps:take(Id, Calls),
    answer(Asker, Outcome),
    K#keeper{calls = Left};
take_frame({signal, Control, Payload}, #keeper{signals = Signals} = K) ->
    post_all(rookery_signals:from_program(Control, Payload, Signals), K);
take_frame(tick, K) -> % the program has been idle, so both sides let go of what the last calls left
    garbage_collect(),
    post(rookery_wire:tick(), K).

after_timeout(#keeper{phase = up, options = #{on_timeout := restart, label := Label}} = K) ->
    logger:error("~ts: a call has timed out, so the program is being restarted", [Label]),
    end_run(restarted, 0, K);
after_timeout(K) ->
    K.

start_sweeping(#keeper{is_sweeping = false, calls = Calls} = K) when map_size(Calls) > 0 ->
    _ = erlang:send_after(?SWEEP_EVERY, self(), sweep),
    K#keeper{is_sweeping = true};
start_sweeping(K) ->
    K.

%% Most calls are over long before a sweep, and so cost no monitor. A caller that has ended cannot
%% time its call out, so the keeper then does.
sweep(#keeper{calls = Calls} = K) ->
    Orphans = [{Id, Timeout} || {Id, {_, Caller, Timeout}} <- maps:to_list(Calls),
                                Caller =/= gone, not is_process_alive(Caller)],
    _ = [erlang:send_after(Timeout, self(), {timed_out, Id})
         || {Id, Timeout} <- Orphans, Timeout =/= infinity],
    start_sweeping(lists:foldl(fun({Id, _}, Next) -> abandon(Id, Next) end, K, Orphans)).

abandon(Id, #keeper{calls = Calls} = K) ->
    post(rookery_wire:frame({?PARENT_ABANDON, Id}),
         K#keeper{calls = Calls#{Id := setelement(2, map_get(Id, Calls), gone)}}).

show_load(#keeper{options = #{load := none}} = K) ->
    K;
show_load(#keeper{options = #{load := {Loads, Place}}, phase = Phase} = K) ->
    atomics:put(Loads, Place, case Phase of
                                  up -> map_size(K#keeper.calls);
                                  idle -> 0;
                                  _ -> ?NOT_READY + map_size(K#keeper.held)
                              end),
    K.

%% Writing

post_all({Frames, Signals}, K) ->
    lists:foldl(fun post/2, K#keeper{signals = Signals}, Frames).

post(_Frame, #keeper{socket = none} = K) ->
    K;
post({Size, _}, #keeper{max_message = Limit, options = #{label := Label}} = K) when Size > Limit ->
    logger:error("~ts: a message is dropped: ~ts",
                 [Label, rookery:format_error({too_large, Size, Limit})]),
    K;
post({Size, Bytes}, #keeper{batch = Batch, weight = Weight} = K) ->
    K#keeper{batch = [Batch, Bytes], weight = Weight + Size}.

%% If the program has gone, what it said last is still to be read, and the socket then says so.
flush(#keeper{weight = 0} = K) ->
    K;
flush(#keeper{socket = Socket, batch = Batch} = K) ->
    Flushed = K#keeper{batch = [], weight = 0},
    case rookery_wire:send(Socket, Batch) of
        ok -> Flushed;
        {error, timeout} -> end_run("it does not read its calls", 0, Flushed);
        {error, _Closed} -> self() ! {tcp_closed, Socket}, Flushed
    end.

%% Starting

launch(#keeper{options = #{node := _}} = K) when node() =:= nonode@nohost ->
    cannot_start(<<"the option `node` needs a distributed VM">>, K);
launch(#keeper{options = #{node := _, node_name := Node}} = K) ->
    launch(none, rookery_cluster:environment(Node), K);
launch(K) ->
    case rookery_wire:listen() of
        {ok, Listener, Name} -> launch(Listener, [{"ROOKERY_PARENT", Name}], K);
        {error, Reason} -> cannot_start(["no socket can be made: ", inet:format_error(Reason)], K)
    end.

launch(Listener, Env, #keeper{options = #{start_timeout := Timeout} = Options} = K) ->
    K#keeper{phase = starting,
             run = #run{program = rookery_program:start_link(Options, Env),
                        began = erlang:monotonic_time(millisecond),
                        timer = start_timer(Timeout),
                        listener = Listener}}.

start_timer(infinity) -> none;
start_timer(Timeout) -> erlang:start_timer(Timeout, self(), start).

what_is_late(#keeper{phase = preparing}) -> "on_start did not return";
what_is_late(#keeper{options = #{node := _}}) -> "it did not print the line `ready`";
what_is_late(_K) -> "it did not start its node".

accept(#keeper{phase = starting, run = #run{listener = Listener}} = K) when Listener =/= none ->
    Keeper = self(),
    connect_by(fun() -> rookery_wire:accept(Listener, Keeper) end, K);
accept(K) ->
    K.

dial(#keeper{run = #run{listener = none, connector = none}, options = #{node_name := Node}} = K) ->
    connect_by(fun() -> {dialled, net_kernel:hidden_connect_node(Node)} end, K);
dial(K) ->
    K.

%% The outcome comes as the connector's exit reason.
connect_by(Connect, #keeper{run = Run} = K) ->
    K#keeper{run = Run#run{connector = spawn_link(fun() -> exit(self(), Connect()) end)}}.

connected({ok, Socket, Node, MaxMessage}, K) ->
    _ = inet:setopts(Socket, [{active, ?READS_AT_ONCE}]),
    prepare(K#keeper{socket = Socket, max_message = MaxMessage,
                     signals = rookery_signals:new(Node)});
connected({dialled, true}, #keeper{options = #{node_name := Node}} = K) ->
    monitor_node(Node, true),
    prepare(K);
connected({dialled, _}, #keeper{options = #{node_name := Node}} = K) ->
    end_run(["this VM cannot connect to ", atom_to_list(Node)], 0, K);
connected(_Failure, K) ->
    end_run(none, ?EXIT_WAIT, K).

prepare(#keeper{run = Run, options = #{on_start := OnStart, pool := Pool, keeper := Name}} = K) ->
    Preparer = spawn_link(rookery_pool, run_on_start, [Pool, Name, OnStart]),
    K#keeper{phase = preparing, run = (stop_connecting(Run))#run{preparer = Preparer}};
prepare(K) ->
    come_up(K).

prepared(normal, K) ->
    come_up(K);
prepared(Reason, K) ->
    end_run(io_lib:format("on_start failed with ~0tp", [Reason], [{chars_limit, 1000}]), 0, K).

come_up(#keeper{run = Run, held = Held} = K) ->
    Up = K#keeper{phase = up, has_been_up = true, held = #{},
                  run = (stop_starting(Run))#run{was_up = true}},
    maps:fold(fun serve_held/3, Up, Held).

%% The caller may be the `on_start' of an earlier run.
serve_held(Id, {{_, Caller, _} = Asker, Request}, K) ->
    case is_process_alive(Caller) of
        true -> flush(serve(Id, Asker, Request, K));
        false -> K
    end.

stop_starting(#run{timer = Timer, preparer = Preparer} = Run) ->
    _ = Timer =/= none andalso erlang:cancel_timer(Timer),
    _ = Preparer =/= none andalso exit(Preparer, kill),
    stop_connecting(Run#run{timer = none, preparer = none}).

stop_connecting(#run{listener = Listener, connector = Connector} = Run) ->
    _ = Connector =/= none andalso exit(Connector, kill),
    _ = Listener =/= none andalso gen_tcp:close(Listener),
    Run#run{listener = none, connector = none}.

%% Ending

%% The calls under way fail once the program has ended, since only then is the cause known.
end_run(Cause, Grace, #keeper{phase = Phase, run = #run{program = Program}} = K)
  when Phase =:= starting; ?IS_CONNECTED(Phase) ->
    rookery_program:stop(Program, Grace),
    #keeper{run = Run} = Ending = hang_up(K),
    Ending#keeper{run = Run#run{cause = Cause}};
end_run(_Cause, _Grace, K) ->
    K.

%% What is still unsent is dropped, so that closing never waits.
hang_up(#keeper{phase = Phase, socket = Socket, signals = Signals, options = Options} = K) ->
    case Socket of
        none when ?IS_CONNECTED(Phase) ->
            monitor_node(map_get(node_name, Options), false);
        none ->
            true;
        _ ->
            _ = inet:setopts(Socket, [{linger, {true, 0}}]),
            gen_tcp:close(Socket),
            rookery_signals:close(Signals)
    end,
    K#keeper{phase = ending, run = stop_starting(K#keeper.run), socket = none, torn = none,
             signals = none, batch = [], weight = 0}.

%% The program's last results may still be in the socket, which is about to close.
ended(Ending, #keeper{socket = Socket} = K) when Socket =/= none ->
    receive
        {Kind, Socket, _} = Message when Kind =:= tcp; Kind =:= tcp_error ->
            ended(Ending, handle(Message, K));
        {_, Socket} = Message ->
            ended(Ending, handle(Message, K))
    after ?EXIT_WAIT ->
        ended(Ending, hang_up(K))
    end;
ended(Ending, #keeper{phase = Phase} = K) when Phase =/= ending ->
    ended(Ending, hang_up(K));
ended(Ending, #keeper{run = Run, options = #{node_name := Node} = Options} = K) ->
    _ = is_map_key(node, Options) andalso disconnect_node(Node),
    close_strays(),
    #run{os_pid = OsPid, began = Began, was_up = WasUp} = Run,
    Lasted = erlang:monotonic_time(millisecond) - Began,
    Settled = WasUp andalso Lasted > map_get(max_backoff, Options),
    Over = K#keeper{run = none, backoff = case Settled of true -> 0; false -> K#keeper.backoff end},
    case {Run, Ending} of
        {#run{cause = restarted}, _} ->
            launch(fail_calls(OsPid, restarted, Over));
        {_, {cannot_start, Cause}} ->
            cannot_start(Cause, Over);
        {#run{was_up = false, cause = Cause}, {ended, How, LastWords}} ->
            cannot_start(account(Cause, How, LastWords), Over);
        {#run{cause = Cause}, {ended, How, LastWords}} ->
            fail_calls(OsPid, {crashed, How}, rest(account(Cause, How, LastWords), Over))
    end.

%% A connector may have handed its socket over just as it was killed.
close_strays() ->
    {links, Links} = process_info(self(), links),
    lists:foreach(fun gen_tcp:close/1, [Link || Link <- Links, is_port(Link)]).

account(Cause, How, LastWords) ->
    [case Cause of
         none -> rookery:format_error({crashed, How});
         _ -> ["the program was killed, since ", Cause]
     end,
     [[$\n, LastWords] || LastWords =/= <<>>]].

fail_calls(OsPid, Failure, #keeper{calls = Calls} = K) ->
    maps:foreach(fun(_, Asker) -> answer(Asker, {error, Failure}) end, Calls),
    K#keeper{calls = #{}, last_end = {OsPid, Failure}}.

cannot_start(Cause, #keeper{held = Held} = K) ->
    Failure = {cannot_start, unicode:characters_to_binary(Cause)},
    Resting = rest(rookery:format_error(Failure), K#keeper{held = #{}}),
    maps:foreach(fun(_, {Asker, _}) -> answer(Asker, {error, Failure}) end, Held),
    fail_calls(undefined, Failure, Resting).

rest(Account, #keeper{backoff = Backoff, options = #{label := Label, max_backoff := Most}} = K) ->
    Outlook = [io_lib:format("~nIt starts again in ~b ms.", [Backoff]) || K#keeper.has_been_up],
    logger:error("~ts: ~ts~ts", [Label, Account, Outlook]),
    _ = erlang:send_after(Backoff, self(), launch),
    K#keeper{phase = resting, backoff = min(max(2 * Backoff, ?FIRST_BACKOFF), Most)}.
