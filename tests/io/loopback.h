/* loopback.h: connections for the tests of this folder, and checks on what crosses them. */
#ifndef TESTS_IO_LOOPBACK_H
#define TESTS_IO_LOOPBACK_H

#include "support/harness.h"

/* For what must happen; and for what must not, or for another process to reach its wait. */
#define PATIENCE RK_SECONDS(30)
#define MOMENT RK_MILLIS(20)

#define MIB ((size_t)1 << 20)

/* `near` was accepted, with the options; `far` connected, with no framing. */
typedef struct {
    rk_term near, far;
} connection;

connection connect_over_loopback(rk_proc *self, const rk_socket_options *options);

/* The same with kernel buffers so small that a write of a megabyte has to wait. */
connection connect_narrowly(rk_proc *self, rk_framing framing);

/* Bytes that depend on `seed`, and do not repeat. */
rk_term noise(rk_proc *self, size_t size, uint64_t seed);

/* Closes a socket so that its peer sees a reset. */
void reset(rk_proc *self, rk_term socket);

size_t open_descriptors(void);

/* Lowers the limit so that no descriptor can be opened, and raises it again. */
void exhaust_descriptors(void);
void restore_descriptors(void);

#define say(self, socket, text)                                                                    \
    check_ok(rk_socket_write(self, socket, rk_text(self, text), PATIENCE))

#define check_read(self, socket, text)                                                             \
    check_equal(self, read_frame(self, socket), rk_text(self, text))

/* The next frame, or `{Status, Reason}`. */
rk_term read_frame(rk_proc *self, rk_term socket);

#define check_failure(self, call, status, reason)                                                  \
    (check_status(call, status), check_term(self, rk_reason(self), reason))

/* That the next message matches a pattern. */
#define check_next(self, ...)                                                                      \
    do {                                                                                           \
        rk_term next_ = rk_receive(self, PATIENCE);                                                \
        if (!rk_match(self, next_, __VA_ARGS__))                                                   \
            check_term(self, next_, "something_else");                                             \
    } while (0)

#define check_no_message(self) check(rk_is_none(rk_receive(self, MOMENT)))

/* Waits for the monitored process of `ref` to end, and returns its reason. */
rk_term await_end(rk_proc *self, rk_term ref);

#endif
