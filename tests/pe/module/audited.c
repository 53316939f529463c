/* audited.c: an MPI module that passes every call to the one that $REAL_MPI_MODULE names. It aborts
 * if two threads call at once, or if a request is left at the end. Then it prints how many more
 * messages this rank has sent than received, which over all ranks must come to zero. */
#include "pe/transport/mpi/module.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const rk__mpi_module *real;
static atomic_flag inside = ATOMIC_FLAG_INIT;
static long requests, balance;

static void require(bool ok, const char *complaint) {
    if (!ok) {
        fprintf(stderr, "audit: %s\n", complaint);
        abort();
    }
}

#define ALONE(...)                                                                                 \
    require(!atomic_flag_test_and_set(&inside), "two threads are in MPI");                         \
    __VA_ARGS__;                                                                                   \
    atomic_flag_clear(&inside)

static const char *open_mpi(int *rank, int *count) {
    void *library = dlopen(getenv("REAL_MPI_MODULE"), RTLD_NOW | RTLD_GLOBAL);
    real = library ? dlsym(library, RK_MPI_MODULE_NAME) : NULL;
    return real ? real->open(rank, count) : dlerror();
}

static void close_mpi(void) {
    require(requests == 0, "a request is still under way");
    printf("balance %ld\n", balance);
    ALONE(real->close());
}

static void abort_job(int status) {
    real->abort(status);
}

static void send_bytes(int rank, int tag, const void *bytes, int size, rk__mpi_request *request) {
    ALONE(real->send(rank, tag, bytes, size, request), requests++, balance++);
}

static void receive_bytes(int rank, int tag, void *bytes, int size, rk__mpi_request *request) {
    ALONE(real->receive(rank, tag, bytes, size, request), requests++, balance--);
}

static void gather(const void *mine, void *all, int size, rk__mpi_request *request) {
    ALONE(real->gather(mine, all, size, request), requests++);
}

static void exchange(const void *for_each, void *from_each, int size, rk__mpi_request *request) {
    ALONE(real->exchange(for_each, from_each, size, request), requests++);
}

static bool test(rk__mpi_request *request, rk__mpi_receipt *receipt) {
    bool done;
    ALONE(done = real->test(request, receipt), requests -= done);
    return done;
}

static void cancel(rk__mpi_request *request) {
    ALONE(real->cancel(request), requests--, balance++);
}

const rk__mpi_module RK_MPI_MODULE = {open_mpi, close_mpi, abort_job, send_bytes, receive_bytes,
                                      gather,   exchange,  test,      cancel};
