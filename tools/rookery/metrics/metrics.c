/* metrics.c: `rookery metrics`, which gives a running program's figures to Prometheus. */
#include "inspect/metrics.h"

#include "command.h"
#include "metrics/scrape.h"
#include "support.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    char host[INET6_ADDRSTRLEN];
    uint16_t port;
} endpoint;

static bool is_loopback(const char *host) {
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

/* Reads PORT, ADDRESS:PORT or [ADDRESS]:PORT. */
static endpoint parse_endpoint(const command_line *command, const char *text) {
    const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
    char *end;
    unsigned long port = strtoul(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || *end || port > UINT16_MAX)
        usage_error(command, "--listen takes a port from 0 to 65535, not \"%s\"", digits);
    endpoint at = {"127.0.0.1", (uint16_t)port};
    int size = colon ? (int)(colon - text) : 0;
    bool has_brackets = size >= 2 && *text == '[' && colon[-1] == ']';
    if (size > 0 && strncmp(text, "localhost:", (size_t)size + 1) != 0)
        (void)snprintf(at.host, sizeof at.host, "%.*s", size - 2 * has_brackets,
                       text + has_brackets);
    if (!is_loopback(at.host))
        usage_error(command,
                    "--listen serves on loopback only, since it asks for no password; \"%s\" is "
                    "no such address",
                    at.host);
    return at;
}

/* They stay on for as long as the connections are open. Workers' meters are not exported. */
static void turn_meters_on(live_program *program) {
    for (live_pe *pe = program->pes; pe < program->pes + program->count; pe++) {
        live_part part;
        if (pe->hello.pe >= program->first->hello.pe_count)
            continue;
        live_ask(pe, RK_REQUEST_METERING, NULL, 0);
        if (!live_next(pe, &part))
            warning("the meters of PE %d stay off: %s", pe->hello.pe, pe->error);
    }
}

static void print_once(const scrape_target *target) {
    char error[400];
    if (!scrape(target, stdout, error, sizeof error))
        fatal("%s", error);
    if (fflush(stdout) != 0 || ferror(stdout))
        fatal("cannot write standard output: %s", strerror(errno));
}

static void serve(const scrape_target *target, const endpoint *at) {
#ifdef RK_HAVE_LIBEVENT
    serve_metrics(target, at->host, at->port);
    warning("the program has ended");
#else
    (void)target, (void)at;
    fatal("this build has no libevent, which --listen needs");
#endif
}

static int run(const command_line *command) {
    const char *listen = command_option(command, "listen");
    bool meters = command_option(command, "meters");
    if (command->operand_count != 1)
        usage_error(command, "metrics takes one process id");
    endpoint at = listen ? parse_endpoint(command, listen) : (endpoint){0};
    live_program program;
    live_open(&program, command->operands[0]);
    scrape_target target = target_of(&program);
    if (meters)
        turn_meters_on(&program);
    else
        live_close(&program);
    if (listen) {
        serve(&target, &at);
    } else {
        sleep(meters); /* so that they have something to show */
        print_once(&target);
    }
    live_close(&program);
    rk__vector_free(&target.pes);
    return EXIT_SUCCESS;
}

const command_verb metrics_verb = {
    .name = "metrics",
    .operands = "PID",
    .summary = "Gives a running program's gauges, counters and meters to Prometheus",
    .details = "The program needs no setting. Each of its PEs on this machine has its own series.\n"
               "With --listen it prints its URL, and serves until the program ends. Without, it\n"
               "prints one page: at once, or with --meters after a second.\n",
    .example = "  rookery metrics --listen 9464 1234\n",
    .options = {{"listen", "PORT", "serve /metrics on loopback; 0 picks a free port"},
                {"meters", NULL, "keep the runtime's own meters on, which slows the program"}},
    .no_filters = true,
    .run = run,
};
