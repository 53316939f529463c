/* frame_rule.c: runs the call frame instructions of one function, as far as one address.
 *
 * The instructions are those of DWARF 5, section 6.4; their container, .eh_frame, is described in
 * the Linux Standard Base. The tables belong to loaded code, and are trusted as that code is.
 */
#include "platform/frame_rule.h"

#include "platform/unwinder.h"

#include <string.h>

#if defined(__x86_64__)
enum {
    FP_REGISTER = 6,
    SP_REGISTER = 7
};
#else
enum {
    FP_REGISTER = 29,
    SP_REGISTER = 31
};
#endif

enum {
    /* These three have an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,

    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,

    OP_DEREF = 0x06,
    OP_BREG0 = 0x70,

    MOST_REMEMBERED = 8
};

/* Every unwinder that compilers link has this function, but few of their headers declare it. */
typedef struct {
    void *text, *data, *function;
} entry_bases;
const void *find_entry(void *pc, entry_bases *bases) __asm__("_Unwind_Find_FDE");

/* Reading */

static uint64_t read_fixed(const uint8_t **at, size_t size) {
    uint64_t value = 0;
    memcpy(&value, *at, size); /* both CPUs are little-endian */
    *at += size;
    return value;
}

static int64_t read_leb128(const uint8_t **at, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *(*at)++;
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return (int64_t)(is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value);
}

static int64_t read_unsigned(const uint8_t **at) {
    return read_leb128(at, false);
}

static int64_t read_signed(const uint8_t **at) {
    return read_leb128(at, true);
}

static void skip_pointer(const uint8_t **at, uint8_t encoding) {
    static const uint8_t sizes[8] = {sizeof(void *), 0, 2, 4, 8}; /* zero for LEB128 */
    if (sizes[encoding & 7])
        *at += sizes[encoding & 7];
    else
        read_unsigned(at);
}

/* The instructions */

typedef struct {
    int64_t code_unit, data_unit, return_register;
    uintptr_t location, pc;
    rk__frame_rule rule, initial, remembered[MOST_REMEMBERED];
    size_t remembered_count;
    rk__frame_place ignored;
} machine;

static rk__frame_place *place_of(machine *state, rk__frame_rule *rule, int64_t number) {
    if (number == state->return_register)
        return &rule->return_address;
    return number == FP_REGISTER ? &rule->frame_pointer : &state->ignored;
}

static void set_place(machine *state, int64_t number, rk__frame_base base, int64_t offset) {
    *place_of(state, &state->rule, number) = (rk__frame_place){(int32_t)offset, (uint8_t)base};
}

static void restore_place(machine *state, int64_t number) {
    *place_of(state, &state->rule, number) = *place_of(state, &state->initial, number);
}

static uint8_t base_of(int64_t number) {
    return number == SP_REGISTER ? RK_FROM_SP : number == FP_REGISTER ? RK_FROM_FP : RK_UNFOLLOWED;
}

static void set_cfa(machine *state, int64_t number, int64_t offset) {
    state->rule.cfa = (rk__frame_place){(int32_t)offset, base_of(number)};
    state->rule.cfa_is_indirect = false;
}

/* Follows only a register plus an offset, and with `indirect` a load from there. That covers
 * functions that realign their stack, and the frames of signals. */
static rk__frame_place read_expression(const uint8_t **at, bool indirect) {
    int64_t size = read_unsigned(at);
    const uint8_t *code = *at;
    *at += size;
    if (size < 2)
        return (rk__frame_place){0};
    uint8_t base = base_of(*code++ - OP_BREG0);
    int32_t offset = base == RK_UNFOLLOWED ? 0 : (int32_t)read_signed(&code);
    bool is_whole = indirect ? code + 1 == *at && *code == OP_DEREF : code == *at;
    return (rk__frame_place){offset, is_whole ? base : RK_UNFOLLOWED};
}

/* Runs an instruction whose first operand is a register. */
static void run_on_register(machine *state, uint8_t operation, const uint8_t **at) {
    int64_t number = read_unsigned(at);
    switch (operation) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_place(state, number, RK_FROM_CFA,
                  read_leb128(at, operation == CFA_OFFSET_EXTENDED_SF) * state->data_unit);
        break;
    case CFA_RESTORE_EXTENDED:
        restore_place(state, number);
        break;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_place(state, number, operation == CFA_UNDEFINED ? RK_UNDEFINED : RK_UNCHANGED, 0);
        break;
    case CFA_REGISTER:
        read_unsigned(at);
        set_place(state, number, RK_UNFOLLOWED, 0);
        break;
    case CFA_EXPRESSION:
        *place_of(state, &state->rule, number) = read_expression(at, false);
        break;
    case CFA_DEF_CFA:
        set_cfa(state, number, read_unsigned(at));
        break;
    case CFA_DEF_CFA_SF:
        set_cfa(state, number, read_signed(at) * state->data_unit);
        break;
    default:
        set_cfa(state, number, state->rule.cfa.offset);
    }
}

/* False for an instruction that this does not know. */
static bool run_one(machine *state, const uint8_t **at) {
    uint8_t byte = *(*at)++, operand = byte & 0x3f, operation = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (operation) {
    case CFA_ADVANCE_LOC:
        state->location += (uintptr_t)(operand * state->code_unit);
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        state->location += read_fixed(at, (size_t)1 << (operation - CFA_ADVANCE_LOC1)) *
                           (uint64_t)state->code_unit;
        return true;
    case CFA_OFFSET:
        set_place(state, operand, RK_FROM_CFA, read_unsigned(at) * state->data_unit);
        return true;
    case CFA_RESTORE:
        restore_place(state, operand);
        return true;
    case CFA_REMEMBER_STATE:
        if (state->remembered_count == MOST_REMEMBERED)
            return false;
        state->remembered[state->remembered_count++] = state->rule;
        return true;
    case CFA_RESTORE_STATE:
        if (state->remembered_count == 0)
            return false;
        state->rule = state->remembered[--state->remembered_count];
        return true;
    case CFA_DEF_CFA_OFFSET:
        state->rule.cfa.offset = (int32_t)read_unsigned(at);
        return true;
    case CFA_DEF_CFA_OFFSET_SF:
        state->rule.cfa.offset = (int32_t)(read_signed(at) * state->data_unit);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        state->rule.cfa = read_expression(at, true);
        state->rule.cfa_is_indirect = true;
        return true;
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(at);
        return true;
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE:
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
    case CFA_RESTORE_EXTENDED:
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
    case CFA_REGISTER:
    case CFA_EXPRESSION:
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
        run_on_register(state, operation, at);
        return true;
    default:
        return false;
    }
}

static bool run(machine *state, const uint8_t *at, const uint8_t *end) {
    while (at < end && state->location <= state->pc)
        if (!run_one(state, &at))
            return false;
    return true;
}

/* The entries */

/* What a common entry says of the layout of the functions' entries that refer to it. */
typedef struct {
    bool has_data;
    uint8_t pointer_encoding;
} entry_layout;

static bool run_common_entry(machine *state, const uint8_t *at, entry_layout *layout) {
    uint64_t size = read_fixed(&at, 4);
    const uint8_t *end = at + size;
    at += 4;
    uint8_t version = *at++;
    const char *augmentation = (const char *)at;
    at += strlen(augmentation) + 1;
    if (size == UINT32_MAX || version > 3 || (*augmentation && *augmentation != 'z'))
        return false;
    state->code_unit = read_unsigned(&at);
    state->data_unit = read_signed(&at);
    state->return_register = version == 1 ? *at++ : read_unsigned(&at);
    *layout = (entry_layout){.has_data = *augmentation == 'z'};
    int64_t data_size = layout->has_data ? read_unsigned(&at) : 0;
    for (const uint8_t *data = at; *augmentation; augmentation++) {
        uint8_t encoding = strchr("RLP", *augmentation) ? *data++ : 0;
        if (*augmentation == 'R')
            layout->pointer_encoding = encoding;
        else if (*augmentation == 'P')
            skip_pointer(&data, encoding);
    }
    return run(state, at + data_size, end);
}

rk__frame_rule rk__frame_rule_at(uintptr_t pc) {
    entry_bases bases;
    const uint8_t *at = find_entry((void *)pc, &bases);
    if (!at)
        return (rk__frame_rule){0};
    machine state = {.location = (uintptr_t)bases.function,
                     .pc = pc,
                     .rule = {.function = (uintptr_t)bases.function,
                              .return_address.base = RK_UNCHANGED,
                              .frame_pointer.base = RK_UNCHANGED}};
    const rk__frame_rule unfollowed = {.function = state.location};
    uint64_t size = read_fixed(&at, 4);
    const uint8_t *end = at + size, *link = at;
    entry_layout layout;
    if (size == UINT32_MAX || !run_common_entry(&state, link - read_fixed(&at, 4), &layout))
        return unfollowed;
    state.initial = state.rule;
    skip_pointer(&at, layout.pointer_encoding); /* the function's start, and its size */
    skip_pointer(&at, layout.pointer_encoding);
    int64_t data_size = layout.has_data ? read_unsigned(&at) : 0;
    return run(&state, at + data_size, end) ? state.rule : unfollowed;
}
