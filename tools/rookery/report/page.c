/* page.c: writes a timeline as the JSON that page/model.js describes, inside the page.
 *
 * Every string goes through put_json_string, which leaves nothing that could end the element.
 */
#include "report/page.h"

#include "analysis/findings.h"
#include "support.h"
#include "text.h"

#include <stdlib.h>

enum {
    MAX_TABLE_ROWS = 200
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
    NUMBER(to, "longestPause", sums->longest_pause);
    end(to, '}');
}

static void write_logs(json *to) {
    begin(to, "logs", '[');
    for (size_t i = 0; i < reader_log_count(to->reader); i++) {
        const log_info *log = reader_log(to->reader, i);
        begin(to, NULL, '{');
        text(to, "path", log->path);
        text(to, "program", log->program);
        text(to, "release", log->release);
        NUMBER(to, "node", log->node);
        NUMBER(to, "schedulers", log->schedulers);
        NUMBER(to, "wallClock", log->wall_clock);
        end(to, '}');
    }
    end(to, ']');
}

static void write_overview(json *to, const run_summary *summary) {
    NUMBER(to, "end", summary->end);
    NUMBER(to, "events", summary->events);
    NUMBER(to, "processes", summary->processes);
    NUMBER(to, "alivePeak", summary->alive_peak);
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
        NUMBER(to, "node", meter->node);
        NUMBER(to, "count", meter->figures.count);
        NUMBER(to, "sum", meter->figures.sum);
        NUMBER(to, "p50", meter->figures.p50);
        NUMBER(to, "p99", meter->figures.p99);
        NUMBER(to, "max", meter->figures.max);
        end(to, '}');
    }
    end(to, ']');
}

static const char *const kind_names[] = {[ROW_NODE] = "node",
                                         [ROW_SCHEDULER] = "scheduler",
                                         [ROW_GROUP] = "group",
                                         [ROW_PROCESS] = "process",
                                         [ROW_COUNTER] = "counter"};

static void write_row(json *to, const page_row *row) {
    static const char *const track_names[TRACK_COUNT] = {[TRACK_STATES] = "states",
                                                         [TRACK_SPANS] = "spans",
                                                         [TRACK_HEAP] = "heap",
                                                         [TRACK_QUEUE] = "queue",
                                                         [TRACK_VALUE] = "value"};
    begin(to, NULL, '{');
    text(to, "kind", kind_names[row->kind]);
    NUMBER(to, "parent", row->parent ? (int64_t)row->parent->index : -1);
    NUMBER(to, "number",
           row->kind == ROW_NODE && row->number == FOREIGN_NODE ? -1 : (int64_t)row->number);
    label(to, "label", row->kind == ROW_PROCESS ? row->process.label : row->label);
    if (row->kind == ROW_PROCESS) {
        text(to, "pid", show_pid(row->process.pid).text);
        label(to, "exit", row->process.exit_reason);
        write_totals(to, &row->process.totals);
    }
    for (size_t t = 0; t < TRACK_COUNT; t++)
        track_write(&row->tracks[t], member(to, track_names[t]));
    end(to, '}');
}

static void write_rows(json *to, const row_set *rows) {
    static const char *const layer_names[LAYER_COUNT] = {[LAYER_SCHEDULERS] = "schedulers",
                                                         [LAYER_GROUPS] = "groups",
                                                         [LAYER_PROCESSES] = "processes",
                                                         [LAYER_CHARTS] = "charts",
                                                         [LAYER_PROCESS_CHARTS] = "processCharts"};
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

static void write_data(json *to, const run_timeline *timeline) {
    begin(to, NULL, '{');
    write_logs(to);
    flag(to, "surveyed", timeline->surveyed);
    flag(to, "picked", filter_picks_processes(reader_filter(to->reader)));
    write_overview(to, timeline->summary);
    write_findings(to, timeline->summary);
    write_labels(to, timeline->summary);
    write_meters(to, timeline->summary);
    write_rows(to, &timeline->rows);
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
