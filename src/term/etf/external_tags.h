/* external_tags.h: what the encoder and the decoder share. The tags are those of the ERTS User's
 * Guide, "External Term Format". Numbers are big-endian, except for the digits of a big integer.
 */
#ifndef RK_TERM_ETF_EXTERNAL_TAGS_H
#define RK_TERM_ETF_EXTERNAL_TAGS_H

#include "term/core/foreign.h"
#include "term/etf/external.h"
#include "term/identity/origin.h"
#include "util/big_endian.h"

enum {
    RK_EXT_RECORD = 67,
    RK_EXT_NEW_FLOAT = 70,
    RK_EXT_BIT_BINARY = 77,
    RK_EXT_NEW_PID = 88,
    RK_EXT_NEW_PORT = 89,
    RK_EXT_NEWER_REFERENCE = 90,
    RK_EXT_SMALL_INTEGER = 97,
    RK_EXT_INTEGER = 98,
    RK_EXT_FLOAT = 99,
    RK_EXT_ATOM = 100,
    RK_EXT_REFERENCE = 101,
    RK_EXT_PORT = 102,
    RK_EXT_PID = 103,
    RK_EXT_SMALL_TUPLE = 104,
    RK_EXT_LARGE_TUPLE = 105,
    RK_EXT_NIL = 106,
    RK_EXT_STRING = 107,
    RK_EXT_LIST = 108,
    RK_EXT_BINARY = 109,
    RK_EXT_SMALL_BIG = 110,
    RK_EXT_LARGE_BIG = 111,
    RK_EXT_NEW_FUN = 112,
    RK_EXT_EXPORT = 113,
    RK_EXT_NEW_REFERENCE = 114,
    RK_EXT_SMALL_ATOM = 115,
    RK_EXT_MAP = 116,
    RK_EXT_ATOM_UTF8 = 118,
    RK_EXT_SMALL_ATOM_UTF8 = 119,
    RK_EXT_V4_PORT = 120,
    RK_EXT_LOCAL = 121
};

#define RK_FUN_DIGEST_SIZE ((size_t)16)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "limbs are copied as they are");

/* By its bits, which no compiler option can assume away. */
static inline bool rk__is_finite(uint64_t float_bits) {
    return (float_bits >> 52 & 0x7FF) != 0x7FF;
}

#endif
