/* verify.c: a heap's invariants, as code. The heads of collect.c and cycle.h state them in words.
 *
 * The verifier first finds the objects that are intact: all but filler, and, during a cycle, but
 * the condemned objects that marking will never reach. Every root, and every field of an intact
 * object, must then name an intact object. It uses malloc, so that injected faults pass it by.
 */
#include "heap/collector/cycle.h"
#include "heap/collector/policy.h"

#include <stdlib.h>

#define QUICK_SIZE (32 * RK_KIB) /* larger heaps are verified only after major collections */

typedef struct {
    rk__block *block;
    const rk__word *end;
    uint8_t *intact; /* a bit for each word that starts an intact object */
    bool condemned;  /* by the running cycle */
} block_map;

typedef struct {
    const rk__heap_state *state;
    const rk__cycle *cycle;
    block_map *blocks; /* in order of address */
    size_t count, bitmap_bytes, words;
    size_t sizes[RK_AGE_OLD + 1];
} heap_map;

static size_t bitmap_bytes(const rk__block *block) {
    return rk__span_count(block) * RK_SPAN_WORDS / 8;
}

static void measure_block(rk__block *block, rk__word *end, void *context) {
    heap_map *heap = context;
    RK_REQUIRE(!block->condemned && !block->pinned && (!block->in_cycle || heap->cycle));
    heap->count++;
    heap->bitmap_bytes += bitmap_bytes(block);
    heap->words += (size_t)(end - block->words);
}

static void list_block(rk__block *block, rk__word *end, void *context) {
    heap_map *heap = context;
    heap->blocks[heap->count++] = (block_map){block, end, .condemned = block->in_cycle};
}

static int by_address(const void *a, const void *b) {
    return RK_ORDER_OF((uintptr_t)((const block_map *)a)->block,
                       (uintptr_t)((const block_map *)b)->block);
}

static int covers(const void *address, const void *item) {
    const block_map *map = item;
    if ((uintptr_t)address < (uintptr_t)map->block)
        return -1;
    return (uintptr_t)address >= (uintptr_t)map->end;
}

static block_map *map_of(const heap_map *heap, const void *address) {
    block_map *map = bsearch(address, heap->blocks, heap->count, sizeof *map, covers);
    RK_REQUIRE(map && "a term points into its own process's heap");
    return map;
}

/* A block that a cycle has condemned counts as old from the snapshot on. */
static unsigned age_of(const block_map *map) {
    return map->condemned ? RK_AGE_OLD : map->block->age;
}

static bool is_intact(const block_map *map, const rk__word *object) {
    size_t index = (size_t)(object - map->block->words);
    return index < bitmap_bytes(map->block) * 8 && map->intact[index / 8] >> index % 8 & 1;
}

static void set_intact(block_map *map, const rk__word *object) {
    size_t index = (size_t)(object - map->block->words);
    map->intact[index / 8] |= (uint8_t)(1U << index % 8);
}

static void map_objects(const heap_map *heap, block_map *map) {
    bool by_marks = heap->cycle && map->block->in_cycle && heap->cycle->phase >= RK_PHASE_MARK;
    const rk__word *at = map->block->words;
    for (; at < map->end; at += rk__object_words(*at)) {
        RK_REQUIRE(!rk__is_forward(*at));
        RK_REQUIRE(at == map->block->words || !rk__block_is_large(map->block));
        if (rk__header_kind(*at) != RK_BOX_FILLER &&
            (!by_marks || rk__is_marked(map->block->marks, at)))
            set_intact(map, at);
    }
    RK_REQUIRE(at == map->end);
}

/* Adds the unmarked objects that marking will reach from `range`. `stack` has room for them all. */
static void add_reachable(const heap_map *heap, rk__range range, rk__range *stack) {
    for (size_t depth = 0;;) {
        if (range.at == range.end) {
            if (depth == 0)
                return;
            range = stack[--depth];
            continue;
        }
        rk__word word = *range.at++, *object = rk__address(rk__term(word));
        block_map *map = rk__is_movable(word) ? map_of(heap, object) : NULL;
        if (!map || !map->condemned || is_intact(map, object))
            continue;
        set_intact(map, object);
        if (!rk__is_header(*object) || !rk__header_is_raw(*object)) {
            stack[depth++] = range;
            range = (rk__range){object, object + rk__object_words(*object)};
        }
    }
}

static bool add_grey(const heap_map *heap, rk_term message) {
    const rk__cycle *cycle = heap->cycle;
    rk__range *stack = malloc((heap->words + 1) * sizeof *stack);
    if (!stack)
        return false;
    add_reachable(heap, cycle->range, stack);
    for (const rk__grey_chunk *chunk = cycle->grey; chunk; chunk = chunk->below)
        for (size_t i = chunk == cycle->grey ? cycle->grey_count : RK_COUNT_OF(chunk->ranges);
             i > 0;)
            add_reachable(heap, chunk->ranges[--i], stack);
    if (!rk__is_none(message))
        add_reachable(heap, (rk__range){&message.bits, &message.bits + 1}, stack);
    free(stack);
    return true;
}

/* `holder` is the block of the object that has the term, or null for a root. */
static void verify_term(const heap_map *heap, rk__word word, const block_map *holder) {
    RK_REQUIRE(word != 0 && !rk__is_header(word));
    if (!rk__is_movable(word))
        return;
    const rk__word *object = rk__address(rk__term(word));
    const block_map *target = map_of(heap, object);
    RK_REQUIRE(is_intact(target, object) && "a term names an object that is kept");
    RK_REQUIRE(rk__is_header(*object) != rk__is_cons(rk__term(word)));
    if (!holder)
        return;
    RK_REQUIRE(age_of(target) >= age_of(holder) && "no object points to a younger one");
    if (!target->condemned || age_of(holder) != RK_AGE_OLD)
        return;
    rk__phase phase = heap->cycle->phase;
    RK_REQUIRE((holder->condemned || phase >= RK_PHASE_COPY) &&
               "nothing older points into a cycle");
    RK_REQUIRE((phase != RK_PHASE_FINISH || !target->block->marks->copies) &&
               "no old object points to an original that is about to be freed");
}

static void verify_objects(const heap_map *heap, const block_map *map) {
    for (const rk__word *at = map->block->words; at < map->end; at += rk__object_words(*at)) {
        if (!is_intact(map, at))
            continue;
        if (!rk__is_header(*at) || !rk__header_is_raw(*at)) {
            for (size_t i = rk__is_header(*at); i < rk__object_words(*at); i++)
                verify_term(heap, at[i], map);
        } else if (rk__header_is_handle(*at)) {
            const rk__offheap_ref *ref =
                rk__offheap_ref_find(heap->state, ((const rk__handle_box *)at)->shared);
            RK_REQUIRE(ref && ref->age >= (map->condemned ? RK_AGE_MIDDLE : map->block->age) &&
                       "the heap holds the object of every handle, for as long");
        }
    }
}

static void verify_roots(rk__word *roots, size_t count, void *context) {
    for (size_t i = 0; i < count; i++)
        if (roots[i])
            verify_term(context, roots[i], NULL);
}

static void add_weight(rk__shared *shared, void *context) {
    *(size_t *)context += shared->weight;
}

static void map_heap(heap_map *heap, const rk__heap *blocks) {
    uint8_t *bitmap = (uint8_t *)(heap->blocks + heap->count);
    heap->count = 0;
    rk__heap_each_block(blocks, false, list_block, heap);
    qsort(heap->blocks, heap->count, sizeof *heap->blocks, by_address);
    for (size_t chain = RK_CHAIN_MIDDLE; heap->cycle && chain <= RK_CHAIN_OLD; chain++)
        for (const rk__block *block = heap->cycle->chains[chain]; block; block = block->next)
            map_of(heap, block)->condemned = true;
    for (block_map *map = heap->blocks; map < heap->blocks + heap->count; map++) {
        map->intact = bitmap;
        bitmap += bitmap_bytes(map->block);
        heap->sizes[age_of(map)] += rk__block_size(map->block);
        map_objects(heap, map);
    }
}

void rk__heap_verify(rk_proc *self) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap_state *state = rk__heap_state_of(self);
    if (!state)
        return;
    heap_map heap = {.state = state, .cycle = state->cycle};
    rk__heap_each_block(&owner->heap, false, measure_block, &heap);
    if (!(heap.blocks = calloc(1, heap.count * sizeof *heap.blocks + heap.bitmap_bytes + 1)))
        return;
    map_heap(&heap, &owner->heap);

    size_t weight = 0;
    rk__heap_each_held(self, add_weight, &weight);
    RK_REQUIRE(weight == rk__total_weight(state) && heap.sizes[RK_AGE_EDEN] == state->eden_size);
    for (unsigned age = RK_AGE_SURVIVOR; age <= RK_AGE_OLD; age++)
        RK_REQUIRE(heap.sizes[age] == rk__generation_of(state, age)->size);

    bool marking = heap.cycle && heap.cycle->phase == RK_PHASE_MARK;
    if (!marking || add_grey(&heap, heap.cycle->last_message)) {
        for (size_t i = 0; i < heap.count; i++)
            verify_objects(&heap, &heap.blocks[i]);
        rk__heap_each_root(owner, verify_roots, &heap);
        verify_roots(&owner->message.bits, !marking,
                     &heap); /* marking ends by clearing a dead one */
    }
    free(heap.blocks);
}

void rk__heap_verify_if_checked(rk_proc *self, bool major) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    if ((rk__heaps_are_stressed || RK_CHECKED) &&
        (major || state->old.size + state->middle.size < QUICK_SIZE))
        rk__heap_verify(self);
}
