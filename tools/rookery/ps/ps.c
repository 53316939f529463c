/* ps.c: the verb that shows what a running program's processes are doing. */
#include "ps/ps.h"

#include "columns.h"
#include "command.h"
#include "heap/word.h"
#include "memory/slots.h"
#include "ps/survey.h"
#include "support.h"
#include "text.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    USUAL_LIMIT = 25,
    USUAL_DETAILS = 10
};

static int list_programs(const command_line *command) {
    static const char *const headings[] = {"Process", "PEs", "<Name", NULL};
    if (command_option(command, "json") || command_option(command, "tree") ||
        command_option(command, "all"))
        usage_error(command, "name the program by its process id");
    rk__vector entries = {0};
    columns table = {0};
    live_list(&entries);
    RK_FOR_EACH_IN(live_entry, entry, &entries) {
        char *name = text_clean(entry->name, strlen(entry->name), true);
        add_cell(&table, "%d", entry->os_pid);
        add_cell(&table, "%zu", entry->pes);
        add_cell(&table, "%s", name);
        free(name);
    }
    output *out = output_open("-");
    put_columns(out, "Programs; `rookery ps PROCESS` looks inside one", headings, &table);
    if (entries.used == 0)
        put_text(out, "No Rookery program is running.\n");
    output_close(out);
    rk__vector_free(&entries);
    return EXIT_SUCCESS;
}

static void put_overview(output *out, survey *all) {
    put_summary(out, all);
    put_findings(out, all);
    put_groups(out, all);
}

static void show_program(output *out, survey *all, const command_line *command) {
    bool tree = command_option(command, "tree"), every = command_option(command, "all");
    rk__snapshot_request request = {.flags = RK_SNAPSHOT_USUAL};
    request.flags |= (tree ? RK_SNAPSHOT_TREE : 0U) | (every ? RK_SNAPSHOT_EVERY_ROW : 0U);
    survey_take(all, &request, -1);
    if (command_option(command, "json")) {
        put_survey_json(out, all, NULL);
        return;
    }
    put_summary(out, all);
    put_findings(out, all);
    if (tree)
        put_tree(out, all);
    if (every)
        put_rows(out, all);
    if (!tree && !every) {
        put_groups(out, all);
        put_tables(out, all);
    }
}

/* Reads "<0.12.1>", with or without its brackets. Zeroed if `text` is no pid. */
static rk__global_pid parse_pid(const char *text) {
    const uint64_t limits[] = {INT32_MAX, RK_SLOTS_MAX - 1, RK_GENERATION_MAX};
    uint64_t parts[RK_COUNT_OF(limits)];
    bool bracketed = *text == '<';
    text += bracketed;
    for (size_t i = 0; i < RK_COUNT_OF(parts); i++) {
        char *end;
        if ((i > 0 && *text++ != '.') || !isdigit((unsigned char)*text) ||
            (parts[i] = strtoull(text, &end, 10)) > limits[i])
            return (rk__global_pid){0};
        text = end;
    }
    rk_term pid = rk__immediate(RK_IMM_PID, parts[1] << RK_GENERATION_BITS | parts[2]);
    return strcmp(text, bracketed ? ">" : "") == 0 ? (rk__global_pid){pid.bits, (int64_t)parts[0]}
                                                   : (rk__global_pid){0};
}

/* A name may be registered on several PEs. Of those that share a label, each PE gives one.
 * Returns whether there is any. */
static bool show_process(output *out, survey *all, const command_line *command, const char *which) {
    rk__global_pid pid = parse_pid(which);
    size_t most = command_option(command, "limit") ? all->limit : USUAL_DETAILS;
    rk__snapshot_request request = {RK_SNAPSHOT_BACKTRACES | RK_SNAPSHOT_BY_LABEL,
                                    (uint32_t)rk__min(most, UINT32_MAX), pid.bits};
    if (!pid.bits && (!*which || !memccpy(request.name, which, '\0', sizeof request.name)))
        usage_error(command, "a process is named by its pid, its registered name or its label");
    survey_take(all, &request, pid.bits ? pid.pe : -1);
    rk__vector processes = {0};
    uint64_t others = 0;
    for (const rk__snapshot *from = all->snapshots; from < all->snapshots + all->count; from++) {
        if (from->groups.used > 0 && from->rows.used > 0)
            *VECTOR_PUSH(&processes, rk__member) = (rk__member){from, from->rows.items};
        others += from->totals.processes - (from->totals.processes > 0);
    }
    rk__words gap = {0};
    for (size_t cursor = 0; survey_gap(all, &cursor, &gap); gap.length = 0)
        warning("%s", gap.text);
    if (processes.used == 0) {
        warning("the program has no process %s%s", pid.bits ? "" : "with the name or label ",
                which);
        return false;
    }
    if (others > 0)
        warning("that label is shared with %" PRIu64 " more; --all lists their pids", others);
    if (command_option(command, "json"))
        put_survey_json(out, all, &processes);
    else
        RK_FOR_EACH_IN(rk__member, process, &processes)
            put_process(out, all, *process);
    rk__vector_free(&processes);
    return true;
}

static int run(const command_line *command) {
    survey all = {.limit = command_number(command, "limit", USUAL_LIMIT)};
    bool is_of_many = command_option(command, "tree") || command_option(command, "all");
    if (command->operand_count > (is_of_many ? 1U : 2U))
        usage_error(command, "ps takes a PID, and then one PROCESS unless it has --tree or --all");
    if (all.limit == 0)
        usage_error(command, "--limit is above 0");
    if (command->operand_count == 0)
        return list_programs(command);
    live_open(&all.program, command->operands[0]);
    output *out = output_open("-");
    bool is_shown = true;
    if (command->operand_count == 2)
        is_shown = show_process(out, &all, command, command->operands[1]);
    else
        show_program(out, &all, command);
    output_close(out);
    survey_free(&all);
    return is_shown ? EXIT_SUCCESS : EXIT_FAILURE;
}

void describe_hang(pid_t os_pid, FILE *file) {
    char error[400];
    survey all = {.limit = USUAL_LIMIT};
    if (!live_try_open(&all.program, os_pid, error, sizeof error)) {
        (void)fprintf(file, "rookery: %s\n", error);
        return;
    }
    survey_take(&all, &(rk__snapshot_request){.flags = RK_SNAPSHOT_USUAL}, -1);
    (void)fflush(file);
    output *out = output_onto(fileno(file));
    put_overview(out, &all);
    output_close(out);
    survey_free(&all);
}

const command_verb ps_verb = {
    .name = "ps",
    .operands = "[PID [PROCESS]]",
    .summary = "Shows what is stuck in a running program, where, and why",
    .details = "PID is the id of any OS process of the program, which needs no settings. Without\n"
               "it, the programs are listed. PROCESS is a pid, such as 0.12.1, a registered\n"
               "name or a label: that process is shown in detail.\n",
    .example = "  rookery ps 4711\n"
               "  rookery ps 4711 ledger\n",
    .options = {{"tree", NULL, "show the supervision tree"},
                {"all", NULL, "show one line for every process"},
                {"limit", "N", "the most items of each list; default 25, and 10 for one process"},
                {"json", NULL, "write one JSON object, with no limit"}},
    .no_filters = true,
    .run = run,
};
