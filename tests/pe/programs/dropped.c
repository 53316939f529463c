/* dropped.c: drops the end of an endless pipeline of three stages, without closing it, and waits
 * for collection to end every stage and empty every table. Its script builds it at -O0 and at -O2.
 */
#include <rookery.h>
#include <stdio.h>

enum {
    STAGES = 3
};

static rk_term pipeline(rk_proc *self, rk_term parent, int depth, bool nested);

/* Its input is a stream, or else how many stages it is to start before itself. */
static void stage(rk_proc *self, rk_term output, rk_term arg) {
    rk_term parent = rk_element(arg, 0), input = rk_element(arg, 1), element;
    rk_send(self, parent, rk_make(self, "{stage, %}", rk_self(self)));
    for (long n = 0; rk_match(self, input, "0"); n++)
        rk_stream_put(self, output, rk_int(self, n));
    if (rk_is_int(input))
        input = pipeline(self, parent, (int)rk_int_value(input), true);
    while (rk_stream_next(self, input, RK_FOREVER, &element) == RK_OK)
        rk_stream_put(self, output, rk_int(self, 2 * rk_int_value(element)));
}
RK_REGISTER(stage);

/* Either each stage starts the one before it, or the caller starts all and passes their streams. */
static rk_term pipeline(rk_proc *self, rk_term parent, int depth, bool nested) {
    int first = nested ? depth : 1;
    rk_term stream = rk_int(self, first - 1);
    for (int n = first; n <= depth; n++)
        stream = rk_produce(self, n % rk_pe_count(), stage, rk_tuple2(self, parent, stream));
    return stream;
}

static __attribute__((noinline)) long sum_of_first(rk_proc *self, int count, bool nested) {
    rk_term element, stream = pipeline(self, rk_self(self), STAGES, nested);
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
    for (int nested = 0; nested < 2; nested++) {
        long sum = sum_of_first(self, 1000, nested);
        int ended = 0;
        while (ended < STAGES && rk_expect(self, RK_SECONDS(20), "{'DOWN', _, process, _, _}"))
            ended++;
        printf("sum %ld, and %d stages ended\n", sum, ended);
    }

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
