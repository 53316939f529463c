/* soak SECONDS: everything at once, on more threads than cores. Each activity repeats a round that
 * checks its own signals; `app` checks that none of them hangs, that memory stays flat, and that
 * they leave no processes or descriptors. */
#include "soak/rounds.h"
#include "support/probes.h"

#include <glob.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COPIES = 3,
    HANG_SECONDS = 300, /* the longest round takes five on an idle machine */
    SECONDS_TO_SHOW_GROWTH = 60,
    LASTING = 8 /* processes, or descriptors, that the runtime may make at first use and keep */
};

#define ACTIVITY(name)                                                                             \
    { #name, name }

static struct {
    const char *name;
    round_fn *round;
    atomic_long rounds[COPIES];
} activities[] = {
    ACTIVITY(streams), ACTIVITY(links),       ACTIVITY(timers),       ACTIVITY(binaries),
    ACTIVITY(tables),  ACTIVITY(collections), ACTIVITY(priorities),   ACTIVITY(blocking_calls),
    ACTIVITY(sockets), ACTIVITY(files),       ACTIVITY(subprocesses), ACTIVITY(snapshots),
    ACTIVITY(workers), ACTIVITY(bounds),      ACTIVITY(freezes),      ACTIVITY(partitions)};

#define ACTIVITIES (sizeof activities / sizeof *activities)

static long seconds;
static atomic_bool stopping;
static char folder[] = "/tmp/rookery-soak-XXXXXX";

static void repeat(rk_proc *self, rk_term arg) {
    size_t which = rk_uint_value(arg) / COPIES, copy = rk_uint_value(arg) % COPIES;
    player me = {(uint64_t)rk_now(), (unsigned)copy, folder};
    rk_set_label(self, activities[which].name);
    do {
        activities[which].round(self, &me);
        require(self, rk_is_none(rk_receive(self, RK_NO_WAIT)));
        activities[which].rounds[copy]++;
    } while (!stopping);
}

static void report_hang(rk_proc *self, const char *activity) {
    rk_term snapshot = rk_snapshot(self, NULL);
    RK_FOR_EACH(group, rk_map_get(snapshot, rk_atom("groups")))
        (void)fprintf(stderr, "%s\n", rk_c_string(self, rk_to_text(self, group)));
    rk_exit(self, rk_make(self, "{hung, %}", RK_AS_ATOM(activity)));
}

static void watch(rk_proc *self) {
    long seen[ACTIVITIES][COPIES] = {0}, changed[ACTIVITIES][COPIES] = {0};
    long early = 0, late = 0; /* the sums of resident memory over the second and the last quarter */
    int64_t start = rk_now();
    for (long now = 0; now < seconds; now++) {
        rk_sleep(self, (rk_time){start + RK_SECONDS(now + 1).ns, RK_TIME_DEADLINE});
        early += now * 4 / seconds == 1 ? status_figure("VmRSS") : 0;
        late += now * 4 / seconds == 3 ? status_figure("VmRSS") : 0;
        for (size_t i = 0; i < ACTIVITIES * COPIES; i++) {
            long rounds = activities[i / COPIES].rounds[i % COPIES];
            if (rounds != seen[i / COPIES][i % COPIES])
                changed[i / COPIES][i % COPIES] = now;
            seen[i / COPIES][i % COPIES] = rounds;
            if (now - changed[i / COPIES][i % COPIES] >= HANG_SECONDS)
                report_hang(self, activities[i / COPIES].name);
        }
    }
    if (seconds < SECONDS_TO_SHOW_GROWTH)
        return;
    printf("resident memory: %ld KiB early, %ld KiB late\n", early * 4 / seconds,
           late * 4 / seconds);
    require(self, late < early + early / 4);
}

static size_t open_descriptors(rk_proc *self) {
    glob_t found;
    require(self, glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found) == 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void summarise(rk_proc *self) {
    for (size_t i = 0; i < ACTIVITIES; i++) {
        long rounds = 0;
        for (size_t copy = 0; copy < COPIES; copy++)
            rounds += activities[i].rounds[copy];
        printf("%s: %ld rounds\n", activities[i].name, rounds);
    }
    rk_runtime_stats stats = runtime_stats(self);
    printf("schedulers: %" PRIu64 " hand-offs, %" PRIu64 " steals, %" PRIu64 " evictions\n",
           stats.hand_offs, stats.steals, stats.evictions);
}

/* What the rounds have closed or killed may take a while to go. */
static void await_rest(rk_proc *self, size_t processes, size_t descriptors) {
    rk_time deadline = rk_deadline(RK_SECONDS(HANG_SECONDS));
    while (runtime_stats(self).processes > processes || open_descriptors(self) > descriptors) {
        if (rk_remaining(deadline) == 0)
            report_hang(self, "rest");
        rk_sleep(self, RK_MILLIS(10));
    }
}

static void app(rk_proc *self, rk_term argv) {
    require(self, seconds > 0 && mkdtemp(folder));
    start_node(self);
    size_t processes = runtime_stats(self).processes, descriptors = open_descriptors(self);
    rk_term ref;
    for (size_t i = 0; i < ACTIVITIES * COPIES; i++)
        rk_spawn_with(self, repeat, rk_uint(self, i),
                      &(rk_spawn_options){.link = true, .monitor = &ref});
    watch(self);
    stopping = true;
    for (size_t i = 0; i < ACTIVITIES * COPIES; i++)
        if (!rk_expect(self, RK_SECONDS(HANG_SECONDS), "{'DOWN', _, _, _, normal}"))
            report_hang(self, "last_round");
    summarise(self);
    require(self, rk_file_remove(self, folder) == RK_OK);
    await_rest(self, processes + LASTING, descriptors + LASTING);
}

int main(int argc, char **argv) {
    seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    /* A long run on a busy machine is bound to starve some healthy worker for a few seconds. */
    worker_silence = RK_SECONDS(seconds < SECONDS_TO_SHOW_GROWTH ? 2 : 10);
    rk_options options = {
        .schedulers = 16, .stacks = 32, .log_level = RK_LOG_ERROR, .pe_timeout = worker_silence};
    return rk_main_with(argc, argv, app, &options);
}
