%% @private The supervisor of a pool's keepers, and the choice of a keeper for a call.
%%
%% Callers read the pool from a persistent term, so no process stands between them and a keeper.
-module(rookery_pool).
-behaviour(supervisor).

-export([start_link/2, keepers/1, choose/2, home_of/2]).
-export([init/1]).

-record(pool, {options :: map(),
               keepers :: tuple(), % their registered names
               places :: #{node() => pos_integer()}, % in `keepers', by the node of each program
               loads :: atomics:atomics_ref()}). % each keeper writes its own

-define(DEFAULTS, #{args => [], env => [], pool_size => 1, timeout => 5000, on_timeout => abandon,
                    start_timeout => 30000, stop_timeout => 5000, max_backoff => 2000}).

-spec start_link(atom(), rookery:options()) -> supervisor:startlink_ret().
start_link(Name, Given) when is_atom(Name), is_map(Given) ->
    is_map_key(executable, Given) orelse error({missing_option, executable}),
    _ = [error({bad_option, Option})
         || {Key, Value} = Option <- maps:to_list(Given), not is_sound(Key, Value)],
    supervisor:start_link({local, suffixed(Name, "pool")}, ?MODULE,
                          {Name, maps:merge(?DEFAULTS, Given)}).

is_sound(executable, Path) -> is_path(Path);
is_sound(args, Args) -> is_list(Args) andalso lists:all(fun is_path/1, Args);
is_sound(env, Env) -> is_list(Env) andalso lists:all(fun is_variable/1, Env);
is_sound(pool_size, Size) -> is_integer(Size) andalso Size > 0;
is_sound(timeout, Time) -> Time =:= infinity orelse is_time(Time);
is_sound(on_timeout, What) -> What =:= abandon orelse What =:= restart;
is_sound(node, Node) -> is_atom(Node);
is_sound(Key, Time) ->
    lists:member(Key, [start_timeout, stop_timeout, max_backoff]) andalso is_time(Time).

is_time(Time) -> is_integer(Time) andalso Time >= 0 andalso Time < 1 bsl 31.

is_path({App, Path}) -> is_atom(App) andalso is_text(Path);
is_path(Path) -> is_text(Path).

is_variable({Name, Value}) -> is_text(Name) andalso is_text(Value);
is_variable(_) -> false.

is_text(Text) -> is_binary(Text) orelse io_lib:char_list(Text).

-spec init({atom(), map()}) -> {ok, {supervisor:sup_flags(), [supervisor:child_spec()]}}.
init({Name, #{pool_size := Size, stop_timeout := StopTimeout} = Options}) ->
    Places = lists:seq(1, Size),
    Loads = atomics:new(Size, []),
    Members = [Options#{keeper => suffixed(Name, integer_to_list(Place)),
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
    {ok, {#{intensity => 10 * Size, period => 1},
          [#{id => Keeper, start => {rookery_keeper, start_link, [Member]},
             shutdown => StopTimeout + 5000}
           || #{keeper := Keeper} = Member <- Members]}}.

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
    case persistent_term:get({?MODULE, Name}, none) of
        #pool{keepers = Keepers} -> [Pid || Keeper <- tuple_to_list(Keepers),
                                            Pid <- [whereis(Keeper)], is_pid(Pid)];
        none -> []
    end.

%% The keeper of the program that made the first reference or pid in `Args'; or else the least busy.
-spec choose(atom(), list()) -> {pid(), map()} | none.
choose(Name, Args) ->
    case persistent_term:get({?MODULE, Name}, none) of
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
    case persistent_term:get({?MODULE, Name}, none) of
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
