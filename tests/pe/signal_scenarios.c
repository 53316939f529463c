/* Spawning, sending, links, monitors, aliases and calls between PEs. */
#include "pe/scenario.h"
#include "support/probes.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>

static void stop(rk_proc *self, rk_term server) {
    rk_send(self, server, rk_make(self, "{exit, normal}"));
}

static void a_process_starts_where_it_is_asked_to(rk_proc *self) {
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++) {
        rk_term pid = rk_spawn_on(self, pe, echo, RK_NONE);
        check_int(rk_pe_of(pid), pe);
        check_int(rk_int_value(value_of(self, rk_compute(self, pe, which_pe, RK_NONE))), pe);
        check(rk_is_none(rk_pe_exit_reason(self, pe)));
        stop(self, pid);
    }
}

static rk_pe placed(rk_proc *self, rk_pe where) {
    return (rk_pe)rk_int_value(value_of(self, rk_compute(self, where, which_pe, RK_NONE)));
}

static void turns_and_chance_reach_every_pe(rk_proc *self) {
    rk_pe count = rk_pe_count(), first = placed(self, RK_PE_NEXT);
    for (rk_pe i = 1; i <= count; i++)
        check_int(placed(self, RK_PE_NEXT), (first + i) % count);
    rk_term seen = rk_map_new(self);
    for (int tries = 0; rk_map_size(seen) < (size_t)count; tries++) {
        rk_pe pe = placed(self, RK_PE_RANDOM);
        check_range(pe, 0, count - 1);
        check_range(tries, 0, 100 * count);
        seen = rk_map_put(self, seen, rk_int(self, pe), RK_NIL);
    }
}

static void unregistered(rk_proc *self, rk_term arg) {
    rk_spawn_on(self, 0, unregistered, RK_NONE);
}

static void spawn_nowhere(rk_proc *self, rk_term pe) {
    rk_spawn_on(self, (rk_pe)rk_int_value(pe), echo, RK_NONE);
}

static void a_bad_spawn_says_what_is_wrong(rk_proc *self) {
    check_term_contains(self, exit_reason_of(self, unregistered, RK_NONE), "RK_REGISTER");
    check_term_contains(self, exit_reason_of(self, spawn_nowhere, rk_int(self, -7)), "badarg");
    check_term(self, exit_reason_of(self, spawn_nowhere, rk_int(self, 9999)),
               "{noconnection, {pe_down, 9999, noconnection}}");
    check(!rk_register_function("echo", NULL));
    check(rk_register_function("taken", (rk_any_fn *)stop));
    check(!rk_register_function("taken", (rk_any_fn *)spawn_nowhere));
}

static void grow(rk_proc *self, rk_term list) {
    for (;;)
        list = rk_cons(self, RK_NIL, list);
}
RK_REGISTER(grow);

static void describe_self(rk_proc *self, rk_term parent) {
    rk_process_stats stats;
    check_ok(rk_process_info(self, rk_self(self), &stats));
    rk_send(self, parent, rk_make(self, "{%, %}", RK_AS_TEXT(stats.label), stats.name));
    grow(self, rk_receive(self, RK_FOREVER));
}
RK_REGISTER(describe_self);

static void spawn_options_cross(rk_proc *self) {
    rk_term pid, monitor;
    rk_spawn_options options = {.label = "described",
                                .name = rk_atom("unique"),
                                .monitor = &monitor,
                                .heap = {.max_size = 4096}};
    check_ok(rk_try_spawn_on(self, far(1), describe_self, rk_self(self), &options, &pid));
    check_term(self, next_message(self), "{<<\"described\">>, unique}");
    rk_term first_monitor = monitor;
    check_status(rk_try_spawn_on(self, far(1), echo, RK_NONE, &options, NULL), RK_EXISTS);
    rk_send(self, pid, RK_NIL);
    check_term(self, down_reason(self, first_monitor), "max_heap_size");
}

static void a_process_that_dies_at_birth_leaves_nobody_waiting(rk_proc *self) {
    rk_term channel, placeholder = rk_placeholder(self, &channel);
    rk_term too_big = rk_tuple2(self, channel, count_to(self, is_stressed() ? 1000 : 100000));
    rk_status status = rk_try_spawn_on(self, far(1), grow, too_big,
                                       &(rk_spawn_options){.heap = {.max_size = 4096}}, NULL);
    check(status == RK_OK || status == RK_EXITED);
    check_status(end_of(self, placeholder), RK_EXITED);
    check_term(self, rk_reason(self), "max_heap_size");
}

static void exit_at_once(rk_proc *self, rk_term reason) {
    rk_exit(self, reason);
}
RK_REGISTER(exit_at_once);

static void links_made_at_spawn_catch_the_quickest_exit(rk_proc *self) {
    rk_trap_exits(self, true);
    for (int i = 0; i < 100; i++) {
        rk_term pid, monitor, reason = rk_make(self, "{gone, %}", i);
        check_ok(rk_try_spawn_on(self, far(1), exit_at_once, reason,
                                 &(rk_spawn_options){.link = true, .monitor = &monitor}, &pid));
        check_equal(self, next_message(self), rk_make(self, "{'EXIT', %, %}", pid, reason));
        check_equal(self, next_message(self),
                    rk_make(self, "{'DOWN', %, process, %, %}", monitor, pid, reason));
    }
}

static void messages_keep_their_order_and_come_before_the_down(rk_proc *self) {
    rk_term pid = rk_spawn_on(self, far(1), echo, RK_NONE), monitor = rk_monitor(self, pid);
    rk_term large = patterned(self, 100000);
    for (int i = 0; i < 2000; i++)
        rk_send(self, pid,
                rk_make(self, "{%, {%, %}}", rk_self(self), i, i % 100 ? RK_NIL : large));
    stop(self, pid);
    for (int i = 0; i < 2000; i++)
        check(rk_match(self, next_message(self), "{%, _}", i));
    check(rk_match(self, next_message(self), "{'DOWN', %, process, %, normal}", monitor, pid));
}

static void links_with_the_dead_fire_with_noproc(rk_proc *self) {
    rk_term pid = rk_spawn_on(self, far(1), echo, RK_NONE), monitor = rk_monitor(self, pid);
    rk_kill(self, pid);
    check_term(self, down_reason(self, monitor), "killed");
    check_term(self, down_reason(self, rk_monitor(self, pid)), "noproc");
    rk_trap_exits(self, true);
    rk_link(self, pid);
    check(rk_match(self, next_message(self), "{'EXIT', %, noproc}", pid));
}

static void link_and_fail(rk_proc *self, rk_term pid) {
    rk_link(self, pid);
    rk_exit(self, rk_atom("broken"));
}
RK_REGISTER(link_and_fail);

static void a_link_carries_a_crash_and_an_unlink_stops_it(rk_proc *self) {
    rk_term pid = rk_spawn_on(self, far(1), echo, RK_NONE), monitor = rk_monitor(self, pid);
    echoed(self, pid, RK_NIL);
    rk_link(self, pid);
    rk_unlink(self, pid);
    rk_term cancelled = rk_monitor(self, pid);
    check(rk_demonitor(self, cancelled));
    echoed(self, pid, RK_NIL);
    rk_spawn_on(self, far(2), link_and_fail, pid);
    check_term(self, down_reason(self, monitor), "broken");
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
}

/* Links and unlinks while its parent does the same, and then ends when it is told to. */
static void flicker(rk_proc *self, rk_term parent) {
    for (int i = 0; i < 50; i++) {
        rk_link(self, parent);
        rk_unlink(self, parent);
    }
    rk_send(self, parent, rk_atom("done"));
    rk_exit(self, rk_receive(self, RK_FOREVER));
}
RK_REGISTER(flicker);

static void both_ends_agree_on_a_link_after_crossing_unlinks(rk_proc *self) {
    rk_trap_exits(self, true);
    for (int round = 0; round < 10; round++) {
        rk_term pid = rk_spawn_on(self, far(1), flicker, rk_self(self));
        rk_term monitor = rk_monitor(self, pid);
        for (int i = 0; i < 50; i++) {
            rk_unlink(self, pid);
            rk_link(self, pid);
        }
        check_term(self, next_message(self), "done");
        rk_link(self, pid);
        rk_send(self, pid, rk_atom("over"));
        check(rk_match(self, next_message(self), "{'EXIT', %, over}", pid));
        check_term(self, down_reason(self, monitor), "over");
    }
}

static void a_name_is_reached_through_its_node(rk_proc *self) {
    rk_term pid, name = rk_make(self, "{named_echo, %}", rk_pe_node(far(1)));
    check(rk_match(self, down_reason(self, rk_monitor(self, name)), "noproc"));
    check_ok(rk_try_spawn_on(self, far(1), echo, RK_NONE,
                             &(rk_spawn_options){.name = rk_atom("named_echo")}, &pid));
    check(rk_demonitor(self, rk_monitor(self, name)));
    rk_term monitor = rk_monitor(self, name);
    check_term(self, echoed(self, name, rk_atom("hello")), "hello");
    stop(self, name);
    check(rk_match(self, next_message(self), "{'DOWN', %, process, %, normal}", monitor, name));
}

static void an_alias_works_from_afar_until_it_is_given_up(rk_proc *self) {
    rk_term pid = rk_spawn_on(self, far(1), echo, RK_NONE), alias = rk_alias(self);
    rk_send(self, pid, rk_make(self, "{%, first}", alias));
    check_term(self, next_message(self), "first");
    check(rk_unalias(self, echoed(self, pid, alias)));
    rk_send(self, pid, rk_make(self, "{%, dropped}", alias));
    check_term(self, echoed(self, pid, rk_atom("last")), "last");
    stop(self, pid);
}

static void serve_by_hand(rk_proc *self, rk_term unused) {
    for (rk_term from, request;
         rk_expect(self, RK_FOREVER, "{'$gen_call', %, %}", &from, &request);)
        if (rk_is_int(request))
            rk_reply(self, from, rk_int(self, 2 * rk_int_value(request)));
        else if (!rk_match(self, request, "ignore"))
            rk_exit(self, request);
}
RK_REGISTER(serve_by_hand);

static void calls_are_answered_or_fail(rk_proc *self) {
    rk_term server = rk_spawn_on(self, far(1), serve_by_hand, RK_NONE), reply;
    for (int i = 0; i < 100; i++) {
        check_ok(rk_call(self, server, rk_int(self, i), PATIENCE, &reply));
        check_int(rk_int_value(reply), 2 * i);
    }
    check_status(rk_call(self, server, rk_atom("ignore"), RK_MILLIS(5), &reply), RK_TIMEOUT);
    check_status(rk_call(self, server, rk_atom("oops"), PATIENCE, &reply), RK_EXITED);
    check_term(self, rk_reason(self), "oops");
    check_status(rk_call(self, server, rk_int(self, 1), PATIENCE, &reply), RK_NOPROC);
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
}

static void read_nothing(rk_proc *self, rk_term unused) {
    rk_sleep(self, RK_FOREVER);
}

static rk_term send_three(rk_proc *self, rk_term to) {
    for (int i = 0; i < 3; i++)
        rk_send(self, to, rk_int(self, i));
    return RK_NIL;
}
RK_REGISTER(send_three);

static void a_flood_from_afar_overflows_a_mailbox(rk_proc *self) {
    rk_term monitor;
    rk_spawn_options options = {.monitor = &monitor,
                                .mailbox = {.max_count = 2, .overflow = RK_OVERFLOW_KILL}};
    rk_term pid = rk_spawn_with(self, read_nothing, RK_NONE, &options);
    value_of(self, rk_compute(self, far(1), send_three, pid));
    check_term(self, down_reason(self, monitor), "mailbox_full");

    options.mailbox.max_count = 3;
    pid = rk_spawn_with(self, read_nothing, RK_NONE, &options);
    value_of(self, rk_compute(self, far(1), send_three, pid));
    rk_send_exit(self, pid, rk_atom("had_room"));
    check_term(self, down_reason(self, monitor), "had_room");
}

static atomic_int binaries_released;

static void release_on_a_scheduler(void *bytes) {
    char thread[16];
    check_int(prctl(PR_GET_NAME, thread), 0);
    check_string(thread, "rk-scheduler");
    free(bytes);
    binaries_released++;
}

/* The binary is too large to go at once, so the transport has the last reference to it. */
static void send_adopted_and_end(rk_proc *self, rk_term to) {
    const size_t size = 8 << 20;
    void *bytes = calloc(size, 1);
    rk_send(self, to, rk_binary_adopt(self, bytes, size, release_on_a_scheduler, bytes));
}

static void take_one(rk_proc *self, rk_term unused) {
    next_message(self);
}
RK_REGISTER(take_one);

static void the_transports_threads_run_no_destructor(rk_proc *self) {
    for (int sent = 1; sent <= 3; sent++) {
        rk_spawn(self, send_adopted_and_end, rk_spawn_on(self, far(1), take_one, RK_NONE));
        wait_until(self, binaries_released == sent);
    }
}

const scenario signal_scenarios[] = {
    SCENARIO(a_process_starts_where_it_is_asked_to),
    SCENARIO(turns_and_chance_reach_every_pe),
    SCENARIO(a_bad_spawn_says_what_is_wrong),
    SCENARIO(spawn_options_cross),
    SCENARIO(a_process_that_dies_at_birth_leaves_nobody_waiting),
    SCENARIO(links_made_at_spawn_catch_the_quickest_exit),
    SCENARIO(messages_keep_their_order_and_come_before_the_down),
    SCENARIO(links_with_the_dead_fire_with_noproc),
    SCENARIO(a_link_carries_a_crash_and_an_unlink_stops_it),
    SCENARIO(both_ends_agree_on_a_link_after_crossing_unlinks),
    SCENARIO(a_name_is_reached_through_its_node),
    SCENARIO(an_alias_works_from_afar_until_it_is_given_up),
    SCENARIO(calls_are_answered_or_fail),
    SCENARIO(a_flood_from_afar_overflows_a_mailbox),
    SCENARIO(the_transports_threads_run_no_destructor),
    {0},
};
