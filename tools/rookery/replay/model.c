/* model.c: infers lifetimes from what survived each collection.
 *
 * What survived one collection and was promoted by the next is lasting, and the other survivors
 * were merely recent. Only a major collection shows how much lasting data has died; those deaths
 * are spread evenly over the time since the one before. An untraced collection shows nothing, so
 * its stint takes after what the next incremental minor collection found.
 */
#include "replay/model.h"

#include "support.h"

#include <stdlib.h>

static int compare_stints(const void *a, const void *b) {
    const stint *first = a, *second = b;
    if (first->pid != second->pid)
        return first->pid < second->pid ? -1 : 1;
    return RK_ORDER_OF(first->order, second->order);
}

size_t stints_of_process(const stint *first, const stint *end) {
    const stint *next = first;
    while (next < end && next->pid == first->pid)
        next++;
    return (size_t)(next - first);
}

static void split_survivors(stint *stints, size_t count) {
    double lasting_share = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t survived = rk__min(stints[i].survived, stints[i].allocated);
        /* A major collection's promotions include the whole old generation. */
        if (survived > 0 && i + 1 < count && !stints[i + 1].major && !stints[i + 1].untraced)
            lasting_share = (double)rk__min(stints[i + 1].promoted, survived) / (double)survived;
        stints[i].lasting = rk__min(survived, nearest_count(lasting_share * (double)survived));
        stints[i].window = survived - stints[i].lasting;
    }
}

/* If nearly all that was promoted survived its cycle, the data is lasting. If little did, the
 * survivors were merely the most recent. In between, they are divided in the same proportion. */
static void split_untraced(stint *stints, size_t count) {
    double share = 1, window = 0;
    for (size_t from = 0, to; from < count; from = to + 1) {
        double promoted = 0;
        for (to = from; to + 1 < count && !stints[to].ends_cycle; to++)
            promoted += stints[to].major ? 0 : (double)stints[to].promoted;
        if (stints[to].ends_cycle && !stints[to].major && promoted > 0) {
            double live = (double)stints[to].promoted;
            share = live < promoted ? live / promoted : 1;
            window = (1 - share) * share * promoted;
        }
        for (size_t i = from; i <= to; i++) {
            if (stints[i].untraced) {
                stints[i].lasting = nearest_count(share * share * (double)stints[i].allocated);
                stints[i].window = nearest_count(window);
            }
        }
    }
}

static void spread_deaths(stint *stints, size_t count) {
    double held = 0, growth = 1; /* for each lasting byte */
    for (size_t from = 0, to; from < count; from = to + 1) {
        double inflow = (double)stints[from].lasting;
        for (to = from; to + 1 < count && !stints[to].major;)
            inflow += (double)stints[++to].lasting;
        if (stints[to].major && inflow > 0) {
            double live = (double)stints[to].promoted + (double)stints[to].lasting;
            growth = live < held + inflow ? (live - held) / inflow : 1;
        } else if (growth < 0) {
            growth = 0;
        }
        for (size_t i = from; i <= to; i++) {
            held += growth * (double)stints[i].lasting;
            stints[i].held = nearest_count(held);
        }
    }
}

/* What is never given up again is taken to be the same data throughout. */
static void find_permanent(stint *stints, size_t count) {
    uint64_t least = UINT64_MAX;
    for (size_t i = count; i-- > 0;)
        stints[i].permanent = least = rk__min(least, stints[i].held);
}

/* However little is held on balance, lasting data lives through two collections. */
static void allow_for_promotion(stint *stints, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t young = stints[i].lasting + (i > 0 ? stints[i - 1].lasting : 0);
        stints[i].held = rk__max(stints[i].held, stints[i].permanent + young);
    }
}

void model_lifetimes(stint *stints, size_t count) {
    qsort(stints, count, sizeof *stints, compare_stints);
    for (size_t first = 0, own; first < count; first += own) {
        own = stints_of_process(stints + first, stints + count);
        split_survivors(stints + first, own);
        split_untraced(stints + first, own);
        spread_deaths(stints + first, own);
        find_permanent(stints + first, own);
        allow_for_promotion(stints + first, own);
    }
}
