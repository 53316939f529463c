/* pubsub.c: publish and subscribe on several machines. A client can use any node, and hears what is
 * published on all of them. There is no leader, and no Erlang or EPMD.
 *
 *     export ROOKERY_COOKIE=secret ROOKERY_PEERS=a@10.0.0.1:4370,b@10.0.0.2:4370,c@10.0.0.3:4370
 *     pubsub a@10.0.0.1 7000        # and likewise on the other two
 *
 * A client sends lines, and each is answered by a line that starts with OK or ERR:
 *
 *     SUB topic, UNSUB topic    it then gets `MSG topic text` for each publication
 *     PUB topic text            OK, and how many subscribers it was sent to
 *     COUNT topic               OK, and how many subscribers this node knows of
 *     NODES                     OK, and the nodes that are connected
 *
 * Every client also gets `UP node` and `DOWN node` as they come and go.
 */
#include <rookery.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define WRITE_TIMEOUT RK_SECONDS(30)
/* For a node that has stopped reading, but is not yet down. */
#define PUBLISH_TIMEOUT RK_SECONDS(1)

enum {
    LONGEST_LINE = 65536,
    MOST_TOPICS = 100,
    LINES_AT_ONCE = 32,
    MOST_UNREAD = 16 << 20 /* bytes; a client that falls further behind is dropped */
};

typedef struct {
    rk_term socket, topics; /* `topics` is a map, used as a set */
} session;

static rk_term scope(void) {
    return rk_atom("topics");
}

static void put_line(rk_proc *self, const session *me, const char *verb, rk_term rest) {
    rk_term line = rk_make(self, "[%, %, $\\n]", RK_AS_TEXT(verb), rest);
    if (rk_socket_write(self, me->socket, line, WRITE_TIMEOUT) != RK_OK)
        rk_exit(self, rk_make(self, "{shutdown, %}", rk_reason(self)));
}

static void put_count(rk_proc *self, const session *me, size_t count) {
    put_line(self, me, "OK ", rk_to_text(self, rk_uint(self, count)));
}

static void subscribe(rk_proc *self, session *me, rk_term topic) {
    if (rk_is_none(rk_map_get(me->topics, topic))) {
        if (rk_map_size(me->topics) == MOST_TOPICS) {
            put_line(self, me, "ERR too many subscriptions", RK_NIL);
            return;
        }
        me->topics = rk_map_put(self, me->topics, topic, RK_NIL);
        rk_pg_join(self, scope(), topic, rk_self(self));
    }
    put_line(self, me, "OK", RK_NIL);
}

static void unsubscribe(rk_proc *self, session *me, rk_term topic) {
    me->topics = rk_map_remove(self, me->topics, topic);
    bool was_member = rk_pg_leave(self, scope(), topic, rk_self(self));
    put_line(self, me, was_member ? "OK" : "ERR not subscribed", RK_NIL);
}

static void list_nodes(rk_proc *self, const session *me) {
    rk_term names = RK_NIL;
    RK_FOR_EACH(node, rk_nodes(self)) {
        names = rk_make(self, "[%, $\\s, %]", names, RK_AS_TEXT(rk_atom_name(node)));
    }
    put_line(self, me, "OK", names);
}

/* What one client writes reaches the terminals of others, so it must not be able to steer them. */
static bool is_plain_text(rk_term line) {
    const uint8_t *bytes = rk_binary_bytes(line);
    for (size_t i = 0; i < rk_binary_size(line); i++)
        if (bytes[i] < ' ' || bytes[i] == 0x7F ||
            (i > 0 && bytes[i - 1] == 0xC2 && bytes[i] < 0xA0))
            return false;
    return true;
}

/* Returns the first word of `*text`, and moves past it and the blanks after it. */
static rk_term take_word(rk_proc *self, const char **text) {
    const char *word = *text;
    size_t length = strcspn(word, " ");
    *text += length + strspn(word + length, " ");
    return rk_binary(self, word, length);
}

static void obey(rk_proc *self, session *me, const char *line) {
    const char *verb = rk_c_string(self, take_word(self, &line));
    rk_term topic = take_word(self, &line);
    bool has_topic = rk_binary_size(topic) > 0;
    if (strcmp(verb, "NODES") == 0)
        list_nodes(self, me);
    else if (has_topic && strcmp(verb, "SUB") == 0)
        subscribe(self, me, topic);
    else if (has_topic && strcmp(verb, "UNSUB") == 0)
        unsubscribe(self, me, topic);
    else if (has_topic && strcmp(verb, "COUNT") == 0)
        put_count(self, me, rk_length(rk_pg_members(self, scope(), topic)));
    else if (has_topic && strcmp(verb, "PUB") == 0)
        put_count(self, me,
                  rk_pg_publish(self, scope(), topic,
                                rk_make(self, "{published, %, %}", topic, RK_AS_TEXT(line)),
                                PUBLISH_TIMEOUT));
    else
        put_line(self, me, "ERR try SUB topic, UNSUB topic, PUB topic text, COUNT topic or NODES",
                 RK_NIL);
}

static void client(rk_proc *self, rk_term socket) {
    session me = {socket, rk_map_new(self)};
    if (rk_socket_hand_over(self, socket, rk_self(self)) != RK_OK)
        return;
    rk_monitor_nodes(self, true);
    rk_socket_activate(self, socket, LINES_AT_ONCE);
    for (;;) {
        rk_term msg = rk_receive(self, RK_FOREVER), topic, text;
        const char *node;
        if (rk_match(self, msg, "{published, %, %}", &topic, &text))
            put_line(self, &me, "MSG ", rk_make(self, "[%, $\\s, %]", topic, text));
        else if (rk_match(self, msg, "{data, _, %}", &text) && is_plain_text(text))
            obey(self, &me, rk_c_string(self, text));
        else if (rk_match(self, msg, "{data, _, _}"))
            put_line(self, &me, "ERR control characters are not allowed", RK_NIL);
        else if (rk_match(self, msg, "{passive, _}"))
            rk_socket_activate(self, socket, LINES_AT_ONCE);
        else if (rk_match(self, msg, "{nodeup, %}", RK_INTO_ATOM(&node)))
            put_line(self, &me, "UP ", rk_text(self, node));
        else if (rk_match(self, msg, "{nodedown, %}", RK_INTO_ATOM(&node)))
            put_line(self, &me, "DOWN ", rk_text(self, node));
        else if (rk_match(self, msg, "{closed, _, _}"))
            return;
    }
}

static void door(rk_proc *self, rk_term listener) {
    rk_spawn_options bounded = {
        .mailbox = {.max_bytes = MOST_UNREAD, .overflow = RK_OVERFLOW_KILL}};
    for (rk_term socket; rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK;)
        if (rk_try_spawn(self, client, socket, &bounded, NULL) != RK_OK)
            rk_socket_close(self, socket);
    rk_exit(self, rk_reason(self));
}

static RK_NORETURN void give_up(rk_proc *self, const char *what) {
    rk_term reason = rk_reason(self);
    fprintf(stderr, "pubsub: %s: %s\n", what,
            rk_c_string(self, rk_is_binary(reason) ? reason : rk_to_text(self, reason)));
    rk_halt(self, 1);
}

static void app(rk_proc *self, rk_term argv) {
    rk_term name, port_text, number, listener;
    uint16_t port;
    if (!rk_match(self, argv, "[%, %]", &name, &port_text) ||
        rk_parse(self, rk_c_string(self, port_text), rk_binary_size(port_text), &number) != RK_OK ||
        !rk_match(self, number, "%", &port)) {
        fputs("usage: pubsub NAME@HOST CLIENT_PORT, with ROOKERY_COOKIE and ROOKERY_PEERS set\n",
              stderr);
        rk_halt(self, 2);
    }
    rk_pg_groups(self, scope()); /* so that it knows the subscribers before the first client asks */
    if (rk_node_start(self, rk_c_string(self, name), &(rk_node_options){.no_epmd = true}) != RK_OK)
        give_up(self, "cannot start the node");
    rk_socket_options lines = {.framing = RK_FRAME_LINE, .max_frame = LONGEST_LINE};
    const char *host = strchr(rk_atom_name(rk_node_name()), '@') + 1;
    if (rk_tcp_listen(self, host, port, &lines, &listener) != RK_OK ||
        rk_signal_subscribe(self, SIGTERM) != RK_OK)
        give_up(self, "cannot listen for clients");
    rk_spawn_link(self, door, listener);
    printf("ready on port %u\n", rk_socket_port(listener));
    fflush(stdout);
    rk_assert_receive(self, RK_FOREVER, "{signal, _}");
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
