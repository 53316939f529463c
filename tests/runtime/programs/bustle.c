/* A program that does a little of everything that seeded mode covers, and prints what it saw. */
#include <rookery.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static rk_term square(rk_proc *self, rk_term n) {
    return rk_int(self, rk_int_value(n) * rk_int_value(n));
}

static void worker(rk_proc *self, rk_term parent) {
    rk_term result;
    for (long i = 0; i < 5; i++) {
        rk_sleep(self, RK_SECONDS(i % 2 * 1800));
        if (rk_offload(self, square, rk_int(self, i), RK_FOREVER, &result) == RK_OK)
            rk_send(self, parent, rk_make(self, "{%, %}", rk_self(self), result));
    }
}

static void straggler(rk_proc *self, rk_term arg) {
    rk_trap_exits(self, true);
    rk_send_every(self, RK_SECONDS(600), rk_self(self), arg);
    while (!rk_match(self, rk_receive(self, RK_FOREVER), "{'EXIT', _, _}"))
        rk_yield(self);
}

static void app(rk_proc *self, rk_term argv) {
    rk_term ref;
    int64_t start = rk_now();
    for (int i = 0; i < 6; i++) {
        rk_spawn_with(self, worker, rk_self(self),
                      &(rk_spawn_options){.monitor = &ref, .own_thread = i == 0});
        if (i == 3 && getenv("BUSTLE_DAWDLES"))
            usleep(1300000); /* real time, past clock marks and a summary of the meters */
        rk_spawn(self, straggler, argv);
    }
    for (int left = 6; left > 0;) {
        rk_term message = rk_receive(self, RK_FOREVER);
        left -= rk_match(self, message, "{'DOWN', _, _, _, _}");
        rk_print(stdout, message);
    }
    printf("\n%d minutes\n", (int)((rk_now() - start) / 60000000000));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
