/* trial.h: runs of a program under a seed, several at a time. */
#ifndef TOOL_EXPLORE_TRIAL_H
#define TOOL_EXPLORE_TRIAL_H

#include "support.h"

#include <stdio.h>
#include <sys/types.h>

enum {
    TIMED_OUT = -1
};

/* What all the runs have in common. */
typedef struct {
    char **argv;
    uint64_t kills;
    int64_t timeout;
    size_t jobs;
    bool keeps_outputs_apart;
} trial_setup;

typedef struct {
    uint64_t seed;
    const char *plan; /* may be null */
    const char *log;  /* the path of a telemetry log to write; may be null */
    void *owner;

    /* Once it has ended: */
    int status; /* as waitpid gives it, or TIMED_OUT */
    int64_t duration;
    char *journal;
    FILE *output, *errors; /* `errors` is null unless the two are kept apart */

    /* Private: */
    pid_t child;
    int64_t started;
    FILE *plan_file, *journal_file;
} trial;

/* Starts a trial whose first group of fields is set. It stays where it is until it has ended. */
void trial_start(const trial_setup *setup, trial *begun);

/* How many have been started and not yet returned by trial_wait. */
size_t trials_running(void);

/* Waits for one of them to end. */
trial *trial_wait(const trial_setup *setup);

/* Starts and waits for one trial, while no other is running. */
void trial_run(const trial_setup *setup, trial *only);

/* Frees the results of a trial that has ended. */
void trial_free(trial *ended);

/* All that a trial wrote to `file`, with a NUL after it, for free(). `size` may be null. */
char *trial_text(FILE *file, size_t *size);

/* Finds the next line of a journal that starts with `word`, from `*place` on. Returns the rest of
 * that line, for free(), and moves past it; or returns null. */
char *journal_next(const char **place, const char *word);

#endif
