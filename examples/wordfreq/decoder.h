/* decoder.h: a file's bytes as UTF-8, by iconv. The encoding is never guessed: it is the one that
 * the user named, or the one that a byte-order mark names, or UTF-8. */
#ifndef WORDFREQ_DECODER_H
#define WORDFREQ_DECODER_H

#include <iconv.h>
#include <rookery.h>
#include <stdio.h>

typedef struct {
    FILE *file;
    const char *encoding;
    iconv_t converter;
    size_t unit;      /* the bytes in one code unit of the encoding */
    rk_builder input; /* read, but not yet decoded */
    bool finished;
    int error;    /* the errno of a read that failed, or zero */
    bool invalid; /* it has met bytes that are not text in the encoding */
} decoder;

bool encoding_is_known(const char *encoding);

/* `encoding` may be null. Returns false, and sets errno, if there is no converter. */
bool decoder_open(rk_proc *self, decoder *d, FILE *file, const char *encoding);

/* Reads up to `size` more bytes, and appends their text. Invalid bytes become spaces. */
void decoder_read(rk_proc *self, decoder *d, size_t size, rk_builder *text);

/* Leaves the file open. It has the type that RK_DEFER takes. */
void decoder_close(rk_proc *self, void *d);

#endif
