/* echo_node.c: Rookery's side of the workloads that a VM calls. */
#include <rookery.h>

static rk_term echo(rk_proc *self, rk_term args) {
    (void)self;
    return rk_head(args);
}

static void app(rk_proc *self, rk_term argv) {
    rk_node_options options = {
        .exports = RK_EXPORTS({.module = "bench", .function = "echo", .arity = 1, .fn = echo})};
    rk_assert_ok(self, rk_node_start(self, rk_c_string(self, rk_head(argv)), &options));
    rk_sleep(self, RK_FOREVER);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
