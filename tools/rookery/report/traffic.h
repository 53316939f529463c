/* traffic.h: messages between rows: totals of them all, and a sample with their times. */
#ifndef TOOL_REPORT_TRAFFIC_H
#define TOOL_REPORT_TRAFFIC_H

#include "report/rows.h"

/* Zeroed but for `arrow_limit`, it is empty. */
typedef struct {
    size_t arrow_limit;
    uint64_t sends;
    unsigned halvings;   /* one message in 2^halvings has an arrow */
    rk__vector flows;    /* totals for pairs of rows */
    rk__vector arrows;   /* about in the order sent */
    rk__table by_pair;   /* to an index of `flows`, plus one */
    rk__table in_flight; /* to an index of `arrows`, plus one */
    rk__table puts;      /* from a transfer that is yet to be taken, to its place in `pending` */
    rk__vector pending, vacant;
} message_traffic;

/* Adds to the totals alone. */
void traffic_count(message_traffic *traffic, const page_row *from, const page_row *to,
                   uint64_t bytes);

void traffic_send(message_traffic *traffic, const log_event *send, const page_row *from,
                  const page_row *to);
void traffic_receive(message_traffic *traffic, const log_event *receive);

/* What passes through a placeholder or a stream counts as a message once it is taken, since only
 * then is its receiver known. */
void traffic_put(message_traffic *traffic, const log_event *put, const page_row *from);
void traffic_take(message_traffic *traffic, const log_event *take, const page_row *to);

/* Flat JSON arrays. For each flow: two rows, messages and bytes. For each arrow: two rows, the time
 * since the arrow before it was sent, and the time until it was received, or -1. */
void traffic_write_flows(const message_traffic *traffic, output *out);
void traffic_write_arrows(const message_traffic *traffic, output *out);

void traffic_free(message_traffic *traffic);

#endif
