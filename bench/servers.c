/* servers.c: calling a server, draining its backlog, and keeping a million idle. */
#include "bench.h"

typedef struct {
    rk_term done;
    long sum;
} ledger;

static rk_result init(rk_proc *self, rk_term arg, void *state) {
    (void)self, (void)arg;
    ((ledger *)state)->done = RK_NIL;
    return RK_NOREPLY;
}

static rk_result handle_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from;
    ledger *book = state;
    long n, results = 0;
    if (rk_match(self, request, "{add, %}", &n))
        return RK_REPLY(rk_int(self, book->sum += n));
    RK_FOR_EACH(entry, book->done) {
        results += rk_int_value(rk_element(entry, 1));
    }
    return RK_REPLY(rk_int(self, results));
}

static rk_result handle_info(rk_proc *self, rk_term job, void *state) {
    ledger *book = state;
    long i;
    rk_assert_match(self, job, "{job, %}", &i);
    book->done = rk_make(self, "[{%, %} | %]", job, 2 * i, book->done);
    return RK_NOREPLY;
}

static const rk_server clerk = {.state_size = sizeof(ledger),
                                .state_terms = 1,
                                .init = init,
                                .handle_call = handle_call,
                                .handle_info = handle_info};

static long ask(rk_proc *self, rk_term server, rk_term request) {
    rk_term reply;
    require(rk_call(self, server, request, RK_FOREVER, &reply) == RK_OK, "a call failed");
    return rk_int_value(reply);
}

void calls(rk_proc *self, long count) {
    rk_term server = rk_server_start_link(self, &clerk, RK_NONE);
    long sum = 0;
    int64_t start = rk_now();
    for (long n = count; n > 0; n--)
        sum = ask(self, server, rk_make(self, "{add, %}", n));
    report(ns_each(start, count), "ns/call", sum, triangle(count));
}

enum {
    SERVERS = 1000,
    CLIENTS = 10
};

static void client(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (rk_term, servers), (size_t, own), (size_t, count));
    for (size_t n = 1; n <= count; n++)
        ask(self, rk_element(servers, (100 * own + n) % SERVERS), rk_make(self, "{add, %}", n));
    rk_send(self, parent, rk_make(self, "done"));
}

void call_many(rk_proc *self, long each) {
    rk_term servers[SERVERS];
    for (int i = 0; i < SERVERS; i++)
        servers[i] = rk_server_start_link(self, &clerk, RK_NONE);
    rk_term all = rk_tuple(self, SERVERS, servers);
    int64_t start = rk_now();
    for (int i = 1; i <= CLIENTS; i++)
        rk_spawn(self, client, rk_make(self, "{%, %, %, %}", rk_self(self), all, i, each));
    for (int i = 0; i < CLIENTS; i++)
        rk_assert_receive(self, RK_FOREVER, "done");
    double ns = ns_each(start, CLIENTS * each);
    long sum = 0;
    for (int i = 0; i < SERVERS; i++)
        sum = add_weighted(sum, i + 1, ask(self, servers[i], rk_make(self, "{add, 0}")));
    report(ns, "ns/call", sum, 413571972);
}

static void drain(rk_proc *self, long count, rk_queue_mode mode) {
    const rk_spawn_options options = {.link = true, .mailbox.mode = mode};
    rk_term server;
    require(rk_server_start(self, &clerk, RK_NONE, &options, &server) == RK_OK &&
                rk_server_suspend(self, server, RK_FOREVER) == RK_OK,
            "the server did not start");
    for (long i = 1; i <= count; i++)
        rk_send(self, server, rk_make(self, "{job, %}", i));
    int64_t start = rk_now();
    require(rk_server_resume(self, server, RK_FOREVER) == RK_OK, "the server did not resume");
    ask(self, server, rk_make(self, "{add, 0}"));
    double ns = ns_each(start, count);
    report(ns, "ns/msg", ask(self, server, rk_atom("results")), 2 * triangle(count));
}

void backlog(rk_proc *self, long count) {
    drain(self, count, RK_QUEUE_ON_HEAP);
}

void backlog_off_heap(rk_proc *self, long count) {
    drain(self, count, RK_QUEUE_OFF_HEAP);
}

void idle_servers(rk_proc *self, long count) {
    static const rk_server holder = {0};
    static const rk_child children[] = {{.server = &holder}, {0}};
    static const rk_supervisor pool = {.strategy = RK_DYNAMIC, .children = children};
    rk_term supervisor = rk_supervisor_start_link(self, &pool, RK_NONE);
    long before_kb = status_kb("VmRSS");
    int64_t start = rk_now();
    for (long i = 0; i < count; i++)
        require(rk_supervisor_start_child(self, supervisor, rk_int(self, i), NULL) == RK_OK,
                "a server did not start");
    extra_number("ns_per_start", ns_each(start, count));
    extra_number("at_once", (double)(status_kb("VmRSS") - before_kb) * 1024 / (double)count);
    rk_sleep(self, RK_SECONDS(2));
    double bytes = (double)(status_kb("VmRSS") - before_kb) * 1024;

    rk_child_counts counts;
    require(rk_supervisor_count_children(self, supervisor, &counts) == RK_OK, "cannot count");
    start = rk_now();
    require(rk_server_stop(self, supervisor, rk_atom("normal"), RK_FOREVER) == RK_OK,
            "the supervisor did not stop");
    extra_number("ns_per_stop", ns_each(start, count));
    report(bytes / (double)count, "bytes/server", (long)counts.active, count);
}
