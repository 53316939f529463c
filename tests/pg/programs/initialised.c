/* initialised.c: every PE's initialiser, which cannot hear from the others, uses a scope. */
#include <rookery.h>

#include <stdio.h>

static void member(rk_proc *self, rk_term unused) {
    rk_sleep(self, RK_FOREVER);
}

static void enrol(rk_proc *self, rk_term argv) {
    rk_pg_join(self, RK_NONE, rk_atom("all"), rk_spawn(self, member, RK_NONE));
    if (rk_length(rk_pg_local_members(self, RK_NONE, rk_atom("all"))) != 1)
        rk_exit(self, rk_atom("not_listed"));
}

static void app(rk_proc *self, rk_term argv) {
    rk_term pids, ref = rk_pg_monitor(self, RK_NONE, rk_atom("all"), &pids);
    for (size_t count = rk_length(pids); count < (size_t)rk_pe_count(); count += rk_length(pids))
        (void)rk_expect(self, RK_FOREVER, "{%, join, all, %}", ref, &pids);
    puts("all have joined");
}

int main(int argc, char **argv) {
    return rk_main_with(argc, argv, app, &(rk_options){.pe_init = enrol});
}
