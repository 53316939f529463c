/* divide.c: a worker solves its problem depth first, on a stack of its own. When its time is up it
 * hands that stack back, and every part that it has not begun becomes a task. So the cost of
 * messages is bounded by time, whatever the shape of the tree or the size of its leaves. Frames
 * whose parts are all solved go to a worker again, to be combined.
 *
 *   a place    `{Number, Position}` in an open frame, or `root`: where a solution goes
 *   a task     `{Place, Problem}`, or `{Place, Solutions, Frames}`, the innermost first
 *   a report   `{solved, Place, Solution}`, or `{paused, Place, Frames}`, the outermost first
 *
 * In a stack, each frame but the innermost also waits for the solution of the one inside it.
 */
#include "skeleton/divide.h"

enum {
    MOST_FRAMES = 1024 /* in one task, since those that it has no time for travel back */
};

/* A problem that has been divided. Its lists are in the order of its parts. */
typedef struct {
    rk_term kept;   /* what `divide` returned, wrapped */
    rk_term before; /* solutions, reversed */
    rk_term parts;  /* that have not been begun */
    rk_term after;  /* solutions */
} frame;

static rk_term push_frame(rk_proc *self, const frame *top, rk_term frames) {
    return rk_cons(self, rk_tuple4(self, top->kept, top->before, top->parts, top->after), frames);
}

static frame pop_frame(rk_term *frames) {
    rk_term top = rk_head(*frames);
    *frames = rk_tail(*frames);
    return (frame){rk_element(top, 0), rk_element(top, 1), rk_element(top, 2), rk_element(top, 3)};
}

static rk_term solutions_of(rk_proc *self, const frame *whole) {
    rk_term solutions = whole->after;
    RK_FOR_EACH(solution, whole->before)
        solutions = rk_cons(self, solution, solutions);
    return solutions;
}

rk_term rk__divide_root(rk_proc *self, rk_term problem) {
    return rk_make(self, "{root, %}", problem);
}

rk_term rk__divide_subject(rk_term task) {
    return rk_element(task, 1);
}

/* The worker */

static rk_term work_on(rk_proc *self, const rk__job_spec *spec, rk_term place, frame top,
                       rk_term below, int64_t deadline) {
    do {
        rk_term part, parts = RK_NIL, result;
        if (rk_list_next(&top.parts, &part)) {
            result = rk__job_spec_task(self, spec, part, &parts);
        } else {
            result =
                rk__job_spec_combine(self, spec, rk__unwrap(top.kept), solutions_of(self, &top));
            if (rk_is_nil(below))
                return rk_make(self, "{solved, %, %}", place, result);
            top = pop_frame(&below);
        }
        if (rk_is_nil(parts)) {
            top.before = rk_cons(self, rk__returned(result), top.before);
        } else {
            below = push_frame(self, &top, below);
            top = (frame){rk__wrap(self, result), RK_NIL, parts, RK_NIL};
        }
    } while (rk_now() < deadline && !rk_cancelled(self));
    return rk_make(self, "{paused, %, %}", place, rk_reverse(self, push_frame(self, &top, below)));
}

rk_term rk__divide_work(rk_proc *self, const rk__job_spec *spec, rk_term task, int64_t deadline) {
    rk_term place = rk_element(task, 0), frames, parts;
    if (rk_match(self, task, "{_, _, %}", &frames)) {
        frame top = pop_frame(&frames);
        return work_on(self, spec, place, top, frames, deadline);
    }
    rk_term result = rk__job_spec_task(self, spec, rk__divide_subject(task), &parts);
    if (rk_is_nil(parts))
        return rk_make(self, "{solved, %, %}", place, rk__returned(result));
    frame top = {rk__wrap(self, result), RK_NIL, parts, RK_NIL};
    if (rk_now() < deadline)
        return work_on(self, spec, place, top, RK_NIL, deadline);
    return rk_make(self, "{paused, %, %}", place, push_frame(self, &top, RK_NIL));
}

/* The coordinator */

/* A frame whose parts have become tasks. */
typedef struct {
    rk_term place;
    frame frame;
    rk_term solved; /* the solutions of those tasks, in a map by position */
    size_t missing;
} open_frame;

static open_frame find_open(rk_proc *self, const rk__divide_tree *tree, rk_term number) {
    open_frame open;
    rk_term frames;
    rk_assert_match(self, rk_map_get(tree->open, number), "{%, %, %, %}", &open.place, &frames,
                    &open.solved, &open.missing);
    open.frame = pop_frame(&frames);
    return open;
}

/* Moves the solutions of `open` into its frame, on either side of the position `gap`. */
static frame close_frame(rk_proc *self, rk__divide_tree *tree, rk_term number,
                         const open_frame *open, rk_term gap) {
    frame closed = open->frame;
    rk_term later = RK_NIL;
    RK_FOR_EACH_PAIR(position, solution, open->solved) {
        rk_term *side = rk_compare(position, gap) < 0 ? &closed.before : &later;
        *side = rk_cons(self, solution, *side);
    }
    RK_FOR_EACH(solution, later)
        closed.after = rk_cons(self, solution, closed.after);
    tree->open = rk_map_remove(self, tree->open, number);
    return closed;
}

/* Makes one task of a frame that lacks nothing, and of the enclosing frames that lack only its
 * solution. */
static rk_term combining_task(rk_proc *self, rk__divide_tree *tree, rk_term number,
                              open_frame open) {
    rk_term gap = rk_int(self, 0), place = open.place;
    frame closed = close_frame(self, tree, number, &open, gap);
    rk_term solutions = solutions_of(self, &closed), frames = push_frame(self, &closed, RK_NIL);
    for (int n = 1; n < MOST_FRAMES && rk_match(self, place, "{%, %}", &number, &gap); n++) {
        open = find_open(self, tree, number);
        if (open.missing > 1)
            break;
        closed = close_frame(self, tree, number, &open, gap);
        frames = push_frame(self, &closed, frames);
        place = open.place;
    }
    return rk_tuple3(self, place, solutions, rk_reverse(self, frames));
}

static void file_frame(rk_proc *self, rk__divide_tree *tree, rk__work_queue *work_queue,
                       rk_term number, const open_frame *open) {
    if (open->missing == 0) {
        rk_term task = combining_task(self, tree, number, *open);
        rk__work_queue_add(self, work_queue, rk_cons(self, task, RK_NIL));
        return;
    }
    rk_term packed = rk_make(self, "{%, %, %, %}", open->place,
                             push_frame(self, &open->frame, RK_NIL), open->solved, open->missing);
    tree->open = rk_map_put(self, tree->open, number, packed);
}

static void absorb_solution(rk_proc *self, rk__divide_tree *tree, rk__work_queue *work_queue,
                            rk_term place, rk_term solution) {
    rk_term number, position;
    if (!rk_match(self, place, "{%, %}", &number, &position)) {
        tree->solution = solution;
        return;
    }
    open_frame open = find_open(self, tree, number);
    open.solved = rk_map_put(self, open.solved, position, solution);
    open.missing--;
    file_frame(self, tree, work_queue, number, &open);
}

static void absorb_frames(rk_proc *self, rk__divide_tree *tree, rk__work_queue *work_queue,
                          rk_term place, rk_term frames) {
    while (!rk_is_nil(frames)) {
        open_frame open = {place, pop_frame(&frames), rk_map_new(self)};
        rk_term number = rk_int(self, tree->made++), tasks = RK_NIL, part;
        open.missing = rk_is_nil(frames) ? 0 : 1; /* the next frame has position 0 */
        while (rk_list_next(&open.frame.parts, &part))
            tasks = rk_make(self, "[{{%, %}, %} | %]", number, open.missing++, part, tasks);
        rk__work_queue_add(self, work_queue, rk_reverse(self, tasks));
        file_frame(self, tree, work_queue, number, &open);
        place = rk_make(self, "{%, 0}", number);
    }
}

void rk__divide_absorb(rk_proc *self, rk__divide_tree *tree, rk__work_queue *work_queue,
                       rk_term report) {
    rk_term place, content;
    if (rk_match(self, report, "{solved, %, %}", &place, &content)) {
        absorb_solution(self, tree, work_queue, place, content);
    } else {
        rk_assert_match(self, report, "{paused, %, %}", &place, &content);
        absorb_frames(self, tree, work_queue, place, content);
    }
}
