/* C++ in a process: exceptions follow it, and destructors run when it unwinds by itself. */
#include "support/harness.h"

#include <exception>
#include <initializer_list>

namespace {

/* Waits while the exception that is unwinding the stack has not been caught yet. */
struct waits_in_destructor {
    rk_proc *self;
    ~waits_in_destructor() {
        rk_yield(self);
        check_int(std::uncaught_exceptions(), 1);
    }
};

void juggle(rk_proc *self, rk_term arg) {
    for (int round = 0; round < 50; round++) {
        check(std::uncaught_exceptions() == 0 && !std::current_exception());
        try {
            try {
                waits_in_destructor guard{self};
                throw rk_int_value(arg);
            } catch (int64_t) {
                rk_sleep(self, RK_MICROS(10));
                rk_yield(self);
                throw;
            }
        } catch (int64_t caught) {
            check_int(caught, rk_int_value(arg));
        }
    }
}

int destroyed;

struct counts_destruction {
    ~counts_destruction() {
        destroyed++;
    }
};

void unwinder(rk_proc *self, rk_term parent) {
    rk_unwind_on_kill(self, true);
    counts_destruction local;
    rk_send(self, parent, rk_make(self, "ready"));
    while (rk_expect(self, RK_FOREVER, "_")) {
    }
}

void end_at_once(rk_proc *, rk_term) {}

void end_inside_catches(rk_proc *self, rk_term how) {
    try {
        throw counts_destruction();
    } catch (const counts_destruction &) {
        try {
            throw counts_destruction();
        } catch (const counts_destruction &) {
            if (rk_match(self, how, "exit"))
                rk_exit(self, how);
            rk_send(self, rk_self(self), RK_NIL);
            if (rk_match(self, how, "hibernate"))
                rk_hibernate(self, end_at_once, RK_NONE);
            if (rk_match(self, how, "kill"))
                rk_kill(self, rk_self(self));
            rk_yield(self);
            rk_assert_match(self, how, "something_else");
        }
    }
}

} // namespace

PROCESS_TEST(a_process_that_ends_inside_a_catch_destroys_its_exceptions) {
    for (const char *how : {"exit", "hibernate", "kill", "crash"}) {
        destroyed = 0;
        exit_reason_of(self, end_inside_catches, rk_atom(how));
        check_int(destroyed, 2);
    }
}

PROCESS_TEST(processes_that_wait_inside_a_catch_rethrow_their_own_exceptions) {
    rk_term ref;
    for (int i = 0; i < 8; i++)
        rk_spawn_monitor(self, juggle, rk_int(self, i), &ref);
    for (int i = 0; i < 8; i++)
        check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
}

PROCESS_TEST(a_killed_process_that_unwinds_runs_its_destructors) {
    rk_term ref;
    rk_term pid = rk_spawn_monitor(self, unwinder, rk_self(self), &ref);
    check(rk_expect(self, RK_FOREVER, "ready"));
    rk_kill(self, pid);
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, killed}", ref));
    check_int(destroyed, 1);
}

PROCESS_TEST(an_exception_ends_a_scoped_blocking_region) {
    bool caught = false;
    try {
        RK_BLOCKING(self);
        throw std::exception();
    } catch (const std::exception &) {
        caught = true;
    }
    check(caught && rk_sleep(self, RK_MILLIS(1)));
}
