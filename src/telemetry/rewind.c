/* rewind.c: see rewind.h. */
#include "telemetry/rewind.h"

#include "platform/os.h"
#include "telemetry/batch.h"
#include "telemetry/clock.h"

enum {
    PER_STEP = 256
};

typedef struct rk__rewound {
    rk__seen_process seen;
    int64_t queue_gain; /* within the recording */
    bool is_new;        /* it was spawned there */
    bool has_run;
} rewound;

void rk__rewind_free(rk__rewind *rewind) {
    if (rewind->processes)
        rk__os_unmap(rewind->processes, rewind->capacity * sizeof(rewound));
    *rewind = (rk__rewind){0};
}

static bool make_room(rk__rewind *rewind) {
    if (rewind->count + PER_STEP <= rewind->capacity)
        return true;
    rk__rewind larger = *rewind;
    larger.capacity = 2 * rewind->capacity + PER_STEP;
    larger.processes = rk__os_map(larger.capacity * sizeof(rewound), 0);
    if (larger.processes && rewind->count > 0)
        memcpy(larger.processes, rewind->processes, rewind->count * sizeof(rewound));
    rk__rewind_free(rewind);
    if (larger.processes)
        *rewind = larger;
    return larger.processes != NULL;
}

void rk__rewind_take(rk__rewind *rewind, bool in_crash) {
    static rk__seen_process seen[PER_STEP];
    if (in_crash) /* another thread may have been in the middle of one */
        *rewind = (rk__rewind){0};
    rewind->taken = rk__clock_mark_now();
    uint64_t cursor = 0;
    for (size_t count = PER_STEP;
         rk__telemetry_setup.observe && count == PER_STEP && make_room(rewind);) {
        count = rk__telemetry_setup.observe(&cursor, in_crash, seen, PER_STEP);
        for (size_t i = 0; i < count; i++)
            rewind->processes[rewind->count++] = (rewound){seen[i]};
    }
}

/* Null if the snapshot lacks it. */
static rewound *find(const rk__rewind *rewind, uint64_t pid) {
    size_t low = 0;
    for (size_t high = rewind->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (rewind->processes[middle].seen.pid < pid)
            low = middle + 1;
        else
            high = middle;
    }
    return low < rewind->count && rewind->processes[low].seen.pid == pid ? &rewind->processes[low]
                                                                         : NULL;
}

void rk__rewind_undo(rk__rewind *rewind, const rk__chunk *chunk) {
    if (chunk->type != RK_CHUNK_EVENTS)
        return;
    const uint64_t *event = (const uint64_t *)(chunk + 1),
                   *end = event + chunk->size / sizeof *event;
    uint64_t taken = rk__stamp(rewind->taken.ticks, 0xff);
    for (; event < end; event += 1 + rk__field_counts[*event & 0xff]) {
        unsigned code = *event & 0xff;
        bool matters = code == RK_EVENT_signal_send || code == RK_EVENT_signal_receive ||
                       code == RK_EVENT_process_spawn || code == RK_EVENT_schedule_run;
        rewound *process =
            matters ? find(rewind, event[code == RK_EVENT_signal_send ? 2 : 1]) : NULL;
        if (!process)
            continue;
        process->is_new |= code == RK_EVENT_process_spawn;
        process->has_run |= code == RK_EVENT_schedule_run;
        if ((int64_t)(taken - *event) >= 0)
            process->queue_gain +=
                (code == RK_EVENT_signal_send) - (code == RK_EVENT_signal_receive);
    }
}

/* What `process` was at a time `ns` before the snapshot. False if it was not there yet. Its state
 * is known only if it has kept that since. */
static bool wind_back(const rewound *process, uint64_t ns, rk__seen_process *then) {
    *then = process->seen;
    int64_t queue = (int64_t)then->queue - process->queue_gain;
    then->queue = queue > 0 ? (uint64_t)queue : 0;
    if (process->has_run || then->age < ns)
        *then = (rk__seen_process){then->pid, then->label, RK_SEEN_UNKNOWN, .queue = then->queue};
    else
        then->age -= ns;
    return !process->is_new;
}

/* Sends each process as it was `ns` before the snapshot, with the stamp `ticks`. */
static rk_status send_processes(const rk__rewind *rewind, rk__sink *sink, uint64_t ticks,
                                uint64_t ns) {
    static rk__batch batch;
    rk_status status = RK_OK;
    for (size_t i = 0; i < rewind->count && status == RK_OK;) {
        for (batch.used = 0; i < rewind->count && batch.used + RK_SEEN_WORDS <= RK_BATCH_WORDS;
             i++) {
            rk__seen_process then = rewind->processes[i].seen;
            if (ns == 0 || wind_back(&rewind->processes[i], ns, &then))
                rk__batch_add_process(&batch, ticks, &then);
        }
        status = rk__batch_send(&batch, sink);
    }
    return status;
}

/* It has no beginning and no end, since it lacks the processes that ended within the recording. */
rk_status rk__rewind_send_start(const rk__rewind *rewind, rk__sink *sink,
                                const rk__clock_mark *first) {
    int64_t ns = rewind->taken.ns - first->ns;
    return ns > 0 ? send_processes(rewind, sink, first->ticks, (uint64_t)ns) : RK_OK;
}

static rk_status send_one(rk__sink *sink, uint64_t ticks, unsigned code, uint64_t field) {
    struct {
        rk__chunk chunk;
        uint64_t words[2];
    } whole = {.words = {rk__stamp(ticks, code), field}};
    rk__chunk_seal(&whole.chunk, RK_CHUNK_EVENTS, 0, sizeof whole.words);
    return rk__sink_send(sink, &whole.chunk);
}

rk_status rk__rewind_send_end(const rk__rewind *rewind, rk__sink *sink) {
    if (!rewind->processes)
        return RK_OK;
    uint64_t ticks = rewind->taken.ticks;
    rk_status status = send_one(sink, ticks, RK_EVENT_snapshot_begin, 0);
    if (status == RK_OK)
        status = send_processes(rewind, sink, ticks, 0);
    return status == RK_OK ? send_one(sink, ticks, RK_EVENT_snapshot_end, rewind->count) : status;
}
