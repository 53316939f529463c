/* race: a program with a planted race, which ordinary runs seldom hit and seeds soon do:
 *
 *     rookery explore -- build/examples/race
 *
 * Two clerks each add to an account by reading its balance and then writing it. If both read before
 * either writes, one deposit is lost. The cure is a single `{deposit, Amount}` message.
 */
#include <rookery.h>

#include <stdio.h>

static void account(rk_proc *self, rk_term arg) {
    long balance = rk_int_value(arg);
    rk_term from;
    for (;;) {
        rk_term request = rk_receive(self, RK_FOREVER);
        if (rk_match(self, request, "{read, %}", &from))
            rk_send(self, from, rk_make(self, "{balance, %}", balance));
        else if (rk_match(self, request, "{write, %, %}", &from, &balance))
            rk_send(self, from, rk_make(self, "written"));
    }
}

static long balance_of(rk_proc *self, rk_term pid) {
    long balance = 0;
    rk_send(self, pid, rk_make(self, "{read, %}", rk_self(self)));
    rk_assert_receive(self, RK_FOREVER, "{balance, %}", &balance);
    return balance;
}

static void clerk(rk_proc *self, rk_term pid) {
    long balance = balance_of(self, pid);
    rk_send(self, pid, rk_make(self, "{write, %, %}", rk_self(self), balance + 10));
    rk_assert_receive(self, RK_FOREVER, "written");
}

static void app(rk_proc *self, rk_term argv) {
    (void)argv;
    rk_term pid = rk_spawn_link(self, account, rk_int(self, 0)), ref;
    balance_of(self, pid); /* the account is open */
    for (int i = 0; i < 2; i++)
        rk_spawn_monitor(self, clerk, pid, &ref);
    for (int i = 0; i < 2; i++)
        rk_assert_receive(self, RK_FOREVER, "{'DOWN', _, process, _, _}");
    long balance = balance_of(self, pid);
    printf("%ld\n", balance);
    if (balance != 20)
        rk_exit(self, rk_make(self, "lost_deposit"));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
