/* The fuzz targets accept their seeds, and hold for parts of them and for damaged ones. */
#include "fuzz/targets.h"
#include "support/harness.h"

enum {
    CHANGES = 10
};

static void try_seeds(rk_proc *self, const fuzz_target *target) {
    fuzz_prepare(self, target);
    size_t count = 0, refused = 0;
    for (rk_term seeds = target->seeds(self), seed; rk_list_next(&seeds, &seed);) {
        rk_builder input = {0};
        rk_builder_append(self, &input, rk_binary_bytes(seed), rk_binary_size(seed));
        count++;
        if (!target->run(self, input.bytes, input.size))
            fail_test("seed %zu is refused", count);
        for (size_t i = 0; i < CHANGES; i++) {
            size_t at = input.size * i / CHANGES;
            refused += !target->run(self, input.bytes, at);
            input.bytes[at] ^= 1 << i % 8;
            target->run(self, input.bytes, input.size);
            input.bytes[at] ^= 1 << i % 8;
        }
        RK_KEEP_ALIVE(rk_builder_finish(self, &input));
    }
    check(count > 0 && refused >= count);
}

#define TARGET_TEST(name)                                                                          \
    PROCESS_TEST_WITH(name##_holds_near_its_seeds, FUZZ_OPTIONS) {                                 \
        try_seeds(self, &fuzz_##name);                                                             \
    }

TARGET_TEST(decode)
TARGET_TEST(text)
TARGET_TEST(intake)
TARGET_TEST(unpack)
TARGET_TEST(message)
TARGET_TEST(handshake)
TARGET_TEST(control)
TARGET_TEST(request)
TARGET_TEST(log)
