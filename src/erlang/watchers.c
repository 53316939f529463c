/* watchers.c: a watcher is attached to its process, and is freed by whoever detaches it. */
#include "erlang/watchers.h"

#include "memory/pool.h"
#include "platform/lock.h"
#include "process/lifecycle/cleanup.h"
#include "process/mailbox/inbox.h"
#include "process/signal/signal.h"
#include "term/core/atom.h"
#include "util/table.h"

typedef struct watcher {
    struct watcher *next_of_pid; /* see rk__table_chain */
    rk__attachment attachment;
    rk__node in_list;
    rk_term pid, node;
} watcher;

static RK_MUTEX(RK_RANK_ERLANG_WATCHERS) mutex;
static rk__list watchers; /* in the order in which they are told */
static rk__table by_pid;

static void drop(watcher *entry) {
    rk__list_remove(&watchers, &entry->in_list);
    rk__table_unchain(&by_pid, entry->pid.bits, entry);
    if (by_pid.count == 0)
        rk__table_clear(&by_pid);
    rk__pool_free(entry, sizeof *entry);
}

static void end_with_process(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)self;
    (void)reason;
    rk__mutex_lock(&mutex);
    drop(RK_CONTAINER_OF(attachment, watcher, attachment));
    rk__mutex_unlock(&mutex);
}

static void withdraw(watcher *entry) {
    if (rk__detach_from(entry->pid, &entry->attachment))
        drop(entry);
}

static watcher *find(rk_term pid, rk_term node) {
    watcher *entry = (watcher *)rk__table_value(&by_pid, pid.bits);
    while (entry && !rk__same(entry->node, node))
        entry = entry->next_of_pid;
    return entry;
}

static bool add(rk_term pid, rk_term node) {
    watcher *entry = rk__pool_alloc(sizeof *entry);
    if (!entry)
        return false;
    *entry = (watcher){.attachment.end = end_with_process, .pid = pid, .node = node};
    if (!rk__table_chain(&by_pid, pid.bits, entry)) {
        rk__pool_free(entry, sizeof *entry);
        return false;
    }
    rk__list_append(&watchers, &entry->in_list);
    rk_status status = rk__attach_to(pid, &entry->attachment);
    if (status != RK_OK)
        drop(entry);
    return status != RK_NO_MEMORY;
}

bool rk__watchers_add(rk_term pid, rk_term node) {
    rk__mutex_lock(&mutex);
    bool added = find(pid, node) || add(pid, node);
    rk__mutex_unlock(&mutex);
    return added;
}

void rk__watchers_remove(rk_term pid, rk_term node) {
    rk__mutex_lock(&mutex);
    watcher *entry = find(pid, node);
    if (entry)
        withdraw(entry);
    rk__mutex_unlock(&mutex);
}

/* Tells those who watch every node if `general`, and those who watch this one if `particular`. */
static void tell(rk_term news, rk_term node, bool general, bool particular) {
    rk__mutex_lock(&mutex);
    for (rk__node *at = watchers.first, *next; at; at = next) {
        next = at->next;
        watcher *entry = RK_CONTAINER_OF(at, watcher, in_list);
        bool is_general = rk__is_none(entry->node);
        if (is_general ? !general : !particular || !rk__same(entry->node, node))
            continue;
        rk__post_surely(entry->pid, RK_LOCAL_TUPLE(2, news, node));
        if (!is_general)
            withdraw(entry);
    }
    rk__mutex_unlock(&mutex);
}

void rk__watchers_tell_up(rk_term node) {
    tell(RK_ATOM(nodeup), node, true, false);
}

void rk__watchers_tell_down(rk_term node, bool was_up) {
    tell(RK_ATOM(nodedown), node, was_up, true);
}
