/* inspector.h: what the targets at the two ends of the inspector's socket share. */
#ifndef TESTS_FUZZ_INSPECTOR_H
#define TESTS_FUZZ_INSPECTOR_H

#include "fuzz/targets/stage.h"
#include "live/program.h"

/* Stand-ins for the sockets that the command finds, and for its connections to them. While these
 * are null, it finds none. */
extern void (*fuzz_on_find)(rk__vector *sockets);
extern int (*fuzz_on_live_connect)(const live_socket *to);

/* Starts processes that give a snapshot parts of every kind. "left" and "right" call each other. */
void fuzz_start_inspected(rk_proc *self);

/* All that this runtime's inspector says to a client that sends `requests`, and then no more. */
rk_term fuzz_ask_inspector(rk_proc *self, rk_term requests);

/* A head and its bytes. */
rk_term fuzz_part(rk_proc *self, uint32_t type, const void *bytes, size_t size);

/* Takes a part off the front of `rest`, if a whole one is there. */
bool fuzz_next_part(rk__bytes *rest, live_part *part);

#endif
