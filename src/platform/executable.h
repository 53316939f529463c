/* executable.h: the files that this OS process runs, and where the loader finds others. */
#ifndef RK_PLATFORM_EXECUTABLE_H
#define RK_PLATFORM_EXECUTABLE_H

#include "platform/compiler.h"

#include <limits.h>

/* Folds `bytes` into `hash`. Hashing lives on a higher floor, so the caller brings its own. */
typedef uint64_t rk__hash_fn(uint64_t hash, const void *bytes, size_t size);

/* A number that differs between executables, and between builds of this library. It guards against
 * mistakes, and proves nothing against an adversary. Takes the loader's lock. */
uint64_t rk__executable_identity(rk__hash_fn *hash);

/* A number that all the OS processes under one running kernel share, whatever their containers. */
uint64_t rk__machine_identity(rk__hash_fn *hash);

/* A path that starts this very executable, even if its file has been replaced. It may be `room`. */
const char *rk__executable_path(char room[static PATH_MAX]);

/* Stores the folder of the file that holds this library: a shared library, or the executable. */
bool rk__library_folder(char folder[static PATH_MAX]);

/* Offers `accept` each folder in which the loader looks for the libraries of `module`, a handle
 * from dlopen, and returns whether one was accepted. Only glibc tells what those folders are. */
bool rk__search_library_path(void *module, bool (*accept)(const char *folder, void *context),
                             void *context);

#endif
