/* lost_pe.c: every launched PE but the first dies in the middle of a map, which still completes. It
 * prints how many died. This is no scenario, since the PEs stay dead, and MPI would end the job. */
#include "skeleton/items.h"

#include <signal.h>
#include <stdio.h>

static rk_term square_or_die(rk_proc *self, rk_term item, rk_term shared) {
    static _Atomic int done;
    if (rk_pe_self() > 0 && rk_pe_self() < rk_pe_count() && ++done == 100)
        raise(SIGKILL);
    return square(self, item, shared);
}
RK_REGISTER(square_or_die);

static int dead_pes(rk_proc *self) {
    int dead = 0;
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++)
        dead += !rk_is_none(rk_pe_exit_reason(self, pe));
    return dead;
}

static void app(rk_proc *self, rk_term argv) {
    rk_term numbers = rk_produce(self, 0, count_up, RK_NONE);
    rk_term job = rk_job_map(self, square_or_die, numbers, NULL);
    long n = 0;
    for (; dead_pes(self) < rk_pe_count() - 1; n++)
        check_int(rk_int_value(next_result(self, job).value), n * n);
    for (long handed_out = (long)progress_of(job).total; n < handed_out; n++)
        check_int(rk_int_value(next_result(self, job).value), n * n);
    check(progress_of(job).retried > 0);

    rk_term squares;
    check_ok(rk_parallel_map(self, square, count_to(self, 3), NULL, &squares));
    check_term(self, squares, "[1, 4, 9]");
    const rk_stage stages[] = {{.each = square}, {.each = square}};
    check_term(self, next_of(self, rk_pipeline(self, rk_make(self, "[3]"), 2, stages)), "81");
    printf("%d\n", dead_pes(self));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
