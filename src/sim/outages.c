/* outages.c: an outage is drawn as the text that a plan would have for it, and is then carried out
 * from that text. So a run and its replay take the same path.
 *
 * A set of hosts is names joined by commas, or `*` for all those that the subject does not name. A
 * partition is `SET|SET`, or `SET>SET` for one direction.
 */
#include "sim/outages.h"

#include "process/log/log.h"
#include "sim/faults.h"
#include "sim/net/link.h"
#include "util/vector.h"

#include <math.h>
#include <string.h>

#define MOST_TEMPTING 0.05 /* the chance of a crash at one moment */

enum {
    MOST_NAMED = 8,
    SUBJECT_SIZE = (MOST_NAMED + 2) * (RK_LONGEST_HOST_NAME + 1),
    SLOWEST = 50, /* percent */
    FASTEST = 200
};

/* When the outages of one kind come. */
typedef struct {
    rk__sim_event due;
    rk__site *site;
    unsigned fault;
    int64_t drawn_at;
} source;

typedef struct {
    rk__node node;
    rk__sim_event heal;
    rk__vector links;
} partition;

static struct {
    source sources[RK_TIMED_CHOICES];
    rk__list partitions;
} outages;

static bool allows(const rk__host *host, unsigned fault) {
    return rk__fault_rate(host, fault) >= 0;
}

/* Carrying out. Those functions that return a bool say whether the outage had any effect. */

static bool crash_for(rk__host *host, int64_t downtime) {
    if (!host->is_up || !allows(host, RK_SIM_FAULT_CRASH))
        return false;
    rk__host_crash(host);
    host->outage.is_down = true;
    rk__sim_event_after(&host->boot, downtime);
    return true;
}

static void resume(rk__sim_event *event) {
    rk__host_resume(RK_CONTAINER_OF(event, rk__host, outage.resume), RK_PAUSED_BY_SEED);
}

static bool strike(rk__choice_kind kind, rk__host *host, uint64_t value) {
    if (kind == RK_CHOICE_crash)
        return crash_for(host, (int64_t)value);
    if (!allows(host, outages.sources[kind].fault))
        return false;
    if (kind == RK_CHOICE_pause) {
        rk__host_pause(host, RK_PAUSED_BY_SEED);
        host->outage.resume.fire = resume;
        rk__sim_event_after(&host->outage.resume, (int64_t)value);
    } else {
        rk__host_skew(host, 0, (int64_t)rk__min(value, 10000) * (RK_TRUE_RATE / 100));
        host->outage.is_skewed = true;
    }
    return true;
}

static void heal(rk__sim_event *event) {
    partition *ended = RK_CONTAINER_OF(event, partition, heal);
    rk__sim_event_cancel(event);
    for (rk__sim_link **link; (link = rk__vector_pop(&ended->links, sizeof *link));)
        rk__sim_link_block(*link, -1);
    rk__vector_free(&ended->links);
    rk__list_remove(&outages.partitions, &ended->node);
    free(ended);
}

static void cut(partition *made, rk__host *from, rk__host *to) {
    if (from == to ||
        (!allows(from, RK_SIM_FAULT_PARTITION) && !allows(to, RK_SIM_FAULT_PARTITION)))
        return;
    rk__sim_link **place = rk__vector_push(&made->links, sizeof *place);
    RK_REQUIRE(place);
    rk__sim_link_block(*place = rk__sim_link_between(from, to), 1);
}

/* Stores, for each host, a bit for each side of `subject` that it is on. */
static void read_sides(const char *subject, uint8_t sides[static RK_MOST_HOSTS]) {
    uint8_t side = 1, others = 0;
    memset(sides, 0, rk__host_count());
    for (const char *name = subject; *name;) {
        size_t length = strcspn(name, ",|>");
        const rk__host *host = rk__host_named(name, length);
        if (host)
            sides[host->index] |= side;
        else if (length == 1 && *name == '*')
            others |= side;
        else
            rk__logf(RK_LOG_WARNING, RK_NONE, "ROOKERY_SEED_PLAN names %.*s, which is no host yet",
                     (int)length, name);
        name += length;
        side = *name == ',' ? side : 2;
        name += *name != '\0';
    }
    for (size_t i = 1; i < rk__host_count(); i++)
        sides[i] = sides[i] ? sides[i] : others;
}

static bool part(const uint8_t *sides, bool both_ways, int64_t duration) {
    partition *made = rk__sim_alloc(sizeof *made);
    for (size_t a = 1; a < rk__host_count(); a++) {
        for (size_t b = 1; sides[a] & 1 && b < rk__host_count(); b++) {
            if (sides[b] & 2)
                cut(made, rk__host_at(a), rk__host_at(b));
            if (sides[b] & 2 && both_ways)
                cut(made, rk__host_at(b), rk__host_at(a));
        }
    }
    made->heal.fire = heal;
    rk__list_append(&outages.partitions, &made->node);
    rk__sim_event_after(&made->heal, duration);
    return made->links.used > 0;
}

static bool carry_out(rk__choice_kind kind, int64_t time, const char *subject, uint64_t value) {
    uint8_t sides[RK_MOST_HOSTS];
    rk__choice_note(kind, time, subject, value);
    read_sides(subject, sides);
    if (kind == RK_CHOICE_partition)
        return part(sides, strchr(subject, '|') != NULL, (int64_t)value);
    bool has_struck = false;
    for (size_t i = 1; i < rk__host_count(); i++)
        has_struck |= sides[i] && strike(kind, rk__host_at(i), value);
    return has_struck;
}

/* Drawing */

static double rate_on(size_t index, unsigned fault) {
    double rate = rk__fault_rate(rk__host_at(index), fault);
    return rate > 0 ? rate : 0;
}

static double total_rate(unsigned fault) {
    double total = 0;
    for (size_t i = 1; i < rk__host_count(); i++)
        total += rate_on(i, fault);
    return total;
}

/* The total rate is above zero. */
static const rk__host *draw_host(source *from) {
    double left = rk__next_fraction(&from->site->random) * total_rate(from->fault);
    size_t drawn = 0;
    for (size_t i = 1; i < rk__host_count() && left >= 0; i++) {
        drawn = rate_on(i, from->fault) > 0 ? i : drawn;
        left -= rate_on(i, from->fault);
    }
    return rk__host_at(drawn);
}

/* Appends the names of up to `count` hosts, and returns the end of the text. */
static char *draw_set(source *from, uint64_t count, char *text) {
    const rk__host *named[MOST_NAMED];
    for (size_t i = 0; i < count; i++) {
        bool is_new = (named[i] = draw_host(from)) != NULL;
        for (size_t earlier = 0; earlier < i; earlier++)
            is_new &= named[earlier] != named[i];
        if (is_new)
            text = stpcpy(stpcpy(text, i ? "," : ""), named[i]->name);
    }
    return text;
}

static void draw_partition(source *from, uint64_t several, char *subject) {
    switch (rk__next_below(&from->site->random, 6)) {
    case 0:
        stpcpy(draw_set(from, 1, subject), ">*");
        break;
    case 1:
        draw_set(from, 1, stpcpy(subject, "*>"));
        break;
    case 2:
        draw_set(from, 1, stpcpy(draw_set(from, 1, subject), "|"));
        break;
    case 3:
        stpcpy(draw_set(from, 1, subject), "|*");
        break;
    default:
        stpcpy(draw_set(from, several, subject), "|*");
    }
}

static uint64_t draw_outage(source *from, char subject[static SUBJECT_SIZE]) {
    uint64_t *random = &from->site->random;
    uint64_t several = 1 + rk__next_below(random, rk__min(rk__host_count() - 1, MOST_NAMED));
    uint64_t extent = from->fault == RK_SIM_FAULT_CRASH ? rk__next_below(random, 8) : 2;
    if (from->fault == RK_SIM_FAULT_PARTITION)
        draw_partition(from, several, subject);
    else if (extent == 0)
        stpcpy(subject, "*");
    else
        draw_set(from, extent == 1 ? several : 1, subject);
    return from->fault == RK_SIM_FAULT_SKEW
               ? SLOWEST + rk__next_below(random, FASTEST - SLOWEST + 1)
               : rk__draw_outage(random);
}

/* Outages come as a Poisson process does, at whole milliseconds. */
static void draw_time(source *from) {
    double rate = rk__choice_is_drawn(from->site->kind) ? total_rate(from->fault) : 0;
    double wait = rate > 0 ? -log(1 - rk__next_fraction(&from->site->random)) * 1000 / rate : 1e18;
    from->drawn_at = wait < 1e12
                         ? (rk__seeded_now() / RK_MILLISECOND + 1 + (int64_t)wait) * RK_MILLISECOND
                         : RK_NEVER;
}

static void schedule(source *from) {
    int64_t planned = rk__planned_time(from->site);
    int64_t time = planned < from->drawn_at ? planned : from->drawn_at;
    if (time == RK_NEVER)
        rk__sim_event_cancel(&from->due);
    else
        rk__sim_event_set_first(&from->due, time, from->site->kind);
}

static void come(rk__sim_event *event) {
    source *from = RK_CONTAINER_OF(event, source, due);
    if (event->time == from->drawn_at) {
        char subject[SUBJECT_SIZE];
        uint64_t value = draw_outage(from, subject);
        draw_time(from);
        carry_out(from->site->kind, event->time, subject, value);
    } else {
        rk__planned entry = rk__planned_take(from->site);
        if (!carry_out(from->site->kind, event->time, entry.subject, entry.value))
            rk__logf(RK_LOG_WARNING, RK_NONE,
                     "ROOKERY_SEED_PLAN has \"%s\", which had no effect: at that time it named no "
                     "host that was up and for which the program allowed that fault",
                     entry.text);
    }
    schedule(from);
}

void rk__outages_reschedule(void) {
    for (source *from = outages.sources; from < outages.sources + RK_TIMED_CHOICES; from++) {
        draw_time(from);
        schedule(from);
    }
}

static void crash_tempted(rk__sim_event *event) {
    rk__host *host = RK_CONTAINER_OF(event, rk__host, outage.crash);
    crash_for(host, host->outage.downtime);
}

/* The chance is such that these crashes are about as frequent as the timed ones, however busy the
 * disk is. */
void rk__outages_tempt(rk__host *host) {
    double rate = rk__fault_rate(host, RK_SIM_FAULT_CRASH);
    if (rate < 0 || rk__sim_event_is_set(&host->outage.crash))
        return;
    double seconds = (double)(rk__seeded_now() - RK_SEEDED_START) / RK_SECOND;
    double chance = rate * seconds / (double)++host->outage.chances;
    rk__site *site = rk__fault_site(RK_CHOICE_crash_unsynced, host, NULL);
    bool is_drawn =
        rk__next_fraction(&site->random) < (chance < MOST_TEMPTING ? chance : MOST_TEMPTING);
    host->outage.downtime =
        (int64_t)rk__choose(site, is_drawn ? rk__draw_outage(&site->random) : 0);
    host->outage.crash.fire = crash_tempted;
    if (host->outage.downtime)
        rk__sim_event_after(&host->outage.crash, 0);
}

/* Beginning and ending */

static void heal_all(void) {
    while (outages.partitions.first)
        heal(&RK_CONTAINER_OF(outages.partitions.first, partition, node)->heal);
}

void rk__outages_end(void) {
    heal_all();
    for (size_t i = 1; i < rk__host_count(); i++) {
        rk__host *host = rk__host_at(i);
        rk__sim_event_cancel(&host->outage.crash);
        rk__sim_event_cancel(&host->outage.resume);
        rk__host_resume(host, RK_PAUSED_BY_SEED);
        if (host->outage.is_skewed)
            rk__host_skew(host, 0, RK_TRUE_RATE);
        host->outage.is_skewed = false;
        if (host->outage.is_down)
            rk__sim_event_after(&host->boot, 0);
    }
}

void rk__outages_start(void) {
    static const unsigned faults[RK_TIMED_CHOICES] = {[RK_CHOICE_crash] = RK_SIM_FAULT_CRASH,
                                                      [RK_CHOICE_pause] = RK_SIM_FAULT_PAUSE,
                                                      [RK_CHOICE_skew] = RK_SIM_FAULT_SKEW,
                                                      [RK_CHOICE_partition] =
                                                          RK_SIM_FAULT_PARTITION};
    for (rk__choice_kind kind = 0; kind < RK_TIMED_CHOICES; kind++)
        outages.sources[kind] = (source){{.fire = come}, rk__site_of(kind, ""), faults[kind]};
}

void rk__outages_stop(void) {
    heal_all();
    for (size_t i = 0; i < RK_TIMED_CHOICES; i++)
        rk__sim_event_cancel(&outages.sources[i].due);
    for (size_t i = 1; i < rk__host_count(); i++) {
        rk__sim_event_cancel(&rk__host_at(i)->outage.crash);
        rk__sim_event_cancel(&rk__host_at(i)->outage.resume);
    }
}
