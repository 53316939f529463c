/* frame_rule.h: how to get from a function's frame to its caller's, by DWARF's call frame
 * information. Only three registers are followed: the stack pointer, the frame pointer and the
 * return address. Compiled code needs no others. */
#ifndef RK_PLATFORM_FRAME_RULE_H
#define RK_PLATFORM_FRAME_RULE_H

#include "platform/compiler.h"

typedef enum {
    RK_UNFOLLOWED, /* the rule is of a kind that this does not follow */
    RK_UNDEFINED,  /* there is no such value; said of the return address, the stack ends here */
    RK_UNCHANGED,  /* it is still in its register */
    RK_FROM_CFA,
    RK_FROM_SP,
    RK_FROM_FP
} rk__frame_base;

/* An address: `offset` bytes from an rk__frame_base. */
typedef struct {
    int32_t offset;
    uint8_t base;
} rk__frame_place;

typedef struct {
    uintptr_t function;  /* its start; zero if there is no information */
    rk__frame_place cfa; /* the canonical frame address: the caller's stack pointer */
    rk__frame_place return_address, frame_pointer; /* where the caller's are saved */
    bool cfa_is_indirect;                          /* `cfa` is where that address is saved */
} rk__frame_rule;

/* The rule at `pc`, which may be any number. With an old C library this takes the loader's lock. */
rk__frame_rule rk__frame_rule_at(uintptr_t pc);

#endif
