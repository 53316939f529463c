/* seeded.h: one thread, an order drawn from a seed, and a virtual clock.
 *
 * Every yield point ends a step, and the next task is drawn from all that are runnable. Each step
 * takes a microsecond; when nothing can run, the clock jumps to the next timer. Whatever another
 * thread does to tasks must happen while the steps are paused, or runs will differ.
 */
#ifndef RK_SCHED_SEEDED_H
#define RK_SCHED_SEEDED_H

#include "platform/os.h"
#include "sched/task.h"

struct rk__timer;

typedef enum {
    RK_TAKES_TURNS,
    RK_GOES_FIRST, /* its host has crashed, and nothing else is to happen until it has ended */
    RK_IS_HELD     /* its host is paused */
} rk__standing;

/* All but `local_time` run on the scheduler's thread. */
typedef struct {
    /* Called before each step, outside any task, to do things that make tasks runnable. With `idle`
     * nothing is runnable; it then returns whether it did anything. */
    bool (*before_step)(bool idle);
    /* When the simulation's next event is due, or RK_NEVER; and the running of those that are. */
    int64_t (*next_event)(bool has_timers);
    void (*run_events)(void);
    rk__standing (*standing_of)(rk__task *task);
    /* The time `now` on the caller's own clock. */
    int64_t (*local_time)(int64_t now);
    /* Sets the timer, and returns true, if the caller has a clock of its own. */
    bool (*set_timer)(struct rk__timer *timer, int64_t deadline);
    /* Adds a remark to the journal that names the task. */
    void (*remark_on)(uint64_t id);
} rk__seeded_hooks;

/* Set while no scheduler runs. */
extern __attribute__((visibility("hidden"))) bool rk__is_seeded;

/* Call before the schedulers start, and after they have stopped, while the choices are started. The
 * steps begin paused. */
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

/* Asks again for the standing of every runnable task. */
void rk__seeded_review(void);

/* The virtual clock; and what rk_now says, which on a simulated host may be skewed. */
int64_t rk__seeded_now(void);
int64_t rk__seeded_local_now(void);

/* rk_now with no host's skew, for times that are compared across processes. */
static inline int64_t rk__true_now(void) {
    return RK_UNLIKELY(rk__is_seeded) ? rk__seeded_now() : rk__os_now();
}

/* For rk__timer_set: the `set_timer` hook. */
bool rk__seeded_set_timer(struct rk__timer *timer, int64_t deadline);

/* The virtual clock, made later at each reading, so that events are in one order across threads. */
int64_t rk__seeded_event_time(void);

/* A time between the last result of rk__seeded_event_time and the next. It advances nothing. */
int64_t rk__seeded_last_event_time(void);

/* For this floor: the task of the next step, or null if there is nothing to do. */
rk__task *rk__seeded_next(rk__worker *worker);

/* For this floor: whether rk__seeded_run has asked for steps since the last null. */
bool rk__seeded_is_wanted(void);

#endif
