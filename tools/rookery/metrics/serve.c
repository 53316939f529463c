/* serve.c: the HTTP server of `rookery metrics --listen`, on libevent. */
#include "metrics/scrape.h"

#include "support.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>

enum {
    LARGEST_HEAD = 16384,
    IDLE_SECONDS = 90 /* longer than the usual time between scrapes, which keep their connection */
};

typedef struct {
    const scrape_target *target;
    struct event_base *events;
} server;

static void reply(struct evhttp_request *request, int status, const char *text, size_t size) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), text, size);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void on_scrape(struct evhttp_request *request, void *context) {
    const server *state = context;
    char *text = NULL, error[400];
    size_t size = 0;
    FILE *page = must(open_memstream(&text, &size));
    bool is_whole = scrape(state->target, page, error, sizeof error);
    if (!is_whole)
        (void)fprintf(page, "%s\n", error);
    must(fclose(page) == 0 ? text : NULL);
    reply(request, is_whole ? HTTP_OK : HTTP_SERVUNAVAIL, text, size);
    free(text);
}

static void on_other_path(struct evhttp_request *request, void *unused) {
    static const char hint[] = "The metrics are at /metrics.\n";
    (void)unused;
    reply(request, HTTP_NOTFOUND, hint, strlen(hint));
}

static void on_tick(evutil_socket_t unused_fd, short unused_events, void *context) {
    const server *state = context;
    (void)unused_fd, (void)unused_events;
    if (!target_is_alive(state->target))
        event_base_loopbreak(state->events);
}

static void announce(struct evhttp_bound_socket *listener, const char *host) {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } address = {0};
    getsockname(evhttp_bound_socket_get_fd(listener), &address.any, &(socklen_t){sizeof address});
    if (address.any.sa_family == AF_INET6)
        printf("http://[%s]:%d/metrics\n", host, ntohs(address.six.sin6_port));
    else
        printf("http://%s:%d/metrics\n", host, ntohs(address.four.sin_port));
    (void)fflush(stdout);
}

void serve_metrics(const scrape_target *target, const char *host, uint16_t port) {
    (void)signal(SIGPIPE, SIG_IGN);
    server state = {target, must(event_base_new())};
    struct evhttp *http = must(evhttp_new(state.events));
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http, LARGEST_HEAD);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_timeout(http, IDLE_SECONDS);
    evhttp_set_cb(http, "/metrics", on_scrape, &state);
    evhttp_set_gencb(http, on_other_path, NULL);
    struct evhttp_bound_socket *listener = evhttp_bind_socket_with_handle(http, host, port);
    if (!listener)
        fatal("cannot listen on port %d of %s: %s", port, host, strerror(errno));
    announce(listener, host);

    struct event *tick = must(event_new(state.events, -1, EV_PERSIST, on_tick, &state));
    event_add(tick, &(struct timeval){.tv_sec = 1});
    event_base_dispatch(state.events);
    event_free(tick);
    evhttp_free(http);
    event_base_free(state.events);
}
