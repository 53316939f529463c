/* observe.c: see observe.h. Of a process that is not waiting, only what its lock guards is read. */
#include "inspect/observe.h"

#include "behaviour/server.h"
#include "platform/capture.h"
#include "platform/context.h"
#include "platform/fiber.h"
#include "process/call.h"
#include "process/lifecycle/spawn.h"
#include "process/mailbox/inbox.h"
#include "process/names.h"
#include "process/signal/link_set.h"
#include "process/signal/signal.h"
#include "process/timer/alarm.h"
#include "process/wait.h"
#include "rookery/pattern.h"
#include "rookery/term.h"
#include "rookery/text.h"
#include "term/identity/home.h"
#include "util/utf8.h"

enum {
    RUNTIME_FRAMES = 6 /* at most, at either end of a process's stack */
};

rk__global_pid rk__global_pid_of(rk_term pid) {
    if (rk__is_none(pid))
        return (rk__global_pid){0};
    rk__home home = rk__home_of(pid);
    return home.pe < 0 ? (rk__global_pid){.pe = -1} : (rk__global_pid){home.term.bits, home.pe};
}

rk_term rk__process_asked_for(uint64_t bits, const char *name, size_t size) {
    rk_term pid = rk__term(bits);
    if (bits)
        return rk__is_local_pid(pid) && rk__is_slot_id(rk__payload(pid)) ? pid : RK_NONE;
    rk_term atom = rk_existing_atom(name, strnlen(name, size));
    return rk__is_none(atom) ? RK_NONE : rk__whereis(atom);
}

static void copy_text(char *to, size_t size, const char *from) {
    size_t length = from ? rk__utf8_cut(from, strnlen(from, size - 1)) : 0;
    memcpy(to, from ? from : "", length);
    to[length] = '\0';
}

/* What it waits for */

static void note_awaited(rk__observation *seen, rk__named_target target, uint64_t wait_id) {
    bool by_name = rk__is_none(target.pid);
    seen->awaited = by_name ? target.name : target.pid;
    seen->awaited_node = by_name ? target.node : RK_NONE;
    seen->row.awaited =
        by_name ? (rk__global_pid){.pe = rk__node_pe(target.node)} : rk__global_pid_of(target.pid);
    seen->row.wait_id = wait_id;
}

/* A call to a local server shows even while the caller is awake, to turn down other mail. */
static void read_call(rk_proc *proc, rk__observation *seen) {
    const rk__extras *extras = rk__extras_if_any(proc);
    rk_term ref = extras ? rk__calling(extras) : RK_NONE;
    if (!rk__is_none(ref) && !rk__is_none(rk__callee(extras))) {
        note_awaited(seen, (rk__named_target){.pid = rk__callee(extras)}, ref.bits);
        seen->row.cause = RK_BLOCK_CALL;
    }
}

static void read_frames_wait(rk_proc *proc, rk__observation *seen) {
    rk_term awaited = proc->awaited_term;
    if (proc->cause == RK_BLOCK_RECEIVE && proc->awaited && !rk__is_immediate(awaited)) {
        const rk_pattern *site = proc->awaited;
        copy_text(seen->site.pattern, sizeof seen->site.pattern, site->text);
        copy_text(seen->site.file, sizeof seen->site.file, site->file);
        seen->site.line = (uint32_t)site->line;
    } else if (proc->cause == RK_BLOCK_MAILBOX_FULL && rk_is_pid(awaited)) {
        note_awaited(seen, (rk__named_target){.pid = awaited}, seen->row.reductions + 1);
    } else if (proc->cause == RK_BLOCK_CALL) {
        uint64_t monitor = rk__immediate_is(awaited, RK_IMM_REF)
                               ? rk__link_set_find(proc, RK_LINK_KIND_MONITOR, awaited)
                               : 0;
        read_call(proc, seen);
        if (monitor && !seen->row.wait_id)
            note_awaited(seen, rk__monitor_target(monitor), awaited.bits);
    }
}

static void read_wait(rk_proc *proc, rk__observation *seen) {
    rk__snapshot_row *row = &seen->row;
    row->activity = proc->parked ? RK_IS_HIBERNATING : RK_IS_WAITING;
    row->cause = proc->cause;
    row->age = rk__stamp_age(rk__task_of(proc)->waiting_since);
    if (proc->alarm && proc->alarm->deadline != RK_NEVER)
        row->timeout = rk_remaining((rk_time){proc->alarm->deadline, RK_TIME_DEADLINE});
    if (!proc->parked) {
        row->memory += rk__task_frame_bytes(rk__task_of(proc));
        read_frames_wait(proc, seen);
    }
}

/* A process clears `unread` with no lock, as it takes the message. */
static RK_UNWATCHED bool has_unread(const rk_proc *proc) {
    return __atomic_load_n(&proc->mutator.unread, __ATOMIC_RELAXED);
}

static void read_run(rk_proc *proc, rk__observation *seen) {
    rk__snapshot_row *row = &seen->row;
    row->activity = seen->thread.thread ? RK_IS_RUNNING : RK_IS_READY;
    row->age = seen->thread.since ? rk__os_now() - seen->thread.since : 0;
    row->flags |= seen->thread.is_announced ? RK_ROW_ANNOUNCED : 0;
    row->queued += has_unread(proc);
    read_call(proc, seen);
}

/* The record */

static uint32_t flags_of(rk_proc *proc, uint64_t state) {
    return (state & RK_TRAPS ? RK_ROW_TRAPS_EXITS : 0U) |
           (state & RK_BOUNDED ? RK_ROW_BOUNDED : 0U) |
           ((const void *)proc->origin == &rk__supervisor ? RK_ROW_SUPERVISOR : 0U) |
           (proc->origin ? 0U : RK_ROW_ATTACHED) |
           (rk__task_is_compact(rk__task_of(proc)) ? RK_ROW_COMPACT : 0U);
}

static void read_locked(rk_proc *proc, uint64_t state, rk__observation *seen) {
    const rk__extras *extras = rk__extras_if_any(proc);
    const rk__task *task = rk__task_of(proc);
    rk__snapshot_row *row = &seen->row;
    *row = (rk__snapshot_row){
        .pid = rk__pid_in(state).bits,
        .supervisor = state & RK_SUPERVISED && rk__is_local_pid(proc->link) ? proc->link.bits : 0,
        .timeout = RK_NEVER,
        .group = RK_NO_GROUP,
        .queued = rk__inbox_length(proc),
        .memory = rk__memory_of(proc),
        .heap_size = rk__heap_size(&proc->mutator),
        .reductions = atomic_load_explicit(&task->reductions, memory_order_relaxed),
        .flags = flags_of(proc, state),
        .priority = (uint8_t)rk__priority_of(proc)};
    seen->origin = proc->origin;
    seen->awaited = seen->awaited_node = RK_NONE;
    seen->site.pattern[0] = seen->site.file[0] = '\0';
    seen->site.line = 0;
    seen->thread =
        state & RK_WAITING && !task->has_thread ? (rk__task_thread){0} : rk__task_thread_of(task);
    if (seen->thread.thread && !seen->thread.running_id)
        row->flags |= RK_ROW_OWN_THREAD;
    if (extras && !rk__is_none(extras->name)) {
        row->flags |= RK_ROW_NAMED;
        copy_text(row->label, sizeof row->label, rk_atom_name(extras->name));
    } else if (extras) {
        copy_text(row->label, sizeof row->label, extras->label);
    }
    (state & RK_WAITING ? read_wait : read_run)(proc, seen);
    if (state & RK_CLOSING)
        row->activity = RK_IS_EXITING;
    row->flags |= state & RK_KILLED ? RK_ROW_KILLED : 0;
}

bool rk__observe_process(rk_term pid, rk__observation *seen) {
    return rk__observe_with_trace(pid, NULL, seen, NULL);
}

bool rk__try_observe_process(rk_term pid, rk__observation *seen) {
    rk_proc *proc = rk__record_of(pid);
    uint64_t state = proc ? rk__peek(proc) : 0;
    if (!proc || !rk__state_is_of(state, pid) || state & RK_LOCKED || !rk__lock_if(proc, state))
        return false;
    read_locked(proc, state, seen);
    rk__unlock(proc, state);
    return true;
}

const char *rk__observation_label(rk__observation *seen) {
    if (!seen->row.label[0])
        rk__observation_function(seen, seen->row.label);
    return seen->row.label;
}

void rk__observation_function(const rk__observation *seen, char text[static RK_LABEL_SIZE]) {
    if (seen->row.flags & RK_ROW_SUPERVISOR)
        copy_text(text, RK_LABEL_SIZE, "supervisor");
    else
        rk__origin_name(seen->origin, text);
}

const char *rk__observation_awaited_name(const rk__observation *seen, char *text, size_t size) {
    text[0] = '\0';
    if (rk__is_none(seen->awaited) || seen->row.awaited.bits)
        return text;
    if (seen->row.awaited.pe >= 0)
        copy_text(text, size, rk_atom_name(seen->awaited));
    else
        rk_format(text, size,
                  rk__is_none(seen->awaited_node)
                      ? seen->awaited
                      : RK_LOCAL_TUPLE(2, seen->awaited, seen->awaited_node));
    return text;
}

/* Backtraces */

static bool ends_on_task_stack(const rk__trace *trace) {
    return trace->functions[trace->depth - 1] == (uintptr_t)rk__context_start;
}

/* Leaves out the frames that start a process, and those that stop one: they say nothing, and differ
 * between processes that are alike. */
static void trim(rk__trace *trace, size_t first) {
    if (trace->depth <= first) {
        trace->depth = 0;
        return;
    }
    size_t end = trace->depth - ends_on_task_stack(trace);
    for (size_t i = end; trace->is_complete && i > first && end - i < RUNTIME_FRAMES; i--)
        if (trace->functions[i - 1] == (uintptr_t)rk__run_task) {
            end = i - 1;
            break;
        }
    for (size_t i = first; i < end && i < RUNTIME_FRAMES + RUNTIME_FRAMES; i++)
        if (trace->functions[i] == (uintptr_t)rk__wait ||
            trace->functions[i] == (uintptr_t)rk__wait_on)
            first = i + 1;
    trace->depth = end - first;
    memmove(trace->frames, trace->frames + first, trace->depth * sizeof *trace->frames);
}

bool rk__observe_with_trace(rk_term pid, rk__unwind_cache *cache, rk__observation *seen,
                            rk__trace *trace) {
    for (size_t tries = 0;; tries++) {
        uint64_t state;
        rk_proc *proc = rk__lock_pid(pid, &state);
        if (!proc)
            return false;
        read_locked(proc, state, seen);
        uintptr_t unknown = 0;
        if (trace)
            trace->depth = 0;
        if (cache && !seen->thread.thread && !(state & RK_CLOSING))
            unknown = rk__task_unwind(rk__task_of(proc), state & RK_WAITING, cache, trace);
        rk__unlock(proc, state);
        if (!unknown || tries == (size_t)4 * RK_TRACE_DEPTH)
            break;
        rk__unwind_learn(cache, unknown);
    }
    if (trace)
        trim(trace, 1); /* the first frame is the switch itself */
    return true;
}

void rk__observe_threads(rk__observation *seen, rk__trace *traces, size_t count,
                         rk__unwind_cache *cache, int64_t deadline) {
    rk__capture captures[RK_MOST_CAPTURES];
    char *buffers = count > 0 ? rk__os_map(count * RK_CAPTURE_BYTES, 0) : NULL;
    for (size_t i = 0; i < count; i++)
        traces[i].depth = 0;
    if (!buffers)
        return;
    rk__os_use_huge_pages(buffers, count * RK_CAPTURE_BYTES, false);
    for (size_t i = 0; i < count; i++)
        captures[i] = (rk__capture){seen[i].thread.thread, seen[i].thread.running_id,
                                    seen[i].row.pid, buffers + i * RK_CAPTURE_BYTES};
    rk__capture_threads(captures, count, deadline);
    for (size_t i = 0; i < count; i++) {
        rk__trace *trace = &traces[i];
        if (!captures[i].is_taken)
            continue;
        rk__unwind(cache, captures[i].registers, captures[i].stack, trace);
        /* A scheduler that has gone back to its own stack still names the last process it ran. */
        if (trace->is_complete && !ends_on_task_stack(trace) && seen[i].thread.running_id)
            trace->depth = 0;
        else if (captures[i].was_asleep && seen[i].row.activity == RK_IS_RUNNING)
            seen[i].row.flags |= RK_ROW_ASLEEP;
        trim(trace, 0);
    }
    rk__os_unmap(buffers, count * RK_CAPTURE_BYTES);
}
