/* list.h: an intrusive, doubly linked list. Zeroed, it is empty. Not thread-safe. */
#ifndef RK_PLATFORM_LIST_H
#define RK_PLATFORM_LIST_H

#include "platform/compiler.h"

typedef struct rk__node {
    struct rk__node *next, *previous;
} rk__node;

typedef struct {
    rk__node *first, *last;
} rk__list;

/* Puts `node` after `previous`, or first if that is null. */
static inline void rk__list_insert(rk__list *list, rk__node *previous, rk__node *node) {
    rk__node **link = previous ? &previous->next : &list->first;
    node->next = *link;
    node->previous = previous;
    *(node->next ? &node->next->previous : &list->last) = node;
    *link = node;
}

static inline void rk__list_append(rk__list *list, rk__node *node) {
    rk__list_insert(list, list->last, node);
}

static inline void rk__list_remove(rk__list *list, rk__node *node) {
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
}

/* Removes the first node of a list that is not empty. */
static inline rk__node *rk__list_pop(rk__list *list) {
    rk__node *node = list->first;
    list->first = node->next;
    *(node->next ? &node->next->previous : &list->last) = NULL;
    return node;
}

#endif
