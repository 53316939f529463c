/* pattern.h: building, matching and receiving terms by patterns in Erlang's syntax.
 *
 *     rk_send(self, to, rk_make(self, "{add, %, [% | %]}", 1, 2.5, rest));
 *     if (rk_match(self, msg, "{reply, %, #{size => %}, _}", ref, &size)) ...
 *
 * A pattern is a string literal, and is compiled once for each call site. Each `%` stands for the
 * next argument and takes its type from it. A value is built, or in a match must be equal: an
 * rk_term, any integer, a float, a `bool`, or one of the RK_AS forms. A pointer to one of the first
 * four, or one of the RK_INTO forms, binds; a null one matches the same and stores nothing. `_`
 * matches any term. A map matches one that has at least its keys. Inside `<<...>>` a `%` is a
 * field of the binary, in Erlang's bit syntax: `<<%:16/little, Size:32, %:Size/binary, %/binary>>`.
 *
 * Each argument is evaluated once, in no set order. A bad pattern, or a wrong number of arguments,
 * ends the process with `badarg` and the file and line. The atoms in a pattern are made when its
 * call site first runs, and not before.
 */
#ifndef ROOKERY_PATTERN_H
#define ROOKERY_PATTERN_H

#include "base.h"
#include "time.h"

/** The most `%` that a pattern may have. */
#define RK_PATTERN_MAX_ARGS 24

/** `rk_term rk_make(rk_proc *self, "pattern", ...)` builds a term. Never yields. */
#define rk_make(self, ...) RK__SCOPE(rk__make(self, RK__CASE(false, __VA_ARGS__)))

/** `bool rk_match(rk_proc *self, rk_term term, "pattern", ...)` says whether `term` matches, and
 * binds only if it does. A number that does not fit its variable does not match, nor does an
 * integer match a float. RK_NONE matches nothing. Never yields. */
#define rk_match(self, term, ...) RK__SCOPE(rk__match(self, term, RK_CASE(__VA_ARGS__)))

/** `void rk_assert_match(rk_proc *self, rk_term term, "pattern", ...)` is as rk_match, but ends
 * `self` with `{badmatch, Term}` where that would return false. */
#define rk_assert_match(self, term, ...)                                                           \
    RK__SCOPE(rk__assert_match(self, term, RK_CASE(__VA_ARGS__)))

/** `RK_UNPACK(self, arg, (rk_term, parent), (long, count));` declares those variables, and binds
 * them to the elements of a tuple as rk_assert_match does. */
#define RK_UNPACK(self, tuple, ...)                                                                \
    RK__EACH(RK__DECLARATION, , __VA_ARGS__)                                                       \
    rk_assert_match(                                                                               \
        self, tuple,                                                                               \
        "{%" RK__EACH(RK__ELEMENT, __VA_ARGS__) "}" RK__EACH(RK__ADDRESS, , __VA_ARGS__))

/** `bool rk_expect(rk_proc *self, rk_time timeout, "pattern", ...)` takes the oldest message that
 * matches, waiting up to `timeout` for one. The others stay queued, in order. Yields. */
#define rk_expect(self, timeout, ...) rk__selected(rk_select(self, timeout, RK_CASE(__VA_ARGS__)))

/** `void rk_assert_receive(rk_proc *self, rk_time timeout, "pattern", ...)` is as rk_expect, but
 * returns only with a message. It ends `self` with `{timeout, Text}` if the time runs out, and with
 * the kill's reason if the wait is cancelled, even under rk_unwind_on_kill. */
#define rk_assert_receive(self, timeout, ...)                                                      \
    RK__SCOPE(rk__assert_receive(self, timeout, RK_CASE(__VA_ARGS__)))

/** `int rk_select(rk_proc *self, rk_time timeout, RK_CASE("pattern", ...), ...)` takes the oldest
 * message that matches any case, and returns the number of the first case that it matches, from 1.
 * Only that case binds. Returns 0 if the time ran out or the wait was cancelled. Yields. */
#define rk_select(self, timeout, ...) RK__SCOPE(RK__SELECT(self, timeout, __VA_ARGS__))

/** `RK_CASE("pattern", ...)` is one case of rk_select, with its own arguments. */
#define RK_CASE(...) RK__CASE(true, __VA_ARGS__)

/** `RK_CASE_IF(condition, "pattern", ...)` is a case that matches nothing unless `condition` holds.
 * The condition is evaluated once, before the receive, so it cannot see what the case binds. */
#define RK_CASE_IF(condition, ...) rk__case_if(!!(condition), RK_CASE(__VA_ARGS__))

/** `RK_CASE_AS(name, RK_CASE(...))` is that case, or an RK_CASE_IF, but rk_select returns `name`
 * for it in place of its number. The name is an `int` other than zero, usually an enumerator. If
 * one case of a select has a name, all must. */
#define RK_CASE_AS(name, ...) rk__named(RK__INDIRECT(rk__named_case, __VA_ARGS__, rk__int(name)))

/** Values that C's types do not tell apart: a binary of the bytes before a NUL, a binary of `size`
 * bytes, the atom with a name, and `true` or `false`. Comparing with a name creates no atom. */
#define RK_AS_TEXT(text) RK__STRUCT(rk__text_arg, text)
#define RK_AS_BYTES(data, size) RK__INDIRECT(rk_bytes_arg, data, rk__size(size))
#define RK_AS_ATOM(name) RK__STRUCT(rk__atom_arg, name)
#define RK_AS_BOOL(condition) rk__bool(!!(condition))

/** Matches a binary that holds no NUL and is shorter than `size`, and copies it, with a NUL. */
#define RK_INTO_TEXT(buffer, size) RK__INDIRECT(rk_into_text_arg, buffer, rk__size(size))

/** Matches any binary, and stores a pointer to its bytes, which end in no NUL, and their number.
 * `data` points to a `const char *`, `const uint8_t *` or `const void *`. If that is a local
 * variable, the bytes are valid while it is in scope and points into them or just past them. */
#define RK_INTO_BYTES(data, size) RK__INDIRECT(rk_into_bytes_arg, RK__DATA_POINTER(data), size)

/** Matches any atom, and stores its name in a `const char *`. The name is never freed. */
#define RK_INTO_ATOM(name) RK__STRUCT(rk__into_atom_arg, name)

RK_BEGIN_DECLS

/* Without macros. These are for foreign-function interfaces, and for patterns made at run time. */

/** What a `%` stands for, and so which member of its rk_arg is set. */
typedef enum rk_arg_kind {
    RK_ARG_TERM = 1,      /**< `term` */
    RK_ARG_INT = 2,       /**< `integer` */
    RK_ARG_UINT = 3,      /**< `natural` */
    RK_ARG_FLOAT = 4,     /**< `real` */
    RK_ARG_BOOL = 5,      /**< `integer` */
    RK_ARG_TEXT = 6,      /**< `in`, a string */
    RK_ARG_BYTES = 7,     /**< `in`, an rk_bytes_arg */
    RK_ARG_ATOM = 8,      /**< `in`, a string */
    RK_ARG_INTO_TERM = 9, /**< from here on, `out` points to a variable of the type named */
    RK_ARG_INTO_INT8 = 10,
    RK_ARG_INTO_INT16 = 11,
    RK_ARG_INTO_INT32 = 12,
    RK_ARG_INTO_INT64 = 13,
    RK_ARG_INTO_UINT8 = 14,
    RK_ARG_INTO_UINT16 = 15,
    RK_ARG_INTO_UINT32 = 16,
    RK_ARG_INTO_UINT64 = 17,
    RK_ARG_INTO_FLOAT = 18,
    RK_ARG_INTO_DOUBLE = 19,
    RK_ARG_INTO_BOOL = 20,
    RK_ARG_INTO_ATOM = 21, /**< `out`, a `const char *` */
    RK_ARG_INTO_TEXT = 22, /**< `in`, an rk_into_text_arg */
    RK_ARG_INTO_BYTES = 23 /**< `in`, an rk_into_bytes_arg */
} rk_arg_kind;

/** One argument. Terms in an array of these that is not on the process's stack must be roots. */
typedef union rk_arg {
    rk_term term;
    int64_t integer;
    uint64_t natural;
    double real;
    const void *in;
    void *out;
} rk_arg;

/** The argument of RK_ARG_BYTES. */
typedef struct rk_bytes_arg {
    const void *data;
    size_t size;
} rk_bytes_arg;

/** The argument of RK_ARG_INTO_TEXT. */
typedef struct rk_into_text_arg {
    char *buffer;
    size_t size;
} rk_into_text_arg;

/** The argument of RK_ARG_INTO_BYTES. */
typedef struct rk_into_bytes_arg {
    void *data; /**< where to store the pointer */
    size_t *size;
} rk_into_bytes_arg;

/** A call site, or the result of rk_pattern_new. Any number of processes may use one at once. */
typedef struct rk_pattern {
    struct rk__program *program; /**< the library's own; null until the first use */
    const char *text;
    const uint8_t *kinds; /**< an rk_arg_kind for each `%`, then a zero */
    const char *file;
    size_t line;
} rk_pattern;

/** A pattern with its arguments. */
typedef struct rk_case {
    rk_pattern *pattern;
    const rk_arg *args;
} rk_case;

/** The functions behind rk_make, rk_match, rk_assert_match, rk_assert_receive and rk_select. */
RK_API rk_term rk_pattern_make(rk_proc *self, rk_pattern *pattern, const rk_arg *args);
RK_API bool rk_pattern_match(rk_proc *self, rk_term term, rk_pattern *pattern, const rk_arg *args);
RK_API void rk_pattern_assert(rk_proc *self, rk_term term, rk_pattern *pattern, const rk_arg *args);
RK_API void rk_pattern_receive(rk_proc *self, rk_time timeout, rk_pattern *pattern,
                               const rk_arg *args);
RK_API int rk_select_cases(rk_proc *self, rk_time timeout, const rk_case *cases, size_t count);

/** Compiles a pattern whose `count` arguments have the rk_arg_kind values in `kinds`. Keeps neither
 * pointer. Fails as rk_parse does. Never yields. */
RK_API RK_NODISCARD rk_status rk_pattern_new(rk_proc *self, const char *text, const uint8_t *kinds,
                                             size_t count, rk_pattern **pattern);

/** Frees a result of rk_pattern_new that no process is using. Any thread may call; null is fine. */
RK_API void rk_pattern_free(rk_pattern *pattern);

RK_END_DECLS

#include "pattern_macros.h"

#endif
