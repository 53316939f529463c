/* chunks.c: cuts one log's bytes into chunks whose checksums hold, and steps over the rest. */
#include "log/chunks.h"

#include "log/tether.h"
#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LEAST_READ = 4096,
    READ_SIZE = 256 * 1024,
    BUFFER_SIZE = 2 * RK_CHUNK_MAX + READ_SIZE,
    MAX_WARNINGS = 10,
    TETHER_PATIENCE_MS = 10000
};

static const char standard_input[] = "standard input";

static bool is_readable(int fd, int milliseconds) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) != 0;
}

void chunks_wait(chunk_input *in) {
    if (!is_readable(in->fd, in->is_tether ? TETHER_PATIENCE_MS : -1))
        fatal("%s: the program does not answer", in->path);
}

static size_t available(const chunk_input *in) {
    return in->filled - in->start;
}

/* A small file gets a small buffer, since there may be thousands. */
static ssize_t read_more(chunk_input *in) {
    size_t size = in->is_file ? rk__min(rk__max(in->size, LEAST_READ), READ_SIZE) : READ_SIZE;
    if (in->filled + size > in->capacity)
        in->buffer = must(realloc(in->buffer, in->capacity = in->filled + size));
    if (in->fd >= 0)
        return read(in->fd, in->buffer + in->filled, size);
    int fd = open(in->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t got = pread(fd, in->buffer + in->filled, size, (off_t)(in->offset + available(in)));
    close(fd);
    return got;
}

/* Reads until `size` bytes are at hand. */
static step fill(chunk_input *in, size_t size) {
    while (available(in) < size) {
        if (in->at_end)
            return STEP_END;
        if (!in->is_file && !is_readable(in->fd, 0))
            return STEP_WAIT;
        if (in->start >= available(in) || in->filled + READ_SIZE > BUFFER_SIZE) {
            memmove(in->buffer, in->buffer + in->start, available(in));
            in->filled -= in->start;
            in->start = 0;
        }
        ssize_t got = read_more(in);
        if (got < 0 && (errno == EINTR || errno == EAGAIN))
            continue;
        if (got < 0 && errno != ECONNRESET)
            warning("%s: cannot read past offset %" PRIu64 ": %s", in->path,
                    in->offset + available(in), strerror(errno));
        in->at_end = got <= 0;
        in->filled += got > 0 ? (size_t)got : 0;
    }
    return STEP_READY;
}

static void consume(chunk_input *in, size_t size) {
    in->start += size;
    in->offset += size;
}

static bool starts_with(const chunk_input *in, const char *bytes, size_t size) {
    return available(in) >= size && memcmp(in->buffer + in->start, bytes, size) == 0;
}

static void check_signature(chunk_input *in) {
    rk__signature signature;
    step result;
    while ((result = fill(in, sizeof signature)) == STEP_WAIT)
        chunks_wait(in);
    if (available(in) == 0 && in->is_tether)
        fatal("%s: the program hung up; it may have too many readers", in->path);
    if (available(in) == 0)
        fatal("%s is empty, not a Rookery log", in->path);
    if (starts_with(in, "\x1f\x8b", 2))
        fatal("%s is compressed; give `zcat` of it on standard input, as -", in->path);
    if (result == STEP_END || !starts_with(in, RK_LOG_MAGIC, strlen("\x89ROOKERY")))
        fatal("%s is not a Rookery log", in->path);
    if (!starts_with(in, RK_LOG_MAGIC, sizeof signature.magic))
        fatal("%s was copied as text, which changed its line endings; copy it as binary", in->path);
    memcpy(&signature, in->buffer + in->start, sizeof signature);
    if (signature.version != RK_LOG_VERSION)
        fatal("%s is a version %" PRIu32 " log, and this release reads version %d", in->path,
              signature.version, RK_LOG_VERSION);
    consume(in, sizeof signature);
}

void chunks_open(chunk_input *in, const char *path) {
    *in = (chunk_input){.path = path};
    struct stat file;
    if (strcmp(path, "-") == 0) {
        in->path = standard_input;
        in->fd = dup(STDIN_FILENO);
    } else if (stat(path, &file) == 0 && S_ISSOCK(file.st_mode)) {
        in->is_tether = true;
        in->fd = tether_connect(path);
    } else if (is_process_id(path)) {
        in->is_tether = true;
        in->fd = tether_of_process(path);
    } else {
        in->fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    if (in->fd < 0 || fstat(in->fd, &file) != 0)
        fatal("cannot open %s: %s", in->path, strerror(errno));
    if (S_ISDIR(file.st_mode))
        fatal("%s is a folder, not a Rookery log", in->path);
    in->is_file = S_ISREG(file.st_mode);
    in->size = in->is_file ? (uint64_t)file.st_size : 0;
    in->buffer = allocate(in->capacity = LEAST_READ);
    check_signature(in);
}

void chunks_spare_descriptor(chunk_input *in) {
    if (in->is_file && in->path != standard_input) {
        close(in->fd);
        in->fd = -1;
    }
}

void chunks_close(chunk_input *in) {
    if (in->fd >= 0)
        close(in->fd);
    free(in->buffer);
}

void chunks_rewind(chunk_input *in) {
    in->offset = sizeof(rk__signature);
    if (in->fd >= 0 && lseek(in->fd, (off_t)in->offset, SEEK_SET) < 0)
        fatal("cannot read %s again: %s", in->path, strerror(errno));
    in->start = in->filled = 0;
    in->damaged = in->skipped = in->false_leads = 0;
    in->at_end = in->cut = false;
    in->quiet = true;
}

void chunks_report_damage(chunk_input *in, uint64_t offset, uint64_t size) {
    in->damaged += size;
    if (in->quiet || in->warnings > MAX_WARNINGS)
        return;
    if (in->warnings++ == MAX_WARNINGS)
        warning("%s: there is more damage, from offset %" PRIu64, in->path, offset);
    else
        warning("%s: damaged at offset %" PRIu64 "; skipped %" PRIu64 " bytes", in->path, offset,
                size);
}

static void skip(chunk_input *in, size_t size) {
    consume(in, size);
    in->skipped += size;
}

/* Skips at least a byte, up to what may start a chunk or another log. */
static void skip_to_candidate(chunk_input *in) {
    size_t size = 1;
    for (const char *at = in->buffer + in->start; size < available(in); size++)
        if (at[size] == (char)RK_CHUNK_MAGIC || at[size] == RK_LOG_MAGIC[0])
            break;
    skip(in, size);
}

static step finish(chunk_input *in, const char *problem) {
    uint64_t offset = in->offset - in->skipped, size = in->skipped + available(in);
    if (size > 0 && !in->quiet && !in->is_tether)
        warning("%s: %s at offset %" PRIu64 "; nothing after it is read", in->path, problem,
                offset);
    in->cut |= size > 0;
    in->damaged += in->is_tether ? 0 : size;
    consume(in, available(in));
    in->skipped = 0;
    in->at_end = true;
    return STEP_END;
}

step chunks_next(chunk_input *in, rk__chunk *chunk, const char **payload) {
    for (;;) {
        step result = fill(in, sizeof *chunk);
        if (result != STEP_READY)
            return result == STEP_END ? finish(in, "cut short or damaged") : result;
        if (starts_with(in, RK_LOG_MAGIC, strlen(RK_LOG_MAGIC)))
            return finish(in, "another log starts");
        memcpy(chunk, in->buffer + in->start, sizeof *chunk);
        bool plausible = chunk->magic == RK_CHUNK_MAGIC && chunk->size <= RK_CHUNK_MAX &&
                         chunk->size % sizeof(uint64_t) == 0;
        size_t whole = sizeof *chunk + chunk->size;
        if (plausible && (result = fill(in, whole)) == STEP_WAIT)
            return result;
        if (!plausible || result == STEP_END) {
            skip_to_candidate(in);
            continue;
        }
        *payload = in->buffer + in->start + sizeof *chunk;
        if (rk__chunk_checksum(chunk, *payload) == chunk->checksum)
            break;
        /* The size may be what is wrong, so look inside; but not so often that a file made of
         * chunk heads takes quadratic time. */
        in->false_leads += whole;
        if (in->false_leads > 4 * (in->offset + RK_CHUNK_MAX))
            skip(in, whole);
        else
            skip_to_candidate(in);
    }
    if (in->skipped > 0)
        chunks_report_damage(in, in->offset - in->skipped, in->skipped);
    in->skipped = 0;
    consume(in, sizeof *chunk + chunk->size);
    return STEP_READY;
}
