/* stage.h: what the targets share. Nothing leaves the OS process: the linker puts stand-ins in
 * place of all that connects, of the transport between PEs, and of OpenSSL's random numbers. */
#ifndef TESTS_FUZZ_STAGE_H
#define TESTS_FUZZ_STAGE_H

#include "fuzz/targets.h"
#include "pe/transport.h"
#include "term/core/data.h"

#define FUZZ_NODE "node@host"
#define FUZZ_PEER "peer@host"
#define FUZZ_COOKIE "biscuit"
#define FUZZ_RANDOM 0x5A5A5A5AU /* each challenge, and so this node's creation if it has a name */
#define FUZZ_CREATION (FUZZ_RANDOM | 4)

/* Declares NAME_stand_in, which takes the calls of a function that fuzz.cmake lists, and real_NAME.
 */
#define FUZZ_STAND_IN(name)                                                                        \
    __typeof__(name) name##_stand_in __asm__("__wrap_" #name), real_##name __asm__("__"            \
                                                                                   "real_" #name)

/* What the stand-ins call. While one is null, its calls fail. */
extern rk_status (*fuzz_on_connect)(rk_proc *self, const rk_socket_options *options,
                                    rk_term *socket);
extern rk_status (*fuzz_on_frame)(rk_pe to, const rk__frame *frame);

/* While it is set, it stands in for rk__pe_receive. */
extern rk_status (*fuzz_on_receive)(rk_pe from, const rk__frame *frame);

/* It stands in for rk__session_abandon, and must not return. */
extern void (*fuzz_on_abandon)(rk_pe pe);

/* Starts FUZZ_NODE, which does not listen, and exports `fuzz:echo/1`. Its messages have at most 256
 * bytes, or the usual limit if it is roomy. */
void fuzz_start_node(rk_proc *self);
void fuzz_start_roomy_node(rk_proc *self);

/* Runs `body` in a new process, which must not fail, and then kills all that it has left. */
bool fuzz_in_process(rk_proc *self, bool (*body)(rk_proc *self, rk__bytes input), rk__bytes input);

/* Whether `pid` is that process, or is older. A peer may kill any process, but not these. */
bool fuzz_is_crew(rk_term pid);

/* Kills `pid`, which must not have failed by itself, and waits for `monitor`. */
void fuzz_dismiss(rk_proc *self, rk_term pid, rk_term monitor);

/* Lets the other processes run until all of them wait. */
void fuzz_settle(rk_proc *self);

/* `term`, with each atom that is a key of `roles` replaced by its value, near enough to the top. */
rk_term fuzz_cast(rk_proc *self, rk_term term, rk_term roles);

/* Whether a walk of `term` is short, which with shared parts its size does not tell. */
bool fuzz_is_modest(rk_term term);

/* Prints, hashes, compares, encodes and takes apart any term. */
void fuzz_use(rk_proc *self, rk_term term);

void fuzz_require_same(rk_term a, rk_term b);

/* What a PE may hold, it must be able to send to another. Needs fuzz_open_pes. */
void fuzz_require_packable(rk_term term);
void fuzz_open_pes(rk_proc *self);

/* A copy of `bytes` with `to` in place of each `from`, which is as long. */
rk_term fuzz_replace(rk_proc *self, rk_term bytes, const void *from, const void *to, size_t size);

/* All that is left to read of `fd`, and all of a file in tests/. */
rk_term fuzz_read(rk_proc *self, int fd);
rk_term fuzz_read_file(rk_proc *self, const char *name);

/* A list with a term of each kind that can be encoded. */
rk_term fuzz_samples(rk_proc *self);

#endif
