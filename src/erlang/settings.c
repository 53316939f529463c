/* settings.c: where each setting comes from. No message here holds any part of a cookie. */
#include "erlang/settings.h"

#include "rookery/heap.h"
#include "term/core/options.h"
#include "term/core/status.h"
#include "util/setting.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EPMD_PORT = 4369,
    LONGEST_TICK_SECONDS = 86400
};

rk__node_settings rk__settings;

static bool is_printable(const char *text, size_t size, char lowest) {
    for (size_t i = 0; i < size; i++)
        if (text[i] < lowest || text[i] > '~')
            return false;
    return size > 0;
}

const char *rk__host_of(const char *name) {
    const char *at = strchr(name, '@');
    size_t size = strlen(name);
    bool sound = at && at != name && at[1] && !strchr(at + 1, '@') && size <= RK_MAX_NODE_NAME &&
                 is_printable(name, size, '!');
    return sound ? at + 1 : NULL;
}

static rk_status settle_name(rk_proc *self, const char *given, char *name, size_t size) {
    char host[HOST_NAME_MAX + 2] = "";
    if (!strchr(given, '@') && gethostname(host + 1, sizeof host - 2) == 0) {
        host[0] = '@';
        host[strcspn(host, ".")] = '\0';
    }
    if ((size_t)snprintf(name, size, "%s%s", given, host) < size && rk__host_of(name))
        return RK_OK;
    return rk__refusef(self, RK_INVALID,
                       "a node's name is NAME@HOST, in up to %d ASCII characters without spaces",
                       RK_MAX_NODE_NAME);
}

/* An environment variable of Erlang's or the system's. Null if it is unset or empty. */
static const char *variable(const char *name) {
    const char *value = getenv(name); /* NOLINT(concurrency-mt-unsafe): we never set one */
    return value && *value ? value : NULL;
}

/* Leaves `*number` alone if the variable is not set. */
static rk_status number_from(rk_proc *self, const char *name, long least, long most, long *number) {
    const char *text = variable(name);
    if (!text)
        return RK_OK;
    char *end;
    *number = strtol(text, &end, 10);
    if (*end == '\0' && *number >= least && *number <= most)
        return RK_OK;
    return rk__refusef(self, RK_INVALID, "%s must be a whole number from %ld to %ld, not \"%s\"",
                       name, least, most, text);
}

static rk_status take_cookie(rk_proc *self, const char *source, const char *text, size_t size,
                             char *cookie) {
    if (size > RK_MAX_COOKIE || !is_printable(text, size, ' '))
        return rk__refusef(self, RK_INVALID,
                           "the cookie in %s must be 1 to %d printable ASCII characters", source,
                           RK_MAX_COOKIE);
    memcpy(cookie, text, size);
    cookie[size] = '\0';
    return RK_OK;
}

/* As in Erlang, the cookie is the printable characters that the file starts with, spaces included.
 * Only line ends and spaces may follow. Returns its size, or zero if the file is anything else. */
static size_t scan_cookie(int fd, char text[static RK_MAX_COOKIE]) {
    size_t size = 0;
    bool ended = false;
    char block[256];
    ssize_t count;
    while ((count = read(fd, block, sizeof block)) > 0) {
        for (const char *at = block; at < block + count; at++) {
            ended |= !is_printable(at, 1, ' ');
            if (ended ? *at != '\n' && *at != '\r' && *at != ' ' : size == RK_MAX_COOKIE)
                return 0;
            if (!ended)
                text[size++] = *at;
        }
    }
    return count == 0 ? size : 0;
}

/* RK_NOT_FOUND if there is no such file. */
static rk_status read_cookie(rk_proc *self, const char *folder, const char *file, char *cookie) {
    char path[PATH_MAX], text[RK_MAX_COOKIE];
    if (!folder || (size_t)snprintf(path, sizeof path, "%s/%s", folder, file) >= sizeof path)
        return RK_NOT_FOUND;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? RK_NOT_FOUND
                   : rk__refusef(self, RK_INVALID, "cannot open the cookie file %s: %m", path);
    struct stat facts;
    bool is_private = fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) && !(facts.st_mode & 077);
    size_t size = is_private ? scan_cookie(fd, text) : 0;
    close(fd);
    if (!is_private)
        return rk__refusef(self, RK_INVALID,
                           "%s must be a file that only its owner can access (chmod 400)", path);
    return take_cookie(self, path, text, size, cookie);
}

static rk_status settle_cookie(rk_proc *self, const char *given, char *cookie) {
    const char *text = given ? given : rk__variable("ROOKERY_COOKIE");
    if (text)
        return take_cookie(self, given ? "the options" : "ROOKERY_COOKIE", text, strlen(text),
                           cookie);
    const char *home = variable("HOME"), *config = variable("XDG_CONFIG_HOME");
    rk_status status = read_cookie(self, home, ".erlang.cookie", cookie);
    if (status == RK_NOT_FOUND)
        status = config ? read_cookie(self, config, "erlang/.erlang.cookie", cookie)
                        : read_cookie(self, home, ".config/erlang/.erlang.cookie", cookie);
    if (status != RK_NOT_FOUND)
        return status;
    return rk__refusef(self, RK_INVALID,
                       "there is no cookie: set ROOKERY_COOKIE, or write ~/.erlang.cookie");
}

static void fill(size_t *option, size_t fallback) {
    if (*option == 0)
        *option = fallback;
}

static bool fill_time(rk_time *option, rk_time fallback) {
    if (option->kind == RK_TIME_UNSET && !rk__is_bare_number(*option))
        *option = fallback;
    return option->kind == RK_TIME_DURATION && option->ns >= RK_MILLIS(1).ns;
}

/* A bare number is seconds, as Erlang's net_ticktime is. */
static bool read_tick_time(const char *text, rk_time *tick) {
    uint64_t value = 0;
    bool bare = rk__setting_count(text, &value);
    if (!bare && !rk__setting_duration(text, &value))
        return false;
    *tick = bare ? RK_SECONDS(value) : RK_NANOS(value);
    return tick->ns >= RK_MILLIS(1).ns && tick->ns <= RK_SECONDS(LONGEST_TICK_SECONDS).ns;
}

static rk_status settle_options(rk_proc *self, rk_node_options *options) {
    RK_CHECK_RESERVED(rk_node_options, options);
    long epmd_port = EPMD_PORT;
    if (number_from(self, "ERL_EPMD_PORT", 1, UINT16_MAX, &epmd_port) != RK_OK)
        return RK_INVALID;
    rk_time tick = RK_SECONDS(60);
    uint64_t stop_on_eof = 0;
    const char *text = rk__variable("ROOKERY_TICKTIME");
    if (text && !read_tick_time(text, &tick))
        return rk__refusef(self, RK_INVALID,
                           "ROOKERY_TICKTIME must be a number of seconds, or a duration such as "
                           "500ms, above zero and up to a day, not \"%s\"",
                           text);
    if ((text = rk__variable("ROOKERY_STOP_ON_EOF")) && !rk__setting_switch(text, &stop_on_eof))
        return rk__refusef(self, RK_INVALID, "ROOKERY_STOP_ON_EOF must be 1 or 0, not \"%s\"",
                           text);
    if (!fill_time(&options->tick_time, tick) || !fill_time(&options->setup_time, RK_SECONDS(7)) ||
        !fill_time(&options->max_backoff, RK_SECONDS(5)))
        return rk__refusef(
            self, RK_INVALID,
            "tick_time, setup_time and max_backoff must be durations of 1 ms or more");
    if (options->max_message > INT32_MAX)
        return rk__refusef(self, RK_INVALID, "max_message must be under 2 GiB");
    options->stop_on_eof |= stop_on_eof != 0;
    if (!options->epmd_port)
        options->epmd_port = (uint16_t)epmd_port;
    if (!options->peer_port)
        options->peer_port = options->port;
    fill(&options->max_handshakes, 128);
    fill(&options->max_message, (size_t)256 << 20);
    fill(&options->max_new_atoms, 65536);
    fill(&options->max_queued, (size_t)1 << 20);
    fill(&options->max_calls, 256);
    fill(&options->max_waiting_calls, 16384);
    fill(&options->max_overflow, (size_t)4 << 20);
    options->cookie = options->address = options->peers = NULL;
    options->exports = NULL;
    options->tls = NULL;
    return RK_OK;
}

/* The variable is for one connection, and not for the programs that this one starts. The parent is
 * trusted with any number of atoms. */
static rk_status settle_parent(rk_proc *self, const char *socket, const rk_node_options *given,
                               rk__node_settings *settings) {
    size_t size = sizeof settings->parent_socket;
    if ((size_t)snprintf(settings->parent_socket, size, "%s", socket) >= size)
        return rk__refusef(self, RK_INVALID, "ROOKERY_PARENT is too long for a socket's name");
    unsetenv("ROOKERY_PARENT"); /* NOLINT(concurrency-mt-unsafe): it frees nothing */
    if (!given->max_new_atoms)
        settings->options.max_new_atoms = SIZE_MAX;
    settings->options.no_listen = true;
    return RK_OK;
}

rk_status rk__settle_node(rk_proc *self, const char *name, const rk_node_options *given,
                          rk__node_settings *settings) {
    *settings = (rk__node_settings){.options = *given};
    rk_status status = settle_name(self, name, settings->name, sizeof settings->name);
    if (status == RK_OK)
        status = settle_options(self, &settings->options);
    if (status != RK_OK)
        return status;
    const char *parent_socket = rk__variable("ROOKERY_PARENT");
    if (parent_socket)
        return settle_parent(self, parent_socket, given, settings);
    if (!RK_HAVE_OPENSSL)
        return rk__refusef(self, RK_INVALID,
                           "built without OpenSSL, this program serves only a VM that starts it");
    status = settle_cookie(self, given->cookie, settings->cookie);
    if (status != RK_OK || !given->tls)
        return status;
    if (!given->tls->certificate_file && !given->no_listen)
        return rk__refusef(self, RK_INVALID, "a node that listens with TLS needs a certificate");
    rk_term context;
    if (RK_HAVE_OPENSSL && (status = rk_tls_context(self, given->tls, &context)) == RK_OK)
        settings->tls = rk_freeze(self, context);
    return status;
}
