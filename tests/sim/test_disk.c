/* The simulated disk: like a real one while the power is on, and what a crash leaves of it. */
#include "sim/stage.h"

#include <sys/stat.h>
#include <unistd.h>

static rk_term content_of(rk_proc *self, const char *path) {
    rk_term data;
    return rk_file_read_all(self, path, &data) == RK_OK ? data : rk_reason(self);
}

static void exit_with_content(rk_proc *self, rk_term path) {
    rk_exit(self, content_of(self, rk_c_string(self, path)));
}

static rk_term content_on(rk_proc *self, const char *host, const char *path) {
    return run_on(self, host, exit_with_content, rk_text(self, path));
}

static rk_term open_file(rk_proc *self, const char *path, unsigned flags) {
    rk_term file;
    check_ok(rk_file_open(self, path, flags, &file));
    return file;
}

/* Random calls, with what each gave */

static rk_term call_on_file(rk_proc *self, uint64_t *random, rk_term file, rk_term data) {
    uint64_t offset = random_next(random) % 12000, size = 0;
    rk_term read = RK_NIL;
    rk_status status;
    switch (random_next(random) % 8) {
    case 0:
        status = rk_file_read(self, file, offset, &read);
        break;
    case 1:
        status = rk_file_read_at(self, file, offset, rk_binary_size(data), &read);
        break;
    case 2:
        status = rk_file_write_at(self, file, offset, data);
        break;
    case 3:
        status = rk_file_truncate(self, file, offset);
        break;
    case 4:
        status = rk_file_size(self, file, &size);
        break;
    default:
        status = rk_file_write(self, file, data);
    }
    return rk_make(self, "{%, %, %}", outcome(self, status), rk_hash(read), size);
}

static rk_term random_call(rk_proc *self, uint64_t *random, rk_term *files) {
    static const char *const paths[] = {"a", "./b", "data/a", "data/../data//c"};
    const char *path = paths[random_next(random) % 4], *other = paths[random_next(random) % 4];
    rk_term *file = &files[random_next(random) % 3];
    rk_term data = pattern_of(self, random_next(random) % 6000, *random);
    unsigned flags = random_next(random) % 64;
    switch (random_next(random) % 12) {
    case 0:
        return outcome(self, rk_file_write_all(self, path, data));
    case 1:
        return outcome(self, rk_file_append_all(self, path, data));
    case 2:
        return outcome(self, rk_file_rename(self, path, other));
    case 3:
        return outcome(self, rk_file_remove(self, path));
    case 4:
        return rk_uint(self, rk_hash(content_of(self, path)));
    case 5:
        flags |= flags & (RK_FILE_WRITE | RK_FILE_APPEND) ? 0 : RK_FILE_WRITE;
        return outcome(self, rk_file_open(self, path, flags, file));
    default:
        return rk_is_none(*file) ? RK_NIL : call_on_file(self, random, *file, data);
    }
}

static void make_random_calls(rk_proc *self, rk_term seed) {
    uint64_t random = rk_uint_value(seed);
    rk_term files[3] = {0};
    rk_items seen = {0};
    check_ok(rk_file_write_all(self, "data/first", RK_NIL));
    for (int i = 0; i < 3000; i++)
        rk_items_add(self, &seen, random_call(self, &random, files));
    const rk_term ends[] = {content_of(self, "data"),
                            outcome(self, rk_file_write_all(self, "data", RK_NIL)),
                            outcome(self, rk_file_write_all(self, "data/first/x", RK_NIL)),
                            outcome(self, rk_file_rename(self, "data/first", "data")),
                            outcome(self, rk_file_remove(self, "data")),
                            outcome(self, rk_file_rename(self, "data", "data/inside")),
                            outcome(self, rk_file_rename(self, "data", "moved")),
                            content_of(self, "data/first"),
                            content_of(self, "moved/first")};
    rk_items_add(self, &seen, rk_tuple(self, sizeof ends / sizeof *ends, ends));
    rk_exit(self, rk_items_list(self, &seen));
}

SEEDED_TEST(random_calls_give_what_they_do_on_a_real_disk, 1) {
    check(chdir(scratch_dir()) == 0 && mkdir("data", 0700) == 0);
    start_idle(self, "a", NULL);
    rk_term seed = rk_uint(self, random_bits());
    rk_term simulated = run_on(self, "a", make_random_calls, seed);
    check_int(access("data/first", F_OK), -1);
    rk_term real = exit_reason_of(self, make_random_calls, seed);
    for (rk_term expected, found; rk_list_next(&real, &expected);) {
        check(rk_list_next(&simulated, &found));
        check_equal(self, found, expected);
    }
}

/* Crashes */

static void write_in_stages(rk_proc *self, rk_term arg) {
    rk_term log = open_file(self, "data/log", RK_FILE_APPEND | RK_FILE_CREATE);
    check_ok(rk_file_write(self, log, rk_text(self, "synced")));
    check_ok(rk_file_sync(self, log));
    check_ok(rk_file_replace(self, "data/old", rk_text(self, "moves")));
    rk_term nameless = open_file(self, "other/nameless", RK_FILE_WRITE | RK_FILE_CREATE);
    check_ok(rk_file_write(self, nameless, rk_text(self, "whole")));
    check_ok(rk_file_sync(self, nameless));
    check_ok(rk_file_write(self, log, pattern_of(self, 2000, 1)));
    check_ok(rk_file_rename(self, "data/old", "data/new"));
}

enum {
    LOST = 1,
    KEPT = 2,
    TORN = 4,
    HOLED = 8,
    RENAMED = 16,
    NOT_RENAMED = 32,
    NAMED = 64,
    NAMELESS = 128
};

static unsigned fates;

static void crash_after_writing(rk_proc *self) {
    start_idle(self, "a", NULL);
    start_idle(self, "b", NULL);
    check_term(self, run_on(self, "a", write_in_stages, RK_NIL), "normal");
    check_term(self, content_on(self, "b", "data/log"), "enoent");
    rk_sim_restart(self, "a");

    rk_term tail, written = pattern_of(self, 2000, 1);
    check(rk_match(self, content_on(self, "a", "/data/log"), "<<\"synced\", %/binary>>", &tail));
    size_t size = rk_binary_size(tail);
    bool is_prefix = rk_equal(tail, rk_binary_slice(self, written, 0, size));
    fates |= size == 0 ? LOST : !is_prefix ? HOLED : size == 2000 ? KEPT : TORN;

    rk_term both =
        rk_tuple2(self, content_on(self, "a", "data/old"), content_on(self, "a", "data/new"));
    bool is_renamed = rk_match(self, both, "{enoent, <<\"moves\">>}");
    check(is_renamed || rk_match(self, both, "{<<\"moves\">>, enoent}"));
    rk_term nameless = content_on(self, "a", "other/nameless");
    check(rk_match(self, nameless, "enoent") || rk_match(self, nameless, "<<\"whole\">>"));
    fates |= (is_renamed ? RENAMED : NOT_RENAMED) | (rk_is_binary(nameless) ? NAMED : NAMELESS);
}

TEST(a_crash_keeps_what_was_synced_and_does_anything_with_the_rest) {
    for_each_seed(crash_after_writing, 40);
    check_int(fates, 255);
}

SEEDED_TEST(the_kernel_writes_everything_out_in_half_a_minute, 5) {
    start_idle(self, "a", NULL);
    run_on(self, "a", write_in_stages, RK_NIL);
    rk_sleep(self, RK_SECONDS(31));
    rk_sim_restart(self, "a");
    check_int(rk_binary_size(content_on(self, "a", "data/log")), 2006);
    check_term(self, content_on(self, "a", "data/new"), "<<\"moves\">>");
}

static uint64_t sure_version, boots;

/* Version N is N, and then 3,000 bytes that follow from N. */
static void replace_for_ever(rk_proc *self, rk_term arg) {
    uint64_t version = 0;
    rk_term found = content_of(self, "state/file"), rest;
    boots++;
    if (rk_match(self, found, "<<%:64, %/binary>>", &version, &rest))
        check_equal(self, rest, pattern_of(self, 3000, version));
    else if (rk_match(self, found, "eio"))
        return;
    else
        check_term(self, found, "enoent");
    check(version >= sure_version);
    while (rk_file_replace(self, "state/file",
                           rk_make(self, "<<%:64, %/binary>>", version + 1,
                                   pattern_of(self, 3000, version + 1))) == RK_OK)
        sure_version = ++version;
}

SEEDED_TEST(a_replaced_file_is_whole_and_lasts_through_any_fault, 10) {
    sure_version = boots = 0;
    rk_sim_start(self, "a", replace_for_ever, RK_NIL, &(rk_sim_host_options){.respawn = true});
    rk_sim_set_rate(self, "a", RK_SIM_FAULT_CRASH, 100);
    rk_sim_set_rate(self, "a", RK_SIM_FAULT_DISK_ERROR | RK_SIM_FAULT_DISK_FULL, 0.01);
    wait_until(self, boots > 40 && sure_version > 0);
}

/* Faults */

static void fill_the_disk(rk_proc *self, rk_term arg) {
    check_term(self, outcome(self, rk_file_write_all(self, "big", pattern_of(self, 100000, 1))),
               "enospc");
    check_int(rk_binary_size(content_of(self, "big")), 65536);
    rk_term held = open_file(self, "big", RK_FILE_READ);
    check_ok(rk_file_remove(self, "big"));
    check_term(self, outcome(self, rk_file_write_all(self, "small", rk_text(self, "x"))), "enospc");
    check_ok(rk_file_close(self, held));
    rk_term sparse = open_file(self, "small", RK_FILE_WRITE);
    check_ok(rk_file_write_at(self, sparse, (uint64_t)1 << 40, rk_text(self, "x")));
    check_term(self, outcome(self, rk_file_truncate(self, sparse, (uint64_t)1 << 50)), "efbig");
}

SEEDED_TEST(a_disk_fills_up, 3) {
    start_idle(self, "a", &(rk_sim_host_options){.disk_size = 65536});
    check_term(self, run_on(self, "a", fill_the_disk, RK_NIL), "normal");
    rk_sim_crash(self, "a");
}

static void sync_again(rk_proc *self, rk_term arg) {
    check_ok(rk_file_replace(self, "log", rk_text(self, "old ")));
    rk_term log = open_file(self, "log", RK_FILE_APPEND);
    check_ok(rk_file_write(self, log, rk_text(self, "new")));
    rk_sim_set_rate(self, "a", RK_SIM_FAULT_DISK_ERROR, 1);
    check_term(self, outcome(self, rk_file_sync(self, log)), "eio");
    rk_sim_set_rate(self, "a", RK_SIM_FAULT_DISK_ERROR, 0);
    rk_sim_set_rate(self, "a", RK_SIM_FAULT_DISK_DELAY, 1);
    int64_t start = rk_now();
    check_ok(rk_file_sync(self, log));
    check_range(ms_since(start), 2, 1000);
    check_term(self, content_of(self, "log"), "<<\"old new\">>");
}

SEEDED_TEST(a_second_sync_does_not_save_what_a_failed_one_lost, 3) {
    start_idle(self, "a", NULL);
    check_term(self, run_on(self, "a", sync_again, RK_NIL), "normal");
    rk_sim_restart(self, "a");
    check_term(self, content_on(self, "a", "log"), "<<\"old \">>");
}
