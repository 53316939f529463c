/* watched.c: a quiet program for the test of `rookery top`, steered by files in its folder.
 *
 * It removes `flood` once it has emitted more events than a tether holds and then killed its
 * idlers. It computes while there is `spin`, and ends when there is `stop`, or after five minutes.
 */
#include <rookery.h>
#include <stdio.h>
#include <unistd.h>

enum {
    TICK_MS = 10,
    MOST_TICKS = 5 * 60 * 1000 / TICK_MS,
    IDLERS = 60,
    BACKLOG = 50000,
    FLOOD = 2000000
};

static void read_all(rk_proc *self, rk_term arg) {
    for (;;)
        rk_receive(self, RK_FOREVER);
}

static void read_none(rk_proc *self, rk_term arg) {
    rk_sleep(self, RK_FOREVER);
}

static void spin(rk_proc *self, rk_term arg) {
    while (rk_sleep(self, RK_MILLIS(TICK_MS)))
        while (access("spin", F_OK) == 0)
            continue;
}

static rk_term start(rk_proc *self, rk_proc_fn *fn, const char *label) {
    return rk_spawn_with(self, fn, RK_NONE, &(rk_spawn_options){.label = label});
}

static void app(rk_proc *self, rk_term argv) {
    rk_set_label(self, "ticker");
    rk_term reader = start(self, read_all, "reader"), hoarder = start(self, read_none, "hoarder");
    start(self, read_none, "\x1b]2;owned\a\x1b[2J\r\n\xff%s");
    start(self, read_none, "\xe6\x97\xa5\xe6\x9c\xac-wide");
    rk_term idlers[IDLERS];
    for (int i = 0; i < IDLERS; i++)
        idlers[i] = start(self, read_none, "idler");
    rk_term backlog = start(self, read_none, "backlog");
    for (int i = 0; i < BACKLOG; i++)
        rk_send(self, backlog, RK_NIL);
    start(self, spin, "spinner");
    for (int tick = 0; tick < MOST_TICKS && access("stop", F_OK) != 0; tick++) {
        for (int i = 0; i < 3; i++)
            rk_send(self, i ? reader : hoarder, rk_make(self, "tick"));
        if (access("flood", F_OK) == 0) {
            rk_label drop = rk_telemetry_intern("drop");
            for (uint64_t i = 0; i < FLOOD; i++)
                rk_emit_event(self, drop, i, 0);
            for (int i = 0; i < IDLERS; i++)
                rk_kill(self, idlers[i]);
            (void)remove("flood");
        }
        rk_sleep(self, RK_MILLIS(TICK_MS));
    }
}

int main(int argc, char **argv) {
    return rk_main_with(argc, argv, app, &(rk_options){.schedulers = 2});
}
