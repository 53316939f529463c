/* torus.c: rings and tori. A ring is a torus of one row, with no streams up or down.
 *
 * An organiser on the caller's PE starts the nodes. Each makes the streams that it will read, and
 * the organiser passes their channels to its neighbours; from then on, nodes talk directly. A node
 * sends `{channels, Pid, Tuple}` and later `{result, Pid, Term}`.
 */
#include "pe/spawn/function.h"
#include "rookery/link.h"
#include "rookery/port.h"
#include "skeleton/common.h"
#include "term/core/check.h"

/* Opposite sides differ in the lowest bit. */
enum {
    LEFT,
    RIGHT,
    ABOVE,
    BELOW,
    RING_SIDES = 2,
    TORUS_SIDES = 4
};

typedef struct {
    size_t sides, rows, columns;
    rk_term function;
} shape;

static shape open_shape(rk_proc *self, rk_term packed) {
    shape grid;
    rk_assert_match(self, packed, "{%, %, %, %}", &grid.sides, &grid.rows, &grid.columns,
                    &grid.function);
    return grid;
}

static size_t neighbour(const shape *grid, size_t index, size_t side) {
    size_t row = index / grid->columns, column = index % grid->columns;
    if (side == LEFT || side == RIGHT)
        column = (column + (side == LEFT ? grid->columns - 1 : 1)) % grid->columns;
    else
        row = (row + (side == ABOVE ? grid->rows - 1 : 1)) % grid->rows;
    return row * grid->columns + column;
}

/* A node */

static rk_term call_node(rk_proc *self, const shape *grid, size_t index, const rk_term *from,
                         const rk_term *to, rk_term input) {
    rk_any_fn *fn = rk__function_or_fail(grid->function);
    if (grid->sides == RING_SIDES) {
        rk_ring_node node = {.index = index,
                             .size = grid->columns,
                             .from_previous = from[LEFT],
                             .from_next = from[RIGHT],
                             .to_previous = to[LEFT],
                             .to_next = to[RIGHT]};
        return ((rk_ring_fn *)fn)(self, &node, input);
    }
    rk_torus_node node = {.row = index / grid->columns,
                          .column = index % grid->columns,
                          .rows = grid->rows,
                          .columns = grid->columns,
                          .from_left = from[LEFT],
                          .from_right = from[RIGHT],
                          .from_above = from[ABOVE],
                          .from_below = from[BELOW],
                          .to_left = to[LEFT],
                          .to_right = to[RIGHT],
                          .to_above = to[ABOVE],
                          .to_below = to[BELOW]};
    return ((rk_torus_fn *)fn)(self, &node, input);
}

static void torus_node(rk_proc *self, rk_term arg) {
    size_t index;
    rk_term organiser, packed, input, from[TORUS_SIDES] = {0}, to[TORUS_SIDES] = {0};
    rk_assert_match(self, arg, "{%, %, %, %}", &organiser, &packed, &index, &input);
    shape grid = open_shape(self, packed);
    for (size_t side = 0; side < grid.sides; side++)
        from[side] = rk_placeholder(self, &to[side]);
    rk_send(self, organiser,
            rk_make(self, "{channels, %, %}", rk_self(self), rk_tuple(self, grid.sides, to)));
    rk_term channels = rk_receive(self, RK_FOREVER);
    for (size_t side = 0; side < grid.sides; side++) {
        to[side] = rk_element(channels, side);
        rk_channel_connect(self, to[side]);
    }
    rk_term result = rk__returned(call_node(self, &grid, index, from, to, input));
    rk_send(self, organiser, rk_make(self, "{result, %, %}", rk_self(self), result));
}
RK_REGISTER(torus_node);

/* The organiser */

typedef struct {
    shape grid;
    rk_term running; /* a map from the pids of the nodes that owe a result to their indexes */
} organiser;

/* Links are not enough: an organiser whose result nobody wants ends with `normal`. */
static void kill_nodes(rk_proc *self, void *data) {
    const organiser *me = data;
    rk_term pid;
    for (rk_map_cursor at = rk_map_begin(me->running); rk_map_next(&at, &pid, NULL);)
        rk_kill(self, pid);
}

static RK_NORETURN void fail_node(rk_proc *self, rk_term index, rk_term reason) {
    rk_exit(self, rk_make(self, "{node_failed, %, %}", index, reason));
}

/* Neighbours in a row share a PE where they can. */
static void start_nodes(rk_proc *self, organiser *me, rk_term packed, rk_term inputs) {
    size_t index = 0, count = me->grid.rows * me->grid.columns, pes = (size_t)rk_pe_count();
    rk_spawn_options options = {
        .link = true, .own_stack = true, .label = rk_atom_name(me->grid.function)};
    RK_FOR_EACH(input, inputs) {
        rk_pe pe = rk__living_pe(self, index * pes / count);
        rk_term pid, number = rk_uint(self, index++);
        rk_term arg = rk_tuple4(self, rk_self(self), packed, number, input);
        if (rk_try_spawn_on(self, pe, torus_node, arg, &options, &pid) != RK_OK)
            fail_node(self, number, rk_reason(self));
        me->running = rk_map_put(self, me->running, pid, number);
    }
}

/* Returns a tuple of what each node sends next. */
static rk_term hear_from_all(rk_proc *self, organiser *me) {
    rk_term heard = rk_map_new(self), terms = RK_NIL, term;
    while (rk_map_size(heard) < me->grid.rows * me->grid.columns) {
        rk_term tag, pid;
        if (!rk_match(self, rk_receive(self, RK_FOREVER), "{%, %, %}", &tag, &pid, &term))
            continue;
        rk_term index = rk_map_get(me->running, pid);
        if (rk_is_none(index))
            continue;
        if (rk_match(self, tag, "'EXIT'"))
            fail_node(self, index, term);
        if (rk_match(self, tag, "result"))
            me->running = rk_map_remove(self, me->running, pid);
        heard = rk_map_put(self, heard, index, term);
    }
    for (rk_map_cursor at = rk_map_begin(heard); rk_map_next(&at, NULL, &term);)
        terms = rk_cons(self, term, terms);
    return rk_tuple_from_list(self, rk_reverse(self, terms));
}

static void introduce(rk_proc *self, const organiser *me, rk_term channels) {
    RK_FOR_EACH_PAIR(pid, index, me->running) {
        rk_term to[TORUS_SIDES];
        for (size_t side = 0; side < me->grid.sides; side++) {
            size_t other = neighbour(&me->grid, rk_uint_value(index), side);
            to[side] = rk_element(rk_element(channels, other), side ^ 1);
        }
        rk_send(self, pid, rk_tuple(self, me->grid.sides, to));
    }
}

static rk_term organise(rk_proc *self, rk_term arg) {
    rk_term packed = rk_element(arg, 0);
    organiser me = {open_shape(self, packed), rk_map_new(self)};
    RK_DEFER(self, kill_nodes, &me);
    rk_trap_exits(self, true);
    start_nodes(self, &me, packed, rk_element(arg, 1));
    introduce(self, &me, hear_from_all(self, &me));
    return hear_from_all(self, &me);
}
RK_REGISTER(organise);

/* The caller */

/* `inputs` is one list, row after row. Stores the results as a list of rows. */
static rk_status run_grid(rk_proc *self, const shape *grid, rk_term inputs, rk_term *rows) {
    rk_term results, arg = rk_make(self, "{{%, %, %, %}, %}", grid->sides, grid->rows,
                                   grid->columns, grid->function, inputs);
    rk_status status =
        rk__await_outcome(self, rk_compute(self, rk_pe_self(), organise, arg), &results);
    if (status != RK_OK)
        return status;
    rk_term all = RK_NIL;
    for (size_t index = rk_arity(results), left = grid->rows; left > 0; left--) {
        rk_term row = RK_NIL;
        for (size_t i = 0; i < grid->columns; i++)
            row = rk_cons(self, rk_element(results, --index), row);
        all = rk_cons(self, row, all);
    }
    *rows = all;
    return RK_OK;
}

rk_status rk_ring(rk_proc *self, rk_ring_fn *fn, rk_term inputs, rk_term *results) {
    rk__check_pointer(__func__, results, "a place for the results");
    shape grid = {RING_SIDES, 1, rk__length(__func__, "a list", inputs),
                  rk__function_name(__func__, (rk_any_fn *)fn)};
    rk_term rows;
    rk_status status = run_grid(self, &grid, inputs, &rows);
    if (status == RK_OK)
        *results = rk_head(rows);
    return status;
}

rk_status rk_torus(rk_proc *self, rk_torus_fn *fn, rk_term inputs, rk_term *results) {
    static const char expected[] = "a list of lists of one length";
    rk__check_pointer(__func__, results, "a place for the results");
    shape grid = {TORUS_SIDES, rk__length(__func__, expected, inputs), 0,
                  rk__function_name(__func__, (rk_any_fn *)fn)};
    if (grid.rows > 0)
        grid.columns = rk__length(__func__, expected, rk_head(inputs));
    rk_term flat = RK_NIL;
    RK_FOR_EACH(row, rk_reverse(self, inputs)) {
        RK_CHECK_ARGUMENT(rk__length(__func__, expected, row) == grid.columns, expected, inputs);
        flat = rk_append(self, row, flat);
    }
    return run_grid(self, &grid, flat, results);
}
