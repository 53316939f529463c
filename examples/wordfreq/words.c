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

/* Joins each letter and the marks after it into one character, where Unicode has one. NFC would
 * also take some letters apart, such as U+0958, and so split their words. */
static span compose(rk_proc *self, span spelling) {
    rk_builder composed = {0};
    for (size_t at = 0; at < spelling.size;) {
        ucs4_t c, next;
        at += (size_t)u8_mbtouc(&c, spelling.bytes + at, spelling.size - at);
        while (at < spelling.size) {
            int length = u8_mbtouc(&next, spelling.bytes + at, spelling.size - at);
            if (!(next = uc_composition(c, next)))
                break;
            c = next;
            at += (size_t)length;
        }
        uint8_t *to = rk_builder_extend(self, &composed, LONGEST_CHARACTER);
        composed.size -= (size_t)(LONGEST_CHARACTER - u8_uctomb(to, c, LONGEST_CHARACTER));
    }
    return (span){composed.bytes, composed.size};
}

static rk_term lower_case(rk_proc *self, span word) {
    size_t size = 0;
    uint8_t *bytes = u8_tolower(word.bytes, word.size, NULL, NULL, NULL, &size);
    if (!bytes)
        rk_exit(self, rk_make(self, "no_memory"));
    return rk_binary_adopt(self, bytes, size, free, bytes);
}

rk_term words_of(rk_proc *self, span spelling) {
    rk_term words = RK_NIL;
    for (span rest = compose(self, spelling), word; take_run(&rest, IN_WORD, &word);)
        words = rk_cons(self, lower_case(self, word), words);
    return words;
}
