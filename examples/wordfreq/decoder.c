#include "decoder.h"

#include <errno.h>
#include <string.h>

#define NO_CONVERTER ((iconv_t)-1)

enum {
    LONGEST_UNIT = 4, /* and so the longest byte-order mark */
    OUTPUT_BYTES = 64 << 10
};

/* The size of a NUL in `encoding`; zero, with errno set, if iconv does not know the encoding. */
static size_t unit_of(const char *encoding) {
    iconv_t converter = iconv_open("UTF-32LE", encoding);
    if (converter == NO_CONVERTER)
        return 0;
    char zeros[LONGEST_UNIT] = {0}, character[4];
    size_t left = sizeof zeros;
    iconv(converter, &(char *){zeros}, &left, &(char *){character}, &(size_t){sizeof character});
    iconv_close(converter);
    return left < sizeof zeros ? sizeof zeros - left : 1;
}

/* To iconv an empty name means the locale's, and a suffix such as //IGNORE hides invalid bytes. */
bool encoding_is_known(const char *encoding) {
    return *encoding && !strchr(encoding, '/') && unit_of(encoding) > 0;
}

static void read_input(rk_proc *self, decoder *d, size_t size) {
    uint8_t *room = rk_builder_extend(self, &d->input, size);
    d->input.size -= size - fread(room, 1, size, d->file);
    if (ferror(d->file))
        d->error = errno;
}

/* The mark itself is decoded with the rest, and is not a letter. */
static const char *marked_encoding(const rk_builder *start) {
    static const struct {
        const char *mark, *encoding;
        size_t size;
    } marks[] = {{"\xFF\xFE\0\0", "UTF-32LE", 4},
                 {"\0\0\xFE\xFF", "UTF-32BE", 4},
                 {"\xFF\xFE", "UTF-16LE", 2},
                 {"\xFE\xFF", "UTF-16BE", 2}};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (start->size >= marks[i].size && memcmp(start->bytes, marks[i].mark, marks[i].size) == 0)
            return marks[i].encoding;
    return "UTF-8";
}

bool decoder_open(rk_proc *self, decoder *d, FILE *file, const char *encoding) {
    *d = (decoder){.file = file};
    read_input(self, d, LONGEST_UNIT);
    d->encoding = encoding ? encoding : marked_encoding(&d->input);
    return (d->unit = unit_of(d->encoding)) > 0 &&
           (d->converter = iconv_open("UTF-8", d->encoding)) != NO_CONVERTER;
}

/* Decodes from `*input`, or with null gives what iconv has held back. Returns zero or an errno. */
static int convert(rk_proc *self, decoder *d, char **input, size_t *left, rk_builder *text) {
    size_t room = OUTPUT_BYTES;
    char *start = (char *)rk_builder_extend(self, text, room), *end = start;
    int error = iconv(d->converter, input, left, &end, &room) == (size_t)-1 ? errno : 0;
    text->size -= room;
    /* No text has a NUL, while UTF-16 or UTF-32 that is read as bytes is full of them. */
    d->invalid |= memchr(start, 0, (size_t)(end - start)) != NULL;
    return error;
}

void decoder_read(rk_proc *self, decoder *d, size_t size, rk_builder *text) {
    if (!d->error)
        read_input(self, d, size);
    d->finished = d->error || feof(d->file);
    char *next = (char *)d->input.bytes;
    size_t left = d->input.size;
    while (left > 0) {
        int error = convert(self, d, &next, &left, text);
        if (error == EINVAL && !d->finished) /* the rest of a character is still to be read */
            break;
        if (error && error != E2BIG) {
            size_t skipped = left < d->unit ? left : d->unit;
            next += skipped;
            left -= skipped;
            rk_builder_append(self, text, " ", 1);
            d->invalid = true;
        }
    }
    memmove(d->input.bytes, next, d->input.size = left);
    if (d->finished)
        convert(self, d, NULL, NULL, text);
}

void decoder_close(rk_proc *self, void *d) {
    iconv_close(((decoder *)d)->converter);
}
