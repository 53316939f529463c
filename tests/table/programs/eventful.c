/* eventful: does to one table each thing that telemetry records. */
#include <rookery.h>

static void fill(rk_proc *self, rk_term heir) {
    rk_term table = rk_table_new(
        self, &(rk_table_options){.name = rk_atom("cache"), .heir = heir, .max_memory = 240000});
    for (long key = 0, refused = 0; refused < 3; key++)
        refused += rk_table_add(self, table, rk_int(self, key), 1, RK_FOREVER, NULL) == RK_LIMIT;
}

static void app(rk_proc *self, rk_term argv) {
    rk_spawn_link(self, fill, rk_self(self));
    rk_table_drop(self, rk_element(rk_receive(self, RK_FOREVER), 1));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
