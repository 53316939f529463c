/* The order of locks, which the checked variety enforces, and conditions. */
#include "support/harness.h"

#include "heap/shared.h"
#include "platform/lock.h"

#include <signal.h>

static RK_MUTEX(RK_RANK_POLLER) outer;
static RK_SPIN_LOCK(RK_RANK_PAGES) inner;
static RK_SPIN_LOCK(RK_RANK_PAGES) other_inner;

static void lock_in_order(void) {
    rk__mutex_lock(&outer);
    rk__lock_acquire(&inner);
    rk__mutex_unlock(&outer);
    rk__lock_release(&inner);
    rk__assert_may_block("a test");
}

static void lock_out_of_order(void) {
    rk__lock_acquire(&inner);
    rk__mutex_lock(&outer);
}

static void lock_two_of_a_rank(void) {
    rk__lock_acquire(&inner);
    rk__lock_acquire(&other_inner);
}

TEST(a_lock_out_of_order_aborts_and_names_both) {
    check_int(exit_status_of(lock_in_order), 0);
    check_int(exit_status_of(lock_out_of_order), 128 + SIGABRT);
    check_logged("POLLER is locked under PAGES");
    check_int(exit_status_of(lock_two_of_a_rank), 128 + SIGABRT);
    check_logged("PAGES is locked under PAGES");
}

static void block_under_a_lock(void) {
    rk__mutex_lock(&outer);
    rk__assert_may_block("a destructor");
}

static void block_a_service_thread(void) {
    rk__become_service_thread("rk-janitor");
    rk__assert_may_block("a write");
}

TEST(foreign_work_aborts_under_a_lock_and_on_a_service_thread) {
    check_int(exit_status_of(block_under_a_lock), 128 + SIGABRT);
    check_logged("a destructor under the lock POLLER");
    check_int(exit_status_of(block_a_service_thread), 128 + SIGABRT);
    check_logged("a write on the thread rk-janitor");
}

static int destroyed;

static void count_destroyed(rk__shared *shared) {
    (void)shared;
    rk__assert_may_block("a destructor");
    destroyed++;
}

static void release_one_of_two_under_a_lock(void) {
    rk__mutex_lock(&outer);
    rk__shared_release(&(rk__shared){.references = 2, .destroy = count_destroyed});
}

TEST(any_release_under_a_lock_aborts_unless_destructors_are_deferred) {
    check_int(exit_status_of(release_one_of_two_under_a_lock), 128 + SIGABRT);
    check_logged("a release that may run a destructor under the lock POLLER");

    rk__shared shared = {.references = 1, .destroy = count_destroyed};
    rk__defer_destructors();
    rk__mutex_lock(&outer);
    rk__defer_destructors();
    rk__shared_release(&shared);
    rk__resume_destructors();
    rk__mutex_unlock(&outer);
    check_int(destroyed, 0);
    rk__resume_destructors();
    check_int(destroyed, 1);
}

enum {
    TURNS = 2000
};

static rk__condition turn_changed;
static int turn;

static void *take_turns(void *parity) {
    rk__mutex_lock(&outer);
    for (int own = (int)(intptr_t)parity; own < TURNS; own += 2) {
        while (turn != own)
            (void)rk__condition_wait(&turn_changed, &outer, RK_NEVER);
        turn++;
        rk__condition_wake_one(&turn_changed);
    }
    rk__mutex_unlock(&outer);
    return NULL;
}

TEST(a_condition_loses_no_wake_and_keeps_its_deadline) {
    pthread_t odd;
    check(pthread_create(&odd, NULL, take_turns, (void *)1) == 0);
    take_turns(NULL);
    pthread_join(odd, NULL);
    check_int(turn, TURNS);

    int64_t deadline = rk__os_now() + 2000000;
    rk__mutex_lock(&outer);
    while (rk__condition_wait(&turn_changed, &outer, deadline)) {
    }
    rk__mutex_unlock(&outer);
    check(rk__os_now() >= deadline);
}
