/* meter_text.c: meters as text, for people and for Prometheus. */
#include "platform/float_mode.h"
#include "platform/os.h"
#include "telemetry/labels.h"
#include "telemetry/meters.h"
#include "util/utf8.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Like snprintf's buffer, but it can be added to. */
typedef struct {
    char *buffer;
    size_t size, length;
    locale_t plain, callers;
} meter_text;

/* Numbers must have a point, whatever locale the program is in. */
static meter_text begin(char *buffer, size_t size) {
    if (size > 0)
        *buffer = '\0';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return (meter_text){buffer, size, 0, plain, uselocale(plain)};
}

static size_t end(const meter_text *text) {
    uselocale(text->callers);
    if (text->plain)
        freelocale(text->plain);
    return text->length;
}

RK_PRINTF(2, 3) static void add(meter_text *text, const char *format, ...) {
    size_t room = text->length < text->size ? text->size - text->length : 0;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(room ? text->buffer + text->length : NULL, room, format, arguments);
    va_end(arguments);
    text->length += length > 0 ? (size_t)length : 0;
}

size_t rk_meter_format(char *buffer, size_t size, rk_meter *meter) {
    RK_DEFAULT_FLOAT_MODE();
    meter_text text = begin(buffer, size);
    rk_meter_reading r = rk_meter_read(meter);
    if (meter)
        add(&text,
            "%s count=%" PRIu64 " sum=%.15g mean=%.15g deviation=%.6g min=%.15g p50=%.15g "
            "p90=%.15g p99=%.15g max=%.15g",
            meter->name, r.count, r.sum, r.mean, sqrt(r.variance), r.min,
            rk_meter_percentile(meter, 50), rk_meter_percentile(meter, 90),
            rk_meter_percentile(meter, 99), r.max);
    return end(&text);
}

double rk__prometheus_name(const char *name, char exported[RK_METER_NAME_MAX + 16]) {
    static const struct {
        char suffix[4];
        double seconds;
    } units[] = {{"_ns", 1e-9}, {"_us", 1e-6}, {"_ms", 1e-3}};
    size_t length = strlen(name);
    memcpy(exported, name, length + 1);
    for (size_t i = 0; i < RK_COUNT_OF(units) && length > 3; i++) {
        if (strcmp(name + length - 3, units[i].suffix) == 0) {
            memcpy(exported + length - 3, "_seconds", sizeof "_seconds");
            return units[i].seconds;
        }
    }
    return 1;
}

/* Prometheus refuses a whole page for one byte that is not UTF-8, so each becomes U+FFFD. */
static void add_help(meter_text *text, const char *name, const char *help) {
    add(text, "# HELP %s ", name);
    const char *at = *help ? help : name;
    for (const char *stop = at + strlen(at); at < stop;) {
        uint32_t character;
        size_t length = rk__utf8_decode((const uint8_t *)at, (size_t)(stop - at), &character);
        if (length == 0)
            add(text, "\xEF\xBF\xBD");
        else if (character == '\\' || character == '\n')
            add(text, "\\%c", character == '\n' ? 'n' : *at);
        else
            add(text, "%.*s", (int)length, at);
        at += rk__max(length, 1);
    }
    add(text, "\n");
}

static void add_summary(meter_text *text, rk_meter *meter) {
    static const double percents[] = {0, 50, 90, 99, 99.9, 100};
    char name[RK_METER_NAME_MAX + 16];
    double factor = rk__prometheus_name(meter->name, name);
    rk_meter_reading reading = rk_meter_read(meter);
    int64_t now = rk__os_coarse_now();
    add_help(text, name, rk__label_text(meter->help)->bytes);
    add(text, "# TYPE %s summary\n", name);
    for (size_t i = 0; i < RK_COUNT_OF(percents); i++) {
        add(text, "%s{quantile=\"%g\"} ", name, percents[i] / 100);
        double value = rk__meter_recent_percentile(meter, percents[i], now);
        if (isnan(value))
            add(text, "NaN\n");
        else
            add(text, "%.15g\n", factor * value);
    }
    add(text, "%s_sum %.15g\n%s_count %" PRIu64 "\n", name, factor * reading.sum, name,
        reading.count);
}

size_t rk_meter_prometheus(char *buffer, size_t size) {
    RK_DEFAULT_FLOAT_MODE();
    meter_text text = begin(buffer, size);
    rk_meter *meter;
    for (size_t i = 0; (meter = rk__meter_at(i)); i++)
        add_summary(&text, meter);
    return end(&text);
}
