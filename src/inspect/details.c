/* details.c: the messages, timers, links, monitors and children of one process.
 *
 * Each is copied while the process is locked, a bounded number at a time, and put afterwards.
 */
#include "behaviour/server.h"
#include "behaviour/supervisor.h"
#include "inspect/writer.h"
#include "process/label.h"
#include "process/mailbox/inbox.h"
#include "process/signal/link_set.h"
#include "process/signal/signal.h"
#include "process/timer/timers.h"
#include "rookery/text.h"

enum {
    MOST_TERMS = 32, /* messages, or timers, that are turned into text under the lock */
    TERM_TEXT_SIZE = 400,
    LINKS_AT_ONCE = 128,
    MOST_CHILDREN = 64
};

typedef struct {
    size_t count;
    struct {
        rk__snapshot_detail part;
        char text[TERM_TEXT_SIZE];
    } items[MOST_TERMS];
} term_list;

static void put_omitted(rk__snapshot_writer *out, rk__detail_kind kind, uint64_t count) {
    if (count > 0)
        rk__snapshot_put(out, RK_PART_DETAIL, &(rk__snapshot_detail){kind, .omitted = count},
                         sizeof(rk__snapshot_detail));
}

/* Messages and timers */

static void add_term(term_list *list, rk_term term, rk__snapshot_detail part) {
    list->items[list->count].part = part;
    rk_format(list->items[list->count++].text, TERM_TEXT_SIZE, term);
}

static void add_message(rk_term message, void *list) {
    add_term(list, message, (rk__snapshot_detail){RK_DETAIL_MESSAGE});
}

static void add_timer(const rk__pending_timer *timer, void *list) {
    add_term(list, timer->message,
             (rk__snapshot_detail){RK_DETAIL_TIMER,
                                   .due = rk_remaining((rk_time){timer->due, RK_TIME_DEADLINE}),
                                   .period = timer->period});
}

static void put_terms(rk__snapshot_writer *out, term_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        list->items[i].part.text = rk__snapshot_intern(out, list->items[i].text);
        rk__snapshot_put(out, RK_PART_DETAIL, &list->items[i].part, sizeof list->items[i].part);
    }
    list->count = 0;
}

static void put_messages(rk__snapshot_writer *out, rk_term pid, size_t most, term_list *list) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (!proc)
        return;
    size_t hidden = state & RK_WAITING ? 0 : rk__inner_length(proc);
    size_t passed = hidden + rk__inbox_visit(proc, state, most, add_message, list);
    size_t length = rk__inbox_length(proc);
    rk__unlock(proc, state);
    put_omitted(out, RK_DETAIL_MESSAGE, hidden);
    put_terms(out, list);
    put_omitted(out, RK_DETAIL_MESSAGE, length - rk__min(length, passed));
}

static void put_timers(rk__snapshot_writer *out, rk_term pid, size_t most, term_list *list) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (!proc)
        return;
    bool has_more = rk__timers_visit(proc, most, add_timer, list);
    rk__unlock(proc, state);
    put_terms(out, list);
    put_omitted(out, RK_DETAIL_TIMER, has_more ? RK_UNCOUNTED : 0);
}

/* Links and monitors */

typedef struct {
    rk__detail_kind kind;
    rk__named_target other;
} tie;

/* False for an entry that is the runtime's own business. */
static bool read_tie(const rk__entry *entry, tie *found) {
    if (rk__is_immediate(rk__term(entry->key)))
        *found = (tie){RK_DETAIL_LINK, {.pid = rk__term(entry->key)}};
    else if ((uint8_t)entry->key == RK_LINK_KIND_MONITOR)
        *found = (tie){RK_DETAIL_MONITOR, rk__monitor_target(entry->value)};
    else if ((uint8_t)entry->key == RK_LINK_KIND_WATCHER)
        *found = (tie){RK_DETAIL_WATCHER, {.pid = rk__term(entry->value)}};
    else
        return false;
    return true;
}

static void put_tie(rk__snapshot_writer *out, const tie *found) {
    const rk__named_target *other = &found->other;
    rk__snapshot_detail part = {found->kind, .pid = rk__global_pid_of(other->pid)};
    char text[TERM_TEXT_SIZE];
    if (part.pid.bits)
        rk__describe(other->pid, true, text);
    else
        rk_format(text, sizeof text,
                  rk__is_none(other->pid) ? RK_LOCAL_TUPLE(2, other->name, other->node)
                                          : other->pid);
    part.text = rk__snapshot_intern(out, text);
    rk__snapshot_put(out, RK_PART_DETAIL, &part, sizeof part);
}

/* A set that changes between two batches may show an entry twice, or not at all. */
static void put_ties(rk__snapshot_writer *out, rk_term pid, size_t most) {
    uint64_t counts[RK_DETAIL_KIND_COUNT] = {0}, state;
    bool has_more = true;
    rk_proc *proc;
    for (size_t at = 0; has_more && out->status == RK_OK && (proc = rk__lock_pid(pid, &state));) {
        tie batch[LINKS_AT_ONCE + 1];
        size_t count = at == 0 && read_tie(&(rk__entry){.key = proc->link.bits}, batch);
        for (size_t end = rk__min(at + LINKS_AT_ONCE, proc->links.capacity); at < end; at++)
            count += read_tie(&proc->links.entries[at], &batch[count]);
        has_more = at < proc->links.capacity;
        rk__unlock(proc, state);
        for (size_t i = 0; i < count; i++)
            if (counts[batch[i].kind]++ < most)
                put_tie(out, &batch[i]);
    }
    for (rk__detail_kind kind = RK_DETAIL_LINK; kind <= RK_DETAIL_WATCHER; kind++)
        put_omitted(out, kind, counts[kind] - rk__min(counts[kind], most));
}

/* Children */

typedef struct {
    rk__snapshot_child part;
    char id[RK_LABEL_SIZE];
} found_child;

/* A supervisor's list is whole between messages. Dynamic children have no ids. */
static size_t read_children(rk_proc *proc, uint64_t state, found_child *found) {
    if (!(state & RK_WAITING) || !proc->parked || !proc->serves)
        return 0;
    const rk__supervision *supervision = rk__server_state(proc);
    rk__node *node = supervision->children.pattern ? NULL : supervision->children.list.first;
    size_t count = 0;
    for (; node && count < MOST_CHILDREN; node = node->next, count++) {
        const rk__child *child = rk__child_at(node);
        found[count].part = (rk__snapshot_child){
            rk__pid_in(state).bits, child->state == RK_CHILD_RUNNING ? child->key.bits : 0,
            .is_restarting = rk__child_is_restarting(child)};
        rk_format(found[count].id, sizeof found[count].id, child->id);
    }
    return count;
}

void rk__snapshot_put_children(rk__snapshot_writer *out, rk_term supervisor) {
    found_child found[MOST_CHILDREN];
    uint64_t state;
    rk_proc *proc = rk__lock_pid(supervisor, &state);
    if (!proc)
        return;
    size_t count = read_children(proc, state, found);
    rk__unlock(proc, state);
    for (size_t i = 0; i < count; i++) {
        found[i].part.id = rk__snapshot_intern(out, found[i].id);
        rk__snapshot_put(out, RK_PART_CHILD, &found[i].part, sizeof found[i].part);
    }
}

/* All but children */

void rk__snapshot_put_details(rk__snapshot_writer *out, rk_term pid, size_t most) {
    term_list *list = rk__os_map(sizeof *list, 0);
    if (!list) {
        out->status = RK_NO_MEMORY;
        return;
    }
    memset(list, 0, sizeof *list); /* so that no page faults while the process is locked */
    put_messages(out, pid, rk__min(most, MOST_TERMS), list);
    put_ties(out, pid, most);
    put_timers(out, pid, rk__min(most, MOST_TERMS), list);
    rk__os_unmap(list, sizeof *list);
}
