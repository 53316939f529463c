/* output.h: buffered writing, and files that appear whole or not at all. */
#ifndef TOOL_OUTPUT_H
#define TOOL_OUTPUT_H

#include "log/event.h"

#include <string.h>

typedef struct {
    char *at, *end;
    int fd;
    const char *path;
    char *scratch_path; /* where the bytes go until output_close; null if straight to `path` */
    uint64_t flushed;   /* bytes written so far, apart from those in the buffer */
    char buffer[];
} output;

/* Opens `path`, or standard output for "-". Refuses to replace a log. An older file stays as it
 * was until output_close. Any failure, now or in a later write, ends the command. */
output *output_open(const char *path);

/* For a file that is open already, and stays so. */
output *output_onto(int fd);

void output_flush(output *out);
void output_close(output *out);

/* Ends the command now if output_open would later, so that no long work is wasted. Null will do. */
void output_check(const char *path);

/* For a library that opens the file itself: the name of an empty file for it to fill, which
 * output_close then moves into place. Ends the command if `out` is not an ordinary file. */
const char *output_scratch_path(const output *out);

void put_bytes_slow(output *out, const char *bytes, size_t size);

static inline void put_bytes(output *out, const char *bytes, size_t size) {
    if (RK_UNLIKELY(size > (size_t)(out->end - out->at))) {
        put_bytes_slow(out, bytes, size);
        return;
    }
    memcpy(out->at, bytes, size);
    out->at += size;
}

static inline void put_text(output *out, const char *text) {
    put_bytes(out, text, strlen(text));
}

static inline void put_char(output *out, char c) {
    put_bytes(out, &c, 1);
}

RK_PRINTF(2, 3) void put_format(output *out, const char *format, ...);
void put_unsigned(output *out, uint64_t n);
void put_signed(output *out, int64_t n);

/* n / 10^decimals, with all its decimals. */
void put_fixed(output *out, uint64_t n, unsigned decimals);

/* With enough digits to read back the same, and as `null` if it is not finite. */
void put_json_real(output *out, double x);

/* Valid UTF-8 in quotes. `<`, `>` and `&` are escaped too, so it is safe in a page's script. */
void put_json_string(output *out, const char *text);

void put_pid(output *out, log_pid pid);

#endif
