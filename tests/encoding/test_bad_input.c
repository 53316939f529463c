/* The decoder names what is wrong and where, keeps its limits, and leaves a sound heap. */
#include "encoding/samples.h"
#include "term/core/atom.h"

#include <stdio.h>

#define PADDING 100

/* Tries `bytes` at the end of the input and before more, which take different paths. */
static void check_invalid(rk_proc *self, rk_term bytes, size_t offset, const char *cause) {
    static const uint8_t padding[PADDING];
    rk_term term = RK_NONE;
    rk_term padded =
        rk_iolist_flatten(self, rk_make(self, "[%, %]", bytes, RK_AS_BYTES(padding, PADDING)));
    check_refused(self, try_decode(self, bytes, NULL, &term), RK_INVALID, offset, cause);
    check_refused(self, try_decode(self, padded, NULL, &term), RK_INVALID, offset, cause);
    check(rk_is_none(term));
}

STRESSED_TEST(a_refusal_names_its_cause_and_offset) {
    check_invalid(self, BYTES(self, "{a}"), 0, "starts with 131");
    check_invalid(self, BYTES(self, "\203jj"), 2, "more bytes follow");
    check_invalid(self, BYTES(self, "\203h\2j\1"), 4, "expected a term, found tag 1");
    check_invalid(self, BYTES(self, "\203h\1w\2\300\200"), 3, "an atom is not UTF-8");
    check_invalid(self, BYTES(self, "\203F\177\370\0\0\0\0\0\0"), 1, "not finite");
    check_invalid(self, BYTES(self, "\203h\1t\0\0\0\2a\1jb\0\0\0\1j"), 3, "same key twice");
    check_invalid(self, BYTES(self, "\203Xa\1"), 1, "expected an atom, found tag 97");
    check_invalid(self, BYTES(self, "\203Z\0\6"), 1, "a reference has 6 words");
    check_invalid(self, BYTES(self, "\203C\0\0\0\0\2"), 1, "unknown flags 2");
    check_invalid(self, BYTES(self, "\203R\0"), 1, "found tag 82");
    check_invalid(self, BYTES(self, "\203y"), 1, "`local`");
    check_invalid(self, BYTES(self, "\203P\0\0\0\1zz"), 8, "corrupt");
    check_invalid(self, BYTES(self, "\203Xw\13pe1@rookery\0\0\0\0\27\0\0\0\0\0\0\1"), 1, "of a PE");
}

STRESSED_TEST(a_large_map_may_not_repeat_a_key) {
    rk_term pairs = RK_NIL;
    for (int i = 0; i < 40; i++)
        pairs = rk_make(self, "[97, %, 106 | %]", i % 39, pairs);
    check_invalid(self, rk_iolist_flatten(self, rk_make(self, "[131, 116, 0, 0, 0, 40, %]", pairs)),
                  1, "same key twice");
}

PROCESS_TEST_WITH(a_false_length_allocates_nothing, .heap.max_size = 1 << 20) {
    rk_term term;
    for (const char *tag = "ilmotMC"; *tag; tag++) {
        rk_term bytes = rk_make(self, "[131, %, 255, 255, 255, 255, 1, 119, 0, 119, 0]", (int)*tag);
        check_refused(self, try_decode(self, rk_iolist_flatten(self, bytes), NULL, &term),
                      RK_INVALID, 1, "the data ends");
    }
    /* Each of these tuples claims the same 20,000 bytes. */
    rk_term nested = RK_NIL;
    for (int i = 0; i < 5000; i++)
        nested = rk_cons(self, BYTES(self, "i\0\0\116\40"), nested);
    nested = rk_iolist_flatten(self, rk_make(self, "[131, %]", nested));
    check_refused(self, try_decode(self, nested, NULL, &term), RK_INVALID, 6, "20000 parts");
    rk_term claim = BYTES(self, "\203P\3\0\0\0x\234\313\2\0\0k\0k");
    check_refused(self, try_decode(self, claim, NULL, &term), RK_INVALID, 15,
                  "size that it states");
}

PROCESS_TEST(inflation_has_a_limit) {
    static const uint8_t zeros[100000];
    rk_term term, binary;
    check_ok(rk_encode_with(self, rk_binary(self, zeros, sizeof zeros),
                            &(rk_encode_options){.compression = 9}, &binary));
    rk_decode_options options = {.max_inflated = sizeof zeros + 5};
    check_ok(try_decode(self, binary, &options, &term));
    options.max_inflated--;
    check_refused(self, try_decode(self, binary, &options, &term), RK_LIMIT, 1, "limit of 100004");
    check_refused(self, try_decode(self, BYTES(self, "\203P\4\0\0\1"), NULL, &term), RK_LIMIT, 1,
                  "limit of 67108864");

    rk_term stream = rk_binary_slice(self, binary, 6, rk_binary_size(binary) - 6);
    rk_term understated =
        rk_iolist_flatten(self, rk_make(self, "[131, 80, 0, 0, 0, 9, %]", stream));
    check_status(try_decode(self, understated, NULL, &term), RK_INVALID);
    check_term_contains(self, rk_reason(self), "size that it states");
}

PROCESS_TEST(depth_can_be_limited) {
    rk_term term = RK_NIL, back;
    for (size_t depth = 1; depth < 70; depth++) {
        term = rk_make(self, "{%}", term);
        rk_decode_options options = {.max_depth = depth};
        check_ok(try_decode(self, encoded(self, term), &options, &back));
        check_refused(self,
                      try_decode(self, encoded(self, rk_make(self, "{%}", term)), &options, &back),
                      RK_LIMIT, 1 + 2 * depth, "nested more than");
    }
}

/* A tuple of `count` atoms that no other call has named. */
static rk_term fresh_atoms(rk_proc *self, int count) {
    static int serial;
    rk_term parts = RK_NIL;
    for (int i = 0; i < count; i++) {
        char atom[32];
        (void)snprintf(atom, sizeof atom, "w\13fresh%06d", serial++);
        parts = rk_cons(self, rk_text(self, atom), parts);
    }
    return rk_iolist_flatten(self, rk_make(self, "[131, 105, 0, %, %, %, %]", count >> 16,
                                           count >> 8 & 255, count & 255, parts));
}

PROCESS_TEST(new_atoms_have_a_limit) {
    rk_term term, three = fresh_atoms(self, 3);
    size_t before = rk__atom_count();
    rk_decode_options existing = {.existing_atoms = true};
    check_refused(self, try_decode(self, three, &existing, &term), RK_LIMIT, 6, "new atoms");
    check_int(rk__atom_count(), before);
    check_refused(self, try_decode(self, three, &(rk_decode_options){.max_new_atoms = 2}, &term),
                  RK_LIMIT, 32, "new atoms");
    check_ok(try_decode(self, three, &(rk_decode_options){.max_new_atoms = 1}, &term));
    check_ok(try_decode(self, three, &existing, &term));
    check_refused(self, try_decode(self, fresh_atoms(self, 65537), NULL, &term), RK_LIMIT,
                  6 + 65536 * 13, "new atoms");
}

PROCESS_TEST_WITH(input_cannot_fill_the_atom_table, .max_atoms = 1600) {
    rk_term term;
    check_status(try_decode(self, fresh_atoms(self, 1600), NULL, &term), RK_LIMIT);
    check_term_contains(self, rk_reason(self), "nearly full");
    check_int(rk__atom_count(), 1500);
    check_ok(rk_try_atom("own", 3, &term));
}

PROCESS_TEST(new_origins_have_a_limit) {
    rk_term term, pids = BYTES(self, "\203h\2Xw\2ok\0\0\0\1\0\0\0\1\0\0\0\5"
                                     "Xw\2ok\0\0\0\1\0\0\0\2\0\0\0\5");
    rk_decode_options existing = {.existing_atoms = true}, one = {.max_new_origins = 1};
    check_refused(self, try_decode(self, pids, &existing, &term), RK_LIMIT, 3, "new origins");
    check_refused(self, try_decode(self, pids, &one, &term), RK_LIMIT, 20, "new origins");
    check_ok(try_decode(self, pids, &one, &term));
    check_ok(try_decode(self, pids, &existing, &term));
}

/* The stored samples, and one that holds them all, so that most of it takes the quick path. */
static rk_term samples(rk_proc *self) {
    rk_term all = rk_make(self, "[%, %]", rk_self(self), rk_alias(self));
    RK_FOR_EACH(sample, stored_samples(self))
        all = rk_cons(self, decoded(self, sample), all);
    return rk_cons(self, encoded(self, all), stored_samples(self));
}

STRESSED_TEST(every_truncation_is_refused) {
    RK_FOR_EACH(sample, samples(self))
        for (size_t size = 0; size < rk_binary_size(sample); size++) {
            rk_term term;
            check_status(try_decode(self, rk_binary_slice(self, sample, 0, size), NULL, &term),
                         RK_INVALID);
            check_term_contains(self, rk_reason(self), "the data ends");
        }
}

STRESSED_TEST(corrupt_input_is_refused_or_is_a_sound_term) {
    int accepted = 0, refused = 0;
    RK_FOR_EACH(sample, samples(self))
        for (int round = 0; round < (under_stress() ? 100 : 5000); round++) {
            rk_builder copy = {0};
            rk_builder_append(self, &copy, rk_binary_bytes(sample), rk_binary_size(sample));
            for (uint64_t left = 1 + random_below(3); left > 0; left--)
                copy.bytes[random_below(copy.size)] =
                    (uint8_t)(random_below(2) ? 97 + random_below(24) : random_bits());
            rk_term term;
            if (try_decode(self, rk_builder_finish(self, &copy), NULL, &term) != RK_OK) {
                check_range(rk_int_value(rk_element(rk_reason(self), 0)), 0,
                            rk_binary_size(sample));
                refused++;
                continue;
            }
            check_equal(self, decoded(self, encoded(self, term)), term);
            accepted++;
        }
    check(accepted > 0 && refused > 0);
}
