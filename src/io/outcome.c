/* outcome.c: errno values as statuses and atoms, and telling processes what happened. */
#include "io/outcome.h"

#include "process/lifecycle/exit.h"
#include "process/mailbox/inbox.h"
#include "process/wait.h"
#include "rookery/term.h"
#include "term/core/status.h"

#include <errno.h>

/* clang-format off */
#define ERRORS(X)                                                                                  \
    X(ECONNRESET, RK_CLOSED) X(EPIPE, RK_CLOSED) X(ENOTCONN, RK_CLOSED) X(ECONNABORTED, RK_CLOSED) \
    X(EMSGSIZE, RK_LIMIT) X(EMFILE, RK_LIMIT) X(ENFILE, RK_LIMIT) X(ENOSPC, RK_LIMIT)              \
    X(EADDRINUSE, RK_EXISTS) X(EEXIST, RK_EXISTS) X(ENOENT, RK_NOT_FOUND)                          \
    X(ENOMEM, RK_NO_MEMORY) X(ENOBUFS, RK_NO_MEMORY)                                               \
    X(EINVAL, RK_INVALID) X(EBADF, RK_INVALID) X(ENOTSOCK, RK_INVALID) X(ENAMETOOLONG, RK_INVALID) \
    X(ECONNREFUSED, RK_SYSTEM) X(ETIMEDOUT, RK_SYSTEM) X(EHOSTUNREACH, RK_SYSTEM)                  \
    X(EHOSTDOWN, RK_SYSTEM) X(ENETUNREACH, RK_SYSTEM) X(ENETDOWN, RK_SYSTEM)                       \
    X(ENETRESET, RK_SYSTEM) X(EADDRNOTAVAIL, RK_SYSTEM) X(EAFNOSUPPORT, RK_SYSTEM)                 \
    X(EPROTO, RK_SYSTEM) X(EPROTOTYPE, RK_SYSTEM) X(EPROTONOSUPPORT, RK_SYSTEM)                    \
    X(ENOPROTOOPT, RK_SYSTEM) X(EOPNOTSUPP, RK_SYSTEM) X(EDESTADDRREQ, RK_SYSTEM)                  \
    X(EISCONN, RK_SYSTEM) X(EACCES, RK_SYSTEM) X(EPERM, RK_SYSTEM) X(EROFS, RK_SYSTEM)             \
    X(ENOTDIR, RK_SYSTEM) X(ELOOP, RK_SYSTEM) X(ENODEV, RK_SYSTEM) X(EIO, RK_SYSTEM)              \
    X(EISDIR, RK_SYSTEM) X(EXDEV, RK_SYSTEM) X(ENOTEMPTY, RK_SYSTEM) X(EBUSY, RK_SYSTEM)           \
    X(ETXTBSY, RK_SYSTEM) X(ENXIO, RK_SYSTEM) X(ESPIPE, RK_SYSTEM) X(ESTALE, RK_SYSTEM)            \
    X(ENOEXEC, RK_SYSTEM) X(EOVERFLOW, RK_SYSTEM) X(ENOSYS, RK_UNSUPPORTED)                        \
    X(EFBIG, RK_LIMIT) X(EDQUOT, RK_LIMIT) X(EMLINK, RK_LIMIT) X(E2BIG, RK_LIMIT)                 \
    X(ECANCELED, RK_CANCELLED)
/* clang-format on */

static const struct {
    int number;
    rk_status status;
    const char *name;
} errors[] = {
#define ROW(error, status) {error, status, #error},
    ERRORS(ROW)
#undef ROW
};

/* A character as it appears in an atom. Unlike tolower, this ignores the locale. */
static char in_name(char letter) {
    if (letter >= 'A' && letter <= 'Z')
        return (char)(letter - 'A' + 'a');
    return (char)(letter == ' ' || letter == '-' ? '_' : letter);
}

rk__outcome rk__outcome_named(rk_status status, const char *words) {
    char name[RK_ATOM_MAX_CHARACTERS];
    size_t size = 0;
    for (; words[size] && size < sizeof name; size++)
        name[size] = in_name(words[size]);
    rk__outcome outcome = RK_OUTCOME(status);
    if (rk_try_atom(name, size, &outcome.reason) != RK_OK)
        outcome.reason = RK_NONE;
    return outcome;
}

rk__outcome rk__outcome_of(int error) {
    if (error == 0 || error == EAGAIN)
        return error ? RK_BLOCKED : RK_DONE;
    for (size_t i = 0; i < RK_COUNT_OF(errors); i++)
        if (errors[i].number == error)
            return rk__outcome_named(errors[i].status, errors[i].name);
    return RK_OUTCOME(RK_SYSTEM);
}

rk_term rk__outcome_reason(rk__outcome outcome) {
    return rk__is_none(outcome.reason) ? rk__status_atom(outcome.status) : outcome.reason;
}

rk_status rk__conclude(rk_proc *self, rk__outcome outcome) {
    if (outcome.status == RK_OK)
        return RK_OK;
    if (outcome.could_not_wait)
        rk__fail_to_wait(self);
    if (outcome.status == RK_CANCELLED)
        rk__heed_kill(self);
    return rk__explain(self, outcome.status, rk__outcome_reason(outcome));
}

void rk__post_or_kill(rk_term to, rk_term message) {
    if (rk__post(to, to, message) == RK_NO_MEMORY)
        rk__kill_for_memory(to, false);
}
