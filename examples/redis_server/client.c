/* client.c: the process of one connection. It answers all the requests that have arrived, and then
 * sends the replies in one write. */
#include "client.h"

#include "parser.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A client that takes this long over one write has stopped reading. Only its own process waits. */
#define WRITE_TIMEOUT RK_SECONDS(60)

enum {
    READS_AHEAD = 256, /* so that a client can send a long pipeline before it reads any reply */
    MOST_UNSENT = 64 << 10,
    LONGEST_NUMBER = 20
};

static void flush(client *c) {
    if (c->output.size > 0 &&
        rk_socket_write(c->self, c->socket, rk_builder_finish(c->self, &c->output),
                        WRITE_TIMEOUT) != RK_OK)
        rk_exit(c->self, rk_make(c->self, "{shutdown, %}", rk_reason(c->self)));
}

void hang_up(client *c) {
    flush(c);
    rk_status status = rk_socket_finish(c->self, c->socket, RK_SECONDS(2));
    rk_exit(c->self, rk_make(c->self, "{shutdown, %}", RK_AS_ATOM(rk_status_name(status))));
}

static void put_line(client *c, const void *bytes, size_t size) {
    uint8_t *line = memcpy(rk_builder_extend(c->self, &c->output, size + 2), bytes, size);
    line[size] = '\r';
    line[size + 1] = '\n';
    if (c->output.size > MOST_UNSENT)
        flush(c);
}

/* Writes `integer` so that it stops at `end`, and returns its start. */
static char *spell(int64_t integer, char *end) {
    uint64_t rest = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do
        *--end = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (integer < 0)
        *--end = '-';
    return end;
}

void reply_line(client *c, const char *line) {
    put_line(c, line, strlen(line));
}

void reply_integer(client *c, char type, int64_t integer) {
    char line[1 + LONGEST_NUMBER], *end = line + sizeof line, *start = spell(integer, end) - 1;
    *start = type;
    put_line(c, start, (size_t)(end - start));
}

void reply_bulk(client *c, rk_term value) {
    if (rk_is_int(value)) {
        char digits[LONGEST_NUMBER], *end = digits + sizeof digits;
        const char *start = spell(rk_int_value(value), end);
        value = rk_binary(c->self, start, (size_t)(end - start));
    }
    reply_integer(c, '$', rk_is_none(value) ? -1 : (int64_t)rk_binary_size(value));
    if (!rk_is_none(value))
        put_line(c, rk_binary_bytes(value), rk_binary_size(value));
}

void reply_error(client *c, const char *format, ...) {
    char line[512] = "-ERR ";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + strlen(line), sizeof line - strlen(line), format, arguments);
    va_end(arguments);
    for (char *at = line; (at = strpbrk(at, "\r\n"));) /* it may quote the client */
        *at = ' ';
    reply_line(c, line);
}

static void answer(client *c, parser *input, rk_term data) {
    parser_add(c->self, input, data);
    for (rk_term request; !rk_is_none(request = parser_next(c->self, input));)
        run_command(c, request);
    if (*input->error) {
        reply_error(c, "Protocol error: %s", input->error);
        hang_up(c);
    }
}

void serve_client(rk_proc *self, rk_term socket) {
    client c = {.self = self, .socket = socket, .table = rk_table_whereis(self, rk_atom("data"))};
    parser input = {0};
    if (rk_socket_hand_over(self, socket, rk_self(self)) != RK_OK)
        return;
    rk_socket_activate(self, socket, READS_AHEAD);
    for (;; flush(&c)) {
        rk_term msg = rk_receive(self, RK_FOREVER), data, channel;
        if (rk_match(self, msg, "{data, _, %}", &data)) {
            answer(&c, &input, data);
        } else if (rk_match(self, msg, "{message, %, %}", &channel, &data)) {
            reply_line(&c, "*3\r\n$7\r\nmessage");
            reply_bulk(&c, channel);
            reply_bulk(&c, data);
        } else if (rk_match(self, msg, "{passive, _}")) {
            rk_socket_activate(self, socket, READS_AHEAD);
        } else if (rk_match(self, msg, "{closed, _, _}")) {
            return;
        }
    }
}
