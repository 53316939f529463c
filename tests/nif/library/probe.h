/* probe.h: a NIF library that uses the whole interface, so that the tests can compare what it gives
 * inside the VM and in rookery-nif. `probe:run(Name, Argument)` runs the operation of that name. */
#ifndef PROBE_H
#define PROBE_H

#include <erl_nif.h>
#include <stdbool.h>
#include <string.h>

typedef ERL_NIF_TERM term;

/* `in` has the elements of the argument if that is a tuple. */
#define OPERATION(name) static term name(ErlNifEnv *env, term argument, const term *in)

typedef struct {
    const char *name;
    term (*run)(ErlNifEnv *env, term argument, const term *in);
} operation;

#define ENTRY(name)                                                                                \
    { #name, name }

/* A zeroed entry ends each. */
extern const operation term_operations[], process_operations[];

/* Opens the resource types, and returns what `load` should. */
int open_types(ErlNifEnv *env);

#define ATOM(name) enif_make_atom(env, name)
#define NUMBER(value) enif_make_long(env, (long)(value))
#define PAIR(a, b) enif_make_tuple2(env, a, b)
#define LIST(...)                                                                                  \
    enif_make_list_from_array(env, (term[]){__VA_ARGS__},                                          \
                              sizeof((term[]){__VA_ARGS__}) / sizeof(term))

static inline long number_of(ErlNifEnv *env, term integer) {
    long value = 0;
    enif_get_long(env, integer, &value);
    return value;
}

static inline term binary_of(ErlNifEnv *env, const void *bytes, size_t size) {
    term binary;
    memcpy(enif_make_new_binary(env, size, &binary), bytes, size);
    return binary;
}

#endif
