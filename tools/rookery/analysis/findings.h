/* findings.h: what a summary says about why a program is slow, in plain words. */
#ifndef TOOL_ANALYSIS_FINDINGS_H
#define TOOL_ANALYSIS_FINDINGS_H

#include "analysis/analysis.h"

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
    char title[400];   /* what happened, with no full stop */
    char detail[400];  /* the evidence, in sentences */
    char advice[400];  /* what to try, in sentences */
} finding;

enum {
    MAX_FINDINGS = 24
};

/* Fills in `findings`, the most serious first, and returns their number. */
size_t find_findings(const log_reader *reader, const run_summary *summary,
                     finding findings[MAX_FINDINGS]);

#endif
