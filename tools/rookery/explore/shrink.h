/* shrink.h: cutting the faults and choices of a failed run down to those that it needs. */
#ifndef TOOL_EXPLORE_SHRINK_H
#define TOOL_EXPLORE_SHRINK_H

#include "explore/trial.h"

/* An entry of a plan. */
typedef struct {
    char *text;
    char *remark; /* may be null */
    char kind[24];
    size_t count; /* 1; or for an entry that leaves its kind to the seed, the choices so made */
    bool is_left_to_seed;
} plan_entry;

typedef struct {
    rk__vector entries;    /* those that leave a kind to the seed come first */
    unsigned variation;    /* of the seed, for those kinds */
    size_t original_count; /* of choices */
    bool ran_out_of_time;
} shrunk_plan;

/* Whether two runs ended in the same way. */
bool fails_alike(const trial *a, const trial *b);

/* Shrinks for about `budget`. False if the failure does not come again. No trial is running. */
bool shrink(const trial_setup *setup, const trial *failed, int64_t budget, shrunk_plan *result);

/* The plan as ROOKERY_SEED_PLAN takes them, for free(). */
char *plan_text(const shrunk_plan *plan);

void plan_free(rk__vector *entries);

#endif
