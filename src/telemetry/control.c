/* control.c: the control mask and the life cycle. The log writer is not wired in yet. */
#include "telemetry/control.h"

#include "telemetry/emit.h"

_Atomic uint8_t rk__telemetry_mask;
rk__telemetry_host rk__telemetry_setup;

rk_status rk__telemetry_start(const rk_telemetry_options *options, bool use_environment,
                              char *error, size_t error_size) {
    (void)options, (void)use_environment, (void)error, (void)error_size;
    return RK_OK;
}

void rk__telemetry_stop(void) {}
void rk__telemetry_leave_thread(void) {}
void rk__telemetry_crash(void) {}

void rk__emit(unsigned code, ...) {
    (void)code;
}

uint64_t rk__intern(const char *text) {
    return text != NULL;
}

void rk__meter_sample(enum rk__meter_id id, uint64_t value) {
    (void)id, (void)value;
}
