/* hash.h: hashing terms that come from outside. */
#ifndef RK_TERM_CORE_HASH_H
#define RK_TERM_CORE_HASH_H

#include "util/hash.h"

/* As rk_hash, but nobody can choose terms that collide without knowing `key`, unless that is null.
 * It reads a term wherever that lies. A deep term needs pool memory, without which the caller ends.
 */
uint64_t rk__keyed_hash(const rk__hash_key *key, rk_term term);

#endif
