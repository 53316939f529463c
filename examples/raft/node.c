/* node.c: elections and replication. A frame from a peer is `<<"peer", From:8, Term:64, Body>>`.
 *
 * The calls of rk_sim_rarely guard things that Raft allows and that seldom happen by themselves.
 * They are always false in production. */
#include "raft.h"

#define HEARTBEAT RK_MILLIS(50)

enum {
    LEAST_TIMEOUT_MS = 150,
    CREDIT = 64 /* frames from one connection, before others have their turn */
};

typedef struct {
    int id, leader;
    enum {
        FOLLOWER,
        CANDIDATE,
        LEADER
    } role;
    store disk;
    uint64_t commit;
    rk_time alarm; /* for an election, or a leader's next heartbeat */
    rk_term senders[MOST_NODES];
    unsigned votes; /* a candidate's, as bits */

    /* A leader's: */
    uint64_t next[MOST_NODES], match[MOST_NODES];
    rk_term clients; /* a map from an index to the socket that waits for it */
} node;

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static bool is_majority(int count) {
    return 2 * count > cluster.size;
}

static uint64_t last_term(rk_proc *self, const node *me) {
    return store_term_at(self, &me->disk, me->disk.last);
}

static void tell(rk_proc *self, const node *me, int peer, rk_term body) {
    rk_send(self, me->senders[peer],
            rk_make(self, "[<<\"peer\", %:8, %:64>>, %]", me->id, me->disk.term, body));
}

static void answer(rk_proc *self, rk_term socket, rk_term frame) {
    if (rk_socket_write(self, socket, frame, RK_NO_WAIT) != RK_OK)
        rk_socket_close(self, socket);
}

static void await_leader(rk_proc *self, node *me) {
    uint64_t ms = rk_random(self, LEAST_TIMEOUT_MS);
    me->alarm =
        rk_deadline(RK_MILLIS(rk_sim_rarely(self, "impatience") ? ms : LEAST_TIMEOUT_MS + ms));
}

static void follow(rk_proc *self, node *me, int leader) {
    if (me->role == LEADER)
        await_leader(self, me);
    me->role = FOLLOWER;
    me->leader = leader;
}

static void commit_to(rk_proc *self, node *me, uint64_t index) {
    if (index <= me->commit)
        return;
    if (!rk_is_none(cluster.observer))
        rk_send(self, cluster.observer,
                rk_make(self, "{committed, %, %, %}", me->id, me->commit + 1,
                        store_entries(self, &me->disk, me->commit + 1, index)));
    while (me->commit < index) {
        rk_term key = rk_uint(self, ++me->commit), socket = rk_map_get(me->clients, key);
        if (me->role == LEADER && !rk_is_none(socket))
            answer(self, socket, rk_make(self, "<<\"added\", %:64>>", me->commit));
        me->clients = rk_map_remove(self, me->clients, key);
    }
}

/* Leading */

/* A leader may lose a frame, or give up its office, at any moment. Doing so at the worst moments is
 * what leaves the nodes with logs that differ. */
static bool falters(rk_proc *self) {
    return rk_sim_rarely(self, "leader falters");
}

static void replicate(rk_proc *self, const node *me, int peer) {
    if (falters(self))
        return;
    uint64_t previous = me->next[peer] - 1;
    if (rk_sim_rarely(self, "old frame")) /* such as a connection that was given up may deliver */
        previous -= least(previous, rk_random(self, 4));
    rk_term entries = store_entries(self, &me->disk, previous + 1, previous + cluster.batch);
    tell(self, me, peer,
         rk_make(self, "[<<\"append\", %:64, %:64, %:64>>, %]", previous,
                 store_term_at(self, &me->disk, previous), me->commit, wire_pack(self, entries)));
}

static void replicate_to_all(rk_proc *self, node *me) {
    for (int peer = 0; peer < cluster.size; peer++)
        if (peer != me->id)
            replicate(self, me, peer);
    me->alarm = rk_deadline(HEARTBEAT);
}

/* An entry of an earlier term can still be replaced, however many nodes have it. It is committed
 * only along with a later one of the leader's own. */
static void commit_up_to(rk_proc *self, node *me, uint64_t index) {
    for (; index > me->commit; index--) {
        int copies = 1;
        for (int peer = 0; peer < cluster.size; peer++)
            copies += peer != me->id && me->match[peer] >= index;
        if (!is_majority(copies))
            continue;
        bool is_own = store_term_at(self, &me->disk, index) == me->disk.term;
        rk_sim_sometimes(self, "a majority has an entry of an earlier term", !is_own);
        if (is_own || cluster.planted == COMMIT_BY_COUNT)
            commit_to(self, me, index);
        if (falters(self))
            follow(self, me, NOBODY);
        return;
    }
}

static void add_entry(rk_proc *self, node *me, rk_term value) {
    store_append(self, &me->disk, me->disk.last,
                 rk_make(self, "[<<%:64, %/binary>>]", me->disk.term, value));
    if (falters(self)) {
        follow(self, me, NOBODY);
        return;
    }
    replicate_to_all(self, me);
    commit_up_to(self, me, me->disk.last); /* for a cluster of one */
}

static void lead(rk_proc *self, node *me) {
    me->role = LEADER;
    me->leader = me->id;
    me->clients = rk_map_new(self);
    for (int peer = 0; peer < cluster.size; peer++) {
        me->next[peer] = me->disk.last + 1;
        me->match[peer] = 0;
    }
    if (!rk_is_none(cluster.observer))
        rk_send(self, cluster.observer, rk_make(self, "{leader, %, %}", me->id, me->disk.term));
    add_entry(self, me, rk_text(self, "")); /* so that what earlier leaders left gets committed */
}

/* `index` is the last that the peer shares with the leader; or if it refused, might share. */
static void on_appended(rk_proc *self, node *me, int peer, bool accepted, uint64_t index) {
    bool is_news =
        accepted ? index > me->match[peer] || index >= me->next[peer] : index + 1 < me->next[peer];
    if (me->role != LEADER || !is_news || index > me->disk.last)
        return;
    me->next[peer] = index + 1;
    if (accepted && index > me->match[peer]) {
        me->match[peer] = index;
        commit_up_to(self, me, index);
    }
    if (me->role == LEADER && me->next[peer] <= me->disk.last)
        replicate(self, me, peer);
}

/* Elections */

static void on_vote(rk_proc *self, node *me, int voter) {
    if (me->role == CANDIDATE && is_majority(__builtin_popcount(me->votes |= 1U << voter)))
        lead(self, me);
}

static void stand(rk_proc *self, node *me) {
    store_vote(self, &me->disk, me->disk.term + 1, me->id);
    me->role = CANDIDATE;
    me->leader = NOBODY;
    me->votes = 0;
    await_leader(self, me);
    for (int peer = 0; peer < cluster.size; peer++)
        if (peer != me->id)
            tell(self, me, peer,
                 rk_make(self, "<<\"elect\", %:64, %:64>>", me->disk.last, last_term(self, me)));
    on_vote(self, me, me->id);
}

static void on_candidate(rk_proc *self, node *me, int candidate, uint64_t last, uint64_t term) {
    uint64_t own_term = last_term(self, me);
    bool is_up_to_date = term > own_term || (term == own_term && last >= me->disk.last);
    if (!is_up_to_date || (me->disk.voted_for != NOBODY && me->disk.voted_for != candidate))
        return;
    store_vote(self, &me->disk, me->disk.term, candidate);
    await_leader(self, me);
    tell(self, me, candidate, rk_text(self, "vote"));
}

/* Following */

static void reply_appended(rk_proc *self, const node *me, int leader, bool accepted,
                           uint64_t index) {
    tell(self, me, leader, rk_make(self, "<<\"result\", %:8, %:64>>", accepted, index));
}

/* A frame may be an old one, with fewer entries than the follower has acknowledged since. So the
 * log is cut only where it differs. */
static void take_entries(rk_proc *self, node *me, uint64_t after, rk_term entries) {
    if (cluster.planted == STALE_TRUNCATION && after < me->disk.last)
        me->disk.last = after;
    for (uint64_t term; rk_is_cons(entries); entries = rk_tail(entries), after++) {
        if (rk_match(self, rk_head(entries), "<<%:64, _/binary>>", &term) &&
            term != store_term_at(self, &me->disk, after + 1)) {
            rk_sim_sometimes(self, "a follower drops entries", after < me->disk.last);
            store_append(self, &me->disk, after, entries);
            return;
        }
    }
}

static void on_append(rk_proc *self, node *me, int leader, uint64_t previous, uint64_t term,
                      uint64_t commit, rk_term entries) {
    follow(self, me, leader);
    await_leader(self, me);
    uint64_t own_term = store_term_at(self, &me->disk, previous);
    if (own_term != term) { /* so go back over the whole term that differs */
        uint64_t before = least(previous, me->disk.last);
        while (before > me->commit && store_term_at(self, &me->disk, before) == own_term)
            before--;
        reply_appended(self, me, leader, false, before);
        return;
    }
    uint64_t shared = previous + rk_length(entries);
    take_entries(self, me, previous, entries);
    reply_appended(self, me, leader, true, shared);
    commit_to(self, me, least(commit, shared));
}

/* Frames */

static void on_peer(rk_proc *self, node *me, int peer, uint64_t term, rk_term body) {
    if (term > me->disk.term) {
        store_vote(self, &me->disk, term, NOBODY);
        follow(self, me, NOBODY);
    }
    uint64_t index, its_term, commit;
    int accepted;
    rk_term bytes;
    if (term < me->disk.term)
        tell(self, me, peer, rk_text(self, "stale"));
    else if (rk_match(self, body, "<<\"append\", %:64, %:64, %:64, %/binary>>", &index, &its_term,
                      &commit, &bytes))
        on_append(self, me, peer, index, its_term, commit, wire_unpack(self, bytes));
    else if (rk_match(self, body, "<<\"result\", %:8, %:64>>", &accepted, &index))
        on_appended(self, me, peer, accepted, index);
    else if (rk_match(self, body, "<<\"elect\", %:64, %:64>>", &index, &its_term))
        on_candidate(self, me, peer, index, its_term);
    else if (rk_match(self, body, "<<\"vote\">>"))
        on_vote(self, me, peer);
}

static void on_add(rk_proc *self, node *me, rk_term socket, rk_term value) {
    if (me->role != LEADER) {
        answer(self, socket, rk_make(self, "<<\"try\", %:8>>", me->leader));
        return;
    }
    me->clients = rk_map_put(self, me->clients, rk_uint(self, me->disk.last + 1), socket);
    add_entry(self, me, value);
}

static void on_read(rk_proc *self, const node *me, rk_term socket, uint64_t first) {
    rk_term entries = store_entries(self, &me->disk, first, least(me->commit, first + 7));
    answer(self, socket, rk_make(self, "[<<\"entries\">>, %]", wire_pack(self, entries)));
}

static void on_frame(rk_proc *self, node *me, rk_term socket, rk_term frame) {
    int peer;
    uint64_t number;
    rk_term rest;
    if (rk_match(self, frame, "<<\"peer\", %:8, %:64, %/binary>>", &peer, &number, &rest) &&
        peer < cluster.size && peer != me->id)
        on_peer(self, me, peer, number, rest);
    else if (rk_match(self, frame, "<<\"add\", %/binary>>", &rest) &&
             rk_binary_size(rest) <= LONGEST_VALUE)
        on_add(self, me, socket, rest);
    else if (rk_match(self, frame, "<<\"read\", %:64>>", &number))
        on_read(self, me, socket, number);
    else
        rk_socket_close(self, socket);
}

void raft_node(rk_proc *self, rk_term arg) {
    node me = {.leader = NOBODY, .clients = rk_map_new(self)};
    rk_term folder, listener, socket, frame;
    rk_assert_match(self, arg, "{%, %}", &me.id, &folder);
    if (rk_tcp_listen(self, cluster.nodes[me.id].host, cluster.nodes[me.id].port, &wire_options,
                      &listener) != RK_OK)
        rk_exit(self, rk_make(self, "{shutdown, {listen, %}}", rk_reason(self)));
    store_open(self, &me.disk, folder);
    for (int peer = 0; peer < cluster.size; peer++)
        me.senders[peer] = peer == me.id ? RK_NONE : wire_sender(self, peer);
    rk_socket_activate(self, listener, CREDIT);
    await_leader(self, &me);
    for (;;) {
        rk_term message = rk_receive(self, me.alarm);
        if (rk_match(self, message, "{data, %, %}", &socket, &frame))
            on_frame(self, &me, socket, frame);
        else if (rk_match(self, message, "{accepted, _, %}", &socket) ||
                 rk_match(self, message, "{passive, %}", &socket))
            rk_socket_activate(self, socket, CREDIT);
        else if (rk_match(self, message, "{closed, %, _}", &socket))
            rk_socket_close(self, socket);
        if (rk_remaining(me.alarm) == 0)
            (me.role == LEADER ? replicate_to_all : stand)(self, &me);
    }
}
