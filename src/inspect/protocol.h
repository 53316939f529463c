/* protocol.h: what passes between the inspector and the `rookery` command.
 *
 * Each PE listens on an abstract Unix socket, whose name says which program and PE it is. Both
 * directions carry parts: a head, and then `size` bytes in the machine's own layout. The inspector
 * begins with a HELLO, or with an ERROR if it refuses the client. The client then sends requests,
 * one at a time, and each is answered by any number of parts and an END, or by an ERROR.
 *
 * A command may be older or newer than the program. So types keep their numbers, a struct grows
 * only at its end, and a reader skips unknown types and takes missing fields as zero.
 * Design: docs/design/inspection.md
 */
#ifndef RK_INSPECT_PROTOCOL_H
#define RK_INSPECT_PROTOCOL_H

#include "platform/compiler.h"
#include "util/vector.h"

#include <inttypes.h>
#include <string.h>

/* After the leading NUL: the program's id, the PE, its OS process, and a number that nobody can
 * guess, so that nobody can take the name first. */
#define RK_INSPECTOR_NAME "rookery/%" PRIx64 "/%" PRId32 "/%" PRId32 "/%" PRIx64

enum {
    RK_LARGEST_REQUEST = 4096,
    RK_LARGEST_PART = 1 << 24
};

typedef struct {
    uint32_t type, size;
} rk__part_head;

enum {
    RK_PART_HELLO = 1, /* an rk__hello */
    RK_PART_END = 2,
    RK_PART_ERROR = 3, /* text, with no NUL */

    /* Empty. Unless an ERROR answers it, the connection then carries telemetry as a tether does. */
    RK_REQUEST_TETHER = 64,

    /* In the answer to RK_REQUEST_RELAY. */
    RK_PART_PE = 4,          /* an int32_t: the parts that follow are of this PE */
    RK_PART_WORKER = 5,      /* an int32_t: a PE that it has started */
    RK_PART_RELAY_ERROR = 6, /* text: why it has no snapshot */

    RK_REQUEST_RELAY = 15,   /* an rk__relay_request */
    RK_REQUEST_SNAPSHOT = 16 /* an rk__snapshot_request; its answer has the parts of snapshot.h */
};

typedef struct {
    uint64_t program; /* the same on all its PEs */
    int32_t pe;
    int32_t pe_count; /* of those that were launched together; workers come after them */
    char name[64];
} rk__hello;

/* Where parts go. `put` returns false if no more are wanted. */
typedef struct rk__part_sink {
    bool (*put)(struct rk__part_sink *sink, uint32_t type, const void *bytes, size_t size);
} rk__part_sink;

/* Fills the struct at `to` from a part that may be shorter or longer. */
static inline void rk__part_read(void *to, size_t to_size, const void *bytes, size_t size) {
    memset(to, 0, to_size);
    if (size > 0)
        memcpy(to, bytes, rk__min(to_size, size));
}

/* Runs the statement that follows for each `const type *item` of a vector. */
#define RK_FOR_EACH_IN(type, item, vector)                                                         \
    for (const type *item = (vector)->items;                                                       \
         item && (const char *)item < (const char *)(vector)->items + (vector)->used; item++)

#endif
