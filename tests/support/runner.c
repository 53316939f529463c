/* runner.c: runs each registered test in a forked OS process, and has cmocka report on it. A build
 * for another processor or C library has no cmocka, and prints the verdicts itself. */
#include "support/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef RK_HAVE_CMOCKA
#include <cmocka.h>
#endif

enum {
    MAX_TESTS = 2048,
    DEFAULT_TIMEOUT_SECONDS = 60,
    SHOWN_LOG_BYTES = 32 * 1024
};

typedef struct {
    const char *name;
    void (*fn)(void);
} test;

static test tests[MAX_TESTS];
static size_t test_count;
static uint64_t seed;

void harness_register(const char *name, void (*fn)(void)) {
    check(test_count < MAX_TESTS);
    tests[test_count++] = (test){name, fn};
}

static uint64_t setting(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable);
    if (!text || !*text)
        return otherwise;
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    if (*end)
        fail_test("%s must be a number, not \"%s\"", variable, text);
    return value;
}

static trial *begin_trial(void) {
    trial *t = mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(t != MAP_FAILED);
    t->seed = seed;
    t->log = memfd_create("log", MFD_CLOEXEC);
    check(t->log >= 0 && fcntl(t->log, F_SETFL, O_APPEND) == 0);
    const char *temporary = getenv("TMPDIR");
    snprintf(t->scratch, sizeof t->scratch, "%s/rookery-test-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    check(mkdtemp(t->scratch));
    return t;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    remove(path);
    return 0;
}

static void end_trial(trial *t) {
    nftw(t->scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    close(t->log);
    munmap(t, sizeof *t);
}

static RK_NORETURN void run_child(const test *subject, trial *t, const sigset_t *mask) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigprocmask(SIG_SETMASK, mask, NULL);
    dup2(t->log, STDERR_FILENO);
    /* cmocka's asserts must not jump back into this copy of the runner. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    current_trial = t;

    subject->fn();
    verdict none = VERDICT_NONE;
    atomic_compare_exchange_strong(&t->verdict, &none, VERDICT_PASSED);
    exit(0); /* not _exit: a leak checker still has its say */
}

/* cmocka catches faults to jump out of them. The child gets back what the program began with. */
static const int fault_signals[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
static struct sigaction first_actions[sizeof fault_signals / sizeof *fault_signals];

static void save_fault_actions(void) {
    for (size_t i = 0; i < sizeof fault_signals / sizeof *fault_signals; i++)
        sigaction(fault_signals[i], NULL, &first_actions[i]);
}

static void restore_fault_actions(void) {
    for (size_t i = 0; i < sizeof fault_signals / sizeof *fault_signals; i++)
        sigaction(fault_signals[i], &first_actions[i], NULL);
}

/* Waits for `child` to end, and leaves it unreaped so that its group's id stays ours. */
static bool await_end(pid_t child, const sigset_t *child_ended) {
    struct timespec limit = {.tv_sec = (time_t)setting("TEST_TIMEOUT", DEFAULT_TIMEOUT_SECONDS)};
    for (;;) {
        siginfo_t info = {0};
        check(waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0);
        if (info.si_pid == child)
            return true;
        if (sigtimedwait(child_ended, NULL, limit.tv_sec ? &limit : NULL) < 0 && errno == EAGAIN)
            return false;
    }
}

/* Leaves a verdict in `t`, and a message unless the test passed. */
static void run_trial(const test *subject, trial *t) {
    sigset_t child_ended, mask;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, &mask);
    restore_fault_actions();
    fflush(NULL);
    pid_t child = fork();
    check(child >= 0);
    if (child == 0)
        run_child(subject, t, &mask);

    setpgid(child, child);
    bool ended = await_end(child, &child_ended);
    kill(-child, SIGKILL);
    int status;
    check(waitpid(child, &status, 0) == child);
    sigprocmask(SIG_SETMASK, &mask, NULL);

    if (t->verdict == VERDICT_FAILED || t->verdict == VERDICT_SKIPPED ||
        (t->verdict == VERDICT_PASSED && status == 0))
        return;
    if (!ended)
        snprintf(t->message, sizeof t->message, "the test hung");
    else if (WIFSIGNALED(status))
        snprintf(t->message, sizeof t->message, "the test died: %s", strsignal(WTERMSIG(status)));
    else
        snprintf(t->message, sizeof t->message, "the test exited with status %d %s its end",
                 WEXITSTATUS(status), t->verdict == VERDICT_PASSED ? "after" : "before");
    t->verdict = VERDICT_FAILED;
}

static void show_log(int log) {
    static char text[SHOWN_LOG_BYTES];
    off_t size = lseek(log, 0, SEEK_END);
    off_t from = size > SHOWN_LOG_BYTES ? size - SHOWN_LOG_BYTES : 0;
    if (from > 0)
        fprintf(stderr, "(%jd earlier bytes of standard error are left out)\n", (intmax_t)from);
    ssize_t length = pread(log, text, sizeof text, from);
    if (length > 0)
        fwrite(text, 1, (size_t)length, stderr);
}

static verdict verdict_on(const test *subject) {
    trial *t = begin_trial();
    run_trial(subject, t);
    verdict result = t->verdict;
    if (result == VERDICT_FAILED || setting("TEST_VERBOSE", 0))
        show_log(t->log);
    if (result != VERDICT_PASSED)
        fprintf(stderr, "%s\n", t->message);
    end_trial(t);
    if (result == VERDICT_FAILED)
        fprintf(stderr, "to replay: TEST_SEED=%" PRIu64 " %s %s\n", seed, program_invocation_name,
                subject->name);
    return result;
}

#ifdef RK_HAVE_CMOCKA

static void run_for_cmocka(void **state) {
    verdict result = verdict_on(*state);
    if (result == VERDICT_SKIPPED)
        skip();
    if (result == VERDICT_FAILED)
        fail();
}

static bool all_tests_pass(void) {
    static struct CMUnitTest units[MAX_TESTS];
    for (size_t i = 0; i < test_count; i++)
        units[i] = (struct CMUnitTest){
            .name = tests[i].name, .test_func = run_for_cmocka, .initial_state = &tests[i]};
    return !_cmocka_run_group_tests(program_invocation_short_name, units, test_count, NULL, NULL);
}

#else

static bool all_tests_pass(void) {
    static const char *const words[] = {
        [VERDICT_PASSED] = "passed", [VERDICT_FAILED] = "FAILED", [VERDICT_SKIPPED] = "skipped"};
    bool passed = true;
    for (size_t i = 0; i < test_count; i++) {
        verdict result = verdict_on(&tests[i]);
        printf("%s: %s\n", tests[i].name, words[result]);
        passed &= result != VERDICT_FAILED;
    }
    return passed;
}

#endif

static bool is_chosen(const char *name, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (fnmatch(argv[i], name, 0) == 0)
            return true;
    return argc == 1;
}

int run_registered_tests(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < test_count; i++)
            puts(tests[i].name);
        return 0;
    }

    size_t chosen = 0;
    for (size_t i = 0; i < test_count; i++)
        if (is_chosen(tests[i].name, argc, argv))
            tests[chosen++] = tests[i];
    test_count = chosen;
    if (test_count == 0) {
        fprintf(stderr, "%s: no test matches; --list names them\n", argv[0]);
        return 2;
    }

    uint32_t fresh;
    check(getrandom(&fresh, sizeof fresh, 0) == sizeof fresh);
    seed = setting("TEST_SEED", fresh);
    printf("TEST_SEED=%" PRIu64 "\n", seed);
    save_fault_actions();
    return !all_tests_pass();
}
