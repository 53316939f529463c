/* page.c: writes a timeline as the JSON that page/model.js describes, inside the page.
 *
 * Every string goes through put_json_string, which leaves nothing that could end the element.
 */
#include "report/page.h"

#include "analysis/findings.h"
#include "log/nodes.h"
#include "support.h"
#include "text.h"

#include <stdlib.h>

enum {
    MAX_TABLE_ROWS = 200,
    MAX_PES = 2000
};

/* page/page.html with its style and scripts, put together by cmake/report.cmake. */
static const unsigned char page[] = {
#include "report_page.inc"
    0};

#define DATA_MARK "{{data}}"

/* Objects and arrays that place their own commas. A null key is for the items of an array. */
typedef struct {
    output *out;
    const log_reader *reader;
    bool first;
} json;

static output *member(json *to, const char *key) {
    if (!to->first)
        put_char(to->out, ',');
    to->first = false;
    if (key) {
        put_json_string(to->out, key);
        put_char(to->out, ':');
    }
    return to->out;
}

static void begin(json *to, const char *key, char bracket) {
    put_char(member(to, key), bracket);
    to->first = true;
}

static void end(json *to, char bracket) {
    put_char(to->out, bracket);
    to->first = false;
}

#define NUMBER(to, key, value) put_json_real(member(to, key), (double)(value))

static void flag(json *to, const char *key, bool value) {
    put_text(member(to, key), value ? "true" : "false");
}

static void text(json *to, const char *key, const char *bytes) {
    char *clean = text_clean(bytes, strlen(bytes), true);
    put_json_string(member(to, key), clean);
    free(clean);
}

static void label(json *to, const char *key, log_string string) {
    text(to, key, string == OTHER_LABELS ? "(other labels)" : reader_printable(to->reader, string));
}

static void write_totals(json *to, const work_totals *sums) {
    begin(to, "totals", '{');
    for (process_state state = STATE_RUNNING; state <= STATE_COLLECTING; state++)
        NUMBER(to, state_name(state), sums->time[state]);
    NUMBER(to, "sent", sums->sent);
    NUMBER(to, "sentBytes", sums->sent_bytes);
    NUMBER(to, "received", sums->received);
    NUMBER(to, "minors", sums->minors);
    NUMBER(to, "majors", sums->majors);
    NUMBER(to, "slices", sums->slices);
    NUMBER(to, "allocated", sums->allocated);
    NUMBER(to, "copied", sums->copied);
    NUMBER(to, "queuePeak", sums->queue_peak);
    NUMBER(to, "heapPeak", sums->heap_peak);
    NUMBER(to, "failures", sums->failures);
    NUMBER(to, "longestPause", sums->longest_pause);
    end(to, '}');
}

static void write_pes(json *to, const run_summary *summary) {
    double capacity = 0, on_schedulers = 0, off_schedulers = 0;
    NUMBER(to, "peCount", summary->pe_count);
    text(to, "operands", reader_operands(to->reader));
    begin(to, "pes", '[');
    for (const pe_info *pe = summary->pes; pe < summary->pes + summary->pe_count; pe++) {
        const log_info *log = reader_log(to->reader, pe->log);
        capacity += (double)time_in_log(summary, log) * log->schedulers;
        on_schedulers += (double)(busy_time(&pe->totals) - pe->off_schedulers);
        off_schedulers += (double)pe->off_schedulers;
        if (pe >= summary->pes + MAX_PES)
            continue;
        begin(to, NULL, '{');
        text(to, "program", *log->program ? log->program : log->path);
        NUMBER(to, "pe", log->pe);
        NUMBER(to, "schedulers", log->schedulers);
        NUMBER(to, "wallClock", log->wall_clock);
        NUMBER(to, "duration", time_in_log(summary, log));
        NUMBER(to, "processes", pe->processes);
        NUMBER(to, "offSchedulers", pe->off_schedulers);
        write_totals(to, &pe->totals);
        end(to, '}');
    }
    end(to, ']');
    NUMBER(to, "capacity", capacity);
    NUMBER(to, "onSchedulers", on_schedulers);
    NUMBER(to, "offSchedulers", off_schedulers);
}

static void write_overview(json *to, const run_summary *summary) {
    NUMBER(to, "end", summary->end);
    NUMBER(to, "events", summary->events);
    NUMBER(to, "processes", summary->processes);
    NUMBER(to, "alivePeak", summary->alive_peak);
    NUMBER(to, "restarts", summary->restarts);
    write_totals(to, &summary->totals);
    begin(to, "kinds", '{');
#define KIND(name, bit) flag(to, #name, summary->kinds &RK_KIND_##name);
    RK_KINDS(KIND)
#undef KIND
    end(to, '}');
    begin(to, "causes", '[');
    for (uint64_t cause = 0; cause <= UINT8_MAX; cause++)
        text(to, NULL, reader_enum(to->reader, cause));
    end(to, ']');
    begin(to, "pauses", '[');
    for (size_t i = 0; i < PAUSE_BUCKETS; i++)
        NUMBER(to, NULL, summary->pauses[i]);
    end(to, ']');
}

static void write_findings(json *to, const run_summary *summary) {
    static const char *const severities[] = {
        [SEVERITY_NOTE] = "note", [SEVERITY_WARNING] = "warning", [SEVERITY_SERIOUS] = "serious"};
    finding findings[MAX_FINDINGS];
    size_t count = find_findings(to->reader, summary, findings);
    begin(to, "findings", '[');
    for (const finding *found = findings; found < findings + count; found++) {
        begin(to, NULL, '{');
        text(to, "severity", severities[found->severity]);
        text(to, "pid", found->pid ? show_pid(found->pid).text : "");
        NUMBER(to, "from", found->from);
        NUMBER(to, "to", found->to);
        text(to, "title", found->title);
        text(to, "detail", found->detail);
        text(to, "advice", found->advice);
        end(to, '}');
    }
    end(to, ']');
}

static void write_labels(json *to, const run_summary *summary) {
    NUMBER(to, "labelCount", summary->group_count);
    begin(to, "labels", '[');
    for (size_t i = 0; i < rk__min(summary->group_count, MAX_TABLE_ROWS); i++) {
        begin(to, NULL, '{');
        label(to, "label", summary->groups[i].label);
        NUMBER(to, "processes", summary->groups[i].processes);
        write_totals(to, &summary->groups[i].totals);
        end(to, '}');
    }
    end(to, ']');
}

static void write_meters(json *to, const run_summary *summary) {
    NUMBER(to, "meterCount", summary->meter_count);
    begin(to, "meters", '[');
    for (size_t i = 0; i < rk__min(summary->meter_count, MAX_TABLE_ROWS); i++) {
        const meter_info *meter = &summary->meters[i];
        begin(to, NULL, '{');
        label(to, "name", meter->name);
        NUMBER(to, "pe", pe_of_node(meter->node));
        NUMBER(to, "count", meter->figures.count);
        NUMBER(to, "sum", meter->figures.sum);
        NUMBER(to, "p50", meter->figures.p50);
        NUMBER(to, "p99", meter->figures.p99);
        NUMBER(to, "max", meter->figures.max);
        end(to, '}');
    }
    end(to, ']');
}

static const char *const kind_names[] = {
    [ROW_NODE] = "node",      [ROW_SCHEDULER] = "scheduler", [ROW_THREADS] = "threads",
    [ROW_HOST] = "host",      [ROW_GROUP] = "group",         [ROW_PROCESS] = "process",
    [ROW_COUNTER] = "counter"};

static int64_t number_of(const page_row *row) {
    if (row->kind != ROW_NODE)
        return row->number;
    return row->number == FOREIGN_NODE ? -1
           : row->number == OTHER_PES  ? -2
                                       : (int64_t)pe_of_node(row->number);
}

static void write_row(json *to, const page_row *row) {
    static const char *const track_names[TRACK_COUNT] = {
        [TRACK_STATES] = "states", [TRACK_SPANS] = "spans", [TRACK_HEAP] = "heap",
        [TRACK_QUEUE] = "queue",   [TRACK_VALUE] = "value", [TRACK_RUNNABLE] = "runnable",
        [TRACK_ALIVE] = "alive"};
    begin(to, NULL, '{');
    text(to, "kind", kind_names[row->kind]);
    NUMBER(to, "parent", row->parent ? (int64_t)row->parent->index : -1);
    NUMBER(to, "number", number_of(row));
    label(to, "label", row->kind == ROW_PROCESS ? row->process.label : row->label);
    if (row->kind == ROW_PROCESS) {
        text(to, "pid", show_pid(row->process.pid).text);
        label(to, "exit", row->process.exit_reason);
        flag(to, "atShutdown", row->process.at_shutdown);
        NUMBER(to, "ended", row->process.state == STATE_EXITED ? row->process.since : -1);
        write_totals(to, &row->process.totals);
    } else if (row->kind == ROW_NODE) {
        flag(to, "hasLog", row->has_log);
        NUMBER(to, "capacity", row->capacity);
    } else if (row->kind == ROW_HOST || row->kind == ROW_GROUP) {
        NUMBER(to, "processes", row->processes);
        write_totals(to, &row->totals);
    }
    for (size_t t = 0; t < TRACK_COUNT; t++)
        track_write(&row->tracks[t], member(to, track_names[t]));
    end(to, '}');
}

static void write_rows(json *to, const row_set *rows) {
    static const char *const layer_names[LAYER_COUNT] = {
        [LAYER_SCHEDULERS] = "schedulers",        [LAYER_GROUPS] = "groups",
        [LAYER_PROCESSES] = "processes",          [LAYER_CHARTS] = "charts",
        [LAYER_PROCESS_CHARTS] = "processCharts", [LAYER_COUNTS] = "counts"};
    NUMBER(to, "start", rows->layers[0].origin);
    begin(to, "grains", '{');
    for (size_t i = 0; i < LAYER_COUNT; i++)
        NUMBER(to, layer_names[i], rows->layers[i].grain);
    end(to, '}');
    begin(to, "leftOut", '{');
    for (size_t kind = 0; kind < RK_COUNT_OF(kind_names); kind++)
        flag(to, kind_names[kind], rows->left_out[kind]);
    end(to, '}');
    begin(to, "rows", '[');
    for (size_t i = 0; i < row_count(rows); i++)
        write_row(to, row_at(rows, i));
    end(to, ']');
}

static void write_span_names(json *to, const rk__table *names) {
    begin(to, "spanNames", '[');
    for (rk__entry *entry = NULL; (entry = rk__table_next(names, entry));) {
        begin(to, NULL, '[');
        NUMBER(to, NULL, entry->key);
        label(to, NULL, (log_string)entry->key);
        end(to, ']');
    }
    end(to, ']');
}

static void write_ends(json *to, const run_timeline *timeline) {
    const run_summary *summary = timeline->summary;
    page_row *const *rows = timeline->marked.items;
    begin(to, "exits", '[');
    for (size_t i = 0; i < summary->record_count; i++) {
        const exit_record *record = &summary->records[i];
        begin(to, NULL, '{');
        NUMBER(to, "row", rows[i]->index);
        NUMBER(to, "time", record->time);
        text(to, "pid", show_pid(record->pid).text);
        label(to, "label", record->label);
        label(to, "reason", record->reason);
        flag(to, "failed", record->failed);
        text(to, "replacement", record->replacement ? show_pid(record->replacement).text : "");
        NUMBER(to, "replacedAt", record->replaced_at);
        end(to, '}');
    }
    end(to, ']');
    NUMBER(to, "deathCount", summary->death_count);
    begin(to, "deaths", '[');
    for (size_t i = 0; i < rk__min(summary->death_count, MAX_PES); i++) {
        begin(to, NULL, '{');
        NUMBER(to, "row", rows[summary->record_count + i]->index);
        NUMBER(to, "time", summary->deaths[i].time);
        NUMBER(to, "pe", summary->deaths[i].pe);
        text(to, "how", describe_death(to->reader, &summary->deaths[i]).text);
        end(to, '}');
    }
    end(to, ']');
}

static void write_faults(json *to, const run_timeline *timeline) {
    NUMBER(to, "faultCount", timeline->fault_count);
    begin(to, "faults", '[');
    for (size_t i = 0; i < VECTOR_COUNT(&timeline->faults, simulated_fault); i++) {
        const simulated_fault *fault = &VECTOR_ITEMS(&timeline->faults, simulated_fault)[i];
        begin(to, NULL, '{');
        NUMBER(to, "row", fault->row->index);
        NUMBER(to, "time", fault->time);
        NUMBER(to, "duration", fault->duration);
        label(to, "fault", fault->fault);
        label(to, "host", fault->host);
        label(to, "peer", fault->peer);
        end(to, '}');
    }
    end(to, ']');
}

static void write_data(json *to, const run_timeline *timeline) {
    begin(to, NULL, '{');
    write_pes(to, timeline->summary);
    flag(to, "surveyed", timeline->surveyed);
    flag(to, "picked", filter_picks_processes(reader_filter(to->reader)));
    write_overview(to, timeline->summary);
    write_findings(to, timeline->summary);
    write_labels(to, timeline->summary);
    write_meters(to, timeline->summary);
    write_rows(to, &timeline->rows);
    write_ends(to, timeline);
    write_faults(to, timeline);
    write_span_names(to, &timeline->span_names);
    traffic_write_flows(&timeline->traffic, member(to, "flows"));
    traffic_write_flows(&timeline->frames, member(to, "frames"));
    traffic_write_arrows(&timeline->traffic, member(to, "arrows"));
    NUMBER(to, "arrowHalvings", timeline->traffic.halvings);
    end(to, '}');
}

void write_page(const run_timeline *timeline, output *out) {
    const char *start = (const char *)page, *mark = strstr(start, DATA_MARK);
    RK_REQUIRE(mark);
    put_bytes(out, start, (size_t)(mark - start));
    write_data(&(json){out, timeline->reader, true}, timeline);
    put_text(out, mark + strlen(DATA_MARK));
}
