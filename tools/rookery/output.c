/* output.c: buffered writing, and files that appear whole or not at all. */
#include "output.h"

#include "support.h"
#include "telemetry/format.h"
#include "text.h"
#include "util/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 256 * 1024,
    LONGEST_ITEM = 48 /* a number or a pid */
};

/* The scratch file to remove if the command ends early; a verb writes at most one. */
static char unfinished[PATH_MAX + 16];

static void remove_unfinished(void) {
    if (unfinished[0])
        unlink(unfinished);
}

static void remove_and_end(int number) {
    remove_unfinished();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void guard_unfinished(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
    (void)atexit(remove_unfinished);
    for (size_t i = 0; i < RK_COUNT_OF(endings); i++) {
        struct sigaction old;
        if (sigaction(endings[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            (void)signal(endings[i], remove_and_end);
    }
}

RK_NORETURN static void cannot_write(const output *out) {
    fatal("cannot write %s: %s", out->path, strerror(errno));
}

static bool is_log(const char *path) {
    rk__signature signature;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = read(fd, &signature, sizeof signature) == sizeof signature &&
                 memcmp(signature.magic, RK_LOG_MAGIC, sizeof signature.magic) == 0;
    close(fd);
    return found;
}

static int open_scratch(output *out) {
    if (snprintf(unfinished, sizeof unfinished, "%s.%d~", out->path, getpid()) >= PATH_MAX) {
        unfinished[0] = '\0';
        errno = ENAMETOOLONG;
        return -1;
    }
    guard_unfinished();
    out->scratch_path = unfinished;
    return open(unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static output *new_output(const char *path) {
    output *out = allocate(sizeof *out + BUFFER_SIZE);
    out->at = out->buffer;
    out->end = out->buffer + BUFFER_SIZE;
    out->path = path;
    return out;
}

output *output_onto(int fd) {
    output *out = new_output("a file");
    if ((out->fd = dup(fd)) < 0)
        cannot_write(out);
    return out;
}

output *output_open(const char *path) {
    output *out = new_output(path);
    struct stat file;
    if (strcmp(path, "-") == 0) {
        out->path = "standard output";
        out->fd = dup(STDOUT_FILENO);
    } else if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && is_log(path)) {
        fatal("%s is a log, and would be overwritten; name the output after the logs", path);
    } else if (lstat(path, &file) == 0 && !S_ISREG(file.st_mode)) {
        out->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    } else {
        out->fd = open_scratch(out);
    }
    if (out->fd < 0)
        cannot_write(out);
    return out;
}

void output_check(const char *path) {
    struct stat file;
    if (!path || strcmp(path, "-") == 0 ||
        (lstat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode)))
        return; /* opening a pipe, or what a link leads to, would have its effects */
    output *out = output_open(path);
    close(out->fd);
    remove_unfinished();
    unfinished[0] = '\0';
    free(out);
}

const char *output_scratch_path(const output *out) {
    if (!out->scratch_path)
        fatal("cannot write %s: it must be an ordinary file", out->path);
    return out->scratch_path;
}

void output_flush(output *out) {
    if (out->at != out->buffer && !out->scratch_path && isatty(out->fd))
        progress_disable();
    for (const char *from = out->buffer; from < out->at;) {
        ssize_t written = write(out->fd, from, (size_t)(out->at - from));
        if (written < 0 && errno != EINTR)
            cannot_write(out);
        from += written > 0 ? written : 0;
    }
    out->flushed += (uint64_t)(out->at - out->buffer);
    out->at = out->buffer;
}

void output_close(output *out) {
    output_flush(out);
    if (close(out->fd) != 0 || (out->scratch_path && rename(out->scratch_path, out->path) != 0))
        cannot_write(out);
    if (out->scratch_path)
        unfinished[0] = '\0';
    free(out);
}

void put_bytes_slow(output *out, const char *bytes, size_t size) {
    while (size > 0) {
        if (out->at == out->end)
            output_flush(out);
        size_t part = rk__min(size, (size_t)(out->end - out->at));
        out->at = mempcpy(out->at, bytes, part);
        bytes += part;
        size -= part;
    }
}

static char *room_for_item(output *out) {
    if (out->end - out->at < LONGEST_ITEM)
        output_flush(out);
    return out->at;
}

void put_format(output *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    put_bytes(out, must(length < 0 ? NULL : text), (size_t)length);
    free(text);
}

void put_unsigned(output *out, uint64_t n) {
    out->at = write_decimal(room_for_item(out), n);
}

void put_signed(output *out, int64_t n) {
    if (n < 0)
        put_char(out, '-');
    put_unsigned(out, n < 0 ? -(uint64_t)n : (uint64_t)n);
}

void put_fixed(output *out, uint64_t n, unsigned decimals) {
    char fraction[20];
    RK_REQUIRE(decimals < sizeof fraction);
    fraction[0] = '.';
    for (unsigned i = decimals; i > 0; i--, n /= 10)
        fraction[i] = (char)('0' + n % 10);
    put_unsigned(out, n);
    put_bytes(out, fraction, decimals ? decimals + 1 : 0);
}

void put_json_real(output *out, double x) {
    if (!isfinite(x)) {
        put_text(out, "null");
    } else if (fabs(x) < 1e15 && x == trunc(x)) {
        put_signed(out, (int64_t)x);
    } else {
        char *at = room_for_item(out);
        int length = snprintf(at, LONGEST_ITEM, "%.15g", x);
        if (strtod(at, NULL) != x)
            length = snprintf(at, LONGEST_ITEM, "%.17g", x);
        out->at += length;
    }
}

void put_json_string(output *out, const char *text) {
    put_char(out, '"');
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        uint32_t code = ' ';
        length = rk__max(rk__utf8_decode((const uint8_t *)text, left, &code), 1);
        /* JSON is often shown on a terminal, so whatever would steer one is escaped as well. */
        if (code == '"' || code == '\\')
            put_bytes(out, (char[]){'\\', (char)code}, 2);
        else if (rk__is_control(code) || rk__disturbs_layout(code) || code == '<' || code == '>' ||
                 code == '&')
            put_format(out, "\\u%04x", code);
        else
            put_bytes(out, text, length);
    }
    put_char(out, '"');
}

void put_pid(output *out, log_pid pid) {
    out->at = write_pid(room_for_item(out), pid);
}
