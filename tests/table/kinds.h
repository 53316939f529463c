/* kinds.h: tests that run once for each kind of table. */
#ifndef TESTS_TABLE_KINDS_H
#define TESTS_TABLE_KINDS_H

#include "support/harness.h"
#include "support/probes.h"

#define KINDS_TEST_BY(TEST_MACRO, name)                                                            \
    static void name(rk_proc *self, rk_term table, bool ordered);                                  \
    TEST_MACRO(name##_hashed) {                                                                    \
        name(self, rk_table_new(self, NULL), false);                                               \
    }                                                                                              \
    TEST_MACRO(name##_ordered) {                                                                   \
        name(self, rk_table_new(self, &(rk_table_options){.ordered = true}), true);                \
    }                                                                                              \
    static void name(rk_proc *self, rk_term table, bool ordered)

/* The body gets an empty `table`, and whether that is `ordered`. */
#define KINDS_TEST(name) KINDS_TEST_BY(PROCESS_TEST, name)
#define STRESSED_KINDS_TEST(name) KINDS_TEST_BY(STRESSED_TEST, name)

static inline size_t memory_of(rk_proc *self, rk_term table) {
    rk_table_stats stats;
    check_ok(rk_table_info(self, table, &stats));
    return stats.memory;
}

static inline void put_numbers(rk_proc *self, rk_term table, long from, long to) {
    for (long key = from; key < to; key++)
        rk_table_put(self, table, rk_int(self, key), rk_int(self, key));
}

static inline void put_until(rk_proc *self, rk_term table, rk_term key, rk_term value,
                             rk_time expiry) {
    check_ok(rk_table_try_put(self, table, key, value, &(rk_table_put_options){.expiry = expiry}));
}

/* Runs `fn(arg)` in a process, whose heap then holds nothing more. */
static inline void run_apart(rk_proc *self, rk_proc_fn *fn, rk_term arg) {
    check_term(self, exit_reason_of(self, fn, arg), "normal");
}

#endif
