/* wordfreq: counts the words in files and folders, on every core.
 *
 *     reader --{text, Piece}--> workers --{counts, [{Word, Count}]}--> collector
 *
 * The reader cuts its input into pieces of whole words, and deals them out. Each worker keeps a
 * tally, and passes it on whenever it grows large. The collector adds those up, and prints. When
 * a stage has nothing more to send it says `done`.
 *
 * The mailboxes are bounded, so a stage that gets ahead waits: memory follows the vocabulary, not
 * the input. The processes are linked, so if one fails they all end.
 */
#include "decoder.h"
#include "reader.h"
#include "tally.h"
#include "words.h"

#include <getopt.h>
#include <inttypes.h>
#include <rookery.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAILBOX_LIMIT = 8,
    WORKER_TALLY_BYTES = 4 << 20,
    WORDS_PER_MESSAGE = 500
};

/* The options, which are set before any process starts. */
static uint64_t top = 20;
static const char *encoding;

/* A worker counts spellings, so that the slow step from each to its word is taken only here. */
static void pass_on(rk_proc *self, tally *counts, rk_term collector) {
    for (size_t next = 0; next < counts->size;) {
        rk_term batch = RK_NIL;
        for (int n = 0; n < WORDS_PER_MESSAGE && next < counts->size; n++) {
            const entry *e = counts->entries[next++];
            rk_term word = word_of(self, (span){e->word, e->length});
            batch = rk_make(self, "[{%, %} | %]", word, e->count, batch);
        }
        rk_send(self, collector, rk_make(self, "{counts, %}", batch));
    }
    tally_clear(self, counts);
}

static void worker(rk_proc *self, rk_term collector) {
    tally counts = {0};
    RK_DEFER(self, tally_clear, &counts);

    span text;
    while (rk_select(self, RK_FOREVER, RK_CASE("{text, %}", RK_INTO_BYTES(&text.bytes, &text.size)),
                     RK_CASE("done")) == 1) {
        for (span spelling; take_spelling(&text, &spelling);)
            tally_add(self, &counts, spelling.bytes, spelling.size, 1);
        if (counts.bytes > WORKER_TALLY_BYTES)
            pass_on(self, &counts, collector);
    }
    pass_on(self, &counts, collector);
    rk_send(self, collector, rk_make(self, "done"));
}

static bool print_commonest(tally *totals) {
    tally_sort(totals);
    for (size_t i = 0; i < totals->size && (top == 0 || i < top) && !ferror(stdout); i++) {
        printf("%" PRIu64 " ", totals->entries[i]->count);
        puts((const char *)totals->entries[i]->word);
    }
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    perror("wordfreq: cannot write the result");
    return false;
}

static void collector(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (unsigned, working));
    rk_term batch;
    tally totals = {0};
    RK_DEFER(self, tally_clear, &totals);

    while (working > 0) {
        if (rk_select(self, RK_FOREVER, RK_CASE("done"), RK_CASE("{counts, %}", &batch)) == 1) {
            working--;
            continue;
        }
        RK_FOR_EACH(pair, batch) {
            span word;
            uint64_t count;
            rk_assert_match(self, pair, "{%, %}", RK_INTO_BYTES(&word.bytes, &word.size), &count);
            tally_add(self, &totals, word.bytes, word.size, count);
        }
    }
    rk_send(self, parent, rk_make(self, "{finished, %}", print_commonest(&totals)));
}

static void app(rk_proc *self, rk_term paths) {
    rk_runtime_stats runtime;
    rk_runtime_info(self, &runtime);

    /* The reader and the collector wait on files and pipes, so each gets a thread of its own. */
    rk_spawn_options computes = {.link = true, .mailbox.max_count = MAILBOX_LIMIT};
    rk_spawn_options blocks = computes;
    blocks.own_thread = true;

    rk_term parent = rk_self(self), workers = RK_NIL;
    rk_term sink = rk_spawn_with(self, collector,
                                 rk_make(self, "{%, %}", parent, runtime.schedulers), &blocks);
    for (unsigned i = 0; i < runtime.schedulers; i++)
        workers = rk_cons(self, rk_spawn_with(self, worker, sink, &computes), workers);
    rk_term named = encoding ? rk_text(self, encoding) : rk_atom("undefined");
    rk_spawn_with(self, reader, rk_make(self, "{%, %, %, %}", parent, paths, named, workers),
                  &blocks);

    bool read_all, printed_all;
    rk_assert_match(self, rk_receive(self, RK_FOREVER), "{finished, %}", &read_all);
    rk_assert_match(self, rk_receive(self, RK_FOREVER), "{finished, %}", &printed_all);
    if (!read_all || !printed_all)
        rk_halt(self, 1);
}

static int usage(FILE *to, int status) {
    fputs(
        "usage: wordfreq [--top N] [--encoding NAME] PATH...\n"
        "Prints the N commonest words in files and folders; 20 by default, and all for 0.\n"
        "Files are UTF-8, or UTF-16 or UTF-32 with a byte-order mark, unless --encoding names\n"
        "another that `iconv -l` lists, such as LATIN1 or UTF-16LE. A file that is not valid text\n"
        "gets a warning, and its invalid bytes separate words. The path - is standard input.\n"
        "Links, pipes and devices are read only if they are named.\n"
        "A word is a run of Unicode letters and digits with their combining marks, in lower\n"
        "case. It counts as the same word whether its marks are composed or not.\n",
        to);
    return status;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"top", required_argument, NULL, 't'},
                                            {"encoding", required_argument, NULL, 'e'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'e') {
            if (encoding_is_known(encoding = optarg))
                continue;
            fprintf(stderr, "wordfreq: --encoding takes a name from `iconv -l`, not \"%s\"\n",
                    optarg);
            return 2;
        }
        if (option != 't')
            return option == 'h' ? usage(stdout, 0) : usage(stderr, 2);
        if (!*optarg || optarg[strspn(optarg, "0123456789")]) {
            fprintf(stderr, "wordfreq: --top takes a whole number, not \"%s\"\n", optarg);
            return 2;
        }
        top = strtoull(optarg, NULL, 10);
    }
    if (optind == argc)
        return usage(stderr, 2);

    argv[optind - 1] = argv[0]; /* the paths are what `app` gets */
    return rk_main(argc - optind + 1, argv + optind - 1, app);
}
