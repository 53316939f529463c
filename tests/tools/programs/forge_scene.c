/* forge_scene.c: writes the logs that the tests of `rookery report` look at.
 *
 *     forge_scene empty|dialogue|trouble|hosts|crowd LOG
 *     forge_scene pe LOG NUMBER
 *     forge_scene ring LOG PROCESSES HOPS
 */
#include "tools/forge.h"

#include <stdlib.h>
#include <string.h>

static void at(forge *log, int64_t microseconds) {
    log->time = microseconds * 1000;
}

/* One millisecond in which each state and each kind of track occurs, and every name is hostile. */
static void dialogue(forge *log) {
    uint64_t client = forge_pid(1), server = forge_pid(2);
    uint64_t markup = forge_string(log, "</script><img src=x onerror=\"window.hacked=1\">");
    FORGE(log, process_spawn, client, 0, markup);
    FORGE(log, process_spawn, server, client,
          forge_string(log, "<!--\x1b[2J\xff'\\ \xc3\xa9{{data}}"));
    FORGE(log, schedule_block, server, RK_BLOCK_RECEIVE);
    FORGE(log, schedule_run, client, 0);
    FORGE(log, user_begin, client, markup);
    FORGE(log, user_counter, client, markup, forge_real(-2.5));
    at(log, 200);
    FORGE(log, user_end, client, markup);
    for (uint64_t id = 1; id <= 3; id++)
        FORGE(log, signal_send, client, server, id, 100);
    FORGE(log, schedule_ready, server);
    FORGE(log, schedule_block, client, RK_BLOCK_CALL);
    FORGE(log, schedule_sleep, 0);
    at(log, 400);
    FORGE(log, schedule_run, server, 1);
    for (uint64_t id = 1; id <= 3; id++)
        FORGE(log, signal_receive, server, id, 3 - id);
    at(log, 600);
    FORGE(log, gc_begin, server, true);
    at(log, 700);
    FORGE(log, gc_end, server, true, 1024, 0, 4096, 8192, 2048, 0);
    at(log, 900);
    FORGE(log, signal_send, server, client, 4, 1000);
    FORGE(log, process_exit, server, markup);
    FORGE(log, meter_summary, markup, 1, 0, 0, 0, 0, 0, 0, 0, 0, forge_real(__builtin_nan("")));
    at(log, 950);
    FORGE(log, runtime_mask, 0);
    at(log, 1000);
}

/* One second on one scheduler: a crash and two restarts, a moment in which four are runnable, a
 * long stretch with a hand-off, and a shutdown that has to kill. */
static void trouble(forge *log) {
    const uint64_t next_generation = 1 << 8;
    uint64_t boss = forge_pid(1), cache = forge_pid(2), index = forge_pid(3), hog = forge_pid(4);
    uint64_t cache_label = forge_string(log, "cache"), index_label = forge_string(log, "index");
    uint64_t first[] = {boss, cache, index, hog};
    uint64_t labels[] = {forge_string(log, "supervisor"), cache_label, index_label,
                         forge_string(log, "cruncher")};
    for (size_t i = 0; i < RK_COUNT_OF(first); i++)
        FORGE(log, process_spawn, first[i], 0, labels[i]);
    at(log, 100000);
    for (size_t i = 0; i < RK_COUNT_OF(first); i++)
        FORGE(log, schedule_ready, first[i]);
    at(log, 100001);
    for (size_t i = 0; i < RK_COUNT_OF(first); i++) {
        FORGE(log, schedule_run, first[i], 0);
        FORGE(log, schedule_block, first[i], RK_BLOCK_RECEIVE);
    }
    at(log, 200000);
    FORGE(log, process_exit, cache, forge_string(log, "badarg"));
    FORGE(log, process_exit, index, forge_string(log, "shutdown"));
    at(log, 250000);
    for (size_t i = 1; i <= 2; i++) {
        FORGE(log, process_spawn, first[i] + next_generation, boss, labels[i]);
        FORGE(log, process_restart, first[i] + next_generation, first[i], boss);
    }
    at(log, 300000);
    FORGE(log, schedule_run, hog, 0);
    at(log, 400000);
    FORGE(log, schedule_hand_off, 0, hog);
    FORGE(log, schedule_sleep, 0);
    at(log, 800000);
    FORGE(log, schedule_block, hog, RK_BLOCK_RECEIVE);
    for (int i = 0; i < 100; i++)
        FORGE(log, schedule_block, boss, RK_BLOCK_MAILBOX_FULL);
    FORGE(log, schedule_block, boss, RK_BLOCK_RECEIVE);
    at(log, 990000);
    FORGE(log, runtime_stop, 0);
    FORGE(log, process_exit, index + next_generation, forge_string(log, "killed"));
    at(log, 1000000);
}

/* Two simulated hosts, with a link that stays blocked and a crash that ends. */
static void hosts(forge *log) {
    uint64_t names[] = {forge_string(log, "north"), forge_string(log, "south")};
    for (uint64_t i = 0; i < RK_COUNT_OF(names); i++) {
        FORGE(log, process_spawn, forge_pid(i + 1), 0, forge_string(log, "member"));
        FORGE(log, process_host, forge_pid(i + 1), names[i]);
    }
    FORGE(log, signal_send, forge_pid(1), forge_pid(2), 1, 8);
    at(log, 100);
    FORGE(log, runtime_fault, forge_string(log, "block"), names[0], names[1]);
    at(log, 400);
    FORGE(log, runtime_fault, forge_string(log, "crash"), names[1]);
    at(log, 700);
    FORGE(log, runtime_fault, forge_string(log, "restart"), names[1]);
    at(log, 1000);
}

/* More labels than get rows, each with one process that runs for as many microseconds as its slot.
 */
static void crowd(forge *log) {
    for (uint64_t slot = 1; slot <= 300; slot++) {
        char label[32];
        (void)snprintf(label, sizeof label, "job-%d", (int)slot);
        FORGE(log, process_spawn, forge_pid(slot), 0, forge_string(log, label));
        FORGE(log, schedule_run, forge_pid(slot), 0);
        log->time += (int64_t)slot * 1000;
        FORGE(log, process_exit, forge_pid(slot), forge_string(log, "normal"));
    }
}

/* PE 0 sends PE 1 a message, and one to PE 2, which has no log. */
static void pe(forge *log, uint64_t number) {
    uint64_t self = forge_pid(1);
    FORGE(log, process_spawn, self, 0, forge_string(log, number ? "far" : "near"));
    FORGE(log, schedule_run, self, 0);
    at(log, number ? 300 : 100);
    if (number)
        FORGE(log, signal_receive, self, 1, 0);
    else
        for (uint64_t to = 1; to <= 2; to++)
            FORGE(log, signal_send, self, self | (to + 1) << RK_LOG_PID_PE_SHIFT, to, 64);
    at(log, number ? 500 : 1000);
}

/* Five events and 100 ns a hop, of which 75 ns are spent running. */
static void ring(forge *log, uint64_t processes, uint64_t hops) {
    uint64_t label = forge_string(log, "member");
    for (uint64_t slot = 0; slot < processes; slot++)
        FORGE(log, process_spawn, forge_pid(slot + 1), 0, label);
    for (uint64_t hop = 0; hop < hops; hop++) {
        uint64_t self = forge_pid(hop % processes + 1), next = forge_pid((hop + 1) % processes + 1);
        FORGE(log, schedule_run, self, 0);
        FORGE(log, signal_receive, self, hop, 0);
        log->time += 50;
        FORGE(log, signal_send, self, next, hop + 1, 16);
        FORGE(log, schedule_ready, next);
        log->time += 25;
        FORGE(log, schedule_block, self, RK_BLOCK_RECEIVE);
        log->time += 25;
    }
}

int main(int argc, char **argv) {
    RK_REQUIRE(argc >= 3);
    const char *scene = argv[1];
    uint64_t first = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    bool is_pe = strcmp(scene, "pe") == 0;
    char head[100] = "program <b>scene</b>\nschedulers 2\n";
    if (is_pe)
        (void)snprintf(head, sizeof head, "schedulers 1\npe %d\npe_count 3\n", (int)first);
    if (strcmp(scene, "trouble") == 0)
        (void)snprintf(head, sizeof head, "schedulers 1\n");
    forge *log = forge_open(argv[2], head);
    if (is_pe)
        pe(log, first);
    else if (strcmp(scene, "dialogue") == 0)
        dialogue(log);
    else if (strcmp(scene, "trouble") == 0)
        trouble(log);
    else if (strcmp(scene, "hosts") == 0)
        hosts(log);
    else if (strcmp(scene, "crowd") == 0)
        crowd(log);
    else if (strcmp(scene, "ring") == 0 && argc == 5 && first > 0)
        ring(log, first, strtoull(argv[4], NULL, 10));
    else
        RK_REQUIRE(strcmp(scene, "empty") == 0);
    forge_close(log);
    return 0;
}
