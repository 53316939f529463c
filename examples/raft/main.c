/* raft: a replicated log, after Ongaro and Ousterhout, "In Search of an Understandable Consensus
 * Algorithm" (2014). The same code runs as a real cluster, and under a seed as a simulated one:
 *
 *     rookery explore --seeds 500 -- build/examples/raft
 *     rookery explore --seeds 500 -- build/examples/raft --bug commit-by-count
 *
 * The log is never compacted, and the cluster's members are fixed.
 */
#include "raft.h"

#include "../argument.h"

#include <inttypes.h>
#include <string.h>

static const char USAGE[] =
    "raft [--bug NAME]                  simulate a cluster under faults\n"
    "       raft --list-bugs\n"
    "       raft node ID FOLDER HOST:PORT...   be a node; ID counts from 0\n"
    "       raft append VALUE HOST:PORT...\n"
    "       raft read HOST:PORT";

static const char *const bug_names[BUGS] = {[UNSYNCED_VOTE] = "unsynced-vote",
                                            [UNSYNCED_LOG] = "unsynced-log",
                                            [COMMIT_BY_COUNT] = "commit-by-count",
                                            [STALE_TRUNCATION] = "stale-truncation"};

cluster_config cluster = {.batch = 64};

static void plant(rk_proc *self, rk_term name) {
    for (bug each = NO_BUG + 1; each < BUGS; each++)
        if (rk_match(self, name, "%", RK_AS_TEXT(bug_names[each])))
            cluster.planted = each;
    if (cluster.planted == NO_BUG)
        usage(self, "raft --bug NAME, with a name that raft --list-bugs prints");
}

static void read_addresses(rk_proc *self, rk_term addresses) {
    for (rk_term address, port; rk_list_next(&addresses, &address); cluster.size++) {
        if (cluster.size == MOST_NODES ||
            !rk_match(self, address, "<<%/binary, \":\", %/binary>>",
                      RK_INTO_TEXT(cluster.nodes[cluster.size].host, sizeof cluster.nodes->host),
                      &port))
            usage(self, "give from one to nine addresses, each as HOST:PORT");
        cluster.nodes[cluster.size].port = (uint16_t)number(self, port, "a port", 1, UINT16_MAX);
    }
    if (cluster.size == 0)
        usage(self, USAGE);
}

static void append(rk_proc *self, rk_term value) {
    if (rk_binary_size(value) == 0 || rk_binary_size(value) > LONGEST_VALUE)
        usage(self, "a value has from 1 to 4,096 bytes");
    uint64_t index = client_append(self, &(client){0}, value, RK_SECONDS(30));
    if (index == 0)
        rk_exit(self, rk_make(self, "no_leader_answered"));
    printf("%" PRIu64 "\n", index);
}

static void print_log(rk_proc *self) {
    client caller = {0};
    for (uint64_t index = 1;;) {
        rk_term entries = client_read(self, &caller, index), entry, value;
        if (rk_is_none(entries))
            rk_exit(self, rk_make(self, "no_answer"));
        if (rk_is_nil(entries))
            return;
        for (; rk_list_next(&entries, &entry); index++)
            if (rk_match(self, entry, "<<_:64, %/binary>>", &value) && rk_binary_size(value) > 0)
                printf("%" PRIu64 " %.*s\n", index, (int)rk_binary_size(value),
                       (const char *)rk_binary_bytes(value));
    }
}

static void app(rk_proc *self, rk_term argv) {
    rk_term word, folder, addresses;
    if (rk_match(self, argv, "[<<\"--bug\">>, %]", &word)) {
        plant(self, word);
        simulate(self);
    } else if (rk_is_nil(argv)) {
        simulate(self);
    } else if (rk_match(self, argv, "[<<\"--list-bugs\">>]")) {
        for (bug each = NO_BUG + 1; each < BUGS; each++)
            puts(bug_names[each]);
    } else if (rk_match(self, argv, "[<<\"node\">>, %, % | %]", &word, &folder, &addresses)) {
        read_addresses(self, addresses);
        long id = number(self, word, "the ID", 0, cluster.size - 1);
        raft_node(self, rk_make(self, "{%, %}", id, folder));
    } else if (rk_match(self, argv, "[<<\"append\">>, % | %]", &word, &addresses)) {
        read_addresses(self, addresses);
        append(self, word);
    } else if (rk_match(self, argv, "[<<\"read\">>, %]", &word)) {
        read_addresses(self, rk_cons(self, word, RK_NIL));
        print_log(self);
    } else {
        usage(self, USAGE);
    }
}

int main(int argc, char **argv) {
    bool simulates = argc == 1 || strcmp(argv[1], "--bug") == 0;
    /* ROOKERY_SEED overrides this seed. */
    return rk_main_with(argc, argv, app, &(rk_options){.seed = simulates ? 1 : 0});
}
