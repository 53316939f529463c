/* reader.c: walks folders, decodes files and cuts them into pieces.
 *
 * Files are read from start to end, so pipes work too. As with `grep -r`, a path on the command
 * line is read whatever it is, while links, pipes and devices found in a folder are passed over.
 */
#include "reader.h"

#include "words.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

enum {
    PIECE_BYTES = 64 << 10
};

typedef struct {
    rk_term workers, next_workers; /* all of them, and those still to be served in this round */
    rk_builder text;               /* read, but not yet dealt */
    bool failed;
} dealer;

typedef struct {
    FILE *file;
    enum {
        UTF8,
        UTF16_LITTLE,
        UTF16_BIG
    } encoding;
    uint16_t high_surrogate; /* the first half of a pair, or zero */
} source;

static void complain(dealer *d, const char *path, int error) {
    fprintf(stderr, "wordfreq: %s: %s\n", path, strerror(error));
    d->failed = true;
}

/* Sends the first `size` bytes of the text to the next worker. */
static void deal(rk_proc *self, dealer *d, size_t size) {
    if (size == 0)
        return;
    if (rk_is_nil(d->next_workers))
        d->next_workers = d->workers;
    rk_send(self, rk_head(d->next_workers),
            rk_make(self, "{text, %}", RK_AS_BYTES(d->text.bytes, size)));
    d->next_workers = rk_tail(d->next_workers);
    d->text.size -= size;
    memmove(d->text.bytes, d->text.bytes + size, d->text.size);
}

/* Like fread, but gives UTF-8. Half a surrogate pair becomes a space. */
static size_t read_utf16(source *from, uint8_t *to, size_t room) {
    size_t size = 0;
    while (room - size >= 4) {
        int first = getc_unlocked(from->file), second = getc_unlocked(from->file);
        if (second == EOF)
            break;
        ucs4_t c =
            (ucs4_t)(from->encoding == UTF16_BIG ? first << 8 | second : second << 8 | first);
        bool is_high = c >> 10 == 0xD800 >> 10, is_low = c >> 10 == 0xDC00 >> 10;
        if (from->high_surrogate && is_low)
            u16_mbtouc(&c, (uint16_t[]){from->high_surrogate, (uint16_t)c}, 2);
        else if (from->high_surrogate || is_low)
            to[size++] = ' ';
        from->high_surrogate = is_high ? (uint16_t)c : 0;
        int length = u8_uctomb(to + size, c, 4); /* refuses a surrogate */
        size += length > 0 ? (size_t)length : 0;
    }
    return size;
}

static void read_more(rk_proc *self, source *from, rk_builder *text, size_t room) {
    uint8_t *to = rk_builder_extend(self, text, room);
    size_t size =
        from->encoding == UTF8 ? fread(to, 1, room, from->file) : read_utf16(from, to, room);
    text->size -= room - size;
}

static void read_stream(rk_proc *self, dealer *d, const char *path, FILE *file) {
    /* UTF-8's own mark needs no care: it is not a letter. */
    source from = {.file = file, .encoding = UTF8};
    read_more(self, &from, &d->text, 2);
    if (d->text.size == 2 && memcmp(d->text.bytes, "\xFF\xFE", 2) == 0)
        from.encoding = UTF16_LITTLE;
    if (d->text.size == 2 && memcmp(d->text.bytes, "\xFE\xFF", 2) == 0)
        from.encoding = UTF16_BIG;

    while (!feof(file) && !ferror(file)) {
        deal(self, d, last_break((span){d->text.bytes, d->text.size}));
        /* What is left is one word. Reading as much again keeps the cost of a giant one linear. */
        read_more(self, &from, &d->text, PIECE_BYTES + d->text.size);
    }
    if (ferror(file))
        complain(d, path, errno);
    deal(self, d, d->text.size);
}

static void close_file(rk_proc *self, void *file) {
    fclose(file);
}

static void read_file(rk_proc *self, dealer *d, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        complain(d, path, errno);
        return;
    }
    RK_DEFER(self, close_file, file);
    read_stream(self, d, path, file);
}

static void close_walk(rk_proc *self, void *walk) {
    fts_close(walk);
}

static void read_tree(rk_proc *self, dealer *d, const char *path) {
    FTS *walk =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk) {
        complain(d, path, errno);
        return;
    }
    RK_DEFER(self, close_walk, walk);
    for (FTSENT *found; (errno = 0, found = fts_read(walk));) {
        int kind = found->fts_info;
        bool named = found->fts_level == FTS_ROOTLEVEL;
        if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
            complain(d, found->fts_path, found->fts_errno);
        else if (kind == FTS_F || (named && kind != FTS_D && kind != FTS_DP))
            read_file(self, d, found->fts_path);
    }
    if (errno)
        complain(d, path, errno);
}

void reader(rk_proc *self, rk_term arg) {
    rk_term parent, paths;
    dealer d = {.next_workers = RK_NIL};
    rk_assert_match(self, arg, "{%, %, %}", &parent, &paths, &d.workers);

    RK_FOR_EACH(item, paths) {
        const char *path = rk_c_string(self, item);
        if (strcmp(path, "-") == 0)
            read_stream(self, &d, "standard input", stdin);
        else
            read_tree(self, &d, path);
    }
    RK_FOR_EACH(worker, d.workers)
        rk_send(self, worker, rk_make(self, "done"));
    rk_send(self, parent, rk_make(self, "{finished, %}", RK_AS_BOOL(!d.failed)));
}
