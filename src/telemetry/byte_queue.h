/* byte_queue.h: the bytes that a slow reader of a socket or a pipe has yet to take. Its user's lock
 * guards it. Zeroed, it is closed. */
#ifndef RK_TELEMETRY_BYTE_QUEUE_H
#define RK_TELEMETRY_BYTE_QUEUE_H

#include "platform/compiler.h"

#include <sys/types.h>

#define RK_BYTE_QUEUE_SIZE ((size_t)8 << 20)

typedef struct {
    char *bytes; /* a ring; null while it is closed */
    size_t start, used;
} rk__byte_queue;

/* False if memory has run out. */
bool rk__byte_queue_open(rk__byte_queue *backlog);
void rk__byte_queue_close(rk__byte_queue *backlog);

/* The caller has made sure that there is room. */
void rk__byte_queue_add(rk__byte_queue *backlog, const void *bytes, size_t size);

/* Passes as much to the non-blocking `fd` as `put` takes. False, with errno, if the reader has
 * gone; the backlog is then emptied. */
bool rk__byte_queue_push(rk__byte_queue *backlog, int fd,
                         ssize_t (*put)(int, const void *, size_t));

#endif
