/* offload.c: running a function of terms on a thread of a pool.
 *
 * For each job a thread attaches as a new process, so nothing of one job is left for the next, and
 * a job fails, or is killed, as any process is. A job that ends abruptly takes its thread with it,
 * and a caller that is still waiting starts another.
 *
 * In seeded mode a thread is only a record, and each job runs in an ordinary process that its
 * caller spawns. Jobs are so part of the schedule, with the same bound and the same hooks.
 *
 * A pool's mutex guards the pool and its jobs, and is never held while a thread is started or
 * joined. A job is freed by the later of its caller and its thread.
 */
#include "io/offload.h"

#include "io/outcome.h"
#include "platform/fault.h"
#include "platform/lock.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/exit.h"
#include "process/lifecycle/spawn.h"
#include "process/wait.h"
#include "process/wait_queue.h"
#include "sched/failure.h"
#include "sched/sched.h"
#include "sched/seeded.h"
#include "term/core/check.h"
#include "term/core/options.h"

/* What libraries expect of a thread. Only the part that is used takes memory. */
#define THREAD_STACK ((size_t)8 << 20)

enum {
    MOST_THREADS = 4096
};

typedef struct thread_pool {
    /* Fixed once the pool can be found. */
    struct thread_pool *next;
    rk_term name;
    rk_offload_pool_options options; /* with `threads` filled in */

    RK_MUTEX(RK_RANK_OFFLOAD_POOL) mutex;
    rk__condition work, none_left;
    rk__list queue;
    rk__list idle_threads; /* in seeded mode: the threads that have no job */
    unsigned queued, idle, live;
    bool stopping;
    rk__os_thread last_ended;
} thread_pool;

typedef struct {
    rk__node node;
    thread_pool *pool;
    void *fault_stack;
    bool started; /* the pool's start hook has returned `state` */
    void *state;
} pool_thread;

typedef struct {
    rk__node node;
    rk__attachment watch; /* on the process that runs the job */
    thread_pool *pool;
    rk_offload_fn *fn;
    rk_term caller; /* RK_NONE once the caller has given up */
    rk_term runner;
    enum {
        QUEUED,
        RUNNING,
        FINISHED
    } stage;
    bool start_failed; /* the caller has just failed to start a thread, and waits before it retries
                        */
    /* While the job runs, these are its thread's. */
    pool_thread *thread;
    rk_status status;
    rk__message *term; /* the argument, and then the result or the reason that the job ended for */
} job;

static thread_pool pools[RK_OFFLOAD_POOLS];

/* The pools that have names, newest first. The mutex of pools[0] is held to add one. The release in
 * add_pool pairs with the acquire in find_pool. */
static _Atomic(thread_pool *) named_pools;

/* Jobs */

static void replace_term(job *work, rk__message *term) {
    rk__message_free(work->term);
    work->term = term;
}

static void free_job(job *work) {
    replace_term(work, NULL);
    rk__pool_free(work, sizeof *work);
}

static void finish(job *work) {
    thread_pool *pool = work->pool;
    rk__mutex_lock(&pool->mutex);
    rk_term caller = work->caller;
    work->stage = FINISHED;
    rk__mutex_unlock(&pool->mutex);
    if (rk__is_none(caller))
        free_job(work);
    else
        rk__notify(caller);
}

static void release_seeded_thread(pool_thread *thread, bool reusable);

static void runner_ended(rk_proc *self, rk__attachment *watch, rk_term reason) {
    (void)self;
    job *work = RK_CONTAINER_OF(watch, job, watch);
    if (rk__is_seeded)
        release_seeded_thread(work->thread, work->status == RK_OK);
    if (work->status == RK_EXITED || !rk__same(reason, RK_ATOM(normal))) {
        replace_term(work, rk__message_pack(reason));
        work->status = RK_EXITED;
    }
    if (!work->term)
        work->status = RK_NO_MEMORY;
    finish(work);
}

static void call(rk_proc *self, job *work) {
    uint64_t state = rk__lock_self(self);
    self->origin = (rk_proc_fn *)(void (*)(void))work->fn;
    rk__unlock(self, state);
    rk__mutex_lock(&work->pool->mutex);
    work->runner = rk__pid_of(self);
    bool wanted = !rk__is_none(work->caller);
    rk__mutex_unlock(&work->pool->mutex);
    work->status = RK_EXITED; /* unless the function returns */
    if (!wanted)
        return;
    const rk_offload_pool_options *options = &work->pool->options;
    rk__assert_may_block("an offloaded call");
    if (!work->thread->started)
        work->thread->state =
            options->start ? options->start(self, options->context) : options->context;
    work->thread->started = true;
    rk__message *arg = work->term;
    work->term = NULL;
    rk_term result = work->fn(self, rk__message_open(self, arg));
    work->term = rk__message_pack(result);
    work->status = RK_OK;
}

static void run(job *work) {
    rk_proc *self;
    if ((work->status = rk__attach_thread(&self)) != RK_OK) {
        finish(work);
        return;
    }
    if ((work->status = rk__attach_to(rk__pid_of(self), &work->watch)) == RK_OK)
        call(self, work);
    else
        finish(work);
    rk__thread_detach(rk__end(self, RK_ATOM(normal)));
}

static void dequeue(job *work) {
    rk__list_remove(&work->pool->queue, &work->node);
    work->pool->queued--;
}

/* Threads */

static void serve(pool_thread *thread) {
    thread_pool *pool = thread->pool;
    rk__mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        if (!pool->queue.first) {
            rk__condition_wait(&pool->work, &pool->mutex, RK_NEVER);
            continue;
        }
        job *work = RK_CONTAINER_OF(pool->queue.first, job, node);
        dequeue(work);
        work->stage = RUNNING;
        work->thread = thread;
        pool->idle--;
        rk__mutex_unlock(&pool->mutex);
        run(work);
        rk__mutex_lock(&pool->mutex);
        pool->idle++;
    }
    rk__mutex_unlock(&pool->mutex);
}

/* The oldest caller may have to start a thread. The pool is locked. */
static void notify_next_caller(const thread_pool *pool) {
    if (pool->queue.first)
        rk__notify(RK_CONTAINER_OF(pool->queue.first, job, node)->caller);
}

static void free_thread(pool_thread *thread) {
    const rk_offload_pool_options *options = &thread->pool->options;
    if (thread->started && options->stop) {
        rk__assert_may_block("a pool's stop hook");
        options->stop(thread->state);
    }
    rk__pool_free(thread, sizeof *thread);
}

static void thread_ended(void *argument) {
    pool_thread *thread = argument;
    thread_pool *pool = thread->pool;
    void *fault_stack = thread->fault_stack;
    free_thread(thread);
    rk__fault_stack_close(fault_stack);
    rk__mutex_lock(&pool->mutex);
    rk__os_thread earlier = rk__os_thread_retire(&pool->last_ended);
    if (--pool->live == 0)
        rk__condition_wake_all(&pool->none_left);
    notify_next_caller(pool);
    rk__mutex_unlock(&pool->mutex);
    rk__os_thread_join(&earlier);
}

static void *thread_main(void *argument) {
    pool_thread *thread = argument;
    rk__os_adopt_thread("rk-offload");
    thread->fault_stack = rk__fault_stack_open();
    pthread_cleanup_push(thread_ended, thread);
    serve(thread);
    pthread_cleanup_pop(true);
    return NULL;
}

static pool_thread *new_thread(thread_pool *pool) {
    pool_thread *thread = rk__pool_alloc(sizeof *thread);
    if (thread)
        *thread = (pool_thread){.pool = pool};
    return thread;
}

/* The pool is locked, but not while the thread starts. */
static bool add_thread(thread_pool *pool) {
    pool->live++;
    pool->idle++;
    rk__mutex_unlock(&pool->mutex);
    pool_thread *thread = new_thread(pool);
    bool started = thread && rk__os_thread_start(NULL, THREAD_STACK, thread_main, thread);
    if (thread && !started)
        free_thread(thread);
    rk__mutex_lock(&pool->mutex);
    pool->live -= !started;
    pool->idle -= !started;
    return started;
}

/* Seeded mode */

static void release_seeded_thread(pool_thread *thread, bool reusable) {
    thread_pool *pool = thread->pool;
    if (!reusable)
        free_thread(thread);
    rk__mutex_lock(&pool->mutex);
    if (reusable)
        rk__list_append(&pool->idle_threads, &thread->node);
    else
        pool->live--;
    notify_next_caller(pool);
    rk__mutex_unlock(&pool->mutex);
}

static void seeded_runner(rk_proc *self, rk_term address) {
    call(self, (job *)rk__small_value(address));
}

static rk_status spawn_runner(rk_proc *self, job *work) {
    self->no_yield++; /* the runner must not start, nor its caller end, before it is watched */
    rk_status status = rk__spawn(self, seeded_runner, seeded_runner, rk__small((intptr_t)work),
                                 &(rk_spawn_options){.stack_size = THREAD_STACK}, &work->runner);
    if (status == RK_OK && (status = rk__attach_to(work->runner, &work->watch)) != RK_OK)
        rk__kill_for_memory(work->runner, false);
    self->no_yield--;
    return status;
}

/* Starts the oldest job, which is the caller's. The pool is locked, but not during the spawn. */
static void run_on_schedule(rk_proc *self, job *work) {
    thread_pool *pool = work->pool;
    if (pool->idle_threads.first)
        work->thread = RK_CONTAINER_OF(rk__list_pop(&pool->idle_threads), pool_thread, node);
    else if ((work->thread = new_thread(pool)))
        pool->live++;
    dequeue(work);
    notify_next_caller(pool);
    rk__mutex_unlock(&pool->mutex);
    rk_status status = work->thread ? spawn_runner(self, work) : RK_NO_MEMORY;
    if (status != RK_OK && work->thread)
        release_seeded_thread(work->thread, true);
    rk__mutex_lock(&pool->mutex);
    work->status = status == RK_OK ? RK_EXITED : status;
    work->stage = status == RK_OK ? RUNNING : FINISHED;
}

/* Callers */

/* Whether the caller of a queued job has to start a thread, or in seeded mode the job itself. */
static bool is_due_to_start(const job *work) {
    const thread_pool *pool = work->pool;
    bool has_room = pool->live < pool->options.threads;
    if (rk__is_seeded)
        return pool->queue.first == &work->node && (has_room || pool->idle_threads.first);
    return has_room && pool->idle < pool->queued;
}

static rk__wait_verdict check_job(rk__wait_spec *wait) {
    job *work = wait->subject;
    bool starts = work->stage == QUEUED && wait->status == RK_OK && !work->start_failed &&
                  is_due_to_start(work);
    work->start_failed = false;
    return starts || work->stage == FINISHED ? RK_WAIT_OVER : RK_WAIT_BLOCKED;
}

/* Waits until the job has finished, and starts threads as it needs them. The pool is locked. */
static rk_status wait_for_job(rk_proc *self, job *work, int64_t deadline) {
    for (thread_pool *pool = work->pool;;) {
        rk_status status = rk__wait_until(self, &(rk__wait_spec){.check = check_job,
                                                                 .subject = work,
                                                                 RK_GUARDED_BY(&pool->mutex),
                                                                 .cause = RK_BLOCK_OFFLOAD,
                                                                 .deadline = deadline});
        if (status != RK_OK || work->stage == FINISHED)
            return status;
        if (rk__is_seeded)
            run_on_schedule(self, work);
        else if ((work->start_failed = !add_thread(pool)) && pool->live == 0 &&
                 work->stage == QUEUED)
            return RK_SYSTEM;
    }
}

/* Returns RK_OK once the job has finished. Otherwise the caller no longer has the job. */
static rk_status await(rk_proc *self, job *work, int64_t deadline) {
    thread_pool *pool = work->pool;
    rk__mutex_lock(&pool->mutex);
    rk__list_append(&pool->queue, &work->node);
    pool->queued++;
    rk__condition_wake_one(&pool->work);
    rk_status status = wait_for_job(self, work, deadline);
    bool finished = work->stage == FINISHED, queued = work->stage == QUEUED;
    rk_term runner = work->runner;
    work->caller = RK_NONE;
    if (queued)
        dequeue(work);
    if (pool->queue.first && is_due_to_start(RK_CONTAINER_OF(pool->queue.first, job, node)))
        notify_next_caller(pool);
    rk__mutex_unlock(&pool->mutex);
    if (finished)
        return RK_OK;
    rk__kill_pid(runner, NULL);
    if (queued)
        free_job(work);
    return status;
}

/* Frees a job that has finished, and returns as rk_offload. */
static rk_status collect(rk_proc *self, job *work, rk_term *result) {
    rk_status status = work->status;
    rk__message *answer = NULL;
    if (status == RK_OK || status == RK_EXITED) {
        answer = work->term;
        work->term = NULL;
    }
    free_job(work);
    if (!answer)
        return rk__conclude(self, RK_OUTCOME(status));
    rk_term term = rk__message_open(self, answer);
    if (status == RK_EXITED)
        return rk__explain(self, status, term);
    if (result)
        *result = term;
    return RK_OK;
}

static rk_status offload(rk_proc *self, thread_pool *pool, rk_offload_fn *fn, rk_term arg,
                         rk_time timeout, rk_term *result) {
    int64_t deadline = rk__deadline_of(timeout);
    rk__yield_point(self, RK_COST_IO);
    if (deadline == 0 || rk_cancelled(self))
        return rk__conclude(self, RK_OUTCOME(deadline == 0 ? RK_TIMEOUT : RK_CANCELLED));
    if (!rk__can_wait(self, deadline))
        rk__fail_to_wait(self);
    job *work = rk__pool_alloc(sizeof *work);
    if (!work)
        return rk__conclude(self, RK_OUTCOME(RK_NO_MEMORY));
    *work = (job){.watch.end = runner_ended,
                  .pool = pool,
                  .fn = fn,
                  .caller = rk__pid_of(self),
                  .status = RK_NO_MEMORY,
                  .term = rk__message_pack(arg)};
    rk__sched_hold();
    rk_status status = work->term ? await(self, work, deadline) : RK_OK;
    rk__sched_release();
    return status == RK_OK ? collect(self, work, result) : rk__conclude(self, RK_OUTCOME(status));
}

rk_status rk__offload(rk_proc *self, rk__offload_pool which, rk_offload_fn *fn, rk_term arg,
                      rk_time timeout, rk_term *result) {
    return offload(self, &pools[which], fn, arg, timeout, result);
}

static void check_function(const char *caller, rk_offload_fn *fn) {
    if (!fn)
        rk__fail("badarg", "%s: expected a function, got a null pointer", caller);
}

rk_status rk_offload(rk_proc *self, rk_offload_fn *fn, rk_term arg, rk_time timeout,
                     rk_term *result) {
    check_function(__func__, fn);
    return offload(self, &pools[RK_POOL_OF_CALLS], fn, arg, timeout, result);
}

void *rk_offload_state(rk_proc *self) {
    rk__attachment *watch = rk__find_attachment(self, runner_ended);
    if (!watch)
        rk__fail("badarg", "rk_offload_state: called by a process that is no offloaded call");
    return RK_CONTAINER_OF(watch, job, watch)->thread->state;
}

/* Pools */

static thread_pool *find_pool(rk_term name) {
    thread_pool *pool = atomic_load_explicit(&named_pools, memory_order_acquire);
    while (pool && !rk__same(pool->name, name))
        pool = pool->next;
    return pool;
}

rk_status rk_offload_to(rk_proc *self, rk_term pool, rk_offload_fn *fn, rk_term arg,
                        rk_time timeout, rk_term *result) {
    RK_CHECK_ARGUMENT(rk__is_atom(pool), "the name of a pool", pool);
    check_function(__func__, fn);
    thread_pool *found = find_pool(pool);
    return found ? offload(self, found, fn, arg, timeout, result)
                 : rk__conclude(self, RK_OUTCOME(RK_NOT_FOUND));
}

static rk_status add_pool(rk_term name, const rk_offload_pool_options *options) {
    thread_pool *pool = find_pool(name);
    if (pool) {
        const rk_offload_pool_options *old = &pool->options;
        bool same = old->threads == options->threads && old->start == options->start &&
                    old->stop == options->stop && old->context == options->context;
        return same ? RK_OK : RK_EXISTS;
    }
    if (!(pool = rk__pool_alloc(sizeof *pool)))
        return RK_NO_MEMORY;
    *pool = (thread_pool){.next = atomic_load(&named_pools), .name = name, .options = *options};
    atomic_store_explicit(&named_pools, pool, memory_order_release);
    return RK_OK;
}

rk_status rk_offload_pool(rk_proc *self, rk_term name, const rk_offload_pool_options *options) {
    RK_CHECK_ARGUMENT(rk__is_atom(name), "an atom", name);
    RK_CHECK_RESERVED(rk_offload_pool_options, options);
    rk_offload_pool_options settled = options ? *options : (rk_offload_pool_options){0};
    if (settled.threads > MOST_THREADS)
        rk__fail("badarg", "rk_offload_pool_options: `threads` can be at most %d", MOST_THREADS);
    if (rk__is_unlendable_local(settled.context))
        rk__fail("badarg", "rk_offload_pool_options: `context` is a local variable of a process, "
                           "and the pool would outlast it");
    if (settled.threads == 0)
        settled.threads = pools[RK_POOL_OF_CALLS].options.threads;
    rk__mutex_lock(&pools[0].mutex);
    rk_status status = add_pool(name, &settled);
    rk__mutex_unlock(&pools[0].mutex);
    return rk__conclude(self, RK_OUTCOME(status));
}

void rk__offload_start(unsigned threads) {
    for (size_t i = 0; i < RK_OFFLOAD_POOLS; i++)
        pools[i] = (thread_pool){.options.threads = threads};
}

static void stop_pool(thread_pool *pool) {
    while (pool->idle_threads.first)
        release_seeded_thread(RK_CONTAINER_OF(rk__list_pop(&pool->idle_threads), pool_thread, node),
                              false);
    rk__mutex_lock(&pool->mutex);
    pool->stopping = true;
    rk__condition_wake_all(&pool->work);
    while (pool->live > 0)
        rk__condition_wait(&pool->none_left, &pool->mutex, RK_NEVER);
    rk__mutex_unlock(&pool->mutex);
    rk__os_thread_join(&pool->last_ended);
}

void rk__offload_stop(void) {
    for (thread_pool *pool = atomic_exchange(&named_pools, NULL), *next; pool; pool = next) {
        next = pool->next;
        stop_pool(pool);
        rk__pool_free(pool, sizeof *pool);
    }
    for (size_t i = 0; i < RK_OFFLOAD_POOLS; i++)
        stop_pool(&pools[i]);
}
