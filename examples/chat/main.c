/* chat: a publish-and-subscribe server that `nc` can talk to.
 *
 *     chat [--host ADDRESS] [--port N] [--database FILE]
 *
 *     NICK name               OK
 *     SUB topic, UNSUB topic  OK; in between, `MSG topic nick text` for each message
 *     PUB topic text          OK, once it is stored and on its way to every subscriber
 *     HISTORY topic [count]   `PAST topic nick text` for the last 20, or up to 1,000; then OK
 *     QUIT                    BYE
 *
 * A bad command gets ERR and the cause. A line has at most 4,096 bytes and no control characters, a
 * name 64 bytes, and a client 100 subscriptions. A client that falls far behind is cut off, as is
 * one that reads nothing for 30 s. It listens on loopback by default, and asks for no password.
 *
 * SIGTERM or SIGINT drains it: every message that was acknowledged still reaches its subscribers,
 * and each client is told goodbye.
 */
#include "chat.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* A client that falls this far behind is ended, so nobody ever waits for it. */
static const rk_spawn_options cut_off_when_slow = {
    .mailbox = {.max_count = 10000, .max_bytes = 4 << 20, .overflow = RK_OVERFLOW_KILL}};

/* SQLite blocks its thread on the disk. */
static const rk_spawn_options on_own_thread = {.own_thread = true};

static const rk_supervisor clients = {.strategy = RK_DYNAMIC,
                                      .children = RK_CHILDREN({.id = "client",
                                                               .server = &client,
                                                               .restart = RK_TEMPORARY,
                                                               .options = &cut_off_when_slow})};

/* They stop in reverse: no new connections, then the clients, and the database last. */
static const rk_supervisor chat = {
    .strategy = RK_ONE_FOR_ONE,
    .intensity = 5,
    .children = RK_CHILDREN(
        {.id = "archive", .server = &archive, .named = true, .options = &on_own_thread},
        {.id = "clients", .supervisor = &clients, .named = true}, {.id = "door", .server = &door})};

static RK_NORETURN void usage(rk_proc *self) {
    fputs("usage: chat [--host ADDRESS] [--port N] [--database FILE]\n"
          "The defaults are 127.0.0.1, 7070 and chat.db.\n",
          stderr);
    rk_halt(self, 2);
}

static long port_in(rk_proc *self, rk_term argument) {
    const char *text = rk_c_string(self, argument);
    char *end;
    long port = strtol(text, &end, 10);
    if (end == text || *end || port < 0 || port > UINT16_MAX)
        usage(self);
    return port;
}

static rk_term read_settings(rk_proc *self, rk_term argv) {
    rk_term host = rk_text(self, "127.0.0.1"), database = rk_text(self, "chat.db"), value;
    long port = 7070;
    while (!rk_match(self, argv, "[]")) {
        if (rk_match(self, argv, "[<<\"--port\">>, % | %]", &value, &argv))
            port = port_in(self, value);
        else if (!rk_match(self, argv, "[<<\"--host\">>, % | %]", &host, &argv) &&
                 !rk_match(self, argv, "[<<\"--database\">>, % | %]", &database, &argv))
            usage(self);
    }
    return rk_make(self, "#{host => %, port => %, database => %}", host, port, database);
}

static void app(rk_proc *self, rk_term argv) {
    rk_term settings = read_settings(self, argv);
    rk_assert_ok(self, rk_signal_subscribe(self, SIGTERM));
    rk_assert_ok(self, rk_signal_subscribe(self, SIGINT));
    rk_term tree = rk_supervisor_start_link(self, &chat, settings);

    rk_assert_receive(self, RK_FOREVER, "{signal, _}");
    rk_log(self, RK_LOG_INFO, RK_NONE, "draining");
    rk_assert_ok(self, rk_call(self, rk_atom("archive"), rk_atom("drain"), RK_SECONDS(30), NULL));
    rk_assert_ok(self, rk_server_stop(self, tree, rk_atom("normal"), RK_FOREVER));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
