/* deframer.c: a frame that lies whole in the bytes given is delivered where it is. Any other is put
 * together in an assembly, and waits there for its blobs and for the frames before it. */
#include "pe/transport/deframer.h"

#include "memory/pool.h"

#include <string.h>

#define MOST_BYTES ((uint64_t)1 << 48) /* more than an address space, and safe to add up */

static size_t text_size(const rk__envelope *envelope) {
    return (envelope->blob_count + envelope->word_count) * sizeof(rk__word);
}

static size_t assembly_size(const rk__envelope *envelope) {
    return sizeof(rk__assembly) + envelope->blob_count * sizeof(rk__blob);
}

static bool is_possible(const rk__envelope *envelope) {
    return envelope->word_count > 0 && envelope->word_count < MOST_BYTES / sizeof(rk__word);
}

static rk__assembly *oldest(const rk__deframer *deframer) {
    rk__node *node = deframer->assemblies.first;
    return node ? RK_CONTAINER_OF(node, rk__assembly, node) : NULL;
}

static void drop(rk__deframer *deframer, rk__assembly *assembly) {
    rk__list_remove(&deframer->assemblies, &assembly->node);
    for (size_t i = 0; i < assembly->blobs_made; i++)
        rk__shared_release(assembly->blobs[i].shared);
    if (assembly->text)
        rk__pool_free(assembly->text, text_size(&assembly->envelope));
    rk__pool_free(assembly, assembly_size(&assembly->envelope));
}

void rk__deframer_clear(rk__deframer *deframer) {
    while (oldest(deframer))
        drop(deframer, oldest(deframer));
    deframer->current = NULL;
    deframer->wanted = 0;
}

void rk__deframer_fetched(rk__deframer *deframer, rk__assembly *assembly) {
    assembly->missing--;
    while ((assembly = oldest(deframer)) && assembly->missing == 0) {
        const rk__envelope *envelope = &assembly->envelope;
        deframer->deliver(deframer, envelope,
                          &(rk__frame){assembly->text + envelope->blob_count, envelope->word_count,
                                       assembly->blobs, envelope->blob_count});
        drop(deframer, assembly);
    }
}

static void expect(rk__deframer *deframer, void *place, size_t size) {
    deframer->place = place;
    deframer->wanted = size;
}

static rk_status begin_assembly(rk__deframer *deframer) {
    const rk__envelope *envelope = &deframer->envelope;
    if (!is_possible(envelope))
        return RK_INVALID;
    rk__assembly *assembly = rk__pool_alloc(assembly_size(envelope));
    if (!assembly)
        return RK_NO_MEMORY;
    *assembly = (rk__assembly){
        .envelope = *envelope, .text = rk__pool_alloc(text_size(envelope)), .missing = 1};
    rk__list_append(&deframer->assemblies, &assembly->node);
    deframer->current = assembly;
    expect(deframer, assembly->text, text_size(envelope));
    return assembly->text ? RK_OK : RK_NO_MEMORY;
}

/* The text, or a blob that followed it, is complete. */
static rk_status continue_assembly(rk__deframer *deframer) {
    rk__assembly *assembly = deframer->current;
    while (assembly->blobs_made < assembly->envelope.blob_count) {
        uint64_t size = assembly->text[assembly->blobs_made];
        if (size == 0 || size >= MOST_BYTES)
            return RK_INVALID;
        rk__shared *shared = rk__shared_bytes(size);
        if (!shared)
            return RK_NO_MEMORY;
        assembly->blobs[assembly->blobs_made++] = (rk__blob){shared, shared->data, size};
        if (!deframer->fetch) {
            expect(deframer, shared->data, size);
            return RK_OK;
        }
        assembly->missing++;
        if (!deframer->fetch(deframer, assembly, shared->data, size))
            return RK_NO_MEMORY;
    }
    deframer->current = NULL;
    rk__deframer_fetched(deframer, assembly);
    return RK_OK;
}

rk_status rk__deframer_advance(rk__deframer *deframer, size_t size) {
    expect(deframer, deframer->place + size, deframer->wanted - size);
    if (deframer->wanted > 0)
        return RK_OK;
    return deframer->current ? continue_assembly(deframer) : begin_assembly(deframer);
}

/* Returns the size of the frame at `bytes` if it could be delivered there, and else zero. */
static size_t deliver_in_place(rk__deframer *deframer, uint8_t *bytes, size_t size) {
    rk__envelope envelope;
    if (size < sizeof envelope || (uintptr_t)bytes % sizeof(rk__word) != 0 || oldest(deframer))
        return 0;
    memcpy(&envelope, bytes, sizeof envelope);
    if (!is_possible(&envelope) || envelope.blob_count > 0 ||
        text_size(&envelope) > size - sizeof envelope)
        return 0;
    deframer->deliver(deframer, &envelope,
                      &(rk__frame){.words = (rk__word *)(void *)(bytes + sizeof envelope),
                                   .word_count = envelope.word_count});
    return sizeof envelope + text_size(&envelope);
}

rk_status rk__deframer_feed(rk__deframer *deframer, uint8_t *bytes, size_t size) {
    rk_status status = RK_OK;
    for (size_t used; size > 0 && status == RK_OK; bytes += used, size -= used) {
        if (deframer->wanted == 0) {
            if ((used = deliver_in_place(deframer, bytes, size)) > 0)
                continue;
            expect(deframer, &deframer->envelope, sizeof deframer->envelope);
        }
        used = rk__min(size, deframer->wanted);
        memcpy(deframer->place, bytes, used);
        status = rk__deframer_advance(deframer, used);
    }
    return status;
}
