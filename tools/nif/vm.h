/* vm.h: asking the VM what only it knows: its atoms, its registered names, and who is alive. */
#ifndef RK_NIF_VM_H
#define RK_NIF_VM_H

#include "interface.h"

/* Starts the process that passes questions on. */
void rk__nif_vm_start(rk_proc *self);

/* Notes who has called, for the sake of threads and callbacks, which have no caller. */
void rk__nif_note_caller(rk_term pid);

/* The node that the library takes itself to be in: that of the calling thread's caller, or else of
 * the latest one. RK_NONE if no process of another node has called yet. */
rk_term rk__nif_vm(void);

/* Blocks the calling thread until `erlang:function` has run on `node` with the list `args`, and
 * returns its result in `env`. Returns RK_NONE if it fails, or if `node` is RK_NONE. */
rk_term rk__nif_ask(ErlNifEnv *env, rk_term node, const char *function, rk_term args);

#endif
