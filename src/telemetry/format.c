/* format.c: what the writer of a log and its readers must agree on. */
#include "telemetry/format.h"

#include "platform/os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define KIND_LINE(name, bit) "kind " #name " " #bit "\n"
#define CAUSE_WORD(constant, name) " " name
#define EVENT_LINE(name, code, kind, ...) "event " #name " " #code " " #kind " " #__VA_ARGS__ "\n"
#define CAUSE_LINE "enum cause" RK_BLOCK_CAUSES(CAUSE_WORD) "\n"
#define STATE_LINE "enum state" RK_SEEN_STATES(CAUSE_WORD) "\n"
const char rk__schema[] = RK_KINDS(KIND_LINE) CAUSE_LINE STATE_LINE RK_EVENTS(EVENT_LINE);

#define FIELD_COUNT(name, code, ...) [code] = RK_FIELDS_OF_##name,
const uint8_t rk__field_counts[256] = {RK_EVENTS(FIELD_COUNT)};

#define KIND_NAME(name, bit) [bit] = #name,
const char *const rk__kind_names[8] = {RK_KINDS(KIND_NAME)};

typedef struct {
    uint64_t words, sums;
} fletcher;

static fletcher add_words(fletcher sum, const char *bytes, size_t size) {
#pragma GCC unroll 4
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        sum.words += word;
        sum.sums += sum.words;
    }
    return sum;
}

uint64_t rk__chunk_checksum(const rk__chunk *chunk, const void *payload) {
    fletcher sum = add_words((fletcher){0}, (const char *)chunk, offsetof(rk__chunk, checksum));
    sum = add_words(sum, payload, chunk->size);
    return sum.words ^ (sum.sums << 32 | sum.sums >> 32);
}

size_t rk__chunk_seal(rk__chunk *chunk, enum rk__chunk_type type, uint32_t thread, size_t size) {
    rk__chunk head = {RK_CHUNK_MAGIC, type, (uint32_t)size, thread, 0};
    head.checksum = rk__chunk_checksum(&head, chunk + 1);
    memcpy(chunk, &head, sizeof head); /* it may lie over words of another type */
    return sizeof *chunk + size;
}

static bool is_word(const char *text, size_t length, const char *word) {
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

/* The mask that one word stands for, or -1. */
static long mask_of_word(const char *text, size_t length) {
    for (unsigned bit = 0; bit < RK_COUNT_OF(rk__kind_names); bit++)
        if (is_word(text, length, rk__kind_names[bit]))
            return 1L << bit;
    if (is_word(text, length, "all"))
        return UINT8_MAX;
    if (is_word(text, length, "none") || is_word(text, length, "off"))
        return 0;
    char *end;
    long number = strtol(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return end == text + length && number <= UINT8_MAX ? number : -1;
}

bool rk__parse_mask(const char *text, uint32_t *mask) {
    static const char separators[] = ", \t\r\n+|";
    *mask = 0;
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        long bits = mask_of_word(text, length);
        if (bits < 0)
            return false;
        *mask |= (uint32_t)bits;
        text += length;
    }
    return true;
}

void rk__tether_folder(char *path, size_t size) {
    const char *parent = rk__os_variable("XDG_RUNTIME_DIR");
    (void)snprintf(path, size, "%s/rookery-%u", parent && *parent ? parent : "/tmp", geteuid());
}
