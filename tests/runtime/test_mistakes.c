/* Mistakes that compile: each ends the process that made it, with a reason that names it. */
#include "support/harness.h"
#include "support/probes.h"

/* Defines a test in which a child runs the statements, and must end with `cause` in its reason. */
#define MISTAKE(name, cause, ...)                                                                  \
    static void name##_body(rk_proc *self, rk_term out) {                                          \
        __VA_ARGS__;                                                                               \
        (void)out;                                                                                 \
    }                                                                                              \
    PROCESS_TEST(name) {                                                                           \
        check_term_contains(self, exit_reason_of(self, name##_body, RK_NONE), cause);              \
    }

#define LATER .reserved = {0, 1}

static rk_term same(rk_proc *self, rk_term item, rk_term shared) {
    (void)self, (void)shared;
    return item;
}
RK_REGISTER(same);

/* Reserved words */

#define RESERVED(type, ...) MISTAKE(reserved_in_##type, #type ": a reserved word", __VA_ARGS__)

static const rk_server later_server = {LATER};
static const rk_supervisor later_supervisor = {LATER};
static const rk_supervisor later_child = {
    .children = RK_CHILDREN({.id = "a", .run = wait_for_ever, LATER})};
static const rk_resource_type later_type = {.name = "later", LATER};

RESERVED(rk_spawn_options, rk_spawn_with(self, wait_for_ever, out, &(rk_spawn_options){LATER}))
RESERVED(rk_heap_options,
         rk_spawn_with(self, wait_for_ever, out, &(rk_spawn_options){.heap = {LATER}}))
RESERVED(rk_mailbox_options,
         rk_spawn_with(self, wait_for_ever, out, &(rk_spawn_options){.mailbox = {LATER}}))
RESERVED(rk_server, rk_server_start_link(self, &later_server, out))
RESERVED(rk_supervisor, rk_supervisor_start_link(self, &later_supervisor, out))
RESERVED(rk_child, rk_supervisor_start_link(self, &later_child, out))
RESERVED(rk_resource_type, rk_resource_new(self, &later_type, 8, 0))
RESERVED(rk_parse_options, check_ok(rk_parse_with(self, "1", 1, &(rk_parse_options){LATER}, &out)))
RESERVED(rk_socket_options,
         check_ok(rk_tcp_listen(self, "127.0.0.1", 0, &(rk_socket_options){LATER}, &out)))
RESERVED(rk_port_options, rk_placeholder_with(self, &out, &(rk_port_options){LATER}))
RESERVED(rk_worker_options,
         check_ok(rk_worker_start(self, &(rk_worker_options){LATER}, &(rk_pe){0})))
RESERVED(rk_job_options, rk_job_map(self, same, RK_NIL, &(rk_job_options){LATER}))
RESERVED(rk_stage, rk_pipeline(self, RK_NIL, 1, &(rk_stage){.each = same, LATER}))

static void check_not_started(const rk_options *options, const char *cause) {
    rk_runtime *runtime;
    clear_log();
    check_status(rk_start(options, &runtime), RK_INVALID);
    check_contains(captured_log(), cause);
}

TEST(reserved_in_rk_options) {
    const rk_plinth plinth = {LATER};
    const rk_options all[] = {
        {LATER}, {.heap = {LATER}}, {.telemetry = {LATER}}, {.telemetry = {.plinth = &plinth}}};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        check_not_started(&all[i], "rk_options: a reserved word");
}

/* A number in place of a time: `.shutdown = 5000` means what these do. */

#define BARE(name, field, ...) MISTAKE(bare_##name, field " must be a duration", __VA_ARGS__)

static const rk_server hasty_server = {.init_timeout.ns = 5000};
static const rk_supervisor hasty[] = {
    {.period.ns = 10},
    {.backoff.ns = 100},
    {.max_backoff.ns = 100},
    {.children = RK_CHILDREN({.id = "a", .run = wait_for_ever, .shutdown.ns = 5000})}};

BARE(init_timeout, "rk_server.init_timeout", rk_server_start_link(self, &hasty_server, out))
BARE(period, "rk_supervisor.period", rk_supervisor_start_link(self, &hasty[0], out))
BARE(backoff, "rk_supervisor.backoff", rk_supervisor_start_link(self, &hasty[1], out))
BARE(max_backoff, "rk_supervisor.max_backoff", rk_supervisor_start_link(self, &hasty[2], out))
BARE(shutdown, "rk_child.shutdown", rk_supervisor_start_link(self, &hasty[3], out))
BARE(item_timeout, "rk_job_options.item_timeout",
     rk_job_map(self, same, RK_NIL, &(rk_job_options){.item_timeout.ns = 60}))
BARE(worker_timeout, "rk_worker_options.timeout",
     check_ok(rk_worker_start(self, &(rk_worker_options){.timeout.ns = 60}, &(rk_pe){0})))

TEST(bare_grace) {
    check_not_started(&(rk_options){.grace.ns = 5}, "rk_options.grace is a bare number");
}

/* Descriptions among the locals of a process. AddressSanitizer may keep those off the stack. */

#define LOCAL(name, type, ...)                                                                     \
    __attribute__((no_sanitize_address)) static void local_##name##_body(rk_proc *, rk_term);      \
    MISTAKE(local_##name, type ": it is a local variable", __VA_ARGS__)

static const rk_supervisor empty = {.intensity = 1};

LOCAL(server, "rk_server", rk_server_start_link(self, &(rk_server){0}, out))
LOCAL(supervisor, "rk_supervisor", rk_supervisor_start_link(self, &(rk_supervisor){0}, out))
LOCAL(resource_type, "rk_resource_type",
      rk_resource_new(self, &(rk_resource_type){.name = "local"}, 8, 0))
LOCAL(children, "rk_supervisor.children", static rk_supervisor kind;
      kind.children = RK_CHILDREN({.id = "a", .run = wait_for_ever});
      rk_supervisor_start_link(self, &kind, out); kind.children = NULL)
LOCAL(added_supervisor, "rk_supervisor",
      check_ok(rk_supervisor_add_child(self, rk_supervisor_start_link(self, &empty, out), RK_NONE,
                                       &(rk_child){.id = "a", .supervisor = &(rk_supervisor){0}},
                                       RK_NONE, NULL)))

static void start_a_local_server(rk_proc *self, rk_term arg) {
    const rk_server kind = {0};
    check_ok(rk_server_stop(self, rk_server_start_link(self, &kind, arg), rk_atom("normal"),
                            RK_FOREVER));
}

PROCESS_TEST(a_process_with_its_own_stack_may_lend_a_description) {
    rk_term ref, reason;
    rk_spawn_with(self, start_a_local_server, RK_NONE,
                  &(rk_spawn_options){.own_stack = true, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, %}", ref, &reason));
    check_term(self, reason, "normal");
}

/* A result that asks for two things, of which the second would replace the first */

static rk_result undecided(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from, (void)state;
    if (rk_match(self, request, "stop"))
        return rk_then_timeout(RK_STOP(rk_atom("normal")), RK_SECONDS(1));
    return rk_then_hibernate(rk_then_timeout(RK_REPLY(request), RK_SECONDS(1)));
}

PROCESS_TEST(a_result_asks_for_one_thing) {
    static const rk_server kind = {.handle_call = undecided};
    RK_FOR_EACH(request, rk_make(self, "[stop, reply]")) {
        rk_term pid;
        check_ok(rk_server_start(self, &kind, RK_NONE, NULL, &pid));
        check_status(rk_call(self, pid, request, RK_FOREVER, NULL), RK_EXITED);
        check_term_contains(self, rk_reason(self), "two things to do next");
    }
}

/* A status that was taken for granted */

static void take_a_name_twice(rk_proc *self, rk_term arg) {
    rk_assert_ok(self, rk_register(self, rk_atom("once"), rk_self(self)));
    rk_send(self, arg, rk_make(self, "registered"));
    rk_assert_ok(self, rk_register(self, rk_atom("once"), rk_self(self)));
}

PROCESS_TEST(an_asserted_status_ends_the_process_only_if_it_is_not_ok) {
    check(rk_match(self, exit_reason_of(self, take_a_name_twice, rk_self(self)),
                   "{badmatch, {error, exists}}"));
    check(rk_expect(self, RK_NO_WAIT, "registered"));
}
