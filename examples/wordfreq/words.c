#include "words.h"

#include <stdlib.h>
#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

enum {
    LONGEST_CHARACTER = 4,
    STARTS_SPELLING = UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_Nd,
    IN_SPELLING = STARTS_SPELLING | UC_CATEGORY_MASK_M
};

/* The length of the character that starts at `at` if it is in one of the categories, or zero. In
 * UTF-8 no character starts inside another, so `at` may be any byte. */
static inline size_t length_at(span text, size_t at, uint32_t categories) {
    uint8_t first = text.bytes[at];
    if (first < 0x80)
        return (first >= 'a' && first <= 'z') || (first >= 'A' && first <= 'Z') ||
               (first >= '0' && first <= '9');
    ucs4_t c;
    int length = u8_mbtoucr(&c, text.bytes + at, text.size - at);
    return length > 0 && uc_is_general_category_withtable(c, categories) ? (size_t)length : 0;
}

bool take_spelling(span *text, span *spelling) {
    size_t start = 0;
    while (start < text->size && !length_at(*text, start, STARTS_SPELLING))
        start++;
    size_t end = start;
    for (size_t length; end < text->size && (length = length_at(*text, end, IN_SPELLING));)
        end += length;
    *spelling = (span){text->bytes + start, end - start};
    *text = (span){text->bytes + end, text->size - end};
    return spelling->size > 0;
}

static bool is_in_spelling(span text, size_t at) {
    for (size_t back = 0; back < LONGEST_CHARACTER && back <= at; back++)
        if (length_at(text, at - back, IN_SPELLING) > back)
            return true;
    return false;
}

size_t last_break(span text) {
    /* The last few bytes may be the beginning of a letter. */
    size_t at = text.size > LONGEST_CHARACTER ? text.size - LONGEST_CHARACTER : 0;
    while (at > 0 && is_in_spelling(text, at))
        at--;
    return at;
}

/* Takes over a result of libunistring's. */
static rk_term adopt(rk_proc *self, uint8_t *bytes, size_t size) {
    if (!bytes)
        rk_exit(self, rk_make(self, "no_memory"));
    return rk_binary_adopt(self, bytes, size, free, bytes);
}

static rk_term compose(rk_proc *self, rk_term text, size_t from, size_t to) {
    if (from == to)
        return RK_NIL;
    size_t size = 0;
    uint8_t *bytes =
        u8_normalize(UNINORM_NFC, rk_binary_bytes(text) + from, to - from, NULL, &size);
    return adopt(self, bytes, size);
}

/* Whether `c` is one of the few letters, such as U+0958, that NFC takes apart or replaces. */
static bool is_lost_in_nfc(ucs4_t c) {
    ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
    int count = uc_canonical_decomposition(c, parts);
    return count > 0 && uc_is_general_category_withtable(c, UC_CATEGORY_MASK_L) &&
           (count != 2 || uc_composition(parts[0], parts[1]) != c);
}

/* Composes by NFC, but leaves each letter that was written as one character as it is. */
rk_term word_of(rk_proc *self, span spelling) {
    size_t size = 0, done = 0;
    uint8_t *bytes = u8_tolower(spelling.bytes, spelling.size, NULL, NULL, NULL, &size);
    rk_term lower = adopt(self, bytes, size), word = RK_NIL;
    for (size_t at = 0, length; at < size; at += length) {
        ucs4_t c;
        length = (size_t)u8_mbtouc(&c, rk_binary_bytes(lower) + at, size - at);
        if (is_lost_in_nfc(c)) {
            word = rk_make(self, "[%, %, %]", word, compose(self, lower, done, at),
                           rk_binary_slice(self, lower, at, length));
            done = at + length;
        }
    }
    return rk_iolist_flatten(self, rk_make(self, "[%, %]", word, compose(self, lower, done, size)));
}
