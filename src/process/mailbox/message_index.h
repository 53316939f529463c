/* message_index.h: finds the messages of an inner queue that have a key, without a scan.
 *
 * An index covers the queue from its start to some message, and is extended when it is asked. So
 * each message is looked at once. Zeroed, an index is empty.
 */
#ifndef RK_PROCESS_MAILBOX_MESSAGE_INDEX_H
#define RK_PROCESS_MAILBOX_MESSAGE_INDEX_H

#include "process/mailbox/receive.h"
#include "util/table.h"

typedef struct {
    rk__table by_key;     /* to the oldest entry with that key */
    rk__table by_message; /* to its entry */
    rk__message *last;    /* the last message that is covered, or null */
} rk__message_index;

/* The message just before the oldest that has `key`; or else the last up to which there is known to
 * be none. Null stands for the start of the queue. An index is always given the same `key_of`. */
rk__message *rk__message_index_find(rk_proc *self, rk__message_index *index,
                                    rk__message_key *key_of, uint64_t key);

/* Says that `message`, which followed `before`, has left the queue. Its `next` is unchanged. */
void rk__message_index_forget(rk__message_index *index, const rk__message *message,
                              rk__message *before);

/* Frees the entries. */
void rk__message_index_clear(rk__message_index *index);

#endif
