/* The fuzz targets accept their seeds, and hold for parts of them and for damaged ones. */
#include "fuzz/targets.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SEEDS = 256
};

static const fuzz_target *target;
static size_t changes; /* to each seed; fewer where an input takes long */

/* They are kept outside the runtime, since a target may need that to have ended. */
static struct {
    uint8_t *bytes;
    size_t size;
} seeds[MOST_SEEDS];
static size_t seed_count;

static void try_seeds(rk_proc *self) {
    size_t refused = 0;
    for (size_t number = 0; number < seed_count; number++) {
        uint8_t *bytes = seeds[number].bytes;
        size_t size = seeds[number].size;
        if (!target->run(self, bytes, size))
            fail_test("seed %zu is refused", number + 1);
        for (size_t i = 0; i < changes; i++) {
            size_t at = size * i / changes;
            refused += !target->run(self, bytes, at);
            bytes[at] ^= 1 << i % 8;
            target->run(self, bytes, size);
            bytes[at] ^= 1 << i % 8;
        }
        free(bytes);
    }
    check(seed_count > 0 && refused >= seed_count);
}

static void make_seeds(rk_proc *self) {
    fuzz_prepare(self, target);
    for (rk_term all = target->seeds(self), seed; rk_list_next(&all, &seed); seed_count++) {
        size_t size = rk_binary_size(seed);
        check(seed_count < MOST_SEEDS && (seeds[seed_count].bytes = malloc(size)));
        memcpy(seeds[seed_count].bytes, rk_binary_bytes(seed), seeds[seed_count].size = size);
    }
    if (!target->starts_runtimes)
        try_seeds(self);
}

#define TARGET_TEST(name, count)                                                                   \
    TEST(name##_holds_near_its_seeds) {                                                            \
        target = &fuzz_##name;                                                                     \
        changes = count;                                                                           \
        run_as_process(make_seeds, &(rk_options){FUZZ_OPTIONS});                                   \
        if (target->starts_runtimes)                                                               \
            try_seeds(NULL);                                                                       \
    }

TARGET_TEST(decode, 10)
TARGET_TEST(text, 10)
TARGET_TEST(intake, 10)
TARGET_TEST(unpack, 10)
TARGET_TEST(message, 10)
TARGET_TEST(handshake, 10)
TARGET_TEST(control, 10)
TARGET_TEST(request, 10)
TARGET_TEST(log, 3)
TARGET_TEST(inspect, 10)
TARGET_TEST(answer, 10)
TARGET_TEST(setting, 3)
TARGET_TEST(frame, 10)
