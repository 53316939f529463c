/* job.c: the public calls of maps and pools. A job is `{job, Results, Coordinator, Resource}`.
 *
 * The coordinator is a producer, so it ends when nobody holds Results any more.
 */
#include "skeleton/job.h"

#include "process/lifecycle/spawn.h"
#include "rookery/link.h"
#include "rookery/port.h"
#include "skeleton/divide.h"
#include "skeleton/job_spec.h"
#include "term/core/check.h"
#include "term/core/options.h"

enum {
    DEFAULT_BATCH = 1024,
    DEFAULT_PAUSE_MS = 100
};

const rk_resource_type rk__job_type = {.name = "job"};

/* What a public call asks for. */
typedef struct {
    const char *caller;
    rk__job_kind kind;
    rk_any_fn *fn;
    rk_combine_fn *combine;
    rk_term items, initial;
    bool streams;
} request;

typedef struct {
    rk_term results, coordinator, resource;
} handle;

static void check_options(const char *caller, const rk_job_options *options) {
    RK_CHECK_RESERVED(rk_job_options, options);
    if (options->prefetch > RK_MAX_PREFETCH)
        rk__fail("badarg", "%s: prefetch is at most %d", caller, RK_MAX_PREFETCH);
    rk__check_duration("rk_job_options.item_timeout", options->item_timeout);
    rk__check_duration("rk_job_options.backoff", options->backoff);
    if (options->backoff.ns == RK_FOREVER.ns)
        rk__fail("badarg", "%s: backoff cannot be RK_FOREVER; for no retry, leave retries at zero",
                 caller);
    if (!options->pes != !options->pe_count)
        rk__fail("badarg", "%s: set both of pes and pe_count, or neither", caller);
    for (size_t i = 0; options->pes && i < options->pe_count; i++) {
        rk_pe pe = options->pes[i];
        if (pe < 0)
            rk__fail("badarg", "%s: %d is not the number of a PE", caller, pe);
        if (options->isolate && pe >= rk_pe_count())
            rk__fail("badarg", "%s: isolate needs PEs that were launched, and %d was not", caller,
                     pe);
    }
}

static rk_term list_pes(rk_proc *self, const rk_job_options *options) {
    rk_term pes = RK_NIL;
    for (size_t i = options->pes ? options->pe_count : (size_t)rk_pe_count(); i-- > 0;)
        pes = rk_cons(self, rk_int(self, options->pes ? options->pes[i] : (rk_pe)i), pes);
    return pes;
}

static rk_term new_resource(rk_proc *self, const request *asked, const rk_job_options *options) {
    rk_term resource = rk_resource_new(self, &rk__job_type, sizeof(rk__job), 0);
    rk__job *job = rk_resource_get(resource, &rk__job_type);
    bool can_order = asked->streams || asked->kind == RK_JOB_MAP || asked->kind == RK_JOB_REDUCE;
    job->kind = asked->kind;
    job->streams = asked->streams;
    job->ordered = can_order && !options->unordered;
    job->isolate = options->isolate;
    job->workers = options->workers;
    job->prefetch = options->prefetch;
    job->retries = options->retries;
    job->batch = options->batch ? options->batch : DEFAULT_BATCH;
    job->window = options->window;
    job->item_timeout = rk_remaining(options->item_timeout);
    bool pauses = options->backoff.kind != RK_TIME_UNSET;
    job->failure_pause = pauses ? rk_remaining(options->backoff) : 0;
    job->timeout_pause = pauses ? job->failure_pause : RK_MILLIS(DEFAULT_PAUSE_MS).ns;
    if (!rk_is_placeholder(asked->items))
        rk__job_write(&job->total, rk__length(asked->caller, "a list or a stream", asked->items));
    return resource;
}

static handle start(rk_proc *self, const request *asked, const rk_job_options *options) {
    static const rk_job_options defaults;
    options = options ? options : &defaults;
    check_options(asked->caller, options);
    rk_term channel, spec = rk__job_spec_pack(
                         asked->caller, self,
                         &(rk__job_spec){asked->kind, asked->fn, asked->combine, options->shared});
    handle job = {.resource = new_resource(self, asked, options)};
    job.results =
        rk_placeholder_with(self, &channel, &(rk_port_options){.window = options->window});
    job.coordinator = rk__spawn_private(
        self, rk__coordinate,
        rk_make(self, "{%, %, %, %, %, %}", job.resource, channel, spec, asked->items,
                rk_is_none(asked->initial) ? RK_NIL : asked->initial, list_pes(self, options)),
        &(rk_spawn_options){.label = asked->caller});
    rk_entrust(self, job.results, job.coordinator);
    return job;
}

/* One call */

static rk_status run(rk_proc *self, const request *asked, const rk_job_options *options,
                     rk_term *result) {
    rk__check_pointer(asked->caller, result, "a place for the result");
    return rk__await_outcome(self, start(self, asked, options).results, result);
}

rk_status rk_parallel_map(rk_proc *self, rk_item_fn *fn, rk_term items,
                          const rk_job_options *options, rk_term *results) {
    request asked = {__func__, RK_JOB_MAP, (rk_any_fn *)fn, .items = items};
    return run(self, &asked, options, results);
}

rk_status rk_parallel_reduce(rk_proc *self, rk_item_fn *fn, rk_combine_fn *combine, rk_term initial,
                             rk_term items, const rk_job_options *options, rk_term *result) {
    RK_CHECK_TERM(initial);
    request asked = {__func__, RK_JOB_REDUCE, (rk_any_fn *)fn, combine, items, .initial = initial};
    return run(self, &asked, options, result);
}

rk_status rk_work_pool(rk_proc *self, rk_task_fn *fn, rk_term tasks, const rk_job_options *options,
                       rk_term *results) {
    request asked = {__func__, RK_JOB_POOL, (rk_any_fn *)fn, .items = tasks};
    return run(self, &asked, options, results);
}

rk_status rk_divide_and_conquer(rk_proc *self, rk_task_fn *divide, rk_combine_fn *combine,
                                rk_term problem, const rk_job_options *options, rk_term *solution) {
    RK_CHECK_TERM(problem);
    request asked = {__func__, RK_JOB_DIVIDE, (rk_any_fn *)divide, combine,
                     .items = rk_cons(self, rk__divide_root(self, problem), RK_NIL)};
    return run(self, &asked, options, solution);
}

/* Jobs */

/* Others may hold the results when the owner ends, and the coordinator may be waiting for them to
 * read. A link would not do: it ignores a normal end, and works both ways. */
static void watch_owner(rk_proc *self, rk_term arg) {
    rk_term owner, coordinator;
    rk_assert_match(self, arg, "{%, %}", &owner, &coordinator);
    rk_monitor(self, owner);
    rk_monitor(self, coordinator);
    rk_receive(self, RK_FOREVER);
    rk_send_exit(self, coordinator, rk_make(self, "shutdown"));
}

static rk_term start_job(rk_proc *self, const request *asked, const rk_job_options *options) {
    handle job = start(self, asked, options);
    rk__spawn_private(self, watch_owner, rk_tuple2(self, rk_self(self), job.coordinator), NULL);
    return rk_make(self, "{job, %, %, %}", job.results, job.coordinator, job.resource);
}

rk_term rk_job_map(rk_proc *self, rk_item_fn *fn, rk_term items, const rk_job_options *options) {
    request asked = {__func__, RK_JOB_MAP, (rk_any_fn *)fn, .items = items, .streams = true};
    return start_job(self, &asked, options);
}

rk_term rk_job_pool(rk_proc *self, rk_task_fn *fn, rk_term tasks, const rk_job_options *options) {
    request asked = {__func__, RK_JOB_POOL, (rk_any_fn *)fn, .items = tasks, .streams = true};
    return start_job(self, &asked, options);
}

static handle handle_of(const char *caller, rk_term job) {
    if (!rk_is_tuple(job) || rk_arity(job) != 4 ||
        !rk_resource_is(rk_element(job, 3), &rk__job_type))
        rk__bad_argument(caller, "a job", job);
    return (handle){rk_element(job, 1), rk_element(job, 2), rk_element(job, 3)};
}

rk_status rk_job_next(rk_proc *self, rk_term job, rk_time timeout, rk_job_result *result) {
    rk__check_pointer(__func__, result, "a place for the result");
    rk_term next;
    rk_status status = rk_stream_next(self, handle_of(__func__, job).results, timeout, &next);
    if (status != RK_OK)
        return status;
    *result = (rk_job_result){0};
    if (!rk_match(self, next, "{ok, %, %}", &result->index, &result->value))
        rk_assert_match(self, next, "{error, %, %, %}", &result->index, &result->item,
                        &result->reason);
    return RK_OK;
}

rk_term rk_job_stream(rk_term job) {
    return handle_of(__func__, job).results;
}

void rk_job_info(rk_term job, rk_job_stats *stats) {
    rk__check_pointer(__func__, stats, "a place for the figures");
    const rk__job *counts = rk_resource_get(handle_of(__func__, job).resource, &rk__job_type);
    *stats = (rk_job_stats){.total = rk__job_read(&counts->total),
                            .running = rk__job_read(&counts->running),
                            .succeeded = rk__job_read(&counts->succeeded),
                            .failed = rk__job_read(&counts->failed),
                            .retried = rk__job_read(&counts->retried),
                            .workers = rk__job_read(&counts->live_workers)};
}

void rk_job_cancel(rk_proc *self, rk_term job) {
    rk_send_exit(self, handle_of(__func__, job).coordinator, rk_make(self, "cancelled"));
}
