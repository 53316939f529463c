/* decode_leaf.c: reads every term that has no parts, in each of its forms, old and new. */
#include "rookery/binary.h"
#include "rookery/foreign.h"
#include "term/core/atom.h"
#include "term/etf/decode.h"
#include "term/identity/external_id.h"
#include "term/identity/home.h"
#include "term/text/number_text.h"
#include "term/text/spelling.h"
#include "util/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define FLOAT_TEXT_SIZE 31
#define OLD_CREATION_MAX 3
#define OLD_REF_PIECE_MAX (((uint32_t)1 << 18) - 1)

rk_term rk__read_failure(rk__reader *in, rk_status status, const char *format, ...) {
    if (in->status != RK_OK)
        return RK_NIL;
    rk__coding_error *error = &in->decoder->error;
    in->status = status;
    error->offset = (size_t)(in->tag - in->decoder->bytes);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->cause, sizeof error->cause, format, arguments);
    va_end(arguments);
    return RK_NIL;
}

static unsigned read_tag(rk__reader *in) {
    return (unsigned)rk__read_number(in, 1);
}

/* Bytes that follow their count, which takes `width` bytes. */
static rk__bytes read_counted(rk__reader *in, size_t width) {
    size_t size = rk__read_number(in, width);
    return (rk__bytes){rk__read_bytes(in, size), size};
}

static rk_term unexpected(rk__reader *in, const char *expected, unsigned tag) {
    return rk__read_failure(in, RK_INVALID, "expected %s, found tag %u", expected, tag);
}

/* Atoms */

static rk_term intern(rk__reader *in, rk__bytes name) {
    if (!name.bytes)
        return RK_NIL;
    const char *text = (const char *)name.bytes;
    rk_term atom = rk_existing_atom(text, name.size);
    if (!rk__is_none(atom))
        return atom;
    rk_status status = rk__check_atom_name(text, name.size);
    if (status != RK_OK)
        return rk__read_failure(in, RK_INVALID, "an atom %s",
                                status == RK_LIMIT ? "has over 255 characters" : "is not UTF-8");
    if (in->decoder->new_atoms == 0)
        return rk__read_failure(in, RK_LIMIT, "no more new atoms are allowed");
    status = rk__atoms_are_scarce() ? RK_LIMIT : rk_try_atom(text, name.size, &atom);
    if (status != RK_OK)
        return rk__read_failure(in, status, "the atom table is nearly full (see max_atoms)");
    in->decoder->new_atoms--;
    return atom;
}

static rk_term intern_latin1(rk__reader *in, rk__bytes name) {
    uint8_t text[2 * (RK_ATOM_MAX_CHARACTERS + 1)]; /* one more is enough to be refused */
    size_t size = 0;
    if (!name.bytes)
        return RK_NIL;
    for (size_t i = 0; i < name.size && i <= RK_ATOM_MAX_CHARACTERS; i++)
        size += rk__utf8_encode(name.bytes[i], text + size);
    return intern(in, (rk__bytes){text, size});
}

/* RK_NONE if `tag` is not that of an atom. */
static rk_term atom_after(rk__reader *in, unsigned tag) {
    switch (tag) {
    case RK_EXT_SMALL_ATOM_UTF8:
        return intern(in, read_counted(in, 1));
    case RK_EXT_ATOM_UTF8:
        return intern(in, read_counted(in, 2));
    case RK_EXT_SMALL_ATOM:
        return intern_latin1(in, read_counted(in, 1));
    case RK_EXT_ATOM:
        return intern_latin1(in, read_counted(in, 2));
    default:
        return RK_NONE;
    }
}

rk_term rk__read_atom(rk__reader *in) {
    unsigned tag = read_tag(in);
    rk_term atom = atom_after(in, tag);
    return rk__is_none(atom) ? unexpected(in, "an atom", tag) : atom;
}

/* Numbers */

static rk_term integer_after(rk__reader *in, unsigned tag) {
    if (tag == RK_EXT_SMALL_INTEGER)
        return rk__small((int64_t)rk__read_number(in, 1));
    if (tag == RK_EXT_INTEGER)
        return rk__small((int32_t)rk__read_number(in, 4));
    return unexpected(in, "an integer", tag);
}

static rk_term read_big(rk__reader *in, size_t width) {
    size_t size = rk__read_number(in, width);
    bool negative = rk__read_number(in, 1) != 0;
    const uint8_t *digits = rk__read_bytes(in, size);
    if (!digits)
        return RK_NIL;
    while (size > 0 && digits[size - 1] == 0)
        size--;
    uint64_t low = 0;
    memcpy(&low, digits, rk__min(size, sizeof low));
    if (size <= sizeof low && low <= (uint64_t)RK_SMALL_MAX + negative)
        return rk__small(negative ? -(int64_t)low : (int64_t)low);
    size_t count = (size + sizeof low - 1) / sizeof low;
    rk__word *big = rk__alloc_boxed(in->self, RK_BOX_BIG, count, negative);
    big[count] = 0;
    memcpy(big + 1, digits, size);
    return rk__boxed_at(big);
}

static rk_term finite_float(rk__reader *in, uint64_t bits) {
    if (!rk__is_finite(bits))
        return rk__read_failure(in, RK_INVALID, "a float is not finite");
    return rk__object(in->self, RK_BOX_FLOAT, 0, 1, &(rk_term){bits});
}

/* Copies the digits at `*from`, and returns their count. */
static size_t copy_digits(const char **from, char **to) {
    size_t count = 0;
    for (; rk__is_digit((uint8_t)(*from)[0]); count++)
        *(*to)++ = *(*from)++;
    return count;
}

/* Text such as "-1.5e+00". The point is a comma if the writer's locale had one. */
static rk_term read_float_text(rk__reader *in) {
    const uint8_t *bytes = rk__read_bytes(in, FLOAT_TEXT_SIZE);
    if (!bytes)
        return RK_NIL;
    char text[FLOAT_TEXT_SIZE + 1] = {0};
    char digits[2 * FLOAT_TEXT_SIZE];
    const char *from = memcpy(text, bytes, FLOAT_TEXT_SIZE);
    char *to = digits;
    if (*from == '-' || *from == '+')
        *to++ = *from++;
    size_t decimals = 0;
    if (copy_digits(&from, &to) > 0 && (*from == '.' || *from == ',')) {
        from++;
        decimals = copy_digits(&from, &to);
    }
    long exponent = 0;
    if ((*from == 'e' || *from == 'E') && from[1] > ' ') {
        char *end;
        exponent = strtol(from + 1, &end, 10);
        from = end == from + 1 || exponent != (int)exponent ? from : end;
    }
    if (decimals == 0 || *from != '\0')
        return rk__read_failure(in, RK_INVALID, "the text of a float is malformed");
    (void)snprintf(to, FLOAT_TEXT_SIZE, "e%ld", exponent - (long)decimals);
    double value = rk__float_of_digits(digits);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return finite_float(in, bits);
}

/* Binaries */

/* A slice keeps the whole input in memory, so a binary that is a small part of the input is copied.
 */
static rk_term binary_of(rk__reader *in, rk__bytes data) {
    rk__shared *owner = in->decoder->owner;
    if (!data.bytes)
        return RK_NIL;
    if (!owner || data.size < owner->size / 4)
        return rk_binary(in->self, data.bytes, data.size);
    rk__shared_retain(owner);
    return rk__binary_of_shared(in->self, owner, data.bytes, data.size);
}

static rk_term read_bit_string(rk__reader *in) {
    size_t size = rk__read_number(in, 4);
    size_t in_last = rk__read_number(in, 1);
    const uint8_t *bytes = rk__read_bytes(in, size);
    if (!bytes || in_last > 8 || (in_last == 0) != (size == 0))
        return rk__read_failure(in, RK_INVALID, "a bit string has %zu bits in its last byte",
                                in_last);
    return rk_bit_string(in->self, bytes, size == 0 ? 0 : (size - 1) * 8 + in_last);
}

/* Pids, ports and references */

static uint32_t read_creation(rk__reader *in, bool is_old) {
    uint32_t creation = (uint32_t)rk__read_number(in, is_old ? 1 : 4);
    if (is_old && creation > OLD_CREATION_MAX)
        rk__read_failure(in, RK_INVALID, "an old creation has more than two bits");
    return creation;
}

static void read_pieces(rk__reader *in, rk__external_id *external_id, size_t count) {
    external_id->count = count;
    for (size_t i = 0; i < count; i++)
        external_id->pieces[i] = (uint32_t)rk__read_number(in, 4);
}

static rk_term remote_pid(rk__reader *in, const rk__external_id *external_id) {
    rk__origin origin = {external_id->home.node, external_id->home.creation,
                         external_id->pieces[1]};
    if (origin.creation == RK_PE_CREATION && rk__node_pe(origin.node) >= 0)
        return rk__read_failure(in, RK_INVALID, "a pid bears the private name of a PE");
    rk_term pid;
    if (rk__known_remote_pid(origin, external_id->pieces[0], &pid))
        return pid;
    if (in->decoder->new_origins == 0)
        return rk__read_failure(in, RK_LIMIT, "no more new origins of pids are allowed");
    rk_status status = rk__remote_pid(origin, external_id->pieces[0], &pid);
    if (status != RK_OK)
        return rk__read_failure(in, status, "the table of the origins of pids is full");
    in->decoder->new_origins--;
    return pid;
}

static rk_term pid_after(rk__reader *in, unsigned tag) {
    if (tag != RK_EXT_PID && tag != RK_EXT_NEW_PID)
        return unexpected(in, "a pid", tag);
    rk__external_id external_id = {.home.node = rk__read_atom(in)};
    read_pieces(in, &external_id, 2);
    external_id.home.creation = read_creation(in, tag == RK_EXT_PID);
    if (in->status != RK_OK)
        return RK_NIL;
    rk_term local = rk__returning_pid(&external_id);
    return rk__is_none(local) ? remote_pid(in, &external_id) : local;
}

static rk_term port_after(rk__reader *in, unsigned tag) {
    rk_term node = rk__read_atom(in);
    uint64_t number = rk__read_number(in, tag == RK_EXT_V4_PORT ? 8 : 4);
    rk_term fields[] = {node, rk__small(read_creation(in, tag == RK_EXT_PORT)),
                        rk__small((int64_t)(number >> 32)), rk__small((uint32_t)number)};
    return rk__object(in->self, RK_BOX_PORT, 0, RK_PORT_FIELDS, fields);
}

static rk_term ref_after(rk__reader *in, unsigned tag) {
    bool is_oldest = tag == RK_EXT_REFERENCE;
    bool is_old = tag != RK_EXT_NEWER_REFERENCE;
    size_t count = is_oldest ? 1 : rk__read_number(in, 2);
    if (count == 0 || count > RK_REF_MAX_PIECES)
        return rk__read_failure(in, RK_INVALID, "a reference has %zu words", count);
    rk__external_id external_id = {.home.node = rk__read_atom(in)};
    if (is_oldest)
        read_pieces(in, &external_id, count);
    external_id.home.creation = read_creation(in, is_old);
    if (!is_oldest)
        read_pieces(in, &external_id, count);
    if (is_old && external_id.pieces[0] > OLD_REF_PIECE_MAX)
        rk__read_failure(in, RK_INVALID, "an old reference starts with more than 18 bits");
    return in->status == RK_OK ? rk__arriving_ref(in->self, &external_id) : RK_NIL;
}

/* Funs */

static rk_term read_export(rk__reader *in) {
    rk_term module = rk__read_atom(in);
    rk_term name = rk__read_atom(in);
    int64_t arity = rk__small_value(integer_after(in, read_tag(in)));
    if (in->status != RK_OK || arity < 0 || arity > UINT8_MAX)
        return rk__read_failure(in, RK_INVALID, "a fun's arity is not from 0 to 255");
    return rk_fun(in->self, module, name, (unsigned)arity);
}

size_t rk__read_closure(rk__reader *in, rk_term fields[static RK_CLOSURE_FIELDS]) {
    (void)rk__read_number(in, 4); /* its size, which Erlang ignores too */
    fields[RK_CLOSURE_ARITY] = rk__small((int64_t)rk__read_number(in, 1));
    const uint8_t *digest = rk__read_bytes(in, RK_FUN_DIGEST_SIZE);
    fields[RK_CLOSURE_DIGEST] = digest ? rk_binary(in->self, digest, RK_FUN_DIGEST_SIZE) : RK_NIL;
    fields[RK_CLOSURE_INDEX] = rk__small((int64_t)rk__read_number(in, 4));
    size_t count = rk__read_number(in, 4);
    fields[RK_FUN_MODULE] = rk__read_atom(in);
    fields[RK_CLOSURE_OLD_INDEX] = integer_after(in, read_tag(in));
    fields[RK_CLOSURE_OLD_UNIQ] = integer_after(in, read_tag(in));
    fields[RK_CLOSURE_CREATOR] = pid_after(in, read_tag(in));
    return count;
}

rk_term rk__read_leaf(rk__reader *in) {
    unsigned tag = read_tag(in);
    switch (tag) {
    case RK_EXT_SMALL_INTEGER:
    case RK_EXT_INTEGER:
        return integer_after(in, tag);
    case RK_EXT_SMALL_BIG:
        return read_big(in, 1);
    case RK_EXT_LARGE_BIG:
        return read_big(in, 4);
    case RK_EXT_NEW_FLOAT:
        return finite_float(in, rk__read_number(in, 8));
    case RK_EXT_FLOAT:
        return read_float_text(in);
    case RK_EXT_NIL:
        return RK_NIL;
    case RK_EXT_BINARY:
        return binary_of(in, read_counted(in, 4));
    case RK_EXT_BIT_BINARY:
        return read_bit_string(in);
    case RK_EXT_PID:
    case RK_EXT_NEW_PID:
        return pid_after(in, tag);
    case RK_EXT_PORT:
    case RK_EXT_NEW_PORT:
    case RK_EXT_V4_PORT:
        return port_after(in, tag);
    case RK_EXT_REFERENCE:
    case RK_EXT_NEW_REFERENCE:
    case RK_EXT_NEWER_REFERENCE:
        return ref_after(in, tag);
    case RK_EXT_EXPORT:
        return read_export(in);
    case RK_EXT_LOCAL:
        return rk__read_failure(in, RK_INVALID,
                                "only the node that wrote a `local` encoding can read it");
    default: {
        rk_term atom = atom_after(in, tag);
        return rk__is_none(atom) ? unexpected(in, "a term", tag) : atom;
    }
    }
}
