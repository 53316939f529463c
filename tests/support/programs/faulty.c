/* faulty.c: tests that go wrong on purpose, for test_harness.sh. */
#include "support/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

TEST(wrong_number) {
    fputs("a clue\n", stderr);
    check_int(1 + 1, 3);
}

static void *needs_an_argument(void *argument) {
    check(argument != NULL);
    return NULL;
}

TEST(fails_on_a_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, needs_an_argument, NULL);
    pthread_join(thread, NULL);
}

static void failing_child(void) {
    fail_test("in the child");
}

TEST(fails_in_a_child) {
    exit_status_of(failing_child);
}

TEST(crashes) {
    abort();
}

TEST(exits_early) {
    exit(0);
}

TEST(hangs) {
    pause();
}

TEST(prints_a_random_number) {
    fail_test("drew %ju", (uintmax_t)random_bits());
}

TEST(reads_its_log) {
    fputs("one\n", stderr);
    clear_log();
    fputs("two\n", stderr);
    check_logged("two");
    check_string(captured_log(), "two\n");
}

TEST(skips) {
    skip_test("on purpose");
}
