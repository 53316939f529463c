/* samples.c: what the tests of the external format share. */
#include "encoding/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

rk_term parsed(rk_proc *self, const char *text) {
    rk_term term;
    check_ok(rk_parse(self, text, strlen(text), &term));
    return term;
}

rk_term encoded(rk_proc *self, rk_term term) {
    rk_term binary;
    check_ok(rk_encode(self, term, &binary));
    return binary;
}

static void free_copy(rk_proc *self, void *copy) {
    free(copy);
}

rk_status try_decode(rk_proc *self, rk_term binary, const rk_decode_options *options,
                     rk_term *term) {
    size_t size = rk_binary_size(binary);
    if (size == 0)
        return rk_decode_with(self, NULL, 0, options, term, NULL);
    void *copy = malloc(size);
    check(copy);
    RK_DEFER(self, free_copy, copy);
    memcpy(copy, rk_binary_bytes(binary), size);
    return rk_decode_with(self, copy, size, options, term, NULL);
}

rk_term decoded(rk_proc *self, rk_term binary) {
    rk_term term;
    check_ok(try_decode(self, binary, NULL, &term));
    return term;
}

rk_term contents_of(rk_proc *self, const char *name) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/tests/encoding/%s", source_dir(), name);
    FILE *file = fopen(path, "rb");
    check(file);
    rk_builder contents = {0};
    uint8_t *bytes = rk_builder_extend(self, &contents, 4096);
    contents.size = fread(bytes, 1, contents.size, file);
    check(feof(file) && fclose(file) == 0);
    return rk_builder_finish(self, &contents);
}

rk_term stored_samples(rk_proc *self) {
    rk_term file = contents_of(self, "version1.etf");
    rk_term samples = RK_NIL;
    for (size_t at = 0, used; at < rk_binary_size(file); at += used) {
        rk_term term;
        check_ok(rk_decode_with(self, rk_binary_bytes(file) + at, rk_binary_size(file) - at, NULL,
                                &term, &used));
        samples = rk_cons(self, rk_binary_slice(self, file, at, used), samples);
    }
    return rk_reverse(self, samples);
}
