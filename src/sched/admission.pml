/* admission.pml: a model of admission.c, with the sleep of idle.c and the end of a stretch.
 *
 * One scheduler has three tasks that keep their thread, and one essential task. There are threads
 * for two stretches, and the tasks are barred at one. A stretch ends only after the essential task
 * has run, as when a blocked call waits for a timer.
 *
 * Claims: every task runs, and the runtime is not taken for stuck while one is held.
 *
 * Guards:
 *   NO_BAR        a task that would keep its thread is held before the last thread is taken
 *   NO_ANNOUNCE   whoever ends a stretch then wakes a scheduler for the held tasks
 *   NO_LAST_LOOK  a scheduler looks for held tasks after it has said that it sleeps
 *   NO_HELD_CHECK the watchdog counts the held tasks
 */
#define THREADS 2
#ifdef NO_BAR
#define barred false
#else
#define barred (stretches >= 1)
#endif
#define has_work (held > 0 && !barred)

byte queued = 3, held, stretches, started;
bool essential_ran, asleep;

proctype stretch() {
    essential_ran;
    stretches--;
#ifndef NO_ANNOUNCE
    if
    :: has_work -> asleep = false
    :: else
    fi
#endif
}

inline run_blocker() {
    started++;
    stretches < THREADS; /* with no spare, the server is stuck with its task */
    stretches++;
    run stretch()
}

active proctype server() {
    do
    :: has_work -> held--; run_blocker()
    :: queued > 0 ->
        if
        :: barred || held > 0 -> queued--; held++
        :: else -> queued--; run_blocker()
        fi
    :: queued == 0 && !essential_ran -> essential_ran = true
    :: else ->
        asleep = true;
#ifndef NO_LAST_LOOK
        if
        :: has_work -> asleep = false
        :: else
        fi;
#endif
end:    !asleep
    od
}

active proctype watchdog() {
#ifdef NO_HELD_CHECK
end: atomic { asleep && stretches == 0 -> assert(started == 3) }
#else
end: atomic { asleep && stretches == 0 && held == 0 -> assert(started == 3) }
#endif
}

active proctype at_rest() {
    timeout;
    assert(started == 3 && stretches == 0)
}
