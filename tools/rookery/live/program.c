/* program.c: see program.h. */
#include "live/program.h"

#include "platform/os.h"
#include "platform/socket.h"
#include "support.h"
#include "term/identity/home.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HELLO_SECONDS = 5,
    SILENCE_SECONDS = 30, /* within an answer */
    READ_SIZE = 65536,
    NS_PER_MS = 1000000
};

static int64_t seconds_from_now(int seconds) {
    return rk__os_now() + (int64_t)seconds * RK_NS_PER_SECOND;
}

static bool hang_up(live_pe *pe, const char *cause) {
    if (pe->fd >= 0) {
        (void)snprintf(pe->error, sizeof pe->error, "%s", cause);
        close(pe->fd);
    }
    pe->fd = -1;
    return false;
}

/* Parts */

/* Its size is zero until the head has come. */
static rk__part_head next_head(const live_pe *pe) {
    rk__part_head head = {0};
    if (pe->input.used - pe->taken >= sizeof head)
        memcpy(&head, (const char *)pe->input.items + pe->taken, sizeof head);
    return head;
}

bool live_has_part(const live_pe *pe) {
    return pe->input.used - pe->taken >= sizeof(rk__part_head) + next_head(pe).size;
}

static bool read_more(live_pe *pe, int64_t deadline) {
    if (pe->taken > 0)
        memmove(pe->input.items, (char *)pe->input.items + pe->taken, pe->input.used -= pe->taken);
    pe->taken = 0;
    char *room = must(rk__vector_push(&pe->input, READ_SIZE));
    ssize_t got = rk__os_receive(pe->fd, room, READ_SIZE);
    pe->input.used -= READ_SIZE - (got > 0 ? (size_t)got : 0);
    if (got > 0)
        return true;
    if (got == 0 || errno != EAGAIN)
        return hang_up(pe, "it has ended");
    int64_t left = deadline - rk__os_now();
    if (left <= 0)
        return hang_up(pe, "it does not answer; a signal or a debugger may have stopped it");
    (void)poll(&(struct pollfd){pe->fd, POLLIN}, 1, (int)(left / NS_PER_MS) + 1);
    return true;
}

static bool next_by(live_pe *pe, live_part *part, int64_t deadline) {
    while (!live_has_part(pe)) {
        if (next_head(pe).size > RK_LARGEST_PART)
            return hang_up(pe, "its answer makes no sense");
        if (pe->fd < 0 || !read_more(pe, deadline))
            return false;
    }
    rk__part_head head = next_head(pe);
    *part = (live_part){head.type, head.size, (char *)pe->input.items + pe->taken + sizeof head};
    pe->taken += sizeof head + head.size;
    if (head.type == RK_PART_ERROR)
        (void)snprintf(pe->error, sizeof pe->error, "%.*s", (int)head.size,
                       (const char *)part->bytes);
    return head.type != RK_PART_END && head.type != RK_PART_ERROR;
}

bool live_next(live_pe *pe, live_part *part) {
    return next_by(pe, part, live_has_part(pe) ? 0 : seconds_from_now(SILENCE_SECONDS));
}

void live_ask(live_pe *pe, uint32_t type, const void *request, size_t size) {
    rk__part_head head = {type, (uint32_t)size};
    struct iovec pieces[] = {{&head, sizeof head}, {(void *)request, size}};
    if (pe->fd < 0)
        return;
    pe->error[0] = '\0';
    if (rk__os_send_pieces(pe->fd, pieces, 2, NULL, 0) != (ssize_t)(sizeof head + size))
        hang_up(pe, "it has ended");
}

bool live_read_snapshot(live_pe *pe, rk__snapshot *snapshot) {
    rk__snapshot_init(snapshot);
    for (live_part part; live_next(pe, &part);)
        must(snapshot->sink.put(&snapshot->sink, part.type, part.bytes, part.size) ? pe : NULL);
    snapshot->totals.pe = pe->hello.pe;
    return !pe->error[0];
}

bool live_snapshot(live_pe *pe, const rk__snapshot_request *request, rk__snapshot *snapshot) {
    live_ask(pe, RK_REQUEST_SNAPSHOT, request, sizeof *request);
    return live_read_snapshot(pe, snapshot);
}

/* Connecting */

/* Takes a greeting, if it is from the PE that the socket is named after. */
static bool take_hello(live_pe *pe, const live_part *part) {
    rk__hello hello;
    rk__part_read(&hello, sizeof hello, part->bytes, part->size);
    hello.name[sizeof hello.name - 1] = '\0';
    if (part->type != RK_PART_HELLO || hello.pe != pe->socket.pe || hello.pe_count < 1 ||
        hello.pe_count > RK_MAX_PES)
        return false;
    pe->hello = hello;
    return true;
}

static void await_hello(live_pe *pe, int64_t deadline) {
    live_part part;
    if (next_by(pe, &part, deadline) && take_hello(pe, &part))
        return;
    char cause[sizeof pe->error];
    (void)snprintf(cause, sizeof cause, "%s",
                   pe->error[0] ? pe->error : "its answer makes no sense");
    hang_up(pe, cause);
}

/* A socket of the program that is meant, which is connected to as `*fd`. Null if there is none, or
 * if `os_pid` has started several. */
static const live_socket *find_program(const rk__vector *sockets, pid_t os_pid, int *fd,
                                       uid_t *user) {
    const live_socket *started = NULL;
    RK_FOR_EACH_IN(live_socket, found, sockets)
        if (found->os_pid == os_pid && (*fd = live_connect(found, user)) >= 0)
            return found;
    RK_FOR_EACH_IN(live_socket, found, sockets) {
        if (!descends_from(found->os_pid, os_pid))
            continue;
        if (started && started->program != found->program)
            return NULL;
        started = started ? started : found;
    }
    return started && (*fd = live_connect(started, user)) >= 0 ? started : NULL;
}

/* A socket that has gone meanwhile, or that another user has named so, is no PE of the program. */
static bool connect_all(live_program *program, pid_t os_pid) {
    rk__vector sockets = {0};
    live_find_sockets(&sockets);
    int known_fd = -1;
    uid_t owner = 0;
    const live_socket *known = find_program(&sockets, os_pid, &known_fd, &owner);
    program->user = owner;
    program->pes = allocate((VECTOR_COUNT(&sockets, live_socket) + 1) * sizeof *program->pes);
    RK_FOR_EACH_IN(live_socket, found, &sockets) {
        if (!known || found->program != known->program)
            continue;
        uid_t user = owner;
        int fd = found == known ? known_fd : live_connect(found, &user);
        live_pe pe = {.fd = fd, .os_pid = found->os_pid, .socket = *found, .hello.pe = found->pe};
        if (fd < 0)
            (void)snprintf(pe.error, sizeof pe.error, "cannot connect: %s", strerror(errno));
        if (fd >= 0 ? user == owner : errno != ECONNREFUSED)
            program->pes[program->count++] = pe;
        else
            hang_up(&pe, "");
    }
    rk__vector_free(&sockets);
    return program->count > 0;
}

bool live_try_open(live_program *program, pid_t os_pid, char *error, size_t size) {
    *program = (live_program){0};
    if (kill(os_pid, 0) != 0 && errno == ESRCH) {
        (void)snprintf(error, size, "there is no process %d", os_pid);
        return false;
    }
    if (!connect_all(program, os_pid)) {
        (void)snprintf(error, size,
                       "process %d has no inspector: it runs no Rookery, or is set-user-ID, has "
                       "`no_inspector` set, or is in another container; `rookery ps` lists those "
                       "that have one",
                       os_pid);
        live_close(program);
        return false;
    }
    int64_t deadline = seconds_from_now(HELLO_SECONDS);
    for (live_pe *pe = program->pes; pe < program->pes + program->count; pe++) {
        if (pe->fd >= 0)
            await_hello(pe, deadline);
        if (pe->fd >= 0 && !program->first)
            program->first = pe;
    }
    if (program->first)
        return true;
    (void)snprintf(error, size, "cannot inspect process %d: %s", os_pid, program->pes->error);
    live_close(program);
    return false;
}

void live_open(live_program *program, const char *os_pid) {
    char *end, error[400];
    long number = strtol(os_pid, &end, 10);
    if (*end || number <= 0 || number > INT_MAX)
        fatal("\"%s\" is no process id", os_pid);
    if (!live_try_open(program, (pid_t)number, error, sizeof error))
        fatal("%s", error);
}

bool live_reopen(live_program *program, uint64_t id, uid_t user, char *error, size_t size) {
    rk__vector sockets = {0};
    live_find_sockets(&sockets);
    pid_t os_pid = 0;
    RK_FOR_EACH_IN(live_socket, found, &sockets) {
        uid_t its_user;
        int fd = found->program == id && !os_pid ? live_connect(found, &its_user) : -1;
        if (fd >= 0) {
            os_pid = its_user == user ? found->os_pid : 0;
            close(fd);
        }
    }
    rk__vector_free(&sockets);
    (void)snprintf(error, size, "the program has ended, or takes no connection");
    return os_pid && live_try_open(program, os_pid, error, size);
}

live_pe live_reconnect(const live_pe *pe) {
    uid_t user;
    live_pe again = {live_connect(&pe->socket, &user), pe->os_pid, pe->socket,
                     .error = "it has ended"};
    if (again.fd >= 0) {
        again.error[0] = '\0';
        await_hello(&again, seconds_from_now(HELLO_SECONDS));
    }
    return again;
}

void live_disconnect(live_pe *pe) {
    hang_up(pe, "");
    rk__vector_free(&pe->input);
}

void live_close(live_program *program) {
    for (size_t i = 0; i < program->count; i++)
        live_disconnect(&program->pes[i]);
    free(program->pes);
    *program = (live_program){0};
}
