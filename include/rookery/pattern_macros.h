/* pattern_macros.h: how a call of a pattern macro becomes a static rk_pattern and an array of
 * rk_arg, by _Generic in C and by templates in C++. Nothing here is for direct use. */
#ifndef ROOKERY_PATTERN_MACROS_H
#define ROOKERY_PATTERN_MACROS_H

#include "pattern.h"

typedef struct rk__text_arg {
    const char *text;
} rk__text_arg;

typedef struct rk__atom_arg {
    const char *name;
} rk__atom_arg;

typedef struct rk__into_atom_arg {
    const char **name;
} rk__into_atom_arg;

/* Each row: a function that fills in an rk_arg, its parameter, and the member that it sets. */
#define RK__ARG_MAKERS(X)                                                                          \
    X(term, rk_term, term, value)                                                                  \
    X(integer, int64_t, integer, value)                                                            \
    X(natural, uint64_t, natural, value)                                                           \
    X(real, double, real, value)                                                                   \
    X(in, const void *, in, value)                                                                 \
    X(out, void *, out, value)                                                                     \
    X(text, rk__text_arg, in, value.text)                                                          \
    X(atom, rk__atom_arg, in, value.name)                                                          \
    X(into_atom, rk__into_atom_arg, out, value.name)

#define RK__ARG_MAKER(name, type, member, expression)                                              \
    static inline rk_arg rk__arg_##name(type value) {                                              \
        rk_arg arg;                                                                                \
        arg.member = expression;                                                                   \
        return arg;                                                                                \
    }
RK__ARG_MAKERS(RK__ARG_MAKER)

/* Each row: the type of an argument, its kind, and the function that passes it. */
#define RK__ARG_TYPES(X)                                                                           \
    X(rk_term, TERM, term)                                                                         \
    X(bool, BOOL, integer)                                                                         \
    X(char, INT, integer)                                                                          \
    X(signed char, INT, integer)                                                                   \
    X(short, INT, integer)                                                                         \
    X(int, INT, integer)                                                                           \
    X(long, INT, integer)                                                                          \
    X(long long, INT, integer)                                                                     \
    X(unsigned char, INT, integer)                                                                 \
    X(unsigned short, INT, integer)                                                                \
    X(unsigned, INT, integer)                                                                      \
    X(unsigned long, UINT, natural)                                                                \
    X(unsigned long long, UINT, natural)                                                           \
    X(float, FLOAT, real)                                                                          \
    X(double, FLOAT, real)                                                                         \
    X(rk__text_arg, TEXT, text)                                                                    \
    X(rk__atom_arg, ATOM, atom)                                                                    \
    X(const rk_bytes_arg *, BYTES, in)                                                             \
    X(rk_term *, INTO_TERM, out)                                                                   \
    X(signed char *, INTO_INT8, out)                                                               \
    X(short *, INTO_INT16, out)                                                                    \
    X(int *, INTO_INT32, out)                                                                      \
    X(long *, INTO_INT64, out)                                                                     \
    X(long long *, INTO_INT64, out)                                                                \
    X(unsigned char *, INTO_UINT8, out)                                                            \
    X(unsigned short *, INTO_UINT16, out)                                                          \
    X(unsigned *, INTO_UINT32, out)                                                                \
    X(unsigned long *, INTO_UINT64, out)                                                           \
    X(unsigned long long *, INTO_UINT64, out)                                                      \
    X(float *, INTO_FLOAT, out)                                                                    \
    X(double *, INTO_DOUBLE, out)                                                                  \
    X(bool *, INTO_BOOL, out)                                                                      \
    X(rk__into_atom_arg, INTO_ATOM, into_atom)                                                     \
    X(const rk_into_text_arg *, INTO_TEXT, in)                                                     \
    X(const rk_into_bytes_arg *, INTO_BYTES, in)

/* Kinds that exist only to be refused, given `seen`, which has a bit for each kind in a call. */
#define RK__ARG_STRING 29
#define RK__ARG_UNKNOWN 30
#define RK__CHECK_KINDS(check, seen, may_bind)                                                     \
    check(!((seen) >> RK__ARG_STRING & 1),                                                         \
          "a char * could be text, an atom or a place to bind: wrap it in RK_AS_TEXT, "            \
          "RK_AS_BYTES, RK_AS_ATOM or RK_INTO_TEXT");                                              \
    check(!((seen) >> RK__ARG_UNKNOWN & 1),                                                        \
          "a pattern takes a term, an integer, a float, a bool, a pointer to one that is not "     \
          "const, or an RK_AS or RK_INTO form (cast a bit-field)");                                \
    check((may_bind) || !(((seen) & ((1 << RK__ARG_STRING) - 1)) >> RK_ARG_INTO_TERM),             \
          "rk_make takes values: only a match can bind a pointer")

static inline rk_term rk__make(rk_proc *self, rk_case c) {
    return rk_pattern_make(self, c.pattern, c.args);
}

static inline bool rk__match(rk_proc *self, rk_term term, rk_case c) {
    return rk_pattern_match(self, term, c.pattern, c.args);
}

static inline void rk__assert_match(rk_proc *self, rk_term term, rk_case c) {
    rk_pattern_assert(self, term, c.pattern, c.args);
}

static inline void rk__assert_receive(rk_proc *self, rk_time timeout, rk_case c) {
    rk_pattern_receive(self, timeout, c.pattern, c.args);
}

/* A case with no pattern is closed if it has no arguments either. Otherwise `args` points to one of
 * these. Only rk_select_cases takes either. */
typedef struct rk__named_case {
    rk_case inner;
    int name;
} rk__named_case;

static inline rk_case rk__case_if(bool condition, rk_case c) {
    rk_case closed = {NULL, NULL};
    return condition ? c : closed;
}

static inline rk_case rk__named(const rk__named_case *named) {
    rk_case c = {NULL, (const rk_arg *)(const void *)named};
    return c;
}

static inline int rk__int(int value) {
    return value;
}

static inline bool rk__selected(int number) {
    return number != 0;
}

static inline bool rk__bool(bool value) {
    return value;
}

static inline size_t rk__size(size_t size) {
    return size;
}

#define RK__FIRST(first, ...) first
#define RK__SECOND(first, second) second

/* What RK_UNPACK makes of each `(type, name)`. */
#define RK__DECLARATION(pair) RK__FIRST pair RK__SECOND pair = {0};
#define RK__ELEMENT(pair) ", %"
#define RK__ADDRESS(pair) , &RK__SECOND pair

/* Applies `f` to each argument after the first. */
#define RK__EACH(f, ...) RK__EACH_OF(RK__COUNT(__VA_ARGS__), f, __VA_ARGS__)
#define RK__EACH_OF(n, ...) RK__EACH_NOW(n, __VA_ARGS__)
#define RK__EACH_NOW(n, ...) RK__EACH_##n(__VA_ARGS__)
#define RK__COUNT(...)                                                                             \
    RK__PICK(__VA_ARGS__, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, \
             6, 5, 4, 3, 2, 1, 0)
#define RK__PICK(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18,  \
                 a19, a20, a21, a22, a23, a24, a25, n, ...)                                        \
    n
#define RK__EACH_1(f, text)
#define RK__EACH_2(f, text, a) f(a)
#define RK__EACH_3(f, text, a, ...) f(a) RK__EACH_2(f, text, __VA_ARGS__)
#define RK__EACH_4(f, text, a, ...) f(a) RK__EACH_3(f, text, __VA_ARGS__)
#define RK__EACH_5(f, text, a, ...) f(a) RK__EACH_4(f, text, __VA_ARGS__)
#define RK__EACH_6(f, text, a, ...) f(a) RK__EACH_5(f, text, __VA_ARGS__)
#define RK__EACH_7(f, text, a, ...) f(a) RK__EACH_6(f, text, __VA_ARGS__)
#define RK__EACH_8(f, text, a, ...) f(a) RK__EACH_7(f, text, __VA_ARGS__)
#define RK__EACH_9(f, text, a, ...) f(a) RK__EACH_8(f, text, __VA_ARGS__)
#define RK__EACH_10(f, text, a, ...) f(a) RK__EACH_9(f, text, __VA_ARGS__)
#define RK__EACH_11(f, text, a, ...) f(a) RK__EACH_10(f, text, __VA_ARGS__)
#define RK__EACH_12(f, text, a, ...) f(a) RK__EACH_11(f, text, __VA_ARGS__)
#define RK__EACH_13(f, text, a, ...) f(a) RK__EACH_12(f, text, __VA_ARGS__)
#define RK__EACH_14(f, text, a, ...) f(a) RK__EACH_13(f, text, __VA_ARGS__)
#define RK__EACH_15(f, text, a, ...) f(a) RK__EACH_14(f, text, __VA_ARGS__)
#define RK__EACH_16(f, text, a, ...) f(a) RK__EACH_15(f, text, __VA_ARGS__)
#define RK__EACH_17(f, text, a, ...) f(a) RK__EACH_16(f, text, __VA_ARGS__)
#define RK__EACH_18(f, text, a, ...) f(a) RK__EACH_17(f, text, __VA_ARGS__)
#define RK__EACH_19(f, text, a, ...) f(a) RK__EACH_18(f, text, __VA_ARGS__)
#define RK__EACH_20(f, text, a, ...) f(a) RK__EACH_19(f, text, __VA_ARGS__)
#define RK__EACH_21(f, text, a, ...) f(a) RK__EACH_20(f, text, __VA_ARGS__)
#define RK__EACH_22(f, text, a, ...) f(a) RK__EACH_21(f, text, __VA_ARGS__)
#define RK__EACH_23(f, text, a, ...) f(a) RK__EACH_22(f, text, __VA_ARGS__)
#define RK__EACH_24(f, text, a, ...) f(a) RK__EACH_23(f, text, __VA_ARGS__)
#define RK__EACH_25(f, text, a, ...) f(a) RK__EACH_24(f, text, __VA_ARGS__)

#ifdef __cplusplus
extern "C++" {
#include <initializer_list>
#include <type_traits>

template <typename T, typename = void> struct rk__arg_type {
    static constexpr int kind =
        std::is_convertible<T, const char *>::value ? RK__ARG_STRING : RK__ARG_UNKNOWN;
    static rk_arg pass(T);
};

#define RK__ARG_TYPE(type, name, maker)                                                            \
    template <> struct rk__arg_type<type> {                                                        \
        static constexpr int kind = RK_ARG_##name;                                                 \
        static rk_arg pass(type value) {                                                           \
            return rk__arg_##maker(value);                                                         \
        }                                                                                          \
    };
RK__ARG_TYPES(RK__ARG_TYPE)

template <typename T> struct rk__arg_type<T, std::enable_if_t<std::is_enum<T>::value>> {
    using number = std::underlying_type_t<T>;
    static constexpr int kind = rk__arg_type<number>::kind;
    static rk_arg pass(T value) {
        return rk__arg_type<number>::pass(static_cast<number>(value));
    }
};

/* A temporary, which lives as long as the call that it is an argument of. */
template <bool may_bind, typename... T> struct rk__call {
    RK__CHECK_KINDS(static_assert, (0 | ... | (1 << rk__arg_type<T>::kind)), may_bind);
    static_assert(sizeof...(T) <= RK_PATTERN_MAX_ARGS, "a pattern has too many arguments");
    static constexpr uint8_t kinds[] = {rk__arg_type<T>::kind..., 0};

    rk_pattern *pattern;
    rk_arg args[sizeof...(T) ? sizeof...(T) : 1];

    rk__call(rk_pattern *site, T... values)
        : pattern(site), args{rk__arg_type<T>::pass(values)...} {}

    operator rk_case() const {
        return {pattern, args};
    }
};

template <typename T> inline const T *rk__temporary(const T &value) {
    return &value;
}

inline void *rk__data_pointer(const char **data) {
    return data;
}

inline void *rk__data_pointer(const uint8_t **data) {
    return data;
}

inline void *rk__data_pointer(const void **data) {
    return data;
}

inline int rk__select(rk_proc *self, rk_time timeout, std::initializer_list<rk_case> cases) {
    return rk_select_cases(self, timeout, cases.begin(), cases.size());
}
}

#define RK__SCOPE(call) call
#define RK__INDIRECT(type, ...) rk__temporary(type{__VA_ARGS__})
#define RK__DATA_POINTER(data) rk__data_pointer(data)
#define RK__SELECT(self, timeout, ...) rk__select(self, timeout, {__VA_ARGS__})
#define RK__CASE(may_bind, ...)                                                                    \
    ([](const char *, auto... rk__values) {                                                        \
        using rk__type = rk__call<may_bind, decltype(rk__values)...>;                              \
        static rk_pattern rk__site = {nullptr, "" RK__FIRST(__VA_ARGS__, 0), rk__type::kinds,      \
                                      __FILE__, __LINE__};                                         \
        return rk__type(&rk__site, rk__values...);                                                 \
    }(__VA_ARGS__))

#else

/* The block ends the life of the arguments, so that all calls in a function share their room. */
#define RK__SCOPE(call) __extension__({ call; })
#define RK__INDIRECT(type, ...) (&(const type){__VA_ARGS__})
#define RK__DATA_POINTER(data)                                                                     \
    _Generic((data), const char ** : (data), const uint8_t ** : (data), const void ** : (data))
#define RK__SELECT(self, timeout, ...)                                                             \
    rk_select_cases(self, timeout, (const rk_case[]){__VA_ARGS__}, RK__COUNT(__VA_ARGS__))
#define RK__CASE(may_bind, ...)                                                                    \
    ((rk_case){RK__SITE(__COUNTER__, may_bind, __VA_ARGS__),                                       \
               (rk_arg[]){RK__EACH(RK__PASS, __VA_ARGS__)}})

/* `id` keeps a pattern among the arguments of another from shadowing its names. The kinds seen
 * are an array's size, because Clang refuses a compound literal inside an enum. */
#define RK__SITE(id, ...) RK__SITE_NOW(id, __VA_ARGS__)
#define RK__SITE_NOW(id, may_bind, ...)                                                            \
    __extension__({                                                                                \
        typedef char rk__seen_##id[1 RK__EACH(RK__KIND_BIT, __VA_ARGS__)];                         \
        RK__CHECK_KINDS(_Static_assert, sizeof(rk__seen_##id), may_bind);                          \
        static const uint8_t rk__kinds_##id[] = {RK__EACH(RK__KIND_ITEM, __VA_ARGS__) 0};          \
        static rk_pattern rk__site_##id = {NULL, "" RK__FIRST(__VA_ARGS__, 0), rk__kinds_##id,     \
                                           __FILE__, __LINE__};                                    \
        &rk__site_##id;                                                                            \
    })

#define RK__KIND_OF(type, name, maker)                                                             \
    type:                                                                                          \
    RK_ARG_##name,
#define RK__MAKER_OF(type, name, maker)                                                            \
    type:                                                                                          \
    rk__arg_##maker,
#define RK__KIND(x)                                                                                \
    _Generic((x), RK__ARG_TYPES(RK__KIND_OF) char *: RK__ARG_STRING, const char *: RK__ARG_STRING, default: RK__ARG_UNKNOWN)
#define RK__KIND_BIT(x) | 1 << RK__KIND(x)
#define RK__KIND_ITEM(x) RK__KIND(x),
#define RK__PASS(x) _Generic((x), RK__ARG_TYPES(RK__MAKER_OF) default : rk__arg_in)(x),

#endif

#endif
