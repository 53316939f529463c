/* join.c: READY among ranks. Each tells all what it runs and where, and then sets its clock by
 * rank 0's. It all happens before the runtime starts, on one thread. */
#include "memory/pool.h"
#include "pe/transport/forwarding.h"
#include "pe/transport/mpi/mpi.h"
#include "pe/transport/session.h"
#include "platform/cores.h"
#include "platform/executable.h"
#include "platform/os.h"
#include "process/log/log.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CLOCK_ROUNDS = 8,
    THREADS_OF_A_CORE = 2,
    EAGER_NS = 200000,
    LONGEST_NAP_US = 2000
};

/* Its layout may never change: it is how a different executable is recognised. */
typedef struct {
    uint64_t executable, machine;
    rk__cpu_set cores;
} ready;

void rk__mpi_back_off(int64_t *since) {
    int64_t now = rk__os_now();
    if (*since == 0)
        *since = now;
    if (now - *since < EAGER_NS)
        rk__os_yield();
    else
        usleep((useconds_t)rk__min((size_t)(now - *since) / 8000, LONGEST_NAP_US));
}

/* MPI's own waits spin, which starves the very ranks that they wait for when cores are few. */
static void await(const rk__mpi_module *module, rk__mpi_request *request) {
    for (int64_t since = 0; !module->test(request, NULL);)
        rk__mpi_back_off(&since);
}

static void send_time(const rk__mpi_module *module, int rank) {
    rk__mpi_request request;
    int64_t now = rk__os_now();
    module->send(rank, RK_TAG_CLOCK, &now, sizeof now, &request);
    await(module, &request);
}

static int64_t receive_time(const rk__mpi_module *module, int rank) {
    rk__mpi_request request;
    int64_t time;
    module->receive(rank, RK_TAG_CLOCK, &time, sizeof time, &request);
    await(module, &request);
    return time;
}

/* A reading of rank 0's clock was taken between question and answer, so every round narrows the
 * offset down (Cristian, "Probabilistic clock synchronization", 1989). If zero remains possible the
 * clock is most likely the same one, and the offset is then exact. */
static int64_t measure_offset(const rk__mpi_module *module) {
    int64_t low = INT64_MIN, high = INT64_MAX;
    for (int round = 0; round < CLOCK_ROUNDS; round++) {
        int64_t asked = rk__os_now();
        send_time(module, 0);
        int64_t theirs = receive_time(module, 0), answered = rk__os_now();
        low = theirs - answered > low ? theirs - answered : low;
        high = theirs - asked < high ? theirs - asked : high;
    }
    return low <= 0 && high >= 0 ? 0 : low + (high - low) / 2;
}

/* Every rank takes rank 0's. `scratch` has room for one from each. */
static void agree_on_program(const rk__mpi_module *module, void *scratch) {
    rk__mpi_request request;
    module->gather(&rk__session.program, scratch, sizeof rk__session.program, &request);
    await(module, &request);
    memcpy(&rk__session.program, scratch, sizeof rk__session.program);
}

static void tell_time(const rk__mpi_module *module) {
    for (int rank = 1; rank < rk__session.count; rank++)
        for (int round = 0; round < CLOCK_ROUNDS; round++) {
            receive_time(module, rank);
            send_time(module, rank);
        }
}

static int count_common(const rk__cpu_set *a, const rk__cpu_set *b) {
    int count = 0;
    for (size_t i = 0; i < RK_COUNT_OF(a->words); i++)
        count += __builtin_popcountll(a->words[i] & b->words[i]);
    return count;
}

static int count_of(const rk__cpu_set *set) {
    return count_common(set, set);
}

/* mpirun binds ranks by default, and a rank that is bound to one core gets one scheduler. Under
 * srun there is nothing to remark on, since the ranks are bound to all that the job was given. */
static void remark_on_binding(const rk__cpu_set *used) {
    rk__cpu_set allowed = rk__os_affinity(true); /* the launcher is not bound */
    if (!getenv("SLURM_STEP_ID") && count_of(used) < count_of(&allowed))
        rk__logf(RK_LOG_INFO, RK_NONE,
                 "the launcher has bound the ranks on PE 0's machine to %d of its %d CPUs; with "
                 "--bind-to none they would share them all",
                 count_of(used), count_of(&allowed));
}

static rk__share share_of_cores(const ready *all) {
    const ready *mine = &all[rk__session.self];
    rk__share share = {0, 1};
    rk__cpu_set used = mine->cores;
    for (rk_pe pe = 0; pe < rk__session.count; pe++) {
        if (pe == rk__session.self || all[pe].machine != mine->machine)
            continue;
        for (size_t i = 0; i < RK_COUNT_OF(used.words); i++)
            used.words[i] |= all[pe].cores.words[i];
        if (count_common(&mine->cores, &all[pe].cores) > 0) {
            share.among++;
            share.place += pe < rk__session.self;
        }
    }
    if (rk__session.self == 0 && count_of(&mine->cores) <= THREADS_OF_A_CORE)
        remark_on_binding(&used);
    return share;
}

/* Every rank comes to the same answer, and PE 0 gives the reason. */
static bool are_alike(const ready *all) {
    bool alike = true;
    for (rk_pe pe = 1; pe < rk__session.count; pe++)
        alike &= rk__session.self == 0 ? rk__session_accepts(pe, all[pe].executable)
                                       : all[pe].executable == all[0].executable;
    return alike;
}

static rk_status meet(const rk__mpi_module *module, ready *all, rk__share *share) {
    ready mine = {rk__session_identity(), rk__machine_identity(rk__hash_bytes),
                  rk__os_affinity(false)};
    rk__mpi_request request;
    module->gather(&mine, all, sizeof mine, &request);
    await(module, &request);
    if (!are_alike(all)) {
        module->close();
        return RK_INVALID;
    }
    *share = share_of_cores(all);
    agree_on_program(module, all);
    if (rk__session.self == 0)
        tell_time(module);
    else
        rk__session.clock_offset = measure_offset(module);
    bool crowded = share->among > rk__available_cores();
    return rk__routes_open() && rk__mpi_open(module, crowded) ? RK_OK : RK_NO_MEMORY;
}

rk_status rk__mpi_join(const char *launcher, rk__share *share, char *error, size_t size) {
    int rank, count;
    const rk__mpi_module *module = rk__mpi_load(launcher, &rank, &count, error, size);
    if (!module)
        return RK_UNSUPPORTED;
    rk__session.self = rank;
    rk__session.count = count;
    ready *all = rk__pool_alloc((size_t)count * sizeof *all);
    if (!all)
        return RK_NO_MEMORY;
    rk_status status = meet(module, all, share);
    rk__pool_free(all, (size_t)count * sizeof *all);
    if (status == RK_INVALID)
        (void)snprintf(error, size, "the ranks do not all run the same executable");
    return status;
}
