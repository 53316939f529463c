/* run_next.pml: a model of run_next.h, on a processor that buffers stores as x86 does.
 *
 * The worker's stores wait in a queue, which reaches memory in order at any later time, and at once
 * when it makes an atomic read-modify-write. It reads its own newest store. Thieves write only by
 * such operations. The worker wakes some tasks; after each it waits with or without closing the
 * place, or finds that it need not wait after all.
 *
 * Claim: every task is taken exactly once.
 *
 * Guards:
 *   NO_BARRIER      the worker locks its process between closing the place and reading `thieves`
 *   NO_COUNTING     a thief counts itself before it reads `is_closed`
 *   NO_HEEDING      a thief leaves a closed place alone
 *   NO_EXCHANGE     the worker that sees a thief takes the task by an atomic exchange
 */
#define TASKS 3
#define TASK 0
#define CLOSED 1

byte memory[2], thieves, takings[TASKS + 1];
chan buffer = [8] of { byte, byte };
byte newest[2], pending[2];

inline store(place, value) {
    atomic { newest[place] = value; pending[place]++; buffer!place,value }
}

#define load(place) (pending[place] > 0 -> newest[place] : memory[place])

inline exchange(task, value) {
    atomic { len(buffer) == 0 -> task = memory[TASK]; memory[TASK] = value }
}

inline take(task) {
    atomic { takings[task]++; assert(task == 0 || takings[task] == 1); takings[0] = 0; task = 0 }
}

inline follow() {
    if
    :: load(CLOSED) ->
        if
#ifndef NO_EXCHANGE
        :: thieves > 0 -> exchange(task, 0)
#endif
        :: else -> task = load(TASK); store(TASK, 0)
        fi
    :: else -> exchange(task, 0)
    fi;
    store(CLOSED, 0);
    take(task)
}

active proctype processor() {
    byte place, value;
end:
    do
    :: atomic { buffer?place,value -> memory[place] = value; pending[place]--; place = 0; value = 0 }
    od
}

active proctype worker() {
    byte woken, task;
    for (woken : 1 .. TASKS) {
        if
        :: load(TASK) != 0 -> exchange(task, woken); take(task)
        :: else -> store(TASK, woken)
        fi;
        if
        :: store(CLOSED, 1);
#ifndef NO_BARRIER
            len(buffer) == 0;
#endif
            follow()
        :: store(CLOSED, 1); store(CLOSED, 0)
        :: follow()
        fi
    }
    follow()
}

active [2] proctype thief() {
    byte task;
#ifndef NO_COUNTING
    thieves++;
#endif
    if
#ifndef NO_HEEDING
    :: memory[CLOSED]
#endif
    :: else -> atomic { task = memory[TASK]; memory[TASK] = 0 }
    fi;
#ifndef NO_COUNTING
    thieves--;
#endif
    take(task)
}

active proctype at_rest() {
    timeout;
    assert(takings[1] == 1 && takings[2] == 1 && takings[3] == 1)
}
