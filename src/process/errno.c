/* errno.c: `errno` for files that keep the C library's definition of it. */
#include "rookery/process.h"

int rk_errno(void) {
    return errno;
}

void rk_set_errno(int value) {
    errno = value;
}
