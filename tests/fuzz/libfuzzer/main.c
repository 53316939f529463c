/* main.c: runs the target that FUZZ_TARGET names, on libFuzzer's own thread. With FUZZ_SEEDS in the
 * environment, it first writes the target's seeds to that folder. */
#include "fuzz/targets.h"
#include "memory/pages.h"
#include "term/core/atom.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    INPUTS_PER_RUNTIME = 10000
};

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

static rk_runtime *runtime;
static rk_proc *self;

static void start(void) {
    RK_REQUIRE(rk_start(&(rk_options){FUZZ_OPTIONS}, &runtime) == RK_OK);
    RK_REQUIRE(rk_attach(runtime, &self) == RK_OK);
    fuzz_prepare(self, &FUZZ_TARGET);
}

/* LeakSanitizer cannot see into the runtime's own allocator. */
static void stop(void) {
    rk_detach(self);
    self = NULL;
    rk_stop(runtime, 0);
    RK_REQUIRE(rk_join(runtime) == 0);
    RK_REQUIRE(rk__pages_in_use() == 0 && !rk__atoms_are_scarce());
}

static void write_seeds(rk_proc *writer, rk_term name) {
    const char *folder = rk_c_string(writer, name);
    size_t count = 0;
    for (rk_term seeds = FUZZ_TARGET.seeds(writer), seed; rk_list_next(&seeds, &seed);) {
        char path[4096];
        (void)snprintf(path, sizeof path, "%s/seed-%zu", folder, ++count);
        FILE *file = fopen(path, "wb");
        RK_REQUIRE(file && fwrite(rk_binary_bytes(seed), rk_binary_size(seed), 1, file) == 1);
        RK_REQUIRE(fclose(file) == 0);
    }
}

int LLVMFuzzerInitialize(const int *argc, char ***argv) {
    (void)argc, (void)argv;
    const char *folder = getenv("FUZZ_SEEDS"); /* NOLINT(concurrency-mt-unsafe): one thread */
    start();
    if (folder) {
        rk_term monitor;
        rk_spawn_monitor(self, write_seeds, rk_text(self, folder), &monitor);
        RK_REQUIRE(rk_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', _, _, _, normal}"));
    }
    if (FUZZ_TARGET.starts_runtimes)
        stop();
    else
        RK_REQUIRE(atexit(stop) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static size_t count;
    FUZZ_TARGET.run(self, bytes, size);
    if (self && ++count % INPUTS_PER_RUNTIME == 0) {
        stop();
        start();
    }
    return 0;
}

static uint64_t draw(uint64_t *state, uint64_t bound) {
    *state = rk__hash_word(*state, bound);
    return *state % bound;
}

/* Where the input is words, most changes keep them whole: one is set to a number at the edge of
 * some range or to another word, or a run of them is repeated or removed. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    const size_t word = sizeof(uint64_t), count = size / word;
    uint64_t state = seed;
    if (!FUZZ_TARGET.in_words || count == 0 || draw(&state, 3) == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    size_t at = draw(&state, count) * word, other = draw(&state, count) * word;
    size_t run = rk__min((1 + draw(&state, 12)) * word, size - at);
    uint64_t edge = ((uint64_t)1 << draw(&state, 64)) - draw(&state, 2);
    edge = draw(&state, 2) ? edge : ~edge;
    switch (draw(&state, 6)) {
    case 0:
        memmove(bytes + at, bytes + at + run, size - at - run);
        return size - run;
    case 1:
        if (run > room - size)
            return size;
        memmove(bytes + at + run, bytes + at, size - at);
        return size + run;
    case 2:
        memmove(bytes + at, bytes + other, word);
        return size;
    case 3:
        memmove(bytes + at, bytes + other, rk__min(run, size - other));
        return size;
    default:
        memcpy(bytes + at, &edge, word);
        return size;
    }
}
