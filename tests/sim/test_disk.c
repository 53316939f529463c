/* The simulated disk: like a real one while the power is on, and what a crash leaves of it. */
#include "sim/stage.h"

#include <stdlib.h>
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

static rk_term names_in(rk_proc *self, const char *path) {
    rk_term names;
    return rk_file_list(self, path, &names) == RK_OK ? names : rk_reason(self);
}

static void sync_folder(rk_proc *self, const char *path) {
    check_ok(rk_file_sync(self, open_file(self, path, RK_FILE_READ)));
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

/* None lies in the one that ends with a slash: kernels differ in which mistake they report first.
 */
static const char *random_path(uint64_t *random) {
    static const char *const paths[] = {"a",   "./b", "b/",   "a/a",    "a/a/a",
                                        "a/.", "a/b", "data", "data/a", "data/../data//c"};
    return paths[random_next(random) % (sizeof paths / sizeof *paths)];
}

static rk_term random_call(rk_proc *self, uint64_t *random, rk_term *files) {
    const char *path = random_path(random), *other = random_path(random);
    rk_term *file = &files[random_next(random) % 3];
    rk_term data = pattern_of(self, random_next(random) % 6000, *random);
    unsigned flags = random_next(random) % 64;
    switch (random_next(random) % 16) {
    case 0:
        return outcome(self, rk_file_write_all(self, path, data));
    case 1:
        return outcome(self, rk_file_append_all(self, path, data));
    case 2:
        return outcome(self, rk_file_rename(self, path, other));
    case 3:
    case 6:
    case 7:
        return outcome(self, rk_file_remove(self, path));
    case 4:
        return rk_uint(self, rk_hash(content_of(self, path)));
    case 5:
        flags |= flags & (RK_FILE_WRITE | RK_FILE_APPEND) ? 0 : RK_FILE_WRITE;
        return outcome(self, rk_file_open(self, path, flags, file));
    case 8:
        return outcome(self, rk_file_make_folder(self, path));
    case 9:
        return names_in(self, path);
    default:
        return rk_is_none(*file) ? RK_NIL : call_on_file(self, random, *file, data);
    }
}

static void make_random_calls(rk_proc *self, rk_term seed) {
    uint64_t random = rk_uint_value(seed);
    rk_term files[3] = {0};
    rk_items seen = {0};
    check_ok(rk_file_write_all(self, "first", RK_NIL));
    for (int i = 0; i < 4000; i++)
        rk_items_add(self, &seen, random_call(self, &random, files));
    rk_exit(self, rk_items_list(self, &seen));
}

SEEDED_TEST(random_calls_give_what_they_do_on_a_real_disk, 1) {
    check_int(chdir(scratch_dir()), 0);
    start_idle(self, "a", NULL);
    rk_term seed = rk_uint(self, random_bits());
    rk_term simulated = run_on(self, "a", make_random_calls, seed);
    check_int(access("first", F_OK), -1);
    rk_term real = exit_reason_of(self, make_random_calls, seed);
    for (rk_term expected, found; rk_list_next(&real, &expected);) {
        check(rk_list_next(&simulated, &found));
        check_equal(self, found, expected);
    }
}

/* Crashes */

static void write_in_stages(rk_proc *self, rk_term arg) {
    check_ok(rk_file_make_folder(self, "data"));
    check_ok(rk_file_make_folder(self, "other"));
    sync_folder(self, ".");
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

enum {
    UNSYNCED_MIB = 68
};

static void overwrite_without_sync(rk_proc *self, rk_term arg) {
    rk_term data = pattern_of(self, 1 << 20, 1),
            file = open_file(self, "file", RK_FILE_WRITE | RK_FILE_CREATE);
    sync_folder(self, ".");
    for (int i = 0; i < UNSYNCED_MIB; i++)
        check_ok(rk_file_write_at(self, file, 0, data));
}

static void remove_without_sync(rk_proc *self, rk_term arg) {
    rk_term data = pattern_of(self, 1 << 20, 1);
    check_ok(rk_file_make_folder(self, "first"));
    for (int i = 0; i < UNSYNCED_MIB; i++) {
        check_ok(rk_file_write_all(self, "scratch", data));
        check_ok(rk_file_remove(self, "scratch"));
    }
}

static void crash_with_much_unsynced(rk_proc *self) {
    start_idle(self, "a", NULL);
    check_term(self, run_on(self, "a", overwrite_without_sync, RK_NIL), "normal");
    check_term(self, run_on(self, "a", remove_without_sync, RK_NIL), "normal");
    rk_sim_restart(self, "a");
    check_int(rk_binary_size(content_on(self, "a", "file")), 1 << 20);
    check_term(self, content_on(self, "a", "first"), "eisdir");
}

/* Under this plan a crash loses all that the kernel has not written out. */
TEST(unsynced_changes_are_written_out_before_they_fill_the_memory) {
    check_int(setenv("ROOKERY_SEED_PLAN", "none", true), 0);
    for_each_seed(crash_with_much_unsynced, 1);
}

static void change_folders(rk_proc *self, rk_term arg) {
    const char *const folders[] = {"old", "gone", "to", "deep", "deep/draft"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        check_ok(rk_file_make_folder(self, folders[i]));
    check_ok(rk_file_replace(self, "old/file", rk_text(self, "follows")));
    check_ok(rk_file_replace(self, "gone/file", rk_text(self, "rescued")));
    check_ok(rk_file_rename(self, "gone/file", "to/file"));
    check_ok(rk_file_remove(self, "gone"));
    sync_folder(self, ".");
    check_ok(rk_file_replace(self, "deep/draft/file", rk_text(self, "only with its folder")));
    check_ok(rk_file_rename(self, "old", "new"));
}

static void exit_with_folders(rk_proc *self, rk_term arg) {
    check_term(self, names_in(self, "gone"), "enoent");
    check_term(self, content_of(self, "to/file"), "<<\"rescued\">>");
    rk_exit(self, rk_make(self, "{%, %, %, %}", content_of(self, "old/file"),
                          content_of(self, "new/file"), names_in(self, "deep"),
                          names_in(self, "deep/draft")));
}

static void crash_after_changing_folders(rk_proc *self) {
    start_idle(self, "a", NULL);
    check_term(self, run_on(self, "a", change_folders, RK_NIL), "normal");
    rk_sim_restart(self, "a");
    rk_term left = run_on(self, "a", exit_with_folders, RK_NIL);
    bool is_renamed = rk_match(self, left, "{enoent, <<\"follows\">>, _, _}");
    check(is_renamed || rk_match(self, left, "{<<\"follows\">>, enoent, _, _}"));
    bool is_named = rk_match(self, left, "{_, _, [<<\"draft\">>], [<<\"file\">>]}");
    check(is_named || rk_match(self, left, "{_, _, [], enoent}"));
    fates |= (is_renamed ? RENAMED : NOT_RENAMED) | (is_named ? NAMED : NAMELESS);
}

TEST(a_folder_survives_a_crash_if_the_one_that_it_is_in_was_synced) {
    for_each_seed(crash_after_changing_folders, 20);
    check_int(fates, RENAMED | NOT_RENAMED | NAMED | NAMELESS);
}

/* Moves and syncs folders at random. None is empty, so none is ever replaced. */
static void shuffle_folders(rk_proc *self, rk_term arg) {
    static const char *const paths[] = {"a", "b", "c", "a/a", "a/b", "b/a", "b/b", "c/a", "a/a/a"};
    for (int i = 0; i < 200; i++) {
        const char *path = paths[rk_random(self, 9)];
        rk_term folder;
        if (rk_random(self, 8) > 0)
            (void)outcome(self, rk_file_rename(self, path, paths[rk_random(self, 9)]));
        else if (rk_file_open(self, path, RK_FILE_READ, &folder) == RK_OK)
            check_ok(rk_file_sync(self, folder));
    }
}

static void plant_files(rk_proc *self, rk_term arg) {
    const char *const paths[][2] = {{"a", "a/file"}, {"b", "b/file"}, {"c", "c/file"}};
    for (size_t i = 0; i < 3; i++) {
        check_ok(rk_file_make_folder(self, paths[i][0]));
        check_ok(rk_file_replace(self, paths[i][1], RK_NIL));
    }
    sync_folder(self, ".");
}

static int files_under(rk_proc *self, rk_term path) {
    rk_term names = names_in(self, rk_c_string(self, path));
    if (rk_match(self, names, "enotdir"))
        return 1;
    int count = 0;
    RK_FOR_EACH(name, names) {
        count += files_under(self, rk_make(self, "<<%/binary, \"/\", %/binary>>", path, name));
    }
    return count;
}

static void exit_with_count(rk_proc *self, rk_term arg) {
    rk_exit(self, rk_int(self, files_under(self, rk_text(self, "."))));
}

SEEDED_TEST(folders_that_move_are_neither_lost_nor_doubled_by_a_crash, 5) {
    start_idle(self, "a", NULL);
    check_term(self, run_on(self, "a", plant_files, RK_NIL), "normal");
    for (int round = 0; round < 10; round++) {
        check_term(self, run_on(self, "a", shuffle_folders, RK_NIL), "normal");
        rk_sim_restart(self, "a");
        check_term(self, run_on(self, "a", exit_with_count, RK_NIL), "3");
    }
}

static uint64_t sure_version, boots;

/* Version N is N, and then 3,000 bytes that follow from N. */
static void replace_for_ever(rk_proc *self, rk_term arg) {
    uint64_t version = 0;
    rk_term found = content_of(self, "state"), rest;
    boots++;
    if (rk_match(self, found, "<<%:64, %/binary>>", &version, &rest))
        check_equal(self, rest, pattern_of(self, 3000, version));
    else if (rk_match(self, found, "eio"))
        return;
    else
        check_term(self, found, "enoent");
    check(version >= sure_version);
    while (rk_file_replace(self, "state",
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

static void write_and_branch(rk_proc *self, rk_term arg) {
    rk_exit(self, rk_tuple2(self, outcome(self, rk_file_write_all(self, "file", RK_NIL)),
                            rk_bool(rk_sim_rarely(self, "branch"))));
}

static void fix_rates(rk_proc *self) {
    const unsigned kinds = RK_SIM_FAULT_DISK_ERROR | RK_SIM_FAULT_RARE;
    start_idle(self, "a", NULL);
    rk_sim_set_rate(self, "a", kinds, 1);
    rk_sim_set_faults(self, RK_SIM_FAULT_LOSS);
    check_term(self, run_on(self, "a", write_and_branch, RK_NIL), "{eio, true}");
    rk_sim_set_faults(self, 0);
    check_term(self, run_on(self, "a", write_and_branch, RK_NIL), "{ok, false}");
    rk_sim_set_rate(self, "a", kinds, 0.999);
    check_term(self, run_on(self, "a", write_and_branch, RK_NIL), "{ok, false}");
}

TEST(a_chance_of_one_holds_under_a_plan_and_until_calm) {
    check_int(setenv("ROOKERY_SEED_PLAN", "none", 1), 0); /* NOLINT(concurrency-mt-unsafe) */
    for_each_seed(fix_rates, 2);
}
