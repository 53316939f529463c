/* limiter.c: a token bucket in front of a queue of jobs.
 *
 * The bucket is filled from the clock and not by counting ticks, so an idle server has no timer,
 * and one that was held up never starts more than `burst` jobs together.
 */
#include "limiter.h"

typedef struct {
    rk_term front, back; /* the queue of {From, Job}; `back` is in reverse */
    rk_term running;     /* pid => {From, Timer} */
    long waiting, done, failed, refused;
    long rate, burst, max_running, max_waiting, limit_ms;
    double tokens;
    int64_t filled_at;
    bool refill_due;
} limiter_state;

static void worker(rk_proc *self, rk_term job) {
    rk_exit(self, rk_make(self, "{ok, %}", run_job(self, job)));
}

static void refill(limiter_state *s) {
    int64_t now = rk_now();
    s->tokens += (double)(now - s->filled_at) / 1e9 * (double)s->rate;
    if (s->tokens > (double)s->burst)
        s->tokens = (double)s->burst;
    s->filled_at = now;
}

static void start_oldest(rk_proc *self, limiter_state *s) {
    if (rk_is_nil(s->front)) {
        s->front = rk_reverse(self, s->back);
        s->back = RK_NIL;
    }
    rk_term from, job;
    rk_assert_match(self, s->front, "[{%, %} | %]", &from, &job, &s->front);
    s->waiting--;
    s->tokens--;

    rk_term pid = rk_spawn_link(self, worker, job);
    rk_term timer = rk_send_after(self, RK_MILLIS(s->limit_ms), rk_self(self),
                                  rk_make(self, "{overdue, %}", pid));
    s->running = rk_map_put(self, s->running, pid, rk_tuple2(self, from, timer));
}

static rk_result start_what_may(rk_proc *self, limiter_state *s) {
    refill(s);
    while (s->waiting > 0 && s->tokens >= 1 && rk_map_size(s->running) < (size_t)s->max_running)
        start_oldest(self, s);
    if (s->waiting > 0 && s->tokens < 1 && !s->refill_due) {
        rk_send_after(self, RK_SECONDS((1 - s->tokens) / (double)s->rate), rk_self(self),
                      rk_atom("refill"));
        s->refill_due = true;
    }
    return RK_NOREPLY;
}

static void finish(rk_proc *self, limiter_state *s, rk_term pid, rk_term reason) {
    rk_term from, timer;
    if (!rk_match(self, rk_map_get(s->running, pid), "{%, %}", &from, &timer))
        return;
    s->running = rk_map_remove(self, s->running, pid);
    rk_cancel_timer(self, timer);
    if (rk_match(self, reason, "{ok, _}")) {
        s->done++;
        rk_reply(self, from, reason);
    } else {
        s->failed++;
        const char *cause = rk_match(self, reason, "timeout") ? "timeout" : "crashed";
        rk_reply(self, from, rk_make(self, "{error, %}", RK_AS_ATOM(cause)));
    }
}

static rk_result init(rk_proc *self, rk_term settings, void *state) {
    limiter_state *s = state;
    rk_assert_match(self, settings,
                    "#{rate => %, burst => %, running => %, waiting => %, limit => %}", &s->rate,
                    &s->burst, &s->max_running, &s->max_waiting, &s->limit_ms);
    s->front = s->back = RK_NIL;
    s->running = rk_map_new(self);
    s->tokens = (double)s->burst;
    s->filled_at = rk_now();
    rk_trap_exits(self, true);
    return RK_NOREPLY;
}

static rk_result handle_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    limiter_state *s = state;
    if (rk_match(self, request, "stats"))
        return RK_REPLY(
            rk_make(self, "#{waiting => %, running => %, done => %, failed => %, refused => %}",
                    s->waiting, rk_map_size(s->running), s->done, s->failed, s->refused));

    rk_term job;
    rk_assert_match(self, request, "{run, %}", &job);
    if (s->waiting >= s->max_waiting) {
        s->refused++;
        return RK_REPLY(rk_make(self, "{error, busy}"));
    }
    s->back = rk_cons(self, rk_tuple2(self, from, job), s->back);
    s->waiting++;
    return start_what_may(self, s);
}

static rk_result handle_info(rk_proc *self, rk_term msg, void *state) {
    limiter_state *s = state;
    rk_term pid, reason;
    if (rk_match(self, msg, "{'EXIT', %, %}", &pid, &reason))
        finish(self, s, pid, reason);
    else if (rk_match(self, msg, "{overdue, %}", &pid))
        rk_send_exit(self, pid, rk_atom("timeout"));
    else if (rk_match(self, msg, "refill"))
        s->refill_due = false;
    return start_what_may(self, s);
}

const rk_server limiter = {.state_size = sizeof(limiter_state),
                           .state_terms = 3,
                           .init = init,
                           .handle_call = handle_call,
                           .handle_info = handle_info};
