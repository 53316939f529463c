/* exceptions.c: finding the C++ runtime, without depending on one. */
#include "platform/exceptions.h"

#define IF_PRESENT __attribute__((weak, visibility("default")))
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the ABI's names */
IF_PRESENT rk__exceptions *__cxa_get_globals(void);
IF_PRESENT void __cxa_end_catch(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

rk__exceptions *rk__thread_exceptions(rk__exceptions *none) {
    return __cxa_get_globals ? __cxa_get_globals() : none;
}

bool rk__end_catch(void) {
    if (!__cxa_end_catch)
        return false;
    __cxa_end_catch();
    return true;
}
