/* os.c: os.h for Linux. */
#include "platform/os.h"

#include "platform/context.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* since Linux 6.13 */
#endif

/* From the kernel's <linux/futex.h>, which a toolchain for musl may not have. */
enum {
    FUTEX_WAKE_PRIVATE = 1 | 128,
    FUTEX_WAIT_BITSET_PRIVATE = 9 | 128,
    FUTEX_BITSET_MATCH_ANY = -1
};

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * RK_NS_PER_SECOND + now.tv_nsec;
}

int64_t rk__os_now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t rk__os_coarse_now(void) {
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

int64_t rk__os_wall_clock(void) {
    return read_clock(CLOCK_REALTIME);
}

uint64_t rk__os_seed(void) {
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        return seed;
    return (uint64_t)rk__os_now() + ((uint64_t)getpid() << 40);
}

const char *rk__os_variable(const char *name) {
    return secure_getenv(name);
}

const char *rk__os_program_name(void) {
    return program_invocation_short_name;
}

size_t rk__os_page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* LeakSanitizer does not look for pointers in mapped memory unless it is told to. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's names */
__attribute__((weak, visibility("default"))) void __lsan_register_root_region(const void *, size_t);
__attribute__((weak, visibility("default"))) void __lsan_unregister_root_region(const void *,
                                                                                size_t);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void *announced(void *start, size_t size) {
    if (start && __lsan_register_root_region)
        __lsan_register_root_region(start, size);
    return start;
}

static char *map(size_t size, int protection, int flags) {
    void *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void *rk__os_map(size_t size, size_t alignment) {
    if (size > SIZE_MAX / 2)
        return NULL;
    size = rk__round_up(size, rk__os_page_size());
    char *start = map(size + alignment, PROT_READ | PROT_WRITE, 0);
    if (!start || alignment == 0)
        return announced(start, size);
    size_t before = rk__round_up((uintptr_t)start, alignment) - (uintptr_t)start;
    if (before > 0)
        munmap(start, before);
    munmap(start + before + size, alignment - before);
    return announced(start + before, size);
}

void rk__os_unmap(void *start, size_t size) {
    if (__lsan_unregister_root_region)
        __lsan_unregister_root_region(start, rk__round_up(size, rk__os_page_size()));
    munmap(start, size);
}

bool rk__os_has_guard_regions(void) {
    size_t size = rk__os_page_size();
    char *page = __lsan_register_root_region ? NULL : map(size, PROT_READ | PROT_WRITE, 0);
    if (!page)
        return false;
    /* An emulator may accept advice and ignore it, so see that a system call cannot read there. */
    bool works =
        madvise(page, size, MADV_GUARD_INSTALL) == 0 && access(page, F_OK) != 0 && errno == EFAULT;
    munmap(page, size);
    return works;
}

void *rk__os_map_stacks(size_t count, size_t size, size_t guard, bool guard_regions) {
    char *start = map(count * size, PROT_READ | PROT_WRITE, MAP_STACK | MAP_NORESERVE);
    if (!start)
        return NULL;
    /* Where huge pages are always on, one touch of a large stack would cost 2 MiB. */
    if (size - guard >= (size_t)2 << 20)
        rk__os_use_huge_pages(start, count * size, false);
    for (char *stack = start; stack < start + count * size; stack += size) {
        /* The kernel refuses a region in locked memory, as all is after mlockall. */
        if (!(guard_regions && madvise(stack, guard, MADV_GUARD_INSTALL) == 0) &&
            mprotect(stack, guard, PROT_NONE) != 0) {
            munmap(start, count * size);
            return NULL;
        }
    }
    return announced(start, count * size);
}

void rk__os_discard(void *start, size_t size) {
    size_t page = rk__os_page_size();
    size_t skip = rk__round_up((uintptr_t)start, page) - (uintptr_t)start;
    if (size >= skip + page)
        madvise((char *)start + skip, (size - skip) & ~(page - 1), MADV_DONTNEED);
}

void rk__os_use_huge_pages(void *start, size_t size, bool use) {
    madvise(start, size, use ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void rk__os_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline) {
    int saved = errno;
    struct timespec until = {deadline / RK_NS_PER_SECOND, deadline % RK_NS_PER_SECOND};
    /* Only the bitset form takes an absolute time. ThreadSanitizer puts a signal's handler off
     * until the thread runs again, and a wait with no time limit would be restarted before that. */
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
            deadline == RK_NEVER && !RK_TSAN ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    errno = saved;
}

void rk__os_wake_one(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void rk__os_wake_all(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void rk__os_yield(void) {
    sched_yield();
}

static int add_thread_locals(struct dl_phdr_info *module, size_t size, void *total) {
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    return 0;
}

bool rk__os_thread_start(rk__os_thread *thread, size_t stack_size, void *(*body)(void *),
                         void *argument) {
    /* glibc takes the program's thread-local variables out of each thread's stack. Counting them
     * needs the loader's lock, which a process in a long stretch may hold: so only once. */
    static _Atomic size_t known;
    size_t thread_locals = atomic_load_explicit(&known, memory_order_relaxed);
    if (thread_locals == 0) {
        dl_iterate_phdr(add_thread_locals, &thread_locals);
        atomic_store_explicit(&known, thread_locals, memory_order_relaxed);
    }
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    stack_size = rk__round_up(stack_size + thread_locals, rk__os_page_size());
    pthread_t handle;
    bool started = pthread_attr_setstacksize(&attributes, stack_size) == 0 &&
                   pthread_create(&handle, &attributes, body, argument) == 0;
    pthread_attr_destroy(&attributes);
    if (thread && started)
        *thread = (rk__os_thread){handle, true};
    return started;
}

bool rk__os_deaf_thread_start(rk__os_thread *thread, size_t stack_size, void *(*body)(void *),
                              void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t most, before;
    sigfillset(&most);
    for (size_t i = 0; i < RK_COUNT_OF(faults); i++)
        sigdelset(&most, faults[i]);
    pthread_sigmask(SIG_BLOCK, &most, &before);
    bool started = rk__os_thread_start(thread, stack_size, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void rk__os_thread_join(rk__os_thread *thread) {
    if (thread->started)
        pthread_join(thread->handle, NULL);
    thread->started = false;
}

void rk__os_adopt_thread(const char *name) {
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_TIMERSLACK, 1000UL);
    rk__initial_mode_load();
}

bool rk__os_thread_stack(char **low, char **high) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    void *start = NULL;
    size_t size = 0;
    bool known = pthread_attr_getstack(&attributes, &start, &size) == 0;
    pthread_attr_destroy(&attributes);
    *low = start;
    *high = *low + size;
    return known;
}
