/* order.h: which runnable task takes the next step of a seeded run. For seeded.c. */
#ifndef RK_SCHED_ORDER_H
#define RK_SCHED_ORDER_H

#include "sched/task.h"

/* Draws this run's strategy. */
void rk__order_start(void);
void rk__order_stop(void);

/* Adds a runnable task, as the youngest. False if memory has run out. */
bool rk__order_add(rk__task *task);

size_t rk__order_count(void);

/* Removes the oldest task. There is one. */
rk__task *rk__order_take_oldest(void);

/* Removes the task that the seed or the plan chooses, and says whether that was not the oldest.
 * There is a task. */
rk__task *rk__order_take(bool *is_ahead);

#endif
