%% @doc Compiles C against Rookery, with nothing but a compiler and `ar'. It is also a script:
%%
%% ```
%% escript rookery_build.erl [--nif-host | --nif] [--with-openssl] [--with-zlib]
%%                           OUTPUT [SOURCE | FLAG]...
%% '''
%%
%% A step is run again only if its command has changed, or the content of a file that it read or
%% wrote. Each file is written under another name and then moved, so builds can share a cache, and
%% a program can be replaced while it runs.
-module(rookery_build).
-mode(compile).

-export([main/1, build/2, is_stale/1]).
-export_type([target/0]).

-type target() :: #{kind := program | nif_host | nif_library,
                    output := string(),
                    root := string(), % of Rookery's source
                    cache := string(),
                    sources => [Wildcard :: string()],
                    cflags => [string()],
                    ldflags => [string()],
                    with => [openssl | zlib]}.

%% In a command, `output' and `depfile' stand for files that it writes.
-record(step, {output :: string(),
               command :: [string() | output | depfile],
               inputs = [] :: [string()]}). % besides those that its depfile names

-define(DEFAULTS, #{sources => [], cflags => [], ldflags => [], with => []}).
-define(USAGE, "usage: escript rookery_build.erl [--nif-host | --nif] [--with-openssl] "
               "[--with-zlib] OUTPUT [SOURCE | FLAG]...").

-spec main([string()]) -> no_return().
main(Args) ->
    Root = filename:dirname(filename:dirname(filename:dirname(escript:script_name()))),
    Say = fun(Text) -> io:format(standard_error, "~ts~n", [Text]) end,
    Start = #{kind => program, root => Root, cache => "_build/rookery"},
    case parse(Args, maps:merge(?DEFAULTS, Start)) of
        #{output := _} = Target ->
            case build(Target, Say) of
                ok -> halt(0);
                {error, Text} -> Say(Text), halt(1)
            end;
        _ ->
            Say(?USAGE),
            halt(2)
    end.

parse([], Target) -> Target;
parse(["--nif-host" | Args], Target) -> parse(Args, Target#{kind := nif_host});
parse(["--nif" | Args], Target) -> parse(Args, Target#{kind := nif_library});
parse(["--with-openssl" | Args], Target) -> parse(Args, add(with, openssl, Target));
parse(["--with-zlib" | Args], Target) -> parse(Args, add(with, zlib, Target));
parse([[$- | _] | _], Target) when not is_map_key(output, Target) -> Target;
parse([Output | Args], Target) when not is_map_key(output, Target) ->
    parse(Args, Target#{output => Output});
parse([Arg | Args], Target) ->
    Key = case Arg of
              "-l" ++ _ -> ldflags;
              "-L" ++ _ -> ldflags;
              "-Wl," ++ _ -> ldflags;
              "-" ++ _ -> cflags;
              _ -> sources
          end,
    parse(Args, add(Key, Arg, Target)).

add(Key, Value, Target) ->
    Target#{Key := map_get(Key, Target) ++ [Value]}.

%% @doc Brings the target up to date. `Say' is given news of progress, and the compiler's warnings.
-spec build(target(), fun((unicode:chardata()) -> term())) -> ok | {error, unicode:chardata()}.
build(Target, Say) ->
    Run = fun(Stage) -> run_stage(Stage, Target, Say) end,
    try global:trans({?MODULE, self()}, fun() -> lists:foreach(Run, plan(Target)) end, [node()])
    catch throw:{failed, Text} -> {error, Text}
    end.

-spec is_stale(target()) -> boolean().
is_stale(Target) ->
    try stale_among(lists:append([Steps || {_, Steps} <- plan(Target)]), Target) =/= []
    catch throw:{failed, _} -> true
    end.

-spec fail(string(), list()) -> no_return().
fail(Format, Values) ->
    throw({failed, io_lib:format(Format, Values)}).

%% The plan: a list of stages, each with a title and with steps that can run in parallel

plan(Given) ->
    #{kind := Kind, output := Output} = Target = maps:merge(?DEFAULTS, Given),
    {Sources, Libraries} =
        lists:partition(fun(File) -> compiler_for(File) =/= none end, files(Target)),
    Objects = [compile(Source, own_flags(Target), Target) || Source <- Sources],
    Runtime = case Kind of nif_library -> []; _ -> runtime(Target) end,
    Archive = [archive(outputs(Runtime), Target) || Runtime =/= []],
    Linked = outputs(Objects) ++ Libraries ++ outputs(Archive),
    Driver = lists:max([cc | [compiler_for(Source) || Source <- Sources]]), % cxx, if any needs it
    Link = tool(Driver) ++ ["-o", output | Linked] ++ link_flags(Target),
    [{filename:basename(Output), Objects}, % first, so that a mistake in them shows at once
     {"Rookery", Runtime},
     {none, Archive},
     {none, [#step{output = filename:absname(Output), command = Link, inputs = Linked}]}].

outputs(Steps) ->
    [Output || #step{output = Output} <- Steps].

files(#{kind := nif_host} = Target) ->
    in_root("tools/nif/**/*.c", Target);
files(#{sources := []}) ->
    fail("no source files are given", []);
files(#{sources := Wildcards}) ->
    lists:uniq([filename:absname(File) || Wildcard <- Wildcards, File <- expand(Wildcard)]).

expand(Wildcard) ->
    case filelib:is_regular(Wildcard) orelse filelib:wildcard(Wildcard) of
        true -> [Wildcard];
        [] -> fail("no file matches ~ts", [filename:absname(Wildcard)]);
        Files -> [File || File <- Files, hd(filename:basename(File)) =/= $.] % an editor's lock
    end.

in_root(Wildcard, #{root := Root}) ->
    case filelib:wildcard(Wildcard, Root) of
        [] -> fail("~ts has no ~ts: depend on the whole of Rookery's repository", [Root, Wildcard]);
        Files -> [root(Root, File) || File <- Files]
    end.

root(Root, Path) ->
    filename:absname(Path, filename:absname(Root)).

runtime(#{root := Root, with := With} = Target) ->
    Secure = ["io/tls/", "erlang/connection/handshake.c", "erlang/connection/setup.c"],
    Skipped = ["pe/transport/mpi/module/" | [P || not lists:member(openssl, With), P <- Secure]],
    Source = root(Root, "src") ++ "/",
    IsIn = fun(File, Path) -> lists:prefix(Source ++ Path, File) end,
    Parts = [element(1, part(Part)) || Part <- lists:usort(With)],
    Flags = ["-fno-plt", "-DRK_BUILD_LIBDIR=\"/usr/local/lib\"",
             "-DRK_INSTALL_LIBDIR=\"/usr/local/lib\"" | inside_flags(Target)],
    [compile(File, [Part || IsIn(File, "erlang/"), Part <- Parts] ++ Flags, Target)
     || File <- in_root("src/**/*.{c,S}", Target),
        not lists:any(fun(Path) -> IsIn(File, Path) end, Skipped)].

part(openssl) -> {"-DRK_HAVE_OPENSSL=1", ["-lssl", "-lcrypto"]};
part(zlib) -> {"-DRK_HAVE_ZLIB=1", ["-lz"]}.

usage_flags(#{root := Root}) ->
    ["-O2", "-pthread", "-fstack-clash-protection", "-fasynchronous-unwind-tables",
     "-I" ++ root(Root, "include")].

inside_flags(#{root := Root} = Target) ->
    ["-std=gnu17", "-fvisibility=hidden", "-DNDEBUG", "-D_GNU_SOURCE", "-I" ++ root(Root, "src"),
     "-fmacro-prefix-map=" ++ root(Root, "src") ++ "=src" | usage_flags(Target)].

own_flags(#{kind := program, cflags := Flags} = Target) ->
    ["-g", "-Wall" | usage_flags(Target)] ++ Flags;
own_flags(#{kind := nif_library, cflags := Flags}) ->
    ["-O2", "-g", "-Wall", "-fPIC", "-fstack-clash-protection", nif_headers() | Flags];
own_flags(#{kind := nif_host} = Target) ->
    [nif_headers() | inside_flags(Target)].

nif_headers() ->
    case filelib:wildcard("{usr,erts-*}/include/erl_nif.h", code:root_dir()) of
        [Header | _] -> "-I" ++ filename:join(code:root_dir(), filename:dirname(Header));
        [] -> fail("this Erlang has no erl_nif.h; on Debian, install erlang-dev", [])
    end.

%% Symbols are bound at load time: a lazy look-up would spill kilobytes on a process's stack.
link_flags(#{kind := nif_library, ldflags := Flags}) ->
    ["-shared" | Flags] ++ words("LDFLAGS", "");
link_flags(#{kind := Kind, ldflags := Flags, with := With}) ->
    Flags ++ [Flag || Kind =:= nif_host, Flag <- ["-rdynamic", "-Wl,--exclude-libs,ALL"]] ++
        lists:append([element(2, part(Part)) || Part <- With]) ++
        ["-pthread", "-lm", "-ldl", "-Wl,--eh-frame-hdr,-z,now,-z,noexecstack"] ++
        words("LDFLAGS", "").

compiler_for(File) ->
    maps:get(filename:extension(File),
             #{".c" => cc, ".S" => cc, ".cc" => cxx, ".cpp" => cxx, ".cxx" => cxx}, none).

compile(Source, Flags, Target) ->
    Language = compiler_for(Source),
    Given = words(map_get(Language, #{cc => "CFLAGS", cxx => "CXXFLAGS"}), ""),
    Command = tool(Language) ++ Flags ++ Given ++
        ["-MMD", "-MF", depfile, "-MT", "object", "-c", Source, "-o", output],
    #step{output = cached(filename:basename(Source), Command, ".o", Target), command = Command,
          inputs = [Source]}.

archive(Objects, Target) ->
    Command = tool(ar) ++ ["rcs", output | Objects],
    #step{output = cached("librookery", Command, ".a", Target), command = Command,
          inputs = Objects}.

tool(cc) -> words("CC", "cc");
tool(cxx) -> words("CXX", "c++");
tool(ar) -> words("AR", "ar").

words(Variable, Default) ->
    case string:lexemes(os:getenv(Variable, ""), " \t") of
        [] -> string:lexemes(Default, " ");
        Words -> Words
    end.

cached(Name, Key, Suffix, #{cache := Cache}) ->
    <<Short:6/binary, _/binary>> = digest(Key),
    filename:absname(lists:concat([Name, "-", binary_to_list(binary:encode_hex(Short)), Suffix]),
                     filename:absname(Cache)).

digest(Term) ->
    erlang:md5(term_to_binary(Term)).

%% Stamps: a step's is the digest of its command, and of each file that it has read or written

stamp_file(#step{output = Output}, Target) ->
    cached(filename:basename(Output), Output, ".stamp", Target).

stale_among(Steps, Target) ->
    Stamps = [{Step, read_stamp(stamp_file(Step, Target))} || Step <- Steps],
    Files = lists:usort([File || {_, {_, Digests}} <- Stamps, {File, _} <- Digests]),
    Now = maps:from_list(digests(Files)),
    [Step || {#step{command = Command} = Step, {Then, Digests}} <- Stamps,
             Then =/= digest(Command) orelse
                 lists:any(fun({File, Digest}) -> map_get(File, Now) =/= Digest end, Digests)].

read_stamp(File) ->
    try {ok, Bytes} = file:read_file(File), {_, _} = binary_to_term(Bytes)
    catch error:_ -> {none, []}
    end.

digests(Files) ->
    [{File, content_digest(File)} || Name <- Files, File <- [unicode:characters_to_binary(Name)]].

%% Every Mix command reads megabytes for this, and MD5 would double its time.
content_digest(File) ->
    case file:read_file(File) of
        {ok, Bytes} -> {byte_size(Bytes), erlang:crc32(Bytes)};
        {error, _} -> none
    end.

%% The files that a depfile names. It has make's escapes.
prerequisites(Depfile) ->
    case file:read_file(Depfile) of
        {ok, <<"object:", Rule/binary>>} ->
            {match, Names} =
                re:run(Rule, "(?:\\\\[ #]|[^ \\t\\n\\\\])+", [global, {capture, first, binary}]),
            Escapes = "\\\\(?=[ #])|\\$(?=\\$)",
            [filename:absname(re:replace(Name, Escapes, "", [global, {return, binary}]))
             || [Name] <- Names];
        _ ->
            []
    end.

%% Running

run_stage({Title, Steps}, Target, Say) ->
    Stale = stale_among(Steps, Target),
    _ = Title =/= none andalso Stale =/= [] andalso
        Say(io_lib:format("Compiling ~ts (~b file~s)",
                          [Title, length(Stale), [$s || tl(Stale) =/= []]])),
    run_steps(Stale, #{}, Target, Say).

run_steps([], Running, _Target, _Say) when map_size(Running) =:= 0 ->
    ok;
run_steps(Steps, Running, Target, Say) ->
    case Steps =/= [] andalso map_size(Running) < erlang:system_info(schedulers_online) of
        true ->
            {_, Monitor} = spawn_monitor(fun() -> exit(self(), attempt(hd(Steps), Target)) end),
            run_steps(tl(Steps), Running#{Monitor => []}, Target, Say);
        false ->
            case await(Running) of
                {{done, Warnings}, Left} ->
                    _ = Warnings =/= "" andalso Say(Warnings),
                    run_steps(Steps, Left, Target, Say);
                {Failure, Left} ->
                    _ = [await(#{Monitor => []}) || Monitor <- maps:keys(Left)],
                    case Failure of {failed, _} -> throw(Failure); _ -> error(Failure) end
            end
    end.

attempt(Step, Target) ->
    try run(Step, Target)
    catch throw:{failed, _} = Failure -> Failure
    end.

await(Running) ->
    receive
        {'DOWN', Monitor, process, _, Outcome} when is_map_key(Monitor, Running) ->
            {Outcome, maps:remove(Monitor, Running)}
    end.

run(#step{output = Output, command = [Tool | Args] = Command, inputs = Inputs} = Step, Target) ->
    Stamp = stamp_file(Step, Target),
    [Draft, Depfile] = [Name ++ "." ++ os:getpid() || Name <- [Output, Stamp]],
    lists:foreach(fun(File) -> check(filelib:ensure_dir(File), File) end, [Output, Stamp]),
    _ = file:delete(Draft),
    Before = digests(Inputs), % so that an edit made meanwhile is not missed
    Names = #{output => Draft, depfile => Depfile},
    {Status, Text} = execute(Tool, [maps:get(Arg, Names, Arg) || Arg <- Args]),
    Read = prerequisites(Depfile),
    _ = file:delete(Depfile),
    Status =:= 0 orelse fail("~ts~n~ts ended with status ~b", [Text, Tool, Status]),
    check(file:rename(Draft, Output), Output),
    Digests = Before ++ digests([Output | Read]),
    check(file:write_file(Stamp, term_to_binary({digest(Command), Digests})), Stamp),
    {done, Text}.

check(ok, _File) -> ok;
check({error, Reason}, File) -> fail("cannot write ~ts: ~ts", [File, file:format_error(Reason)]).

execute(Tool, Args) ->
    case os:find_executable(Tool) of
        false ->
            fail("there is no ~ts: install a C toolchain, or set CC, CXX or AR", [Tool]);
        Path ->
            collect(open_port({spawn_executable, Path},
                              [{args, Args}, binary, exit_status, stderr_to_stdout]), <<>>)
    end.

collect(Port, Bytes) ->
    receive
        {Port, {data, More}} ->
            collect(Port, <<Bytes/binary, More/binary>>);
        {Port, {exit_status, Status}} ->
            Text = case unicode:characters_to_list(Bytes) of
                       Characters when is_list(Characters) -> Characters;
                       _ -> binary_to_list(Bytes)
                   end,
            {Status, string:trim(Text, trailing)}
    end.
