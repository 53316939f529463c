/* Terms go out and come back, at any size and depth; and what cannot go out is refused. */
#include "encoding/samples.h"
#include "memory/pool.h"
#include "term/etf/external.h"
#include "term/refusal.h"

#include <math.h>
#include <string.h>

static void check_round_trip(rk_proc *self, rk_term term) {
    rk_term back = decoded(self, encoded(self, term));
    check_equal(self, back, term);
    check(rk_hash(back) == rk_hash(term));
}

static rk_term filled(rk_proc *self, size_t size) {
    rk_builder binary = {0};
    uint8_t *bytes = rk_builder_extend(self, &binary, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(i * 7);
    return rk_builder_finish(self, &binary);
}

/* Neither file may change: they were written by release 1.0. */
STRESSED_TEST(what_was_stored_still_decodes) {
    rk_term lines = RK_NIL;
    RK_FOR_EACH(sample, stored_samples(self))
        lines = rk_make(self, "[%, %, 10]", lines, rk_to_text(self, decoded(self, sample)));
    check_equal(self, rk_iolist_flatten(self, lines), contents_of(self, "version1.txt"));
}

STRESSED_TEST(every_form_goes_back_byte_for_byte) {
    RK_FOR_EACH(sample, stored_samples(self)) {
        rk_term term = decoded(self, sample);
        check_round_trip(self, term);
        if (rk_binary_bytes(sample)[1] != 80)
            check_equal(self, encoded(self, term), sample);
    }
}

static void echo(rk_proc *self, rk_term parent) {
    rk_send(self, parent, rk_receive(self, RK_FOREVER));
}

STRESSED_TEST(every_form_survives_sending_and_freezing) {
    RK_FOR_EACH(sample, stored_samples(self)) {
        rk_term term = decoded(self, sample);
        rk_send(self, rk_spawn(self, echo, rk_self(self)), term);
        check_equal(self, encoded(self, rk_receive(self, RK_FOREVER)), encoded(self, term));
        check_equal(self, encoded(self, rk_freeze(self, term)), encoded(self, term));
    }
}

STRESSED_TEST(depth_costs_no_stack) {
    rk_term term = RK_NIL;
    for (int i = 0; i < (under_stress() ? 100 : 100000); i++)
        term = rk_make(self, "{[#{k => %} | x], 1.5}", term);
    check_round_trip(self, term);
}

STRESSED_TEST(large_binaries_and_maps_come_back) {
    rk_term map = rk_map_new(self);
    for (int i = 0; i < (under_stress() ? 40 : 5000); i++)
        map = rk_map_put(self, map, rk_make(self, "{%}", random_below(1000000)), rk_int(self, i));
    rk_term large = filled(self, under_stress() ? 5000 : 5000000);
    check_round_trip(self, rk_make(self, "[%, %, %, %, end]", large, map, large, filled(self, 65)));
}

STRESSED_TEST(compression_is_used_only_if_it_helps) {
    rk_encode_options options = {.compression = 6};
    rk_term term = filled(self, 100000);
    rk_term binary;
    check_ok(rk_encode_with(self, term, &options, &binary));
    check_range(rk_binary_size(binary), 10, 2000);
    check_equal(self, decoded(self, binary), term);
    RK_FOR_EACH(small, parsed(self, "[[], abc, abcde, {a, b, c, d}]")) {
        check_ok(rk_encode_with(self, small, &options, &binary));
        check_equal(self, binary, encoded(self, small));
    }
}

/* The encoder's refusals */

PROCESS_TEST(what_erlang_cannot_hold_is_refused) {
    rk_term binary = RK_NONE;
    check_refused(self, rk_encode(self, rk_make(self, "{1, %}", NAN), &binary), RK_INVALID, 5,
                  "Erlang cannot hold #Float<nan>");
    check_refused(self, rk_encode(self, rk_float(self, -INFINITY), &binary), RK_INVALID, 1, "-inf");
    rk_term channel;
    check_refused(self, rk_encode(self, rk_placeholder(self, &channel), &binary), RK_INVALID, 1,
                  "Placeholder");
    check_refused(self, rk_encode(self, channel, &binary), RK_INVALID, 1, "Channel");
    rk_term huge = rk_make(self, "[131, 111, 0, 64, 0, 0, 0, %]", filled(self, 4 << 20));
    check_refused(self, rk_encode(self, decoded(self, rk_iolist_flatten(self, huge)), &binary),
                  RK_INVALID, 1, "an integer of 4 MiB");
    check(rk_is_none(binary));
}

REFUSAL_TEST(the_non_term_is_a_mistake, badarg, "expected a term", encoded(self, RK_NONE))

PROCESS_TEST(the_size_limit_is_exact) {
    rk_term terms = rk_cons(self, rk_tuple2(self, filled(self, 1000), filled(self, 9000)), RK_NIL);
    RK_FOR_EACH(sample, stored_samples(self))
        terms = rk_cons(self, decoded(self, sample), terms);
    RK_FOR_EACH(term, terms) {
        rk_term binary;
        rk_encode_options options = {.max_size = rk_binary_size(encoded(self, term)) - 1};
        check_ok(rk_encode_with(self, term, &options, &binary));
        options.max_size--;
        check_status(rk_encode_with(self, term, &options, &binary), RK_LIMIT);
    }
}

/* The limit is 1 GiB, so an early offset shows that the term was measured, and not written. */
static void check_refused_early(rk_proc *self, rk_term graph) {
    rk_term binary;
    check_status(rk_encode(self, graph, &binary), RK_LIMIT);
    check_term_contains(self, rk_reason(self), "would take more than 1073741824 bytes");
    check_range(rk_int_value(rk_element(rk_reason(self), 0)), 0, 16 << 20);
}

PROCESS_TEST(a_graph_with_too_many_paths_is_refused_early) {
    rk_term tuples = RK_NIL, cells = RK_NIL, maps = RK_NIL, binaries = filled(self, 10000);
    for (int i = 0; i < 100; i++) {
        tuples = rk_tuple2(self, tuples, tuples);
        cells = rk_cons(self, cells, cells);
        maps = rk_make(self, "#{a => %, b => %}", maps, maps);
        binaries = rk_tuple2(self, binaries, binaries);
    }
    rk_term tail = RK_NIL, suffixes = RK_NIL;
    for (int i = 0; i < 60000; i++) {
        tail = rk_cons(self, rk_int(self, 1), tail);
        suffixes = rk_cons(self, tail, suffixes);
    }
    RK_FOR_EACH(graph, rk_make(self, "[%, %, %, %, %]", tuples, cells, maps, binaries, suffixes))
        check_refused_early(self, graph);
}

PROCESS_TEST(a_graph_that_just_fits_is_written) {
    rk_term graph = RK_NIL;
    RK_FOR_EACH(sample, stored_samples(self))
        graph = rk_cons(self, decoded(self, sample), graph);
    for (int i = 0; i < 14; i++)
        graph = rk_tuple2(self, graph, graph);
    rk_term binary;
    rk_encode_options options = {.max_size = rk_binary_size(encoded(self, graph)) - 1};
    check_range(options.max_size, 8 << 20, 32 << 20);
    check_ok(rk_encode_with(self, graph, &options, &binary));
}

/* What a connection uses */

PROCESS_TEST(terms_follow_each_other_and_a_failure_adds_nothing) {
    rk_term large = filled(self, 200);
    rk__encoder encoder = {.splice_from = 100};
    check_ok(rk__encode(&encoder, rk_atom("a")));
    check_status(rk__encode(&encoder, rk_make(self, "{%, %}", large, NAN)), RK_INVALID);
    check_int(encoder.bytes.used + encoder.splices.used + encoder.spliced_size, 3);
    check_ok(rk__encode(&encoder, rk_make(self, "{%, 1}", large)));
    check_equal(self, rk_binary(self, encoder.bytes.items, encoder.bytes.used),
                BYTES(self, "w\1ah\2m\0\0\0\310a\1"));
    const rk__splice *splice = encoder.splices.items;
    check(splice->at == 10 && splice->size == 200 && splice->bytes == rk_binary_bytes(large));
    rk__encoder_free(&encoder);
}

PROCESS_TEST(a_decoder_reads_on_and_slices_what_is_large) {
    static const uint8_t head[] = {97, 7, 119, 3, 'n', 'e', 'w', 109, 0, 0, 3, 0};
    rk__shared *frame = rk__shared_bytes(sizeof head + 768);
    uint8_t *bytes = memset(frame->data, 'x', frame->size);
    memcpy(bytes, head, sizeof head);
    rk_term term;
    rk__decoder decoder = {bytes, frame->size, .owner = frame, .new_atoms = 5};
    check_ok(rk__decode(self, &decoder, &term));
    check_term(self, term, "7");
    check_ok(rk__decode(self, &decoder, &term));
    check_int(decoder.new_atoms, 4);
    check_ok(rk__decode(self, &decoder, &term));
    check_int(decoder.at, frame->size);
    rk__shared_release(frame);
    check(rk_binary_bytes(term) == bytes + sizeof head);
}

/* Lack of memory */

static void convert_with_a_failure(rk_proc *self, rk_term nth) {
    static const rk_resource_type type = {.name = "thing"};
    rk_term term = rk_tuple2(self, filled(self, 5000), rk_resource_new(self, &type, 8, 0));
    RK_FOR_EACH(sample, stored_samples(self))
        term = rk_make(self, "[{[% | x]}, %]", term, decoded(self, sample));
    rk_term binary, back;
    rk__pool_fail_nth(rk_int_value(nth));
    rk_status status = rk_encode_with(self, term, &(rk_encode_options){.compression = 1}, &binary);
    if (status == RK_OK)
        status = try_decode(self, binary, NULL, &back);
    bool is_past_the_last = rk__pool_fail_nth(0) > 0;
    if (status != RK_OK)
        rk_exit(self, rk_reason(self));
    check_equal(self, back, term);
    rk_exit(self, rk_bool(is_past_the_last));
}

PROCESS_TEST_WITH(each_allocation_may_fail, .schedulers = 1) {
    int failures = 0;
    for (int nth = 1;; nth++) {
        rk_term reason = exit_reason_of(self, convert_with_a_failure, rk_int(self, nth));
        if (rk_equal(reason, rk_bool(true)))
            break;
        if (!rk_is_bool(reason)) {
            check_term_contains(self, reason, "no_memory");
            failures++;
        }
    }
    check_range(failures, 8, 1000);
}
