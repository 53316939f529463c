/* summary.c: adds the processes that are still followed to those that are retired. */
#include "analysis/state.h"

/* A million processes that wait for a day would overflow. */
static void add_time(int64_t *sum, int64_t ns) {
    *sum = *sum > INT64_MAX / 4 - ns ? INT64_MAX / 4 : *sum + ns;
}

static void add_totals(work_totals *sum, const work_totals *part) {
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
    sum->full_waits += part->full_waits;
    raise_to(&sum->queue_peak, part->queue_peak);
    raise_to(&sum->heap_peak, part->heap_peak);
    lengthen_to(&sum->longest_run, part->longest_run);
    lengthen_to(&sum->longest_pause, part->longest_pause);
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
        horizon = log->end < horizon ? log->end : horizon;
        lengthen_to(&end, log->end);
        kinds |= log->kinds;
        summary->lost += log->lost;
        summary->damaged += log->damaged;
    }
    /* While reading goes on, some logs are ahead of the events that have been taken. */
    if (!reader_ended(reader))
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
static int64_t end_of_node(const run_analysis *analysis, uint32_t node) {
    for (size_t i = 0; i < reader_log_count(analysis->reader); i++) {
        const log_info *log = reader_log(analysis->reader, i);
        if (log->node == node && log->end < analysis->summary.end)
            return log->end;
    }
    return analysis->summary.end;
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
    process_info *process;
    for (size_t cursor = 0; (process = analysis_next_process(analysis, &cursor));) {
        count_process_time(analysis, process, end_of_node(analysis, pid_node(process->pid)));
        tally_process(process, groups, ranking);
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

static void summarize_schedulers(run_analysis *analysis) {
    /* One that never ran has no event, and is the most worth showing. */
    for (size_t i = 0; i < reader_log_count(analysis->reader); i++) {
        const log_info *log = reader_log(analysis->reader, i);
        if (log->schedulers > 0 && (analysis->summary.kinds & RK_KIND_schedule))
            (void)VECTOR_AT(VECTOR_AT(&analysis->schedulers, rk__vector, log->node), scheduler_info,
                            rk__min(log->schedulers, MAX_SCHEDULERS) - 1);
    }
    rk__vector *shown = &analysis->shown.schedulers;
    shown->used = 0;
    for (uint32_t node = 0; node < VECTOR_COUNT(&analysis->schedulers, rk__vector); node++) {
        rk__vector *of_node = &VECTOR_ITEMS(&analysis->schedulers, rk__vector)[node];
        for (uint32_t number = 0; number < VECTOR_COUNT(of_node, scheduler_info); number++) {
            scheduler_info *scheduler = &VECTOR_ITEMS(of_node, scheduler_info)[number];
            scheduler->node = node;
            scheduler->number = number;
            count_scheduler_time(scheduler, end_of_node(analysis, node));
            *VECTOR_PUSH(shown, scheduler_info) = *scheduler;
        }
    }
    analysis->summary.schedulers = shown->items;
    analysis->summary.scheduler_count = VECTOR_COUNT(shown, scheduler_info);
}

static void summarize_demand(run_analysis *analysis) {
    analysis->summary.demand = 0;
    for (size_t i = 0; i < reader_log_count(analysis->reader); i++) {
        uint32_t node = reader_log(analysis->reader, i)->node;
        node_load *load = &VECTOR_ITEMS(&analysis->loads, node_load)[node];
        count_demand(load, end_of_node(analysis, node));
        analysis->summary.demand += load->demand;
    }
}

static int compare_reasons(const void *a, const void *b) {
    const exit_info *first = a, *second = b;
    int order = RK_ORDER_OF(second->count, first->count);
    return order ? order : RK_ORDER_OF(first->reason, second->reason);
}

static void summarize_reasons(run_analysis *analysis) {
    rk__vector *shown = &analysis->shown.reasons;
    shown->used = 0;
    for (size_t i = 0; i < VECTOR_COUNT(&analysis->reasons, exit_info); i++)
        if (VECTOR_ITEMS(&analysis->reasons, exit_info)[i].count > 0)
            *VECTOR_PUSH(shown, exit_info) = VECTOR_ITEMS(&analysis->reasons, exit_info)[i];
    VECTOR_SORT(shown, exit_info, compare_reasons);
    analysis->summary.reasons = shown->items;
    analysis->summary.reason_count = VECTOR_COUNT(shown, exit_info);
}

const run_summary *analysis_summarize(run_analysis *analysis) {
    summarize_logs(analysis);
    summarize_processes(analysis);
    summarize_schedulers(analysis);
    summarize_demand(analysis);
    summarize_reasons(analysis);
    analysis->summary.meters = analysis->meters.items;
    analysis->summary.meter_count = VECTOR_COUNT(&analysis->meters, meter_info);
    return &analysis->summary;
}
