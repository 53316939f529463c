/* epoch.pml: a model of reading and freeing, in epoch.h and epoch.c, and of the counters of row.h.
 *
 * One key has a counter. A reader looks at it twice, an adder adds to it in place, and a writer
 * replaces its row twice, with one that holds the same count. A reaper seals the writer's bag and
 * frees what is ripe, at any time. Memory that has been freed is reused for the next row.
 *
 * Claims: nobody touches a row that has been freed; no addition is lost; and a thread that has
 * stopped outside a section never keeps anything from being freed.
 *
 * Guards:
 *   NO_ENTER_FIRST   a thread publishes its epoch before it reads a link
 *   NO_UNLINK_FIRST  a row is unlinked before it is put in a bag
 *   NO_STRICT        a section as old as a stamp keeps that bag
 *   NO_LEAVE         a thread withdraws its epoch as it leaves
 *   NO_FREEZE        a counter is frozen before it is replaced
 */
#define THREADS 3
#define ROWS 3
#define NONE 255

#define FREE 0
#define IN_USE 1
#define OPEN_BAG 2
#define SEALED 3

byte epoch = 1, since[THREADS];
byte slot; /* the key's row */
byte place[ROWS] = { IN_USE, FREE, FREE };
byte stamp[ROWS], count[ROWS];
bool frozen[ROWS];
byte held[THREADS] = NONE; /* the row that each thread may touch */
byte finished, added;

hidden byte each;

inline enter_and_find(me) {
#ifdef NO_ENTER_FIRST
    held[me] = slot;
#endif
    seen = epoch;
    atomic { since[me] = seen; seen = 0 }
#ifndef NO_ENTER_FIRST
    held[me] = slot
#endif
}

inline leave(me) {
    atomic {
        held[me] = NONE;
#ifndef NO_LEAVE
        since[me] = 0
#endif
    }
}

active proctype reader() {
    byte seen;
    enter_and_find(0);
    leave(0);
    enter_and_find(0);
    leave(0);
    finished++
}

/* If the counter is frozen the real code replaces the row, as the writer here does. */
active proctype adder() {
    byte seen;
    enter_and_find(1);
    atomic {
        if
        :: !frozen[held[1]] -> count[held[1]]++; added++
        :: else
        fi
    }
    leave(1);
    finished++
}

active proctype writer() {
    byte seen, fresh, value, round;
    for (round : 1 .. 2) {
        enter_and_find(2);
        atomic {
#ifndef NO_FREEZE
            frozen[held[2]] = true;
#endif
            value = count[held[2]]
        }
        d_step {
            fresh = (place[0] == FREE -> 0 : (place[1] == FREE -> 1 : 2));
            place[fresh] = IN_USE; count[fresh] = value; frozen[fresh] = false; value = 0
        }
#ifdef NO_UNLINK_FIRST
        place[held[2]] = OPEN_BAG;
        slot = fresh;
#else
        slot = fresh;
        place[held[2]] = OPEN_BAG;
#endif
        leave(2)
    }
    finished++
}

#ifdef NO_STRICT
#define is_ripe(row) (place[row] == SEALED && stamp[row] <= oldest)
#else
#define is_ripe(row) (place[row] == SEALED && stamp[row] < oldest)
#endif

#define any_in(where) (place[0] == where || place[1] == where || place[2] == where)

active proctype reaper() {
    byte oldest, thread;
    bool is_last;
    do
    :: is_last = finished == THREADS;
        d_step {
            for (each : 0 .. ROWS - 1) {
                if
                :: place[each] == OPEN_BAG -> place[each] = SEALED; stamp[each] = epoch; thread = 1
                :: else
                fi
            }
            epoch = epoch + thread; thread = 0
        }
        oldest = epoch;
        do
        :: d_step {
                thread < THREADS;
                oldest = (since[thread] != 0 && since[thread] < oldest -> since[thread] : oldest);
                thread++
            }
        :: else -> break
        od;
        skip; /* a break may not lead into a d_step */
        d_step {
            for (each : 0 .. ROWS - 1) {
                if
                :: is_ripe(each) ->
                    assert(held[0] != each && held[1] != each && held[2] != each);
                    place[each] = FREE; stamp[each] = 0
                :: else
                fi
            }
            oldest = 0; thread = 0
        }
        if
        :: is_last -> break
        :: else
        fi
    od;
    assert(!any_in(OPEN_BAG) && !any_in(SEALED) && count[slot] == added)
}
