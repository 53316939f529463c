/* traffic.c: counts messages by pair of rows, and samples them evenly over a run of any length. */
#include "report/traffic.h"

#include "support.h"
#include "util/hash.h"

#include <inttypes.h>

enum {
    /* Past this many pairs, new ones count for their groups; past twice as many, for their nodes.
     */
    MAX_FLOWS = 10000,
    MAX_PENDING = 1 << 20
};

typedef struct {
    const page_row *from;
    int64_t time;
    uint64_t bytes;
} pending_put;

typedef struct {
    uint32_t from, to;
    uint64_t messages, bytes;
} flow_total;

typedef struct {
    uint32_t from, to;
    int64_t sent, delay;
    uint64_t message; /* its key in `in_flight` */
    uint64_t lot;     /* random; the lower, the more halvings it outlasts */
} arrow;

static uint64_t message_key(log_pid receiver, uint64_t id) {
    return rk__hash_word(rk__hash_word(0, receiver), id) << 1 | 1;
}

static flow_total *find_flow(message_traffic *traffic, const page_row *from, const page_row *to) {
    for (size_t limit = MAX_FLOWS;; limit += MAX_FLOWS) {
        uint64_t key = pair_key(from->index, to->index);
        uint64_t place = table_get(&traffic->by_pair, key);
        if (place)
            return &VECTOR_ITEMS(&traffic->flows, flow_total)[place - 1];
        if (traffic->by_pair.count < limit || (!from->parent && !to->parent)) {
            *table_slot(&traffic->by_pair, key) = VECTOR_COUNT(&traffic->flows, flow_total) + 1;
            flow_total *added = VECTOR_PUSH(&traffic->flows, flow_total);
            *added = (flow_total){.from = from->index, .to = to->index};
            return added;
        }
        from = from->parent ? from->parent : from;
        to = to->parent ? to->parent : to;
    }
}

void traffic_count(message_traffic *traffic, const page_row *from, const page_row *to,
                   uint64_t bytes) {
    flow_total *flow = find_flow(traffic, from, to);
    flow->messages++;
    flow->bytes += bytes;
}

/* By lot, since taking every nth message would show only one half of a dialogue. */
static bool is_drawn(const message_traffic *traffic, uint64_t lot) {
    return lot <= UINT64_MAX >> traffic->halvings;
}

static void halve_arrows(message_traffic *traffic) {
    arrow *arrows = VECTOR_ITEMS(&traffic->arrows, arrow);
    size_t kept = 0;
    traffic->halvings++;
    rk__table_clear(&traffic->in_flight);
    for (size_t i = 0; i < VECTOR_COUNT(&traffic->arrows, arrow); i++) {
        if (!is_drawn(traffic, arrows[i].lot))
            continue;
        arrows[kept++] = arrows[i];
        if (arrows[i].delay < 0)
            *table_slot(&traffic->in_flight, arrows[i].message) = kept;
    }
    traffic->arrows.used = kept * sizeof(arrow);
}

static void offer_arrow(message_traffic *traffic, arrow offered) {
    offered.lot = rk__hash_word(0, ++traffic->sends);
    if (!is_drawn(traffic, offered.lot))
        return;
    *VECTOR_PUSH(&traffic->arrows, arrow) = offered;
    if (offered.delay < 0)
        *table_slot(&traffic->in_flight, offered.message) = VECTOR_COUNT(&traffic->arrows, arrow);
    if (VECTOR_COUNT(&traffic->arrows, arrow) > traffic->arrow_limit)
        halve_arrows(traffic);
}

void traffic_send(message_traffic *traffic, const log_event *send, const page_row *from,
                  const page_row *to) {
    traffic_count(traffic, from, to, send->signal_send.bytes);
    offer_arrow(traffic, (arrow){from->index, to->index, send->time, .delay = -1,
                                 message_key(send->signal_send.receiver, send->signal_send.id)});
}

void traffic_put(message_traffic *traffic, const log_event *put, const page_row *from) {
    if (traffic->puts.count >= MAX_PENDING) { /* most are values that nobody will take */
        rk__table_clear(&traffic->puts);
        traffic->pending.used = traffic->vacant.used = 0;
    }
    uint64_t *place = table_slot(&traffic->puts, put->transfer);
    if (*place == 0) {
        const uint64_t *vacant = rk__vector_pop(&traffic->vacant, sizeof *vacant);
        *place = vacant ? *vacant : VECTOR_COUNT(&traffic->pending, pending_put) + 1;
    }
    *VECTOR_AT(&traffic->pending, pending_put, *place - 1) =
        (pending_put){from, put->time, put->signal_put.bytes};
}

void traffic_take(message_traffic *traffic, const log_event *take, const page_row *to) {
    rk__entry *entry = take->transfer ? rk__table_find(&traffic->puts, take->transfer) : NULL;
    if (!entry)
        return;
    pending_put put = VECTOR_ITEMS(&traffic->pending, pending_put)[entry->value - 1];
    *VECTOR_PUSH(&traffic->vacant, uint64_t) = entry->value;
    rk__table_remove(&traffic->puts, entry);
    traffic_count(traffic, put.from, to, put.bytes);
    offer_arrow(traffic,
                (arrow){put.from->index, to->index, put.time, .delay = take->time - put.time});
}

void traffic_receive(message_traffic *traffic, const log_event *receive) {
    rk__entry *entry =
        rk__table_find(&traffic->in_flight, message_key(receive->pid, receive->signal_receive.id));
    if (!entry)
        return;
    arrow *arrived = &VECTOR_ITEMS(&traffic->arrows, arrow)[entry->value - 1];
    arrived->delay = receive->time - arrived->sent;
    rk__table_remove(&traffic->in_flight, entry);
}

void traffic_write_flows(const message_traffic *traffic, output *out) {
    put_char(out, '[');
    for (size_t i = 0; i < VECTOR_COUNT(&traffic->flows, flow_total); i++) {
        const flow_total *item = &VECTOR_ITEMS(&traffic->flows, flow_total)[i];
        put_format(out, "%s%u,%u,%" PRIu64 ",%" PRIu64, i ? "," : "", item->from, item->to,
                   item->messages, item->bytes);
    }
    put_char(out, ']');
}

void traffic_write_arrows(const message_traffic *traffic, output *out) {
    int64_t before = 0;
    put_char(out, '[');
    for (size_t i = 0; i < VECTOR_COUNT(&traffic->arrows, arrow); i++) {
        const arrow *item = &VECTOR_ITEMS(&traffic->arrows, arrow)[i];
        put_format(out, "%s%u,%u,%" PRId64 ",%" PRId64, i ? "," : "", item->from, item->to,
                   item->sent - before, item->delay);
        before = item->sent;
    }
    put_char(out, ']');
}

void traffic_free(message_traffic *traffic) {
    rk__vector_free(&traffic->flows);
    rk__vector_free(&traffic->arrows);
    rk__vector_free(&traffic->pending);
    rk__vector_free(&traffic->vacant);
    rk__table_clear(&traffic->puts);
    rk__table_clear(&traffic->by_pair);
    rk__table_clear(&traffic->in_flight);
}
