/* compare.c: order and equality, by one walk of two terms side by side.
 *
 * The walk stops at the first difference, and terms have no cycles, so a pair of objects that it
 * meets again was level. To note every pair would be slow, so it notes one new pair for every
 * NOTE_EVERY words of work. That bounds the work by NOTE_EVERY times the distinct pairs, however
 * many paths lead to them. The idea of interleaving is from Adams and Dybvig's `equal?` for Scheme.
 * Design: docs/design/terms.md
 */
#include "term/core/compare.h"

#include "term/core/check.h"
#include "term/core/foreign.h"
#include "term/core/resource.h"
#include "term/core/type.h"
#include "term/identity/home.h"
#include "term/identity/origin.h"
#include "term/map/map.h"
#include "util/hash.h"
#include "util/table.h"
#include "util/vector.h"

enum {
    NOTE_EVERY = 512,
    FIRST_NOTE = 4096
};

typedef enum {
    RANK_NUMBER = 1,
    RANK_ATOM,
    RANK_REF,
    RANK_RESOURCE,
    RANK_PLACEHOLDER,
    RANK_CHANNEL,
    RANK_FUN,
    RANK_PORT,
    RANK_PID,
    RANK_TUPLE,
    RANK_RECORD,
    RANK_MAP,
    RANK_NIL,
    RANK_CONS,
    RANK_BINARY
} rank;

/* A new form of term needs a row here. A form that holds only terms is ordered as a tuple is. */
static const uint8_t ranks[256] = {
    [RK_FORM_SMALL] = RANK_NUMBER,
    [RK_BOX_BIG] = RANK_NUMBER,
    [RK_BOX_FLOAT] = RANK_NUMBER,
    [RK_IMM_ATOM] = RANK_ATOM,
    [RK_IMM_REF] = RANK_REF,
    [RK_IMM_TIMER] = RANK_REF,
    [RK_BOX_ALIAS] = RANK_REF,
    [RK_BOX_REMOTE_REF] = RANK_REF,
    [RK_BOX_RESOURCE] = RANK_RESOURCE,
    [RK_IMM_PID] = RANK_PID,
    [RK_IMM_REMOTE_PID] = RANK_PID,
    [RK_BOX_TUPLE] = RANK_TUPLE,
    [RK_BOX_MAP] = RANK_MAP,
    [RK_IMM_NIL] = RANK_NIL,
    [RK_FORM_CONS] = RANK_CONS,
    [RK_BOX_BYTES] = RANK_BINARY,
    [RK_BOX_BINARY] = RANK_BINARY,
    [RK_BOX_BIT_STRING] = RANK_BINARY,
    [RK_BOX_FUN] = RANK_FUN,
    [RK_BOX_PORT] = RANK_PORT,
    [RK_BOX_RECORD] = RANK_RECORD,
    [RK_IMM_PE_REF] = RANK_REF,
    [RK_BOX_PLACEHOLDER] = RANK_PLACEHOLDER,
    [RK_BOX_CHANNEL] = RANK_CHANNEL,
};

/* Beside -1, 0 and 1: the order depends on what the two objects hold. */
enum {
    LOOK_INSIDE = 2
};

/* A pid or reference that belongs to no PE comes last. */
static int order_homes(rk__home a, rk__home b) {
    return a.pe != b.pe ? RK_ORDER_OF((uint32_t)a.pe, (uint32_t)b.pe)
                        : RK_ORDER_OF(a.term.bits, b.term.bits);
}

/* The program's own pids come first, so that no map's order changes when this node gets a name. */
static int order_pids(rk_term a, rk_term b) {
    rk__home a_home = rk__home_of(a);
    rk__home b_home = rk__home_of(b);
    if (a_home.pe >= 0 || b_home.pe >= 0)
        return order_homes(a_home, b_home);
    rk__origin x = rk__pid_origin(a);
    rk__origin y = rk__pid_origin(b);
    int order =
        RK_ORDER_OF((uint64_t)x.high << 32 | rk__pid_id(a), (uint64_t)y.high << 32 | rk__pid_id(b));
    if (order == 0)
        order = rk__order_atoms(x.node, y.node);
    return order ? order : RK_ORDER_OF(x.creation, y.creation);
}

static int order_refs(rk_term a, rk_term b) {
    a = rk__unaliased(a);
    b = rk__unaliased(b);
    if (rk__is_boxed(a) && rk__is_boxed(b))
        return LOOK_INSIDE;
    if (rk__is_boxed(a) || rk__is_boxed(b))
        return rk__is_boxed(a) ? 1 : -1;
    return order_homes(rk__home_of(a), rk__home_of(b));
}

static int order_placeholders(rk_term a, rk_term b) {
    const rk__placeholder_box *x = (const rk__placeholder_box *)rk__address(a);
    const rk__placeholder_box *y = (const rk__placeholder_box *)rk__address(b);
    return rk__same(x->pe, y->pe) ? RK_ORDER_OF(x->id.bits, y->id.bits)
                                  : RK_ORDER_OF(x->pe.bits, y->pe.bits);
}

/* The zeros that pad a bit string are no higher than any bits that a longer one has there. */
static int order_binaries(rk_term a, rk_term b) {
    rk__bytes x = rk__bytes_of(rk__padded(a));
    rk__bytes y = rk__bytes_of(rk__padded(b));
    int order = rk__order_bytes(x.bytes, x.size, y.bytes, y.size);
    return order ? order : RK_ORDER_OF(rk__bits_in_last_byte(a), rk__bits_in_last_byte(b));
}

/* Whether a number or a bit string takes so long to compare that the walk should note it. */
static bool is_long_leaf(rk_term term) {
    if (ranks[rk__form(term)] == RANK_BINARY)
        return rk__bytes_of(rk__padded(term)).size > NOTE_EVERY * sizeof(rk__word);
    return rk__is_boxed(term) && rk__field_count(term) > NOTE_EVERY;
}

/* Orders two terms that are not identical, as far as that needs no walk. */
static int order_outside(rk_term a, rk_term b, rk__ordering ordering) {
    rank a_rank = (rank)ranks[rk__form(a)];
    rank b_rank = (rank)ranks[rk__form(b)];
    if (a_rank != b_rank)
        return RK_ORDER_OF(a_rank, b_rank);
    switch (a_rank) {
    case RANK_NUMBER:
        return is_long_leaf(a) && is_long_leaf(b) ? LOOK_INSIDE : rk__order_numbers(a, b, ordering);
    case RANK_ATOM:
        return rk__order_atoms(a, b);
    case RANK_REF:
        return order_refs(a, b);
    case RANK_RESOURCE:
        return RK_ORDER_OF(rk__resource_of(a)->serial, rk__resource_of(b)->serial);
    case RANK_PLACEHOLDER:
        return order_placeholders(a, b);
    case RANK_FUN:
        return rk__aux(a) == rk__aux(b) ? LOOK_INSIDE : RK_ORDER_OF(rk__aux(a), rk__aux(b));
    case RANK_PID:
        return order_pids(a, b);
    case RANK_BINARY:
        return is_long_leaf(a) ? LOOK_INSIDE : order_binaries(a, b);
    default:
        return LOOK_INSIDE;
    }
}

typedef enum {
    FIELDS,
    EVERY_OTHER_FIELD,
    MAP_KEYS,
    MAP_VALUES
} walk_part;

/* A place among the pairs under one node of a map. */
typedef struct {
    rk_term node;
    size_t index;
} map_place;

/* What is left to compare of two objects: `count` terms, or the keys or values of `count` pairs. */
typedef struct {
    union {
        struct {
            const rk_term *a, *b;
        };
        map_place places[2];
    };
    size_t count;
    walk_part part;
    rk__ordering ordering;
} pending;

typedef struct {
    rk__vector stack; /* of pending */
    rk__table met;    /* the pairs of objects that have been noted; see met_before */
    rk__table shifts; /* for two nodes in `met`: how far the pairs of one were from the other's */
    size_t until_note;
} walk;

static void end_walk(walk *w) {
    if (w->stack.owned)
        rk__vector_free(&w->stack);
    if (w->met.entries) {
        rk__table_clear(&w->met);
        rk__table_clear(&w->shifts);
    }
}

static RK_NORETURN RK_COLD void fail_walk(walk *w) {
    end_walk(w);
    rk__fail_bare("no_memory", "no memory to compare two terms");
}

static RK_ALWAYS_INLINE void push(walk *w, pending work) {
    pending *top = rk__vector_push(&w->stack, sizeof work);
    if (RK_UNLIKELY(!top))
        fail_walk(w);
    *top = work;
}

/* Stores `value` under `key`, and says whether it was there already. */
static bool exchange_note(walk *w, rk__table *notes, uint64_t key, uint64_t value) {
    rk__entry *entry = rk__table_insert(notes, key);
    if (!entry)
        fail_walk(w);
    bool same = entry->value == value;
    entry->value = value;
    return same;
}

/* A meeting of two objects. Two nodes of maps also differ by what is compared, and at what offset.
 */
typedef struct {
    rk_term a, b;
    rk__ordering ordering;
    walk_part part;
    size_t shift;
} meeting;

/* Counts `cost` words of work on a pair of objects, and says whether the pair can be skipped. */
static RK_ALWAYS_INLINE bool met_before(walk *w, meeting pair, size_t cost) {
    if (RK_LIKELY(cost < w->until_note)) {
        w->until_note -= cost;
        return false;
    }
    /* The key and the value together determine `b`. A pointer's lowest bit and top byte are free.
     */
    uint64_t value = pair.a.bits | pair.ordering | (uint64_t)pair.part << 56;
    uint64_t key = rk__hash_word(0, value) << 1 ^ pair.b.bits ^ 1;
    bool met = exchange_note(w, &w->met, key, value);
    if (pair.part != FIELDS)
        met &= exchange_note(w, &w->shifts, key, pair.shift);
    w->until_note = met ? 0 : NOTE_EVERY;
    return met;
}

/* Pushes all the pairs that two nodes overlap in, unless those are known to be level. */
static void look_at_nodes(walk *w, pending nodes) {
    map_place a = nodes.places[0], b = nodes.places[1];
    meeting pair = {a.node, b.node, nodes.ordering, nodes.part, a.index - b.index};
    if ((rk__same(a.node, b.node) && pair.shift == 0) || met_before(w, pair, nodes.count))
        return;
    if (rk__map_height(a.node) == 0 && rk__map_height(b.node) == 0) {
        size_t offset = nodes.part == MAP_VALUES;
        nodes.a = rk__fields(a.node) + 2 * a.index + offset;
        nodes.b = rk__fields(b.node) + 2 * b.index + offset;
        nodes.part = EVERY_OTHER_FIELD;
    }
    push(w, nodes);
}

/* The child of a branch that has the pair at `place`, and the place within that child. */
static map_place place_in_child(map_place place) {
    const rk_term *child = rk__fields(place.node) + 1;
    for (; place.index >= rk__map_size(*child); child += 2)
        place.index -= rk__map_size(*child);
    return (map_place){*child, place.index};
}

/* Goes down a level in the taller of the two nodes on top of the stack, or in both. Equal maps may
 * differ in shape, so the children that come next may overlap only in part. */
static void descend(walk *w, pending *nodes) {
    pending children = *nodes;
    size_t height =
        rk__max(rk__map_height(nodes->places[0].node), rk__map_height(nodes->places[1].node));
    for (map_place *place = children.places; place < children.places + 2; place++) {
        if (height > 0 && rk__map_height(place->node) == height)
            *place = place_in_child(*place);
        children.count = rk__min(children.count, rk__map_size(place->node) - place->index);
    }
    nodes->places[0].index += children.count;
    nodes->places[1].index += children.count;
    if ((nodes->count -= children.count) == 0)
        rk__vector_pop(&w->stack, sizeof *nodes);
    look_at_nodes(w, children);
}

/* Orders two objects of one rank by size; if the sizes are equal, pushes what the objects hold. */
static int look_inside(walk *w, rk_term a, rk_term b, rk__ordering ordering) {
    meeting pair = {a, b, ordering, FIELDS, 0};
    if (rk__is_cons(a)) {
        if (!met_before(w, pair, 2))
            push(w, (pending){.a = (const rk_term *)rk__address(a),
                              .b = (const rk_term *)rk__address(b),
                              2,
                              FIELDS,
                              ordering});
        return 0;
    }
    if (ranks[rk__kind(a)] == RANK_BINARY)
        return met_before(w, pair, SIZE_MAX) ? 0 : order_binaries(a, b);
    if (ranks[rk__kind(a)] == RANK_NUMBER)
        return met_before(w, pair, SIZE_MAX) ? 0 : rk__order_numbers(a, b, ordering);
    RK_ASSERT(!rk__header_is_raw(*rk__address(a)));
    bool maps = rk__is_map(a);
    size_t a_size = maps ? rk__map_size(a) : rk__compared_fields(a);
    size_t b_size = maps ? rk__map_size(b) : rk__compared_fields(b);
    if (a_size != b_size || a_size == 0 || met_before(w, pair, a_size))
        return RK_ORDER_OF(a_size, b_size);
    if (maps) {
        push(w, (pending){.places = {{a, 0}, {b, 0}}, a_size, MAP_VALUES, ordering});
        push(w, (pending){.places = {{a, 0}, {b, 0}}, a_size, MAP_KEYS, RK_AS_KEYS});
    } else {
        push(w, (pending){.a = rk__fields(a), .b = rk__fields(b), a_size, FIELDS, ordering});
    }
    return 0;
}

static RK_NOINLINE int order_inside(rk_term a, rk_term b, rk__ordering ordering) {
    pending first[16];
    walk w = {.stack = RK_VECTOR_IN(first), .until_note = FIRST_NOTE};
    int order = look_inside(&w, a, b, ordering);
    while (order == 0 && w.stack.used > 0) {
        pending *top = rk__vector_top(&w.stack, sizeof *top);
        if (top->part == MAP_KEYS || top->part == MAP_VALUES) {
            descend(&w, top);
            continue;
        }
        a = *top->a;
        b = *top->b;
        ordering = top->ordering;
        if (--top->count == 0) { /* so the tail of a list takes no room */
            rk__vector_pop(&w.stack, sizeof *top);
        } else {
            top->a += top->part == FIELDS ? 1 : 2;
            top->b += top->part == FIELDS ? 1 : 2;
        }
        order = rk__same(a, b) ? 0 : order_outside(a, b, ordering);
        if (order == LOOK_INSIDE)
            order = look_inside(&w, a, b, ordering);
    }
    end_walk(&w);
    return order;
}

/* Most keys that are tuples hold only numbers, atoms and binaries, and need no walk. */
static int order_flat_tuples(rk_term a, rk_term b, rk__ordering ordering) {
    size_t count = rk__field_count(a);
    int order = RK_ORDER_OF(count, rk__field_count(b));
    for (size_t i = 0; order == 0 && i < count; i++) {
        rk_term x = rk__field(a, i), y = rk__field(b, i);
        if (rk__is_small(x) && rk__is_small(y))
            order = RK_ORDER_OF((int64_t)x.bits, (int64_t)y.bits);
        else if (!rk__same(x, y))
            order = order_outside(x, y, ordering);
    }
    return order;
}

int rk__order_distinct(rk_term a, rk_term b, rk__ordering ordering) {
    if (rk__is_binary(a) && rk__is_binary(b)) {
        rk__bytes x = rk__bytes_of(a), y = rk__bytes_of(b);
        return rk__order_bytes(x.bytes, x.size, y.bytes, y.size);
    }
    int order = rk__boxed_is(a, RK_BOX_TUPLE) && rk__boxed_is(b, RK_BOX_TUPLE)
                    ? order_flat_tuples(a, b, ordering)
                    : order_outside(a, b, ordering);
    return order == LOOK_INSIDE ? order_inside(a, b, ordering) : order;
}

int rk_compare(rk_term a, rk_term b) {
    RK_CHECK_TERM(a);
    RK_CHECK_TERM(b);
    return rk__order(a, b, RK_BY_VALUE);
}

bool rk_equal(rk_term a, rk_term b) {
    if (rk__same(a, b))
        return true;
    if (rk__equals_only_itself(a) || rk__equals_only_itself(b))
        return false;
    if (rk__is_binary(a) && rk__is_binary(b) && rk__bytes_of(a).size != rk__bytes_of(b).size)
        return false;
    return rk__order_distinct(a, b, RK_AS_KEYS) == 0;
}
