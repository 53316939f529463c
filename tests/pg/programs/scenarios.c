/* scenarios.c: scopes that span the PEs that this is launched with, and workers. */
#include "pe/scenario.h"
#include "support/probes.h"

static void member(rk_proc *self, rk_term arg) {
    rk_pg_join(self, rk_element(arg, 1), rk_element(arg, 2), rk_self(self));
    rk_send(self, rk_element(arg, 0), rk_atom("joined"));
    echo(self, RK_NONE);
}
RK_REGISTER(member);

static rk_term new_member(rk_proc *self, rk_pe pe, rk_term scope, rk_term group) {
    rk_term pid = rk_spawn_on(self, pe, member, rk_tuple3(self, rk_self(self), scope, group));
    check(rk_expect(self, PATIENCE, "joined"));
    return pid;
}

static rk_term sorted_members(rk_proc *self, rk_term arg) {
    return rk_sort(self, rk_pg_members(self, rk_element(arg, 0), rk_element(arg, 1)));
}
RK_REGISTER(sorted_members);

static rk_term members_on(rk_proc *self, rk_pe pe, rk_term scope, rk_term group) {
    return value_of(self, rk_compute(self, pe, sorted_members, rk_tuple2(self, scope, group)));
}

static void await_everywhere(rk_proc *self, rk_term scope, rk_term group, rk_term pids) {
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++)
        wait_until(self, rk_equal(members_on(self, pe, scope, group), rk_sort(self, pids)));
}

static void members_of_any_pe_are_listed_on_every_one(rk_proc *self) {
    rk_term scope = rk_atom("spanning"), group = rk_make(self, "{room, <<\"a\">>}"), pids = RK_NIL;
    for (int n = 2; n >= 0; n--) {
        pids = rk_cons(self, new_member(self, far(n), scope, group), pids);
        check_equal(self, members_on(self, 0, scope, group), rk_sort(self, pids));
    }
    await_everywhere(self, scope, group, pids);
    check_int(rk_pg_publish(self, scope, group, rk_make(self, "{%, hi}", rk_self(self)), PATIENCE),
              3);
    for (int n = 0; n < 3; n++)
        check_term(self, next_message(self), "hi");
    check_int(rk_length(rk_pg_local_members(self, scope, group)), rk_pe_count() == 1 ? 3 : 1);
    for (rk_term pid; rk_list_next(&pids, &pid); await_everywhere(self, scope, group, pids))
        rk_kill(self, pid);
}

static void a_worker_sees_the_members_at_once_and_takes_its_own_with_it(rk_proc *self) {
    rk_term scope = rk_atom("working"), group = rk_atom("pool");
    rk_term stays = rk_make(self, "[%]", new_member(self, far(1), scope, group));
    rk_term ref = rk_pg_monitor(self, scope, group, NULL);
    rk_pe worker;
    check_ok(rk_worker_start(self, NULL, &worker));
    check_equal(self, members_on(self, worker, scope, group), stays);
    rk_term goes = new_member(self, worker, scope, group);
    check(rk_expect(self, PATIENCE, "{%, join, pool, [%]}", ref, goes));
    await_everywhere(self, scope, group, rk_cons(self, goes, stays));
    rk_worker_kill(self, worker);
    check(rk_expect(self, PATIENCE, "{%, leave, pool, [%]}", ref, goes));
    await_everywhere(self, scope, group, stays);
    rk_kill(self, rk_head(stays));
}

static void other_pes_members_return_when_the_hub_is_killed(rk_proc *self) {
    rk_term scope = rk_atom("hurt"), group = rk_atom("g");
    rk_term afar = new_member(self, far(1), scope, group), near = new_member(self, 0, scope, group);
    await_everywhere(self, scope, group, rk_make(self, "[%, %]", afar, near));
    rk_term hub = rk_monitor(self, scope);
    rk_kill(self, rk_whereis(self, scope));
    check_term(self, down_reason(self, hub), "killed");
    await_everywhere(self, scope, group, far(1) == 0 ? RK_NIL : rk_make(self, "[%]", afar));
    rk_kill(self, afar);
    rk_kill(self, near);
}

static void a_name_in_use_on_pe_0_fails_a_caller_elsewhere(rk_proc *self) {
    rk_term scope = rk_atom("occupied"), monitor;
    check_ok(rk_register(self, scope, rk_self(self)));
    check_ok(rk_try_spawn_on(self, far(1), member, rk_tuple3(self, rk_self(self), scope, scope),
                             &(rk_spawn_options){.monitor = &monitor}, NULL));
    check_term_contains(self, down_reason(self, monitor), "another process has its name");
}

static const scenario all[] = {
    SCENARIO(members_of_any_pe_are_listed_on_every_one),
    SCENARIO(a_worker_sees_the_members_at_once_and_takes_its_own_with_it),
    SCENARIO(other_pes_members_return_when_the_hub_is_killed),
    SCENARIO(a_name_in_use_on_pe_0_fails_a_caller_elsewhere),
    {0}};

int main(int argc, char **argv) {
    return run_scenarios(argc, argv, (const scenario *const[]){all, NULL});
}
