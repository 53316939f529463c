/* call_tree.c: building the tree of calls, and writing it as folded stacks. */
#include "profile/call_tree.h"

#include <stdio.h>
#include <stdlib.h>

uint32_t call_tree_frame(call_tree *tree, frame_kind kind, const char *name, const char *file) {
    size_t size = 1 + strlen(name) + 1 + (file ? strlen(file) : 0);
    char *key = allocate(size + 1);
    (void)snprintf(key, size + 1, "%c%s%c%s", kind, name, '\0', file ? file : "");
    uint32_t number;
    atomic_store_explicit(&tree->names.limit, UINT32_MAX, memory_order_relaxed);
    must(rk__string_add(&tree->names, key, size, &number) == RK_OK ? key : NULL);
    free(key);
    call_frame *frame = VECTOR_AT(&tree->frames, call_frame, number);
    if (!frame->name)
        *frame = (call_frame){rk__string_at(&tree->names, number)->bytes + 1, file, kind};
    return number;
}

void call_tree_add(call_tree *tree, const uint32_t *frames, size_t depth, uint64_t samples) {
    uint32_t at = 0;
    tree->stacks++;
    VECTOR_AT(&tree->nodes, call_node, at)->total += samples;
    for (size_t i = 0; i < depth; i++) {
        uint64_t *child = table_slot(&tree->children, pair_key(at, frames[i]));
        if (!*child)
            *child = VECTOR_COUNT(&tree->nodes, call_node);
        at = (uint32_t)*child;
        call_node *node = VECTOR_AT(&tree->nodes, call_node, at);
        call_frame *frame = VECTOR_AT(&tree->frames, call_frame, frames[i]);
        node->frame = frames[i];
        node->total += samples;
        frame->total += frame->last_stack == tree->stacks ? 0 : samples;
        frame->last_stack = tree->stacks;
        if (i == depth - 1) {
            node->self += samples;
            frame->self += samples;
        }
    }
}

typedef struct {
    const char *name;
    uint32_t parent, child;
} edge;

static int by_name_backwards(const void *a, const void *b) {
    return strcmp(((const edge *)b)->name, ((const edge *)a)->name);
}

void call_tree_finish(call_tree *tree) {
    call_node *nodes = VECTOR_AT(&tree->nodes, call_node, 0);
    rk__vector edges = {0};
    for (rk__entry *entry = NULL; (entry = rk__table_next(&tree->children, entry));)
        *VECTOR_PUSH(&edges, edge) =
            (edge){frame_of(tree, &nodes[entry->value])->name, (uint32_t)(entry->key >> 32) - 1,
                   (uint32_t)entry->value};
    VECTOR_SORT(&edges, edge, by_name_backwards);
    for (size_t i = 0; i < VECTOR_COUNT(&edges, edge); i++) {
        const edge *link = &VECTOR_ITEMS(&edges, edge)[i];
        nodes[link->child].next_sibling = nodes[link->parent].first_child;
        nodes[link->parent].first_child = link->child;
    }
    rk__vector_free(&edges);
    rk__table_clear(&tree->children);
}

void call_tree_free(call_tree *tree) {
    rk__vector_free(&tree->nodes);
    rk__vector_free(&tree->frames);
    rk__string_table_free(&tree->names);
}

typedef struct ancestry {
    const char *name;
    const struct ancestry *parent;
} ancestry;

static void put_stack(output *out, const ancestry *stack) {
    if (stack->parent) {
        put_stack(out, stack->parent);
        put_char(out, ';');
    }
    for (const char *at = stack->name; *at; at++) {
        if (*at == ';')
            put_text(out, "\\x3b");
        else
            put_char(out, *at);
    }
}

static void put_children(output *out, const call_tree *tree, uint32_t parent,
                         const ancestry *above) {
    for (uint32_t at = node_at(tree, parent)->first_child; at;) {
        const call_node *node = node_at(tree, at);
        const ancestry stack = {frame_of(tree, node)->name, above};
        if (node->self > 0) {
            put_stack(out, &stack);
            put_char(out, ' ');
            put_unsigned(out, node->self);
            put_char(out, '\n');
        }
        put_children(out, tree, at, &stack);
        at = node->next_sibling;
    }
}

void put_folded(output *out, const call_tree *tree) {
    put_children(out, tree, 0, NULL);
}
