%% @private The socket to a program, and the frames on it. Design: docs/design/parent.md.
%%
%% A frame is that of Erlang's distribution protocol, in its form without a header. This VM
%% also leads each batch of frames that it sends with the length of the whole.
-module(rookery_wire).

-export([listen/0, accept/2, frame/1, frame/2, tick/0, send/2, fold/4]).
-export_type([frame/0, torn/0, arrival/0]).

-include("rookery_protocol.hrl").

-type frame() :: {Size :: pos_integer(), iodata()}.

%% The start of a frame that has not all come: some of its length, or pieces in reverse.
-type torn() :: none | binary() | {Missing :: pos_integer(), [binary()]}.

%% Payloads are left for whoever they are for to decode.
-type arrival() :: {result, Id :: integer(), iodata()}
                 | {signal, Control :: term(), binary()}
                 | tick.

-define(PASS_THROUGH, 112).

%% How most results begin: the control message `{?PAYLOAD_DOWN, 0, 0, Id}', in the external format.
%% Matching these bytes is quicker than decoding them.
-define(RESULT(Id), ?PASS_THROUGH, 131, 104, 4, 97, ?PAYLOAD_DOWN, 97, 0, 97, 0, 98, Id:32/signed).
-define(RESULT_SIZE, 15).

-define(SOL_SOCKET, 1).
-define(SO_PEERCRED, 17).

%% Monitors, by name too; a sender in each message; reasons as payloads; aliases; unlink ids.
-define(FLAGS, (1 bsl 3) bor (1 bsl 5) bor (1 bsl 19) bor (1 bsl 22) bor (1 bsl 25) bor (1 bsl 35)).
-define(FLAG_OF_28, 1 bsl 37).
-define(FLAG_OF_29, 1 bsl 38).

%% Listens under an abstract name, which needs no folder to write in, and leaves nothing behind.
%% Returns the name as the program is to be given it.
-spec listen() -> {ok, gen_tcp:socket(), string()} | {error, term()}.
listen() ->
    {Random, _} = rand:bytes_s(12, rand:seed_s(exsss)),
    Name = lists:concat(["rookery-", os:getpid(), "-", binary_to_list(binary:encode_hex(Random))]),
    %% A send waits only once 2 GiB are queued, so that a frozen program cannot freeze its keeper.
    Options = [{inet_backend, inet}, {ifaddr, {local, list_to_binary([0 | Name])}}, binary,
               {active, false}, {packet, 4}, {sndbuf, 1 bsl 20}, {buffer, 1 bsl 16},
               {high_watermark, 1 bsl 31 - 1}, {send_timeout, 1000}, {send_timeout_close, true}],
    case gen_tcp:listen(0, Options) of
        {ok, Listener} -> {ok, Listener, [$@ | Name]};
        {error, _} = Error -> Error
    end.

%% Waits for a connection from this user, exchanges the greetings, and gives the socket to `Owner'.
-spec accept(gen_tcp:socket(), pid()) ->
          {ok, gen_tcp:socket(), node(), MaxMessage :: pos_integer()} | {error, term()}.
accept(Listener, Owner) ->
    case gen_tcp:accept(Listener) of
        {ok, Socket} ->
            case user_of(Socket) =:= user_of(Listener) of
                true ->
                    greet(Socket, Owner);
                false ->
                    ok = gen_tcp:close(Socket),
                    accept(Listener, Owner)
            end;
        {error, _} = Error ->
            Error
    end.

%% The user at the other end. For a listener, Linux gives the user that listens.
user_of(Socket) ->
    {ok, [{raw, _, _, <<_Pid:32, User:32/native, _Group:32>>}]} =
        inet:getopts(Socket, [{raw, ?SOL_SOCKET, ?SO_PEERCRED, 12}]),
    User.

greet(Socket, Owner) ->
    _ = gen_tcp:send(Socket, [<<(flags()):64>>, atom_to_binary(node())]),
    case gen_tcp:recv(Socket, 0) of
        {ok, <<MaxMessage:32, Name/binary>>} ->
            _ = inet:setopts(Socket, [{packet, raw}]),
            ok = gen_tcp:controlling_process(Socket, Owner),
            {ok, Socket, binary_to_atom(Name), MaxMessage};
        {error, _} = Error ->
            Error
    end.

%% From these the program learns which terms this VM can decode.
flags() ->
    case list_to_integer(erlang:system_info(otp_release)) of
        Release when Release >= 29 -> ?FLAGS bor (?FLAG_OF_28) bor (?FLAG_OF_29);
        28 -> ?FLAGS bor (?FLAG_OF_28);
        _ -> ?FLAGS
    end.

%% Large binaries are not copied.
-spec frame(tuple()) -> frame().
frame(Control) ->
    framed(erlang:term_to_iovec(Control)).

-spec frame(tuple(), term()) -> frame().
frame(Control, Payload) ->
    framed([term_to_binary(Control) | erlang:term_to_iovec(Payload)]).

framed(Terms) ->
    Size = 1 + iolist_size(Terms),
    {Size, [<<Size:32, ?PASS_THROUGH>> | Terms]}.

-spec tick() -> frame().
tick() ->
    {4, <<0:32>>}.

-spec send(gen_tcp:socket(), iolist()) -> ok | {error, term()}.
send(Socket, Frames) ->
    gen_tcp:send(Socket, [<<(iolist_size(Frames)):32>> | Frames]).

%% Folds over the frames that the bytes of one read complete. Raises if one is malformed.
-spec fold(fun((arrival(), Acc) -> Acc), Acc, binary(), torn()) -> {Acc, torn()}.
fold(Fun, Acc, Bytes, none) ->
    cut(Bytes, Fun, Acc);
fold(Fun, Acc, Bytes, Length) when is_binary(Length) ->
    cut(<<Length/binary, Bytes/binary>>, Fun, Acc);
fold(Fun, Acc, Bytes, {Missing, Pieces}) ->
    case Bytes of
        <<Last:Missing/binary, Rest/binary>> ->
            cut(Rest, Fun, Fun(arrival_of_pieces(lists:reverse(Pieces, [Last])), Acc));
        _ ->
            {Acc, {Missing - byte_size(Bytes), [Bytes | Pieces]}}
    end.

cut(<<Size:32, ?RESULT(Id), Outcome:(Size - ?RESULT_SIZE)/binary, Rest/binary>>, Fun, Acc) ->
    cut(Rest, Fun, Fun({result, Id, Outcome}, Acc));
cut(<<Size:32, Frame:Size/binary, Rest/binary>>, Fun, Acc) ->
    cut(Rest, Fun, Fun(arrival(Frame), Acc));
cut(<<Size:32, Start/binary>>, _Fun, Acc) ->
    {Acc, {Size - byte_size(Start), [Start]}};
cut(<<>>, _Fun, Acc) ->
    {Acc, none};
cut(Length, _Fun, Acc) ->
    {Acc, Length}.

%% A large result is joined by its caller.
arrival_of_pieces([<<?RESULT(Id), Start/binary>> | Pieces]) -> {result, Id, [Start | Pieces]};
arrival_of_pieces(Pieces) -> arrival(iolist_to_binary(Pieces)).

arrival(<<>>) ->
    tick;
arrival(<<?PASS_THROUGH, Terms/binary>>) ->
    {Control, Used} = binary_to_term(Terms, [used]),
    <<_:Used/binary, Payload/binary>> = Terms,
    case Control of
        {?PAYLOAD_DOWN, 0, 0, Id} -> {result, Id, Payload};
        _ -> {signal, Control, Payload}
    end.
