%% @private With the option `node', a program is an ordinary hidden node, which other nodes can
%% reach too. This VM then talks to it by Erlang's own distribution.
-module(rookery_cluster).

-export([environment/1, call/5, pid_of/3]).

%% The cookie travels in the environment, since any user can read a command line.
-spec environment(node()) -> [{string(), string() | false}].
environment(Node) ->
    Seconds = case net_kernel:get_net_ticktime() of
                  {ongoing_change_to, New} -> New;
                  Current -> Current
              end,
    [{"ROOKERY_COOKIE", atom_to_list(erlang:get_cookie(Node))},
     {"ROOKERY_TICKTIME", lists:concat([Seconds])},
     {"ROOKERY_STOP_ON_EOF", "1"},
     {"ROOKERY_PARENT", false}].

-spec call(pid(), module(), atom(), list(), timeout()) -> rookery:outcome().
call(Keeper, Module, Function, Args, Timeout) ->
    Start = erlang:monotonic_time(millisecond),
    case rookery_keeper:await(Keeper, Timeout) of
        {ok, {Node, OsPid}} ->
            try
                {ok, erpc:call(Node, Module, Function, Args, remaining(Timeout, Start))}
            catch
                error:{erpc, timeout} ->
                    rookery_keeper:note_timeout(Keeper, OsPid),
                    {error, timeout};
                error:{erpc, noconnection} ->
                    rookery_keeper:await_end(Keeper, OsPid, remaining(Timeout, Start));
                error:{erpc, Refusal} -> {error, {exited, Refusal}};
                exit:{signal, Reason} -> {error, {exited, Reason}};
                error:{exception, Reason, Stack} -> {raise, error, Reason, Stack};
                exit:{exception, Reason} -> {raise, exit, Reason, []};
                throw:Value -> {raise, throw, Value, []}
            end;
        {error, _} = Error ->
            Error
    end.

%% The program's pids need no proxy. A name that nobody has gives a process that has ended.
-spec pid_of(pid(), pid() | atom(), timeout()) -> rookery:outcome().
pid_of(_Keeper, Pid, _Timeout) when is_pid(Pid) ->
    {ok, Pid};
pid_of(Keeper, Name, Timeout) ->
    case call(Keeper, erlang, whereis, [Name], Timeout) of
        {ok, undefined} ->
            {Pid, Monitor} = spawn_monitor(fun() -> ok end),
            receive {'DOWN', Monitor, process, Pid, _} -> {ok, Pid} end;
        Outcome ->
            Outcome
    end.

remaining(infinity, _Start) -> infinity;
remaining(Timeout, Start) -> max(0, Start + Timeout - erlang:monotonic_time(millisecond)).
