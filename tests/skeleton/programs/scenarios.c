/* scenarios.c: runs the skeletons' scenarios on the PEs that it was launched with. */
#include "skeleton/items.h"

int main(int argc, char **argv) {
    static const scenario *const groups[] = {result_scenarios, job_scenarios, failure_scenarios,
                                             shape_scenarios, NULL};
    return run_scenarios(argc, argv, groups);
}
