/* survey.h: the snapshots of all the PEs of a running program, and the ways to show them. */
#ifndef TOOL_PS_SURVEY_H
#define TOOL_PS_SURVEY_H

#include "inspect/findings.h"
#include "live/program.h"
#include "output.h"
#include "symbols.h"

typedef struct {
    live_program program;
    rk__snapshot *snapshots; /* one for each of the program's PEs; empty if that has an error */
    symbols **symbols;       /* likewise; null until it is needed */
    rk__findings found;
    size_t limit; /* of the lines of one list */
} survey;

/* For a survey whose program is open. With one process in `request`, only the PE `pe` is asked for
 * it; or every PE, if that is negative. */
void survey_take(survey *all, const rk__snapshot_request *request, int64_t pe);
void survey_free(survey *all);

/* The place of a frame of the PE `pe`. Null if the command cannot name it. */
const symbol *survey_symbol(survey *all, int64_t pe, uint64_t address);

/* Adds a sentence about the PEs that are missing, if the `index`th such exists. */
bool survey_gap(const survey *all, size_t index, rk__words *words);

/* print.c */

/* Writes a line that may hold any bytes, and empties `words`. */
void put_line(output *out, size_t indent, rk__words *words);
void put_summary(output *out, const survey *all);
void put_findings(output *out, const survey *all);
void put_process(output *out, survey *all, rk__member process);
void put_rows(output *out, const survey *all);
void put_tables(output *out, const survey *all);

/* backtrace.c */

void put_backtrace(output *out, survey *all, const rk__snapshot *snapshot,
                   const rk__snapshot_group *group);

/* A hash of what put_backtrace writes. */
uint64_t hash_backtrace(survey *all, const rk__snapshot *snapshot, const rk__snapshot_group *group);

/* groups.c, tree.c */

void put_groups(output *out, survey *all);
void put_tree(output *out, const survey *all);

/* json.c: of the program; or, unless `processes` is null, of those rk__members. */
void put_survey_json(output *out, survey *all, const rk__vector *processes);

#endif
