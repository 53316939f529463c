/* io_queue.c: I/O vectors and I/O queues. Each keeps, beside every piece, the buffer that the piece
 * lies in, so that a large binary passes from a term through a queue to a term with no copy. */
#include "binaries.h"
#include "env.h"

#include <limits.h>

/* An ErlNifIOVec's flags. */
enum {
    OWNS_BUFFERS = 1, /* and its arrays; else a piece that lies in a term has no buffer */
    OWNS_ITSELF = 2
};

/* The pieces from `first` up to `end` are queued. None is empty, and each has a reference. */
struct erts_io_queue {
    SysIOVec *pieces;
    rk__shared **buffers;
    size_t first, end, capacity;
    size_t size;
};

/* A new reference to `buffer`. If that is null, moves `piece` to a buffer of its own. */
static rk__shared *secure(SysIOVec *piece, rk__shared *buffer) {
    if (buffer) {
        rk__shared_retain(buffer);
        return buffer;
    }
    buffer = rk__nif_surely(rk__shared_bytes(piece->iov_len));
    piece->iov_base = memcpy(buffer->data, piece->iov_base, piece->iov_len);
    return buffer;
}

static void advance(SysIOVec *piece, size_t count) {
    piece->iov_base = (char *)piece->iov_base + count;
    piece->iov_len -= count;
}

/* Vectors */

/* Memory that lasts as long as the terms of `env`, or until it is freed if `env` is null. */
static void *allocate(ErlNifEnv *env, size_t size) {
    ERL_NIF_TERM unused;
    return env ? enif_make_new_binary(env, size, &unused) : rk__nif_surely(malloc(size));
}

int enif_inspect_iovec(ErlNifEnv *env, size_t max_length, ERL_NIF_TERM iovec_term,
                       ERL_NIF_TERM *tail, ErlNifIOVec **iovec) {
    size_t count = 0;
    rk_term rest = rk__term(iovec_term);
    for (; rk__is_cons(rest) && count < rk__min(max_length, INT_MAX); rest = rk__tail(rest)) {
        if (!rk__is_binary(rk__head(rest)))
            return false;
        count += rk__bytes_of(rk__head(rest)).size > 0;
    }
    if (!rk_is_list(rest))
        return false;

    ErlNifIOVec *vector = *iovec ? *iovec : allocate(env, sizeof *vector);
    bool is_small = count <= ERL_NIF_IOVEC_SIZE;
    vector->iov = is_small ? vector->small_iov : allocate(env, count * sizeof(SysIOVec));
    vector->ref_bins = is_small ? vector->small_ref_bin : allocate(env, count * sizeof(void *));
    vector->flags = env ? 0 : OWNS_BUFFERS | (*iovec ? 0 : OWNS_ITSELF);
    vector->iovcnt = 0;
    vector->size = 0;
    for (rk_term cell = rk__term(iovec_term); !rk__same(cell, rest); cell = rk__tail(cell)) {
        rk__bytes content = rk__bytes_of(rk__head(cell));
        if (content.size == 0)
            continue;
        SysIOVec piece = {.iov_base = (char *)content.bytes, .iov_len = content.size};
        rk__shared *buffer = rk__nif_buffer_of(rk__head(cell));
        vector->ref_bins[vector->iovcnt] = env ? buffer : secure(&piece, buffer);
        vector->iov[vector->iovcnt++] = piece;
        vector->size += content.size;
    }
    *tail = rest.bits;
    *iovec = vector;
    return true;
}

void enif_free_iovec(ErlNifIOVec *iov) {
    if (!(iov->flags & OWNS_BUFFERS))
        return;
    for (int i = 0; i < iov->iovcnt; i++)
        rk__shared_release(iov->ref_bins[i]);
    if (iov->iovcnt > ERL_NIF_IOVEC_SIZE) {
        free(iov->iov);
        free(iov->ref_bins);
    }
    if (iov->flags & OWNS_ITSELF)
        free(iov);
}

/* Queues */

ErlNifIOQueue *enif_ioq_create(ErlNifIOQueueOpts opts) {
    return opts == ERL_NIF_IOQ_NORMAL ? calloc(1, sizeof(ErlNifIOQueue)) : NULL;
}

void enif_ioq_destroy(ErlNifIOQueue *q) {
    enif_ioq_deq(q, q->size, NULL);
    free(q->pieces);
    free(q->buffers);
    free(q);
}

/* Moves the pieces to the start of arrays that are twice as long as they need. */
static void make_room(ErlNifIOQueue *q) {
    size_t count = q->end - q->first;
    if (q->first > 0) {
        memmove(q->pieces, q->pieces + q->first, count * sizeof *q->pieces);
        memmove(q->buffers, q->buffers + q->first, count * sizeof *q->buffers);
    }
    q->first = 0;
    q->end = count;
    q->capacity = rk__max(2 * count, ERL_NIF_IOVEC_SIZE);
    q->pieces = rk__nif_surely(realloc(q->pieces, q->capacity * sizeof *q->pieces));
    q->buffers = rk__nif_surely(realloc(q->buffers, q->capacity * sizeof *q->buffers));
}

/* Queues what is left of `piece` after `*skip` bytes, and takes the skipped ones off `*skip`. */
static void enqueue(ErlNifIOQueue *q, SysIOVec piece, rk__shared *buffer, size_t *skip) {
    size_t skipped = rk__min(*skip, piece.iov_len);
    *skip -= skipped;
    if (skipped == piece.iov_len)
        return;
    advance(&piece, skipped);
    if (q->end == q->capacity)
        make_room(q);
    q->buffers[q->end] = secure(&piece, buffer);
    q->pieces[q->end++] = piece;
    q->size += piece.iov_len;
}

int enif_ioq_enq_binary(ErlNifIOQueue *q, ErlNifBinary *bin, size_t skip) {
    if (skip > bin->size)
        return false;
    rk__shared *buffer = rk__nif_take_buffer(bin);
    enqueue(q, (SysIOVec){.iov_base = (char *)bin->data, .iov_len = bin->size}, buffer, &skip);
    if (buffer)
        rk__shared_release(buffer);
    return true;
}

int enif_ioq_enqv(ErlNifIOQueue *q, ErlNifIOVec *iov, size_t skip) {
    if (skip > iov->size)
        return false;
    for (int i = 0; i < iov->iovcnt; i++)
        enqueue(q, iov->iov[i], iov->ref_bins ? iov->ref_bins[i] : NULL, &skip);
    return true;
}

int enif_ioq_deq(ErlNifIOQueue *q, size_t count, size_t *size) {
    if (count > q->size)
        return false;
    q->size -= count;
    for (; count > 0 && count >= q->pieces[q->first].iov_len; q->first++) {
        count -= q->pieces[q->first].iov_len;
        rk__shared_release(q->buffers[q->first]);
    }
    if (count > 0)
        advance(&q->pieces[q->first], count);
    if (size)
        *size = q->size;
    return true;
}

size_t enif_ioq_size(ErlNifIOQueue *q) {
    return q->size;
}

SysIOVec *enif_ioq_peek(ErlNifIOQueue *q, int *iovlen) {
    *iovlen = (int)rk__min(q->end - q->first, INT_MAX);
    return q->size > 0 ? &q->pieces[q->first] : NULL;
}

int enif_ioq_peek_head(ErlNifEnv *env, ErlNifIOQueue *q, size_t *size, ERL_NIF_TERM *head) {
    if (q->size == 0)
        return false;
    SysIOVec piece = q->pieces[q->first];
    rk__shared_retain(q->buffers[q->first]);
    *head = rk__binary_of_shared(rk__nif_heap(env), q->buffers[q->first],
                                 (const uint8_t *)piece.iov_base, piece.iov_len)
                .bits;
    if (size)
        *size = piece.iov_len;
    return true;
}
