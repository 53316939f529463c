/* tree.c: the supervision tree of each PE, as text. Each child knows its supervisor, so the tree
 * shows even while a supervisor is stuck; the ids come from the supervisors that are idle. */
#include "ps/survey.h"
#include "support.h"
#include "text.h"

enum {
    FOLDED_FROM = 4, /* like children that are shown as one line */
    DEEPEST_INDENT = 60
};

typedef struct {
    uint64_t parent;                 /* zero for a root */
    const rk__snapshot_row *row;     /* null for a child that is not running */
    const rk__snapshot_child *child; /* null if its id is not known */
} tree_node;

/* The children of one supervisor that are still to be shown. */
typedef struct {
    size_t next, lines;
    uint64_t parent;
} tree_level;

typedef struct {
    const survey *all;
    const rk__snapshot *snapshot;
    rk__vector nodes;
    rk__table first_children; /* from each parent to its first child's place in `nodes` */
} tree;

static bool is_supervisor(const tree_node *node) {
    return node->row && node->row->flags & RK_ROW_SUPERVISOR;
}

/* Zero for children that are shown as one. */
static int compare_siblings(const tree_node *a, const tree_node *b) {
    if (a->parent != b->parent)
        return RK_ORDER_OF(a->parent, b->parent);
    if (a->child || b->child) /* those with ids come first, in the order of their starting */
        return a->child && b->child ? RK_ORDER_OF(a->child, b->child) : a->child ? -1 : 1;
    if (is_supervisor(a) || is_supervisor(b))
        return is_supervisor(a) != is_supervisor(b) ? is_supervisor(b) - is_supervisor(a)
                                                    : RK_ORDER_OF(a->row, b->row);
    int order =
        RK_ORDER_OF(a->row->activity << 8 | a->row->cause, b->row->activity << 8 | b->row->cause);
    return order ? order : strcmp(a->row->label, b->row->label);
}

static int in_tree_order(const void *left, const void *right) {
    const tree_node *a = left, *b = right;
    int order = compare_siblings(a, b);
    return order ? order : RK_ORDER_OF(a->row, b->row);
}

static void gather(tree *shape) {
    const rk__snapshot *snapshot = shape->snapshot;
    rk__table with_ids = {0};
    RK_FOR_EACH_IN(rk__snapshot_child, child, &snapshot->children) {
        const rk__snapshot_row *row = rk__snapshot_row_of(snapshot, child->pid);
        if (row && *table_slot(&with_ids, row->pid))
            continue;
        if (row)
            *table_slot(&with_ids, row->pid) = 1;
        *VECTOR_PUSH(&shape->nodes, tree_node) = (tree_node){child->supervisor, row, child};
    }
    RK_FOR_EACH_IN(rk__snapshot_row, row, &snapshot->rows) {
        const rk__snapshot_row *parent = rk__snapshot_row_of(snapshot, row->supervisor);
        tree_node node = {parent && parent->flags & RK_ROW_SUPERVISOR ? parent->pid : 0, row};
        if ((node.parent || is_supervisor(&node)) && !table_get(&with_ids, row->pid))
            *VECTOR_PUSH(&shape->nodes, tree_node) = node;
    }
    rk__table_clear(&with_ids);
    VECTOR_SORT(&shape->nodes, tree_node, in_tree_order);
    for (size_t i = VECTOR_COUNT(&shape->nodes, tree_node); i-- > 0;)
        if (VECTOR_ITEMS(&shape->nodes, tree_node)[i].parent)
            *table_slot(&shape->first_children, VECTOR_ITEMS(&shape->nodes, tree_node)[i].parent) =
                i + 1;
}

static void say_node(rk__words *line, const tree *shape, const tree_node *node, size_t count) {
    const rk__snapshot_row *row = node->row;
    const char *id = node->child ? rk__snapshot_text(shape->snapshot, node->child->id) : "";
    rk__member member = {shape->snapshot, row};
    if (!row) {
        rk__say(line, "%s %s", id,
                node->child && node->child->is_restarting ? "is restarting" : "is stopped");
        return;
    }
    if (*id && strcmp(id, row->label) != 0)
        rk__say(line, "%s: ", id);
    if (count > 1)
        rk__say(line, "%s %s", show_count(count).text, row->label);
    else
        rk__say_process(line, row->label, rk__member_pid(member));
    rk__say(line, " ");
    if (count > 1)
        rk__say_doing(line, &(rk__doing){row->activity, row->cause, 0, "", "", 0, ""}, true);
    else if (is_supervisor(node) && row->activity == RK_IS_HIBERNATING)
        rk__say(line, "supervises");
    else
        rk__say_member_doing(line, &shape->all->found, member, false);
    if (count == 1 && row->queued > 0)
        rk__say(line, ", with %s queued", show_count(row->queued).text);
}

static void put_nodes(output *out, const tree *shape) {
    const tree_node *nodes = shape->nodes.items;
    size_t total = VECTOR_COUNT(&shape->nodes, tree_node);
    rk__vector levels = {0};
    rk__words line = {0};
    *VECTOR_PUSH(&levels, tree_level) = (tree_level){0};
    for (tree_level *level; (level = rk__vector_top(&levels, sizeof *level));) {
        size_t indent = rk__min(2 * VECTOR_COUNT(&levels, tree_level), DEEPEST_INDENT);
        size_t first = level->next, end = first;
        bool is_over = level->lines++ == shape->all->limit;
        while (end < total && nodes[end].parent == level->parent &&
               (is_over || compare_siblings(&nodes[first], &nodes[end]) == 0))
            end++;
        if (is_over && end > first)
            put_format(out, "%*sand %s more\n", (int)indent, "", show_count(end - first).text);
        if (is_over || end == first) {
            rk__vector_pop(&levels, sizeof *level);
            continue;
        }
        size_t count = end - first >= FOLDED_FROM ? end - first : 1;
        level->next += count;
        say_node(&line, shape, &nodes[first], count);
        put_line(out, indent, &line);
        uint64_t pid = nodes[first].row ? nodes[first].row->pid : 0;
        if (table_get(&shape->first_children, pid))
            *VECTOR_PUSH(&levels, tree_level) =
                (tree_level){table_get(&shape->first_children, pid) - 1, .parent = pid};
    }
    rk__vector_free(&levels);
}

void put_tree(output *out, const survey *all) {
    bool is_empty = true;
    put_text(out, "\nSupervision tree\n");
    for (size_t i = 0; i < all->count; i++) {
        tree shape = {all, &all->snapshots[i]};
        gather(&shape);
        put_nodes(out, &shape);
        is_empty &= shape.nodes.used == 0;
        rk__vector_free(&shape.nodes);
        rk__table_clear(&shape.first_children);
    }
    if (is_empty)
        put_text(out, "  The program has no supervisor.\n");
}
