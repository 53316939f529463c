%% ets.escript KIND SEED COUNT makes random calls on an ETS table, and prints each with its result.
-mode(compile).

main([Kind, Seed, Count]) ->
    rand:seed(exsss, list_to_integer(Seed)),
    Table = ets:new(table, [list_to_atom(Kind)]),
    Calls = [call(list_to_atom(Kind)) || _ <- lists:seq(1, list_to_integer(Count))],
    io:put_chars([io_lib:format("~w~n", [{Call, perform(Table, Call)}]) || Call <- Calls]).

pick(Choices) -> lists:nth(rand:uniform(length(Choices)), Choices).

%% An ordered_set takes 1 and 1.0 for one key, and a table does not.
key(Kind) ->
    N = rand:uniform(150),
    pick([N, -(N bsl 70), <<N:800>>, <<N>>, {k, N}, [N], list_to_atom([$a + N rem 26])] ++
         [N + 0.5, {k, N + 0.5}] ++ [float(N) || Kind =:= set]).

value() ->
    N = rand:uniform(2),
    pick([N, N, float(N), {N, [N, <<N:600>>]}, #{N => {}}]).

call(Kind) ->
    Key = key(Kind),
    case rand:uniform(5000) of
        1 -> clear;
        N when N < 20 -> all;
        N when N < 70, Kind =:= ordered_set -> {range, Key, key(Kind), pick([true, false])};
        _ -> pick([{put, Key, value()}, {put_new, Key, value()}, {update, Key, value()},
                   {swap, Key, value(), value()}, {add, Key, rand:uniform(3) - 2}, {get, Key},
                   {second, Key}, {take, Key}, {delete, Key}, size])
    end.

only([{_, Value}]) -> Value;
only([]) -> none.

perform(T, {put, K, V}) -> ets:insert(T, {K, V});
perform(T, {put_new, K, V}) -> ets:insert_new(T, {K, V});
perform(T, {update, K, V}) -> ets:update_element(T, K, {2, V});
perform(T, {swap, K, Old, V}) ->
    ets:select_replace(T, [{{K, '$1'}, [{'=:=', '$1', {const, Old}}], [{const, {K, V}}]}]) =:= 1;
perform(T, {add, K, N}) -> try ets:update_counter(T, K, N, {K, 0}) catch error:badarg -> none end;
perform(T, {get, K}) -> only(ets:lookup(T, K));
perform(T, {second, K}) -> only([{K, Part} || [Part] <- ets:match(T, {K, {'_', '$1'}})]);
perform(T, {take, K}) -> only(ets:take(T, K));
perform(T, {delete, K}) -> ets:member(T, K) andalso ets:delete(T, K);
perform(T, {range, From, To, Reverse}) ->
    Spec = [{{'$1', '_'}, [{'>=', '$1', {const, From}}, {'<', '$1', {const, To}}], ['$_']}],
    case Reverse of
        true -> ets:select_reverse(T, Spec);
        false -> ets:select(T, Spec)
    end;
perform(T, all) -> maps:from_list(ets:tab2list(T));
perform(T, clear) -> ets:delete_all_objects(T), ets:info(T, size);
perform(T, size) -> ets:info(T, size).
