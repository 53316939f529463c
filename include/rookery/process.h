/* process.h: spawning, sending, receiving and ending.
 *
 * A call marked "yields" is a yield point: only there can the process be switched out, change
 * thread or be killed. Unless it says otherwise, a call that takes `self` is made by that process.
 */
#ifndef ROOKERY_PROCESS_H
#define ROOKERY_PROCESS_H

#include "base.h"
#include "heap.h"
#include "process_errno.h"
#include "time.h"

RK_BEGIN_DECLS

/** Where a message is put on its way to the receiver. */
typedef enum rk_queue_mode {
    RK_QUEUE_DEFAULT,
    RK_QUEUE_ON_HEAP, /**< straight onto the heap of a waiting receiver, when that is possible */
    RK_QUEUE_OFF_HEAP /**< always in a fragment of its own */
} rk_queue_mode;

/** Whether a mailbox is split into 64 lanes, so that many senders do not contend. */
typedef enum rk_lanes {
    RK_LANES_DEFAULT,
    RK_LANES_ADAPTIVE, /**< while senders contend */
    RK_LANES_OFF,
    RK_LANES_ON
} rk_lanes;

/** What a send to a full mailbox does. */
typedef enum rk_overflow {
    RK_OVERFLOW_WAIT,   /**< the sender waits for room */
    RK_OVERFLOW_REFUSE, /**< rk_try_send returns RK_FULL; rk_send ends the sender */
    RK_OVERFLOW_KILL    /**< the receiver ends with `mailbox_full` */
} rk_overflow;

/** Who runs first when more processes are ready than there are schedulers. */
typedef enum rk_priority {
    RK_PRIORITY_NORMAL,
    RK_PRIORITY_HIGH, /**< runs before the others, which keep one turn in 16 */
    RK_PRIORITY_LOW   /**< gets one turn in 8 while normal processes are ready */
} rk_priority;

/** A process's mailbox. Exits, DOWNs, replies, timers, socket input and sends to oneself pass the
 * bounds. Each other PE's senders may fill the room that they were last told of. A message from an
 * Erlang node is dropped by RK_OVERFLOW_REFUSE, and passes RK_OVERFLOW_WAIT by `max_overflow`. */
typedef struct rk_mailbox_options {
    rk_queue_mode mode;
    rk_lanes lanes; /**< a bounded mailbox has none */
    rk_overflow overflow;
    size_t max_count; /**< zero for no bound */
    size_t max_bytes; /**< zero for no bound; an empty mailbox takes a message of any size */
    uint64_t reserved[3];
} rk_mailbox_options;

/** How to start a process. Zeroed, it gives what rk_spawn does. */
typedef struct rk_spawn_options {
    const char *label; /**< names the process in reports; by default its function does */
    rk_term name;      /**< an atom to register it under, before it runs */
    bool link;         /**< link it to the caller, before it runs */
    bool own_thread;   /**< run it on an OS thread that nothing else uses */
    bool own_stack;    /**< give it a private stack for life, even past the limit of `stacks` */
    rk_term *monitor;  /**< monitor it, before it runs, and store the reference here */
    size_t stack_size; /**< implies `own_stack`: its bytes, in place of the runtime's default */
    rk_heap_options heap;
    rk_mailbox_options mailbox;
    /** Run it on a shared stack, where it waits in a few hundred bytes and not several thousand.
     * Nobody else may then use its local variables, and a blocking call in it can stall others. */
    bool compact;
    rk_priority priority; /**< it is not inherited, and means nothing with `own_thread` */
    uint64_t reserved[5];
} rk_spawn_options;

/** The pid of `self`. */
RK_API rk_term rk_self(rk_proc *self);

/** Starts a process that runs `fn` with a copy of `arg`, which may be RK_NONE, and returns its pid.
 * Yields. Ends `self` with `system_limit` or `no_memory` if it cannot. */
RK_API rk_term rk_spawn(rk_proc *self, rk_proc_fn *fn, rk_term arg);

/** As rk_spawn, and links the new process to `self` in the same step. */
RK_API rk_term rk_spawn_link(rk_proc *self, rk_proc_fn *fn, rk_term arg);

/** As rk_spawn, and monitors the new process in the same step, storing the reference in `ref`. */
RK_API rk_term rk_spawn_monitor(rk_proc *self, rk_proc_fn *fn, rk_term arg, rk_term *ref);

/** As rk_spawn, with `options`, which may be null. A name in use ends `self` with `exists`. */
RK_API rk_term rk_spawn_with(rk_proc *self, rk_proc_fn *fn, rk_term arg,
                             const rk_spawn_options *options);

/** As rk_spawn_with, but returns RK_LIMIT, RK_NO_MEMORY or RK_EXISTS where that would end `self`.
 * `pid` may be null. */
RK_API RK_NODISCARD rk_status rk_try_spawn(rk_proc *self, rk_proc_fn *fn, rk_term arg,
                                           const rk_spawn_options *options, rk_term *pid);

/** Sends a copy of `msg` to a pid, a registered name, an alias or `{Name, Node}`. Yields.
 *
 * What one process sends to another arrives in the order sent. Sending to a process that has ended
 * does nothing. Ends `self` with `badarg` if `to` is no destination or an unregistered name, and
 * with `{mailbox_full, To}` if a bounded mailbox refuses the message. */
RK_API void rk_send(rk_proc *self, rk_term to, rk_term msg);

/** As rk_send, but says what became of the message: RK_FULL if the mailbox refused it, RK_TIMEOUT
 * or RK_CANCELLED if no room came within `timeout`, RK_NOPROC if a local `to` does not exist. */
RK_API RK_NODISCARD rk_status rk_try_send(rk_proc *self, rk_term to, rk_term msg, rk_time timeout);

/** Takes the oldest message, waiting up to `timeout` for one; otherwise returns RK_NONE. Yields. */
RK_API rk_term rk_receive(rk_proc *self, rk_time timeout);

/** Lets other processes run. Yields. */
RK_API void rk_yield(rk_proc *self);

/** Gives `self` a priority from its next turn on, and returns the one that it had. */
RK_API rk_priority rk_set_priority(rk_proc *self, rk_priority priority);

/** Waits for `time`, leaving messages queued. Returns false if it was cancelled first. Yields. */
RK_API bool rk_sleep(rk_proc *self, rk_time time);

/** Ends `self` with `reason`: its clean-ups run, then its links and monitors fire. */
RK_API RK_NORETURN void rk_exit(rk_proc *self, rk_term reason);

/** `void rk_assert_ok(rk_proc *self, rk_status status)` does nothing for RK_OK. Otherwise it ends
 * `self` with `{badmatch, {error, Reason}}`, which has rk_reason, and logs the file and line. */
#define rk_assert_ok(self, ...) rk_assert_ok_at(self, (__VA_ARGS__), __FILE__, __LINE__)

/** The function behind rk_assert_ok. */
RK_API void rk_assert_ok_at(rk_proc *self, rk_status status, const char *file, size_t line);

/** Drops the frames of `self`, shrinks its heap to what `arg` and its roots need, and calls
 * `fn(self, arg)` once there is a message. Pending clean-ups run first, since their frames go. */
RK_API RK_NORETURN void rk_hibernate(rk_proc *self, rk_proc_fn *fn, rk_term arg);

/** A reference that differs from every other. A receive whose patterns all require it skips the
 * messages that were queued before it was made. */
RK_API rk_term rk_make_ref(rk_proc *self);

/** Whether the local process `pid` exists, and has not been told to end. */
RK_API bool rk_is_alive(rk_proc *self, rk_term pid);

/** Names `self` in reports and telemetry. The text is copied. */
RK_API void rk_set_label(rk_proc *self, const char *label);

/** Read and write `errno`, for a file that defines RK_NO_ERRNO_MACRO. Elsewhere plain `errno` does
 * the same. */
RK_API int rk_errno(void);
RK_API void rk_set_errno(int value);

/* Names */

/** Registers the local process `pid` as the atom `name`, until it ends. Returns RK_EXISTS if either
 * is already registered, and RK_NOPROC if the process has ended. */
RK_API RK_NODISCARD rk_status rk_register(rk_proc *self, rk_term name, rk_term pid);

/** Frees `name`. Returns whether it was registered. */
RK_API bool rk_unregister(rk_proc *self, rk_term name);

/** The pid registered as `name`, or RK_NONE. */
RK_API rk_term rk_whereis(rk_proc *self, rk_term name);

/* Ending cleanly */

/** Releases what `data` stands for. */
typedef void rk_cleanup_fn(rk_proc *self, void *data);

/** Has `fn(self, data)` run when the process exits or is killed. Clean-ups run innermost first, on
 * the process's own stack, so `data` may point to a local that is still in scope. They may send and
 * build terms; every wait in them is cancelled at once. */
RK_API void rk_cleanup_push(rk_proc *self, rk_cleanup_fn *fn, void *data);

/** Removes the innermost clean-up, and runs it if `run` is true. */
RK_API void rk_cleanup_pop(rk_proc *self, bool run);

/** Has `fn(self, data)` run when the enclosing block is left in any way: by reaching its end, by
 * `return`, `break` or `goto`, by rk_exit, or by a kill. */
#define RK_DEFER(self, fn, data)                                                                   \
    __attribute__((cleanup(rk__defer_leave), unused)) rk_proc *const RK__JOIN(                     \
        rk__defer_, __COUNTER__) = rk__defer_enter(self, fn, data)
#define RK__JOIN(a, b) RK__JOIN_NOW(a, b)
#define RK__JOIN_NOW(a, b) a##b

static inline rk_proc *rk__defer_enter(rk_proc *self, rk_cleanup_fn *fn, void *data) {
    rk_cleanup_push(self, fn, data);
    return self;
}

static inline void rk__defer_leave(rk_proc *const *self) {
    rk_cleanup_pop(*self, true);
}

/** Between these, `self` stays on its thread and is not killed; sends and spawns work but do not
 * give way. Use them while holding a lock, or inside a library's callback. A call that would have
 * to wait ends the process with `would_block`. Regions nest. Leaving the outermost one yields. */
RK_API void rk_no_yield_begin(rk_proc *self);
RK_API void rk_no_yield_end(rk_proc *self);

/** Put these around a call that may block, so that another thread can take over the scheduler at
 * once. Between them is a no-yield region: `self` stays on its thread with its locals in place, a
 * kill waits for the end, and a call of Rookery's that has to wait ends it with `would_block`.
 * Regions nest, and ending the process leaves them all; an end with no begin is a `badarg`. The
 * outermost pair yields, and the begin waits if every thread is taken. The end keeps errno. */
RK_API void rk_blocking_begin(rk_proc *self);
RK_API void rk_blocking_end(rk_proc *self);

/** Makes the rest of the enclosing block a blocking region, which a C++ exception ends too. */
#define RK_BLOCKING(self)                                                                          \
    __attribute__((cleanup(rk__blocking_leave), unused)) rk_proc *const RK__JOIN(                  \
        rk__blocking_, __COUNTER__) = rk__blocking_enter(self)

static inline rk_proc *rk__blocking_enter(rk_proc *self) {
    rk_blocking_begin(self);
    return self;
}

static inline void rk__blocking_leave(rk_proc *const *self) {
    rk_blocking_end(*self);
}

/** Whether `self` has been told to end. Never yields, so long C code and callbacks can poll it. */
RK_API bool rk_cancelled(rk_proc *self);

/** Chooses what a kill does to `self`. Normally it ends at its next yield point. With `unwind` on
 * it goes on, every wait fails at once (RK_CANCELLED, RK_NONE or false), and it ends with the
 * kill's reason when its function returns; so C++ destructors run. Returns the old setting. */
RK_API bool rk_unwind_on_kill(rk_proc *self, bool unwind);

RK_END_DECLS

#endif
