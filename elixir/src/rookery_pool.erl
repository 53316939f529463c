%% @private The supervisor of a pool's keepers, and the choice of a keeper for a call.
%%
%% Callers read the pool from a persistent term, so no process stands between them and a keeper.
-module(rookery_pool).
-behaviour(supervisor).

-export([start_link/3, keepers/1, call/5, home_of/2]).
-export([init/1, await_start/1, run_on_start/3]).

-record(pool, {options :: map(),
               keepers :: tuple(), % their registered names
               places :: #{node() => pos_integer()}, % in `keepers', by the node of each program
               loads :: atomics:atomics_ref()}). % each keeper writes its own

-define(DEFAULTS, #{args => [], env => [], pool_size => 1, timeout => 5000, on_timeout => abandon,
                    start_timeout => 30000, stop_timeout => 10000, max_backoff => 2000}).

%% With `wait', the start lasts until every program is ready, and fails if one cannot start.
-spec start_link(atom(), rookery:options(), wait | no_wait) -> supervisor:startlink_ret().
start_link(Name, Given, Wait) when is_atom(Name), is_map(Given) ->
    is_map_key(executable, Given) orelse error({missing_option, executable}),
    _ = [error({bad_option, Option})
         || {Key, Value} = Option <- maps:to_list(Given), not is_sound(Key, Value)],
    Options = maps:merge(?DEFAULTS, Given),
    case supervisor:start_link({local, suffixed(Name, "pool")}, ?MODULE, {Name, Options, Wait}) of
        {error, {shutdown, {failed_to_start_child, await_start, Failure}}} -> {error, Failure};
        Result -> Result
    end.

is_sound(executable, Path) -> is_path(Path);
is_sound(args, Args) -> is_list(Args) andalso lists:all(fun is_path/1, Args);
is_sound(env, Env) -> is_list(Env) andalso lists:all(fun is_variable/1, Env);
is_sound(pool_size, Size) -> is_integer(Size) andalso Size > 0;
is_sound(Key, Time) when Key =:= timeout; Key =:= start_timeout ->
    Time =:= infinity orelse is_time(Time);
is_sound(on_start, {Module, Function, Args}) when length(Args) >= 0 ->
    is_atom(Module) andalso is_atom(Function);
is_sound(on_timeout, What) -> What =:= abandon orelse What =:= restart;
is_sound(node, Node) -> is_atom(Node);
is_sound(Key, Time) -> lists:member(Key, [stop_timeout, max_backoff]) andalso is_time(Time).

is_time(Time) -> is_integer(Time) andalso Time >= 0 andalso Time < 1 bsl 31.

is_path({App, Path}) -> is_atom(App) andalso is_text(Path);
is_path(Path) -> is_text(Path).

is_variable({Name, Value}) -> is_text(Name) andalso is_text(Value);
is_variable(_) -> false.

is_text(Text) -> is_binary(Text) orelse io_lib:char_list(Text).

-spec init({atom(), map(), wait | no_wait}) ->
          {ok, {supervisor:sup_flags(), [supervisor:child_spec()]}}.
init({Name, #{pool_size := Size, stop_timeout := StopTimeout} = Options, Wait}) ->
    Places = lists:seq(1, Size),
    Loads = atomics:new(Size, []),
    Members = [Options#{pool => Name,
                        keeper => suffixed(Name, integer_to_list(Place)),
                        label => numbered(label(Name), Place, Size),
                        node_name => node_name(Name, Options, Place),
                        load => case Size of 1 -> none; _ -> {Loads, Place} end}
               || Place <- Places],
    Nodes = [Node || #{node_name := Node} <- Members],
    persistent_term:put({?MODULE, Name},
                        #pool{options = Options,
                              keepers = list_to_tuple([Keeper || #{keeper := Keeper} <- Members]),
                              places = maps:from_list(lists:zip(Nodes, Places)),
                              loads = Loads}),
    Keepers = [#{id => Keeper, start => {rookery_keeper, start_link, [Member]},
                 shutdown => StopTimeout + 5000}
               || #{keeper := Keeper} = Member <- Members],
    Last = [#{id => await_start, start => {?MODULE, await_start, [Name]}, restart => temporary}
            || Wait =:= wait],
    {ok, {#{intensity => 10 * Size, period => 1}, Keepers ++ Last}}.

%% The start of a last child, which is no process. So the programs start side by side, and the
%% supervisor stops the others if one fails.
-spec await_start(atom()) -> ignore | {error, rookery:failure()}.
await_start(Name) ->
    lists:foldl(fun(Keeper, ignore) ->
                        case rookery_keeper:await_first_start(Keeper) of
                            {ok, _} -> ignore;
                            {error, _} = Error -> Error
                        end;
                   (_Keeper, Error) ->
                        Error
                end, ignore, keepers(Name)).

%% To the process that runs `on_start', the pool has one member: the one that has just started.
-spec run_on_start(atom(), atom(), {module(), atom(), list()}) -> term().
run_on_start(Name, Keeper, {Module, Function, Args}) ->
    put(?MODULE, {Name, (find(Name))#pool{keepers = {Keeper}, places = #{}}}),
    apply(Module, Function, Args).

find(Name) ->
    case get(?MODULE) of
        {Name, Pool} -> Pool;
        _ -> persistent_term:get({?MODULE, Name}, none)
    end.

%% The name itself stays free, for a process of the user's.
suffixed(Name, Suffix) ->
    list_to_atom(lists:concat([Name, ".rookery.", Suffix])).

label(Name) ->
    case atom_to_list(Name) of
        "Elixir." ++ Alias -> Alias;
        Text -> Text
    end.

numbered(Text, _Place, 1) -> Text;
numbered(Text, Place, _Size) -> lists:concat([Text, "-", Place]).

%% A child's name is registered nowhere, so any number of VMs on a host can use the same.
node_name(_Name, #{node := Node, pool_size := Size}, Place) ->
    [Alive | Given] = string:split(atom_to_list(Node), "@"),
    [_, Own] = string:split(atom_to_list(node()), "@"),
    list_to_atom(numbered(Alive, Place, Size) ++ "@" ++ hd(Given ++ [Own]));
node_name(Name, _Options, Place) ->
    Plain = [C || C <- lists:sublist(label(Name), 200), C > $\s, C =< $~, C =/= $@],
    list_to_atom(lists:concat([Plain, "-", Place, "@nohost"])).

-spec keepers(atom()) -> [pid()].
keepers(Name) ->
    case find(Name) of
        #pool{keepers = Keepers} -> [Pid || Keeper <- tuple_to_list(Keepers),
                                            Pid <- [whereis(Keeper)], is_pid(Pid)];
        none -> []
    end.

%% Returns `none', and has sent nothing, if the pool is not running.
-spec call(atom(), module(), atom(), list(), timeout() | default) -> rookery:outcome() | none.
call(Name, Module, Function, Args, Timeout)
  when is_atom(Module), is_atom(Function), length(Args) >= 0,
       is_integer(Timeout) andalso Timeout >= 0 orelse Timeout =:= infinity orelse
       Timeout =:= default ->
    case choose(Name, Args) of
        {Keeper, #{timeout := Usual} = Options} ->
            Limit = case Timeout of default -> Usual; _ -> Timeout end,
            case is_map_key(node, Options) of
                false -> rookery_keeper:call(Keeper, Module, Function, Args, Limit);
                true -> rookery_cluster:call(Keeper, Module, Function, Args, Limit)
            end;
        none ->
            none
    end.

%% The keeper of the program that made the first reference or pid in `Args'; or else the least busy.
choose(Name, Args) ->
    case find(Name) of
        #pool{keepers = {_}} = Pool ->
            keeper_at(1, Pool);
        #pool{keepers = Keepers, places = Places, loads = Loads} = Pool ->
            Place = case place_of(Args, Places) of
                        none -> least_busy(Loads, 2, tuple_size(Keepers), 1, atomics:get(Loads, 1));
                        Home -> Home
                    end,
            atomics:add(Loads, Place, 1), % until its keeper writes the true figure
            keeper_at(Place, Pool);
        none ->
            none
    end.

%% The keeper of the program that a pid belongs to. A name means the first program's process.
-spec home_of(atom(), pid() | atom()) -> {pid(), map()} | none.
home_of(Name, Process) ->
    case find(Name) of
        #pool{places = Places} = Pool when is_pid(Process) ->
            keeper_at(maps:get(node(Process), Places, 1), Pool);
        #pool{} = Pool ->
            keeper_at(1, Pool);
        none ->
            none
    end.

keeper_at(Place, #pool{keepers = Keepers, options = Options}) ->
    case whereis(element(Place, Keepers)) of
        undefined -> none;
        Keeper -> {Keeper, Options}
    end.

least_busy(_Loads, Place, Size, Best, Least) when Place > Size; Least =:= 0 ->
    Best;
least_busy(Loads, Place, Size, Best, Least) ->
    case atomics:get(Loads, Place) of
        Load when Load < Least -> least_busy(Loads, Place + 1, Size, Place, Load);
        _ -> least_busy(Loads, Place + 1, Size, Best, Least)
    end.

place_of(Handle, Places) when is_reference(Handle); is_pid(Handle) ->
    maps:get(node(Handle), Places, none);
place_of([Head | Tail], Places) ->
    case place_of(Head, Places) of
        none -> place_of(Tail, Places);
        Place -> Place
    end;
place_of(Tuple, Places) when is_tuple(Tuple) ->
    place_of(tuple_to_list(Tuple), Places);
place_of(Map, Places) when is_map(Map) ->
    place_of(maps:to_list(Map), Places);
place_of(_Other, _Places) ->
    none.
