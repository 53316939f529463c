/* launched.c: `launched CASE...` tries the transport that it was launched on. A case that succeeds
 * prints nothing, unless its comment says so. Some take the next argument as a number. */
#include "pe/transport/session.h"
#include "support/harness.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static char **arguments;
static int initialisations;

static rk_pe last_pe(void) {
    return rk_pe_count() - 1;
}

static long next_number(void) {
    check(arguments[1]);
    return strtol(*++arguments, NULL, 10);
}

/* Asking another PE */

static rk_term ask(rk_proc *self, rk_pe pe, rk_compute_fn *fn, rk_term arg) {
    rk_term answer;
    check_ok(rk_await(self, rk_compute(self, pe, fn, arg), RK_FOREVER, &answer));
    return answer;
}

static int64_t ask_number(rk_proc *self, rk_pe pe, rk_compute_fn *fn) {
    return rk_int_value(ask(self, pe, fn, RK_NIL));
}

#define QUESTION(name, answer)                                                                     \
    static rk_term name(rk_proc *self, rk_term arg) {                                              \
        return rk_int(self, answer);                                                               \
    }                                                                                              \
    RK_REGISTER(name)

static int64_t count_schedulers(rk_proc *self) {
    rk_runtime_stats stats;
    rk_runtime_info(self, &stats);
    return (int64_t)stats.schedulers;
}

static int64_t count_entries(const char *path) {
    DIR *folder = opendir(path);
    check(folder);
    int64_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int64_t cpu_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

static int64_t count_mappings_of(const char *name) {
    FILE *maps = fopen("/proc/self/maps", "re");
    check(maps);
    int64_t count = 0;
    for (char line[1024]; fgets(line, sizeof line, maps);)
        count += strstr(line, name) != NULL;
    fclose(maps);
    return count;
}

QUESTION(own_number, rk_pe_self());
QUESTION(os_pid, getpid());
QUESTION(times_initialised, initialisations);
QUESTION(schedulers, count_schedulers(self));
QUESTION(cpu_time, cpu_ns());
QUESTION(peak_memory, peak_bytes());
QUESTION(number_of, ask_number(self, (rk_pe)rk_int_value(arg), own_number));
QUESTION(next_input, getchar());

static rk_term start_worker(rk_proc *self, rk_term arg) {
    rk_pe worker;
    rk_status status = rk_worker_start(self, NULL, &worker);
    return status == RK_OK ? rk_int(self, worker) : rk_atom(rk_status_name(status));
}
RK_REGISTER(start_worker);

static rk_pe worker_of(rk_proc *self, rk_pe pe) {
    return (rk_pe)ask_number(self, pe, start_worker);
}

static rk_term await_loss(rk_proc *self, rk_term pe) {
    while (rk_is_none(rk_pe_exit_reason(self, (rk_pe)rk_int_value(pe))))
        rk_sleep(self, RK_MILLIS(1));
    return rk_pe_exit_reason(self, (rk_pe)rk_int_value(pe));
}
RK_REGISTER(await_loss);

static void check_loss(rk_proc *self, rk_pe witness, rk_pe lost, const char *cause) {
    check_term(self, ask(self, witness, await_loss, rk_int(self, lost)), cause);
}

static void echo(rk_proc *self, rk_term client) {
    for (;;)
        rk_send(self, client, rk_receive(self, RK_FOREVER));
}
RK_REGISTER(echo);

/* Waits to be told how to end its PE. */
static void saboteur(rk_proc *self, rk_term unused) {
    int number;
    rk_term order = rk_receive(self, RK_FOREVER);
    if (rk_match(self, order, "{raise, %}", &number))
        kill(getpid(), number);
    else if (rk_match(self, order, "{exit, %}", &number))
        _exit(number);
    else if (rk_match(self, order, "{halt, %}", &number))
        rk_halt(self, number);
    for (;;) /* it hangs, in plain C */
        pause();
}
RK_REGISTER(saboteur);

static rk_term sabotage(rk_proc *self, rk_pe pe, rk_term order) {
    rk_term pid = rk_spawn_on(self, pe, saboteur, RK_NIL), monitor = rk_monitor(self, pid);
    rk_send(self, pid, order);
    return monitor;
}

static void await_down(rk_proc *self, rk_term monitor) {
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, _}", monitor));
}

/* Starting */

static rk_term greet_all(rk_proc *self, rk_term arg) {
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++)
        check_int(ask_number(self, pe, own_number), pe);
    return arg;
}
RK_REGISTER(greet_all);

/* Prints the number of PEs. */
static void census(rk_proc *self) {
    check_int(rk_pe_self(), 0);
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++) {
        check_int(ask_number(self, pe, times_initialised), 1);
        check(pe == 0 || ask_number(self, pe, os_pid) != getpid());
        ask(self, pe, greet_all, RK_NIL);
    }
    printf("%d\n", rk_pe_count());
}

/* Prints the schedulers of all the PEs together. */
static void cores(rk_proc *self) {
    int64_t total = 0;
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++)
        total += ask_number(self, pe, schedulers);
    printf("%ld\n", (long)total);
}

static void alone(rk_proc *self) {
    check_int(count_mappings_of("mpi.so"), 0);
    check(system("! grep -qs 'rk-pes\\|rk-mpi' /proc/$PPID/task/*/comm") == 0);
}

static void module(rk_proc *self) {
    check(arguments[1] && count_mappings_of(*++arguments) > 0);
}

static void input(rk_proc *self) {
    check_int(ask_number(self, last_pe(), next_input), EOF);
    check_int(getchar(), 'x');
}

static rk_term run_copy(rk_proc *self, rk_term arg) {
    check(system("test \"$(/proc/$PPID/exe census)\" = 1") == 0);
    return arg;
}
RK_REGISTER(run_copy);

static void nested(rk_proc *self) {
    ask(self, 0, run_copy, RK_NIL);
    ask(self, last_pe(), run_copy, RK_NIL);
    ask(self, worker_of(self, last_pe()), run_copy, RK_NIL);
}

/* Ending */

static void crash(rk_proc *self) {
    rk_exit(self, rk_atom("on_purpose"));
}

static void halt(rk_proc *self) {
    sabotage(self, last_pe(), rk_make(self, "{halt, %}", next_number()));
    rk_sleep(self, RK_FOREVER);
}

static void hang(rk_proc *self) {
    sabotage(self, last_pe(), rk_atom("hang"));
    check_int(ask_number(self, last_pe(), own_number), last_pe());
}

/* Prints the OS pid of each PE and of a worker that hangs, and never ends. */
static void stay(rk_proc *self) {
    rk_pe worker = worker_of(self, last_pe());
    sabotage(self, worker, rk_atom("hang"));
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++)
        printf("%ld ", (long)ask_number(self, pe, os_pid));
    printf("%ld\n", (long)ask_number(self, worker, os_pid));
    fflush(stdout);
    rk_sleep(self, RK_FOREVER);
}

static void interrupt(rk_proc *self) {
    check(kill((pid_t)ask_number(self, last_pe(), os_pid), SIGINT) == 0);
    check_int(ask_number(self, last_pe(), own_number), last_pe());
}

static rk_term start_bounded(rk_proc *self, rk_term pe) {
    rk_term pid;
    check_ok(rk_try_spawn_on(self, (rk_pe)rk_int_value(pe), echo, rk_self(self),
                             &(rk_spawn_options){.mailbox.max_count = 1}, &pid));
    return pid;
}
RK_REGISTER(start_bounded);

/* The last PE dies, and takes its worker along. All the others learn of both. No frame has passed
 * between here and that worker, so a bounded mailbox there is known only by hearsay. */
static void lose_pe(rk_proc *self) {
    rk_pe orphan = worker_of(self, last_pe()), witness = worker_of(self, 1);
    rk_term bounded = ask(self, last_pe(), start_bounded, rk_int(self, orphan));
    check_int(rk_int_value(ask(self, witness, number_of, rk_int(self, orphan))), orphan);
    await_down(self, sabotage(self, last_pe(), rk_make(self, "{exit, 7}")));
    for (rk_pe pe = 0; pe < last_pe(); pe++)
        check_loss(self, pe, last_pe(), "{status, 7}");
    check_loss(self, witness, last_pe(), "{status, 7}");
    check_loss(self, witness, orphan, "noconnection");
    check_loss(self, 0, orphan, "noconnection");
    check_status(rk_try_send(self, bounded, RK_NIL, RK_SECONDS(10)), RK_NOCONNECTION);
}

static void say_last_words(rk_proc *self, rk_term listener) {
    for (int i = 0; i < 50; i++)
        rk_send(self, listener, rk_int(self, i));
    _exit(0);
}
RK_REGISTER(say_last_words);

static rk_term hear_last_words(rk_proc *self, rk_term pe) {
    rk_spawn_on(self, (rk_pe)rk_int_value(pe), say_last_words, rk_self(self));
    await_loss(self, pe);
    for (int i = 0; i < 50; i++)
        check_int(rk_int_value(rk_receive(self, RK_SECONDS(0))), i);
    return pe;
}
RK_REGISTER(hear_last_words);

static void last_words(rk_proc *self) {
    ask(self, 1, hear_last_words, rk_int(self, worker_of(self, 0)));
    ask(self, 1, hear_last_words, rk_int(self, last_pe()));
}

/* Traffic */

static rk_term filled(rk_proc *self, size_t size, int byte) {
    rk_builder builder = {0};
    memset(rk_builder_extend(self, &builder, size), byte, size);
    return rk_builder_finish(self, &builder);
}

/* Small and large by turns, since they travel in different ways. */
static rk_term nth_message(rk_proc *self, int n) {
    rk_term list = RK_NIL;
    for (int i = 0; i < (n % 50 == 7 ? 20000 : n % 5); i++)
        list = rk_cons(self, rk_int(self, i), list);
    for (int i = 0; i < (n % 100 == 3 ? 40 : n % 10 == 1); i++)
        list = rk_cons(self, filled(self, 8000 + (size_t)n * 211, n + i), list);
    return rk_make(self, "{%, %}", n, list);
}

static void check_order_through(rk_proc *self, rk_pe pe) {
    rk_term server = rk_spawn_on(self, pe, echo, rk_self(self));
    for (int n = 0; n < 300; n++)
        rk_send(self, server, nth_message(self, n));
    for (int n = 0; n < 300; n++)
        check(rk_equal(rk_receive(self, RK_FOREVER), nth_message(self, n)));
}

static void order(rk_proc *self) {
    check_order_through(self, last_pe());
    check_order_through(self, worker_of(self, last_pe()));
}

static void small_stack(rk_proc *self) {
    rk_term server;
    check_ok(rk_try_spawn_on(self, last_pe(), echo, rk_self(self),
                             &(rk_spawn_options){.stack_size = 48 * 1024}, &server));
    rk_send(self, server, rk_atom("hello"));
    check_term(self, rk_receive(self, RK_FOREVER), "hello");
}

static void swallow(rk_proc *self, rk_term unused) {
    for (;;)
        rk_receive(self, RK_FOREVER);
}
RK_REGISTER(swallow);

static void pour(rk_proc *self, rk_term pe) {
    rk_term sink = rk_spawn_on(self, (rk_pe)rk_int_value(pe), swallow, RK_NIL);
    for (int n = 0;; n = (n + 1) % 100)
        rk_send(self, sink, nth_message(self, n));
}
RK_REGISTER(pour);

/* The program ends with messages of every size on their way between all PEs. */
static void flood(rk_proc *self) {
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++)
        rk_spawn_on(self, pe, pour, rk_int(self, (pe + 1) % rk_pe_count()));
    rk_sleep(self, RK_MILLIS(50));
}

static rk_term push_back_from(rk_proc *self, rk_term number) {
    rk_pe pe = (rk_pe)rk_int_value(number);
    pid_t other = (pid_t)ask_number(self, pe, os_pid);
    rk_term server = rk_spawn_on(self, pe, echo, rk_self(self)), load = filled(self, MIB, 1);
    check(kill(other, SIGSTOP) == 0);
    int sent = 0;
    while (rk_try_send(self, server, load, RK_MILLIS(50)) == RK_OK)
        check(++sent < 1000);
    check(kill(other, SIGCONT) == 0);
    rk_send(self, server, rk_atom("done"));
    while (sent-- > 0)
        check(rk_equal(rk_receive(self, RK_FOREVER), load));
    check_term(self, rk_receive(self, RK_FOREVER), "done");
    return number;
}
RK_REGISTER(push_back_from);

/* From a neighbour, and from a worker whose frames two other PEs relay. */
static void push_back(rk_proc *self) {
    push_back_from(self, rk_int(self, last_pe()));
    ask(self, worker_of(self, 0), push_back_from, rk_int(self, worker_of(self, last_pe())));
}

#define HUGE_SIZE (2048 * MIB + 12345)
#define HUGE_STRIDE (7 * MIB + 1)

static rk_term check_huge(rk_proc *self, rk_term binary) {
    check_int(rk_binary_size(binary), HUGE_SIZE);
    const uint8_t *bytes = rk_binary_bytes(binary);
    for (size_t at = HUGE_SIZE - 1; at < HUGE_SIZE; at -= HUGE_STRIDE)
        check_int(bytes[at], at % 251 + 1);
    return peak_memory(self, binary);
}
RK_REGISTER(check_huge);

static void unmap_huge(void *bytes) {
    munmap(bytes, HUGE_SIZE);
}

/* The sender's pages are nearly all untouched, so a copy would show in its memory too. */
static void huge(rk_proc *self) {
    uint8_t *bytes =
        mmap(NULL, HUGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(bytes != MAP_FAILED);
    madvise(bytes, HUGE_SIZE, MADV_NOHUGEPAGE);
    for (size_t at = HUGE_SIZE - 1; at < HUGE_SIZE; at -= HUGE_STRIDE)
        bytes[at] = (uint8_t)(at % 251 + 1);
    rk_term binary = rk_binary_adopt(self, bytes, HUGE_SIZE, unmap_huge, bytes);
    check_range(rk_int_value(ask(self, last_pe(), check_huge, binary)), HUGE_SIZE,
                HUGE_SIZE * 3 / 2);
    check_range(peak_bytes(), 0, HUGE_SIZE / 2);
}

/* Prints the last PE's use of a core, in hundredths of a percent. A PE that spun would use all. */
static void idle(rk_proc *self) {
    rk_sleep(self, RK_MILLIS(100));
    int64_t start = rk_now(), before = ask_number(self, last_pe(), cpu_time);
    rk_sleep(self, RK_MILLIS(next_number()));
    int64_t used = ask_number(self, last_pe(), cpu_time) - before;
    printf("%ld\n", (long)(used * 10000 / (rk_now() - start)));
}

static rk_term mark_here(rk_proc *self, rk_term arg) {
    rk_emit_event(self, rk_telemetry_intern("mark"), rk_uint_value(arg), 0);
    return arg;
}
RK_REGISTER(mark_here);

/* Records events whose order is known: on PE 0, on the last PE, on its worker, and on PE 0. */
static void marks(rk_proc *self) {
    rk_pe places[] = {0, last_pe(), worker_of(self, last_pe()), 0};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        ask(self, places[i], mark_here, rk_uint(self, i));
        rk_sleep(self, RK_MILLIS(50));
    }
}

/* Workers */

static rk_term contain(rk_proc *self, rk_term arg) {
    rk_pe worker, first;
    check_ok(rk_worker_start(self, &(rk_worker_options){.schedulers = 3}, &worker));
    first = worker;
    int64_t descriptors = count_entries("/proc/self/fd");
    check_int(ask_number(self, worker, times_initialised), 1);
    check_term(self, ask(self, worker, start_worker, RK_NIL), "unsupported");
    check_int(rk_int_value(ask(self, 0, number_of, rk_int(self, worker))), worker);
    ask(self, worker, greet_all, RK_NIL);

    pid_t pid = (pid_t)ask_number(self, worker, os_pid);
    rk_term monitor = sabotage(self, worker, rk_atom("hang"));
    check(rk_worker_kill(self, worker));
    check_term(self, rk_pe_exit_reason(self, worker), "killed");
    check(kill(pid, 0) != 0);
    check(!rk_worker_kill(self, worker));
    await_down(self, monitor);
    check_loss(self, 0, worker, "killed");

    const char *const ends[][2] = {{"{raise, 14}", "{signal, 14}"},
                                   {"{exit, 3}", "{status, 3}"},
                                   {"{halt, 4}", "{status, 4}"}};
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++) {
        check_ok(rk_worker_restart(self, &worker));
        rk_term how;
        check_ok(rk_parse(self, ends[i][0], strlen(ends[i][0]), &how));
        await_down(self, sabotage(self, worker, how));
        check_loss(self, 0, worker, ends[i][1]);
    }

    check_ok(rk_worker_restart(self, &worker));
    check_ok(rk_worker_restart(self, &worker));
    check(worker > first);
    check_int(ask_number(self, worker, schedulers), 3);
    check_int(count_entries("/proc/self/fd"), descriptors);
    return rk_int(self, first);
}
RK_REGISTER(contain);

static rk_term try_to_spawn(rk_proc *self, rk_term pe) {
    rk_term pid;
    return rk_atom(
        rk_status_name(rk_try_spawn_on(self, (rk_pe)rk_int_value(pe), echo, RK_NIL, NULL, &pid)));
}
RK_REGISTER(try_to_spawn);

/* A worker that starts after another's end never hears of it, and must still not wait for it. */
static void workers(rk_proc *self) {
    rk_term gone = ask(self, last_pe(), contain, RK_NIL);
    rk_pe latecomer = worker_of(self, 0);
    check_term(self, ask(self, latecomer, try_to_spawn, gone), "noconnection");
    check_term(self, ask(self, latecomer, try_to_spawn, rk_int(self, 900)), "noconnection");
}

static void bad_workers(rk_proc *self) {
    rk_pe worker = -1;
    setenv("INITIALISER", "hangs", true);
    check_status(rk_worker_start(self, &(rk_worker_options){.timeout = RK_MILLIS(50)}, &worker),
                 RK_TIMEOUT);
    check_loss(self, 0, rk_pe_count(), "killed");
    setenv("INITIALISER", "fails", true);
    check_status(rk_worker_start(self, NULL, &worker), RK_EXITED);
    check_term(self, rk_reason(self), "{status, 2}");
    unsetenv("INITIALISER");

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, files.rlim_max});
    check_status(rk_worker_start(self, NULL, &worker), RK_SYSTEM);
    setrlimit(RLIMIT_NOFILE, &files);
    check_term_contains(self, rk_reason(self), "Too many open files");

    /* As when the shared library has been upgraded since this PE loaded it. */
    rk__session.identity = ~rk__session_identity();
    check_status(rk_worker_start(self, NULL, &worker), RK_EXITED);
    check_int(worker, -1);
}

static void no_atoms(rk_proc *self) {
    char name[16];
    rk_term atom;
    for (int i = 0; rk_try_atom(name, (size_t)sprintf(name, "a%d", i), &atom) == RK_OK; i++) {
    }
    rk_pe worker;
    check_ok(rk_worker_start(self, NULL, &worker));
    check(rk_worker_kill(self, worker));
}

/* The executable is deleted, as by a new build, and a worker still starts. */
static void replaced(rk_proc *self) {
    check(unlink(program_invocation_name) == 0);
    rk_pe worker = worker_of(self, 0);
    check_int(ask_number(self, worker, own_number), worker);
}

/* A worker may wake a process only while it lives. */
static void deadlock(rk_proc *self) {
    rk_worker_kill(self, worker_of(self, 0));
    rk_receive(self, RK_FOREVER);
}

/* The program */

#define CASE(name)                                                                                 \
    { #name, name }

static const struct {
    const char *name;
    void (*run)(rk_proc *self);
} cases[] = {
    CASE(census),    CASE(module),      CASE(cores),      CASE(alone),    CASE(input),
    CASE(nested),    CASE(crash),       CASE(halt),       CASE(hang),     CASE(stay),
    CASE(interrupt), CASE(lose_pe),     CASE(last_words), CASE(order),    CASE(small_stack),
    CASE(flood),     CASE(push_back),   CASE(huge),       CASE(idle),     CASE(marks),
    CASE(workers),   CASE(bad_workers), CASE(replaced),   CASE(deadlock), CASE(no_atoms)};

static void app(rk_proc *self, rk_term argv) {
    for (; *arguments; arguments++) {
        size_t i = 0;
        while (strcmp(cases[i].name, *arguments) != 0)
            check(++i < sizeof cases / sizeof *cases);
        cases[i].run(self);
    }
}

static bool initialiser_is(const char *what) {
    const char *setting = getenv("INITIALISER");
    return setting && strcmp(setting, what) == 0 && rk_pe_self() >= last_pe();
}

static void initialise(rk_proc *self, rk_term argv) {
    check_string(rk_c_string(self, rk_head(argv)), *arguments);
    if (initialiser_is("fails"))
        rk_exit(self, rk_atom("no_licence"));
    if (initialiser_is("hangs"))
        rk_sleep(self, RK_FOREVER);
    if (initialiser_is("exits"))
        _exit(5);
    if (initialiser_is("dawdles"))
        rk_sleep(self, RK_MILLIS(100));
    initialisations++;
}

int main(int argc, char **argv) {
    arguments = argv + 1;
    const char *pes = getenv("PES_OPTION");
    int status = rk_main_with(
        argc, argv, app,
        &(rk_options){.pe_init = initialise, .pes = pes ? (uint32_t)strtoul(pes, NULL, 10) : 0});
    check_int(rk_pe_self(), 0);
    return status;
}
