/* setting.c: a value is a word from a list, or a whole number and a unit. */
#include "util/setting.h"

#include "platform/os.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool ignoring;

void rk__ignore_variables(bool ignore) {
    ignoring = ignore;
}

const char *rk__variable(const char *name) {
    const char *value = ignoring ? NULL : rk__os_variable(name);
    return value && *value ? value : NULL;
}

uint64_t rk__place_in(const char *words, const char *text) {
    for (uint64_t place = 1; *words; place++) {
        size_t length = strcspn(words, ",");
        if (strlen(text) == length && strncasecmp(words, text, length) == 0)
            return place;
        words += length + strspn(words + length, ", ");
    }
    return 0;
}

/* Returns what follows the number, or null if there is none that fits. */
static const char *read_number(const char *text, uint64_t *number) {
    char *unit;
    errno = 0;
    *number = strtoull(text, &unit, 10);
    return isdigit((unsigned char)*text) && errno == 0 ? unit : NULL;
}

bool rk__setting_count(const char *text, uint64_t *count) {
    const char *unit = read_number(text, count);
    return unit && !*unit;
}

bool rk__setting_bytes(const char *text, uint64_t *bytes) {
    const char *unit = read_number(text, bytes);
    if (!unit || !*unit || strcasecmp(unit, "b") == 0)
        return unit != NULL;
    uint64_t place = rk__place_in("k, m, g, kb, mb, gb, kib, mib, gib", unit);
    return place && !__builtin_mul_overflow(*bytes, 1024U << 10 * ((place - 1) % 3), bytes);
}

bool rk__setting_duration(const char *text, uint64_t *ns) {
    static const uint64_t lengths[] = {1000, 1000000, 1000000000, 60000000000};
    if (strcasecmp(text, "infinity") == 0) {
        *ns = RK_NEVER;
        return true;
    }
    const char *unit = read_number(text, ns);
    uint64_t place = unit ? rk__place_in("us, ms, s, min", unit) : 0;
    return place && !__builtin_mul_overflow(*ns, lengths[place - 1], ns) && *ns <= RK_NEVER;
}

bool rk__setting_switch(const char *text, uint64_t *on) {
    uint64_t place = rk__place_in("1, 0, true, false, on, off, yes, no", text);
    *on = place % 2;
    return place != 0;
}
