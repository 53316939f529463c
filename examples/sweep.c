/* sweep: runs a shell command for every combination of some parameters, on all cores or all PEs.
 * It tries again where the command fails or hangs, and writes a table in CSV.
 *
 *     $ sweep --retries 2 --timeout 60 width=2,3 height=10,20 'echo $((width * height))'
 *     width,height,status,output
 *     2,10,ok,20
 *     2,20,ok,40
 *     3,10,ok,30
 *     3,20,ok,60
 *
 * The command gets the parameters as variables. The exit status is 1 if any combination failed.
 */
#include "argument.h"

#include <rookery.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USAGE "sweep [--retries N] [--timeout SECONDS] [--workers N] NAME=VALUE,... ... COMMAND"

enum {
    MAX_PARAMETERS = 16,
    MAX_POINTS = 1000000,
    MAX_OUTPUT = 65536
};

/* Running one point, which is a list of {Name, Value} */

/* Returns {Point, Output}. It fails by ending its process, and the job then tries it again. A
 * command that is out of time ends with its worker, which owns it. */
static rk_term run_point(rk_proc *self, rk_term point, rk_term script) {
    const char *variables[MAX_PARAMETERS + 1] = {0}, **next = variables;
    RK_FOR_EACH(pair, point) {
        rk_term entry = rk_make(self, "[%, $=, %]", rk_element(pair, 0), rk_element(pair, 1));
        *next++ = rk_c_string(self, rk_iolist_flatten(self, entry));
    }
    rk_subprocess_options options = {.shell = true,
                                     .environment = variables,
                                     .input = RK_STDIO_NULL,
                                     .errors = RK_STDIO_INHERIT,
                                     .max_output = MAX_OUTPUT};
    rk_subprocess_result result;
    const char *command[] = {rk_c_string(self, script), NULL};
    if (rk_subprocess_run(self, command, RK_NONE, &options, &result) != RK_OK) {
        rk_term reason = rk_reason(self);
        int code;
        if (rk_match(self, reason, "max_output"))
            reason = rk_atom("too_much_output");
        rk_exit(self,
                rk_match(self, reason, "%", &code) ? rk_make(self, "{status, %}", code) : reason);
    }
    size_t size = rk_binary_size(result.output);
    while (size > 0 && rk_binary_bytes(result.output)[size - 1] == '\n')
        size--;
    return rk_tuple2(self, point, rk_binary_slice(self, result.output, 0, size));
}
RK_REGISTER(run_point);

/* The grid */

static rk_term split_at_commas(rk_proc *self, const char *text) {
    rk_term parts = RK_NIL;
    do {
        size_t size = strcspn(text, ",");
        parts = rk_cons(self, rk_binary(self, text, size), parts);
        text += size;
    } while (*text++);
    return rk_reverse(self, parts);
}

/* Reads NAME=VALUE,... as {Name, Values}. */
static rk_term read_axis(rk_proc *self, const char *text) {
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    if (size == 0 || text[size] != '=' || strspn(text, "0123456789") > 0)
        usage(self, USAGE);
    return rk_tuple2(self, rk_binary(self, text, size), split_at_commas(self, text + size + 1));
}

/* Every point, with the last axis changing fastest. Points share their tails. */
static rk_term grid_of(rk_proc *self, rk_term axes) {
    rk_term points = rk_make(self, "[[]]");
    RK_FOR_EACH(axis, rk_reverse(self, axes)) {
        rk_term name = rk_element(axis, 0), values = rk_element(axis, 1), longer = RK_NIL;
        if (rk_length(points) * rk_length(values) > MAX_POINTS) {
            fprintf(stderr, "sweep: there are more than %d combinations\n", MAX_POINTS);
            rk_halt(self, 2);
        }
        RK_FOR_EACH(value, values)
            RK_FOR_EACH(point, points)
                longer = rk_make(self, "[[{%, %} | %] | %]", name, value, point, longer);
        points = rk_reverse(self, longer);
    }
    return points;
}

/* The table */

static void print_field(rk_term text, char end) {
    const uint8_t *bytes = rk_binary_bytes(text);
    size_t size = rk_binary_size(text);
    bool quoted = false;
    for (size_t i = 0; i < size; i++)
        quoted |= bytes[i] == ',' || bytes[i] == '"' || bytes[i] < ' ';
    fputs(quoted ? "\"" : "", stdout);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '"')
            putchar('"');
        putchar(bytes[i]);
    }
    printf("%s%c", quoted ? "\"" : "", end);
}

static void print_row(rk_proc *self, const rk_job_result *result) {
    bool failed = rk_is_none(result->value);
    RK_FOR_EACH(pair, failed ? result->item : rk_element(result->value, 0))
        print_field(rk_element(pair, 1), ',');
    print_field(failed ? rk_to_text(self, result->reason) : rk_text(self, "ok"), ',');
    print_field(failed ? rk_text(self, "") : rk_element(result->value, 1), '\n');
    fflush(stdout);
}

/* Prints the rows as they come. Commands are in process groups of their own, which Ctrl-C misses,
 * so a signal halts the runtime, and that ends each of them. */
static void print_rows(rk_proc *self, rk_term job) {
    const rk_term news[] = {rk_job_stream(job), RK_MAILBOX};
    size_t which;
    while (rk_await_any(self, 2, news, RK_FOREVER, &which) == RK_OK) {
        int signal_number;
        if (which == 1) {
            rk_assert_match(self, rk_receive(self, RK_NO_WAIT), "{signal, %}", &signal_number);
            rk_halt(self, 128 + signal_number);
        }
        rk_job_result result;
        rk_status status = rk_job_next(self, job, RK_FOREVER, &result);
        if (status == RK_CLOSED)
            return;
        if (status != RK_OK)
            break;
        print_row(self, &result);
    }
    rk_exit(self, rk_reason(self));
}

/* The program */

/* Returns the axes. */
static rk_term read_arguments(rk_proc *self, rk_term argv, rk_job_options *options) {
    rk_term axes = RK_NIL, word;
    while (!rk_match(self, argv, "[%]", &options->shared)) {
        if (rk_match(self, argv, "[<<\"--retries\">>, % | %]", &word, &argv))
            options->retries = (uint32_t)number(self, word, "--retries", 0, 1000);
        else if (rk_match(self, argv, "[<<\"--timeout\">>, % | %]", &word, &argv))
            options->item_timeout = RK_SECONDS(number(self, word, "--timeout", 1, 100000000));
        else if (rk_match(self, argv, "[<<\"--workers\">>, % | %]", &word, &argv))
            options->workers = (uint32_t)number(self, word, "--workers", 1, 1000);
        else if (rk_length(axes) < MAX_PARAMETERS && rk_list_next(&argv, &word))
            axes = rk_cons(self, read_axis(self, rk_c_string(self, word)), axes);
        else
            usage(self, USAGE);
    }
    if (rk_is_nil(axes))
        usage(self, USAGE);
    return rk_reverse(self, axes);
}

static void app(rk_proc *self, rk_term argv) {
    /* A worker holds one point at a time, so no command runs again for another's fault. */
    rk_job_options options = {.batch = 1, .prefetch = 1};
    rk_term axes = read_arguments(self, argv, &options), points = grid_of(self, axes);
    rk_assert_ok(self, rk_signal_subscribe(self, SIGINT));
    rk_assert_ok(self, rk_signal_subscribe(self, SIGTERM));
    RK_FOR_EACH(axis, axes)
        print_field(rk_element(axis, 0), ',');
    puts("status,output");

    rk_term job = rk_job_map(self, run_point, points, &options);
    print_rows(self, job);

    rk_job_stats stats;
    rk_job_info(job, &stats);
    fprintf(stderr, "sweep: %zu succeeded, %zu failed, %zu retries\n", stats.succeeded,
            stats.failed, stats.retried);
    rk_halt(self, stats.failed > 0 || ferror(stdout));
}

int main(int argc, char **argv) {
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, no command's status could be learnt */
    return rk_main(argc, argv, app);
}
