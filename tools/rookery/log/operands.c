/* operands.c: see operands.h. */
#include "log/operands.h"

#include "support.h"
#include "text.h"

#include <stdio.h>
#include <stdlib.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-"

enum {
    MOST_LISTED = 4
};

static void put_quoted(FILE *out, const char *text, size_t size) {
    bool quoted = strspn(text, PLAIN) < size;
    (void)fputs(quoted ? "'" : "", out);
    for (size_t i = 0; i < size; i++)
        (void)(text[i] == '\'' ? fputs("'\\''", out) : fputc(text[i], out));
    (void)fputs(quoted ? "'" : "", out);
}

/* Writes the start and the end that all the paths share, around a star, if only digits lie between
 * those. That is how the logs of PEs differ. */
static bool put_pattern(FILE *out, char *const *paths, size_t count) {
    size_t start = strlen(paths[0]);
    for (size_t i = 1; i < count; i++)
        while (strncmp(paths[0], paths[i], start) != 0)
            start--;
    const char *end = paths[0] + start + strspn(paths[0] + start, "0123456789");
    for (size_t i = 0; i < count; i++)
        if (strcmp(paths[i] + start + strspn(paths[i] + start, "0123456789"), end) != 0)
            return false;
    put_quoted(out, paths[0], start);
    (void)fputc('*', out);
    put_quoted(out, end, strlen(end));
    return start > 0;
}

/* A lone PE's log has a plain name, and those of its workers a number. So the first path and the
 * last may be listed apart from the pattern. */
static char *write_words(char *const *paths, size_t count, size_t first, size_t end) {
    char *words;
    size_t size;
    FILE *out = must(open_memstream(&words, &size));
    bool sound = true;
    for (size_t i = 0; i < count; i = i == first && end > first ? end : i + 1) {
        (void)fputs(i > 0 ? " " : "", out);
        (void)fputs(paths[i][0] == '-' && paths[i][1] ? "./" : "", out);
        if (i == first && end > first)
            sound = put_pattern(out, paths + first, end - first);
        else if (strcmp(paths[i], "-") == 0)
            (void)fputs("LOG", out);
        else
            put_quoted(out, paths[i], strlen(paths[i]));
    }
    (void)fclose(out);
    char *printable = text_clean(must(words), size, true);
    free(words);
    if (sound && strlen(printable) < OPERANDS_SIZE)
        return printable;
    free(printable);
    return NULL;
}

char *operands_as_words(char *const *paths, size_t count) {
    char *words = NULL;
    for (size_t apart = 0; count > MOST_LISTED && apart < 3 && !words; apart++)
        words = write_words(paths, count, apart == 1, count - (apart == 2));
    if (!words)
        words = write_words(paths, count, 0, 0);
    return words ? words : must(strdup("LOG..."));
}
