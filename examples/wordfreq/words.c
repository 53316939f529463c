#include "words.h"

#include <stdlib.h>
#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

enum {
    LONGEST_CHARACTER = 4,
    IN_WORD = UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_Nd,
    IN_SPELLING = IN_WORD | UC_CATEGORY_MASK_M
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

static bool take_run(span *text, uint32_t categories, span *run) {
    size_t start = 0;
    while (start < text->size && !length_at(*text, start, categories))
        start++;
    size_t end = start;
    for (size_t length; end < text->size && (length = length_at(*text, end, categories));)
        end += length;
    *run = (span){text->bytes + start, end - start};
    *text = (span){text->bytes + end, text->size - end};
    return run->size > 0;
}

bool take_spelling(span *text, span *spelling) {
    return take_run(text, IN_SPELLING, spelling);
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

/* Hands a result of libunistring's over to the heap, which will free it. */
static rk_term adopt(rk_proc *self, uint8_t *bytes, size_t size) {
    if (!bytes)
        rk_exit(self, rk_make(self, "no_memory"));
    return rk_binary_adopt(self, bytes, size, free, bytes);
}

rk_term words_of(rk_proc *self, span spelling) {
    size_t size = 0;
    uint8_t *bytes = u8_normalize(UNINORM_NFC, spelling.bytes, spelling.size, NULL, &size);
    rk_term composed = adopt(self, bytes, size), words = RK_NIL;
    for (span rest = {rk_binary_bytes(composed), size}, word; take_run(&rest, IN_WORD, &word);) {
        bytes = u8_tolower(word.bytes, word.size, NULL, NULL, NULL, &size);
        words = rk_cons(self, adopt(self, bytes, size), words);
    }
    return words;
}
