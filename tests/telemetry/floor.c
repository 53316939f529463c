/* floor.c: drives the telemetry floor by itself, with no runtime above it. */
#include "telemetry/floor.h"

#include "platform/thread.h"

#include <stdio.h>
#include <unistd.h>

static char error[400];

static void print_warning(const char *text) {
    (void)fprintf(stderr, "rookery: %s\n", text);
}

__attribute__((constructor)) static void show_warnings(void) {
    rk__telemetry_setup.warn = print_warning;
}

void start_floor(const rk_telemetry_options *options) {
    static rk__thread thread;
    enter_scratch_dir();
    if (!rk__thread_self())
        rk__thread_enter(&thread);
    if (rk__telemetry_start(options, error, sizeof error) != RK_OK)
        fail_test("telemetry did not start: %s", error);
}

const char *refusal(const rk_telemetry_options *options) {
    enter_scratch_dir();
    check(rk__telemetry_start(options, error, sizeof error) != RK_OK);
    check_int(rk_telemetry_mask(), 0);
    return error;
}

void emit_ticks(uint64_t first, uint64_t count) {
    uint64_t name = rk__intern("tick");
    for (uint64_t i = first; i < first + count; i++)
        RK_EMIT(user_instant, 0, name, i, 0);
}

void await_shell(const char *condition) {
    shell("until %s; do sleep 0.02; done", condition);
}

int64_t thread_count(void) {
    return shell_number("ls /proc/%d/task | wc -l", getpid());
}

static _Atomic uint64_t veterans;

static size_t observe_veterans(uint64_t *cursor, bool in_crash, rk__seen_process *seen,
                               size_t most) {
    size_t count = 0;
    for (; count < most && *cursor < veterans; count++) {
        ++*cursor;
        seen[count] =
            (rk__seen_process){pid_in_slot(*cursor), rk__intern("veteran"),    RK_SEEN_WAITING,
                               RK_BLOCK_RECEIVE,     .age = (uint64_t)1 << 50, .queue = *cursor};
    }
    return count;
}

void pretend_veterans(uint64_t count) {
    veterans = count;
    if (!rk__telemetry_setup.observe)
        rk__telemetry_setup.observe = observe_veterans;
}
