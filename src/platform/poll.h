/* poll.h: asking the operating system which descriptors are ready. Any thread may call. */
#ifndef RK_PLATFORM_POLL_H
#define RK_PLATFORM_POLL_H

#include "platform/compiler.h"

enum {
    RK_POLL_IN = 1,
    RK_POLL_OUT = 2,
    /* Only reported: a hang-up, an error or urgent data. From then on a short read does not prove
     * that nothing is left. */
    RK_POLL_ODD = 4,
    /* Only asked for: one report, for as long as it is ready. Otherwise there is one each time that
     * it becomes so. */
    RK_POLL_ONCE = 8,
    /* Only asked for: a report from every wait, for as long as the descriptor is ready. */
    RK_POLL_LEVEL = 16
};

#define RK_POLL_BATCH 64

typedef struct {
    int fd, wake_event;
} rk__poll_set;

typedef struct {
    size_t count;
    struct {
        uint64_t token;
        unsigned events;
    } ready[RK_POLL_BATCH];
} rk__poll_batch;

/* Those that return an int give zero or an errno. */

int rk__poll_open(rk__poll_set *set);
void rk__poll_close(const rk__poll_set *set);

/* `token` is not zero. After either, a descriptor that is ready already is reported. */
int rk__poll_add(const rk__poll_set *set, int fd, unsigned events, uint64_t token);
int rk__poll_change(const rk__poll_set *set, int fd, unsigned events, uint64_t token);
void rk__poll_remove(const rk__poll_set *set, int fd);

/* Takes what is ready now. */
void rk__poll_look(const rk__poll_set *set, rk__poll_batch *batch);

/* Waits for that, for a ring or until `deadline`. May return early. One thread at a time. */
void rk__poll_wait(const rk__poll_set *set, rk__poll_batch *batch, int64_t deadline);

/* Ends the present wait, or else the next. */
void rk__poll_ring(const rk__poll_set *set);

/* Stores which of `events` one descriptor has now. */
int rk__poll_one(int fd, unsigned events, unsigned *ready);

/* An event descriptor is a descriptor that is readable from a ring until it is cleared. Opening
 * returns -1 and sets errno if it fails. A signal handler may ring. */
int rk__event_fd_open(void);
void rk__event_fd_set(int wake_event);
void rk__event_fd_clear(int wake_event);

#endif
