/* poll.c: poll.h for Linux, on epoll and eventfd. */
#include "platform/poll.h"

#include "platform/os.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    WAKE_TOKEN = 0,
    NS_PER_MS = 1000000,
    /* The kernel may lengthen a wait by up to one part in 200, so we ask for a little less. */
    EARLY_PART = 128
};

_Static_assert((int)EPOLLIN == POLLIN && (int)EPOLLOUT == POLLOUT && (int)EPOLLERR == POLLERR &&
                   (int)EPOLLHUP == POLLHUP,
               "one translation serves both");

static uint32_t to_system(unsigned events) {
    return (events & RK_POLL_IN ? EPOLLIN : 0) | (events & RK_POLL_OUT ? EPOLLOUT : 0);
}

static unsigned from_system(uint32_t events) {
    if (events & (EPOLLERR | EPOLLHUP))
        return RK_POLL_IN | RK_POLL_OUT | RK_POLL_ODD;
    return (events & EPOLLIN ? RK_POLL_IN : 0) | (events & EPOLLOUT ? RK_POLL_OUT : 0) |
           (events & (EPOLLRDHUP | EPOLLPRI) ? RK_POLL_IN | RK_POLL_ODD : 0);
}

int rk__event_fd_open(void) {
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void rk__event_fd_set(int wake_event) {
    (void)eventfd_write(wake_event, 1);
}

void rk__event_fd_clear(int wake_event) {
    eventfd_t rings;
    (void)eventfd_read(wake_event, &rings);
}

int rk__poll_open(rk__poll_set *set) {
    if ((set->fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return errno;
    /* Level-triggered, so that a thread that only looks cannot take a ring from one that waits. */
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = WAKE_TOKEN};
    if ((set->wake_event = rk__event_fd_open()) >= 0 &&
        epoll_ctl(set->fd, EPOLL_CTL_ADD, set->wake_event, &event) == 0)
        return 0;
    int error = errno;
    rk__poll_close(set);
    return error;
}

void rk__poll_close(const rk__poll_set *set) {
    if (set->wake_event >= 0)
        close(set->wake_event);
    close(set->fd);
}

static int control(const rk__poll_set *set, int verb, int fd, unsigned events, uint64_t token) {
    uint32_t mode = events & RK_POLL_LEVEL  ? 0
                    : events & RK_POLL_ONCE ? EPOLLONESHOT
                                            : EPOLLET | EPOLLRDHUP | EPOLLPRI;
    struct epoll_event event = {.events = to_system(events) | mode, .data.u64 = token};
    return epoll_ctl(set->fd, verb, fd, &event) == 0 ? 0 : errno;
}

int rk__poll_add(const rk__poll_set *set, int fd, unsigned events, uint64_t token) {
    return control(set, EPOLL_CTL_ADD, fd, events, token);
}

int rk__poll_change(const rk__poll_set *set, int fd, unsigned events, uint64_t token) {
    return control(set, EPOLL_CTL_MOD, fd, events, token);
}

void rk__poll_remove(const rk__poll_set *set, int fd) {
    control(set, EPOLL_CTL_DEL, fd, 0, 0);
}

/* Returns whether the event has been rung. */
static bool collect(const rk__poll_set *set, rk__poll_batch *batch, int timeout_ms) {
    struct epoll_event events[RK_POLL_BATCH];
    int count = epoll_wait(set->fd, events, RK_POLL_BATCH, timeout_ms);
    batch->count = 0;
    for (int i = 0; i < count; i++) {
        if (events[i].data.u64 != WAKE_TOKEN) {
            batch->ready[batch->count].token = events[i].data.u64;
            batch->ready[batch->count++].events = from_system(events[i].events);
        }
    }
    return count > (int)batch->count;
}

void rk__poll_look(const rk__poll_set *set, rk__poll_batch *batch) {
    collect(set, batch, 0);
}

void rk__poll_wait(const rk__poll_set *set, rk__poll_batch *batch, int64_t deadline) {
    int64_t ms = -1;
    if (deadline != RK_NEVER) {
        int64_t left = deadline - rk__os_now();
        ms = left > 0 ? (left - left / EARLY_PART) / NS_PER_MS : 0;
        if (ms == 0 && left > 0) /* epoll counts in milliseconds, but can itself be waited for */
            ppoll(&(struct pollfd){.fd = set->fd, .events = POLLIN}, 1,
                  &(struct timespec){.tv_nsec = left}, NULL);
    }
    if (collect(set, batch, ms < INT_MAX ? (int)ms : INT_MAX))
        rk__event_fd_clear(set->wake_event);
}

void rk__poll_ring(const rk__poll_set *set) {
    rk__event_fd_set(set->wake_event);
}

int rk__poll_one(int fd, unsigned events, unsigned *ready) {
    struct pollfd one = {.fd = fd, .events = (short)to_system(events)};
    while (poll(&one, 1, 0) < 0)
        if (errno != EINTR)
            return errno;
    *ready = from_system((uint16_t)one.revents) & events;
    return fd < 0 || one.revents & POLLNVAL ? EBADF : 0;
}
