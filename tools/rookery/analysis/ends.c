/* ends.c: how processes and PEs ended, and what took their place. */
#include "analysis/state.h"

#include "log/nodes.h"

/* What the logs say of the end of one PE. They may say it in any order. */
typedef struct {
    pe_death death;
    bool reaped;  /* its parent has given its status */
    bool orderly; /* its parent asked it to end, or its status was zero */
} pe_end;

bool is_abnormal(const log_reader *reader, log_string reason) {
    const char *text = reader_string(reader, reason);
    return *text && strcmp(text, "normal") != 0 && strcmp(text, "shutdown") != 0;
}

static void keep_record(run_analysis *analysis, const exit_record *record) {
    size_t count = VECTOR_COUNT(&analysis->records, exit_record);
    if (count == MOST_EXIT_RECORDS)
        return;
    uint64_t *alike = table_slot(&analysis->record_counts, pair_key(record->label, record->reason));
    if ((*alike)++ >= RECORDS_PER_REASON)
        return;
    *VECTOR_PUSH(&analysis->records, exit_record) = *record;
    *table_slot(&analysis->record_index, record->pid) = count + 1;
}

void note_exit(run_analysis *analysis, const log_event *event, process_info *process) {
    log_string reason = process->exit_reason = (log_string)event->process_exit.reason;
    bool abnormal = is_abnormal(analysis->reader, reason);
    process->at_shutdown = abnormal && analysis->pes[event->log].stopping &&
                           strcmp(reader_string(analysis->reader, reason), "killed") == 0;
    analysis->summary.ended_by_shutdown += process->at_shutdown;
    exit_record *record = &analysis->recent[analysis->summary.exits++ % RECENT_EXITS];
    *record = (exit_record){.pid = process->pid,
                            .label = process->label,
                            .reason = reason,
                            .host = process->host,
                            .time = event->time,
                            .failed = abnormal && !process->at_shutdown};
    if (!record->failed)
        return;
    process->totals.failures++;
    exit_info *alike = VECTOR_AT(&analysis->reasons, exit_info, reason);
    if (alike->count++ == 0)
        *alike = (exit_info){reason, process->label, 1};
    keep_record(analysis, record);
}

void note_restart(run_analysis *analysis, const log_event *event, const process_info *process) {
    log_pid old = event->process_restart.old;
    analysis->summary.restarts++;
    if (!old)
        return;
    if (!table_get(&analysis->record_index, old)) {
        exit_record unseen = {
            .pid = old, .label = process->label, .host = process->host, .time = event->time};
        const exit_record *record = &unseen;
        for (size_t back = 1; back <= RECENT_EXITS && record == &unseen; back++)
            if (analysis->recent[(analysis->summary.exits - back) % RECENT_EXITS].pid == old)
                record = &analysis->recent[(analysis->summary.exits - back) % RECENT_EXITS];
        keep_record(analysis, record);
    }
    uint64_t place = table_get(&analysis->record_index, old);
    if (place) {
        exit_record *record = &VECTOR_ITEMS(&analysis->records, exit_record)[place - 1];
        record->replacement = process->pid;
        record->replaced_at = event->time;
    }
}

void note_pe_end(run_analysis *analysis, const log_event *event) {
    bool reaped = event->type->code == RK_EVENT_runtime_pe_end;
    uint32_t pe = (uint32_t)event->field[0];
    if (!reaped && analysis->pes[event->log].stopping)
        return;
    uint64_t *place = table_slot(&analysis->pe_end_index, (uint64_t)pe + 1);
    if (*place == 0) {
        *VECTOR_PUSH(&analysis->pe_ends, pe_end) = (pe_end){.death = {pe, event->time}};
        *place = VECTOR_COUNT(&analysis->pe_ends, pe_end);
    }
    pe_end *end = &VECTOR_ITEMS(&analysis->pe_ends, pe_end)[*place - 1];
    if (reaped) {
        end->reaped = true;
        end->death.status = (int64_t)event->runtime_pe_end.status;
        end->death.signal = event->runtime_pe_end.signal;
        end->orderly = event->runtime_pe_end.asked || (!end->death.status && !end->death.signal);
    } else if (!end->death.cause) {
        end->death.cause = (log_string)event->runtime_pe_lost.cause;
    }
}

/* A PE that is given up for not answering is killed on purpose, and is a death all the same. */
static bool is_death(const run_analysis *analysis, const pe_end *end) {
    if (strcmp(reader_string(analysis->reader, end->death.cause), "timeout") == 0)
        return true;
    if (end->reaped)
        return !end->orderly;
    size_t log = reader_log_of(analysis->reader, node_of_pe(end->death.pe, false));
    return log == NO_LOG || !reader_log(analysis->reader, log)->complete ||
           reader_log(analysis->reader, log)->crashed;
}

static int compare_reasons(const void *a, const void *b) {
    const exit_info *first = a, *second = b;
    int order = RK_ORDER_OF(second->count, first->count);
    return order ? order : RK_ORDER_OF(first->reason, second->reason);
}

static int compare_records(const void *a, const void *b) {
    const exit_record *first = a, *second = b;
    int order = RK_ORDER_OF(first->time, second->time);
    return order ? order : RK_ORDER_OF(first->pid, second->pid);
}

/* Adds the PEs whose logs stop short, though no event says why, while another's was finished. */
static void infer_deaths(const run_analysis *analysis, rk__vector *deaths) {
    bool any_finished = false;
    for (size_t i = 0; i < reader_log_count(analysis->reader); i++)
        any_finished |= reader_log(analysis->reader, i)->complete;
    for (size_t i = 0; i < reader_log_count(analysis->reader) && any_finished; i++) {
        const log_info *log = reader_log(analysis->reader, i);
        if (is_unfinished(log) && log->pe_count > 1 && log->end <= analysis->summary.end &&
            !table_get(&analysis->pe_end_index, (uint64_t)log->pe + 1))
            *VECTOR_PUSH(deaths, pe_death) = (pe_death){log->pe, log->end, .is_inferred = true};
    }
}

void summarize_ends(run_analysis *analysis) {
    run_summary *summary = &analysis->summary;
    rk__vector *reasons = &analysis->shown.reasons, *deaths = &analysis->shown.deaths;
    reasons->used = deaths->used = 0;
    for (size_t i = 0; i < VECTOR_COUNT(&analysis->reasons, exit_info); i++)
        if (VECTOR_ITEMS(&analysis->reasons, exit_info)[i].count > 0)
            *VECTOR_PUSH(reasons, exit_info) = VECTOR_ITEMS(&analysis->reasons, exit_info)[i];
    VECTOR_SORT(reasons, exit_info, compare_reasons);
    summary->reasons = reasons->items;
    summary->reason_count = VECTOR_COUNT(reasons, exit_info);

    vector_assign(&analysis->shown.records, &analysis->records);
    VECTOR_SORT(&analysis->shown.records, exit_record, compare_records);
    summary->records = analysis->shown.records.items;
    summary->record_count = VECTOR_COUNT(&analysis->records, exit_record);

    for (size_t i = 0; i < VECTOR_COUNT(&analysis->pe_ends, pe_end); i++)
        if (is_death(analysis, &VECTOR_ITEMS(&analysis->pe_ends, pe_end)[i]))
            *VECTOR_PUSH(deaths, pe_death) = VECTOR_ITEMS(&analysis->pe_ends, pe_end)[i].death;
    infer_deaths(analysis, deaths);
    summary->deaths = deaths->items;
    summary->death_count = VECTOR_COUNT(deaths, pe_death);
}
