/* utf8.h: reading and writing UTF-8, as RFC 3629 defines it. */
#ifndef RK_TERM_UTF8_H
#define RK_TERM_UTF8_H

#include "platform/compiler.h"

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
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    if (code < least[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        return 0;
    *character = code;
    return length;
}

#define RK_UTF8_MAX 4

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
