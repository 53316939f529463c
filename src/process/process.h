/* process.h: the record of a process, and its state word.
 *
 * Records live in one table for the life of the runtime, so any thread may read the state word of
 * any pid. The word holds the number of the process that has the record, its flags, and a lock.
 * Only the lock's holder changes the word, so unlocking is a plain store of the new state. Design:
 * docs/design/signals.md.
 */
#ifndef RK_PROCESS_PROCESS_H
#define RK_PROCESS_PROCESS_H

#include "heap/heap.h"
#include "heap/message.h"
#include "memory/slots.h"
#include "platform/list.h"
#include "rookery/process.h"

enum {
    RK_LOCKED = 1 << 0,
    RK_WAITING = 1 << 1,    /* its task is stopped, and whoever clears this must wake it */
    RK_WANTS_MAIL = 1 << 2, /* a message ends the wait */
    RK_CLAIMABLE = 1 << 3,  /* its mailbox is empty, and a sender may copy onto its heap */
    RK_HAS_MAIL = 1 << 4,   /* in the outer queue or in a lane */
    RK_NOTIFIED = 1 << 5,   /* rk__notify has been called since it last waited */
    RK_KILLED = 1 << 6,
    RK_STARVED = 1 << 7, /* it was killed for lack of memory */
    RK_TOO_BIG = 1 << 8, /* it was killed for the size of its heap */
    RK_CLOSING = 1 << 9, /* it has run its clean-ups, and takes on nothing new */
    RK_TRAPS = 1 << 10,
    RK_HAS_LANES = 1 << 11,
    RK_SUPERVISED = 1 << 12, /* at shutdown, another process stops it */
    /* These are set at spawn, and never change. */
    RK_OFF_HEAP = 1 << 13,
    RK_BOUNDED = 1 << 14,
    RK_ADAPTS = 1 << 15, /* lanes come and go */
    RK_STATE_SHIFT = 18  /* the process's number is above this */
};

/* Messages in order. Zeroed, it is empty. */
typedef struct {
    rk__message *first, *last;
} rk__message_queue;

/* The fields that few processes need, kept out of the record. The process's lock guards all but the
 * last group, which only the process itself touches. */
typedef struct {
    rk_term name;
    char *label;
    rk__message *kill_reason; /* why it was killed; null for `killed` */
    struct rk__bound *bound;  /* see bound.c */
    rk__list attachments;
    rk__list timers;                  /* those that are aimed at its pid; see timers.c */
    _Atomic uint64_t callee, calling; /* see call.c, which also says how these are guarded */
    uint8_t shortcut;
    bool has_crashed; /* with its simulated host; see host.h, also for `life` */
    uint32_t life;

    rk__vector cleanups;
    struct rk__bookmarks *bookmarks;
} rk__extras;

struct rk_proc {
    rk__mutator mutator;

    /* The cache line that senders write. The lock guards it. */
    _Alignas(RK_CACHE_LINE) _Atomic uint64_t state;
    rk__message_queue outer;
    uint32_t outer_length;
    int16_t contention;
    uint8_t warnings;                  /* about its growing mailbox */
    _Atomic(struct rk__lanes *) lanes; /* written under the lock, and also read without */
    rk_term link;                      /* one link, so that a supervised process needs no table */
    rk__table links; /* its other links, its monitors and aliases; see link_set.h */

    /* Only the process itself writes these. Others may read them, with the lock, while it is
     * RK_WAITING. */
    _Alignas(RK_CACHE_LINE) rk__message_queue inner;
    _Atomic uint32_t inner_length; /* relaxed: others read it for reports */
    uint16_t no_yield;             /* how many no-yield regions it is in */
    uint8_t cause;                 /* of its wait, an rk__block_cause */
    bool parked : 1;               /* it is waiting to resume in `entry` */
    bool packed_arg : 1;           /* it has not started, and `resume_arg` is a message */
    bool unwinds : 1;
    bool exiting : 1;
    bool mail_in_run : 1; /* see rk__prefetch_ahead */
    bool has_fetched : 1; /* since it last gave way */
    bool serves : 1;      /* `behaviour` is set, and rk__server_hooks apply */
    union {
        rk_proc_fn *entry;
        /* While it waits with frames: the site of a pattern, or null; or else an immediate, the
         * reference that its outcome will bear, or the pid whose mailbox is full. */
        const void *awaited;
        rk_term awaited_term;
    };
    struct rk__alarm *alarm;
    _Atomic(rk__extras *) extras; /* set once, by any holder of the lock */
    rk_proc_fn *origin;           /* names it in reports; set under the lock */
    union {
        void *behaviour;     /* while it serves: the instance, in behaviour/server.c */
        rk_term exit_reason; /* once it is exiting */
    };
};

typedef struct {
    rk__slots table;
    rk_queue_mode queue_mode;
    rk_lanes lanes;
    bool no_plain_spawns; /* a new process may need lanes or a host, even with no options */
    size_t mailbox_warning;
    _Atomic bool closing; /* the runtime is stopping, and no process may start */
} rk__process_state;

extern __attribute__((visibility("hidden"))) rk__process_state rk__processes;

static inline rk__task *rk__task_of(rk_proc *proc) {
    return &proc->mutator.task;
}

static inline rk_proc *rk__proc_of(rk__task *task) {
    return RK_CONTAINER_OF(task, rk_proc, mutator.task);
}

static inline rk_term rk__pid_of(const rk_proc *proc) {
    return rk__term(proc->mutator.task.id);
}

static inline bool rk__is_local_pid(rk_term term) {
    return rk__immediate_is(term, RK_IMM_PID);
}

/* The record that a local pid has or had; null if there never was one. */
static inline rk_proc *rk__record_of(rk_term pid) {
    return rk__slot_at(&rk__processes.table, rk__slot_index(rk__payload(pid)), sizeof(rk_proc));
}

/* The state word, read without the lock. It is only a hint, unless the flag read is one that never
 * changes or that only the caller changes. */
static inline uint64_t rk__peek(rk_proc *proc) {
    return atomic_load_explicit(&proc->state, memory_order_relaxed);
}

/* The state of a record, which may be null, for a caller that may say that its process has ended.
 * Acquire pairs with the release in rk__unlock: whoever learns that a process has ended sees all
 * that the process did. */
static inline uint64_t rk__observe(rk_proc *proc) {
    return proc ? atomic_load_explicit(&proc->state, memory_order_acquire) : 0;
}

static inline rk_term rk__pid_in(uint64_t state) {
    return rk__immediate(RK_IMM_PID, state >> RK_STATE_SHIFT);
}

static inline bool rk__state_is_of(uint64_t state, rk_term pid) {
    return state >> RK_STATE_SHIFT == rk__payload(pid);
}

/* Locks the record if its word is still `state`, which is not locked. */
static inline bool rk__lock_if(rk_proc *proc, uint64_t state) {
    /* Acquire pairs with the release in rk__unlock. */
    bool locked = atomic_compare_exchange_strong_explicit(
        &proc->state, &state, state | RK_LOCKED, memory_order_acquire, memory_order_relaxed);
    if (locked)
        rk__note_locked(&proc->state, RK_RANK_PROCESS);
    return locked;
}

uint64_t rk__lock_slow(rk_proc *proc, rk_term pid);

/* Locks the record, and returns its state; or zero, without locking, if `pid` has ended. */
static inline uint64_t rk__lock_record(rk_proc *proc, rk_term pid) {
    rk__note_locking(RK_RANK_PROCESS);
    uint64_t state = rk__peek(proc) & ~(uint64_t)RK_LOCKED;
    if (RK_LIKELY(rk__state_is_of(state, pid) && rk__lock_if(proc, state)))
        return state;
    return rk__lock_slow(proc, pid);
}

static inline uint64_t rk__lock_self(rk_proc *self) {
    rk__note_locking(RK_RANK_PROCESS);
    uint64_t state = rk__peek(self) & ~(uint64_t)RK_LOCKED;
    return RK_LIKELY(rk__lock_if(self, state)) ? state : rk__lock_slow(self, rk__pid_of(self));
}

/* Finds and locks the local process `pid`. Null if it has ended. */
static inline rk_proc *rk__lock_pid(rk_term pid, uint64_t *state) {
    rk_proc *proc = rk__record_of(pid);
    return proc && (*state = rk__lock_record(proc, pid)) ? proc : NULL;
}

/* Gives a record that has no process its first state, which may be RK_LOCKED. */
static inline void rk__publish(rk_proc *proc, uint64_t state) {
    if (state & RK_LOCKED)
        rk__note_locked(&proc->state, RK_RANK_PROCESS);
    atomic_store_explicit(&proc->state, state, memory_order_release);
}

static inline void rk__unlock(rk_proc *proc, uint64_t state) {
    rk__note_unlocked(&proc->state);
    atomic_store_explicit(&proc->state, state, memory_order_release);
}

static inline uint64_t rk__state_awake(uint64_t state) {
    return state & ~(uint64_t)(RK_WAITING | RK_WANTS_MAIL | RK_CLAIMABLE);
}

/* Unlocks, and ends the process's wait if it is in one. */
static inline void rk__unlock_and_wake(rk_proc *proc, uint64_t state) {
    rk__unlock(proc, rk__state_awake(state));
    if (state & RK_WAITING)
        rk__task_wake(rk__task_of(proc));
}

/* Leaves every no-yield and blocking region, for a process that is ending. */
static inline void rk__leave_regions(rk_proc *self) {
    if (RK_UNLIKELY(self->no_yield)) {
        self->no_yield = 0;
        rk__task_set_blocking_depth(rk__task_of(self), 0);
    }
}

/* Lets one of the runtime's own processes, which never blocks, run past the limit of threads. */
static inline void rk__become_essential(rk_proc *self) {
    rk__task_of(self)->is_essential = true;
}

/* Sets or clears a flag of `self`, and returns whether it was set. */
RK_API bool rk__set_flag(rk_proc *self, uint64_t flag, bool on);

/* Acquire pairs with the release in rk__extras_of, for an owner that has not taken the lock. */
static inline rk__extras *rk__extras_if_any(rk_proc *proc) {
    return atomic_load_explicit(&proc->extras, memory_order_acquire);
}

/* The extras of a locked record, made if need be. Null if memory has run out. */
rk__extras *rk__extras_of(rk_proc *proc);

/* Appends `node` to the list at the offset `list` in the extras of the local process `pid`. Fails
 * with RK_NOPROC if the process has ended or is closing, or with RK_NO_MEMORY. */
rk_status rk__extras_append(rk_term pid, size_t list, rk__node *node);

/* The extras of `self`, which is not locked, made if need be. Null if memory has run out. */
rk__extras *rk__try_own_extras(rk_proc *self);

/* As rk__try_own_extras, but ends `self` if memory has run out. */
rk__extras *rk__own_extras(rk_proc *self);

/* The bytes of the record, heap and link set of a locked process. */
size_t rk__memory_of(rk_proc *proc);

/* The priority of a process that is locked. One that runs may be changing it. */
rk_priority rk__priority_of(rk_proc *proc);

/* The pid after `pid` in the table, or the first if `pid` is RK_NONE; RK_NONE at the end. */
rk_term rk__next_pid(rk_term pid);

static inline void rk__message_queue_append(rk__message_queue *queue, rk__message *message) {
    message->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = message;
    queue->last = message;
}

/* Calls `visit` with the terms of up to `most` messages, and returns how many. */
static inline size_t rk__message_queue_visit(const rk__message_queue *queue, size_t most,
                                             void (*visit)(rk_term, void *), void *context) {
    size_t count = 0;
    for (const rk__message *at = queue->first; at && count < most; at = at->next, count++)
        visit(at->term, context);
    return count;
}

/* Moves all of `from` to the end of `to`. */
static inline void rk__message_queue_splice(rk__message_queue *to, rk__message_queue *from) {
    if (from->first) {
        *(to->last ? &to->last->next : &to->first) = from->first;
        to->last = from->last;
        *from = (rk__message_queue){0};
    }
}

#endif
