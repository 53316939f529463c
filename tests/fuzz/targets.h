/* targets.h: what must hold for any input to each parser. libFuzzer runs these through
 * scripts/fuzz, and test_targets.c runs them on their seeds. Each is for a runtime of its own. */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include <rookery.h>

typedef struct {
    /* Called once in each runtime, before the others. May be null. */
    void (*prepare)(rk_proc *self);
    /* A list of binaries, each of which `run` accepts. Not for an attached thread. */
    rk_term (*seeds)(rk_proc *self);
    /* Aborts if it finds a fault, and returns whether the input was accepted. */
    bool (*run)(rk_proc *self, const uint8_t *bytes, size_t size);
    bool in_words;        /* its input is mostly numbers of eight bytes */
    bool starts_runtimes; /* so `run` is called with none running, and `self` is null */
} fuzz_target;

extern const fuzz_target fuzz_decode;  /* the external term format */
extern const fuzz_target fuzz_text;    /* the text of a term or a pattern, and what that matches */
extern const fuzz_target fuzz_intake;  /* the bytes on a wire from another PE */
extern const fuzz_target fuzz_unpack;  /* the terms in a frame from another PE */
extern const fuzz_target fuzz_message; /* what such frames do to processes and ports */
extern const fuzz_target fuzz_handshake; /* Erlang's, in both roles, and the answers of EPMD */
extern const fuzz_target fuzz_control;   /* frames, fragments and control messages after that */
extern const fuzz_target fuzz_request;   /* what a node asks of scopes, servers and rex */
extern const fuzz_target fuzz_log;       /* the log reader, and the verbs behind it */
extern const fuzz_target fuzz_inspect; /* what the inspector is asked, and what PEs relay for it */
extern const fuzz_target fuzz_answer;  /* what it answers, and the verbs behind that */
extern const fuzz_target fuzz_setting; /* environment variables, and the plan of a seeded run */
extern const fuzz_target fuzz_frame;   /* a socket's lines and length prefixes */

/* One scheduler makes runs repeat. Atoms outlive a runtime, and a full table would hide code. */
#define FUZZ_OPTIONS                                                                               \
    .schedulers = 1, .max_atoms = 1 << 24, .no_fault_handler = true, .ignore_environment = true

/* Readies a new runtime for `target`. */
void fuzz_prepare(rk_proc *self, const fuzz_target *target);

#endif
