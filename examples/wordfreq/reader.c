/* reader.c: walks folders, decodes files and cuts them into pieces.
 *
 * Files are read from start to end, so pipes work too. As with `grep -r`, a path on the command
 * line is read whatever it is, while links, pipes and devices found in a folder are passed over.
 */
#include "reader.h"

#include "decoder.h"
#include "words.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>

enum {
    PIECE_BYTES = 64 << 10
};

typedef struct {
    rk_term workers, next_workers; /* all of them, and those still to be served in this round */
    rk_builder text;               /* read, but not yet dealt */
    const char *encoding;          /* the one that the user named, or null */
    bool failed;
} dealer;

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

static void read_stream(rk_proc *self, dealer *d, const char *path, FILE *file) {
    decoder from;
    if (!decoder_open(self, &from, file, d->encoding)) {
        complain(d, path, errno);
        return;
    }
    RK_DEFER(self, decoder_close, &from);
    while (!from.finished) {
        deal(self, d, last_break((span){d->text.bytes, d->text.size}));
        /* What is left is one word. Reading as much again keeps the cost of a giant one linear. */
        decoder_read(self, &from, PIECE_BYTES + d->text.size, &d->text);
    }
    deal(self, d, d->text.size);
    if (from.error)
        complain(d, path, from.error);
    if (from.invalid)
        fprintf(stderr,
                "wordfreq: %s: warning: not valid %s text, so its words may be miscounted; "
                "name its encoding with --encoding\n",
                path, from.encoding);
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
    rk_term parent, paths, encoding;
    dealer d = {.next_workers = RK_NIL};
    rk_assert_match(self, arg, "{%, %, %, %}", &parent, &paths, &encoding, &d.workers);
    d.encoding = rk_is_binary(encoding) ? rk_c_string(self, encoding) : NULL;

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
