/* node_soak SECONDS: three nodes that work with each other, and are cut apart, frozen and killed.
 *
 * The program starts itself once for each node, and relays their connections, so that it can stall
 * or reset those of any pair. Each node checks its own signals: none is lost without a 'DOWN', and
 * none is doubled. After each fault, all must find each other's members again and go on. The first
 * node is never killed, and must not grow.
 */
#include "support/harness.h"
#include "support/probes.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define require(self, condition)                                                                   \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : rk_exit(self, rk_make(self, "{failed, %, %}", __LINE__, RK_AS_TEXT(#condition))))

#define PATIENCE RK_SECONDS(60)
#define TICK_TIME RK_MILLIS(400)

enum {
    NODES = 3,
    FIXED_MEMBERS = 5, /* of each node */
    STREAM_LENGTH = 500,
    ACTIVITIES = 3,
    SECONDS_TO_SHOW_GROWTH = 20
};

static uint64_t dice(rk_proc *self, uint64_t bound) {
    return rk_hash(rk_make(self, "{%, %}", rk_self(self), rk_now())) % bound;
}

static rk_term node_name(int number) {
    char name[32];
    (void)snprintf(name, sizeof name, "n%d@127.0.0.1", number);
    return rk_atom(name);
}

/* A node */

static _Atomic long rounds[ACTIVITIES];

/* Does what its parent, on another node, asks; or ends with the parent or their connection. */
static void servant(rk_proc *self, rk_term parent) {
    static const char bulk[100000];
    rk_monitor(self, parent);
    rk_pg_join(self, RK_NONE, rk_atom("servants"), rk_self(self));
    if (!rk_match(self, rk_receive(self, RK_FOREVER), "stream"))
        rk_exit(self, rk_atom("shutdown"));
    for (int n = 1; n <= STREAM_LENGTH; n++)
        rk_send(self, parent,
                rk_make(self, "{%, %}", n, RK_AS_BYTES(bulk, n % 200 ? 100 : sizeof bulk)));
}

static rk_term new_servant(rk_proc *self, rk_term args) {
    return rk_spawn(self, servant, rk_head(args));
}

/* A call has no timeout, since a fault must end it. Returns RK_NONE if one did. */
static rk_term hire(rk_proc *self, rk_term node) {
    rk_term pid = RK_NONE;
    rk_status status = rk_rpc(self, node, "soak", "servant", rk_make(self, "[%]", rk_self(self)),
                              RK_FOREVER, &pid);
    require(self, status == RK_OK || status == RK_NOCONNECTION);
    return pid;
}

/* What comes after a 'DOWN' with `noconnection` has come over a later connection. */
static bool take_stream(rk_proc *self, rk_term node) {
    rk_term pid = hire(self, node), reason;
    if (rk_is_none(pid))
        return false;
    rk_monitor(self, pid);
    rk_send(self, pid, rk_atom("stream"));
    long seen = 0, n;
    while (rk_select(self, RK_FOREVER, RK_CASE("{%, _}", &n),
                     RK_CASE("{'DOWN', _, _, _, %}", &reason)) == 1)
        require(self, n == ++seen);
    bool is_whole = rk_match(self, reason, "normal");
    require(self, !is_whole || seen == STREAM_LENGTH);
    for (; rk_expect(self, is_whole ? RK_NO_WAIT : RK_MILLIS(50), "{%, _}", &n); seen = n)
        require(self, !is_whole && n > seen);
    return is_whole;
}

static bool link_and_end(rk_proc *self, rk_term node) {
    rk_term pid = hire(self, node), reason;
    if (rk_is_none(pid))
        return false;
    rk_trap_exits(self, true);
    rk_link(self, pid);
    rk_send(self, pid, rk_atom("stop"));
    require(self, rk_expect(self, RK_FOREVER, "{'EXIT', %, %}", pid, &reason));
    require(self, rk_is_none(rk_receive(self, RK_MILLIS(1))));
    return rk_match(self, reason, "shutdown");
}

/* A servant joins once, so it must be seen to join and to leave by turns, and end up gone. */
static bool watch_member(rk_proc *self, rk_term node) {
    rk_term ref = rk_pg_monitor(self, RK_NONE, rk_atom("servants"), NULL), pid = hire(self, node);
    if (rk_is_none(pid))
        return false;
    rk_monitor(self, pid);
    for (bool has_joined = false;;) {
        rk_term message = rk_receive(self, RK_FOREVER), verb, pids;
        if (!rk_match(self, message, "{%, %, _, %}", ref, &verb, &pids)) {
            if (!has_joined)
                return false;
            continue;
        }
        RK_FOR_EACH(member, pids) {
            if (!rk_equal(member, pid))
                continue;
            require(self, rk_match(self, verb, "leave") == has_joined);
            if (has_joined)
                return true;
            has_joined = true;
            rk_kill(self, pid);
        }
    }
}

static void one_round(rk_proc *self, rk_term activity) {
    static bool (*const activities[ACTIVITIES])(rk_proc *, rk_term) = {take_stream, link_and_end,
                                                                       watch_member};
    rk_term node = node_name((int)dice(self, NODES));
    if (!rk_equal(node, rk_node_name()) && activities[rk_int_value(activity)](self, node))
        rounds[rk_int_value(activity)]++;
}

static void repeat(rk_proc *self, rk_term activity) {
    for (rk_term ref, reason;; rk_sleep(self, RK_MILLIS(2))) {
        rk_spawn_with(self, one_round, activity,
                      &(rk_spawn_options){.monitor = &ref, .mailbox.max_count = 16});
        require(self, rk_expect(self, PATIENCE, "{'DOWN', %, _, _, %}", ref, &reason));
        if (!rk_match(self, reason, "normal"))
            rk_exit(self, reason);
    }
}

/* Prints its port, and then answers each line of input with its figures. */
static void be_a_node(rk_proc *self, int number) {
    rk_node_options options = {.exports = RK_EXPORTS({"soak", "servant", 1, .fn = new_servant}),
                               .no_epmd = true,
                               .tick_time = TICK_TIME,
                               .setup_time = RK_SECONDS(1),
                               .max_backoff = RK_MILLIS(100),
                               .max_overflow = 16384};
    for (int i = 0; i < FIXED_MEMBERS; i++)
        rk_pg_join(self, RK_NONE, rk_atom("fixed"), rk_spawn(self, wait_for_ever, RK_NONE));
    require(self, rk_node_start(self, rk_atom_name(node_name(number)), &options) == RK_OK);
    for (int i = 0; i < 2 * ACTIVITIES; i++)
        rk_spawn_link(self, repeat, rk_int(self, i % ACTIVITIES));
    printf("%u\n", rk_node_port());
    while (fflush(stdout) == 0 && rk_fd_wait(self, 0, RK_READABLE, RK_FOREVER, NULL) == RK_OK &&
           getchar() != EOF) {
        rk_runtime_stats stats = runtime_stats(self);
        printf("{%zu, [%ld, %ld, %ld], [%zu, %zu, %zu]}\n",
               rk_length(rk_pg_members(self, RK_NONE, rk_atom("fixed"))), rounds[0], rounds[1],
               rounds[2], stats.memory, stats.processes, stats.atoms);
    }
}

/* The network */

static _Atomic int ports[NODES];
static _Atomic bool stalled[NODES][NODES];

/* Copies one direction of a connection. The two are linked, so that both end with either. */
static void pump(rk_proc *self, rk_term arg) {
    rk_term from, to, data;
    int a, b;
    rk_assert_match(self, arg, "{%, %, %, %}", &from, &to, &a, &b);
    while (rk_socket_read(self, from, RK_FOREVER, &data) == RK_OK) {
        wait_until(self, !stalled[a][b] && !stalled[b][a]);
        if (rk_socket_write(self, to, data, RK_FOREVER) != RK_OK)
            break;
    }
    rk_exit(self, rk_atom("shutdown"));
}

static void relay(rk_proc *self, rk_term arg) {
    rk_term near, far;
    int a, b;
    rk_assert_match(self, arg, "{%, %, %}", &near, &a, &b);
    rk_group_join(self, rk_int(self, a + b), rk_self(self)); /* the sum names the pair */
    if (rk_socket_hand_over(self, near, rk_self(self)) != RK_OK || ports[b] == 0 ||
        rk_tcp_connect(self, NULL, (uint16_t)ports[b], NULL, PATIENCE, &far) != RK_OK)
        return;
    rk_spawn_link(self, pump, rk_make(self, "{%, %, %, %}", far, near, a, b));
    pump(self, rk_make(self, "{%, %, %, %}", near, far, a, b));
}

/* Takes the connections that node A makes to node B. */
static void gate(rk_proc *self, rk_term arg) {
    for (rk_term socket;;) {
        require(self, rk_socket_accept(self, rk_element(arg, 0), RK_FOREVER, &socket) == RK_OK);
        rk_spawn(self, relay, rk_set_element(self, arg, 0, socket));
    }
}

/* The driver */

typedef struct {
    rk_subprocess program;
    char peers[128];
} node;

static rk_term read_term(rk_proc *self, const node *from) {
    rk_term line, term;
    require(self, rk_socket_read(self, from->program.output, PATIENCE, &line) == RK_OK);
    require(self, rk_parse(self, rk_c_string(self, line), rk_binary_size(line), &term) == RK_OK);
    return term;
}

static void open_gates(rk_proc *self, node *nodes, int a) {
    char *text = stpcpy(nodes[a].peers, "ROOKERY_PEERS=");
    for (int b = 0; b < NODES; b++) {
        rk_term listener;
        if (a == b)
            continue;
        require(self, rk_tcp_listen(self, NULL, 0, NULL, &listener) == RK_OK);
        rk_spawn_link(self, gate, rk_make(self, "{%, %, %}", listener, a, b));
        text += sprintf(text, "%s:%u,", rk_atom_name(node_name(b)), rk_socket_port(listener));
    }
}

static void launch(rk_proc *self, node *nodes, int number) {
    const char digit[] = {(char)('0' + number), 0};
    const char *argv[] = {"/proc/self/exe", "node", digit, NULL};
    const char *environment[] = {nodes[number].peers, "ROOKERY_COOKIE=soak",
                                 "ROOKERY_LOG_LEVEL=error", "ROOKERY_SCHEDULERS=4", NULL};
    rk_subprocess_options options = {.environment = environment, .framing = RK_FRAME_LINE};
    require(self, rk_subprocess_start(self, argv, &options, &nodes[number].program) == RK_OK);
    ports[number] = (int)rk_int_value(read_term(self, &nodes[number]));
}

static rk_term figures_of(rk_proc *self, const node *asked) {
    require(self,
            rk_socket_write(self, asked->program.input, rk_text(self, "\n"), PATIENCE) == RK_OK);
    return read_term(self, asked);
}

static bool has_recovered(rk_proc *self, rk_term before, rk_term now) {
    rk_term then = rk_element(before, 1), count;
    RK_FOR_EACH(later, rk_element(now, 1)) {
        if (rk_list_next(&then, &count) && rk_compare(later, count) <= 0)
            return false;
    }
    return rk_match(self, now, "{%, _, _}", NODES * FIXED_MEMBERS);
}

/* Returns the first node's figures of size. */
static rk_term await_recovery(rk_proc *self, const node *nodes) {
    rk_time deadline = rk_deadline(PATIENCE);
    rk_term now = RK_NONE;
    for (int number = NODES - 1; number >= 0; number--) {
        rk_term before = figures_of(self, &nodes[number]);
        while (!has_recovered(self, before, now = figures_of(self, &nodes[number])))
            require(self, rk_remaining(deadline) > 0 && rk_sleep(self, RK_MILLIS(10)));
    }
    return rk_element(now, 2);
}

enum {
    PARTITION,
    FREEZE,
    RESET,
    KILL,
    FAULTS
};

/* A silence lasts from half of the time that the nodes wait, to twice that. */
static void inflict(rk_proc *self, node *nodes, int fault) {
    int a = (int)dice(self, NODES), b = (a + 1) % NODES;
    rk_time silence = RK_NANOS((double)TICK_TIME.ns * (0.5 + (double)dice(self, 150) / 100));
    if (fault == PARTITION) {
        stalled[a][b] = true;
        rk_sleep(self, silence);
        stalled[a][b] = false;
    } else if (fault == FREEZE) {
        rk_subprocess_signal(self, &nodes[a].program, SIGSTOP);
        rk_sleep(self, silence);
        rk_subprocess_signal(self, &nodes[a].program, SIGCONT);
    } else if (fault == RESET) {
        RK_FOR_EACH(pid, rk_group_members(self, rk_int(self, a + b))) {
            rk_kill(self, pid);
        }
    } else {
        a = a ? a : b;
        ports[a] = 0;
        rk_subprocess_close(self, &nodes[a].program);
        require(self, rk_expect(self, PATIENCE, "{exited, %, _}", nodes[a].program.pid));
        launch(self, nodes, a);
    }
}

typedef struct {
    long memory, processes, atoms;
} size;

/* Work in flight makes each figure vary, but a leak raises its least. */
static void note_least(rk_proc *self, size *least, rk_term figures) {
    size now;
    rk_assert_match(self, figures, "[%, %, %]", &now.memory, &now.processes, &now.atoms);
    if (least->memory == 0)
        *least = now;
    *least = (size){now.memory < least->memory ? now.memory : least->memory,
                    now.processes < least->processes ? now.processes : least->processes, now.atoms};
}

static void drive(rk_proc *self, long seconds) {
    node nodes[NODES];
    for (int number = 0; number < NODES; number++) {
        open_gates(self, nodes, number);
        launch(self, nodes, number);
    }
    await_recovery(self, nodes);
    size quarters[4] = {0};
    int faults = 0;
    for (int64_t start = rk_now(), quarter = 0; quarter < 4 || faults % FAULTS; faults++) {
        inflict(self, nodes, faults % FAULTS);
        note_least(self, &quarters[quarter < 3 ? quarter : 3], await_recovery(self, nodes));
        quarter = 4 * (rk_now() - start) / RK_SECONDS(seconds).ns;
    }
    rk_term figures = figures_of(self, &nodes[0]);
    printf("nodes: %d faults; %d each of partitions, freezes, resets and kills\n", faults,
           faults / FAULTS);
    printf("nodes: the first one's rounds of streams, links and groups: %s\n",
           rk_c_string(self, rk_to_text(self, rk_element(figures, 1))));
    if (seconds < SECONDS_TO_SHOW_GROWTH)
        return;
    size early = quarters[1], late = quarters[3];
    printf("nodes: from %ld to %ld KiB, from %ld to %ld processes, from %ld to %ld atoms\n",
           early.memory >> 10, late.memory >> 10, early.processes, late.processes, early.atoms,
           late.atoms);
    require(self, late.memory <= early.memory + early.memory / 4);
    require(self, late.processes <= early.processes + early.processes / 4);
    require(self, late.atoms <= early.atoms + 16); /* a rare failure may name its cause late */
}

static void app(rk_proc *self, rk_term argv) {
    rk_term text;
    long seconds = 0;
    if (rk_match(self, argv, "[<<\"node\">>, %]", &text)) {
        be_a_node(self, *rk_c_string(self, text) - '0');
        return;
    }
    if (rk_match(self, argv, "[%]", &text))
        seconds = strtol(rk_c_string(self, text), NULL, 10);
    if (seconds < 1) {
        (void)fputs("usage: node_soak SECONDS\n", stderr);
        rk_halt(self, 2);
    }
    drive(self, seconds);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
