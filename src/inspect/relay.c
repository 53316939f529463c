/* relay.c: see relay.h. A frame is its head, the number of bytes, and those bytes.
 *
 * The PEs that are asked all take their snapshots at once, so that a cycle among them is seen as of
 * one moment. Each answer is gathered whole, and then passed on.
 */
#include "inspect/relay.h"

#include "inspect/errands.h"
#include "inspect/reports.h"
#include "inspect/snapshot.h"
#include "pe/codec/frame.h"
#include "pe/routing/message.h"
#include "pe/transport.h"
#include "pe/transport/local/workers.h"
#include "platform/list.h"
#include "term/identity/home.h"

enum {
    PIECE_SIZE = 16384,
    HEAD_WORDS = 2,
    POLL_NS = 10000000,
    PATIENCE_S = 15 /* with nothing heard from any of the PEs */
};

typedef struct {
    uint64_t id; /* of the round, plus the place of the PE in it */
    rk_pe asker, pe;
    rk__snapshot_request request;
} question;

typedef struct {
    uint64_t id;
    uint32_t is_last;
    uint32_t size;
    char bytes[PIECE_SIZE]; /* parts, cut anywhere */
} piece;

typedef struct {
    rk__vector bytes;
    bool is_over;
    const char *error;
} answer;

/* The questions of one request. */
typedef struct {
    rk__node node;
    uint64_t first_id;
    size_t count, open, pieces;
    answer answers[RK_MOST_RELAYED];
} relay_round;

static struct {
    bool gives_snapshots; /* set before any frame can come */
    RK_MUTEX(RK_RANK_INSPECTOR_RELAY) mutex;
    rk__list rounds;
    uint64_t last_id;
} relay;

bool rk__inspect_relay_send(rk_pe to, rk__relay_kind kind, const void *bytes, size_t size) {
    rk__word words[HEAD_WORDS + RK_LARGEST_RELAYED / sizeof(rk__word)];
    size_t count = HEAD_WORDS + rk__words_for(size);
    RK_REQUIRE(count <= RK_COUNT_OF(words));
    words[count - 1] = 0;
    words[0] = rk__frame_head(RK_PE_INSPECT, kind);
    words[1] = size;
    memcpy(words + HEAD_WORDS, bytes, size);
    return to != rk__own_pe && rk__transport_send(to, &(rk__frame){words, count}) == RK_OK;
}

/* Answering */

typedef struct {
    rk__part_sink sink;
    rk_pe asker;
    bool has_failed;
    piece next;
} reply;

static void send_piece(reply *out) {
    out->has_failed |= !rk__inspect_relay_send(out->asker, RK_RELAY_ANSWER, &out->next,
                                               offsetof(piece, bytes) + out->next.size);
    out->next.size = 0;
}

static void add_bytes(reply *out, const void *bytes, size_t size) {
    for (size_t done = 0; done < size && !out->has_failed;) {
        size_t some = rk__min(size - done, PIECE_SIZE - out->next.size);
        memcpy(out->next.bytes + out->next.size, (const char *)bytes + done, some);
        done += some;
        if ((out->next.size += (uint32_t)some) == PIECE_SIZE)
            send_piece(out);
    }
}

static bool put_part(rk__part_sink *sink, uint32_t type, const void *bytes, size_t size) {
    reply *out = RK_CONTAINER_OF(sink, reply, sink);
    add_bytes(out, &(rk__part_head){type, (uint32_t)size}, sizeof(rk__part_head));
    add_bytes(out, bytes, size);
    return !out->has_failed;
}

static void give_answer(void *data, size_t size) {
    question asked;
    rk__part_read(&asked, sizeof asked, data, size);
    reply out = {{put_part}, asked.asker, .next.id = asked.id};
    const char *error = relay.gives_snapshots ? NULL : "it has no inspector";
    rk__pe_socket *cursor = NULL;
    for (rk_pe worker; !error && (worker = rk__workers_next(&cursor)) >= 0;)
        put_part(&out.sink, RK_PART_WORKER, &worker, sizeof worker);
    if (!error && rk__snapshot_take(&asked.request, &out.sink) == RK_NO_MEMORY)
        error = "it has no memory left for a snapshot";
    if (error)
        put_part(&out.sink, RK_PART_RELAY_ERROR, error, strlen(error));
    out.next.is_last = true;
    if (!out.has_failed)
        send_piece(&out);
}

/* Asking */

/* Adds bytes to an answer that is still awaited. With `error`, or `is_last`, it is over. */
static void hear(uint64_t id, const void *bytes, size_t size, bool is_last, const char *error) {
    rk__mutex_lock(&relay.mutex);
    for (rk__node *node = relay.rounds.first; node; node = node->next) {
        relay_round *round = RK_CONTAINER_OF(node, relay_round, node);
        answer *to =
            id - round->first_id < round->count ? &round->answers[id - round->first_id] : NULL;
        if (!to || to->is_over)
            continue;
        void *room = size > 0 ? rk__vector_push(&to->bytes, size) : NULL;
        if (room)
            memcpy(room, bytes, size);
        to->error = size > 0 && !room ? "there is no memory to relay its answer" : error;
        to->is_over = is_last || to->error;
        round->open -= to->is_over;
        round->pieces++;
    }
    rk__mutex_unlock(&relay.mutex);
}

static void ask(void *data, size_t size) {
    const question *asked = data;
    if (!rk__inspect_relay_send(asked->pe, RK_RELAY_ASK, asked, size))
        hear(asked->id, NULL, 0, true, "it has ended");
}

static void await_answers(rk__client *client, const relay_round *round) {
    int64_t heard_at = rk__os_now();
    for (size_t pieces = 0, open = round->count;
         open > 0 && rk__os_now() - heard_at < (int64_t)PATIENCE_S * RK_NS_PER_SECOND &&
         rk__client_wait(client, rk__os_now() + POLL_NS);) {
        rk__mutex_lock(&relay.mutex);
        heard_at = round->pieces > pieces ? rk__os_now() : heard_at;
        pieces = round->pieces;
        open = round->open;
        rk__mutex_unlock(&relay.mutex);
    }
}

/* The client would take these for the end of the whole answer, or for the start of another PE's. */
static bool is_the_relays_own(uint32_t type) {
    return type == RK_PART_END || type == RK_PART_ERROR || type == RK_PART_PE;
}

static void pass_on(rk__part_sink *sink, rk_pe pe, const answer *from) {
    const char *error = from->is_over ? from->error : "it does not answer";
    const char *bytes = from->bytes.items;
    sink->put(sink, RK_PART_PE, &pe, sizeof pe);
    if (error)
        sink->put(sink, RK_PART_RELAY_ERROR, error, strlen(error));
    rk__part_head head;
    for (size_t at = 0; !error && from->bytes.used - at >= sizeof head; at += head.size) {
        memcpy(&head, bytes + at, sizeof head);
        at += sizeof head;
        if (head.size > from->bytes.used - at || is_the_relays_own(head.type) ||
            !sink->put(sink, head.type, bytes + at, head.size))
            return;
    }
}

const char *rk__relay_snapshots(rk__client *client, const void *bytes, size_t size) {
    rk__relay_request request;
    rk__part_read(&request, sizeof request, bytes, size);
    if (request.count > RK_MOST_RELAYED)
        return "too many PEs are asked for at once";
    relay_round round = {.count = request.count, .open = request.count};
    rk__mutex_lock(&relay.mutex);
    round.first_id = relay.last_id + 1;
    relay.last_id += request.count;
    rk__list_append(&relay.rounds, &round.node);
    rk__mutex_unlock(&relay.mutex);
    for (size_t i = 0; i < request.count; i++) {
        question asked = {round.first_id + i, rk__own_pe, request.pes[i], request.snapshot};
        if (asked.pe < 0 || asked.pe >= RK_MAX_PES || !rk__errand_add(ask, &asked, sizeof asked))
            hear(asked.id, NULL, 0, true, "it cannot be asked");
    }
    await_answers(client, &round);
    rk__mutex_lock(&relay.mutex);
    rk__list_remove(&relay.rounds, &round.node);
    rk__mutex_unlock(&relay.mutex);
    for (size_t i = 0; i < request.count; i++) {
        pass_on(rk__client_sink(client), request.pes[i], &round.answers[i]);
        rk__vector_free(&round.answers[i].bytes);
    }
    return NULL;
}

/* Frames that arrive. One that finds no room among the errands is dropped, and goes unanswered. */

static rk_status take_frame(rk_pe from, const rk__frame *frame) {
    if (frame->word_count < HEAD_WORDS || frame->words[1] > RK_LARGEST_RELAYED ||
        frame->word_count != HEAD_WORDS + rk__words_for(frame->words[1]))
        return RK_INVALID;
    size_t size = frame->words[1];
    const void *bytes = frame->words + HEAD_WORDS;
    const piece *part = bytes;
    switch (frame->words[0] >> 8) {
    case RK_RELAY_ASK:
        if (size != sizeof(question) || ((const question *)bytes)->asker != from)
            return RK_INVALID;
        rk__errand_add(give_answer, bytes, size);
        return RK_OK;
    case RK_RELAY_ANSWER:
        if (size < offsetof(piece, bytes) || size - offsetof(piece, bytes) != part->size)
            return RK_INVALID;
        hear(part->id, part->bytes, part->size, part->is_last, NULL);
        return RK_OK;
    case RK_RELAY_PROBE:
        rk__errand_add(rk__probe_follow, bytes, size);
        return RK_OK;
    default:
        return RK_INVALID;
    }
}

void rk__inspect_relay_start(bool gives_snapshots) {
    relay.gives_snapshots = gives_snapshots;
    rk__on_inspect = take_frame;
}
