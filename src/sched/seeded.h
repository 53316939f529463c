/* seeded.h: one thread, an order drawn from a seed, and a virtual clock.
 *
 * Every yield point ends a step, and the next task is drawn from all that are runnable. Each step
 * takes a microsecond; when nothing can run, the clock jumps to the next timer. Whatever another
 * thread does to tasks must happen while the steps are paused, or runs will differ.
 */
#ifndef RK_SCHED_SEEDED_H
#define RK_SCHED_SEEDED_H

#include "sched/task.h"

typedef struct {
    /* Called before each step, outside any task, to do things that make tasks runnable. With `idle`
     * nothing is runnable; it then returns whether it did anything. */
    bool (*before_step)(bool idle);
} rk__seeded_hooks;

/* Set while no scheduler runs. */
extern __attribute__((visibility("hidden"))) bool rk__is_seeded;

/* Call before the schedulers start, and after they have stopped. The steps begin paused. */
void rk__seeded_start(uint64_t seed, rk__seeded_hooks hooks);
void rk__seeded_stop(void);

/* A number below `bound`. For the scheduler's thread only, or before it starts. */
uint64_t rk__draw(uint64_t bound);

/* Lets the steps run freely; or pauses them, once the present one is over. Any thread may call. */
void rk__seeded_allow(bool free);

/* Runs up to `steps`, waits until they are over, and pauses. Returns false if it ran out of things
 * to do, or if they take seconds. Not for a task. */
bool rk__seeded_run(uint64_t steps);

/* Counts the start or the end of something that takes real time, such as a subprocess. While there
 * is any, an idle clock keeps pace with the real one instead of jumping, so that a timeout does not
 * expire before the answer could have come. Any thread may call, in any mode. */
void rk__seeded_keep_pace(bool begin);

int64_t rk__seeded_now(void);

/* The virtual clock, made later at each reading, so that events are in one order across threads. */
int64_t rk__seeded_event_time(void);

/* A time between the last result of rk__seeded_event_time and the next. It advances nothing. */
int64_t rk__seeded_last_event_time(void);

/* For this floor: the task of the next step, or null if there is nothing to do. */
rk__task *rk__seeded_next(rk__worker *worker);

/* For this floor: whether rk__seeded_run has asked for steps since the last null. */
bool rk__seeded_is_wanted(void);

#endif
