/* checks.c: the checks and helpers that need no runtime. They run in the test's own OS process. */
#include "platform/compiler.h"
#include "support/trial.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

trial *current_trial;

static RK_NORETURN void conclude(verdict result, const char *message) {
    if (!current_trial) {
        fprintf(stderr, "%s\n", message);
        _exit(result == VERDICT_SKIPPED ? 77 : 1);
    }
    verdict none = VERDICT_NONE;
    if (atomic_compare_exchange_strong(&current_trial->verdict, &none, result))
        snprintf(current_trial->message, sizeof current_trial->message, "%s", message);
    else
        sleep(1); /* whoever came first is writing its message, and will exit */
    fflush(stdout);
    _exit(1);
}

void harness_fail(const char *file, int line, const char *format, ...) {
    char message[sizeof current_trial->message];
    int place = snprintf(message, sizeof message, "%.256s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + place, sizeof message - (size_t)place, format, arguments);
    va_end(arguments);
    conclude(VERDICT_FAILED, message);
}

long scaled(long count) {
    return RK_TSAN ? count / 100 : count;
}

void skip_test(const char *why) {
    conclude(VERDICT_SKIPPED, why);
}

void harness_check_int(HARNESS_AT, const char *what, int64_t found, int64_t expected) {
    if (found != expected)
        harness_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, found, expected);
}

void harness_check_range(HARNESS_AT, const char *what, int64_t found, int64_t low, int64_t high) {
    if (found < low || found > high)
        harness_fail(file, line, "%s is %" PRId64 ", not from %" PRId64 " to %" PRId64, what, found,
                     low, high);
}

static const char *name_of(rk_status status) {
#define NAME_CASE(constant, value, name, meaning)                                                  \
    case constant:                                                                                 \
        return #constant;
    switch (status) { RK__STATUSES(NAME_CASE) }
    return "no status";
}

void harness_check_status(HARNESS_AT, const char *what, rk_status found, rk_status expected) {
    if (found != expected)
        harness_fail(file, line, "%s is %s, not %s", what, name_of(found), name_of(expected));
}

void harness_check_string(HARNESS_AT, const char *what, const char *found, const char *expected) {
    if (!found || strcmp(found, expected) != 0)
        harness_fail(file, line, "%s\n    is: %s\n   not: %s", what, found ? found : "(null)",
                     expected);
}

void harness_check_contains(HARNESS_AT, const char *what, const char *found, const char *part) {
    if (!found || !strstr(found, part))
        harness_fail(file, line, "%s lacks \"%s\"; it is: %s", what, part,
                     found ? found : "(null)");
}

/* The log */

static off_t log_start;

static off_t log_size(void) {
    rk_log_flush();
    struct stat info;
    check(current_trial && fstat(current_trial->log, &info) == 0);
    return info.st_size;
}

const char *captured_log(void) {
    static char *text;
    size_t size = (size_t)(log_size() - log_start);
    free(text);
    text = calloc(size + 1, 1);
    check(text && pread(current_trial->log, text, size, log_start) >= 0);
    return text;
}

void clear_log(void) {
    log_start = log_size();
}

void harness_check_logged(HARNESS_AT, const char *part) {
    for (int waited_ms = 0; !strstr(captured_log(), part); waited_ms++) {
        if (waited_ms == 10000)
            harness_fail(file, line, "\"%s\" was never logged", part);
        usleep(1000);
    }
}

/* Random numbers: SplitMix64, from Steele, Lea and Flood, "Fast splittable pseudorandom number
 * generators". */

#define GOLDEN_GAMMA UINT64_C(0x9e3779b97f4a7c15)

uint64_t random_next(uint64_t *state) {
    uint64_t z = *state += GOLDEN_GAMMA;
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

uint64_t test_seed(void) {
    return current_trial ? current_trial->seed : 0;
}

uint64_t random_bits(void) {
    static _Atomic uint64_t advance;
    /* Relaxed, so that drawing a number hides no race from ThreadSanitizer. */
    uint64_t state =
        test_seed() + atomic_fetch_add_explicit(&advance, GOLDEN_GAMMA, memory_order_relaxed);
    return random_next(&state);
}

uint64_t random_below(uint64_t bound) {
    check(bound > 0);
    return random_bits() % bound;
}

/* The world outside */

int exit_status_of(void (*fn)(void)) {
    fflush(NULL);
    pid_t child = fork();
    check(child >= 0);
    if (child == 0) {
        fn();
        exit(0);
    }
    int status;
    check(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

const char *source_dir(void) {
    return SOURCE_DIR;
}

const char *build_dir(void) {
    return BUILD_DIR;
}

const char *scratch_dir(void) {
    check(current_trial);
    return current_trial->scratch;
}
