/* trial.h: what the runner and the OS process of one test share. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "support/harness.h"

#include <limits.h>
#include <stdatomic.h>

typedef enum {
    VERDICT_NONE,
    VERDICT_PASSED,
    VERDICT_FAILED,
    VERDICT_SKIPPED
} verdict;

/* Lives in shared memory. */
typedef struct {
    _Atomic verdict verdict; /* set once, by whoever then writes `message` */
    char message[8192];
    uint64_t seed;
    int log; /* the file behind standard error */
    char scratch[PATH_MAX];
} trial;

/* Null in a program that has its own main; a failed check is then printed at once. */
extern trial *current_trial;

/* Runs the registered tests, as harness.h describes, and returns the exit status. */
int run_registered_tests(int argc, char **argv);

#endif
