/* offload.c: running a function of terms on another thread.
 *
 * For each job a thread attaches as a new process, so nothing of one job is left for the next, and
 * a job fails, or is killed, as any process is. One that ends abruptly takes its thread with it,
 * and a caller that is still waiting starts another.
 *
 * A pool's mutex guards it and its jobs. A job is freed by the later of its caller and its thread.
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

/* What libraries expect of a thread. Only the part that is used takes memory. */
#define THREAD_STACK ((size_t)8 << 20)

typedef struct {
    RK_MUTEX(RK_RANK_OFFLOAD_POOL) mutex;
    rk__condition work;
    rk__list queue, threads;
    unsigned queued, idle, live, bound;
    bool stopping;
} thread_pool;

typedef struct {
    rk__node node;
    thread_pool *pool;
    pthread_t handle;
    void *fault_stack;
    bool ended; /* and is yet to be joined */
} pool_thread;

typedef struct {
    rk__node node;
    rk__attachment watch; /* on the process that runs it */
    thread_pool *pool;
    rk_offload_fn *fn;
    rk_term caller; /* RK_NONE once it has given up */
    rk_term runner;
    enum {
        QUEUED,
        RUNNING,
        FINISHED
    } stage;
    /* While it runs, these are its thread's. */
    rk_status status;
    rk__message *term; /* its argument, and then its result or the reason that it ended for */
} job;

static thread_pool pools[RK_OFFLOAD_POOLS];

static void replace_term(job *work, rk__message *term) {
    if (work->term)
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

static void runner_ended(rk_proc *self, rk__attachment *watch, rk_term reason) {
    (void)self;
    job *work = RK_CONTAINER_OF(watch, job, watch);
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

static void serve(thread_pool *pool) {
    rk__mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        if (!pool->queue.first) {
            rk__condition_wait(&pool->work, &pool->mutex, RK_NEVER);
            continue;
        }
        job *work = RK_CONTAINER_OF(pool->queue.first, job, node);
        dequeue(work);
        work->stage = RUNNING;
        pool->idle--;
        rk__mutex_unlock(&pool->mutex);
        run(work);
        rk__mutex_lock(&pool->mutex);
        pool->idle++;
    }
    rk__mutex_unlock(&pool->mutex);
}

/* It may be for that one to start a thread. */
static void notify_next_caller(const thread_pool *pool) {
    if (pool->queue.first)
        rk__notify(RK_CONTAINER_OF(pool->queue.first, job, node)->caller);
}

static void thread_ended(void *argument) {
    pool_thread *thread = argument;
    thread_pool *pool = thread->pool;
    rk__fault_stack_close(thread->fault_stack);
    rk__mutex_lock(&pool->mutex);
    thread->ended = true;
    pool->live--;
    notify_next_caller(pool);
    rk__mutex_unlock(&pool->mutex);
}

static void *thread_main(void *argument) {
    pool_thread *thread = argument;
    rk__os_adopt_thread("rk-offload");
    thread->fault_stack = rk__fault_stack_open();
    pthread_cleanup_push(thread_ended, thread);
    serve(thread->pool);
    pthread_cleanup_pop(true);
    return NULL;
}

static void join(pool_thread *thread) {
    pthread_join(thread->handle, NULL);
    rk__list_remove(&thread->pool->threads, &thread->node);
    rk__pool_free(thread, sizeof *thread);
}

static bool add_thread(thread_pool *pool) {
    for (rk__node *node = pool->threads.first, *next; node; node = next) {
        next = node->next;
        if (RK_CONTAINER_OF(node, pool_thread, node)->ended)
            join(RK_CONTAINER_OF(node, pool_thread, node));
    }
    pool_thread *thread = rk__pool_zalloc(sizeof *thread);
    if (!thread)
        return false;
    thread->pool = pool;
    if (!rk__os_thread_start(&thread->handle, THREAD_STACK, thread_main, thread)) {
        rk__pool_free(thread, sizeof *thread);
        return false;
    }
    rk__list_append(&pool->threads, &thread->node);
    pool->live++;
    pool->idle++;
    return true;
}

/* Starts the threads that the queue needs and the bound allows. False if there is none at all. */
static bool staff(thread_pool *pool) {
    while (pool->idle < pool->queued && pool->live < pool->bound && add_thread(pool)) {
    }
    return pool->live > 0;
}

static void scheduled_runner(rk_proc *self, rk_term address) {
    call(self, (job *)rk__small_value(address));
}

/* In seeded mode a job is an ordinary process, and so part of the schedule. */
static void run_on_schedule(rk_proc *self, job *work) {
    work->stage = RUNNING;
    self->no_yield++; /* it must not start, nor its caller end, before it is watched */
    work->status = rk__spawn(self, scheduled_runner, scheduled_runner, rk__small((intptr_t)work),
                             &(rk_spawn_options){.stack_size = THREAD_STACK}, &work->runner);
    if (work->status == RK_OK &&
        (work->status = rk__attach_to(work->runner, &work->watch)) != RK_OK)
        rk__kill_for_memory(work->runner, false);
    self->no_yield--;
    if (work->status == RK_OK)
        work->status = RK_EXITED;
    else
        work->stage = FINISHED;
}

/* A queued job that no thread can be started for has nothing to wait for. */
static rk__wait_verdict check_job(rk__wait_spec *wait) {
    job *work = wait->subject;
    if (work->stage == FINISHED || (!staff(work->pool) && work->stage == QUEUED))
        return RK_WAIT_OVER;
    return RK_WAIT_BLOCKED;
}

/* Returns RK_OK once the job has finished. Otherwise the caller no longer has it. */
static rk_status await(rk_proc *self, job *work, int64_t deadline) {
    thread_pool *pool = work->pool;
    rk__mutex_lock(&pool->mutex);
    if (rk__is_seeded) {
        run_on_schedule(self, work);
    } else {
        rk__list_append(&pool->queue, &work->node);
        pool->queued++;
        rk__condition_wake_one(&pool->work);
    }
    rk_status status = rk__wait_until(self, &(rk__wait_spec){.check = check_job,
                                                             .subject = work,
                                                             RK_GUARDED_BY(&pool->mutex),
                                                             .cause = RK_BLOCK_OFFLOAD,
                                                             .deadline = deadline});
    bool finished = work->stage == FINISHED, queued = work->stage == QUEUED;
    rk_term runner = work->runner;
    work->caller = RK_NONE;
    if (queued) {
        dequeue(work);
        notify_next_caller(pool);
    }
    rk__mutex_unlock(&pool->mutex);
    if (finished)
        return RK_OK;
    rk__kill_pid(runner, NULL);
    if (queued)
        free_job(work);
    return status == RK_OK ? RK_SYSTEM : status;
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

rk_status rk__offload(rk_proc *self, rk__offload_pool which, rk_offload_fn *fn, rk_term arg,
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
                  .pool = &pools[which],
                  .fn = fn,
                  .caller = rk__pid_of(self),
                  .status = RK_NO_MEMORY,
                  .term = rk__message_pack(arg)};
    rk__sched_hold();
    rk_status status = work->term ? await(self, work, deadline) : RK_OK;
    rk__sched_release();
    return status == RK_OK ? collect(self, work, result) : rk__conclude(self, RK_OUTCOME(status));
}

rk_status rk_offload(rk_proc *self, rk_offload_fn *fn, rk_term arg, rk_time timeout,
                     rk_term *result) {
    if (!fn)
        rk__fail("badarg", "rk_offload: expected a function, got a null pointer");
    return rk__offload(self, RK_POOL_OF_CALLS, fn, arg, timeout, result);
}

void rk__offload_start(unsigned threads) {
    for (size_t i = 0; i < RK_OFFLOAD_POOLS; i++)
        pools[i] = (thread_pool){.bound = threads};
}

void rk__offload_stop(void) {
    for (thread_pool *pool = pools; pool < pools + RK_OFFLOAD_POOLS; pool++) {
        rk__mutex_lock(&pool->mutex);
        pool->stopping = true;
        rk__condition_wake_all(&pool->work);
        rk__mutex_unlock(&pool->mutex);
        while (pool->threads.first)
            join(RK_CONTAINER_OF(pool->threads.first, pool_thread, node));
    }
}
