/* byte_queue.c: see byte_queue.h. */
#include "telemetry/byte_queue.h"

#include "platform/os.h"

#include <errno.h>
#include <string.h>

bool rk__byte_queue_open(rk__byte_queue *backlog) {
    *backlog = (rk__byte_queue){.bytes = rk__os_map(RK_BYTE_QUEUE_SIZE, 0)};
    return backlog->bytes != NULL;
}

void rk__byte_queue_close(rk__byte_queue *backlog) {
    if (backlog->bytes)
        rk__os_unmap(backlog->bytes, RK_BYTE_QUEUE_SIZE);
    *backlog = (rk__byte_queue){0};
}

void rk__byte_queue_add(rk__byte_queue *backlog, const void *bytes, size_t size) {
    size_t end = (backlog->start + backlog->used) % RK_BYTE_QUEUE_SIZE;
    size_t first = rk__min(size, RK_BYTE_QUEUE_SIZE - end);
    memcpy(backlog->bytes + end, bytes, first);
    memcpy(backlog->bytes, (const char *)bytes + first, size - first);
    backlog->used += size;
}

bool rk__byte_queue_push(rk__byte_queue *backlog, int fd,
                         ssize_t (*put)(int, const void *, size_t)) {
    while (backlog->used > 0) {
        ssize_t sent = put(fd, backlog->bytes + backlog->start,
                           rk__min(backlog->used, RK_BYTE_QUEUE_SIZE - backlog->start));
        if (sent < 0 && errno != EPIPE && errno != ECONNRESET)
            return true;
        if (sent < 0) {
            backlog->start = backlog->used = 0;
            return false;
        }
        backlog->start = (backlog->start + (size_t)sent) % RK_BYTE_QUEUE_SIZE;
        backlog->used -= (size_t)sent;
    }
    backlog->start = 0; /* so that a reader which keeps up touches few pages */
    return true;
}
