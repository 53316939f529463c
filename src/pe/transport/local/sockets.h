/* sockets.h: wires that are Unix sockets, the thread that serves them, and the PEs at their ends.
 *
 * A sender writes at once if it can. The thread writes the rest, reads, starts workers and reaps
 * children. It starts with the first socket that is served, so a lone PE has none.
 */
#ifndef RK_PE_TRANSPORT_LOCAL_SOCKETS_H
#define RK_PE_TRANSPORT_LOCAL_SOCKETS_H

#include "pe/transport/wire.h"

#include <sys/types.h>

/* The wire's mutex guards all but `next` and `heard`. Only the thread closes descriptors. */
typedef struct rk__pe_socket {
    rk__wire wire;
    struct rk__pe_socket *next; /* older; never changes */
    int fd;                     /* or -1 */
    bool served;                /* the thread watches `fd` */
    bool blocked;               /* the thread waits for room in `fd` */

    pid_t child;  /* zero if the PE is not this one's child, or is no longer alive */
    int child_fd; /* readable once it has ended; -1 if the kernel has no such thing */
    bool killed;  /* on purpose */
    int end;      /* its status, as in forwarding.h */
    bool heard;   /* its parent has announced its end */

    /* For a worker. */
    bool in_use, claimed; /* by the PE; by the process that waits for it to start */
    uint32_t to_start;    /* its schedulers, until the thread has started it */
    int64_t kill_at;      /* zero, unless it has been asked to die */
    int start_error;      /* an errno */
} rk__pe_socket;

/* Adds a socket with no descriptor and no PE. Null if memory has run out. */
rk__pe_socket *rk__pe_socket_new(void);

/* Any thread may walk the list from here. */
rk__pe_socket *rk__pe_sockets_newest(void);

/* Starts the socket's PE as a child, which ends with the calling thread. Returns an errno, or 0. */
int rk__pe_socket_start_child(rk__pe_socket *socket, uint32_t schedulers);

/* Kills the worker `pe`. One that keeps a telemetry log first has a moment to close it. */
void rk__pe_socket_dismiss(rk__wire *wire, rk_pe pe);

/* Starts the thread, unless it runs. Returns an errno, or 0. */
int rk__pe_sockets_start(void);

/* Wakes the thread, which starts the workers that have been asked for. */
void rk__pe_sockets_start_workers(void);

/* Begins to receive from the launched PEs, or from a worker's parent. Returns an errno, or 0. */
int rk__pe_sockets_serve(void);

/* On the thread: the PE has ended, and is to be lost once its socket has been read to the end. */
void rk__pe_sockets_hear_of_end(rk__wire *wire, int end);

/* Waits until the children have ended and the parent has been sent all, but at `deadline` kills
 * those left. Then ends the thread. */
void rk__pe_sockets_stop(int64_t deadline);

/* Frees everything, and kills any child that was never served. No other thread is left. */
void rk__pe_sockets_free(void);

#endif
