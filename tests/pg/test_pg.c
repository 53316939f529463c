/* Scopes on one PE. tests/pg/test_scenarios.sh has several, and tests/erlang has nodes. */
#include "support/signals.h"

#include <math.h>

static rk_term members(rk_proc *self, rk_term scope, rk_term group) {
    return rk_sort(self, rk_pg_members(self, scope, group));
}

static rk_term new_member(rk_proc *self, rk_term group) {
    rk_term pid = rk_spawn(self, wait_for_ever, RK_NONE);
    check(rk_pg_join(self, RK_NONE, group, pid));
    return pid;
}

STRESSED_TEST(joins_are_counted_and_groups_and_scopes_are_apart) {
    rk_term me = rk_self(self), other = rk_atom("other");
    rk_term groups =
        rk_make(self, "[1, 1.0, a, {}, {1}, {1.0}, {a}, #{k => 1}, [], [a], <<\"a\">>]");
    RK_FOR_EACH(group, groups) {
        check_term(self, members(self, RK_NONE, group), "[]");
        rk_pg_join(self, RK_NONE, group, me);
        check(rk_pg_join(self, rk_atom("pg"), group, me));
    }
    check_equal(self, rk_sort(self, rk_pg_groups(self, RK_NONE)), groups);
    check_term(self, rk_pg_groups(self, other), "[]");
    check_term(self, rk_group_members(self, rk_atom("a")), "[]");
    RK_FOR_EACH(group, groups) {
        check(!rk_pg_leave(self, other, group, me));
        check(rk_match(self, members(self, RK_NONE, group), "[%, %]", me, me));
        check(rk_pg_leave(self, RK_NONE, group, me));
        check(rk_match(self, rk_pg_local_members(self, RK_NONE, group), "[%]", me));
        check(rk_pg_leave(self, RK_NONE, group, me));
        check(!rk_pg_leave(self, RK_NONE, group, me));
    }
    check_term(self, rk_pg_groups(self, RK_NONE), "[]");
}

STRESSED_TEST(watchers_hear_of_each_change_until_they_stop) {
    rk_term a = rk_atom("a"), b = rk_atom("b"), first = new_member(self, a), before;
    rk_term of_a = rk_pg_monitor(self, RK_NONE, a, &before);
    check(rk_match(self, before, "[%]", first));
    rk_term of_all = rk_pg_monitor(self, RK_NONE, RK_NONE, &before);
    check_equal(self, before, rk_make(self, "#{a => [%]}", first));

    rk_pg_join(self, RK_NONE, b, first);
    check(rk_expect(self, RK_NO_WAIT, "{%, join, b, [%]}", of_all, first));
    check_no_mail();
    rk_kill(self, first);
    check(rk_expect(self, PATIENCE, "{%, leave, a, [%]}", of_a, first));
    check(rk_expect(self, PATIENCE, "{%, leave, b, [%]}", of_all, first));
    check(rk_pg_demonitor_flush(self, RK_NONE, of_all));
    check(!rk_pg_demonitor_flush(self, RK_NONE, of_all));
    check_no_mail();

    check(!rk_pg_join(self, RK_NONE, a, first)); /* which has ended */
    check_no_mail();
    check_term(self, rk_pg_groups(self, RK_NONE), "[]");
}

static void take_when_told(rk_proc *self, rk_term parent) {
    wait_until(self, !rk_is_none(rk_whereis(self, rk_atom("go"))));
    for (;;)
        rk_send(self, parent, rk_receive(self, RK_FOREVER));
}

static void tell_go(rk_proc *self, rk_term unused) {
    check(rk_expect(self, PATIENCE, "third"));
    check_ok(rk_register(self, rk_atom("go"), rk_self(self)));
    wait_for_ever(self, unused);
}

PROCESS_TEST(publishing_serves_those_with_room_first_and_waits_only_so_long) {
    rk_term group = rk_atom("g");
    rk_term slow = rk_spawn_with(self, take_when_told, rk_self(self),
                                 &(rk_spawn_options){.mailbox.max_count = 1});
    rk_pg_join(self, RK_NONE, group, rk_spawn(self, tell_go, RK_NONE));
    rk_pg_join(self, RK_NONE, group, slow);
    check_int(rk_pg_publish(self, RK_NONE, group, rk_atom("first"), RK_NO_WAIT), 2);
    check_int(rk_pg_publish(self, RK_NONE, group, rk_atom("second"), RK_MILLIS(1)), 1);
    check_int(rk_pg_publish(self, RK_NONE, group, rk_atom("third"), RK_FOREVER), 2);
    check_next("first");
    check_next("third");
}

static void join_group(rk_proc *self, rk_term group) {
    rk_pg_join(self, RK_NONE, group, rk_self(self));
}

static void read_scope(rk_proc *self, rk_term scope) {
    rk_pg_groups(self, scope);
}

static rk_term zeros(rk_proc *self, size_t size) {
    rk_builder bytes = {0};
    memset(rk_builder_extend(self, &bytes, size), 0, size);
    return rk_builder_finish(self, &bytes);
}

PROCESS_TEST(what_cannot_be_a_group_or_a_scope_ends_only_the_caller) {
    rk_term member = new_member(self, rk_atom("kept")), vast = RK_NIL;
    for (int i = 0; i < 60; i++)
        vast = rk_tuple2(self, vast, vast);
    RK_FOR_EACH(group, rk_make(self, "[{%}, [%], #{a => %}, %, %]", new_token(self, 0), NAN, -0.0,
                               vast, zeros(self, 1 << 20))) {
        check_term_contains(self, exit_reason_of(self, join_group, group), "rk_pg_join: expected");
    }
    check_term(self, exit_reason_of(self, join_group, zeros(self, (1 << 20) - 1)), "normal");
    check(rk_match(self, members(self, RK_NONE, rk_atom("kept")), "[%]", member));

    check_ok(rk_register(self, rk_atom("taken"), rk_self(self)));
    rk_table_new(self, &(rk_table_options){.name = rk_atom("tabled")});
    check_term_contains(self, exit_reason_of(self, read_scope, rk_atom("taken")),
                        "another process has its name");
    check_term_contains(self, exit_reason_of(self, read_scope, rk_atom("tabled")),
                        "another table has its name");
    check_term_contains(self, exit_reason_of(self, read_scope, rk_int(self, 1)), "a scope");
}

PROCESS_TEST(a_scope_that_is_killed_starts_again_empty) {
    new_member(self, rk_atom("old"));
    kill_and_wait(self, rk_whereis(self, rk_atom("pg")));
    new_member(self, rk_atom("new"));
    check_term(self, rk_pg_groups(self, RK_NONE), "[new]");
}

static void join_and_wait(rk_proc *self, rk_term group) {
    join_group(self, group);
    rk_pg_monitor(self, RK_NONE, rk_self(self), NULL);
    wait_for_ever(self, RK_NONE);
}

PROCESS_TEST(a_crowd_can_start_a_scope_at_once_and_leaves_nothing) {
    rk_term group = rk_atom("crowd");
    int count = multitude(10000);
    for (int i = 0; i < count; i++)
        rk_spawn_with(self, join_and_wait, group, &(rk_spawn_options){.compact = true});
    wait_until(self, !rk_is_none(rk_table_whereis(self, rk_atom("pg"))) &&
                         rk_table_size(self, rk_atom("pg")) > (size_t)count);
    rk_term crowd = rk_pg_members(self, RK_NONE, group), server = rk_whereis(self, rk_atom("pg"));
    check_int(rk_length(crowd), count);
    RK_FOR_EACH(pid, crowd) {
        rk_kill(self, pid);
    }
    wait_until(self, rk_is_nil(rk_pg_groups(self, RK_NONE)));
    wait_until(self, stats_of(self, server).heap_size < 256 << 10);
}
