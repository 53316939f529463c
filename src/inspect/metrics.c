/* metrics.c: see metrics.h. */
#include "inspect/metrics.h"

#include "inspect/snapshot.h"
#include "process/log/report.h"
#include "rookery/meter.h"
#include "rookery/telemetry.h"
#include "term/core/atom.h"

#include <stdlib.h>

#define NO_MEMORY "it has no memory left for its metrics"

/* Those who keep the meters on. */
static struct {
    RK_MUTEX(RK_RANK_METERING) mutex;
    size_t clients;
    bool were_on; /* before the first came */
} metering;

/* Relaxed: each of these is only a number. */
static void send_counters(rk__part_sink *sink) {
    rk__metrics_counters counters = {
        .crashes = atomic_load_explicit(&rk__incidents.crashes, memory_order_relaxed),
        .restarts = atomic_load_explicit(&rk__incidents.restarts, memory_order_relaxed),
        .give_ups = atomic_load_explicit(&rk__incidents.give_ups, memory_order_relaxed),
        .max_processes = rk__processes.table.limit,
        .max_atoms = atomic_load_explicit(&rk__atoms.limit, memory_order_relaxed)};
    sink->put(sink, RK_PART_COUNTERS, &counters, sizeof counters);
}

static bool send_meters(rk__part_sink *sink) {
    for (size_t room = 16384, length;; room = 2 * length) {
        char *text = malloc(room);
        if (!text)
            return false;
        if ((length = rk_meter_prometheus(text, room)) < room)
            sink->put(sink, RK_PART_METERS, text, length);
        free(text);
        if (length < room)
            return true;
    }
}

const char *rk__serve_metrics(rk__client *client, const void *request, size_t size) {
    (void)request, (void)size;
    rk__part_sink *sink = rk__client_sink(client);
    if (rk__snapshot_take(&(rk__snapshot_request){0}, sink) == RK_NO_MEMORY)
        return NO_MEMORY;
    send_counters(sink);
    return send_meters(sink) ? NULL : NO_MEMORY;
}

const char *rk__serve_metering(rk__client *client, const void *request, size_t size) {
    (void)request, (void)size;
    rk__mutex_lock(&metering.mutex);
    if (metering.clients++ == 0)
        metering.were_on = rk_telemetry_mask() & RK_TELEMETRY_METERS;
    rk_status status = metering.were_on ? RK_OK : rk_telemetry_enable(RK_TELEMETRY_METERS);
    rk__mutex_unlock(&metering.mutex);

    rk__part_sink *sink = rk__client_sink(client);
    if (status == RK_OK && sink->put(sink, RK_PART_METERING, NULL, 0))
        rk__client_wait(client, RK_NEVER);

    rk__mutex_lock(&metering.mutex);
    if (--metering.clients == 0 && !metering.were_on)
        rk_telemetry_disable(RK_TELEMETRY_METERS);
    rk__mutex_unlock(&metering.mutex);
    return status == RK_OK            ? NULL
           : status == RK_UNSUPPORTED ? "it has the bare library, which has no meters"
                                      : "it cannot turn its meters on";
}
