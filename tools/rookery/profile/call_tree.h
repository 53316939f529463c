/* call_tree.h: samples, merged into a tree of calls. The root's children are the labels. */
#ifndef TOOL_PROFILE_CALL_TREE_H
#define TOOL_PROFILE_CALL_TREE_H

#include "output.h"
#include "support.h"
#include "util/string_table.h"

typedef enum {
    FRAME_GROUP, /* a PE, or a mark that stands for frames */
    FRAME_LABEL,
    FRAME_FUNCTION
} frame_kind;

/* A label or a function, with its samples from all over the tree. */
typedef struct {
    const char *name; /* printable */
    const char *file; /* a function's source file, or else its module; may be null */
    frame_kind kind;
    uint64_t self, total;
    uint64_t last_stack; /* that `total` has counted, so that recursion counts once */
} call_frame;

/* Nodes and frames are named by their indices. Node 0 is the root, and so also means none. */
typedef struct {
    uint32_t frame, first_child, next_sibling;
    uint64_t self, total;
} call_node;

/* Zeroed, it is empty. */
typedef struct {
    rk__vector nodes, frames;
    rk__string_table names; /* a kind, a name and a file for each frame */
    rk__table children;     /* from a node and a frame to the child */
    uint64_t stacks;
} call_tree;

/* Finds or adds a frame. `file`, which must last, tells static functions of one name apart. */
uint32_t call_tree_frame(call_tree *tree, frame_kind kind, const char *name, const char *file);

/* Adds `samples` of a stack, whose outermost frame comes first. */
void call_tree_add(call_tree *tree, const uint32_t *frames, size_t depth, uint64_t samples);

/* Links each node's children, in the order of their names. Nothing is added afterwards. */
void call_tree_finish(call_tree *tree);

/* For a tree that is finished. */
void call_tree_free(call_tree *tree);

static inline const call_node *node_at(const call_tree *tree, uint32_t node) {
    return &VECTOR_ITEMS(&tree->nodes, call_node)[node];
}

static inline const call_frame *frame_of(const call_tree *tree, const call_node *node) {
    return &VECTOR_ITEMS(&tree->frames, call_frame)[node->frame];
}

/* A line for each stack: its frames joined by semicolons, a space, and its samples. */
void put_folded(output *out, const call_tree *tree);

/* An SVG image, which a browser can also zoom and search. */
void put_flame_graph(output *out, const call_tree *tree, const char *title, int64_t ns_per_sample);

#endif
