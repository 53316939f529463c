/* commands.c: the commands. Each takes the list of its arguments, whose length has been checked.
 *
 * A value that spells an integer is stored as that integer, so that INCR is the table's own atomic
 * addition. A channel is a group of processes.
 */
#include "client.h"
#include "parser.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define NO_INTEGER "value is not an integer or out of range"

enum {
    ANY = INT32_MAX,
    LONGEST_QUOTE = 128
};

static bool is_word(rk_term word, const char *name) {
    return rk_binary_size(word) == strlen(name) &&
           strncasecmp((const char *)rk_binary_bytes(word), name, strlen(name)) == 0;
}

static bool to_integer(rk_term word, int64_t *integer) {
    return parse_integer(rk_binary_bytes(word), rk_binary_size(word), integer);
}

/* The two arguments of a "%.*s" that prints up to `most` bytes of a binary. */
#define QUOTE(word, most)                                                                          \
    (int)(rk_binary_size(word) < (most) ? rk_binary_size(word) : (most)),                          \
        (const char *)rk_binary_bytes(word)

/* Reads a time in units of `unit` milliseconds, or else replies with an error. Redis refuses one
 * whose end it cannot count in milliseconds since 1970. */
static bool read_expiry(client *c, const char *command, rk_term word, int64_t unit, int64_t least,
                        rk_time *expiry) {
    int64_t millis;
    if (!to_integer(word, &millis)) {
        reply_error(c, NO_INTEGER);
        return false;
    }
    if (millis < least || __builtin_mul_overflow(millis, unit, &millis) ||
        millis > INT64_MAX - time(NULL) * 1000) {
        reply_error(c, "invalid expire time in '%s' command", command);
        return false;
    }
    *expiry = RK_MILLIS(millis);
    return true;
}

/* Whether a write took effect. Without memory for it, this connection ends and the data stays. */
static bool took_effect(client *c, rk_status status) {
    if (status == RK_NO_MEMORY)
        rk_exit(c->self, rk_reason(c->self));
    return status == RK_OK;
}

static void get(client *c, rk_term args) {
    reply_bulk(c, rk_table_get(c->self, c->table, rk_head(args)));
}

static void set(client *c, rk_term args) {
    rk_term key, value, lifetime = RK_NONE;
    rk_table_put_options options = {0};
    int64_t unit = 0, integer;
    rk_assert_match(c->self, args, "[%, % | %]", &key, &value, &args);
    for (rk_term option; rk_list_next(&args, &option);) {
        if (is_word(option, "nx") && !options.if_present) {
            options.if_absent = true;
        } else if (is_word(option, "xx") && !options.if_absent) {
            options.if_present = true;
        } else if (is_word(option, "ex") && unit != 1 && rk_list_next(&args, &lifetime)) {
            unit = 1000;
        } else if (is_word(option, "px") && unit != 1000 && rk_list_next(&args, &lifetime)) {
            unit = 1;
        } else {
            reply_error(c, "syntax error");
            return;
        }
    }
    if (unit && !read_expiry(c, "set", lifetime, unit, 1, &options.expiry))
        return;
    if (to_integer(value, &integer))
        value = rk_int(c->self, integer);
    reply_line(c, took_effect(c, rk_table_try_put(c->self, c->table, key, value, &options))
                      ? "+OK"
                      : "$-1");
}

static void mget(client *c, rk_term keys) {
    reply_integer(c, '*', (int64_t)rk_length(keys));
    RK_FOR_EACH(key, keys)
        reply_bulk(c, rk_table_get(c->self, c->table, key));
}

static void del(client *c, rk_term keys) {
    int64_t count = 0;
    RK_FOR_EACH(key, keys)
        count += rk_table_delete(c->self, c->table, key);
    reply_integer(c, ':', count);
}

static void exists(client *c, rk_term keys) {
    int64_t count = 0;
    RK_FOR_EACH(key, keys)
        count += rk_table_has(c->self, c->table, key);
    reply_integer(c, ':', count);
}

static void incr(client *c, rk_term args) {
    int64_t sum;
    if (took_effect(c, rk_table_add(c->self, c->table, rk_head(args), 1, RK_FOREVER, &sum)))
        reply_integer(c, ':', sum);
    else if (rk_match(c->self, rk_reason(c->self), "overflow"))
        reply_error(c, "increment or decrement would overflow");
    else
        reply_error(c, NO_INTEGER);
}

static void expire(client *c, rk_term args) {
    rk_term key, seconds, options;
    rk_time expiry;
    rk_assert_match(c->self, args, "[%, % | %]", &key, &seconds, &options);
    if (!rk_is_nil(options))
        reply_error(c, "Unsupported option %.*s", QUOTE(rk_head(options), LONGEST_QUOTE));
    else if (read_expiry(c, "expire", seconds, 1000, INT64_MIN, &expiry))
        reply_integer(c, ':',
                      expiry.ns == 0
                          ? rk_table_delete(c->self, c->table, key)
                          : took_effect(c, rk_table_set_expiry(c->self, c->table, key, expiry)));
}

static void ttl(client *c, rk_term args) {
    rk_time expiry;
    if (rk_table_expiry(c->self, c->table, rk_head(args), &expiry) != RK_OK)
        reply_line(c, ":-2");
    else if (rk_remaining(expiry) == INT64_MAX)
        reply_line(c, ":-1");
    else
        reply_integer(c, ':', (rk_remaining(expiry) + RK_MILLIS(500).ns) / RK_SECONDS(1).ns);
}

static void dbsize(client *c, rk_term args) {
    reply_integer(c, ':', (int64_t)rk_table_size(c->self, c->table));
}

static void flushall(client *c, rk_term args) {
    rk_term mode;
    if (rk_is_nil(args) || (rk_match(c->self, args, "[%]", &mode) &&
                            (is_word(mode, "sync") || is_word(mode, "async")))) {
        rk_table_clear(c->self, c->table);
        reply_line(c, "+OK");
    } else {
        reply_error(c, "syntax error");
    }
}

static void publish(client *c, rk_term args) {
    rk_term channel, text;
    rk_assert_match(c->self, args, "[%, %]", &channel, &text);
    rk_term message = rk_make(c->self, "{message, %, %}", channel, text);
    reply_integer(c, ':', (int64_t)rk_group_publish(c->self, channel, message));
}

static void subscribe(client *c, rk_term channels) {
    RK_FOR_EACH(channel, channels) {
        c->subscriptions += rk_group_join(c->self, channel, rk_self(c->self));
        reply_line(c, "*3\r\n$9\r\nsubscribe");
        reply_bulk(c, channel);
        reply_integer(c, ':', c->subscriptions);
    }
}

static void echo(client *c, rk_term args) {
    reply_bulk(c, rk_head(args));
}

static void ping(client *c, rk_term args) {
    if (c->subscriptions > 0)
        reply_line(c, "*2\r\n$4\r\npong");
    if (rk_is_nil(args))
        reply_line(c, c->subscriptions > 0 ? "$0\r\n" : "+PONG");
    else
        echo(c, args);
}

static void quit(client *c, rk_term args) {
    reply_line(c, "+OK");
    hang_up(c);
}

/* A web page can make a browser send HTTP to this port, with commands in its body. */
static void refuse_http(client *c, rk_term args) {
    hang_up(c);
}

static const struct command {
    const char *name;
    void (*run)(client *c, rk_term args);
    size_t least, most; /* arguments */
    bool for_subscribers;
} commands[] = {
    {"get", get, 1, 1, false},
    {"set", set, 2, ANY, false},
    {"mget", mget, 1, ANY, false},
    {"del", del, 1, ANY, false},
    {"exists", exists, 1, ANY, false},
    {"incr", incr, 1, 1, false},
    {"expire", expire, 2, ANY, false},
    {"ttl", ttl, 1, 1, false},
    {"dbsize", dbsize, 0, 0, false},
    {"flushall", flushall, 0, ANY, false},
    {"publish", publish, 2, 2, false},
    {"subscribe", subscribe, 1, ANY, true},
    {"echo", echo, 1, 1, false},
    {"ping", ping, 0, 1, true},
    {"quit", quit, 0, ANY, true},
    {"post", refuse_http, 0, ANY, true},
    {"host:", refuse_http, 0, ANY, true},
    {0},
};

static void refuse_unknown(client *c, rk_term name, rk_term args) {
    char quoted[LONGEST_QUOTE + sizeof "'' "] = "";
    rk_term arg;
    for (size_t used = 0; used < LONGEST_QUOTE && rk_list_next(&args, &arg); used = strlen(quoted))
        (void)snprintf(quoted + used, sizeof quoted - used, "'%.*s' ",
                       QUOTE(arg, LONGEST_QUOTE - used));
    reply_error(c, "unknown command '%.*s', with args beginning with: %s",
                QUOTE(name, LONGEST_QUOTE), quoted);
}

void run_command(client *c, rk_term request) {
    rk_term name = rk_head(request), args = rk_tail(request);
    const struct command *command = commands;
    while (command->name && !is_word(name, command->name))
        command++;
    size_t count = rk_length(args);
    if (!command->name)
        refuse_unknown(c, name, args);
    else if (count < command->least || count > command->most)
        reply_error(c, "wrong number of arguments for '%s' command", command->name);
    else if (c->subscriptions > 0 && !command->for_subscribers)
        reply_error(c,
                    "Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / "
                    "RESET are allowed in this context",
                    command->name);
    else
        command->run(c, args);
}
