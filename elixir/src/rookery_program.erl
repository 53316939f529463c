%% @private One run of a program: a process that owns its port, logs its output and can kill it.
%%
%% The owner gets `{Pid, {started, OsPid}}', and `{Pid, ready}' for the line `ready'. The process
%% then exits with `{ended, How, LastWords}', or with `{cannot_start, Cause}'.
-module(rookery_program).

-export([start_link/2, stop/2, close_input/1]).

-record(run, {label :: string(),
              owner :: pid(),
              port :: port(),
              os_pid :: integer() | undefined,
              stop_timeout :: non_neg_integer(),
              entry = none :: none | entry(), % the newest, which further lines may yet join
              recent = [] :: [{Time :: integer(), binary()}]}). % newest first

-type entry() :: {logger:level() | fatal, Lines :: [binary()], Count :: pos_integer()}.

-define(ENTRY_WAIT, 20). % ms of silence that end an entry
-define(FATAL_WAIT, 2000). % ms for the program to end in, so that its backtrace joins the report
-define(KILL_WAIT, 2000). % ms for a killed program's output to close
-define(RECENT_COUNT, 5).
-define(RECENT_AGE, 2000). % ms
-define(MAX_LINES, 200).

-spec start_link(map(), [{string(), string() | false}]) -> pid().
start_link(Options, Env) ->
    Owner = self(),
    spawn_link(fun() -> launch(Owner, Options, Env) end).

%% Kills the program, and all that it has started, unless it ends within `Grace' milliseconds.
-spec stop(pid(), non_neg_integer()) -> ok.
stop(Program, Grace) ->
    _ = erlang:send_after(Grace, Program, kill),
    ok.

-spec close_input(pid()) -> ok.
close_input(Program) ->
    Program ! close_input,
    ok.

-spec launch(pid(), map(), list()) -> no_return().
launch(Owner, #{label := Label, stop_timeout := StopTimeout} = Options, Env) ->
    process_flag(trap_exit, true),
    Port = open(Options, Env),
    OsPid = case erlang:port_info(Port, os_pid) of {os_pid, Pid} -> Pid; undefined -> undefined end,
    Owner ! {self(), {started, OsPid}},
    loop(#run{label = Label, owner = Owner, port = Port, os_pid = OsPid,
              stop_timeout = StopTimeout}).

open(#{executable := Executable, args := Args, env := Given, node_name := Node}, Ours) ->
    Path = locate(resolve(Executable)),
    Env = maps:from_list(Ours ++ [{text(Name), text(Value)} || {Name, Value} <- Given]),
    Settings = [binary, exit_status, stderr_to_stdout, {line, 4096}, {env, maps:to_list(Env)},
                {args, [atom_to_list(Node) | [resolve(Arg) || Arg <- Args]]}],
    try open_port({spawn_executable, Path}, Settings)
    catch error:Reason -> cannot_start("~ts: ~ts", [Path, file:format_error(Reason)])
    end.

resolve({App, Path}) ->
    case code:lib_dir(App) of
        {error, bad_name} -> cannot_start("there is no application ~ts", [App]);
        Folder -> filename:join(Folder, text(Path))
    end;
resolve(Path) ->
    text(Path).

locate(Path) ->
    case not lists:member($/, Path) andalso os:find_executable(Path) of
        false -> filename:absname(Path);
        Found -> Found
    end.

text(Text) ->
    case unicode:characters_to_list(Text) of
        Characters when is_list(Characters) -> Characters;
        _ -> cannot_start("~p is not UTF-8", [Text])
    end.

-spec cannot_start(string(), list()) -> no_return().
cannot_start(Format, Values) ->
    exit({cannot_start, unicode:characters_to_binary(io_lib:format(Format, Values))}).

loop(#run{port = Port, owner = Owner} = Run) ->
    receive
        {Port, {data, {eol, <<"ready">>}}} ->
            Owner ! {self(), ready},
            loop(Run);
        {Port, {data, {_, Line}}} ->
            loop(take_line(printable(Line), Run));
        {Port, {exit_status, Status}} ->
            finish(ending(Status), Run);
        {'EXIT', Port, _BrokenPipe} ->
            finish(noconnection, Run);
        {'EXIT', Owner, _} ->
            close_input(self()),
            stop(self(), Run#run.stop_timeout),
            loop(Run);
        close_input -> % a port cannot close one direction, so Ctrl-D stands for the end
            Port ! {self(), {command, <<4>>}},
            loop(Run);
        kill when is_integer(Run#run.os_pid) -> % the VM has made the program a group's leader
            _ = os:cmd("kill -KILL -" ++ integer_to_list(Run#run.os_pid)),
            _ = erlang:send_after(?KILL_WAIT, self(), give_up),
            loop(Run);
        give_up ->
            finish(sigkill, Run);
        _Other ->
            loop(Run)
    after patience(Run#run.entry) ->
        loop(flush(Run))
    end.

patience(none) -> infinity;
patience({fatal, _, _}) -> ?FATAL_WAIT;
patience(_) -> ?ENTRY_WAIT.

-spec finish(term(), #run{}) -> no_return().
finish(How, #run{entry = Entry} = Run) ->
    #run{recent = Recent} = case Entry of
                                {fatal, Lines, _} -> remember(joined(Lines), Run);
                                _ -> flush(Run)
                            end,
    Since = erlang:monotonic_time(millisecond) - ?RECENT_AGE,
    exit({ended, How, joined([Text || {Time, Text} <- Recent, Time >= Since])}).

%% The VM reports a signal as 128 plus its number.
ending(Status) ->
    Signals = #{1 => sighup, 2 => sigint, 3 => sigquit, 4 => sigill, 5 => sigtrap, 6 => sigabrt,
                7 => sigbus, 8 => sigfpe, 9 => sigkill, 11 => sigsegv, 13 => sigpipe, 15 => sigterm,
                24 => sigxcpu, 25 => sigxfsz, 31 => sigsys},
    maps:get(Status - 128, Signals, {exit_status, Status}).

%% An entry of Rookery's log is a line that gives its level, and then indented lines.
take_line(<<" ", _/binary>> = Line, #run{entry = {Level, Lines, Count}} = Run)
  when Count < ?MAX_LINES ->
    Run#run{entry = {Level, [Line | Lines], Count + 1}};
take_line(Line, Run) ->
    Levels = #{<<"debug">> => debug, <<"info">> => info, <<"warning">> => warning,
               <<"error">> => error, <<"fatal">> => fatal},
    Entry = case re:run(Line, "^(?:\\S+Z )?rookery: (\\w+): (.*)", [{capture, [1, 2], binary}]) of
                {match, [Level, Text]} when is_map_key(Level, Levels) ->
                    {map_get(Level, Levels), [Text], 1};
                _ ->
                    {info, [Line], 1}
            end,
    (flush(Run))#run{entry = Entry}.

flush(#run{entry = none} = Run) ->
    Run;
flush(#run{entry = {Level, Lines, _}, label = Label} = Run) ->
    Text = joined(Lines),
    logger:log(case Level of fatal -> error; _ -> Level end, "~ts: ~ts", [Label, Text]),
    remember(Text, Run#run{entry = none}).

remember(Text, #run{recent = Recent} = Run) ->
    Run#run{recent = lists:sublist([{erlang:monotonic_time(millisecond), Text} | Recent],
                                   ?RECENT_COUNT)}.

joined(NewestFirst) ->
    iolist_to_binary(lists:join($\n, lists:reverse(NewestFirst))).

%% The output may be any bytes, and the log may be a terminal.
printable(Line) ->
    Characters = case unicode:characters_to_list(Line) of
                     Decoded when is_list(Decoded) -> Decoded;
                     _ -> binary_to_list(Line)
                 end,
    << <<(escaped(C))/binary>> || C <- Characters >>.

escaped(C) when C < $\s, C =/= $\t; C >= 16#7F, C < 16#A0 ->
    <<"\\x", (binary:encode_hex(<<C>>))/binary>>;
escaped(C) ->
    <<C/utf8>>.
