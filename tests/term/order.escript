#!/usr/bin/env escript
%% Prints each pair of terms in the given file that Erlang orders otherwise, and fails if any.
-spec main([string()]) -> no_return().
main([Path]) ->
    {ok, [Levels, Keys]} = file:consult(Path),
    Ranked = [{Rank, Term} || {Rank, Level} <- lists:enumerate(Levels), Term <- Level],
    RankedKeys = lists:enumerate([#{Key => 0} || Key <- Keys]),
    Wrong = misordered(Ranked) ++ misordered(RankedKeys),
    io:format("~b terms, misordered: ~tp~n", [length(Ranked) + length(Keys), Wrong]),
    halt(min(length(Wrong), 1)).

-spec misordered([{integer(), term()}]) -> [{term(), term()}].
misordered(Ranked) ->
    [{A, B} || {I, A} <- Ranked, {J, B} <- Ranked, (I < J) =/= (A < B)].
