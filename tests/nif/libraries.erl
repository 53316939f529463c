%% Compares real libraries with themselves. A workload uses a library inside this VM, through its
%% Erlang module, while every call of a NIF is traced. The same calls then go to rookery-nif, and
%% must give the same results, exceptions and messages. One that is not installed is passed over.
-module(libraries).

-compile([export_all, nowarn_export_all]).

-include_lib("stdlib/include/assert.hrl").

set_up() -> ok.

%% `Options` may have `info`, a fun from the library's path to its load info; `starts`, if it is an
%% application that loads it; and `random`, the functions whose results have only their shape fixed.
compare(Module, File, Options, Workload) ->
    case code:which(Module) of
        non_existing ->
            io:format("       ~s is not installed~n", [Module]);
        Beam ->
            [Path] = filelib:wildcard(filename:dirname(Beam) ++ "/../priv/**/" ++ File),
            compare_at(Module, Path, Options, Workload)
    end.

compare_at(Module, Path, Options, Workload) ->
    {module, _} = code:ensure_loaded(Module),
    [{ok, _} = application:ensure_all_started(Module) || maps:get(starts, Options, false)],
    {Recorder, Calls, Messages} = record(functions(Path), Workload),
    ?assertNotEqual([], Calls),
    Node = list_to_atom(atom_to_list(Module) ++ "@localhost"),
    Info = (maps:get(info, Options, fun(_) -> 0 end))(Path),
    suite:start("bin/rookery-nif", Node, [Path, "--load-info", io_lib:format("~w", [Info])]),
    Replay = fun(Call, Known) -> replay(Node, Call, maps:get(random, Options, []), Known) end,
    Names = lists:foldl(Replay, #{Recorder => self()}, Calls),
    ?assertEqual(translate(Messages, Names), messages()),
    io:format("       ~s: ~b calls~n", [Module, length(Calls)]).

functions(Path) ->
    Program = filename:join(os:getenv("BUILD_DIR"), "bin/rookery-nif"),
    Port = open_port({spawn_executable, Program}, [{args, ["--list", Path]}, {line, 1024}, eof]),
    read_functions(Port).

read_functions(Port) ->
    receive
        {Port, {data, {eol, Line}}} ->
            {ok, Tokens, _} = erl_scan:string(Line),
            {ok, Function} = erl_parse:parse_term(Tokens),
            [Function | read_functions(Port)];
        {Port, eof} ->
            []
    end.

messages() ->
    receive
        {Port, _} when is_port(Port) -> messages();
        Message -> [Message | messages()]
    after 0 -> []
    end.

record(Functions, Workload) ->
    [
        1 = erlang:trace_pattern(Function, [{'_', [], [{exception_trace}]}], [local])
     || Function <- Functions
    ],
    Tracer = self(),
    {Pid, Ref} = spawn_monitor(fun() ->
        erlang:trace(self(), true, [call, {tracer, Tracer}]),
        Workload(),
        exit({done, messages()})
    end),
    {done, Messages} =
        receive
            {'DOWN', Ref, _, _, Reason} -> Reason
        end,
    Delivered = erlang:trace_delivered(Pid),
    receive
        {trace_delivered, _, Delivered} -> {Pid, pair_up(messages()), Messages}
    end.

pair_up([{trace, _, call, Call}, {trace, _, How, _, Outcome} | Rest]) ->
    [{Call, {How, Outcome}} | pair_up(Rest)];
pair_up([]) -> [].

%% `Names` has the node's reference for each of the VM's resources.
replay(Node, {{Module, Function, Args}, Expected}, Random, Names) ->
    Outcome =
        try erpc:call(Node, Module, Function, translate(Args, Names)) of
            Result -> {return_from, Result}
        catch
            error:{exception, Reason, _} -> {exception_from, {error, Reason}}
        end,
    More = learn(Expected, Outcome, Names),
    Seen = fun(Term) -> what_is_fixed(Function, lists:member(Function, Random), Term) end,
    ?assertEqual(
        {Function, Args, Seen(translate(Expected, More))}, {Function, Args, Seen(Outcome)}
    ),
    More.

%% crypto sorts its ciphers by the numbers of their atoms.
what_is_fixed(cipher_algorithms, _, {How, Atoms}) -> {How, lists:sort(Atoms)};
what_is_fixed(_, true, Outcome) -> shape(Outcome);
what_is_fixed(_, false, Outcome) -> Outcome.

learn(Ours, Theirs, Names) when is_reference(Ours), is_reference(Theirs) ->
    maps:merge(#{Ours => Theirs}, Names);
learn([Ours | OurRest], [Theirs | TheirRest], Names) ->
    learn(OurRest, TheirRest, learn(Ours, Theirs, Names));
learn(Ours, Theirs, Names) when is_tuple(Ours), is_tuple(Theirs) ->
    learn(tuple_to_list(Ours), tuple_to_list(Theirs), Names);
learn(_, _, Names) -> Names.

translate(Term, Names) -> map_leaves(fun(Leaf) -> maps:get(Leaf, Names, Leaf) end, Term).

shape(Term) ->
    map_leaves(
        fun
            (Leaf) when is_binary(Leaf) -> binary;
            (Leaf) when is_integer(Leaf) -> integer;
            (Leaf) -> Leaf
        end,
        Term
    ).

map_leaves(Fun, [Head | Tail]) -> [map_leaves(Fun, Head) | map_leaves(Fun, Tail)];
map_leaves(Fun, Tuple) when is_tuple(Tuple) -> list_to_tuple(map_leaves(Fun, tuple_to_list(Tuple)));
map_leaves(Fun, Leaf) -> Fun(Leaf).

%% Applies a function to each list of arguments, whether or not it fails.
each(Module, Function, ArgumentLists) -> [attempt(Module, Function, Args) || Args <- ArgumentLists].

attempt(Module, Function, Args) ->
    try
        apply(Module, Function, Args)
    catch
        _:Reason when Reason =/= undef -> {failed, Reason}
    end.

text(Lines) -> iolist_to_binary([[integer_to_list(N * N), " rooks\n"] || N <- lists:seq(1, Lines)]).

%% Workloads

jiffy_test() ->
    compare(jiffy, "jiffy.so", #{}, fun() ->
        Rows = [
            #{
                <<"id">> => N,
                <<"tags">> => [null, true, N / 7, <<"é\n"/utf8>>],
                <<"text">> => text(N rem 20)
            }
         || N <- lists:seq(1, 1500)
        ],
        Deep = lists:foldl(fun(_, Inner) -> [Inner] end, [], lists:seq(1, 5000)),
        Terms = [Rows, Deep, {[{a, 1 bsl 80}]}, text(20000), <<255>>, {bad}, #{1 => 2}, -0.5],
        Encoded = each(jiffy, encode, [
            [Term, Options]
         || Term <- Terms, Options <- [[], [uescape, force_utf8]]
        ]),
        Texts = [iolist_to_binary(Json) || Json <- Encoded, not is_tuple(Json)] ++
            [
                <<"{\"a\":1,\"a\":2} 3">>,
                <<"[1e400, 123456789012345678901234567890]">>,
                <<"[1,">>,
                <<>>
            ],
        each(jiffy, decode, [
            [Json, Options]
         || Json <- Texts,
            Options <- [[], [return_maps, return_trailer, use_nil], [dedupe_keys, copy_strings]]
        ]),
        attempt(jiffy, decode, [<<"1">>, [no_such_option]])
    end).

ezlib_test() ->
    compare(ezlib, "ezlib.so", #{starts => true}, fun() ->
        [
            begin
                [Deflater, Inflater] = each(ezlib, new, [Settings, Settings]),
                Packed = each(ezlib, compress, [
                    [Deflater, text(Lines)]
                 || Lines <- [0, 1, 100, 30000]
                ]),
                each(ezlib, decompress, [
                    [Inflater, Bytes]
                 || {ok, Bytes} <- Packed ++ [{ok, <<"junk">>}]
                ]),
                each(ezlib, compress, [[Deflater, not_bytes], [make_ref(), <<>>]])
            end
         || Settings <- [[], [9, 15, 8], [99, 99, 99]]
        ]
    end).

crypto_test() ->
    Options = #{
        info => fun(Path) -> {302, list_to_binary(filename:rootname(Path)), false} end,
        random => [
            strong_rand_bytes_nif,
            strong_rand_range_nif,
            rsa_generate_key_nif,
            ec_generate_key_nif,
            evp_generate_key_nif,
            dh_generate_key_nif,
            pkey_sign_nif
        ]
    },
    compare(crypto, "crypto.so", Options, fun() ->
        Texts = [<<>>, [<<"io">>, "list"], text(20000)],
        crypto:info_lib(),
        [hash_and_mac(Hash, Texts) || Hash <- [unknown | crypto:supports(hashs)]],
        [encrypt(Cipher, crypto:cipher_info(Cipher)) || Cipher <- crypto:supports(ciphers)],
        sign_and_agree(),
        crypto:pbkdf2_hmac(sha256, <<"secret">>, <<"salt">>, 100, 40),
        crypto:exor(crypto:strong_rand_bytes(100), crypto:strong_rand_bytes(100)),
        crypto:mod_pow(3, 1 bsl 200, (1 bsl 127) - 1),
        each(crypto, hash_equals, [[<<"a">>, <<"a">>], [<<"a">>, <<"ab">>]])
    end).

hash_and_mac(Hash, Texts) ->
    attempt(crypto, hash_info, [Hash]),
    each(crypto, hash, [[Hash, Text] || Text <- Texts]),
    each(crypto, mac, [[hmac, Hash, <<"key">>, Text] || Text <- Texts]),
    Stream = fun(First, Update, Final) ->
        Add = fun(Text, State) -> attempt(crypto, Update, [State, Text]) end,
        attempt(crypto, Final, [lists:foldl(Add, First, Texts)])
    end,
    Stream(attempt(crypto, hash_init, [Hash]), hash_update, hash_final),
    Stream(attempt(crypto, mac_init, [hmac, Hash, <<"key">>]), mac_update, mac_final).

encrypt(Cipher, #{key_length := KeySize, iv_length := IvSize}) ->
    [Key, Iv] = [binary:part(text(20), 0, Size) || Size <- [KeySize, IvSize]],
    Plain = binary:part(text(5000), 0, 32000),
    each(crypto, crypto_one_time, [
        [Cipher, Secret, Iv, Plain, true]
     || Secret <- [Key, <<"short">>]
    ]),
    case attempt(crypto, crypto_one_time_aead, [Cipher, Key, Iv, Plain, <<"more">>, true]) of
        {failed, _} -> ok;
        {Sealed, Tag} ->
            each(crypto, crypto_one_time_aead, [
                [Cipher, Key, Iv, Sealed, More, Tag, false]
             || More <- [<<"more">>, <<>>]
            ])
    end,
    State = attempt(crypto, crypto_init, [
        Cipher, Key, Iv, [{encrypt, true}, {padding, pkcs_padding}]
    ]),
    each(crypto, crypto_update, [[State, <<"odd">>], [State, Plain]]),
    attempt(crypto, crypto_final, [State]),
    attempt(crypto, crypto_get_data, [State]).

sign_and_agree() ->
    Message = text(10),
    [
        begin
            {Public, Private} = crypto:generate_key(Kind, Parameters),
            Key = fun
                (Rsa) when Kind == rsa -> Rsa;
                (Point) -> [Point, Parameters]
            end,
            Signature = crypto:sign(Algorithm, Hash, Message, Key(Private)),
            [true, false] = each(crypto, verify, [
                [Algorithm, Hash, Text, Signature, Key(Public)]
             || Text <- [Message, <<>>]
            ])
        end
     || {Kind, Parameters, Algorithm, Hash} <- [
            {rsa, {1024, 65537}, rsa, sha256},
            {ecdh, secp256r1, ecdsa, sha256},
            {eddsa, ed25519, eddsa, none}
        ]
    ],
    [
        begin
            [{Public, _}, {_, Private}] = each(crypto, generate_key, [
                [ecdh, Curve], [ecdh, Curve]
            ]),
            crypto:compute_key(ecdh, Public, Private, Curve)
        end
     || Curve <- [x25519, secp384r1]
    ].

asn1_test() ->
    compare(asn1rt_nif, "asn1rt_nif.so", #{info => fun(_) -> 1 end}, fun() ->
        Encoded = each(asn1rt_nif, encode_ber_tlv, [
            [{16, [{2, <<1>>}, {4, text(Lines)}, {16, []}]}]
         || Lines <- [0, 5, 5000]
        ]),
        each(asn1rt_nif, decode_ber_tlv, [
            [Bytes]
         || Bytes <- [<<48, 9, 2>>, <<48, 128, 2, 1, 5, 0, 0, "rest">> | Encoded]
        ]),
        each(asn1rt_nif, encode_per_complete, [[<<1, 0, 1, 2, 10, 3, 5>>], [<<99>>]])
    end).

xml_test() ->
    compare(fxml_stream, "fxml_stream.so", #{}, fun() ->
        Stanza = <<"<m to='a' xmlns:x='urn:x'><x:b>&#233;", (text(50))/binary, "</x:b></m>">>,
        Chunks = [
            <<"<stream a='1'>">>,
            Stanza,
            <<"<half">>,
            <<"/>">>,
            binary:copy(Stanza, 200),
            <<"</wrong>">>
        ],
        Parse = fun(Chunk, State) -> fxml_stream:parse(State, Chunk) end,
        [
            fxml_stream:close(
                lists:foldl(Parse, fxml_stream:new(self(), infinity, Options), Chunks)
            )
         || Options <- [[], [no_gen_server], [use_maps]]
        ],
        each(fxml_stream, parse_element, [[Stanza], [<<"<a">>]])
    end).

yaml_test() ->
    compare(fast_yaml, "fast_yaml.so", #{}, fun() ->
        Documents = [
            <<"a: [1, 2.5, x, ~, true]\nb: {c: 'd'}\n---\n- |\n  text\n">>,
            <<"a: [">>,
            <<"x: *alias">>
        ],
        each(fast_yaml, decode, [
            [Text, Options]
         || Text <- Documents, Options <- [[], [plain_as_atom], [maps, sane_scalars]]
        ])
    end).

mqtree_test() ->
    compare(mqtree, "mqtree.so", #{}, fun() ->
        Tree = mqtree:new(),
        each(mqtree, insert, [
            [Tree, Filter]
         || Filter <- [<<"a/+/c">>, <<"a/#">>, ["a/", <<"b/c">>], <<"a/#">>, bad]
        ]),
        each(mqtree, register, [[topics, Tree], [topics, Tree]]),
        each(mqtree, match, [[mqtree:whereis(topics), Topic] || Topic <- [<<"a/b/c">>, <<"x">>]]),
        [attempt(mqtree, Function, [Tree]) || Function <- [to_list, size, dump, clear, is_empty]],
        each(mqtree, unregister, [[topics], [topics]])
    end).

text_libraries_test() ->
    Texts = [<<"Rook">>, <<"ÅÄÖ ß"/utf8>>, <<255>>, [<<"io">>, "list"], text(1000)],
    compare(stringprep, "stringprep.so", #{starts => true}, fun() ->
        [
            each(stringprep, Function, [[Text] || Text <- Texts])
         || Function <- [tolower, nameprep, nodeprep, resourceprep]
        ]
    end),
    compare(iconv, "iconv.so", #{starts => true}, fun() ->
        each(iconv, convert, [
            [<<"utf-8">>, To, Text]
         || To <- [<<"utf-16be">>, <<"latin1">>, <<"none">>], Text <- Texts
        ])
    end).

bitcask_test() ->
    compare(bitcask_nifs, "bitcask.so", #{}, fun() ->
        {ok, Keys} = bitcask_nifs:keydir_new(),
        [bitcask_nifs:keydir_put(Keys, text(N), 1, N, 10 * N, 1000, 2000) || N <- lists:seq(1, 20)],
        each(bitcask_nifs, keydir_get, [[Keys, text(N)] || N <- [1, 20, 21]]),
        bitcask_nifs:keydir_remove(Keys, text(1)),
        bitcask_nifs:keydir_info(Keys),
        bitcask_nifs:keydir_release(Keys),
        {error, enoent} = bitcask_nifs:file_open("/no/such/file", [readonly]),
        {ok, File} = bitcask_nifs:file_open(code:which(lists), [readonly]),
        each(bitcask_nifs, file_pread, [[File, At, 1000] || At <- [0, 1 bsl 30]]),
        bitcask_nifs:file_close(File)
    end).
