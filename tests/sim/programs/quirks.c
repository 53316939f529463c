/* A program for `rookery explore`, with the quirk that its argument names. */
#include <rookery.h>

#include <unistd.h>

static void send_numbers(rk_proc *self, rk_term arg) {
    rk_term socket;
    if (rk_udp_open(self, "0.0.0.0", 0, NULL, &socket) != RK_OK)
        rk_exit(self, rk_reason(self));
    for (int i = 0; rk_sleep(self, RK_MILLIS(10)); i++)
        if (rk_udp_send(self, socket, rk_make(self, "{<<\"10.0.0.1\">>, 9}"),
                        rk_make(self, "<<%:32>>", i), RK_FOREVER) != RK_OK)
            rk_exit(self, rk_reason(self));
}

/* Fails if a datagram comes twice, among many faults that do no harm. */
static void trust_datagrams(rk_proc *self) {
    rk_term socket, data, seen = rk_map_new(self);
    rk_sim_start(self, "sender", send_numbers, RK_NIL, NULL);
    if (rk_udp_open(self, "tester", 9, NULL, &socket) != RK_OK)
        rk_exit(self, rk_reason(self));
    rk_sim_set_faults(self, RK_SIM_FAULT_DUPLICATE | RK_SIM_FAULT_PAUSE | RK_SIM_FAULT_SKEW);
    rk_sim_set_rate(self, NULL, RK_SIM_FAULT_LOSS | RK_SIM_FAULT_DELAY, 0.3);
    for (int i = 0; i < 200 && rk_udp_receive(self, socket, RK_FOREVER, NULL, &data) == RK_OK;
         i++) {
        if (!rk_is_none(rk_map_get(seen, data)))
            rk_exit(self, rk_make(self, "{twice, %}", data));
        seen = rk_map_put(self, seen, data, RK_NIL);
    }
}

static long counter;

static void count(rk_proc *self, rk_term last) {
    for (long i = 0; i < rk_int_value(last); i++, counter++)
        rk_yield(self);
}

/* Fails if one process takes a hundred steps while another takes none. A fair coin never does. */
static void race_far_ahead(rk_proc *self) {
    rk_spawn(self, count, rk_int(self, 100));
    rk_yield(self);
    if (counter == 100)
        rk_exit(self, rk_make(self, "overtaken"));
}

static void app(rk_proc *self, rk_term argv) {
    if (rk_match(self, argv, "[<<\"datagrams\">>]"))
        trust_datagrams(self);
    if (rk_match(self, argv, "[<<\"far\">>]"))
        race_far_ahead(self);
    if (rk_match(self, argv, "[<<\"pid\">>]"))
        rk_sleep(self, RK_SECONDS(getpid()));
    if (rk_match(self, argv, "[<<\"marks\">>]")) {
        rk_sim_sometimes(self, "seed 2", rk_seed() == 2);
        rk_sim_sometimes(self, "seed 1000", rk_seed() == 1000);
    }
    if (rk_match(self, argv, "[<<\"descriptor\">>]") &&
        rk_fd_wait(self, STDIN_FILENO, RK_READABLE, RK_NO_WAIT, NULL) != RK_OK)
        rk_exit(self, rk_reason(self));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
