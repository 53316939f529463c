/* ambiguous_roots.c: gathering, sorting and searching the words that may be pointers. */
#include "heap/collector/ambiguous_roots.h"

#include "heap/loans.h"
#include "platform/fiber.h"

enum {
    SHORT_SORT = 48,
    WORK_PER_LEVEL = 3
};

typedef struct {
    rk__vector *words;
    uintptr_t low, high;
} root_filter;

static bool keep_in_range(const uintptr_t *words, size_t count, void *context) {
    const root_filter range = *(root_filter *)context;
    for (size_t i = 0; i < count; i++) {
        if (words[i] < range.low || words[i] > range.high)
            continue;
        uintptr_t *root = rk__vector_push(range.words, sizeof *root);
        if (!root)
            return false;
        *root = words[i];
    }
    return true;
}

static void insertion_sort(uintptr_t *words, size_t count) {
    for (size_t i = 1; i < count; i++) {
        uintptr_t word = words[i];
        size_t at = i;
        for (; at > 0 && words[at - 1] > word; at--)
            words[at] = words[at - 1];
        words[at] = word;
    }
}

bool rk__ambiguous_roots_gather(rk__ambiguous_roots *roots, rk__mutator *owner, const void *frames,
                                uintptr_t low, uintptr_t high) {
    root_filter range = {&roots->words, low, high};
    const uintptr_t *top = rk__task_stack_top(&owner->task);
    roots->words.used = 0;
    if (owner->heap.state->loan_was_lost || !rk__frames_read(frames, top, keep_in_range, &range))
        return false;
    rk__vector *loans = &owner->heap.state->loans;
    rk__loans_expire(loans, frames, top);
    for (size_t i = 0; i < loans->used / sizeof(rk__loan); i++)
        if (!keep_in_range(&((const rk__loan *)loans->items)[i].pointer, 1, &range))
            return false;
    size_t count = rk__ambiguous_root_count(roots);
    if (count <= SHORT_SORT)
        insertion_sort(roots->words.items, count);
    roots->unsorted = count <= SHORT_SORT ? 0 : count;
    roots->unheaped = roots->unsorted / 2;
    return true;
}

/* Puts `word` at or below the vacant place `at` of a binary heap that has its greatest word first.
 */
static void sift_down(uintptr_t *words, size_t count, size_t at, uintptr_t word) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && words[child + 1] > words[child];
        if (words[child] <= word)
            break;
        words[at] = words[child];
    }
    words[at] = word;
}

/* A heapsort, because it can stop after any step and needs no memory. */
bool rk__ambiguous_roots_sort(rk__ambiguous_roots *roots, rk__work *work) {
    uintptr_t *words = roots->words.items;
    rk__work step = WORK_PER_LEVEL * (rk__work)rk__log2_ceil(roots->unsorted);
    for (; roots->unsorted > 1 && *work > 0; *work -= step) {
        if (roots->unheaped > 0) {
            roots->unheaped--;
            sift_down(words, roots->unsorted, roots->unheaped, words[roots->unheaped]);
        } else {
            uintptr_t last = words[--roots->unsorted];
            words[roots->unsorted] = words[0];
            sift_down(words, roots->unsorted, 0, last);
        }
    }
    return roots->unsorted <= 1;
}

/* The index of the first root that is at least `address`. */
static size_t first_from(const rk__ambiguous_roots *roots, const void *address) {
    const uintptr_t *words = roots->words.items;
    size_t low = 0, high = rk__ambiguous_root_count(roots);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (words[middle] < (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool rk__ambiguous_root_within(const rk__ambiguous_roots *roots, const void *low,
                               const void *high) {
    size_t at = first_from(roots, low);
    return at < rk__ambiguous_root_count(roots) &&
           ((const uintptr_t *)roots->words.items)[at] <= (uintptr_t)high;
}

void rk__each_pinned_object(const rk__ambiguous_roots *roots, rk__block *block,
                            void (*visit)(rk__block *block, rk__word *object, void *context),
                            void *context) {
    const uintptr_t *words = roots->words.items;
    size_t next = first_from(roots, block->words), count = rk__ambiguous_root_count(roots);
    rk__word *end = rk__block_end(block);
    for (rk__word *at = block->words; at < end && next < count && words[next] <= (uintptr_t)end;) {
        rk__word *object = at, first = *at;
        at += rk__object_words(first);
        if (words[next] > (uintptr_t)at)
            continue;
        /* A loop over bytes may hold only the pointer to their end. */
        bool hit = words[next] < (uintptr_t)at || rk__header_kind(first) == RK_BOX_BYTES;
        if (words[next] < (uintptr_t)at)
            next = first_from(roots, at);
        if (hit && rk__header_kind(first) != RK_BOX_FILLER)
            visit(block, object, context);
    }
}
