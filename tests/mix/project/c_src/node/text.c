/* text.c: a Rookery program, as a user would write it. */
#include "motto.h"

#include <rookery.h>
#include <unistd.h>

static rk_term size(rk_proc *self, rk_term args) {
    return rk_uint(self, rk_binary_size(rk_head(args)));
}

static rk_term motto(rk_proc *self, rk_term args) {
    return rk_text(self, MOTTO);
}

static rk_term hang(rk_proc *self, rk_term args) {
    for (;;)
        pause();
    return RK_NIL;
}

static void app(rk_proc *self, rk_term argv) {
    rk_node_options options = {
        .exports = RK_EXPORTS({.module = "text", .function = "size", .arity = 1, .fn = size},
                              {.module = "text", .function = "motto", .fn = motto},
                              {.module = "text", .function = "hang", .fn = hang})};
    if (rk_node_start(self, rk_c_string(self, rk_head(argv)), &options) != RK_OK)
        rk_exit(self, rk_reason(self));
    rk_sleep(self, RK_FOREVER);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
