/* shrink.c: delta debugging (Zeller and Hildebrandt, 2002) over the entries of a plan.
 *
 * Whole kinds are tried first, and then ever smaller runs of entries. When a shorter plan still
 * fails, it is replaced by that run's journal, which lacks the entries that found no opportunity.
 * A kind with very many choices, as the order of steps has in a long run, starts as one entry that
 * leaves it to the seed; most failures do without it altogether.
 *
 * Some failures need so many choices that leaving out any one changes all that follows, and so
 * hardly ever succeeds. What helps then is to leave every kind to the seed, and to draw them afresh
 * at the same rates, as *variations*: first to do without kinds, and then until the failure happens
 * to come early.
 *
 * Candidates run side by side, and the first in order that fails is taken. So the result does not
 * depend on the number of cores, unless the time runs out.
 */
#include "explore/shrink.h"

#include "platform/os.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_OF_A_KIND = 200, /* choices of one kind, in the first plan */
    MOST_VARIATIONS = 60,
    TRIES_WITHOUT_A_KIND = 5,
    FEW = 100, /* choices, for which no variations are tried */
    MOST_READABLE = 60
};

/* The entries that a candidate leaves out: those of `kind`, or else those from `first` to `end`.
 * It has `variation` in place of the plan's, unless that is zero. */
typedef struct {
    const char *kind;
    size_t first, end;
    unsigned variation;
} cut;

typedef struct {
    trial_setup setup;
    const trial *failed;
    int64_t deadline;
    shrunk_plan *best;
    char *journal;       /* of the best plan's run */
    unsigned variations; /* how many have been used */
    cut *cuts;           /* room for `jobs` of them */
} shrinker;

static plan_entry *entries_of(const rk__vector *entries) {
    return VECTOR_ITEMS(entries, plan_entry);
}

static size_t count_of(const rk__vector *entries) {
    return VECTOR_COUNT(entries, plan_entry);
}

void plan_free(rk__vector *entries) {
    for (plan_entry *entry; (entry = rk__vector_pop(entries, sizeof *entry));) {
        free(entry->text);
        free(entry->remark);
    }
    rk__vector_free(entries);
}

static bool is_cut(const plan_entry *entry, size_t index, cut without) {
    return without.kind ? strcmp(entry->kind, without.kind) == 0
                        : without.first <= index && index < without.end;
}

static char *text_without(const shrunk_plan *plan, cut without) {
    const rk__vector *entries = &plan->entries;
    unsigned variation = without.variation ? without.variation : plan->variation;
    char *text;
    size_t size, written = 0;
    FILE *stream = must(open_memstream(&text, &size));
    for (size_t i = 0; i < count_of(entries); i++) {
        const plan_entry *entry = &entries_of(entries)[i];
        if (is_cut(entry, i, without))
            continue;
        if (written == 0 && variation && entry->is_left_to_seed)
            (void)fprintf(stream, "variation %u; ", variation);
        (void)fprintf(stream, "%s%s", written++ ? "; " : "", entry->text);
    }
    (void)fputs(written ? "" : "none", stream);
    return must(fclose(stream) == 0 ? text : NULL);
}

char *plan_text(const shrunk_plan *plan) {
    return text_without(plan, (cut){0});
}

/* Reading journals */

static plan_entry *entry_for_kind(const rk__vector *entries, const char *kind) {
    for (size_t i = 0; i < count_of(entries) && entries_of(entries)[i].is_left_to_seed; i++)
        if (strcmp(entries_of(entries)[i].kind, kind) == 0)
            return &entries_of(entries)[i];
    return NULL;
}

static plan_entry *leave_to_seed(rk__vector *entries, const char *kind) {
    plan_entry *entry = VECTOR_PUSH(entries, plan_entry);
    *entry = (plan_entry){.is_left_to_seed = true};
    (void)snprintf(entry->kind, sizeof entry->kind, "%s", kind);
    must(asprintf(&entry->text, "seeded %s", entry->kind) < 0 ? NULL : entry);
    return entry;
}

/* Adds the journal's choices to `entries`, which so far only leave kinds to the seed. Choices of
 * those kinds are counted and not listed. */
static void add_choices(rk__vector *entries, const char *journal) {
    for (char *text; (text = journal_next(&journal, "choice"));) {
        plan_entry entry = {.text = text, .count = 1};
        (void)sscanf(text, "%*s %23s", entry.kind);
        plan_entry *covering = entry_for_kind(entries, entry.kind);
        if (covering) {
            covering->count++;
            free(text);
        } else {
            entry.remark = strncmp(journal, "remark ", 7) ? NULL : journal_next(&journal, "remark");
            *VECTOR_PUSH(entries, plan_entry) = entry;
        }
    }
}

static int by_count(const void *a, const void *b) {
    const plan_entry *one = a, *other = b;
    return one->count != other->count ? RK_ORDER_OF(other->count, one->count)
                                      : strcmp(one->kind, other->kind);
}

/* An entry for each kind that has choices in `entries`, with their count; the most first. */
static rk__vector kinds_in(const rk__vector *entries) {
    rk__vector kinds = {0};
    for (size_t i = 0; i < count_of(entries); i++) {
        const plan_entry *entry = &entries_of(entries)[i];
        plan_entry *kind = entry_for_kind(&kinds, entry->kind);
        (kind ? kind : leave_to_seed(&kinds, entry->kind))->count += entry->count;
    }
    VECTOR_SORT(&kinds, plan_entry, by_count);
    return kinds;
}

static size_t choices_in(const char *journal) {
    size_t count = 0;
    for (char *text; (text = journal_next(&journal, "choice")); count++)
        free(text);
    return count;
}

bool fails_alike(const trial *a, const trial *b) {
    const char *in_a = a->journal, *in_b = b->journal;
    char *cause_a = journal_next(&in_a, "failure"), *cause_b = journal_next(&in_b, "failure");
    bool alike =
        a->status == b->status && strcmp(cause_a ? cause_a : "", cause_b ? cause_b : "") == 0;
    free(cause_a);
    free(cause_b);
    return alike;
}

/* Trying */

static void adopt(shrinker *work, trial *success, cut without) {
    rk__vector *old = &work->best->entries, new = {0};
    for (size_t i = 0; i < count_of(old); i++)
        if (entries_of(old)[i].is_left_to_seed && !is_cut(&entries_of(old)[i], i, without))
            leave_to_seed(&new, entries_of(old)[i].kind);
    add_choices(&new, success->journal);
    plan_free(old);
    *old = new;
    if (without.variation)
        work->best->variation = without.variation;
    free(work->journal);
    work->journal = success->journal;
    success->journal = NULL;
}

static bool is_better(const shrinker *work, const trial *tried, cut made) {
    return fails_alike(tried, work->failed) &&
           (!made.variation || made.kind || choices_in(tried->journal) < choices_in(work->journal));
}

static bool has_time(const shrinker *work) {
    return !(work->best->ran_out_of_time |= rk__os_now() >= work->deadline);
}

/* Tries at most `jobs` cuts at once, and makes the first that is better. Returns its index, or
 * `count`. */
static size_t try_cuts(shrinker *work, size_t count) {
    const cut *cuts = work->cuts;
    trial *trials = allocate(count * sizeof *trials);
    progress_note("Shrinking: %zu entries left", count_of(&work->best->entries));
    for (size_t i = 0; i < count; i++) {
        char *plan = text_without(work->best, cuts[i]);
        trials[i] = (trial){.seed = work->failed->seed, .plan = plan};
        trial_start(&work->setup, &trials[i]);
        free(plan);
    }
    while (trials_running() > 0)
        trial_wait(&work->setup);
    size_t first = 0;
    while (first < count && !is_better(work, &trials[first], cuts[first]))
        first++;
    if (first < count)
        adopt(work, &trials[first], cuts[first]);
    for (size_t i = 0; i < count; i++)
        trial_free(&trials[i]);
    free(trials);
    return first;
}

/* Every try for a kind, after the first, is a new variation. */
static void cut_kinds(shrinker *work, unsigned tries) {
    rk__vector kinds = kinds_in(&work->best->entries);
    for (size_t next = 0, end = count_of(&kinds) * tries; next < end && has_time(work);) {
        size_t count = rk__min(work->setup.jobs, end - next);
        for (size_t i = 0, at = next; i < count; i++, at++)
            work->cuts[i] = (cut){.kind = entries_of(&kinds)[at / tries].kind,
                                  .variation = at % tries ? work->variations + (unsigned)at : 0};
        size_t made = try_cuts(work, count);
        next = made < count ? ((next + made) / tries + 1) * tries : next + count;
    }
    work->variations += (unsigned)count_of(&kinds) * tries;
    plan_free(&kinds);
}

/* From the end backwards, since a late entry disturbs the least of the run. */
static void cut_runs(shrinker *work, size_t length) {
    cut *cuts = work->cuts;
    for (size_t end = count_of(&work->best->entries); end > 0 && has_time(work);) {
        size_t count = 0;
        for (; count < work->setup.jobs && end > 0; end = cuts[count++].first)
            cuts[count] = (cut){NULL, end - rk__min(length, end), end};
        size_t made = try_cuts(work, count);
        if (made < count)
            end = rk__min(cuts[made].first, count_of(&work->best->entries));
    }
}

static void cut_all(shrinker *work) {
    const rk__vector *entries = &work->best->entries;
    for (size_t before = SIZE_MAX; count_of(entries) < before && has_time(work);) {
        before = count_of(entries);
        cut_kinds(work, 1);
        for (size_t length = count_of(entries); length > 1;) {
            length = (rk__min(length, count_of(entries)) + 1) / 2;
            cut_runs(work, length);
        }
    }
}

static bool leaves_any_to_seed(const rk__vector *entries) {
    return count_of(entries) > 0 && entries_of(entries)->is_left_to_seed;
}

static void find_shorter_variation(shrinker *work) {
    int64_t until = work->deadline - (work->deadline - rk__os_now()) / 2;
    for (unsigned next = 0; next < MOST_VARIATIONS && leaves_any_to_seed(&work->best->entries) &&
                            rk__os_now() < until;) {
        size_t count = rk__min(work->setup.jobs, MOST_VARIATIONS - next);
        for (unsigned i = 0; i < count; i++)
            work->cuts[i] = (cut){.variation = work->variations + 1 + next + i};
        next += (unsigned)rk__min(try_cuts(work, count) + 1, count);
    }
    work->variations += MOST_VARIATIONS;
}

/* Lists the choices that are still left to the seed, if few enough of them turn out to matter. */
static void spell_out(shrinker *work) {
    rk__vector *entries = &work->best->entries, brief = *entries;
    if (!leaves_any_to_seed(entries) || !has_time(work))
        return;
    *entries = (rk__vector){0};
    add_choices(entries, work->journal);
    cut_all(work);
    if (count_of(entries) <= rk__max(count_of(&brief), MOST_READABLE)) {
        plan_free(&brief);
    } else {
        plan_free(entries);
        *entries = brief;
    }
}

/* Makes a plan of the whole `journal`, which leaves to the seed the kinds with over `most` choices.
 */
static void begin(shrinker *work, const char *journal, size_t most) {
    rk__vector all = {0};
    add_choices(&all, journal);
    rk__vector kinds = kinds_in(&all);
    *work->best = (shrunk_plan){.original_count = count_of(&all)};
    for (size_t i = 0; i < count_of(&kinds) && entries_of(&kinds)[i].count > most; i++)
        leave_to_seed(&work->best->entries, entries_of(&kinds)[i].kind);
    add_choices(&work->best->entries, journal);
    work->journal = must(strdup(journal));
    plan_free(&kinds);
    plan_free(&all);
}

/* Starts again from the whole `journal`, with variations, and keeps the plan with fewer choices. */
static void try_variations(shrinker *work, const char *journal) {
    shrunk_plan other = *work->best;
    char *other_journal = work->journal;
    begin(work, journal, 0);
    cut_kinds(work, TRIES_WITHOUT_A_KIND);
    find_shorter_variation(work);
    bool is_shorter = choices_in(work->journal) < choices_in(other_journal);
    plan_free(is_shorter ? &other.entries : &work->best->entries);
    free(is_shorter ? other_journal : work->journal);
    if (!is_shorter) {
        *work->best = other;
        work->journal = other_journal;
    }
}

bool shrink(const trial_setup *setup, const trial *failed, int64_t budget, shrunk_plan *result) {
    *result = (shrunk_plan){0};
    shrinker work = {*setup, failed, rk__os_now(), result};
    work.deadline = budget < RK_NEVER - work.deadline ? work.deadline + budget : RK_NEVER;
    trial again = {.seed = failed->seed, .plan = "seeded all"};
    trial_run(setup, &again);
    bool repeats = fails_alike(&again, failed);
    /* A candidate may hang where the whole plan did not, and must not use up the budget. */
    if (10 * again.duration + RK_NS_PER_SECOND < setup->timeout)
        work.setup.timeout = 10 * again.duration + RK_NS_PER_SECOND;
    if (repeats) {
        work.cuts = allocate(setup->jobs * sizeof *work.cuts);
        begin(&work, again.journal, MOST_OF_A_KIND);
        cut_kinds(&work, 1);
        if (choices_in(work.journal) > FEW)
            try_variations(&work, again.journal);
        cut_all(&work);
        spell_out(&work);
        free(work.journal);
        free(work.cuts);
    }
    trial_free(&again);
    return repeats;
}
