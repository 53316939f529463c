/* reader.h: the process that turns paths into pieces of text. */
#ifndef WORDFREQ_READER_H
#define WORDFREQ_READER_H

#include <rookery.h>

/* Takes `{Parent, Paths, Encoding, Workers}`, where Encoding is a name for iconv, or `undefined`.
 * Deals the workers `{text, Piece}`, where a piece is UTF-8 that splits no word, and then `done`.
 * Names the files that it cannot read or decode on standard error, and at the end tells the parent
 * `{finished, ReadEverything}`. It blocks, so give it a thread of its own. */
void reader(rk_proc *self, rk_term arg);

#endif
