/* deadlock.c: the log's entries for a cycle, and for a program that cannot go on. */
#include "inspect/findings.h"
#include "inspect/reports.h"
#include "process/label.h"
#include "process/log/log.h"
#include "rookery/text.h"
#include "telemetry/emit.h"
#include "term/identity/home.h"

#include <stdio.h>

enum {
    LISTED = 25, /* processes */
    LISTED_CYCLES = 3,
    LINE_SIZE = 480,
    CYCLE_SIZE = 1000
};

/* Turns a pid of `pe` into what it is on this PE. */
static bool here(int64_t pe, rk_term *pid) {
    return pe == rk__own_pe || rk__abroad((int32_t)pe, *pid, pid) == RK_OK;
}

void rk__log_cycle(const rk__cycle_member *members, size_t count) {
    rk__cycle_summary cycle = {count, .age = INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        const rk__cycle_member *member = &members[i], *next = &members[(i + 1) % count];
        rk_term pid = rk__term(member->row.pid), other = rk__term(next->row.pid);
        cycle.calls += member->row.cause == RK_BLOCK_CALL;
        cycle.age = member->row.age < cycle.age ? member->row.age : cycle.age;
        if (i <= RK_NAMED_IN_CYCLE)
            cycle.first[i] = (rk__cycle_step){&member->row, member->pe};
        if (RK_TELEMETRY_ON(runtime) && here(member->pe, &pid) && here(next->pe, &other)) {
            rk__note_label(pid, RK_KIND_runtime);
            RK_RECORD(runtime_cycle, rk__logged_pid(pid), rk__logged_pid(other));
        }
    }
    if (!rk__log_admits(RK_LOG_ERROR))
        return;
    rk__words words = {0};
    rk__say_cycle(&words, &cycle);
    rk__log_write(RK_LOG_ERROR, rk__term(members->row.pid), words.text, RK_NONE, NULL);
}

static size_t add_line(char *text, size_t size, const rk__words *words) {
    return (size_t)snprintf(text, size, "  %.*s\n", (int)size - (int)sizeof "  \n", words->text);
}

static size_t write_cycles(char *text) {
    rk__snapshot snapshot;
    rk__findings found;
    size_t used = 0, count = 0;
    rk__snapshot_init(&snapshot);
    rk__snapshot_take(&(rk__snapshot_request){.flags = RK_SNAPSHOT_GROUPS}, &snapshot.sink);
    for (size_t i = 0; i < snapshot.rows.used / sizeof(rk__snapshot_row); i++)
        ((rk__snapshot_row *)snapshot.rows.items)[i].flags |= RK_ROW_LASTS; /* nothing moves now */
    rk__findings_make(&snapshot, 1, &found);
    RK_FOR_EACH_IN(rk__finding, finding, &found.findings) {
        if (finding->kind != RK_FOUND_CYCLE || count++ == LISTED_CYCLES)
            break;
        rk__words words = {0};
        rk__cycle_summary cycle = rk__cycle_summary_of(&found, finding);
        cycle.age = -1;
        rk__say_cycle(&words, &cycle);
        used += add_line(text + used, CYCLE_SIZE, &words);
    }
    rk__findings_free(&found);
    rk__snapshot_free(&snapshot);
    return used;
}

static size_t write_process(rk__observation *seen, char *text) {
    char awaited[2 * RK_LABEL_SIZE];
    if (seen->row.awaited.bits)
        rk_format(awaited, sizeof awaited, seen->awaited);
    else
        rk__observation_awaited_name(seen, awaited, sizeof awaited);
    const rk__snapshot_row *row = &seen->row;
    rk__words words = {0};
    rk__say_pid(&words, rk__global_pid_of(rk__term(row->pid)));
    rk__say(&words, " (%s) ", rk__observation_label(seen));
    rk__say_doing(&words,
                  &(rk__doing){row->activity, row->cause, row->flags, seen->site.pattern,
                               seen->site.file, seen->site.line, awaited},
                  false);
    rk__say(&words, ", with %" PRIu64 " queued", row->queued);
    return add_line(text, LINE_SIZE, &words);
}

/* Whether it would take any message. Those that want something in particular say more. */
static bool is_idle(const rk__observation *seen) {
    return seen->row.cause == RK_BLOCK_RECEIVE && !seen->site.pattern[0];
}

size_t rk__report_processes(const char *headline) {
    char detail[LISTED_CYCLES * CYCLE_SIZE + (LISTED + 1) * LINE_SIZE] = "";
    size_t count = 0, used = write_cycles(detail);
    rk__observation seen;
    for (int idle = 0; idle < 2; idle++)
        for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid));)
            if (rk__observe_process(pid, &seen) && is_idle(&seen) == idle && count++ < LISTED)
                used += write_process(&seen, detail + used);
    if (count > LISTED)
        (void)snprintf(detail + used, LINE_SIZE, "  and %zu more\n", count - LISTED);
    if (count > 0) /* it ends the program, so no level or rate hides it */
        rk__log_write(RK_LOG_ERROR, RK_NONE, headline, RK_NONE, detail);
    return count;
}
