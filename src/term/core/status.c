/* status.c: the names of statuses, and the cause that goes with the last one. */
#include "term/core/status.h"

#include "heap/alloc.h"
#include "rookery/binary.h"
#include "rookery/term.h"
#include "term/core/atom.h"
#include "util/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_REASON = 500
};

static const struct {
    const char *name, *text;
} statuses[] = {
#define ROW(constant, value, name, text) [constant] = {name, text},
    RK__STATUSES(ROW)
#undef ROW
};

static bool is_known(rk_status status) {
    return (size_t)status < RK_COUNT_OF(statuses);
}

const char *rk_status_name(rk_status status) {
    return is_known(status) ? statuses[status].name : "unknown";
}

const char *rk_status_text(rk_status status) {
    return is_known(status) ? statuses[status].text : "unknown status";
}

rk_term rk_reason(rk_proc *self) {
    rk_term reason = rk__explanation(self);
    return rk__is_none(reason) ? RK_ATOM(undefined) : reason;
}

/* The names are predefined atoms, in the order of their statuses, so this cannot fail. */
rk_term rk__status_atom(rk_status status) {
    rk_term atom = rk__immediate(RK_IMM_ATOM, RK_ATOM_NUMBER_ok + (size_t)status);
    RK_ASSERT(strcmp(rk_atom_name(atom), rk_status_name(status)) == 0);
    return atom;
}

rk_status rk__refuse(rk_proc *self, rk_status status) {
    return rk__explain(self, status, rk__status_atom(status));
}

rk_status rk__refusef(rk_proc *self, rk_status status, const char *format, ...) {
    char text[LONGEST_REASON + 2]; /* a byte more shows whether a character goes on */
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (size < 0)
        return rk__refuse(self, status);
    size_t kept = rk__utf8_cut(text, rk__min((size_t)size, LONGEST_REASON));
    return rk__explain(self, status, rk_binary(self, text, kept));
}
