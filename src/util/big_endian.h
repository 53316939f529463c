/* big_endian.h: numbers of up to 8 bytes, with the most significant first, at any alignment. */
#ifndef RK_UTIL_BIG_ENDIAN_H
#define RK_UTIL_BIG_ENDIAN_H

#include "platform/compiler.h"

#include <endian.h>
#include <string.h>

/* The sizes 4 and 8 are spelled out, since not every compiler turns the loop into one swap. */
static RK_ALWAYS_INLINE uint64_t rk__get_be(const uint8_t *bytes, size_t size) {
    uint32_t half;
    uint64_t value = 0;
    if (size == sizeof half) {
        memcpy(&half, bytes, sizeof half);
        return be32toh(half);
    }
    if (size == sizeof value) {
        memcpy(&value, bytes, sizeof value);
        return be64toh(value);
    }
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* Writes the low `size` bytes of `value`, and returns their end. */
static RK_ALWAYS_INLINE uint8_t *rk__put_be(uint8_t *bytes, size_t size, uint64_t value) {
    uint64_t swapped = htobe64(value);
    memcpy(bytes, (const uint8_t *)&swapped + sizeof swapped - size, size);
    return bytes + size;
}

#endif
