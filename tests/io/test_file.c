/* Files: whole, in pieces and replaced; and when they close. */
#include "io/loopback.h"
#include "memory/pool.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void enter_scratch(void) {
    check_int(chdir(scratch_dir()), 0);
}

static rk_term content(rk_proc *self, const char *path) {
    rk_term data;
    check_ok(rk_file_read_all(self, path, &data));
    return data;
}

#define check_content(self, path, text) check_equal(self, content(self, path), rk_text(self, text))

static rk_term opened(rk_proc *self, const char *path, unsigned flags) {
    rk_term file;
    check_ok(rk_file_open(self, path, flags, &file));
    return file;
}

static struct stat status_of(const char *path) {
    struct stat status;
    check_int(lstat(path, &status), 0);
    return status;
}

static size_t drafts(void) {
    DIR *folder = opendir(".");
    check(folder);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += strncmp(entry->d_name, ".rookery-", 9) == 0;
    closedir(folder);
    return count;
}

static void use_whole_files(rk_proc *self) {
    enter_scratch();
    size_t before = open_descriptors();
    check_ok(rk_file_write_all(self, "a", rk_text(self, "something longer")));
    check_ok(rk_file_write_all(self, "a", rk_make(self, "[<<\"one\">>, [$,], <<>>]")));
    check_ok(rk_file_append_all(self, "a", rk_text(self, "two")));
    check_ok(rk_file_append_all(self, "b", RK_NIL));
    check_content(self, "b", "");
    check_ok(rk_file_rename(self, "a", "b"));
    check_content(self, "b", "one,two");
    check_ok(rk_file_replace(self, "b", rk_text(self, "three")));
    check_content(self, "b", "three");
    check_ok(rk_file_remove(self, "b"));
    check_failure(self, rk_file_remove(self, "b"), RK_NOT_FOUND, "enoent");
    check_int(open_descriptors(), before);
}

TEST(whole_files_are_written_and_read_in_every_mode) {
    run_as_process(use_whole_files, NULL);
    run_as_process(use_whole_files, &(rk_options){.stress = true});
    run_as_process(use_whole_files, &(rk_options){.seed = 1});
}

PROCESS_TEST(folders_are_made_and_listed) {
    enter_scratch();
    size_t before = open_descriptors();
    umask(027);
    check_ok(rk_file_make_folder(self, "made"));
    check_int(status_of("made").st_mode & 0777, 0750);
    check_failure(self, rk_file_make_folder(self, "made"), RK_EXISTS, "eexist");
    rk_term names, expected = RK_NIL;
    for (int i = 300; i-- > 0;) { /* more than one read of the folder gives, and not UTF-8 */
        char path[300];
        (void)snprintf(path, sizeof path, "made/\xff%0254d", i);
        check_ok(rk_file_write_all(self, path, RK_NIL));
        expected = rk_cons(self, rk_binary(self, path + strlen("made/"), 255), expected);
    }
    check_ok(rk_file_list(self, "made", &names));
    check_equal(self, names, expected);
    check_failure(self, rk_file_list(self, "absent", &names), RK_NOT_FOUND, "enoent");
    check_int(mkfifo("pipe", 0600), 0);
    check_failure(self, rk_file_list(self, "pipe", &names), RK_SYSTEM, "enotdir");
    check_int(open_descriptors(), before);
}

PROCESS_TEST(a_large_file_of_many_pieces_comes_back_whole) {
    enter_scratch();
    rk_term pieces = RK_NIL, piece = noise(self, 7001, 1);
    for (int i = 0; i < 3000; i++) /* more than one system call takes, and than one read does */
        pieces = rk_make(self, "[%, % | %]", piece, i % 256, pieces);
    check_ok(rk_file_write_all(self, "large", pieces));
    check(rk_equal(content(self, "large"), rk_iolist_flatten(self, pieces)));
    check_range(rk_binary_size(content(self, "/proc/self/smaps")), 4097, 100 * MIB); /* of size 0 */
}

STRESSED_TEST(a_file_is_used_in_pieces) {
    enter_scratch();
    rk_term data, file = opened(self, "f", RK_FILE_READ | RK_FILE_WRITE | RK_FILE_EXCLUSIVE);
    uint64_t size, far = (uint64_t)5 << 30;
    check(rk_is_file(file) && !rk_is_file(RK_NIL));
    check_ok(rk_file_write(self, file, rk_text(self, "abcdef")));
    check_ok(rk_file_write_at(self, file, 1, rk_text(self, "B")));
    check_ok(rk_file_write(self, file, rk_text(self, "g")));
    check_ok(rk_file_write_at(self, file, far, rk_text(self, "end")));
    check_ok(rk_file_size(self, file, &size));
    check_int(size, far + 3);
    check_ok(rk_file_read_at(self, file, far + 1, SIZE_MAX, &data));
    check_term(self, data, "<<\"nd\">>");
    check_ok(rk_file_truncate(self, file, 7));
    check_ok(rk_file_sync(self, file));
    check_ok(rk_file_sync(self, opened(self, ".", RK_FILE_READ)));
    check_ok(rk_file_close(self, file));
    check_ok(rk_file_close(self, file));
    check_failure(self, rk_file_write(self, file, RK_NIL), RK_CLOSED, "closed");

    file = opened(self, "f", RK_FILE_READ | RK_FILE_APPEND);
    const char *const parts[] = {"aBc", "def", "g"};
    for (size_t i = 0; i < 3; i++) {
        check_ok(rk_file_read(self, file, 3, &data));
        check_equal(self, data, rk_text(self, parts[i]));
    }
    check_failure(self, rk_file_read(self, file, 3, &data), RK_CLOSED, "eof");
    check_ok(rk_file_read(self, file, 0, &data));
    check_failure(self, rk_file_write_at(self, file, 0, data), RK_INVALID, "einval");
    check_failure(self, rk_file_read_at(self, file, UINT64_MAX, 1, &data), RK_INVALID, "einval");
}

static void write_no_iolist(rk_proc *self, rk_term replacing) {
    rk_term data = rk_make(self, "[1, two]");
    check_ok(
        (rk_match(self, replacing, "true") ? rk_file_replace : rk_file_write_all)(self, "f", data));
}

static void truncate_for_reading(rk_proc *self, rk_term arg) {
    opened(self, "f", RK_FILE_READ | RK_FILE_TRUNCATE);
}

PROCESS_TEST(a_failure_names_its_cause_and_loses_nothing) {
    enter_scratch();
    rk_term result, text = rk_text(self, "kept");
    check_ok(rk_file_write_all(self, "f", text));
    check_failure(self, rk_file_read_all(self, "absent", &result), RK_NOT_FOUND, "enoent");
    check_failure(self, rk_file_read_all(self, ".", &result), RK_SYSTEM, "eisdir");
    check_failure(self, rk_file_replace(self, "absent/f", text), RK_NOT_FOUND, "enoent");
    check_failure(self, rk_file_replace(self, "f/below", text), RK_SYSTEM, "enotdir");
    check_failure(self, rk_file_replace(self, ".", text), RK_SYSTEM, "eisdir");
    check_failure(self, rk_file_write_all(self, "/dev/full", text), RK_LIMIT, "enospc");
    check_failure(self, rk_file_open(self, "f", RK_FILE_WRITE | RK_FILE_EXCLUSIVE, &result),
                  RK_EXISTS, "eexist");
    check_failure(self, rk_file_write(self, opened(self, "f", RK_FILE_READ), text), RK_INVALID,
                  "ebadf");
    check_term_contains(self, exit_reason_of(self, write_no_iolist, rk_atom("true")), "{badarg,");
    check_term_contains(self, exit_reason_of(self, write_no_iolist, rk_atom("false")), "{badarg,");
    check_term_contains(self, exit_reason_of(self, truncate_for_reading, RK_NONE), "{badarg,");

    check(signal(SIGXFSZ, SIG_DFL) != SIG_ERR);
    check_int(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}), 0);
    check_failure(self, rk_file_replace(self, "f", noise(self, 2 * MIB, 1)), RK_LIMIT, "efbig");
    check_failure(self, rk_file_truncate(self, opened(self, "f", RK_FILE_WRITE), 2 * MIB), RK_LIMIT,
                  "efbig");
    check_content(self, "f", "kept");
    check_int(drafts(), 0);
}

PROCESS_TEST(a_replaced_file_keeps_its_mode_and_its_links) {
    enter_scratch();
    umask(027);
    opened(self, "secret", RK_FILE_WRITE | RK_FILE_CREATE | RK_FILE_PRIVATE);
    check_int(status_of("secret").st_mode, S_IFREG | 0600);
    check(mkdir("in", 0700) == 0 && symlink("in/link", "link") == 0 &&
          symlink("../f", "in/link") == 0);
    check_ok(rk_file_replace(self, "link", rk_text(self, "old")));
    check_int(status_of("f").st_mode, S_IFREG | 0640);
    bool given_away = chown("f", 1, 2) == 0;
    check_int(chmod("f", 0715), 0);
    rk_term data, before = opened(self, "f", RK_FILE_READ);
    check_ok(rk_file_replace(self, "link", rk_text(self, "new")));
    check_content(self, "f", "new");
    check_int(status_of("f").st_mode, S_IFREG | 0715);
    check(!given_away || (status_of("f").st_uid == 1 && status_of("f").st_gid == 2));
    check(S_ISLNK(status_of("link").st_mode) && S_ISLNK(status_of("in/link").st_mode));
    check_ok(rk_file_read(self, before, SIZE_MAX, &data));
    check_term(self, data, "<<\"old\">>");

    char longest[NAME_MAX + 1] = {0};
    check_ok(rk_file_replace(self, memset(longest, 'n', NAME_MAX), data));
    check(symlink("loop", "loop") == 0 && mkfifo("pipe", 0600) == 0);
    check_failure(self, rk_file_replace(self, "loop", data), RK_SYSTEM, "eloop");
    check_failure(self, rk_file_replace(self, "pipe", data), RK_INVALID, "einval");
    check_int(drafts(), 0);
}

/* This program has an fsync of its own. If asked, it notes whether it was given a file or a folder,
 * and how long the file "synced" was then. */
static char *sync_notes;

int fsync(int fd) {
    struct stat status;
    if (sync_notes && fstat(fd, &status) == 0) {
        *sync_notes++ = S_ISDIR(status.st_mode) ? 'd' : 'f';
        *sync_notes++ = (char)('0' + status_of("synced").st_size);
    }
    return (int)syscall(SYS_fsync, fd);
}

PROCESS_TEST(a_replace_syncs_the_file_before_the_rename_and_the_folder_after) {
    enter_scratch();
    static char notes[16];
    check_ok(rk_file_write_all(self, "synced", rk_text(self, "1")));
    sync_notes = notes;
    check_ok(rk_file_replace(self, "synced", rk_text(self, "22")));
    check_string(notes, "f1d2");
}

static void replace_for_ever(rk_proc *self, rk_term data) {
    for (;;)
        check_ok(rk_file_replace(self, "f", data));
}

PROCESS_TEST_WITH(a_replace_that_is_killed_leaves_one_version_and_no_draft, .seed = 7) {
    enter_scratch();
    size_t before = open_descriptors();
    rk_term versions[] = {noise(self, 5000, 1), noise(self, 9000, 2)}, ref;
    check_ok(rk_file_write_all(self, "f", versions[0]));
    for (int steps = 0; steps < 30; steps++) {
        rk_term pid = rk_spawn_monitor(self, replace_for_ever, versions[steps % 2], &ref);
        rk_sleep(self, RK_MICROS(steps));
        rk_kill(self, pid);
        await_end(self, ref);
        rk_term found = content(self, "f");
        check(rk_equal(found, versions[0]) || rk_equal(found, versions[1]));
        check_int(drafts(), 0);
    }
    check_int(open_descriptors(), before);
}

static void append_farewell(rk_proc *self, void *file) {
    check_ok(rk_file_write(self, *(rk_term *)file, rk_text(self, "bye")));
    check_ok(rk_file_sync(self, *(rk_term *)file));
}

static void open_and_wait(rk_proc *self, rk_term parent) {
    rk_term file = opened(self, "f", RK_FILE_APPEND | RK_FILE_CREATE);
    RK_DEFER(self, append_farewell, &file);
    rk_send(self, parent, file);
    rk_sleep(self, RK_FOREVER);
}

STRESSED_TEST(a_file_closes_with_its_owner_after_the_clean_ups) {
    enter_scratch();
    size_t before = open_descriptors();
    rk_term ref, owner = rk_spawn_monitor(self, open_and_wait, rk_self(self), &ref);
    rk_term file = rk_receive(self, PATIENCE);
    check_ok(rk_file_write(self, file, rk_text(self, "hi ")));
    rk_kill(self, owner);
    await_end(self, ref);
    check_int(open_descriptors(), before);
    check_failure(self, rk_file_sync(self, file), RK_CLOSED, "closed");
    check_content(self, "f", "hi bye");
}

PROCESS_TEST(files_that_are_dropped_do_not_use_up_the_descriptors) {
    check_int(setrlimit(RLIMIT_NOFILE, &(struct rlimit){48, 48}), 0);
    for (int i = 0; i < 2000; i++)
        opened(self, "/dev/null", RK_FILE_READ);
}

static void append_until_closed(rk_proc *self, rk_term file) {
    rk_status status;
    while ((status = rk_file_write(self, file, rk_make(self, "[<<\"01234\">>, <<\"56789\">>]"))) ==
           RK_OK) {
    }
    check_status(status, RK_CLOSED);
}

PROCESS_TEST_WITH(a_file_can_be_closed_under_its_writers, .schedulers = 4) {
    enter_scratch();
    size_t before = open_descriptors();
    rk_term refs[8], file = opened(self, "f", RK_FILE_APPEND | RK_FILE_CREATE);
    for (size_t i = 0; i < 8; i++)
        rk_spawn_monitor(self, append_until_closed, file, &refs[i]);
    for (uint64_t size = 0; size < 5000;)
        check_ok(rk_file_size(self, file, &size));
    check_ok(rk_file_close(self, file));
    for (size_t i = 0; i < 8; i++)
        check_term(self, await_end(self, refs[i]), "normal");
    check_int(open_descriptors(), before);
    rk_term data = content(self, "f");
    for (size_t i = 0; i < rk_binary_size(data); i++)
        check_int(rk_binary_bytes(data)[i], '0' + i % 10);
}

static void read_pipe(rk_proc *self, rk_term parent) {
    rk_send(self, parent, content(self, "pipe"));
}

PROCESS_TEST_WITH(a_named_pipe_is_waited_for_and_the_wait_can_be_killed, .schedulers = 1) {
    enter_scratch();
    check_int(mkfifo("pipe", 0600), 0);
    rk_term ref, data = noise(self, MIB, 1);
    rk_term reader = rk_spawn_monitor(self, read_pipe, rk_self(self), &ref);
    check_no_message(self);
    rk_kill(self, reader);
    check_term(self, await_end(self, ref), "killed");

    rk_spawn_link(self, read_pipe, rk_self(self));
    while (rk_file_write_all(self, "pipe", data) != RK_OK)
        check_term(self, rk_reason(self), "enxio"); /* it has no reader yet */
    check(rk_equal(rk_receive(self, PATIENCE), data));

    check(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    rk_term from = opened(self, "pipe", RK_FILE_READ), to = opened(self, "pipe", RK_FILE_WRITE);
    check_ok(rk_file_close(self, from));
    check_failure(self, rk_file_write(self, to, data), RK_CLOSED, "epipe");
}

static void use_files_short_of_memory(rk_proc *self, rk_term nth) {
    long n;
    rk_term file, data = noise(self, 3000, 1);
    check(rk_match(self, nth, "%", &n));
    rk__pool_fail_nth(n);
    if (rk_file_replace(self, "f", data) == RK_OK && rk_file_read_all(self, "f", &data) == RK_OK &&
        rk_file_open(self, "f", RK_FILE_APPEND, &file) == RK_OK &&
        rk_file_write(self, file, data) == RK_OK && rk__pool_fail_nth(0) > 0)
        rk_exit(self, rk_atom("never_failed"));
}

PROCESS_TEST_WITH(a_lack_of_memory_leaves_nothing_open, .schedulers = 1) {
    enter_scratch();
    size_t before = open_descriptors();
    for (long n = 1;
         !rk_match(self, exit_reason_of(self, use_files_short_of_memory, rk_int(self, n)),
                   "never_failed");
         n++) {
        check_int(open_descriptors(), before);
        check_int(drafts(), 0);
    }
}
