/* stats.c: the verb that sums a run up, and says what made it slow. */
#include "analysis/findings.h"
#include "columns.h"
#include "command.h"
#include "log/nodes.h"
#include "telemetry/format.h"
#include "text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TOTALS_HEADINGS                                                                            \
    "running", "runnable", "collecting", "sent", "received", "top queue", "top heap", NULL

enum {
    SNAPSHOT_PERIOD = 500000000, /* so that a deadlock shows, whenever it forms */
    LISTED_PES = 32              /* a service may have had thousands of workers */
};

typedef struct {
    output *out;
    const log_reader *reader;
    const run_summary *summary;
    size_t rows;
    uint32_t last_pe; /* that is listed */
    columns table;
} stats_page;

static void put_overview(stats_page *page) {
    const run_summary *summary = page->summary;
    const log_info *log = reader_log(page->reader, 0);
    size_t logs = reader_log_count(page->reader);
    put_format(page->out, "%s: %s events in %s", *log->program ? log->program : log->path,
               show_count(summary->events).text,
               show_duration((double)(summary->end - summary->start)).text);
    if (logs > 1)
        put_format(page->out, ", from %zu logs", logs);
    put_format(page->out, "\nProcesses: %s seen, %s at once, %s spawned, %s exited\nKinds:",
               show_count(summary->processes).text, show_count(summary->alive_peak).text,
               show_count(summary->spawns).text, show_count(summary->exits).text);
    for (unsigned bit = 0; bit < RK_COUNT_OF(rk__kind_names); bit++)
        if (summary->kinds >> bit & 1)
            put_format(page->out, " %s", rk__kind_names[bit]);
    put_text(page->out, summary->kinds ? "\n" : " none\n");
    const work_totals *totals = &summary->totals;
    if (totals->slices > 0)
        put_format(page->out, "Collections: %s minor, %s major, %s slices; longest pause %s\n",
                   show_count(totals->minors).text, show_count(totals->majors).text,
                   show_count(totals->slices).text,
                   show_duration((double)totals->longest_pause).text);
}

static void put_findings(stats_page *page) {
    static const char *const marks[] = {
        [SEVERITY_NOTE] = "   - ", [SEVERITY_WARNING] = "   ! ", [SEVERITY_SERIOUS] = "  !! "};
    finding findings[MAX_FINDINGS];
    size_t count = find_findings(page->reader, page->summary, findings);
    put_text(page->out, count ? "\nFindings\n" : "\nFindings\n  Nothing stands out.\n");
    for (size_t i = 0; i < count; i++) {
        put_paragraph(page->out, marks[findings[i].severity], findings[i].title);
        put_paragraph(page->out, "     ", findings[i].detail);
        put_paragraph(page->out, "     Try: ", findings[i].advice);
    }
}

/* A cell is empty if its kind was off, so that nothing unknown reads as zero. */
static void add_figures(stats_page *page, const work_totals *totals) {
    const struct {
        uint32_t kinds;
        shown shown;
    } cells[] = {{RK_KIND_schedule, show_duration((double)totals->time[STATE_RUNNING])},
                 {RK_KIND_schedule, show_duration((double)totals->time[STATE_RUNNABLE])},
                 {RK_KIND_gc, show_duration((double)totals->time[STATE_COLLECTING])},
                 {RK_KIND_signal, show_count(totals->sent)},
                 {RK_KIND_signal, show_count(totals->received)},
                 {RK_KIND_signal, show_count(totals->queue_peak)},
                 {totals->heap_peak ? RK_KIND_gc : 0, show_bytes((double)totals->heap_peak)}};
    for (size_t i = 0; i < RK_COUNT_OF(cells); i++)
        add_cell(&page->table, "%s",
                 page->summary->kinds & cells[i].kinds ? cells[i].shown.text : "");
}

static void put_processes(stats_page *page) {
    const run_summary *summary = page->summary;
    for (size_t i = 0; i < rk__min(summary->leader_count, rk__min(page->rows, LEADERS)); i++) {
        add_cell(&page->table, "%s", show_pid(summary->leaders[i].pid).text);
        add_cell(&page->table, "%s", reader_printable(page->reader, summary->leaders[i].label));
        add_figures(page, &summary->leaders[i].totals);
    }
    put_columns(page->out, "Busiest processes", (const char *[]){"<pid", "<label", TOTALS_HEADINGS},
                &page->table);
    if (summary->group_count == summary->processes)
        return;
    for (size_t i = 0; i < rk__min(summary->group_count, page->rows); i++) {
        const group_info *group = &summary->groups[i];
        add_cell(&page->table, "%s",
                 group->label ? reader_printable(page->reader, group->label) : "(no label)");
        add_cell(&page->table, "%s", show_count(group->processes).text);
        add_figures(page, &group->totals);
    }
    put_columns(page->out, "By label", (const char *[]){"<label", "processes", TOTALS_HEADINGS},
                &page->table);
}

static void put_pes(stats_page *page) {
    const run_summary *summary = page->summary;
    size_t listed = rk__min(summary->pe_count, rk__max(page->rows, LISTED_PES));
    page->last_pe = reader_log(page->reader, summary->pes[listed - 1].log)->pe;
    for (size_t i = 0; i < listed && summary->pe_count > 1; i++) {
        add_cell(&page->table, "%u", reader_log(page->reader, summary->pes[i].log)->pe);
        add_cell(&page->table, "%s", show_count(summary->pes[i].processes).text);
        add_figures(page, &summary->pes[i].totals);
    }
    put_columns(page->out, "By PE", (const char *[]){"PE", "processes", TOTALS_HEADINGS},
                &page->table);
    if (listed < summary->pe_count)
        put_format(page->out, "  %s later PEs are left out, here and below; --top lists more\n",
                   show_count(summary->pe_count - listed).text);
}

/* Begins a row, unless its PE is left out. */
static bool add_node(stats_page *page, uint32_t node) {
    if (pe_of_node(node) > page->last_pe)
        return false;
    if (reader_log_count(page->reader) > 1)
        add_cell(&page->table, "%u", pe_of_node(node));
    else
        add_cell(&page->table, "%s", "");
    return true;
}

static void put_schedulers(stats_page *page) {
    const run_summary *summary = page->summary;
    for (size_t i = 0; i < summary->scheduler_count; i++) {
        const scheduler_info *scheduler = &summary->schedulers[i];
        if (!add_node(page, scheduler->node))
            continue;
        double duration = (double)time_in_log(
            summary, reader_log(page->reader, reader_log_of(page->reader, scheduler->node)));
        add_cell(&page->table, "%u", scheduler->number);
        add_cell(&page->table, "%s", show_share((double)scheduler->busy, duration).text);
        add_cell(&page->table, "%s", show_share((double)scheduler->asleep, duration).text);
        add_cell(&page->table, "%s", show_count(scheduler->runs).text);
        add_cell(&page->table, "%s", show_count(scheduler->steals).text);
        add_cell(&page->table, "%s", show_count(scheduler->hand_offs).text);
        add_cell(&page->table, "%s",
                 scheduler->handed_off ? show_share((double)scheduler->handed_off, duration).text
                                       : "");
    }
    put_columns(page->out, "Schedulers",
                (const char *[]){"PE", "number", "busy", "asleep", "runs", "steals", "hand-offs",
                                 "handed off", NULL},
                &page->table);
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void put_meters(stats_page *page) {
    for (size_t i = 0; i < page->summary->meter_count; i++) {
        const meter_info *meter = &page->summary->meters[i];
        const meter_figures *m = &meter->figures;
        const char *name = reader_printable(page->reader, meter->name);
        if (!add_node(page, meter->node))
            continue;
        add_cell(&page->table, "%s", name);
        add_cell(&page->table, "%s", show_count(m->count).text);
        const double values[] = {m->count ? m->sum / (double)m->count : 0,
                                 sqrt(m->variance),
                                 m->min,
                                 m->p50,
                                 m->p90,
                                 m->p99,
                                 m->max};
        for (size_t v = 0; v < RK_COUNT_OF(values); v++) {
            if (ends_with(name, "_ns"))
                add_cell(&page->table, "%s", show_duration(values[v]).text);
            else if (ends_with(name, "_bytes"))
                add_cell(&page->table, "%s", show_bytes(values[v]).text);
            else
                add_cell(&page->table, "%.*g", fabs(values[v]) < 1000 ? 3 : 9,
                         fabs(values[v]) < 1000 ? values[v] : round(values[v]));
        }
    }
    put_columns(page->out, "Meters, since the program started",
                (const char *[]){"PE", "<name", "count", "mean", "deviation", "min", "p50", "p90",
                                 "p99", "max", NULL},
                &page->table);
}

static void put_event_counts(stats_page *page) {
    for (size_t i = 0; i < reader_type_count(page->reader); i++) {
        if (page->summary->event_counts[i] == 0)
            continue;
        add_cell(&page->table, "%s", reader_type(page->reader, i)->name);
        add_cell(&page->table, "%s", show_count(page->summary->event_counts[i]).text);
    }
    put_columns(page->out, "Events", (const char *[]){"<name", "count", NULL}, &page->table);
}

static int run(const command_line *command) {
    size_t rows = command_number(command, "top", 10);
    log_reader *reader = reader_open(command->operands, command->operand_count, &command->filter);
    reader_watch(reader, SNAPSHOT_PERIOD, false);
    run_analysis *analysis = analysis_new(reader, NULL);
    for (const log_event *event; (event = reader_next(reader));)
        analysis_add(analysis, event);
    stats_page page = {output_open("-"), reader, analysis_summarize(analysis), .rows = rows};
    put_overview(&page);
    put_findings(&page);
    put_processes(&page);
    put_pes(&page);
    put_schedulers(&page);
    put_meters(&page);
    put_event_counts(&page);
    output_close(page.out);
    analysis_free(analysis);
    reader_close(reader);
    return EXIT_SUCCESS;
}

const command_verb stats_verb = {
    .name = "stats",
    .operands = "LOG...",
    .summary = "Says what made a run slow or stuck, and lists the busiest processes and the meters",
    .details = "Given a running program, it reads until that ends or you press Ctrl-C.\n",
    .example = "  ROOKERY_TELEMETRY=all ./program\n  rookery stats rookery.rklog\n",
    .options = {{"top", "N", "how many processes and labels to list; default 10, at most 256"}},
    .reads_logs = true,
    .run = run,
};
