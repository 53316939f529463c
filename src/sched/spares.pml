/* spares.pml: a model of the hand-off in spares.c, as rk__serve and watchdog.c take part in it.
 * blocking.pml has the other ways in which a scheduler changes hands.
 *
 * A worker's task wakes another, and may then keep the thread until that one has run. The watchdog
 * may relieve the worker at any moment. The scheduler's sleep is one step: idle.pml has the rest.
 *
 * Claims: the woken task runs exactly once, and until it has the runtime is not taken for stuck.
 *
 * Guards:
 *   NO_EXCHANGE       a run-next task is taken in one step
 *   NO_RESCUE         the watchdog takes a run-next task that a relieved worker has kept
 *   NO_LAST_DEMOTION  a relieved worker queues its run-next task as it ends its slice
 *   NO_LATE_BETWEEN   its stretch is counted until it has done so
 *   NO_AWAKENINGS     the runtime is not stuck if a scheduler has woken during the check
 */
#define BETWEEN 0
#define RUNNING 1
#define RELIEVED 2

byte watch = RUNNING, queued, runs, awakenings;
bool run_next;
bool served; /* a worker is between slices, and looks after the scheduler */
bool asleep;

inline take_run_next() {
#ifdef NO_EXCHANGE
    taken = run_next;
    run_next = false
#else
    atomic { taken = run_next; run_next = false }
#endif
}

inline demote() {
    take_run_next();
    atomic { queued = queued + taken; taken = false }
}

inline wake() {
    atomic { awakenings = awakenings + asleep; asleep = false }
}

active proctype worker() {
    bool taken, relieved;
    if /* rk__task_wake */
    :: watch == RUNNING -> run_next = true
    :: else -> queued++; wake()
    fi;
    if
    :: true -> runs > 0 /* a long stretch */
    :: take_run_next(); runs = runs + taken
    :: true /* the slice is spent */
    fi;
#ifdef NO_LATE_BETWEEN
    atomic { relieved = watch == RELIEVED; watch = BETWEEN }
#else
    atomic { relieved = watch == RELIEVED; watch = (relieved -> watch : BETWEEN) }
#endif
    if
    :: relieved ->
#ifndef NO_LAST_DEMOTION
        demote();
#endif
        wake();
        watch = BETWEEN
    :: else -> demote(); served = true
    fi
}

/* Whichever worker serves. Its task may be on its way from the queue while it is awake. */
active proctype server() {
    served;
    do
    :: atomic { queued > 0 -> queued-- }; runs++
    :: atomic { queued == 0 -> asleep = true }
end:    !asleep
    od
}

active proctype watchdog() {
    bool taken, stuck;
    byte seen, checks = 2;
end:
    do
    :: atomic { watch == RUNNING -> watch = RELIEVED }; demote(); served = true
#ifndef NO_RESCUE
    :: watch == RELIEVED && run_next -> demote(); wake()
#endif
    :: atomic { asleep && checks > 0 -> checks--; seen = awakenings }
        stuck = watch == BETWEEN;
        stuck = stuck && queued == 0;
#ifndef NO_AWAKENINGS
        stuck = stuck && asleep && awakenings == seen;
#endif
        assert(!stuck || runs == 1)
    od
}

active proctype at_rest() {
    timeout;
    assert(runs == 1)
}
