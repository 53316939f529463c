/* terms.c: the operations that only read and build terms. */
#include "probe.h"

#include <errno.h>
#include <math.h>

char *erl_errno_id(int error);

#define NO ATOM("no")

static ErlNifBinary bytes_of(ErlNifEnv *env, term binary) {
    ErlNifBinary bytes = {0};
    enif_inspect_binary(env, binary, &bytes);
    return bytes;
}

OPERATION(describe) {
    int small;
    unsigned natural, length;
    long large;
    unsigned long huge;
    double real;
    size_t size;
    term reversed;
    ErlNifBinary flat;
    ErlNifPid pid;
    ErlNifPort port;
    term t = argument;
    return LIST(NUMBER(enif_term_type(env, t)), NUMBER(!enif_is_atom(env, t)),
                NUMBER(!enif_is_binary(env, t)), NUMBER(!enif_is_empty_list(env, t)),
                NUMBER(!enif_is_fun(env, t)), NUMBER(!enif_is_list(env, t)),
                NUMBER(!enif_is_map(env, t)), NUMBER(!enif_is_number(env, t)),
                NUMBER(!enif_is_pid(env, t)), NUMBER(!enif_is_port(env, t)),
                NUMBER(!enif_is_ref(env, t)), NUMBER(!enif_is_tuple(env, t)),
                NUMBER(!enif_is_exception(env, t)), NUMBER(!enif_get_local_port(env, t, &port)),
                enif_get_int(env, t, &small) ? enif_make_int(env, small) : NO,
                enif_get_uint(env, t, &natural) ? enif_make_uint(env, natural) : NO,
                enif_get_long(env, t, &large) ? enif_make_long(env, large) : NO,
                enif_get_ulong(env, t, &huge) ? enif_make_ulong(env, huge) : NO,
                enif_get_double(env, t, &real) ? enif_make_double(env, real) : NO,
                enif_get_list_length(env, t, &length) ? NUMBER(length) : NO,
                enif_get_atom_length(env, t, &length, ERL_NIF_LATIN1) ? NUMBER(length) : NO,
                enif_get_map_size(env, t, &size) ? NUMBER(size) : NO,
                enif_make_reverse_list(env, t, &reversed) ? reversed : NO,
                enif_inspect_iolist_as_binary(env, t, &flat) ? enif_make_binary(env, &flat) : NO,
                enif_get_local_pid(env, t, &pid) ? enif_make_pid(env, &pid) : NO);
}

OPERATION(rebuild) {
    int arity;
    term head, tail;
    ErlNifMapIterator pairs;
    ErlNifBinary bytes;
    if (enif_get_list_cell(env, argument, &head, &tail))
        return enif_make_list_cell(env, rebuild(env, head, NULL), rebuild(env, tail, NULL));
    if (enif_get_tuple(env, argument, &arity, &in)) {
        term *items = enif_alloc((size_t)arity * sizeof *items);
        for (int i = 0; i < arity; i++)
            items[i] = rebuild(env, in[i], NULL);
        term tuple = enif_make_tuple_from_array(env, items, (unsigned)arity);
        enif_free(items);
        return tuple;
    }
    if (enif_map_iterator_create(env, argument, &pairs, ERL_NIF_MAP_ITERATOR_LAST)) {
        term map = enif_make_new_map(env);
        for (; enif_map_iterator_get_pair(env, &pairs, &head, &tail);
             enif_map_iterator_prev(env, &pairs))
            enif_make_map_put(env, map, rebuild(env, head, NULL), rebuild(env, tail, NULL), &map);
        enif_map_iterator_destroy(env, &pairs);
        return map;
    }
    if (enif_inspect_binary(env, argument, &bytes) && enif_realloc_binary(&bytes, bytes.size))
        return enif_make_binary(env, &bytes);
    ErlNifEnv *other = enif_alloc_env();
    term copy = enif_make_copy(env, enif_make_copy(other, argument));
    enif_free_env(other);
    return copy;
}

OPERATION(compare) {
    int order = enif_compare(in[0], in[1]);
    return PAIR(NUMBER((order > 0) - (order < 0)), NUMBER(!enif_is_identical(in[0], in[1])));
}

OPERATION(phash2) {
    return enif_make_uint64(env, enif_hash(ERL_NIF_PHASH2, argument, 0));
}

OPERATION(internal_hash) {
    return enif_make_uint64(
        env, enif_hash(ERL_NIF_INTERNAL_HASH, in[0], (unsigned long)number_of(env, in[1])));
}

/* Atoms and strings. The last element of the argument is the encoding. */

#define ENCODING(index) ((ErlNifCharEncoding)number_of(env, in[index]))

static term written(ErlNifEnv *env, int result, const char *text) {
    return PAIR(NUMBER(result), binary_of(env, text, result ? (size_t)abs(result) : 0));
}

OPERATION(get_string) {
    char text[64] = "";
    return written(
        env, enif_get_string(env, in[0], text, (unsigned)number_of(env, in[1]), ENCODING(2)), text);
}

OPERATION(get_atom) {
    char text[64] = "";
    return written(
        env, enif_get_atom(env, in[0], text, (unsigned)number_of(env, in[1]), ENCODING(2)), text);
}

OPERATION(make_string) {
    ErlNifBinary text = bytes_of(env, in[0]);
    return enif_make_string_len(env, (char *)text.data, text.size, ENCODING(1));
}

OPERATION(make_atom) {
    ErlNifBinary text = bytes_of(env, argument);
    return enif_make_atom_len(env, (char *)text.data, text.size);
}

OPERATION(existing_atom) {
    ErlNifBinary text = bytes_of(env, in[0]);
    term atom;
    return enif_make_existing_atom_len(env, (char *)text.data, text.size, &atom, ENCODING(1))
               ? atom
               : NUMBER(0);
}

/* What came after OTP 25. */
OPERATION(newer) {
    term atom = NO, length = NO;
#if ERL_NIF_MINOR_VERSION >= 17
    ErlNifBinary text = bytes_of(env, in[0]);
    unsigned size;
    if (!enif_make_new_atom_len(env, (char *)text.data, text.size, &atom, ENCODING(1)))
        atom = NO;
    if (enif_get_string_length(env, in[0], &size, ENCODING(1)))
        length = NUMBER(size);
#endif
    return PAIR(atom, length);
}

/* Maps */

OPERATION(change_map) {
    term got, put, updated, removed;
    return enif_make_list4(
        env, enif_get_map_value(env, in[0], in[1], &got) ? got : NO,
        enif_make_map_put(env, in[0], in[1], ATOM("put"), &put) ? put : NO,
        enif_make_map_update(env, in[0], in[1], ATOM("updated"), &updated) ? updated : NO,
        enif_make_map_remove(env, in[0], in[1], &removed) ? removed : NO);
}

OPERATION(map_of_keys) {
    int count;
    term map;
    enif_get_tuple(env, argument, &count, &in);
    return enif_make_map_from_arrays(env, (term *)in, (term *)in, (size_t)count, &map) ? map : NO;
}

/* {Map, Entry, Moves}, where a move is the byte `>` or `<`. */
OPERATION(iterate) {
    ErlNifMapIterator at;
    enif_map_iterator_create(env, in[0], &at, (ErlNifMapIteratorEntry)number_of(env, in[1]));
    ErlNifBinary moves = bytes_of(env, in[2]);
    term seen = enif_make_list(env, 0);
    for (size_t i = 0; i < moves.size; i++) {
        term key = NO, value = NO;
        enif_map_iterator_get_pair(env, &at, &key, &value);
        term ends = PAIR(NUMBER(!enif_map_iterator_is_head(env, &at)),
                         NUMBER(!enif_map_iterator_is_tail(env, &at)));
        int moved = moves.data[i] == '>' ? enif_map_iterator_next(env, &at)
                                         : enif_map_iterator_prev(env, &at);
        seen =
            enif_make_list_cell(env, enif_make_tuple4(env, key, value, ends, NUMBER(!moved)), seen);
    }
    enif_map_iterator_destroy(env, &at);
    return seen;
}

/* Binaries */

OPERATION(sub_binary) {
    return enif_make_sub_binary(env, in[0], (size_t)number_of(env, in[1]),
                                (size_t)number_of(env, in[2]));
}

/* Grows a buffer byte by byte, and reads it again once it is a term. */
OPERATION(grow_binary) {
    ErlNifBinary buffer, unused;
    enif_alloc_binary(0, &buffer);
    enif_alloc_binary(100, &unused);
    enif_release_binary(&unused);
    for (long i = 0; i < number_of(env, argument); i++) {
        enif_realloc_binary(&buffer, buffer.size + 1);
        buffer.data[i] = (unsigned char)i;
    }
    term binary = enif_make_binary(env, &buffer);
    return PAIR(binary, binary_of(env, buffer.data, buffer.size));
}

OPERATION(to_binary) {
    ErlNifBinary bytes;
    return enif_term_to_binary(env, argument, &bytes) ? enif_make_binary(env, &bytes) : NO;
}

OPERATION(to_term) {
    ErlNifBinary bytes = bytes_of(env, in[0]);
    term decoded = NO;
    size_t used =
        enif_binary_to_term(env, bytes.data, bytes.size, &decoded, (unsigned)number_of(env, in[1]));
    return PAIR(NUMBER(used), used ? decoded : NO);
}

static term content_of(ErlNifEnv *env, ErlNifIOQueue *queue) {
    int count;
    SysIOVec *pieces = enif_ioq_peek(queue, &count);
    term content;
    unsigned char *out = enif_make_new_binary(env, enif_ioq_size(queue), &content);
    for (int i = 0; i < count; out += pieces[i++].iov_len)
        memcpy(out, pieces[i].iov_base, pieces[i].iov_len);
    return content;
}

static bool enqueue_vector(ErlNifEnv *env, ErlNifIOQueue *queue, term how, term list, size_t skip) {
    ErlNifIOVec local, *vector = how == ATOM("local") ? &local : NULL;
    bool is_owned = how == ATOM("owned");
    term tail;
    if (!enif_inspect_iovec(is_owned ? NULL : env, 1000, list, &tail, &vector))
        return false;
    bool is_queued = enif_ioq_enqv(queue, vector, skip);
    if (is_owned)
        enif_free_iovec(vector);
    return is_queued;
}

/* Applies {How, Data, Count} to one queue that outlasts the call, and returns what is in it. */
OPERATION(queue) {
    static ErlNifIOQueue *lasting;
    lasting = lasting ? lasting : enif_ioq_create(ERL_NIF_IOQ_NORMAL);
    size_t count = (size_t)number_of(env, in[2]), size = 0;
    ErlNifBinary bytes = bytes_of(env, in[1]);
    bool is_done = true;
    if (in[0] == ATOM("destroy")) {
        enif_ioq_destroy(lasting);
        lasting = enif_ioq_create(ERL_NIF_IOQ_NORMAL);
    } else if (in[0] == ATOM("take")) {
        is_done = enif_ioq_deq(lasting, count, &size);
    } else if (in[0] == ATOM("buffer")) {
        is_done =
            enif_realloc_binary(&bytes, bytes.size) && enif_ioq_enq_binary(lasting, &bytes, count);
    } else {
        is_done = enqueue_vector(env, lasting, in[0], in[1], count);
    }
    term content = content_of(env, lasting), head;
    size_t head_size;
    bool starts_with_head =
        enif_ioq_peek_head(env, lasting, &head_size, &head) &&
        enif_is_identical(head, enif_make_sub_binary(env, content, 0, head_size));
    return enif_make_tuple4(env, NUMBER(is_done), NUMBER(size), content, NUMBER(starts_with_head));
}

/* Exceptions and steps */

OPERATION(raise_error) {
    return enif_raise_exception(env, argument);
}

/* The exception stands, though the function goes on and returns something else. */
OPERATION(raise_and_return) {
    term failure = enif_make_double(env, NAN), reason;
    if (!enif_is_exception(env, failure) || !enif_has_pending_exception(env, &reason))
        return NO;
    enif_raise_exception(env, PAIR(reason, argument));
    return enif_make_list1(env, PAIR(ATOM("ok"), failure));
}

/* Takes Left, a size of garbage, and a list. Each step adds its kind of thread to the list. */
static term step(ErlNifEnv *env, int argc, const term argv[]) {
    long left = number_of(env, argv[0]);
    term garbage,
        seen = enif_make_list_cell(env, PAIR(argv[0], NUMBER(enif_thread_type())), argv[2]);
    size_t size = (size_t)number_of(env, argv[1]);
    memset(enif_make_new_binary(env, size, &garbage), 1, size);
    if (left <= 0)
        return left == 0 ? seen : enif_raise_exception(env, seen);
    term next[] = {NUMBER(left == 1 && size == 1 ? -1 : left - 1), argv[1], seen};
    return enif_schedule_nif(env, "step", left > 6 ? 0 : (int)(left % 3), step, 3, next);
}

OPERATION(steps) {
    return step(env, 3, (term[]){in[0], in[1], enif_make_list(env, 0)});
}

OPERATION(use_slice) {
    int hints = 1;
    while (!enif_consume_timeslice(env, 10))
        hints++;
    return NUMBER(hints);
}

/* The system */

OPERATION(print) {
    char text[256];
    int length = enif_snprintf(text, (size_t)number_of(env, in[1]),
                               "%T|%5d|%-4s|%.2f|%lu|%02x|%c|%%|%b64d|%*d", in[0], -42, "ab", 2.5,
                               1UL << 40, 10U, 'z', -(1L << 40), 3, 7);
    return PAIR(NUMBER(length), enif_make_string(env, text, ERL_NIF_LATIN1));
}

OPERATION(convert_time) {
    return NUMBER(enif_convert_time_unit(number_of(env, in[0]),
                                         (ErlNifTimeUnit)number_of(env, in[1]),
                                         (ErlNifTimeUnit)number_of(env, in[2])));
}

OPERATION(clocks) {
    return LIST(NUMBER(enif_monotonic_time(ERL_NIF_USEC) + enif_time_offset(ERL_NIF_USEC)),
                enif_now_time(env), enif_cpu_time(env), enif_make_ref(env),
                enif_make_unique_integer(env, ERL_NIF_UNIQUE_POSITIVE | ERL_NIF_UNIQUE_MONOTONIC));
}

OPERATION(system_facts) {
    char value[4096];
    size_t room = sizeof value, none = 1;
    ErlNifSysInfo info;
    enif_system_info(&info, sizeof info);
    return LIST(enif_getenv("HOME", value, &room) == 0 ? binary_of(env, value, room) : NO,
                NUMBER(enif_getenv("HOME", value, &none) > 0),
                NUMBER(enif_getenv("no such", value, &room) < 0), NUMBER(info.nif_major_version),
                NUMBER(info.scheduler_threads > 0), ATOM(erl_errno_id(ENOENT)),
                ATOM(erl_errno_id(EAGAIN)));
}

const operation term_operations[] = {
    ENTRY(describe),         ENTRY(rebuild),       ENTRY(compare),      ENTRY(phash2),
    ENTRY(internal_hash),    ENTRY(get_string),    ENTRY(get_atom),     ENTRY(make_string),
    ENTRY(make_atom),        ENTRY(existing_atom), ENTRY(newer),        ENTRY(change_map),
    ENTRY(map_of_keys),      ENTRY(iterate),       ENTRY(sub_binary),   ENTRY(grow_binary),
    ENTRY(to_binary),        ENTRY(to_term),       ENTRY(queue),        ENTRY(raise_error),
    ENTRY(raise_and_return), ENTRY(steps),         ENTRY(use_slice),    ENTRY(print),
    ENTRY(convert_time),     ENTRY(clocks),        ENTRY(system_facts), {0}};
