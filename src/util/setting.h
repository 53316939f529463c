/* setting.h: the values of `ROOKERY_*` variables, which every part reads in the same way. */
#ifndef RK_UTIL_SETTING_H
#define RK_UTIL_SETTING_H

#include "rookery/base.h"

/* Set as a runtime starts, before it has threads. */
void rk__ignore_variables(bool ignore);

/* Null if the variable is unset or empty, variables are ignored, or the program is set-user-ID. */
RK_API const char *rk__variable(const char *name);

/* The place of `text`, in any case, in a list such as "on, off", from 1; or zero. */
uint64_t rk__place_in(const char *words, const char *text);

/* Each returns whether `text` is of its form: "12"; "64K"; "250ms" or "infinity", which gives
 * RK_NEVER; "1", "off" and the like. */
RK_API bool rk__setting_count(const char *text, uint64_t *count);
bool rk__setting_bytes(const char *text, uint64_t *bytes);
RK_API bool rk__setting_duration(const char *text, uint64_t *ns);
RK_API bool rk__setting_switch(const char *text, uint64_t *on);

#endif
