/* metered.c: a program of two PEs and a worker, whose figures are known. It runs until its input
 * ends. */
#include <rookery.h>

#include <stdio.h>

static void idle(rk_proc *self, rk_term unused) {
    (void)rk_expect(self, RK_FOREVER, "never");
}
RK_REGISTER(idle);

static void ticker(rk_proc *self, rk_term unused) {
    while (rk_sleep(self, RK_MILLIS(5))) {
    }
}

static rk_term hoard(rk_proc *self, rk_term count) {
    rk_term pid = rk_spawn(self, idle, RK_NIL);
    for (int64_t i = 0; i < rk_int_value(count); i++)
        rk_send(self, pid, rk_atom("unwanted"));
    return count;
}
RK_REGISTER(hoard);

static void hoard_on(rk_proc *self, rk_pe pe, int count) {
    rk_term done;
    if (rk_await(self, rk_compute(self, pe, hoard, rk_int(self, count)), RK_FOREVER, &done) !=
        RK_OK)
        rk_exit(self, rk_reason(self));
}

static void crasher(rk_proc *self, rk_term unused) {
    (void)rk_int_value(RK_NIL);
}

static void define_meters(rk_proc *self, rk_term unused) {
    rk_meter *meter;
    if (rk_meter_define("reply_ms", "Time to\nreply.", &meter) == RK_OK)
        rk_meter_add(meter, 250 * (1 + rk_pe_self()));
    if (rk_meter_define("rookery_processes", NULL, &meter) != RK_OK)
        rk_exit(self, rk_make(self, "no_meter"));
}

static const rk_supervisor hopeless = {.intensity = 3,
                                       .period = RK_SECONDS(1000),
                                       .children = RK_CHILDREN({.id = "crasher", .run = crasher})};

static void app(rk_proc *self, rk_term argv) {
    rk_trap_exits(self, true);
    rk_supervisor_start_link(self, &hopeless, RK_NIL);
    (void)rk_expect(self, RK_FOREVER, "{'EXIT', _, shutdown}");
    for (int i = 0; i < 1000; i++)
        rk_spawn(self, idle, RK_NIL);
    rk_spawn(self, ticker, RK_NIL);
    hoard_on(self, 0, 5000);
    hoard_on(self, 0, 2000);
    hoard_on(self, 1, 30);
    for (int count = 4; count <= 5; count++) {
        rk_pe worker;
        if (rk_worker_start(self, NULL, &worker) == RK_OK)
            hoard_on(self, worker, count);
    }
    puts("ready");
    (void)fflush(stdout);
    while (getchar() != EOF)
        printf("%u\n", rk_telemetry_mask()), (void)fflush(stdout);
}

int main(int argc, char **argv) {
    return rk_main_with(
        argc, argv, app,
        &(rk_options){
            .pes = 2, .pe_init = define_meters, .max_processes = 4000, .long_stretch = RK_FOREVER});
}
