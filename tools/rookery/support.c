/* support.c: messages, progress and memory. */
#include "support.h"

#include "platform/os.h"
#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_NS 200000000

static struct {
    int64_t due; /* zero until the first call */
    bool on_screen, disabled;
} progress;

#if RK_ASAN
#include <sanitizer/lsan_interface.h>

static bool gave_up;

int __lsan_is_turned_off(void) {
    return gave_up;
}
#endif

void progress_note(const char *format, ...) {
    if (progress.disabled || (progress.disabled = !isatty(STDERR_FILENO)))
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("\r\033[K", stderr);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    progress.on_screen = true;
}

void progress_show(uint64_t bytes, uint64_t total) {
    int64_t now = rk__os_now(), due = progress.due;
    if (now < due)
        return;
    progress.due = now + PROGRESS_INTERVAL_NS;
    if (due && total)
        progress_note("Reading: %s of %s", show_share((double)bytes, (double)total).text,
                      show_bytes((double)total).text);
    else if (due)
        progress_note("Reading: %s", show_bytes((double)bytes).text);
}

void progress_clear(void) {
    if (progress.on_screen)
        (void)fputs("\r\033[K", stderr);
    progress.on_screen = false;
}

void progress_disable(void) {
    progress_clear();
    progress.disabled = true;
}

RK_PRINTF(1, 0) static void complain(const char *format, va_list arguments) {
    char line[2048];
    (void)vsnprintf(line, sizeof line, format, arguments);
    char *printable = text_clean(line, strlen(line), true);
    progress_clear();
    (void)fprintf(stderr, "rookery: %s\n", printable);
    free(printable);
}

void warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
}

void fatal(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    give_up(EXIT_FAILURE);
}

void give_up(int status) {
#if RK_ASAN
    /* What is still in use is not freed, and the sanitizer cannot see into the pool. */
    gave_up = true;
#endif
    exit(status);
}

void *must(void *pointer) {
    if (!pointer) {
        (void)fputs("rookery: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return pointer;
}

void *allocate(size_t size) {
    return must(calloc(1, size ? size : 1));
}

void *vector_at(rk__vector *vector, size_t item_size, size_t index) {
    size_t needed = (index + 1) * item_size;
    if (vector->used < needed) {
        size_t missing = needed - vector->used;
        memset(must(rk__vector_push(vector, missing)), 0, missing);
    }
    return (char *)vector->items + index * item_size;
}

void vector_sort(rk__vector *vector, size_t item_size, int (*compare)(const void *, const void *)) {
    if (vector->used > 0)
        qsort(vector->items, vector->used / item_size, item_size, compare);
}

void vector_assign(rk__vector *to, const rk__vector *from) {
    to->used = 0;
    if (from->used > 0)
        memcpy(must(rk__vector_push(to, from->used)), from->items, from->used);
}
