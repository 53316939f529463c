/* blocking.pml: a model of how a scheduler changes hands, in blocking.c, spares.c and rk__serve.
 *
 * Three workers share one scheduler. A task may announce a call, and may hand the scheduler off as
 * it does. The watchdog may relieve the server at any moment. A relieved worker takes the scheduler
 * back if its server expects to block, or has yet to start.
 * A section under the workers' mutex is one step.
 *
 * Claims: a worker is between slices only while it is the server; and in the end the server is
 * between slices, and no stretch is left.
 *
 * Guards:
 *   NO_BEGIN_SWAP  a call begins with a swap, which fails if the worker has been relieved
 *   NO_END_SWAP    a call ends with such a swap
 *   NO_TAKE_SWAP   a worker takes a scheduler back with a swap of the word that it has read
 */
#define BETWEEN 0
#define RUNNING 1
#define BLOCKING 2
#define RELIEVED 3

byte watch[3], server, stretches, slices = 3;
bool spare[3], appointed[3];

inline relieve() {
    atomic {
        if
        :: (watch[server] == RUNNING || watch[server] == BLOCKING) &&
           (spare[0] || spare[1] || spare[2]) ->
            watch[server] = RELIEVED;
            stretches++;
            server = (spare[0] -> 0 : (spare[1] -> 1 : 2));
            spare[server] = false;
            appointed[server] = true
        :: else
        fi
    }
}

inline change_state(from, to) {
    atomic { watch[me] = (watch[me] == from -> to : watch[me]) }
}

proctype worker(byte me) {
    bool takes;
end_spare:
    atomic { appointed[me] -> appointed[me] = false }
between:
    assert(server == me);
end_idle:
    atomic { slices > 0 -> slices--; watch[me] = RUNNING }
    if
    :: true ->
#ifdef NO_BEGIN_SWAP
        watch[me] = BLOCKING;
#else
        change_state(RUNNING, BLOCKING);
#endif
        if
        :: atomic { server == me -> relieve() }
        :: true
        fi;
        if
#ifdef NO_END_SWAP
        :: watch[me] = RUNNING
#else
        :: change_state(BLOCKING, RUNNING)
#endif
        :: true /* a suspect's slice, or an exit inside the region */
        fi
    :: true
    fi;
    if /* close_slice */
    :: atomic { watch[me] != RELIEVED -> watch[me] = BETWEEN }; goto between
    :: else
    fi;
    takes = watch[server] == BLOCKING;
    atomic { /* rk__rejoin */
#ifndef NO_TAKE_SWAP
        takes = takes && watch[server] == BLOCKING;
#endif
        watch[me] = BETWEEN;
        if
        :: takes -> watch[server] = RELIEVED; server = me
        :: !takes && appointed[server] ->
            appointed[server] = false; spare[server] = true; stretches--; server = me
        :: else -> stretches--; spare[me] = true
        fi;
        takes = false
    }
    if
    :: server == me && !appointed[me] -> goto between
    :: else -> goto end_spare
    fi
}

active proctype watchdog() {
    relieve();
    relieve()
}

init {
    appointed[0] = true;
    atomic { spare[1] = true; spare[2] = true; run worker(0); run worker(1); run worker(2) }
    timeout;
    assert(slices == 0 && stretches == 0 && watch[server] == BETWEEN && !spare[server])
}
