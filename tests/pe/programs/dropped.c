/* dropped.c: drops the end of an endless pipeline of three stages, without closing it, and waits
 * for collection to end every stage and empty every table. Its script builds it at -O0 and at -O2.
 */
#include <rookery.h>
#include <stdio.h>

enum {
    STAGES = 3
};

static void stage(rk_proc *self, rk_term output, rk_term arg) {
    rk_term parent, element;
    int depth;
    if (!rk_match(self, arg, "{%, %}", &parent, &depth))
        rk_exit(self, arg);
    rk_send(self, parent, rk_make(self, "{stage, %}", rk_self(self)));
    for (long n = 0; depth == 1; n++)
        rk_stream_put(self, output, rk_int(self, n));
    rk_term input = rk_produce(self, (depth - 1) % rk_pe_count(), stage,
                               rk_make(self, "{%, %}", parent, depth - 1));
    while (rk_stream_next(self, input, RK_FOREVER, &element) == RK_OK)
        rk_stream_put(self, output, rk_int(self, 2 * rk_int_value(element)));
}
RK_REGISTER(stage);

static __attribute__((noinline)) long sum_of_first(rk_proc *self, int count) {
    rk_term element, stream = rk_produce(self, STAGES % rk_pe_count(), stage,
                                         rk_make(self, "{%, %}", rk_self(self), STAGES));
    for (int i = 0; i < STAGES && rk_expect(self, RK_FOREVER, "{stage, %}", &element); i++)
        rk_monitor(self, element);
    long sum = 0;
    for (int i = 0; i < count && rk_stream_next(self, stream, RK_FOREVER, &element) == RK_OK; i++)
        sum += rk_int_value(element);
    return sum;
}

static void count_ports(rk_proc *self, rk_term parent) {
    rk_port_stats stats;
    rk_port_info(&stats);
    rk_send(self, parent,
            rk_make(self, "{ports, %}", stats.inports + stats.outports + stats.exports));
}
RK_REGISTER(count_ports);

static void app(rk_proc *self, rk_term argv) {
    (void)argv;
    printf("sum %ld\n", sum_of_first(self, 1000));
    int ended = 0;
    while (ended < STAGES && rk_expect(self, RK_SECONDS(30), "{'DOWN', _, process, _, normal}"))
        ended++;
    printf("%d stages ended\n", ended);

    size_t left = 0;
    rk_time deadline = rk_deadline(RK_SECONDS(10));
    for (rk_pe pe = 0; pe < rk_pe_count() && left == 0; pe++) {
        do
            rk_spawn_on(self, pe, count_ports, rk_self(self));
        while (rk_expect(self, RK_FOREVER, "{ports, %}", &left) && left > 0 &&
               rk_remaining(deadline) > 0 && rk_sleep(self, RK_MILLIS(2)));
    }
    printf("%zu ports left\n", left);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
