%% Calls from an Erlang VM that echo a binary: to a Rookery program, or through a plain port.
%%
%% A lone caller owns the port, and sends it the bytes as they are. Many callers share it through
%% its owner, a gen_server. For "port" that waits for each answer. For "port-async" it writes each
%% request at once, and so keeps all of them in flight.
-module(vm_bench).
-behaviour(gen_server).

-export([main/1]).
-export([init/1, handle_call/3, handle_cast/2, handle_info/2]).

-type owner() :: {port(), queue:queue(gen_server:from())}.

-spec main([string()]) -> no_return().
main([Side, Workload, Executable]) ->
    {Callers, Count, Size} = map_get(Workload, #{"vm_call" => {1, 50000, 16},
                                                 "vm_call_1m" => {1, 300, 1 bsl 20},
                                                 "vm_call_64" => {64, 4000, 16}}),
    Echo = start(Side, Callers, Executable),
    Data = rand:bytes(Size),
    _Warm = run(Echo, Data, Callers, Count div 10),
    {Micros, Bytes} = timer:tc(fun() -> run(Echo, Data, Callers, Count) end),
    {Value, Unit} = case Callers of
                        1 -> {Micros / Count, "us/call"};
                        _ -> {Callers * Count * 1.0e6 / Micros, "calls/s"}
                    end,
    io:format("{\"peer\":\"~s\",\"version\":\"OTP ~s\",\"workload\":\"~s\",\"threads\":~b,"
              "\"value\":~.3f,\"unit\":\"~s\",\"checksum\":~b}~n",
              [Side, erlang:system_info(otp_release), Workload, erlang:system_info(schedulers),
               Value, Unit, Bytes]),
    halt().

start("rookery", _Callers, Executable) ->
    {ok, _} = rookery:start_link(bench, #{executable => Executable}),
    fun(Data) -> rookery:call(bench, bench, echo, [Data]) end;
start("port", 1, Executable) ->
    Port = open(Executable),
    fun(Data) -> exchange(Port, Data) end;
start(Side, _Callers, Executable) ->
    {ok, Owner} = gen_server:start_link(?MODULE, Executable, []),
    Manner = map_get(Side, #{"port" => wait, "port-async" => go_on}),
    fun(Data) -> gen_server:call(Owner, {Manner, Data}) end.

exchange(Port, Data) ->
    port_command(Port, Data),
    receive {Port, {data, Reply}} -> Reply end.

open(Executable) ->
    open_port({spawn_executable, Executable}, [binary, {packet, 4}]).

%% Returns how many bytes have come back.
run(Echo, Data, 1, Count) ->
    repeat(Echo, Data, Count, 0);
run(Echo, Data, Callers, Count) ->
    Parent = self(),
    Pids = [spawn_link(fun() -> Parent ! {self(), repeat(Echo, Data, Count, 0)} end)
            || _ <- lists:seq(1, Callers)],
    lists:sum([receive {Pid, Bytes} -> Bytes end || Pid <- Pids]).

repeat(Echo, Data, 1, Bytes) -> Bytes + byte_size(Data = Echo(Data));
repeat(Echo, Data, Count, Bytes) -> repeat(Echo, Data, Count - 1, Bytes + byte_size(Echo(Data))).

-spec init(string()) -> {ok, owner()}.
init(Executable) ->
    {ok, {open(Executable), queue:new()}}.

-spec handle_call({wait | go_on, binary()}, gen_server:from(), owner()) ->
          {reply, binary(), owner()} | {noreply, owner()}.
handle_call({wait, Data}, _From, {Port, _} = Owner) ->
    {reply, exchange(Port, Data), Owner};
handle_call({go_on, Data}, From, {Port, Waiting}) ->
    port_command(Port, Data),
    {noreply, {Port, queue:in(From, Waiting)}}.

-spec handle_cast(term(), owner()) -> {noreply, owner()}.
handle_cast(_Message, Owner) ->
    {noreply, Owner}.

-spec handle_info({port(), {data, binary()}}, owner()) -> {noreply, owner()}.
handle_info({Port, {data, Reply}}, {Port, Waiting}) ->
    {{value, From}, Left} = queue:out(Waiting),
    gen_server:reply(From, Reply),
    {noreply, {Port, Left}}.
