/* core: uses each part of the core library once, as a program outside the checkout would, and
 * prints a word for each. It runs in an empty folder. With an argument, it then waits for its input
 * to end. */
#include <rookery.h>

#include <stdio.h>

static void say(rk_proc *self, rk_term text) {
    (void)printf("%s ", rk_c_string(self, text));
}

static void use_table(rk_proc *self) {
    rk_term table = rk_table_new(self, NULL);
    rk_table_put(self, table, rk_atom("key"), rk_text(self, "table"));
    say(self, rk_table_get(self, table, rk_atom("key")));
}

static void use_file(rk_proc *self) {
    rk_term text;
    rk_assert_ok(self, rk_file_replace(self, "saved", rk_text(self, "file")));
    rk_assert_ok(self, rk_file_read_all(self, "saved", &text));
    say(self, text);
}

static void use_subprocess(rk_proc *self) {
    const char *command[] = {"cat", NULL};
    rk_subprocess_result result;
    rk_assert_ok(self,
                 rk_subprocess_run(self, command, rk_text(self, "subprocess"), NULL, &result));
    say(self, result.output);
}

static void use_group(rk_proc *self) {
    rk_pg_join(self, RK_NONE, rk_atom("room"), rk_self(self));
    RK_FOR_EACH(member, rk_pg_members(self, RK_NONE, rk_atom("room")))
        rk_send(self, member, rk_text(self, "group"));
    say(self, rk_receive(self, RK_FOREVER));
}

static void use_snapshot(rk_proc *self) {
    rk_assert_match(self, rk_snapshot(self, NULL), "#{tables := [_ | _]}");
    say(self, rk_text(self, "snapshot"));
}

static void name_host(rk_proc *self, rk_term parent) {
    rk_send(self, parent, rk_text(self, rk_sim_host(self)));
}

/* An hour passes at once. */
static void use_simulation(rk_proc *self) {
    rk_sim_start(self, "simulation", name_host, rk_self(self), NULL);
    rk_sleep(self, RK_SECONDS(3600));
    say(self, rk_receive(self, RK_FOREVER));
}

static void app(rk_proc *self, rk_term arguments) {
    if (rk_seed()) {
        use_simulation(self);
        return;
    }
    use_table(self);
    use_file(self);
    use_subprocess(self);
    use_group(self);
    use_snapshot(self);
    if (rk_match(self, arguments, "[_]")) {
        rk_assert_ok(self, rk_register(self, rk_atom("consumer"), rk_self(self)));
        (void)puts("waiting");
        (void)fflush(stdout);
        (void)getchar();
    }
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
