/* findings.c: the rules that find what made a run slow. docs/command.md lists them. */
#include "analysis/inquiry.h"

#include "telemetry/format.h"

#include <math.h>

#define MIB ((uint64_t)1 << 20)

enum {
    LONG_QUEUE = 10000,
    LONG_RUN = 100 * MS,
    LONG_PAUSE = 50 * MS,
    SHORTEST_JUDGED = 20 * MS, /* shares of less time than this are noise */
    SHORTEST_RUN = 100 * MS,   /* and a shorter run is mostly its start and stop */
    CORE_WAIT_PERIOD = 100 * MS
};

static uint64_t queue_peak(const work_totals *totals) {
    return totals->queue_peak;
}

static void report_mailbox(inquiry *in, const process_info *process, size_t alike) {
    const work_totals *totals = &process->totals;
    bool drained = process->queue < totals->queue_peak / 2;
    finding *f =
        add_finding(in, drained ? SEVERITY_WARNING : SEVERITY_SERIOUS, "mailbox", process->pid);
    place_finding(f, process->queue_peak_at, 0);
    in->is_stuck |= !drained;
    WRITE(f->title, "The mailbox of %.200s grew to %s messages", name_of(in, process).text,
          show_count(totals->queue_peak).text);
    short_name pace = {""};
    if (in->summary->kinds & RK_KIND_signal)
        WRITE(pace.text, " It took %s in all, and %s.", show_count(totals->received).text,
              drained ? "the backlog was gone or shrinking by the end" : "never caught up");
    WRITE(f->detail, "It was longest at %s.%.150s%.100s",
          show_duration((double)process->queue_peak_at).text, pace.text, others(alike).text);
    WRITE(f->advice,
          "%s; or share its work among more processes. If it receives selectively, check that "
          "something takes the messages that do not match.",
          process->bounded
              ? "Senders waited at its bound. Lower that, for less delay and memory"
              : "Bound it with mailbox.max_count in rk_spawn_options, so that senders wait");
}

static uint64_t longest_run(const work_totals *totals) {
    return (uint64_t)totals->longest_run;
}

static void report_hog(inquiry *in, const process_info *process, size_t alike) {
    int64_t run = process->totals.longest_run;
    finding *f = add_finding(in, run >= 10LL * LONG_RUN ? SEVERITY_SERIOUS : SEVERITY_WARNING,
                             "hog", process->pid);
    place_finding(f, process->longest_run_at, run);
    in->is_stuck = true;
    WRITE(f->title, "%.200s ran for %s without giving way", name_of(in, process).text,
          show_duration((double)run).text);
    WRITE(f->detail, "Meanwhile it could not be killed, and it held a thread and its stack.%.100s",
          others(alike).text);
    WRITE(f->advice, "Call rk_yield in long loops. Pass blocking calls to rk_offload, or spawn it "
                     "with own_thread in rk_spawn_options.");
}

static uint64_t longest_pause(const work_totals *totals) {
    return (uint64_t)totals->longest_pause;
}

static void report_pause(inquiry *in, const process_info *process, size_t alike) {
    finding *f = add_finding(in, SEVERITY_WARNING, "pause", process->pid);
    place_finding(f, process->longest_pause_at, process->totals.longest_pause);
    WRITE(f->title, "One collection stopped %.200s for %s", name_of(in, process).text,
          show_duration((double)process->totals.longest_pause).text);
    WRITE(f->detail, "Its heap reached %s, and it answers nothing while it collects.%.100s",
          show_bytes((double)process->totals.heap_peak).text, others(alike).text);
    WRITE(f->advice, "Split its data among several processes, keep bulk data in binaries, or move "
                     "what never changes out of the heap with rk_freeze.");
}

static uint64_t stack_stalls(const work_totals *totals) {
    return totals->stack_stalls;
}

static void report_stall(inquiry *in, const process_info *process, size_t alike) {
    finding *f = add_finding(in, SEVERITY_WARNING, "stack", process->pid);
    WRITE(f->title, "%.200s could not run while another process held its stack",
          name_of(in, process).text);
    WRITE(f->detail, "The holder was in a long stretch.%.100s", others(alike).text);
    WRITE(f->advice,
          "`rookery dump --kind runtime_stack_stall %s` names the holder. Give it own_stack in "
          "rk_spawn_options, or raise ROOKERY_STACKS.",
          in->logs);
}

static void judge_collection(inquiry *in) {
    const run_summary *summary = in->summary;
    bool scheduled = summary->kinds & RK_KIND_schedule;
    double collecting = (double)summary->totals.time[STATE_COLLECTING];
    double whole = scheduled ? (double)busy_time(&summary->totals) : in->duration;
    if (collecting < (double)SHORTEST_JUDGED || collecting < 0.2 * whole)
        return;
    const group_info *worst = summary->groups;
    for (size_t i = 1; i < summary->group_count; i++)
        if (summary->groups[i].totals.time[STATE_COLLECTING] > worst->totals.time[STATE_COLLECTING])
            worst = &summary->groups[i];
    const work_totals *totals = &worst->totals;
    uint64_t collections = rk__max(totals->minors + totals->majors, 1);
    finding *f = add_finding(in, collecting < 0.5 * whole ? SEVERITY_WARNING : SEVERITY_SERIOUS,
                             "collection", 0);
    WRITE(f->title, "Collection took %s, which is %s of the %s", show_duration(collecting).text,
          show_share(collecting, whole).text, scheduled ? "busy time" : "run's length");
    WRITE(f->detail,
          "%.128s spent %s in %s minor and %s major collections, copying %s for %s allocated.",
          name_of_label(in, worst->label).text,
          show_duration((double)totals->time[STATE_COLLECTING]).text,
          show_count(totals->minors).text, show_count(totals->majors).text,
          show_bytes((double)totals->copied).text, show_bytes((double)totals->allocated).text);
    if (totals->copied > totals->allocated || totals->slices > totals->minors) {
        WRITE(f->advice,
              "Most of what it allocates survives, so a larger heap saves little. Keep bulk "
              "data in binaries, or move what never changes out of the heap with rk_freeze.");
        return;
    }
    uint64_t between = rk__min(totals->allocated / collections, 1024 * MIB);
    uint64_t larger = (uint64_t)1 << rk__log2_ceil(rk__max(4 * between, MIB / 16));
    WRITE(f->advice,
          "Collect less often, with heap.min_size = %s in its rk_spawn_options, or "
          "ROOKERY_MIN_HEAP for all. `rookery replay %s` compares sizes.",
          show_bytes((double)larger).text, in->logs);
}

/* Returns how much of one run may have been the system's doing, which kept its thread waiting. */
static uint64_t judge_machine(inquiry *in) {
    const run_summary *summary = in->summary;
    double waiting = 0, longest = 0;
    for (size_t i = 0; i < summary->meter_count; i++) {
        const meter_info *m = &summary->meters[i];
        if (strcmp(reader_string(in->reader, m->name), "rookery_core_wait_ns") != 0 ||
            !m->figures.count)
            continue;
        double sampled =
            (double)m->figures.count * (double)CORE_WAIT_PERIOD; /* perhaps from before the log */
        waiting += m->figures.sum / (sampled > in->duration ? sampled : in->duration);
        longest = m->figures.max > longest ? m->figures.max : longest;
    }
    if (waiting > 0.3 && waiting * in->duration > 0.25 * (double)busy_time(&summary->totals)) {
        finding *f = add_finding(in, SEVERITY_WARNING, "overload", 0);
        WRITE(f->title, "The system kept the program waiting for cores");
        WRITE(f->detail,
              "On average %.1f of its threads were ready but not running. That counts as running "
              "or collecting in all other figures.",
              waiting);
        WRITE(f->advice, "See what else runs on the machine. "
                         "With several PEs on it, lower ROOKERY_SCHEDULERS.");
    }
    return longest < 9.0 * (double)LONG_RUN ? (uint64_t)longest : 9ULL * LONG_RUN;
}

/* A program that is stuck waits too, and is not to be called merely idle. */
static void report_waiting(inquiry *in) {
    if (!in->is_stuck)
        judge_waits(in, (uint64_t)(in->duration / 4) + SHORTEST_RUN);
    if (in->is_stuck)
        return;
    finding *f = add_finding(in, SEVERITY_NOTE, "waiting", 0);
    WRITE(f->title, "The program mostly waits");
    WRITE(f->detail, "Its processes ran for %s out of %s.",
          show_duration((double)busy_time(&in->summary->totals)).text,
          show_duration(in->duration).text);
    WRITE(f->advice,
          "If it is slow, look at what it waits for: `rookery dump --kind "
          "schedule_block %s` gives each cause.",
          in->logs);
}

static void report_idle(inquiry *in, double worked, double capacity) {
    const run_summary *summary = in->summary;
    const process_info *busiest = summary->leaders;
    double own = (double)busy_time(&busiest->totals);
    bool serial = own > 0.6 * (double)busy_time(&summary->totals);
    finding *f = add_finding(in, SEVERITY_WARNING, "idle", serial ? busiest->pid : 0);
    WRITE(f->title, "Cores were idle: on average %.1f of %g had work", worked / in->duration,
          round(10 * capacity / in->duration) / 10);
    WRITE(f->detail, "%s%.200s was busy for %s of the run.%s",
          serial ? "" : "Processes mostly took turns; even ", name_of(in, busiest).text,
          show_share(own, in->duration).text,
          busiest->own_thread ? " That includes waits in system calls, on its own thread." : "");
    WRITE(f->advice, "%s",
          serial ? "One process uses one core at most. Split its work among several."
                 : "Keep more requests in flight, in place of waiting for each reply. If the "
                   "work is serial by nature, ROOKERY_SCHEDULERS=1 does it with fewer wake-ups.");
}

static void report_unserved(inquiry *in, double served) {
    finding *f = add_finding(in, SEVERITY_WARNING, "unserved", 0);
    WRITE(f->title, "Processes were ready to run while schedulers slept");
    WRITE(f->detail, "On average there was work for %.1f cores, and %.1f did it.",
          in->summary->demand / in->duration, served / in->duration);
    WRITE(f->advice, "If other programs keep the machine busy, lower ROOKERY_SCHEDULERS. If a "
                     "process runs long on a stack that others share, give it own_stack.");
}

static void report_saturation(inquiry *in, double wait) {
    const run_summary *summary = in->summary;
    finding *f = add_finding(in, SEVERITY_NOTE, "saturated", 0);
    WRITE(f->title, "Every core was busy, and processes queued for one");
    WRITE(
        f->detail, "A runnable process waited %s on average. %.128s took %s of the busy time.",
        show_duration(wait).text, name_of_label(in, summary->groups->label).text,
        show_share((double)busy_time(&summary->groups->totals), (double)busy_time(&summary->totals))
            .text);
    WRITE(f->advice, "That suits a batch job. For quicker answers, make that work cheaper, or "
                     "add cores with ROOKERY_SCHEDULERS or more PEs.");
}

/* Goes by the work that there was, since switching among processes is no process's time. */
static void judge_schedulers(inquiry *in) {
    const run_summary *summary = in->summary;
    if (!(summary->kinds & RK_KIND_schedule) || summary->scheduler_count == 0 ||
        summary->leader_count == 0 || summary->lost > 0 || in->duration < (double)SHORTEST_RUN ||
        filter_picks_processes(reader_filter(in->reader)))
        return;
    double capacity = 0, awake = 0;
    for (size_t i = 0; i < summary->scheduler_count; i++) {
        const log_info *log =
            reader_log(in->reader, reader_log_of(in->reader, summary->schedulers[i].node));
        capacity += (double)time_in_log(summary, log);
        awake += (double)(time_in_log(summary, log) - summary->schedulers[i].asleep);
    }
    double busy = (double)busy_time(&summary->totals), served = busy > awake ? busy : awake;
    double wait =
        (double)summary->totals.time[STATE_RUNNABLE] / (double)rk__max(summary->totals.runs, 1);
    double worked = served < summary->demand ? served : summary->demand;
    if (summary->demand < 0.25 * in->duration)
        report_waiting(in);
    /* A shorter wait is by design: a process that is woken runs next on its waker's core. */
    else if (summary->demand - served > 0.5 * in->duration && wait > 2 * MS)
        report_unserved(in, served);
    else if (capacity > 1.5 * in->duration && worked < 0.6 * capacity)
        report_idle(in, worked, capacity);
    else if (summary->demand > 0.85 * capacity && wait > MS)
        report_saturation(in, wait);
}

static void judge_messages(inquiry *in) {
    const run_summary *summary = in->summary;
    const group_info *copier = NULL, *waiter = NULL;
    for (size_t i = 0; i < summary->group_count; i++) {
        const group_info *g = &summary->groups[i];
        if (g->totals.sent_bytes >= 256 * MIB && g->totals.sent_bytes / 32768 >= g->totals.sent &&
            (!copier || g->totals.sent_bytes > copier->totals.sent_bytes))
            copier = g;
        if (g->totals.full_waits >= 100 &&
            (!waiter || g->totals.full_waits > waiter->totals.full_waits))
            waiter = g;
    }
    if (copier) {
        finding *f = add_finding(in, SEVERITY_WARNING, "copying", 0);
        WRITE(f->title, "%.128s copied %s in messages", name_of_label(in, copier->label).text,
              show_bytes((double)copier->totals.sent_bytes).text);
        WRITE(
            f->detail, "Its messages were %s on average, and each is copied to its receiver.",
            show_bytes((double)copier->totals.sent_bytes / (double)rk__max(copier->totals.sent, 1))
                .text);
        WRITE(f->advice, "Send large data as a binary, or rk_freeze it once. Neither is copied.");
    }
    if (waiter) {
        finding *f = add_finding(in, SEVERITY_NOTE, "backpressure", 0);
        WRITE(f->title, "%.128s waited %s times for room in a mailbox",
              name_of_label(in, waiter->label).text, show_count(waiter->totals.full_waits).text);
        WRITE(f->detail, "The receiver sets the pace.");
        WRITE(f->advice,
              "Speed up the receiver, or add more. If the load comes in bursts, raise its "
              "mailbox.max_count.");
    }
}

static void judge_logs(inquiry *in) {
    const run_summary *summary = in->summary;
    if (summary->lost > 0 || summary->damaged > 0) {
        finding *f = add_finding(in, SEVERITY_NOTE, "gaps", 0);
        WRITE(f->title, "The log has gaps, so totals are too low");
        WRITE(f->detail, "The program could not deliver %s events, and %s could not be read.",
              show_count(summary->lost).text, show_bytes((double)summary->damaged).text);
        WRITE(f->advice, "Turn on fewer kinds, or record to a file on a disk with room.");
    }
    char missing[64] = "";
    for (unsigned bit = 0; bit < RK_COUNT_OF(rk__kind_names); bit++)
        if (1U << bit & (RK_KIND_gc | RK_KIND_schedule | RK_KIND_signal) & ~summary->kinds)
            (void)snprintf(missing + strlen(missing), sizeof missing - strlen(missing), "%s%s",
                           *missing ? ", " : "", rk__kind_names[bit]);
    if (*missing && reader_filter(in->reader)->kinds.used == 0 &&
        !reader_log(in->reader, 0)->live) {
        finding *f = add_finding(in, SEVERITY_NOTE, "kinds", 0);
        WRITE(f->title, "Some causes of slowness cannot show in this log");
        WRITE(f->detail, "These kinds were off: %s.", missing);
        WRITE(f->advice, "Record with ROOKERY_TELEMETRY=runtime,gc,process,schedule,signal.");
    }
}

size_t find_findings(const log_reader *reader, const run_summary *summary,
                     finding findings[MAX_FINDINGS]) {
    inquiry in = {reader, summary, reader_operands(reader), (double)(summary->end - summary->start),
                  .findings = findings};
    judge_faults(&in);
    report_worst(&in, queue_peak, LONG_QUEUE, report_mailbox);
    judge_collection(&in);
    report_worst(&in, longest_run, LONG_RUN + judge_machine(&in), report_hog);
    report_worst(&in, stack_stalls, 1, report_stall);
    report_worst(&in, longest_pause, LONG_PAUSE, report_pause);
    judge_messages(&in);
    judge_schedulers(&in);
    judge_logs(&in);
    /* An insertion sort, since the order above is to hold within each severity. */
    for (size_t i = 1; i < in.count; i++) {
        finding moved = findings[i];
        size_t place = i;
        for (; place > 0 && findings[place - 1].severity < moved.severity; place--)
            findings[place] = findings[place - 1];
        findings[place] = moved;
    }
    return in.count;
}
