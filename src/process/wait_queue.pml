/* wait_queue.pml: a model of wait_queue.c, on top of the notifications that wait.pml checks.
 *
 * Two processes each want one item, and take turns as a socket's readers do. A producer adds two
 * items, and each time wakes the first waiter or all of them. The first process may give up at any
 * time, as after a timeout or a kill, or for lack of memory; the second is patient.
 *
 * Claims: the patient process gets an item; no process gives up with an item there for it; and no
 * waiter is left in the queue.
 *
 * Guards:
 *   NO_JOIN_UNDER_LOCK  a process joins the queue before it releases the lock of its check
 *   NO_REJOINING        a process that is woken with the rest, and still blocked, joins again
 *   NO_PASSING_ON       the first waiter wakes the next as it leaves
 *   NO_LAST_CHECK       a wait that fails checks once more
 */
#define NOBODY 2

bool locked, notified[2], served[2];
byte items, first = NOBODY, second = NOBODY;

#define has_turn(me) (first == NOBODY || first == me)

inline lock() {
    atomic { !locked -> locked = true }
}

inline join(me) {
    if
    :: first == me || second == me
    :: first == NOBODY -> first = me
    :: else -> second = me
    fi
}

inline wake_first() {
    if
    :: first != NOBODY -> notified[first] = true
    :: else
    fi
}

inline pop() {
    first = second;
    second = NOBODY
}

/* rk__wait_until */
proctype waiter(byte me) {
    bool failed, joined;
    lock();
    do
    :: items > 0 && has_turn(me) -> items--; served[me] = true; break
    :: else ->
        if
        :: failed -> break
        :: !failed && me == 0 -> failed = true /* no memory for a waiter or a timer */
        :: !failed ->
#if defined(NO_JOIN_UNDER_LOCK)
            locked = false;
            lock();
            join(me);
#elif defined(NO_REJOINING)
            if
            :: !joined -> join(me); joined = true
            :: else
            fi;
#else
            join(me);
#endif
            locked = false;
            if /* rk__wait */
            :: atomic { notified[me] -> notified[me] = false }
            :: me == 0 -> failed = true
            fi;
            lock();
#ifdef NO_LAST_CHECK
            if
            :: failed -> break
            :: else
            fi
#endif
        fi
    od;
    assert(served[me] || items == 0 || !has_turn(me));
    if /* leave */
    :: first == me ->
        pop();
#ifndef NO_PASSING_ON
        wake_first()
#endif
    :: second == me -> second = NOBODY
    :: else
    fi;
    locked = false
}

proctype producer() {
    byte made;
    do
    :: made == 2 -> break
    :: else ->
        lock();
        items++;
        made++;
        if
        :: skip -> wake_first()
        :: skip -> /* rk__wake_all */
           do
           :: first != NOBODY -> wake_first(); pop()
           :: else -> break
           od
        fi;
        locked = false
    od
}

init {
    atomic { run waiter(0); run waiter(1); run producer() }
    timeout;
    assert(served[1] && first == NOBODY)
}
