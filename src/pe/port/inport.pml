/* inport.pml: a model of CONNECT against TERMINATE, in inport.c, outport.c and write.c.
 *
 * Two producers, on two PEs, connect to one inport and would write for ever: either both at once,
 * or the second after the first has handed the channel on. Meanwhile the inport is abandoned by its
 * last holder, and may first be filled by someone else. Only messages from one PE are in order.
 *
 * Claims: every producer is stopped, whenever its CONNECT comes; only one writer adds to a stream;
 * and one that was handed the channel is not refused while the inport is empty.
 *
 * Guards:
 *   NO_LATE_ANSWER    a CONNECT that finds no inport is answered with TERMINATE
 *   NO_VACANCY_CHECK  so is one that finds it taken or settled
 *   NO_DISMISSAL      and so is the writer of an inport that settles
 *   NO_LISTING_FIRST  an outport is in the directory before its CONNECT leaves
 *   NO_WRITER_CHECK   a HEAD counts only if it is from the writer
 *   NO_ANSWER_WAIT    a channel is handed on only when its WITHDRAW has been answered
 */
#define WRITERS 2
#define NOBODY 255

mtype = { CONNECT, WITHDRAW, HEAD, TERMINATE, EMPTY, STREAMING, SETTLED };

chan to_inport[WRITERS] = [2] of { mtype };
chan to_outport[WRITERS] = [2] of { mtype };

bool listed = true, locked;
mtype state = EMPTY;
byte writer = NOBODY;
byte streamed_by = NOBODY;

bool outport_listed[WRITERS], unwanted[WRITERS];
bool hands_on, handed_on;

inline lock() {
    atomic { !locked -> locked = true }
}

inline change_writer(to) {
#ifdef NO_DISMISSAL
    dismissed = NOBODY;
#else
    dismissed = writer;
#endif
    writer = to
}

inline unlock_and_finish() {
    locked = false;
    if
    :: dismissed != NOBODY -> to_outport[dismissed] ! TERMINATE
    :: else
    fi;
    dismissed = NOBODY
}

inline settle() {
    state = SETTLED;
    change_writer(NOBODY)
}

inline on_connect() {
    if
    :: listed ->
        dismissed = from;
        lock();
        if
#ifndef NO_VACANCY_CHECK
        :: state != EMPTY || writer != NOBODY -> assert(state == SETTLED || !hands_on)
#endif
        :: else -> change_writer(from)
        fi;
        unlock_and_finish()
    :: else ->
#ifndef NO_LATE_ANSWER
        to_outport[from] ! TERMINATE
#endif
    fi
}

inline on_withdraw() {
    if
    :: listed ->
        lock();
        writer = (state == EMPTY && writer == from -> NOBODY : writer);
        locked = false
    :: else
    fi;
    to_outport[from] ! TERMINATE
}

/* rk__inport_append */
inline on_head() {
    if
    :: listed ->
        lock();
        if
#ifndef NO_WRITER_CHECK
        :: writer != from
#endif
        :: else ->
            assert(state != SETTLED && (streamed_by == NOBODY || streamed_by == from));
            state = STREAMING;
            streamed_by = from
        fi;
        locked = false
    :: else
    fi
}

proctype inport_side(bit from) {
    byte dismissed = NOBODY;
end:
    do
    :: to_inport[from] ? CONNECT -> on_connect()
    :: to_inport[from] ? WITHDRAW -> on_withdraw()
    :: to_inport[from] ? HEAD -> on_head()
    od
}

/* rk__outport_terminate */
proctype outport_side(bit me) {
end:
    do
    :: to_outport[me] ? TERMINATE ->
        if
        :: outport_listed[me] -> outport_listed[me] = false; unwanted[me] = true
        :: else
        fi
    od
}

/* rk__outport_connect; then rk_channel_disconnect, or a stream that runs out of credit. */
proctype producer(bit me) {
    me == 0 || !hands_on || handed_on;
#ifdef NO_LISTING_FIRST
    to_inport[me] ! CONNECT;
    outport_listed[me] = true;
#else
    outport_listed[me] = true;
    to_inport[me] ! CONNECT;
#endif
    if
    :: me == 0 && hands_on ->
        to_inport[me] ! WITHDRAW;
#ifndef NO_ANSWER_WAIT
        unwanted[me];
#endif
        handed_on = true
    :: else -> to_inport[me] ! HEAD; unwanted[me]
    fi
}

proctype holder() {
    byte dismissed = NOBODY;
    if
    :: lock(); /* offer */
        if
        :: state == EMPTY -> settle()
        :: else
        fi;
        unlock_and_finish()
    :: true
    fi;
    lock(); /* abandon */
    settle();
    unlock_and_finish();
    listed = false
}

init {
    atomic {
        if
        :: hands_on = true
        :: true
        fi;
        run inport_side(0); run outport_side(0); run producer(0);
        run inport_side(1); run outport_side(1); run producer(1);
        run holder()
    }
}
