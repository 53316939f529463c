/* seats.h: a word for each seat of a process; see pid_seat. Neighbouring seats are mostly in use
 * together, so they share a block, and take little more than their words. */
#ifndef TOOL_LOG_SEATS_H
#define TOOL_LOG_SEATS_H

#include "log/event.h"
#include "support.h"

#include <stdlib.h>

enum {
    SEATS_PER_BLOCK = 16
};

/* Zeroed, it is empty. */
typedef struct {
    rk__table by_number; /* to a block */
    rk__vector blocks;   /* of uint64_t *, in the order of their making */
} seat_map;

/* The word for the seat of `pid`, which stays at its address. Null if it has never been asked for;
 * or it may then be zero. */
static inline uint64_t *seat_find(const seat_map *map, log_pid pid) {
    uint64_t *block = (uint64_t *)table_get(&map->by_number, pid_seat(pid) / SEATS_PER_BLOCK + 1);
    return block ? block + pid_seat(pid) % SEATS_PER_BLOCK : NULL;
}

/* The same, but it is made, as zero, if need be. */
static inline uint64_t *seat_word(seat_map *map, log_pid pid) {
    uint64_t *block = table_slot(&map->by_number, pid_seat(pid) / SEATS_PER_BLOCK + 1);
    if (*block == 0)
        *block = (uintptr_t)(*VECTOR_PUSH(&map->blocks, uint64_t *) =
                                 allocate(SEATS_PER_BLOCK * sizeof(uint64_t)));
    return (uint64_t *)*block + pid_seat(pid) % SEATS_PER_BLOCK;
}

/* Visits the words that are not zero. `*cursor` starts at zero. Null at the end. */
static inline uint64_t *seat_next(const seat_map *map, size_t *cursor) {
    while (*cursor < VECTOR_COUNT(&map->blocks, uint64_t *) * SEATS_PER_BLOCK) {
        size_t at = (*cursor)++;
        uint64_t *word =
            VECTOR_ITEMS(&map->blocks, uint64_t *)[at / SEATS_PER_BLOCK] + at % SEATS_PER_BLOCK;
        if (*word)
            return word;
    }
    return NULL;
}

static inline void seats_clear(seat_map *map) {
    for (uint64_t **block; (block = rk__vector_pop(&map->blocks, sizeof *block));)
        free(*block);
    rk__vector_free(&map->blocks);
    rk__table_clear(&map->by_number);
}

#endif
