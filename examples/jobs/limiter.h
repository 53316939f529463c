/* limiter.h: a server that runs jobs no faster than a set rate, and no more than a few at once.
 *
 * It is started with `#{rate => PerSecond, burst => N, running => N, waiting => N, limit => Ms}`.
 */
#ifndef JOBS_LIMITER_H
#define JOBS_LIMITER_H

#include <rookery.h>

/* Answers these calls:
 *
 *     {run, Job}   `{ok, Result}` once it has run, or `{error, busy | timeout | crashed}`
 *     stats        `#{waiting => N, running => N, done => N, failed => N, refused => N}`
 */
extern const rk_server limiter;

/* The work itself, which the program supplies. It runs in a process of its own. */
rk_term run_job(rk_proc *self, rk_term job);

#endif
