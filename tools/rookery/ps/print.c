/* print.c: a survey as text. All that came from the program is made printable on its way out. */
#include "columns.h"
#include "platform/os.h"
#include "ps/survey.h"
#include "support.h"
#include "telemetry/events.h"
#include "text.h"

#include <stdlib.h>

void put_line(output *out, size_t indent, rk__words *words) {
    char *clean = text_clean(words->text, words->length, true);
    put_format(out, "%*s", (int)indent, "");
    put_text(out, clean);
    put_char(out, '\n');
    free(clean);
    words->length = 0;
    words->text[0] = '\0';
}

static void add_clean_cell(columns *table, rk__words *words) {
    char *clean = text_clean(words->text, words->length, true);
    add_cell(table, "%s", clean);
    free(clean);
    words->length = 0;
    words->text[0] = '\0';
}

/* The program */

static void say_figures(rk__words *line, const rk__snapshot_totals *totals) {
    rk__say(line, "%s process%s", show_count(totals->processes).text,
            totals->processes == 1 ? "" : "es");
    const char *separator = " (";
    for (unsigned activity = 0; activity < RK_ACTIVITY_COUNT; activity++) {
        if (totals->activities[activity] == 0)
            continue;
        rk__say(line, "%s%s %s", separator, show_count(totals->activities[activity]).text,
                rk__activity_name(activity));
        separator = ", ";
    }
    rk__say(line, "%s, %s queued, %s", totals->processes > 0 ? ")" : "",
            show_count(totals->queued).text, show_bytes((double)totals->memory).text);
}

void put_summary(output *out, const survey *all) {
    const live_program *program = &all->program;
    rk__snapshot_totals sum = {0};
    for (size_t i = 0; i < all->count; i++) {
        const rk__snapshot_totals *totals = &all->snapshots[i].totals;
        sum.processes += totals->processes;
        sum.queued += totals->queued;
        sum.memory += totals->memory;
        for (size_t activity = 0; activity < RK_ACTIVITY_COUNT; activity++)
            sum.activities[activity] += totals->activities[activity];
    }
    rk__words line = {0};
    rk__say(&line, "%s (process %d): ", program->first->hello.name, program->pes->os_pid);
    say_figures(&line, &sum);
    put_line(out, 0, &line);
    for (size_t i = 0; all->count > 1 && i < rk__min(all->count, all->limit); i++) {
        if (all->pes[i].error[0])
            continue;
        say_pe(&line, &all->pes[i]);
        rk__say(&line, ": ");
        say_figures(&line, &all->snapshots[i].totals);
        put_line(out, 2, &line);
    }
    if (all->count > all->limit && all->count > 1)
        put_format(out, "  and %zu more PEs\n", all->count - all->limit);
}

void put_findings(output *out, const survey *all) {
    const rk__finding *findings = all->found.findings.items;
    size_t count = VECTOR_COUNT(&all->found.findings, rk__finding), gaps = 0;
    rk__words line = {0};
    put_text(out, "\nFindings\n");
    for (size_t cursor = 0; line = (rk__words){2, "* "}, survey_gap(all, &cursor, &line);) {
        rk__say(&line, ".");
        if (gaps++ < all->limit)
            put_line(out, 2, &line);
    }
    if (gaps > all->limit)
        put_format(out, "    and %s more PEs\n", show_count(gaps - all->limit).text);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && findings[end].kind == findings[first].kind; end++) {
            if (end - first >= all->limit)
                continue;
            line = (rk__words){2, "* "};
            rk__finding_text(&all->found, &findings[end], &line);
            rk__say(&line, ".");
            put_line(out, 2, &line);
        }
        if (end - first > all->limit)
            put_format(out, "    and %s more of this kind\n",
                       show_count(end - first - all->limit).text);
    }
    if (count + gaps == 0)
        put_text(out, "  Nothing is stuck, and no mailbox has a backlog.\n");
}

void put_rows(output *out, const survey *all) {
    static const char *const headings[] = {"<Pid", "<Label", "Queued", "Memory",
                                           "For",  "<It",    NULL};
    columns table = {0};
    rk__words cell = {0};
    for (const rk__snapshot *from = all->snapshots; from < all->snapshots + all->count; from++) {
        RK_FOR_EACH_IN(rk__snapshot_row, row, &from->rows) {
            rk__say_pid(&cell, (rk__global_pid){row->pid, from->totals.pe});
            add_clean_cell(&table, &cell);
            rk__say(&cell, "%s", row->label);
            add_clean_cell(&table, &cell);
            add_cell(&table, "%s", show_count(row->queued).text);
            add_cell(&table, "%s", show_bytes((double)row->memory).text);
            if (row->activity != RK_IS_READY)
                rk__say_duration(&cell, row->age);
            add_clean_cell(&table, &cell);
            rk__say_member_doing(&cell, &all->found, (rk__member){from, row}, false);
            add_clean_cell(&table, &cell);
        }
    }
    put_columns(out, "Every process", headings, &table);
}

/* Tables */

typedef struct {
    const rk__snapshot *snapshot;
    const rk__snapshot_table *table;
} listed_table;

static int by_memory(const void *left, const void *right) {
    const rk__snapshot_table *a = ((const listed_table *)left)->table;
    const rk__snapshot_table *b = ((const listed_table *)right)->table;
    return a->memory != b->memory ? RK_ORDER_OF(b->memory, a->memory)
                                  : RK_ORDER_OF(a->serial, b->serial);
}

static void add_table(columns *to, const listed_table *listed) {
    const rk__snapshot_table *table = listed->table;
    const rk__snapshot_row *owner = rk__snapshot_row_of(listed->snapshot, table->owner);
    bool is_limited = table->max_memory != 0 && table->max_memory != SIZE_MAX;
    rk__words cell = {0};
    if (table->name)
        rk__say(&cell, "%s", rk__snapshot_text(listed->snapshot, table->name));
    else
        rk__say(&cell, "#%" PRIu64, table->serial);
    add_clean_cell(to, &cell);
    add_cell(to, "%s", table->is_ordered ? "ordered" : "hashed");
    add_cell(to, "%s", show_count(table->size).text);
    add_cell(to, "%s", show_bytes((double)table->memory).text);
    add_cell(to, "%s", is_limited ? show_bytes((double)table->max_memory).text : "");
    rk__say_pid(&cell, (rk__global_pid){table->owner, listed->snapshot->totals.pe});
    rk__say(&cell, " %s", owner ? owner->label : "");
    add_clean_cell(to, &cell);
}

void put_tables(output *out, const survey *all) {
    static const char *const headings[] = {"<Name", "<Kind",  "Entries", "Memory",
                                           "Limit", "<Owner", NULL};
    rk__vector tables = {0};
    for (size_t i = 0; i < all->count; i++)
        RK_FOR_EACH_IN(rk__snapshot_table, table, &all->snapshots[i].tables)
            *VECTOR_PUSH(&tables, listed_table) = (listed_table){&all->snapshots[i], table};
    VECTOR_SORT(&tables, listed_table, by_memory);
    size_t count = VECTOR_COUNT(&tables, listed_table);
    columns cells = {0};
    for (size_t i = 0; i < rk__min(count, all->limit); i++)
        add_table(&cells, &VECTOR_ITEMS(&tables, listed_table)[i]);
    put_columns(out, "Tables", headings, &cells);
    if (count > all->limit)
        put_format(out, "  and %s smaller ones\n", show_count(count - all->limit).text);
    rk__vector_free(&tables);
}

/* One process */

static void say_detail(rk__words *line, const rk__snapshot *snapshot,
                       const rk__snapshot_detail *detail, bool is_first) {
    const char *text = rk__snapshot_text(snapshot, detail->text);
    if (detail->omitted == RK_UNCOUNTED) {
        rk__say(line, "and more");
    } else if (detail->omitted && is_first) {
        rk__say(line, "%s that it has fetched, and that only it can read until it waits",
                show_count(detail->omitted).text);
    } else if (detail->omitted) {
        rk__say(line, "and %s more", show_count(detail->omitted).text);
    } else if (detail->kind == RK_DETAIL_TIMER) {
        rk__say(line, "%s in %s", text, show_duration((double)detail->due).text);
        if (detail->period)
            rk__say(line, ", and every %s", show_duration((double)detail->period).text);
    } else {
        rk__say_process(line, text, detail->pid);
    }
}

static void put_details(output *out, const rk__snapshot *snapshot, rk__detail_kind kind,
                        const char *title) {
    rk__words line = {0};
    bool is_first = true;
    RK_FOR_EACH_IN(rk__snapshot_detail, detail, &snapshot->details) {
        if (detail->kind != kind)
            continue;
        if (is_first && title)
            put_format(out, "  %s\n", title);
        say_detail(&line, snapshot, detail, is_first);
        put_line(out, 6, &line);
        is_first = false;
    }
}

static void put_state(output *out, const survey *all, rk__member process) {
    const rk__snapshot_row *row = process.row;
    rk__words line = {0};
    rk__say(&line, "State       ");
    rk__say_member_doing(&line, &all->found, process, false);
    if (row->activity != RK_IS_READY) {
        rk__say(&line, row->activity == RK_IS_RUNNING ? "; no yield point for " : "; so far for ");
        rk__say_duration(&line, row->age);
    }
    if (row->timeout != RK_NEVER)
        rk__say(&line, "; %s in %s", row->cause == RK_BLOCK_SLEEP ? "wakes" : "times out",
                show_duration((double)row->timeout).text);
    put_line(out, 2, &line);
    for (uint32_t flag = 1; flag != 0; flag <<= 1)
        if (row->flags & flag && rk__row_flag_name(flag))
            rk__say(&line, "%s%s", line.length ? ", " : "Flags       ", rk__row_flag_name(flag));
    if (line.length)
        put_line(out, 2, &line);
}

void put_process(output *out, survey *all, rk__member process) {
    const rk__snapshot *snapshot = process.snapshot;
    const rk__snapshot_row *row = process.row;
    const rk__snapshot_group *group = rk__snapshot_group_at(snapshot, row->group);
    rk__words line = {0};
    rk__say_process(&line, row->label, rk__member_pid(process));
    put_line(out, 0, &line);
    rk__say(&line, "Function    %s", rk__snapshot_text(snapshot, group->function));
    put_line(out, 2, &line);
    put_state(out, all, process);
    put_format(out, "  Priority    %s\n", rk__priority_name(row->priority));
    if (row->supervisor) {
        rk__say(&line, "Supervisor  ");
        rk__say_pid(&line, (rk__global_pid){row->supervisor, snapshot->totals.pe});
        put_line(out, 2, &line);
    }
    put_format(out, "  Memory      %s, of which its heap has %s; its mailbox is not counted\n",
               show_bytes((double)row->memory).text, show_bytes((double)row->heap_size).text);
    put_format(out, "  Reductions  %s\n", show_count(row->reductions).text);
    put_format(out, "  Backtrace%s\n",
               group->depth > 0 ? ""
               : row->activity == RK_IS_HIBERNATING
                   ? "   none: it has no frames"
                   : "   none could be taken, or all of it is in the runtime");
    put_backtrace(out, all, snapshot, group);
    put_format(out, "  Mailbox     %s message%s\n", show_count(row->queued).text,
               row->queued == 1 ? "" : "s");
    put_details(out, snapshot, RK_DETAIL_MESSAGE, NULL);
    put_details(out, snapshot, RK_DETAIL_LINK, "Links");
    put_details(out, snapshot, RK_DETAIL_MONITOR, "Monitors");
    put_details(out, snapshot, RK_DETAIL_WATCHER, "Monitored by");
    put_details(out, snapshot, RK_DETAIL_TIMER, "Timers");
}
