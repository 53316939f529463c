/* inspector.c: one thread sleeps on the socket, and starts another for each client.
 *
 * These threads block every signal that can be sent, so that none of the host's is handled here.
 * They rely on no scheduler, and so answer when every one is stuck.
 */
#include "inspect/inspector.h"

#include "inspect/metrics.h"
#include "inspect/profiler.h"
#include "inspect/relay.h"
#include "inspect/snapshot.h"
#include "pe/transport/session.h"
#include "platform/list.h"
#include "platform/lock.h"
#include "platform/private_socket.h"
#include "platform/socket.h"
#include "process/log/log.h"
#include "telemetry/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LISTENER_STACK ((size_t)64 << 10)
#define CLIENT_STACK ((size_t)512 << 10)

enum {
    MOST_CLIENTS = 32,
    BUFFER_SIZE = 65536,
    RETRY_MS = 100,
    NS_PER_MS = 1000000
};

struct rk__client {
    rk__part_sink sink;
    rk__node node;
    int fd;
    bool has_gone;
    size_t used;
    char buffer[BUFFER_SIZE];
};

static struct {
    int listener;
    ino_t inode; /* of the listener */
    rk__os_thread thread;

    RK_MUTEX(RK_RANK_INSPECTOR) mutex; /* guards the rest */
    /* Descriptors to give up when the program has no other: one for a client, and one for the files
     * that a snapshot reads. */
    int spares[2];
    size_t spare_count;
    rk__list clients;
    size_t client_count;
    rk__condition none_left;
    rk__os_thread last_ended;
} inspector = {.listener = -1};

/* Requests */

static const char *take_snapshot(rk__client *client, const void *bytes, size_t size) {
    rk__snapshot_request request;
    rk__part_read(&request, sizeof request, bytes, size);
    bool is_short = rk__snapshot_take(&request, &client->sink) == RK_NO_MEMORY;
    return is_short ? "it has no memory left for a snapshot" : NULL;
}

static const char *become_tether(rk__client *client, const void *bytes, size_t size) {
    (void)bytes, (void)size;
    int fd = fcntl(client->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const char *refusal = fd < 0 ? "it has no descriptor left" : rk__telemetry_add_reader(fd);
    if (refusal && fd >= 0)
        close(fd);
    client->has_gone = !refusal;
    return refusal;
}

static const struct {
    uint32_t type;
    rk__request_handler *handle;
} handlers[] = {
    {RK_REQUEST_SNAPSHOT, take_snapshot},    {RK_REQUEST_PROFILE, rk__serve_profile},
    {RK_REQUEST_METRICS, rk__serve_metrics}, {RK_REQUEST_METERING, rk__serve_metering},
    {RK_REQUEST_TETHER, become_tether},      {RK_REQUEST_RELAY, rk__relay_snapshots},
};

/* One client */

static bool await(int fd, short events, int milliseconds) {
    return poll(&(struct pollfd){fd, events}, 1, milliseconds) > 0;
}

static void send_all(rk__client *client, const char *bytes, size_t size) {
    while (size > 0 && !client->has_gone) {
        ssize_t sent = rk__os_send(client->fd, bytes, size);
        if (sent > 0) {
            bytes += sent;
            size -= (size_t)sent;
        } else if (errno == EAGAIN) {
            await(client->fd, POLLOUT, -1);
        } else {
            client->has_gone = true;
        }
    }
}

static void flush(rk__client *client) {
    send_all(client, client->buffer, client->used);
    client->used = 0;
}

static void add_bytes(rk__client *client, const void *bytes, size_t size) {
    if (size > BUFFER_SIZE - client->used)
        flush(client);
    if (size > BUFFER_SIZE) {
        send_all(client, bytes, size);
    } else if (size > 0) {
        memcpy(client->buffer + client->used, bytes, size);
        client->used += size;
    }
}

static bool put_part(rk__part_sink *sink, uint32_t type, const void *bytes, size_t size) {
    rk__client *client = RK_CONTAINER_OF(sink, rk__client, sink);
    add_bytes(client, &(rk__part_head){type, (uint32_t)size}, sizeof(rk__part_head));
    add_bytes(client, bytes, size);
    return !client->has_gone;
}

rk__part_sink *rk__client_sink(rk__client *client) {
    return &client->sink;
}

bool rk__client_wait(rk__client *client, int64_t deadline) {
    flush(client);
    for (int64_t left = 1; left > 0 && !client->has_gone;) {
        left = deadline - rk__os_now();
        size_t milliseconds = left > 0 ? rk__min((size_t)left / NS_PER_MS + 1, INT_MAX) : 0;
        if (await(client->fd, POLLIN, (int)milliseconds))
            return false;
    }
    return !client->has_gone;
}

static bool receive_all(rk__client *client, void *bytes, size_t size) {
    for (size_t have = 0; have < size;) {
        ssize_t got = rk__os_receive(client->fd, (char *)bytes + have, size - have);
        if (got > 0)
            have += (size_t)got;
        else if (got < 0 && errno == EAGAIN)
            await(client->fd, POLLIN, -1);
        else
            return false;
    }
    return true;
}

/* Returns whether the client may ask again. */
static bool answer_one(rk__client *client) {
    rk__part_head head;
    _Alignas(16) char request[RK_LARGEST_REQUEST];
    if (!receive_all(client, &head, sizeof head))
        return false;
    bool fits = head.size <= sizeof request;
    if (fits && !receive_all(client, request, head.size))
        return false;
    const char *error =
        fits ? "its release of Rookery does not know this request" : "the request is too large";
    for (size_t i = 0; fits && i < RK_COUNT_OF(handlers); i++)
        if (handlers[i].type == head.type)
            error = handlers[i].handle(client, request, head.size);
    put_part(&client->sink, error ? RK_PART_ERROR : RK_PART_END, error, error ? strlen(error) : 0);
    flush(client);
    return fits && !client->has_gone;
}

/* Zero if `fd` is no socket. */
static ino_t inode_of(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* A host may close every descriptor that it does not know, and then open others with those numbers.
 */
static bool is_the_listener(int fd) {
    return inode_of(fd) == inspector.inode;
}

/* The mutex is held. */
static void keep_spares(void) {
    for (int fd; is_the_listener(inspector.listener) && inspector.client_count == 0 &&
                 inspector.spare_count < RK_COUNT_OF(inspector.spares) &&
                 (fd = fcntl(inspector.listener, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0;)
        inspector.spares[inspector.spare_count++] = fd;
}

/* The mutex is held. */
static void give_up_spares(void) {
    while (inspector.spare_count > 0)
        if (is_the_listener(inspector.spares[--inspector.spare_count]))
            close(inspector.spares[inspector.spare_count]);
}

/* The mutex is held. */
static void dismiss(rk__client *client) {
    rk__list_remove(&inspector.clients, &client->node);
    close(client->fd);
    rk__os_unmap(client, sizeof *client);
    if (--inspector.client_count == 0)
        rk__condition_wake_all(&inspector.none_left);
    keep_spares();
}

static void *client_main(void *argument) {
    rk__client *client = argument;
    rk__os_adopt_thread("rk-inspect");
    rk__hello hello = {rk__session.program, rk__session.self, rk__session.count};
    (void)snprintf(hello.name, sizeof hello.name, "%s", rk__os_program_name());
    put_part(&client->sink, RK_PART_HELLO, &hello, sizeof hello);
    flush(client);
    while (answer_one(client)) {
    }
    rk__mutex_lock(&inspector.mutex);
    rk__os_thread earlier = rk__os_thread_retire(&inspector.last_ended);
    dismiss(client);
    rk__mutex_unlock(&inspector.mutex);
    rk__os_thread_join(&earlier);
    return NULL;
}

/* The listener */

static void refuse(int fd, const char *cause) {
    rk__part_head head = {RK_PART_ERROR, (uint32_t)strlen(cause)};
    struct iovec pieces[] = {{&head, sizeof head}, {(void *)cause, head.size}};
    (void)rk__os_send_pieces(fd, pieces, RK_COUNT_OF(pieces), NULL, 0);
}

/* The mutex is held. Returns null once the client has a thread, and else why it has none. */
static const char *admit(int fd) {
    if (!rk__os_peer_may_inspect(fd))
        return "it answers only its own user, and after a change of user only root";
    if (inspector.client_count == MOST_CLIENTS)
        return "too many commands are connected to it";
    rk__client *client = rk__os_map(sizeof *client, 0);
    if (!client)
        return "it has no memory left";
    client->sink.put = put_part;
    client->fd = fd;
    if (!rk__os_thread_start(NULL, CLIENT_STACK, client_main, client)) {
        rk__os_unmap(client, sizeof *client);
        return "it cannot start another thread";
    }
    rk__list_append(&inspector.clients, &client->node);
    inspector.client_count++;
    return NULL;
}

/* The mutex is held. */
static bool accept_one(void) {
    int fd = rk__os_accept(inspector.listener, NULL);
    if (fd < 0 && errno == EMFILE) {
        give_up_spares();
        fd = rk__os_accept(inspector.listener, NULL);
    }
    fd = rk__os_above_standard_streams(fd);
    const char *refusal = fd >= 0 ? admit(fd) : NULL;
    if (refusal) {
        refuse(fd, refusal);
        close(fd);
    }
    keep_spares();
    return fd >= 0;
}

/* It ends when the socket is shut down, or when it finds that the host has closed it. */
static void *listener_main(void *argument) {
    rk__os_adopt_thread("rk-inspector");
    int fd = (int)(intptr_t)argument;
    for (;;) {
        struct pollfd listener = {fd, POLLIN};
        if (poll(&listener, 1, -1) > 0 && listener.revents != POLLIN)
            return NULL;
        rk__mutex_lock(&inspector.mutex);
        bool is_open = fd == inspector.listener && is_the_listener(fd);
        bool has_accepted = is_open && accept_one();
        rk__mutex_unlock(&inspector.mutex);
        if (!is_open)
            return NULL;
        if (!has_accepted) /* poll would say at once to try again */
            (void)poll(NULL, 0, RETRY_MS);
    }
}

void rk__inspector_start(void) {
    char name[96];
    (void)snprintf(name, sizeof name, RK_INSPECTOR_NAME, rk__session.program, rk__session.self,
                   (int32_t)getpid(), rk__os_seed());
    int fd = rk__os_listen_privately(name);
    if (fd >= 0) {
        rk__mutex_lock(&inspector.mutex);
        inspector.listener = fd;
        inspector.inode = inode_of(fd);
        keep_spares();
        rk__mutex_unlock(&inspector.mutex);
        if (rk__os_deaf_thread_start(&inspector.thread, LISTENER_STACK, listener_main,
                                     (void *)(intptr_t)fd))
            return;
        errno = EAGAIN;
    }
    rk__logf(RK_LOG_DEBUG, RK_NONE, "`rookery ps` cannot reach this program: %s", strerror(errno));
    rk__inspector_stop();
}

void rk__inspector_stop(void) {
    if (inspector.listener < 0)
        return;
    bool is_open = is_the_listener(inspector.listener);
    if (is_open) {
        shutdown(inspector.listener, SHUT_RDWR);
        rk__os_thread_join(&inspector.thread);
    } else if (inspector.thread.started) { /* nothing can wake it */
        pthread_detach(inspector.thread.handle);
        inspector.thread.started = false;
    }
    rk__mutex_lock(&inspector.mutex);
    for (rk__node *node = inspector.clients.first; node; node = node->next)
        shutdown(RK_CONTAINER_OF(node, rk__client, node)->fd, SHUT_RDWR);
    while (inspector.client_count > 0)
        rk__condition_wait(&inspector.none_left, &inspector.mutex, RK_NEVER);
    rk__os_thread_join(&inspector.last_ended);
    give_up_spares();
    if (is_open)
        close(inspector.listener);
    inspector.listener = -1;
    rk__mutex_unlock(&inspector.mutex);
}
