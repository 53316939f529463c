/* explore.c: runs a program under many seeds, and explains the first that fails. */
#include "command.h"
#include "explore/shrink.h"
#include "platform/cores.h"
#include "platform/os.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    MOST_JOBS = 160,            /* each takes up to six of the usual 1,024 descriptors */
    SEEDS_TO_REACH_MARKS = 100, /* with fewer, a state that was not reached is no failure */
    MOST_ENTRIES_SHOWN = 60
};

/* One seed: a run, and for --repeat a second. */
typedef struct {
    trial runs[2];
    size_t ended;
} attempt;

/* A line of the journals, such as an escape or the name of a state. */
typedef struct {
    char *text;
    bool is_reached;
} sighting;

typedef struct {
    trial_setup setup;
    uint64_t first, count;
    size_t runs_per_seed;
    int64_t shrink_budget;
    const char *log;
    rk__vector marks, escapes;
} exploration;

/* Text from the program's journal goes to a terminal. */
static void print_clean(const char *before, const char *text, const char *after) {
    char *clean = text_clean(text, strlen(text), true);
    printf("%s%s%s", before, clean, after);
    free(clean);
}

static void print_for_shell(const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@";
    if (*word && word[strspn(word, plain)] == '\0') {
        printf("%s", word);
        return;
    }
    printf("'");
    for (; *word; word++)
        printf(*word == '\'' ? "'\\''" : "%c", *word);
    printf("'");
}

/* `plan` may be null. */
static void print_command(const exploration *work, uint64_t seed, const char *plan) {
    printf("ROOKERY_SEED=%" PRIu64, seed);
    if (work->setup.kills)
        printf(" ROOKERY_SEED_KILLS=%" PRIu64, work->setup.kills);
    if (plan) {
        printf(" ROOKERY_SEED_PLAN=");
        print_for_shell(plan);
    }
    for (char **word = work->setup.argv; *word; word++) {
        printf(" ");
        print_for_shell(*word);
    }
    printf("\n");
    (void)fflush(stdout);
}

/* What the journals say */

static void take_sightings(rk__vector *known, const char *journal, const char *word, bool reached) {
    for (char *text; (text = journal_next(&journal, word));) {
        size_t at = 0, count = VECTOR_COUNT(known, sighting);
        while (at < count && strcmp(VECTOR_ITEMS(known, sighting)[at].text, text) != 0)
            at++;
        sighting *found = VECTOR_AT(known, sighting, at);
        free(found->text);
        *found = (sighting){text, found->is_reached || reached};
    }
}

static void free_sightings(rk__vector *known) {
    for (sighting *last; (last = rk__vector_pop(known, sizeof *last));)
        free(last->text);
    rk__vector_free(known);
}

static void take_journal(exploration *work, const trial *ended) {
    take_sightings(&work->marks, ended->journal, "sought", false);
    take_sightings(&work->marks, ended->journal, "reached", true);
    take_sightings(&work->escapes, ended->journal, "escape", false);
}

static void warn_of_escapes(const exploration *work) {
    for (size_t i = 0; i < VECTOR_COUNT(&work->escapes, sighting); i++)
        warning("the program escapes the simulation: %s, so a seed may not repeat",
                VECTOR_ITEMS(&work->escapes, sighting)[i].text);
}

/* Returns whether every state was reached. */
static bool list_unreached(const exploration *work) {
    bool all = true;
    for (size_t i = 0; i < VECTOR_COUNT(&work->marks, sighting); i++) {
        const sighting *mark = &VECTOR_ITEMS(&work->marks, sighting)[i];
        if (!mark->is_reached)
            print_clean("No seed reached the state \"", mark->text, "\".\n");
        all &= mark->is_reached;
    }
    return all;
}

/* Whether a seed repeats */

static bool same_output(const attempt *both) {
    size_t first_size, second_size;
    char *first = trial_text(both->runs[0].output, &first_size);
    char *second = trial_text(both->runs[1].output, &second_size);
    bool same = first_size == second_size && memcmp(first, second, first_size) == 0;
    free(first);
    free(second);
    return same;
}

/* What the two runs of a seed differ in, or null. */
static const char *difference(const attempt *both) {
    if (both->ended < 2 || both->runs[0].status == TIMED_OUT)
        return NULL;
    if (strcmp(both->runs[0].journal, both->runs[1].journal) != 0)
        return "their steps";
    if (both->runs[0].status != both->runs[1].status)
        return "how they end";
    return same_output(both) ? NULL : "their standard output";
}

static void report_difference(const exploration *work, const attempt *both) {
    printf("Seed %" PRIu64 " does not repeat: two runs differ in %s", both->runs[0].seed,
           difference(both));
    const char *in_first = both->runs[0].journal, *in_second = both->runs[1].journal;
    for (bool same = true; same;) {
        char *first = journal_next(&in_first, "choice"),
             *other = journal_next(&in_second, "choice");
        same = first && other && strcmp(first, other) == 0;
        if (!same && (first || other))
            print_clean(", by the choice \"", first ? first : other, "\" at the latest");
        free(first);
        free(other);
    }
    printf(".\nThe program depends on something that the seed does not cover, such as the real "
           "clock,\nrandom bytes of the system's, an address or a thread. To run it:\n");
    print_command(work, both->runs[0].seed, NULL);
}

/* Explaining a failure */

static void show_output(FILE *file) {
    size_t size = 0;
    char *text = file ? trial_text(file, &size) : NULL;
    if (size > 0)
        (void)fwrite(text, 1, size, stderr);
    free(text);
}

static void print_plan(const shrunk_plan *shrunk) {
    size_t count = VECTOR_COUNT(&shrunk->entries, plan_entry);
    if (count == 0)
        printf("\nIt fails in the same way with no fault, and with every step in its turn:\n");
    else
        printf("\nOf its %zu faults and choices, it needs no more than these%s:\n",
               shrunk->original_count,
               shrunk->ran_out_of_time ? "; a longer --shrink may find fewer" : "");
    for (size_t i = 0; i < rk__min(count, MOST_ENTRIES_SHOWN); i++) {
        const plan_entry *entry = &VECTOR_ITEMS(&shrunk->entries, plan_entry)[i];
        print_clean("  ", entry->text, "");
        if (entry->is_left_to_seed)
            printf("  # all %zu that the seed draws", entry->count);
        else if (entry->remark)
            print_clean("  # ", entry->remark, "");
        printf("\n");
    }
    if (count > MOST_ENTRIES_SHOWN)
        printf("  and %zu more\n", count - MOST_ENTRIES_SHOWN);
}

/* Returns the shrunk plan's text, for free(); or null if there is none to show. */
static char *shrink_and_print(const exploration *work, const trial *failed) {
    shrunk_plan shrunk;
    if (failed->status == TIMED_OUT || work->shrink_budget == 0)
        return NULL;
    bool repeats = shrink(&work->setup, failed, work->shrink_budget, &shrunk);
    progress_clear();
    size_t count = VECTOR_COUNT(&shrunk.entries, plan_entry);
    char *plan = NULL;
    if (!repeats)
        warning("seed %" PRIu64 " did not fail in the same way again; see --repeat", failed->seed);
    else if (count > 10 * (size_t)MOST_ENTRIES_SHOWN)
        warning("%zu faults and choices were left when the time for shrinking ran out", count);
    else if (shrunk.original_count > 0)
        plan = plan_text(&shrunk);
    if (plan)
        print_plan(&shrunk);
    if (plan && count > 0)
        printf("To repeat that:\n");
    plan_free(&shrunk.entries);
    return plan;
}

static void write_log(const exploration *work, const trial *failed, const char *plan) {
    trial logged = {.seed = failed->seed, .plan = plan, .log = work->log};
    trial_run(&work->setup, &logged);
    warning(fails_alike(&logged, failed) ? "the failing run is in %s, for `rookery report`"
                                         : "the run that is in %s did not fail in the same way",
            work->log);
    trial_free(&logged);
}

static void report_failure(const exploration *work, const trial *failed) {
    show_output(failed->output);
    show_output(failed->errors);
    printf("Seed %" PRIu64 " fails: ", failed->seed);
    if (failed->status == TIMED_OUT)
        printf("it did not end in time");
    else if (WIFSIGNALED(failed->status))
        printf("%s", strsignal(WTERMSIG(failed->status)));
    else
        printf("exit status %d", WEXITSTATUS(failed->status));
    printf(". To repeat it:\n");
    print_command(work, failed->seed, NULL);
    char *plan = shrink_and_print(work, failed);
    if (plan)
        print_command(work, failed->seed, plan);
    if (work->log)
        write_log(work, failed, plan);
    free(plan);
}

/* Searching */

static void free_attempt(attempt *over) {
    for (size_t i = 0; over && i < over->ended; i++)
        trial_free(&over->runs[i]);
    free(over);
}

static void start_run(const exploration *work, attempt *begun, uint64_t seed) {
    trial *next = &begun->runs[begun->ended];
    *next = (trial){.seed = seed, .plan = work->runs_per_seed > 1 ? "seeded all" : NULL};
    next->owner = begun;
    trial_start(&work->setup, next);
}

/* Tries the seeds from `first` on, and returns the lowest that fails, or null. */
static attempt *search(exploration *work, uint64_t first) {
    attempt *worst = NULL;
    uint64_t started = 0, count = work->count - (first - work->first);
    while ((!worst && started < count) || trials_running() > 0) {
        while (!worst && started < count && trials_running() < work->setup.jobs)
            start_run(work, allocate(sizeof *worst), first + started++);
        progress_note("seed %" PRIu64, first + started - 1);
        const trial *ended = trial_wait(&work->setup);
        attempt *done = ended->owner;
        take_journal(work, ended);
        if (++done->ended < work->runs_per_seed && ended->status != TIMED_OUT) {
            start_run(work, done, ended->seed);
        } else if ((ended->status == 0 && !difference(done)) ||
                   (worst && worst->runs[0].seed < ended->seed)) {
            free_attempt(done);
        } else {
            free_attempt(worst);
            worst = done;
        }
    }
    progress_clear();
    return worst;
}

/* Runs that use real ports or files can get in each other's way. So such a program's failure counts
 * only if it comes again with one run at a time. */
static attempt *search_surely(exploration *work) {
    attempt *worst = search(work, work->first);
    if (!worst || work->escapes.used == 0 || work->setup.jobs == 1)
        return worst;
    uint64_t seed = worst->runs[0].seed;
    free_attempt(worst);
    work->setup.jobs = 1;
    worst = search(work, seed);
    if (!worst || worst->runs[0].seed != seed)
        warning("seed %" PRIu64 " failed beside other runs and passed alone; later seeds ran alone",
                seed);
    return worst;
}

static int run(const command_line *command) {
    exploration work = {
        .setup = {.argv = command->operands,
                  .kills = command_number(command, "kills", 0),
                  .timeout = command_duration(command, "timeout", 10 * (int64_t)RK_NS_PER_SECOND),
                  .jobs =
                      command_number(command, "jobs", rk__min(rk__available_cores(), MOST_JOBS)),
                  .keeps_outputs_apart = command_option(command, "repeat")},
        .first = command_number(command, "first", 1),
        .count = command_number(command, "seeds", 1000),
        .runs_per_seed = command_option(command, "repeat") ? 2 : 1,
        .shrink_budget = command_duration(command, "shrink", 20 * (int64_t)RK_NS_PER_SECOND),
        .log = command_option(command, "log")};
    if (command->operand_count == 0)
        usage_error(command, "name the program to run");
    if (work.first == 0 || work.count == 0 || work.count - 1 > UINT64_MAX - work.first ||
        work.setup.timeout <= 0)
        usage_error(command, "seeds run from 1 to 2^64 - 1, and --seeds and --timeout are above 0");
    if (work.setup.jobs == 0 || work.setup.jobs > MOST_JOBS)
        usage_error(command, "--jobs is from 1 to %d", MOST_JOBS);

    attempt *worst = search_surely(&work);
    bool passes = !worst;
    warn_of_escapes(&work);
    if (worst && difference(worst))
        report_difference(&work, worst);
    else if (worst)
        report_failure(&work, &worst->runs[worst->ended - 1]);
    else if ((passes = list_unreached(&work) || work.count < SEEDS_TO_REACH_MARKS))
        printf("Seeds %" PRIu64 " to %" PRIu64 " pass%s.\n", work.first,
               work.first + work.count - 1, work.runs_per_seed > 1 ? ", and repeat" : "");
    free_attempt(worst);
    free_sightings(&work.marks);
    free_sightings(&work.escapes);
    return passes ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command_verb explore_verb = {
    .name = "explore",
    .operands = "-- PROGRAM [ARGUMENT]...",
    .summary = "Runs a program under many seeds, to find one under which it fails",
    .details = "A run fails if its status is not 0, or if it does not end. The lowest seed that\n"
               "fails has its output shown, and is shrunk to a short list of faults and choices.\n"
               "The last line is a command that repeats the failure. With 100 seeds or more, a\n"
               "state of rk_sim_sometimes that none reached is a failure too. The program gets\n"
               "no input.\n",
    .example = "  rookery explore --seeds 5000 -- ./server --self-test\n",
    .options = {{"seeds", "N", "how many to try; default 1000"},
                {"first", "SEED", "where to start; default 1"},
                {"kills", "N", "also kill a random process about once in N steps"},
                {"timeout", "TIME", "the real time that one run may take; default 10s"},
                {"jobs", "N", "how many runs at a time; default: one for each core"},
                {"shrink", "TIME", "how long to shrink for; default 20s, and 0s for not at all"},
                {"repeat", NULL, "run each seed twice, and fail if the runs differ"},
                {"log", "FILE", "record the failing run, for `rookery report`"}},
    .no_filters = true,
    .run = run,
};
