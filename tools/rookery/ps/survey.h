/* survey.h: the snapshots of all the PEs of a running program, and the ways to show them. */
#ifndef TOOL_PS_SURVEY_H
#define TOOL_PS_SURVEY_H

#include "inspect/findings.h"
#include "live/program.h"
#include "output.h"
#include "symbols.h"

typedef struct {
    int32_t number;
    live_pe *direct;       /* null unless it is on this machine */
    char error[200];       /* why it has no snapshot; or empty */
    rk__snapshot snapshot; /* while it is being taken */
    symbols *symbols;      /* null until they are needed */
} surveyed_pe;

/* Open the program, set `limit`, and zero the rest. */
typedef struct {
    live_program program;
    size_t limit; /* of the lines of one list */

    size_t count, room;
    surveyed_pe *pes;        /* in order */
    rk__snapshot *snapshots; /* one for each; empty if that has an error */
    rk__findings found;

    rk__table places;  /* from each PE, plus one, to its place in `pes`, plus one */
    rk__table modules; /* see frames.c */
    live_pe *relay, relay_pe;
} survey;

/* Asks only the PE `only`; or every PE, if that is negative. */
void survey_take(survey *all, const rk__snapshot_request *request, int64_t only);
void survey_free(survey *all);

void say_pe(rk__words *words, const surveyed_pe *pe);

/* Adds a sentence about the next PE that is left out, if there is one. `*cursor` starts at zero. */
bool survey_gap(const survey *all, size_t *cursor, rk__words *words);

/* frames.c */

/* Null if the command cannot name the frame. `snapshot` is one of the survey's. */
const symbol *survey_symbol(survey *all, const rk__snapshot *snapshot,
                            const rk__snapshot_group *group, size_t frame);
void survey_forget_modules(survey *all);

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
