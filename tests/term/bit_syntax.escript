#!/usr/bin/env escript
%% Writes random binary patterns, each with what Erlang builds from it, or matches with it.
-mode(compile).

main([Seed]) ->
    rand:seed(exsss, list_to_integer(Seed)),
    [io:format("~w.~n", [Case]) || _ <- lists:seq(1, 600), Case <- cases()],
    ok.

%% A segment is {Value, Type}. A value is {arg, Term}, {size, Name, Integer} or {literal, Text}.
cases() ->
    Segments = lists:append([part(N) || N <- lists:seq(1, rand:uniform(5))])
        ++ pick([[], [{{arg, bytes(80)}, "/binary"}]]),
    Numbered = lists:zip(lists:seq(1, length(Segments)), Segments),
    Ours = list_to_binary(text(Numbered, fun(_) -> "%" end)),
    Theirs = text(Numbered, fun variable/1),
    Args = [{variable(N), Term} || {N, {{arg, Term}, _}} <- Numbered],
    Sizes = [{Name, Size} || {{size, Name, Size}, _} <- Segments],
    Built = eval(Theirs, Args ++ Sizes),
    Match = ["case Subject of ", Theirs, " -> [", lists:join(",", [V || {V, _} <- Args]),
             "]; _ -> nomatch end"],
    HasFloat = lists:any(fun({_, Term}) -> is_float(Term) end, Args),
    [{make, Ours, [Term || {_, Term} <- Args], Built}
     | [{match, Ours, length(Args), Subject, eval(Match, [{"Subject", Subject}])}
        || Subject <- subjects(Built, HasFloat)]].

%% A changed byte could make a float NaN, which only Erlang refuses to match.
subjects(Built, true) ->
    [Built, <<Built/binary, 0>>, binary:part(Built, 0, rand:uniform(byte_size(Built)) - 1)];
subjects(Built, false) ->
    At = rand:uniform(byte_size(Built)) - 1,
    <<Before:At/binary, _, After/binary>> = Built,
    [<<Before/binary, (rand:uniform(256) - 1), After/binary>> | subjects(Built, true)].

part(N) ->
    Order = pick(["big", "little", "native"]),
    case rand:uniform(6) of
        1 -> [integer(8 * rand:uniform(8), Order)];
        2 ->
            [A, B] = [rand:uniform(64), rand:uniform(64)],
            [integer(A, "big"), integer(B, "big"), integer(8 - (A + B) rem 8, "big")];
        3 -> [{{arg, rand:normal() * 1.0e6}, [":", pick(["32", "64"]), "/float-", Order]}];
        4 -> [{{arg, pick([rand:uniform(16#D7FF), 16#FFFF + rand:uniform(16#100000), $a])}, "/utf8"}];
        5 -> [{{literal, "\"a\\r\\x{e9}\""}, pick(["", "/utf8"])}];
        6 ->
            {Name, Unit, Extra} = {[$S, $0 + N], pick([1, 4]), rand:uniform(4) - 1},
            Count = rand:uniform(90) - 1,
            [{{size, Name, Count + Extra}, [":", pick(["8", "16", "64"]), "/", Order]},
             {{arg, rand:bytes(Count * Unit)},
              io_lib:format(":(~s-~b)/binary-unit:~b", [Name, Extra, 8 * Unit])}]
    end.

integer(Width, Order) ->
    Sign = pick(["signed", "unsigned"]),
    Low = case Sign of "signed" -> -(1 bsl (Width - 1)); _ -> 0 end,
    Value = Low + pick([0, (1 bsl Width) - 1, rand:uniform(1 bsl Width) - 1]),
    {pick([{arg, Value}, {arg, Value}, {literal, integer_to_list(Value)}]),
     io_lib:format(":~b/~s-~s", [Width, Sign, Order])}.

text(Numbered, Arg) ->
    Value = fun(N, {arg, _}) -> Arg(N);
               (_, {size, Name, _}) -> Name;
               (_, {literal, Text}) -> Text
            end,
    ["<< ", lists:join(", ", [[Value(N, V), Type] || {N, {V, Type}} <- Numbered]), " >>"].

variable(N) -> "V" ++ integer_to_list(N).

eval(Text, Bindings) ->
    {ok, Tokens, _} = erl_scan:string(lists:flatten([Text, "."])),
    {ok, [Expression]} = erl_parse:parse_exprs(Tokens),
    Bound = orddict:from_list([{list_to_atom(Name), Term} || {Name, Term} <- Bindings]),
    {value, Value, _} = erl_eval:expr(Expression, Bound),
    Value.

bytes(Most) -> rand:bytes(rand:uniform(Most) - 1).

pick(Choices) -> lists:nth(rand:uniform(length(Choices)), Choices).
