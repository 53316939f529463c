/* host.c: see host.h. */
#include "process/host.h"

#include "process/label.h"
#include "process/log/log.h"
#include "rookery/term.h"
#include "rookery/text.h"
#include "sched/choices.h"
#include "term/core/data.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Relaxed: a name is read only by way of a process on its host, under that process's lock. */
static _Atomic(const char *) names[RK_MOST_HOSTS];
static _Atomic unsigned escapes; /* a bit for each that has been reported; relaxed likewise */

bool rk__join_life(rk_proc *proc, uint32_t life) {
    rk__extras *extras = life ? rk__extras_of(proc) : NULL;
    if (extras)
        extras->life = life;
    return extras || life == 0;
}

rk_term rk__key_in_life(uint32_t life, rk_term name, bool make) {
    char text[48];
    size_t size = (size_t)snprintf(text, sizeof text, "$life %" PRIu32 " %" PRIu64, life,
                                   (uint64_t)rk__payload(name));
    rk_term key = rk_existing_atom(text, size);
    return rk__is_none(key) && make && rk_try_atom(text, size, &key) != RK_OK ? RK_NONE : key;
}

void rk__name_host(uint32_t index, const char *name) {
    atomic_store_explicit(&names[index], name, memory_order_relaxed);
}

void rk__forget_hosts(void) {
    rk__name_host(0, NULL);
    atomic_store_explicit(&escapes, 0, memory_order_relaxed);
}

bool rk__has_hosts(void) {
    return atomic_load_explicit(&names[0], memory_order_relaxed) != NULL;
}

/* The index of the host of `pid`, or zero. */
static uint32_t host_of(rk_term pid) {
    uint64_t state;
    rk_proc *proc = rk__has_hosts() && rk__is_local_pid(pid) ? rk__lock_pid(pid, &state) : NULL;
    if (!proc)
        return 0;
    uint32_t life = rk__life_of(proc);
    rk__unlock(proc, state);
    return life % RK_MOST_HOSTS;
}

const char *rk__host_name_of(rk_term pid) {
    uint32_t host = host_of(pid);
    return host ? atomic_load_explicit(&names[host], memory_order_relaxed) : NULL;
}

void rk__add_host_name(rk_term pid, char *label, size_t size) {
    const char *host = rk__host_name_of(pid);
    size_t length = strlen(label);
    if (host)
        (void)snprintf(label + length, size - length, " on %s", host);
}

void rk__remark_on(const char *prefix, rk_term pid) {
    if (!rk__choices_are_noted())
        return;
    char number[40], label[2 * RK_LABEL_SIZE];
    rk_format(number, sizeof number, pid);
    rk__describe(pid, true, label);
    rk__add_host_name(pid, label, sizeof label);
    rk__journal("remark %s%s %s", prefix, number, label);
}

void rk__journal_failure(rk_term reason) {
    if (rk__boxed_is(reason, RK_BOX_TUPLE) && rk__field_count(reason) > 0)
        reason = rk__field(reason, 0);
    if (rk_is_atom(reason))
        rk__journal("failure %s", rk_atom_name(reason));
}

void rk__note_escape(rk__escape escape) {
    static const char *const what[] = {
        [RK_ESCAPE_SOCKET] = "it uses a real socket",
        [RK_ESCAPE_DESCRIPTOR] = "it uses a real descriptor",
        [RK_ESCAPE_FILE] = "it writes a real file",
        [RK_ESCAPE_OS_SIGNAL] = "it subscribes to an OS signal",
        [RK_ESCAPE_SUBPROCESS] = "it starts another OS process",
        [RK_ESCAPE_THREAD] = "a thread attaches to the runtime",
        [RK_ESCAPE_SHORTCUT] = "one host signals another's process directly, past the network"};
    unsigned bit = 1U << escape;
    if (RK_LIKELY(!rk__is_seeded) ||
        atomic_fetch_or_explicit(&escapes, bit, memory_order_relaxed) & bit)
        return;
    const rk__task *task = rk__running_task();
    rk__journal("escape %s", what[escape]);
    rk__logf(RK_LOG_WARNING, task ? rk__term(task->id) : RK_NONE,
             "the run escapes the simulation: %s, which the seed does not control", what[escape]);
}

void rk__check_same_host(rk_term receiver) {
    uint32_t own = rk__running_life() % RK_MOST_HOSTS, other = own ? host_of(receiver) : 0;
    if (other && other != own)
        rk__note_escape(RK_ESCAPE_SHORTCUT);
}
