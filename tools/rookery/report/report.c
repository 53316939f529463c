/* report.c: the verb `report`, which writes one self-contained page about a run. */
#include "command.h"
#include "report/page.h"

#include <stdlib.h>

enum {
    DEFAULT_PROCESSES = 100,
    MAX_PROCESSES = 1000,
    DEFAULT_DETAIL = 160 * 1024,
    MIN_DETAIL = 1024,
    MAX_DETAIL = 8 * 1024 * 1024
};

static size_t bounded_option(const command_line *command, const char *name, size_t otherwise,
                             size_t least, size_t most) {
    uint64_t value = command_number(command, name, otherwise);
    if (value < least || value > most)
        usage_error(command, "--%s must be from %zu to %zu", name, least, most);
    return value;
}

static int run_report(const command_line *command) {
    size_t processes = bounded_option(command, "processes", DEFAULT_PROCESSES, 0, MAX_PROCESSES);
    size_t detail = bounded_option(command, "detail", DEFAULT_DETAIL, MIN_DETAIL, MAX_DETAIL);
    log_reader *reader = reader_open(command->operands, command->operand_count, &command->filter);
    output *out = output_open(command->output);
    run_timeline timeline;
    timeline_init(&timeline, reader, processes, detail);
    timeline_gather(&timeline);
    write_page(&timeline, out);
    output_close(out);
    timeline_free(&timeline);
    reader_close(reader);
    return EXIT_SUCCESS;
}

const command_verb report_verb = {
    .name = "report",
    .operands = "LOG... OUT.html",
    .summary = "Writes a page with findings, a timeline, messages, heaps and pauses",
    .details = "The page needs no network. However long the log is, it takes a few megabytes:\n"
               "busy stretches are merged, and processes are summed by label. For every\n"
               "event of one stretch, make another report with --from and --to.\n",
    .example = "  ROOKERY_TELEMETRY=all ./program\n"
               "  rookery report rookery.rklog report.html\n",
    .options = {{"processes", "N", "how many processes get rows of their own; default 100"},
                {"detail", "N", "how many pieces the timeline may have; default 160K"}},
    .reads_logs = true,
    .writes_output = true,
    .run = run_report,
};
