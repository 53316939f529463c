/* fault.c: fault.h for Linux. */
#include "platform/fault.h"

#include "platform/os.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

static struct {
    int number;
    const char *name;
    struct sigaction before;
} faults[] = {{.number = SIGSEGV, .name = "SIGSEGV"},
              {.number = SIGBUS, .name = "SIGBUS"},
              {.number = SIGILL, .name = "SIGILL"},
              {.number = SIGFPE, .name = "SIGFPE"},
              {.number = SIGABRT, .name = "SIGABRT"}};

static rk__fault_reporter *reporter;
static _Atomic unsigned reporting; /* relaxed: what matters is that a thread sees its own count */

static void on_fault(int number, siginfo_t *info, void *context) {
    int saved = errno;
    size_t i = 0;
    while (faults[i].number != number)
        i++;
    bool from_hardware = info->si_code > 0;
    atomic_fetch_add_explicit(&reporting, 1, memory_order_relaxed);
    reporter(faults[i].name, from_hardware ? info->si_addr : NULL);
    atomic_fetch_sub_explicit(&reporting, 1, memory_order_relaxed);

    const struct sigaction *before = &faults[i].before;
    if (before->sa_handler == SIG_DFL || before->sa_handler == SIG_IGN ||
        ((unsigned)before->sa_flags & SA_RESETHAND)) {
        /* A fault happens again when we return; a signal that was sent has to be sent again. */
        sigaction(number, before, NULL);
        if (!from_hardware)
            (void)raise(number);
    } else if (before->sa_flags & SA_SIGINFO) {
        before->sa_sigaction(number, info, context);
    } else {
        before->sa_handler(number);
    }
    errno = saved;
}

bool rk__is_reporting_fault(void) {
    return atomic_load_explicit(&reporting, memory_order_relaxed) > 0;
}

static bool is_ours(int number) {
    struct sigaction now;
    return sigaction(number, NULL, &now) == 0 && now.sa_sigaction == on_fault;
}

void rk__faults_catch(rk__fault_reporter *report) {
    reporter = report;
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < RK_COUNT_OF(faults); i++)
        if (!is_ours(faults[i].number))
            sigaction(faults[i].number, &action, &faults[i].before);
}

void rk__faults_release(void) {
    for (size_t i = 0; i < RK_COUNT_OF(faults); i++)
        if (is_ours(faults[i].number))
            sigaction(faults[i].number, &faults[i].before, NULL);
}

void *rk__fault_stack_open(void) {
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return NULL;
    stack = (stack_t){.ss_sp = rk__os_map_stacks(1, RK_FAULT_STACK, rk__os_page_size(), false),
                      .ss_size = RK_FAULT_STACK};
    if (stack.ss_sp)
        sigaltstack(&stack, NULL);
    return stack.ss_sp;
}

void rk__fault_stack_close(void *stack) {
    if (!stack)
        return;
    rk__fault_stack_take_back();
    rk__os_unmap(stack, RK_FAULT_STACK);
}

bool rk__fault_stack_lend(void *stack) {
    stack_t now;
    return sigaltstack(NULL, &now) == 0 && now.ss_flags & SS_DISABLE &&
           sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = RK_FAULT_STACK}, NULL) == 0;
}

void rk__fault_stack_take_back(void) {
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}
