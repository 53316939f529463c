/* queue.h: one scheduler's runnable tasks. Any thread may add to it or take from it, which is what
 * lets a second thread take a scheduler over with no word from the first. Zeroed, it is empty. */
#ifndef RK_SCHED_QUEUE_H
#define RK_SCHED_QUEUE_H

#include "platform/lock.h"
#include "sched/task.h"

typedef enum {
    RK_LINE_URGENT, /* woken by a timer or by I/O, or behind with its mail */
    RK_LINE_READY,
    RK_LINE_NEW, /* never run; youngest family first, and linked both ways */
    RK_LINES
} rk__line;

typedef struct {
    rk__task *first, *last;
    size_t length;
} rk__task_list;

typedef struct {
    rk__lock lock;
    _Atomic size_t length; /* of all the lines; written under the lock, and elsewhere a hint */
    rk__task_list lines[RK_LINES];
    rk__task *parent, *youngest; /* who last started a task, and that task while it is queued */
    uint32_t turn;
} rk__queue;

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

static inline size_t rk__queue_length(rk__queue *queue) {
    return atomic_load_explicit(&queue->length, memory_order_relaxed);
}

/* `line` is not RK_LINE_NEW. */
void rk__queue_add(rk__queue *queue, rk__task *task, rk__line line);
void rk__queue_add_new(rk__queue *queue, rk__task *task, rk__task *parent);

/* The task that opens a slice. The lines take turns; `*line` is set to the one chosen. */
rk__task *rk__queue_open_slice(rk__queue *queue, rk__line *line);

/* A task from `line`, or failing that from another. */
rk__task *rk__queue_take(rk__queue *queue, rk__line line);

/* Moves some of the tasks in the lines of `victim` to `thief`, and returns how many. */
size_t rk__queue_steal(rk__queue *thief, rk__queue *victim);

/* Whether the lines hold a task, as seen under the lock. */
bool rk__queue_has_work(rk__queue *queue);

#endif
