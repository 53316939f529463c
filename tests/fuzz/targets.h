/* targets.h: what must hold for any input. libFuzzer runs these through scripts/fuzz, and
 * test_targets.c runs them on the seeds. Each aborts if it finds a fault, and returns whether the
 * input was accepted.
 */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include <rookery.h>

typedef bool fuzz_target(rk_proc *self, const uint8_t *bytes, size_t size);

/* The external term format. */
fuzz_target fuzz_decode;

/* The text of a term, and of a pattern. */
fuzz_target fuzz_text;

#endif
