/* stall.c: finding writers that wait for each other's credit.
 *
 * If every member of a ring puts more than a window before it reads, all of them wait. So a writer
 * that has waited for a while takes a label above all that its PE has seen, and shows it to the
 * writers of the streams that it reads. Each waiting writer passes on the greater of its own label
 * and the label that it is shown. Only in a cycle does a label come back, and only to one member,
 * which then doubles its window. A slow reader is no cycle, so its stream stays bounded. The labels
 * are those of Mitchell and Merritt's deadlock detector (1984).
 */
#include "pe/port/outport.h"

#include "heap/heap.h"
#include "process/wait.h"

enum {
    FIRST_PATIENCE_NS = 2000000,
    LAST_PATIENCE_NS = 2000000000,
    PE_BITS = 24
};

static _Atomic int64_t greatest; /* relaxed: it orders nothing but itself */

static void note_label(int64_t label) {
    int64_t known = atomic_load_explicit(&greatest, memory_order_relaxed);
    while (known < label &&
           !atomic_compare_exchange_weak_explicit(&greatest, &known, label, memory_order_relaxed,
                                                  memory_order_relaxed)) {
    }
}

static int64_t new_label(void) {
    const int64_t step = (int64_t)1 << PE_BITS;
    int64_t before = atomic_fetch_add_explicit(&greatest, step, memory_order_relaxed);
    int64_t label = ((before + step) & (RK_SMALL_MAX - step + 1)) | rk__own_pe;
    note_label(label);
    return label;
}

typedef struct {
    rk_term pid;
    int64_t label;
    bool holds_any;
} label_showing;

/* A process counts as the reader of a stream if it read the stream last, or is its only holder. */
static void show_to_writer(rk__shared *held, void *context) {
    label_showing *showing = context;
    if (!rk__is_inport(held))
        return;
    rk__inport *inport = rk__inport_in(held);
    rk__lock_acquire(&inport->lock);
    rk__port_name writer = inport->writer;
    bool reads = rk__same(inport->reader, showing->pid) ||
                 atomic_load_explicit(&held->references, memory_order_relaxed) == 1;
    showing->holds_any |= inport->state != RK_INPORT_SETTLED;
    rk__lock_release(&inport->lock);
    if (reads && writer.id)
        rk__pe_tell(writer, RK_PE_STALL, rk__small(showing->label));
}

/* Returns whether `self` holds any placeholder, which might yet come to be a stream that it reads.
 */
static bool show(rk_proc *self, int64_t label) {
    label_showing showing = {rk__pid_of(self), label, false};
    rk__heap_each_held(self, show_to_writer, &showing);
    return showing.holds_any;
}

static bool can_go_on(rk__outport *outport) {
    return rk__outport_has_credit(outport) || !rk__outport_is_wanted(outport);
}

rk_status rk__await_credit(rk_proc *self, rk__outport *outport, int64_t deadline) {
    rk__outport_flush(outport);
    int64_t own = 0, shown = 0, patience = FIRST_PATIENCE_NS;
    int64_t look_at = deadline == 0 ? RK_NEVER : rk_now() + patience;
    while (!can_go_on(outport)) {
        rk_status status =
            rk__wait(self, deadline < look_at ? deadline : look_at, false, RK_BLOCK_PORT);
        bool due = status == RK_TIMEOUT && look_at < deadline;
        if (status != RK_OK && !due)
            return status;
        if ((!own && !due) || can_go_on(outport))
            continue;
        int64_t seen = atomic_load_explicit(&outport->label, memory_order_relaxed);
        note_label(seen);
        own = own ? own : new_label();
        if (seen == own) {
            outport->overdraft += outport->window + outport->overdraft;
            own = shown = 0;
            look_at = rk_now() + FIRST_PATIENCE_NS;
        } else if (due || seen > shown) {
            /* The writer looks again for a while, since other holders may yet drop a stream. */
            shown = seen > own ? seen : own;
            bool again = show(self, shown) && patience < LAST_PATIENCE_NS;
            if (due)
                look_at = again ? rk_now() + (patience *= 2) : RK_NEVER;
        }
    }
    return RK_OK;
}
