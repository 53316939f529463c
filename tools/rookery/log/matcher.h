/* matcher.h: pairs each receive with its send, and each signal_take with its signal_put. */
#ifndef TOOL_LOG_MATCHER_H
#define TOOL_LOG_MATCHER_H

#include "log/event.h"
#include "util/table.h"

/* Zeroed, it is empty. What is never received or taken is forgotten past a bound. */
typedef struct {
    rk__table in_flight; /* from a hash of receiver and id, to the message's number */
    uint64_t messages;
    rk__table
        ports; /* from a hash of node and port, to puts << 32 | takes; only while they differ */
} message_matcher;

/* Replaces the id of a send or a receive by its number. Ignores other events, as does the next. */
void match_message(message_matcher *matcher, log_event *event);

/* Sets `transfer` in a put or a take. `own_pe` is what the event's log calls its own PE. */
void match_transfer(message_matcher *matcher, log_event *event, uint32_t own_pe);

void matcher_clear(message_matcher *matcher);

#endif
