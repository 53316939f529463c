/* encode.c: writes terms in the external format, in one pass.
 *
 * A function that writes takes the address to write at, and returns the next one, or null once the
 * call has failed. Before each term there are at least SLACK free bytes, so the common forms check
 * nothing, and may write a little more than they keep. The length of a list and the size of a fun
 * are filled in afterwards.
 */
#include "rookery/foreign.h"
#include "term/core/atom.h"
#include "term/core/measure.h"
#include "term/core/type.h"
#include "term/etf/external_tags.h"
#include "term/identity/external_id.h"
#include "term/map/map.h"
#include "term/text/print.h"

#include <stdio.h>

#define DEFAULT_MAX_SIZE ((size_t)1 << 30)
#define SLACK ((size_t)80)
#define MAX_ATOM_SIZE ((size_t)3 + (size_t)RK_ATOM_MAX_BYTES)

/* What an Erlang node can hold. */
#define MAX_ARITY (((size_t)1 << 24) - 1)
#define MAX_LIMBS (((size_t)1 << 19) - 1)

/* Terms that lie in a row, and are still to be written. */
typedef struct {
    const rk_term *next, *end;
} run;

typedef struct {
    run outer; /* the enclosing term's, to write after this one */
    enum {
        FIELDS,
        CELLS,
        TREE,
        FREE_VARIABLES
    } kind;
    uint32_t field_at; /* where a length is to go, from the start of this call's output */
    union {
        size_t cells;       /* so far */
        size_t size_before; /* of the output, without the fun */
        rk_term map;
    };
    size_t pairs_done;
} frame;

typedef struct {
    rk__encoder *encoder;
    rk_term root;
    size_t start, spliced_before; /* the encoder's sizes when the call began */
    size_t max_size;
    bool measured;
    uint8_t *end; /* of the buffer */
    rk__vector stack;
    rk_status status;
} writer;

/* The output */

static uint8_t *start_of(const writer *w) {
    return (uint8_t *)w->encoder->bytes.items + w->start;
}

static size_t size_up_to(const writer *w, const uint8_t *at) {
    return (size_t)(at - start_of(w)) + (w->encoder->spliced_size - w->spliced_before);
}

static RK_COLD uint8_t *fail(writer *w, const uint8_t *at, rk_status status) {
    rk__coding_error *error = &w->encoder->error;
    w->status = status;
    error->offset = size_up_to(w, at);
    if (status == RK_LIMIT)
        (void)snprintf(error->cause, sizeof error->cause,
                       "the encoded term would take more than %zu bytes", w->max_size);
    return NULL;
}

static RK_COLD uint8_t *refuse(writer *w, const uint8_t *at, const char *what) {
    rk__coding_error *error = &w->encoder->error;
    (void)snprintf(error->cause, sizeof error->cause, "Erlang cannot hold %.90s", what);
    return fail(w, at, RK_INVALID);
}

static RK_COLD uint8_t *refuse_term(writer *w, const uint8_t *at, rk_term term) {
    char text[RK_BRIEF_SIZE];
    return refuse(w, at, rk__brief(term, text));
}

/* The least that a term takes. A byte in a list may take only itself. */
static rk__portion least_encoding(rk_term term) {
    if (rk__is_atom(term))
        return (rk__portion){.size = 1 + rk__atom_text(term)->size};
    if (rk__is_binary(term))
        return (rk__portion){.size = 1 + rk__bytes_of(term).size};
    if (rk__boxed_is(term, RK_BOX_BIG))
        return (rk__portion){.size = rk__field_count(term) * sizeof(uint64_t) - 4};
    if (rk__boxed_is(term, RK_BOX_FLOAT))
        return (rk__portion){.size = 1 + sizeof(double)};
    if (rk__is_cons(term))
        return (rk__portion){.has_parts = true};
    bool has_fields = rk__is_boxed(term) && !rk__header_is_raw(*rk__address(term));
    return (rk__portion){.size = 1, .has_parts = has_fields};
}

/* Whether the output may grow to `size` bytes. */
static rk_status admit(writer *w, size_t size) {
    if (size > w->max_size)
        return RK_LIMIT;
    if (size < RK_MEASURE_FROM || w->measured)
        return RK_OK;
    w->measured = true;
    return rk__check_size(w->root, least_encoding, w->max_size);
}

static RK_NOINLINE uint8_t *grow(writer *w, uint8_t *at, size_t size) {
    rk__vector *bytes = &w->encoder->bytes;
    /* A small `size` may be only an upper bound, so it does not count against the limit. */
    rk_status status = admit(w, size_up_to(w, at) + (size > 4 * MAX_ATOM_SIZE ? size - SLACK : 0));
    bytes->used = (size_t)(at - (uint8_t *)bytes->items);
    if (status != RK_OK || !rk__vector_grow(bytes, size))
        return fail(w, at, status == RK_OK ? RK_NO_MEMORY : status);
    w->end = (uint8_t *)bytes->items + bytes->capacity;
    return (uint8_t *)bytes->items + bytes->used;
}

/* Makes room for `size` bytes, and the slack. */
static RK_ALWAYS_INLINE uint8_t *reserve(writer *w, uint8_t *at, size_t size) {
    return RK_LIKELY((size_t)(w->end - at) >= size + SLACK) ? at : grow(w, at, size + SLACK);
}

static RK_ALWAYS_INLINE uint8_t *put_head(uint8_t *at, uint8_t tag, size_t number) {
    *at = tag;
    return rk__put_be(at + 1, 4, number);
}

static RK_ALWAYS_INLINE uint8_t *put_short_head(uint8_t *at, uint8_t tag, size_t number) {
    at[0] = tag;
    at[1] = (uint8_t)number;
    return at + 2;
}

static uint8_t *put_middle_head(uint8_t *at, uint8_t tag, size_t number) {
    at[0] = tag;
    return rk__put_be(at + 1, 2, number);
}

static uint8_t *put_raw(uint8_t *at, const void *bytes, size_t size) {
    return (uint8_t *)memcpy(at, bytes, size) + size;
}

/* Atoms and numbers */

/* Needs room for MAX_ATOM_SIZE. */
static uint8_t *put_name(uint8_t *at, rk_term atom) {
    const rk__string *name = rk__atom_text(atom);
    at = name->size <= UINT8_MAX ? put_short_head(at, RK_EXT_SMALL_ATOM_UTF8, name->size)
                                 : put_middle_head(at, RK_EXT_ATOM_UTF8, name->size);
    return put_raw(at, name->bytes, name->size);
}

static RK_ALWAYS_INLINE uint8_t *put_atom(writer *w, uint8_t *at, rk_term atom) {
    rk__string name = *rk__atom_text(atom);
    if (RK_UNLIKELY(name.size > 16)) {
        at = reserve(w, at, name.size);
        return at ? put_name(at, atom) : NULL;
    }
    at = put_short_head(at, RK_EXT_SMALL_ATOM_UTF8, name.size);
    memcpy(at, name.bytes, 8);
    if (name.size > 8)
        memcpy(at + name.size - 8, name.bytes + name.size - 8, 8);
    return at + name.size;
}

/* Needs room for the limbs. */
static uint8_t *put_limbs(uint8_t *at, bool negative, const uint64_t *limbs, size_t count) {
    size_t size = count * sizeof *limbs - (size_t)__builtin_clzll(limbs[count - 1]) / 8;
    at = size <= UINT8_MAX ? put_short_head(at, RK_EXT_SMALL_BIG, size)
                           : put_head(at, RK_EXT_LARGE_BIG, size);
    *at = negative;
    return put_raw(at + 1, limbs, size);
}

static RK_ALWAYS_INLINE uint8_t *put_integer(uint8_t *at, int64_t value) {
    if ((uint64_t)value <= UINT8_MAX)
        return put_short_head(at, RK_EXT_SMALL_INTEGER, (size_t)value);
    if (RK_LIKELY(value == (int32_t)value))
        return put_head(at, RK_EXT_INTEGER, (uint32_t)value);
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    return put_limbs(at, value < 0, &magnitude, 1);
}

static uint8_t *put_big(writer *w, uint8_t *at, rk_term big) {
    size_t count = rk__field_count(big);
    if (count > MAX_LIMBS)
        return refuse(w, at, "an integer of 4 MiB");
    if (count > RK_PORTABLE_LIMBS)
        w->encoder->features |= RK_HAS_LONG_INTEGER;
    at = reserve(w, at, count * sizeof(uint64_t));
    return at ? put_limbs(at, rk__big_is_negative(big), rk__big_limbs(big), count) : NULL;
}

static RK_ALWAYS_INLINE uint8_t *put_float(writer *w, uint8_t *at, rk_term number) {
    uint64_t bits = rk__field(number, 0).bits;
    if (RK_UNLIKELY(!rk__is_finite(bits)))
        return refuse_term(w, at, number);
    if (RK_UNLIKELY(bits == (uint64_t)1 << 63)) {
        w->encoder->features |= RK_HAS_NEGATIVE_ZERO;
        bits = w->encoder->unsigned_zeros ? 0 : bits;
    }
    *at = RK_EXT_NEW_FLOAT;
    return rk__put_be(at + 1, 8, bits);
}

/* Binaries and strings */

static RK_ALWAYS_INLINE uint8_t *put_inline_binary(uint8_t *at, rk_term binary) {
    _Static_assert(SLACK >= 5 + RK_INLINE_BINARY_MAX, "whole words are copied");
    rk__bytes data = rk__bytes_of(binary);
    at = put_head(at, RK_EXT_BINARY, data.size);
    for (size_t i = 0; i < data.size && i < RK_INLINE_BINARY_MAX; i += sizeof(rk__word))
        memcpy(at + i, data.bytes + i, sizeof(rk__word));
    return at + data.size;
}

static uint8_t *splice(writer *w, uint8_t *at, const rk__binary_box *box) {
    rk__encoder *encoder = w->encoder;
    rk_status status = admit(w, size_up_to(w, at) + box->size);
    rk__splice *added = status == RK_OK ? rk__vector_push(&encoder->splices, sizeof *added) : NULL;
    if (!added)
        return fail(w, at, status == RK_OK ? RK_NO_MEMORY : status);
    *added = (rk__splice){(size_t)(at - (uint8_t *)encoder->bytes.items), box->bytes, box->size,
                          box->shared};
    rk__shared_retain(box->shared);
    encoder->spliced_size += box->size;
    return at;
}

static uint8_t *put_bit_string(writer *w, uint8_t *at, rk_term bits) {
    rk_term binary = rk__padded(bits);
    rk__bytes data = rk__bytes_of(binary);
    bool is_whole = rk__same(binary, bits);
    at = put_head(at, is_whole ? RK_EXT_BINARY : RK_EXT_BIT_BINARY, data.size);
    if (!is_whole)
        *at++ = (uint8_t)rk__bits_in_last_byte(bits);
    size_t splice_from = w->encoder->splice_from;
    if (splice_from > 0 && data.size >= splice_from && rk__kind(binary) == RK_BOX_BINARY)
        return splice(w, at, (const rk__binary_box *)rk__address(binary));
    at = reserve(w, at, data.size);
    return at ? put_raw(at, data.bytes, data.size) : NULL;
}

/* The length of `list` if it has a short form as a string of bytes; else zero. */
static RK_ALWAYS_INLINE size_t string_length(rk_term list) {
    size_t length = 0;
    for (; rk__is_cons(list) && rk__is_byte(rk__head(list)) && length < UINT16_MAX; length++)
        list = rk__tail(list);
    return rk__is_nil(list) ? length : 0;
}

static uint8_t *put_string(writer *w, uint8_t *at, rk_term list, size_t length) {
    at = reserve(w, put_middle_head(at, RK_EXT_STRING, length), length);
    for (; at && rk__is_cons(list); list = rk__tail(list))
        *at++ = (uint8_t)rk__small_value(rk__head(list));
    return at;
}

/* Identifiers */

static uint8_t *put_pieces(uint8_t *at, const rk__external_id *external_id) {
    for (size_t i = 0; i < external_id->count; i++)
        at = rk__put_be(at, 4, external_id->pieces[i]);
    return at;
}

static uint8_t *put_pid_or_ref(writer *w, uint8_t *at, rk_term term) {
    rk__external_id external_id;
    if (!rk__external_id_of(term, &external_id))
        return fail(w, at, RK_NO_MEMORY);
    if (!(at = reserve(w, at, rk__atom_text(external_id.home.node)->size)))
        return NULL;
    if (rk_is_pid(term)) {
        *at = RK_EXT_NEW_PID;
        at = put_pieces(put_name(at + 1, external_id.home.node), &external_id);
        return rk__put_be(at, 4, external_id.home.creation);
    }
    at = put_name(put_middle_head(at, RK_EXT_NEWER_REFERENCE, external_id.count),
                  external_id.home.node);
    return put_pieces(rk__put_be(at, 4, external_id.home.creation), &external_id);
}

/* Needs room for one atom. */
static uint8_t *put_port(uint8_t *at, rk_term port) {
    uint64_t number = rk__port_number(port);
    bool is_short = number >> 28 == 0;
    *at = is_short ? RK_EXT_NEW_PORT : RK_EXT_V4_PORT;
    at = put_name(at + 1, rk__field(port, RK_ID_NODE));
    at = rk__put_be(at, is_short ? 4 : 8, number);
    return rk__put_be(at, 4, rk__field_number(port, RK_ID_CREATION));
}

/* Terms with parts. Each function saves `*parts` in a new frame, and then sets it to the parts
 * of the term that it has opened. */

static RK_ALWAYS_INLINE run fields_of(rk_term boxed) {
    return (run){rk__fields(boxed), rk__fields(boxed) + rk__field_count(boxed)};
}

static RK_ALWAYS_INLINE run head_of(rk_term cell) {
    const rk_term *head = (const rk_term *)rk__address(cell);
    return (run){head, head + 1};
}

static RK_ALWAYS_INLINE frame *descend(writer *w, run *parts, run inner) {
    frame *top = rk__vector_push(&w->stack, sizeof *top);
    if (RK_LIKELY(top)) {
        top->outer = *parts;
        top->kind = FIELDS;
        *parts = inner;
    }
    return top;
}

static RK_ALWAYS_INLINE uint8_t *open_tuple(writer *w, uint8_t *at, rk_term tuple, run *parts) {
    size_t arity = rk__field_count(tuple);
    if (RK_UNLIKELY(arity > MAX_ARITY))
        return refuse(w, at, "a tuple of 2^24 elements");
    if (RK_UNLIKELY(!descend(w, parts, fields_of(tuple))))
        return fail(w, at, RK_NO_MEMORY);
    return RK_LIKELY(arity <= UINT8_MAX) ? put_short_head(at, RK_EXT_SMALL_TUPLE, arity)
                                         : put_head(at, RK_EXT_LARGE_TUPLE, arity);
}

static RK_ALWAYS_INLINE uint8_t *open_map(writer *w, uint8_t *at, rk_term map, run *parts) {
    bool is_flat = rk__map_height(map) == 0;
    frame *top = descend(w, parts, is_flat ? fields_of(map) : (run){0});
    if (RK_UNLIKELY(!top))
        return fail(w, at, RK_NO_MEMORY);
    if (!is_flat)
        *top = (frame){top->outer, TREE, .map = map};
    return put_head(at, RK_EXT_MAP, rk__map_size(map));
}

static RK_ALWAYS_INLINE uint8_t *open_list(writer *w, uint8_t *at, rk_term list, run *parts) {
    size_t length = string_length(list);
    if (length > 0)
        return put_string(w, at, list, length);
    frame *top = descend(w, parts, head_of(list));
    if (RK_UNLIKELY(!top))
        return fail(w, at, RK_NO_MEMORY);
    top->kind = CELLS;
    top->field_at = (uint32_t)(at + 1 - start_of(w));
    top->cells = 1;
    *at = RK_EXT_LIST;
    return at + 5;
}

/* Needs room for two atoms. */
static uint8_t *open_fun(writer *w, uint8_t *at, rk_term fun, run *parts) {
    if (rk__aux(fun) == RK_FUN_EXPORT) {
        *at = RK_EXT_EXPORT;
        at = put_name(put_name(at + 1, rk_fun_module(fun)), rk_fun_name(fun));
        return put_integer(at, rk_fun_arity(fun));
    }
    rk_term variables = rk__field(fun, RK_CLOSURE_FREE);
    frame *top = descend(w, parts, fields_of(variables));
    if (!top)
        return fail(w, at, RK_NO_MEMORY);
    *at++ = RK_EXT_NEW_FUN;
    *top = (frame){top->outer, FREE_VARIABLES, (uint32_t)(at - start_of(w)),
                   .size_before = size_up_to(w, at)};
    at[4] = (uint8_t)rk_fun_arity(fun);
    at = put_raw(at + 5, rk__bytes_of(rk__field(fun, RK_CLOSURE_DIGEST)).bytes, RK_FUN_DIGEST_SIZE);
    at = rk__put_be(at, 4, rk__field_number(fun, RK_CLOSURE_INDEX));
    at = rk__put_be(at, 4, rk__field_count(variables));
    at = put_name(at, rk_fun_module(fun));
    at = put_integer(at, rk__small_value(rk__field(fun, RK_CLOSURE_OLD_INDEX)));
    at = put_integer(at, rk__small_value(rk__field(fun, RK_CLOSURE_OLD_UNIQ)));
    return put_pid_or_ref(w, at, rk__field(fun, RK_CLOSURE_CREATOR));
}

/* Needs room for two atoms. */
static uint8_t *open_record(writer *w, uint8_t *at, rk_term record, run *parts) {
    rk_term names = rk__field(record, RK_RECORD_NAMES);
    if (!descend(w, parts, fields_of(rk__field(record, RK_RECORD_VALUES))) ||
        !descend(w, parts, fields_of(names)))
        return fail(w, at, RK_NO_MEMORY);
    w->encoder->features |= RK_HAS_RECORD;
    at = put_head(at, RK_EXT_RECORD, rk__field_count(names));
    *at = (uint8_t)rk__field_number(record, RK_RECORD_EXPORTED);
    return put_name(put_name(at + 1, rk_record_module(record)), rk_record_name(record));
}

/* The walk */

static RK_NOINLINE uint8_t *put_rare(writer *w, uint8_t *at, rk_term term, run *parts) {
    rk_type type = rk_type_of(term);
    if (type == RK_TYPE_BINARY || type == RK_TYPE_BIT_STRING)
        return put_bit_string(w, at, term);
    if (type == RK_TYPE_INT)
        return put_big(w, at, term);
    if (type == RK_TYPE_PID || type == RK_TYPE_REF || type == RK_TYPE_RESOURCE)
        return put_pid_or_ref(w, at, term);
    uint8_t *roomy = reserve(w, at, 2 * MAX_ATOM_SIZE);
    if (!roomy)
        return NULL;
    switch (type) {
    case RK_TYPE_ERLANG_PORT:
        return put_port(roomy, term);
    case RK_TYPE_FUN:
        return open_fun(w, roomy, term, parts);
    case RK_TYPE_RECORD:
        return open_record(w, roomy, term, parts);
    default:
        return refuse_term(w, roomy, term);
    }
}

static RK_ALWAYS_INLINE uint8_t *put_term(writer *w, uint8_t *at, rk_term term, run *parts) {
    if (rk__is_atom(term))
        return put_atom(w, at, term);
    if (rk__is_small(term))
        return put_integer(at, rk__small_value(term));
    if (rk__is_cons(term))
        return open_list(w, at, term, parts);
    if (rk__is_nil(term)) {
        *at = RK_EXT_NIL;
        return at + 1;
    }
    switch (rk__is_boxed(term) ? rk__kind(term) : RK_BOX_FILLER) {
    case RK_BOX_TUPLE:
        return open_tuple(w, at, term, parts);
    case RK_BOX_MAP:
        return open_map(w, at, term, parts);
    case RK_BOX_FLOAT:
        return put_float(w, at, term);
    case RK_BOX_BYTES:
        return put_inline_binary(at, term);
    default: {
        run copy = *parts; /* so that the walk's own can stay in registers */
        at = put_rare(w, at, term, &copy);
        *parts = copy;
        return at;
    }
    }
}

static run next_pairs(frame *tree) {
    size_t count;
    const rk_term *pairs = rk__map_run(tree->map, tree->pairs_done, &count);
    tree->pairs_done += count;
    return (run){pairs, pairs + 2 * count};
}

/* The run to write after `done`, which was the top frame's. The result may be empty. */
static RK_ALWAYS_INLINE run go_on(writer *w, const uint8_t *at, run done) {
    frame *top = (frame *)((char *)w->stack.items + w->stack.used) - 1;
    if (top->kind == CELLS) {
        const rk_term *tail = done.end;
        if (rk__is_cons(*tail)) {
            top->cells++;
            return head_of(*tail);
        }
        rk__put_be(start_of(w) + top->field_at, 4, top->cells);
        top->kind = FIELDS;
        return (run){tail, tail + 1};
    }
    if (RK_UNLIKELY(top->kind != FIELDS)) {
        if (top->kind == FREE_VARIABLES)
            rk__put_be(start_of(w) + top->field_at, 4, size_up_to(w, at) - top->size_before);
        else if (top->pairs_done < rk__map_size(top->map))
            return next_pairs(top);
    }
    w->stack.used -= sizeof *top;
    return top->outer;
}

static uint8_t *put_root(writer *w, uint8_t *at) {
    run parts = {&w->root, &w->root + 1};
    for (;;) {
        while (parts.next == parts.end) {
            if (w->stack.used == 0)
                return size_up_to(w, at) <= w->max_size ? at : fail(w, at, RK_LIMIT);
            parts = go_on(w, at, parts);
        }
        rk_term term = *parts.next++;
        if (RK_UNLIKELY(!(at = reserve(w, at, 0)) || !(at = put_term(w, at, term, &parts))))
            return NULL;
    }
}

static void drop_splices(rk__encoder *encoder, size_t keep) {
    while (encoder->splices.used > keep) {
        const rk__splice *last = rk__vector_pop(&encoder->splices, sizeof *last);
        encoder->spliced_size -= last->size;
        rk__shared_release(last->shared);
    }
}

rk_status rk__encode(rk__encoder *encoder, rk_term term) {
    rk__vector *bytes = &encoder->bytes;
    if (!bytes->items && !rk__vector_grow(bytes, 2 * SLACK))
        return RK_NO_MEMORY;
    frame first[16];
    size_t splices_before = encoder->splices.used;
    writer w = {.encoder = encoder,
                .root = term,
                .start = bytes->used,
                .spliced_before = encoder->spliced_size,
                /* so that every length fits its field */
                .max_size =
                    encoder->max_size ? rk__min(encoder->max_size, UINT32_MAX) : DEFAULT_MAX_SIZE,
                .end = (uint8_t *)bytes->items + bytes->capacity,
                .stack = RK_VECTOR_IN(first)};
    const uint8_t *end = put_root(&w, start_of(&w));
    rk__vector_free(&w.stack);
    bytes->used = end ? (size_t)(end - (uint8_t *)bytes->items) : w.start;
    if (!end)
        drop_splices(encoder, splices_before);
    return w.status;
}

void rk__encoder_free(rk__encoder *encoder) {
    drop_splices(encoder, 0);
    rk__vector_free(&encoder->splices);
    rk__vector_free(&encoder->bytes);
}
