/* The inspector leaves the host's descriptors alone. */
#include "support/harness.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    SEARCHED = 256 /* descriptors */
};

static void find_open(bool is_open[SEARCHED]) {
    for (int fd = 0; fd < SEARCHED; fd++)
        is_open[fd] = fcntl(fd, F_GETFD) >= 0;
}

static void stop(rk_runtime *runtime) {
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
}

TEST(descriptors_that_the_host_has_taken_over_are_left_alone) {
    bool before[SEARCHED], running[SEARCHED];
    int ends[2], taken = 0;
    rk_runtime *runtime;
    check_int(pipe(ends), 0);
    find_open(before);
    check_ok(rk_start(NULL, &runtime));
    find_open(running);
    for (int fd = 0; fd < SEARCHED; fd++)
        taken += running[fd] && !before[fd] && dup2(ends[0], fd) == fd;
    check(taken > 0);
    stop(runtime);
    find_open(before);
    for (int fd = 0; fd < SEARCHED; fd++)
        check_int(before[fd], running[fd]);
}

TEST(a_runtime_gives_its_descriptors_back_and_takes_no_standard_stream) {
    bool before[SEARCHED], after[SEARCHED];
    rk_runtime *runtime;
    close(STDIN_FILENO);
    find_open(before);
    check_ok(rk_start(NULL, &runtime));
    check_int(fcntl(STDIN_FILENO, F_GETFD), -1);
    stop(runtime);
    find_open(after);
    for (int fd = 0; fd < SEARCHED; fd++)
        check_int(after[fd], before[fd]);
}
