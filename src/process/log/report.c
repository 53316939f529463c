/* report.c: see report.h. */
#include "process/log/report.h"

#include "platform/backtrace.h"
#include "platform/output.h"
#include "platform/symbols.h"
#include "process/label.h"
#include "process/lifecycle/exit.h"
#include "process/log/log.h"
#include "process/log/log_queue.h"
#include "process/mailbox/inbox.h"
#include "rookery/term.h"
#include "telemetry/control.h"
#include "term/core/atom.h"
#include "term/text/print.h"

#include <string.h>

enum {
    MAX_FRAMES = 32,
    DETAIL_SIZE = 4096
};

/* How many of `frames` come before those that start a process. */
static size_t count_own_frames(void *const *frames, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char name[32];
        rk__symbol_name(frames[i], name, sizeof name);
        if (strcmp(name, "rk__run_task") == 0)
            return i;
    }
    return count;
}

static void write_crash_backtrace(char *text, size_t size) {
    void *frames[MAX_FRAMES];
    size_t count = count_own_frames(frames, rk__backtrace(frames, MAX_FRAMES));
    rk__backtrace_text(frames, rk__backtrace_hide_runtime(frames, count), text, size);
}

/* The runtime's frames stay, since the fault may be its own. */
static size_t write_fault_backtrace(char *text, size_t size) {
    void *frames[MAX_FRAMES];
    size_t count = count_own_frames(frames, rk__backtrace_of_signal(frames, MAX_FRAMES));
    return rk__backtrace_text(frames, count, text, size);
}

rk__incident_counts rk__incidents;

void rk__report_crash(rk_proc *self, rk_term reason, const char *where, bool heap_usable) {
    atomic_fetch_add_explicit(&rk__incidents.crashes, 1, memory_order_relaxed);
    if (!rk__log_admits(RK_LOG_ERROR))
        return;
    char message[DETAIL_SIZE / 4], detail[DETAIL_SIZE], brief[RK_BRIEF_SIZE];
    rk_term last = rk__heap_last_message(self), fields = RK_NONE;
    size_t used = 0;
    if (self->serves)
        last = rk__serving.last_message(self);
    if (heap_usable) {
        rk_term pairs[] = {RK_ATOM(reason), reason, RK_ATOM(last_message), last};
        fields = rk_map(self, rk__is_none(last) ? 1 : 2, pairs);
    } else {
        used = (size_t)snprintf(detail, sizeof detail, "  reason: %s\n", rk__brief(reason, brief));
    }
    write_crash_backtrace(detail + used, sizeof detail - used);
    (void)snprintf(message, sizeof message, "crashed%s%s", where ? ": " : "", where ? where : "");
    rk__log_write(RK_LOG_ERROR, rk__pid_of(self), message, fields, detail);
    rk__log_queue_keep_pace();
}

void rk__report_mailbox(rk_term pid, size_t length) {
    rk__note_label(pid, RK_KIND_runtime);
    RK_EMIT(runtime_mailbox_growth, pid.bits, length);
    rk__logf(RK_LOG_WARNING, pid, "its mailbox keeps growing, and has %zu messages", length);
}

void rk__report_out_of_stacks(uint64_t id, size_t count, const char *bound_by) {
    rk__logf(RK_LOG_WARNING, rk__term(id),
             "all %zu private stacks that %s allows are in use, so further processes are compact: "
             "they share stacks, must not lend their locals, and wait for each other's blocking "
             "calls. Spawn with `compact` where that is safe, or raise the limit",
             count, bound_by);
}

void rk__report_out_of_threads(const char *limit, size_t kept, size_t busy) {
    rk__logf(
        RK_LOG_WARNING, RK_NONE,
        "the limit of threads that %s sets has been reached: %zu processes are asleep in C and "
        "%zu compute; new processes, and those that block, wait for a thread",
        limit, kept - rk__min(kept, busy), busy);
}

void rk__report_stack_stall(uint64_t id, uint64_t holder) {
    char pid[RK_BRIEF_SIZE], name[RK_LABEL_SIZE];
    rk__note_label(rk__term(id), RK_KIND_runtime);
    RK_EMIT(runtime_stack_stall, id, holder);
    rk__describe(rk__term(holder), true, name);
    rk__logf(RK_LOG_WARNING, rk__term(id),
             "stalled: it shares a stack with %s (%s), which is in a long stretch; spawn that with "
             "own_stack",
             rk__brief(rk__term(holder), pid), name);
}

static char *append(char *end, const char *text) {
    for (; *text; text++)
        *end++ = (uint8_t)*text < ' ' && *text != '\n' ? '?' : *text;
    return end;
}

static char *append_number(char *end, uint64_t number) {
    char digits[21] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    return append(end, first);
}

/* Runs in a signal handler, and so takes no lock and does not use stdio. */
void rk__report_fault(const char *signal_name, const void *address) {
    rk__task *task = rk__running_task();
    if (task) {
        char text[DETAIL_SIZE], name[RK_LABEL_SIZE];
        uint64_t number = rk__payload(rk__term(task->id));
        rk__describe_unlocked(rk__proc_of(task), name);
        char *end = append(text, "rookery: fatal: ");
        end = append(end, rk__task_overflowed(task, address) ? "stack overflow" : signal_name);
        end = append_number(append(end, " in process <0."), rk__slot_index(number));
        end = append_number(append(end, "."), number & RK_GENERATION_MAX);
        end = append(append(append(end, "> ("), name), ")\n");
        end += write_fault_backtrace(end, (size_t)(text + sizeof text - 1 - end));
        *end = '\0';
        rk__last_words(text);
    } else {
        rk__last_words("");
    }
    rk__telemetry_crash();
}
