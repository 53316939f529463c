/* The allocator, the slot table, the hash table and the count of cores. */
#include "support/harness.h"
#include "support/probes.h"

#include "memory/pages.h"
#include "memory/pool.h"
#include "memory/shard.h"
#include "memory/slots.h"
#include "memory/thread_cache.h"
#include "platform/cgroup.h"
#include "platform/cores.h"
#include "util/table.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static rk__thread this_thread;

TEST(objects_of_every_size_stay_apart_and_all_pages_come_back) {
    enum {
        HELD = 500
    };
    uint8_t *objects[HELD] = {0};
    size_t sizes[HELD];
    rk__thread_enter(&this_thread);
    for (int step = 0; step < 20000 + HELD; step++) {
        size_t at = step < 20000 ? random_below(HELD) : (size_t)step - 20000;
        if (objects[at]) {
            check(objects[at][0] == (uint8_t)at && objects[at][sizes[at] - 1] == (uint8_t)at);
            rk__pool_free(objects[at], sizes[at]);
        }
        if (step >= 20000)
            continue;
        sizes[at] = 1 + random_below((size_t)1 << random_below(step % 100 ? 17 : 23));
        check((objects[at] = rk__pool_alloc(sizes[at])) && (uintptr_t)objects[at] % 16 == 0);
        memset(objects[at], (int)at, sizes[at]);
    }
    rk__thread_leave();
    rk__pool_drain();
    check_int(rk__pages_in_use(), 0);
    check(rk__pages_any_warm());
    rk__pages_purge();
    check(!rk__pages_any_warm());
}

TEST(an_object_whose_size_is_a_power_of_two_is_found_from_inside) {
    for (size_t size = 64; size <= RK_PAGE; size *= 2) {
        char *first = rk__pool_alloc(size), *second = rk__pool_alloc(size);
        check(rk__allocation_of(first + size - 1) == first);
        check(rk__allocation_of(second + size / 2) == second);
    }
    check(rk__pool_alloc(SIZE_MAX) == NULL && rk__pool_alloc(SIZE_MAX / 8) == NULL);
}

static rk__slots slots;

TEST(an_id_is_not_reused_when_its_generations_run_out) {
    rk__thread_enter(&this_thread);
    rk__slots_init(&slots, 64, RK_SLOTS_MAX, RK_SLOTS_OF_TIMERS);
    uint64_t first, id;
    check_ok(rk__slots_take(&slots, &first));
    rk__slots_give(&slots, first);
    for (uint64_t generation = 2; generation <= RK_GENERATION_MAX; generation++) {
        check_ok(rk__slots_take(&slots, &id));
        check(id == first + generation - 1);
        rk__slots_give(&slots, id);
    }
    for (int i = 0; i < 1000; i++) {
        check_ok(rk__slots_take(&slots, &id));
        check(rk__slot_index(id) != rk__slot_index(first) && (id & RK_GENERATION_MAX) != 0);
    }
}

TEST(trimming_slots_keeps_their_generations) {
    rk__thread_enter(&this_thread);
    rk__slots_init(&slots, 256, 1000, RK_SLOTS_OF_TIMERS);
    uint64_t ids[1000], id;
    for (int i = 0; i < 1000; i++)
        check_ok(rk__slots_take(&slots, &ids[i]));
    check_status(rk__slots_take(&slots, &id), RK_LIMIT);
    for (int i = 0; i < 1000; i++)
        rk__slots_give(&slots, ids[i]);
    check(rk__slots_trim(&slots) && !rk__slots_trim(&slots));
    check_int(rk__slots_next(&slots, 0), RK_SLOTS_MAX);
    for (int i = 0; i < 1000; i++) {
        check_ok(rk__slots_take(&slots, &id));
        check(rk__slot_index(id) >= 1000 || id == ids[rk__slot_index(id)] + 1);
    }
}

TEST(slots_that_another_shard_has_freed_count_at_the_limit) {
    enum {
        LIMIT = 70000
    };
    static uint64_t ids[LIMIT];
    rk__thread_enter(&this_thread);
    rk__slots_init(&slots, 64, LIMIT, RK_SLOTS_OF_TIMERS);
    for (unsigned shard = 0; shard < 3; shard++) {
        rk__shard_choose(shard);
        for (size_t i = 0; i < LIMIT; i++)
            check_ok(rk__slots_take(&slots, &ids[i]));
        check_status(rk__slots_take(&slots, &(uint64_t){0}), RK_LIMIT);
        for (size_t i = 0; i < LIMIT; i++)
            rk__slots_give(&slots, ids[i]);
    }
}

TEST(objects_find_their_pages_whichever_shard_frees_them) {
    enum {
        COUNT = 20000
    };
    static void *objects[COUNT];
    rk__thread_enter(&this_thread);
    for (int round = 0; round < 4; round++) {
        for (size_t i = 0; i < COUNT; i++) {
            size_t size = i % 200 == 0 ? 3 * RK_PAGE : 48;
            if (random_below(50) == 0)
                rk__shard_choose((unsigned)random_below(2 * (uint64_t)RK_SHARDS));
            if (objects[i])
                rk__pool_free(objects[i], size);
            objects[i] = round < 3 ? rk__pool_alloc(size) : NULL;
        }
    }
    rk__thread_leave();
    rk__pool_drain();
    check_int(rk__pages_in_use(), 0);
}

TEST(a_table_agrees_with_an_array) {
    enum {
        KEYS = 3000
    };
    static uint64_t model[KEYS];
    rk__table table = {0};
    size_t count = 0;
    for (uint64_t step = 1; step <= 200000; step++) {
        uint64_t key = 1 + random_below(KEYS - 1);
        rk__entry *entry = rk__table_find(&table, key << 8);
        check_int(entry ? entry->value : 0, model[key]);
        bool growing = step / 25000 % 2 == 0;
        count -= entry != NULL;
        if (growing)
            rk__table_insert(&table, key << 8)->value = step;
        else if (entry)
            rk__table_remove(&table, entry);
        model[key] = growing ? step : 0;
        check_int(table.count, count += growing);
    }
    check_range(table.capacity, 4, 64);
}

static const char *put(const char *name, const char *text) {
    static char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", scratch_dir(), name);
    FILE *file = text ? fopen(path, "we") : NULL;
    check(text ? file && fputs(text, file) >= 0 && fclose(file) == 0 : mkdir(path, 0700) == 0);
    return path;
}

TEST(the_tightest_quota_above_a_group_counts) {
    put("a", NULL);
    put("a/b", NULL);
    put("a/b/cpu.max", "max 100000\n");
    check_int(rk__cgroup_cores(put("groups", "0::/a/b\n"), scratch_dir()), UINT_MAX);
    put("a/cpu.max", "250000 100000\n");
    check_int(rk__cgroup_cores(put("groups", "0::/a/b\n"), scratch_dir()), 3);

    put("cpu", NULL);
    put("cpu/cpu.cfs_quota_us", "50000\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    check_int(rk__cgroup_cores(put("groups", "3:cpuset:/\n"), scratch_dir()), UINT_MAX);
    check_int(rk__cgroup_cores(put("groups", "2:cpu,cpuacct:/gone\n"), scratch_dir()), 1);
}

TEST(the_tightest_memory_limit_above_a_group_counts) {
    put("a", NULL);
    put("a/b", NULL);
    put("a/b/memory.max", "max\n");
    check(rk__cgroup_memory(put("groups", "0::/a/b\n"), scratch_dir()) == SIZE_MAX);
    put("a/memory.max", "8589934592\n");
    check_int(rk__cgroup_memory(put("groups", "0::/a/b\n"), scratch_dir()), 8589934592);

    put("memory", NULL);
    put("memory/memory.limit_in_bytes", "1048576\n");
    check_int(rk__cgroup_memory(put("groups", "4:memory:/gone\n"), scratch_dir()), 1048576);
}

TEST(affinity_limits_the_cores) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    check(sched_setaffinity(0, sizeof one, &one) == 0);
    check_int(rk__available_cores(), 1);
}

/* Whether the kernel may make huge pages where `address` is: its mapping has no flag `nh`. */
static bool may_be_huge(const void *address) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    check(maps);
    char line[PATH_MAX + 128];
    bool inside = false;
    while (fgets(line, sizeof line, maps) && !(inside && strncmp(line, "VmFlags:", 8) == 0)) {
        char *end;
        uintptr_t low = strtoull(line, &end, 16);
        if (*end == '-')
            inside = low <= (uintptr_t)address && (uintptr_t)address < strtoull(end + 1, NULL, 16);
    }
    check(inside && fclose(maps) == 0);
    return !strstr(line, " nh");
}

static void need_huge_pages(void) {
    if (under_emulation() || access("/sys/kernel/mm/transparent_hugepage", F_OK) != 0)
        skip_test("there are no transparent huge pages");
}

TEST(the_kernel_may_not_refill_a_segment_that_was_trimmed) {
    enum {
        SEGMENTS = 8,
        COUNT = SEGMENTS * (RK_SEGMENT_PAGES - 1)
    };
    need_huge_pages();
    void *taken[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        check((taken[i] = rk__pages_alloc(RK_PAGE)));
        while (i > COUNT * 5 / 8 && rk__pages_stock()) { /* which is the janitor's job */
        }
    }
    check(!may_be_huge(taken[COUNT * 5 / 8 - 1])); /* a segment that was needed at once */
    check(!may_be_huge(taken[0]) && may_be_huge(taken[COUNT - 1]));
    rk__pages_free(taken[COUNT - 2], RK_PAGE);
    rk__pages_purge();
    check(!may_be_huge(taken[COUNT - 1]));
}

TEST(the_kernel_may_not_refill_slots_that_were_trimmed) {
    enum {
        RECORD = 256,
        COUNT = RK_CHUNK_SLOTS + 1024
    };
    static uint64_t ids[COUNT];
    need_huge_pages();
    rk__thread_enter(&this_thread);
    rk__slots_init(&slots, RECORD, RK_SLOTS_MAX, RK_SLOTS_OF_TIMERS);
    for (size_t i = 0; i < COUNT; i++)
        check_ok(rk__slots_take(&slots, &ids[i]));
    const void *last = rk__slot_at(&slots, rk__slot_index(ids[COUNT - 1]), RECORD);
    check(may_be_huge(last));
    for (size_t i = 0; i < COUNT; i++)
        rk__slots_give(&slots, ids[i]);
    rk__thread_leave();
    rk__slots_drain();
    while (rk__slots_trim(&slots)) {
    }
    check(!may_be_huge(last));
}
