/* lexer.c: reads space, atoms, characters and numbers. Positions are worked out only for a fault.
 */
#include "term/text/lexer.h"

#include "platform/float_mode.h"
#include "rookery/term.h"
#include "term/core/atom.h"
#include "term/text/number_text.h"
#include "term/text/spelling.h"
#include "util/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_BASE 36U

/* Far past the range of a double, however many digits come before the exponent. */
#define HUGE_EXPONENT (UINT64_C(1) << 48)

/* Faults */

bool rk__lex_fail(rk__lexer *lexer, rk_status status, const uint8_t *where, const char *format,
                  ...) {
    rk__fault *fault = lexer->fault;
    *fault = (rk__fault){.status = status, .line = 1, .column = 1};
    for (const uint8_t *at = lexer->start; at < where; at++) {
        if (*at == '\n' || (*at == '\r' && (at + 1 == lexer->end || at[1] != '\n'))) {
            fault->line++;
            fault->column = 1;
        } else if (!rk__utf8_continues(*at)) {
            fault->column++;
        }
    }
    va_list args;
    va_start(args, format);
    (void)vsnprintf(fault->cause, sizeof fault->cause, format, args);
    va_end(args);
    return false;
}

/* The size of the next character: zero at the end, or if it is no UTF-8. */
static size_t look(const rk__lexer *lexer, uint32_t *character) {
    *character = 0;
    if (lexer->at == lexer->end)
        return 0;
    return rk__utf8_decode(lexer->at, (size_t)(lexer->end - lexer->at), character);
}

bool rk__lex_expected(rk__lexer *lexer, const char *what) {
    char found[48] = "the end of the text";
    uint32_t c;
    size_t size = look(lexer, &c);
    if (c > ' ' && c < 0x7F)
        (void)snprintf(found, sizeof found, "'%c'", (int)c);
    else if (size > 0)
        (void)snprintf(found, sizeof found, "U+%04" PRIX32, c);
    else if (lexer->at < lexer->end)
        (void)snprintf(found, sizeof found, "the byte 0x%02X, which is not UTF-8", *lexer->at);
    return rk__lex_fail(lexer, RK_INVALID, lexer->at, "expected %s, found %s", what, found);
}

static bool out_of_memory(rk__lexer *lexer) {
    return rk__lex_fail(lexer, RK_NO_MEMORY, lexer->at, "out of memory");
}

void *rk__lex_push(rk__lexer *lexer, rk__vector *vector, size_t size) {
    void *item = rk__vector_push(vector, size);
    if (!item)
        out_of_memory(lexer);
    return item;
}

/* Space and symbols */

/* The byte `ahead` places on, or zero past the end. */
static uint8_t byte_at(const rk__lexer *lexer, size_t ahead) {
    return ahead < (size_t)(lexer->end - lexer->at) ? lexer->at[ahead] : 0;
}

static bool take_byte(rk__lexer *lexer, uint8_t byte) {
    bool found = byte_at(lexer, 0) == byte;
    lexer->at += found;
    return found;
}

uint32_t rk__lex_peek(rk__lexer *lexer) {
    for (;;) {
        uint32_t c;
        size_t size = look(lexer, &c);
        if (c == '%' && lexer->comments) {
            while (lexer->at < lexer->end && *lexer->at != '\n' && *lexer->at != '\r')
                lexer->at++;
        } else if ((c > 0 && c <= ' ') || (c >= 0x80 && c <= 0xA0)) {
            lexer->at += size;
        } else {
            return c;
        }
    }
}

bool rk__lex_accept(rk__lexer *lexer, const char *symbol) {
    size_t size = 0;
    rk__lex_peek(lexer);
    for (; symbol[size]; size++)
        if (byte_at(lexer, size) != (uint8_t)symbol[size])
            return false;
    lexer->at += size;
    return true;
}

/* Characters */

static unsigned digit_value(uint8_t byte) {
    if (rk__is_digit(byte))
        return byte - (unsigned)'0';
    unsigned letter = (byte | 0x20U) - 'a';
    return letter < 26 ? letter + 10 : MAX_BASE;
}

/* Reads up to `most` digits, and returns how many. The value stops growing past any character. */
static size_t take_code(rk__lexer *lexer, unsigned base, size_t most, uint32_t *code) {
    size_t count = 0;
    for (*code = 0; count < most && digit_value(byte_at(lexer, 0)) < base; count++) {
        *code = (uint32_t)rk__min(*code * base + digit_value(*lexer->at), RK_MAX_CHARACTER + 1);
        lexer->at++;
    }
    return count;
}

static bool take_plain(rk__lexer *lexer, uint32_t *character) {
    size_t size = look(lexer, character);
    lexer->at += size;
    return size > 0 || rk__lex_expected(lexer, "a character");
}

static bool take_hex_escape(rk__lexer *lexer, const uint8_t *backslash, uint32_t *character) {
    bool whole = take_byte(lexer, '{')
                     ? take_code(lexer, 16, SIZE_MAX, character) > 0 && take_byte(lexer, '}')
                     : take_code(lexer, 16, 2, character) == 2;
    if (!whole)
        return rk__lex_fail(lexer, RK_INVALID, backslash,
                            "\\x takes two hexadecimal digits, or any number in braces");
    if (!rk__is_character(*character))
        return rk__lex_fail(lexer, RK_INVALID, backslash, "the escape is no Unicode character");
    return true;
}

/* Reads one character, or one escape. */
static bool take_character(rk__lexer *lexer, uint32_t *character) {
    const uint8_t *backslash = lexer->at;
    if (!take_byte(lexer, '\\'))
        return take_plain(lexer, character);
    if (take_code(lexer, 8, 3, character) > 0)
        return true;
    if (take_byte(lexer, 'x'))
        return take_hex_escape(lexer, backslash, character);
    bool is_control = take_byte(lexer, '^');
    if (!take_plain(lexer, character))
        return false;
    const char *letters = RK_ESCAPE_LETTERS;
    const char *letter = rk__is_lower(*character) ? strchr(letters, (int)*character) : NULL;
    if (is_control)
        *character = *character == '?' ? 0x7F : *character & 0x1F;
    else if (letter)
        *character = (uint8_t)RK_ESCAPED_CHARACTERS[letter - letters];
    else if (*character == 's')
        *character = ' ';
    return true;
}

bool rk__lex_quoted(rk__lexer *lexer, const uint8_t *opening, uint32_t *character) {
    *character = RK_END_QUOTE;
    if (lexer->at == lexer->end)
        return rk__lex_fail(lexer, RK_INVALID, opening, "this %c is never closed", *opening);
    return take_byte(lexer, *opening) || take_character(lexer, character);
}

/* Atoms */

size_t rk__lex_name(rk__lexer *lexer) {
    const uint8_t *start = lexer->at;
    uint32_t c;
    for (size_t size = look(lexer, &c); rk__continues_name(c); size = look(lexer, &c))
        lexer->at += size;
    return (size_t)(lexer->at - start);
}

static bool intern(rk__lexer *lexer, const uint8_t *where, const void *name, size_t size,
                   rk_term *atom) {
    if (lexer->existing_atoms) {
        *atom = rk_existing_atom(name, size);
        return !rk__is_none(*atom) || rk__lex_fail(lexer, RK_INVALID, where, "no such atom exists");
    }
    switch (rk_try_atom(name, size, atom)) {
    case RK_OK:
        return true;
    case RK_INVALID:
        return rk__lex_fail(lexer, RK_LIMIT, where, "an atom has at most %d characters",
                            RK_ATOM_MAX_CHARACTERS);
    case RK_LIMIT:
        return rk__lex_fail(lexer, RK_LIMIT, where, "the atom table is full");
    default:
        return out_of_memory(lexer);
    }
}

bool rk__lex_atom(rk__lexer *lexer, rk_term *atom) {
    const uint8_t *start = lexer->at;
    if (!take_byte(lexer, '\''))
        return intern(lexer, start, start, rk__lex_name(lexer), atom);

    /* One character too many is enough for the atom table to refuse. */
    uint8_t name[RK_ATOM_MAX_BYTES + RK_UTF8_MAX];
    size_t size = 0;
    for (size_t count = 0; count <= RK_ATOM_MAX_CHARACTERS; count++) {
        uint32_t c;
        if (!rk__lex_quoted(lexer, start, &c))
            return false;
        if (c == RK_END_QUOTE)
            break;
        size += rk__utf8_encode(c, name + size);
    }
    return intern(lexer, start, name, size, atom);
}

/* Numbers. Their digits gather in the scratch vector. */

/* Adds a run of digits, in which single underscores may stand between two. */
static bool take_digits(rk__lexer *lexer, unsigned base) {
    if (digit_value(byte_at(lexer, 0)) >= base)
        return rk__lex_expected(lexer, base == 10 ? "a digit" : "a digit of that base");
    do {
        uint8_t *digit = rk__lex_push(lexer, &lexer->scratch, 1);
        if (!digit)
            return false;
        *digit = *lexer->at++;
        if (byte_at(lexer, 0) == '_' && digit_value(byte_at(lexer, 1)) < base)
            lexer->at++;
    } while (digit_value(byte_at(lexer, 0)) < base);
    return true;
}

/* Removes the decimal digits from `first` on, and returns their value, or `most` if that is less.
 */
static uint64_t pop_decimal(rk__lexer *lexer, size_t first, uint64_t most) {
    const uint8_t *digits = lexer->scratch.items;
    uint64_t value = 0;
    for (size_t i = first; i < lexer->scratch.used; i++)
        value = rk__min(value * 10 + digit_value(digits[i]), most);
    lexer->scratch.used = first;
    return value;
}

/* Reads the fraction and exponent of a float, whose whole digits are in the scratch vector. */
static bool take_fraction(rk__lexer *lexer, const uint8_t *start, rk__number *number) {
    size_t whole = lexer->scratch.used;
    if (!take_digits(lexer, 10))
        return false;
    size_t count = lexer->scratch.used;
    int64_t exponent = 0;
    if (take_byte(lexer, 'e') || take_byte(lexer, 'E')) {
        bool negative = !take_byte(lexer, '+') && take_byte(lexer, '-');
        if (!take_digits(lexer, 10))
            return false;
        exponent = (int64_t)pop_decimal(lexer, count, HUGE_EXPONENT) * (negative ? -1 : 1);
    }
    char *end = rk__lex_push(lexer, &lexer->scratch, RK_FLOAT_TEXT_SIZE);
    if (!end)
        return false;
    (void)snprintf(end, RK_FLOAT_TEXT_SIZE, "e%" PRId64, exponent - (int64_t)(count - whole));
    RK_DEFAULT_FLOAT_MODE();
    double value = rk__float_of_digits(lexer->scratch.items);
    number->is_float = true;
    number->real = number->negative ? -value : value;
    return isfinite(value) || rk__lex_fail(lexer, RK_INVALID, start, "the float is too large");
}

/* Converts digits in base 2^bits to limbs in linear time, and returns the number of limbs. */
static size_t pack_digits(const uint8_t *digits, size_t count, unsigned bits, uint64_t *limbs) {
    size_t used = (count * bits + 63) / 64;
    memset(limbs, 0, used * sizeof *limbs);
    for (size_t at = 0; count > 0; at += bits) {
        uint64_t digit = digit_value(digits[--count]);
        limbs[at / 64] |= digit << at % 64;
        if (at % 64 > 0 && at % 64 + bits > 64)
            limbs[at / 64 + 1] |= digit >> (64 - at % 64);
    }
    while (used > 0 && limbs[used - 1] == 0)
        used--;
    return used;
}

static size_t multiply_digits(const uint8_t *digits, size_t count, unsigned base, uint64_t *limbs) {
    size_t used = 0;
    for (size_t i = 0; i < count;) {
        uint64_t factor = 1;
        uint64_t group = 0;
        for (; i < count && factor <= UINT64_MAX / MAX_BASE; factor *= base)
            group = group * base + digit_value(digits[i++]);
        uint64_t carry = rk__multiply_add(limbs, used, factor, group);
        if (carry != 0)
            limbs[used++] = carry;
    }
    return used;
}

/* Room in the scratch vector, after the digits. */
static uint64_t *push_limbs(rk__lexer *lexer, size_t count) {
    size_t padding = -lexer->scratch.used % sizeof(uint64_t);
    char *room = rk__lex_push(lexer, &lexer->scratch, padding + count * sizeof(uint64_t));
    return room ? (void *)(room + padding) : NULL;
}

static bool convert_digits(rk__lexer *lexer, const uint8_t *start, unsigned base,
                           rk__number *number) {
    size_t count = lexer->scratch.used;
    unsigned bits = rk__log2_ceil(base);
    bool is_packed = base == 1U << bits;
    if (!is_packed && count > RK_MAX_DIGITS)
        return rk__lex_fail(lexer, RK_LIMIT, start,
                            "an integer has at most %zu digits, unless its base is a power of two",
                            RK_MAX_DIGITS);
    uint64_t *limbs = push_limbs(lexer, count * bits / 64 + 1);
    if (!limbs)
        return false;
    const uint8_t *digits = lexer->scratch.items;
    number->limbs = limbs;
    number->count = is_packed ? pack_digits(digits, count, bits, limbs)
                              : multiply_digits(digits, count, base, limbs);
    return true;
}

static bool take_numeral(rk__lexer *lexer, rk__number *number) {
    const uint8_t *start = lexer->at;
    if (!take_digits(lexer, 10))
        return false;
    if (rk__is_digit(byte_at(lexer, 1)) && take_byte(lexer, '.'))
        return take_fraction(lexer, start, number);
    if (!take_byte(lexer, '#'))
        return convert_digits(lexer, start, 10, number);
    unsigned base = (unsigned)pop_decimal(lexer, 0, MAX_BASE + 1);
    if (base < 2 || base > MAX_BASE)
        return rk__lex_fail(lexer, RK_INVALID, start, "a base is from 2 to %u", MAX_BASE);
    return take_digits(lexer, base) && convert_digits(lexer, start, base, number);
}

static bool take_character_code(rk__lexer *lexer, rk__number *number) {
    uint32_t c;
    uint64_t *limb = push_limbs(lexer, 1);
    if (!limb || !take_character(lexer, &c))
        return false;
    *limb = c;
    number->limbs = limb;
    number->count = c != 0;
    return true;
}

bool rk__lex_strings(rk__lexer *lexer, bool (*each)(void *context, uint32_t character),
                     void *context) {
    while (rk__lex_peek(lexer) == '"') {
        const uint8_t *opening = lexer->at;
        if (rk__lex_accept(lexer, "\"\"\""))
            return rk__lex_fail(lexer, RK_INVALID, opening,
                                "triple-quoted strings are not supported");
        lexer->at++;
        for (uint32_t c = 0; c != RK_END_QUOTE;)
            if (!rk__lex_quoted(lexer, opening, &c) ||
                (c != RK_END_QUOTE && each && !each(context, c)))
                return false;
    }
    return true;
}

bool rk__lex_number(rk__lexer *lexer, rk__number *number) {
    *number = (rk__number){.negative = !take_byte(lexer, '+') && take_byte(lexer, '-')};
    lexer->scratch.used = 0;
    rk__lex_peek(lexer);
    if (take_byte(lexer, '$'))
        return take_character_code(lexer, number);
    if (!take_numeral(lexer, number))
        return false;
    return digit_value(byte_at(lexer, 0)) == MAX_BASE ||
           rk__lex_expected(lexer, "the end of a number such as 12, 1.0e9 or 16#FF");
}
