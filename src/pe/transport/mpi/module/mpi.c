/* mpi.c: the MPI module. It holds no state, and uses nothing of the core. */
#include "pe/transport/mpi/module.h"

#include <mpi.h>
#include <stddef.h>

_Static_assert(sizeof(MPI_Request) <= sizeof(rk__mpi_request), "a request fits its room");

static MPI_Request *handle(rk__mpi_request *request) {
    return (MPI_Request *)(void *)request;
}

static const char *open_mpi(int *rank, int *count) {
    int initialised, provided;
    MPI_Initialized(&initialised);
    if (initialised)
        return "the program has initialised MPI itself";
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided) != MPI_SUCCESS)
        return "MPI_Init_thread failed";
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, count);
    return provided < MPI_THREAD_SERIALIZED ? "this MPI lacks MPI_THREAD_SERIALIZED" : NULL;
}

static void close_mpi(void) {
    MPI_Finalize();
}

static void abort_job(int status) {
    MPI_Abort(MPI_COMM_WORLD, status);
}

static void send_bytes(int rank, int tag, const void *bytes, int size, rk__mpi_request *request) {
    MPI_Isend(bytes, size, MPI_BYTE, rank, tag, MPI_COMM_WORLD, handle(request));
}

static void receive_bytes(int rank, int tag, void *bytes, int size, rk__mpi_request *request) {
    MPI_Irecv(bytes, size, MPI_BYTE, rank == RK_MPI_ANY_RANK ? MPI_ANY_SOURCE : rank, tag,
              MPI_COMM_WORLD, handle(request));
}

static void gather(const void *mine, void *all, int size, rk__mpi_request *request) {
    MPI_Iallgather(mine, size, MPI_BYTE, all, size, MPI_BYTE, MPI_COMM_WORLD, handle(request));
}

static void exchange(const void *for_each, void *from_each, int size, rk__mpi_request *request) {
    MPI_Ialltoall(for_each, size, MPI_BYTE, from_each, size, MPI_BYTE, MPI_COMM_WORLD,
                  handle(request));
}

static bool test(rk__mpi_request *request, rk__mpi_receipt *receipt) {
    int done;
    MPI_Status status;
    MPI_Test(handle(request), &done, receipt ? &status : MPI_STATUS_IGNORE);
    if (done && receipt) {
        receipt->rank = status.MPI_SOURCE;
        MPI_Get_count(&status, MPI_BYTE, &receipt->size);
    }
    return done;
}

static void cancel(rk__mpi_request *request) {
    MPI_Cancel(handle(request));
    MPI_Wait(handle(request), MPI_STATUS_IGNORE);
}

__attribute__((visibility("default")))
const rk__mpi_module RK_MPI_MODULE = {.open = open_mpi,
                                      .close = close_mpi,
                                      .abort = abort_job,
                                      .send = send_bytes,
                                      .receive = receive_bytes,
                                      .gather = gather,
                                      .exchange = exchange,
                                      .test = test,
                                      .cancel = cancel};
