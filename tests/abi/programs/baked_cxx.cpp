/* baked_cxx: prints, for the ABI record, what the headers' templates and overloads make of each
 * type that a C++ program can give to the public macros. */
#include "argument.h"

#include <rookery.h>

#include <inttypes.h>
#include <stdio.h>

enum plain {
    PLAIN = 3
};
enum class small : uint8_t {
    VALUE = 200
};
enum class wide : int64_t {
    VALUE = -2
};

struct name {
    operator const char *() const {
        return "name";
    }
};

struct ratio {
    explicit operator double() const {
        return 1.5;
    }
};

#define SHOW_AS(what, argument) show_argument(what, RK_CASE("%", argument))
#define SHOW(argument) SHOW_AS(#argument, argument)

template <typename T> static void show_number(const char *type, const char *pointer) {
    T place{};
    SHOW_AS(type, static_cast<T>(-1));
    SHOW_AS(pointer, &place);
}

#define SHOW_NUMBER(type) show_number<type>("(" #type ")-1", #type " *")

static void show_arguments() {
    SHOW_NUMBER(bool);
    SHOW_NUMBER(signed char);
    SHOW_NUMBER(short);
    SHOW_NUMBER(int);
    SHOW_NUMBER(long);
    SHOW_NUMBER(long long);
    SHOW_NUMBER(unsigned char);
    SHOW_NUMBER(unsigned short);
    SHOW_NUMBER(unsigned);
    SHOW_NUMBER(unsigned long);
    SHOW_NUMBER(unsigned long long);
    SHOW_NUMBER(float);
    SHOW_NUMBER(double);
    SHOW('a');
    SHOW(PLAIN);
    SHOW_AS("an enum class of uint8_t", small::VALUE);
    SHOW_AS("an enum class of int64_t", wide::VALUE);

    rk_term term = RK_NIL;
    char buffer[2] = "a";
    const char *text = nullptr;
    const uint8_t *bytes = nullptr;
    const void *data = nullptr;
    size_t size = 0;
    SHOW(term);
    SHOW(&term);
    SHOW(RK_AS_TEXT(buffer));
    SHOW(RK_AS_TEXT(name{}));
    SHOW(RK_AS_BYTES(buffer, 1));
    SHOW(RK_AS_ATOM(buffer));
    SHOW(RK_AS_BOOL(2));
    SHOW(RK_INTO_TEXT(buffer, 2));
    SHOW(RK_INTO_BYTES(&text, &size));
    SHOW(RK_INTO_BYTES(&bytes, &size));
    SHOW(RK_INTO_BYTES(&data, &size));
    SHOW(RK_INTO_ATOM(&text));
}

/* A count that is no constant takes the template. */
template <typename T> static void show_time(const char *what, T count) {
    printf("c++ RK_MILLIS of %s: %" PRId64 "\n", what, RK_MILLIS(count).ns);
}

static void show_times() {
    show_time("an int", 2);
    show_time("a negative int", -2);
    show_time("the largest uint64_t", UINT64_MAX);
    show_time("a double", 0.25);
    show_time("an enum", PLAIN);
    show_time("an enum class", small::VALUE);
    show_time("a class that converts to double", ratio{});
}

static void show_select(rk_proc *self) {
    long number = 0;
    rk_send(self, rk_self(self), rk_make(self, "{second, %}", 7));
    int chosen = rk_select(self, RK_SECONDS(0), RK_CASE("first"), RK_CASE("{second, %}", &number));
    printf("c++ rk_select of its second case: %d, binds %ld\n", chosen, number);
}

static void show_lists() {
    const rk_export *exports =
        RK_EXPORTS({"module", "first", 1, [](rk_proc *, rk_term term) { return term; }});
    printf("c++ a list such as RK_EXPORTS: %s, then %s\n", exports[0].function,
           exports[1].fn ? "more" : "a zeroed item");
}

static void show_all(rk_proc *self, rk_term) {
    show_arguments();
    show_times();
    show_select(self);
    show_lists();
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, show_all);
}
