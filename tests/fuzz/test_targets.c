/* The fuzz targets accept their seeds, and hold for each part of one. */
#include "fuzz/targets.h"
#include "support/harness.h"

#include <stdio.h>
#include <string.h>

static size_t read_seeds(const char *name, uint8_t *bytes, size_t room) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/tests/%s", source_dir(), name);
    FILE *file = fopen(path, "rb");
    check(file);
    size_t size = fread(bytes, 1, room, file);
    check(size > 0 && size < room && fclose(file) == 0);
    return size;
}

PROCESS_TEST(the_decoder_finds_each_stored_term) {
    uint8_t bytes[4096];
    size_t size = read_seeds("encoding/version1.etf", bytes, sizeof bytes);
    int accepted = 0;
    for (size_t at = 0; at < size; at++)
        accepted += fuzz_decode(self, bytes + at, size - at);
    check_int(accepted, 10);
}

PROCESS_TEST(each_line_is_a_term_or_a_pattern) {
    uint8_t bytes[4096];
    const uint8_t *end = bytes + read_seeds("fuzz/text.seeds", bytes, sizeof bytes);
    for (const uint8_t *line = bytes, *next; line < end; line = next + 1) {
        next = memchr(line, '\n', (size_t)(end - line));
        check(fuzz_text(self, line, (size_t)(next - line)));
        for (const uint8_t *cut = line; cut < next; cut++)
            fuzz_text(self, line, (size_t)(cut - line));
    }
}
