/* troubled.c: a program that gets into each kind of trouble that its arguments name, says "ready",
 * and goes on until its standard input ends. */
#include <rookery.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define OUT_OF_LINE __attribute__((noinline))
#define HOSTILE "\x1b[2J\"\\\xff\n\xc2\x9b\xe2\x80\xae"

static atomic_int started;

static void spawn_as(rk_proc *self, const char *name, rk_proc_fn *fn, rk_term arg) {
    rk_spawn_with(self, fn, arg, &(rk_spawn_options){.name = rk_atom(name)});
}

static void say_ready(void) {
    static bool has_said;
    if (!has_said)
        puts("ready");
    has_said = true;
    (void)fflush(stdout);
}

static void await_started(rk_proc *self, int count) {
    while (started < count)
        rk_sleep(self, RK_MILLIS(1));
    started = 0;
}

/* Cycles */

static rk_result call_the_other(rk_proc *self, rk_term other, rk_term from, void *state) {
    rk_expect(self, RK_FOREVER, "go");
    return RK_REPLY(rk_int(self, rk_call(self, other, other, RK_FOREVER, NULL)));
}

static const rk_server caller = {.handle_call = call_the_other};

static void client(rk_proc *self, rk_term names) {
    rk_exit(self, rk_int(self, rk_call(self, rk_element(names, 0), rk_element(names, 1), RK_FOREVER,
                                       NULL)));
}

static void idler(rk_proc *self, rk_term arg) {
    for (;;)
        rk_receive(self, RK_FOREVER);
}

static void leaves(rk_proc *self, rk_term arg) {}

static const rk_supervisor pool = {.strategy = RK_DYNAMIC,
                                   .children = RK_CHILDREN({.id = "hand", .run = idler})};

static const rk_supervisor bank = {
    .children = RK_CHILDREN({.id = "accounts", .server = &caller, .named = true},
                            {.id = "ledger", .server = &caller, .named = true},
                            {.id = "audit", .run = idler},
                            {.id = "import", .run = leaves, .restart = RK_TRANSIENT},
                            {.id = "pool", .supervisor = &pool, .named = true})};

static void cycle(rk_proc *self) {
    rk_supervisor_start_link(self, &bank, RK_NONE);
    for (int i = 0; i < 50; i++)
        if (rk_supervisor_start_child(self, rk_atom("pool"), RK_NIL, NULL) != RK_OK)
            rk_halt(self, 2);
    rk_spawn(self, client, rk_make(self, "{accounts, ledger}"));
    rk_spawn(self, client, rk_make(self, "{ledger, accounts}"));
    for (int i = 0; i < 2; i++) {
        rk_process_stats stats = {0};
        rk_term server = rk_whereis(self, rk_atom(i ? "ledger" : "accounts"));
        while (rk_process_info(self, server, &stats) == RK_OK && stats.state != RK_PROCESS_WAITING)
            rk_sleep(self, RK_MILLIS(1));
    }
    rk_send(self, rk_atom("accounts"), rk_atom("go"));
    rk_send(self, rk_atom("ledger"), rk_atom("go"));
}

/* Calls the `relay` of the next PE, by name, once all have been told to. */
static void relay(rk_proc *self, rk_term parent) {
    if (rk_register(self, rk_atom("relay"), rk_self(self)) != RK_OK)
        rk_halt(self, 2);
    rk_send(self, parent, rk_atom("registered"));
    rk_expect(self, RK_FOREVER, "go");
    rk_term next = rk_make(self, "{relay, %}", rk_pe_node((rk_pe_self() + 1) % rk_pe_count()));
    rk_exit(self, rk_int(self, rk_call(self, next, RK_NIL, RK_FOREVER, NULL)));
}

RK_REGISTER(relay);
RK_REGISTER(idler);

static void ring(rk_proc *self) {
    rk_term relays = RK_NIL;
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++) {
        relays = rk_cons(self, rk_spawn_on(self, pe, relay, rk_self(self)), relays);
        rk_spawn_on(self, pe, idler, RK_NIL);
        rk_expect(self, RK_FOREVER, "registered");
    }
    RK_FOR_EACH(pid, relays)
        rk_send(self, pid, rk_atom("go"));
}

static void hires(rk_proc *self, rk_term parent) {
    rk_pe worker;
    if (rk_worker_start(self, NULL, &worker) != RK_OK)
        rk_halt(self, 2);
    rk_spawn_on(self, worker, idler, RK_NIL);
    rk_send(self, parent, rk_atom("hired"));
    idler(self, RK_NIL);
}

RK_REGISTER(hires);

static void worker(rk_proc *self) {
    rk_spawn_on(self, 1, hires, rk_self(self));
    rk_expect(self, RK_FOREVER, "hired");
}

/* Mailboxes */

static void picky(rk_proc *self, rk_term arg) {
    rk_monitor(self, arg);
    rk_link(self, arg);
    rk_send_every(self, RK_SECONDS(3600), rk_self(self), rk_atom("hourly"));
    started++;
    rk_expect(self, RK_FOREVER, "{never, comes}");
}

static void backlog(rk_proc *self) {
    spawn_as(self, "picky", picky, rk_self(self));
    await_started(self, 1);
    for (int i = 0; i < 50000; i++)
        rk_send(self, rk_atom("picky"), rk_make(self, "{job, %}", i));
    rk_send_every(self, RK_MILLIS(5), rk_atom("picky"), rk_atom("tick"));
}

/* Stuck in C */

static OUT_OF_LINE void spin_for_ever(rk_proc *self) {
    while (!rk_cancelled(self)) {
    }
}

static void spinner(rk_proc *self, rk_term arg) {
    started++;
    spin_for_ever(self);
    rk_exit(self, arg);
}

static void spin(rk_proc *self) {
    rk_spawn(self, spinner, RK_NIL);
    await_started(self, 1);
}

/* poll is never restarted after a handler, so any signal would show. */
static OUT_OF_LINE void block_for_ever(void) {
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1) < 0)
        puts("a system call was interrupted");
}

static void blocker(rk_proc *self, rk_term arg) {
    started++;
    block_for_ever();
    rk_exit(self, arg);
}

static void block(rk_proc *self) {
    rk_spawn(self, blocker, RK_NIL);
    await_started(self, 1);
}

/* With no spare threads left, nothing else runs after this. */
static void jam(rk_proc *self) {
    say_ready();
    for (int i = 0; i < 8; i++)
        rk_spawn(self, blocker, RK_NIL);
}

/* The rest */

static void crowd(rk_proc *self) {
    const char *size = getenv("CROWD");
    for (long i = size ? strtol(size, NULL, 10) : 20000; i > 0; i--)
        rk_spawn_with(self, idler, RK_NIL, &(rk_spawn_options){.compact = i % 10 != 0});
}

static void hostile(rk_proc *self) {
    rk_term pid = rk_spawn_with(self, picky, rk_self(self), &(rk_spawn_options){.label = HOSTILE});
    rk_term name = rk_atom("\x1b[2J\n");
    await_started(self, 1);
    rk_send(self, pid, rk_make(self, "{%, %}", name, rk_text(self, HOSTILE)));
    rk_table_put(self, rk_table_new(self, &(rk_table_options){.name = name}), name, name);
}

static void no_descriptors(rk_proc *self) {
    (void)!rk_fd_wait(self, STDIN_FILENO, RK_READABLE, RK_MILLIS(10), NULL); /* opens the poller */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0) {
    }
}

static void on_signal(int number) {
    (void)!write(STDOUT_FILENO, "a handler ran\n", strlen("a handler ran\n"));
}

/* Takes every signal that it can but the last few. */
static void handlers(rk_proc *self) {
    for (int number = SIGUSR1; number < SIGRTMAX - 4; number++)
        if (number != SIGSEGV && number != SIGTERM && number != SIGCHLD)
            sigaction(number, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

static void app(rk_proc *self, rk_term argv) {
    static const struct {
        const char *name;
        void (*cause)(rk_proc *self);
    } troubles[] = {{"cycle", cycle},
                    {"worker", worker},
                    {"ring", ring},
                    {"backlog", backlog},
                    {"spin", spin},
                    {"block", block},
                    {"jam", jam},
                    {"crowd", crowd},
                    {"hostile", hostile},
                    {"handlers", handlers},
                    {"no_descriptors", no_descriptors}};
    RK_FOR_EACH(argument, argv)
        for (size_t i = 0; i < sizeof troubles / sizeof *troubles; i++)
            if (rk_equal(argument, rk_text(self, troubles[i].name)))
                troubles[i].cause(self);
    say_ready();
    if (getenv("ROOKERY_SEED")) /* it goes on for ever, on the virtual clock */
        for (;;)
            rk_sleep(self, RK_SECONDS(1));
    (void)!rk_fd_wait(self, STDIN_FILENO, RK_READABLE, RK_FOREVER, NULL);
}

int main(int argc, char **argv) {
    /* With APART set, every PE but the first has a network of its own, as on another machine. */
    const char *apart = getenv("APART");
    if (apart && strcmp(apart, "now") == 0 && unshare(CLONE_NEWNET) != 0)
        return 2;
    if (apart)
        setenv("APART", "now", 1);
    return rk_main(argc, argv, app);
}
