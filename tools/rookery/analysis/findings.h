/* findings.h: what a summary says about why a program is slow or stuck, in plain words. */
#ifndef TOOL_ANALYSIS_FINDINGS_H
#define TOOL_ANALYSIS_FINDINGS_H

#include "analysis/analysis.h"
#include "log/operands.h"

typedef enum {
    SEVERITY_NOTE, /* about the log, or harmless */
    SEVERITY_WARNING,
    SEVERITY_SERIOUS
} finding_severity;

/* The text is printable, and holds users' labels: a page must still escape it. */
typedef struct {
    finding_severity severity;
    const char *topic; /* one word: "mailbox", "collection", "hog", "idle", ... */
    log_pid pid;       /* the process to look at, or zero */
    int64_t from, to;  /* the time to look at; both are negative if that is the whole run */
    char title[400];   /* what happened, with no full stop */
    char detail[1200]; /* the evidence, in sentences */
    char advice[400 + OPERANDS_SIZE]; /* what to try, in sentences; a command is in back quotes */
} finding;

enum {
    MAX_FINDINGS = 32
};

/* Fills in `findings`, the most serious first, and returns their number. */
size_t find_findings(const log_reader *reader, const run_summary *summary,
                     finding findings[MAX_FINDINGS]);

/* How a PE died, to follow its name: "was ended by signal 11 (Segmentation fault)". */
typedef struct {
    char text[96];
} death_text;

death_text describe_death(const log_reader *reader, const pe_death *death);

#endif
