/* soak SECONDS: everything at once, on more threads than cores. Each activity repeats a round that
 * checks its own signals; `app` checks that none of them hangs and that memory stays flat. */
#include "soak/rounds.h"
#include "support/probes.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COPIES = 3,
    HANG_SECONDS = 60
};

#define ACTIVITY(name)                                                                             \
    { #name, name }

static struct {
    const char *name;
    round_fn *round;
    atomic_long rounds[COPIES];
} activities[] = {ACTIVITY(streams),     ACTIVITY(links),          ACTIVITY(timers),
                  ACTIVITY(sockets),     ACTIVITY(binaries),       ACTIVITY(tables),
                  ACTIVITY(collections), ACTIVITY(blocking_calls), ACTIVITY(workers),
                  ACTIVITY(bounds),      ACTIVITY(freezes),        ACTIVITY(partitions)};

#define ACTIVITIES (sizeof activities / sizeof *activities)

static atomic_bool stopping;

static void repeat(rk_proc *self, rk_term arg) {
    size_t which = rk_uint_value(arg) / COPIES, copy = rk_uint_value(arg) % COPIES;
    player me = {(uint64_t)rk_now(), (unsigned)copy};
    rk_set_label(self, activities[which].name);
    do {
        activities[which].round(self, &me);
        require(self, rk_is_none(rk_receive(self, RK_NO_WAIT)));
        activities[which].rounds[copy]++;
    } while (!stopping);
}

static void watch(rk_proc *self, long seconds) {
    long seen[ACTIVITIES][COPIES] = {0}, changed[ACTIVITIES][COPIES] = {0};
    long early = 0, late = 0; /* the sums of resident memory over the second and the last quarter */
    for (long now = 0; now < seconds; now++) {
        rk_sleep(self, RK_SECONDS(1));
        early += now * 4 / seconds == 1 ? status_figure("VmRSS") : 0;
        late += now * 4 / seconds == 3 ? status_figure("VmRSS") : 0;
        for (size_t i = 0; i < ACTIVITIES * COPIES; i++) {
            long rounds = activities[i / COPIES].rounds[i % COPIES];
            if (rounds != seen[i / COPIES][i % COPIES])
                changed[i / COPIES][i % COPIES] = now;
            seen[i / COPIES][i % COPIES] = rounds;
            require(self, now - changed[i / COPIES][i % COPIES] < HANG_SECONDS);
        }
    }
    if (seconds < HANG_SECONDS)
        return;
    printf("resident memory: %ld KiB early, %ld KiB late\n", early * 4 / seconds,
           late * 4 / seconds);
    require(self, late < early + early / 4);
}

static void app(rk_proc *self, rk_term argv) {
    long seconds = rk_is_cons(argv) ? strtol(rk_c_string(self, rk_head(argv)), NULL, 10) : 0;
    require(self, seconds > 0);
    start_node(self);
    rk_term ref;
    for (size_t i = 0; i < ACTIVITIES * COPIES; i++)
        rk_spawn_with(self, repeat, rk_uint(self, i),
                      &(rk_spawn_options){.link = true, .monitor = &ref});
    watch(self, seconds);
    stopping = true;
    for (size_t i = 0; i < ACTIVITIES * COPIES; i++)
        require(self, rk_expect(self, RK_SECONDS(HANG_SECONDS), "{'DOWN', _, _, _, normal}"));
    for (size_t i = 0; i < ACTIVITIES; i++)
        printf("%s: %ld rounds\n", activities[i].name, (long)activities[i].rounds[0]);
}

int main(int argc, char **argv) {
    rk_options options = {
        .schedulers = 16, .stacks = 32, .log_level = RK_LOG_ERROR, .pe_timeout = SILENCE};
    return rk_main_with(argc, argv, app, &options);
}
