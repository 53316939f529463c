/* faults.c: the rules that find what has failed, or is stuck. docs/command.md lists them. */
#include "analysis/inquiry.h"

#include <signal.h>

#define LONG_WAIT (5000ULL * MS)

static const char *describe_wait(uint32_t cause) {
    return cause == RK_BLOCK_CALL           ? "calls"
           : cause == RK_BLOCK_MAILBOX_FULL ? "waits for room at"
                                            : "waits for";
}

static void report_cycle(inquiry *in, const wait_cycle *cycle, size_t unlisted) {
    finding *f = add_finding(in, SEVERITY_SERIOUS, "deadlock", cycle->members[0].pid);
    place_finding(f, cycle->to, cycle->to - cycle->from);
    size_t named = rk__min(cycle->length, CYCLE_NAMED);
    short_name names[CYCLE_NAMED];
    for (size_t i = 0; i < named; i++)
        names[i] = name_of_pid(in, cycle->members[i].pid, cycle->members[i].label);
    if (cycle->length == 1)
        WRITE(f->title, "Deadlock: %.160s waits for itself", names[0].text);
    else if (cycle->length == 2)
        WRITE(f->title, "Deadlock: %.160s and %.160s wait for each other", names[0].text,
              names[1].text);
    else
        WRITE(f->title, "Deadlock: %.160s and %zu others wait for each other in a cycle",
              names[0].text, cycle->length - 1);
    char *at = f->detail + sprintf(f->detail, "%.160s", names[0].text);
    for (size_t i = 0; i < named; i++) {
        const char *next = i + 1 < named            ? names[i + 1].text
                           : named == cycle->length ? "the first"
                                                    : "the next, and so on";
        at += sprintf(at, "%s %s %.140s", i > 0 ? ", which" : "",
                      describe_wait(cycle->members[i].cause), next);
    }
    at += sprintf(at, ".");
    if (unlisted > 0)
        (void)sprintf(at, " There are %s%zu more cycles.",
                      in->summary->cycle_count == MOST_CYCLES ? "at least " : "", unlisted);
    WRITE(f->advice, "Break the cycle: make one of these a cast, or reply later with rk_reply. A "
                     "timeout only turns the hang into a failure.");
}

static void judge_deadlocks(inquiry *in) {
    const run_summary *summary = in->summary;
    size_t listed = rk__min(summary->cycle_count, MOST_PER_RULE);
    for (size_t i = 0; i < listed; i++)
        report_cycle(in, &summary->cycles[i], i + 1 == listed ? summary->cycle_count - listed : 0);
    in->is_stuck |= listed > 0 || summary->deadlock_at >= 0;
    if (summary->deadlock_at < 0)
        return;
    finding *f = add_finding(in, SEVERITY_SERIOUS, "deadlock", 0);
    place_finding(f, summary->deadlock_at, 0);
    WRITE(f->title, "Deadlock: every process was waiting, and nothing was left to wake one");
    WRITE(f->detail, "The runtime stopped the program at %s, and logged what each waited for.",
          show_duration((double)summary->deadlock_at).text);
    WRITE(f->advice, "`rookery dump --kind schedule_block,signal %s` shows what led up to it.",
          in->logs);
}

static uint64_t longest_wait(const work_totals *totals) {
    return (uint64_t)totals->longest_wait;
}

static void report_wait(inquiry *in, const process_info *process, size_t alike) {
    finding *f = add_finding(in, SEVERITY_WARNING, "wait", process->pid);
    place_finding(f, process->longest_wait_at, process->totals.longest_wait);
    in->is_stuck = true;
    WRITE(f->title, "%.200s waited %s for another process", name_of(in, process).text,
          show_duration((double)process->totals.longest_wait).text);
    WRITE(f->detail, "That was one wait, for a reply or for room in a mailbox.%.100s",
          others(alike).text);
    WRITE(f->advice,
          "See whether the other is slow, or is waiting too: `rookery dump --pid '%s' %s` shows "
          "whom it asked.",
          show_pid(process->pid).text, in->logs);
}

void judge_waits(inquiry *in, uint64_t least) {
    report_worst(in, longest_wait, least, report_wait);
}

death_text describe_death(const log_reader *reader, const pe_death *death) {
    const char *cause = reader_printable(reader, death->cause);
    death_text result;
    if (strcmp(cause, "timeout") == 0)
        WRITE(result.text, "stopped answering, and was given up");
    else if (death->signal > 0 && death->signal < NSIG)
        WRITE(result.text, "was ended by signal %d (%.40s)", (int)death->signal,
              strsignal((int)death->signal));
    else if (death->status != 0)
        WRITE(result.text, "exited with status %lld", (long long)death->status);
    else if (death->is_inferred)
        WRITE(result.text, "left its log unfinished, so it was probably killed");
    else
        WRITE(result.text, "was lost to the others%s",
              strcmp(cause, "killed") ? "" : ": it was killed");
    return result;
}

static void judge_deaths(inquiry *in) {
    const run_summary *summary = in->summary;
    size_t listed = rk__min(summary->death_count, MOST_PER_RULE);
    for (size_t i = 0; i < listed; i++) {
        const pe_death *death = &summary->deaths[i];
        finding *f = add_finding(in, SEVERITY_SERIOUS, "pe", 0);
        place_finding(f, death->time, 0);
        WRITE(f->title, "PE %u died at %s", death->pe, show_duration((double)death->time).text);
        short_name more = {""};
        if (i + 1 == listed && summary->death_count > listed)
            WRITE(more.text, " In all, %s PEs died.", show_count(summary->death_count).text);
        WRITE(f->detail, "It %s, and its processes went with it.%.60s",
              describe_death(in->reader, death).text, more.text);
        WRITE(f->advice, "%s`rookery dump --from %lldms --to %lldms %s` shows what led up to it.",
              death->signal == SIGKILL ? "The system sends that signal when memory runs out. " : "",
              (long long)(death->time > 200 * MS ? death->time / MS - 200 : 0),
              (long long)(death->time / MS + 1), in->logs);
    }
}

static bool has_died(const run_summary *summary, uint32_t pe) {
    for (size_t i = 0; i < summary->death_count; i++)
        if (summary->deaths[i].pe == pe)
            return true;
    return false;
}

static void judge_crashes(inquiry *in) {
    for (size_t i = 0, crashes = 0; i < reader_log_count(in->reader) && crashes < MOST_PER_RULE;
         i++) {
        const log_info *log = reader_log(in->reader, i);
        if (!log->crashed || has_died(in->summary, log->pe))
            continue;
        crashes++;
        finding *f = add_finding(in, SEVERITY_SERIOUS, "crash", 0);
        place_finding(f, log->end, 0);
        if (log->pe_count > 1)
            WRITE(f->title, "PE %u crashed and died at %s", log->pe,
                  show_duration((double)log->end).text);
        else
            WRITE(f->title, "The program crashed at %s", show_duration((double)log->end).text);
        WRITE(f->detail, "%.200s ends in a fatal signal.", log->path);
        WRITE(f->advice, "The last lines of `rookery dump %s` show what led up to it.", in->logs);
    }
}

/* When PE 0 is killed, or any PE under MPI, the rest go too and none is left to record it. */
static void judge_silence(inquiry *in) {
    size_t count = reader_log_count(in->reader);
    for (size_t i = 0; i < count; i++)
        if (!is_unfinished(reader_log(in->reader, i)))
            return;
    finding *f = add_finding(in, SEVERITY_NOTE, "unfinished", 0);
    WRITE(f->title, "%s, or is still running",
          count > 1 ? "A PE died and took the others with it, or the program was killed"
                    : "The program was killed");
    WRITE(f->detail, "%s before any shutdown, at %s.",
          count > 1 ? "Every log ends" : "The log ends",
          show_duration((double)in->summary->end).text);
    WRITE(f->advice, "The last lines of `rookery dump %s` show what it was doing.", in->logs);
}

static void judge_exits(inquiry *in) {
    const run_summary *summary = in->summary;
    uint64_t failures = summary->totals.failures;
    if (summary->reason_count == 0)
        return;
    const exit_info *commonest = summary->reasons;
    finding *f = add_finding(in, SEVERITY_WARNING, "exits", 0);
    for (size_t i = 0; i < summary->record_count && !f->pid; i++) {
        if (summary->records[i].failed && summary->records[i].reason == commonest->reason) {
            f->pid = summary->records[i].pid;
            place_finding(f, summary->records[i].time, 0);
        }
    }
    WRITE(f->title, "%s process%s ended abnormally", show_count(failures).text,
          failures == 1 ? "" : "es");
    short_name restarts = {""}, stopped = {""};
    if (summary->restarts > 0)
        WRITE(restarts.text, " Supervisors made %s restart%s.", show_count(summary->restarts).text,
              summary->restarts == 1 ? "" : "s");
    if (summary->ended_by_shutdown > 0)
        WRITE(stopped.text, " Shutdown killed %s more, which is no fault.",
              show_count(summary->ended_by_shutdown).text);
    WRITE(f->detail, "The commonest reason was %.128s, first seen in %.128s.%.100s%.100s",
          name_of_label(in, commonest->reason).text, name_of_label(in, commonest->label).text,
          restarts.text, stopped.text);
    WRITE(f->advice, "`rookery dump --kind process_exit,process_restart %s` lists them.", in->logs);
}

void judge_faults(inquiry *in) {
    judge_deadlocks(in);
    judge_deaths(in);
    judge_crashes(in);
    if (!in->is_stuck)
        judge_waits(in, LONG_WAIT);
    judge_exits(in);
    if (in->summary->death_count == 0)
        judge_silence(in);
}
