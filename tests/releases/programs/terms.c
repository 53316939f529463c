/* terms write FILE stores a term of every kind, and terms check FILE reads it back. It uses only
 * what release 1.0.0 has, so that one program can run on both libraries; see scripts/check-release.
 */
#include <rookery.h>

#include <stdio.h>
#include <string.h>

static rk_term sample(rk_proc *self) {
    rk_term map = rk_map_new(self), list = RK_NIL;
    for (long i = 0; i < 1000; i++) {
        map = rk_map_put(self, map, rk_int(self, i * i * i), rk_float(self, (double)i / 8));
        list = rk_cons(self, rk_int(self, i % 256), list);
    }
    return rk_make(self,
                   "{%, %, [a, 'b c', [] | improper], <<\"text\">>, {}, -1, -0.0, 1.0e300,"
                   " 123456789012345678901234567890, #{{1, 2} => #{}, <<0, 255>> => []}}",
                   map, list);
}

static bool store(rk_proc *self, FILE *file) {
    rk_term binary;
    return rk_encode(self, sample(self), &binary) == RK_OK &&
           fwrite(rk_binary_bytes(binary), rk_binary_size(binary), 1, file) == 1;
}

static bool check(rk_proc *self, FILE *file) {
    static char bytes[1 << 16];
    rk_term term;
    return rk_decode(self, bytes, fread(bytes, 1, sizeof bytes, file), &term) == RK_OK &&
           rk_equal(term, sample(self));
}

static void app(rk_proc *self, rk_term argv) {
    rk_term verb, path;
    rk_assert_match(self, argv, "[%, %]", &verb, &path);
    bool writes = strcmp(rk_c_string(self, verb), "write") == 0;
    FILE *file = fopen(rk_c_string(self, path), writes ? "wb" : "rb");
    if (!file || !(writes ? store(self, file) : check(self, file)) || fclose(file) != 0)
        rk_exit(self, rk_make(self, "{failed, %, %}", verb, path));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
