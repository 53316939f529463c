/* contained.c: a C function that can crash, offered to Erlang from worker PEs.
 *
 *     $ contained native@localhost
 *     1> erpc:call(native@localhost, native, checksum, [<<"hello">>]).
 *     {ok,532}
 *     2> erpc:call(native@localhost, native, checksum, [<<>>]).
 *     {error,crashed}
 */
#include <rookery.h>

#include <stdio.h>

enum {
    WORKERS = 2
};

/* The code that was a NIF. It has a bug: it reads through a null pointer if there are no bytes. */
static long legacy_checksum(const uint8_t *bytes, size_t size) {
    const volatile uint8_t *at = size ? bytes : NULL;
    long sum = at[0]; /* NOLINT(clang-analyzer-core.NullDereference): this is the bug */
    for (size_t i = 1; i < size; i++)
        sum += at[i];
    return sum;
}

/* Runs on a worker. Its exit reason is its result. */
static void checksum_job(rk_proc *self, rk_term data) {
    long sum = legacy_checksum(rk_binary_bytes(data), rk_binary_size(data));
    rk_exit(self, rk_make(self, "{ok, %}", sum));
}
RK_REGISTER(checksum_job);

static rk_term run_on(rk_proc *self, rk_pe *worker, rk_term data) {
    rk_term ref, result = rk_make(self, "{error, crashed}");
    if (rk_try_spawn_on(self, *worker, checksum_job, data, &(rk_spawn_options){.monitor = &ref},
                        NULL) == RK_OK) {
        if (!rk_expect(self, RK_SECONDS(5), "{'DOWN', %, _, _, %}", ref, &result)) {
            rk_demonitor_flush(self, ref);
            result = rk_make(self, "{error, timeout}");
        }
        if (rk_match(self, result, "{ok, _}"))
            return result;
    }
    if (rk_worker_restart(self, worker) != RK_OK)
        rk_exit(self, rk_reason(self));
    return rk_match(self, result, "{error, _}") ? result : rk_make(self, "{error, crashed}");
}

/* Owns one worker, and gives it one job at a time: so a crash fails only the call that caused it.
 */
static void keeper(rk_proc *self, rk_term queue) {
    rk_pe worker;
    if (rk_worker_start(self, NULL, &worker) != RK_OK)
        rk_exit(self, rk_reason(self));
    for (;;) {
        rk_term from, data;
        rk_send(self, queue, rk_make(self, "{idle, %}", rk_self(self)));
        if (rk_expect(self, RK_FOREVER, "{job, %, %}", &from, &data))
            rk_reply(self, from, run_on(self, &worker, data));
    }
}

/* Pairs each call with the next idle keeper. Its mailbox is the queue of both. */
static void dispatcher(rk_proc *self, rk_term unused) {
    for (int i = 0; i < WORKERS; i++)
        rk_spawn_link(self, keeper, rk_self(self));
    rk_term idle, from, data;
    while (rk_expect(self, RK_FOREVER, "{idle, %}", &idle) &&
           rk_expect(self, RK_FOREVER, "{'$gen_call', %, %}", &from, &data))
        rk_send(self, idle, rk_make(self, "{job, %, %}", from, data));
}

/* native:checksum/1 */
static rk_term checksum(rk_proc *self, rk_term args) {
    rk_term data = rk_head(args), result;
    if (!rk_is_binary(data))
        return rk_make(self, "{error, badarg}");
    if (rk_call(self, rk_atom("dispatcher"), data, RK_FOREVER, &result) != RK_OK)
        rk_exit(self, rk_reason(self));
    return result;
}

static void app(rk_proc *self, rk_term argv) {
    rk_term name;
    if (!rk_match(self, argv, "[%]", &name)) {
        fputs("usage: contained NAME@HOST\n", stderr);
        rk_halt(self, 2);
    }
    rk_spawn_with(self, dispatcher, RK_NONE,
                  &(rk_spawn_options){.name = rk_atom("dispatcher"), .link = true});
    rk_node_options options = {
        .exports =
            RK_EXPORTS({.module = "native", .function = "checksum", .arity = 1, .fn = checksum})};
    if (rk_node_start(self, rk_c_string(self, name), &options) != RK_OK)
        rk_exit(self, rk_reason(self));
    puts("ready");
    fflush(stdout);
    rk_sleep(self, RK_FOREVER);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
