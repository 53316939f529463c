/* panic.c: the end of the OS process, when an invariant is broken. */
#include "platform/output.h"

#include <stdio.h>
#include <stdlib.h>

void rk__panic(const char *file, int line, const char *what) {
    char text[512];
    (void)snprintf(text, sizeof text, "rookery: broken invariant at %.128s:%d: %.320s\n", file,
                   line, what);
    rk__last_words(text);
    abort(); /* the fault handler names the process and flushes telemetry */
}
