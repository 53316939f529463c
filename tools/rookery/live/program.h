/* program.h: connections to the inspectors of a running program. See src/inspect/protocol.h. */
#ifndef TOOL_LIVE_PROGRAM_H
#define TOOL_LIVE_PROGRAM_H

#include "inspect/snapshot.h"
#include "live/sockets.h"

typedef struct {
    int fd; /* -1 once it has failed */
    pid_t os_pid;
    live_socket socket;
    rk__hello hello; /* its `pe` is right even if the PE has not answered */
    char error[200]; /* why the last answer ended early; empty if it did not */
    rk__vector input;
    size_t taken; /* of `input` */
} live_pe;

/* The PEs on this machine, in order. One that does not answer is here too, with its error. */
typedef struct {
    live_pe *pes;
    size_t count;
    const live_pe *first; /* that answers */
    uid_t user;
} live_program;

/* Connects to the program that the OS process `os_pid` is a PE of; or else to the only program that
 * it has started, as a shell or mpirun does. */
bool live_try_open(live_program *program, pid_t os_pid, char *error, size_t size);

/* The same for a process id as the user wrote it. Any failure ends the command. */
void live_open(live_program *program, const char *os_pid);

/* Connects again to the program with this id, of which any PE may have ended meanwhile. */
bool live_reopen(live_program *program, uint64_t id, uid_t user, char *error, size_t size);

void live_close(live_program *program);

/* A second connection to a PE, for a request at the same time. A failure shows in the answer. */
live_pe live_reconnect(const live_pe *pe);
void live_disconnect(live_pe *pe);

/* Sends a request. A failure shows in the answer. */
void live_ask(live_pe *pe, uint32_t type, const void *request, size_t size);

typedef struct {
    uint32_t type;
    size_t size;
    const void *bytes; /* not aligned, and valid until the next call */
} live_part;

/* Waits for the next part of an answer. False at its end, or with `pe->error` set. */
bool live_next(live_pe *pe, live_part *part);

/* Whether live_next has a part in hand, so that a poll of `fd` would be wrong to wait. */
bool live_has_part(const live_pe *pe);

/* Reads the answer to an RK_REQUEST_SNAPSHOT into a new snapshot, which the caller frees in any
 * case. False if `pe->error` is set. */
bool live_read_snapshot(live_pe *pe, rk__snapshot *snapshot);

/* Asks, and reads. */
bool live_snapshot(live_pe *pe, const rk__snapshot_request *request, rk__snapshot *snapshot);

#endif
