/* words.h: what a word is. It is a run of Unicode's letters (category L) and digits (Nd). All else
 * separates words, and so do bytes that are not UTF-8. The locale plays no part.
 *
 * A file may spell "é" as one character, or as "e" and a combining accent. So text is first cut
 * into *spellings*, which may hold such marks, and each is composed before its words are taken.
 * A mark that joins no letter separates words, like anything else that is not one.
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

/* The words of a spelling, nearly always one, as a list of binaries. They are in lower case, by
 * Unicode's full rules: "ΟΔΟΣ" gives "οδος". */
rk_term words_of(rk_proc *self, span spelling);

#endif
