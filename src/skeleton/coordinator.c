/* coordinator.c: keeps the workers of one job fed, and decides what a failure means.
 *
 * Invariant: every item that is not settled is in the work queue, or in the batches of just one
 * slot. An item is blamed only if nothing else can have been the cause; when in doubt, it is run
 * again in a way that will tell. worker.h lists the messages. Design: docs/design/skeletons.md
 */
#include "skeleton/job.h"

#include "rookery/link.h"
#include "rookery/log.h"
#include "rookery/port.h"
#include "sched/clock.h"
#include "skeleton/results.h"
#include "skeleton/worker.h"

enum {
    /* A batch should take a share of the job's age, within bounds: so a short job is spread out
     * quickly, and a long one is seldom interrupted. */
    AGE_PER_BATCH = 16,
    SHORTEST_BATCH_NS = 2000000,
    LONGEST_BATCH_NS = 16000000,
    BATCH_NS_PER_WORKER = 50000, /* at least, so that the coordinator keeps up */
    QUICK_BATCHES = 4,           /* a batch is quick if it takes under this many times its due */
    DEFAULT_PREFETCH = 3,
    WINDOW_PER_WORKER = 4096,
    MOST_DOUBLINGS = 5,    /* of the pause between an item's tries */
    KEEPER_PATIENCE_S = 3, /* for a keeper on another PE to report a worker that is stopping */
    FAILED_STARTS = 3,     /* in a row, after which a slot is given up */
    FATAL_LOSSES = 3 /* of PEs, after which an item has failed: one in company, and two alone */
};

typedef enum {
    STARTING,
    WORKING,
    STOPPING, /* its worker was late, or is dying */
    SILENT,   /* its keeper has not reported that, so its PE may be frozen; it holds nothing */
    VACANT    /* for good */
} slot_state;

/* The coordinator's record of one worker, which passes to that worker's replacement. */
typedef struct {
    rk_term requests; /* a root: its worker's unfilled channels, in order */
    rk_term batches;  /* a root: the batches that its worker holds, packed, in order */
    rk_term keeper, worker;
    slot_state state;
    bool isolated;
    bool has_new_pe;   /* no item has run in its PE, so none can have damaged it */
    bool runs_suspect; /* its worker holds just one item, which was on a PE that died */
    bool quick;        /* its last batch took under QUICK_BATCHES times its due */
    bool unanswered;   /* if its worker ends now, the first batch is to blame */
    unsigned held, failed_starts;
    size_t batch_size;
    int64_t due; /* when the first batch has taken too long, or the stopping has */
} slot;

typedef struct {
    rk__job *job;
    rk__work_queue work_queue;
    rk__results results;
    rk_term orders;
    slot *slots; /* the object of a resource, which this pointer holds */
    size_t slot_count, slot_room;
    rk_term by_keeper;    /* a map to the numbers of the slots that are not vacant */
    size_t isolated;      /* how many of those slots have a PE of their own, and are not silent */
    rk_term last_failure; /* why the last slot fell vacant */
    size_t window;
    int64_t started;
    int64_t batch_ns; /* the time that a batch should take; it never falls */
} coordinator;

#define FOR_EACH_SLOT(at, me)                                                                      \
    for (slot *at = (me)->slots; at < (me)->slots + (me)->slot_count; at++)

static size_t worker_count(const coordinator *me) {
    return rk_map_size(me->by_keeper);
}

/* Slots */

static void fill_slot(rk_proc *self, coordinator *me, slot *at, rk_term keeper, bool isolated) {
    *at = (slot){RK_NIL,         RK_NIL, keeper, .isolated = isolated, .has_new_pe = isolated,
                 .batch_size = 1};
    me->by_keeper = rk_map_put(self, me->by_keeper, keeper, rk_int(self, at - me->slots));
    me->isolated += isolated;
    rk__job_write(&me->job->live_workers, worker_count(me));
    rk_monitor(self, keeper);
}

static void vacate_slot(rk_proc *self, coordinator *me, slot *at, rk_term reason) {
    at->state = VACANT;
    me->by_keeper = rk_map_remove(self, me->by_keeper, at->keeper);
    me->isolated -= at->isolated;
    me->last_failure = reason;
    rk__job_write(&me->job->live_workers, worker_count(me));
}

static slot *add_slot(rk_proc *self, coordinator *me) {
    slot *at = &me->slots[me->slot_count++];
    rk_root_add(self, &at->requests, 1);
    rk_root_add(self, &at->batches, 1);
    return at;
}

static bool is_usable(const slot *at) {
    return at->state != VACANT && at->state != SILENT;
}

/* Asks every PE at once, and returns the list of keepers. */
static rk_term start_all_keepers(rk_proc *self, coordinator *me, rk_term pes) {
    const rk__job *job = me->job;
    bool may_grow = job->kind == RK_JOB_POOL || job->kind == RK_JOB_DIVIDE ||
                    !rk_is_none(me->work_queue.source);
    size_t pe_count = rk_length(pes);
    size_t most = may_grow ? UINT32_MAX : (me->work_queue.fresh + pe_count - 1) / pe_count;
    rk_term arg = rk_make(self, "{%, %, %, %}", me->orders, job->isolate, job->workers, most);
    rk_term answers = RK_NIL, keepers = RK_NIL, started;
    RK_FOR_EACH(pe, pes)
        answers = rk_cons(self, rk_compute(self, (rk_pe)rk_int_value(pe), rk__start_keepers, arg),
                          answers);
    RK_FOR_EACH(answer, answers) {
        if (rk__await_outcome(self, answer, &started) == RK_OK)
            keepers = rk_append(self, started, keepers);
        else
            me->last_failure = rk_reason(self);
    }
    return keepers;
}

static void open_slots(rk_proc *self, coordinator *me, rk_term keepers) {
    static const rk_resource_type slots_type = {.name = "slots"};
    size_t count = rk_length(keepers);
    me->slot_room = count + rk__core_count(); /* for those that stand in for silent ones */
    me->slots = rk_resource_get(rk_resource_new(self, &slots_type, me->slot_room * sizeof(slot), 0),
                                &slots_type);
    RK_FOR_EACH(keeper, keepers)
        fill_slot(self, me, add_slot(self, me), keeper, me->job->isolate);
    /* A list that is gathered into a list is all in memory anyway. */
    bool bounded = me->job->ordered && (me->job->streams || !rk_is_none(me->work_queue.source));
    me->window = !bounded          ? SIZE_MAX
                 : me->job->window ? me->job->window
                                   : WINDOW_PER_WORKER * count;
}

/* Handing out work */

static void set_batch_time(coordinator *me, int64_t now) {
    size_t share = rk__min((size_t)(now - me->started) / AGE_PER_BATCH, LONGEST_BATCH_NS);
    size_t least = rk__max(SHORTEST_BATCH_NS, BATCH_NS_PER_WORKER * me->slot_count);
    me->batch_ns = (int64_t)rk__max(share, least);
}

/* The longest after the start of a batch that a worker may still begin an item. */
static int64_t time_budget(const coordinator *me) {
    return 2 * me->batch_ns;
}

/* No item begins after the time budget, so a batch that is not answered by `due` has an item that
 * has run for the whole timeout. */
static void start_clock(const coordinator *me, slot *at) {
    at->unanswered = at->held > 0;
    at->due = rk__later(rk_now() + time_budget(me), me->job->item_timeout);
}

static bool any_new_pe(const coordinator *me) {
    FOR_EACH_SLOT(at, me)
    if (at->has_new_pe && is_usable(at))
        return true;
    return false;
}

static bool takes_suspects(const coordinator *me, const slot *at) {
    return at->isolated || me->isolated == 0;
}

/* The map of suspects that the slot `at` is the best place to run alone, or null. */
static rk_term *suspects_for(coordinator *me, const slot *at) {
    if (!takes_suspects(me, at))
        return NULL;
    if (rk_map_size(me->work_queue.repeat_suspects) > 0 && (at->has_new_pe || !any_new_pe(me)))
        return &me->work_queue.repeat_suspects;
    return rk_map_size(me->work_queue.suspects) > 0 ? &me->work_queue.suspects : NULL;
}

static bool may_run(const coordinator *me, const slot *at, const rk__batch *batch) {
    return is_usable(at) && (batch->losses == 0 || takes_suspects(me, at));
}

/* An item goes back to the PE where it failed only if no other can run it. */
static bool suits(const coordinator *me, const slot *at, const rk__paused_item *item) {
    if (rk_pe_of(at->keeper) == item->pe)
        FOR_EACH_SLOT(other, me) {
            if (rk_pe_of(other->keeper) != item->pe && may_run(me, other, &item->batch))
                return false;
        }
    return may_run(me, at, &item->batch);
}

/* Finds an item whose pause is over, for the slot `at`. */
static bool find_retry(rk_proc *self, const coordinator *me, const slot *at,
                       rk__paused_item *item) {
    rk_map_cursor cursor = rk_map_begin(me->work_queue.paused);
    while (rk__work_queue_next_paused(self, &cursor, item) && item->due <= rk_now())
        if (suits(me, at, item))
            return true;
    return false;
}

/* When the first pause that was not over at `now` will be. */
static int64_t next_retry(rk_proc *self, const coordinator *me, int64_t now) {
    rk__paused_item item;
    rk_map_cursor cursor = rk_map_begin(me->work_queue.paused);
    while (rk__work_queue_next_paused(self, &cursor, &item))
        if (item.due > now)
            return item.due;
    return RK_NEVER;
}

static rk__batch choose_batch(rk_proc *self, coordinator *me, const slot *at) {
    size_t waiting = rk__work_queue_size(&me->work_queue), workers = worker_count(me);
    rk__paused_item retry;
    if (find_retry(self, me, at, &retry))
        return at->held ? (rk__batch){0}
                        : rk__work_queue_take_paused(self, &me->work_queue, &retry);
    rk_term *returned_map = suspects_for(me, at);
    if (returned_map)
        return at->held ? (rk__batch){0}
                        : rk__work_queue_take_one(self, &me->work_queue, returned_map);
    /* Towards the end batches shrink, and the last items are kept for whoever is free first. */
    if (at->held > 0 && waiting <= workers)
        return (rk__batch){0};
    size_t share = rk__max(1, rk__min(waiting, me->window) / (2 * workers));
    size_t limit = me->results.delivered + rk__min(me->window, SIZE_MAX / 2);
    return rk__work_queue_take(self, &me->work_queue, rk__min(at->batch_size, share), limit);
}

static void feed(rk_proc *self, coordinator *me, slot *at) {
    bool prefetches = !at->runs_suspect && (at->quick || me->job->prefetch);
    if (at->state != WORKING || rk_is_nil(at->requests) || (at->held > 0 && !prefetches))
        return;
    rk__batch batch = choose_batch(self, me, at);
    if (batch.count == 0)
        return;
    rk_term request = rk_head(at->requests);
    at->requests = rk_tail(at->requests);
    rk_term last = rk_cons(self, rk__batch_pack(self, &batch), RK_NIL);
    at->batches = rk_append(self, at->batches, last);
    at->runs_suspect = batch.losses > 0;
    at->has_new_pe = false;
    rk__job_count(&me->job->running, batch.count);
    /* When work is scarce, a problem that can be divided should come back soon. */
    bool scarce =
        me->job->kind == RK_JOB_DIVIDE && rk__work_queue_size(&me->work_queue) < worker_count(me);
    rk_fill(self, request,
            rk_make(self, "{%, %}", scarce ? SHORTEST_BATCH_NS : time_budget(me), batch.items));
    if (at->held++ == 0)
        start_clock(me, at);
}

/* No worker gets a second batch while another could take a first, and so on. */
static void feed_all(rk_proc *self, coordinator *me) {
    for (unsigned held = 0; held < RK_MAX_PREFETCH && rk__work_queue_size(&me->work_queue) > 0;
         held++)
        FOR_EACH_SLOT(at, me)
    if (at->held == held)
        feed(self, me, at);
}

/* How many items to have read from a stream, for the batches to come. */
static size_t items_wanted(const coordinator *me) {
    size_t items = 1;
    FOR_EACH_SLOT(at, me)
    items += 2 * at->batch_size;
    return rk__min(items, me->window);
}

/* Answers */

static rk__batch pop_batch(rk_proc *self, coordinator *me, slot *at) {
    rk__batch batch = rk__batch_open(self, rk_head(at->batches));
    at->batches = rk_tail(at->batches);
    at->held--;
    rk__job_write(&me->job->running, rk__job_read(&me->job->running) - batch.count);
    return batch;
}

/* Settles the first `count` items of the first batch, and returns the rest of it. */
static rk__batch accept_values(rk_proc *self, coordinator *me, slot *at, size_t count,
                               rk_term values) {
    rk__batch batch = pop_batch(self, me, at);
    rk__results_succeed(self, &me->results, batch.first, count, values);
    rk__batch_skip(&batch, count);
    return batch;
}

static void on_done(rk_proc *self, coordinator *me, slot *at, rk_term answer) {
    size_t count;
    int64_t spent;
    rk_term values, request;
    rk_assert_match(self, answer, "{%, %, %, %}", &count, &values, &spent, &request);
    rk__batch rest = accept_values(self, me, at, count, values);
    rk__work_queue_return(self, &me->work_queue, &rest);
    rk_term last = rk_cons(self, request, RK_NIL);
    at->requests = rk_append(self, at->requests, last);

    size_t fitting = (size_t)((rk__any_integer)count * me->batch_ns / (spent + 1));
    size_t most = rk__min(me->job->batch, 2 * rk__max(count, at->batch_size / 2));
    at->batch_size = rk__max(1, rk__min(fitting, most));
    at->quick = spent < QUICK_BATCHES * me->batch_ns;
    if (at->state == WORKING)
        start_clock(me, at);
    else
        at->unanswered = false; /* the `stop` will hit an item that was not late */
}

/* A job with an item timeout does not wait long for a keeper whose PE may be frozen. */
static void begin_stopping(const coordinator *me, slot *at) {
    bool limited = me->job->item_timeout != RK_NEVER && rk_pe_of(at->keeper) != rk_pe_self();
    at->state = STOPPING;
    at->due = limited ? rk_now() + RK_SECONDS(KEEPER_PATIENCE_S).ns : RK_NEVER;
}

/* Narrows the first batch down to the item that was running. The reason follows, in `ended`. */
static void on_dying(rk_proc *self, coordinator *me, slot *at, rk_term answer) {
    size_t count;
    rk_term values;
    rk_assert_match(self, answer, "{%, %}", &count, &values);
    rk__batch rest = accept_values(self, me, at, count, values);
    rk__batch running = rk__batch_cut(self, &rest, 1);
    rk__work_queue_return(self, &me->work_queue, &rest);
    rk_term first = rk__batch_pack(self, &running);
    at->batches = rk_cons(self, first, at->batches);
    at->held++;
    at->batch_size = rk__max(1, count);
    begin_stopping(me, at);
    rk__job_count(&me->job->running, 1);
}

/* Failures */

static void retry_unless(rk_proc *self, coordinator *me, bool hopeless, const rk__batch *batch,
                         rk_term reason) {
    if (hopeless) {
        rk__results_fail(self, &me->results, batch->first, rk_head(batch->items), reason);
    } else {
        rk__job_count(&me->job->retried, batch->count);
        rk__work_queue_return(self, &me->work_queue, batch);
    }
}

/* Acts on the failure of the one item of `batch`, which is the item's own. */
static void blame(rk_proc *self, coordinator *me, const slot *at, rk__batch *batch,
                  rk_term reason) {
    bool timed_out = rk_match(self, reason, "timeout");
    int64_t pause = timed_out ? me->job->timeout_pause : me->job->failure_pause;
    bool hopeless = ++batch->failures > me->job->retries;
    if (hopeless || (pause == 0 && !timed_out)) {
        retry_unless(self, me, hopeless, batch, reason);
        return;
    }
    for (uint64_t tries = 1; tries < batch->failures && tries <= MOST_DOUBLINGS; tries++)
        pause = rk__later(pause, pause);
    rk__job_count(&me->job->retried, 1);
    rk__work_queue_pause(self, &me->work_queue, batch, rk__later(rk_now(), pause),
                         rk_pe_of(at->keeper));
}

/* Takes back what a worker held when it ended. If its PE was `lost`, answers may have been too, so
 * any of the items may be the cause. Otherwise only the first batch had been begun. */
static void reclaim(rk_proc *self, coordinator *me, slot *at, bool lost, rk_term reason) {
    uint64_t retries = me->job->retries;
    me->isolated += at->state == SILENT && at->isolated;
    for (bool begun = at->unanswered; at->held > 0; begun = false) {
        rk__batch batch = pop_batch(self, me, at);
        if (lost) {
            retry_unless(self, me, ++batch.losses >= FATAL_LOSSES + retries, &batch, reason);
        } else if (begun && batch.count == 1) {
            blame(self, me, at, &batch, reason);
        } else {
            batch.alone |= begun;
            rk__work_queue_return(self, &me->work_queue, &batch);
        }
    }
    *at = (slot){RK_NIL,
                 RK_NIL,
                 at->keeper,
                 .isolated = at->isolated,
                 .has_new_pe = at->isolated && (lost || at->has_new_pe),
                 .failed_starts = at->failed_starts,
                 .batch_size = at->batch_size};
}

/* The keeper's `ended` can overtake the last answers of a worker that ended by itself, and then the
 * wrong item would be blamed. The worker's own 'DOWN' cannot. */
static void await_last_answers(rk_proc *self, coordinator *me, slot *at) {
    rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, _}", rk_monitor(self, at->worker));
    rk_term answer;
    while (rk_expect(self, RK_NO_WAIT, "{done, _, %, %}", at->worker, &answer))
        on_done(self, me, at, answer);
    if (rk_expect(self, RK_NO_WAIT, "{dying, _, %, %}", at->worker, &answer))
        on_dying(self, me, at, answer);
}

static void on_ended(rk_proc *self, coordinator *me, slot *at, bool lost, rk_term reason) {
    if (at->state == WORKING && !lost)
        await_last_answers(self, me, at);
    at->failed_starts = at->state == STARTING ? at->failed_starts + 1 : 0;
    reclaim(self, me, at, lost, reason);
    if (at->failed_starts < FAILED_STARTS) {
        rk_send(self, at->keeper, rk_make(self, "again"));
        return;
    }
    rk_log(self, RK_LOG_WARNING, rk_make(self, "#{reason => %}", reason),
           "a job goes on without a worker that PE %d cannot start", rk_pe_of(at->keeper));
    rk_kill(self, at->keeper);
    vacate_slot(self, me, at, reason);
}

/* An isolated worker here takes the place of one whose PE has died. Suspects are tried there, so an
 * item that killed that PE gets to kill no other that was launched. */
static void on_keeper_gone(rk_proc *self, coordinator *me, slot *at, rk_term reason) {
    rk_pe pe = rk_pe_of(at->keeper);
    rk_term cause = rk_pe_exit_reason(self, pe);
    if (!rk_is_none(cause))
        reason = rk_make(self, "{pe_down, %, %}", pe, cause);
    reclaim(self, me, at, true, reason);
    vacate_slot(self, me, at, reason);
    if (!rk_is_none(cause) && me->isolated < rk__core_count())
        fill_slot(self, me, at, rk__keeper_start(self, me->orders, true), true);
}

/* The keeper's PE may be frozen, and by one of these very items, so they are suspects as if it had
 * died. The slot is kept, and works again if its keeper reports after all. */
static void on_silence(rk_proc *self, coordinator *me, slot *at) {
    rk_log(self, RK_LOG_WARNING, RK_NONE,
           "a job goes on without a worker of PE %d, which is silent", rk_pe_of(at->keeper));
    reclaim(self, me, at, true, rk_make(self, "timeout"));
    at->state = SILENT;
    me->isolated -= at->isolated;
    if (me->isolated < rk__core_count() && me->slot_count < me->slot_room)
        fill_slot(self, me, add_slot(self, me), rk__keeper_start(self, me->orders, true), true);
}

static bool is_timed(const slot *at) {
    return at->state == STOPPING || (at->state == WORKING && at->held > 0);
}

/* Acts on the slots that were late at `now`. */
static void stop_late_workers(rk_proc *self, coordinator *me, int64_t now) {
    FOR_EACH_SLOT(at, me) {
        if (!is_timed(at) || at->due > now)
            continue;
        if (at->state == STOPPING) {
            on_silence(self, me, at);
        } else {
            begin_stopping(me, at);
            rk_send(self, at->keeper, rk_make(self, "stop"));
        }
    }
}

/* When a slot will next be late, or a pause be over. */
static int64_t next_due(rk_proc *self, const coordinator *me, int64_t now) {
    int64_t next = next_retry(self, me, now);
    FOR_EACH_SLOT(at, me)
    if (is_timed(at) && at->due < next)
        next = at->due;
    return next;
}

/* The loop */

static slot *slot_of(const coordinator *me, rk_term keeper) {
    rk_term number = rk_map_get(me->by_keeper, keeper);
    return rk_is_none(number) ? NULL : &me->slots[rk_int_value(number)];
}

/* What comes from a keeper or a worker that has been given up is ignored. */
static void on_message(rk_proc *self, coordinator *me, rk_term message) {
    rk_term keeper, worker, detail;
    bool lost;
    slot *at;
    if (rk_match(self, message, "{done, %, %, %}", &keeper, &worker, &detail)) {
        if ((at = slot_of(me, keeper)) && rk_equal(worker, at->worker))
            on_done(self, me, at, detail);
    } else if (rk_match(self, message, "{dying, %, %, %}", &keeper, &worker, &detail)) {
        if ((at = slot_of(me, keeper)) && rk_equal(worker, at->worker))
            on_dying(self, me, at, detail);
    } else if (rk_match(self, message, "{ready, %, %, %}", &keeper, &worker, &detail)) {
        if ((at = slot_of(me, keeper))) {
            at->state = WORKING;
            at->worker = worker;
            at->requests = detail;
        }
    } else if (rk_match(self, message, "{ended, %, %, %}", &keeper, &lost, &detail)) {
        if ((at = slot_of(me, keeper)))
            on_ended(self, me, at, lost, detail);
    } else if (rk_match(self, message, "{'DOWN', _, _, %, %}", &keeper, &detail)) {
        if ((at = slot_of(me, keeper)))
            on_keeper_gone(self, me, at, detail);
    }
}

static bool is_finished(const coordinator *me) {
    return rk__work_queue_size(&me->work_queue) == 0 && rk_is_none(me->work_queue.source) &&
           rk__job_read(&me->job->running) == 0;
}

static void run_job(rk_proc *self, coordinator *me) {
    me->started = rk_now();
    for (;;) {
        /* The clock is read first, so nobody is late whose answer was only waiting here. */
        int64_t now = rk_now();
        set_batch_time(me, now);
        for (rk_term message; !rk_is_none(message = rk_receive(self, RK_NO_WAIT));)
            on_message(self, me, message);
        stop_late_workers(self, me, now);
        size_t wanted = items_wanted(me), which;
        rk__work_queue_refill(self, &me->work_queue, wanted);
        if (is_finished(me))
            return;
        if (worker_count(me) == 0)
            rk_exit(self, rk_make(self, "{no_workers, %}", me->last_failure));
        feed_all(self, me);
        rk_time until = {next_due(self, me, now), RK_TIME_DEADLINE};
        rk_term news[] = {RK_MAILBOX,
                          me->work_queue.fresh < wanted ? me->work_queue.source : RK_NONE};
        if (rk_await_any(self, 2, news, until, &which) == RK_CANCELLED)
            rk_exit(self, rk_reason(self));
    }
}

static void show_idle(rk_proc *self, void *data) {
    (void)self;
    rk__job *job = data;
    rk__job_write(&job->running, 0);
    rk__job_write(&job->live_workers, 0);
}

void rk__coordinate(rk_proc *self, rk_term arg) {
    rk_term resource, channel, spec, items, initial, pes;
    rk_assert_match(self, arg, "{%, %, %, %, %, %}", &resource, &channel, &spec, &items, &initial,
                    &pes);
    rk_set_producer(self, true);
    if (!rk_channel_connect(self, channel))
        return;
    coordinator me = {.job = rk_resource_get(resource, &rk__job_type),
                      .by_keeper = rk_map_new(self)};
    RK_DEFER(self, show_idle, me.job);
    me.work_queue = rk__work_queue_new(self, me.job, items);
    me.results = rk__results_new(self, &me.work_queue, channel, spec, initial);
    me.orders = rk_make(self, "{%, %, %}", rk_self(self),
                        me.job->prefetch ? me.job->prefetch : DEFAULT_PREFETCH, spec);
    if (!is_finished(&me)) {
        open_slots(self, &me, start_all_keepers(self, &me, pes));
        run_job(self, &me);
    }
    if (!rk_is_none(me.work_queue.source_failure))
        rk_exit(self, rk_make(self, "{input_failed, %}", me.work_queue.source_failure));
    rk__results_finish(self, &me.results);
}
