/* describe.c: see describe.h. */
#include "inspect/describe.h"

#include "heap/word.h"
#include "memory/slots.h"
#include "telemetry/events.h"

#include <stdarg.h>
#include <stdio.h>

void rk__say(rk__words *words, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words->text + words->length, sizeof words->text - words->length, format,
                    arguments);
    va_end(arguments);
    words->length += strlen(words->text + words->length);
}

void rk__say_count(rk__words *words, uint64_t count) {
    uint64_t unit = 1;
    while (count / unit >= 1000)
        unit *= 1000;
    rk__say(words, "%" PRIu64, count / unit);
    while ((unit /= 1000) > 0)
        rk__say(words, ",%03" PRIu64, count / unit % 1000);
}

void rk__say_duration(rk__words *words, int64_t ns) {
    int64_t tenths = ns / (RK_NS_PER_SECOND / 10), seconds = tenths / 10;
    int64_t minutes = seconds / 60, hours = minutes / 60;
    if (tenths < 1)
        rk__say(words, "under 0.1 s");
    else if (seconds < 100)
        rk__say(words, "%" PRId64 ".%" PRId64 " s", seconds, tenths % 10);
    else if (hours < 1)
        rk__say(words, "%" PRId64 " min %" PRId64 " s", minutes, seconds % 60);
    else if (hours < 48)
        rk__say(words, "%" PRId64 " h %" PRId64 " min", hours, minutes % 60);
    else
        rk__say(words, "%" PRId64 " days", hours / 24);
}

void rk__say_pid(rk__words *words, rk__global_pid pid) {
    uint64_t number = rk__payload(rk__term(pid.bits));
    rk__say(words, "<%" PRId64 ".%zu.%" PRIu64 ">", pid.pe, rk__slot_index(number),
            number & RK_GENERATION_MAX);
}

void rk__say_process(rk__words *words, const char *label, rk__global_pid pid) {
    rk__say(words, "%s%s", label, *label && pid.bits ? " " : "");
    if (pid.bits)
        rk__say_pid(words, pid);
}

rk__doing rk__doing_of_row(const rk__snapshot *snapshot, const rk__snapshot_row *row) {
    return (rk__doing){row->activity,
                       row->cause,
                       row->flags,
                       rk__snapshot_text(snapshot, row->pattern),
                       rk__snapshot_text(snapshot, row->file),
                       row->line,
                       ""};
}

rk__doing rk__doing_of_group(const rk__snapshot *snapshot, const rk__snapshot_group *group) {
    const rk__snapshot_row *example = rk__snapshot_row_of(snapshot, group->examples[0]);
    return (rk__doing){group->activity,
                       group->cause,
                       example ? example->flags & RK_ROW_ASLEEP : 0,
                       rk__snapshot_text(snapshot, group->pattern),
                       rk__snapshot_text(snapshot, group->file),
                       group->line,
                       ""};
}

static void say_wait(rk__words *words, const rk__doing *doing, const char *ending) {
    rk__say(words, "%s%s", doing->cause == RK_BLOCK_SLEEP ? "sleep" : "wait", ending);
    switch (doing->cause) {
    case RK_BLOCK_SLEEP:
        break;
    case RK_BLOCK_RECEIVE:
        rk__say(words, " for %s", *doing->pattern ? doing->pattern : "a message");
        if (*doing->file)
            rk__say(words, " at %s:%" PRIu32, doing->file, doing->line);
        break;
    case RK_BLOCK_MAILBOX_FULL:
        rk__say(words, " for room in %s%s", *doing->awaited ? "the mailbox of " : "a mailbox",
                doing->awaited);
        break;
    case RK_BLOCK_CALL:
        rk__say(words, " for a reply%s%s", *doing->awaited ? " from " : "", doing->awaited);
        break;
    case RK_BLOCK_OFFLOAD:
        rk__say(words, " for an offloaded call");
        break;
    case RK_BLOCK_PORT:
        rk__say(words, " on a port");
        break;
    default:
        rk__say(words, " for I/O");
    }
}

void rk__say_doing(rk__words *words, const rk__doing *doing, bool plural) {
    const char *is = plural ? "are" : "is";
    /* A caller is awake now and then, to turn down other mail. */
    if (doing->activity == RK_IS_WAITING || doing->cause == RK_BLOCK_CALL)
        say_wait(words, doing, plural ? "" : "s");
    else if (doing->activity == RK_IS_HIBERNATING)
        rk__say(words, "%s idle until a message comes", is);
    else if (doing->activity == RK_IS_READY)
        rk__say(words, "%s ready, and wait%s for a scheduler", is, plural ? "" : "s");
    else if (doing->flags & RK_ROW_ASLEEP)
        rk__say(words, "%s blocked in a system call", is);
    else
        rk__say(words, "%s %s", is, rk__activity_name(doing->activity));
}

static void say_step(rk__words *words, rk__cycle_step step) {
    rk__say_process(words, step.row->label, (rk__global_pid){step.row->pid, step.pe});
}

void rk__say_cycle(rk__words *words, const rk__cycle_summary *cycle) {
    rk__say(words, "a cycle of %s",
            cycle->calls == cycle->count ? "calls"
            : cycle->calls == 0          ? "full mailboxes"
                                         : "calls and full mailboxes");
    if (cycle->age >= 0) {
        rk__say(words, " has lasted ");
        rk__say_duration(words, cycle->age);
    }
    rk__say(words, ": ");
    say_step(words, cycle->first[0]);
    for (size_t i = 0; i < rk__min(cycle->count, RK_NAMED_IN_CYCLE); i++) {
        rk__words next = {0};
        say_step(&next, cycle->first[(i + 1) % cycle->count]);
        rk__say(words, "%s", i == 0 ? " " : ", which ");
        say_wait(words,
                 &(rk__doing){.cause = cycle->first[i].row->cause,
                              .pattern = "",
                              .file = "",
                              .awaited = next.text},
                 "s");
    }
    if (cycle->count > RK_NAMED_IN_CYCLE) {
        rk__say(words, ", and so on, through ");
        rk__say_count(words, cycle->count);
        rk__say(words, " processes");
    }
}
