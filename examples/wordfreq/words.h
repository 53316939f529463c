/* words.h: what a word is. It is a run of Unicode's letters (category L) and digits (Nd). All else
 * separates words, and so do bytes that are not UTF-8. The locale plays no part. */
#ifndef WORDFREQ_WORDS_H
#define WORDFREQ_WORDS_H

#include <rookery.h>

typedef struct {
    const uint8_t *bytes;
    size_t size;
} span;

/* Finds the first word of `*text`, and leaves there what follows it. Returns false at the end. */
bool take_word(span *text, span *word);

/* A late place to cut `text` that splits no word, whatever bytes come next. It may be zero. */
size_t last_break(span text);

/* A word in lower case, by Unicode's full rules: "ΟΔΟΣ" gives "οδος". Returns a binary. */
rk_term lower_case(rk_proc *self, const uint8_t *word, size_t size);

#endif
