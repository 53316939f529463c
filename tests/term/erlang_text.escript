#!/usr/bin/env escript
%% Erlang's side of test_erlang_text.sh.
-mode(compile).

-spec main([string()]) -> ok.
main(["write", Seed, Path]) ->
    _ = rand:seed(exsss, list_to_integer(Seed)),
    Edges = [math:pow(2, N) || N <- lists:seq(-1074, 1023)] ++
        [K * math:pow(10, N) || K <- [1, 12, 123456], N <- lists:seq(-25, 25)],
    Terms = Edges ++ [term(3) || _ <- lists:seq(1, 3000)] ++ [-(1 bsl 40000) - 1],
    Text = [io_lib:format(pick(["~w.~n", "~p.~n", "~tp.~n"]), [Term]) || Term <- Terms],
    ok = file:write_file(Path, unicode:characters_to_binary(Text));
main(["check", Theirs, Ours]) ->
    {ok, Expected} = file:consult(Theirs),
    {ok, Found} = file:consult(Ours),
    {ok, Text} = file:read_file(Ours),
    Lines = binary:split(Text, <<".\n">>, [global, trim]),
    lists:foreach(fun check/1, lists:zip3(Expected, Found, Lines)).

%% Floats, and atoms of Latin-1, must also be spelled as Erlang spells them.
-spec check({term(), term(), binary()}) -> ok.
check({Term, Term, Line}) when is_float(Term) ->
    same(Line, float_to_binary(Term, [short]));
check({Term, Term, Line}) when is_atom(Term) ->
    case io_lib:latin1_char_list(atom_to_list(Term)) of
        true -> same(Line, unicode:characters_to_binary(io_lib:write_atom(Term)));
        false -> ok
    end;
check({Expected, Found, _}) ->
    same(Found, Expected).

-spec same(term(), term()) -> ok.
same(Term, Term) -> ok;
same(Found, Expected) -> error({found, Found, expected, Expected}).

-spec term(non_neg_integer()) -> term().
term(Depth) ->
    Parts = fun() -> some(fun() -> term(Depth - 1) end, 4) end,
    case rand:uniform(if Depth > 0 -> 11; true -> 7 end) of
        1 -> pick([1, -1]) * (rand:uniform(1 bsl rand:uniform(300)) - 1);
        2 -> rand:normal() * math:pow(10, rand:uniform(600) - 300);
        3 -> rand:uniform(1000000) / pick([1, 10, 1000, 1000000000]);
        4 -> list_to_atom(pick([text(), "a" ++ text(), "receive"]));
        5 -> text();
        6 -> unicode:characters_to_binary(text());
        7 -> rand:bytes(rand:uniform(80));
        8 -> list_to_tuple(Parts());
        9 -> Parts();
        10 -> Parts() ++ term(0);
        11 -> maps:from_list([{Key, term(0)} || Key <- Parts()])
    end.

-spec text() -> string().
text() ->
    {Low, High} = pick([{$a, $z}, {32, 126}, {0, 255}, {16#2000, 16#2070}, {16#1F600, 16#1F640}]),
    some(fun() -> Low + rand:uniform(High - Low + 1) - 1 end, 6).

-spec some(fun(() -> T), pos_integer()) -> [T].
some(Make, Most) -> [Make() || _ <- lists:seq(1, rand:uniform(Most + 1) - 1)].

-spec pick([T, ...]) -> T.
pick(Choices) -> lists:nth(rand:uniform(length(Choices)), Choices).
