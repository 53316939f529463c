/* queue.c: the order in which tasks run.
 *
 * Invariant: no task starves. Tasks of high priority get all slices but one in HIGH_SHARE. Of the
 * rest, those of low priority get one in LOW_EVERY. Of what then remains, every other slice goes to
 * the urgent list and the others alternate between ready and new tasks; now and then the list of
 * new tasks is served from its old end.
 */
#include "sched/queue.h"

enum {
    HIGH_SHARE = 16,
    LOW_EVERY = 8,
    OLDEST_EVERY = 64, /* slices; rare, because each opens another branch of a tree of tasks */
    STEAL_MAX = 32
};

/* The lock is held. */
static void count(rk__run_queue *queue, ptrdiff_t change) {
    atomic_store_explicit(&queue->length, rk__run_queue_length(queue) + (size_t)change,
                          memory_order_relaxed);
}

static void count_new(rk__run_queue *queue) {
    atomic_store_explicit(&queue->has_new, queue->lists[RK_RUN_NEW].first != NULL,
                          memory_order_relaxed);
}

/* The lock is held, and the caller counts the task. */
static void append(rk__run_queue *queue, rk__task *task, rk__run_queue_kind kind) {
    if (RK_UNLIKELY(task->priority != RK_PRIORITY_NORMAL))
        kind = task->priority == RK_PRIORITY_HIGH ? RK_RUN_HIGH : RK_RUN_LOW;
    rk__task_list_append(&queue->lists[kind], task);
}

void rk__run_queue_add(rk__run_queue *queue, rk__task *task, rk__run_queue_kind kind) {
    rk__lock_acquire(&queue->lock);
    append(queue, task, kind);
    count(queue, 1);
    rk__lock_release(&queue->lock);
}

void rk__run_queue_add_new(rk__run_queue *queue, rk__task *task, rk__task *parent) {
    if (RK_UNLIKELY(task->priority != RK_PRIORITY_NORMAL)) {
        rk__run_queue_add(queue, task, RK_RUN_READY);
        return;
    }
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
    count(queue, 1);
    count_new(queue);
    rk__lock_release(&queue->lock);
}

static rk__task *remove_new(rk__run_queue *queue, rk__task *task) {
    rk__task_list *list = &queue->lists[RK_RUN_NEW];
    *(task->previous ? &task->previous->next : &list->first) = task->next;
    *(task->next ? &task->next->previous : &list->last) = task->previous;
    list->length--;
    if (queue->youngest == task)
        queue->youngest = NULL;
    count_new(queue);
    return task;
}

/* Takes the first task of a list that has one, and starts to fetch the task that follows it. The
 * lock is held. */
static RK_ALWAYS_INLINE rk__task *pop(rk__run_queue *queue, rk__run_queue_kind kind) {
    rk__task_list *list = &queue->lists[kind];
    rk__task *task = kind == RK_RUN_NEW ? remove_new(queue, list->first) : rk__task_list_pop(list);
    count(queue, -1);
    if (list->first) {
        rk__task_prefetch_frames(list->first);
        rk__task_prefetch_record(list->first->next);
    }
    return task;
}

/* The first list of normal priority that has a task, from `kind` on; or else `otherwise`. */
static rk__run_queue_kind first_normal(const rk__run_queue *queue, rk__run_queue_kind kind,
                                       rk__run_queue_kind otherwise) {
    for (size_t tried = 0; tried < RK_RUN_NORMAL_QUEUES; tried++, kind++)
        if (queue->lists[kind % RK_RUN_NORMAL_QUEUES].first)
            return kind % RK_RUN_NORMAL_QUEUES;
    return otherwise;
}

rk__task *rk__run_queue_take(rk__run_queue *queue, rk__run_queue_kind kind) {
    rk__lock_acquire(&queue->lock);
    if (RK_UNLIKELY(queue->lists[RK_RUN_HIGH].first))
        kind = RK_RUN_HIGH;
    else if (RK_UNLIKELY(!queue->lists[kind].first))
        kind = first_normal(queue, kind, RK_RUN_LOW);
    rk__task *task = queue->lists[kind].first;
    task = task && RK_LIKELY(!rk__task_is_suspect(task)) ? pop(queue, kind) : NULL;
    rk__lock_release(&queue->lock);
    return task;
}

/* The list whose turn it is. The queue is locked, and has a task. */
static rk__run_queue_kind next_turn(rk__run_queue *queue) {
    size_t high = queue->lists[RK_RUN_HIGH].length;
    if (high > 0 && (high == rk__run_queue_length(queue) || ++queue->high_turn % HIGH_SHARE != 0))
        return RK_RUN_HIGH;
    if (queue->lists[RK_RUN_LOW].first && ++queue->low_turn % LOW_EVERY == 0)
        return RK_RUN_LOW;
    uint32_t turn = ++queue->turn;
    if (turn % 2 == 1)
        return first_normal(queue, RK_RUN_URGENT, RK_RUN_LOW);
    bool is_for_new = turn % 4 == 0 && queue->lists[RK_RUN_NEW].first;
    return is_for_new ? RK_RUN_NEW : first_normal(queue, RK_RUN_READY, RK_RUN_LOW);
}

rk__task *rk__run_queue_open_slice(rk__run_queue *queue, rk__run_queue_kind *kind) {
    if (rk__run_queue_length(queue) == 0)
        return NULL;
    rk__task *task = NULL;
    rk__lock_acquire(&queue->lock);
    if (rk__run_queue_length(queue) > 0) {
        *kind = next_turn(queue);
        if (*kind == RK_RUN_NEW && queue->turn % OLDEST_EVERY == 0) {
            task = remove_new(queue, queue->lists[RK_RUN_NEW].last);
            count(queue, -1);
        } else {
            task = pop(queue, *kind);
        }
    }
    rk__lock_release(&queue->lock);
    return task;
}

static size_t share(size_t length, size_t divisor) {
    return rk__min(STEAL_MAX, (length + divisor - 1) / divisor);
}

/* The list that a thief takes from. The lock is held. */
static rk__run_queue_kind most_worth_stealing(const rk__run_queue *victim) {
    static const rk__run_queue_kind order[] = {RK_RUN_HIGH, RK_RUN_NEW, RK_RUN_READY,
                                               RK_RUN_URGENT};
    for (size_t i = 0; i < RK_COUNT_OF(order); i++)
        if (victim->lists[order[i]].first)
            return order[i];
    return RK_RUN_LOW;
}

size_t rk__run_queue_steal(rk__run_queue *thief, rk__run_queue *victim, bool only_new) {
    rk__task_list loot = {0};
    rk__lock_acquire(&victim->lock);
    rk__run_queue_kind kind = only_new ? RK_RUN_NEW : most_worth_stealing(victim);
    rk__task_list *from = &victim->lists[kind];
    /* The oldest new task is the root of the most work, so a few of those are enough. */
    for (size_t wanted = share(from->length, kind == RK_RUN_NEW ? 32 : 2); loot.length < wanted;)
        rk__task_list_append(&loot, kind == RK_RUN_NEW ? remove_new(victim, from->last)
                                                       : rk__task_list_pop(from));
    size_t stolen = loot.length;
    count(victim, -(ptrdiff_t)stolen);
    rk__lock_release(&victim->lock);

    if (stolen > 0) {
        rk__lock_acquire(&thief->lock);
        while (loot.first)
            append(thief, rk__task_list_pop(&loot), RK_RUN_READY);
        count(thief, (ptrdiff_t)stolen);
        rk__lock_release(&thief->lock);
    }
    return stolen;
}

size_t rk__run_queue_move(rk__run_queue *to, rk__run_queue *from) {
    rk__task_list moved[RK_RUN_QUEUES] = {0};
    size_t length = 0;
    rk__lock_acquire(&from->lock);
    for (size_t kind = 0; kind < RK_RUN_QUEUES; kind++) {
        if (kind != RK_RUN_NEW) {
            length += from->lists[kind].length;
            rk__task_list_splice(&moved[kind], &from->lists[kind]);
        }
    }
    count(from, -(ptrdiff_t)length);
    rk__lock_release(&from->lock);

    if (length > 0) {
        rk__lock_acquire(&to->lock);
        for (size_t kind = 0; kind < RK_RUN_QUEUES; kind++)
            rk__task_list_splice(&to->lists[kind], &moved[kind]);
        count(to, (ptrdiff_t)length);
        rk__lock_release(&to->lock);
    }
    return length;
}

bool rk__run_queue_has_work(rk__run_queue *queue, bool only_new) {
    rk__lock_await_free(&queue->lock);
    return rk__run_queue_offers(queue, only_new);
}
