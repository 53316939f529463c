/* mpi.h: PEs that are the ranks of an MPI job. */
#ifndef RK_PE_TRANSPORT_MPI_MPI_H
#define RK_PE_TRANSPORT_MPI_MPI_H

#include "pe/transport/mpi/module.h"
#include "pe/transport/wire.h"
#include "platform/compiler.h"

enum {
    RK_TAG_TEXT, /* chunks of frames, for a receive that is always posted */
    RK_TAG_BLOB, /* pieces of blobs, for receives that the text calls for */
    RK_TAG_CLOCK
};

/* This PE's place among those that may run on the same cores. */
typedef struct {
    unsigned place, among;
} rk__share;

/* load.c */

/* The variable that says that a launcher started several of this program, or null. */
const char *rk__mpi_launcher(void);

/* Loads the module and starts MPI. Null on failure, with one line in `error`. */
const rk__mpi_module *rk__mpi_load(const char *launcher, int *rank, int *count, char *error,
                                   size_t size);

/* join.c */

/* Meets the other ranks, fills in the session and opens the wires. Fails as rk__session_launch. */
rk_status rk__mpi_join(const char *launcher, rk__share *share, char *error, size_t size);

/* One round of waiting for other ranks, at start-up or shutdown. `*since` starts at zero. */
void rk__mpi_back_off(int64_t *since);

/* mpi.c */

/* Makes a wire to each other rank. False if memory has run out. On a `crowded` machine the ranks
 * outnumber the cores. */
bool rk__mpi_open(const rk__mpi_module *module, bool crowded);

/* Begins to receive. Returns an errno, or zero. */
int rk__mpi_serve(void);

/* Acts on an ACCUSE, a DISMISS or an ABORTING. False if `wire` does not lead to a rank, or
 * `accused`, the frame's first word, is no rank. */
bool rk__mpi_hear(rk__wire *wire, rk__frame_kind kind, rk__word accused);

/* Completes every message that is under way, with all the other ranks, and finalises MPI. If a rank
 * has been given up, or nothing moves after `deadline`, the job is aborted instead: then only PE 0
 * returns, and `status` is the program's. */
void rk__mpi_leave(int64_t deadline, int status);

/* No other thread is left. */
void rk__mpi_free(void);

/* abort.c */

/* Has the job end when this OS process exits, with its status; or with `status` if the C library
 * cannot tell that. */
void rk__mpi_abort_at_exit(const rk__mpi_module *module, int status);

#endif
