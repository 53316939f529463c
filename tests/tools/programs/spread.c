/* spread.c: makes ten round trips to a process on each other PE, for a report of real logs. */
#include <rookery.h>

enum {
    TRIPS = 10
};

static void echo(rk_proc *self, rk_term caller) {
    rk_set_label(self, "echo");
    for (int i = 0; i < TRIPS; i++)
        rk_send(self, caller, rk_receive(self, RK_FOREVER));
}
RK_REGISTER(echo);

static void app(rk_proc *self, rk_term argv) {
    rk_set_label(self, "caller");
    for (rk_pe pe = 1; pe < rk_pe_count(); pe++) {
        rk_term far = rk_spawn_on(self, pe, echo, rk_self(self));
        for (int i = 0; i < TRIPS; i++) {
            rk_send(self, far, rk_make(self, "{trip, %}", i));
            rk_receive(self, RK_FOREVER);
        }
    }
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
