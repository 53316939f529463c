/* test_names.c: registered names. */
#include "support/signals.h"

STRESSED_TEST(a_process_has_one_name_and_a_name_one_process) {
    rk_term name = rk_atom("one"), pid = rk_spawn(self, end_when_told, RK_NONE);
    check_ok(rk_register(self, name, pid));
    check_status(rk_register(self, name, rk_self(self)), RK_EXISTS);
    check_status(rk_register(self, rk_atom("two"), pid), RK_EXISTS);
    check_equal(self, rk_whereis(self, name), pid);
    check(rk_unregister(self, name) && !rk_unregister(self, name));
    check_ok(rk_register(self, rk_atom("two"), pid));
    rk_monitor(self, pid);
    rk_send(self, rk_make(self, "{two, nonode@nohost}"), rk_atom("reached"));
    check_down("reached");
    check_status(rk_register(self, name, pid), RK_NOPROC);
}

PROCESS_TEST_WITH(a_name_is_free_by_the_time_that_its_down_comes, .schedulers = 2) {
    rk_term ref;
    const rk_spawn_options options = {.name = rk_atom("phoenix"), .monitor = &ref};
    for (int i = 0; i < multitude(20000); i++) {
        check_ok(rk_try_spawn(self, rk_exit, rk_atom("ash"), &options, NULL));
        check_down("ash");
    }
}

static void contends(rk_proc *self, rk_term name) {
    static int holders; /* guarded by the name */
    for (int won = 0; won < 3000; rk_yield(self)) {
        if (rk_register(self, name, rk_self(self)) == RK_OK) {
            check_int(++holders, 1);
            check_equal(self, rk_whereis(self, name), rk_self(self));
            holders--;
            check(rk_unregister(self, name));
            won++;
        }
    }
}

PROCESS_TEST_WITH(one_contender_at_a_time_holds_a_name, .schedulers = 3) {
    rk_term ref;
    for (int i = 0; i < 4; i++)
        rk_spawn_monitor(self, contends, rk_atom("prize"), &ref);
    for (int i = 0; i < 4; i++)
        check_down("normal");
}

static void registers(rk_proc *self, rk_term name) {
    check_ok(rk_register(self, name, rk_self(self)));
}

static void sends_to(rk_proc *self, rk_term name) {
    rk_send(self, name, RK_NIL);
}

PROCESS_TEST(a_bad_or_unknown_name_is_a_badarg) {
    check_term_contains(self, exit_reason_of(self, registers, rk_atom("undefined")), "badarg");
    check_term_contains(self, exit_reason_of(self, registers, RK_NIL), "expected an atom");
    check_term_contains(self, exit_reason_of(self, sends_to, rk_atom("nobody")), "got nobody");
}
