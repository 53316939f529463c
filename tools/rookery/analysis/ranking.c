/* ranking.c: keeps the few processes that stand out, of any number that are offered.
 *
 * Offers pile up and are pruned in bulk. Each pruning raises the bar, so most later offers cost
 * only a few comparisons.
 */
#include "analysis/ranking.h"

#include <stdlib.h>

enum {
    PRUNE_AT = 2 * MEASURES * LEADERS
};

typedef struct {
    uint64_t by[MEASURES];
} scores;

typedef struct {
    uint64_t score;
    size_t index;
} place;

static scores scores_of(const work_totals *t) {
    return (scores){{(uint64_t)busy_time(t), t->sent + t->received, t->queue_peak,
                     (uint64_t)t->longest_run, (uint64_t)t->longest_pause, t->heap_peak,
                     t->stack_stalls, (uint64_t)t->longest_wait}};
}

int compare_totals(const work_totals *a, const work_totals *b) {
    scores first = scores_of(a), second = scores_of(b);
    int order = RK_ORDER_OF(second.by[0], first.by[0]);
    return order ? order : RK_ORDER_OF(second.by[1], first.by[1]);
}

static int compare_processes(const void *a, const void *b) {
    const process_info *first = a, *second = b;
    int order = compare_totals(&first->totals, &second->totals);
    return order ? order : RK_ORDER_OF(first->pid, second->pid);
}

static int compare_places(const void *a, const void *b) {
    const place *first = a, *second = b;
    int order = RK_ORDER_OF(second->score, first->score);
    return order ? order : RK_ORDER_OF(first->index, second->index);
}

static void prune(process_ranking *ranking) {
    process_info *kept = ranking->kept.items;
    size_t count = VECTOR_COUNT(&ranking->kept, process_info);
    if (count <= LEADERS)
        return;
    place *places = allocate(count * sizeof *places);
    bool *leads = allocate(count);
    for (size_t measure = 0; measure < MEASURES; measure++) {
        for (size_t i = 0; i < count; i++)
            places[i] = (place){scores_of(&kept[i].totals).by[measure], i};
        qsort(places, count, sizeof *places, compare_places);
        for (size_t i = 0; i < LEADERS; i++)
            leads[places[i].index] = true;
        ranking->to_beat[measure] = places[LEADERS - 1].score;
    }
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        if (leads[i])
            kept[left++] = kept[i];
    ranking->kept.used = left * sizeof *kept;
    ranking->pruned = true;
    free(leads);
    free(places);
}

void ranking_offer(process_ranking *ranking, const process_info *process) {
    scores offered = scores_of(&process->totals);
    bool stands_out = !ranking->pruned;
    for (size_t measure = 0; measure < MEASURES; measure++)
        stands_out |= offered.by[measure] > ranking->to_beat[measure];
    if (!stands_out)
        return;
    *VECTOR_PUSH(&ranking->kept, process_info) = *process;
    if (VECTOR_COUNT(&ranking->kept, process_info) >= PRUNE_AT)
        prune(ranking);
}

void ranking_settle(process_ranking *ranking) {
    prune(ranking);
    VECTOR_SORT(&ranking->kept, process_info, compare_processes);
}
