/* jobs: a rate-limited job server, which factors numbers for clients over TCP.
 *
 *     $ jobs '#{port => 7171, rate => 2}' &
 *     $ nc 127.0.0.1 7171
 *     600851475143
 *     {ok,[71,839,1471,6857]}
 *     stats
 *     #{done => 1,failed => 0,refused => 0,running => 0,waiting => 0}
 *
 * The argument overrides any of the settings in `defaults`. SIGTERM or SIGINT stops it.
 */
#include "limiter.h"

#include <signal.h>
#include <stdio.h>

static rk_term defaults(rk_proc *self) {
    return rk_make(self, "#{port => 0,"      /* on loopback; 0 picks a free one */
                         "  rate => 10,"     /* jobs started each second */
                         "  burst => 5,"     /* jobs that may start together after a lull */
                         "  running => 4,"   /* jobs at once */
                         "  waiting => 100," /* jobs in the queue, past which more are refused */
                         "  limit => 5000}" /* milliseconds for one job */);
}

/* The prime factors of a positive integer. */
rk_term run_job(rk_proc *self, rk_term job) {
    uint64_t rest = rk_uint_value(job);
    rk_term factors = RK_NIL;
    for (uint64_t divisor = 2; divisor <= rest / divisor; divisor++) {
        for (; rest % divisor == 0; rest /= divisor)
            factors = rk_cons(self, rk_uint(self, divisor), factors);
        if (divisor % 65536 == 0)
            rk_yield(self); /* where an overdue job is ended */
    }
    if (rest > 1)
        factors = rk_cons(self, rk_uint(self, rest), factors);
    return rk_reverse(self, factors);
}

static rk_term answer(rk_proc *self, rk_term line) {
    const rk_parse_options untrusted = {.existing_atoms = true};
    rk_term stats = rk_atom("stats"); /* first, so that it exists for the parser */
    rk_term request = RK_NONE, reply;
    uint64_t number;
    rk_status status = rk_parse_with(self, (const char *)rk_binary_bytes(line),
                                     rk_binary_size(line), &untrusted, &request);
    if (status == RK_OK && rk_match(self, request, "%", &number) && number > 0)
        request = rk_make(self, "{run, %}", number);
    else if (status != RK_OK || !rk_equal(request, stats))
        return rk_make(self, "{error, bad_request}");

    if (rk_call(self, rk_atom("limiter"), request, RK_FOREVER, &reply) != RK_OK)
        return rk_make(self, "{error, unavailable}");
    return reply;
}

static void session(rk_proc *self, rk_term socket) {
    rk_status status = rk_socket_hand_over(self, socket, rk_self(self));
    rk_term line;
    while (status == RK_OK && rk_socket_read(self, socket, RK_SECONDS(600), &line) == RK_OK) {
        rk_term text = rk_to_text(self, answer(self, line));
        status = rk_socket_write(self, socket, rk_make(self, "[%, $\\n]", text), RK_SECONDS(30));
    }
}

static void acceptor(rk_proc *self, rk_term settings) {
    rk_term listener, socket;
    rk_assert_match(self, settings, "#{listener => %}", &listener);
    while (rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK)
        rk_spawn(self, session, socket);
}

static const rk_supervisor tree = {
    .intensity = 5,
    .children = RK_CHILDREN({.id = "limiter", .server = &limiter, .named = true},
                            {.id = "acceptor", .run = acceptor})};

static RK_NORETURN void quit(rk_proc *self, int status, const char *problem, rk_term cause) {
    fprintf(stderr, "jobs: %s: %s\n", problem, rk_c_string(self, rk_to_text(self, cause)));
    rk_halt(self, status);
}

static rk_term read_settings(rk_proc *self, rk_term argv) {
    rk_term settings = defaults(self), given;
    RK_FOR_EACH(text, argv) {
        if (rk_parse(self, (const char *)rk_binary_bytes(text), rk_binary_size(text), &given) !=
            RK_OK)
            quit(self, 2, "cannot read the settings", rk_reason(self));
        if (!rk_is_map(given))
            quit(self, 2, "the settings must be a map", given);
        RK_FOR_EACH_PAIR(key, value, given) {
            bool is_port = rk_match(self, key, "port");
            uint32_t number;
            if (rk_is_none(rk_map_get(settings, key)))
                quit(self, 2, "no such setting", key);
            if (!rk_match(self, value, "%", &number) || (is_port ? number > 65535 : number == 0))
                quit(self, 2, "a setting is out of range", rk_tuple2(self, key, value));
        }
        settings = rk_map_merge(self, settings, given);
    }
    return settings;
}

static void app(rk_proc *self, rk_term argv) {
    rk_term settings = read_settings(self, argv), listener;
    uint16_t port;
    rk_assert_match(self, settings, "#{port => %}", &port);

    const rk_socket_options lines = {.framing = RK_FRAME_LINE, .max_frame = 256};
    if (rk_tcp_listen(self, NULL, port, &lines, &listener) != RK_OK)
        quit(self, 1, "cannot listen", rk_reason(self));
    if (rk_signal_subscribe(self, SIGTERM) != RK_OK || rk_signal_subscribe(self, SIGINT) != RK_OK)
        quit(self, 1, "cannot handle signals", rk_reason(self));
    rk_supervisor_start_link(self, &tree,
                             rk_map_put(self, settings, rk_atom("listener"), listener));

    printf("listening on port %u\n", rk_socket_port(listener));
    fflush(stdout);
    rk_assert_receive(self, RK_FOREVER, "{signal, _}");
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
