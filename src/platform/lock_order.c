/* lock_order.c: which locks each thread holds, in the checked variety; and which threads serve. */
#include "platform/lock_order.h"

#include <stdio.h>

enum {
    DEEPEST = 16
};

/* No lock is held across a switch of processes, and no function here can make one. So a plain
 * thread-local variable is safe, as long as these are not inlined into functions that do. */
static __thread struct {
    struct {
        const void *lock;
        rk__rank rank;
    } held[DEEPEST];
    size_t count;
    const char *service; /* the thread's name, if it is a service thread */
} thread;

static const char *name_of(rk__rank rank) {
#define NAME(name) #name,
    static const char *const names[] = {"NONE", RK_LOCK_RANKS(NAME)};
#undef NAME
    return names[rank];
}

static RK_COLD void refuse(const char *work, const char *relation, const char *name) {
    char what[128];
    (void)snprintf(what, sizeof what, "%s %s %s", work, relation, name);
    thread.count = 0; /* the fault handler takes locks of its own */
    thread.service = NULL;
    rk__panic(__FILE__, __LINE__, what);
}

/* A thread may hold two locks of these ranks: the records of two processes, which are locked in the
 * order of their addresses, and a listener followed by a socket that it has accepted. */
static bool nests(rk__rank rank) {
    return rank == RK_RANK_PROCESS || rank == RK_RANK_SOCKET;
}

RK_NOINLINE void rk__order_check(rk__rank rank) {
    for (size_t i = 0; i < thread.count; i++)
        if (thread.held[i].rank > rank || (thread.held[i].rank == rank && !nests(rank)))
            refuse(name_of(rank), "is locked under", name_of(thread.held[i].rank));
}

RK_NOINLINE void rk__order_push(const void *lock, rk__rank rank) {
    RK_REQUIRE(thread.count < DEEPEST);
    thread.held[thread.count].lock = lock;
    thread.held[thread.count].rank = rank;
    thread.count++;
}

RK_NOINLINE void rk__order_pop(const void *lock) {
    size_t i = 0;
    while (i < thread.count && thread.held[i].lock != lock)
        i++;
    RK_REQUIRE(i < thread.count);
    thread.held[i] = thread.held[--thread.count];
}

RK_NOINLINE void rk__order_check_unlocked(const char *work, bool foreign) {
    if (thread.count > 0)
        refuse(work, "under the lock", name_of(thread.held[0].rank));
    if (foreign && thread.service)
        refuse(work, "on the thread", thread.service);
}

void rk__become_service_thread(const char *name) {
    thread.service = name;
}

RK_NOINLINE bool rk__on_service_thread(void) {
    return thread.service != NULL;
}
