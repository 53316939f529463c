/* scenarios.c: runs the scenarios on the PEs that it was launched with. */
#include "pe/scenario.h"

static const scenario *const groups[] = {signal_scenarios,
                                         packing_scenarios,
                                         placeholder_scenarios,
                                         stream_scenarios,
                                         worker_scenarios,
                                         bound_scenarios,
                                         NULL};

int main(int argc, char **argv) {
    return run_scenarios(argc, argv, groups);
}
