/* capture.c: capture.h for Linux.
 *
 * A thread that is asleep is not touched: /proc says where it stands. One that computes has to take
 * a signal. Were that sent to it, the thread could enter a system call first, and get EINTR. So the
 * signal comes from a timer on the thread's own CPU clock, which Linux, since 5.10, fires only as
 * the thread returns to user mode.
 *
 * Stacks are copied by the kernel, which stops at a guard or a hole where memcpy would fault.
 */
#include "platform/capture.h"

#include "platform/lock.h"
#include "platform/sampler.h"
#include "platform/thread_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    PIECE = 4096,
    RED_ZONE = 128, /* below the stack pointer, where a leaf function may keep registers */
    POLL_NS = 1000000
};

enum {
    IDLE,
    ARMED,
    FILLING,
    FILLED
};

/* A signal may come late, so the handler reaches a capture only through one of these. Release and
 * acquire on `state` hand the capture back and forth. */
typedef struct {
    _Atomic int state;
    _Atomic int thread; /* relaxed: set before `state` */
    rk__capture *capture;
    int timer;
} slot;

static struct {
    RK_MUTEX(RK_RANK_CAPTURE) mutex; /* held for a whole call */
    slot slots[RK_MOST_CAPTURES];
    bool has_sigurg, has_samplers; /* the signals that have been borrowed */
    struct sigaction before;       /* of SIGURG */
} shared;

static bool has_its_tag(const rk__capture *capture) {
    return !capture->tag ||
           atomic_load_explicit(capture->tag, memory_order_relaxed) == capture->wanted_tag;
}

rk__stack_image rk__copy_stack(uintptr_t pointer, uintptr_t top, void *buffer) {
    uintptr_t low = (pointer - RED_ZONE) & ~(uintptr_t)(PIECE - 1);
    struct iovec to = {buffer, rk__min(RK_CAPTURE_BYTES, top - low)};
    struct iovec from[RK_CAPTURE_BYTES / PIECE];
    for (size_t i = 0; i < RK_COUNT_OF(from); i++)
        from[i] = (struct iovec){(void *)(low + i * PIECE), PIECE};
    long size = syscall(SYS_process_vm_readv, getpid(), &to, 1L, from, RK_COUNT_OF(from), 0L);
    return (rk__stack_image){low, size > 0 ? (size_t)size : 0, buffer};
}

static void copy_stack(rk__capture *capture) {
    capture->stack = rk__copy_stack(capture->registers.sp, UINTPTR_MAX, capture->buffer);
}

/* The caller's own thread */

static RK_NOINLINE void capture_self(rk__capture *capture) {
    rk__registers *at = &capture->registers;
    *at = (rk__registers){.fp_is_known = true};
#if defined(__x86_64__)
    __asm__ volatile("movq %%rbp, %2\n\tmovq %%rsp, %1\n\tleaq 0(%%rip), %0"
                     : "=r"(at->pc), "=r"(at->sp), "=r"(at->fp));
#else
    __asm__ volatile("mov %2, x29\n\tmov %1, sp\n\tadr %0, ."
                     : "=r"(at->pc), "=r"(at->sp), "=r"(at->fp));
#endif
    copy_stack(capture);
    capture->is_taken = true;
}

/* A thread that is asleep */

bool rk__read_thread_file(int thread, const char *name, char *text, size_t size) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The file says "running", or else has a line of numbers that ends in the stack pointer and the
 * program counter. The copy is good if the line is the same after it. */
static bool capture_asleep(rk__capture *capture) {
    char line[256], again[sizeof line];
    if (!rk__read_thread_file(capture->thread, "syscall", line, sizeof line) || !strchr(line, ' '))
        return false;
    rk__registers at = {0};
    for (const char *word = line; (word = strchr(word, ' ')); word++) {
        at.sp = at.pc;
        at.pc = strtoull(word, NULL, 16);
    }
    capture->registers = at;
    copy_stack(capture);
    return capture->is_taken = capture->was_asleep =
               has_its_tag(capture) &&
               rk__read_thread_file(capture->thread, "syscall", again, sizeof again) &&
               strcmp(line, again) == 0;
}

/* A thread that computes */

rk__registers rk__registers_in(const void *context) {
    const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    return (rk__registers){(uintptr_t)saved->gregs[REG_RIP], (uintptr_t)saved->gregs[REG_RSP],
                           (uintptr_t)saved->gregs[REG_RBP], 0, true};
#else
    return (rk__registers){saved->pc, saved->sp, saved->regs[29], saved->regs[30], true};
#endif
}

static bool change_state(slot *place, int from, int to) {
    return atomic_compare_exchange_strong_explicit(&place->state, &from, to, memory_order_acq_rel,
                                                   memory_order_acquire);
}

static void fill_slots(const void *context, unsigned periods) {
    (void)periods;
    int saved = errno, thread = rk__os_thread_id();
    for (slot *place = shared.slots; place < shared.slots + RK_MOST_CAPTURES; place++) {
        if (atomic_load_explicit(&place->thread, memory_order_relaxed) != thread ||
            !change_state(place, ARMED, FILLING))
            continue;
        rk__capture *capture = place->capture;
        capture->registers = rk__registers_in(context);
        copy_stack(capture);
        capture->is_taken = capture->thread == thread && has_its_tag(capture);
        atomic_store_explicit(&place->state, FILLED, memory_order_release);
    }
    errno = saved;
}

static void on_sigurg(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    fill_slots(context, 1);
}

static bool borrow_sigurg(void) {
    struct sigaction ours = {.sa_sigaction = on_sigurg,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&ours.sa_mask);
    if (!shared.has_sigurg)
        shared.has_sigurg = sigaction(SIGURG, NULL, &shared.before) == 0 &&
                            shared.before.sa_handler == SIG_DFL &&
                            sigaction(SIGURG, &ours, NULL) == 0;
    return shared.has_sigurg;
}

static void return_signals(void) {
    struct sigaction now;
    if (shared.has_sigurg && sigaction(SIGURG, NULL, &now) == 0 && now.sa_sigaction == on_sigurg)
        sigaction(SIGURG, &shared.before, NULL);
    if (shared.has_samplers)
        rk__sampler_release_signal();
    shared.has_sigurg = shared.has_samplers = false;
}

bool rk__thread_blocks(int thread, int number) {
    static const char field[] = "\nSigBlk:";
    char status[4096];
    const char *mask = rk__read_thread_file(thread, "status", status, sizeof status)
                           ? strstr(status, field)
                           : NULL;
    return mask && strtoull(mask + strlen(field), NULL, 16) >> (number - 1) & 1;
}

/* The C libraries differ in whether they offer SIGEV_THREAD_ID, so this asks the kernel. */
int rk__thread_timer_start(int thread, int number, void *value, int64_t first, int64_t period) {
    const struct itimerspec times = {
        .it_value = {first / RK_NS_PER_SECOND, first % RK_NS_PER_SECOND},
        .it_interval = {period / RK_NS_PER_SECOND, period % RK_NS_PER_SECOND}};
    struct {
        union sigval value;
        int signal, notify, thread, unused[11];
    } event = {{.sival_ptr = value}, number, .notify = 4 /* SIGEV_THREAD_ID */, .thread = thread};
    int timer;
    if (syscall(SYS_timer_create, rk__os_thread_clock(thread), &event, &timer) != 0)
        return RK_NO_TIMER;
    syscall(SYS_timer_settime, timer, 0, &times, NULL); /* it fails only if the thread has ended */
    return timer;
}

void rk__thread_timer_stop(int timer) {
    if (timer != RK_NO_TIMER)
        syscall(SYS_timer_delete, timer);
}

/* SIGURG comes first, since debuggers pass it on in silence, and by default it does nothing. */
static bool set_timer(slot *place) {
    int thread = place->capture->thread;
    if (!rk__thread_blocks(thread, SIGURG) && borrow_sigurg()) {
        place->timer = rk__thread_timer_start(thread, SIGURG, NULL, 1, POLL_NS);
    } else {
        if (!shared.has_samplers)
            rk__sampler_borrow_signal(fill_slots);
        shared.has_samplers = true;
        place->timer = rk__sampler_borrowed_timer(thread, POLL_NS);
    }
    return place->timer != RK_NO_TIMER;
}

/* Each thread in turn */

/* Returns whether there is nothing more to do for this capture. */
static bool attend(slot *place, bool is_last_chance) {
    rk__capture *capture = place->capture;
    bool is_armed = atomic_load_explicit(&place->state, memory_order_relaxed) != IDLE;
    if (is_armed && !change_state(place, ARMED, IDLE))
        return change_state(place, FILLED, IDLE);
    /* The handler leaves an idle slot alone, and the timer then fires again. */
    if (capture_asleep(capture) || is_last_chance || !has_its_tag(capture) ||
        rk__os_thread_cpu_time(capture->thread) == 0)
        return true;
    if (!is_armed && !set_timer(place))
        return true;
    atomic_store_explicit(&place->state, ARMED, memory_order_release);
    return false;
}

void rk__capture_threads(rk__capture *captures, size_t count, int64_t deadline) {
    _Atomic uint32_t never = 0;
    size_t left = 0;
    rk__mutex_lock(&shared.mutex);
    for (size_t i = 0; i < count; i++) {
        slot *place = &shared.slots[i];
        captures[i].is_taken = captures[i].was_asleep = false;
        bool is_own = captures[i].thread == rk__os_thread_id();
        if (is_own)
            capture_self(&captures[i]);
        atomic_store_explicit(&place->thread, captures[i].thread, memory_order_relaxed);
        place->capture = is_own ? NULL : &captures[i];
        place->timer = RK_NO_TIMER;
        left += !is_own;
    }
    while (left > 0) {
        bool is_last_chance = rk__os_now() >= deadline;
        for (slot *place = shared.slots; place < shared.slots + count; place++) {
            if (!place->capture || !attend(place, is_last_chance))
                continue;
            rk__thread_timer_stop(place->timer);
            place->capture = NULL;
            left--;
        }
        if (left > 0)
            rk__os_wait(&never, 0, rk__os_now() + POLL_NS);
    }
    return_signals();
    rk__mutex_unlock(&shared.mutex);
}
