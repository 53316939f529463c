/* Reading logs: order, filters, other releases' schemas, and damage. */
#include "support/shell.h"
#include "tools/forge.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static forge *start(const char *path, const char *head) {
    enter_scratch_dir();
    return forge_open(path, head);
}

/* Ten rounds of ten user_instants, a microsecond apart, with `a` counting from zero. */
static void forge_hundred(const char *path) {
    forge *log = start(path, "");
    uint64_t name = forge_string(log, "tick");
    for (uint64_t i = 0; i < 100; i++) {
        log->time += 1000;
        FORGE(log, user_instant, forge_pid(1), name, i, 0);
        if (i % 10 == 9)
            forge_round(log);
    }
    forge_close(log);
}

TEST(threads_and_logs_are_merged_by_time) {
    forge *logs[] = {start("a", ""), start("b", "")};
    for (uint64_t i = 0, time = 0; i < 30000; i++) {
        forge *log = logs[random_below(2)];
        log->time = (int64_t)(time += 1 + random_below(1000));
        log->thread = (uint32_t)random_below(FORGE_THREADS);
        FORGE(log, object_alloc, forge_pid(1), i);
        if (random_below(500) == 0)
            forge_round(log);
    }
    forge_close(logs[0]);
    forge_close(logs[1]);
    check_int(shell_number("cat b | rookery dump a - | awk '$5 == \"bytes=\" NR - 1' | wc -l"),
              30000);
    check_string(shell("rookery dump a b | awk '{ print $4 }' | sort -u"),
                 "pid=<0.1.1>\npid=<1.1.1>\n");
}

TEST(an_event_that_comes_rounds_late_does_not_turn_time_back) {
    forge *log = start("log", "");
    for (log->time = 1000; log->time <= 5000; log->time += 1000)
        forge_round(log);
    log->time = 500;
    FORGE(log, schedule_sleep, 1);
    log->time = 4500;
    log->thread = 1;
    FORGE(log, schedule_sleep, 2);
    log->time = 6000;
    forge_close(log);
    check_string(shell("rookery dump log | awk '{ print $1, $4 }'"),
                 "0.000004000 scheduler=1\n0.000004500 scheduler=2\n");
}

TEST(ticks_are_interpolated_between_marks_and_may_wrap) {
    forge *log = start("log", "began 0\n");
    const uint64_t base = ((uint64_t)1 << 56) - 1000;
    check(fseek(log->file, -(long)(sizeof(rk__chunk) + sizeof log->mark), SEEK_CUR) == 0);
    const rk__clock_mark marks[] = {{base, 0, .ns_per_tick = 9, .flags = RK_MARK_ALIGNED},
                                    {base + 3000, 1000, .ns_per_tick = 0.5}};
    const uint64_t events[] = {rk__stamp(base + 1500, RK_EVENT_schedule_wake), 0,
                               rk__stamp(base + 4000, RK_EVENT_schedule_wake), 1};
    forge_chunk(log, RK_CHUNK_CLOCK, 0, &marks[0], sizeof *marks);
    forge_chunk(log, RK_CHUNK_EVENTS, 0, events, sizeof events);
    forge_chunk(log, RK_CHUNK_CLOCK, 0, &marks[1], sizeof *marks);
    check(fflush(log->file) == 0);
    check_string(shell("rookery dump log | cut -d' ' -f1"), "0.000000500\n0.000001333\n");
    forge_close(log);
}

TEST(filters_pick_kinds_processes_and_times) {
    forge *log = start("log", "");
    FORGE(log, process_spawn, forge_pid(1), 0, forge_string(log, "my server"));
    log->time = 1000000;
    FORGE(log, signal_send, forge_pid(2), forge_pid(1), 1, 8);
    log->time = 2000000;
    FORGE(log, gc_begin, forge_pid(2), 0);
    log->time = 3000000000;
    FORGE(log, gc_begin, forge_pid(1), 0);
    forge_close(log);
    static const char *const cases[][2] = {
        {"--kind gc", "gc_begin gc_begin"},
        {"--kind signal_send,process", "process_spawn signal_send"},
        {"--kind 16 --kind process", "process_spawn signal_send"},
        {"--pid 0.2.1", "signal_send gc_begin"},
        {"--pid '<0.1.1>' --pid 0.2.1 --to 2ms", "process_spawn signal_send gc_begin"},
        {"--pid 'my server' --from 1ms", "signal_send gc_begin"},
        {"--from 1000001ns --to 2.5", "gc_begin"}};
    for (size_t i = 0; i < RK_COUNT_OF(cases); i++)
        check_string(shell("rookery dump %s log | awk '{ printf \"%%s%%s\", s, $3; s = \" \" }'",
                           cases[i][0]),
                     cases[i][1]);
    check_contains(shell("rookery dump --kind gc --from 3s log"), "pid=<0.1.1>(my server)");
    check_string(captured_log(), "");
    check_string(shell("rookery dump --pid nobody log"), "");
    check_logged("no event passes --pid");
    shell_exits(2, "rookery dump --kind gcc log");
    check_logged("\"gcc\" is no event, and none of runtime, gc,");
}

TEST(a_later_releases_log_is_read_by_its_own_schema) {
    forge *log = start(
        "log", "some_new_fact 1\nenum cause napping receive\nenum colour red green\n"
               "event schedule_block 9 schedule \"cause:cause\", \"pid:pid\", \"depth:count\"\n"
               "event gc_begin 10 gc \"pid:pid\"\n"
               "event paint_wall 32 paint \"colour:colour\", \"area:furlongs\", \"by:string\"\n");
    forge_chunk(log, 99, 0, "a new type of chunk", 19);
    FORGE_CODE(log, 9, 1, forge_pid(3), 7);
    FORGE_CODE(log, 9, 0, forge_pid(3), 8);
    FORGE_CODE(log, 10, forge_pid(3));
    FORGE_CODE(log, 32, 1, 12, forge_string(log, "me"));
    forge_close(log);
    check_string(shell("rookery dump log | tr -s ' ' | cut -d' ' -f3-"),
                 "schedule_block pid=<0.3.1> cause=receive depth=7\n"
                 "schedule_block pid=<0.3.1> cause=napping depth=8\n"
                 "gc_begin pid=<0.3.1> major=no\n"
                 "paint_wall colour=green area=12 by=\"me\"\n");
    check_int(shell_number("rookery dump --kind paint log | wc -l"), 1);
    shell("rookery stats log && rookery trace log trace.json");
    check_string(captured_log(), "");
}

TEST(a_cut_log_gives_what_is_whole_and_the_offset) {
    forge_hundred("log");
    const int64_t mark = sizeof(rk__chunk) + sizeof(rk__clock_mark),
                  events = sizeof(rk__chunk) + 400;
    int64_t last_events = shell_number("wc -c <log") - 2 * mark - events;
    check_int(
        shell_number("head -c %" PRId64 " log >cut; rookery dump cut | wc -l", last_events + 100),
        90);
    char expected[100];
    (void)snprintf(expected, sizeof expected, "cut: cut short or damaged at offset %" PRId64 ";",
                   last_events);
    check_logged(expected);
    check_int(shell_number("head -c %" PRId64 " log >cut; rookery dump cut | wc -l",
                           last_events + events),
              100);
    (void)snprintf(expected, sizeof expected, "cut: ends early, at offset %" PRId64 ";",
                   last_events + events);
    check_logged(expected);
}

static void flip_bit(const char *path, int64_t offset) {
    FILE *file = fopen(path, "r+b");
    check(file && fseek(file, offset, SEEK_SET) == 0);
    int byte = getc(file);
    check(fseek(file, offset, SEEK_SET) == 0 && putc(byte ^ 1 << random_below(8), file) != EOF);
    check(fclose(file) == 0);
}

TEST(any_damaged_bit_is_noticed_and_costs_one_chunk_at_most) {
    forge_hundred("log");
    uint64_t size = (uint64_t)shell_number("wc -c <log");
    for (int trial = 0; trial < 60; trial++) {
        shell("cp log bad");
        flip_bit("bad",
                 (int64_t)(sizeof(rk__signature) + random_below(size - sizeof(rk__signature))));
        clear_log();
        check_range(shell_number("rookery dump bad | grep -c 'user_instant.* b=0$'"), 90, 100);
        check_contains(captured_log(), "damaged at offset ");
    }
}

TEST(nonsense_with_sound_checksums_does_no_harm) {
    static const unsigned codes[] = {
#define CODE(name, code, ...) code,
        RK_EVENTS(CODE)};
    for (int trial = 0; trial < 8; trial++) {
        forge *log = start("log", trial % 2 ? "schedulers 3\n" : "");
        for (int i = 0; i < 3000; i++) {
            uint64_t words[RK_MAX_FIELDS];
            for (size_t w = 0; w < RK_MAX_FIELDS; w++) {
                uint64_t choices[] = {random_bits(), random_below(4), forge_pid(random_below(4)),
                                      forge_pid(random_below(2)) + (random_below(3) << 8)};
                words[w] = choices[random_below(RK_COUNT_OF(choices))];
            }
            unsigned code = codes[random_below(RK_COUNT_OF(codes))];
            log->time += (int64_t)random_below(1000000) - 1000;
            forge_event(log, code, rk__field_counts[code], words);
            if (random_below(100) == 0)
                forge_round(log);
            if (trial >= 4 && random_below(200) == 0)
                forge_chunk(log, (unsigned)random_below(7), 0, words,
                            8 * random_below(RK_MAX_FIELDS));
        }
        forge_close(log);
        shell("rookery dump log >/dev/null && rookery stats log log >/dev/null && "
              "rookery trace log /dev/null");
    }
}

TEST(a_file_made_of_chunk_heads_is_given_up_on_quickly) {
    forge *log = start("log", "");
    rk__chunk head = {RK_CHUNK_MAGIC, RK_CHUNK_EVENTS, .size = RK_CHUNK_MAX};
    for (int i = 0; i < 1000000; i++)
        check(fwrite(&head, sizeof head, 1, log->file) == 1);
    forge_close(log);
    check_string(shell("rookery dump log"), ""); /* summing each would take hours */
    check_logged("damaged at offset");
}

TEST(what_is_no_log_is_refused_by_name) {
    forge_hundred("log");
    static const char *const cases[][2] = {
        {"echo 'some notes, not a log' >x", "x is not a Rookery log"},
        {": >x", "x is empty"},
        {"mkdir x", "x is a folder"},
        {"true", "cannot open x: No such file"},
        {"gzip <log >x", "x is compressed"},
        {"tr -d '\\r' <log >x", "x was copied as text"},
        {"{ head -c 12 log; printf '\\2\\0\\0\\0'; } >x", "x is a version 2 log"}};
    for (size_t i = 0; i < RK_COUNT_OF(cases); i++) {
        check_string(shell_exits(1, "rm -rf x; %s; rookery dump log x", cases[i][0]), "");
        check_logged(cases[i][1]);
    }
    check_int(shell_number("cat log log | rookery dump - | wc -l"), 100);
    check_logged("standard input: another log starts at offset");
}

TEST(memory_does_not_grow_with_the_length_of_the_log) {
    if (RK_ASAN || RK_TSAN)
        skip_test("a sanitizer holds on to freed memory");
    forge *log = start("log", "schedulers 1\n");
    uint64_t label = forge_string(log, "brief");
    for (uint64_t i = 0; i < 500000; i++) {
        uint64_t pid = forge_pid(i % 10) + (i / 10 << 8);
        FORGE(log, process_spawn, pid, 0, label);
        FORGE(log, schedule_run, pid, 0);
        log->time += 100;
        FORGE(log, signal_send, pid, pid, i, 8);
        FORGE(log, signal_receive, pid, i, 0);
        FORGE(log, process_exit, pid, 0);
    }
    forge_close(log);
    check_contains(shell("rookery stats log"), "500,000 seen, 1 at once");
    shell("rookery dump log >/dev/null");
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    check_range(shell_number("wc -c <log"), 70 << 20, INT64_MAX);
    check_range(usage.ru_maxrss, 0, 30 << 10);
}

TEST(a_pe_of_any_number_is_named_in_full) {
    static const uint32_t pes[] = {1022, 1023, 1030, 70000, 16000000};
    forge *home = start("home", "");
    for (size_t i = 0; i < RK_COUNT_OF(pes); i++) {
        if (pes[i] >= RK_LOG_NEAR_PES)
            FORGE(home, runtime_far_pe, pes[i]);
        home->thread++; /* another thread's event comes between the two */
        FORGE(home, signal_send, rk__pid_field(forge_pid(9), 7), forge_pid(1));
        home->thread--;
        home->time++;
        FORGE(home, signal_send, rk__pid_field(forge_pid(2), pes[i]), forge_pid(1));
        home->time++;
    }
    forge_close(home);
    forge *far = start("far", "pe 16000000\npe_count 16000001\n");
    FORGE(far, process_spawn, forge_pid(2), 0, forge_string(far, "remote"));
    forge_close(far);
    check_string(
        shell("rookery dump home far | grep -o 'sender=<[0-9]*.2[^ ]*' | cut -d= -f2 | xargs"),
        "<1022.2.1> <1023.2.1> <1030.2.1> <70000.2.1> <16000000.2.1>(remote)\n");
    check_int(shell_number("rookery dump --pid 7.9.1 home | wc -l"), RK_COUNT_OF(pes));
    check_int(shell_number("rookery dump --pid 70000.2.1 home | wc -l"), 1);
    check_contains(shell("rookery dump far"), " 16000000/0 process_spawn");
    check_contains(shell("rookery trace home far -"), "PE 16000000 processes");
}

TEST(thousands_of_logs_are_merged_with_few_descriptors) {
    const int logs = 1500;
    for (int pe = 0; pe < logs; pe++) {
        char path[32], head[64];
        (void)snprintf(path, sizeof path, "run.pe%d.rklog", pe);
        (void)snprintf(head, sizeof head, "pe %d\nschedulers 1\n", pe);
        forge *log = start(path, head);
        for (int turn = 0; turn < 2; turn++) {
            log->time = turn * logs + pe;
            FORGE(log, object_alloc, forge_pid(1), (uint64_t)log->time);
        }
        FORGE(log, process_exit, forge_pid(1), forge_string(log, "badarg"));
        forge_close(log);
    }
    check_int(shell_number("ulimit -n 64; rookery dump --kind object run.* | "
                           "awk '$5 == \"bytes=\" NR - 1' | wc -l"),
              2 * logs);
    const char *text = shell("ulimit -n 64; rookery stats run.*");
    check_contains(text, "1,468 later PEs are left out");
    check_contains(text, "process_restart run.pe*.rklog`");
    check_range(shell_number("ulimit -n 64; rookery report run.* - | wc -c"), 1, 2 << 20);
    check_string(captured_log(), "");
}

TEST(many_live_processes_take_little_memory_and_keep_their_totals) {
    const uint64_t count = 300000;
    forge *log = start("log", "schedulers 1\n");
    uint64_t label = forge_string(log, "idle");
    for (uint64_t turn = 0; turn < 2 * count; turn++) {
        uint64_t pid = forge_pid(turn % count);
        if (turn < count)
            FORGE(log, process_spawn, pid, 0, label);
        FORGE(log, schedule_run, pid, 0);
        log->time += turn % count == 77 ? 4000 : 100;
        FORGE(log, schedule_block, pid, RK_BLOCK_RECEIVE);
    }
    forge_close(log);
    const char *text = shell("rookery stats log | tr -s '\\n ' ' '");
    check_contains(text, "top queue <0.77.1> idle 8.00 us");
    check_contains(text, "idle 300,000 60.0 ms");
    check_range(shell_number("rookery report log - | wc -c"), 1, 5 << 20);
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    if (!(RK_ASAN + RK_TSAN))
        check_range(usage.ru_maxrss, 0, 85 << 10);
}
