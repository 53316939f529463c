/* runtime.c: starting and stopping the floors in order. This is the one place that wires them. */
#include "runtime/runtime.h"

#include "behaviour/server.h"
#include "inspect/errands.h"
#include "inspect/relay.h"
#include "inspect/reports.h"
#include "inspect/telemetry.h"
#include "io/offload.h"
#include "pe/lifecycle.h"
#include "pe/transport/session.h"
#include "platform/context.h"
#include "platform/cxx_names.h"
#include "platform/fault.h"
#include "platform/private_socket.h"
#include "process/label.h"
#include "process/lifecycle/exit.h"
#include "process/lifecycle/spawn.h"
#include "process/log/log.h"
#include "process/log/log_queue.h"
#include "process/log/report.h"
#include "process/mailbox/inbox.h"
#include "process/mailbox/lanes.h"
#include "process/names.h"
#include "process/signal/signal.h"
#include "process/timer/timers.h"
#include "process/wait.h"
#include "runtime/debug_layout.h"
#include "runtime/options.h"
#include "runtime/seeding.h"
#include "runtime/variables.h"
#include "sched/sched.h"
#include "sched/seeded.h"
#include "sched/stack/stack.h"
#include "table/table.h"
#include "telemetry/control.h"
#include "term/core/atom.h"
#include "term/identity/origin.h"

#define TEXT_OF(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

static rk_runtime the_runtime;

const char *rk_version(void) {
    return VERSION_TEXT(RK_VERSION_MAJOR, RK_VERSION_MINOR, RK_VERSION_PATCH);
}

static void no_memory(uint64_t id) {
    rk__kill_for_memory(rk__term(id), false);
}

/* The id is zero if the watchdog found a new worker on the way to its first task. That would match
 * the state of a free record, and leave it locked. */
static void suspect(uint64_t id, unsigned suspicion) {
    uint64_t state;
    rk_proc *proc = id != 0 ? rk__lock_pid(rk__term(id), &state) : NULL;
    if (proc) {
        atomic_store_explicit(&rk__task_of(proc)->suspicion, (uint8_t)suspicion,
                              memory_order_relaxed);
        rk__unlock(proc, state);
    }
}

static bool is_killed(rk__task *task) {
    return rk__peek(rk__proc_of(task)) & RK_KILLED;
}

static void fail(rk__task *task, const char *kind, rk_term value, const char *text, bool bare) {
    rk__section_abandon();
    rk__fail_task(task, kind, value, text, bare);
}

static void stuck(void) {
    if (atomic_load(&the_runtime.decided)) {
        atomic_store(&the_runtime.quiet, 1);
        rk__os_wake_all(&the_runtime.quiet);
        return;
    }
    if (RK_KINDS_ON(RK_KIND_runtime | RK_KIND_schedule))
        RK_RECORD(runtime_deadlock, 1);
    rk__report_processes("deadlock: every process is waiting, and nothing is left to wake one");
    rk_stop(&the_runtime, 1);
}

static bool trim(void) {
    return rk__slots_trim(&rk__processes.table) || rk__timers_trim();
}

static void telemetry_warning(const char *text) {
    rk__logf(RK_LOG_WARNING, RK_NONE, "%s", text);
}

static rk_status start_schedulers(const rk_options *options) {
    return rk__sched_start(
        &(rk__sched_options){.schedulers = options->schedulers,
                             .spare_threads = options->spare_threads,
                             .blocking_threads = options->blocking_threads,
                             .stacks = options->stacks,
                             .stack_size = options->stack_size,
                             .no_guard_regions = options->no_guard_regions,
                             .long_stretch = options->long_stretch.ns,
                             .hooks = {.run = rk__run_task,
                                       .fail = fail,
                                       .reclaim_stack = rk__reclaim_stack,
                                       .no_memory = no_memory,
                                       .out_of_stacks = rk__report_out_of_stacks,
                                       .thread_exits = rk__end_with_thread,
                                       .long_stretch = rk__report_long_stretch,
                                       .stack_stall = rk__report_stack_stall,
                                       .suspect = suspect,
                                       .is_killed = is_killed,
                                       .out_of_threads = rk__report_out_of_threads,
                                       .stuck = stuck,
                                       .trim = trim,
                                       .patrol = rk__cycles_patrol}});
}

static bool start_tables(const rk_options *options) {
    rk__atom_set_limit(options->max_atoms);
    rk__new_local_identity();
    rk__heaps_start(&options->heap, options->stress);
    rk__slots_init(&rk__processes.table, sizeof(rk_proc), options->max_processes,
                   RK_SLOTS_OF_PROCESSES);
    rk__processes.queue_mode = options->queue_mode;
    rk__processes.lanes = options->lanes;
    rk__processes.no_plain_spawns = options->lanes == RK_LANES_ON || options->seed;
    rk__processes.mailbox_warning = options->mailbox_warning;
    atomic_store(&rk__processes.closing, false);
    rk__lanes_start(options->stress);
    rk__contended_sends(true);
    rk__timers_start();
    rk__pe_start();
    rk__offload_start(options->offload_threads);
    rk__servers_start();
    size_t atoms = rk__max(options->max_atoms, rk__atom_count());
    rk__tables_start(atoms, options->schedulers);
    return rk__names_start(atoms);
}

static void stop_tables(void) {
    rk__cycles_stop();
    rk__session_free();
    rk__seeding_stop();
    rk__timers_stop();
    rk__tables_stop();
    rk__heaps_stop();
    rk__pe_stop();
    rk__lanes_stop();
    rk__names_stop();
    rk__routers_clear();
    rk__set_local_node(RK_NONE, 0);
    rk__slots_destroy(&rk__processes.table);
    rk__pool_drain();
    rk__pages_purge();
}

/* True of a scheduler between slices, which no watchdog would relieve, and of the PEs' threads. */
static bool is_between_tasks(void) {
    return rk__thread_self() && !rk__running_task();
}

static void stop_program(int status) {
    rk_stop(&the_runtime, status);
}

static rk_status start(rk_runtime *runtime, const rk_options *given, bool program, char *error,
                       size_t size) {
    const rk_options *options = &runtime->options;
    if (!rk__options_settle(given, &runtime->options, error, size))
        return RK_INVALID;
    rk__keep_debug_layout();
    bool can_be_inspected = !options->no_inspector && !rk__os_is_privileged();
    rk__inspect_relay_start(can_be_inspected);
    rk__initial_mode_record();
    rk__log_start(options->log_level, options->log_rate, options->log_times);
    rk_status status =
        rk__session_launch(&runtime->options, program ? stop_program : NULL, error, size);
    if (status == RK_OK && !rk__seeding_start(runtime, error, size))
        status = RK_INVALID;
    if (status != RK_OK) {
        rk__session_free();
        return status;
    }
    rk__telemetry_setup.warn = telemetry_warning;
    rk__telemetry_setup.schedulers = options->schedulers;
    rk__telemetry_setup.observe = rk__observe_for_telemetry;
    rk__telemetry_setup.must_not_wait = is_between_tasks;
    status = start_tables(options) ? RK_OK : RK_NO_MEMORY;
    if (status == RK_OK)
        status = rk__telemetry_start(&options->telemetry, error, size);
    if (status == RK_OK)
        status = start_schedulers(options);
    if (status != RK_OK) {
        rk__telemetry_stop();
        stop_tables();
        return status;
    }
    if (rk__session.self == 0)
        rk__warn_of_idle_variables(options);
    atomic_store_explicit(&rk__cxx_stack_room, rk__stack_room, memory_order_relaxed);
    if (!options->no_fault_handler)
        rk__faults_catch(rk__report_fault);
    rk__telemetry_sample_with(rk__sample_for_telemetry);
    rk__errands_start();
    if (can_be_inspected)
        rk__inspector_start();
    RK_EMIT(runtime_start, options->schedulers);
    if (rk__is_seeded && !program)
        rk__seeded_allow(true);
    return RK_OK;
}

rk_status rk__start(const rk_options *options, bool program, rk_runtime **runtime) {
    char error[512] = "the system has no memory or threads left for it";
    const char *cause = "one is already running";
    rk_status status = RK_EXISTS;
    if (!atomic_exchange(&the_runtime.claimed, true)) {
        atomic_store(&the_runtime.decided, false);
        atomic_store(&the_runtime.stopping, 0);
        atomic_store(&the_runtime.quiet, 0);
        cause = error;
        if ((status = start(&the_runtime, options, program, error, sizeof error)) != RK_OK)
            atomic_store(&the_runtime.claimed, false);
    }
    if (status == RK_OK) {
        *runtime = &the_runtime;
        return RK_OK;
    }
    rk__logf(RK_LOG_ERROR, RK_NONE, "cannot start a runtime: %s", cause);
    if (atomic_load(&the_runtime.claimed))
        rk__log_queue_flush();
    else
        rk__log_queue_stop();
    return status;
}

rk_status rk_start(const rk_options *options, rk_runtime **runtime) {
    return rk__start(options, false, runtime);
}

rk_runtime *rk_runtime_of(rk_proc *self) {
    (void)self;
    return &the_runtime;
}

int rk__shut_down(rk_runtime *runtime) {
    int status = runtime->status;
    if (rk__is_seeded)
        rk__seeded_run(0);
    if (RK_KINDS_ON(RK_KIND_runtime | RK_KIND_process)) /* to explain the exits that follow */
        RK_RECORD(runtime_stop, status);
    rk__session_finish(status);
    bool all_ended = rk__end_processes(runtime);
    rk__errands_stop();
    status = rk__session_close(status, runtime->options.grace.ns);
    rk__inspector_stop();
    bool log_is_stuck = !rk__log_queue_flush() && rk__log_queue_needs_runtime();
    if (!all_ended || log_is_stuck) { /* what still runs may use anything, so nothing is freed */
        rk__telemetry_stop();
        rk__log_queue_stop();
        return status;
    }
    rk__offload_stop();
    rk__telemetry_sample_with(NULL);
    rk__sched_stop();
    rk__seeding_warn_of_unused_plan();
    rk__telemetry_stop();
    if (!runtime->options.no_fault_handler)
        rk__faults_release();
    rk__log_queue_stop();
    stop_tables();
    atomic_store(&runtime->claimed, false);
    return status;
}
