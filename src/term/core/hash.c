/* hash.c: the hash of a term, made from the hashes of its parts.
 *
 * A part that took NOTE_COST words of work has its hash noted by address, so that a part with many
 * paths to it is walked once. A list is one part: a tail is walked for each list that ends in it.
 */
#include "util/hash.h"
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

#include <math.h>

enum {
    NOTE_COST = 512
};

/* By name, since an atom's number depends on the run. */
static uint64_t hash_atom(rk_term atom) {
    const rk__string *name = rk__atom_text(atom);
    return rk__hash_bytes(rk__hash_word(0, RK_IMM_ATOM), name->bytes, name->size);
}

/* The hash of a pid or an immediate reference, which is the same on every PE. */
static uint64_t hash_identifier(rk_term term) {
    rk__home home = rk__home_of(term);
    if (home.pe >= 0)
        return rk__hash_word((uint64_t)home.pe, home.term.bits);
    rk__origin origin = rk__pid_origin(term);
    return rk__hash_word(rk__hash_word(hash_atom(origin.node), origin.creation),
                         (uint64_t)origin.high << 32 | rk__pid_id(term));
}

/* The hash of a term that has no parts. */
static uint64_t hash_leaf(rk_term term) {
    switch (rk__form(term)) {
    case RK_IMM_ATOM:
        return hash_atom(term);
    case RK_IMM_PID:
    case RK_IMM_REMOTE_PID:
    case RK_IMM_REF:
    case RK_IMM_TIMER:
    case RK_IMM_PE_REF:
    case RK_BOX_ALIAS:
        return hash_identifier(rk__unaliased(term));
    case RK_BOX_PLACEHOLDER: {
        const rk__placeholder_box *box = (const rk__placeholder_box *)rk__address(term);
        return rk__hash_word(rk__hash_word(RK_BOX_PLACEHOLDER, box->pe.bits), box->id.bits);
    }
    case RK_BOX_FLOAT:
        return rk__hash_word(RK_BOX_FLOAT,
                             isnan(rk__float_value(term)) ? UINT64_MAX : rk__field(term, 0).bits);
    case RK_BOX_BIG:
        return rk__hash_bytes(*rk__address(term), rk__big_limbs(term),
                              rk__field_count(term) * sizeof(uint64_t));
    case RK_BOX_BYTES:
    case RK_BOX_BINARY: {
        rk__bytes binary = rk__bytes_of(term);
        return rk__hash_bytes(rk__hash_word(0, RK_BOX_BYTES), binary.bytes, binary.size);
    }
    case RK_BOX_RESOURCE:
        return rk__hash_word(RK_BOX_RESOURCE, rk__resource_of(term)->serial);
    default:
        return rk__hash_word(0, term.bits);
    }
}

static bool has_parts(rk_term term) {
    return rk__is_cons(term) || (rk__is_boxed(term) && rk__kind(term) != RK_BOX_ALIAS &&
                                 !rk__header_is_raw(*rk__address(term)));
}

/* A term whose hash is under way. */
typedef struct {
    rk_term term;
    const rk_term *next, *end; /* its parts that lie in a row */
    size_t pairs_done;         /* of a map, that row included */
    uint64_t hash;
    size_t cost;
} pending;

typedef struct {
    rk__vector stack; /* of pending */
    rk__table known;  /* from a term's word to its hash */
} walk;

static void end_walk(walk *w) {
    rk__vector_free(&w->stack);
    rk__table_clear(&w->known);
}

static RK_NORETURN RK_COLD void fail_walk(walk *w) {
    end_walk(w);
    rk__fail_bare("no_memory", "rk_hash: no memory to walk the term");
}

static void begin_term(walk *w, rk_term term) {
    pending *top = rk__vector_push(&w->stack, sizeof *top);
    if (!top)
        fail_walk(w);
    *top = (pending){.term = term, .hash = rk__hash_word(0, rk__form(term))};
    if (rk__is_cons(term)) {
        top->next = (const rk_term *)rk__address(term);
        top->end = top->next + 2;
    } else if (!rk__is_map(term)) {
        top->next = rk__fields(term);
        top->end = top->next + rk__compared_fields(term);
    }
}

/* The next part, or RK_NONE. Those of a list are its items and then its last tail. */
static rk_term next_part(pending *whole) {
    if (rk__is_cons(whole->term) && whole->end - whole->next == 1 && rk__is_cons(*whole->next)) {
        whole->next = (const rk_term *)rk__address(*whole->next);
        whole->end = whole->next + 2;
    } else if (whole->next == whole->end) {
        if (!rk__is_map(whole->term) || whole->pairs_done == rk__map_size(whole->term))
            return RK_NONE;
        size_t count;
        whole->next = rk__map_run(whole->term, whole->pairs_done, &count);
        whole->end = whole->next + 2 * count;
        whole->pairs_done += count;
    }
    return *whole->next++;
}

/* Adds the hash of `part`, which took `cost` to find, to the term on top of the stack. */
static void add_part(walk *w, rk_term part, uint64_t hash, size_t cost) {
    if (cost >= NOTE_COST) {
        rk__entry *entry = rk__table_insert(&w->known, part.bits);
        if (!entry)
            fail_walk(w);
        entry->value = hash;
        cost = 0;
    }
    pending *whole = rk__vector_top(&w->stack, sizeof *whole);
    whole->hash = rk__hash_word(whole->hash, hash);
    whole->cost += 1 + cost;
}

static void take_part(walk *w, rk_term part) {
    const rk__entry *known =
        w->known.count > 0 && !rk__is_immediate(part) ? rk__table_find(&w->known, part.bits) : NULL;
    if (known)
        add_part(w, part, known->value, 0);
    else if (has_parts(part))
        begin_term(w, part);
    else
        add_part(w, part, hash_leaf(part),
                 rk__is_binary(part) ? rk__bytes_of(part).size / sizeof(rk__word) : 0);
}

uint64_t rk_hash(rk_term term) {
    RK_CHECK_TERM(term);
    if (!has_parts(term))
        return hash_leaf(term);
    pending first[16];
    walk w = {.stack = RK_VECTOR_IN(first)};
    begin_term(&w, term);
    for (;;) {
        rk_term part = next_part(rk__vector_top(&w.stack, sizeof(pending)));
        if (!rk__is_none(part)) {
            take_part(&w, part);
            continue;
        }
        pending done = *(pending *)rk__vector_pop(&w.stack, sizeof done);
        if (w.stack.used == 0) {
            end_walk(&w);
            return done.hash;
        }
        add_part(&w, done.term, done.hash, done.cost);
    }
}
