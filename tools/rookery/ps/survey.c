/* survey.c: taking the snapshots of a program's PEs, all at the same time. */
#include "ps/survey.h"

#include "support.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_FETCHED = 200, /* processes that are awaited from other PEs, and have no row */
    MOST_NAMED_PES = 8
};

static size_t place_of(const survey *all, int64_t pe) {
    size_t at = 0;
    while (at < all->program.count && all->program.pes[at].hello.pe != pe)
        at++;
    return at;
}

static uint32_t copy_text(rk__snapshot *to, const rk__snapshot *from, uint32_t number) {
    const char *text = rk__snapshot_text(from, number);
    must(to->sink.put(&to->sink, RK_PART_TEXT, text, strlen(text)) ? to : NULL);
    return (uint32_t)VECTOR_COUNT(&to->text_starts, size_t);
}

/* Adds the row of one more process to the snapshot of its PE. */
static void fetch_row(live_pe *pe, rk__snapshot *to, const rk__snapshot_request *request) {
    rk__snapshot one;
    if (live_snapshot(pe, request, &one) && one.rows.used > 0) {
        rk__snapshot_row row = *VECTOR_ITEMS(&one.rows, rk__snapshot_row);
        row.group = RK_NO_GROUP;
        row.awaited_name = copy_text(to, &one, row.awaited_name);
        row.pattern = copy_text(to, &one, row.pattern);
        row.file = copy_text(to, &one, row.file);
        must(to->sink.put(&to->sink, RK_PART_ROW, &row, sizeof row) ? to : NULL);
    }
    rk__snapshot_free(&one);
}

/* A PE does not know which of its processes another PE's are waiting for. */
static void fetch_the_awaited(survey *all) {
    size_t fetched = 0;
    for (const rk__snapshot *from = all->snapshots; from < all->snapshots + all->program.count;
         from++) {
        RK_FOR_EACH_IN(rk__snapshot_row, row, &from->rows) {
            bool is_abroad = row->wait_id && row->awaited.pe != from->totals.pe;
            size_t at = is_abroad ? place_of(all, row->awaited.pe) : all->program.count;
            if (at == all->program.count || all->program.pes[at].error[0] ||
                rk__snapshot_row_of(&all->snapshots[at], row->awaited.bits))
                continue;
            if (fetched++ == MOST_FETCHED)
                return;
            rk__snapshot_request request = {.pid = row->awaited.bits};
            (void)snprintf(request.name, sizeof request.name, "%s",
                           rk__snapshot_text(from, row->awaited_name));
            if (request.pid || request.name[0])
                fetch_row(&all->program.pes[at], &all->snapshots[at], &request);
        }
    }
}

void survey_take(survey *all, const rk__snapshot_request *request, int64_t pe) {
    live_program *program = &all->program;
    all->snapshots = allocate(program->count * sizeof *all->snapshots);
    all->symbols = allocate(program->count * sizeof(symbols *));
    for (size_t i = 0; i < program->count; i++)
        if (pe < 0 || program->pes[i].hello.pe == pe)
            live_ask(&program->pes[i], RK_REQUEST_SNAPSHOT, request, sizeof *request);
    for (size_t i = 0; i < program->count; i++) {
        bool was_asked = pe < 0 || program->pes[i].hello.pe == pe;
        if (!was_asked || !live_read_snapshot(&program->pes[i], &all->snapshots[i])) {
            rk__snapshot_free(&all->snapshots[i]);
            rk__snapshot_init(&all->snapshots[i]);
            all->snapshots[i].totals.pe = program->pes[i].hello.pe;
        }
    }
    fetch_the_awaited(all);
    must(rk__findings_make(all->snapshots, program->count, &all->found) ? all : NULL);
}

void survey_free(survey *all) {
    rk__findings_free(&all->found);
    for (size_t i = 0; i < all->program.count; i++) {
        rk__snapshot_free(&all->snapshots[i]);
        if (all->symbols[i])
            symbols_free(all->symbols[i]);
    }
    free(all->snapshots);
    free(all->symbols);
    live_close(&all->program);
}

const symbol *survey_symbol(survey *all, int64_t pe, uint64_t address) {
    size_t at = place_of(all, pe);
    if (!all->symbols[at])
        all->symbols[at] = symbols_of_process(all->program.pes[at].os_pid);
    const symbol *found = symbols_find(all->symbols[at], address);
    return found->is_named ? found : NULL;
}

static bool say_absent(const survey *all, rk__words *words) {
    size_t absent = 0;
    for (int32_t pe = 0; pe < all->program.first->hello.pe_count; pe++)
        if (place_of(all, pe) == all->program.count && absent++ < MOST_NAMED_PES)
            rk__say(words, "%s%d", absent == 1 ? "No inspector on this machine has PE " : ", ", pe);
    if (absent > MOST_NAMED_PES)
        rk__say(words, " and %zu more", absent - MOST_NAMED_PES);
    if (absent > 0)
        rk__say(words, ": such a PE has ended, or runs on another machine");
    return absent > 0;
}

bool survey_gap(const survey *all, size_t index, rk__words *words) {
    for (const live_pe *pe = all->program.pes; pe < all->program.pes + all->program.count; pe++) {
        if (pe->error[0] && index-- == 0) {
            rk__say(words, "PE %d (process %d) is left out: %s", pe->hello.pe, pe->os_pid,
                    pe->error);
            return true;
        }
    }
    return index == 0 && say_absent(all, words);
}
