/* terms.c: each target reads its input, writes what it got, and reads that again. */
#include "fuzz/targets/stage.h"
#include "term/identity/origin.h"
#include "term/pattern/program.h"

#include <ctype.h>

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

/* What a field of a binary is bound to. */
typedef union {
    rk_term term;
    uint64_t number;
    char text[8];
    struct {
        const void *data;
        size_t size;
    } bytes;
} variable;

typedef struct {
    uint8_t kinds[MAX_ARGUMENTS];
    rk_arg args[MAX_ARGUMENTS];
    size_t count;
} arguments;

/* Null if the pattern is refused, or cannot be put to that use. */
static rk_pattern *compiled(rk_proc *self, const char *text, const arguments *with, bool to_make) {
    rk_pattern *pattern;
    if (rk_pattern_new(self, text, with->kinds, with->count, &pattern) != RK_OK)
        return NULL;
    if (!(to_make ? rk__program_of(pattern)->cannot_make : rk__program_of(pattern)->cannot_match))
        return pattern;
    rk_pattern_free(pattern);
    return NULL;
}

static bool matches(rk_proc *self, const char *text, const arguments *with, rk_term subject) {
    rk_pattern *pattern = compiled(self, text, with, false);
    bool does = pattern && rk_pattern_match(self, subject, pattern, with->args);
    rk_pattern_free(pattern);
    return does;
}

/* `rest` has a byte for each %, and then a binary. A digit stands for that number, and any other
 * byte for a kind of variable. Variables of any kinds match only if terms do, and those terms must
 * make the same binary again. */
static bool try_bits(rk_proc *self, const char *text, rk__bytes rest) {
    variable fields[MAX_ARGUMENTS] = {0}, variables[MAX_ARGUMENTS];
    rk_into_text_arg texts[MAX_ARGUMENTS];
    rk_into_bytes_arg pieces[MAX_ARGUMENTS];
    arguments terms = {0}, typed = {0};
    for (const char *at = text; (at = strchr(at, '%')); at++) {
        size_t i = terms.count++;
        if (i == MAX_ARGUMENTS || i == rest.size)
            return false;
        texts[i] = (rk_into_text_arg){variables[i].text, sizeof variables[i].text};
        pieces[i] = (rk_into_bytes_arg){&variables[i].bytes.data, &variables[i].bytes.size};
        bool is_value = isdigit(rest.bytes[i]);
        uint8_t kind =
            RK_ARG_INTO_TERM + rest.bytes[i] % (RK_ARG_INTO_BYTES - RK_ARG_INTO_TERM + 1);
        terms.kinds[i] = is_value ? RK_ARG_INT : RK_ARG_INTO_TERM;
        terms.args[i] =
            is_value ? (rk_arg){.integer = rest.bytes[i] - '0'} : (rk_arg){.out = &fields[i]};
        typed.kinds[i] = is_value ? RK_ARG_INT : kind;
        typed.args[i] = is_value                    ? terms.args[i]
                        : kind == RK_ARG_INTO_TEXT  ? (rk_arg){.in = &texts[i]}
                        : kind == RK_ARG_INTO_BYTES ? (rk_arg){.in = &pieces[i]}
                                                    : (rk_arg){.out = &variables[i]};
    }
    typed.count = terms.count;
    rk_term subject = rk_binary(self, rest.bytes + terms.count, rest.size - terms.count);
    bool fits_types = matches(self, text, &typed, subject);
    if (!matches(self, text, &terms, subject)) {
        RK_REQUIRE(!fits_types);
        return false;
    }
    for (size_t i = 0; i < terms.count; i++) {
        if (terms.kinds[i] == RK_ARG_INTO_TERM) {
            terms.kinds[i] = RK_ARG_TERM;
            terms.args[i].term = fields[i].term;
        }
    }
    rk_pattern *maker = compiled(self, text, &terms, true);
    if (maker)
        fuzz_require_same(subject, rk_pattern_make(self, maker, terms.args));
    rk_pattern_free(maker);
    return true;
}

/* With 0 for each % and _, a pattern is often a term that it matches. A NUL ends a pattern, and
 * what follows is for try_bits. */
static bool run_text(rk_proc *self, const uint8_t *bytes, size_t size) {
    const uint8_t *end = size > 0 ? memchr(bytes, 0, size) : NULL;
    if (end &&
        try_bits(self, (const char *)bytes, (rk__bytes){end + 1, size - (size_t)(end + 1 - bytes)}))
        return true;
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

static rk_term with_binary(rk_proc *self, rk_term seeds, const char *pattern, const char *kinds,
                           rk_term binary) {
    rk_term seed = rk_make(self, "<<%/binary, 0, %/binary, %/binary>>", RK_AS_TEXT(pattern),
                           RK_AS_TEXT(kinds), binary);
    return rk_cons(self, seed, seeds);
}

static rk_term patterns_with_binaries(rk_proc *self) {
    rk_term seeds = with_binary(
        self, RK_NIL, "<<%:4, 3:4, %:16/little-signed, %:%/unit:8, %/utf8, %:32/float>>",
        "\5\2\4"
        "3\7\11",
        rk_make(self, "<<1:4, 3:4, -2:16/little, 5:24, 8364/utf8, 1.5:32/float>>"));
    seeds = with_binary(self, seeds, "<<N:8, %:(N-1)/binary, %/binary, \"\\r\\n\", %/bytes>>",
                        "\15\16\17", rk_text(self, "\4abcline\r\nrest"));
    return with_binary(self, seeds, "<<%:1, N:7, _:N/unit:8, %:64/signed, %:64/float-little>>",
                       "\13\4\12", rk_make(self, "<<1:1, 1:7, 0, -1:64, 0.5:64/float-little>>"));
}

static rk_term lines_of_text(rk_proc *self) {
    rk_term file = fuzz_read_file(self, "fuzz/text.seeds"), lines = patterns_with_binaries(self);
    for (const char *line = rk_c_string(self, file); *line; line += strcspn(line, "\n") + 1)
        lines = rk_cons(self, rk_binary(self, line, strcspn(line, "\n")), lines);
    return lines;
}

const fuzz_target fuzz_text = {.seeds = lines_of_text, .run = run_text};
