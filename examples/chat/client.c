/* client.c: one connection, and the protocol. Each line from the client is a command, and is
 * answered with a line that starts with OK or ERR. */
#include "chat.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define WRITE_TIMEOUT RK_SECONDS(30)
#define ARCHIVE_TIMEOUT RK_SECONDS(30)
#define FAREWELL_TIMEOUT RK_SECONDS(2)

enum {
    LINES_AT_ONCE = 32,
    LONGEST_NAME = 64,
    MOST_TOPICS = 100,
    USUAL_HISTORY = 20,
    MOST_HISTORY = 1000
};

typedef struct {
    rk_term socket, nick;
    int topics;
} session;

static void put(rk_proc *self, const session *me, rk_term lines) {
    if (rk_socket_write(self, me->socket, lines, WRITE_TIMEOUT) != RK_OK)
        rk_exit(self, rk_make(self, "{shutdown, %}", rk_reason(self)));
}

static void answer(rk_proc *self, const session *me, const char *line) {
    put(self, me, rk_make(self, "[%, $\\n]", RK_AS_TEXT(line)));
}

/* Passes a request to the archive, and its answer to the client. */
static void consult(rk_proc *self, const session *me, rk_term request) {
    rk_term reply, lines = RK_NIL, why;
    if (rk_call(self, rk_atom("archive"), request, ARCHIVE_TIMEOUT, &reply) != RK_OK)
        answer(self, me, "ERR the archive does not answer");
    else if (rk_match(self, reply, "ok") || rk_match(self, reply, "{ok, %}", &lines))
        put(self, me, rk_make(self, "[%, <<\"OK\\n\">>]", lines));
    else if (rk_match(self, reply, "{error, %}", &why))
        put(self, me, rk_make(self, "[<<\"ERR \">>, %, $\\n]", why));
}

/* The commands. Each takes a name, which is a nick or a topic, and the rest of the line. */

static void set_nick(rk_proc *self, session *me, rk_term nick, const char *rest) {
    me->nick = nick;
    answer(self, me, "OK");
}

static void subscribe(rk_proc *self, session *me, rk_term topic, const char *rest) {
    if (me->topics == MOST_TOPICS) {
        answer(self, me, "ERR too many subscriptions");
        return;
    }
    me->topics += rk_group_join(self, topic, rk_self(self));
    answer(self, me, "OK");
}

static void unsubscribe(rk_proc *self, session *me, rk_term topic, const char *rest) {
    bool was_member = rk_group_leave(self, topic, rk_self(self));
    me->topics -= was_member;
    answer(self, me, was_member ? "OK" : "ERR not subscribed");
}

static void publish(rk_proc *self, session *me, rk_term topic, const char *text) {
    consult(self, me, rk_make(self, "{publish, %, %, %}", topic, me->nick, RK_AS_TEXT(text)));
}

static void recall(rk_proc *self, session *me, rk_term topic, const char *rest) {
    char *end;
    long count = strtol(rest, &end, 10);
    if (*end || (*rest && (count < 1 || count > MOST_HISTORY)))
        answer(self, me, "ERR the count is from 1 to 1000");
    else
        consult(self, me, rk_make(self, "{history, %, %}", topic, *rest ? count : USUAL_HISTORY));
}

static const struct {
    const char *verb;
    void (*run)(rk_proc *self, session *me, rk_term name, const char *rest);
    bool takes_more;
} commands[] = {{"NICK", set_nick, false},
                {"SUB", subscribe, false},
                {"UNSUB", unsubscribe, false},
                {"PUB", publish, true},
                {"HISTORY", recall, true}};

/* What one client writes reaches the terminals of others, so it must not be able to steer them. */
static bool is_plain_text(rk_term line) {
    const uint8_t *bytes = rk_binary_bytes(line);
    for (size_t i = 0; i < rk_binary_size(line); i++) {
        bool high_control = i > 0 && bytes[i - 1] == 0xC2 && bytes[i] < 0xA0; /* in UTF-8 */
        if ((bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == 0x7F || high_control)
            return false;
    }
    return true;
}

/* Returns the first word of `*text`, and moves past it and the blanks after it. */
static rk_term take_word(rk_proc *self, const char **text) {
    const char *word = *text + strspn(*text, " \t");
    size_t length = strcspn(word, " \t");
    *text = word + length + strspn(word + length, " \t");
    return rk_binary(self, word, length);
}

static rk_result obey(rk_proc *self, session *me, const char *line) {
    const char *verb = rk_c_string(self, take_word(self, &line));
    rk_term name = take_word(self, &line);
    if (*verb == 0)
        return RK_NOREPLY;
    if (strcasecmp(verb, "QUIT") == 0)
        return RK_STOP(rk_atom("normal"));
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcasecmp(verb, commands[i].verb) != 0)
            continue;
        if (rk_binary_size(name) == 0 || rk_binary_size(name) > LONGEST_NAME ||
            (*line && !commands[i].takes_more))
            answer(self, me, "ERR a name is one word of 1 to 64 bytes");
        else
            commands[i].run(self, me, name, line);
        return RK_NOREPLY;
    }
    answer(
        self, me,
        "ERR try NICK name, SUB topic, UNSUB topic, PUB topic text, HISTORY topic [count], QUIT");
    return RK_NOREPLY;
}

static rk_result greet(rk_proc *self, rk_term socket, void *state) {
    session *me = state;
    *me = (session){.socket = socket, .nick = rk_text(self, "guest")};
    if (rk_socket_hand_over(self, socket, rk_self(self)) != RK_OK)
        return RK_STOP(rk_reason(self));
    rk_trap_exits(self, true); /* so that being stopped waits its turn behind our messages */
    rk_socket_activate(self, socket, LINES_AT_ONCE);
    return RK_NOREPLY;
}

static rk_result serve(rk_proc *self, rk_term msg, void *state) {
    session *me = state;
    rk_term line;
    if (rk_match(self, msg, "{line, %}", &line)) {
        put(self, me, line);
    } else if (rk_match(self, msg, "{data, _, %}", &line)) {
        if (is_plain_text(line))
            return obey(self, me, rk_c_string(self, line));
        answer(self, me, "ERR control characters are not allowed");
    } else if (rk_match(self, msg, "{passive, _}")) {
        rk_socket_activate(self, me->socket, LINES_AT_ONCE);
    } else if (rk_match(self, msg, "{closed, _, _}")) {
        if (rk_match(self, msg, "{closed, _, emsgsize}"))
            answer(self, me, "ERR the line is longer than 4096 bytes");
        return RK_STOP(rk_atom("normal"));
    }
    return RK_NOREPLY;
}

static void say_goodbye(rk_proc *self, rk_term reason, void *state) {
    const session *me = state;
    rk_time deadline = rk_deadline(FAREWELL_TIMEOUT);
    if (rk_socket_write(self, me->socket, rk_text(self, "BYE\n"), deadline) == RK_OK &&
        rk_socket_finish(self, me->socket, deadline) != RK_OK)
        rk_log(self, RK_LOG_DEBUG, RK_NONE, "the client did not hang up");
}

const rk_server client = {.state_size = sizeof(session),
                          .state_terms = 2,
                          .init = greet,
                          .handle_info = serve,
                          .terminate = say_goodbye};
