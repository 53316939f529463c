/* binaries.c: binaries, iolists and the external term format.
 *
 * An ErlNifBinary owns a buffer if its `ref_bin` is set. A buffer comes from malloc, so that it can
 * grow in place, and becomes a term with no copy.
 */
#include "binaries.h"

#include "env.h"
#include "term/core/foreign.h"
#include "term/core/iolist.h"
#include "term/etf/external.h"
#include "vm.h"

enum {
    SLACK = 8, /* the VM pads its buffers, so a library may write a NUL after its bytes unawares */
    COMPRESSED_TAG = 80
};

typedef struct {
    rk__shared shared;
    _Alignas(16) unsigned char bytes[];
} buffer;

static void free_buffer(rk__shared *shared) {
    free(shared);
}

static bool resize(ErlNifBinary *bin, buffer *old, size_t size) {
    buffer *fresh = size <= RK_MAX_OBJECT_BYTES ? realloc(old, sizeof *old + size + SLACK) : NULL;
    if (!fresh)
        return false;
    fresh->shared = (rk__shared){.references = 1,
                                 .destroy = free_buffer,
                                 .data = fresh->bytes,
                                 .size = size,
                                 .weight = sizeof *fresh + size,
                                 .is_inert = true};
    bin->size = size;
    bin->data = fresh->bytes;
    bin->ref_bin = fresh;
    return true;
}

int enif_alloc_binary(size_t size, ErlNifBinary *bin) {
    return resize(bin, NULL, size);
}

int enif_realloc_binary(ErlNifBinary *bin, size_t size) {
    ErlNifBinary old = *bin;
    if (!resize(bin, old.ref_bin, size))
        return false;
    if (!old.ref_bin && old.size > 0)
        memcpy(bin->data, old.data, rk__min(old.size, size));
    return true;
}

rk__shared *rk__nif_take_buffer(ErlNifBinary *bin) {
    rk__shared *shared = bin->ref_bin;
    bin->ref_bin = NULL;
    return shared;
}

void enif_release_binary(ErlNifBinary *bin) {
    free(rk__nif_take_buffer(bin));
}

/* The library may still read the buffer, so the heap holds it even if the term is a copy. */
ERL_NIF_TERM enif_make_binary(ErlNifEnv *env, ErlNifBinary *bin) {
    rk_proc *heap = rk__nif_heap(env);
    rk__shared *shared = rk__nif_take_buffer(bin);
    if (shared && bin->size > RK_INLINE_BINARY_MAX)
        return rk__binary_of_shared(heap, shared, bin->data, bin->size).bits;
    size_t weight = 0;
    if (shared && !rk__heap_hold(heap, shared, &weight))
        rk__nif_fatal("out of memory");
    return rk_binary(heap, bin->data, bin->size).bits;
}

unsigned char *enif_make_new_binary(ErlNifEnv *env, size_t size, ERL_NIF_TERM *termp) {
    ErlNifBinary bin;
    if (size <= RK_INLINE_BINARY_MAX) {
        *termp = rk__binary_new(rk__nif_heap(env), size, &bin.data).bits;
        return bin.data;
    }
    if (!enif_alloc_binary(size, &bin))
        rk__nif_fatal("no memory for a binary of %zu bytes", size);
    *termp = enif_make_binary(env, &bin);
    return bin.data;
}

ERL_NIF_TERM enif_make_sub_binary(ErlNifEnv *env, ERL_NIF_TERM bin_term, size_t pos, size_t size) {
    if (!rk_is_bit_string(rk__term(bin_term)))
        return enif_make_badarg(env);
    rk_term binary = rk__padded(rk__term(bin_term));
    rk__bytes whole = rk__bytes_of(binary);
    if (pos > whole.size || size > whole.size - pos)
        return enif_make_badarg(env);
    if (size <= RK_INLINE_BINARY_MAX)
        return rk_binary(rk__nif_heap(env), whole.bytes + pos, size).bits;
    rk__shared *shared = rk__nif_buffer_of(binary);
    rk__shared_retain(shared);
    return rk__binary_of_shared(rk__nif_heap(env), shared, whole.bytes + pos, size).bits;
}

int enif_inspect_binary(ErlNifEnv *env, ERL_NIF_TERM bin_term, ErlNifBinary *bin) {
    if (!rk__is_binary(rk__term(bin_term)))
        return false;
    rk__bytes content = rk__bytes_of(rk__term(bin_term));
    bin->size = content.size;
    bin->data = (unsigned char *)content.bytes;
    bin->ref_bin = NULL;
    return true;
}

/* Stores the size of an iolist, and its bytes too unless `bytes` is null. False if it is none. */
static bool gather(rk_term iolist, size_t *size, unsigned char *bytes) {
    rk__iolist_walk walk;
    rk__iolist_begin(&walk, iolist);
    rk__bytes piece;
    rk_status status;
    for (*size = 0; (status = rk__iolist_next(&walk, &piece)) == RK_OK; *size += piece.size)
        if (bytes)
            memcpy(bytes + *size, piece.bytes, piece.size);
    rk__iolist_end(&walk);
    if (status == RK_NO_MEMORY)
        rk__nif_fatal("out of memory");
    return status == RK_CLOSED;
}

int enif_inspect_iolist_as_binary(ErlNifEnv *env, ERL_NIF_TERM term, ErlNifBinary *bin) {
    if (enif_inspect_binary(env, term, bin))
        return true;
    rk_term iolist = rk__term(term);
    size_t size;
    if (!rk_is_list(iolist) || !gather(iolist, &size, NULL))
        return false;
    ERL_NIF_TERM flat;
    gather(iolist, &size, enif_make_new_binary(env, size, &flat));
    return enif_inspect_binary(env, flat, bin);
}

/* The external term format */

int enif_term_to_binary(ErlNifEnv *env, ERL_NIF_TERM term, ErlNifBinary *bin) {
    rk__encoder encoder = {.max_size = UINT32_MAX};
    bool made = rk__encode(&encoder, rk__term(term)) == RK_OK &&
                enif_alloc_binary(1 + encoder.bytes.used, bin);
    if (made) {
        bin->data[0] = RK_EXTERNAL_VERSION;
        memcpy(bin->data + 1, encoder.bytes.items, encoder.bytes.used);
    }
    rk__encoder_free(&encoder);
    return made;
}

static size_t decode_in_vm(ErlNifEnv *env, const unsigned char *data, size_t size, bool is_safe,
                           rk_term *term) {
    rk_proc *heap = rk__nif_heap(env);
    rk_term options = is_safe ? rk_make(heap, "[used, safe]") : rk_make(heap, "[used]");
    rk_term args = rk_make(heap, "[%, %]", RK_AS_BYTES(data, size), options);
    size_t used = 0;
    (void)rk_match(heap, rk__nif_ask(env, rk__nif_vm(), "binary_to_term", args), "{%, %}", term,
                   &used);
    return used;
}

/* Only the VM knows which atoms are safe. It also inflates, so that this program needs no zlib. */
size_t enif_binary_to_term(ErlNifEnv *env, const unsigned char *data, size_t sz, ERL_NIF_TERM *term,
                           unsigned int opts) {
    bool is_safe = opts == ERL_NIF_BIN2TERM_SAFE;
    if ((opts && !is_safe) || sz < 2 || data[0] != RK_EXTERNAL_VERSION)
        return 0;
    size_t new_names = is_safe ? 0 : SIZE_MAX, used = 0;
    rk__decoder decoder = {
        .bytes = data, .size = sz, .at = 1, .new_atoms = new_names, .new_origins = new_names};
    rk_term decoded = RK_NONE;
    rk_status status = rk__decode(rk__nif_heap(env), &decoder, &decoded);
    if (status == RK_OK) {
        used = decoder.at;
        rk__nif_each_resource(decoded, rk__nif_env_own, env);
    } else if (data[1] == COMPRESSED_TAG || (is_safe && status == RK_LIMIT)) {
        used = decode_in_vm(env, data, sz, is_safe, &decoded);
    }
    if (used > 0)
        *term = decoded.bits;
    return used;
}
