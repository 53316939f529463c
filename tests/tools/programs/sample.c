/* sample: a short run with something of every kind. version1.rklog is a log of it. */
#include <rookery.h>

static void echo(rk_proc *self, rk_term parent) {
    rk_link(self, parent);
    for (long n; rk_expect(self, RK_FOREVER, "{ping, %}", &n);) {
        rk_send(self, parent, rk_make(self, "noise"));
        rk_send(self, parent, rk_make(self, "{pong, %}", n));
    }
}

static void app(rk_proc *self, rk_term argv) {
    static const char table[] = "";
    rk_label round = rk_telemetry_intern("round"), left = rk_telemetry_intern("left");
    rk_label_address(table, rk_telemetry_intern("the table"));
    rk_label_process(self, rk_telemetry_intern("café"));
    rk_term pid = rk_spawn(self, echo, rk_self(self));
    for (long n = 0; n < 3; n++) {
        rk_span_begin(self, round);
        rk_send(self, pid, rk_make(self, "{ping, %}", n));
        if (!rk_expect(self, RK_FOREVER, "{pong, %}", n) || !rk_expect(self, RK_FOREVER, "noise"))
            rk_exit(self, rk_make(self, "no_answer"));
        rk_emit_counter(self, left, (double)(2 - n) / 2);
        rk_span_end(self, round);
    }
    rk_emit_event(self, rk_telemetry_intern("lookup"), (uintptr_t)table, 42);
    rk_collect(self);
    rk_unlink(self, pid);
    rk_sleep(self, RK_MILLIS(1));
}

int main(int argc, char **argv) {
    return rk_main_with(argc, argv, app, &(rk_options){.schedulers = 1});
}
