/* choices.c: reading a plan, following it, and writing the journal.
 *
 * An entry is `TIME KIND [SUBJECT] [VALUE]`, and takes the first opportunity at its site from that
 * time on. Naming a time, and not the hundredth packet, keeps an entry in its place when others are
 * removed. Opportunities at one site in one instant are told apart by a nanosecond each.
 */
#include "sched/choices.h"

#include "platform/os.h"
#include "sched/seeded.h"
#include "util/hash.h"
#include "util/setting.h"
#include "util/table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r"

enum {
    LINE_SIZE = 2048,
    TIME_SIZE = 32,
    LONGEST_SUBJECT = LINE_SIZE - 4 * TIME_SIZE
};

typedef enum {
    NONE,
    COUNT,
    DURATION
} value_form;

static const struct {
    const char *name;
    bool has_subject;
    value_form form;
} kinds[] = {
#define ROW(name, has_subject, form) {#name, has_subject, form},
    RK_CHOICES(ROW)
#undef ROW
};

static struct {
    uint64_t seed, variation;
    char *plan; /* its text, cut into words; null if there is none */
    bool drawn[RK_CHOICE_KINDS];
    size_t planned_count;
    rk__table sites; /* by the hash of the kind and the subject */
    int journal;
} choices = {.journal = -1};

const char *rk__choice_name(rk__choice_kind kind) {
    return kinds[kind].name;
}

uint64_t rk__sequence_of(const char *name, uint64_t number) {
    return rk__hash_bytes(rk__hash_word(rk__scramble(choices.seed), number), name, strlen(name));
}

rk__site *rk__site_of(rk__choice_kind kind, const char *subject) {
    uint64_t hash = rk__sequence_of(subject, kind);
    rk__entry *entry = rk__table_insert(&choices.sites, hash | 1);
    RK_REQUIRE(entry);
    if (!entry->value) {
        size_t size = strlen(subject) + 1;
        rk__site *site = malloc(sizeof *site + size);
        RK_REQUIRE(site);
        *site = (rk__site){.random = hash ^ rk__scramble(choices.variation),
                           .kind = kind,
                           .last = RK_SEEDED_START - 1};
        memcpy(site->subject, subject, size);
        entry->value = (uintptr_t)site;
    }
    return (rk__site *)entry->value;
}

/* The journal. Each line is written at once, since a run that fails may never get to flush. */

void rk__journal(const char *format, ...) {
    if (choices.journal < 0)
        return;
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    size_t size = rk__min((size_t)vsnprintf(line, sizeof line, format, arguments), sizeof line - 1);
    va_end(arguments);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)line[i] < ' ')
            line[i] = ' ';
    line[size++] = '\n';
    int saved = errno;
    if (write(choices.journal, line, size) != (ssize_t)size)
        rk__panic(__FILE__, __LINE__, "cannot write ROOKERY_SEED_JOURNAL; its disk may be full");
    errno = saved;
}

bool rk__choices_are_noted(void) {
    return choices.plan && choices.journal >= 0;
}

/* Writes `ns` exactly, as a number of `unit`s with no more decimals than it needs. */
static void format_time(char text[static TIME_SIZE], uint64_t ns, uint64_t unit, const char *name) {
    size_t size = (size_t)snprintf(text, TIME_SIZE, "%" PRIu64, ns / unit);
    if (ns % unit)
        text[size++] = '.';
    for (; ns % unit; unit /= 10)
        text[size++] = (char)('0' + ns % unit / (unit / 10));
    (void)snprintf(text + size, TIME_SIZE - size, "%s", name);
}

void rk__choice_note(rk__choice_kind kind, int64_t time, const char *subject, uint64_t value) {
    if (!rk__choices_are_noted())
        return;
    char when[TIME_SIZE], amount[TIME_SIZE] = "";
    format_time(when, (uint64_t)(time - RK_SEEDED_START), RK_NS_PER_SECOND, "s");
    if (kinds[kind].form == DURATION)
        format_time(amount, value, RK_NS_PER_SECOND / 1000, "ms");
    else if (kinds[kind].form == COUNT)
        format_time(amount, value, 1, "");
    rk__journal("choice %s %s%s%s%s%s", when, kinds[kind].name, *subject ? " " : "", subject,
                *amount ? " " : "", amount);
}

/* Following the plan */

bool rk__choice_is_drawn(rk__choice_kind kind) {
    return !choices.plan || choices.drawn[kind];
}

int64_t rk__planned_time(const rk__site *site) {
    return site->planned ? site->planned->time : RK_NEVER;
}

rk__planned rk__planned_take(rk__site *site) {
    rk__planned taken = *site->planned;
    free(site->planned);
    site->planned = taken.next;
    choices.planned_count--;
    return taken;
}

size_t rk__planned_count(void) {
    return choices.planned_count;
}

rk__planned rk__planned_take_earliest(void) {
    rk__site *earliest = NULL;
    for (rk__entry *entry = NULL; (entry = rk__table_next(&choices.sites, entry));) {
        rk__site *site = (rk__site *)entry->value;
        if (!earliest || rk__planned_time(site) < rk__planned_time(earliest))
            earliest = site;
    }
    RK_REQUIRE(earliest && earliest->planned);
    return rk__planned_take(earliest);
}

/* The roundest time that names the opportunity at `now` and not the one at `before`. It reads well,
 * and still finds its opportunity if that comes a few steps earlier. */
static int64_t time_between(int64_t before, int64_t now) {
    int64_t unit = RK_NS_PER_SECOND / 1000;
    while (now - now % unit <= before)
        unit /= 10;
    return now - now % unit;
}

uint64_t rk__choose(rk__site *site, uint64_t drawn) {
    if (!choices.plan)
        return drawn;
    int64_t before = site->last, now = rk__seeded_now();
    site->last = now > before ? now : before + 1;
    uint64_t outcome = choices.drawn[site->kind] ? drawn : 0;
    if (rk__planned_time(site) <= site->last)
        outcome = rk__planned_take(site).value;
    if (outcome)
        rk__choice_note(site->kind, time_between(before, site->last), site->subject, outcome);
    return outcome;
}

/* Reading the plan */

/* Reads the likes of "1.25s", "40ms" and "5us", up to a century. */
static bool parse_time(const char *text, uint64_t *ns) {
    static const uint64_t units[] = {1000, 1000000, RK_NS_PER_SECOND};
    size_t length = strspn(text, "0123456789.");
    uint64_t place = rk__place_in("us, ms, s", text + length), whole = 0, fraction = 0;
    if (place == 0 || length == 0)
        return false;
    uint64_t unit = units[place - 1], most = RK_NEVER / 3 / unit;
    size_t at = 0;
    for (; at < length && text[at] != '.' && whole <= most; at++)
        whole = whole * 10 + (uint64_t)(text[at] - '0');
    for (uint64_t worth = unit / 10; ++at < length; worth /= 10) {
        if (text[at] == '.')
            return false;
        fraction += worth * (uint64_t)(text[at] - '0');
    }
    *ns = whole * unit + fraction;
    return whole <= most && *ns <= RK_NEVER / 3;
}

static rk__choice_kind kind_named(const char *name) {
    rk__choice_kind kind = 0;
    while (kind < RK_CHOICE_KINDS && strcmp(kinds[kind].name, name) != 0)
        kind++;
    return kind;
}

static void add_in_order(rk__site *site, rk__planned entry) {
    bool is_latest = site->planned && site->last_planned->time <= entry.time;
    rk__planned **link = is_latest ? &site->last_planned->next : &site->planned;
    while (*link && (*link)->time <= entry.time)
        link = &(*link)->next;
    entry.next = *link;
    RK_REQUIRE(*link = malloc(sizeof entry));
    **link = entry;
    choices.planned_count++;
    if (!entry.next)
        site->last_planned = *link;
}

/* Whether a line of the journal would have `subject` as it is, so that it can be read back. */
static bool fits_journal(const char *subject) {
    size_t length = 0;
    while ((unsigned char)subject[length] >= ' ')
        length++;
    return subject[length] == '\0' && length <= LONGEST_SUBJECT;
}

/* Returns what is wrong with the entry, or null. `entry` comes with its text. */
static const char *parse_entry(char *const *words, size_t count, rk__planned entry) {
    if (count == 1 && strcmp(words[0], "none") == 0)
        return NULL;
    if (strcmp(words[0], "variation") == 0)
        return count == 2 && choices.sites.count == 0 &&
                       rk__setting_count(words[1], &choices.variation)
                   ? NULL
                   : "`variation` takes a whole number, and comes first";
    bool is_left_to_seed = strcmp(words[0], "seeded") == 0;
    rk__choice_kind kind = count > 1 ? kind_named(words[1]) : RK_CHOICE_KINDS;
    if (is_left_to_seed && count == 2 && strcmp(words[1], "all") == 0) {
        memset(choices.drawn, true, sizeof choices.drawn);
        return NULL;
    }
    if (kind == RK_CHOICE_KINDS)
        return "its second word is no kind of fault or choice";
    if (is_left_to_seed) {
        choices.drawn[kind] = true;
        return count == 2 ? NULL : "`seeded` takes one kind";
    }
    uint64_t time, value = 1;
    if (!parse_time(words[0], &time))
        return "it does not start with a time, such as 1.5s";
    if (count != 2U + kinds[kind].has_subject + (kinds[kind].form != NONE))
        return "it has the wrong number of words for its kind";
    if (kinds[kind].form == DURATION && (!parse_time(words[count - 1], &value) || value == 0))
        return "it does not end with a duration above zero, such as 40ms";
    if (kinds[kind].form == COUNT && (!rk__setting_count(words[count - 1], &value) || value == 0))
        return "it does not end with a whole number above zero";
    entry.time = RK_SEEDED_START + (int64_t)time;
    entry.value = value;
    entry.subject = kinds[kind].has_subject ? words[2] : "";
    if (!fits_journal(entry.subject))
        return "its third word is too long, or has a control character";
    add_in_order(rk__site_of(kind, kind < RK_TIMED_CHOICES ? "" : entry.subject), entry);
    return NULL;
}

/* An entry that has only its text, without the blanks around that. */
static rk__planned quote(const char *text) {
    rk__planned entry = {0};
    text += strspn(text, BLANKS);
    size_t length = strnlen(text, sizeof entry.text - 1);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    memcpy(entry.text, text, length);
    return entry;
}

static bool parse_plan(char *error, size_t size) {
    for (char *rest = choices.plan, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        for (char *entry; (entry = strsep(&line, ";"));) {
            rk__planned parsed = quote(entry);
            char *words[5], *place;
            size_t count = 0;
            while (count < RK_COUNT_OF(words) &&
                   (words[count] = strtok_r(count ? NULL : entry, BLANKS, &place)))
                count++;
            const char *fault = count ? parse_entry(words, count, parsed) : NULL;
            if (fault) {
                (void)snprintf(error, size, "ROOKERY_SEED_PLAN has \"%s\", but %s", parsed.text,
                               fault);
                return false;
            }
        }
    }
    return true;
}

/* The whole of a text file, for free(); or null, with errno set. */
static char *read_text(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *text = NULL;
    if (getdelim(&text, &(size_t){0}, '\0', file) < 0) {
        free(text);
        text = ferror(file) ? NULL : strdup("");
    }
    int saved = errno;
    (void)fclose(file);
    errno = saved;
    return text;
}

/* A journal that cannot be opened is left unwritten: `rookery explore` names one for every run,
 * even of a program that it starts as another user. */
static bool start(char *error, size_t size) {
    const char *plan = rk__variable("ROOKERY_SEED_PLAN");
    const char *journal = rk__variable("ROOKERY_SEED_JOURNAL");
    if (plan && !(choices.plan = plan[0] == '@' ? read_text(plan + 1) : strdup(plan))) {
        (void)snprintf(error, size, "ROOKERY_SEED_PLAN: cannot read %.200s: %s", plan + 1,
                       strerror(errno));
        return false;
    }
    if (journal)
        choices.journal = open(journal, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return !plan || parse_plan(error, size);
}

bool rk__choices_start(uint64_t seed, char *error, size_t size) {
    choices.seed = seed;
    bool started = start(error, size);
    if (!started)
        rk__choices_stop();
    return started;
}

void rk__choices_stop(void) {
    for (rk__entry *entry = NULL; (entry = rk__table_next(&choices.sites, entry));) {
        rk__site *site = (rk__site *)entry->value;
        while (site->planned)
            rk__planned_take(site);
        free(site);
    }
    rk__table_clear(&choices.sites);
    free(choices.plan);
    if (choices.journal >= 0)
        close(choices.journal);
    memset(&choices, 0, sizeof choices);
    choices.journal = -1;
}
