/* cycle.h: the incremental collector, which marks, sweeps and compacts in short slices.
 *
 * A cycle condemns the middle generation, and a major cycle the old one too. It runs on the owner's
 * thread, between the owner's own steps, and needs no read or write barrier. Minor collections go
 * on meanwhile, and promote into a new middle generation, which the cycle does not condemn.
 *
 * The invariants at the head of collect.c hold throughout, and so do these.
 *
 * 5. The cycle copies its roots once, when the young generation is empty. Because objects never
 *    change, everything that the owner can reach later was either reachable from that snapshot or
 *    has been allocated since. So marking from the snapshot finds every condemned object in use.
 * 6. Only two things can come back to life after the snapshot, and each tells the cycle. A shared
 *    object that the heap acquires again is noted by rk__offheap_ref_add. The last message, which
 * is no root, is noted by rk__heap_last_message.
 * 7. From the end of marking to the end of sweeping, an unmarked object may point to freed memory.
 *    No stale word can revive such an object, because the words of the frames are matched to the
 *    objects of a condemned block only before marking, and only one cycle runs at a time.
 * 8. Compaction never alters the value of an original, so the owner may use an original and its
 * copy alike. An original is freed only after every field and root has been pointed at the copy,
 * and only if the frames, read again at that moment, have no pointer into its block.
 *
 * Only this floor includes this file. Design: docs/design/heaps.md
 */
#ifndef RK_HEAP_COLLECTOR_CYCLE_H
#define RK_HEAP_COLLECTOR_CYCLE_H

#include "heap/collector/collect.h"

typedef enum {
    RK_PHASE_SNAPSHOT, /* take the roots and the condemned blocks */
    RK_PHASE_PREPARE,  /* give each block its marks, and mark what the frames point into */
    RK_PHASE_MARK,
    RK_PHASE_SWEEP,   /* free the dead blocks, and fill the dead space of the others */
    RK_PHASE_RELEASE, /* release the dead shared objects, and decide whether to compact */
    RK_PHASE_COPY,    /* copy the live objects of the emptiest blocks */
    RK_PHASE_UPDATE,  /* point every field and root at those copies */
    RK_PHASE_FINISH, /* free the blocks that were copied, and hand the rest to the old generation */
    RK_PHASE_DONE
} rk__phase;

/* Each word of a block's marks has the bits of one span of its words. */
#define RK_SPAN_WORDS ((size_t)64)

/* What a cycle knows of one condemned block. */
typedef struct rk__marks {
    struct rk__marks *next;
    rk__block *block;
    /* Null unless the block has been copied. For each span, the address of the copy of the span's
     * first live word. The copies of the objects that start in one span lie end to end. */
    uintptr_t *copies;
    uint32_t live; /* words, once the block has been swept */
    bool pinned;   /* a frame pointed into the block at the snapshot, so it is not copied */
    bool has_binary_slices; /* a live handle in the block is to a small part of a binary */
    bool has_pointers;      /* a live object in the block may point to another */
    uint64_t bits[]; /* set for every word of a live object; for a large one, only for the first */
} rk__marks;

static inline size_t rk__span_count(const rk__block *block) {
    return rk__block_is_large(block)
               ? 1
               : rk__max(1, ((size_t)1 << block->shift) / (RK_SPAN_WORDS * sizeof(rk__word)));
}

static inline size_t rk__marks_size(const rk__block *block) {
    return sizeof(rk__marks) + rk__span_count(block) * sizeof(uint64_t);
}

static inline bool rk__is_marked(const rk__marks *marks, const rk__word *object) {
    size_t index = (size_t)(object - marks->block->words);
    return marks->bits[index / RK_SPAN_WORDS] >> index % RK_SPAN_WORDS & 1;
}

static inline void rk__marks_push(rk__marks **list, rk__marks *marks) {
    marks->next = *list;
    *list = marks;
}

/* Null if the list is empty. */
static inline rk__marks *rk__marks_pop(rk__marks **list) {
    rk__marks *marks = *list;
    if (marks) {
        *list = marks->next;
        __builtin_prefetch(marks->next);
    }
    return marks;
}

/* Words that are still to be looked at: fields of an object, roots, or objects end to end. */
typedef struct {
    rk__word *at, *end;
} rk__range;

/* The marker's stack grows a chunk at a time, so that growing it never copies. */
typedef struct rk__grey_chunk {
    struct rk__grey_chunk *below; /* full, unless it is null */
    rk__range ranges[255];
} rk__grey_chunk;

/* The chains of blocks without marks that a cycle holds. */
enum {
    RK_CHAIN_MIDDLE, /* condemned, and not yet prepared */
    RK_CHAIN_OLD,    /* likewise */
    RK_CHAIN_COPIES, /* copied into, and not yet updated */
    RK_CHAIN_NEWER,  /* of the new middle generation, and updated */
    RK_CYCLE_CHAINS
};

enum {
    RK_FULLNESS_STEPS = 16
};

typedef struct rk__cycle {
    /* What is asked for. */
    bool major;
    bool tidies;     /* it began because the owner was idle */
    size_t incoming; /* bytes that must fit within the heap's limit, beside what is live */

    /* What has happened, in bytes. */
    size_t condemned;         /* with the weight of the shared objects */
    size_t live, live_weight; /* in objects, and in shared ones: known after RK_PHASE_RELEASE */
    size_t copied;
    size_t roots_read; /* of rooted arrays, at the snapshot */
    size_t progress;   /* what has been marked, copied or updated, and a little for the rest */
    size_t discarded;  /* what minor collections have freed since the snapshot */
    size_t allocated;  /* in eden, and promoted by the slices themselves */
    bool left_garbage; /* another cycle would free more, even if nothing else died */

    /* For the running slice. */
    rk__mutator *owner;
    rk__heap_state *state;
    rk__work work; /* what it may still do */
    bool frameless, failed;

    rk__phase phase;
    rk__block *chains[RK_CYCLE_CHAINS];
    rk__marks *waiting, *passed; /* the blocks that this phase has not yet dealt with, and has */
    rk__offheap_ref *refs[2];    /* the condemned ones of the middle and old generations */
    rk__vector roots;            /* the snapshot of the roots that are not ambiguous */
    rk__ambiguous_roots ambiguous_roots;
    rk__range range; /* what marking or updating is in the middle of */

    /* Marking. */
    rk__grey_chunk *grey;
    size_t grey_count;    /* in the top chunk */
    rk_term last_message; /* a further root, if the owner has read that message again */
    bool message_is_grey; /* that root has not been scanned */

    /* Compaction. */
    struct {
        size_t live, size;
    } by_fullness[RK_FULLNESS_STEPS]; /* the bytes of the swept blocks that may be copied */
    size_t kept;                      /* the size of all the swept blocks */
    size_t wasted_weight;             /* of the binaries that only small slices need */
    size_t cutoff;                    /* blocks that are emptier than this step are copied */
    size_t quota;                     /* and so are this many live bytes of blocks at that step */
    size_t to_copy;                   /* about how many bytes that makes */
    size_t root_entry, root_offset;   /* how far the rooted arrays have been updated ahead */
    bool updating_copies;             /* `range` is in a block that the owner cannot reach yet */

    uint64_t filter[512]; /* of the condemned blocks; from RK_PHASE_COPY, of the copied ones */
} rk__cycle;

static inline bool rk__cycle_filter_has(const rk__cycle *cycle, rk__word pointer) {
    return rk__page_filter_has(cycle->filter, RK_COUNT_OF(cycle->filter), pointer);
}

/* Accounts for a step that deals with a block as a whole. */
static inline void rk__cycle_count_block(rk__cycle *cycle, const rk__block *block) {
    cycle->work -= RK_WORK_BLOCK;
    cycle->progress += rk__min(rk__block_size(block), RK_BLOCK_MAX) / 16;
}

/* cycle.c */

/* Works on the owner's cycle until `work` runs out or the cycle is done, and returns how much work
 * it did. If memory runs out it sets `failed`: every term is then still readable, but the cycle
 * cannot go on. */
rk__work rk__cycle_advance(rk__mutator *owner, rk__work work, bool frameless);

/* Replaces the cycle's ambiguous roots with what the owner's frames and registers hold now. */
void rk__cycle_read_frames(rk__cycle *cycle);

/* Frees a cycle whose chains and references are gone, with any blocks that still have marks. If
 * `*work` runs out first, the cycle stays, and the caller must come again. */
void rk__cycle_free(rk__heap_state *state, rk__work *work);

/* Frees a block's marks, and returns the block, which is on no chain. */
rk__block *rk__marks_free(rk__marks *marks);

/* The phases. Each works until `work` runs out or the cycle fails, and returns whether it is over.
 */
bool rk__cycle_prepare(rk__cycle *cycle); /* mark.c */
bool rk__cycle_mark(rk__cycle *cycle);
bool rk__cycle_sweep(rk__cycle *cycle); /* sweep.c */
bool rk__cycle_release(rk__cycle *cycle);
bool rk__cycle_finish(rk__cycle *cycle);
bool rk__cycle_copy(rk__cycle *cycle); /* compact.c */
bool rk__cycle_update(rk__cycle *cycle);

/* Decides which blocks to copy, and returns false if compaction is not worth its cost. */
bool rk__cycle_plan_compaction(rk__cycle *cycle);

/* The step of `by_fullness` for a swept block, or RK_FULLNESS_STEPS if it may not be copied. */
size_t rk__fullness_of(const rk__marks *marks);

#endif
