/* metrics.h: what `rookery metrics` asks of a PE. The struct here is the protocol's. */
#ifndef RK_INSPECT_METRICS_H
#define RK_INSPECT_METRICS_H

#include "inspect/inspector.h"

enum {
    RK_REQUEST_METRICS = 40, /* its answer has RK_PART_TOTALS and the next two */
    RK_PART_COUNTERS = 41,
    RK_PART_METERS = 42, /* the text of rk_meter_prometheus */

    /* Keeps the runtime's own meters on until the client closes its side. */
    RK_REQUEST_METERING = 43,
    RK_PART_METERING = 44 /* empty: they are on */
};

typedef struct {
    uint64_t crashes, restarts, give_ups;
    uint64_t max_processes, max_atoms;
} rk__metrics_counters;

rk__request_handler rk__serve_metrics, rk__serve_metering;

#endif
