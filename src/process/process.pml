/* process.pml: the state word of process.h, for the models that include it.
 *
 * In every model a statement is one atomic access, or work on data that a lock guards. Spin runs
 * them as if sequentially consistent, so it checks the protocols and not the memory orders.
 */
#define LOCKED 1
#define WAITING 2
#define WANTS_MAIL 4
#define CLAIMABLE 8
#define HAS_MAIL 16
#define NOTIFIED 32
#define KILLED 64
#define HAS_LANES 128

#ifndef awake
#define awake(s) ((s) & ~(WAITING | WANTS_MAIL | CLAIMABLE))
#endif

byte word;
bool ready; /* its task is in a run queue */

/* The caller's `state` is zero except while it holds the lock, or is about to try for it. */
inline lock() {
    atomic { !(word & LOCKED) -> state = word; word = word | LOCKED }
}

inline unlock(value) {
    atomic { word = value; state = 0 }
}

inline task_wake() {
    atomic { assert(!ready); ready = true }
}

inline unlock_and_wake(value) {
    if
    :: state & WAITING -> unlock(awake(value)); task_wake()
    :: else -> unlock(awake(value))
    fi
}

inline inbox_unlock(value) {
    if
    :: state & WANTS_MAIL -> unlock_and_wake(value)
    :: else -> unlock(value)
    fi
}

inline await_wake() {
    atomic { ready -> ready = false }
}
