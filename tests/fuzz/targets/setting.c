/* setting.c: the input is lines. Those that start with ROOKERY_ are environment variables, and the
 * others are the plan of a seeded run.
 *
 * The variables are only read, and no runtime starts with them, since they can name files and start
 * OS processes. The plan is carried out, by two simulated hosts. */
#include "erlang/keeper.h"
#include "erlang/settings.h"
#include "explore/trial.h"
#include "fuzz/targets/verbs.h"
#include "memory/pages.h"
#include "runtime/options.h"
#include "runtime/variables.h"
#include "telemetry/settings.h"

#include <stdlib.h>
#include <unistd.h>

#define PREFIX "ROOKERY_"

enum {
    MOST_VARIABLES = 16,
    PORT = 7,
    CANNOT_START = 2 /* from rk_main_with */
};

/* Variables */

static char *variables[MOST_VARIABLES + 1];

static bool options_are_taken(void) {
    rk_options settled, again;
    rk__telemetry_settings telemetry;
    char error[400] = "";
    if (!rk__options_settle(NULL, &settled, error, sizeof error) ||
        rk__telemetry_settle(&telemetry, &settled.telemetry, error, sizeof error) != RK_OK) {
        RK_REQUIRE(strstr(error, PREFIX) && "the error names a variable");
        return false;
    }
    rk__warn_of_idle_variables(&settled);
    RK_REQUIRE(telemetry.mask <= RK_TELEMETRY_ALL);
    settled.ignore_environment = true; /* what a variable can set, a program can set too */
    RK_REQUIRE(rk__options_settle(&settled, &again, error, sizeof error));
    return true;
}

static bool node_settings_are_taken(rk_proc *self) {
    rk__node_settings settings;
    rk_term peers;
    if (rk__settle_node(self, FUZZ_NODE, &(rk_node_options){0}, &settings) != RK_OK ||
        rk__settle_peers(self, NULL, &settings, &peers) != RK_OK) {
        RK_REQUIRE(rk_is_binary(rk_reason(self)));
        return false;
    }
    RK_REQUIRE(settings.options.tick_time.ns >= RK_MILLIS(1).ns);
    RK_REQUIRE(settings.cookie[0] || settings.parent_socket[0]);
    return true;
}

/* The plan */

#define GREETING "a greeting that is long enough to be cut short"

/* Whatever the faults, a frame arrives whole or not at all, and a replaced file is never torn. */
static void server(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_term greeting = rk_text(self, GREETING), listener, socket, data;
    RK_REQUIRE(rk_file_read_all(self, "kept", &data) != RK_OK || rk_equal(data, greeting));
    if (rk_tcp_listen(self, "0.0.0.0", PORT, &(rk_socket_options){RK_FRAME_PREFIX_1}, &listener) !=
        RK_OK)
        return;
    for (; rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK;
         rk_socket_close(self, socket)) {
        if (rk_socket_read(self, socket, RK_MILLIS(20), &data) != RK_OK)
            continue;
        RK_REQUIRE(rk_equal(data, greeting));
        if (rk_file_append_all(self, "log", data) == RK_OK && !rk_sim_rarely(self, "skip"))
            RK_REQUIRE(rk_file_replace(self, "kept", data) != RK_INVALID);
    }
}

static void client(rk_proc *self, rk_term unused) {
    (void)unused;
    for (rk_term socket;; rk_sleep(self, RK_MILLIS(10))) {
        if (rk_tcp_connect(self, "b", PORT, &(rk_socket_options){RK_FRAME_PREFIX_1}, RK_MILLIS(20),
                           &socket) != RK_OK)
            continue;
        RK_REQUIRE(rk_socket_write(self, socket, rk_text(self, GREETING), RK_MILLIS(20)) !=
                   RK_INVALID);
        rk_socket_close(self, socket);
    }
}

static bool node_is_settled;

static void tester(rk_proc *self, rk_term unused) {
    (void)unused;
    char **own = environ;
    environ = variables;
    node_is_settled = node_settings_are_taken(self);
    environ = own;
    rk_sim_start(self, "a", client, RK_NONE, NULL);
    rk_sim_start(self, "b", server, RK_NONE, NULL);
    rk_sim_set_faults(self, RK_SIM_FAULT_ALL);
    rk_sleep(self, RK_MILLIS(50));
}

/* The choices in a journal, as a plan, for free(). */
static char *plan_in(const char *journal) {
    char *plan = calloc(1, strlen(journal) + sizeof "none"), *end = plan;
    RK_REQUIRE(plan);
    for (char *choice; (choice = journal_next(&journal, "choice")); free(choice))
        end = stpcpy(stpcpy(end, choice), "\n");
    stpcpy(end, "none");
    return plan;
}

/* Returns the choices that the run has made, as plan_in does; or null if it refuses the plan. */
static char *carry_out(const char *plan) {
    fuzz_file plan_file = fuzz_new_file(), journal_file = fuzz_new_file();
    RK_REQUIRE(write(plan_file.fd, plan, strlen(plan)) >= 0);
    char names[2][64];
    (void)snprintf(names[0], sizeof *names, PREFIX "SEED_PLAN=@%s", plan_file.path);
    (void)snprintf(names[1], sizeof *names, PREFIX "SEED_JOURNAL=%s", journal_file.path);
    char *environment[] = {names[0], names[1], NULL}, **own = environ;
    environ = environment;
    rk_options options = {.seed = 1,
                          .seed_kills = 1000,
                          .max_atoms = 1 << 24,
                          .no_fault_handler = true,
                          .no_inspector = true};
    int status = rk_main_with(0, NULL, tester, &options);
    environ = own;
    RK_REQUIRE((status == 0 || status == CANNOT_START) && rk__pages_in_use() == 0);
    FILE *journal = fdopen(journal_file.fd, "r");
    RK_REQUIRE(journal && close(plan_file.fd) == 0);
    char *text = trial_text(journal, NULL), *made = status == 0 ? plan_in(text) : NULL;
    free(text);
    (void)fclose(journal);
    return made;
}

/* `rookery explore` takes the journal of one run for the plan of the next. */
static bool plan_is_taken(const char *plan) {
    char *first = carry_out(plan), *second = first ? carry_out(first) : NULL;
    bool is_taken = first != NULL;
    RK_REQUIRE(!first || (second && strcmp(first, second) == 0));
    free(first);
    free(second);
    return is_taken;
}

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    (void)self;
    char *text = calloc(2, size + 2), *plan = text + size + 2, *end = plan;
    RK_REQUIRE(text);
    memcpy(text, bytes, size);
    size_t count = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (strncmp(line, PREFIX, strlen(PREFIX)) == 0 && count < MOST_VARIABLES)
            variables[count++] = line;
        else if (*line)
            end = stpcpy(stpcpy(end, line), "\n");
    variables[count] = NULL;
    char **own = environ;
    environ = variables;
    bool accepted = options_are_taken() && size > 0;
    environ = own;
    if (*plan)
        accepted &= plan_is_taken(plan) && (node_is_settled || count == 0);
    free(text);
    return accepted;
}

static const char *const samples[] = {
    PREFIX "SCHEDULERS=4\n" PREFIX "STACKS=unlimited\n" PREFIX "STACK_SIZE=64KiB\n" PREFIX
           "LANES=off\n" PREFIX "GRACE=250ms\n" PREFIX "STRESS=yes\n" PREFIX "SHEDULERS=1",
    PREFIX "TELEMETRY=gc, signal+0x10\n" PREFIX "TELEMETRY_FILE=run-%p.rklog\n" PREFIX
           "TELEMETRY_TETHER=on\n" PREFIX "TELEMETRY_RECORDER=8M\n" PREFIX
           "TELEMETRY_SIGNAL=SIGUSR1",
    PREFIX "COOKIE=a\n" PREFIX "TICKTIME=500ms\n" PREFIX "STOP_ON_EOF=0\n" PREFIX
           "PEERS=a@[::1]:2\nnone",
    "variation 3; seeded all",
    "12ms crash b 5ms # why\n0s tear b 9; 0s scatter b 3; 0s keep_names b 1\n.03s partition a|* "
    "5000us",
    "1ms pause a,b 2ms; 2ms skew a 150; 20ms crash_unsynced b 1ms; 0s run_ahead 1; 0s hold_signal "
    "2",
    "0s delay a>b 1ms; 0s loss b>a; 20ms reset a>b; 0s short_write a>b 3; 0s short_read a>b 2",
    "0s small_buffers a; 9ms lookup_error a; 0s disk_delay b 1ms; 9ms disk_error b; 30ms disk_full "
    "b 1s",
    "seeded rare; 40ms kill 1",
};

static rk_term sample_texts(rk_proc *self) {
    rk_term seeds = RK_NIL;
    for (size_t i = 0; i < RK_COUNT_OF(samples); i++)
        seeds = rk_cons(self, rk_text(self, samples[i]), seeds);
    return seeds;
}

const fuzz_target fuzz_setting = {.seeds = sample_texts, .run = run, .starts_runtimes = true};
