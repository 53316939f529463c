/* text.c: quantities in words, and strings that are safe to show. */
#include "text.h"

#include "log/nodes.h"
#include "support.h"
#include "util/utf8.h"

#include <math.h>
#include <stdio.h>
#include <wchar.h>

static shown in_units(double value, double step, const char *const *units, size_t count) {
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < count; unit++)
        value /= step;
    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    shown result;
    (void)snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

shown show_duration(double ns) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return in_units(ns, 1000, units, RK_COUNT_OF(units));
}

shown show_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    return in_units(bytes, 1024, units, RK_COUNT_OF(units));
}

shown show_count(uint64_t n) {
    char digits[20];
    size_t count = (size_t)(write_decimal(digits, n) - digits);
    shown result = {0};
    char *at = result.text;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return result;
}

shown show_share(double a, double whole) {
    shown result;
    (void)snprintf(result.text, sizeof result.text, "%.0f%%", whole > 0 ? 100 * a / whole : 0);
    return result;
}

shown show_pid(log_pid pid) {
    shown result;
    *write_pid(result.text, pid) = '\0';
    return result;
}

char *write_decimal(char *at, uint64_t n) {
    char *end = at + 1;
    for (uint64_t rest = n; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit != at; n /= 10)
        *--digit = (char)('0' + n % 10);
    return end;
}

char *write_pid(char *at, log_pid pid) {
    if (pid == 0) {
        *at++ = '-';
        return at;
    }
    *at++ = '<';
    if (pid_node(pid) & FOREIGN_NODE)
        *at++ = 'n';
    at = write_decimal(at, pe_of_node(pid_node(pid)));
    *at++ = '.';
    at = write_decimal(at, (pid >> GENERATION_BITS) % (1U << SLOT_BITS));
    *at++ = '.';
    at = write_decimal(at, pid % (1U << GENERATION_BITS));
    *at++ = '>';
    return at;
}

char *text_clean(const char *bytes, size_t size, bool printable) {
    char *clean = allocate(4 * size + 1), *at = clean;
    for (size_t i = 0; i < size;) {
        uint32_t code = 0;
        size_t length = rk__utf8_decode((const uint8_t *)bytes + i, size - i, &code);
        bool steers_terminal = rk__is_control(code) || rk__disturbs_layout(code);
        if (length == 0 || code == 0 || (printable && steers_terminal)) {
            at += sprintf(at, "\\x%02x", (uint8_t)bytes[i++]);
        } else {
            at = mempcpy(at, bytes + i, length);
            i += length;
        }
    }
    return clean;
}

/* Walks as much of `text` as fits in `limit` columns. Returns the bytes, and stores the columns. */
static size_t measure(const char *text, size_t limit, size_t *columns) {
    size_t size = strlen(text), at = 0;
    for (*columns = 0; at < size;) {
        uint32_t code = 0;
        size_t length = rk__max(rk__utf8_decode((const uint8_t *)text + at, size - at, &code), 1);
        int known = wcwidth((wchar_t)code);
        size_t width = known < 0 ? 1 : (size_t)known;
        if (width > limit - *columns)
            break;
        *columns += width;
        at += length;
    }
    return at;
}

size_t text_width(const char *text) {
    size_t columns;
    measure(text, SIZE_MAX, &columns);
    return columns;
}

size_t text_fit(const char *text, size_t columns) {
    size_t used;
    return measure(text, columns, &used);
}
