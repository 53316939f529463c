/* bare.c: all that the `bare` variety has of telemetry, besides labels. It keeps the ABI whole. */
#include "rookery/meter.h"
#include "telemetry/control.h"
#include "telemetry/emit.h"
#include "util/setting.h"

#include <stdlib.h>
#include <string.h>

#if RK_BARE

rk__telemetry_host rk__telemetry_setup;

#pragma GCC diagnostic ignored "-Wunused-parameter"

rk_status rk__telemetry_start(const rk_telemetry_options *options, char *error, size_t error_size) {
    static const char warning[] = "telemetry: the bare library cannot record ROOKERY_TELEMETRY";
    const char *mask = rk__variable("ROOKERY_TELEMETRY");
    if (mask && strcmp(mask, "0") != 0 && rk__telemetry_setup.warn)
        rk__telemetry_setup.warn(warning);
    return RK_OK;
}

void rk__telemetry_stop(void) {}
void rk__telemetry_leave_thread(void) {}
void rk__telemetry_crash(void) {}
void rk__telemetry_sample_with(rk__running_fn *sample) {}
void rk__telemetry_close_logs(void) {}
void rk__telemetry_align(int64_t offset_ns) {}
void rk_telemetry_disable(uint32_t mask) {}
void rk_meter_add(rk_meter *meter, double value) {}
void rk_meter_emit(rk_meter *meter) {}

const char *rk__telemetry_add_reader(int fd) {
    return "it uses the bare library, which has no telemetry";
}

bool rk__telemetry_is_logging(void) {
    return false;
}

uint32_t rk_telemetry_mask(void) {
    return 0;
}

rk_status rk_telemetry_enable(uint32_t mask) {
    return RK_UNSUPPORTED;
}

rk_status rk_telemetry_flush(void) {
    return RK_UNSUPPORTED;
}

uint64_t rk_telemetry_lost(void) {
    return 0;
}

rk_status rk_telemetry_snapshot(const char *path) {
    return RK_UNSUPPORTED;
}

rk_status rk_meter_define(const char *name, const char *help, rk_meter **meter) {
    *meter = NULL;
    return RK_OK;
}

rk_meter *rk_meter_find(const char *name) {
    return NULL;
}

rk_meter_reading rk_meter_read(rk_meter *meter) {
    return (rk_meter_reading){0};
}

double rk_meter_percentile(rk_meter *meter, double percent) {
    return 0;
}

size_t rk_meter_format(char *buffer, size_t size, rk_meter *meter) {
    return rk_meter_prometheus(buffer, size);
}

size_t rk_meter_prometheus(char *buffer, size_t size) {
    if (size > 0)
        *buffer = '\0';
    return 0;
}

#endif
