/* failure.c: passes a failure up to the floor that can end a process. */
#include "sched/failure.h"

#include "platform/output.h"
#include "sched/worker.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Only threads that run no process use this, so it cannot be read across a switch. */
static __thread void (*catcher)(const char *kind, const char *text);

void rk__catch_failures(void (*handler)(const char *kind, const char *text)) {
    catcher = handler;
}

static RK_NORETURN void fail(const char *kind, rk_term value, const char *text, bool bare) {
    rk__task *task = rk__running_task();
    if (task)
        rk__sched.options.hooks.fail(task, kind, value, text, bare);
    if (catcher)
        catcher(kind, text);
    char line[640];
    (void)snprintf(line, sizeof line, "rookery: %.64s outside any process: %.512s\n", kind, text);
    rk__last_words(line);
    abort();
}

/* A macro, since it reads the arguments of the function that it is in. */
#define FORMAT(text, format)                                                                       \
    char text[501];                                                                                \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    (void)vsnprintf(text, sizeof(text), format, arguments);                                        \
    va_end(arguments)

void rk__fail(const char *kind, const char *format, ...) {
    FORMAT(text, format);
    fail(kind, RK_NONE, text, false);
}

void rk__fail_with(const char *kind, rk_term value, const char *where) {
    fail(kind, value, where, false);
}

void rk__fail_bare(const char *kind, const char *format, ...) {
    FORMAT(text, format);
    fail(kind, RK_NONE, text, true);
}
