/* forge.c: writes logs with chosen events at chosen times. */
#include "tools/forge.h"

#include <stdlib.h>
#include <string.h>

void forge_chunk(forge *log, unsigned type, uint32_t thread, const void *payload, size_t size) {
    size_t padded = rk__round_up(size, sizeof(uint64_t));
    rk__chunk *chunk = calloc(1, sizeof *chunk + padded);
    RK_REQUIRE(chunk);
    memcpy(chunk + 1, payload, size);
    RK_REQUIRE(fwrite(chunk, rk__chunk_seal(chunk, type, thread, padded), 1, log->file) == 1);
    free(chunk);
}

forge *forge_open(const char *path, const char *head) {
    forge *log = calloc(1, sizeof *log);
    RK_REQUIRE(log && (log->file = fopen(path, "wb")));
    log->mark = (rk__clock_mark){.ns_per_tick = 1, .mask = UINT8_MAX};
    log->mark.flags = strstr(head, "pe_count") ? 0 : RK_MARK_ALIGNED;
    rk__signature signature = RK_LOG_SIGNATURE;
    RK_REQUIRE(fwrite(&signature, sizeof signature, 1, log->file) == 1);
    char *text;
    RK_REQUIRE(asprintf(&text, "%s%s", head, strstr(head, "event ") ? "" : rk__schema) > 0);
    forge_chunk(log, RK_CHUNK_HEAD, 0, text, strlen(text));
    free(text);
    forge_round(log);
    return log;
}

void forge_round(forge *log) {
    for (uint32_t thread = 0; thread < FORGE_THREADS; thread++) {
        if (log->used[thread] > 0)
            forge_chunk(log, RK_CHUNK_EVENTS, thread, log->words[thread],
                        log->used[thread] * sizeof(uint64_t));
        log->used[thread] = 0;
    }
    log->mark.ticks = (uint64_t)(log->mark.ns = log->time);
    forge_chunk(log, RK_CHUNK_CLOCK, 0, &log->mark, sizeof log->mark);
}

void forge_close(forge *log) {
    log->mark.flags |= RK_MARK_LAST | RK_MARK_ALIGNED;
    forge_round(log);
    RK_REQUIRE(fclose(log->file) == 0);
    free(log);
}

void forge_event(forge *log, unsigned code, size_t count, const uint64_t *fields) {
    if (log->used[log->thread] + 1 + count > FORGE_WORDS)
        forge_round(log);
    uint64_t *words = log->words[log->thread] + log->used[log->thread];
    words[0] = rk__stamp((uint64_t)log->time, code);
    memcpy(words + 1, fields, count * sizeof *fields);
    log->used[log->thread] += 1 + count;
}

uint64_t forge_string(forge *log, const char *text) {
    struct {
        rk__string_head head;
        char text[256];
    } entry = {.head = {++log->strings, (uint32_t)strnlen(text, sizeof entry.text)}};
    memcpy(entry.text, text, entry.head.length);
    forge_chunk(log, RK_CHUNK_STRINGS, 0, &entry, sizeof entry.head + entry.head.length);
    return log->strings;
}

uint64_t forge_pid(uint64_t slot) {
    return (slot << 20 | 1) << 8 | RK_LOG_PID_TAG;
}

uint64_t forge_real(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}
