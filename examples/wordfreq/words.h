/* words.h: what a word is. It starts with one of Unicode's letters (category L) or digits (Nd), and
 * goes on through letters, digits and combining marks (M). All else separates words. The locale
 * plays no part.
 *
 * A file may spell one word as "Café", "CAFÉ", or "cafe" and a combining accent. So text is cut
 * into *spellings*, and each is then turned into the word that it counts as.
 */
#ifndef WORDFREQ_WORDS_H
#define WORDFREQ_WORDS_H

#include <rookery.h>

typedef struct {
    const uint8_t *bytes;
    size_t size;
} span;

/* Finds the first spelling in `*text`, and leaves there what follows. Returns false at the end. */
bool take_spelling(span *text, span *spelling);

/* A late place to cut `text` that splits no spelling, whatever bytes come next. It may be zero. */
size_t last_break(span text);

/* The word of a spelling, as a binary: composed, and in lower case by Unicode's full rules, so that
 * "ΟΔΟΣ" gives "οδος". */
rk_term word_of(rk_proc *self, span spelling);

#endif
