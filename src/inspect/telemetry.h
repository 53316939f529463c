/* telemetry.h: the snapshots and samples of telemetry. These are the hooks of telemetry/control.h.
 */
#ifndef RK_INSPECT_TELEMETRY_H
#define RK_INSPECT_TELEMETRY_H

#include "telemetry/control.h"

size_t rk__observe_for_telemetry(uint64_t *cursor, bool in_crash, rk__seen_process *seen,
                                 size_t most);
rk__running_fn rk__sample_for_telemetry;

#endif
