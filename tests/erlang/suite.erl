%% Runs each exported function of a module whose name ends in _test, in a process of its own, and
%% starts the programs that those talk to. TESTS=text runs only those whose names have that text.
-module(suite).

-export([main/1, start/3, start/4, signal/2, await_exit/1, output/1]).
-export([next/0, nothing/0, failure/1, until/1]).

-define(PATIENCE, 60000).

-spec main([module()]) -> no_return().
main([Module]) ->
    ok = logger:set_primary_config(level, none),
    Module:set_up(),
    Wanted = os:getenv("TESTS", ""),
    Results = [
        run(Module, Name)
     || {Name, 0} <- Module:module_info(exports),
        lists:suffix("_test", atom_to_list(Name)),
        string:find(atom_to_list(Name), Wanted) =/= nomatch
    ],
    halt(
        case lists:usort(Results) of
            [ok] -> 0;
            _ -> 1
        end
    ).

run(Module, Name) ->
    Start = erlang:monotonic_time(millisecond),
    {Pid, Ref} = spawn_monitor(fun() ->
        Module:Name(),
        exit(passed)
    end),
    receive
        {'DOWN', Ref, _, _, passed} ->
            io:format("ok     ~s (~b ms)~n", [Name, erlang:monotonic_time(millisecond) - Start]);
        {'DOWN', Ref, _, _, Reason} ->
            io:format("FAILED ~s~n~P~n", [Name, Reason, 40]),
            failed
    after 2 * ?PATIENCE ->
        io:format("HUNG   ~s~n~p~n", [Name, process_info(Pid, current_stacktrace)]),
        exit(Pid, kill),
        failed
    end.

%% Starts a program of the build, and waits until it is ready. It ends when the caller does.
-spec start(string(), node(), [string()]) -> port().
start(Program, Node, Args) ->
    start(Program, Node, Args, []).

-spec start(string(), node(), [string()], [{string(), string()}]) -> port().
start(Program, Node, Args, Env) ->
    Port = open_port({spawn_executable, filename:join(os:getenv("BUILD_DIR"), Program)}, [
        {args, [atom_to_list(Node) | Args]},
        {env, [{"ROOKERY_STOP_ON_EOF", "1"} | Env]},
        {line, 4096},
        exit_status,
        stderr_to_stdout
    ]),
    "ready" = output(Port),
    Port.

%% The next line that a program prints.
-spec output(port()) -> string().
output(Port) ->
    receive
        {Port, {data, {_, Line}}} -> Line;
        {Port, {exit_status, Status}} -> error({exited, Status})
    after ?PATIENCE -> error(no_output)
    end.

-spec signal(port(), string()) -> ok.
signal(Port, Name) ->
    case erlang:port_info(Port, os_pid) of
        {os_pid, Pid} -> _ = os:cmd(io_lib:format("kill -~s ~b", [Name, Pid]));
        undefined -> has_ended
    end,
    ok.

-spec await_exit(port()) -> integer().
await_exit(Port) ->
    receive
        {Port, {exit_status, Status}} -> Status
    after ?PATIENCE -> error(still_running)
    end.

%% The next message that is not from a program.
-spec next() -> term().
next() ->
    receive
        {Port, _} when is_port(Port) -> next();
        Message -> Message
    after ?PATIENCE -> error(no_message)
    end.

-spec nothing() -> ok.
nothing() ->
    receive
        {Port, _} when is_port(Port) -> nothing();
        Message -> error({unexpected, Message})
    after 0 -> ok
    end.

%% The reason that a function raises.
-spec failure(fun(() -> term())) -> term().
failure(Fun) ->
    try Fun() of
        Result -> error({no_failure, Result})
    catch
        _:Reason -> Reason
    end.

-spec until(fun(() -> boolean())) -> ok.
until(Test) ->
    until(Test, ?PATIENCE div 5).

until(Test, Tries) when Tries > 0 ->
    case Test() of
        true ->
            ok;
        false ->
            timer:sleep(5),
            until(Test, Tries - 1)
    end.
