/* timeline.h: one pass over the events, which fills in the tracks of rows and their traffic. */
#ifndef TOOL_REPORT_TIMELINE_H
#define TOOL_REPORT_TIMELINE_H

#include "report/traffic.h"

enum {
    MOST_FAULTS = 2000
};

/* Something that a simulated run did to a host, or to its link to another. */
typedef struct {
    log_string fault, host, peer;
    int64_t time, duration;
    const page_row *row;
} simulated_fault;

typedef struct {
    log_reader *reader;
    row_set rows;
    message_traffic traffic;
    message_traffic frames; /* all that PEs sent each other, streams and spawns too */
    rk__table span_names;   /* the log_strings that tag spans */
    rk__vector faults;      /* of simulated_fault: the first MOST_FAULTS */
    uint64_t fault_count;
    rk__vector marked; /* of page_row *: for each of the summary's records, then its deaths */
    const run_summary *summary; /* once gathered */
    bool surveyed;              /* rows went to the busiest, and not to the first */

    run_analysis *analysis;
    int64_t now;
    rk__vector touched; /* of log_pid: those that the current event may have changed */
} run_timeline;

/* `segments` bounds the size of the page. The timeline must not move. */
void timeline_init(run_timeline *timeline, log_reader *reader, size_t process_rows,
                   size_t segments);

/* Reads the logs to their end. Files are read twice: first to learn who deserves a row. */
void timeline_gather(run_timeline *timeline);

void timeline_free(run_timeline *timeline);

#endif
