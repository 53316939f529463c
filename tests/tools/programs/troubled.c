/* troubled SCENE: a real run with something that the logs must explain. */
#include <rookery.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void require(rk_proc *self, rk_status status) {
    if (status != RK_OK)
        rk_exit(self, rk_reason(self));
}

static rk_term note(rk_proc *self, rk_term item, rk_term shared) {
    rk_emit_event(self, rk_telemetry_intern("item"), 0, 0);
    return item;
}
RK_REGISTER(note);

static rk_term note_late(rk_proc *self, rk_term item) {
    require(self, rk_telemetry_enable(RK_TELEMETRY_USER));
    return note(self, item, RK_NONE);
}
RK_REGISTER(note_late);

static rk_term raise_signal(rk_proc *self, rk_term number) {
    int wanted = 0;
    rk_assert_match(self, number, "%", &wanted);
    (void)signal(wanted, SIG_DFL); /* in place of a sanitizer's handler */
    (void)raise(wanted);
    return number;
}
RK_REGISTER(raise_signal);

static void count(rk_proc *self, rk_term channel, rk_term unused) {
    rk_set_label(self, "counter");
    for (int i = 0; i < 1000; i++)
        rk_stream_put(self, channel, rk_make(self, "{item, %}", i));
}
RK_REGISTER(count);

static void isolate(rk_proc *self) {
    rk_term results;
    require(self, rk_parallel_map(self, note, rk_make(self, "[1, 2, 3, 4, 5, 6, 7, 8]"),
                                  &(rk_job_options){.isolate = true, .workers = 4}, &results));
}

/* A worker that only begins a log once it has work. */
static void late(rk_proc *self) {
    rk_pe worker;
    rk_term value;
    require(self, rk_worker_start(self, NULL, &worker));
    require(self, rk_await(self, rk_compute(self, worker, note_late, RK_NIL), RK_FOREVER, &value));
    rk_worker_kill(self, worker);
}

/* A worker that cannot answer the request to close its log. */
static void frozen(rk_proc *self) {
    rk_pe worker;
    rk_term value;
    require(self, rk_worker_start(self, NULL, &worker));
    rk_term never = rk_compute(self, worker, raise_signal, rk_int(self, SIGSTOP));
    (void)!rk_await(self, never, RK_MILLIS(200), &value);
    rk_worker_kill(self, worker);
}

/* PE 1 is killed, and a worker crashes. */
static void deaths(rk_proc *self) {
    rk_pe worker;
    rk_term value;
    require(self, rk_worker_start(self, NULL, &worker));
    (void)!rk_await(self, rk_compute(self, 1, raise_signal, rk_int(self, SIGKILL)), RK_FOREVER,
                    &value);
    (void)!rk_await(self, rk_compute(self, worker, raise_signal, rk_int(self, SIGTERM)), RK_FOREVER,
                    &value);
}

/* A stream and a placeholder, from the last PE. */
static void ports(rk_proc *self) {
    rk_term value, stream = rk_produce(self, rk_pe_count() - 1, count, RK_NONE);
    while (rk_stream_next(self, stream, RK_FOREVER, &value) == RK_OK)
        continue;
    rk_term answer = rk_compute(self, rk_pe_count() - 1, note_late, RK_NIL);
    require(self, rk_await(self, answer, RK_FOREVER, &value));
}

static void child(rk_proc *self, rk_term parent) {
    rk_send(self, parent, rk_self(self));
    rk_exit(self, rk_receive(self, RK_FOREVER));
}

static const rk_supervisor tree = {.strategy = RK_ONE_FOR_ALL,
                                   .children =
                                       RK_CHILDREN({.id = "cache", .run = child, .named = true},
                                                   {.id = "index", .run = child, .named = true})};

/* The first of two children crashes, and both are replaced. */
static void restarts(rk_proc *self) {
    rk_supervisor_start_link(self, &tree, rk_self(self));
    for (int started = 1; started <= 4; started++) {
        rk_receive(self, RK_FOREVER);
        if (started == 2)
            rk_send(self, rk_atom("cache"), rk_make(self, "{corrupt, 7}"));
    }
}

static void stuck(rk_proc *self) {
    rk_sleep(self, RK_MILLIS(150));
    rk_receive(self, RK_FOREVER);
}

static rk_result ask(rk_proc *self, rk_term other, rk_term from, void *state) {
    static atomic_int asked;
    for (asked++; asked < 2;)
        rk_sleep(self, RK_MILLIS(1));
    return RK_REPLY(rk_int(self, rk_call(self, other, other, RK_FOREVER, NULL)));
}

static const rk_server asker = {.handle_call = ask};
static const rk_supervisor askers = {
    .children = RK_CHILDREN({.id = "accounts", .server = &asker, .named = true},
                            {.id = "ledger", .server = &asker, .named = true})};

static void client(rk_proc *self, rk_term names) {
    (void)!rk_call(self, rk_element(names, 0), rk_element(names, 1), RK_FOREVER, NULL);
}

static void spinner(rk_proc *self, rk_term unused) {
    while (!rk_cancelled(self))
        usleep(1000);
}

static void hoarder(rk_proc *self, rk_term unused) {
    rk_sleep(self, RK_FOREVER);
}

/* A deadlock, a backlog and a process that never yields, and then enough events to push all that
 * out of a flight recording. It lasts until SIGTERM. */
static void hung(rk_proc *self) {
    require(self, rk_signal_subscribe(self, SIGTERM));
    rk_supervisor_start_link(self, &askers, RK_NONE);
    rk_spawn(self, client, rk_make(self, "{accounts, ledger}"));
    rk_spawn(self, client, rk_make(self, "{ledger, accounts}"));
    rk_spawn(self, spinner, RK_NONE);
    rk_term pid = rk_spawn(self, hoarder, RK_NONE);
    for (int i = 0; i < 50000; i++)
        rk_send(self, pid, RK_NIL);
    rk_sleep(self, RK_MILLIS(1200));
    for (int i = 0; i < 20000; i++)
        note(self, RK_NIL, RK_NIL);
    (void)puts("hung");
    (void)fflush(stdout);
    rk_expect(self, RK_SECONDS(300), "{signal, _}");
}

static void app(rk_proc *self, rk_term argv) {
    static const struct {
        const char *name;
        void (*play)(rk_proc *self);
    } scenes[] = {{"isolate", isolate}, {"late", late},   {"frozen", frozen},
                  {"deaths", deaths},   {"ports", ports}, {"restarts", restarts},
                  {"stuck", stuck},     {"hung", hung}};
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(scenes[i].name, rk_c_string(self, rk_head(argv))) == 0)
            scenes[i].play(self);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
