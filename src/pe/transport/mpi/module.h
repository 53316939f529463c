/* module.h: all that the core asks of MPI. The module that provides it is the only code that is
 * compiled against an MPI library, so one executable runs on any of them, or on none.
 *
 * One thread at a time may call. No call waits for another rank, but for `open` and `close`. An
 * error inside MPI ends the job.
 */
#ifndef RK_PE_TRANSPORT_MPI_MODULE_H
#define RK_PE_TRANSPORT_MPI_MODULE_H

#include <stdbool.h>
#include <stdint.h>

/* The name changes whenever this file does. */
#define RK_MPI_MODULE rookery_mpi_1
#define RK_MPI_MODULE_NAME "rookery_mpi_1"

enum {
    RK_MPI_ANY_RANK = -1
};

/* Room for an MPI_Request. */
typedef struct {
    uint64_t opaque;
} rk__mpi_request;

typedef struct {
    int rank, size;
} rk__mpi_receipt;

typedef struct {
    /* Returns null, or why it cannot. */
    const char *(*open)(int *rank, int *count);
    void (*close)(void);
    void (*abort)(int status);

    void (*send)(int rank, int tag, const void *bytes, int size, rk__mpi_request *request);
    void (*receive)(int rank, int tag, void *bytes, int size, rk__mpi_request *request);

    /* Every rank gets `size` bytes from each: the same from one to all, or its own part. */
    void (*gather)(const void *mine, void *all, int size, rk__mpi_request *request);
    void (*exchange)(const void *for_each, void *from_each, int size, rk__mpi_request *request);

    /* Makes progress, and says whether the request is done. Only a receive has a `receipt`. */
    bool (*test)(rk__mpi_request *request, rk__mpi_receipt *receipt);

    /* Withdraws a receive that nothing will match. */
    void (*cancel)(rk__mpi_request *request);
} rk__mpi_module;

#endif
