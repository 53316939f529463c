%% @private This VM's half of the distribution protocol, for one run of a program.
%%
%% The VM itself has no connection to the program, and cannot send to its pids. So the keeper, in
%% whose process all this runs, delivers the program's signals and holds its monitors and links.
-module(rookery_signals).

-export([new/1, from_program/3, from_vm/2, proxy/2, close/1]).
-export_type([signals/0]).

-include("rookery_protocol.hrl").

%% What the program holds on a process of the VM, or a proxy of one of the program's processes.
-type bond() :: {monitor, Theirs :: reference()} | {link, From :: pid(), To :: pid()}
              | {proxy, pid() | atom()}.

-record(signals, {child :: node(),
                  parent :: node(), % as the program knows this VM, whose name may change
                  by_bond = #{} :: #{bond() => {reference(), term()}},
                  by_monitor = #{} :: #{reference() => bond()}}).

-opaque signals() :: #signals{}.
-type result() :: {[rookery_wire:frame()], signals()}.

-spec new(node()) -> signals().
new(Child) ->
    #signals{child = Child, parent = node()}.

%% Acts on a control message, and returns the frames that answer it. Raises if it is malformed.
-spec from_program(term(), binary(), signals()) -> result().
from_program({Send, _From, To}, Payload, S)
  when Send =:= ?SEND; Send =:= ?SEND_SENDER; Send =:= ?ALIAS_SEND ->
    deliver(To, Payload, S);
from_program({Send, _, _, To}, Payload, S) when Send =:= ?REG_SEND; Send =:= ?ALTACT ->
    deliver(To, Payload, S);
from_program({?PAYLOAD_EXIT2, From, To}, Payload, S) ->
    signal_exit(From, To, binary_to_term(Payload)),
    {[], S};
from_program({?EXIT2, From, To, Reason}, _, S) ->
    signal_exit(From, To, Reason),
    {[], S};
from_program({?MONITOR, From, To, Ref}, _, S) ->
    {[], bind({monitor, Ref}, here(To, S), From, S)};
from_program({?DEMONITOR, _From, _To, Ref}, _, S) ->
    {[], unbind({monitor, Ref}, S)};
from_program({?LINK, From, To}, _, S) ->
    {[], bind({link, From, To}, To, none, S)};
from_program({?UNLINK, Id, From, To}, _, S) ->
    {[rookery_wire:frame({?UNLINK_ACK, Id, To, From})], unbind({link, From, To}, S)};
from_program({?PAYLOAD_EXIT, From, To}, Payload, S) ->
    {[], break({link, From, To}, binary_to_term(Payload), S)};
from_program({?EXIT, From, To, Reason}, _, S) ->
    {[], break({link, From, To}, Reason, S)};
from_program({?PAYLOAD_DOWN, _From, _To, Monitor}, Payload, #signals{by_monitor = Bonds} = S) ->
    case Bonds of
        #{Monitor := Bond} -> {[], break(Bond, binary_to_term(Payload), S)};
        #{} -> {[], S}
    end.

%% Acts on a message that has come to the keeper, and returns the frames to send on.
-spec from_vm(term(), signals()) -> result().
from_vm({'DOWN', Monitor, process, _, Reason}, #signals{by_monitor = Bonds} = S)
  when is_map_key(Monitor, Bonds) ->
    Bond = map_get(Monitor, Bonds),
    {_, Detail} = map_get(Bond, S#signals.by_bond),
    {farewell(Bond, Monitor, Detail, Reason), unbind(Bond, S)};
from_vm({{?MODULE, {Caller, Tag}}, Reply}, S) ->
    To = case Tag of [alias | Alias] -> Alias; _ -> Caller end,
    {[rookery_wire:frame({?ALTACT, ?AS_MESSAGE, self(), To}, {Tag, Reply})], S};
from_vm({?MODULE, Proxy, Process, Frame}, #signals{by_bond = Bonds} = S) ->
    case Bonds of
        #{{proxy, Process} := {_, Proxy}} -> {[Frame], S};
        #{} -> {[], S} % from a proxy of an earlier run
    end;
from_vm(_Other, S) ->
    {[], S}.

farewell({monitor, Ref}, _Monitor, Watcher, Reason) ->
    [rookery_wire:frame({?PAYLOAD_DOWN, 0, Watcher, Ref}, Reason)];
farewell({link, From, To}, _Monitor, none, Reason) ->
    [rookery_wire:frame({?PAYLOAD_EXIT, To, From}, Reason)];
farewell({proxy, Process}, Monitor, Proxy, Reason) ->
    Signal = case Reason of killed -> kill; _ -> Reason end,
    [rookery_wire:frame({?DEMONITOR, self(), Process, Monitor}),
     rookery_wire:frame({?ALTACT, ?AS_EXIT, Proxy, Process}, Signal)].

%% The proxy of a process of the program. One reference names both this VM's monitor of the proxy
%% and the program's monitor of that process.
-spec proxy(pid() | atom(), signals()) -> {pid(), result()}.
proxy(Process, #signals{by_bond = Bonds} = S) ->
    case Bonds of
        #{{proxy, Process} := {_, Proxy}} ->
            {Proxy, {[], S}};
        #{} ->
            Keeper = self(),
            Proxy = spawn(fun() -> pass_on(Keeper, monitor(process, Keeper), Process) end),
            #signals{by_bond = #{{proxy, Process} := {Monitor, _}}} = Bound =
                bind({proxy, Process}, Proxy, Proxy, S),
            {Proxy, {[rookery_wire:frame({?MONITOR, Keeper, Process, Monitor})], Bound}}
    end.

pass_on(Keeper, Monitor, Process) ->
    receive
        {?MODULE, Keeper, Reason} ->
            exit(Reason);
        {'DOWN', Monitor, process, Keeper, _} ->
            exit(noconnection);
        Message ->
            Frame = rookery_wire:frame({?ALTACT, ?AS_MESSAGE, self(), Process}, Message),
            Keeper ! {?MODULE, self(), Process, Frame},
            pass_on(Keeper, Monitor, Process)
    end.

%% The program has gone: its links fire, and its proxies end.
-spec close(signals()) -> ok.
close(#signals{by_bond = Bonds} = S) ->
    _ = maps:fold(fun(Bond, _, Left) -> break(Bond, noconnection, Left) end, S, Bonds),
    ok.

deliver(To, Payload, S) ->
    Message = answerable(binary_to_term(Payload), S),
    try erlang:send(here(To, S), Message)
    catch error:badarg -> no_such_name
    end,
    {[], S}.

%% The reply to a call from the program cannot go straight there, so it comes through the keeper.
answerable({Kind, {Caller, _Tag} = From, Request}, #signals{child = Child})
  when Kind =:= '$gen_call' orelse Kind =:= system, is_pid(Caller), node(Caller) =:= Child ->
    {Kind, {self(), {?MODULE, From}}, Request};
answerable(Message, _S) ->
    Message.

here({Name, Node}, #signals{parent = Parent}) when Node =:= Parent; Node =:= node() -> Name;
here(To, _S) -> To.

%% A process that traps exits is told the true sender, which exit/2 would replace by the keeper.
signal_exit(From, To, Reason) ->
    Traps = Reason =/= kill andalso node(To) =:= node() andalso
        process_info(To, trap_exit) =:= {trap_exit, true},
    _ = case Traps of
            true -> To ! {'EXIT', From, Reason};
            false -> exit(To, Reason)
        end,
    ok.

bind(Bond, _Process, _Detail, #signals{by_bond = Bonds} = S) when is_map_key(Bond, Bonds) ->
    S;
bind(Bond, Process, Detail, #signals{by_bond = Bonds, by_monitor = Monitors} = S) ->
    Monitor = watch(Process),
    S#signals{by_bond = Bonds#{Bond => {Monitor, Detail}}, by_monitor = Monitors#{Monitor => Bond}}.

%% A VM that is not distributed refuses to monitor a name at another node.
watch(Process) ->
    try monitor(process, Process)
    catch error:badarg ->
            Monitor = make_ref(),
            self() ! {'DOWN', Monitor, process, Process, noconnection},
            Monitor
    end.

unbind(Bond, #signals{by_bond = Bonds, by_monitor = Monitors} = S) ->
    case maps:take(Bond, Bonds) of
        {{Monitor, _}, Left} ->
            demonitor(Monitor),
            S#signals{by_bond = Left, by_monitor = maps:remove(Monitor, Monitors)};
        error ->
            S
    end.

%% The program's end of a bond has ended with `Reason'.
break(Bond, Reason, #signals{by_bond = Bonds} = S) ->
    _ = case {Bond, Bonds} of
            {{link, From, To}, #{Bond := _}} -> signal_exit(From, To, Reason);
            {{proxy, _}, #{Bond := {_, Proxy}}} -> Proxy ! {?MODULE, self(), Reason};
            _ -> ok
        end,
    unbind(Bond, S).
