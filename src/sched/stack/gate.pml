/* gate.pml: a model of the gate in stack.c, and of its users in switch.c.
 *
 * Three tasks have their frames on one stack. Two workers take them from one queue, as they do when
 * either can steal; a task that stops waits a moment, and is made ready again. The janitor trims
 * meanwhile. Once two tasks have ended, the third is as the one user of a private stack.
 *
 * Claims: one thread at a time is on the stack; a task runs only on its own frames, as it left
 * them; no evicted frames are lost; no task queues behind one that waits; and every task ends.
 *
 * Guards:
 *   NO_GATE          a worker holds the gate before it touches the stack
 *   NO_WANTED        letting go fails if a task has queued meanwhile
 *   NO_REOPEN_CHECK  a task queues only if the gate is still held
 *   NO_GIVEN         a task that was passed the stack does not ask for it again
 *   NO_EVICTION      the occupant's frames are copied out
 *   NO_JANITOR_GATE  the janitor holds the gate while it trims
 *   NO_SOLE_USER     only a stack's one user keeps it through a wait
 *   NO_WAITING_CHECK a stack is reclaimed only from a task that still waits
 */
#define TASKS 3
#define NONE 255

#define OPEN 0
#define HELD 1
#define WANTED 2

byte gate = OPEN, users = TASKS, occupant = NONE;
bool locked;
chan waiters = [TASKS] of { byte };
chan queue = [TASKS] of { byte };

bool given[TASKS];   /* `holds_stack` */
bool waiting[TASKS]; /* RK_WAITING, in the state word of its process */
byte runs[TASKS];    /* a task has frames once it has run, and ends in its second run */
byte frames = NONE;  /* whose are in place */
byte evicted[TASKS] = NONE;
byte on_stack;

inline try_hold() {
    atomic { held = gate == OPEN; gate = (held -> HELD : gate) }
}

inline hold_or_queue() {
    try_hold();
    if
    :: held
    :: else ->
        atomic { !locked -> locked = true }
        atomic {
#ifndef NO_REOPEN_CHECK
            held = gate == OPEN;
#endif
            gate = (held -> HELD : WANTED)
        }
        if
        :: held
        :: else -> waiters ! task
        fi;
        locked = false
    fi
}

inline pass_to_waiter() {
    atomic { !locked -> locked = true }
    atomic { assert(len(waiters) > 0); waiters ? next }
    gate = (len(waiters) == 0 -> HELD : gate);
    locked = false;
    given[next] = true;
    atomic { queue ! next; next = 0 }
}

/* rk__stack_release. A stack with no users stays held. */
inline release() {
    if
    :: users > 0 ->
        atomic {
#ifdef NO_WANTED
            held = false;
#else
            held = gate != HELD;
#endif
            gate = (held -> gate : OPEN)
        }
        if
        :: held -> pass_to_waiter()
        :: else
        fi
    :: else
    fi;
    held = false
}

/* rk__stack_try_keep, which a scarcity of shared stacks may refuse; or else release. */
inline keep_or_release() {
    if
#ifdef NO_SOLE_USER
    :: true ->
#else
    :: users == 1 ->
#endif
        given[task] = true;
        held = false
    :: release()
    fi
}

/* The reclaim_stack hook, for any task, since `holder` is only a hint. */
inline reclaim() {
    select (next : 0 .. TASKS - 1);
#ifdef NO_WAITING_CHECK
    held = given[next];
    given[next] = (held -> false : given[next]);
#else
    atomic { held = waiting[next] && given[next]; given[next] = given[next] && !held }
#endif
    next = 0
}

inline occupy() {
    if
    :: occupant == task
    :: else ->
#ifndef NO_EVICTION
        if
        :: occupant != NONE -> evicted[occupant] = frames
        :: else
        fi;
#endif
        atomic { frames = (runs[task] > 0 -> evicted[task] : task); evicted[task] = NONE }
        occupant = task
    fi
}

inline prepare() {
    if
    :: !given[task] -> /* prepare_quickly, on the way from another task */
        try_hold();
        given[task] = held && occupant != task
    :: true
    fi;
    if
    :: held && !given[task]
#ifndef NO_GIVEN
    :: given[task] -> given[task] = false; held = true
#endif
    :: else ->
#ifdef NO_GATE
        held = true
#else
        hold_or_queue()
#endif
    fi
}

active [2] proctype worker() {
    byte task, next;
    bool held;
end:
    do
    :: queue ? task ->
        prepare();
        if
        :: held ->
            atomic { on_stack++; assert(on_stack == 1) }
            occupy();
            atomic { assert(frames == task); runs[task]++ }
            if
            :: runs[task] == 2 -> /* drop_frames */
                atomic { occupant = NONE; frames = NONE; users--; on_stack-- }
                release()
            :: else -> /* settle */
                on_stack--;
                keep_or_release();
                waiting[task] = true;
                atomic {
                    assert(!given[task] || len(waiters) == 0);
                    waiting[task] = false;
                    queue ! task
                }
            fi
        :: else
        fi;
        task = 0
    od
}

/* rk__stack_trim */
active proctype janitor() {
    byte next;
    bool held;
#ifdef NO_JANITOR_GATE
    held = users > 0;
#else
    try_hold();
    if
    :: held
    :: else -> reclaim()
    fi;
#endif
    if
    :: held ->
        atomic { on_stack++; assert(on_stack == 1) }
        if
        :: occupant != NONE && users > 1 -> evicted[occupant] = frames; occupant = NONE
        :: true
        fi;
        atomic { frames = (occupant == NONE -> NONE : frames); on_stack-- }
        release()
    :: else
    fi
}

init {
    atomic { queue ! 0; queue ! 1; queue ! 2 }
    timeout;
    assert(users == 0)
}
