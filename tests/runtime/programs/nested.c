/* A process that is some calls deep after a wait, for a debugger to look at. */
#include <rookery.h>

static __attribute__((noinline)) void innermost(rk_proc *self, volatile long answer) {
    rk_send(self, rk_self(self), rk_int(self, answer));
    rk_receive(self, RK_FOREVER);
}

static __attribute__((noinline)) void middle(rk_proc *self) {
    rk_sleep(self, RK_MILLIS(1));
    innermost(self, 42);
    rk_yield(self);
}

static void outermost(rk_proc *self, rk_term arguments) {
    middle(self);
    rk_send(self, rk_self(self), arguments);
    rk_receive(self, RK_FOREVER);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, outermost);
}
