/* stretches.c: logging a long stretch with its backtrace.
 *
 * Taking one may need a few ticks of the kernel's clock, which the watchdog cannot spare. So
 * stretches are queued for an errand, which takes all their backtraces together.
 */
#include "inspect/errands.h"
#include "inspect/reports.h"
#include "platform/backtrace.h"
#include "platform/capture.h"
#include "platform/lock.h"
#include "process/label.h"
#include "process/log/log.h"
#include "process/log/log_queue.h"
#include "telemetry/emit.h"

#include <stdio.h>

enum {
    LOGGED_FRAMES = 32
};

typedef struct {
    rk_term pid;
    int64_t ns, time;
    char name[RK_LABEL_SIZE]; /* the process may have ended by the time that it is logged */
} stretch;

static struct {
    RK_MUTEX(RK_RANK_STRETCH_LOG) mutex;
    rk__vector queue;
} stretches;

static void log_stretch(const stretch *found, const rk__trace *trace) {
    char message[80], detail[4096];
    void *frames[LOGGED_FRAMES];
    size_t depth = trace ? rk__min(trace->depth, LOGGED_FRAMES) : 0;
    for (size_t i = 0; i < depth; i++)
        frames[i] = (void *)trace->frames[i];
    rk__backtrace_text(frames, rk__backtrace_hide_runtime(frames, depth), detail, sizeof detail);
    (void)snprintf(message, sizeof message, "long stretch: %lld ms without reaching a yield point",
                   (long long)(found->ns / 1000000));
    rk__log_queue_add(&(rk_log_entry){RK_LOG_WARNING, found->time, found->pid, found->name, message,
                                      RK_NONE, .detail = detail});
}

static void log_batch(const stretch *batch, size_t count, rk__unwind_cache *cache) {
    rk__observation seen[RK_MOST_CAPTURES];
    rk__trace traces[RK_MOST_CAPTURES];
    size_t running = 0;
    for (size_t i = 0; cache && i < count; i++)
        running += rk__observe_process(batch[i].pid, &seen[running]) && seen[running].thread.since;
    rk__observe_threads(seen, traces, running, cache, rk__os_now() + RK_NS_PER_SECOND);
    for (size_t i = 0, next = 0; i < count; i++) {
        bool is_traced = next < running && seen[next].row.pid == batch[i].pid.bits;
        log_stretch(&batch[i], is_traced ? &traces[next++] : NULL);
    }
}

static void log_all_queued(void *unused, size_t size) {
    (void)unused, (void)size;
    rk__mutex_lock(&stretches.mutex);
    rk__vector taken = stretches.queue;
    stretches.queue = (rk__vector){0};
    rk__mutex_unlock(&stretches.mutex);
    rk__unwind_cache *cache = rk__unwind_cache_new();
    size_t count = taken.used / sizeof(stretch);
    for (size_t done = 0; done < count; done += RK_MOST_CAPTURES)
        log_batch((const stretch *)taken.items + done, rk__min(count - done, RK_MOST_CAPTURES),
                  cache);
    rk__unwind_cache_free(cache);
    rk__vector_free(&taken);
}

void rk__report_long_stretch(uint64_t id, int64_t ns) {
    rk__note_label(rk__term(id), RK_KIND_runtime);
    RK_EMIT(runtime_long_stretch, id, ns);
    if (!rk__log_admits(RK_LOG_WARNING))
        return;
    stretch found = {rk__term(id), ns, rk__os_wall_clock()};
    rk__describe(found.pid, true, found.name);
    rk__mutex_lock(&stretches.mutex);
    bool has_errand = stretches.queue.used > 0 || rk__errand_add(log_all_queued, NULL, 0);
    stretch *queued = has_errand ? rk__vector_push(&stretches.queue, sizeof *queued) : NULL;
    if (queued)
        *queued = found;
    rk__mutex_unlock(&stretches.mutex);
    if (!queued)
        log_stretch(&found, NULL);
}
