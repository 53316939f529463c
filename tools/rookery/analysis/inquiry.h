/* inquiry.h: what the rules for findings share. */
#ifndef TOOL_ANALYSIS_INQUIRY_H
#define TOOL_ANALYSIS_INQUIRY_H

#include "analysis/findings.h"
#include "text.h"

#include <stdio.h>

#define MS 1000000
#define WRITE(array, ...) (void)snprintf(array, sizeof(array), __VA_ARGS__)

enum {
    MOST_PER_RULE = 3
};

typedef struct {
    const log_reader *reader;
    const run_summary *summary;
    const char *logs; /* for the commands that are advised */
    double duration;
    bool is_stuck; /* a finding says why work is not being done */
    finding *findings;
    size_t count;
    finding overflow;
} inquiry;

typedef struct {
    char text[256 + sizeof(shown)];
} short_name;

short_name name_of_label(const inquiry *in, log_string label);
short_name name_of_pid(const inquiry *in, log_pid pid, log_string label);

static inline short_name name_of(const inquiry *in, const process_info *process) {
    return name_of_pid(in, process->pid, process->label);
}

finding *add_finding(inquiry *in, finding_severity severity, const char *topic, log_pid pid);

/* Points a finding at the `length` ns up to `end`. */
void place_finding(finding *placed, int64_t end, int64_t length);

typedef uint64_t measure_fn(const work_totals *totals);
typedef void report_fn(inquiry *in, const process_info *process, size_t alike);

/* Reports the processes that measure at least `least`: the worst of each label, for a few labels.
 * `alike` counts the other leaders with that label that are past the mark too. */
void report_worst(inquiry *in, measure_fn *measure, uint64_t least, report_fn *report);

/* A sentence about those others, after a space; or nothing. */
short_name others(size_t alike);

/* faults.c: what has failed, or is stuck. */

void judge_faults(inquiry *in);

/* Reports the processes that have waited at least `least` ns for another. */
void judge_waits(inquiry *in, uint64_t least);

#endif
