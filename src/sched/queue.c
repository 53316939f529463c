/* queue.c: the order in which tasks run.
 *
 * Invariant: no task starves. Every other slice goes to the urgent line and the rest alternate
 * between the other two; now and then the line of new tasks is served from its old end.
 */
#include "sched/queue.h"

enum {
    OLDEST_EVERY = 64, /* slices; rare, because each opens another branch of a tree of tasks */
    STEAL_MAX = 32
};

static void count(rk__queue *queue) {
    size_t length = 0;
    for (size_t line = 0; line < RK_LINES; line++)
        length += queue->lines[line].length;
    atomic_store_explicit(&queue->length, length, memory_order_relaxed);
}

void rk__queue_add(rk__queue *queue, rk__task *task, rk__line line) {
    rk__lock_acquire(&queue->lock);
    rk__task_list_append(&queue->lines[line], task);
    count(queue);
    rk__lock_release(&queue->lock);
}

void rk__queue_add_new(rk__queue *queue, rk__task *task, rk__task *parent) {
    rk__task_list *list = &queue->lines[RK_LINE_NEW];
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

static rk__task *remove_new(rk__queue *queue, rk__task *task) {
    rk__task_list *list = &queue->lines[RK_LINE_NEW];
    *(task->previous ? &task->previous->next : &list->first) = task->next;
    *(task->next ? &task->next->previous : &list->last) = task->previous;
    list->length--;
    if (queue->youngest == task)
        queue->youngest = NULL;
    return task;
}

/* Takes from the first line that has a task, from `*line` on. The lock is held. */
static rk__task *pop(rk__queue *queue, rk__line *line) {
    for (size_t tried = 0; tried < RK_LINES; tried++, *line = (*line + 1) % RK_LINES) {
        rk__task_list *list = &queue->lines[*line];
        if (list->first)
            return *line == RK_LINE_NEW ? remove_new(queue, list->first) : rk__task_list_pop(list);
    }
    return NULL;
}

rk__task *rk__queue_take(rk__queue *queue, rk__line line) {
    rk__lock_acquire(&queue->lock);
    rk__task *task = pop(queue, &line);
    count(queue);
    rk__lock_release(&queue->lock);
    return task;
}

rk__task *rk__queue_open_slice(rk__queue *queue, rk__line *line) {
    if (rk__queue_length(queue) == 0)
        return NULL;
    rk__lock_acquire(&queue->lock);
    rk__task *task;
    uint32_t turn = queue->turn++;
    const rk__task_list *new_tasks = &queue->lines[RK_LINE_NEW];
    if (turn % 2 == 0)
        *line = RK_LINE_URGENT;
    else
        *line = turn % 4 == 3 && new_tasks->first ? RK_LINE_NEW : RK_LINE_READY;
    if (*line == RK_LINE_NEW && turn % OLDEST_EVERY == OLDEST_EVERY - 1)
        task = remove_new(queue, new_tasks->last);
    else
        task = pop(queue, line);
    count(queue);
    rk__lock_release(&queue->lock);
    return task;
}

static size_t share(size_t length, size_t divisor) {
    return rk__min(STEAL_MAX, (length + divisor - 1) / divisor);
}

size_t rk__queue_steal(rk__queue *thief, rk__queue *victim) {
    rk__task_list loot = {0};
    rk__lock_acquire(&victim->lock);
    rk__task_list *from = &victim->lines[RK_LINE_NEW];
    /* The oldest new task is the root of the most work, so a few of those are enough. */
    for (size_t wanted = share(from->length, 32); loot.length < wanted;)
        rk__task_list_append(&loot, remove_new(victim, from->last));
    if (loot.length == 0) {
        from = &victim->lines[victim->lines[RK_LINE_READY].first ? RK_LINE_READY : RK_LINE_URGENT];
        for (size_t wanted = share(from->length, 2); loot.length < wanted;)
            rk__task_list_append(&loot, rk__task_list_pop(from));
    }
    count(victim);
    rk__lock_release(&victim->lock);

    size_t stolen = loot.length;
    if (stolen > 0) {
        rk__lock_acquire(&thief->lock);
        while (loot.first)
            rk__task_list_append(&thief->lines[RK_LINE_READY], rk__task_list_pop(&loot));
        count(thief);
        rk__lock_release(&thief->lock);
    }
    return stolen;
}

bool rk__queue_has_work(rk__queue *queue) {
    rk__lock_acquire(&queue->lock);
    bool any = rk__queue_length(queue) > 0;
    rk__lock_release(&queue->lock);
    return any;
}
