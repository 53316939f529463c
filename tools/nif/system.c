/* system.c: memory, clocks, and what else a library asks of the system. */
#include "env.h"
#include "io/outcome.h"
#include "sched/worker.h"

#include <dlfcn.h>
#include <errno.h>
#include <time.h>

#define MILLION 1000000
#define BILLION 1000000000

/* Memory. As in the VM, a size of zero gives a pointer. */

void *enif_alloc(size_t size) {
    return malloc(rk__max(size, 1));
}

void *enif_realloc(void *ptr, size_t size) {
    return realloc(ptr, rk__max(size, 1));
}

void enif_free(void *ptr) {
    free(ptr);
}

/* Time */

static int64_t nanoseconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * BILLION + now.tv_nsec;
}

ErlNifTime enif_convert_time_unit(ErlNifTime value, ErlNifTimeUnit from, ErlNifTimeUnit to) {
    static const int64_t in_a_second[] = {[ERL_NIF_SEC] = 1,
                                          [ERL_NIF_MSEC] = 1000,
                                          [ERL_NIF_USEC] = MILLION,
                                          [ERL_NIF_NSEC] = BILLION};
    if ((size_t)from >= RK_COUNT_OF(in_a_second) || (size_t)to >= RK_COUNT_OF(in_a_second))
        return ERL_NIF_TIME_ERROR;
    if (to >= from)
        return (ErlNifTime)((uint64_t)value * (uint64_t)(in_a_second[to] / in_a_second[from]));
    int64_t divisor = in_a_second[from] / in_a_second[to];
    return value / divisor - (value % divisor < 0);
}

static ErlNifTime for_scheduler(int64_t nanoseconds, ErlNifTimeUnit unit) {
    return rk__nif_entered() ? enif_convert_time_unit(nanoseconds, ERL_NIF_NSEC, unit)
                             : ERL_NIF_TIME_ERROR;
}

ErlNifTime enif_monotonic_time(ErlNifTimeUnit unit) {
    return for_scheduler(nanoseconds_on(CLOCK_MONOTONIC), unit);
}

ErlNifTime enif_time_offset(ErlNifTimeUnit unit) {
    return for_scheduler(nanoseconds_on(CLOCK_REALTIME) - nanoseconds_on(CLOCK_MONOTONIC), unit);
}

static ERL_NIF_TERM timestamp(ErlNifEnv *env, int64_t microseconds) {
    int64_t seconds = microseconds / MILLION;
    return rk_tuple3(rk__nif_heap(env), rk__small(seconds / MILLION), rk__small(seconds % MILLION),
                     rk__small(microseconds % MILLION))
        .bits;
}

/* As erlang:now/0, it never gives the same time twice. Relaxed: only `last` itself is ordered. */
ERL_NIF_TERM enif_now_time(ErlNifEnv *env) {
    static _Atomic int64_t last;
    int64_t clock = nanoseconds_on(CLOCK_REALTIME) / 1000, now;
    int64_t before = atomic_load_explicit(&last, memory_order_relaxed);
    do {
        now = clock > before ? clock : before + 1;
    } while (!atomic_compare_exchange_weak_explicit(&last, &before, now, memory_order_relaxed,
                                                    memory_order_relaxed));
    return timestamp(env, now);
}

ERL_NIF_TERM enif_cpu_time(ErlNifEnv *env) {
    return timestamp(env, nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) / 1000);
}

/* The rest */

int enif_getenv(const char *key, char *value, size_t *value_size) {
    const char *found = getenv(key);
    if (!found)
        return -1;
    size_t length = strlen(found);
    bool fits = length < *value_size;
    if (fits)
        memcpy(value, found, length + 1);
    *value_size = fits ? length : length + 1;
    return !fits;
}

/* The versions are those of the release whose interface this is. */
void enif_system_info(ErlNifSysInfo *sip, size_t si_size) {
    static char erts_version[] = "17.0", otp_release[] = "29";
    ErlNifSysInfo info = {.driver_major_version = 3,
                          .driver_minor_version = 3,
                          .erts_version = erts_version,
                          .otp_release = otp_release,
                          .thread_support = true,
                          .smp_support = true,
                          .async_threads = 1,
                          .scheduler_threads = (int)rk__sched.options.schedulers,
                          .nif_major_version = 2,
                          .nif_minor_version = 18,
                          .dirty_scheduler_support = true};
    memcpy(sip, &info, rk__min(si_size, sizeof info));
}

static void *reported(void *found, void (*err_handler)(void *, const char *), void *err_arg) {
    if (!found && err_handler) {
        const char *cause = dlerror();
        err_handler(err_arg, cause ? cause : "not found");
    }
    return found;
}

/* `lib` lacks its suffix. */
void *enif_dlopen(const char *lib, void (*err_handler)(void *, const char *), void *err_arg) {
    char *path;
    if (asprintf(&path, "%s.so", lib) < 0)
        rk__nif_fatal("out of memory");
    void *handle = dlopen(path, RTLD_NOW);
    free(path);
    return reported(handle, err_handler, err_arg);
}

void *enif_dlsym(void *handle, const char *symbol, void (*err_handler)(void *, const char *),
                 void *err_arg) {
    return reported(dlsym(handle, symbol), err_handler, err_arg);
}

char *erl_errno_id(int error) {
    static const struct {
        int number;
        const char *name;
    } unknown_to_sockets[] = {{EAGAIN, "eagain"},   {EALREADY, "ealready"},
                              {EBADMSG, "ebadmsg"}, {ECANCELED, "ecanceled"},
                              {ECHILD, "echild"},   {EDEADLK, "edeadlk"},
                              {EDOM, "edom"},       {EFAULT, "efault"},
                              {EILSEQ, "eilseq"},   {EINPROGRESS, "einprogress"},
                              {EINTR, "eintr"},     {ENODATA, "enodata"},
                              {ENOLCK, "enolck"},   {ENOTSUP, "enotsup"},
                              {ENOTTY, "enotty"},   {ERANGE, "erange"},
                              {ESRCH, "esrch"},     {0, "unknown"}};
    for (size_t i = 0; i < RK_COUNT_OF(unknown_to_sockets); i++)
        if (unknown_to_sockets[i].number == error)
            return (char *)unknown_to_sockets[i].name;
    rk_term name = rk__outcome_of(error).reason;
    return (char *)(rk__is_atom(name) ? rk_atom_name(name) : "unknown");
}

RK_NIF_ALIAS(driver_alloc, enif_alloc);
RK_NIF_ALIAS(driver_realloc, enif_realloc);
RK_NIF_ALIAS(driver_free, enif_free);
RK_NIF_ALIAS(driver_system_info, enif_system_info);
RK_NIF_ALIAS(erl_drv_getenv, enif_getenv);
