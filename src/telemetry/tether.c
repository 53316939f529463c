/* tether.c: the plinth that serves live readers on a Unix socket.
 *
 * Nothing here waits for a reader. What its socket does not take goes to a backlog, and once that
 * is nearly full, whole chunks of events are refused and counted. The rest of the backlog is kept
 * for marks, labels and snapshots, so that the reader learns of the loss.
 *
 * The writer's lock covers the backlogs, and the control lock all else.
 */
#include "telemetry/tether.h"

#include "platform/os.h"
#include "platform/output.h"
#include "platform/socket.h"
#include "telemetry/byte_queue.h"
#include "telemetry/snapshot.h"
#include "telemetry/writer.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    BACKLOG_FOR_EVENTS = 7 << 20,
    BACKLOG_AFTER_GAP = BACKLOG_FOR_EVENTS + (1 << 19), /* for a snapshot, which mends the gap */
    LEAST_PERIOD_MS = 100,
    SOCKET_BUFFER = 1 << 20,
    RETRY_MS = 20,
    LINGER_NS = 250000000
};

typedef struct {
    rk__sink sink;
    int fd;
    rk__byte_queue backlog; /* closed if there is no reader here */
    rk__tether_request request;
    size_t heard; /* the bytes of it so far */
    bool has_asked;
    uint32_t mask;
} live_reader;

static struct {
    int listener;
    struct sockaddr_un address;
    live_reader readers[RK_TETHER_READERS];
} tether = {.listener = -1};

#define FOR_EACH_READER(reader)                                                                    \
    for (live_reader *reader = tether.readers; reader < tether.readers + RK_TETHER_READERS;        \
         reader++)                                                                                 \
        if (reader->backlog.bytes)

/* Sends as much of the backlog as the socket takes. A reader that has gone takes it all. */
static void push(live_reader *reader) {
    (void)rk__byte_queue_push(&reader->backlog, reader->fd, rk__os_send);
}

static rk_status offer(void *context, const void *bytes, size_t size) {
    live_reader *reader = context;
    bool is_events = reader->sink.has_head && !reader->sink.sends_snapshot &&
                     ((const rk__chunk *)bytes)->type == RK_CHUNK_EVENTS;
    bool fits =
        reader->backlog.used + size <= (is_events ? BACKLOG_FOR_EVENTS : RK_BYTE_QUEUE_SIZE);
    if (fits)
        rk__byte_queue_add(&reader->backlog, bytes, size);
    push(reader);
    return fits ? RK_OK : RK_FULL;
}

static bool make_folder(const char *socket_path) {
    char folder[sizeof tether.address.sun_path] = "";
    memcpy(folder, socket_path, (size_t)(strrchr(socket_path, '/') - socket_path));
    struct stat status;
    if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return false;
    errno = EACCES;
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

/* Removes what a program that was killed left behind: a socket on which nobody listens. */
static void remove_stale_socket(void) {
    struct stat status;
    if (lstat(tether.address.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int probe = rk__os_socket(AF_UNIX, SOCK_STREAM);
    if (probe < 0)
        return;
    if (connect(probe, (struct sockaddr *)&tether.address, sizeof tether.address) != 0 &&
        errno == ECONNREFUSED)
        unlink(tether.address.sun_path);
    close(probe);
}

rk_status rk__tether_open(const char *path, bool own_folder) {
    tether.address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!memccpy(tether.address.sun_path, path, '\0', sizeof tether.address.sun_path)) {
        errno = ENAMETOOLONG;
        return RK_SYSTEM;
    }
    if (own_folder && !make_folder(path))
        return RK_SYSTEM;
    remove_stale_socket();
    int fd = rk__os_socket(AF_UNIX, SOCK_STREAM);
    if (fd < 0)
        return RK_SYSTEM;
    /* Linux gives the name the mode that the socket has when it is bound. */
    if (fchmod(fd, S_IRUSR | S_IWUSR) != 0 ||
        bind(fd, (struct sockaddr *)&tether.address, sizeof tether.address) != 0 ||
        listen(fd, RK_TETHER_READERS) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return RK_SYSTEM;
    }
    tether.listener = fd;
    return RK_OK;
}

static bool is_owner(int fd) {
    uid_t user;
    return rk__os_peer_user(fd, &user) && (user == geteuid() || user == 0);
}

bool rk__tether_add_reader(int fd) {
    live_reader *reader = tether.readers;
    while (reader < tether.readers + RK_TETHER_READERS && reader->backlog.bytes)
        reader++;
    rk__byte_queue backlog;
    if (reader == tether.readers + RK_TETHER_READERS || !rk__byte_queue_open(&backlog))
        return false;
    (void)setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER}, sizeof(int));
    *reader = (live_reader){.sink = {.plinth = {.context = reader, .write = offer},
                                     .name = "the tether",
                                     .flags = RK_MARK_PARTIAL,
                                     .wants_pulse = true},
                            .fd = fd,
                            .backlog = backlog};
    rk__writer_lock();
    rk__writer_attach(&reader->sink);
    rk__writer_unlock();
    rk__snapshot_restart(&reader->sink);
    return true;
}

static bool admit(void) {
    int fd = rk__os_accept(tether.listener, NULL);
    if (fd < 0) {
        if (errno != EAGAIN) /* out of descriptors, and poll would say at once to try again */
            (void)poll(NULL, 0, RETRY_MS);
        return false;
    }
    bool is_admitted = is_owner(fd) && rk__tether_add_reader(fd);
    if (!is_admitted)
        close(fd);
    return is_admitted;
}

static void detach(live_reader *reader) {
    rk__writer_lock();
    rk__writer_detach(&reader->sink);
    rk__writer_unlock();
}

static void release(live_reader *reader) {
    close(reader->fd);
    rk__byte_queue_close(&reader->backlog);
}

static void obey(live_reader *reader, rk__tether_request request) {
    if (request.type == RK_REQUEST_MASK) {
        reader->mask = request.value & RK_TELEMETRY_ALL;
        reader->has_asked = true;
    } else if (request.type == RK_REQUEST_SNAPSHOTS) {
        size_t milliseconds = request.value ? rk__max(request.value, LEAST_PERIOD_MS) : 0;
        reader->sink.snapshots.period = (int64_t)milliseconds * 1000000;
    } else if (request.type == RK_REQUEST_SAMPLES) {
        reader->sink.wants_samples = request.value != 0;
    }
}

static void hear(live_reader *reader) {
    ssize_t count = recv(reader->fd, (char *)&reader->request + reader->heard,
                         sizeof reader->request - reader->heard, 0);
    if (count > 0) {
        reader->heard = (reader->heard + (size_t)count) % sizeof reader->request;
        if (reader->heard == 0)
            obey(reader, reader->request);
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
        detach(reader);
        release(reader);
    }
}

void rk__tether_watch(struct pollfd fds[RK_TETHER_FDS]) {
    fds[0] = (struct pollfd){.fd = tether.listener, .events = POLLIN};
    rk__writer_lock();
    for (size_t i = 0; i < RK_TETHER_READERS; i++) {
        const live_reader *reader = &tether.readers[i];
        fds[1 + i] =
            (struct pollfd){.fd = reader->backlog.bytes ? reader->fd : -1,
                            .events = reader->backlog.used > 0 ? POLLIN | POLLOUT : POLLIN};
    }
    rk__writer_unlock();
}

bool rk__tether_serve(const struct pollfd fds[RK_TETHER_FDS]) {
    FOR_EACH_READER(reader) {
        int found = fds[1 + (reader - tether.readers)].revents;
        if (found & POLLOUT) {
            rk__writer_lock();
            push(reader);
            rk__writer_unlock();
        }
        if (found & ~POLLOUT)
            hear(reader);
    }
    return tether.listener >= 0 && fds[0].revents && admit();
}

void rk__tether_unlink(void) {
    if (tether.listener >= 0)
        unlink(tether.address.sun_path);
}

void rk__tether_close(void) {
    rk__tether_unlink();
    if (tether.listener >= 0)
        close(tether.listener);
    tether.listener = -1;
    int64_t deadline = rk__os_now() + LINGER_NS;
    FOR_EACH_READER(reader) {
        detach(reader);
        for (int64_t left; reader->backlog.used > 0 && (left = deadline - rk__os_now()) > 0;
             push(reader))
            rk__os_await_room(reader->fd, (int)(left / 1000000) + 1);
        release(reader);
    }
}

size_t rk__tether_reader_count(void) {
    size_t count = 0;
    FOR_EACH_READER(reader) {
        count++;
    }
    return count;
}

uint32_t rk__tether_mask(uint32_t otherwise) {
    uint32_t mask = 0;
    FOR_EACH_READER(reader) {
        mask |= reader->has_asked ? reader->mask : otherwise;
    }
    return mask;
}

void rk__tether_override(uint32_t on, uint32_t off) {
    FOR_EACH_READER(reader) {
        reader->mask = (reader->mask | on) & ~off;
    }
}

size_t rk__tether_sinks(rk__sink *sinks[RK_TETHER_READERS]) {
    size_t count = 0;
    FOR_EACH_READER(reader) {
        sinks[count++] = &reader->sink;
    }
    return count;
}

bool rk__tether_has_room(const rk__sink *sink) {
    if (sink->plinth.write != offer)
        return true;
    const live_reader *reader = sink->plinth.context;
    rk__writer_lock();
    size_t used = reader->backlog.used;
    rk__writer_unlock();
    return used < (sink->snapshots.follows_gap ? BACKLOG_AFTER_GAP : BACKLOG_FOR_EVENTS / 2);
}
