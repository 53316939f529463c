/* encoding.c: terms to and from the external format. */
#include "bench.h"

#include <stdio.h>

enum {
    USERS = 1000,
    ENCODED_SIZE = 121635
};

static rk_term users(rk_proc *self) {
    rk_term list = RK_NIL;
    for (long i = USERS; i > 0; i--) {
        char name[32];
        snprintf(name, sizeof name, "user-%ld", i);
        double x = (double)i;
        rk_term user = rk_make(self,
                               "#{id => %, name => %, score => %, active => %,"
                               "  position => {%, %}, counts => [%, %, %]}",
                               i, RK_AS_TEXT(name), x / 8, RK_AS_BOOL(i % 2 == 0), x * 0.5,
                               x * 0.25, i + 1000, i + 2000, i + 3000);
        list = rk_cons(self, user, list);
    }
    return list;
}

static rk_term encoded(rk_proc *self, rk_term term) {
    rk_term binary;
    require(rk_encode(self, term, &binary) == RK_OK, "cannot encode");
    return binary;
}

static rk_term decoded(rk_proc *self, rk_term binary) {
    rk_term term;
    require(rk_decode(self, rk_binary_bytes(binary), rk_binary_size(binary), &term) == RK_OK,
            "cannot decode");
    return term;
}

static void convert(rk_proc *self, long count, bool encoding) {
    rk_term term = users(self);
    rk_term binary = encoded(self, term);
    rk_term result = RK_NONE;
    int64_t start = rk_now();
    for (long i = 0; i < count; i++)
        result = encoding ? encoded(self, term) : decoded(self, binary);
    double ns = ns_each(start, count);
    require(rk_equal(encoding ? decoded(self, result) : result, term), "the term has changed");
    long size = (long)rk_binary_size(binary);
    report((double)size * 1000 / ns, "MB/s", size, ENCODED_SIZE);
}

void etf_encode(rk_proc *self, long count) {
    convert(self, count, true);
}

void etf_decode(rk_proc *self, long count) {
    convert(self, count, false);
}
