/* order.c: drawing the order, by one of three strategies for each seed.
 *
 * UNIFORM tosses a fair coin at every step. But a race often needs one process to fall far behind,
 * which that seldom arranges. PCT (Burckhardt et al., "A Randomized Scheduler with Probabilistic
 * Guarantees of Finding Bugs", 2010) gives tasks random priorities, always runs the highest, and at
 * a few random steps drops the running task to the bottom. The length of a run is not known
 * beforehand, so it is cut into epochs, each with new priorities; that also lets a task at the
 * bottom run in the end. RANKED lies between the two: it runs the highest of a few tasks drawn.
 *
 * A task's rk_priority plays no part, since on several cores it rules out no order.
 */
#include "sched/order.h"

#include "sched/choices.h"
#include "util/table.h"
#include "util/vector.h"

#include <string.h>

enum {
    MOST_DROPS = 4,
    MOST_COMPARED = 64 /* with more tasks than this, PCT compares a sample */
};

static struct {
    rk__vector tasks; /* oldest first, from `first` on */
    size_t first;
    rk__site *site;
    enum {
        UNIFORM,
        RANKED,
        PCT
    } strategy;
    uint64_t candidates; /* for RANKED */
    /* Only steps with a choice count. */
    uint64_t step, epoch_length, priorities;
    unsigned drops, dropped;
    uint64_t drop_at[MOST_DROPS], dropped_ids[MOST_DROPS];
} order;

static uint64_t draw(uint64_t bound) {
    return rk__next_below(&order.site->random, bound);
}

void rk__order_start(void) {
    order.site = rk__site_of(RK_CHOICE_run_ahead, "");
    uint64_t strategy = draw(4);
    order.strategy = strategy == 0 ? UNIFORM : strategy == 1 ? RANKED : PCT;
    order.candidates = (uint64_t)2 << draw(3);
    order.epoch_length = (uint64_t)4 << 2 * draw(order.strategy == PCT ? 6 : 5);
    order.drops = order.strategy == PCT ? (unsigned)draw(MOST_DROPS + 1) : 0;
}

void rk__order_stop(void) {
    rk__vector_free(&order.tasks);
    memset(&order, 0, sizeof order);
}

static rk__task **tasks(void) {
    return (rk__task **)order.tasks.items + order.first;
}

size_t rk__order_count(void) {
    return order.tasks.used / sizeof(rk__task *) - order.first;
}

bool rk__order_add(rk__task *task) {
    size_t count = rk__order_count();
    if (order.first > count) {
        memmove(order.tasks.items, tasks(), count * sizeof task);
        order.tasks.used = count * sizeof task;
        order.first = 0;
    }
    rk__task **place = rk__vector_push(&order.tasks, sizeof task);
    if (place)
        *place = task;
    return place != NULL;
}

/* Far down a long queue, the oldest task fills the gap, so that this takes constant time. */
static rk__task *take_at(size_t index) {
    rk__task **queue = tasks(), *task = queue[index];
    if (index <= MOST_COMPARED)
        memmove(queue + 1, queue, index * sizeof task);
    else
        queue[index] = queue[0];
    order.first++;
    return task;
}

rk__task *rk__order_take_oldest(void) {
    return take_at(0);
}

static uint64_t priority_at(size_t index) {
    uint64_t id = tasks()[index]->id;
    for (unsigned i = order.dropped; i-- > 0;)
        if (order.dropped_ids[i] == id)
            return MOST_DROPS - i;
    return rk__scramble(id ^ order.priorities) | (uint64_t)1 << 63;
}

static size_t highest_of_drawn(uint64_t candidates) {
    size_t best = draw(rk__order_count());
    while (--candidates > 0) {
        size_t other = draw(rk__order_count());
        best = priority_at(other) > priority_at(best) ? other : best;
    }
    return best;
}

static size_t highest(void) {
    if (rk__order_count() > MOST_COMPARED)
        return highest_of_drawn(MOST_COMPARED);
    size_t best = 0;
    for (size_t other = 1; other < rk__order_count(); other++)
        best = priority_at(other) > priority_at(best) ? other : best;
    return best;
}

static size_t draw_index(void) {
    if (order.strategy == UNIFORM)
        return draw(rk__order_count());
    uint64_t step = order.step++ % order.epoch_length;
    if (step == 0) {
        order.priorities = rk__next_bits(&order.site->random);
        order.dropped = 0;
        for (unsigned i = 0; i < order.drops; i++)
            order.drop_at[i] = draw(order.epoch_length);
    }
    if (order.strategy == RANKED)
        return highest_of_drawn(order.candidates);
    for (unsigned i = 0; i < order.drops; i++) {
        if (order.drop_at[i] == step) {
            uint64_t id = tasks()[highest()]->id;
            order.dropped_ids[order.dropped++] = id;
        }
    }
    return highest();
}

rk__task *rk__order_take(bool *is_ahead) {
    size_t count = rk__order_count();
    size_t index = count > 1 ? rk__min(rk__choose(order.site, draw_index()), count - 1) : 0;
    *is_ahead = index > 0;
    return take_at(index);
}
