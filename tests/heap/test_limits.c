/* A process that cannot have memory ends, with a reason that says so, and the others go on. */
#include "support/harness.h"
#include "support/probes.h"

#include "memory/pages.h"
#include "memory/pool.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static void hoard_cells(rk_proc *self, rk_term list) {
    for (;;)
        list = rk_cons(self, rk_tuple2(self, RK_NIL, RK_NIL), list);
}

static void hoard_binaries(rk_proc *self, rk_term list) {
    static const char bytes[100000];
    for (;;)
        list = rk_cons(self, rk_binary(self, bytes, sizeof bytes), list);
}

static void hoard_resources(rk_proc *self, rk_term list) {
    for (;;)
        list = rk_cons(self, new_token(self, 100000), list);
}

static void hoard_messages(rk_proc *self, rk_term list) {
    for (;;) {
        rk_send(self, rk_self(self), count_to(self, 1000));
        list = rk_cons(self, rk_receive(self, RK_FOREVER), list);
    }
}

static void churn_below_limit(rk_proc *self, rk_term arg) {
    rk_term kept = count_to(self, 30000);
    for (int i = 0; i < 300; i++)
        arg = count_to(self, 10000);
    check_int(rk_length(kept) + rk_length(arg), 40000);
}

static rk_term reason_with_limit(rk_proc *self, rk_proc_fn *fn) {
    rk_term ref, reason;
    rk_spawn_with(self, fn, RK_NIL, &(rk_spawn_options){.heap.max_size = 1 << 20, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, %}", ref, &reason));
    return reason;
}

PROCESS_TEST(only_what_is_live_counts_against_the_maximum_heap) {
    rk_proc_fn *hoarders[] = {hoard_cells, hoard_binaries, hoard_resources, hoard_messages};
    for (int i = 0; i < 4; i++)
        check_term(self, reason_with_limit(self, hoarders[i]), "max_heap_size");
    check_int(tokens_alive(), 0);
    check_logged("(hoard_cells): crashed: its heap grew past its limit");
    check_term(self, reason_with_limit(self, churn_below_limit), "normal");
}

static void read_in_cleanup(rk_proc *self, void *term) {
    (void)self;
    check_int(sum_of(rk_element(*(rk_term *)term, 0)), 50 * 51 / 2);
}

/* Does a little of everything that allocates. */
static void busy_process(rk_proc *self, rk_term arg) {
    rk_term kept = rk_tuple2(self, count_to(self, 50), new_token(self, 0)), ref, root = arg;
    RK_DEFER(self, read_in_cleanup, &kept);
    rk_set_label(self, "busy");
    rk_root_add(self, &root, 1);
    rk_trap_exits(self, true);
    rk_term peer =
        rk_spawn_with(self, echo_server, kept,
                      &(rk_spawn_options){
                          .link = true, .monitor = &ref, .mailbox.max_count = 1, .label = "peer"});
    rk_term alias = rk_alias(self), reason;
    rk_term timer = rk_send_after(self, RK_SECONDS(100), rk_self(self), kept);
    rk_cancel_timer(self, timer);
    for (int i = 0; i < 6; i++)
        rk_send(self, rk_self(self), rk_make(self, "{noise, %}", i));
    for (long length = 1; length < 2000; length *= 6) {
        rk_send(self, peer,
                rk_make(self, "{%, {echo, %, %}}", alias, count_to(self, length), kept));
        if (rk_select(self, RK_SECONDS(30), RK_CASE("{echo, %, _}", &root),
                      RK_CASE("{'DOWN', %, process, _, %}", ref, &reason)) == 2)
            rk_exit(self, reason);
        check_int(rk_length(root), length);
    }
    rk_collect(self);
    rk_root_remove(self, &root);
    rk_exit(self, rk_tuple2(self, rk_atom("done"), kept));
}

static long nth;
static bool finished;

static void starter(rk_proc *self, rk_term arg) {
    rk__pool_fail_nth(nth);
    busy_process(self, arg);
}

static void watch_one_failure(rk_proc *self, rk_term arg) {
    rk_term ref, reason;
    rk_spawn_monitor(self, starter, arg, &ref);
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, %}", ref, &reason));
    finished = rk__pool_fail_nth(0) > 0;
    if (!rk_match(self, reason, "{done, _}"))
        check_term(self, reason, finished ? "done" : "no_memory");
}

static void run_one_failure(rk_proc *self) {
    /* The failure may land on the watcher too, as it takes the news. */
    rk_term reason = exit_reason_of(self, watch_one_failure, RK_NIL);
    check(rk_match(self, reason, "normal") || rk_match(self, reason, "no_memory"));
}

TEST(each_allocation_can_fail_and_nothing_leaks) {
    size_t before = 0;
    for (nth = 1; !finished; nth++) {
        run_as_process(run_one_failure, &(rk_options){.schedulers = 1, .log_level = RK_LOG_OFF});
        check_int(tokens_alive(), 0);
        before = nth == 1 ? rk__pages_in_use() : before;
        check_int(rk__pages_in_use(), before);
    }
    check_range(nth, 50, 1000);
}

static void survive_hoarders(rk_proc *self) {
    rk_proc_fn *hoarders[] = {hoard_cells, hoard_binaries, hoard_messages};
    rk_term peer = rk_spawn(self, echo_server, RK_NONE);
    for (int i = 0; i < 3; i++) {
        check_term(self, exit_reason_of(self, hoarders[i], RK_NIL), "no_memory");
        rk_send(self, peer, rk_tuple2(self, rk_self(self), count_to(self, 5)));
        check_int(sum_of(rk_receive(self, RK_FOREVER)), 15);
    }
    check_logged("crashed: the system has no memory left for it");
}

static void limit_address_space(size_t more) {
    if (RK_ASAN || RK_TSAN)
        skip_test("a sanitizer needs terabytes of address space");
    rlim_t size = (rlim_t)status_figure("VmSize") * 1024 + more;
    check(setrlimit(RLIMIT_AS, &(struct rlimit){size, size}) == 0);
    struct rlimit limit;
    check(getrlimit(RLIMIT_AS, &limit) == 0);
    if (limit.rlim_cur != size)
        skip_test("the limit on address space is ignored, as it is by qemu-user");
}

TEST(under_a_limit_on_address_space_only_the_hoarder_ends) {
    limit_address_space((size_t)150 << 20);
    run_as_process(survive_hoarders, &(rk_options){.schedulers = 2});
}

static atomic_long spawned;

static void spawn_until_refused(rk_proc *self, rk_term arg) {
    const rk_spawn_options linked = {.link = true};
    rk_status status;
    while ((status = rk_try_spawn(self, wait_for_ever, arg, &linked, NULL)) == RK_OK)
        spawned++;
    check_status(status, RK_NO_MEMORY);
    rk_exit(self, rk_atom("no_memory"));
}

/* Whoever allocates while memory is gone ends too, so the observer does not. The spawner is
 * refused, unless the lack has ended one of its children first. */
static void survive_spawner(rk_proc *self) {
    rk_term spawner = rk_spawn(self, spawn_until_refused, RK_NIL);
    while (rk_is_alive(self, spawner) || runtime_stats(self).processes > 1)
        usleep(10000);
    check_range(spawned, 10000, 1000000);
    check_int(sum_of(count_to(self, 1000)), 500500);
}

TEST(under_a_limit_on_address_space_a_spawner_and_its_children_end) {
    limit_address_space((size_t)100 << 20);
    rk_runtime *runtime;
    rk_proc *self;
    check_ok(rk_start(&(rk_options){.schedulers = 2, .log_level = RK_LOG_OFF}, &runtime));
    check_ok(rk_attach(runtime, &self));
    survive_spawner(self);
    rk_detach(self);
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
}

/* Nearly every collection here begins inside rk_parse, which returns its other failures. */
static void parse_and_keep(rk_proc *self, rk_term padding) {
    rk_term kept = count_to(self, rk_int_value(padding)), term;
    for (long i = 0; i < 100000; i++) {
        check_ok(rk_parse(self, "1", 1, &term));
        kept = rk_cons(self, term, kept);
    }
}

PROCESS_TEST_WITH(passing_the_limit_while_parsing_ends_the_process, .heap = {.max_size = 200000}) {
    for (long padding = 0; padding < 12000; padding += 1501)
        check_term(self, exit_reason_of(self, parse_and_keep, rk_int(self, padding)),
                   "max_heap_size");
}
