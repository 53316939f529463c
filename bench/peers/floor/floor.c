/* floor.c: what the hardware and kernel charge for the steps a runtime is made of.
 *
 * Linux on x86-64. The checksum is the number of operations completed.
 */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <x86intrin.h>

#include "../report.h"

enum {
    KIB = 1 << 10,
    MIB = 1 << 20
};

static struct { _Alignas(128) atomic_int turn; } line;
static int rounds, sleeping, threads = 1;
static cpu_set_t allowed;

static void pin(int nth) {
    int cpu = 0;
    require(nth < CPU_COUNT(&allowed), "needs two CPUs");
    while (!CPU_ISSET(cpu, &allowed) || nth-- > 0)
        cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0, "cannot pin");
}

/* The two sides alternate: each release in pass pairs with the other's acquire in await. */
static void pass(int turn) {
    atomic_store_explicit(&line.turn, turn, memory_order_release);
    if (sleeping)
        syscall(SYS_futex, &line.turn, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void await(int turn) {
    while (atomic_load_explicit(&line.turn, memory_order_acquire) != turn)
        if (sleeping)
            syscall(SYS_futex, &line.turn, FUTEX_WAIT_PRIVATE, turn - 1, NULL, NULL, 0);
}

static void *echo(void *unused) {
    pin(1);
    for (int i = 0; i < rounds; i++) {
        await(2 * i + 1);
        pass(2 * i + 2);
    }
    return unused;
}

static outcome bounce(int n, int with_futex, double scale, const char *unit) {
    pthread_t other;
    rounds = n, sleeping = with_futex, threads = 2;
    require(pthread_create(&other, NULL, echo, NULL) == 0, "cannot start a thread");
    pin(0);
    double start = now_ns();
    for (int i = 0; i < n; i++) {
        pass(2 * i + 1);
        await(2 * i + 2);
    }
    double ns = now_ns() - start;
    pthread_join(other, NULL);
    return (outcome){ns / n / scale, unit, line.turn / 2, n};
}

static outcome exchange(int n) {
    long steps = 0;
    double start = now_ns();
    for (int i = 1; i <= n; i++)
        steps += atomic_exchange(&line.turn, i) == i - 1;
    return (outcome){(now_ns() - start) / n, "ns", steps, n};
}

static outcome rdtsc(int n) {
    long reads = 0;
    double start = now_ns();
    for (int i = 0; i < n; i++)
        reads += __rdtsc() != 0;
    return (outcome){(now_ns() - start) / n, "ns", reads, n};
}

static outcome gettime(int n) {
    long reads = 0;
    struct timespec t;
    double start = now_ns();
    for (int i = 0; i < n; i++)
        reads += clock_gettime(CLOCK_MONOTONIC, &t) == 0;
    return (outcome){(now_ns() - start) / n, "ns", reads, n};
}

static char *map(size_t bytes, int advice) {
    char *p = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(p != MAP_FAILED && madvise(p, bytes, advice) == 0, "cannot map memory");
    return p;
}

static outcome copy(size_t bytes, int n) {
    char *from = memset(map(bytes, MADV_NORMAL), 1, bytes);
    char *to = memset(map(bytes, MADV_NORMAL), 2, bytes);
    long copies = 0;
    double start = now_ns();
    for (int i = 0; i < n; i++) {
        memcpy(to, from, bytes);
        __asm__ volatile("" : : "r"(to) : "memory"); /* keeps every copy */
        copies += to[bytes - 1];
    }
    return (outcome){bytes * (double)n / (now_ns() - start), "GB/s", copies, n};
}

static outcome fault(int advice) {
    long pages = 512 * MIB / (4 * KIB), touched = 0;
    volatile char *p = map(512 * MIB, advice);
    double start = now_ns();
    for (long i = 0; i < pages; i++)
        touched += p[i * 4 * KIB] = 1;
    return (outcome){(now_ns() - start) / pages, "ns/4KiB", touched, pages};
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: floor WORKLOAD");
    sched_getaffinity(0, sizeof allowed, &allowed);
    const char *name = argv[1];
    outcome r = !strcmp(name, "cache_line")        ? bounce(2000000, 0, 1, "ns/roundtrip")
                : !strcmp(name, "futex")           ? bounce(20000, 1, 1e3, "us/roundtrip")
                : !strcmp(name, "exchange")        ? exchange(100000000)
                : !strcmp(name, "rdtsc")           ? rdtsc(20000000)
                : !strcmp(name, "clock_gettime")   ? gettime(10000000)
                : !strcmp(name, "memcpy")          ? copy(256 * MIB, 16)
                : !strcmp(name, "memcpy_cached")   ? copy(128 * KIB, 65536)
                : !strcmp(name, "page_fault")      ? fault(MADV_NOHUGEPAGE)
                : !strcmp(name, "page_fault_huge") ? fault(MADV_HUGEPAGE)
                                                   : (outcome){0};
    require(r.unit != NULL, "unknown workload");
    struct utsname kernel;
    uname(&kernel);
    report("floor", kernel.release, name, threads, r);
}
