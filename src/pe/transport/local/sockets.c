/* sockets.c: the carrier for PEs on one machine. */
#include "pe/transport/local/sockets.h"

#include "memory/pool.h"
#include "pe/transport/forwarding.h"
#include "pe/transport/liveness.h"
#include "pe/transport/local/child.h"
#include "pe/transport/session.h"
#include "platform/lock.h"
#include "platform/os.h"
#include "platform/output.h"
#include "platform/poll.h"
#include "platform/socket.h"
#include "platform/subprocess.h"
#include "process/log/log.h"
#include "sched/sched.h"
#include "telemetry/control.h"
#include "telemetry/emit.h"
#include "util/vector.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 * 1024,
    READS_IN_A_ROW = 16, /* from one socket, before the others have their turn */
    CHUNKS_AT_ONCE = 32,
    DYING_NS = 2000000000, /* for a worker to close its log */
    CHILD_ENDED = 1        /* added to a socket's address, in a token */
};

static struct {
    _Atomic(rk__pe_socket *) newest;    /* release and acquire publish a socket */
    RK_MUTEX(RK_RANK_PE_SOCKETS) mutex; /* guards additions to the list, and `thread` */
    rk__os_thread thread;
    rk__poll_set poll_set;
    _Atomic bool workers_wanted; /* sequentially consistent; set before the thread is woken */
    _Atomic int64_t deadline;    /* zero until the thread is to stop; sequentially consistent */
    _Atomic bool any_dying;      /* the same: a socket may have a `kill_at` */

    /* The thread's own. */
    bool any_heard;
    rk__vector unreaped; /* of pid_t: children that were given up */
} sockets;

static rk__pe_socket *socket_of(rk__wire *wire) {
    return RK_CONTAINER_OF(wire, rk__pe_socket, wire);
}

/* Writing */

/* The wire's mutex is held. */
static unsigned events_wanted(const rk__pe_socket *socket) {
    return RK_POLL_LEVEL | RK_POLL_IN | (socket->blocked ? RK_POLL_OUT : 0);
}

/* Writes from the front of the queue, and moves whole chunks to `written`. False if the socket is
 * full. If the socket is closed, everything counts as written: the next read reports the loss. */
static bool write_some(rk__pe_socket *socket, rk__list *written) {
    rk__wire *wire = &socket->wire;
    struct iovec pieces[CHUNKS_AT_ONCE];
    size_t count = 0, offered = 0;
    for (rk__node *node = wire->queue.first; node && count < CHUNKS_AT_ONCE; node = node->next) {
        rk__wire_chunk *chunk = rk__chunk_at(node);
        pieces[count++] =
            (struct iovec){(void *)(chunk->bytes + chunk->taken), chunk->size - chunk->taken};
        offered += chunk->size - chunk->taken;
    }
    ssize_t result = rk__os_send_pieces(socket->fd, pieces, count, NULL, 0);
    if (result < 0 && errno != EPIPE && errno != ECONNRESET)
        return false;
    size_t size = result < 0 ? offered : (size_t)result;
    rk__wire_progress(wire, size);
    for (size_t left = size, part; left > 0; left -= part) {
        rk__wire_chunk *chunk = rk__chunk_at(wire->queue.first);
        part = rk__min(left, chunk->size - chunk->taken);
        if ((chunk->taken += part) == chunk->size) {
            rk__list_remove(&wire->queue, &chunk->node);
            rk__list_append(written, &chunk->node);
        }
    }
    return size == offered;
}

static void write_and_unlock(rk__pe_socket *socket) {
    rk__list written = {0};
    int saved = errno;
    bool room = socket->fd >= 0;
    while (room && socket->wire.queue.first)
        room = write_some(socket, &written);
    if (socket->blocked == room) {
        socket->blocked = !room;
        if (socket->served)
            rk__poll_change(&sockets.poll_set, socket->fd, events_wanted(socket),
                            (uintptr_t)socket);
    }
    rk__mutex_unlock(&socket->wire.mutex);
    rk__chunks_free(&written);
    errno = saved;
}

static void flush_and_unlock(rk__wire *wire) {
    if (socket_of(wire)->blocked)
        rk__mutex_unlock(&wire->mutex);
    else
        write_and_unlock(socket_of(wire));
}

/* The list */

static void kill_child(rk__wire *wire, rk_pe pe) {
    rk__pe_socket *socket = socket_of(wire);
    rk__mutex_lock(&wire->mutex);
    if (wire->pe == pe) {
        socket->killed = true;
        if (socket->child)
            kill(socket->child, SIGKILL);
    }
    rk__mutex_unlock(&wire->mutex);
}

void rk__pe_socket_dismiss(rk__wire *wire, rk_pe pe) {
    rk__pe_socket *socket = socket_of(wire);
    rk__mutex_lock(&wire->mutex);
    /* One that is still starting has the settings of this PE. */
    bool may_keep_log = wire->initialised ? wire->keeps_log : rk__telemetry_is_logging();
    bool asks = wire->pe == pe && may_keep_log && socket->child && !socket->killed;
    if (asks) {
        socket->killed = true;
        socket->kill_at = rk__os_now() + DYING_NS;
    }
    rk__mutex_unlock(&wire->mutex);
    if (!asks) {
        kill_child(wire, pe);
        return;
    }
    rk__routes_tell(pe, RK_FRAME_DIE, 0, 0);
    atomic_store(&sockets.any_dying, true);
    rk__poll_ring(&sockets.poll_set);
}

/* Kills the workers that have not died in time, and returns when to look again, by `wake_at`. */
static int64_t kill_overdue(int64_t wake_at) {
    if (!atomic_exchange(&sockets.any_dying, false))
        return wake_at;
    for (rk__pe_socket *socket = rk__pe_sockets_newest(); socket; socket = socket->next) {
        rk__mutex_lock(&socket->wire.mutex);
        int64_t due = socket->child ? socket->kill_at : 0;
        if (due > rk__os_now()) {
            wake_at = due < wake_at ? due : wake_at;
            atomic_store(&sockets.any_dying, true);
        } else if (due) {
            kill(socket->child, SIGKILL);
        }
        rk__mutex_unlock(&socket->wire.mutex);
    }
    return wake_at;
}

static const rk__carrier carrier = {flush_and_unlock, kill_child};

rk__pe_socket *rk__pe_sockets_newest(void) {
    return atomic_load_explicit(&sockets.newest, memory_order_acquire);
}

rk__pe_socket *rk__pe_socket_new(void) {
    rk__pe_socket *socket = rk__pool_alloc(sizeof *socket);
    if (!socket)
        return NULL;
    *socket = (rk__pe_socket){.fd = -1, .child_fd = -1, .in_use = true};
    rk__wire_init(&socket->wire, &carrier);
    rk__mutex_lock(&sockets.mutex);
    socket->next = rk__pe_sockets_newest();
    atomic_store_explicit(&sockets.newest, socket, memory_order_release);
    rk__mutex_unlock(&sockets.mutex);
    return socket;
}

/* Children */

int rk__pe_socket_start_child(rk__pe_socket *socket, uint32_t schedulers) {
    rk__launch_info launch = {.self = socket->wire.pe,
                              .count = rk__session.count,
                              .schedulers = schedulers,
                              .clock_offset = rk__session.clock_offset,
                              .program = rk__session.program};
    pid_t child;
    int error = rk__start_executable(&launch, &child);
    if (error)
        return error;
    rk__mutex_lock(&socket->wire.mutex);
    socket->fd = launch.socket;
    socket->child = child;
    /* The socket's closing also shows the child's end, unless a fork of the child has it open. */
    socket->child_fd = rk__os_watch_child(child);
    if (socket->killed)
        kill(child, SIGKILL);
    rk__mutex_unlock(&socket->wire.mutex);
    return 0;
}

static int serve(rk__pe_socket *socket) {
    rk__mutex_lock(&socket->wire.mutex);
    int error =
        socket->served || socket->fd < 0
            ? 0
            : rk__poll_add(&sockets.poll_set, socket->fd, events_wanted(socket), (uintptr_t)socket);
    if (!error && !socket->served && socket->child_fd >= 0)
        rk__poll_add(&sockets.poll_set, socket->child_fd, RK_POLL_IN | RK_POLL_LEVEL,
                     (uintptr_t)socket + CHILD_ENDED);
    socket->served = !error && socket->fd >= 0;
    rk__mutex_unlock(&socket->wire.mutex);
    rk__poll_ring(&sockets.poll_set); /* the thread may have stopped ticking */
    return error;
}

/* A fork may share the descriptor, so closing it does not take it out of the poll set. */
static void close_watched(int *fd, bool watched) {
    if (*fd < 0)
        return;
    if (watched)
        rk__poll_remove(&sockets.poll_set, *fd);
    close(*fd);
    *fd = -1;
}

/* Closes the socket, and reaps its child if it has one. A child that is already ending keeps its
 * status in spite of the SIGKILL. */
static void hang_up(rk__pe_socket *socket) {
    rk__wire_shut(&socket->wire, RK_WIRE_BROKEN);
    rk__mutex_lock(&socket->wire.mutex);
    pid_t child = socket->child;
    if (child)
        kill(child, SIGKILL);
    socket->child = 0;
    socket->kill_at = 0;
    close_watched(&socket->fd, socket->served);
    close_watched(&socket->child_fd, socket->served);
    socket->served = socket->blocked = false;
    rk__mutex_unlock(&socket->wire.mutex);
    if (child) {
        int end = RK_END_UNKNOWN; /* if the program reaps every child itself */
        while (waitpid(child, &end, 0) < 0 && errno == EINTR) {
        }
        socket->end = end;
    }
}

static void reap(rk__pe_socket *socket) {
    rk_pe pe = socket->wire.pe;
    hang_up(socket);
    rk__mutex_lock(&socket->wire.mutex);
    bool expected = socket->killed || socket->start_error;
    rk__mutex_unlock(&socket->wire.mutex);
    bool froze = socket->end == RK_END_SILENT;
    int end = froze ? SIGKILL : socket->end == RK_END_UNKNOWN ? 0 : socket->end;
    if (RK_KINDS_ON(UINT8_MAX & ~RK_KIND_meters) && (expected || socket->end != RK_END_UNKNOWN))
        RK_RECORD(runtime_pe_end, pe, WIFEXITED(end) ? WEXITSTATUS(end) : 0,
                  WIFSIGNALED(end) ? WTERMSIG(end) : 0,
                  expected && !froze && pe >= rk__session.count);
    if (!expected)
        rk__session_note_end(pe, socket->end);
    rk__routes_lose(&socket->wire, socket->end);
    if (pe >= rk__session.count) {
        rk__mutex_lock(&socket->wire.mutex);
        socket->in_use = false;
        rk__mutex_unlock(&socket->wire.mutex);
        rk__sched_release();
    }
}

static void start_worker_if_asked(rk__pe_socket *socket) {
    rk__mutex_lock(&socket->wire.mutex);
    uint32_t schedulers = socket->to_start;
    socket->to_start = 0;
    rk__mutex_unlock(&socket->wire.mutex);
    if (schedulers == 0)
        return;
    int error = rk__pe_socket_start_child(socket, schedulers);
    if (error || (error = serve(socket))) {
        rk__mutex_lock(&socket->wire.mutex);
        socket->start_error = error;
        rk__mutex_unlock(&socket->wire.mutex);
        socket->end = RK_END_UNKNOWN;
        reap(socket);
    }
}

/* Reading */

typedef enum {
    MORE,
    EMPTY,
    ENDED
} read_result;

/* What is left of a large blob is read straight into its binary. */
static read_result read_once(rk__pe_socket *socket, uint8_t *buffer) {
    rk__deframer *deframer = &socket->wire.deframer;
    bool direct = deframer->wanted >= RK_BLOB_MIN;
    size_t room = direct ? deframer->wanted : READ_BYTES;
    ssize_t size = recv(socket->fd, direct ? deframer->place : buffer, room, MSG_DONTWAIT);
    if (size <= 0)
        return size < 0 && (errno == EAGAIN || errno == EINTR) ? EMPTY : ENDED;
    rk__liveness_note(&socket->wire);
    rk_status status = direct ? rk__deframer_advance(deframer, (size_t)size)
                              : rk__deframer_feed(deframer, buffer, (size_t)size);
    if (status != RK_OK) {
        rk__routes_refuse(&socket->wire, status);
        return ENDED;
    }
    return (size_t)size == room ? MORE : EMPTY;
}

static void end_socket(rk__pe_socket *socket) {
    rk_pe pe = socket->wire.pe;
    if (pe == rk__parent_of(rk__session.self)) {
        rk__last_words("");
        _exit(1);
    }
    if (rk__parent_of(pe) == rk__session.self)
        reap(socket);
    else
        hang_up(socket); /* and wait for PE 0 to say why */
}

/* Once the socket is shut for reading, what it holds comes first and then its end. */
static void read_to_end(rk__pe_socket *socket, uint8_t *buffer) {
    shutdown(socket->fd, SHUT_RD);
    while (read_once(socket, buffer) != ENDED) {
    }
    end_socket(socket);
}

static void handle(uint64_t token, unsigned events, uint8_t *buffer) {
    rk__pe_socket *socket = (rk__pe_socket *)(token & ~(uint64_t)CHILD_ENDED);
    rk__mutex_lock(&socket->wire.mutex);
    bool open = socket->served; /* or an earlier event of this batch has closed it */
    if (open && events & RK_POLL_OUT)
        write_and_unlock(socket);
    else
        rk__mutex_unlock(&socket->wire.mutex);
    if (!open || events == RK_POLL_OUT)
        return;
    if (token & CHILD_ENDED) {
        read_to_end(socket, buffer);
        return;
    }
    read_result result = MORE;
    for (int i = 0; i < READS_IN_A_ROW && result == MORE; i++)
        result = read_once(socket, buffer);
    if (result == ENDED)
        end_socket(socket);
}

void rk__pe_sockets_hear_of_end(rk__wire *wire, int end) {
    if (wire->state == RK_WIRE_GONE || socket_of(wire)->heard)
        return;
    socket_of(wire)->end = end;
    socket_of(wire)->heard = sockets.any_heard = true;
}

static void lose_those_heard_of(uint8_t *buffer) {
    sockets.any_heard = false;
    for (rk__pe_socket *socket = rk__pe_sockets_newest(); socket; socket = socket->next) {
        if (!socket->heard)
            continue;
        if (socket->fd >= 0)
            read_to_end(socket, buffer);
        rk__routes_lose(&socket->wire, socket->end);
        socket->heard = false;
    }
}

/* Liveness */

/* A child that is in the kernel for good, or that a debugger holds, cannot be reaped even when it
 * has been killed. So the loss is announced at once, and later ticks reap the child. */
static void give_up_child(rk__pe_socket *socket, uint8_t *buffer) {
    kill_child(&socket->wire, socket->wire.pe);
    pid_t *unreaped = rk__vector_push(&sockets.unreaped, sizeof *unreaped);
    rk__mutex_lock(&socket->wire.mutex);
    if (unreaped)
        *unreaped = socket->child;
    socket->child = 0;
    rk__mutex_unlock(&socket->wire.mutex);
    socket->end = RK_END_SILENT;
    read_to_end(socket, buffer);
}

static void reap_those_given_up(void) {
    pid_t *pids = sockets.unreaped.items;
    for (size_t i = sockets.unreaped.used / sizeof *pids; i-- > 0;)
        if (waitpid(pids[i], NULL, WNOHANG) != 0)
            pids[i] = *(pid_t *)rk__vector_pop(&sockets.unreaped, sizeof *pids);
}

/* Returns whether there is a need for more ticks. */
static bool tick(uint8_t *buffer) {
    bool any_served = false;
    reap_those_given_up();
    for (rk__pe_socket *socket = rk__pe_sockets_newest(); socket; socket = socket->next) {
        rk__mutex_lock(&socket->wire.mutex);
        bool served = socket->served;
        rk__mutex_unlock(&socket->wire.mutex);
        any_served |= served;
        if (served && rk__liveness_tick(&socket->wire))
            give_up_child(socket, buffer);
    }
    return any_served || sockets.unreaped.used > 0;
}

/* The thread */

/* Whether stopping has to wait for a socket. Past the deadline, none does for long. */
static bool holds_up_stop(rk__pe_socket *socket, bool overdue) {
    rk__mutex_lock(&socket->wire.mutex);
    rk_pe pe = socket->wire.pe;
    bool alive = socket->served && socket->child, killed = socket->killed;
    bool unsent = socket->served && socket->blocked && pe == rk__parent_of(rk__session.self);
    rk__mutex_unlock(&socket->wire.mutex);
    if (alive && overdue && !killed) {
        rk__logf(RK_LOG_WARNING, RK_NONE, "PE %d did not end in time, and is killed", pe);
        kill_child(&socket->wire, pe);
    }
    return alive || (unsent && !overdue);
}

/* Whether the thread goes on, and until when it may then wait. */
static bool goes_on(int64_t *wake_at) {
    int64_t deadline = atomic_load(&sockets.deadline);
    *wake_at = RK_NEVER;
    if (deadline == 0)
        return true;
    bool overdue = deadline <= rk__os_now(), held_up = false;
    if (!overdue)
        *wake_at = deadline;
    for (rk__pe_socket *socket = rk__pe_sockets_newest(); socket; socket = socket->next)
        held_up |= holds_up_stop(socket, overdue);
    return held_up;
}

static void run(void) {
    _Alignas(rk__word) uint8_t buffer[READ_BYTES];
    rk__poll_batch batch;
    bool ticking = true;
    for (int64_t wake_at, last_tick = rk__os_now(); goes_on(&wake_at);) {
        int64_t next_tick = ticking ? rk__next_tick(last_tick) : RK_NEVER;
        rk__poll_wait(&sockets.poll_set, &batch,
                      kill_overdue(next_tick < wake_at ? next_tick : wake_at));
        for (size_t i = 0; i < batch.count; i++)
            handle(batch.ready[i].token, batch.ready[i].events, buffer);
        while (sockets.any_heard)
            lose_those_heard_of(buffer);
        int64_t now = rk__os_now();
        bool is_due = now >= rk__next_tick(last_tick);
        last_tick = is_due ? now : last_tick;
        ticking = !is_due || tick(buffer); /* any event may be of a socket that is new */
        /* Workers start last, so that no event of the batch can be taken for a new worker's. */
        if (atomic_exchange(&sockets.workers_wanted, false))
            for (rk__pe_socket *socket = rk__pe_sockets_newest(); socket; socket = socket->next)
                start_worker_if_asked(socket);
    }
}

static int start_thread(void) {
    static const rk__service service = {"rk-pes", run};
    atomic_store(&sockets.deadline, 0);
    int error = rk__poll_open(&sockets.poll_set);
    if (error || rk__service_start(&sockets.thread, &service))
        return error;
    rk__poll_close(&sockets.poll_set);
    return EAGAIN;
}

int rk__pe_sockets_start(void) {
    rk__mutex_lock(&sockets.mutex);
    int error = sockets.thread.started ? 0 : start_thread();
    rk__mutex_unlock(&sockets.mutex);
    return error;
}

void rk__pe_sockets_start_workers(void) {
    atomic_store(&sockets.workers_wanted, true);
    rk__poll_ring(&sockets.poll_set);
}

int rk__pe_sockets_serve(void) {
    int error = 0;
    for (rk_pe pe = 0; pe < rk__session.count && !error; pe++) {
        rk__wire *wire = rk__routes_neighbour(pe);
        if (wire && wire->carrier == &carrier && !(error = rk__pe_sockets_start()))
            error = serve(socket_of(wire));
    }
    return error;
}

void rk__pe_sockets_stop(int64_t deadline) {
    rk__mutex_lock(&sockets.mutex);
    rk__os_thread thread = sockets.thread;
    sockets.thread.started = false;
    rk__mutex_unlock(&sockets.mutex);
    if (!thread.started)
        return;
    atomic_store(&sockets.deadline, deadline);
    rk__poll_ring(&sockets.poll_set);
    rk__os_thread_join(&thread);
    for (rk__pe_socket *socket = rk__pe_sockets_newest(); socket; socket = socket->next) {
        rk__mutex_lock(&socket->wire.mutex);
        socket->served = false;
        rk__mutex_unlock(&socket->wire.mutex);
    }
    rk__poll_close(&sockets.poll_set);
}

void rk__pe_sockets_free(void) {
    for (rk__pe_socket *socket = rk__pe_sockets_newest(), *next; socket; socket = next) {
        next = socket->next;
        /* A parent kills a child that hangs up, so that socket stays open until the exit. */
        if (socket->wire.pe == rk__parent_of(rk__session.self))
            socket->fd = -1;
        hang_up(socket);
        rk__pool_free(socket, sizeof *socket);
    }
    atomic_store_explicit(&sockets.newest, NULL, memory_order_relaxed);
    reap_those_given_up();
    rk__vector_free(&sockets.unreaped);
}
