/* baked: prints, for the ABI record, what the headers' inline functions and macros compile into a
 * program. scripts/abi builds it with and without RK_NO_INLINE, so the library must say the same.
 */
#include "argument.h"

#include <rookery.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void show_words(const char *what, const void *data, size_t size) {
    printf("baked %s:", what);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)data + at, sizeof word);
        printf(" %#" PRIx64, word);
    }
    putchar('\n');
}

static void show_number(const char *what, uint64_t number) {
    show_words(what, &number, sizeof number);
}

#define SHOW(expression)                                                                           \
    __extension__({                                                                                \
        __typeof__(expression) value = (expression);                                               \
        show_words(#expression, &value, sizeof value);                                             \
    })

static void show_immediates(rk_proc *self) {
    SHOW(rk_int(self, 5));
    SHOW(rk_int(self, -5));
    SHOW(rk_int(self, (INT64_C(1) << 61) - 1));
    SHOW(rk_int(self, -(INT64_C(1) << 61)));
    show_number("the tag of an integer past those", rk_int(self, INT64_C(1) << 61).bits & 3);
    show_number("the tag of an atom", rk_make(self, "ok").bits & 3);
    show_number("the tag of a pid", rk_self(self).bits & 3);
}

/* The words at the head of an rk_proc are read by their places, and not through a header's type. */
static uint64_t *head_word(rk_proc *self, size_t index) {
    return ((uint64_t *volatile *)self)[index];
}

static size_t room(rk_proc *self) {
    return (size_t)(head_word(self, 1) - head_word(self, 0));
}

static void show_objects(rk_proc *self) {
    rk_term one = rk_int(self, 1), two = rk_int(self, 2);
    while (room(self) < 5)
        rk_cons(self, one, two);

    const uint64_t *start = head_word(self, 0);
    rk_term cell = rk_cons(self, one, two);
    const uint64_t *middle = head_word(self, 0);
    rk_term tuple = rk_tuple2(self, one, two);
    const uint64_t *end = head_word(self, 0);
    show_number("[1 | 2], less word 0 of rk_proc", cell.bits - (uintptr_t)start);
    show_words("[1 | 2], in the heap", start, (size_t)(middle - start) * sizeof *start);
    show_number("{1, 2}, less word 0 of rk_proc", tuple.bits - (uintptr_t)middle);
    show_words("{1, 2}, in the heap", middle, (size_t)(end - middle) * sizeof *start);
    SHOW(rk_head(cell));
    SHOW(rk_tail(cell));
    SHOW(rk_element(tuple, 1));

    bool in_place = true;
    while (in_place && room(self) >= 2) {
        uintptr_t next = (uintptr_t)head_word(self, 0);
        in_place = (rk_cons(self, one, two).bits & ~(uint64_t)7) == next;
    }
    show_number("the heap is free up to word 1 of rk_proc", in_place);
}

static void show_tests(rk_proc *self) {
    rk_term samples =
        rk_make(self, "[1, ok, 1.5, [], [1], {}, {1, 2, 3}, #{}, <<1>>, 16#ffffffffffffffffff]");
    RK_FOR_EACH(term, samples) {
        char text[64];
        rk_format(text, sizeof text, term);
        printf("baked the tests that %s passes:%s%s%s%s\n", text, rk_is_none(term) ? " none" : "",
               rk_is_nil(term) ? " nil" : "", rk_is_cons(term) ? " cons" : "",
               rk_is_tuple(term) ? " tuple" : "");
    }
}

static void show_times(void) {
    SHOW(RK_NANOS(1));
    SHOW(RK_MICROS(1));
    SHOW(RK_MILLIS(1));
    SHOW(RK_SECONDS(1));
    SHOW(RK_SECONDS(-1));
    SHOW(RK_SECONDS(1e10));
}

static void show_results(rk_proc *self) {
    rk_term one = rk_int(self, 1), two = rk_int(self, 2);
    SHOW(RK_REPLY(one));
    SHOW(RK_STOP(one));
    SHOW(rk_then_stop(RK_REPLY(one), two));
    SHOW(rk_then_continue(RK_REPLY(one), two));
    SHOW(rk_then_timeout(RK_REPLY(one), RK_NANOS(3)));
    SHOW(rk_then_hibernate(RK_REPLY(one)));
}

#define SHOW_ARGUMENT(argument) show_argument(#argument, RK_CASE("%", argument))
#define SHOW_NUMBER_ARGUMENTS(type)                                                                \
    (show_argument("(" #type ")-1", RK_CASE("%", (type)-1)),                                       \
     show_argument(#type " *", RK_CASE("%", (type *)NULL)))

static void show_patterns(void) {
    const rk_pattern *site = RK_CASE("{a, b}").pattern;
    printf("baked a call site's rk_pattern: program %s, text %s, kinds {%d}, line %s\n",
           site->program ? "set" : "null", site->text, site->kinds[0], site->line ? "set" : "0");
    SHOW_NUMBER_ARGUMENTS(bool);
    SHOW_NUMBER_ARGUMENTS(signed char);
    SHOW_NUMBER_ARGUMENTS(short);
    SHOW_NUMBER_ARGUMENTS(int);
    SHOW_NUMBER_ARGUMENTS(long);
    SHOW_NUMBER_ARGUMENTS(long long);
    SHOW_NUMBER_ARGUMENTS(unsigned char);
    SHOW_NUMBER_ARGUMENTS(unsigned short);
    SHOW_NUMBER_ARGUMENTS(unsigned);
    SHOW_NUMBER_ARGUMENTS(unsigned long);
    SHOW_NUMBER_ARGUMENTS(unsigned long long);
    SHOW_NUMBER_ARGUMENTS(float);
    SHOW_NUMBER_ARGUMENTS(double);

    rk_term term = RK_NIL;
    char buffer[2] = "a";
    const char *text;
    size_t size;
    SHOW_ARGUMENT((char)'a');
    SHOW_ARGUMENT(term);
    SHOW_ARGUMENT(&term);
    SHOW_ARGUMENT(RK_AS_TEXT(buffer));
    SHOW_ARGUMENT(RK_AS_BYTES(buffer, 1));
    SHOW_ARGUMENT(RK_AS_ATOM(buffer));
    SHOW_ARGUMENT(RK_AS_BOOL(2));
    SHOW_ARGUMENT(RK_INTO_TEXT(buffer, 2));
    SHOW_ARGUMENT(RK_INTO_BYTES(&text, &size));
    SHOW_ARGUMENT(RK_INTO_ATOM(&text));
}

static void show_all(rk_proc *self, rk_term arguments) {
    (void)arguments;
    show_immediates(self);
    show_objects(self);
    show_tests(self);
    show_times();
    show_results(self);
    show_patterns();
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, show_all);
}
