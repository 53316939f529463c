/* queue.c: the order in which tasks run.
 *
 * Invariant: no task starves. Every other slice goes to the urgent queue and the rest alternate
 * between the other two; now and then the queue of new tasks is served from its old end.
 */
#include "sched/queue.h"

enum {
    OLDEST_EVERY = 64, /* slices; rare, because each opens another branch of a tree of tasks */
    STEAL_MAX = 32
};

static void count(rk__run_queue *queue) {
    size_t length = 0;
    for (size_t kind = 0; kind < RK_RUN_QUEUES; kind++)
        length += queue->lists[kind].length;
    atomic_store_explicit(&queue->length, length, memory_order_relaxed);
}

void rk__run_queue_add(rk__run_queue *queue, rk__task *task, rk__run_queue_kind kind) {
    rk__lock_acquire(&queue->lock);
    rk__task_list_append(&queue->lists[kind], task);
    count(queue);
    rk__lock_release(&queue->lock);
}

void rk__run_queue_add_new(rk__run_queue *queue, rk__task *task, rk__task *parent) {
    rk__task_list *list = &queue->lists[RK_RUN_NEW];
    rk__lock_acquire(&queue->lock);
    task->previous = queue->parent == parent ? queue->youngest : NULL;
    rk__task **link = task->previous ? &task->previous->next : &list->first;
    task->next = *link;
    *(task->next ? &task->next->previous : &list->last) = task;
    *link = task;
    list->length++;
    queue->parent = parent;
    queue->youngest = task;
    count(queue);
    rk__lock_release(&queue->lock);
}

static rk__task *remove_new(rk__run_queue *queue, rk__task *task) {
    rk__task_list *list = &queue->lists[RK_RUN_NEW];
    *(task->previous ? &task->previous->next : &list->first) = task->next;
    *(task->next ? &task->next->previous : &list->last) = task->previous;
    list->length--;
    if (queue->youngest == task)
        queue->youngest = NULL;
    return task;
}

/* Takes from the first queue that has a task, from `*kind` on; but unless the task `opens` a slice,
 * a suspect is left where it is. The lock is held. */
static rk__task *pop(rk__run_queue *queue, rk__run_queue_kind *kind, bool opens) {
    for (size_t tried = 0; tried < RK_RUN_QUEUES; tried++, *kind = (*kind + 1) % RK_RUN_QUEUES) {
        rk__task_list *list = &queue->lists[*kind];
        if (!list->first)
            continue;
        if (!opens && RK_UNLIKELY(rk__task_is_suspect(list->first)))
            return NULL;
        return *kind == RK_RUN_NEW ? remove_new(queue, list->first) : rk__task_list_pop(list);
    }
    return NULL;
}

rk__task *rk__run_queue_take(rk__run_queue *queue, rk__run_queue_kind kind) {
    rk__lock_acquire(&queue->lock);
    rk__task *task = pop(queue, &kind, false);
    count(queue);
    rk__lock_release(&queue->lock);
    return task;
}

rk__task *rk__run_queue_open_slice(rk__run_queue *queue, rk__run_queue_kind *kind) {
    if (rk__run_queue_length(queue) == 0)
        return NULL;
    rk__lock_acquire(&queue->lock);
    rk__task *task;
    uint32_t turn = queue->turn++;
    const rk__task_list *new_tasks = &queue->lists[RK_RUN_NEW];
    if (turn % 2 == 0)
        *kind = RK_RUN_URGENT;
    else
        *kind = turn % 4 == 3 && new_tasks->first ? RK_RUN_NEW : RK_RUN_READY;
    if (*kind == RK_RUN_NEW && turn % OLDEST_EVERY == OLDEST_EVERY - 1)
        task = remove_new(queue, new_tasks->last);
    else
        task = pop(queue, kind, true);
    count(queue);
    rk__lock_release(&queue->lock);
    return task;
}

static size_t share(size_t length, size_t divisor) {
    return rk__min(STEAL_MAX, (length + divisor - 1) / divisor);
}

size_t rk__run_queue_steal(rk__run_queue *thief, rk__run_queue *victim) {
    rk__task_list loot = {0};
    rk__lock_acquire(&victim->lock);
    rk__task_list *from = &victim->lists[RK_RUN_NEW];
    /* The oldest new task is the root of the most work, so a few of those are enough. */
    for (size_t wanted = share(from->length, 32); loot.length < wanted;)
        rk__task_list_append(&loot, remove_new(victim, from->last));
    if (loot.length == 0) {
        from = &victim->lists[victim->lists[RK_RUN_READY].first ? RK_RUN_READY : RK_RUN_URGENT];
        for (size_t wanted = share(from->length, 2); loot.length < wanted;)
            rk__task_list_append(&loot, rk__task_list_pop(from));
    }
    count(victim);
    rk__lock_release(&victim->lock);

    size_t stolen = loot.length;
    if (stolen > 0) {
        rk__lock_acquire(&thief->lock);
        while (loot.first)
            rk__task_list_append(&thief->lists[RK_RUN_READY], rk__task_list_pop(&loot));
        count(thief);
        rk__lock_release(&thief->lock);
    }
    return stolen;
}

bool rk__run_queue_has_work(rk__run_queue *queue) {
    rk__lock_acquire(&queue->lock);
    bool any = rk__run_queue_length(queue) > 0;
    rk__lock_release(&queue->lock);
    return any;
}
