/* test_group.c: groups. */
#include "support/signals.h"

static void check_members(rk_proc *self, rk_term group, rk_term expected) {
    check_equal(self, rk_sort(self, rk_group_members(self, group)), rk_sort(self, expected));
}

STRESSED_TEST(any_term_names_a_group) {
    rk_term me = rk_self(self), other = rk_spawn(self, end_when_told, RK_NONE);
    check(rk_group_join(self, rk_make(self, "{room, #{n => [1]}}"), me));
    check(!rk_group_join(self, rk_make(self, "{room, #{n => [1]}}"), me));
    check(rk_group_join(self, rk_make(self, "{room, #{n => [1]}}"), other));
    check(rk_group_join(self, rk_make(self, "{room, #{n => [1.0]}}"), other));
    rk_term room = rk_make(self, "{room, #{n => [1]}}");
    check_members(self, room, rk_make(self, "[%, %]", me, other));
    check(rk_group_leave(self, room, other) && !rk_group_leave(self, room, other));
    check_members(self, room, rk_make(self, "[%]", me));
    check_members(self, rk_make(self, "{room, #{n => [1.0]}}"), rk_make(self, "[%]", other));
    check_int(rk_group_publish(self, room, room), 1);
    check_next("{room, #{n => [1]}}");
    check(rk_group_leave(self, room, me));
    check_int(rk_group_publish(self, room, room), 0);
    check_no_mail();
}

STRESSED_TEST(a_process_has_left_its_groups_when_its_down_comes) {
    rk_term pid = rk_spawn(self, end_when_told, RK_NONE);
    for (int i = 0; i < 1000; i++)
        check(rk_group_join(self, rk_int(self, i), pid));
    kill_and_wait(self, pid);
    check(!rk_group_join(self, rk_int(self, 0), pid));
    for (int i = 0; i < 1000; i++)
        check_members(self, rk_int(self, i), RK_NIL);
}

STRESSED_TEST(a_member_that_is_full_holds_up_nobody) {
    rk_term ref;
    for (rk_overflow overflow = RK_OVERFLOW_WAIT; overflow <= RK_OVERFLOW_KILL; overflow++) {
        const rk_spawn_options options = {.monitor = &ref,
                                          .mailbox = {.max_count = 2, .overflow = overflow}};
        check(rk_group_join(self, RK_NIL, rk_spawn_with(self, wait_for_ever, RK_NONE, &options)));
    }
    check(rk_group_join(self, RK_NIL, rk_self(self)));
    for (int i = 0; i < 5; i++) {
        check_int(rk_group_publish(self, RK_NIL, rk_int(self, i)), i < 2 ? 4 : 1);
        check(rk_expect(self, RK_NO_WAIT, "%", i));
    }
    check_down("mailbox_full");
    check_int(rk_length(rk_group_members(self, RK_NIL)), 3);
}

static void returns_the_address(rk_proc *self, rk_term unused) {
    (void)unused;
    const void *bytes;
    size_t size;
    check(rk_expect(self, RK_FOREVER, "{news, %}", RK_INTO_BYTES(&bytes, &size)));
    rk_exit(self, rk_uint(self, (uintptr_t)bytes));
}

STRESSED_TEST(a_large_group_shares_one_copy_of_a_large_binary) {
    static const char megabyte[1 << 20];
    int count = multitude(50000);
    rk_term ref, news = rk_make(self, "{news, %}", RK_AS_BYTES(megabyte, sizeof megabyte));
    for (int i = 0; i < count; i++)
        check(rk_group_join(self, RK_NIL,
                            rk_spawn_monitor(self, returns_the_address, RK_NONE, &ref)));
    check_int(rk_length(rk_group_members(self, RK_NIL)), count);
    check_int(rk_group_publish(self, RK_NIL, news), count);
    rk_term address = rk_element(rk_receive(self, PATIENCE), 4);
    check(rk_is_int(address));
    while (--count > 0)
        check_equal(self, rk_element(rk_receive(self, PATIENCE), 4), address);
}

static void churns(rk_proc *self, rk_term unused) {
    (void)unused;
    for (int i = 0; i < multitude(5000); i++) {
        rk_term group = rk_make(self, "{g, %}", random_below(3));
        rk_term ref, pid = rk_spawn_monitor(self, end_when_told, RK_NONE, &ref);
        check(rk_group_join(self, group, pid));
        rk_group_publish(self, group, rk_atom("bye"));
        rk_group_leave(self, group, pid);
        check_down("bye");
    }
}

STRESSED_TEST_WITH(joining_leaving_publishing_and_ending_may_race, .schedulers = 3) {
    rk_term ref;
    for (int i = 0; i < 6; i++)
        rk_spawn_monitor(self, churns, RK_NONE, &ref);
    for (int i = 0; i < 6; i++)
        check_down("normal");
    for (int i = 0; i < 3; i++)
        check_members(self, rk_make(self, "{g, %}", i), RK_NIL);
}

static void joins(rk_proc *self, rk_term pid) {
    rk_group_join(self, RK_NONE, rk_is_none(pid) ? rk_self(self) : pid);
}

PROCESS_TEST(a_bad_group_or_member_is_a_badarg) {
    check_term_contains(self, exit_reason_of(self, joins, RK_NONE), "to name the group");
    check_term_contains(self, exit_reason_of(self, joins, RK_NIL), "a local pid");
}

STRESSED_TEST(a_large_term_names_a_group) {
    rk_term key = RK_NIL;
    for (int i = 0; i < 1000; i++)
        key = rk_cons(self, rk_int(self, i), key);
    check(rk_group_join(self, key, rk_self(self)) && !rk_group_join(self, key, rk_self(self)));
    check_int(rk_length(rk_group_members(self, key)), 1);
    check(rk_group_leave(self, key, rk_self(self)));
}
