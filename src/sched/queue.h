/* queue.h: one scheduler's runnable tasks. Any thread may add to it or take from it, which is what
 * lets a second thread take a scheduler over with no word from the first. Zeroed, it is empty. */
#ifndef RK_SCHED_QUEUE_H
#define RK_SCHED_QUEUE_H

#include "platform/lock.h"
#include "sched/task.h"

typedef enum {
    RK_RUN_URGENT, /* woken by a timer or by I/O, or behind with its mail */
    RK_RUN_READY,
    RK_RUN_NEW, /* never run; youngest family first, and linked both ways */
    RK_RUN_NORMAL_QUEUES,
    RK_RUN_HIGH = RK_RUN_NORMAL_QUEUES, /* a task's priority puts it in these two */
    RK_RUN_LOW,
    RK_RUN_QUEUES
} rk__run_queue_kind;

typedef struct {
    rk__task *first, *last;
    size_t length;
} rk__task_list;

typedef struct {
    RK_SPIN_LOCK(RK_RANK_RUN_QUEUE) lock;
    /* These two are written under the lock, and elsewhere are hints. */
    _Atomic bool has_new;
    _Atomic size_t length; /* of all the lists */
    rk__task_list lists[RK_RUN_QUEUES];
    rk__task *parent, *youngest; /* who last started a task, and that task while it is queued */
    uint32_t turn, high_turn, low_turn;
} rk__run_queue;

static inline void rk__task_list_append(rk__task_list *list, rk__task *task) {
    task->next = NULL;
    *(list->last ? &list->last->next : &list->first) = task;
    list->last = task;
    list->length++;
}

/* The list is not empty. */
static inline rk__task *rk__task_list_pop(rk__task_list *list) {
    rk__task *task = list->first;
    if (!(list->first = task->next))
        list->last = NULL;
    list->length--;
    return task;
}

/* Moves all of `from` to the end of `to`. */
static inline void rk__task_list_splice(rk__task_list *to, rk__task_list *from) {
    if (from->first) {
        *(to->last ? &to->last->next : &to->first) = from->first;
        to->last = from->last;
        to->length += from->length;
        *from = (rk__task_list){0};
    }
}

static inline size_t rk__run_queue_length(rk__run_queue *queue) {
    return atomic_load_explicit(&queue->length, memory_order_relaxed);
}

/* A hint of whether the queue has a task, or with `only_new` one that has never run. */
static inline bool rk__run_queue_offers(rk__run_queue *queue, bool only_new) {
    return only_new ? atomic_load_explicit(&queue->has_new, memory_order_relaxed)
                    : rk__run_queue_length(queue) > 0;
}

/* `kind` is RK_RUN_URGENT or RK_RUN_READY. */
void rk__run_queue_add(rk__run_queue *queue, rk__task *task, rk__run_queue_kind kind);
void rk__run_queue_add_new(rk__run_queue *queue, rk__task *task, rk__task *parent);

/* The task that opens a slice. The queues take turns; `*kind` is set to the one chosen. */
rk__task *rk__run_queue_open_slice(rk__run_queue *queue, rk__run_queue_kind *kind);

/* A task to go on with a slice: one of high priority, or one from `kind`, or failing that from
 * another list. Null if the next is a suspect. */
rk__task *rk__run_queue_take(rk__run_queue *queue, rk__run_queue_kind kind);

/* These move tasks from one queue to another, and return how many. Stealing takes a share, and
 * moving takes all that have run before. */
size_t rk__run_queue_steal(rk__run_queue *thief, rk__run_queue *victim, bool only_new);
size_t rk__run_queue_move(rk__run_queue *to, rk__run_queue *from);

/* As rk__run_queue_offers, but it sees every addition that has locked the queue by now. It writes
 * nothing. */
bool rk__run_queue_has_work(rk__run_queue *queue, bool only_new);

#endif
