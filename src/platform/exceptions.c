/* exceptions.c: finding the C++ runtime, without depending on one. */
#include "platform/exceptions.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the ABI's name */
extern rk__exceptions *__cxa_get_globals(void) __attribute__((weak, visibility("default")));

rk__exceptions *rk__thread_exceptions(rk__exceptions *none) {
    return __cxa_get_globals ? __cxa_get_globals() : none;
}
