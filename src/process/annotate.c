/* annotate.c: the user's own events, which are about the process that records them. */
#include "process/process.h"
#include "rookery/telemetry.h"
#include "telemetry/labels.h"
#include "telemetry/record.h"

static uint64_t pid_field(const rk_proc *self) {
    return self ? rk__pid_of(self).bits : 0;
}

void rk_label_process(rk_proc *self, rk_label label) {
    rk_set_label(self, rk__label_text(label.id)->bytes);
}

/* The one event that may come by the hundred million, so it is stored in line. */
void rk_emit_event(rk_proc *self, rk_label name, uint64_t a, uint64_t b) {
    if (!RK_BARE && RK__ANY_KIND_ON(RK_KIND_user)) {
        const uint64_t fields[RK_FIELDS_OF_user_instant] = {pid_field(self), name.id, a, b};
        rk__record(RK_EVENT_user_instant, fields, RK_COUNT_OF(fields));
    }
}

void rk_span_begin(rk_proc *self, rk_label name) {
    RK_EMIT(user_begin, pid_field(self), name.id);
}

void rk_span_end(rk_proc *self, rk_label name) {
    RK_EMIT(user_end, pid_field(self), name.id);
}

void rk_emit_counter(rk_proc *self, rk_label name, double value) {
    RK_EMIT(user_counter, pid_field(self), name.id, rk__real_field(value));
}
