/* ranking.h: keeps the few processes that stand out, of any number that are offered. */
#ifndef TOOL_ANALYSIS_RANKING_H
#define TOOL_ANALYSIS_RANKING_H

#include "analysis/analysis.h"
#include "support.h"

enum {
    MEASURES = 8
};

/* Zeroed, it is empty. */
typedef struct {
    rk__vector kept;            /* of process_info */
    uint64_t to_beat[MEASURES]; /* by each measure, once it has LEADERS */
    bool pruned;
} process_ranking;

void ranking_offer(process_ranking *ranking, const process_info *process);

/* Leaves only the leaders in `kept`, the busiest first. */
void ranking_settle(process_ranking *ranking);

/* Orders by busy time, then by messages, for qsort: the busiest first. */
int compare_totals(const work_totals *a, const work_totals *b);

#endif
