/* binary_pattern.h: building and matching one `<<...>>` that has arguments or skipped fields. */
#ifndef RK_TERM_PATTERN_BINARY_PATTERN_H
#define RK_TERM_PATTERN_BINARY_PATTERN_H

#include "term/pattern/program.h"

/* An RK_NODE_BINARY, and the pattern and arguments that it is part of. */
typedef struct {
    const rk__syntax *syntax;
    const rk__syntax_node *node;
    const uint8_t *kinds;
    const rk_arg *args;
} rk__binary_pattern;

/* If an argument of the segment is of the wrong kind, stores its index and says what it must be. */
const char *rk__segment_wants(const rk__bits_segment *segment, const uint8_t *kinds, size_t *arg);

/* Sets the program's `cannot_make` or `cannot_match`, if the segment rules out that use. */
void rk__segment_limits_uses(const rk__bits_segment *segment, const uint8_t *kinds,
                             rk__program *program);

/* Binds nothing and allocates nothing. `binary` may lie outside any heap. */
bool rk__binary_matches(const rk__binary_pattern *pattern, rk_term binary);

/* `binary` matches, and is in the heap of the running process, where this may allocate. */
void rk__binary_bind(const rk__binary_pattern *pattern, rk_term binary);

/* Ends `self`, naming `site`, if an argument does not fit its segment. */
rk_term rk__binary_make(rk_proc *self, const rk__binary_pattern *pattern, const rk_pattern *site);

#endif
