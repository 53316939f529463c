/* decode.c: reads terms in the external format, in one pass, from the root down.
 *
 * Collection is paused meanwhile. An object is allocated when its head is read, and its words are
 * filled in as its parts follow; after a failure the rest become `[]`. All memory is in the heap,
 * so a process that ends here leaks none.
 *
 * Invariant: every word that waits for a term has a byte of input that no other has claimed. So
 * memory follows the size of the input, whatever lengths it states.
 */
#include "term/etf/decode.h"

#include "term/core/atom.h"
#include "term/map/map.h"

#define CHUNK_CELLS (RK_LARGE_WORDS / 2)
#define RECENT_BITS 11
#define SHAPES 4

/* The most that a common form reads without looking: a head and an inline binary. */
#define FAST_MARGIN ((ptrdiff_t)(5 + RK_INLINE_BINARY_MAX))

/* Words that wait for terms: the fields of an object, or the heads of cells that lie in a row. */
typedef struct {
    rk_term *next;
    size_t count, step;
} slots;

typedef struct {
    slots outer; /* the enclosing term's, to fill after this one */
    size_t owed; /* terms that must follow this one */
    enum {
        FIELDS,
        CELLS,
        PAIRS
    } kind;
    size_t cells_left; /* that have not been allocated */
    rk_term *place;    /* of this term */
    const uint8_t *tag;
} frame;

/* The keys of a small map as they arrived, and where each belongs. Maps mostly come in many copies
 * of a few shapes, and Erlang's order of atoms as keys is not ours. */
typedef struct {
    size_t size;
    bool is_in_order;
    uint8_t places[RK_MAP_WIDTH];
    rk_term keys[RK_MAP_WIDTH];
} shape;

typedef struct {
    rk__reader in;
    frame *bottom, *top, *limit; /* the bottom one stands for the root */
    size_t capacity;
    shape *shapes; /* SHAPES of them, by size */
} walk;

/* Atoms that were read lately, by a hash of their names. It is shared by all threads, and an entry
 * is only a guess until its name has been compared. */
static _Atomic uint32_t recent_atoms[1 << RECENT_BITS];

/* Frames */

static void set_limit(walk *w) {
    size_t max_depth = w->in.decoder->max_depth;
    w->limit = w->bottom + (max_depth ? rk__min(max_depth, w->capacity - 1) : w->capacity - 1);
}

static RK_COLD bool deepen(walk *w) {
    size_t depth = (size_t)(w->top - w->bottom);
    if (depth == w->in.decoder->max_depth) {
        rk__read_failure(&w->in, RK_LIMIT, "terms are nested more than %zu deep", depth);
        return false;
    }
    w->capacity *= 2;
    rk__word *space =
        rk__alloc_boxed(w->in.self, RK_BOX_FILLER, w->capacity * sizeof(frame) / sizeof *space, 0);
    w->bottom = memcpy(space + 1, w->bottom, (depth + 1) * sizeof(frame));
    w->top = w->bottom + depth;
    set_limit(w);
    return true;
}

/* Pushes a frame for a term with `count` parts, which start at `at`. Null if the input is too
 * short to hold them.
 */
static RK_ALWAYS_INLINE frame *descend(walk *w, const uint8_t *at, size_t count, slots outer) {
    size_t owed = w->top->owed + outer.count + (w->top->kind == CELLS ? w->top->cells_left + 1 : 0);
    if (RK_UNLIKELY(count + owed > (size_t)(w->in.end - at))) {
        rk__read_failure(&w->in, RK_INVALID, "the data ends before the %zu parts of a term", count);
        return NULL;
    }
    if (RK_UNLIKELY(w->top == w->limit) && !deepen(w))
        return NULL;
    frame *top = ++w->top;
    top->outer = outer;
    top->owed = owed;
    top->kind = FIELDS;
    return top;
}

static void abandon(const walk *w, slots open) {
    for (const frame *f = w->top;; open = f->outer, f--) {
        for (size_t i = 0; i < open.count; i++)
            open.next[i * open.step] = RK_NIL;
        if (f == w->bottom)
            return;
    }
}

/* Terms with parts. Each is stored at `place`, and leaves the words for its parts in `*open`. */

static RK_ALWAYS_INLINE slots new_object(walk *w, rk__box_kind kind, size_t count, rk_term *place) {
    rk__word *object = rk__alloc_boxed(w->in.self, kind, count, 0);
    *place = rk__boxed_at(object);
    return (slots){(rk_term *)(object + 1), count, 1};
}

static RK_ALWAYS_INLINE bool open_tuple(walk *w, const uint8_t *at, size_t arity, rk_term *place,
                                        slots *open) {
    if (RK_UNLIKELY(!descend(w, at, arity, *open)))
        return false;
    *open = new_object(w, RK_BOX_TUPLE, arity, place);
    return true;
}

/* The pairs of a large map wait in a tuple. */
static RK_ALWAYS_INLINE bool open_map(walk *w, const uint8_t *at, size_t size, rk_term *place,
                                      slots *open) {
    frame *top = descend(w, at, 2 * size, *open);
    if (RK_UNLIKELY(!top))
        return false;
    top->kind = PAIRS;
    top->place = place;
    top->tag = w->in.tag;
    *open = new_object(w, size <= RK_MAP_WIDTH ? RK_BOX_MAP : RK_BOX_TUPLE, 2 * size, place);
    return true;
}

/* The first of `wanted` cells, at least one, as a proper list at `place`. */
static RK_ALWAYS_INLINE slots new_cells(rk_proc *self, size_t wanted, rk_term *place) {
    size_t count = rk__min(wanted, CHUNK_CELLS);
    rk_term *cells = (rk_term *)rk__alloc(self, 2 * count);
    for (size_t i = 0; i < count; i++) {
        *place = rk__cons_at(&cells[2 * i].bits);
        place = &cells[2 * i + 1];
    }
    *place = RK_NIL;
    return (slots){cells, count, 2};
}

static RK_ALWAYS_INLINE bool open_list(walk *w, const uint8_t *at, size_t length, rk_term *place,
                                       slots *open) {
    frame *top = descend(w, at, length + 1, *open);
    if (RK_UNLIKELY(!top))
        return false;
    if (RK_UNLIKELY(length == 0)) {
        *open = (slots){place, 1, 1};
        return true;
    }
    *open = new_cells(w->in.self, length, place);
    top->kind = CELLS;
    top->cells_left = length - open->count;
    return true;
}

static void read_string(rk__reader *in, rk_term *place) {
    size_t length = rk__read_number(in, 2);
    const uint8_t *bytes = rk__read_bytes(in, length);
    while (bytes && length > 0) {
        slots heads = new_cells(in->self, length, place);
        for (size_t i = 0; i < heads.count; i++)
            heads.next[2 * i] = rk__small(*bytes++);
        length -= heads.count;
        place = &heads.next[2 * heads.count - 1];
    }
}

static void open_closure(walk *w, rk_term *place, slots *open) {
    rk_term fields[RK_CLOSURE_FIELDS];
    size_t count = rk__read_closure(&w->in, fields);
    if (w->in.status == RK_OK && open_tuple(w, w->in.at, count, &fields[RK_CLOSURE_FREE], open))
        *place = rk__object(w->in.self, RK_BOX_FUN, RK_FUN_CLOSURE, RK_CLOSURE_FIELDS, fields);
}

static void open_record(walk *w, rk_term *place, slots *open) {
    rk__reader *in = &w->in;
    rk_term fields[RK_RECORD_FIELDS];
    size_t count = rk__read_number(in, 4);
    uint64_t flags = rk__read_number(in, 1);
    if (flags > 1)
        rk__read_failure(in, RK_INVALID, "a record has the unknown flags %u", (unsigned)flags);
    fields[RK_RECORD_EXPORTED] = rk__small((int64_t)flags);
    fields[RK_RECORD_MODULE] = rk__read_atom(in);
    fields[RK_RECORD_NAME] = rk__read_atom(in);
    if (in->status != RK_OK || !open_tuple(w, in->at, count, &fields[RK_RECORD_VALUES], open))
        return;
    slots names = new_object(w, RK_BOX_TUPLE, count, &fields[RK_RECORD_NAMES]);
    for (size_t i = 0; i < count; i++)
        names.next[i] = rk__read_atom(in);
    *place = rk__object(in->self, RK_BOX_RECORD, 0, RK_RECORD_FIELDS, fields);
}

/* Reads any term, or the head of one, with every check. */
static RK_NOINLINE void read_slowly(walk *w, rk_term *place, slots *open) {
    rk__reader *in = &w->in;
    *place = RK_NIL;
    in->tag = in->at;
    uint64_t tag = rk__read_number(in, 1);
    size_t count;
    switch (tag) {
    case RK_EXT_SMALL_TUPLE:
    case RK_EXT_LARGE_TUPLE:
        count = rk__read_number(in, tag == RK_EXT_SMALL_TUPLE ? 1 : 4);
        open_tuple(w, in->at, count, place, open);
        break;
    case RK_EXT_MAP:
        count = rk__read_number(in, 4);
        open_map(w, in->at, count, place, open);
        break;
    case RK_EXT_LIST:
        count = rk__read_number(in, 4);
        open_list(w, in->at, count, place, open);
        break;
    case RK_EXT_STRING:
        read_string(in, place);
        break;
    case RK_EXT_NEW_FUN:
        open_closure(w, place, open);
        break;
    case RK_EXT_RECORD:
        open_record(w, place, open);
        break;
    default:
        in->at = in->tag;
        *place = rk__read_leaf(in);
    }
}

/* The common forms */

static RK_NOINLINE rk_term read_unfamiliar_atom(rk__reader *in, const uint8_t *tag,
                                                _Atomic uint32_t *entry) {
    in->at = in->tag = tag;
    rk_term atom = rk__read_atom(in);
    if (in->status != RK_OK)
        return RK_NONE;
    /* Release passes the atom's text on to the acquire in read_short_atom. */
    atomic_store_explicit(entry, (uint32_t)rk__payload(atom), memory_order_release);
    return atom;
}

/* Reads an atom of `size` bytes, where at least 8 can be read. RK_NONE if it is refused. */
static RK_ALWAYS_INLINE rk_term read_short_atom(rk__reader *in, const uint8_t *tag, size_t size) {
    const uint8_t *name = tag + 2;
    uint64_t first;
    uint64_t last = 0;
    memcpy(&first, name, sizeof first);
    if (size < sizeof first)
        first &= ((uint64_t)1 << 8 * size) - 1;
    else
        memcpy(&last, name + size - sizeof last, sizeof last);
    _Atomic uint32_t *entry =
        &recent_atoms[(first + 3 * last) * 0x9E3779B97F4A7C15 >> (64 - RECENT_BITS)];
    /* Acquire pairs with the release in read_unfamiliar_atom. */
    rk_term atom = rk__immediate(RK_IMM_ATOM, atomic_load_explicit(entry, memory_order_acquire));
    const rk__string *text = rk__atom_text(atom);
    if (RK_LIKELY(text->size == size && memcmp(text->bytes, &first, sizeof first) == 0 &&
                  (size <= sizeof first || memcmp(text->bytes, name, size) == 0)))
        return atom;
    return read_unfamiliar_atom(in, tag, entry);
}

static RK_ALWAYS_INLINE rk_term inline_binary(rk_proc *self, const uint8_t *bytes, size_t size) {
    size_t count = (size + sizeof(rk__word) - 1) / sizeof(rk__word);
    rk__word *binary =
        rk__alloc_boxed(self, RK_BOX_BYTES, count, (unsigned)(count * sizeof(rk__word) - size));
    for (size_t i = 0; i < count && i < RK_INLINE_BINARY_MAX / sizeof(rk__word); i++)
        memcpy(&binary[1 + i], bytes + i * sizeof(rk__word), sizeof(rk__word));
    return rk__boxed_at(binary);
}

/* Reads a common form, or its head, with FAST_MARGIN bytes at `at`, and returns what follows it.
 * Returns null for a term that read_slowly must read. */
static RK_ALWAYS_INLINE const uint8_t *read_quickly(walk *w, const uint8_t *at, rk_term *place,
                                                    slots *open) {
    if (at[0] == RK_EXT_SMALL_ATOM_UTF8) { /* the commonest, so ahead of the jump table */
        size_t size = at[1];
        if (RK_UNLIKELY(size > FAST_MARGIN - 2))
            return NULL;
        *place = read_short_atom(&w->in, at, size);
        return rk__is_none(*place) ? NULL : at + 2 + size;
    }
    switch (at[0]) {
    case RK_EXT_SMALL_INTEGER:
        *place = rk__small(at[1]);
        return at + 2;
    case RK_EXT_INTEGER:
        *place = rk__small((int32_t)rk__get_be(at + 1, 4));
        return at + 5;
    case RK_EXT_NIL:
        *place = RK_NIL;
        return at + 1;
    case RK_EXT_NEW_FLOAT: {
        uint64_t bits = rk__get_be(at + 1, 8);
        if (RK_UNLIKELY(!rk__is_finite(bits)))
            return NULL;
        new_object(w, RK_BOX_FLOAT, 1, place).next->bits = bits;
        return at + 9;
    }
    case RK_EXT_BINARY: {
        size_t size = rk__get_be(at + 1, 4);
        if (size > RK_INLINE_BINARY_MAX)
            return NULL;
        *place = inline_binary(w->in.self, at + 5, size);
        return at + 5 + size;
    }
    case RK_EXT_SMALL_TUPLE:
        w->in.tag = at;
        return open_tuple(w, at + 2, at[1], place, open) ? at + 2 : NULL;
    case RK_EXT_MAP:
        w->in.tag = at;
        return open_map(w, at + 5, rk__get_be(at + 1, 4), place, open) ? at + 5 : NULL;
    case RK_EXT_LIST:
        w->in.tag = at;
        return open_list(w, at + 5, rk__get_be(at + 1, 4), place, open) ? at + 5 : NULL;
    default:
        return NULL;
    }
}

/* Putting maps in order */

static RK_ALWAYS_INLINE bool has_shape(const shape *known, size_t size, const rk_term *pairs) {
    if (known->size != size)
        return false;
    for (size_t i = 0; i < size; i++)
        if (!rk__same(known->keys[i], pairs[2 * i]))
            return false;
    return true;
}

/* Works out where each key of a small map belongs. False if a key repeats. */
static RK_NOINLINE bool learn_shape(shape *learnt, size_t size, const rk_term *pairs) {
    rk_term numbered[2 * RK_MAP_WIDTH] = {0};
    for (size_t i = 0; i < size; i++) {
        learnt->keys[i] = numbered[2 * i] = pairs[2 * i];
        numbered[2 * i + 1] = rk__small((int64_t)i);
    }
    if (rk__map_sort_flat(size, numbered, numbered) < size)
        return false;
    learnt->size = size;
    learnt->is_in_order = true;
    for (size_t i = 0; i < size; i++) {
        size_t arrival = (size_t)rk__small_value(numbered[2 * i + 1]);
        learnt->places[arrival] = (uint8_t)i;
        learnt->is_in_order &= arrival == i;
    }
    return true;
}

static void rearrange(const shape *known, rk_term *pairs) {
    rk_term values[RK_MAP_WIDTH];
    for (size_t i = 0; i < known->size; i++)
        values[i] = pairs[2 * i + 1];
    for (size_t i = 0; i < known->size; i++) {
        size_t place = known->places[i];
        pairs[2 * place] = known->keys[i];
        pairs[2 * place + 1] = values[i];
    }
}

/* Puts the pairs of a map that has just been read in key order. False if a key repeats. */
static RK_ALWAYS_INLINE bool order_map(walk *w, rk_term *map) {
    rk_term *pairs = (rk_term *)(rk__address(*map) + 1);
    size_t size = rk__field_count(*map) / 2;
    if (size > RK_MAP_WIDTH) {
        *map = rk__map_from_pairs(w->in.self, size, pairs);
        return rk__map_size(*map) == size;
    }
    if (size < 2)
        return true;
    shape *known = &w->shapes[size % SHAPES];
    if (!has_shape(known, size, pairs) && !learn_shape(known, size, pairs))
        return false;
    if (!known->is_in_order)
        rearrange(known, pairs);
    return true;
}

/* The walk */

/* Finds the words to fill after `*open`, the top frame's, which may be none. */
static RK_ALWAYS_INLINE bool go_on(walk *w, slots *open) {
    frame *top = w->top;
    if (top->kind == CELLS) {
        rk_term *tail = open->next - 1;
        if (top->cells_left > 0) {
            *open = new_cells(w->in.self, top->cells_left, tail);
            top->cells_left -= open->count;
        } else {
            *open = (slots){tail, 1, 1};
            top->kind = FIELDS;
        }
        return true;
    }
    *open = top->outer;
    w->top--;
    if (top->kind != PAIRS || RK_LIKELY(order_map(w, top->place)))
        return true;
    w->in.tag = top->tag;
    rk__read_failure(&w->in, RK_INVALID, "a map has the same key twice");
    return false;
}

static void read_root(walk *w, rk_term *root) {
    const uint8_t *at = w->in.at;
    const uint8_t *const end = w->in.end;
    slots open = {root, 1, 1};
    for (;;) {
        if (open.count == 0) {
            if (w->top == w->bottom || RK_UNLIKELY(!go_on(w, &open)))
                break;
            continue;
        }
        rk_term *place = open.next;
        open.next += open.step;
        open.count--;
        const uint8_t *next = end - at >= FAST_MARGIN ? read_quickly(w, at, place, &open) : NULL;
        if (RK_UNLIKELY(!next)) {
            slots copy = open; /* so that the walk's own can stay in registers */
            w->in.at = at;
            read_slowly(w, place, &copy);
            open = copy;
            next = w->in.at;
            if (w->in.status != RK_OK)
                break;
        }
        at = next;
    }
    w->in.at = at;
    abandon(w, open);
}

rk_status rk__decode(rk_proc *self, rk__decoder *decoder, rk_term *term) {
    shape shapes[SHAPES];
    frame first[16];
    first[0] = (frame){.kind = FIELDS};
    walk w = {.in = {.self = self,
                     .decoder = decoder,
                     .at = decoder->bytes + decoder->at,
                     .end = decoder->bytes + decoder->size},
              .bottom = first,
              .top = first,
              .capacity = RK_COUNT_OF(first),
              .shapes = shapes};
    for (size_t i = 0; i < SHAPES; i++)
        shapes[i].size = 0;
    set_limit(&w);
    rk_term root = RK_NIL;
    rk__pause_collection(self);
    read_root(&w, &root);
    rk__resume_collection(self);
    if (w.in.status == RK_OK) {
        decoder->at = (size_t)(w.in.at - decoder->bytes);
        *term = root;
    }
    return w.in.status;
}
