%% @doc Runs a Rookery program, or a pool of them, as children of this VM, and calls them.
%%
%% The VM need not be distributed, and no port is opened. A program that ends is started again, and
%% never takes its supervisor with it. The manual is docs/elixir.md.
-module(rookery).

-export([start_link/2, child_spec/2, call/4, call/5, try_call/5, proxy/2, restart/1, os_pids/1,
         format_error/1]).
-export_type([options/0, path/0, failure/0, outcome/0]).

%% A path as it stands, or one inside the folder of an application, such as `{my_app, "priv/x"}'.
-type path() :: unicode:chardata() | {atom(), unicode:chardata()}.

-type options() :: #{executable := path(),
                     args => [path()],
                     env => [{unicode:chardata(), unicode:chardata()}],
                     pool_size => pos_integer(),
                     timeout => timeout(),
                     on_timeout => abandon | restart,
                     on_start => {module(), atom(), list()},
                     start_timeout => timeout(),
                     stop_timeout => non_neg_integer(),
                     max_backoff => non_neg_integer(),
                     node => node()}.

-type failure() :: timeout
                 | restarted
                 | stopped
                 | bad_result
                 | {crashed, Signal :: atom() | {exit_status, integer()}}
                 | {exited, Reason :: term()}
                 | {cannot_start, Cause :: binary()}
                 | {too_large, Size :: pos_integer(), Limit :: pos_integer()}.

-type outcome() :: {ok, term()}
                 | {raise, error | exit | throw, Reason :: term(), Stack :: list()}
                 | {error, failure()}.

%% @doc Starts the pool `Name'. It returns once all its programs are ready, or with
%% `{error, {cannot_start, Cause}}' if one of them fails first.
-spec start_link(atom(), options()) -> supervisor:startlink_ret().
start_link(Name, Options) ->
    rookery_pool:start_link(Name, Options, wait).

-spec child_spec(atom(), options()) -> supervisor:child_spec().
child_spec(Name, Options) ->
    #{id => Name, start => {?MODULE, start_link, [Name, Options]}, type => supervisor}.

-spec call(atom(), module(), atom(), list()) -> term().
call(Name, Module, Function, Args) ->
    call(Name, Module, Function, Args, default).

%% @doc Returns or raises what the function does. Any other failure raises `{rookery, Failure}'.
-spec call(atom(), module(), atom(), list(), timeout() | default) -> term().
call(Name, Module, Function, Args, Timeout) ->
    value_of(try_call(Name, Module, Function, Args, Timeout)).

%% @doc As call/5, but returns every outcome.
-spec try_call(atom(), module(), atom(), list(), timeout() | default) -> outcome().
try_call(Name, Module, Function, Args, Timeout) ->
    case rookery_pool:call(Name, Module, Function, Args, Timeout) of
        none -> {error, stopped};
        Outcome -> Outcome
    end.

%% @doc A pid that this VM can use for a process of the program, given by its pid or its name.
%% Messages and exit signals for the proxy go to that process, and the two end together.
-spec proxy(atom(), pid() | atom()) -> pid().
proxy(Name, Process) when is_pid(Process); is_atom(Process) ->
    value_of(case rookery_pool:home_of(Name, Process) of
                 {Keeper, #{node := _, timeout := Timeout}} ->
                     rookery_cluster:pid_of(Keeper, Process, Timeout);
                 {Keeper, #{timeout := Timeout}} ->
                     rookery_keeper:proxy(Keeper, Process, Timeout);
                 none ->
                     {error, stopped}
             end).

%% @doc Kills the pool's programs and starts new ones. Calls under way fail with `restarted'.
-spec restart(atom()) -> ok.
restart(Name) ->
    lists:foreach(fun rookery_keeper:restart/1, keepers(Name)).

%% @doc The programs' process ids in the operating system, once all of them are ready.
-spec os_pids(atom()) -> [pos_integer()].
os_pids(Name) ->
    [OsPid || Keeper <- keepers(Name),
              {_Node, OsPid} <- [value_of(rookery_keeper:await(Keeper, infinity))]].

%% @doc Says in words why a call failed.
-spec format_error(failure()) -> unicode:chardata().
format_error(timeout) ->
    "it timed out";
format_error(restarted) ->
    "the program was restarted before it answered";
format_error(stopped) ->
    "the program has been stopped, or was never started";
format_error(bad_result) ->
    "this VM cannot decode the result";
format_error({crashed, {exit_status, Status}}) ->
    io_lib:format("the program exited with status ~b", [Status]);
format_error({crashed, noconnection}) ->
    "the program lost its connection";
format_error({crashed, Signal}) ->
    ["the program crashed with ", string:uppercase(atom_to_list(Signal))];
format_error({exited, system_limit}) ->
    "the program has too many calls waiting, or has reached another limit";
format_error({exited, Reason}) ->
    io_lib:format("its process ended with ~0tp", [Reason], [{chars_limit, 1000}]);
format_error({cannot_start, Cause}) ->
    ["the program cannot start: ", Cause];
format_error({too_large, Size, Limit}) ->
    io_lib:format("it takes ~b bytes, and the program's max_message is ~b", [Size, Limit]).

keepers(Name) ->
    case rookery_pool:keepers(Name) of
        [] -> error({rookery, stopped});
        Keepers -> Keepers
    end.

value_of({ok, Value}) ->
    Value;
value_of({raise, Class, Reason, Stack}) ->
    {current_stacktrace, [_ | Callers]} = process_info(self(), current_stacktrace),
    erlang:raise(Class, Reason, Stack ++ Callers);
value_of({error, Failure}) ->
    error({rookery, Failure}).
