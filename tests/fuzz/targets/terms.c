/* terms.c: each target reads its input, writes what it got, and reads that again. */
#include "fuzz/targets/stage.h"
#include "term/identity/origin.h"
#include "term/pattern/program.h"

#define MAX_ARGUMENTS 16

static void require_round_trip(rk_proc *self, rk_term term) {
    rk_term binary, back, again;
    RK_REQUIRE(rk_encode(self, term, &binary) == RK_OK);
    RK_REQUIRE(rk_decode(self, rk_binary_bytes(binary), rk_binary_size(binary), &back) == RK_OK);
    fuzz_require_same(term, back);
    RK_REQUIRE(rk_encode(self, back, &again) == RK_OK && rk_equal(binary, again));
}

static bool run_decode(rk_proc *self, const uint8_t *bytes, size_t size) {
    rk_term term;
    size_t used;
    rk_decode_options options = {.max_inflated = 1 << 16};
    if (rk_decode_with(self, bytes, size, &options, &term, &used) != RK_OK) {
        RK_REQUIRE(rk_uint_value(rk_element(rk_reason(self), 0)) <= size);
        return false;
    }
    char text[256];
    RK_REQUIRE(used <= size && rk_format(text, sizeof text, term) > 0);
    require_round_trip(self, term);
    fuzz_require_packable(term);
    return true;
}

/* With the same identity in each run, the pids and references in the corpus stay this node's. */
static void take_a_name(rk_proc *self) {
    fuzz_open_pes(self);
    rk__set_local_node(rk_atom(FUZZ_NODE), FUZZ_CREATION);
}

static rk_term encoded_samples(rk_proc *self) {
    rk_term seeds = rk_make(self, "[%]", fuzz_read_file(self, "encoding/version1.etf"));
    for (rk_term samples = fuzz_samples(self), term, seed; rk_list_next(&samples, &term);) {
        for (int level = 0; level < 2; level++) {
            rk_encode_options options = {.compression = level};
            RK_REQUIRE(rk_encode_with(self, term, &options, &seed) == RK_OK);
            seeds = rk_cons(self, seed, seeds);
        }
    }
    return seeds;
}

const fuzz_target fuzz_decode = {take_a_name, encoded_samples, run_decode};

static bool try_term(rk_proc *self, const char *text, size_t size, rk_term *term) {
    if (rk_parse(self, text, size, term) != RK_OK)
        return false;
    rk_term printed = rk_to_text(self, *term);
    rk_term back;
    RK_REQUIRE(rk_parse(self, (const char *)rk_binary_bytes(printed), rk_binary_size(printed),
                        &back) == RK_OK);
    fuzz_require_same(*term, back);
    require_round_trip(self, *term);
    return true;
}

/* A use that the pattern does not allow would end the process. */
static void use_pattern(rk_proc *self, rk_pattern *pattern, rk_term subject) {
    static const rk_arg zeros[MAX_ARGUMENTS];
    const rk__program *program = rk__program_of(pattern);
    rk_term made = program->cannot_make ? RK_NONE : rk_pattern_make(self, pattern, zeros);
    if (program->cannot_match)
        return;
    (void)rk_pattern_match(self, subject, pattern, zeros);
    /* A map that repeats a key does not match what it makes. */
    RK_REQUIRE(rk_is_none(made) || rk_pattern_match(self, made, pattern, zeros) ||
               strstr(pattern->text, "=>"));
}

/* Tries each count of arguments, since a % may be in a string. */
static bool try_pattern(rk_proc *self, const char *text, rk_term subject) {
    uint8_t kinds[MAX_ARGUMENTS];
    memset(kinds, RK_ARG_INT, sizeof kinds);
    size_t marks = 0;
    for (const char *at = text; (at = strchr(at, '%')) && marks < MAX_ARGUMENTS; at++)
        marks++;
    for (size_t count = 0; count <= marks; count++) {
        rk_pattern *pattern;
        if (rk_pattern_new(self, text, kinds, count, &pattern) == RK_OK) {
            use_pattern(self, pattern, subject);
            rk_pattern_free(pattern);
            return true;
        }
    }
    return false;
}

/* With 0 for each % and _, a pattern is often a term that it matches. */
static bool run_text(rk_proc *self, const uint8_t *bytes, size_t size) {
    rk_term subject = RK_NIL;
    bool is_term = try_term(self, (const char *)bytes, size, &subject);
    rk_builder zeroed = {0};
    rk_builder_append(self, &zeroed, bytes, size);
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '%' || bytes[i] == '_')
            zeroed.bytes[i] = '0';
    if (size > 0)
        try_term(self, (const char *)zeroed.bytes, size, &subject);
    const char *text = rk_c_string(self, rk_binary(self, bytes, size));
    return (text && try_pattern(self, text, subject)) || is_term;
}

static rk_term lines_of_text(rk_proc *self) {
    rk_term file = fuzz_read_file(self, "fuzz/text.seeds"), lines = RK_NIL;
    for (const char *line = rk_c_string(self, file); *line; line += strcspn(line, "\n") + 1)
        lines = rk_cons(self, rk_binary(self, line, strcspn(line, "\n")), lines);
    return lines;
}

const fuzz_target fuzz_text = {.seeds = lines_of_text, .run = run_text};
