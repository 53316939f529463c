/* survey.c: taking the snapshots of a program's PEs, all at the same time. Those on this machine
 * are asked directly, and the first of them relays for the rest. */
#include "ps/survey.h"

#include "support.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_FETCHED = 200 /* processes that are awaited from other PEs, and have no row */
};

static void put_part(rk__snapshot *to, uint32_t type, const void *bytes, size_t size) {
    must(to->sink.put(&to->sink, type, bytes, size) ? to : NULL);
}

/* The PEs */

/* They are kept in the order of their finding, and sorted at the end. */
static surveyed_pe *find_pe(const survey *all, int64_t number) {
    uint64_t place = number >= 0 ? table_get(&all->places, (uint64_t)number + 1) : 0;
    return place ? &all->pes[place - 1] : NULL;
}

static void add_pe(survey *all, int32_t number, live_pe *direct) {
    if (number < 0 || find_pe(all, number))
        return;
    if (!all->pes || all->count == all->room)
        all->pes = must(reallocarray(all->pes, all->room = 2 * all->room + 8, sizeof *all->pes));
    surveyed_pe *pe = &all->pes[all->count++];
    *pe = (surveyed_pe){number, direct};
    rk__snapshot_init(&pe->snapshot);
    *table_slot(&all->places, (uint64_t)number + 1) = all->count;
}

static int by_number(const void *left, const void *right) {
    return RK_ORDER_OF(((const surveyed_pe *)left)->number, ((const surveyed_pe *)right)->number);
}

static void sort_pes(survey *all) {
    qsort(all->pes, all->count, sizeof *all->pes, by_number);
    all->snapshots = allocate(all->count * sizeof *all->snapshots);
    for (size_t i = 0; i < all->count; i++) {
        surveyed_pe *pe = &all->pes[i];
        *table_slot(&all->places, (uint64_t)pe->number + 1) = i + 1;
        if (pe->error[0]) {
            rk__snapshot_free(&pe->snapshot);
            rk__snapshot_init(&pe->snapshot);
        }
        all->snapshots[i] = pe->snapshot;
        all->snapshots[i].totals.pe = pe->number;
    }
}

/* Asking */

static void set_error(surveyed_pe *pe, const char *text, size_t size) {
    (void)snprintf(pe->error, sizeof pe->error, "%.*s", (int)rk__min(size, sizeof pe->error), text);
}

/* The relay gets a connection of its own, so that its PE's snapshot is taken along with the rest.
 */
static void ask_by_relay(survey *all, rk__relay_request *request) {
    if (!all->relay) {
        all->relay_pe = live_reconnect(all->program.first);
        all->relay = &all->relay_pe;
    }
    live_ask(all->relay, RK_REQUEST_RELAY, request, sizeof *request);
}

static void read_relayed(survey *all, const rk__relay_request *request) {
    int32_t number = -1, worker;
    for (size_t i = 0; i < request->count; i++)
        set_error(find_pe(all, request->pes[i]), "it cannot be asked", SIZE_MAX);
    for (live_part part; live_next(all->relay, &part);) {
        if (part.type == RK_PART_PE)
            rk__part_read(&number, sizeof number, part.bytes, part.size);
        surveyed_pe *pe = find_pe(all, number);
        if (!pe)
            continue;
        if (part.type == RK_PART_PE || part.type == RK_PART_RELAY_ERROR) {
            set_error(pe, part.bytes, part.type == RK_PART_PE ? 0 : part.size);
        } else if (part.type == RK_PART_WORKER) {
            rk__part_read(&worker, sizeof worker, part.bytes, part.size);
            add_pe(all, worker, NULL);
        } else {
            put_part(&pe->snapshot, part.type, part.bytes, part.size);
        }
    }
    if (all->relay->error[0] && find_pe(all, number))
        set_error(find_pe(all, number), all->relay->error, SIZE_MAX);
}

/* Fills a request with PEs from the place `*next` on that have no direct connection. */
static bool next_batch(const survey *all, size_t *next, int64_t only, rk__relay_request *request) {
    for (request->count = 0; *next < all->count && request->count < RK_MOST_RELAYED; ++*next)
        if (!all->pes[*next].direct && (only < 0 || all->pes[*next].number == only))
            request->pes[request->count++] = all->pes[*next].number;
    return request->count > 0;
}

static void take_all(survey *all, const rk__snapshot_request *request, int64_t only) {
    rk__relay_request relayed = {.snapshot = *request};
    size_t next = 0;
    bool is_relaying = next_batch(all, &next, only, &relayed);
    if (is_relaying)
        ask_by_relay(all, &relayed);
    for (size_t i = 0; i < all->count; i++)
        if (all->pes[i].direct && (only < 0 || all->pes[i].number == only))
            live_ask(all->pes[i].direct, RK_REQUEST_SNAPSHOT, request, sizeof *request);
    for (surveyed_pe *pe = all->pes; pe < all->pes + all->count; pe++)
        if (pe->direct && (only < 0 || pe->number == only) &&
            !live_read_snapshot(pe->direct, &pe->snapshot))
            set_error(pe, pe->direct->error, SIZE_MAX);
    while (is_relaying) { /* an answer may tell of workers, which are asked next */
        read_relayed(all, &relayed);
        if ((is_relaying = next_batch(all, &next, only, &relayed)))
            ask_by_relay(all, &relayed);
    }
}

/* A worker is asked only once its parent has named it: a frame to one that does not exist yet would
 * have it taken for lost. Those of a parent on this machine are known already. */
static void find_workers_of(survey *all, int64_t parent) {
    const surveyed_pe *pe = find_pe(all, parent);
    if (!pe || pe->direct)
        return;
    const rk__snapshot_request of_no_process = {.pid = UINT64_MAX};
    rk__relay_request request = {1, {pe->number}, of_no_process};
    ask_by_relay(all, &request);
    read_relayed(all, &request);
}

/* Processes that are awaited from afar */

static uint32_t copy_text(rk__snapshot *to, const rk__snapshot *from, uint32_t number) {
    const char *text = rk__snapshot_text(from, number);
    put_part(to, RK_PART_TEXT, text, strlen(text));
    return (uint32_t)VECTOR_COUNT(&to->text_starts, size_t);
}

/* Adds the row of one more process to the snapshot of its PE. */
static void fetch_row(survey *all, surveyed_pe *pe, const rk__snapshot_request *request) {
    rk__snapshot one;
    if (pe->direct)
        live_ask(pe->direct, RK_REQUEST_SNAPSHOT, request, sizeof *request);
    else
        ask_by_relay(all, &(rk__relay_request){1, {pe->number}, *request});
    if (live_read_snapshot(pe->direct ? pe->direct : all->relay, &one) && one.rows.used > 0) {
        rk__snapshot_row row = *VECTOR_ITEMS(&one.rows, rk__snapshot_row);
        row.group = RK_NO_GROUP;
        row.awaited_name = copy_text(&pe->snapshot, &one, row.awaited_name);
        row.pattern = copy_text(&pe->snapshot, &one, row.pattern);
        row.file = copy_text(&pe->snapshot, &one, row.file);
        put_part(&pe->snapshot, RK_PART_ROW, &row, sizeof row);
    }
    rk__snapshot_free(&one);
}

/* A PE does not know which of its processes another PE's are waiting for. */
static void fetch_the_awaited(survey *all) {
    rk__table asked = {0};
    for (const surveyed_pe *from = all->pes; from < all->pes + all->count; from++) {
        RK_FOR_EACH_IN(rk__snapshot_row, row, &from->snapshot.rows) {
            surveyed_pe *home = row->wait_id ? find_pe(all, row->awaited.pe) : NULL;
            if (!home || home == from || home->error[0] || asked.count == MOST_FETCHED ||
                rk__snapshot_row_of(&home->snapshot, row->awaited.bits))
                continue;
            rk__snapshot_request request = {.pid = row->awaited.bits};
            (void)snprintf(request.name, sizeof request.name, "%s",
                           rk__snapshot_text(&from->snapshot, row->awaited_name));
            uint64_t key = rk__hash_bytes(request.pid + (uint64_t)home->number, request.name,
                                          strlen(request.name));
            if ((request.pid || request.name[0]) && ++*table_slot(&asked, key | 1) == 1)
                fetch_row(all, home, &request);
        }
    }
    rk__table_clear(&asked);
}

/* The whole */

void survey_take(survey *all, const rk__snapshot_request *request, int64_t only) {
    live_program *program = &all->program;
    for (size_t i = 0; i < program->count; i++)
        add_pe(all, program->pes[i].hello.pe, &program->pes[i]);
    for (int32_t pe = 0; pe < program->first->hello.pe_count; pe++)
        add_pe(all, pe, NULL);
    if (only >= 0 && !find_pe(all, only))
        find_workers_of(all, only % program->first->hello.pe_count);
    take_all(all, request, only);
    fetch_the_awaited(all);
    sort_pes(all);
    must(rk__findings_make(all->snapshots, all->count, &all->found) ? all : NULL);
}

void survey_free(survey *all) {
    rk__findings_free(&all->found);
    for (size_t i = 0; i < all->count; i++) {
        rk__snapshot_free(&all->snapshots[i]);
        if (all->pes[i].symbols)
            symbols_free(all->pes[i].symbols);
    }
    free(all->snapshots);
    free(all->pes);
    rk__table_clear(&all->places);
    survey_forget_modules(all);
    if (all->relay)
        live_disconnect(all->relay);
    live_close(&all->program);
}

void say_pe(rk__words *words, const surveyed_pe *pe) {
    rk__say(words, "PE %d", pe->number);
    if (pe->direct)
        rk__say(words, " (process %d)", pe->direct->os_pid);
}

bool survey_gap(const survey *all, size_t *cursor, rk__words *words) {
    while (*cursor < all->count && !all->pes[*cursor].error[0])
        ++*cursor;
    if (*cursor == all->count)
        return false;
    say_pe(words, &all->pes[*cursor]);
    rk__say(words, " is left out: %s", all->pes[(*cursor)++].error);
    return true;
}
