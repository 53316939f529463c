/* segments.c: the grammar of `<<...>>`. A function that returns false has set the lexer's fault.
 *
 *     segment = value [":" size] ["/" word {"-" word}]
 *     value   = number | string | "%" | "_" | Name
 *     size    = integer | "%" | Name | "(" Name ("+" | "-") integer ")"
 *
 * Only a pattern may have "%", "_" or a Name.
 */
#include "platform/float_mode.h"
#include "term/text/spelling.h"
#include "term/text/syntax.h"
#include "util/utf8.h"

#include <math.h>
#include <string.h>

enum {
    MAX_UNIT = 256,
    MAX_SIZE = INT32_MAX /* of a size that is written out, in its units */
};

typedef struct {
    const uint8_t *text;
    size_t length;
    bool is_used;
} name;

typedef struct {
    rk__lexer *lexer;
    rk__reading *out;
    bool is_pattern;
    size_t first_segment; /* its offset in the reading's segments */
    size_t odd_bits;      /* how far into a byte the next segment starts */
    name names[RK_MAX_SIZE_NAMES];
    size_t name_count;

    /* The segment that is being read. */
    const uint8_t *start;
    rk__bits_segment segment;
    bool is_literal, has_size;
} reader;

/* Floats */

bool rk__float_to_bits(double value, size_t width, uint64_t *bits) {
    if (width == 64) {
        memcpy(bits, &value, sizeof value);
        return true;
    }
    RK_DEFAULT_FLOAT_MODE();
    value = rk__float_fence(value);
    volatile float rounded = (float)value;
    volatile bool fits = isfinite(rounded) || !isfinite(value);
    uint32_t narrow;
    memcpy(&narrow, &(float){rounded}, sizeof narrow);
    *bits = narrow;
    return fits;
}

double rk__float_from_bits(uint64_t bits, size_t width) {
    double value;
    memcpy(&value, &bits, sizeof value);
    if (width == 64)
        return value;
    float narrow;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    RK_DEFAULT_FLOAT_MODE();
    volatile float fenced = narrow;
    return rk__float_fence((double)fenced);
}

/* Literals */

static bool invalid(reader *in, const char *cause) {
    return rk__lex_fail(in->lexer, RK_INVALID, in->start, "%s", cause);
}

static rk__bits_segment *last_segment(const reader *in) {
    const rk__vector *segments = &in->out->segments;
    return segments->used > in->first_segment ? rk__vector_top(segments, sizeof in->segment) : NULL;
}

static rk__bits_segment *add_segment(reader *in, rk__bits_segment segment) {
    rk__bits_segment *added = rk__lex_push(in->lexer, &in->out->segments, sizeof *added);
    if (added)
        *added = segment;
    return added;
}

/* Appends to the run of literals that the binary ends with so far, or starts one. */
static bool add_bits(reader *in, uint64_t value, size_t width) {
    rk__vector *literals = &in->out->literals;
    rk__bits_segment *run = last_segment(in);
    if (!run || run->type != RK_BITS_LITERAL)
        run = add_segment(in, (rk__bits_segment){RK_BITS_LITERAL, .literal = literals->used});
    if (!run)
        return false;
    size_t had = (size_t)run->bits;
    if (!rk__lex_push(in->lexer, literals, (had + width + 7) / 8 - (had + 7) / 8))
        return false;
    rk__put_bits((uint8_t *)literals->items + run->literal, had, width, value);
    run->bits += (int64_t)width;
    in->odd_bits = (in->odd_bits + width) % 8;
    return true;
}

static bool add_number(reader *in, const rk__number *number) {
    const rk__bits_segment *segment = &in->segment;
    size_t width = (size_t)segment->bits;
    uint64_t magnitude = number->count > 0 ? number->limbs[0] : 0, bits;
    bool negative = number->negative && magnitude > 0;
    if (segment->type == RK_BITS_FLOAT) {
        if (!number->is_float)
            return invalid(in, "/float takes a float, such as 1.0");
        if (!rk__float_to_bits(number->real, width, &bits))
            return invalid(in, "the value does not fit a float of 32 bits");
    } else if (number->is_float || number->count > 1) {
        return invalid(in, "a segment takes an integer of at most 64 bits, or a /float");
    } else if (segment->type == RK_BITS_UTF8) {
        uint8_t bytes[RK_UTF8_MAX];
        if (negative || !rk__is_character(magnitude))
            return invalid(in, "/utf8 takes a Unicode character");
        width = 8 * rk__utf8_encode((uint32_t)magnitude, bytes);
        bits = rk__get_bits(bytes, 0, width);
    } else {
        if (!rk__fits_bits(magnitude, negative, width))
            return invalid(in, "the value does not fit its segment: add /utf8 or a size");
        bits = negative ? -magnitude : magnitude;
    }
    return add_bits(in, rk__in_segment_order(segment, bits, width), width);
}

static bool add_character(void *in, uint32_t character) {
    return add_number(in, &(rk__number){.limbs = &(uint64_t){character}, .count = 1});
}

/* Reads a number or a string, and adds it if `adds`. */
static bool read_literal(reader *in, bool adds) {
    rk__number number;
    if (rk__lex_peek(in->lexer) == '"')
        return rk__lex_strings(in->lexer, adds ? add_character : NULL, in);
    return rk__lex_number(in->lexer, &number) && (!adds || add_number(in, &number));
}

/* A literal's type comes after it, so it is read again once that is known. */
static bool add_literal(reader *in) {
    const uint8_t *end = in->lexer->at;
    in->lexer->at = in->start;
    bool added = read_literal(in, true);
    in->lexer->at = end;
    return added;
}

/* Values and sizes */

/* Reads a name, and returns its number: `name_count` if it is new, and then stores it in `*read`.
 */
static size_t read_name(reader *in, name *read) {
    *read = (name){.text = in->lexer->at};
    read->length = rk__lex_name(in->lexer);
    size_t index = 0;
    while (index < in->name_count && (in->names[index].length != read->length ||
                                      memcmp(in->names[index].text, read->text, read->length) != 0))
        index++;
    return index;
}

static bool define_name(reader *in) {
    name read;
    if (read_name(in, &read) < in->name_count)
        return invalid(in, "two fields have this name");
    if (in->name_count == RK_MAX_SIZE_NAMES)
        return rk__lex_fail(in->lexer, RK_LIMIT, in->start, "a binary has at most %d named fields",
                            RK_MAX_SIZE_NAMES);
    in->segment.value = (rk__operand){RK_OPERAND_NAME, in->name_count};
    in->names[in->name_count] = read;
    return true;
}

static bool accept_argument(reader *in, rk__operand *operand) {
    if (!in->is_pattern || !rk__lex_accept(in->lexer, "%"))
        return false;
    *operand = (rk__operand){RK_OPERAND_ARG, in->out->syntax.arg_count++};
    return true;
}

static bool read_value(reader *in) {
    uint32_t c = rk__lex_peek(in->lexer);
    in->start = in->lexer->at;
    in->is_literal = c == '"' || rk__starts_number(c);
    if (in->is_literal)
        return read_literal(in, false);
    if (!in->is_pattern)
        return rk__lex_expected(in->lexer, "an integer or a string");
    if (c == '_')
        return rk__lex_name(in->lexer) > 0;
    if (rk__is_upper(c))
        return define_name(in);
    return accept_argument(in, &in->segment.value) ||
           rk__lex_expected(in->lexer, "a number, a string, %, _ or a Name");
}

static bool read_count(reader *in, int64_t *count) {
    rk__number number;
    if (!rk__starts_number(rk__lex_peek(in->lexer)))
        return rk__lex_expected(in->lexer, "a size");
    if (!rk__lex_number(in->lexer, &number))
        return false;
    uint64_t magnitude = number.count > 0 ? number.limbs[0] : 0;
    if (number.is_float || number.negative || number.count > 1 || magnitude > MAX_SIZE)
        return invalid(in, "a size is a whole number below 2^31");
    *count = (int64_t)magnitude;
    return true;
}

/* Leaves the constant part of the size in `bits`, still in its units. */
static bool read_size(reader *in) {
    rk__bits_segment *segment = &in->segment;
    if (accept_argument(in, &segment->size))
        return true;
    bool has_offset = in->is_pattern && rk__lex_accept(in->lexer, "(");
    if (!has_offset && !(in->is_pattern && rk__is_upper(rk__lex_peek(in->lexer))))
        return read_count(in, &segment->bits);

    name read;
    rk__lex_peek(in->lexer);
    segment->size = (rk__operand){RK_OPERAND_NAME, read_name(in, &read)};
    if (segment->size.index == in->name_count)
        return invalid(in, "a size must name an earlier field of this binary");
    in->names[segment->size.index].is_used = true;
    if (!has_offset)
        return true;
    bool subtracts = rk__lex_accept(in->lexer, "-");
    if (!subtracts && !rk__lex_accept(in->lexer, "+"))
        return rk__lex_expected(in->lexer, "'+' or '-'");
    if (!read_count(in, &segment->bits))
        return false;
    segment->bits = subtracts ? -segment->bits : segment->bits;
    return rk__lex_accept(in->lexer, ")") || rk__lex_expected(in->lexer, "')'");
}

/* Types */

static bool read_unit(reader *in) {
    int64_t unit = 0;
    if (!rk__lex_accept(in->lexer, ":"))
        return rk__lex_expected(in->lexer, "':'");
    if (!read_count(in, &unit))
        return false;
    in->segment.unit = (unsigned)unit;
    return (in->has_size && unit >= 1 && unit <= MAX_UNIT) ||
           invalid(in, "a unit is from 1 to 256, and goes with a size");
}

/* `*seen` has a bit for each aspect that the segment's earlier words have set. */
static bool read_type_word(reader *in, unsigned *seen) {
    enum aspect {
        TYPE,
        SIGN,
        ORDER,
        UNIT
    };
    static const struct {
        const char *word;
        enum aspect aspect;
        int value;
    } words[] = {{"integer", TYPE, RK_BITS_INTEGER},
                 {"float", TYPE, RK_BITS_FLOAT},
                 {"utf8", TYPE, RK_BITS_UTF8},
                 {"binary", TYPE, RK_BITS_BINARY},
                 {"bytes", TYPE, RK_BITS_BINARY},
                 {"signed", SIGN, true},
                 {"unsigned", SIGN, false},
                 {"big", ORDER, false},
                 {"little", ORDER, true},
                 {"native", ORDER, __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__},
                 {"unit", UNIT, 0}};
    size_t i = 0;
    while (i < RK_COUNT_OF(words) && !rk__lex_accept(in->lexer, words[i].word))
        i++;
    if (i == RK_COUNT_OF(words))
        return rk__lex_expected(in->lexer, "integer, float, utf8, binary, signed, unsigned, big, "
                                           "little, native or unit");
    if (*seen & 1U << words[i].aspect)
        return invalid(in, "a segment has one type, one sign, one byte order and one unit");
    *seen |= 1U << words[i].aspect;
    if (words[i].aspect == TYPE)
        in->segment.type = (rk__bits_type)words[i].value;
    else if (words[i].aspect == SIGN)
        in->segment.is_signed = words[i].value;
    else if (words[i].aspect == ORDER)
        in->segment.is_little = words[i].value;
    return words[i].aspect != UNIT || read_unit(in);
}

/* Erlang's defaults: an integer has 8 bits and a float 64, and a binary's size is in bytes. */
static void apply_defaults(reader *in) {
    rk__bits_segment *segment = &in->segment;
    if (segment->unit == 0)
        segment->unit = segment->type == RK_BITS_BINARY ? 8 : 1;
    if (in->has_size)
        segment->bits *= segment->unit;
    else if (segment->type == RK_BITS_INTEGER || segment->type == RK_BITS_FLOAT)
        segment->bits = segment->type == RK_BITS_FLOAT ? 64 : 8;
    else
        segment->is_open = true;
    segment->is_little &= segment->type != RK_BITS_UTF8;
}

/* Why the segment makes no sense, or null. */
static const char *fault_of_segment(const reader *in) {
    const rk__bits_segment *segment = &in->segment;
    bool varies = segment->size.kind != RK_OPERAND_NONE;
    bool is_skipped = !in->is_literal && segment->value.kind == RK_OPERAND_NONE;
    if (in->is_literal && (varies || segment->type == RK_BITS_BINARY))
        return "a literal has a fixed size, and is not of type binary";
    if (segment->value.kind == RK_OPERAND_NAME && segment->type != RK_BITS_INTEGER)
        return "a named field is an integer";
    if (varies && segment->unit % 8 != 0)
        return "a size that varies counts whole bytes: add /binary or /unit:8";
    switch (segment->type) {
    case RK_BITS_INTEGER:
        if (!varies && !is_skipped && segment->bits > 64)
            return "an integer's size is up to 64 bits";
        return segment->is_little && segment->bits % 8 != 0
                   ? "a little-endian integer has whole bytes"
                   : NULL;
    case RK_BITS_FLOAT:
        return varies || (segment->bits != 32 && segment->bits != 64) ? "a float has 32 or 64 bits"
                                                                      : NULL;
    default:
        if (segment->type == RK_BITS_UTF8 && in->has_size)
            return "/utf8 takes no size";
        return !in->is_literal && (in->odd_bits != 0 || segment->bits % 8 != 0)
                   ? "a binary or a character starts and ends between two bytes"
                   : NULL;
    }
}

static bool read_segment(reader *in) {
    in->segment = (rk__bits_segment){0};
    if (!read_value(in))
        return false;
    in->has_size = rk__lex_accept(in->lexer, ":");
    if (in->has_size && !read_size(in))
        return false;
    unsigned seen = 0;
    for (const char *before = "/"; rk__lex_accept(in->lexer, before); before = "-")
        if (!read_type_word(in, &seen))
            return false;
    apply_defaults(in);
    const char *fault = fault_of_segment(in);
    if (fault)
        return invalid(in, fault);
    if (in->is_literal)
        return add_literal(in);
    in->name_count += in->segment.value.kind == RK_OPERAND_NAME;
    in->odd_bits = (in->odd_bits + (size_t)in->segment.bits) % 8;
    return add_segment(in, in->segment) != NULL;
}

/* The whole binary */

static bool read_segments(reader *in) {
    if (rk__lex_accept(in->lexer, ">>"))
        return true;
    do {
        if (!read_segment(in))
            return false;
    } while (rk__lex_accept(in->lexer, ","));
    if (!rk__lex_accept(in->lexer, ">>"))
        return rk__lex_expected(in->lexer, "',' or '>>'");
    for (size_t i = 0; i < in->name_count; i++)
        if (!in->names[i].is_used)
            return rk__lex_fail(in->lexer, RK_INVALID, in->names[i].text,
                                "a name serves only as a later size: use %% or _");
    return in->odd_bits == 0 || invalid(in, "the sizes must add up to a multiple of 8 bits");
}

bool rk__read_binary(rk__lexer *lexer, rk__reading *reading, bool is_pattern,
                     rk__syntax_node *node) {
    const size_t word = sizeof(rk__word);
    reader in = {lexer, reading, is_pattern, .first_segment = reading->segments.used};
    rk__vector *literals = &reading->literals;
    size_t header = literals->used / word, first_arg = reading->syntax.arg_count;
    if (!rk__lex_push(lexer, literals, word) || !read_segments(&in))
        return false;
    size_t unused = -literals->used % word;
    void *padding = rk__lex_push(lexer, literals, unused);
    if (!padding)
        return false;
    memset(padding, 0, unused);
    ((rk__word *)literals->items)[header] =
        rk__header(RK_BOX_BYTES, literals->used / word - header - 1, (unsigned)unused);

    rk__bits_segment *last = last_segment(&in);
    size_t count = (reading->segments.used - in.first_segment) / sizeof *last;
    if (!last || (count == 1 && last->type == RK_BITS_LITERAL)) {
        reading->segments.used = in.first_segment;
        node->code = RK_NODE_LITERAL;
        node->value = header;
    } else {
        last->is_last = true;
        node->code = RK_NODE_BINARY;
        node->value = in.first_segment / sizeof *last;
        node->first_arg = (uint8_t)first_arg;
        node->has_args = reading->syntax.arg_count > first_arg;
    }
    return true;
}
