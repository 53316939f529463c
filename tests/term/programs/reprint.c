/* reprint.c: reads the terms on standard input, and prints each on a line with a full stop. */
#include <rookery.h>

static void reprint(rk_proc *self, rk_term args) {
    rk_builder text = {0};
    char chunk[4096];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, stdin)) > 0;)
        rk_builder_append(self, &text, chunk, size);
    rk_term terms;
    if (rk_parse_all(self, (const char *)text.bytes, text.size, NULL, &terms) != RK_OK)
        rk_exit(self, rk_reason(self));
    RK_FOR_EACH(term, terms) {
        if (!rk_print(stdout, term) || puts(".") == EOF)
            rk_halt(self, 1);
    }
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, reprint);
}
