/* simulation.c: five nodes and three clients, each on a host of its own. For a while the seed
 * injects whatever faults it likes; then they stop. This process hears of every election, commit
 * and acknowledgement, and ends the run as soon as they contradict each other. */
#include "raft.h"

#include <inttypes.h>
#include <stdio.h>

#define STORM RK_SECONDS(15)
#define RECOVERY RK_SECONDS(60) /* TCP itself can take many seconds after a partition */

enum {
    NODES = 5,
    CLIENTS = 3,
    PORT = 7000,
    LONGEST_PAUSE_MS = 300
};

typedef struct {
    rk_term leaders; /* a map from a term to its leader */
    rk_term values;  /* a map from an index to the value that is committed or acknowledged there */
    rk_term entries; /* a map from an index to the entry that is committed there */
    uint64_t commits[NODES], acknowledged[CLIENTS]; /* the latest index of each */
} history;

static void writer(rk_proc *self, rk_term id) {
    client caller = {.node = (int)rk_random(self, NODES)};
    for (unsigned count = 1;; count++) {
        char text[40];
        snprintf(text, sizeof text, "%s:%u", rk_sim_host(self), count);
        rk_term value = rk_text(self, text);
        uint64_t index = client_append(self, &caller, value, RK_FOREVER);
        rk_send(self, cluster.observer, rk_make(self, "{acknowledged, %, %, %}", id, index, value));
        rk_sleep(self, RK_MILLIS(rk_random(self, LONGEST_PAUSE_MS)));
    }
}

/* Records that `key` has `value`, and ends the run with `fault` if it had another. */
static void agree(rk_proc *self, rk_term *map, uint64_t key, rk_term value, const char *fault) {
    rk_term earlier = rk_map_get(*map, rk_uint(self, key));
    if (rk_is_none(earlier))
        *map = rk_map_put(self, *map, rk_uint(self, key), value);
    else if (!rk_equal(earlier, value))
        rk_exit(self, rk_make(self, "{%, %, %, %}", RK_AS_ATOM(fault), key, earlier, value));
}

static void observe(rk_proc *self, history *seen, rk_term news) {
    int id;
    uint64_t number, term;
    rk_term entries, entry, value;
    if (rk_match(self, news, "{leader, %, %}", &id, &number)) {
        agree(self, &seen->leaders, number, rk_int(self, id), "two_leaders_in_term");
    } else if (rk_match(self, news, "{acknowledged, %, %, %}", &id, &number, &value)) {
        agree(self, &seen->values, number, value, "lost_entry");
        seen->acknowledged[id] = number;
    } else if (rk_match(self, news, "{committed, %, %, %}", &id, &number, &entries)) {
        for (; rk_list_next(&entries, &entry); seen->commits[id] = number++) {
            rk_assert_match(self, entry, "<<%:64, %/binary>>", &term, &value);
            agree(self, &seen->entries, number, rk_make(self, "{%, %}", term, value), "lost_entry");
            agree(self, &seen->values, number, value, "lost_entry");
        }
    }
}

/* Whether every client has written past `index`, and every node has committed past it. The nodes
 * have then also shown that they kept all that was acknowledged before. */
static bool has_passed(const history *seen, uint64_t index) {
    bool all = true;
    for (int id = 0; id < NODES; id++)
        all &= seen->commits[id] > index;
    for (int id = 0; id < CLIENTS; id++)
        all &= seen->acknowledged[id] > index;
    return all;
}

static void start_hosts(rk_proc *self) {
    cluster.size = NODES;
    cluster.observer = rk_self(self);
    if (rk_random(self, 4) > 0) /* a small batch leaves more moments for things to go wrong in */
        cluster.batch = 1;
    for (int id = 0; id < NODES; id++) {
        snprintf(cluster.nodes[id].host, sizeof cluster.nodes[id].host, "n%d", id);
        cluster.nodes[id].port = PORT;
    }
    for (int id = 0; id < NODES; id++)
        rk_sim_start(self, cluster.nodes[id].host, raft_node, rk_make(self, "{%, <<\".\">>}", id),
                     &(rk_sim_host_options){.respawn = true});
    for (int id = 0; id < CLIENTS; id++) {
        char name[16];
        snprintf(name, sizeof name, "c%d", id);
        rk_sim_start(self, name, writer, rk_int(self, id), &(rk_sim_host_options){.spared = true});
    }
}

void simulate(rk_proc *self) {
    history seen = {rk_map_new(self), rk_map_new(self), rk_map_new(self)};
    int64_t start = rk_now();
    start_hosts(self);

    rk_sim_set_faults(self, RK_SIM_FAULT_ALL);
    for (rk_time calm = rk_deadline(STORM); rk_remaining(calm) > 0;)
        observe(self, &seen, rk_receive(self, calm));

    rk_sim_set_faults(self, 0);
    uint64_t index = rk_map_size(seen.values);
    for (rk_time limit = rk_deadline(RECOVERY); !has_passed(&seen, index);) {
        if (rk_remaining(limit) == 0)
            rk_exit(self, rk_make(self, "{no_progress_past, %}", index));
        observe(self, &seen, rk_receive(self, limit));
    }
    printf("Seed %" PRIu64 ": %zu leaders and %zu entries in %.1f simulated seconds.\n", rk_seed(),
           rk_map_size(seen.leaders), rk_map_size(seen.values), (double)(rk_now() - start) / 1e9);
}
