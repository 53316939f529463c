/* utf8.h: reading and writing UTF-8, as RFC 3629 defines it, and which characters are safe to show.
 */
#ifndef RK_UTIL_UTF8_H
#define RK_UTIL_UTF8_H

#include "platform/compiler.h"

#define RK_UTF8_MAX 4
#define RK_MAX_CHARACTER 0x10FFFFU

/* Whether `code` is in Unicode's range, and no surrogate. */
static inline bool rk__is_character(uint64_t code) {
    return code <= RK_MAX_CHARACTER && (code < 0xD800 || code > 0xDFFF);
}

static inline bool rk__is_control(uint32_t c) {
    return c < ' ' || (c >= 0x7F && c < 0xA0);
}

/* Whether `c`, though no control, ends a line or changes the direction of the text around it. */
static inline bool rk__disturbs_layout(uint32_t c) {
    return (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

/* Whether `byte` is one of a character's, but not its first. */
static inline bool rk__utf8_continues(uint8_t byte) {
    return (byte & 0xC0) == 0x80;
}

/* The last place up to `at` where `text` can be cut between characters. It reads `text[at]`. */
static inline size_t rk__utf8_cut(const char *text, size_t at) {
    for (int back = 1; back < RK_UTF8_MAX && at > 0 && rk__utf8_continues((uint8_t)text[at]);
         back++)
        at--;
    return at;
}

/* Stores the character that starts `size` bytes, at least one, and returns its length. Returns zero
 * for a sequence that is cut short, overlong, a surrogate or past U+10FFFF. */
static inline size_t rk__utf8_decode(const uint8_t *bytes, size_t size, uint32_t *character) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint32_t code = bytes[0];
    if (code < 0x80) {
        *character = code;
        return 1;
    }
    size_t length = code >= 0xF0 ? 4 : code >= 0xE0 ? 3 : 2;
    if (code < 0xC0 || code > 0xF4 || length > size)
        return 0;
    code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if (!rk__utf8_continues(bytes[i]))
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    if (code < least[length] || !rk__is_character(code))
        return 0;
    *character = code;
    return length;
}

/* Writes a character, and returns its length. */
static inline size_t rk__utf8_encode(uint32_t character, uint8_t *bytes) {
    static const uint8_t lead[] = {[2] = 0xC0, [3] = 0xE0, [4] = 0xF0};
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        bytes[i] = (uint8_t)(0x80 | (character & 0x3F));
    bytes[0] = (uint8_t)(lead[length] | character);
    return length;
}

#endif
