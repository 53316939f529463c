/* lanes.pml: a model of lanes.c, and of its callers in inbox.c.
 *
 * Two senders and the owner share one lane, which is the hard case. Any send that takes the
 * process's lock may switch lanes on, and the owner may switch them off after any fetch. The set is
 * reused, so a sender may hold a pointer to it from an earlier time.
 *
 * Claims: every message arrives, once and in its sender's order; the owner never sleeps on mail;
 * and it finds at once what it has sent to itself.
 *
 * Guards:
 *   NO_OUTER_FIRST   a fetch takes the outer queue before the lanes
 *   NO_RECHECK       a sender that has the process's lock looks again for lanes
 *   NO_OWNER_WORD    a closed lane refuses a sender
 *   NO_FLAG          whoever makes a lane non-empty flags it
 *   NO_MAIL_ON_CLOSE closing says that the outer queue has mail
 *   NO_OWN_LOCK      a message to oneself goes by the process's lock
 */
#include "process/process.pml"

#define OWNER 2
#define TOTAL 4 /* two messages from the first sender, one from the second, one from the owner */

#define CLOSED 0
#define OPEN 1
#define HELD 2

chan outer = [TOTAL] of { byte, byte };
chan lane = [TOTAL] of { byte, byte };
byte lane_word = CLOSED;
bool has_set, flagged;
byte openings = 2;
byte received[3];

#define all_received (received[0] + received[1] + received[OWNER] == TOTAL)

hidden byte whose, which;

inline receive_all(queue) {
    d_step {
        do
        :: queue ? whose, which -> assert(received[whose] == which); received[whose]++
        :: empty(queue) -> break
        od
    }
}

inline lock_open_lane() {
    atomic { lane_word != HELD -> assert(lane_word == OPEN); lane_word = HELD }
}

inline post_with_care(from, number) {
    lock();
    if
    :: !(state & HAS_LANES) && openings > 0 -> /* rk__lanes_open */
        atomic { openings--; flagged = false; lane_word = OPEN }
        atomic { has_set = true; state = state | HAS_LANES }
    :: true
    fi;
    if
#ifndef NO_RECHECK
    :: state & HAS_LANES -> /* rk__lanes_append_locked */
        lock_open_lane();
        atomic { lane ! from, number; lane_word = OPEN; flagged = true }
#endif
    :: else -> outer ! from, number
    fi;
    inbox_unlock(state | HAS_MAIL)
}

inline flag_lane() {
    lock();
    if
    :: state & HAS_LANES -> flagged = true; inbox_unlock(state | HAS_MAIL)
    :: else -> unlock(state)
    fi
}

/* rk__inbox_post, and rk__lanes_post within it. */
inline post(from, number, by_lane) {
    hit = by_lane && (word & HAS_LANES);
    hit = hit && has_set;
    if
    :: hit ->
        atomic {
            lane_word != HELD;
#ifdef NO_OWNER_WORD
            was = lane_word;
#else
            hit = lane_word == OPEN;
            was = OPEN;
#endif
            lane_word = (hit -> HELD : lane_word)
        }
    :: else
    fi;
    if
    :: hit ->
        atomic { lane ! from, number; hit = len(lane) == 1; lane_word = was; was = 0 }
#ifndef NO_FLAG
        if
        :: hit -> hit = false; flag_lane()
        :: else
        fi
#endif
    :: else -> was = 0; post_with_care(from, number)
    fi
}

inline drain() {
    lock_open_lane();
    atomic { receive_all(lane); lane_word = OPEN }
}

inline fetch() {
    if
    :: word & HAS_MAIL ->
        lock();
        atomic { hit = (state & HAS_LANES) && flagged; flagged = flagged && !hit }
#ifdef NO_OUTER_FIRST
        if
        :: hit -> drain()
        :: else
        fi;
#endif
        receive_all(outer);
        unlock(state & ~HAS_MAIL);
        if
        :: hit -> hit = false; drain()
        :: else
        fi
    :: else
    fi
}

/* rk__lanes_shed */
inline shed() {
    lock();
    lock_open_lane();
    d_step {
        do
        :: lane ? whose, which -> outer ! whose, which
        :: empty(lane) -> break
        od;
        lane_word = CLOSED
    }
    has_set = false;
#ifndef NO_MAIL_ON_CLOSE
    state = state | (len(outer) > 0 -> HAS_MAIL : 0);
#endif
    unlock(state & ~HAS_LANES)
}

#ifdef NO_OWN_LOCK
#define OWN_BY_LANE true
#else
#define OWN_BY_LANE false
#endif

active [2] proctype sender() {
    byte state, was, number;
    bool hit;
    do
    :: number < 2 - _pid -> post(_pid, number, true); number++
    :: else -> break
    od
}

active proctype owner() {
    byte state, was;
    bool hit;
    do
    :: all_received -> break
    :: else ->
        if
        :: received[OWNER] == 0 ->
            post(OWNER, 0, OWN_BY_LANE);
            fetch();
            assert(received[OWNER] == 1)
        :: received[OWNER] == 1 || received[0] == 0 ->
            lock(); /* rk__wait */
            if
            :: state & HAS_MAIL -> unlock(state)
            :: else -> unlock(state | WAITING | WANTS_MAIL); await_wake()
            fi;
            fetch()
        fi;
        if
        :: word & HAS_LANES -> shed()
        :: true
        fi
    od
}
