/* child.c: child.h for Linux, on clone and process descriptors.
 *
 * posix_spawn will not do. It gives no descriptor, and by the time that one is asked for, a host
 * that reaps every child may have taken a quick one's status. With musl it cannot close what is
 * open.
 */
#include "platform/child.h"

#include "platform/fiber.h"
#include "platform/os.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* From the kernel's headers, which may be older than the kernel. Each is the same on every CPU. */
enum {
    CALL_PIDFD_SEND_SIGNAL = 424,
    CALL_CLOSE_RANGE = 436,
    WITH_PIDFD = 0x1000,
    BY_PIDFD = 3,
    INFO_HAS_EXIT = 8,
    KERNEL_SIGNALS = 64
};

typedef struct {
    uint64_t mask, control_group;
    uint32_t ids[11];
    int32_t wait_status;
} pidfd_info;

#define GET_PIDFD_INFO _IOWR(0xFF, 11, pidfd_info)

/* ThreadSanitizer intercepts `clone` and takes it for a fork, which one that shares memory is not.
 */
#ifdef __GLIBC__
int clone_directly(int (*fn)(void *), void *stack, int flags, void *arg, ...) __asm__("__clone");
#else
#define clone_directly clone
#endif

enum {
    CHILD_STACK = 16 << 10
};

typedef struct {
    const rk__os_command *command;
    long descriptor_limit;
    int *thread_errno; /* the child shares its parent's */
    int error;
} launch;

int rk__os_pipe(int ends[2]) {
    return pipe2(ends, O_CLOEXEC);
}

int rk__os_open_folder(const char *path) {
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || faccessat(fd, ".", X_OK, AT_EACCESS) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

/* Until it executes its program, the child runs in our memory while the thread that started it is
 * suspended. So it makes only bare system calls, which no library or sanitizer keeps a record of.
 */

static RK_UNWATCHED bool arrange_descriptors(const launch *plan) {
    const rk__os_command *command = plan->command;
    if (command->folder != AT_FDCWD && syscall(SYS_fchdir, command->folder) != 0)
        return false;
    long sources[3];
    for (int i = 0; i < 3; i++) { /* first out of the way of the three that are to be replaced */
        sources[i] = command->streams[i];
        if (sources[i] >= 0 && sources[i] < 3 &&
            (sources[i] = syscall(SYS_fcntl, sources[i], F_DUPFD, 3)) < 0)
            return false;
    }
    for (int i = 0; i < 3; i++)
        if (sources[i] >= 0 && syscall(SYS_dup3, sources[i], i, 0) < 0)
            return false;
    if (syscall(CALL_CLOSE_RANGE, 3, ~0U, 0) != 0) /* it came with Linux 5.9 */
        for (long fd = 3; fd < plan->descriptor_limit; fd++)
            syscall(SYS_close, fd);
    return true;
}

/* Every signal is blocked on entry, so that no handler of ours can run here. */
static RK_UNWATCHED int become_program(void *argument) {
    static const uint64_t zeros[4]; /* as an action, the default; as a mask, no signal */
    launch *plan = argument;
    const rk__os_command *command = plan->command;
    for (int number = 1; number <= KERNEL_SIGNALS; number++)
        syscall(SYS_rt_sigaction, number, zeros, NULL, sizeof *zeros);
    if ((!command->own_group || syscall(SYS_setpgid, 0, 0) == 0) && arrange_descriptors(plan) &&
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeros, NULL, sizeof *zeros) == 0)
        syscall(SYS_execve, command->path, command->arguments, command->environment);
    plan->error = *plan->thread_errno;
    return 127;
}

int rk__os_child_start(const rk__os_command *command, rk__os_child *child) {
    _Alignas(16) char stack[CHILD_STACK];
    launch plan = {command, sysconf(_SC_OPEN_MAX), &errno, 0};
    uint64_t all = UINT64_MAX, before = 0;
    *child = (rk__os_child){.fd = -1, .own_group = command->own_group};
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    child->pid = clone_directly(become_program, stack + sizeof stack,
                                CLONE_VM | CLONE_VFORK | WITH_PIDFD | SIGCHLD, &plan, &child->fd,
                                NULL, NULL);
    int error = child->pid < 0 ? errno : plan.error;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    if (child->pid > 0 &&
        child->fd < 0) { /* a kernel that has no such descriptors ignores the flag */
        kill(child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
        return ENOSYS;
    }
    if (error && child->pid > 0)
        rk__os_child_finish(child);
    if (error)
        child->fd = -1;
    return error;
}

static bool signal_child_alone(const rk__os_child *child, int number) {
    return syscall(CALL_PIDFD_SEND_SIGNAL, child->fd, number, NULL, 0) == 0;
}

/* Until the child is reaped, no other group can have its number. A child that has moved to another
 * group is signalled by itself. */
bool rk__os_child_signal(const rk__os_child *child, int number) {
    bool in_group = child->own_group && getpgid(child->pid) == child->pid;
    if (child->own_group)
        kill(-child->pid, number);
    return signal_child_alone(child, in_group ? 0 : number);
}

/* For a child that the host has reaped, by waiting for any child or by ignoring SIGCHLD. Since
 * Linux 6.15 its descriptor keeps its status, from a moment after that. */
static rk__os_child_end end_of_reaped(const rk__os_child *child) {
    for (;; rk__os_yield()) {
        pidfd_info info = {.mask = INFO_HAS_EXIT};
        if (syscall(SYS_ioctl, child->fd, GET_PIDFD_INFO, &info) != 0)
            return (rk__os_child_end){RK_CHILD_END_UNKNOWN, 0};
        if (!(info.mask & INFO_HAS_EXIT))
            continue;
        if (WIFEXITED(info.wait_status))
            return (rk__os_child_end){RK_CHILD_END_EXIT, WEXITSTATUS(info.wait_status)};
        return (rk__os_child_end){RK_CHILD_END_SIGNAL, WTERMSIG(info.wait_status)};
    }
}

rk__os_child_end rk__os_child_finish(const rk__os_child *child) {
    /* One that has changed its user cannot be killed, and might never exit. */
    int flags = WEXITED | (rk__os_child_signal(child, SIGKILL) ? 0 : WNOHANG), result;
    siginfo_t info = {0};
    while ((result = waitid((idtype_t)BY_PIDFD, (id_t)child->fd, &info, flags)) != 0 &&
           errno == EINTR) {
    }
    rk__os_child_end end = {RK_CHILD_END_UNKNOWN, 0};
    if (result != 0 && errno == ECHILD)
        end = end_of_reaped(child);
    else if (result == 0 && info.si_pid != 0)
        end = (rk__os_child_end){
            info.si_code == CLD_EXITED ? RK_CHILD_END_EXIT : RK_CHILD_END_SIGNAL, info.si_status};
    close(child->fd);
    return end;
}
