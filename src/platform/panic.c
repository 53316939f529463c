/* panic.c: the end of the OS process, when an invariant is broken. */
#include "platform/compiler.h"

#include <stdio.h>
#include <stdlib.h>

void rk__panic(const char *file, int line, const char *what) {
    (void)fprintf(stderr, "rookery: broken invariant at %s:%d: %s\n", file, line, what);
    abort(); /* the fault handler names the process and flushes telemetry */
}
