#!/usr/bin/env escript
%% Sends seeded random terms to programs/port, and judges what comes back.
-mode(compile).

-spec main([string()]) -> ok.
main([Program, Seed, Rounds]) ->
    rand:seed(exsss, list_to_integer(Seed)),
    Port = open_port({spawn_executable, Program}, [{packet, 4}, binary, exit_status]),
    Count = list_to_integer(Rounds),
    [round_trip(Port, Term) || Term <- edges() ++ [term(4) || _ <- lists:seq(1, Count)]],
    [same_bytes(Port, Term) || Term <- edges()],
    [same_order(Port, Kind(), Kind()) || Kind <- kinds(), _ <- lists:seq(1, Count div 20)],
    [same_order(Port, term(1), term(1)) || _ <- lists:seq(1, Count)],
    [same_text(Port, Term) || Term <- [<<1, 2:3>>, <<5:3>>, fun 'A b':c/2, closure(1)] ++ records()],
    [same_reading(Port, <<131, Bytes/binary>>) || Bytes <- unusual()],
    expect(identities, true, ask(Port, {own, ask(Port, identities)})),
    io:format("OTP ~s agrees~n", [erlang:system_info(otp_release)]).

%% Checks

round_trip(Port, Term) ->
    Options = pick([[], [compressed], [deterministic], [{minor_version, 0}], [{minor_version, 1}]]),
    Reply = exchange(Port, term_to_binary({echo, pick([0, 0, 1, 9]), Term}, Options)),
    expect(round_trip, Term, binary_to_term(Reply)).

same_bytes(Port, Term) ->
    Reply = exchange(Port, term_to_binary({echo, 0, Term})),
    expect(Term, term_to_binary(Term, [{minor_version, 2}]), Reply).

same_order(Port, A, B) ->
    Order = if A < B -> -1; A > B -> 1; true -> 0 end,
    expect({A, B}, {Order, A =:= B, A =:= B}, ask(Port, {compare, A, B})).

same_text(Port, Term) ->
    expect(text, iolist_to_binary(io_lib:write(Term)), ask(Port, {print, Term})).

%% Both sides refuse the bytes, or both read the same term.
same_reading(Port, <<131, Body/binary>> = Bytes) ->
    <<131, 104, 2, Head/binary>> = term_to_binary({echo, 0}),
    Reply = binary_to_term(exchange(Port, <<131, 104, 3, Head/binary, Body/binary>>)),
    try binary_to_term(Bytes) of
        Term -> expect(Bytes, Term, Reply)
    catch
        error:badarg -> {_Offset, <<_/binary>>} = Reply
    end.

expect(_, Same, Same) -> ok;
expect(What, Expected, Found) ->
    io:format("~tP~nexpected ~tP~nfound ~tP~n", [What, 60, Expected, 60, Found, 60]),
    halt(1).

ask(Port, Request) -> binary_to_term(exchange(Port, term_to_binary(Request))).

exchange(Port, Bytes) ->
    port_command(Port, Bytes),
    receive
        {Port, {data, Reply}} -> Reply;
        {Port, {exit_status, Status}} -> error({port_ended, Status})
    end.

%% Fixed samples

edges() ->
    [Sign * (1 bsl Bits) + Step || Sign <- [1, -1], Bits <- [8, 31, 32, 61, 63, 64, 2040],
                                   Step <- [-1, 0, 1]] ++
    [list_to_atom(lists:duplicate(N, C)) || N <- [0, 7, 8, 9, 16, 17, 68, 255], C <- "aé€😀"] ++
    [binary:copy(<<7>>, N) || N <- [0, 1, 8, 63, 64, 65, 4096, 100000]] ++
    [lists:duplicate(N, X) || N <- [0, 1, 512, 513, 65535, 65536], X <- [255, 256]] ++
    [erlang:make_tuple(N, x) || N <- [0, 255, 256, 5000]] ++
    [0.0, -0.0, 5.0e-324, 1.7976931348623157e308, [1 | 2], #{}, #{1 => a, 1.0 => b}, self(),
     make_ref(), fun lists:sort/1, closure(closure(<<0:40000>>)), <<1:1001>>,
     lists:foldl(fun(_, Inner) -> {[Inner]} end, [], lists:seq(1, 1000)) | records()].

unusual() ->
    Node = <<119, 3, "a@b">>,
    [<<103, Node/binary, 1:32, 2:32, Creation>> || Creation <- [3, 4]] ++
    [<<102, Node/binary, 1:32, Creation>> || Creation <- [3, 4]] ++
    [<<101, Node/binary, Number:32, 1>> || Number <- [1, 1 bsl 18]] ++
    [<<114, 2:16, Node/binary, 1, Number:32, 5:32>> || Number <- [1, 1 bsl 18]] ++
    [<<90, 6:16, Node/binary, 1:32, 1:192>>] ++
    [<<77, 1:32, Bits, 255>> || Bits <- [0, 1, 8, 9]] ++
    [<<99, Text/binary, 0:(31 - byte_size(Text))/unit:8>>
     || Text <- [<<"1.5">>, <<"-1,5e+3">>, <<"15">>, <<"1.">>, <<"1.0e999">>, <<"1.0e">>, <<"nan">>]] ++
    [<<115, 2, "é", 0>>, <<100, 256:16, 0:2048>>, <<118, 256:16, 0:2048>>, <<119, 1, 255>>,
     <<119, 2, 16#C0, 16#80>>, <<119, 3, 16#ED, 16#A0, 16#80>>, <<110, 0, 1>>, <<110, 1, 2, 5>>,
     <<110, 9, 0, 1, 0:64>>, <<111, 1:32, 1, 5>>, <<108, 0:32, 97, 1>>, <<107, 0:16>>, <<105, 0:32>>,
     <<108, 1:32, 97, 1, 107, 1:16, 2>>, <<70, 16#7FF0:16, 0:48>>, <<70, 16#7FF8:16, 0:48>>,
     <<116, 2:32, 97, 1, 106, 98, 1:32, 106>>, <<82, 0>>, <<117>>, <<80, 0:32>>].

%% Random terms

kinds() ->
    [fun integer/0, fun real/0, fun atom/0, fun bits/0, fun pid/0, fun port/0, fun ref/0,
     fun() -> closure(small()) end, fun export/0, fun() -> pick([closure(1), export()]) end] ++
    [fun() -> record(0) end || has_records()].

term(0) -> (pick(kinds()))();
term(Depth) ->
    Parts = fun() -> [term(below(Depth)) || _ <- lists:seq(1, pick([0, 1, 1, 2, 3, 5, 20]))] end,
    case below(9) of
        0 -> list_to_tuple(Parts());
        1 -> Parts();
        2 -> Parts() ++ term(0);
        3 -> maps:from_list([{Key, term(below(Depth))} || Key <- Parts()]);
        4 -> maps:from_list([{integer(), small()} || _ <- lists:seq(1, below(400 div Depth))]);
        5 -> binary_to_list(rand:bytes(below(20)));
        6 -> {closure(Parts()), [record(Depth - 1) || has_records()]};
        _ -> term(0)
    end.

below(N) -> rand:uniform(N) - 1.
pick(List) -> lists:nth(rand:uniform(length(List)), List).
small() -> below(3).
word() -> pick([0, 1, 2, below(1 bsl 32)]).
integer() -> pick([1, -1]) * below(1 bsl pick([2, 8, 32, 62, 64, 200, 2100])).
real() -> pick([1.0, rand:normal() * math:pow(10, below(600) - 300)]).
atom() -> list_to_atom([pick("abé€😀\0") || _ <- lists:seq(1, pick([0, 1, 2, 8, 9, 30]))]).
name() -> pick([a, b, 'é']).
export() -> erlang:make_fun(name(), name(), small()).
closure(Value) -> fun() -> Value end.

bits() ->
    Size = pick([below(12), 8 * below(80), below(700)]),
    <<Bits:Size/bits, _/bits>> = pick([rand:bytes(90), <<0:720>>, <<128, 0:712>>]),
    Bits.

%% Identifiers of other nodes can only be made from bytes.
pid() -> made([88, bytes_of(host()), <<(word()):32, (word()):32>>, creation()]).
port() -> made([120, bytes_of(host()), <<(pick([0, word()])):32, (word()):32>>, creation()]).
ref() ->
    Words = [<<(small()):32>> || _ <- lists:seq(0, below(5))],
    made([90, <<(length(Words)):16>>, bytes_of(host()), creation(), Words]).
host() -> pick([a@host, b@host]).
creation() -> <<(pick([4, 5, 16#FFFFFFFF])):32>>.

has_records() -> list_to_integer(erlang:system_info(otp_release)) >= 29.
records() -> [record('M', r, 1, Fields) || has_records(), Fields <- [[], [{y, 1}, {'X', {a}}]]].
record(Depth) ->
    Names = pick([[], [a], [b], [a, b], [b, a]]),
    record(name(), r, below(2), [{Name, pick([small(), term(Depth)])} || Name <- Names]).
record(Module, Name, Flags, Fields) ->
    {Names, Values} = lists:unzip(Fields),
    Parts = [bytes_of(Part) || Part <- [Module, Name | Names ++ Values]],
    made([67, <<(length(Fields)):32>>, Flags, Parts]).

bytes_of(Term) -> <<131, Bytes/binary>> = term_to_binary(Term), Bytes.
made(Bytes) -> binary_to_term(iolist_to_binary([131, Bytes])).
