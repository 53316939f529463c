/* Starting processes, and looking at them. */
#include "support/harness.h"
#include "support/probes.h"

static void spawn_one(rk_proc *self, rk_term arg) {
    rk_spawn(self, wait_for_ever, arg);
}

PROCESS_TEST_WITH(running_out_of_processes_is_an_error_for_the_caller, .max_processes = 10) {
    wait_until(self, runtime_stats(self).processes == 1);
    rk_term pid, last = RK_NONE;
    int started = 0;
    /* The slot of the thread that started this test may be a moment in coming back. */
    while (started < 9)
        if (rk_try_spawn(self, wait_for_ever, RK_NONE, NULL, &last) == RK_OK)
            started++;
    check_status(rk_try_spawn(self, wait_for_ever, count_to(self, 100), NULL, &pid), RK_LIMIT);
    check_term(self, rk_reason(self), "system_limit");

    rk_term ref, reason;
    rk_kill(self, last);
    wait_until(self, rk_try_spawn(self, spawn_one, RK_NIL, &(rk_spawn_options){.monitor = &ref},
                                  NULL) == RK_OK);
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, %}", ref, &reason));
    check_term_contains(self, reason,
                        "{system_limit,<<\"rk_spawn: there are already max_processes");
}

static void leave(rk_proc *self, rk_term arg) {
    (void)self, (void)arg;
}

PROCESS_TEST_WITH(a_stale_pid_never_reaches_the_next_owner_of_its_slot, .schedulers = 1) {
    rk_term ref, old = rk_spawn_monitor(self, leave, RK_NONE, &ref);
    rk_receive(self, RK_FOREVER);
    for (int i = 0; i < 200; i++) {
        rk_term fresh = rk_spawn(self, wait_for_ever, RK_NONE);
        rk_send(self, old, RK_NIL);
        rk_kill(self, old);
        check(!rk_equal(fresh, old) && !rk_is_alive(self, old) && rk_is_alive(self, fresh));
        check_int(stats_of(self, fresh).queue_length, 0);
    }
}

PROCESS_TEST(a_failed_spawn_leaves_nothing_behind) {
    rk_term ref = RK_NONE, name = rk_atom("taken");
    check_ok(rk_register(self, name, rk_self(self)));
    rk_trap_exits(self, true);
    rk_spawn_options all = {.name = name, .link = true, .monitor = &ref, .own_thread = true};
    all.mailbox.max_count = 1;
    check_status(rk_try_spawn(self, leave, count_to(self, 1000), &all, NULL), RK_EXISTS);
    check(rk_is_none(ref) && rk_is_none(rk_receive(self, RK_MILLIS(5))));
    check_equal(self, rk_whereis(self, name), rk_self(self));
    all = (rk_spawn_options){.stack_size = SIZE_MAX / 8};
    check_status(rk_try_spawn(self, leave, RK_NONE, &all, NULL), RK_NO_MEMORY);
    wait_until(self, runtime_stats(self).processes == 1);
}

static void worker(rk_proc *self, rk_term arg) {
    rk_trap_exits(self, true);
    rk_term list = count_to(self, 10000);
    rk_collect(self);
    wait_for_ever(self, arg);
    RK_KEEP_ALIVE(list);
}

PROCESS_TEST(a_process_can_be_described) {
    rk_term pid = rk_spawn_with(self, worker, RK_NIL, &(rk_spawn_options){.name = rk_atom("w")});
    wait_until_blocked(self, pid);
    for (int i = 0; i < 3; i++)
        rk_send(self, pid, RK_NIL);
    rk_process_stats stats = stats_of(self, pid);
    check_term(self, stats.name, "w");
    check_string(stats.label, "worker");
    check(stats.traps_exits);
    check_int(stats.queue_length, 3);
    check_range(stats.heap_size, 160000, 400000);
    check_range(stats.memory, stats.heap_size + 256, stats.heap_size + 4096);
    check(stats.reductions > 1000 && stats.minor_collections > 0 && stats.major_collections > 0);

    rk_set_label(
        self, "a label that is far too long to keep whole, and ends in a wide: \xc3\xa9\xc3\xa9");
    stats = stats_of(self, rk_self(self));
    check_int(stats.state, RK_PROCESS_RUNNING);
    check_string(stats.label, "a label that is far too long to keep whole, and ends in a wide:");

    wait_until(self, runtime_stats(self).processes == 2);
    check_equal(self, rk_sort(self, rk_processes(self)),
                rk_sort(self, rk_make(self, "[%, %]", pid, rk_self(self))));
    check_int(runtime_stats(self).queued, 3);
    check_range(runtime_stats(self).memory, 160000, 16000000);

    rk_monitor(self, pid);
    rk_kill(self, pid);
    rk_receive(self, RK_FOREVER);
    check_status(rk_process_info(self, pid, &stats), RK_NOPROC);
}
