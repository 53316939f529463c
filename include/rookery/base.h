/* base.h: the types and status codes that every other header uses.
 *
 * Start every struct that you fill in from zero, as a designated initialiser does. Its `reserved`
 * words are for later releases, and one that is set is refused: with `badarg`, or with RK_INVALID
 * by rk_start. Names that begin with `rk__` or `RK__` are private.
 */
#ifndef ROOKERY_BASE_H
#define ROOKERY_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The version of these headers. A program runs with any later library of the same major one. */
#define RK_VERSION_MAJOR 1
#define RK_VERSION_MINOR 1
#define RK_VERSION_PATCH 0

/** How these headers mark their declarations. A program has no need of them. */
#define RK_API __attribute__((visibility("default")))
#define RK_NODISCARD __attribute__((warn_unused_result))
#define RK_NORETURN __attribute__((noreturn))
#define RK_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#ifdef __cplusplus
/** Bracket the declarations of a header, which have C linkage in C++. */
#define RK_BEGIN_DECLS extern "C" {
#define RK_END_DECLS }
#define RK__STRUCT(type, ...) (type{__VA_ARGS__})
#define RK__ARRAY(type, end, ...)                                                                  \
    ([] {                                                                                          \
        static const type rk__items[] = {__VA_ARGS__, {}};                                         \
        return rk__items;                                                                          \
    }())
#else
#define RK_BEGIN_DECLS
#define RK_END_DECLS
#define RK__STRUCT(type, ...) ((type){__VA_ARGS__})
#define RK__ARRAY(type, end, ...) ((const type[]){__VA_ARGS__, {.end = NULL}})
#endif

RK_BEGIN_DECLS

/** An immutable value in the heap of one process. Compare terms with rk_equal, never by `bits`.
 *
 * Atoms, pids, `[]` and integers that fit in 62 bits belong to no heap, and can be stored
 * anywhere. Any other term stays valid while it is in a local variable of its process, in a root
 * (see rk_root_add), or inside another valid term. */
typedef struct rk_term {
    uint64_t bits;
} rk_term;

/** The non-term: what a timed-out receive returns, and what a zeroed rk_term holds. It matches no
 * pattern, and cannot be sent or put inside a term. */
#define RK_NONE RK__STRUCT(rk_term, 0)

/** A process, as its own code sees it. Never pass it to another process or thread. */
typedef struct rk_proc rk_proc;

/** The body of a process. Returning from it ends the process with the reason `normal`. */
typedef void rk_proc_fn(rk_proc *self, rk_term arg);

/* Each row: the constant, its value, its name as an atom, and its meaning. */
#define RK__STATUSES(X)                                                                            \
    X(RK_OK, 0, "ok", "success")                                                                   \
    X(RK_TIMEOUT, 1, "timeout", "the time ran out")                                                \
    X(RK_CANCELLED, 2, "cancelled", "the process has been told to end")                            \
    X(RK_NOPROC, 3, "noproc", "no such process")                                                   \
    X(RK_EXITED, 4, "exited", "the other process ended")                                           \
    X(RK_FULL, 5, "full", "the mailbox is full")                                                   \
    X(RK_NO_MEMORY, 6, "no_memory", "out of memory")                                               \
    X(RK_LIMIT, 7, "system_limit", "a limit was reached")                                          \
    X(RK_INVALID, 8, "invalid", "invalid input")                                                   \
    X(RK_EXISTS, 9, "exists", "already in use")                                                    \
    X(RK_NOT_FOUND, 10, "not_found", "not found")                                                  \
    X(RK_CLOSED, 11, "closed", "closed")                                                           \
    X(RK_UNSUPPORTED, 12, "unsupported", "not supported by this build or system")                  \
    X(RK_SYSTEM, 13, "system", "the operating system refused")                                     \
    X(RK_NOCONNECTION, 14, "noconnection", "the other node cannot be reached")

/** The result of a call that is expected to fail now and then. Later releases may add values. */
typedef enum rk_status {
#define RK__STATUS_ENUM(constant, value, name, meaning) constant = (value),
    RK__STATUSES(RK__STATUS_ENUM)
#undef RK__STATUS_ENUM
} rk_status;

/** A status as one word, such as "timeout". The text is static. */
RK_API const char *rk_status_name(rk_status status);

/** A status as a phrase, such as "the time ran out". The text is static. */
RK_API const char *rk_status_text(rk_status status);

/** The cause of the last status other than RK_OK that a call returned to `self`: a server's exit
 * reason, `econnrefused`, the text of a syntax error. Where there is nothing to add it is the
 * status's name, as an atom. Read it at once: the next failure replaces it. */
RK_API rk_term rk_reason(rk_proc *self);

/** The library's version at run time, as "MAJOR.MINOR.PATCH". */
RK_API const char *rk_version(void);

RK_END_DECLS

#endif
