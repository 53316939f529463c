/* harness.h: all that a test file needs. It has no main and no list of its tests:
 *
 *     #include "support/harness.h"
 *
 *     PROCESS_TEST(a_message_to_oneself_arrives) {
 *         rk_send(self, rk_self(self), rk_make(self, "{hello, %}", 1));
 *         check_term(self, rk_receive(self, RK_FOREVER), "{hello, 1}");
 *     }
 *
 * Each test runs in an OS process of its own, so it may set variables and limits freely, and a
 * crash or a hang fails that test alone. Whatever it started is ended with it. Its standard error
 * is captured, and shown if it fails.
 *
 * The checks work in any process, thread or forked child. The first to fail ends the test, and is
 * reported to cmocka with its file and line; nothing ever jumps out of a process's stack.
 *
 *     test_NAME [PATTERN...]   runs the tests whose names match a shell pattern; --list names them
 *     TEST_SEED=N              replays the random choices of a run
 *     TEST_TIMEOUT=SECONDS     the time after which a test has hung; default 60, 0 for never
 *     TEST_VERBOSE=1           shows the standard error of tests that pass too
 *
 * In gdb, `set follow-fork-mode child` and name one test.
 */
#ifndef TESTS_SUPPORT_HARNESS_H
#define TESTS_SUPPORT_HARNESS_H

#include <rookery.h>

RK_BEGIN_DECLS

/* Defining tests */

/* A test that runs on the main thread, with no runtime unless it starts one. */
#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    HARNESS_REGISTER(name, #name, name)                                                            \
    static void name(void)

/* A test that runs as the process `self` in a fresh runtime, and must reach its end. The _WITH
 * form takes fields of rk_options: PROCESS_TEST_WITH(name, .schedulers = 1). */
#define PROCESS_TEST(name) PROCESS_TEST_WITH(name, .schedulers = 0)
#define PROCESS_TEST_WITH(name, ...)                                                               \
    static void name(rk_proc *self);                                                               \
    HARNESS_IN_RUNTIME(name##_plain, #name, name, false, __VA_ARGS__)                              \
    static void name(rk_proc *self)

/* As PROCESS_TEST, and then again in stress mode, as `name/stress`. */
#define STRESSED_TEST(name) STRESSED_TEST_WITH(name, .schedulers = 0)
#define STRESSED_TEST_WITH(name, ...)                                                              \
    static void name(rk_proc *self);                                                               \
    HARNESS_IN_RUNTIME(name##_plain, #name, name, false, __VA_ARGS__)                              \
    HARNESS_IN_RUNTIME(name##_stress, #name "/stress", name, true, __VA_ARGS__)                    \
    static void name(rk_proc *self)

/* What PROCESS_TEST does, for a TEST that must prepare first or loops over options (may be null).
 */
void run_as_process(void (*body)(rk_proc *self), const rk_options *options);

/* Whether run_as_process is running a body in stress mode, where sizes should be small. */
bool under_stress(void);

/* `count`, or a hundredth of it under ThreadSanitizer, which is some twenty times slower and takes
 * far longer still to start a process. */
long scaled(long count);

/* Ends the test as skipped, for lack of something that the machine need not have. */
RK_NORETURN void skip_test(const char *why);

/* Checks. Each takes what was found, and then what was expected. */

#define fail_test(...) harness_fail(HARNESS_HERE, __VA_ARGS__)
#define check(...) ((__VA_ARGS__) ? (void)0 : fail_test("%s is false", #__VA_ARGS__))
#define check_int(found, expected)                                                                 \
    harness_check_int(HARNESS_HERE, #found, (int64_t)(found), (int64_t)(expected))
#define check_range(found, low, high)                                                              \
    harness_check_range(HARNESS_HERE, #found, (int64_t)(found), (int64_t)(low), (int64_t)(high))
#define check_status(found, expected) harness_check_status(HARNESS_HERE, #found, found, expected)
#define check_ok(...) harness_check_status(HARNESS_HERE, #__VA_ARGS__, __VA_ARGS__, RK_OK)
#define check_string(found, expected) harness_check_string(HARNESS_HERE, #found, found, expected)
#define check_contains(found, part) harness_check_contains(HARNESS_HERE, #found, found, part)

/* That a term equals another; that it equals what `text` parses to; that its text has `part`. */
#define check_equal(self, found, expected)                                                         \
    harness_check_equal(HARNESS_HERE, #found, self, found, expected)
#define check_term(self, found, text) harness_check_term(HARNESS_HERE, #found, self, found, text)
#define check_term_contains(self, found, part)                                                     \
    harness_check_term_contains(HARNESS_HERE, #found, self, found, part)

/* That `part` is in captured_log(), or comes within a few seconds. Blocks the thread meanwhile. */
#define check_logged(part) harness_check_logged(HARNESS_HERE, part)

/* Helpers */

/* Runs `fn(arg)` in a monitored child, waits for it, and returns its exit reason. */
rk_term exit_reason_of(rk_proc *self, rk_proc_fn *fn, rk_term arg);

/* Runs `fn` in a forked OS process, and returns its exit status, or 128 plus the signal that ended
 * it. Call it from a TEST with no runtime running. */
int exit_status_of(void (*fn)(void));

/* What has been written to standard error since the test began or clear_log was called. The text
 * is valid until the next call; one process at a time may use these. */
const char *captured_log(void);
void clear_log(void);

/* Random numbers, for any thread. Each test starts from the seed, which a failure prints. */
uint64_t test_seed(void);
uint64_t random_bits(void);
uint64_t random_below(uint64_t bound);

/* The next number of a private sequence, for a process whose choices must not depend on others'. */
uint64_t random_next(uint64_t *state);

/* Absolute paths: of the checkout, of the build folder, and of an empty folder that is removed
 * when the test ends. */
const char *source_dir(void);
const char *build_dir(void);
const char *scratch_dir(void);

/* What the macros are made of */

#define HARNESS_HERE __FILE__, __LINE__
#define HARNESS_AT const char *file, int line

#define HARNESS_REGISTER(id, title, fn)                                                            \
    __attribute__((constructor)) static void id##_register(void) {                                 \
        harness_register(title, fn);                                                               \
    }
#define HARNESS_IN_RUNTIME(id, title, body, stressed, ...)                                         \
    static void id(void) {                                                                         \
        rk_options options = {__VA_ARGS__};                                                        \
        options.stress |= (stressed);                                                              \
        run_as_process(body, &options);                                                            \
    }                                                                                              \
    HARNESS_REGISTER(id, title, id)

void harness_register(const char *name, void (*fn)(void));
RK_NORETURN RK_PRINTF(3, 4) void harness_fail(HARNESS_AT, const char *format, ...);
void harness_check_int(HARNESS_AT, const char *what, int64_t found, int64_t expected);
void harness_check_range(HARNESS_AT, const char *what, int64_t found, int64_t low, int64_t high);
void harness_check_status(HARNESS_AT, const char *what, rk_status found, rk_status expected);
void harness_check_string(HARNESS_AT, const char *what, const char *found, const char *expected);
void harness_check_contains(HARNESS_AT, const char *what, const char *found, const char *part);
void harness_check_logged(HARNESS_AT, const char *part);
void harness_check_equal(HARNESS_AT, const char *what, rk_proc *self, rk_term found,
                         rk_term expected);
void harness_check_term(HARNESS_AT, const char *what, rk_proc *self, rk_term found,
                        const char *text);
void harness_check_term_contains(HARNESS_AT, const char *what, rk_proc *self, rk_term found,
                                 const char *part);

RK_END_DECLS

#endif
