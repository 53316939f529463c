/* wait.pml: a model of wait.c, and of the switch in sched/switch.c that publishes a wait.
 *
 * A process waits for a condition that is followed by a notification, and then for a message, and then for
 * ever. A kill may come at any time; if it does, it is the only thing sure to come.
 *
 * Claims: the process gets as far as it should; it is woken once for each wait; and never before
 * its frames have been put away.
 *
 * Guards:
 *   NO_NOTIFIED_FLAG    a notification that finds it running ends its next wait
 *   NO_NEWS_CHECK    it decides to wait under its lock
 *   NO_LATE_PUBLISH  RK_WAITING is stored on the other side of the switch
 *   NO_CLEARING      whoever wakes it clears RK_WAITING
 */
#ifdef NO_CLEARING
#define awake(s) (s)
#endif
#include "process/process.pml"

bool condition, on_stack = true;
bool will_kill;
byte outer, stage;

#define news(mail) (KILLED | NOTIFIED | (mail -> HAS_MAIL : 0))

inline task_wait(value) {
#ifdef NO_LATE_PUBLISH
    unlock(value);
    on_stack = false;
#else
    on_stack = false;
    unlock(value); /* settle */
#endif
end_waiting:
    await_wake();
    on_stack = true
}

/* wait_for, and prepare_and_stop when that cannot lock at once. */
inline wait_for(mail) {
    state = word;
    atomic {
        stops = !(state & (news(mail) | LOCKED)) && word == state;
        word = (stops -> word | LOCKED : word)
    }
    if
    :: stops
    :: else ->
        if
        :: word & KILLED -> goto killed
        :: else
        fi;
        lock();
#ifdef NO_NEWS_CHECK
        stops = true
#else
        stops = !(state & news(mail))
#endif
    fi;
    if
    :: stops -> task_wait(state | WAITING | (mail) * WANTS_MAIL)
    :: else -> unlock(state & ~NOTIFIED)
    fi
}

proctype process() {
    byte state;
    bool stops;
    do
    :: stage == 0 && condition -> stage = 1
    :: stage == 1 && (word & HAS_MAIL) -> /* rk__inbox_fetch */
        lock();
        assert(outer == 1);
        stage = 2;
        unlock(state & ~HAS_MAIL)
    :: else -> wait_for(stage == 1)
    od;
killed:
    stage = 3
}

/* rk__notify */
proctype notifier() {
    byte state;
    condition = true;
    lock();
#ifndef NO_NOTIFIED_FLAG
    state = (state & WAITING -> state : state | NOTIFIED);
#endif
    unlock_and_wake(state)
}

/* rk__inbox_post */
proctype sender() {
    byte state;
    lock();
    outer++;
    inbox_unlock(state | HAS_MAIL)
}

/* rk__kill_locked */
proctype killer() {
    byte state;
    lock();
    unlock_and_wake(state | KILLED)
}

/* Another scheduler, which could run the task as soon as it is ready. */
active proctype thief() {
end:
    atomic { ready && on_stack -> assert(false) }
}

init {
    atomic {
        run process();
        if
        :: run notifier(); run sender()
        :: will_kill = true; run killer()
        :: will_kill = true; run killer(); run notifier(); run sender()
        fi
    }
    timeout;
    assert(stage == (will_kill -> 3 : 2))
}
