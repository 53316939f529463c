/* profiled.c: a host that keeps its cores busy until its input ends, and fails if it was disturbed.
 *
 *   handlers   it has a handler for every signal, and threads that compute between system calls
 *   blocks     it blocks every signal, and has a thread that collects them
 *   spreads    each of its PEs computes, and a line of input starts a worker that does too
 */
#include <rookery.h>

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* Ends a function, so that its last call is no tail call. */
#define KEEP_FRAME() __asm__ volatile("")

static _Atomic int disturbances, own_signals;
static _Atomic bool is_over;

static inline __attribute__((always_inline)) void inlined_loop(void) {
    for (volatile int i = 0; i < 200000; i++) {
    }
}

static FRAME void compute(void) {
    inlined_loop();
}

static FRAME void descend(rk_proc *self, long depth) {
    if (depth > 0)
        descend(self, depth - 1);
    else
        for (; !rk_cancelled(self); rk_yield(self))
            compute();
    KEEP_FRAME();
}

static void spinner(rk_proc *self, rk_term depth) {
    descend(self, (long)rk_int_value(depth));
    KEEP_FRAME();
}
RK_REGISTER(spinner);

static void spin_as(rk_proc *self, long depth, rk_spawn_options options) {
    rk_spawn_with(self, spinner, rk_int(self, depth), &options);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    if (info->si_code == SI_USER)
        own_signals++;
    else
        disturbances++;
}

/* Neither call is restarted after a handler has run. */
static FRAME void *alternate(void *unused) {
    while (!is_over) {
        compute();
        disturbances += nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL) != 0;
        compute();
        disturbances += poll(NULL, 0, 1) != 0;
    }
    return unused;
}

static void alternating(rk_proc *self, rk_term unused) {
    alternate(NULL);
    KEEP_FRAME();
}

static void *collect_signals(void *all) {
    for (;;) {
        compute();
        disturbances += sigtimedwait(all, NULL, &(struct timespec){.tv_nsec = 100000}) > 0;
    }
    return NULL;
}

/* The runtime has a handler for these, and hands a real fault on. */
static bool is_fault(int number) {
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT;
}

static void start_thread(const char *name, void *(*body)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument) != 0)
        abort();
    pthread_setname_np(thread, name);
}

static const char *mode;

static void app(rk_proc *self, rk_term argv) {
    if (strcmp(mode, "handlers") == 0) {
        spin_as(self, 0, (rk_spawn_options){.name = rk_atom("named"), .label = "unseen"});
        spin_as(self, 1, (rk_spawn_options){.label = "a;b <i>&\033[2J\n\xff\uFFFF]]>"});
        spin_as(self, 2, (rk_spawn_options){.label = "compact", .compact = true});
        spin_as(self, 200, (rk_spawn_options){.label = "deep"});
        spin_as(self, 600, (rk_spawn_options){.label = "too deep"});
        rk_spawn_with(self, alternating, RK_NIL, &(rk_spawn_options){.own_thread = true});
        start_thread("host", alternate, NULL);
    }
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++)
        rk_spawn_on(self, pe, spinner, rk_int(self, 0));
    puts("ready");
    (void)fflush(stdout);
    for (rk_pe worker; getchar() != EOF;)
        if (rk_worker_start(self, NULL, &worker) == RK_OK)
            rk_spawn_on(self, worker, spinner, rk_int(self, 3));

    for (int number = 1; number < NSIG && strcmp(mode, "handlers") == 0; number++) {
        struct sigaction now;
        if (!is_fault(number) && number != SIGKILL && number != SIGSTOP &&
            sigaction(number, NULL, &now) == 0)
            disturbances += now.sa_sigaction != on_signal;
    }
    is_over = true;
    printf("%d disturbances, %d signals\n", disturbances, own_signals);
}

int main(int argc, char **argv) {
    static sigset_t all;
    mode = argc > 1 ? argv[1] : "";
    for (int number = 1; number < NSIG && strcmp(mode, "handlers") == 0; number++)
        if (!is_fault(number))
            sigaction(number,
                      &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    if (strcmp(mode, "blocks") == 0) {
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, NULL);
        start_thread("collector", collect_signals, &all);
    }
    return rk_main_with(argc, argv, app,
                        &(rk_options){.schedulers = 1,
                                      .pes = strcmp(mode, "spreads") == 0 ? 2 : 1,
                                      .long_stretch = RK_FOREVER});
}
