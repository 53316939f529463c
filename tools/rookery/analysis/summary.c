/* summary.c: adds the processes that are still followed to those that are retired. */
#include "analysis/state.h"

#include <stdlib.h>

/* A million processes that wait for a day would overflow. */
static void add_time(int64_t *sum, int64_t ns) {
    *sum = *sum > INT64_MAX / 4 - ns ? INT64_MAX / 4 : *sum + ns;
}

void add_totals(work_totals *sum, const work_totals *part) {
    for (size_t state = 0; state < STATE_COUNT; state++)
        add_time(&sum->time[state], part->time[state]);
    sum->runs += part->runs;
    sum->sent += part->sent;
    sum->sent_bytes += part->sent_bytes;
    sum->received += part->received;
    sum->minors += part->minors;
    sum->majors += part->majors;
    sum->slices += part->slices;
    sum->allocated += part->allocated;
    sum->copied += part->copied;
    sum->stack_stalls += part->stack_stalls;
    sum->failures += part->failures;
    sum->full_waits += part->full_waits;
    raise_to(&sum->queue_peak, part->queue_peak);
    raise_to(&sum->heap_peak, part->heap_peak);
    lengthen_to(&sum->longest_run, part->longest_run);
    lengthen_to(&sum->longest_pause, part->longest_pause);
    lengthen_to(&sum->longest_wait, part->longest_wait);
}

void tally_for_pe(const process_info *process, pe_info *pe) {
    pe->processes++;
    add_totals(&pe->totals, &process->totals);
}

void tally_process(const process_info *process, rk__vector *groups, process_ranking *ranking) {
    group_info *group = VECTOR_AT(groups, group_info, process->label);
    group->label = process->label;
    group->processes++;
    add_totals(&group->totals, &process->totals);
    ranking_offer(ranking, process);
}

static void summarize_logs(run_analysis *analysis) {
    const log_reader *reader = analysis->reader;
    const log_filter *filter = reader_filter(reader);
    run_summary *summary = &analysis->summary;
    int64_t start = INT64_MAX, end = 0, horizon = INT64_MAX;
    uint32_t kinds = 0;
    summary->lost = summary->damaged = summary->events = summary->kinds = 0;
    for (size_t i = 0; i < reader_log_count(reader); i++) {
        const log_info *log = reader_log(reader, i);
        start = log->start < start ? log->start : start;
        horizon = log->end < horizon && !log->ended ? log->end : horizon;
        lengthen_to(&end, log->end);
        kinds |= log->kinds;
        summary->lost += log->lost;
        summary->damaged += log->damaged;
    }
    /* While reading goes on, some logs are ahead of the events that have been taken. */
    if (!reader_ended(reader) && horizon < end)
        end = horizon;
    lengthen_to(&start, filter->from);
    lengthen_to(&end, analysis->now);
    summary->end = end < filter->to ? end : filter->to;
    summary->start = start < summary->end ? start : summary->end;
    for (size_t i = 0; i < reader_type_count(reader); i++) {
        const event_type *type = reader_type(reader, i);
        summary->kinds |= type->wanted ? type->kind_mask & kinds : 0;
        summary->events += analysis->event_counts[i];
    }
    summary->event_counts = analysis->event_counts;
}

/* A process or a scheduler is not counted past the end of its own log. */
static int64_t end_of_log(const run_analysis *analysis, size_t log) {
    int64_t end = log == NO_LOG ? INT64_MAX : reader_log(analysis->reader, log)->end;
    return end < analysis->summary.end ? end : analysis->summary.end;
}

static int compare_groups(const void *a, const void *b) {
    const group_info *first = a, *second = b;
    int order = compare_totals(&first->totals, &second->totals);
    if (order == 0)
        order = RK_ORDER_OF(second->processes, first->processes);
    return order ? order : RK_ORDER_OF(first->label, second->label);
}

static void summarize_processes(run_analysis *analysis) {
    run_summary *summary = &analysis->summary;
    process_ranking *ranking = &analysis->shown.ranking;
    rk__vector *groups = &analysis->shown.groups, kept = ranking->kept;
    vector_assign(groups, &analysis->groups);
    vector_assign(&kept, &analysis->ranking.kept);
    *ranking = analysis->ranking;
    ranking->kept = kept;
    pe_info *pes =
        VECTOR_AT(&analysis->shown.pes, pe_info, summary->pe_count - 1) + 1 - summary->pe_count;
    for (size_t log = 0; log < summary->pe_count; log++)
        pes[log] = analysis->pes[log].retired;
    process_info *process;
    for (size_t cursor = 0; (process = analysis_next_process(analysis, &cursor));) {
        size_t log = reader_log_of(analysis->reader, pid_node(process->pid));
        count_process_time(analysis, process, end_of_log(analysis, log));
        tally_process(process, groups, ranking);
        if (log != NO_LOG)
            tally_for_pe(process, &pes[log]);
    }
    ranking_settle(ranking);
    summary->leaders = ranking->kept.items;
    summary->leader_count = VECTOR_COUNT(&ranking->kept, process_info);

    VECTOR_SORT(groups, group_info, compare_groups);
    summary->groups = groups->items;
    summary->totals = (work_totals){0};
    size_t count = 0;
    for (; count < VECTOR_COUNT(groups, group_info) && summary->groups[count].processes; count++)
        add_totals(&summary->totals, &summary->groups[count].totals);
    summary->group_count = count;
}

static void summarize_schedulers(run_analysis *analysis, size_t index) {
    const log_info *log = reader_log(analysis->reader, index);
    rk__vector *all = &analysis->pes[index].schedulers;
    /* One that never ran has no event, and is the most worth showing. */
    if (log->schedulers > 0 && (analysis->summary.kinds & RK_KIND_schedule ||
                                reader_filter(analysis->reader)->only_watches))
        (void)VECTOR_AT(all, scheduler_info, rk__min(log->schedulers, MAX_SCHEDULERS) - 1);
    for (uint32_t number = 0; number < VECTOR_COUNT(all, scheduler_info); number++) {
        scheduler_info *scheduler = &VECTOR_ITEMS(all, scheduler_info)[number];
        scheduler->node = log->node;
        scheduler->number = number;
        count_scheduler_time(scheduler, end_of_log(analysis, index));
        *VECTOR_PUSH(&analysis->shown.schedulers, scheduler_info) = *scheduler;
    }
}

static int compare_pes(const void *a, const void *b, void *reader) {
    const pe_info *first = a, *second = b;
    return RK_ORDER_OF(reader_log(reader, first->log)->pe, reader_log(reader, second->log)->pe);
}

static void summarize_pes(run_analysis *analysis) {
    run_summary *summary = &analysis->summary;
    pe_info *pes = analysis->shown.pes.items;
    qsort_r(pes, summary->pe_count, sizeof *pes, compare_pes, (void *)analysis->reader);
    analysis->shown.schedulers.used = 0;
    summary->demand = 0;
    for (pe_info *pe = pes; pe < pes + summary->pe_count; pe++) {
        pe_state *state = &analysis->pes[pe->log];
        pe->off_schedulers = state->retired.off_schedulers;
        count_demand(state, end_of_log(analysis, pe->log));
        summary->demand += state->demand;
        summarize_schedulers(analysis, pe->log);
    }
    summary->pes = pes;
    summary->schedulers = analysis->shown.schedulers.items;
    summary->scheduler_count = VECTOR_COUNT(&analysis->shown.schedulers, scheduler_info);
}

const run_summary *analysis_summarize(run_analysis *analysis) {
    run_summary *summary = &analysis->summary;
    summary->pe_count = reader_log_count(analysis->reader);
    summarize_logs(analysis);
    summarize_processes(analysis);
    summarize_pes(analysis);
    summarize_ends(analysis);
    summary->meters = analysis->meters.items;
    summary->meter_count = VECTOR_COUNT(&analysis->meters, meter_info);
    summary->cycles = analysis->cycles.items;
    summary->cycle_count = VECTOR_COUNT(&analysis->cycles, wait_cycle);
    return summary;
}
