/* text.c: atoms and strings, from and to Latin-1 and UTF-8. As in OTP 25, which ignored the
 * argument, an unknown encoding is Latin-1. */
#include "env.h"
#include "util/utf8.h"
#include "vm.h"

#include <limits.h>

enum {
    LAST_IN_LATIN1 = 0xFF,
    ATOM_CACHE_SIZE = 2039 /* as the VM's */
};

/* Reads the character at the start of `size` bytes, and returns its length; zero if it is bad. */
static size_t read_character(const char *bytes, size_t size, ErlNifCharEncoding encoding,
                             uint32_t *character) {
    *character = (uint8_t)bytes[0];
    return encoding != ERL_NIF_UTF8 ? 1 : rk__utf8_decode((const uint8_t *)bytes, size, character);
}

/* Writes up to RK_UTF8_MAX bytes, and returns how many; zero if `encoding` lacks the character. */
static size_t write_character(uint64_t character, ErlNifCharEncoding encoding, char *bytes) {
    if (encoding == ERL_NIF_UTF8)
        return rk__is_character(character) ? rk__utf8_encode((uint32_t)character, (uint8_t *)bytes)
                                           : 0;
    bytes[0] = (char)character;
    return character <= LAST_IN_LATIN1;
}

/* Atoms */

typedef struct {
    size_t size;
    char bytes[RK_ATOM_MAX_BYTES];
} atom_name;

/* False if `text` is too long for an atom, or is not in `from`, or cannot be written in `to`. */
static bool convert_name(const char *text, size_t size, ErlNifCharEncoding from,
                         ErlNifCharEncoding to, atom_name *name) {
    name->size = 0;
    for (size_t at = 0, count = 0; at < size; count++) {
        uint32_t character;
        size_t read = read_character(text + at, size - at, from, &character);
        if (read == 0 || count == RK_ATOM_MAX_CHARACTERS)
            return false;
        size_t written = write_character(character, to, name->bytes + name->size);
        if (written == 0)
            return false;
        at += read;
        name->size += written;
    }
    return true;
}

int enif_make_new_atom_len(ErlNifEnv *env, const char *name, size_t len, ERL_NIF_TERM *atom,
                           ErlNifCharEncoding encoding) {
    atom_name utf8;
    rk_term made;
    if (!convert_name(name, len, encoding, ERL_NIF_UTF8, &utf8))
        return false;
    rk_status status = rk_try_atom(utf8.bytes, utf8.size, &made);
    if (status != RK_OK)
        rk__nif_fatal("no room for another atom (%s); see ROOKERY_MAX_ATOMS",
                      rk_status_text(status));
    *atom = made.bits;
    return true;
}

int enif_make_new_atom(ErlNifEnv *env, const char *name, ERL_NIF_TERM *atom,
                       ErlNifCharEncoding encoding) {
    return enif_make_new_atom_len(env, name, strlen(name), atom, encoding);
}

ERL_NIF_TERM enif_make_atom_len(ErlNifEnv *env, const char *name, size_t len) {
    ERL_NIF_TERM atom;
    return enif_make_new_atom_len(env, name, len, &atom, ERL_NIF_LATIN1) ? atom
                                                                         : enif_make_badarg(env);
}

ERL_NIF_TERM enif_make_atom(ErlNifEnv *env, const char *name) {
    return enif_make_atom_len(env, name, strlen(name));
}

/* The VM has the atoms of all its modules, and this node only those that it has been sent. */
static rk_term atom_of_vm(const atom_name *name) {
    ErlNifEnv scratch;
    rk__nif_env_open(&scratch, NULL);
    rk_proc *heap = rk__nif_heap(&scratch);
    rk_term args = rk_make(heap, "[%, utf8]", RK_AS_BYTES(name->bytes, name->size));
    rk_term atom = rk__nif_ask(&scratch, rk__nif_vm(), "binary_to_existing_atom", args);
    rk__nif_env_close(&scratch);
    return atom;
}

int enif_make_existing_atom_len(ErlNifEnv *env, const char *name, size_t len, ERL_NIF_TERM *atom,
                                ErlNifCharEncoding encoding) {
    atom_name utf8;
    if (!convert_name(name, len, encoding, ERL_NIF_UTF8, &utf8))
        return false;
    rk_term found = rk_existing_atom(utf8.bytes, utf8.size);
    if (rk__is_none(found))
        found = atom_of_vm(&utf8);
    if (!rk__is_atom(found))
        return false;
    *atom = found.bits;
    return true;
}

int enif_make_existing_atom(ErlNifEnv *env, const char *name, ERL_NIF_TERM *atom,
                            ErlNifCharEncoding encoding) {
    return enif_make_existing_atom_len(env, name, strlen(name), atom, encoding);
}

static bool name_of(rk_term atom, ErlNifCharEncoding encoding, atom_name *name) {
    if (!rk__is_atom(atom))
        return false;
    const rk__string *text = rk__atom_text(atom);
    return convert_name(text->bytes, text->size, ERL_NIF_UTF8, encoding, name);
}

int enif_get_atom(ErlNifEnv *env, ERL_NIF_TERM atom, char *buf, unsigned len,
                  ErlNifCharEncoding encoding) {
    atom_name name;
    if (!name_of(rk__term(atom), encoding, &name) || name.size >= len)
        return 0;
    memcpy(buf, name.bytes, name.size);
    buf[name.size] = 0;
    return (int)name.size + 1;
}

int enif_get_atom_length(ErlNifEnv *env, ERL_NIF_TERM atom, unsigned *len,
                         ErlNifCharEncoding encoding) {
    atom_name name;
    if (!name_of(rk__term(atom), encoding, &name))
        return false;
    *len = (unsigned)name.size;
    return true;
}

unsigned enif_max_atom_cache_index(void) {
    return ATOM_CACHE_SIZE - 1;
}

int enif_get_atom_cache_index(ErlNifEnv *env, ERL_NIF_TERM atom, unsigned *index) {
    if (!rk__is_atom(rk__term(atom)))
        return false;
    *index = (unsigned)(rk__payload(rk__term(atom)) % ATOM_CACHE_SIZE);
    return true;
}

/* Strings */

ERL_NIF_TERM enif_make_string_len(ErlNifEnv *env, const char *string, size_t len,
                                  ErlNifCharEncoding encoding) {
    ERL_NIF_TERM list = RK_NIL.bits, *end = &list;
    for (size_t at = 0, read; at < len; at += read) {
        uint32_t character;
        if ((read = read_character(string + at, len - at, encoding, &character)) == 0)
            return enif_make_badarg(env);
        *end = enif_make_list_cell(env, rk__small(character).bits, RK_NIL.bits);
        end = rk__address(rk__term(*end)) + 1;
    }
    return list;
}

ERL_NIF_TERM enif_make_string(ErlNifEnv *env, const char *string, ErlNifCharEncoding encoding) {
    return enif_make_string_len(env, string, strlen(string), encoding);
}

/* As write_character, for the head of what should be a list cell. */
static size_t write_head(rk_term cell, ErlNifCharEncoding encoding, char *bytes) {
    return rk__is_cons(cell) && rk__is_small(rk__head(cell))
               ? write_character((uint64_t)rk__small_value(rk__head(cell)), encoding, bytes)
               : 0;
}

int enif_get_string(ErlNifEnv *env, ERL_NIF_TERM list, char *buf, unsigned len,
                    ErlNifCharEncoding encoding) {
    if (len == 0)
        return 0;
    size_t used = 0;
    for (rk_term rest = rk__term(list); !rk__is_nil(rest); rest = rk__tail(rest)) {
        char bytes[RK_UTF8_MAX];
        size_t size = write_head(rest, encoding, bytes);
        if (size == 0 || used + size >= len) {
            buf[used] = 0;
            return size == 0 ? 0 : -(int)(used + 1);
        }
        memcpy(buf + used, bytes, size);
        used += size;
    }
    buf[used] = 0;
    return (int)used + 1;
}

int enif_get_string_length(ErlNifEnv *env, ERL_NIF_TERM list, unsigned *len,
                           ErlNifCharEncoding encoding) {
    size_t total = 0;
    for (rk_term rest = rk__term(list); !rk__is_nil(rest); rest = rk__tail(rest)) {
        char bytes[RK_UTF8_MAX];
        size_t size = write_head(rest, encoding, bytes);
        if (size == 0 || (total += size) > UINT_MAX)
            return false;
    }
    *len = (unsigned)total;
    return true;
}
