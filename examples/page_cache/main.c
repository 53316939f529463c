/* page_cache: an HTTP service whose handlers call libcurl and SQLite directly, as any C program
 * does.
 *
 *     GET /page/NAME     the page from the database; or else fetched from /origin/NAME, and stored
 *     GET /origin/NAME   stands in for a slow server elsewhere: answers after --delay milliseconds
 *     GET /fetches       how many requests the origin has had
 *
 * Each connection has a process. It listens on loopback, and talks only to itself. SIGHUP empties
 * the cache, and SIGTERM or SIGINT stops it.
 */
#include "../argument.h"
#include "page_cache.h"

#include <curl/curl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#define USAGE "page_cache [--port N] [--database FILE] [--delay MILLISECONDS] [--polling]"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    LONGEST_LINE = 8192,
    LONGEST_NAME = 64
};

/* These are set before any handler starts. */
static uint16_t port = 8080;
static long delay_ms = 100;
static rk_term (*fetch)(rk_proc *self, const char *url) = fetch_blocking;

static atomic_long fetches;

/* Handlers */

static rk_term page(rk_proc *self, const char *name) {
    rk_term body = store_get(self, name);
    if (rk_is_none(body)) {
        char url[64 + LONGEST_NAME];
        snprintf(url, sizeof url, "http://127.0.0.1:%u/origin/%s", port, name);
        body = fetch(self, url);
        store_put(self, name, body);
    }
    return body;
}

static rk_term origin(rk_proc *self, const char *name) {
    fetches++;
    rk_sleep(self, RK_MILLIS(delay_ms));
    return rk_make(self, "[<<\"This is \">>, %, <<\".\\n\">>]", RK_AS_TEXT(name));
}

/* What follows `prefix` in `path`, if that is a name, which needs no escaping in a URL; or null. */
static const char *name_after(const char *path, const char *prefix) {
    if (strncmp(path, prefix, strlen(prefix)) != 0)
        return NULL;
    const char *name = path + strlen(prefix);
    size_t length = strspn(name, NAME_CHARACTERS);
    return length > 0 && length <= LONGEST_NAME && !name[length] ? name : NULL;
}

/* The body for `path`, or RK_NONE. */
static rk_term route(rk_proc *self, const char *path) {
    const char *name;
    if ((name = name_after(path, "/page/")))
        return page(self, name);
    if ((name = name_after(path, "/origin/")))
        return origin(self, name);
    if (strcmp(path, "/fetches") == 0)
        return rk_to_text(self, rk_int(self, fetches));
    return RK_NONE;
}

/* Just enough of HTTP */

static rk_term response(rk_proc *self, const char *status, rk_term body) {
    char head[256];
    snprintf(head, sizeof head,
             "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
             "Connection: close\r\n\r\n",
             status, rk_iolist_size(body));
    return rk_make(self, "[%, %]", RK_AS_TEXT(head), body);
}

static rk_term answer(rk_proc *self, const char *request) {
    char path[256];
    if (!request || sscanf(request, "GET %255s", path) != 1)
        return response(self, "400 Bad Request", rk_text(self, "Only GET is served.\n"));
    rk_term body = route(self, path);
    if (rk_is_none(body))
        return response(self, "404 Not Found",
                        rk_text(self, "Try /page/NAME, with up to 64 letters, digits, _ and -.\n"));
    return response(self, "200 OK", body);
}

/* A handler that fails is logged, and only its own connection is lost. */
static void handler(rk_proc *self, rk_term socket) {
    rk_time deadline = rk_deadline(RK_SECONDS(30));
    rk_term request, header;
    if (rk_socket_hand_over(self, socket, rk_self(self)) != RK_OK ||
        rk_socket_read(self, socket, deadline, &request) != RK_OK)
        return;
    do {
        if (rk_socket_read(self, socket, deadline, &header) != RK_OK)
            return;
    } while (rk_binary_size(header) > 0);
    rk_term reply = answer(self, rk_c_string(self, request));
    if (rk_socket_write(self, socket, reply, RK_SECONDS(30)) == RK_OK)
        rk_socket_close(self, socket);
}

/* The tree */

static void acceptor(rk_proc *self, rk_term listener) {
    rk_term socket;
    while (rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK)
        if (rk_supervisor_start_child(self, rk_atom("handlers"), socket, NULL) != RK_OK)
            rk_socket_close(self, socket);
    rk_exit(self, rk_reason(self));
}

/* If the database fails it, it is restarted, and a SIGHUP that comes meanwhile waits for it. */
static rk_result subscribe(rk_proc *self, rk_term arg, void *state) {
    return rk_signal_subscribe(self, SIGHUP) == RK_OK ? RK_NOREPLY : RK_STOP(rk_reason(self));
}

static rk_result empty_cache(rk_proc *self, rk_term message, void *state) {
    if (rk_match(self, message, "{signal, _}")) {
        store_clear(self);
        rk_log(self, RK_LOG_INFO, RK_NONE, "emptied the cache");
    }
    return RK_NOREPLY;
}

static const rk_server cleaner = {.init = subscribe, .handle_info = empty_cache};

static const rk_supervisor handlers = {
    .strategy = RK_DYNAMIC,
    .children = RK_CHILDREN({.id = "handler", .run = handler, .restart = RK_TEMPORARY})};

static const rk_supervisor service = {
    .intensity = 5,
    .backoff = RK_MILLIS(100),
    .children = RK_CHILDREN({.id = "cleaner", .server = &cleaner},
                            {.id = "handlers", .supervisor = &handlers, .named = true},
                            {.id = "acceptor", .run = acceptor})};

static void app(rk_proc *self, rk_term argv) {
    rk_term database = rk_text(self, "page_cache.db"), word, listener;
    while (!rk_is_nil(argv)) {
        if (rk_match(self, argv, "[<<\"--port\">>, % | %]", &word, &argv))
            port = (uint16_t)number(self, word, "--port", 0, UINT16_MAX);
        else if (rk_match(self, argv, "[<<\"--delay\">>, % | %]", &word, &argv))
            delay_ms = number(self, word, "--delay", 0, 100000);
        else if (rk_match(self, argv, "[<<\"--polling\">> | %]", &argv))
            fetch = fetch_polling;
        else if (!rk_match(self, argv, "[<<\"--database\">>, % | %]", &database, &argv))
            usage(self, USAGE);
    }
    store_open(self, rk_c_string(self, database));
    rk_socket_options lines = {.framing = RK_FRAME_LINE, .max_frame = LONGEST_LINE};
    rk_assert_ok(self, rk_signal_subscribe(self, SIGTERM));
    rk_assert_ok(self, rk_signal_subscribe(self, SIGINT));
    rk_assert_ok(self, rk_tcp_listen(self, "127.0.0.1", port, &lines, &listener));
    port = rk_socket_port(listener);
    rk_term tree = rk_supervisor_start_link(self, &service, listener);
    rk_log(self, RK_LOG_INFO, RK_NONE, "listening on 127.0.0.1 port %u", port);

    rk_assert_receive(self, RK_FOREVER, "{signal, _}");
    rk_assert_ok(self, rk_server_stop(self, tree, rk_atom("normal"), RK_FOREVER));
}

int main(int argc, char **argv) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        fputs("page_cache: libcurl cannot start\n", stderr);
        return 1;
    }
    int status = rk_main(argc, argv, app);
    store_close();
    curl_global_cleanup();
    return status;
}
