/* idle.pml: a model of idle.c. Each statement is one atomic access, or one section under a lock.
 *
 * Threads that are no schedulers queue tasks, and one of them wakes a scheduler for no task, as
 * rk__timer_set and the watchdog do. Timers may end any sleep, a few times. The first task that a
 * scheduler takes may keep it busy for good.
 *
 * Claim: in the end no task is queued while a scheduler sleeps, and the counts are exact.
 *
 * Guards:
 *   NO_LAST_LOOK    a scheduler looks at every queue after it has said that it sleeps
 *   NO_PASSING_ON   the last searcher to stop wakes another for what is left
 *   NO_WAKING_LOCK  only the one that ends a sleep counts the sleeper as searching
 */
#define SCHEDULERS 2

byte queued[SCHEDULERS];
bool asleep[SCHEDULERS], waking[SCHEDULERS];
byte searching = SCHEDULERS, sleeping;
byte hogs = 1;

#ifdef CONSOLIDATION /* see consolidation.pml */
byte timers = 0;
#else
byte timers = 1;
#define is_open(s) true
#endif

inline mark_awake(s) {
    woken = false;
    if
    :: !asleep[s]
    :: else ->
#ifdef NO_WAKING_LOCK
        searching++;
        atomic { woken = asleep[s]; asleep[s] = false }
        if
        :: woken -> sleeping--
        :: else -> searching--
        fi
#else
        atomic { !waking[s] -> waking[s] = true; woken = asleep[s] }
        if
        :: woken -> searching++; sleeping--; asleep[s] = false
        :: else
        fi;
        waking[s] = false
#endif
    fi
}

inline announce_work() {
    if
    :: sleeping == 0
    :: else ->
        if
        :: searching > 0
        :: else ->
            mark_awake(0);
            if
            :: woken
            :: else -> mark_awake(1)
            fi
        fi
    fi;
    woken = false
}

inline any_work() {
    found = is_open(0) && queued[0] > 0;
    found = found || queued[1] > 0
}

inline take(s) {
    atomic {
        if
        :: !found && is_open(s) && queued[s] > 0 -> queued[s]--; found = true
        :: else
        fi
    }
}

inline sleep_until_needed() {
    sleeping++;
    asleep[me] = true;
    searching--;
#ifndef NO_LAST_LOOK
    any_work();
#endif
    if
    :: found -> found = false
    :: else ->
end_asleep:
        if
        :: !asleep[me]
        :: atomic { timers > 0 -> timers-- }
        fi
    fi;
    mark_awake(me);
    woken = false
}

/* rk__serve, and rk__find_work within it. */
active [SCHEDULERS] proctype scheduler() {
    bit me = _pid;
    bool found, woken;
    do
    :: take(me);
        take(1 - me);
        if
        :: !found -> sleep_until_needed()
        :: else ->
            atomic { found = searching == 1; searching-- }
#ifndef NO_PASSING_ON
            if
            :: found && sleeping > 0 ->
                any_work();
                if
                :: found -> announce_work()
                :: else
                fi
            :: else
            fi;
#endif
            found = false;
            if
            :: atomic { hogs > 0 -> hogs-- }; break
            :: searching++
            fi
        fi
    od
}

/* rk__enqueue */
active proctype waker() {
    bool woken;
    queued[0]++;
    announce_work();
    if
    :: queued[0]++
    :: queued[1]++
    fi;
    announce_work()
}

#ifndef CONSOLIDATION
/* rk__wake_scheduler */
active proctype scheduler_waker() {
    bool woken;
    mark_awake(0)
}
#endif

active proctype at_rest() {
    timeout;
    assert(queued[0] + queued[1] == 0);
    assert(searching == 0 && sleeping == asleep[0] + asleep[1])
}
