/* sampler.c: sampler.h for Linux. */
#include "platform/sampler.h"

#include "platform/capture.h"
#include "platform/lock.h"
#include "platform/thread_probe.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

/* The kernel never sends it, and no library has a use for it, as several have for SIGPROF. */
#define SAMPLE_SIGNAL SIGSTKFLT

enum {
    /* Timers count against the user's limit on pending signals. Past this many threads, one gets a
     * timer only once it has been seen to run. */
    EAGER_THREADS = 1024
};

typedef struct {
    int id;
    int timer;
    int64_t cpu_time; /* when it was last looked at */
} sampled_thread;

static struct {
    int64_t period;
    sampled_thread *threads; /* in the order of their ids */
    size_t count;

    RK_MUTEX(RK_RANK_SAMPLE_SIGNAL) mutex; /* guards these two */
    unsigned holders;                      /* of the signal: the sampler, and a borrower */
    struct sigaction before;
    _Atomic(rk__sample_fn *) borrower; /* relaxed: it is set before any timer of its own */

    /* Sequentially consistent: a handler either sees null, or is waited for. */
    _Atomic(rk__sample_fn *) take;
    _Atomic unsigned handlers;

    _Atomic bool host_blocks_signal; /* relaxed: set before the threads start */
} sampler;

void rk__sampler_exempt(sigset_t *mask) {
    atomic_store_explicit(&sampler.host_blocks_signal, sigismember(mask, SAMPLE_SIGNAL) == 1,
                          memory_order_relaxed);
    sigdelset(mask, SAMPLE_SIGNAL);
}

static void pass_to_host(int number, siginfo_t *info, void *context) {
    const struct sigaction *host = &sampler.before;
    if (host->sa_handler == SIG_DFL) {
        sigaction(number, host, NULL);
        (void)raise(number);
    } else if (host->sa_handler == SIG_IGN) {
        return;
    } else if (host->sa_flags & SA_SIGINFO) {
        host->sa_sigaction(number, info, context);
    } else {
        host->sa_handler(number);
    }
}

static void on_signal(int number, siginfo_t *info, void *context) {
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &sampler.borrower) {
        atomic_load_explicit(&sampler.borrower, memory_order_relaxed)(context, 1);
        return;
    }
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &sampler) {
        pass_to_host(number, info, context);
        return;
    }
    int saved = errno;
    atomic_fetch_add(&sampler.handlers, 1);
    rk__sample_fn *take = atomic_load(&sampler.take);
    if (take)
        take(context, 1 + (unsigned)info->si_overrun);
    atomic_fetch_sub(&sampler.handlers, 1);
    errno = saved;
}

static bool has_signal(void) {
    struct sigaction now;
    return sigaction(SAMPLE_SIGNAL, NULL, &now) == 0 && now.sa_sigaction == on_signal;
}

static void hold_signal(void) {
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask); /* a handler of the host's could jump out of ours */
    rk__mutex_lock(&sampler.mutex);
    if (sampler.holders++ == 0) {
        sigaction(SAMPLE_SIGNAL, NULL, &sampler.before);
        sigaction(SAMPLE_SIGNAL, &action, NULL);
    }
    rk__mutex_unlock(&sampler.mutex);
}

void rk__sampler_release_signal(void) {
    rk__mutex_lock(&sampler.mutex);
    if (--sampler.holders == 0 && has_signal()) {
        /* Ignoring a signal discards it wherever it is still pending. */
        sigaction(SAMPLE_SIGNAL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        sigaction(SAMPLE_SIGNAL, &sampler.before, NULL);
    }
    rk__mutex_unlock(&sampler.mutex);
}

void rk__sampler_start(int64_t period, rk__sample_fn *take) {
    sampler.period = period;
    atomic_store(&sampler.take, take);
    hold_signal();
}

void rk__sampler_borrow_signal(rk__sample_fn *take) {
    atomic_store_explicit(&sampler.borrower, take, memory_order_relaxed);
    hold_signal();
}

/* A thread that blocks the signal may collect it, with sigwait, and would not know what it is.
 * While it waits, its mask does not show that. So if the host blocks it, all its threads are left
 * alone. */
static bool may_interrupt(int thread) {
    char name[16];
    if (rk__thread_blocks(thread, SAMPLE_SIGNAL))
        return false;
    return !atomic_load_explicit(&sampler.host_blocks_signal, memory_order_relaxed) ||
           (rk__read_thread_file(thread, "comm", name, sizeof name) &&
            strncmp(name, "rk-", 3) == 0);
}

int rk__sampler_borrowed_timer(int thread, int64_t period) {
    return has_signal() && may_interrupt(thread)
               ? rk__thread_timer_start(thread, SAMPLE_SIGNAL, &sampler.borrower, 1, period)
               : RK_NO_TIMER;
}

/* The first period is cut at random, or threads that use less than one would never be sampled. */
static void give_timer(sampled_thread *thread) {
    int64_t first = 1 + (int64_t)(rk__os_seed() % (uint64_t)sampler.period);
    if (may_interrupt(thread->id))
        thread->timer =
            rk__thread_timer_start(thread->id, SAMPLE_SIGNAL, &sampler, first, sampler.period);
}

static int compare_ids(const void *a, const void *b) {
    return ((const sampled_thread *)a)->id - ((const sampled_thread *)b)->id;
}

/* Returns the threads that exist, in order and with no timers, for free(). */
static sampled_thread *list_threads(size_t *count) {
    sampled_thread *threads = NULL;
    size_t room = *count = 0;
    DIR *folder = opendir("/proc/self/task");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (*count == room) {
            sampled_thread *more = realloc(threads, (room = 2 * room + 64) * sizeof *more);
            if (!more)
                break;
            threads = more;
        }
        if (entry->d_name[0] != '.')
            threads[(*count)++] =
                (sampled_thread){(int)strtol(entry->d_name, NULL, 10), RK_NO_TIMER};
    }
    if (folder)
        closedir(folder);
    if (threads)
        qsort(threads, *count, sizeof *threads, compare_ids);
    return threads;
}

static void drop_threads(void) {
    for (size_t i = 0; i < sampler.count; i++)
        rk__thread_timer_stop(sampler.threads[i].timer);
    free(sampler.threads);
    sampler.threads = NULL;
    sampler.count = 0;
}

bool rk__sampler_find_threads(void) {
    if (!has_signal())
        return false;
    size_t count;
    sampled_thread *threads = list_threads(&count);
    if (!threads)
        return true;
    for (size_t i = 0; i < count; i++) {
        sampled_thread *thread = &threads[i];
        sampled_thread *known = sampler.count == 0 ? NULL
                                                   : bsearch(thread, sampler.threads, sampler.count,
                                                             sizeof *thread, compare_ids);
        if (known) {
            *thread = *known;
            known->timer = RK_NO_TIMER;
        }
        if (thread->timer != RK_NO_TIMER)
            continue;
        int64_t before = thread->cpu_time;
        thread->cpu_time = rk__os_thread_cpu_time(thread->id);
        if (known ? thread->cpu_time != before : count <= EAGER_THREADS)
            give_timer(thread);
    }
    drop_threads();
    sampler.threads = threads;
    sampler.count = count;
    return true;
}

void rk__sampler_stop(void) {
    drop_threads();
    atomic_store(&sampler.take, NULL);
    while (atomic_load(&sampler.handlers) > 0)
        rk__os_yield();
    rk__sampler_release_signal();
}

void rk__os_thread_name(char name[static 16]) {
    prctl(PR_GET_NAME, name);
}

int64_t rk__os_process_cpu_time(void) {
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * RK_NS_PER_SECOND + used.tv_nsec;
}
