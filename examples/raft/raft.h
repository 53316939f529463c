/* raft.h: what the parts of the replicated log share. */
#ifndef RAFT_H
#define RAFT_H

#include <rookery.h>

enum {
    MOST_NODES = 9,
    NOBODY = 255,
    LONGEST_VALUE = 4096
};

/* The mistakes that `--bug` can plant. */
typedef enum {
    NO_BUG,
    UNSYNCED_VOTE,
    UNSYNCED_LOG,
    COMMIT_BY_COUNT,
    STALE_TRUNCATION,
    BUGS
} bug;

/* Filled in before the first node starts, and the same on every node. */
typedef struct {
    int size;
    struct {
        char host[256];
        uint16_t port;
    } nodes[MOST_NODES];
    uint64_t batch; /* the most entries in a frame */
    bug planted;
    rk_term observer; /* a process that is told of elections and commits, or RK_NONE */
} cluster_config;

extern cluster_config cluster;

/* store.c: what a node must not forget. An entry of the log is `<<Term:64, Value/binary>>`, and its
 * index counts from 1. A disk that fails ends the process with `{shutdown, {disk, Reason}}`. */

typedef struct {
    uint64_t term;
    int voted_for;
    rk_term log; /* a map from index to entry */
    uint64_t last;
    rk_term folder, file;
} store;

void store_open(rk_proc *self, store *disk, rk_term folder);

/* These two return once the change is on the disk. store_append puts a list of entries after the
 * index `after`, in place of any that were there. */
void store_vote(rk_proc *self, store *disk, uint64_t term, int voted_for);
void store_append(rk_proc *self, store *disk, uint64_t after, rk_term entries);

/* The entries from `first` to `last`, as a list. */
rk_term store_entries(rk_proc *self, const store *disk, uint64_t first, uint64_t last);

/* The term of an entry, or zero if there is none. */
uint64_t store_term_at(rk_proc *self, const store *disk, uint64_t index);

/* wire.c: frames between nodes, and to and from clients. */

extern const rk_socket_options wire_options;

/* Starts a linked process that passes each message that it gets to the node `id` as a frame, if it
 * can. Raft copes with the frames that are lost. */
rk_term wire_sender(rk_proc *self, int id);

/* A list of binaries as one iolist, and back. */
rk_term wire_pack(rk_proc *self, rk_term entries);
rk_term wire_unpack(rk_proc *self, rk_term bytes);

/* node.c: the process of one node. Its argument is `{Id, Folder}`. */
void raft_node(rk_proc *self, rk_term arg);

/* client.c */

/* Zeroed, it is ready for use. */
typedef struct {
    int node; /* which it takes for the leader */
    rk_term socket;
} client;

/* Adds `value` to the log, and returns its index once it is committed; or zero if the time runs
 * out. A value whose answer was lost is sent again, and so may be in the log twice. */
uint64_t client_append(rk_proc *self, client *caller, rk_term value, rk_time timeout);

/* Some of the entries from `first` on that the caller's node knows to be committed, as a list; or
 * RK_NONE if the node does not answer. */
rk_term client_read(rk_proc *self, client *caller, uint64_t first);

/* simulation.c: runs a cluster under faults, and checks it. */
void simulate(rk_proc *self);

#endif
