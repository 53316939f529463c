/* backlog.h: the elements of a stream that have arrived and have not been read. Not thread-safe. */
#ifndef RK_PE_PORT_BACKLOG_H
#define RK_PE_PORT_BACKLOG_H

#include "heap/message.h"

typedef struct {
    rk__word word; /* an immediate, or else an rk__message */
    uint32_t cost; /* in credits */
} rk__element;

/* What an element of `weight` bytes takes of a window. */
static inline uint32_t rk__element_cost(size_t weight, uint32_t window) {
    return (uint32_t)rk__min(1 + weight / 256, rk__max(window / 4, 1));
}

/* Copies `term`, and leaves the cost to the caller. False if memory has run out. */
static inline bool rk__element_pack(rk_term term, rk__element *element) {
    element->word = rk__is_immediate(term) ? term.bits : (uintptr_t)rk__message_pack(term);
    return element->word != 0;
}

static inline rk__message *rk__element_message(rk__element element) {
    return rk__is_immediate(rk__term(element.word)) ? NULL : (rk__message *)element.word;
}

static inline void rk__element_free(rk__element element) {
    rk__message_free(rk__element_message(element));
}

/* A ring. Zeroed, it is empty. */
typedef struct {
    rk__element *elements;
    size_t capacity; /* zero, or a power of two */
    size_t first, count;
} rk__backlog;

/* Adds all the elements, or none if memory has run out. */
bool rk__backlog_add(rk__backlog *backlog, const rk__element *elements, size_t count);

/* Takes the oldest element of a backlog that is not empty. */
static inline rk__element rk__backlog_take(rk__backlog *backlog) {
    backlog->count--;
    return backlog->elements[backlog->first++ & (backlog->capacity - 1)];
}

/* Frees the elements too, so it may run destructors. */
void rk__backlog_free(rk__backlog *backlog);

#endif
