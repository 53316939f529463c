/* replay.c: the verb that tries other heap settings on a recorded run. */
#include "analysis/analysis.h"
#include "columns.h"
#include "command.h"
#include "replay/model.h"
#include "support.h"
#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_STINTS = 1000000
};

typedef struct {
    rk__vector stints;
    uint64_t allocated;
    bool cut_short, knows_waits;
} recording;

/* Whether `event` ends a stint. If so, fills in what it says of the stint's allocation. */
static bool read_stint(const log_event *event, stint *part) {
    if (event->type->code == RK_EVENT_gc_end) {
        uint64_t copied = event->gc_end.copied, promoted = event->gc_end.promoted;
        *part = (stint){.major = event->gc_end.major,
                        .untraced = promoted > copied,
                        .allocated = event->gc_end.allocated,
                        .survived = copied - rk__min(copied, promoted),
                        .promoted = promoted};
        return true;
    }
    if (event->type->code != RK_EVENT_gc_slice_end || !event->gc_slice_end.last)
        return false;
    *part = (stint){.major = event->gc_slice_end.major,
                    .untraced = true,
                    .ends_cycle = true,
                    .promoted = event->gc_slice_end.live};
    return true;
}

/* Reads to the end, or until `into` holds `limit` bytes of allocation. `into` may be null. */
static work_totals read_collections(log_reader *reader, recording *into, uint64_t limit) {
    run_analysis *analysis = analysis_new(reader, NULL);
    for (const log_event *event; (event = reader_next(reader));) {
        size_t count = into ? VECTOR_COUNT(&into->stints, stint) : 0;
        stint recorded;
        bool collected = into && read_stint(event, &recorded);
        if (collected &&
            (into->cut_short = count == MAX_STINTS || recorded.allocated > limit - into->allocated))
            break;
        process_info *process = analysis_add(analysis, event);
        if (process && event->type->code == RK_EVENT_schedule_block)
            process->user |= process->state == STATE_BLOCKED;
        if (!process || !collected)
            continue;
        recorded.pid = process->pid;
        recorded.order = (uint32_t)count;
        recorded.waited = process->user;
        *VECTOR_PUSH(&into->stints, stint) = recorded;
        into->allocated += recorded.allocated;
        process->user = false;
    }
    const run_summary *summary = analysis_summarize(analysis);
    work_totals totals = summary->totals;
    if (into)
        into->knows_waits = summary->kinds & RK_KIND_schedule;
    analysis_free(analysis);
    return totals;
}

static work_totals try_settings(const recording *recorded, rk_heap_options heap) {
    char path[32], *paths[] = {path};
    int fd = memfd_create("replay.rklog", MFD_CLOEXEC);
    if (fd < 0)
        fatal("cannot make a log for the replay: %s", strerror(errno));
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    perform(recorded->stints.items, VECTOR_COUNT(&recorded->stints, stint), heap, path);
    log_filter everything = {.to = INT64_MAX};
    log_reader *reader = reader_open(paths, 1, &everything);
    work_totals totals = read_collections(reader, NULL, 0);
    reader_close(reader);
    close(fd);
    return totals;
}

static void add_results(columns *table, const work_totals *totals) {
    add_cell(table, "%s", show_count(totals->minors).text);
    add_cell(table, "%s", show_count(totals->majors).text);
    add_cell(table, "%s", show_bytes((double)totals->copied).text);
    add_cell(table, "%s", show_duration((double)totals->time[STATE_COLLECTING]).text);
    add_cell(table, "%s", show_duration((double)totals->longest_pause).text);
    add_cell(table, "%s", show_bytes((double)totals->heap_peak).text);
}

static void put_caveats(output *out, const recording *recorded) {
    put_char(out, '\n');
    put_paragraph(
        out, "",
        "The replay has the recorded allocation and survival, as lists. It lacks the real "
        "terms' shapes, binaries, resources and pinning, and the effect on caches. Compare "
        "the rows with each other; the first two show how well the model fits, if the run "
        "had the default settings. A larger min_size also adds to the memory of each "
        "process, beyond what is kept.");
    if (!recorded->knows_waits)
        put_paragraph(out, "", "Without the schedule kind, it assumes that processes never wait.");
    if (recorded->cut_short)
        put_paragraph(out, "",
                      "Only the start of the log was used; see --limit, --from and --pid.");
}

static int run(const command_line *command) {
    uint64_t sizes[MAX_LISTED], ratios[MAX_LISTED];
    size_t size_count = command_numbers(command, "min-size", "0,256K,2M,16M", sizes);
    size_t ratio_count = command_numbers(command, "minors-per-major", "0", ratios);
    uint64_t limit = command_number(command, "limit", (uint64_t)2 << 30);

    recording recorded = {0};
    log_reader *reader = reader_open(command->operands, command->operand_count, &command->filter);
    work_totals original = read_collections(reader, &recorded, limit);
    reader_close(reader);
    size_t count = VECTOR_COUNT(&recorded.stints, stint);
    if (count == 0) {
        warning(
            "%s",
            recorded.cut_short
                ? "the first collection is past --limit"
                : "there is no collection to replay; record with ROOKERY_TELEMETRY=gc,schedule");
        return EXIT_FAILURE;
    }
    model_lifetimes(recorded.stints.items, count);

    columns table = {0};
    add_cell(&table, "(recorded)");
    add_cell(&table, "%s", "");
    add_results(&table, &original);
    for (size_t row = 0; row < size_count * ratio_count; row++) {
        rk_heap_options heap = {.min_size = sizes[row / ratio_count],
                                .minors_per_major = ratios[row % ratio_count]};
        progress_note("Replaying: %zu of %zu", row + 1, size_count * ratio_count);
        work_totals totals = try_settings(&recorded, heap);
        add_cell(&table, "%s", heap.min_size ? show_bytes((double)heap.min_size).text : "default");
        add_cell(&table, "%s", heap.minors_per_major ? show_count(heap.minors_per_major).text : "");
        add_results(&table, &totals);
    }
    progress_clear();

    output *out = output_open("-");
    put_format(out, "%s allocated before %s collections\n",
               show_bytes((double)recorded.allocated).text, show_count(count).text);
    put_columns(out, "Collections, by heap settings",
                (const char *[]){"<min_size", "minors_per_major", "minor", "major", "copied",
                                 "time", "longest", "most kept", NULL},
                &table);
    put_caveats(out, &recorded);
    output_close(out);
    rk__vector_free(&recorded.stints);
    return EXIT_SUCCESS;
}

const command_verb replay_verb = {
    .name = "replay",
    .operands = "LOG...",
    .summary = "Drives real heaps as the log did, and compares other heap settings",
    .details = "It models how much each process allocated between collections, how much of that\n"
               "survived once, twice and for good, and whether the process waited. It does not\n"
               "model the shapes of terms, binaries, resources, pinning, forced collections or\n"
               "caches. The log needs the gc kind, and should have schedule.\n",
    .example = "  rookery replay --pid parser --min-size 0,1M,8M rookery.rklog\n",
    .options = {{"min-size", "LIST", "values of heap.min_size to try; default 0,256K,2M,16M"},
                {"minors-per-major", "LIST", "values of heap.minors_per_major; default 0"},
                {"limit", "SIZE", "replay at most this much allocation; default 2G"}},
    .reads_logs = true,
    .run = run,
};
