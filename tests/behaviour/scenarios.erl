%% Runs scenarios.terms on Erlang, and compares the outcomes with Rookery's. It needs a single
%% scheduler (+S 1), on which an empty run queue means that every other process waits.
-module(scenarios).
-behaviour(gen_server).

-export([main/1, start_worker/1]).
-export([init/1, handle_call/3, handle_cast/2, handle_info/2, handle_continue/2, terminate/2]).

-type worker() :: {Id :: atom(), Kind :: atom()}.
-type names() :: [{atom(), pid() | reference()}].

-spec main([string()]) -> no_return().
main([Scenarios | Files]) ->
    ok = logger:set_primary_config(level, none),
    true = register(driver, self()),
    {ok, All} = file:consult(Scenarios),
    Expected = lists:append([run(Scenario) || Scenario <- All]),
    Faults = lists:sum([compare(File, Expected) || File <- Files]),
    io:format("~b scenarios, ~b steps, ~b differences~n", [length(All), length(Expected), Faults]),
    halt(min(Faults, 1)).

-spec compare(string(), [tuple()]) -> non_neg_integer().
compare(File, Expected) ->
    {ok, Found} = file:consult(File),
    length([io:format("~s~nErlang:  ~p~nRookery: ~p~n", [File, Theirs, Ours])
            || {Theirs, Ours} <- lists:zip(Expected, Found), Theirs =/= Ours]).

%% The driver

-spec run({atom(), [tuple()]}) -> [tuple()].
run({Title, Steps}) ->
    {Outcomes, _} = lists:mapfoldl(fun step/2, [], Steps),
    _ = [exit(Pid, kill) || Pid <- processes(),
                            process_info(Pid, group_leader) =:= {group_leader, self()}],
    settle(),
    _ = mail(),
    [{Title, Outcome} || Outcome <- Outcomes].

-spec step(tuple(), names()) -> {tuple(), names()}.
step({Actor, Actions}, Names) ->
    step({Actor, Actions, ordered}, Names);
step({Actor, Actions, Order}, Before) ->
    {Pid, Names} = find_actor(Actor, Before),
    Ref = monitor(process, Pid),
    Pid ! {perform, replace(fun(Term) -> proplists:get_value(Term, Names, Term) end, Actions)},
    Results = receive
        {performed, Done} -> Done;
        {'DOWN', Ref, _, _, _} -> ended
    end,
    demonitor(Ref, [flush]),
    settle(),
    News = mail(),
    After = lists:foldl(fun bind/2, Names, [{Id, Value} || {bind, Id, Value} <- News]),
    settle(),
    Events = named([Event || {event, Event} <- News], After),
    Ends = named([{Who, Why} || {'DOWN', _, _, Who, Why} <- News ++ mail()], After),
    {{named(Results, After), case Order of ordered -> Events; _ -> lists:sort(Events) end,
      lists:sort(Ends)}, After}.

-spec find_actor(atom(), names()) -> {pid(), names()}.
find_actor(Actor, Names) ->
    case lists:keyfind(name(Actor), 1, Names) of
        {_, Pid} when is_pid(Pid) ->
            {Pid, Names};
        false ->
            Pid = spawn(fun actor/0),
            true = group_leader(self(), Pid), % which marks it, and all that it starts
            {Pid, bind({Actor, Pid}, Names)}
    end.

-spec name(atom()) -> atom().
name(Id) -> list_to_atom(atom_to_list(Id) ++ "@").

-spec bind({atom(), pid() | reference()}, names()) -> names().
bind({Id, Value}, Names) ->
    _ = is_pid(Value) andalso monitor(process, Value),
    [{name(Id), Value} | Names].

-spec named(term(), names()) -> term().
named(Whole, Names) ->
    replace(fun(Term) ->
        case lists:keyfind(Term, 2, Names) of
            {Name, _} -> Name;
            false when is_pid(Term) -> pid;
            false when is_reference(Term) -> ref;
            false -> Term
        end
    end, Whole).

-spec replace(fun((term()) -> term()), term()) -> term().
replace(Leaf, List) when is_list(List) -> [replace(Leaf, Item) || Item <- List];
replace(Leaf, Tuple) when is_tuple(Tuple) -> list_to_tuple(replace(Leaf, tuple_to_list(Tuple)));
replace(Leaf, Term) -> Leaf(Term).

-spec settle() -> ok.
settle() ->
    true = erlang:yield(),
    case erlang:statistics(total_run_queue_lengths) of
        0 -> ok;
        _ -> settle()
    end.

-spec mail() -> [term()].
mail() -> receive Message -> [Message | mail()] after 0 -> [] end.

%% Actors

-spec actor() -> no_return().
actor() ->
    receive {perform, Actions} -> driver ! {performed, [perform(Action) || Action <- Actions]} end,
    actor().

-spec perform(term()) -> term().
perform(mail) -> mail();
perform(wait) -> timer:sleep(infinity);
perform({trap, On}) -> process_flag(trap_exit, On);
perform({link, Pid}) -> done(link(Pid));
perform({unlink, Pid}) -> done(unlink(Pid));
perform({exit, Reason}) -> exit(Reason);
perform({exit, Pid, Reason}) -> done(exit(Pid, Reason));
perform({send, To, Message}) -> done(To ! Message);
perform({spawn_link, Reason}) -> done(spawn_link(erlang, exit, [Reason]));
perform({spawn_monitor, Reason}) -> done(spawn_monitor(erlang, exit, [Reason]));
perform({monitor, Target}) -> done(put(monitor, monitor(process, Target)));
perform(demonitor) -> demonitor(get(monitor), [info]);
perform(demonitor_flush) -> done(demonitor(get(monitor), [flush]));
perform({alias, Id}) -> done(driver ! {bind, Id, alias()});
perform({unalias, Alias}) -> unalias(Alias);
perform({register, Name}) -> succeeds(fun() -> register(Name, self()) end);
perform({unregister, Name}) -> succeeds(fun() -> unregister(Name) end);
perform({whereis, Name}) -> whereis(Name);
perform({start, Worker}) -> start_worker(Worker);
perform({supervise, Tree}) ->
    Result = supervisor:start_link(?MODULE, Tree),
    _ = [driver ! {bind, sup, Pid} || {ok, Pid} <- [Result]],
    Result;
perform({cast, Server, Request}) -> gen_server:cast(Server, Request);
perform({call, Server, Request}) ->
    try {ok, gen_server:call(Server, Request, infinity)}
    catch exit:{Reason, _} -> {error, Reason}
    end;
perform({get_state, Server}) -> {ok, sys:get_state(Server, infinity)};
perform({suspend, Server}) -> sys:suspend(Server, infinity);
perform({resume, Server}) -> sys:resume(Server, infinity);
perform({stop, Server, Reason}) -> gen_server:stop(Server, Reason, infinity).

-spec done(term()) -> ok.
done(_) -> ok.

-spec succeeds(fun(() -> true)) -> boolean().
succeeds(Fun) -> try Fun() catch error:badarg -> false end.

%% Servers and supervisors

-spec start_worker(worker()) -> gen_server:start_ret().
start_worker(Worker) -> gen_server:start_link(?MODULE, Worker, []).

-spec child(atom(), {atom(), term(), term()}) -> supervisor:child_spec().
child(Strategy, {Id, {significant, Restart}, Kind}) ->
    (child(Strategy, {Id, Restart, Kind}))#{significant => true};
child(_, {Id, Restart, {_, _, _} = Tree}) ->
    #{id => Id, restart => Restart, type => supervisor, modules => [],
      start => {supervisor, start_link, [?MODULE, Tree]}};
child(Strategy, {Id, Restart, Kind}) ->
    #{id => Id, restart => Restart, modules => [],
      shutdown => case Kind of stubborn -> 200; brutal -> brutal_kill; _ -> infinity end,
      start => {?MODULE, start_worker, [{Id, Kind} || Strategy =/= simple_one_for_one]}}.

-spec announce(tuple()) -> ok.
announce(Event) -> done(driver ! {event, Event}).

-spec init(tuple()) -> {ok, term()} | {stop, refused} | ignore.
init({{Strategy, AutoShutdown}, Intensity, Children}) ->
    {ok, {Flags, Specs}} = init({Strategy, Intensity, Children}),
    {ok, {Flags#{auto_shutdown => AutoShutdown}, Specs}};
init({Strategy, Intensity, Children}) ->
    {ok, {#{strategy => Strategy, intensity => Intensity, period => 3600},
          [child(Strategy, Child) || Child <- Children]}};
init({_, ignores}) ->
    ignore;
init({Id, Kind} = Worker) ->
    case Kind =:= refuses orelse Kind =:= fussy andalso perform({unregister, veto}) of
        true ->
            announce({refused, Id}),
            {stop, refused};
        false ->
            process_flag(trap_exit, true),
            driver ! {bind, Id, self()},
            announce({started, Id}),
            {ok, Worker}
    end.

-spec handle_call(term(), gen_server:from(), worker()) ->
    {reply, term(), worker()} | {stop, term(), stopping, worker()}.
handle_call({stop, Reason}, _, Worker) -> {stop, Reason, stopping, Worker};
handle_call({exit, Reason}, _, _) -> exit(Reason);
handle_call(Request, _, Worker) -> {reply, Request, Worker}.

-spec handle_cast(term(), worker()) -> {noreply, worker(), {continue, term()}}.
handle_cast({exit, Reason}, _) -> exit(Reason);
handle_cast({continue, Work}, Worker) -> {noreply, Worker, {continue, Work}}.

-spec handle_info(term(), worker()) -> {noreply, worker()}.
handle_info(Message, {Id, _} = Worker) ->
    announce({handled, Id, Message}),
    {noreply, Worker}.

-spec handle_continue(term(), worker()) -> {noreply, worker()}.
handle_continue(Work, Worker) -> handle_info(Work, Worker).

-spec terminate(term(), worker()) -> ok.
terminate(_, {_, stubborn}) -> timer:sleep(infinity);
terminate(Reason, {Id, _}) -> announce({stopped, Id, Reason}).
