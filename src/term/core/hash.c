/* hash.c: the hash of a term, made from the hashes of its parts.
 *
 * The parts of an object are combined into its *sum*. A sum that took NOTE_COST words of work is
 * noted by the object's address, so that an object with many paths to it is walked once.
 *
 * Terms also share the tails of lists and the nodes of maps, so those have sums that can be joined.
 * A list's is a polynomial in the hashes of its items, and a map's adds up the hashes of its pairs.
 * Neither depends on where the list is cut, or on the shape of the tree. Design:
 * docs/design/terms.md
 */
#include "term/core/hash.h"

#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/foreign.h"
#include "term/core/resource.h"
#include "term/core/type.h"
#include "term/identity/home.h"
#include "term/identity/origin.h"
#include "term/map/map.h"
#include "util/table.h"
#include "util/vector.h"

enum {
    NOTE_COST = 512
};

/* Throughout, `key` is null for the hash that is the same in every OS process. */
static uint64_t add_word(const rk__hash_key *key, uint64_t hash, uint64_t word) {
    return key ? rk__keyed_word(key, hash, word) : rk__hash_word(hash, word);
}

static uint64_t add_bytes(const rk__hash_key *key, uint64_t hash, const void *bytes, size_t size) {
    return key ? rk__keyed_bytes(key, hash, bytes, size) : rk__hash_bytes(hash, bytes, size);
}

/* By name, since an atom's number depends on the run. */
static uint64_t hash_atom(const rk__hash_key *key, rk_term atom) {
    const rk__string *name = rk__atom_text(atom);
    return add_bytes(key, add_word(key, 0, RK_IMM_ATOM), name->bytes, name->size);
}

/* The hash of a pid or an immediate reference, which is the same on every PE. */
static uint64_t hash_identifier(const rk__hash_key *key, rk_term term) {
    rk__home home = rk__home_of(term);
    if (home.pe >= 0)
        return add_word(key, (uint64_t)home.pe, home.term.bits);
    rk__origin origin = rk__pid_origin(term);
    return add_word(key, add_word(key, hash_atom(key, origin.node), origin.creation),
                    (uint64_t)origin.high << 32 | rk__pid_id(term));
}

/* The hash of a term that has no parts. */
static uint64_t hash_leaf(const rk__hash_key *key, rk_term term) {
    switch (rk__form(term)) {
    case RK_IMM_ATOM:
        return hash_atom(key, term);
    case RK_IMM_PID:
    case RK_IMM_REMOTE_PID:
    case RK_IMM_REF:
    case RK_IMM_TIMER:
    case RK_IMM_PE_REF:
    case RK_BOX_ALIAS:
        return hash_identifier(key, rk__unaliased(term));
    case RK_BOX_PLACEHOLDER: {
        const rk__placeholder_box *box = (const rk__placeholder_box *)rk__address(term);
        return add_word(key, add_word(key, RK_BOX_PLACEHOLDER, box->pe.bits), box->id.bits);
    }
    case RK_BOX_FLOAT:
        return add_word(key, RK_BOX_FLOAT,
                        rk__float_is_nan(rk__float_bits(term)) ? UINT64_MAX : rk__float_bits(term));
    case RK_BOX_BIG:
        return add_bytes(key, *rk__address(term), rk__big_limbs(term),
                         rk__field_count(term) * sizeof(uint64_t));
    case RK_BOX_BYTES:
    case RK_BOX_BINARY: {
        rk__bytes binary = rk__bytes_of(term);
        return add_bytes(key, add_word(key, 0, RK_BOX_BYTES), binary.bytes, binary.size);
    }
    case RK_BOX_RESOURCE:
        return add_word(key, RK_BOX_RESOURCE, rk__resource_of(term)->serial);
    default:
        return add_word(key, 0, term.bits);
    }
}

static bool has_parts(rk_term term) {
    return rk__is_cons(term) || (rk__is_boxed(term) && rk__kind(term) != RK_BOX_ALIAS &&
                                 !rk__header_is_raw(*rk__address(term)));
}

/* A list's polynomial is taken modulo a prime. Modulo 2^64, simple sequences of two items collide.
 */
#define PRIME (((uint64_t)1 << 61) - 1)
#define RADIX UINT64_C(0x13C6EF372FE94F83)

/* `a * b + c`, for three numbers below PRIME. */
static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c) {
    __extension__ unsigned __int128 wide = (unsigned __int128)a * b + c;
    uint64_t folded = ((uint64_t)wide & PRIME) + (uint64_t)(wide >> 61);
    return folded >= PRIME ? folded - PRIME : folded;
}

/* An object whose sum is under way. */
typedef struct {
    rk_term term;
    const rk_term *next, *end; /* the parts that are left; in a list, those of the current cell */
    uint64_t sum;
    union {
        uint64_t weight;   /* in a list: the factor of the next part */
        uint64_t key_hash; /* in a flat map: that of the key whose value is next */
    };
    size_t cost;
    enum {
        FIELDS,
        CELLS,
        PAIRS,
        CHILDREN
    } layout;
} pending;

typedef struct {
    const rk__hash_key *key;
    rk__vector stack; /* of pending */
    rk__table known;  /* from an object's word to its sum */
} walk;

static void end_walk(walk *w) {
    rk__vector_free(&w->stack);
    rk__table_clear(&w->known);
}

static RK_NORETURN RK_COLD void fail_walk(walk *w) {
    end_walk(w);
    rk__fail_bare("no_memory", "rk_hash: no memory to walk the term");
}

static void enter_cell(pending *list, rk_term cell) {
    list->next = (const rk_term *)rk__address(cell);
    list->end = list->next + 2;
}

static pending *begin_object(walk *w, rk_term term) {
    pending *top = rk__vector_push(&w->stack, sizeof *top);
    if (!top)
        fail_walk(w);
    *top = (pending){.term = term, .next = rk__fields(term), .weight = 1};
    if (rk__is_cons(term)) {
        top->layout = CELLS;
        enter_cell(top, term);
    } else if (rk__is_map(term)) {
        top->layout = rk__map_height(term) > 0 ? CHILDREN : PAIRS;
        top->end = top->next + 2 * rk__map_width(term);
    } else {
        top->end = top->next + rk__compared_fields(term);
    }
    return top;
}

/* The hash of a whole term. The sum of a term with no parts is its hash already. */
static uint64_t hash_of_sum(const rk__hash_key *key, rk_term term, uint64_t sum) {
    return has_parts(term) ? add_word(key, sum, rk__form(term)) : sum;
}

/* Adds the part that `whole` has just taken. */
static void add_part(const rk__hash_key *key, pending *whole, rk_term part, uint64_t sum) {
    switch (whole->layout) {
    case FIELDS:
        whole->sum = add_word(key, whole->sum, hash_of_sum(key, part, sum));
        break;
    case CELLS:
        if (whole->next != whole->end || !rk__is_cons(part))
            sum = hash_of_sum(key, part, sum) >> 4; /* below PRIME */
        whole->sum = multiply_add(whole->weight, sum, whole->sum);
        whole->weight = multiply_add(whole->weight, key ? key->words[4] >> 4 : RADIX, 0);
        break;
    case PAIRS:
        if ((whole->end - whole->next) % 2 != 0)
            whole->key_hash = hash_of_sum(key, part, sum);
        else
            whole->sum += add_word(key, whole->key_hash, hash_of_sum(key, part, sum));
        break;
    case CHILDREN:
        whole->sum += sum;
        break;
    }
}

/* Adds a part whose sum took `cost` to find, and notes that sum if the cost was high. */
static void add_new_part(walk *w, pending *whole, rk_term part, uint64_t sum, size_t cost) {
    if (cost >= NOTE_COST) {
        if (!rk__table_set(&w->known, part.bits, sum))
            fail_walk(w);
    } else {
        whole->cost += cost;
    }
    add_part(w->key, whole, part, sum);
}

static size_t cost_of_leaf(rk_term leaf) {
    if (rk__is_immediate(leaf))
        return 0;
    return rk__is_binary(leaf) ? rk__bytes_of(leaf).size / sizeof(rk__word) : rk__field_count(leaf);
}

/* Takes the next part of `top`, and returns the object that is on top of the stack afterwards. A
 * list goes on in one entry of the stack until that has cost enough for a note. */
static pending *take_part(walk *w, pending *top) {
    top->next += top->layout == CHILDREN; /* past the copy of the child's least key */
    top->cost++;
    rk_term part = *top->next++;
    const rk__entry *known =
        w->known.count > 0 && !rk__is_immediate(part) ? rk__table_find(&w->known, part.bits) : NULL;
    if (known)
        add_part(w->key, top, part, known->value);
    else if (!has_parts(part))
        add_new_part(w, top, part, hash_leaf(w->key, part), cost_of_leaf(part));
    else if (top->layout == CELLS && top->next == top->end && rk__is_cons(part) &&
             top->cost < NOTE_COST)
        enter_cell(top, part);
    else
        return begin_object(w, part);
    return top;
}

uint64_t rk__keyed_hash(const rk__hash_key *key, rk_term term) {
    if (!has_parts(term))
        return hash_leaf(key, term);
    pending first[16];
    walk w = {.key = key, .stack = RK_VECTOR_IN(first)};
    for (pending *top = begin_object(&w, term);;) {
        while (top->next != top->end)
            top = take_part(&w, top);
        pending done = *(pending *)rk__vector_pop(&w.stack, sizeof done);
        if (!(top = rk__vector_top(&w.stack, sizeof *top))) {
            end_walk(&w);
            return hash_of_sum(key, term, done.sum);
        }
        add_new_part(&w, top, done.term, done.sum, done.cost);
    }
}

uint64_t rk_hash(rk_term term) {
    RK_CHECK_TERM(term);
    return rk__keyed_hash(NULL, term);
}
