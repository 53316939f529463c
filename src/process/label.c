/* label.c: see label.h. */
#include "process/label.h"

#include "platform/symbols.h"
#include "process/host.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "util/utf8.h"

/* Copies as much of `from` as fits, without splitting a UTF-8 character. */
static void copy_text(char to[static RK_LABEL_SIZE], const char *from) {
    size_t length = rk__utf8_cut(from, strnlen(from, RK_LABEL_SIZE - 1));
    memcpy(to, from, length);
    to[length] = '\0';
}

bool rk__label_set(rk_proc *proc, const char *label) {
    rk__extras *extras = rk__extras_of(proc);
    if (!extras || (!extras->label && !(extras->label = rk__pool_alloc(RK_LABEL_SIZE))))
        return false;
    copy_text(extras->label, label);
    return true;
}

void rk__label_free(char *label) {
    rk__pool_free(label, RK_LABEL_SIZE);
}

void rk_set_label(rk_proc *self, const char *label) {
    rk__check_pointer(__func__, label, "text");
    uint64_t state = rk__lock_self(self);
    bool set = rk__label_set(self, label);
    rk__unlock(self, state);
    if (!set)
        rk__fail_allocation(self);
    rk__note_label(rk__pid_of(self), RK_KINDS_WITH_NAMES);
}

void rk__origin_name(rk_proc_fn *origin, char text[static RK_LABEL_SIZE]) {
    if (!origin) {
        copy_text(text, "attached thread");
        return;
    }
    rk__symbol_name((const void *)origin, text, RK_LABEL_SIZE);
    const char *plain = rk__without_private_prefix(text);
    memmove(text, plain, strlen(plain) + 1);
}

/* Returns the function whose name is still to be looked up, if that is all there is. */
static rk_proc_fn *read_label(rk_proc *proc, bool by_name, char text[static RK_LABEL_SIZE]) {
    const rk__extras *extras = rk__extras_if_any(proc);
    if (extras && by_name && !rk__is_none(extras->name))
        copy_text(text, rk_atom_name(extras->name));
    else if (extras && extras->label)
        copy_text(text, extras->label);
    else if (!proc->origin)
        rk__origin_name(NULL, text);
    else
        return proc->origin;
    return NULL;
}

bool rk__describe(rk_term pid, bool by_name, char text[static RK_LABEL_SIZE]) {
    uint64_t state;
    rk_proc *proc = rk__is_local_pid(pid) ? rk__lock_pid(pid, &state) : NULL;
    text[0] = '\0';
    if (!proc)
        return false;
    rk_proc_fn *function = read_label(proc, by_name, text);
    rk__unlock(proc, state);
    if (function)
        rk__origin_name(function, text);
    return true;
}

rk_proc_fn *rk__label_unlocked(rk_proc *self, char text[static RK_LABEL_SIZE]) {
    return read_label(self, true, text);
}

void rk__describe_unlocked(rk_proc *self, char text[static RK_LABEL_SIZE]) {
    rk_proc_fn *function = rk__label_unlocked(self, text);
    if (function)
        rk__origin_name(function, text);
}

static uint64_t label_id(rk_term pid) {
    char text[RK_LABEL_SIZE];
    return rk__describe(pid, true, text) ? rk__intern(text) : 0;
}

void rk__note_spawn(rk_term pid, rk_term parent, bool linked) {
    if (RK_TELEMETRY_ON(process))
        RK_RECORD(process_spawn, pid.bits, parent.bits, label_id(pid));
    else
        rk__note_label(pid, RK_KINDS_WITH_NAMES);
    const char *host = rk__host_name_of(pid);
    if (host)
        RK_EMIT(process_host, pid.bits, rk__intern(host));
    if (linked)
        RK_EMIT(process_link, parent.bits, pid.bits);
}

void rk__note_label(rk_term pid, uint32_t kinds) {
    uint64_t label;
    if (RK_KINDS_ON(kinds) && (label = label_id(pid)))
        RK_RECORD(process_label, pid.bits, label);
}

uint64_t rk__reason_label(rk_term reason) {
    if (rk__boxed_is(reason, RK_BOX_TUPLE) && rk__field_count(reason) > 0)
        reason = rk__field(reason, 0);
    return rk__intern(rk__is_atom(reason) ? rk_atom_name(reason) : "other");
}

void rk__note_exit(rk_proc *self, rk_term reason) {
    RK_EMIT(process_exit, rk__pid_of(self).bits, rk__reason_label(reason));
}
