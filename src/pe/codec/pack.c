/* pack.c: a term's objects, each once, children first, by a walk with a stack of its own.
 *
 * An object that has been written is marked with its number, as a collection would forward it, and
 * a log puts it back afterwards. What cannot be marked, a constant or an immediate, goes in a
 * table.
 */
#include "pe/codec/pack.h"

#include "heap/block.h"
#include "pe/port/export.h"
#include "pe/routing/credits.h"
#include "pe/routing/message.h"
#include "sched/task.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/core/data.h"
#include "term/identity/origin.h"

typedef struct {
    rk__word *object;
    rk__word first;
} overwritten;

typedef struct {
    rk_term term;
    size_t next; /* the first of its fields that may not have been written */
} visit;

typedef struct {
    rk__packet *packet;
    rk_status status;
    uint64_t objects; /* how many have been written */
    size_t blob_bytes;
    rk__vector stack, log;
    rk__table numbers;  /* from what cannot be marked to its number */
    rk__table binaries; /* from the address of some bytes to where their object is in the frame */
    rk__table atoms;    /* those that the peer has yet to learn */
} packer;

static RK_COLD void *refuse(packer *p, rk_status status) {
    p->status = status;
    return NULL;
}

static RK_ALWAYS_INLINE void *push(packer *p, rk__vector *vector, size_t size) {
    void *item = rk__vector_push(vector, size);
    return RK_LIKELY(item) ? item : refuse(p, RK_NO_MEMORY);
}

static RK_ALWAYS_INLINE void *emit(packer *p, size_t words) {
    return push(p, &p->packet->words, words * sizeof(rk__word));
}

static void note(packer *p, rk__table *table, uint64_t key, uint64_t value) {
    if (!rk__table_set(table, key, value))
        refuse(p, RK_NO_MEMORY);
}

/* Fields */

static _Atomic uint64_t *known_slot(rk__peer *peer, rk_term atom) {
    return &peer->known[rk__payload(atom) % RK_KNOWN_ATOMS];
}

static RK_ALWAYS_INLINE bool knows(rk__peer *peer, rk_term atom) {
    return rk__payload(atom) < RK_PREDEFINED_ATOM_COUNT ||
           atomic_load_explicit(known_slot(peer, atom), memory_order_acquire) == atom.bits;
}

static RK_ALWAYS_INLINE void mention_atom(packer *p, rk_term atom) {
    if (!knows(p->packet->peer, atom))
        note(p, &p->atoms, atom.bits, 0);
}

/* The field for a remote pid or reference whose home is `peer`; zero if its home is elsewhere. */
static rk__word homeward_form(const rk__peer *peer, rk_term term) {
    rk__home home = rk__home_of(term);
    return home.pe == peer->pe ? home.term.bits | RK_WIRE_YOURS : 0;
}

/* The field by which the next object to be written refers to object `number`. */
static rk__word pointer_to(const packer *p, uint64_t number) {
    return (p->objects + 1 - number) << RK_WIRE_SHIFT;
}

static rk__word unmarked_form(packer *p, rk_term term) {
    rk__word homeward = rk__is_abroad(term) ? homeward_form(p->packet->peer, term) : 0;
    const rk__entry *entry = homeward ? NULL : rk__table_find(&p->numbers, term.bits);
    return entry ? pointer_to(p, entry->value) : homeward;
}

/* What stands for `term` in a field; zero if it needs an object that has not been written. */
static RK_ALWAYS_INLINE rk__word wire_form(packer *p, rk_term term) {
    if (rk__is_movable(term.bits)) {
        rk__word first = *rk__address(term);
        return rk__is_forward(first) ? pointer_to(p, first >> 8) : 0;
    }
    if (RK_UNLIKELY(!rk__is_immediate(term) || rk__is_abroad(term)))
        return unmarked_form(p, term);
    if (rk__is_atom(term))
        mention_atom(p, term);
    else if (rk__is_local_pid(term) && rk__any_pid_is_bounded())
        rk__introduce(p->packet->peer, term);
    return term.bits;
}

/* Objects */

static void write_foreign(packer *p, rk_term term) {
    rk__origin origin = rk__pid_origin(term);
    if (rk__is_atom(origin.node))
        mention_atom(p, origin.node);
    else if (rk__any_pid_is_bounded())
        rk__introduce(p->packet->peer, term);
    rk__wire_foreign *out = emit(p, RK_WORDS_OF(*out));
    if (out)
        *out = (rk__wire_foreign){rk__header(RK_WIRE_FOREIGN, RK_WORDS_OF(*out) - 1, 0),
                                  origin.node,
                                  origin.creation,
                                  origin.high,
                                  rk__pid_id(term),
                                  (uint8_t)term.bits};
}

static uint64_t add_blob(packer *p, const rk__binary_box *box) {
    rk__blob *blob = push(p, &p->packet->blobs, sizeof *blob);
    if (blob) {
        *blob = (rk__blob){box->shared, box->bytes, box->size};
        rk__shared_retain(box->shared);
        p->blob_bytes += box->size;
    }
    return p->packet->blobs.used / sizeof *blob;
}

/* Writes a binary, and returns its object's number: that of an earlier object if another handle had
 * the same bytes. */
static uint64_t write_binary(packer *p, const rk__binary_box *box) {
    const rk__vector *words = &p->packet->words;
    const rk__entry *seen = rk__table_find(&p->binaries, (uintptr_t)box->bytes);
    const rk__wire_binary *same = seen ? (const void *)((char *)words->items + seen->value) : NULL;
    if (same && same->size == box->size)
        return same->number;
    if (p->stack.used > 0)
        note(p, &p->binaries, (uintptr_t)box->bytes, words->used);

    bool is_blob = box->size >= RK_BLOB_MIN;
    size_t length = RK_WORDS_OF(rk__wire_binary) + (is_blob ? 0 : rk__words_for(box->size));
    rk__wire_binary *out = emit(p, length);
    if (!out)
        return 0;
    ((rk__word *)out)[length - 1] = 0;
    *out = (rk__wire_binary){rk__header(RK_BOX_BINARY, length - 1, 0), box->size,
                             is_blob ? add_blob(p, box) : 0, ++p->objects};
    if (!is_blob)
        memcpy(out + 1, box->bytes, box->size);
    return p->objects;
}

static void write_placeholder(packer *p, const rk__placeholder_box *box) {
    rk__inport *inport = rk__inport_in(box->shared);
    rk__wire_placeholder *out = emit(p, RK_WORDS_OF(*out));
    uint64_t *export = out ? push(p, &p->packet->exports, sizeof *export) : NULL;
    if (!export)
        return;
    rk_status status = rk__export(p->packet->peer, inport, export);
    if (status != RK_OK)
        refuse(p, status);
    *out = (rk__wire_placeholder){rk__header(RK_BOX_PLACEHOLDER, RK_WORDS_OF(*out) - 1, 0), *export,
                                  box->pe, box->id, inport->window};
}

/* The padding of a binary may hold stale memory, which must not leave this PE. */
static void copy_raw(rk__word *out, rk_term boxed) {
    size_t size = (1 + rk__field_count(boxed)) * sizeof *out;
    size_t unused = rk__kind(boxed) == RK_BOX_BYTES ? rk__aux(boxed) : 0;
    out[rk__field_count(boxed)] = 0;
    memcpy(out, rk__address(boxed), size - unused);
}

/* Writes an object that has no terms in it, and returns the object's number. */
static uint64_t write_leaf(packer *p, rk_term term) {
    if (rk__is_immediate(term)) {
        write_foreign(p, term);
    } else if (rk__kind(term) == RK_BOX_BINARY) {
        return write_binary(p, (const rk__binary_box *)rk__address(term));
    } else if (rk__kind(term) == RK_BOX_PLACEHOLDER) {
        write_placeholder(p, (const rk__placeholder_box *)rk__address(term));
    } else if (rk__header_is_handle(*rk__address(term))) {
        refuse(p, RK_UNSUPPORTED);
    } else {
        rk__word *out = emit(p, 1 + rk__field_count(term));
        if (out)
            copy_raw(out, term);
    }
    return ++p->objects;
}

static RK_ALWAYS_INLINE void mark(packer *p, rk_term term, uint64_t number) {
    if (!rk__is_movable(term.bits)) {
        note(p, &p->numbers, term.bits, number);
        return;
    }
    overwritten *entry = push(p, &p->log, sizeof *entry);
    if (RK_LIKELY(entry)) {
        *entry = (overwritten){rk__address(term), *rk__address(term)};
        *entry->object = number << 8 | RK_BOX_FORWARD;
    }
}

static RK_ALWAYS_INLINE bool is_leaf(rk_term term) {
    return rk__is_immediate(term) || (!rk__is_cons(term) && rk__header_is_raw(*rk__address(term)));
}

/* Puts an object that has not been written on the stack, or writes it now if it is a leaf. */
static RK_ALWAYS_INLINE void descend(packer *p, rk_term term) {
    if (is_leaf(term)) {
        mark(p, term, write_leaf(p, term));
        return;
    }
    visit *top = push(p, &p->stack, sizeof *top);
    if (RK_LIKELY(top))
        *top = (visit){term, !rk__is_cons(term)};
}

/* Goes on with the object on top of the stack: to its next child, or else to writing it. */
static RK_ALWAYS_INLINE void step(packer *p, visit *top) {
    rk_term term = top->term;
    const rk__word *object = rk__address(term);
    size_t length = rk__object_words(*object);
    for (size_t at = top->next; at < length; at++) {
        if (!rk__is_small(rk__term(object[at])) && !wire_form(p, rk__term(object[at]))) {
            top->next = at + 1;
            descend(p, rk__term(object[at]));
            return;
        }
    }
    p->stack.used -= sizeof *top;
    rk__word *out = emit(p, length);
    if (RK_UNLIKELY(!out))
        return;
    out[0] = object[0];
    for (size_t at = !rk__is_cons(term); at < length; at++)
        out[at] = wire_form(p, rk__term(object[at]));
    mark(p, term, ++p->objects);
}

/* Atoms are explained in a frame of their own, at once: the frame that uses them may be a batch,
 * which another frame that uses them overtakes. */
static RK_NOINLINE void send_atoms(packer *p) {
    rk__packet frame = {.peer = p->packet->peer};
    bool whole = rk__packet_begin(&frame, RK_PE_ATOMS, 0);
    for (rk__entry *atom = NULL; whole && (atom = rk__table_next(&p->atoms, atom));) {
        const rk__string *text = rk__atom_text(rk__term(atom->key));
        size_t length = 2 + rk__words_for(text->size);
        rk__word *out = rk__vector_push(&frame.words, length * sizeof *out);
        if ((whole = out != NULL)) {
            out[length - 1] = 0;
            out[0] = atom->key;
            out[1] = text->size;
            memcpy(out + 2, text->bytes, text->size);
        }
    }
    p->status = whole ? rk__packet_send(&frame) : RK_NO_MEMORY;
    rk__packet_free(&frame);
    for (rk__entry *atom = NULL; p->status == RK_OK && (atom = rk__table_next(&p->atoms, atom));)
        atomic_store_explicit(known_slot(frame.peer, rk__term(atom->key)), atom->key,
                              memory_order_release);
}

/* Writes the objects of `term`, and returns its root. */
static rk__word write_objects(packer *p, rk_term term) {
    rk__word root = wire_form(p, term);
    if (root)
        return root;
    descend(p, term);
    for (visit *top; p->status == RK_OK && (top = rk__vector_top(&p->stack, sizeof *top));)
        step(p, top);
    root = wire_form(p, term);
    for (const overwritten *entry; (entry = rk__vector_pop(&p->log, sizeof *entry));)
        *entry->object = entry->first;
    return root;
}

static void end_packer(packer *p) {
    if (p->stack.owned)
        rk__vector_free(&p->stack);
    if (p->log.owned)
        rk__vector_free(&p->log);
    if (p->numbers.entries)
        rk__table_clear(&p->numbers);
    if (p->binaries.entries)
        rk__table_clear(&p->binaries);
    if (p->atoms.entries)
        rk__table_clear(&p->atoms);
}

static RK_NOINLINE void let_go_past(rk__packet *packet, size_t blobs, size_t exports) {
    while (packet->blobs.used > blobs)
        rk__shared_release(((rk__blob *)rk__vector_pop(&packet->blobs, sizeof(rk__blob)))->shared);
    while (packet->exports.used > exports)
        rk__unexport(packet->peer, *(uint64_t *)rk__vector_pop(&packet->exports, sizeof(uint64_t)));
}

/* Takes the packet back to these sizes. */
static inline void cut_back(rk__packet *packet, size_t words, size_t blobs, size_t exports) {
    packet->words.used = words;
    if (packet->blobs.used > blobs || packet->exports.used > exports)
        let_go_past(packet, blobs, exports);
}

static bool end_term(rk__packet *packet, rk__word root, size_t weight) {
    rk__word *out = rk__vector_push(&packet->words, 2 * sizeof *out);
    if (RK_LIKELY(out)) {
        out[0] = rk__header(RK_WIRE_END, weight, 0);
        out[1] = root;
    }
    return out != NULL;
}

static RK_NOINLINE rk_status pack_any(rk__packet *packet, rk_term term, size_t *weight) {
    size_t words = packet->words.used, blobs = packet->blobs.used, exports = packet->exports.used;
    visit first_visits[16];
    overwritten first_entries[32];
    packer p = {packet, .stack = RK_VECTOR_IN(first_visits), .log = RK_VECTOR_IN(first_entries)};
    rk__word root = write_objects(&p, term);
    *weight = packet->words.used - words + p.blob_bytes;
    if (p.status == RK_OK && !end_term(packet, root, *weight))
        p.status = RK_NO_MEMORY;
    if (p.status == RK_OK && p.atoms.count > 0)
        send_atoms(&p);
    end_packer(&p);
    if (p.status != RK_OK)
        cut_back(packet, words, blobs, exports);
    return p.status;
}

/* A small term needs no marks: as in a small message, a shared part is written each time that it is
 * met. Its objects are met breadth first, and written from the end of a buffer backwards. */

enum {
    SMALL_WORDS = 64
};

typedef struct {
    rk__peer *peer;
    rk_term objects[SMALL_WORDS];
    size_t count;
} small_packer;

/* The field for `term` in the object that was met as number `from`, counting from one. Zero if it
 * takes the full packer. */
static RK_ALWAYS_INLINE rk__word small_form(small_packer *p, rk_term term, size_t from) {
    if (rk__is_small(term))
        return term.bits;
    if (rk__is_immediate(term)) {
        if (rk__is_abroad(term))
            return homeward_form(p->peer, term);
        if (rk__is_atom(term))
            return knows(p->peer, term) ? term.bits : 0;
        if (RK_UNLIKELY(rk__any_pid_is_bounded()) && rk__is_local_pid(term))
            rk__introduce(p->peer, term);
        return term.bits;
    }
    if (p->count == SMALL_WORDS)
        return 0;
    p->objects[p->count++] = term;
    return (p->count - from) << RK_WIRE_SHIFT;
}

/* Returns how many words at the end of `buffer` the term and its end take, or zero. */
static RK_ALWAYS_INLINE size_t write_small(rk__peer *peer, rk_term term,
                                           rk__word buffer[static SMALL_WORDS]) {
    small_packer p;
    p.peer = peer;
    p.count = 0;
    rk__word *out = buffer + SMALL_WORDS - 2;
    if (!(out[1] = small_form(&p, term, 0)))
        return 0;
    for (size_t met = 1; met <= p.count; met++) {
        term = p.objects[met - 1];
        const rk__word *object = rk__address(term);
        size_t length = rk__object_words(*object);
        if (length > (size_t)(out - buffer))
            return 0;
        out -= length;
        if (is_leaf(term)) {
            if (rk__header_is_handle(*object))
                return 0;
            copy_raw(out, term);
            continue;
        }
        out[0] = object[0];
        for (size_t at = !rk__is_cons(term); at < length; at++)
            if (!(out[at] = small_form(&p, rk__term(object[at]), met)))
                return 0;
    }
    return (size_t)(buffer + SMALL_WORDS - out);
}

rk_status rk__pack_small(rk__packet *packet, rk_term term, size_t *weight) {
    rk__word buffer[SMALL_WORDS];
    size_t length = write_small(packet->peer, term, buffer);
    if (RK_UNLIKELY(length == 0))
        return RK_LIMIT;
    *weight = (length - 2) * sizeof(rk__word);
    buffer[SMALL_WORDS - 2] = rk__header(RK_WIRE_END, *weight, 0);
    rk__word *out = rk__vector_push(&packet->words, length * sizeof *out);
    if (RK_UNLIKELY(!out))
        return RK_NO_MEMORY;
    /* Word by word, as they were stored: a wider load would stall on those stores. */
    const volatile rk__word *words = buffer + SMALL_WORDS - length;
    for (size_t at = 0; at < length; at++)
        out[at] = words[at];
    return RK_OK;
}

rk_status rk__pack(rk__packet *packet, rk_term term, size_t *weight) {
    rk_status status = rk__pack_small(packet, term, weight);
    return RK_LIKELY(status != RK_LIMIT) ? status : pack_any(packet, term, weight);
}

bool rk__packet_begin(rk__packet *packet, rk__pe_message message, uint64_t id) {
    rk__word *head = rk__vector_push(&packet->words, sizeof *head);
    if (head)
        *head = rk__frame_head(message, id);
    return head != NULL;
}

rk_status rk__packet_send(rk__packet *packet) {
    rk__frame frame = {packet->words.items, packet->words.used / sizeof(rk__word),
                       packet->blobs.items, packet->blobs.used / sizeof(rk__blob)};
    if (RK_TELEMETRY_ON(signal))
        RK_RECORD(signal_pe_send, rk__running_task() ? rk__running_task()->id : 0, packet->peer->pe,
                  rk__message_label(&frame), rk__frame_bytes(&frame));
    rk_status status =
        packet->peer->is_void ? RK_NOCONNECTION : rk__transport_send(packet->peer->pe, &frame);
    if (status == RK_OK)
        packet->exports.used = 0;
    if (status != RK_NO_MEMORY)
        cut_back(packet, 0, 0, 0);
    return status;
}

void rk__packet_free(rk__packet *packet) {
    cut_back(packet, 0, 0, 0);
    if (packet->words.owned)
        rk__vector_free(&packet->words);
    if (packet->blobs.owned)
        rk__vector_free(&packet->blobs);
    if (packet->exports.owned)
        rk__vector_free(&packet->exports);
}
