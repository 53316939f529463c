/* drafts.h: logs in a form that mutations do not spoil.
 *
 * A draft has no signature. A chunk whose checksum is zero is given the right one, so that
 * mutations reach what is behind it. If it is a head that names a thread, it is also given this
 * release's schema, which would otherwise be most of the input. */
#ifndef TESTS_FUZZ_DRAFTS_H
#define TESTS_FUZZ_DRAFTS_H

#include "fuzz/targets/verbs.h"

/* The log that `draft` stands for. */
fuzz_file fuzz_fair_copy(rk__bytes draft);

/* A list of iolists, which have every event among them. In one, a signature parts two drafts. */
rk_term fuzz_drafts(rk_proc *self);

#endif
