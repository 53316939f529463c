/* hash.c: enif_hash. ERL_NIF_PHASH2 gives what erlang:phash2/1 does, since libraries store such
 * hashes, and compare them with Erlang's. That hash is built on the mixing step of Bob Jenkins's
 * "lookup2" (Dr. Dobb's Journal, September 1997). A term is read from left to right, and each part
 * is mixed into one running value, with a multiple of the golden ratio that tells its kind.
 */
#include "interface.h"
#include "term/core/foreign.h"
#include "term/identity/external_id.h"
#include "term/map/map.h"
#include "util/vector.h"

#define GOLDEN_RATIO 0x9E3779B9U
#define LONE_NIL 3468870702U

enum {
    PHASH2_BITS = 27,
    SHORT_INTEGER_LIMIT = 1 << 27, /* past it, an integer is hashed as a big one */
    NIL_NUMBER = 2
};

typedef enum {
    PLAIN = 1,
    NIL = 2,
    ATOM = 3,
    BYTES_IN_LIST = 4,
    PID = 5,
    PORT = 6,
    REFERENCE = 7,
    TUPLE = 9,
    NEGATIVE_BIG = 10,
    POSITIVE_BIG = 11,
    FLOAT = 12,
    BINARY = 13,
    FUNCTION_NAME = 14,
    LAST_BITS = 15,
    MAP = 16,
    PAIRS = 19
} kind;

/* What is left to do. A map's pairs are each hashed from zero, and combined in no order. */
typedef struct {
    enum {
        TERM,
        END_OF_PAIR,
        END_OF_MAP
    } what;
    rk_term term;
    uint32_t outer_hash, outer_pairs;
} task;

typedef struct {
    uint32_t hash, pairs;
    rk__vector tasks;
} walk;

static void mix(uint32_t state[3]) {
    static const int shifts[] = {13, 8, 13, 12, 16, 5, 3, 10, 15};
#pragma GCC unroll 9
    for (size_t i = 0; i < RK_COUNT_OF(shifts); i++) {
        uint32_t next = state[(i + 1) % 3], last = state[(i + 2) % 3];
        uint32_t shifted = i % 3 == 1 ? last << shifts[i] : last >> shifts[i];
        state[i % 3] = (state[i % 3] - next - last) ^ shifted;
    }
}

static void add(walk *w, kind of, uint64_t first, uint64_t second) {
    uint32_t base = GOLDEN_RATIO * (uint32_t)of;
    uint32_t state[] = {base + (uint32_t)first, base + (uint32_t)second, w->hash};
    mix(state);
    w->hash = state[2];
}

static void push(walk *w, task next) {
    *(task *)rk__nif_surely(rk__vector_push(&w->tasks, sizeof next)) = next;
}

static void push_fields(walk *w, rk_term boxed) {
    for (size_t i = rk__field_count(boxed); i-- > 0;)
        push(w, (task){.term = rk__field(boxed, i)});
}

/* Weinberger's hash of the name, in which a character that Latin-1 has counts as one byte. */
static uint32_t number_of_atom(rk_term atom) {
    const uint8_t *at = (const uint8_t *)rk_atom_name(atom), *end = at + rk_atom_size(atom);
    uint32_t hash = 0;
    while (at < end) {
        uint8_t byte = *at++;
        if (byte == 0xC2 || byte == 0xC3)
            byte = (uint8_t)(byte << 6 | (*at++ & 0x3F));
        hash = (hash << 4) + byte;
        hash = (hash ^ (hash >> 28 << 4)) & 0x0FFFFFFF;
    }
    return hash;
}

static void add_integer(walk *w, rk_term integer) {
    if (!rk__is_small(integer)) {
        for (size_t i = 0; i < rk__field_count(integer); i++)
            add(w, rk__big_is_negative(integer) ? NEGATIVE_BIG : POSITIVE_BIG,
                rk__big_limbs(integer)[i], rk__big_limbs(integer)[i] >> 32);
        return;
    }
    int64_t value = rk__small_value(integer);
    uint64_t magnitude = (uint64_t)llabs(value);
    if (value < -SHORT_INTEGER_LIMIT || value >= SHORT_INTEGER_LIMIT) {
        add(w, value < 0 ? NEGATIVE_BIG : POSITIVE_BIG, magnitude, magnitude >> 32);
        return;
    }
    if (value < 0)
        add(w, PLAIN, magnitude, 0);
    add(w, PLAIN, (uint64_t)value, 0);
}

static void add_bits(walk *w, rk_term bits) {
    rk__bytes content = rk__bytes_of(rk__padded(bits));
    unsigned odd_bits = rk__bits_in_last_byte(bits) % 8;
    size_t size = content.size - (odd_bits > 0), at = 0;
    uint32_t state[] = {GOLDEN_RATIO, GOLDEN_RATIO, w->hash + GOLDEN_RATIO * BINARY}, words[3];
    for (bool is_last = content.size == 0; !is_last; at += sizeof words) {
        is_last = size - at < sizeof words;
        memset(words, 0, sizeof words);
        memcpy(words, content.bytes + at, rk__min(size - at, sizeof words));
        if (is_last)
            words[2] = (words[2] << 8) + (uint32_t)size;
        for (size_t i = 0; i < 3; i++)
            state[i] += words[i];
        mix(state);
    }
    w->hash = state[2];
    if (odd_bits > 0)
        add(w, LAST_BITS, odd_bits, (uint64_t)content.bytes[size] >> (8 - odd_bits));
}

/* The bytes that a list starts with go four at a time. */
static void add_list(walk *w, rk_term list) {
    while (rk__is_cons(list) && rk__is_byte(rk__head(list))) {
        uint64_t group = 0;
        for (int i = 0; i < 4 && rk__is_cons(list) && rk__is_byte(rk__head(list)); i++) {
            group = group << 8 | (uint64_t)rk__small_value(rk__head(list));
            list = rk__tail(list);
        }
        add(w, BYTES_IN_LIST, group, 0);
    }
    if (rk__is_cons(list))
        push(w, (task){.term = rk__tail(list)});
    push(w, (task){.term = rk__is_cons(list) ? rk__head(list) : list});
}

static void add_map(walk *w, rk_term map) {
    add(w, MAP, rk__map_size(map), 0);
    if (rk__map_size(map) == 0)
        return;
    push(w, (task){END_OF_MAP, .outer_hash = w->hash, .outer_pairs = w->pairs});
    w->hash = w->pairs = 0;
    RK_FOR_EACH_PAIR(key, value, map) {
        push(w, (task){.what = END_OF_PAIR});
        push(w, (task){.term = value});
        push(w, (task){.term = key});
    }
}

static void add_fun(walk *w, rk_term fun) {
    uint32_t module = number_of_atom(rk_fun_module(fun));
    if (rk__aux(fun) == RK_FUN_EXPORT) {
        add(w, PLAIN, rk_fun_arity(fun), module);
        add(w, FUNCTION_NAME, number_of_atom(rk_fun_name(fun)), 0);
        return;
    }
    rk_term values = rk__field(fun, RK_CLOSURE_FREE);
    add(w, PLAIN, rk__field_count(values), module);
    add(w, PLAIN, rk__field_number(fun, RK_CLOSURE_INDEX),
        rk__field_number(fun, RK_CLOSURE_OLD_UNIQ));
    push_fields(w, values);
}

static void add_identifier(walk *w, kind of, rk_term term) {
    rk__external_id external_id;
    if (!rk__external_id_of(term, &external_id))
        rk__nif_fatal("out of memory");
    add(w, of, external_id.pieces[0], 0);
}

static void add_term(walk *w, rk_term term) {
    uint64_t bits;
    switch (rk_type_of(term)) {
    case RK_TYPE_INT:
        add_integer(w, term);
        break;
    case RK_TYPE_FLOAT:
        bits = rk__float_bits(term) == RK_FLOAT_SIGN ? 0 : rk__float_bits(term);
        add(w, FLOAT, bits >> 32, bits);
        break;
    case RK_TYPE_ATOM:
        if (w->hash == 0)
            w->hash = number_of_atom(term);
        else
            add(w, ATOM, number_of_atom(term), 0);
        break;
    case RK_TYPE_LIST:
        if (rk__is_cons(term))
            add_list(w, term);
        else if (w->hash == 0)
            w->hash = LONE_NIL;
        else
            add(w, NIL, NIL_NUMBER, 0);
        break;
    case RK_TYPE_TUPLE:
    case RK_TYPE_RECORD:
        add(w, TUPLE, rk__field_count(term), 0);
        push_fields(w, term);
        break;
    case RK_TYPE_MAP:
        add_map(w, term);
        break;
    case RK_TYPE_BINARY:
    case RK_TYPE_BIT_STRING:
        add_bits(w, term);
        break;
    case RK_TYPE_FUN:
        add_fun(w, term);
        break;
    case RK_TYPE_ERLANG_PORT:
        add(w, PORT, rk__port_number(term), rk__port_number(term) >> 32);
        break;
    case RK_TYPE_PID:
        add_identifier(w, PID, term);
        break;
    case RK_TYPE_REF:
    case RK_TYPE_RESOURCE:
        add_identifier(w, REFERENCE, term);
        break;
    default:
        break;
    }
}

static uint32_t phash2(rk_term term) {
    task first[32];
    walk w = {.tasks = RK_VECTOR_IN(first)};
    add_term(&w, term);
    for (const task *next; (next = rk__vector_pop(&w.tasks, sizeof *next));) {
        if (next->what == TERM) {
            add_term(&w, next->term);
        } else if (next->what == END_OF_PAIR) {
            w.pairs ^= w.hash;
            w.hash = 0;
        } else {
            w.hash = next->outer_hash;
            add(&w, PAIRS, w.pairs, 0);
            w.pairs = next->outer_pairs;
        }
    }
    rk__vector_free(&w.tasks);
    return w.hash;
}

ErlNifUInt64 enif_hash(ErlNifHash type, ERL_NIF_TERM term, ErlNifUInt64 salt) {
    if (type == ERL_NIF_PHASH2)
        return phash2(rk__term(term)) & ((1U << PHASH2_BITS) - 1);
    if (type != ERL_NIF_INTERNAL_HASH)
        return 0;
    uint64_t hash = rk_hash(rk__term(term));
    walk w = {.hash = (uint32_t)salt};
    add(&w, PLAIN, hash, hash >> 32);
    return w.hash;
}
