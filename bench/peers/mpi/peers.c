/* peers.c: the MPI workloads of ../README.md, between ranks 0 and 1. */
#include <mpi.h>

#include "../report.h"

enum {
    WINDOW = 16
};
static int rank;

static void put(const long *words, int n) {
    MPI_Send(words, n, MPI_LONG, !rank, 0, MPI_COMM_WORLD);
}

static void get(long *words, int n) {
    MPI_Recv(words, n, MPI_LONG, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static outcome pingpong(long n) {
    long sum = 0, word;
    double start = now_ns();
    for (long i = 1; i <= n; i++) {
        if (rank == 0)
            put(&i, 1);
        get(&word, 1);
        if (rank == 1)
            put(&word, 1);
        sum += word;
    }
    return (outcome){(now_ns() - start) / n / 1e3, "us/roundtrip", sum, triangle(n)};
}

/* Sends n messages of `words` words, WINDOW at a time; the value is messages a second. If the
 * receiver `reuses`, it takes them one by one into the same buffer. */
static outcome stream(long n, int words, int reuses) {
    size_t bytes = sizeof(long) * words * WINDOW;
    long sum = 0, *slots = malloc(bytes);
    MPI_Request pending[WINDOW];
    require(slots != NULL, "out of memory");
    memset(slots, 1, bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now_ns();
    for (long sent = 0; sent < n; sent += WINDOW) {
        for (int i = 0; i < WINDOW; i++) {
            long *slot = slots + i * words;
            if (rank == 0) {
                slot[words - 1] = sent + i + 1;
                MPI_Isend(slot, words, MPI_LONG, 1, 0, MPI_COMM_WORLD, &pending[i]);
            } else if (reuses) {
                get(slots, words);
                sum += slots[words - 1];
                pending[i] = MPI_REQUEST_NULL;
            } else {
                MPI_Irecv(slot, words, MPI_LONG, 0, 0, MPI_COMM_WORLD, &pending[i]);
            }
        }
        MPI_Waitall(WINDOW, pending, MPI_STATUSES_IGNORE);
        for (int i = 1; rank == 1 && !reuses && i <= WINDOW; i++)
            sum += slots[i * words - 1];
    }
    if (rank == 0)
        get(&sum, 1);
    else
        put(&sum, 1);
    outcome r = {n * 1e9 / (now_ns() - start), "msg/s", sum, triangle(n)};
    free(slots);
    return r;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    require(argc == 3, "usage: peers WORKLOAD LABEL");
    pingpong(1000); /* opens the connection */
    outcome r = {0};
    if (strcmp(argv[1], "mpi_pingpong") == 0) {
        r = pingpong(200000);
    } else if (strcmp(argv[1], "mpi_stream_small") == 0) {
        r = stream(1000000, 2, 0);
    } else if (strcmp(argv[1], "mpi_stream") == 0 || strcmp(argv[1], "mpi_stream_reused") == 0) {
        r = stream(4096, (1 << 20) / sizeof(long), strcmp(argv[1], "mpi_stream") != 0);
        r.value *= (1 << 20) / 1e9;
        r.unit = "GB/s";
    }
    require(r.unit != NULL, "unknown workload");
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\t\n")] = '\0';
    if (rank == 0)
        report(argv[2], version, argv[1], 2, r);
    MPI_Finalize();
}
