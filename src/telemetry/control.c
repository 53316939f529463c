/* control.c: the mask, the life cycle, and the thread that keeps logs fresh.
 *
 * Nothing is opened or started until a kind is on or a tether is asked for. The control lock covers
 * everything here, and is taken before the writer's.
 */
#include "telemetry/control.h"

#include "platform/core_wait.h"
#include "platform/lock.h"
#include "platform/os.h"
#include "platform/output.h"
#include "platform/poll.h"
#include "telemetry/buffers.h"
#include "telemetry/clock.h"
#include "telemetry/emit.h"
#include "telemetry/file.h"
#include "telemetry/meters.h"
#include "telemetry/recorder.h"
#include "telemetry/samples.h"
#include "telemetry/settings.h"
#include "telemetry/snapshot.h"
#include "telemetry/tether.h"
#include "telemetry/trigger.h"
#include "telemetry/warn.h"
#include "telemetry/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

rk__telemetry_host rk__telemetry_setup;

enum {
    TICK_NS = 100000000,
    TICKER_STACK = 1 << 20, /* the user's plinth runs on it */
    TICKS_PER_SECOND = 10,
};

_Atomic uint8_t rk__telemetry_mask;

static RK_MUTEX(RK_RANK_TELEMETRY_CONTROL) control_lock;

/* The OS process that has outputs open, so that a forked child leaves them alone; or zero.
 * Stored with release once the clock is set; readers acquire. */
static _Atomic pid_t owner;

static struct {
    bool running;
    rk__telemetry_settings settings;
    uint32_t own_mask; /* the program's, as against the live readers' */
    rk__log_file file;
    rk__sink sinks[2]; /* the file or the recorder, and the user's plinth */
    size_t sink_count;
    rk__running_fn *sample;

    struct {
        rk__os_thread thread;
        int wake_event;
    } ticker;
} control;

uint32_t rk_telemetry_mask(void) {
    return atomic_load_explicit(&rk__telemetry_mask, memory_order_relaxed);
}

bool rk__telemetry_is_logging(void) {
    return atomic_load_explicit(&owner, memory_order_acquire) != 0;
}

static void run_round(uint32_t flags, bool forced) {
    rk__writer_lock();
    (void)rk__writer_round(flags, forced);
    rk__writer_unlock();
}

/* A write may fail under any lock of the runtime's, where the log cannot be used. So the failure is
 * kept in the sink, and reported from here. */
static void report_failure(rk__sink *sink) {
    rk__writer_lock();
    rk_status failure = sink->failure;
    errno = sink->failure_errno;
    rk__writer_unlock();
    if (failure != RK_OK && !sink->reported)
        rk__telemetry_warn(
            "cannot write %s: %s; the program goes on, and counts the events it loses", sink->name,
            rk__plinth_problem(failure));
    sink->reported = failure != RK_OK;
}

static void store_mask(uint32_t mask) {
    /* Emitters do not acquire this. What they need besides it is the clock, which was set when the
     * runtime started, and their buffer, which they get under a lock. */
    atomic_store_explicit(&rk__telemetry_mask, (uint8_t)mask, memory_order_relaxed);
}

typedef struct {
    rk__sink *sinks[RK_COUNT_OF(control.sinks) + RK_TETHER_READERS];
    size_t count;
} sink_list;

static sink_list all_sinks(void) {
    sink_list all;
    all.count = rk__tether_sinks(all.sinks);
    for (size_t i = 0; i < control.sink_count; i++)
        all.sinks[all.count++] = &control.sinks[i];
    return all;
}

/* Whether the events of the kinds in `mask` would build on something that those in `old` have not
 * told: the names of processes, which there are, their states or their mailboxes. */
static bool needs_snapshot(uint32_t old, uint32_t mask) {
    return (!(old & RK_KINDS_WITH_NAMES) && (mask & RK_KINDS_WITH_NAMES)) ||
           (mask & ~old & (RK_KIND_process | RK_KIND_schedule | RK_KIND_signal));
}

/* Live readers choose the kinds, except that they take none away from the program's own log. */
static void update_mask(void) {
    uint32_t old = rk_telemetry_mask(), mask = rk__tether_mask(control.own_mask);
    if (control.sink_count > 0 || rk__tether_reader_count() == 0)
        mask |= control.own_mask;
    if (mask == old)
        return;
    store_mask(mask);
    if (rk__telemetry_is_logging()) {
        RK_RECORD(runtime_mask, mask);
        run_round(0, true);
    }
    sink_list all = all_sinks();
    for (size_t i = 0; i < all.count && needs_snapshot(old, mask); i++)
        rk__snapshot_restart(all.sinks[i]);
}

static void each_second(void) {
    /* A summary would advance a seeded clock, so then only the last ones are logged. */
    if (!rk__telemetry_setup.peek || rk__tether_reader_count() > 0)
        rk__meters_emit(true);
}

/* Sends a part of each snapshot that is due and has room. Returns whether it sent any. */
static bool send_snapshots(void) {
    sink_list all = all_sinks();
    bool sent = false;
    for (size_t i = 0; i < all.count; i++) {
        if (all.sinks[i]->snapshots.is_due && rk__tether_has_room(all.sinks[i])) {
            rk__snapshot_step(all.sinks[i]);
            sent = true;
        }
    }
    return sent;
}

static bool is_sampling(void) {
    sink_list all = all_sinks();
    for (size_t i = 0; i < all.count; i++)
        if (all.sinks[i]->wants_samples)
            return true;
    return false;
}

static bool is_ticking(void) {
    rk__writer_lock();
    bool has_backlog = control.file.backlog.used > 0;
    rk__writer_unlock();
    return has_backlog || rk__tether_reader_count() > 0 ||
           (control.sink_count > 0 && rk_telemetry_mask() != 0);
}

static rk_status save_recording(const char *path) {
    rk__meters_emit(false);
    rk__recorder_observe(false);
    rk__writer_lock();
    rk_status status = rk__recorder_save(path, RK_MARK_LAST);
    rk__writer_unlock();
    return status;
}

static void answer_trigger(void) {
    const char *path = control.settings.file;
    rk_status status = save_recording(path);
    if (status == RK_OK)
        rk__telemetry_warn("the last moments are in %.300s", path);
    else
        rk__telemetry_warn("cannot write the last moments to %.300s: %s", path,
                           status == RK_NOT_FOUND ? "no kind has been on"
                                                  : rk__plinth_problem(status));
}

static void wait_and_serve(int64_t until) {
    struct pollfd fds[1 + RK_TETHER_FDS] = {{.fd = control.ticker.wake_event, .events = POLLIN}};
    rk__tether_watch(fds + 1);
    int64_t wait = until - rk__os_now();
    int milliseconds = !is_ticking() ? -1 : wait > 0 ? (int)(wait / 1000000) + 1 : 0;
    rk__mutex_unlock(&control_lock);
    (void)poll(fds, RK_COUNT_OF(fds), milliseconds);
    rk__mutex_lock(&control_lock);
    if (!control.running)
        return;
    if (fds[0].revents)
        rk__event_fd_clear(control.ticker.wake_event);
    if (rk__trigger_take())
        answer_trigger();
    bool joined = rk__tether_serve(fds + 1);
    update_mask();
    if (joined)
        rk__meters_emit(false);
}

/* Takes and returns the total so far, which is UINT64_MAX while the meter is off. It is real time,
 * and so has no place beside another clock's. */
static uint64_t meter_core_wait(uint64_t before) {
    if (!RK_METERING(core_wait_ns) || rk__telemetry_setup.clock || control.settings.plinth.clock)
        return UINT64_MAX;
    uint64_t total = rk__os_core_wait();
    if (total >= before)
        RK_METER(core_wait_ns, total - before);
    return total;
}

static void review_snapshots(const sink_list *all) {
    for (size_t i = 0; i < all->count; i++) {
        bool had_gap = all->sinks[i]->snapshots.follows_gap;
        rk__snapshot_review(all->sinks[i]);
        if (all->sinks[i]->snapshots.follows_gap && !had_gap)
            rk__meters_emit(false); /* their summaries may be among what was lost */
    }
}

static void *tick(void *unused) {
    rk__os_adopt_thread("rk-telemetry");
    int64_t next_tick = rk__os_now() + TICK_NS;
    unsigned ticks = 0;
    rk__mutex_lock(&control_lock);
    uint64_t core_wait = meter_core_wait(UINT64_MAX);
    while (control.running) {
        if (rk__os_now() >= next_tick) {
            core_wait = meter_core_wait(core_wait);
            if (++ticks % TICKS_PER_SECOND == 0)
                each_second();
            sink_list all = all_sinks();
            if (is_sampling())
                rk__samples_flush(all.sinks, all.count);
            run_round(0, false);
            review_snapshots(&all);
            for (size_t i = 0; i < control.sink_count; i++)
                report_failure(&control.sinks[i]);
            next_tick = rk__os_now() + TICK_NS;
        }
        int64_t until =
            control.sample && is_sampling() ? rk__samples_take(control.sample) : RK_NEVER;
        wait_and_serve(send_snapshots() ? 0 : until < next_tick ? until : next_tick);
    }
    rk__mutex_unlock(&control_lock);
    return unused;
}

static void wake_ticker(void) {
    if (control.ticker.thread.started)
        rk__event_fd_set(control.ticker.wake_event);
}

static void close_sinks(void) {
    while (control.sink_count > 0) {
        rk__sink *sink = &control.sinks[--control.sink_count];
        rk__writer_lock();
        rk__writer_detach(sink);
        rk__writer_unlock();
        report_failure(sink);
        if (sink->plinth.close)
            sink->plinth.close(sink->plinth.context);
        if (sink->lost > 0)
            rk__telemetry_warn("%s lacks %" PRIu64 " events", sink->name, sink->lost);
    }
}

static void finish(void) {
    control.running = false;
    control.sample = NULL;
    rk__trigger_disarm();
    if (rk__telemetry_is_logging()) {
        rk__meters_emit(false);
        run_round(RK_MARK_LAST, true);
    }
    store_mask(0);
    close_sinks();
    rk__tether_close();
    atomic_store_explicit(&owner, 0, memory_order_release);
}

static bool owns_outputs(void) {
    return atomic_load_explicit(&owner, memory_order_acquire) == getpid();
}

/* For a program that calls exit with the runtime still running, perhaps even from its plinth. */
static void finish_at_exit(void) {
    if (!owns_outputs() || !rk__mutex_lock_in_time(&control_lock))
        return;
    rk__mutex_unlock(&control_lock);
    if (!rk__writer_lock_in_time())
        return;
    rk__writer_unlock();
    rk__telemetry_stop();
    rk__last_words(""); /* stopping may have warned of something */
}

void rk__telemetry_close_logs(void) {
    if (!owns_outputs() || !rk__mutex_lock_in_time(&control_lock))
        return;
    finish();
    rk__mutex_unlock(&control_lock);
}

#define FAIL(status, ...) ((void)snprintf(error, error_size, __VA_ARGS__), (status))

/* What the first output needs, whichever it is. */
static rk_status start_ticker(char *error, size_t error_size) {
    static bool registered;
    if (control.ticker.thread.started)
        return RK_OK;
    control.ticker.wake_event = rk__event_fd_open();
    if (control.ticker.wake_event < 0)
        return FAIL(RK_SYSTEM, "cannot start the telemetry thread: %s", strerror(errno));
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (rk__writer_start() &&
        !rk__os_thread_start(&control.ticker.thread, TICKER_STACK, tick, NULL))
        rk__writer_stop();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!control.ticker.thread.started) {
        close(control.ticker.wake_event);
        return FAIL(RK_SYSTEM, "cannot start the telemetry thread");
    }
    registered = registered || atexit(finish_at_exit) == 0;
    rk__sink_prepare_head();
    atomic_store_explicit(&owner, getpid(), memory_order_release);
    if (rk__telemetry_setup.log_begins)
        rk__telemetry_setup.log_begins();
    return RK_OK;
}

static rk_status open_sink(rk__sink sink, char *error, size_t error_size) {
    rk_status status = start_ticker(error, error_size);
    if (status != RK_OK)
        return status;
    if (sink.plinth.open && (status = sink.plinth.open(sink.plinth.context)) != RK_OK)
        return FAIL(status, "cannot open %.300s: %s", sink.name, rk__plinth_problem(status));
    control.sinks[control.sink_count] = sink;
    rk__writer_lock();
    rk__writer_attach(&control.sinks[control.sink_count++]);
    rk__writer_unlock();
    return RK_OK;
}

/* Opens the program's own logs, if `mask` calls for them and they are not open. */
static rk_status open_sinks(uint32_t mask, char *error, size_t error_size) {
    const rk__telemetry_settings *settings = &control.settings;
    if (mask == 0 || control.sink_count > 0)
        return RK_OK;
    bool elsewhere = *settings->tether || settings->plinth.write || mask == RK_KIND_meters;
    rk_status status = RK_OK;
    if (settings->recorder) {
        status = open_sink(rk__recorder_sink(settings->recorder), error, error_size);
    } else if (settings->file_is_named || !elsewhere) {
        memcpy(control.file.path, settings->file, PATH_MAX);
        rk__sink sink = {.plinth = rk__file_plinth(&control.file),
                         .name = control.file.path,
                         .always_flushes = true};
        status = open_sink(sink, error, error_size);
    }
    if (status == RK_OK && settings->plinth.write)
        status = open_sink((rk__sink){.plinth = settings->plinth, .name = "the plinth"}, error,
                           error_size);
    if (status != RK_OK)
        close_sinks();
    return status;
}

static rk_status change_own_mask(uint32_t on, uint32_t off, char *error, size_t error_size) {
    uint32_t mask = (control.own_mask | on) & ~off;
    rk_status status = on ? open_sinks(mask, error, error_size) : RK_OK;
    if (status != RK_OK)
        return status;
    control.own_mask = mask;
    rk__tether_override(on, off);
    update_mask();
    for (size_t i = 0; i < control.sink_count; i++) /* before the events that will need it */
        while (control.sinks[i].snapshots.is_due)
            rk__snapshot_step(&control.sinks[i]);
    wake_ticker();
    return RK_OK;
}

rk_status rk_telemetry_enable(uint32_t mask) {
    if (mask > RK_TELEMETRY_ALL)
        return RK_INVALID;
    char error[400] = "";
    rk__mutex_lock(&control_lock);
    rk_status status = control.running ? change_own_mask(mask, 0, error, sizeof error) : RK_CLOSED;
    rk__mutex_unlock(&control_lock);
    if (*error)
        rk__telemetry_warn("%s", error);
    return status;
}

void rk_telemetry_disable(uint32_t mask) {
    rk__mutex_lock(&control_lock);
    if (control.running)
        (void)change_own_mask(0, mask, NULL, 0);
    rk__mutex_unlock(&control_lock);
}

rk_status rk_telemetry_snapshot(const char *path) {
    rk__mutex_lock(&control_lock);
    rk_status status = save_recording(path ? path : control.settings.file);
    rk__mutex_unlock(&control_lock);
    return status;
}

void rk__telemetry_sample_with(rk__running_fn *sample) {
    rk__mutex_lock(&control_lock);
    control.sample = sample;
    rk__mutex_unlock(&control_lock);
}

const char *rk__telemetry_add_reader(int fd) {
    char error[200];
    rk__mutex_lock(&control_lock);
    const char *refusal = !control.running ? "it is ending"
                          : start_ticker(error, sizeof error) != RK_OK
                              ? "it cannot start another thread"
                          : !rk__tether_add_reader(fd) ? "it has too many readers"
                                                       : NULL;
    if (!refusal) {
        rk__meters_emit(false);
        wake_ticker();
    }
    rk__mutex_unlock(&control_lock);
    return refusal;
}

static int64_t read_host_clock(void *context) {
    (void)context;
    return rk__telemetry_setup.clock();
}

static rk_status start(char *error, size_t error_size) {
    const rk__telemetry_settings *settings = &control.settings;
    rk__clock_start(rk__telemetry_setup.clock ? read_host_clock : settings->plinth.clock,
                    settings->plinth.context);
    rk__meters_reset();
    rk__writer_lock();
    rk__writer_reset();
    rk__writer_unlock();
    control.running = true;
    control.own_mask = settings->mask;
    store_mask(settings->mask);
    if (*settings->tether &&
        rk__tether_open(settings->tether, settings->tether_is_default) != RK_OK)
        return FAIL(RK_SYSTEM, "cannot open the tether %.300s: %s", settings->tether,
                    strerror(errno));
    rk_status status =
        *settings->tether || settings->signal ? start_ticker(error, error_size) : RK_OK;
    if (status == RK_OK && settings->signal &&
        !rk__trigger_arm(settings->signal, control.ticker.wake_event))
        return FAIL(RK_INVALID, "cannot handle the telemetry signal %d: %s", settings->signal,
                    strerror(errno));
    return status == RK_OK ? open_sinks(settings->mask, error, error_size) : status;
}

rk_status rk__telemetry_start(const rk_telemetry_options *options, char *error, size_t error_size) {
    rk__mutex_lock(&control_lock);
    rk_status status = rk__telemetry_settle(
        &control.settings, options ? options : &(rk_telemetry_options){0}, error, error_size);
    if (status == RK_OK)
        status = start(error, error_size);
    rk__mutex_unlock(&control_lock);
    if (status != RK_OK)
        rk__telemetry_stop();
    return status;
}

void rk__telemetry_stop(void) {
    rk__mutex_lock(&control_lock);
    finish();
    wake_ticker();
    rk__os_thread ticker = control.ticker.thread;
    control.ticker.thread.started = false;
    rk__mutex_unlock(&control_lock);
    rk__telemetry_leave_thread();
    if (ticker.started) {
        rk__os_thread_join(&ticker);
        close(control.ticker.wake_event);
        rk__writer_stop();
    }
    rk__writer_lock();
    rk__buffers_free();
    rk__writer_unlock();
}

void rk__telemetry_crash(void) {
    if (!owns_outputs())
        return;
    rk__tether_unlink();
    if (!rk__writer_lock_in_time())
        return;
    rk__recorder_stop_allocating();
    (void)rk__writer_round(RK_MARK_LAST | RK_MARK_CRASH, true);
    (void)rk__file_drain(&control.file);
    rk_status status = rk__recorder_save(control.settings.file, 0);
    /* A look at processes that are corrupt may fault, so the recording is first saved without one.
     */
    struct stat file;
    if (status == RK_OK && stat(control.settings.file, &file) == 0 && S_ISREG(file.st_mode)) {
        rk__recorder_observe(true);
        status = rk__recorder_save(control.settings.file, 0);
    }
    rk__writer_unlock();
    if (status != RK_NOT_FOUND) {
        rk__last_words(status == RK_OK ? "rookery: telemetry: the last moments are in "
                                       : "rookery: telemetry: cannot write the last moments to ");
        rk__last_words(control.settings.file);
        rk__last_words("\n");
    }
}
