/* divide.c: a worker solves its problem depth first, on a stack of its own. When its time is up it
 * hands that stack back, and every part that it has not begun becomes a task. So the cost of
 * messages is bounded by time, whatever the shape of the tree or the size of its leaves.
 *
 *   a place    `{Number, Position}` in an open problem, or `root`: where a solution goes
 *   a task     `{Place, Problem}`, or `{Place, Solutions, Kept}` to combine
 *   a frame    `{Kept, Solved, Parts}`: Solved is reversed, and Parts have not been begun
 *   a report   `{solved, Place, Solution}`, or `{paused, Place, Frames}`, the outermost first
 *
 * Kept is what `divide` returned, wrapped. Each frame but the innermost also waits for the next.
 */
#include "skeleton/divide.h"

rk_term rk__divide_root(rk_proc *self, rk_term problem) {
    return rk_make(self, "{root, %}", problem);
}

rk_term rk__divide_subject(rk_term task) {
    return rk_element(task, 1);
}

/* The worker */

typedef struct {
    rk_term kept, solved, parts;
} frame;

static rk_term push_frame(rk_proc *self, const frame *top, rk_term frames) {
    return rk_cons(self, rk_tuple3(self, top->kept, top->solved, top->parts), frames);
}

static frame pop_frame(rk_term *frames) {
    rk_term top = rk_head(*frames);
    *frames = rk_tail(*frames);
    return (frame){rk_element(top, 0), rk_element(top, 1), rk_element(top, 2)};
}

/* Goes on from the first division, `top`. */
static rk_term descend(rk_proc *self, const rk__recipe *recipe, rk_term place, frame top,
                       int64_t deadline) {
    rk_term below = RK_NIL, part, parts;
    while (rk_now() < deadline) {
        rk_term result;
        if (rk_list_next(&top.parts, &part)) {
            result = rk__recipe_task(self, recipe, part, &parts);
            if (!rk_is_nil(parts)) {
                below = push_frame(self, &top, below);
                top = (frame){rk__wrap(self, result), RK_NIL, parts};
                continue;
            }
        } else {
            result = rk__recipe_combine(self, recipe, rk__unwrap(top.kept),
                                        rk_reverse(self, top.solved));
            if (rk_is_nil(below))
                return rk_make(self, "{solved, %, %}", place, result);
            top = pop_frame(&below);
        }
        top.solved = rk_cons(self, rk__returned(result), top.solved);
    }
    return rk_make(self, "{paused, %, %}", place, rk_reverse(self, push_frame(self, &top, below)));
}

rk_term rk__divide_work(rk_proc *self, const rk__recipe *recipe, rk_term task, int64_t deadline) {
    rk_term place = rk_element(task, 0), subject = rk__divide_subject(task), parts = RK_NIL;
    rk_term result =
        rk_arity(task) == 2
            ? rk__recipe_task(self, recipe, subject, &parts)
            : rk__recipe_combine(self, recipe, rk__unwrap(rk_element(task, 2)), subject);
    if (rk_is_nil(parts))
        return rk_make(self, "{solved, %, %}", place, rk__returned(result));
    return descend(self, recipe, place, (frame){rk__wrap(self, result), RK_NIL, parts}, deadline);
}

/* The coordinator */

typedef struct {
    rk_term place, kept;
    rk_term solved; /* reversed: the solutions that came with its frame */
    rk_term late;   /* the others that have come, in a map by position */
    size_t awaited; /* how many of those there will be */
} open_problem;

/* Keeps the problem open, or has it combined if nothing is missing. */
static void file_problem(rk_proc *self, rk__divide_tree *tree, rk__agenda *agenda, rk_term number,
                         const open_problem *problem) {
    if (rk_map_size(problem->late) < problem->awaited) {
        tree->open = rk_map_put(self, tree->open, number,
                                rk_make(self, "{%, %, %, %, %}", problem->place, problem->kept,
                                        problem->solved, problem->late, problem->awaited));
        return;
    }
    tree->open = rk_map_remove(self, tree->open, number);
    rk_term solved = problem->solved, solution;
    for (rk_map_cursor at = rk_map_begin(problem->late); rk_map_next(&at, NULL, &solution);)
        solved = rk_cons(self, solution, solved);
    rk__agenda_add(
        self, agenda,
        rk_make(self, "[{%, %, %}]", problem->place, rk_reverse(self, solved), problem->kept));
}

static void absorb_solution(rk_proc *self, rk__divide_tree *tree, rk__agenda *agenda, rk_term place,
                            rk_term solution) {
    rk_term number, position;
    if (!rk_match(self, place, "{%, %}", &number, &position)) {
        tree->solution = solution;
        return;
    }
    open_problem problem;
    rk_assert_match(self, rk_map_get(tree->open, number), "{%, %, %, %, %}", &problem.place,
                    &problem.kept, &problem.solved, &problem.late, &problem.awaited);
    problem.late = rk_map_put(self, problem.late, position, solution);
    file_problem(self, tree, agenda, number, &problem);
}

static void absorb_frames(rk_proc *self, rk__divide_tree *tree, rk__agenda *agenda, rk_term place,
                          rk_term frames) {
    while (!rk_is_nil(frames)) {
        frame outer = pop_frame(&frames);
        rk_term number = rk_int(self, tree->made++), tasks = RK_NIL;
        /* Position 0 is for the next frame, if there is one. */
        size_t position = rk_is_nil(frames) ? 0 : 1;
        RK_FOR_EACH(part, outer.parts)
            tasks = rk_make(self, "[{{%, %}, %} | %]", number, position++, part, tasks);
        rk__agenda_add(self, agenda, rk_reverse(self, tasks));
        file_problem(self, tree, agenda, number,
                     &(open_problem){place, outer.kept, outer.solved, rk_map_new(self), position});
        place = rk_make(self, "{%, 0}", number);
    }
}

void rk__divide_absorb(rk_proc *self, rk__divide_tree *tree, rk__agenda *agenda, rk_term report) {
    rk_term place, content;
    if (rk_match(self, report, "{solved, %, %}", &place, &content)) {
        absorb_solution(self, tree, agenda, place, content);
    } else {
        rk_assert_match(self, report, "{paused, %, %}", &place, &content);
        absorb_frames(self, tree, agenda, place, content);
    }
}
