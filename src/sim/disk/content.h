/* content.h: the bytes of a simulated file: what a read sees, what the disk holds, and the writes
 * that lie between the two. */
#ifndef RK_SIM_DISK_CONTENT_H
#define RK_SIM_DISK_CONTENT_H

#include "sim/host.h"

#define RK_SIM_PAGE 4096

/* As Linux does, the kernel writes a change out by itself once it is this old. */
#define RK_WRITE_BACK_NS (30 * RK_SECOND)

/* The kernel also writes the oldest changes out, before it takes another, while those of one file
 * or of one volume's names hold more memory than this. */
#define RK_DIRTY_LIMIT ((uint64_t)64 << 20)

/* Bytes in pages, so that a hole costs nothing. Zeroed, it is empty. */
typedef struct {
    rk__table pages; /* by number, plus one */
    uint64_t size;
} rk__image;

/* Zeroed, it is empty. */
typedef struct {
    rk__image cached, stored;
    rk__list unsynced; /* oldest first */
    uint64_t dirty;    /* the bytes of memory that `unsynced` holds */
    uint64_t changes;  /* how many there have ever been */
    bool may_differ;   /* `cached` from `stored`, even with nothing unsynced */
} rk__content;

/* Returns how many bytes it has read. */
size_t rk__content_read(const rk__content *content, uint64_t offset, uint8_t *bytes, size_t size);

/* How many of `size` bytes at `offset` can be written with at most `room` new pages. */
size_t rk__content_fit(const rk__content *content, uint64_t offset, size_t size, uint64_t room);

void rk__content_write(rk__content *content, uint64_t offset, const uint8_t *bytes, size_t size);
void rk__content_truncate(rk__content *content, uint64_t size);

/* Stores the first `changes` changes; or, if the sync `fails`, leaves them in the cache only. */
void rk__content_sync(rk__content *content, uint64_t changes, bool fails);

/* Loses or tears what is not synced, as the seed chooses, and empties the cache. */
void rk__content_crash(rk__content *content, const rk__host *host);

void rk__content_free(rk__content *content);

#endif
