/* Events on their way to a file or to a plinth of the user's, and labels. */
#include "memory/thread_cache.h"
#include "platform/thread.h"
#include "telemetry/floor.h"
#include "telemetry/format.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define TICKS_IN(log) shell_number("rookery dump --kind user_instant " log " | grep -c tick")

enum {
    THREADS = 4,
    EACH = 50000
};

/* The odd ones are unknown to the runtime, and so share a buffer. */
static void *emit_from_thread(void *argument) {
    uintptr_t number = (uintptr_t)argument;
    rk__thread thread = {0};
    if (number % 2 == 0)
        rk__thread_enter(&thread);
    for (uint64_t i = 0; i < EACH; i++) {
        RK_EMIT(user_instant, 0, rk__intern("tick"), number, i);
        if (i % 10000 == number)
            check_ok(rk_telemetry_flush());
    }
    rk__telemetry_leave_thread();
    if (number % 2 == 0)
        rk__thread_leave();
    return NULL;
}

TEST(a_file_has_every_event_of_every_thread_in_order) {
    START(.mask = RK_TELEMETRY_USER);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        check_int(pthread_create(&threads[i], NULL, emit_from_thread, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    rk__telemetry_stop();
    check_int(
        shell_number("rookery dump rookery.rklog | awk '$1 >= time && $7 == \"b=\" seen[$6] + 0 "
                     "{ good++ } { time = $1; seen[$6]++ } END { print good }'"),
        THREADS * EACH);
    check_string(captured_log(), "");
}

static int64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

TEST(times_agree_with_the_monotonic_clock) {
    START(.mask = RK_TELEMETRY_USER);
    int64_t outer = -monotonic_ns();
    emit_ticks(0, 1);
    int64_t inner = -monotonic_ns();
    usleep(30000);
    inner += monotonic_ns();
    emit_ticks(1, 1);
    outer += monotonic_ns();
    rk__telemetry_stop();
    check_range(shell_number("rookery dump rookery.rklog | awk '{ gap = $1 - last; last = $1 } "
                             "END { printf \"%%.0f\", gap * 1e9 }'"),
                inner - 100000, outer + 100000);
}

TEST(events_reach_the_file_while_their_thread_does_nothing) {
    START(.mask = RK_TELEMETRY_USER);
    emit_ticks(0, 1);
    await_shell("rookery dump rookery.rklog | grep -q tick");
    check_logged("rookery.rklog: ends early");
    rk__telemetry_stop();
}

static void exit_without_stopping(void) {
    START(.mask = RK_TELEMETRY_USER);
    emit_ticks(0, 5);
    exit(3);
}

TEST(calling_exit_finishes_the_log) {
    enter_scratch_dir();
    check_int(exit_status_of(exit_without_stopping), 3);
    check_int(TICKS_IN("rookery.rklog"), 5);
    check_string(captured_log(), "");
}

TEST(labels_made_while_every_kind_was_off_reach_the_reader) {
    static int cache;
    rk_label early = rk_telemetry_intern("before the start");
    rk_label_address(&cache, rk_telemetry_intern("the cache"));
    for (int run = 0; run < 2; run++) {
        START(.mask = 0);
        check_ok(rk_telemetry_enable(RK_TELEMETRY_USER));
        RK_EMIT(user_instant, 0, early.id, (uintptr_t)&cache, 5);
        rk__telemetry_stop();
        const char *line = shell("rookery dump --kind user rookery.rklog");
        check_contains(line, "name=\"before the start\" a=");
        check_contains(line, "(the cache) b=5\n");
    }
}

TEST(labels_are_bounded_and_the_runtime_cannot_use_up_the_users) {
    char text[400] = "";
    for (int i = 0; i < 200; i++)
        memcpy(text + 2 * i, "é", i < 199 ? 2 : 0);
    rk_label long_one = rk_telemetry_intern(text);
    check_int(rk_telemetry_intern(text).id, long_one.id);
    check_int(rk_telemetry_intern(NULL).id, 0);
    uint64_t last = 0;
    for (int i = 0; i < 40000; i++) {
        (void)snprintf(text, sizeof text, "reason %d", i);
        last = rk__intern(text);
    }
    START(.mask = RK_TELEMETRY_USER);
    const uint64_t names[] = {last, rk__intern("reason 32767"), rk_telemetry_intern("mine").id};
    for (size_t i = 0; i < RK_COUNT_OF(names); i++)
        RK_EMIT(user_begin, 0, names[i]);
    RK_EMIT(user_end, 0, long_one.id);
    rk__telemetry_stop();
    check_string(shell("rookery dump --kind user_begin rookery.rklog | cut -d'\"' -f2"),
                 "(too many labels)\nreason 32767\nmine\n");
    check_int(shell_number("rookery dump --kind user_end rookery.rklog | cut -d'\"' -f2 | wc -c"),
              254 + 1);
}

TEST(a_full_disk_is_reported_once_and_the_program_goes_on) {
    START(.mask = RK_TELEMETRY_USER, .file = "/dev/full");
    errno = EDOM;
    emit_ticks(0, 10000);
    check_int(errno, EDOM);
    check_status(rk_telemetry_flush(), RK_SYSTEM);
    check_int(rk_telemetry_lost(), 10000);
    check_logged("cannot write /dev/full");
    rk__telemetry_stop();
    check_string(captured_log(),
                 "rookery: telemetry: cannot write /dev/full: No space left on device; the program "
                 "goes on, and counts the events it loses\n"
                 "rookery: telemetry: /dev/full lacks 10000 events\n");
}

TEST(once_there_is_room_again_the_log_goes_on_and_shows_what_it_lacks) {
    struct rlimit unlimited;
    getrlimit(RLIMIT_FSIZE, &unlimited);
    START(.mask = RK_TELEMETRY_USER);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, unlimited.rlim_max});
    emit_ticks(0, 10000);
    uint64_t late = rk__intern("made while the disk was full");
    (void)!rk_telemetry_flush();
    setrlimit(RLIMIT_FSIZE, &unlimited);
    RK_EMIT(user_begin, 0, late);
    int64_t lost = (int64_t)rk_telemetry_lost();
    rk__telemetry_stop();
    check_range(lost, 7000, 10000);
    check_int(TICKS_IN("rookery.rklog"), 10000 - lost);
    check_int(shell_number("rookery dump rookery.rklog | awk -F'[= ]+' '/runtime_lost/ { n += $5 } "
                           "END { print n }'"),
              lost);
    check_contains(shell("rookery stats rookery.rklog"), "The log has gaps");
    check_contains(shell("rookery dump --kind user_begin rookery.rklog"),
                   "while the disk was full");
    check_logged("the program could not deliver");
    check(!strstr(captured_log(), "damaged"));
}

TEST(a_pipe_whose_reader_has_gone_does_not_end_the_program) {
    enter_scratch_dir();
    (void)signal(SIGPIPE, SIG_DFL);
    shell("mkfifo pipe");
    int reader = open("pipe", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    START(.mask = RK_TELEMETRY_USER, .file = "pipe");
    close(reader);
    emit_ticks(0, 5000);
    rk__telemetry_stop();
    check_logged("cannot write pipe: Broken pipe");
}

TEST(a_pipe_whose_reader_has_stalled_costs_events_and_does_not_stop_the_program) {
    enter_scratch_dir();
    shell("mkfifo pipe");
    int reader = open("pipe", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    START(.mask = RK_TELEMETRY_USER, .file = "pipe");
    emit_ticks(0, 100000);
    check_ok(rk_telemetry_flush());
    check_int(rk_telemetry_lost(), 0);
    emit_ticks(0, 200000);
    (void)!rk_telemetry_flush();
    check_range(rk_telemetry_lost(), 1, 100000);
    rk__telemetry_stop();
    check_logged("cannot write pipe: ");
    check_logged("pipe lacks ");
    close(reader);
}

typedef struct {
    FILE *file;
    _Atomic int64_t now;
    _Atomic bool refusing;
    int flushes, closes;
} own_plinth;

static uint32_t own_mask(void *context) {
    return RK_TELEMETRY_USER;
}

static rk_status own_open(void *context) {
    own_plinth *own = context;
    return (own->file = fopen("own.rklog", "wb")) ? RK_OK : RK_SYSTEM;
}

static rk_status own_write(void *context, const void *bytes, size_t size) {
    own_plinth *own = context;
    return own->refusing ? RK_FULL : fwrite(bytes, size, 1, own->file) ? RK_OK : RK_SYSTEM;
}

static rk_status own_flush(void *context) {
    ((own_plinth *)context)->flushes++;
    return RK_OK;
}

static void own_close(void *context) {
    own_plinth *own = context;
    own->closes += fclose(own->file) == 0;
}

static int64_t own_clock(void *context) {
    return ((own_plinth *)context)->now;
}

TEST(a_plinth_replaces_the_mask_the_file_and_the_clock) {
    own_plinth own = {.now = 1000};
    START(.plinth = &(rk_plinth){&own, own_mask, own_open, own_write, own_flush, own_close,
                                 .clock = own_clock});
    own.now += 3600000000001;
    emit_ticks(7, 1);
    check_ok(rk_telemetry_flush());
    own.refusing = true;
    emit_ticks(8, 2);
    check_status(rk_telemetry_flush(), RK_FULL);
    own.refusing = false;
    rk__telemetry_stop();
    check(own.flushes > 0 && own.closes == 1);
    check_string(shell("ls; rookery dump own.rklog"),
                 "own.rklog\n"
                 "3600.000000001 0/1 user_instant     pid=- name=\"tick\" a=7 b=0\n"
                 "3600.000000001 0/0 runtime_lost     events=2 ns=0\n");
}

static _Atomic int64_t virtual_now;

static int64_t read_virtual_clock(void) {
    return virtual_now;
}

TEST(a_virtual_clock_gives_the_same_dump_however_the_log_is_cut_into_chunks) {
    rk__telemetry_setup.clock = read_virtual_clock;
    for (int run = 0; run < 2; run++) {
        virtual_now = 0;
        START(.mask = RK_TELEMETRY_USER, .file = run ? "second" : "first");
        for (uint64_t i = 0; i < 5000; i++) {
            virtual_now += i % 100 == 0 ? 123456789123 : 0;
            emit_ticks(3 * i, 3);
            if (random_below(200) == 0)
                check_ok(rk_telemetry_flush());
        }
        rk__telemetry_stop();
    }
    shell("rookery dump first >1.txt && rookery dump second | cmp - 1.txt");
    check_contains(shell("tail -1 1.txt"),
                   "6172.839456150 0/1 user_instant     pid=- name=\"tick\" a=14999 ");
}

TEST(the_logs_of_pes_are_merged_on_the_first_ones_clock) {
    for (uint32_t pe = 0; pe < 2; pe++) {
        rk__telemetry_setup =
            (rk__telemetry_host){.clock = read_virtual_clock, .pe = pe, .pe_count = 2};
        virtual_now = pe ? 5000100 : 0;
        START(.mask = RK_TELEMETRY_USER);
        for (int i = 0; i < 2; i++) {
            virtual_now += 1000;
            RK_EMIT(user_begin, pid_in_slot(1), 0);
            check_ok(rk_telemetry_flush());
        }
        if (pe > 0)
            rk__telemetry_align(-5000000);
        rk__telemetry_stop();
    }
    check_string(shell("rookery dump rookery.pe1.rklog rookery.pe0.rklog | awk '{ print $1, $4 }'"),
                 "0.000001000 pid=<0.1.1>\n0.000001100 pid=<1.1.1>\n"
                 "0.000002000 pid=<0.1.1>\n0.000002100 pid=<1.1.1>\n");
}
