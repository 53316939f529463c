/* Each allocation in the life of some ports fails in turn. Some process may end for it, but nothing
 * hangs, and no port is left. */
#include "pe/scenario.h"

static void value_and_stream(rk_proc *self, rk_term channel, rk_term arg) {
    rk_term fields[2];
    rk_fill_tuple(self, channel, 2, fields);
    rk_fill(self, fields[0], arg);
    for (;;)
        rk_stream_put(self, fields[1], arg);
}
RK_REGISTER(value_and_stream);

static void fill_it(rk_proc *self, rk_term channel) {
    rk_fill(self, channel, rk_float(self, 1));
}
RK_REGISTER(fill_it);

static void use_ports(rk_proc *self) {
    rk_term pair, term, channel, data = rk_remote_data(self, rk_float(self, 2));
    rk_term whole =
        rk_produce_with(self, 0, value_and_stream, data, &(rk_port_options){.window = 8});
    insist(self, rk_await(self, whole, PATIENCE, &pair));
    rk_placeholder_close(self, data);
    insist(self, rk_await(self, rk_element(pair, 0), PATIENCE, &term));
    for (int i = 0; i < 10; i++)
        insist(self, rk_stream_next(self, rk_element(pair, 1), PATIENCE, &term));

    rk_term placeholder = rk_placeholder(self, &channel), monitor, pid;
    rk_term reader = rk_compute(self, 0, await_it, placeholder);
    insist(self, rk_try_spawn_on(self, 0, fill_it, channel,
                                 &(rk_spawn_options){.monitor = &monitor}, &pid));
    rk_entrust(self, placeholder, pid);
    insist(self, rk_await(self, reader, PATIENCE, &term));
}

TEST(any_allocation_may_fail) {
    check_any_allocation_may_fail(use_ports);
}
