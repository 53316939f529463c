/* identity.h: telling one executable, and one machine, from another. */
#ifndef RK_PE_TRANSPORT_IDENTITY_H
#define RK_PE_TRANSPORT_IDENTITY_H

#include "platform/compiler.h"

/* Differs between executables, and between builds of this library. It guards against mistakes, and
 * proves nothing against an adversary. It takes the loader's lock. */
uint64_t rk__executable_identity(void);

/* The same in all the OS processes under one running kernel, whatever their containers. */
uint64_t rk__machine_identity(void);

#endif
