/* finding_text.c: findings in words. */
#include "inspect/findings.h"
#include "telemetry/events.h"

#include <string.h>

const char *rk__finding_kind_name(rk__finding_kind kind) {
#define NAME_OF(constant, name) name,
    static const char *const names[] = {RK_FINDING_KINDS(NAME_OF)};
    return names[kind];
}

static void say_member(rk__words *words, rk__member member) {
    rk__say_process(words, member.row->label, rk__member_pid(member));
}

static void say_awaited(rk__words *words, const rk__findings *found, rk__member waiter) {
    rk__member awaited = rk__findings_awaited(found, waiter);
    const rk__snapshot_row *row = waiter.row;
    if (awaited.row) {
        say_member(words, awaited);
    } else if (row->wait_id) {
        rk__say_process(words, rk__snapshot_text(waiter.snapshot, row->awaited_name), row->awaited);
        if (!row->awaited.bits && row->awaited.pe >= 0)
            rk__say(words, " on PE %" PRId64, row->awaited.pe);
    }
}

void rk__say_member_doing(rk__words *words, const rk__findings *found, rk__member member,
                          bool plural) {
    rk__doing doing = rk__doing_of_row(member.snapshot, member.row);
    rk__words awaited = {0};
    say_awaited(&awaited, found, member);
    doing.awaited = awaited.text;
    rk__say_doing(words, &doing, plural);
}

/* "a <0.1.1>", or "5 processes (a <0.1.1>, b <0.2.1>, ...)". */
static void say_subject(rk__words *words, const rk__finding *finding, const rk__member *members) {
    if (finding->count > 1) {
        rk__say_count(words, finding->count);
        rk__say(words, " processes (");
    }
    for (size_t i = 0; i < finding->member_count; i++) {
        rk__say(words, "%s", i > 0 ? ", " : "");
        say_member(words, members[i]);
    }
    if (finding->count > 1)
        rk__say(words, "%s)", finding->count > finding->member_count ? ", ..." : "");
    rk__say(words, " ");
}

static void say_age(rk__words *words, const rk__finding *finding) {
    rk__say(words, "for %s", finding->count > 1 ? "up to " : "");
    rk__say_duration(words, finding->age);
}

rk__cycle_summary rk__cycle_summary_of(const rk__findings *found, const rk__finding *cycle) {
    const rk__member *members = rk__finding_members(found, cycle);
    rk__cycle_summary summary = {cycle->count, .age = cycle->age};
    for (size_t i = 0; i < cycle->member_count; i++) {
        summary.calls += members[i].row->cause == RK_BLOCK_CALL;
        if (i <= RK_NAMED_IN_CYCLE)
            summary.first[i] = (rk__cycle_step){members[i].row, members[i].snapshot->totals.pe};
    }
    return summary;
}

static void say_deadlock(rk__words *words, const rk__findings *found, const rk__finding *cycle) {
    rk__cycle_summary summary = rk__cycle_summary_of(found, cycle);
    rk__say(words, "Deadlock: ");
    rk__say_cycle(words, &summary);
}

/* Whether a frame, "name (module+0xoffset)", is in neither Rookery, the C++ library, the kernel's
 * code, nor a library with a version in its name, as the system's have. */
static bool is_in_program(const char *place) {
    return strstr(place, "+0x") && !strstr(place, ".so.") && strncmp(place, "rk_", 3) != 0 &&
           strncmp(place, "std::", 5) != 0;
}

/* The innermost frame, and the program's own innermost if that is another. */
static void say_where(rk__words *words, const rk__snapshot *snapshot,
                      const rk__snapshot_group *group) {
    size_t own = 0;
    while (own < group->depth &&
           !is_in_program(rk__snapshot_text(snapshot, group->frame_places[own])))
        own++;
    if (group->depth > 0)
        rk__say(words, ", in %s", rk__snapshot_text(snapshot, group->frame_names[0]));
    if (own > 0 && own < group->depth)
        rk__say(words, ", called from %s", rk__snapshot_text(snapshot, group->frame_names[own]));
}

static void say_stuck(rk__words *words, const rk__finding *finding, const rk__member *members) {
    const rk__snapshot_group *group = rk__snapshot_group_at(members->snapshot, members->row->group);
    rk__say(words, "Stuck in C: ");
    say_subject(words, finding, members);
    rk__say(words, "%s %s ", finding->count > 1 ? "have" : "has",
            members->row->flags & RK_ROW_ASLEEP ? "been blocked in a system call"
                                                : "run without a yield point");
    say_age(words, finding);
    say_where(words, members->snapshot, group);
}

static void say_mailbox(rk__words *words, const rk__findings *found, const rk__finding *finding,
                        rk__member owner) {
    bool grows = finding->kind == RK_FOUND_GROWING_MAILBOX;
    rk__say(words, "%s mailbox: ", grows ? "Growing" : "Long");
    say_subject(words, finding, &owner);
    rk__say(words, "has ");
    rk__say_count(words, owner.row->queued);
    rk__say(words, " messages");
    if (grows) {
        rk__say(words, ", and gains ");
        rk__say_count(words, (uint64_t)owner.row->growth);
        rk__say(words, " a second");
    }
    rk__say(words, ". It ");
    rk__say_member_doing(words, found, owner, false);
}

static void say_wait(rk__words *words, const rk__findings *found, const rk__finding *finding,
                     const rk__member *members) {
    bool has_skipped = finding->kind == RK_FOUND_SKIPPED;
    rk__say(words, "%s, ", has_skipped ? "Skipped messages" : "Long wait");
    say_age(words, finding);
    rk__say(words, ": ");
    say_subject(words, finding, members);
    rk__say_member_doing(words, found, *members, finding->count > 1);
    rk__member awaited = rk__findings_awaited(found, *members);
    if (awaited.row) {
        rk__say(words, ", which ");
        rk__say_member_doing(words, found, awaited, false);
    } else if (has_skipped) {
        rk__say(words, ", with ");
        rk__say_count(words, rk__snapshot_group_at(members->snapshot, members->row->group)->queued);
        rk__say(words, " queued");
    }
}

void rk__finding_text(const rk__findings *found, const rk__finding *finding, rk__words *words) {
    const rk__member *members = rk__finding_members(found, finding);
    switch (finding->kind) {
    case RK_FOUND_CYCLE:
        say_deadlock(words, found, finding);
        break;
    case RK_FOUND_STUCK_IN_C:
        say_stuck(words, finding, members);
        break;
    case RK_FOUND_GROWING_MAILBOX:
    case RK_FOUND_LONG_MAILBOX:
        say_mailbox(words, found, finding, *members);
        break;
    case RK_FOUND_LONG_WAIT:
    case RK_FOUND_SKIPPED:
        say_wait(words, found, finding, members);
    }
}
