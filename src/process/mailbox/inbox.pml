/* inbox.pml: a model of the claim in inbox.h, by which a sender copies onto a waiter's heap.
 *
 * Two senders race with each other, with a kill, and with the alarm that wakes the process to
 * collect. When it has ended, its record passes to another process, which waits.
 *
 * Claims: a sender is alone in the heap, and it is the heap of the process meant; no message is
 * overwritten, lost or out of order; and the kill is never missed.
 *
 * Guards:
 *   NO_CLAIM_LOCK  the claim is the process's lock
 *   NO_SWAP        it is taken only if the word is still as it was seen
 *   NO_NUMBER      the word holds the number of the process
 *   NO_EMPTY_CHECK a process is claimable only with an empty mailbox
 *   NO_CLEARING    every waker clears RK_CLAIMABLE
 */
#ifdef NO_CLEARING
#define awake(s) ((s) & ~(WAITING | WANTS_MAIL))
#endif
#include "process/process.pml"

#define NEXT_PROCESS HAS_LANES /* this bit stands for the number */
#define TOTAL 3

#ifdef NO_NUMBER
#define is_ours(s) true
#else
#define is_ours(s) !((s) & NEXT_PROCESS)
#endif

chan outer = [TOTAL] of { bit, bit };
chan inner = [TOTAL] of { bit, bit };
bool unread;
bit message_from, message_number;
byte in_heap = 1; /* how many threads use it */
byte received[2];
bool will_kill, ended;

hidden byte whose, which;

inline accept(from, number) {
    assert(received[from] == number);
    received[from]++
}

inline claim() {
    atomic {
        claimed = (state & (CLAIMABLE | LOCKED)) == CLAIMABLE;
#ifndef NO_SWAP
        claimed = claimed && word == state;
#endif
#ifndef NO_CLAIM_LOCK
        word = (claimed -> word | LOCKED : word)
#endif
    }
}

/* rk__send_local */
proctype sender(bit me) {
    byte state, number;
    bool claimed;
    do
    :: number == 2 - me -> break
    :: else ->
        state = word;
        if
        :: is_ours(state) -> claim()
        :: else -> break
        fi;
        if
        :: claimed ->
            atomic { in_heap++; assert(in_heap == 1 && !ended) } /* rk__delivery_direct */
            in_heap--;
            if
            :: atomic { assert(!unread); unread = true; message_from = me; message_number = number }
                unlock(awake(state)); /* rk__hand_over */
                task_wake()
            :: unlock(state); claimed = false /* it does not fit */
            fi
        :: else
        fi;
        if
        :: claimed -> claimed = false
        :: else -> /* rk__inbox_post */
            lock();
            if
            :: is_ours(state) -> assert(!ended); outer ! me, number; inbox_unlock(state | HAS_MAIL)
            :: else -> unlock(state)
            fi
        fi;
        number++
    od
}

/* The notify of an alarm, and then perhaps a kill. */
proctype signaller() {
    byte state;
    lock();
    state = (state & WAITING -> state : state | NOTIFIED);
    unlock_and_wake(state);
    if
    :: will_kill = true; lock(); unlock_and_wake(state | KILLED)
    :: true
    fi
}

/* rk__inbox_fetch */
inline fetch() {
    atomic {
        if
        :: unread -> assert(len(inner) == 0); inner ! message_from, message_number; unread = false
        :: else
        fi
    }
    lock();
    d_step {
        do
        :: outer ? whose, which -> inner ! whose, which
        :: empty(outer) -> break
        od
    }
    unlock(state & ~HAS_MAIL)
}

#ifdef NO_EMPTY_CHECK
#define claimable true
#else
#define claimable (len(inner) == 0 && !unread)
#endif

inline wait_for_mail() {
    lock();
    if
    :: state & (KILLED | NOTIFIED | HAS_MAIL) -> unlock(state & ~NOTIFIED)
    :: else ->
        in_heap--;
        unlock(state | WAITING | WANTS_MAIL | claimable * CLAIMABLE);
end_waiting:
        await_wake();
        atomic { in_heap++; assert(in_heap == 1) } /* from here it may collect */
    fi
}

proctype process() {
    byte state;
    bool selective = true; /* it may once leave what it has, and wait for more */
    do
    :: word & KILLED -> break
    :: else ->
        if
        :: atomic { unread -> accept(message_from, message_number); unread = false }
        :: d_step { !unread && len(inner) > 0 -> inner ? whose, which; accept(whose, which) }
        :: !unread && len(inner) == 0 && (word & HAS_MAIL) -> fetch()
        :: !unread && len(inner) == 0 && !(word & HAS_MAIL) -> wait_for_mail()
        :: selective && received[0] == 0 && len(inner) + unread < 2 ->
            selective = false;
            fetch();
            if
            :: len(inner) == 1 -> wait_for_mail()
            :: else
            fi
        fi
    od;
    lock(); /* leave_table */
    atomic { ended = true; in_heap = 0 }
    unlock(NEXT_PROCESS | WAITING | WANTS_MAIL | CLAIMABLE)
}

init {
    atomic { run process(); run sender(0); run sender(1); run signaller() }
    timeout;
    assert((will_kill -> ended : received[0] + received[1] == TOTAL))
}
