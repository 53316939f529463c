#include "words.h"

#include <stdlib.h>
#include <unicase.h>
#include <unictype.h>
#include <unistr.h>

enum {
    LONGEST_CHARACTER = 4
};

/* The length of the letter or digit that starts at `at`, or zero. In UTF-8 no character starts
 * inside another, so `at` may be any byte. */
static inline size_t letter_at(span text, size_t at) {
    uint8_t first = text.bytes[at];
    if (first < 0x80)
        return (first >= 'a' && first <= 'z') || (first >= 'A' && first <= 'Z') ||
               (first >= '0' && first <= '9');
    ucs4_t c;
    int length = u8_mbtoucr(&c, text.bytes + at, text.size - at);
    uint32_t wanted = UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_Nd;
    return length > 0 && uc_is_general_category_withtable(c, wanted) ? (size_t)length : 0;
}

bool take_word(span *text, span *word) {
    size_t start = 0;
    while (start < text->size && !letter_at(*text, start))
        start++;
    size_t end = start;
    for (size_t length; end < text->size && (length = letter_at(*text, end));)
        end += length;
    *word = (span){text->bytes + start, end - start};
    *text = (span){text->bytes + end, text->size - end};
    return word->size > 0;
}

static bool is_in_letter(span text, size_t at) {
    for (size_t back = 0; back < LONGEST_CHARACTER && back <= at; back++)
        if (letter_at(text, at - back) > back)
            return true;
    return false;
}

size_t last_break(span text) {
    /* The last few bytes may be the beginning of a letter. */
    size_t at = text.size > LONGEST_CHARACTER ? text.size - LONGEST_CHARACTER : 0;
    while (at > 0 && is_in_letter(text, at))
        at--;
    return at;
}

rk_term lower_case(rk_proc *self, const uint8_t *word, size_t size) {
    uint8_t small[64];
    size_t length = sizeof small;
    uint8_t *lower = u8_tolower(word, size, NULL, NULL, small, &length);
    if (!lower)
        rk_exit(self, rk_make(self, "no_memory"));
    return lower == small ? rk_binary(self, small, length)
                          : rk_binary_adopt(self, lower, length, free, lower);
}
