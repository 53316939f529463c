/* foreign.h: bit strings, funs and native records, which mostly come from Erlang. The conventions
 * of term.h hold here too.
 */
#ifndef ROOKERY_FOREIGN_H
#define ROOKERY_FOREIGN_H

#include "base.h"

RK_BEGIN_DECLS

/* Bit strings. As in Erlang, every binary is one. */

/** A copy of the first `bits` bits at `bytes`, counting from the top of each byte. */
RK_API rk_term rk_bit_string(rk_proc *self, const void *bytes, size_t bits);

/** The number of bits. */
RK_API size_t rk_bit_size(rk_term bit_string);

/** The bits as a binary, with zeros to fill the last byte. It allocates nothing. */
RK_API rk_term rk_bit_string_padded(rk_term bit_string);

/* Funs. Only an Erlang node can call one. */

/** `fun Module:Name/Arity`, from two atoms and an arity of up to 255. */
RK_API rk_term rk_fun(rk_proc *self, rk_term module, rk_term name, unsigned arity);

/** The module that the fun belongs to, as an atom. */
RK_API rk_term rk_fun_module(rk_term fun);

/** RK_NONE unless the fun has the form `fun Module:Name/Arity`. */
RK_API rk_term rk_fun_name(rk_term fun);

/** The number of arguments that it takes. */
RK_API unsigned rk_fun_arity(rk_term fun);

/* The native records of OTP 29. A record of the older kind is a tuple. */

/** The module that defines the record, and its name there, as atoms. */
RK_API rk_term rk_record_module(rk_term record);
RK_API rk_term rk_record_name(rk_term record);

/** A tuple of the names of the fields, in the order of their definition. */
RK_API rk_term rk_record_fields(rk_term record);

/** The value of the field with the atom `field` as its name, or RK_NONE. */
RK_API rk_term rk_record_get(rk_term record, rk_term field);

/** A copy of `record` with `value` in `field`, which it must have. */
RK_API rk_term rk_record_set(rk_proc *self, rk_term record, rk_term field, rk_term value);

RK_END_DECLS

#endif
