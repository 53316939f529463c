/* client.h: one connection. client.c reads and writes it, and commands.c says what to answer. */
#ifndef CLIENT_H
#define CLIENT_H

#include <rookery.h>

typedef struct {
    rk_proc *self;
    rk_term socket, table;
    rk_builder output; /* replies that have not been sent yet */
    int64_t subscriptions;
} client;

/* The process of a connection. It passes on each `{message, Channel, Text}` that it is sent. */
void serve_client(rk_proc *self, rk_term socket);

/* Answers a request, which is a list of one or more binaries. */
void run_command(client *c, rk_term request);

/* Replies. A line starts with its type: "+OK", "-ERR why", "*2". A bulk string is a binary, an
 * integer, which stands for its digits, or RK_NONE for Redis's null. */
void reply_line(client *c, const char *line);
void reply_integer(client *c, char type, int64_t integer);
void reply_bulk(client *c, rk_term value);
RK_PRINTF(2, 3) void reply_error(client *c, const char *format, ...);

/* Sends what has been replied, closes the connection, and ends its process. */
RK_NORETURN void hang_up(client *c);

#endif
