/* Pids, references and resources are themselves when they return; forged ones are harmless. */
#include "encoding/samples.h"
#include "term/identity/home.h"
#include "term/identity/origin.h"

#include <stdatomic.h>

static rk_term returned(rk_proc *self, rk_term term) {
    rk_term back = decoded(self, encoded(self, term));
    check_equal(self, back, term);
    return back;
}

STRESSED_TEST(what_returns_still_works) {
    rk_send(self, returned(self, rk_self(self)), rk_atom("by_pid"));
    rk_term alias = returned(self, rk_alias(self));
    rk_send(self, alias, rk_atom("by_alias"));
    check_term(self, rk_receive(self, RK_FOREVER), "by_pid");
    check_term(self, rk_receive(self, RK_FOREVER), "by_alias");
    check(rk_unalias(self, alias));
    rk_term timer = rk_send_after(self, RK_SECONDS(1000), rk_self(self), RK_NIL);
    check(rk_cancel_timer(self, returned(self, timer)));
    returned(self, rk_make_ref(self));
}

PROCESS_TEST(they_go_out_under_the_name_of_the_node) {
    rk_term own = rk_make(self, "{%, %}", rk_self(self), rk_make_ref(self));
    rk_term nameless = encoded(self, own);
    rk__set_local_node(rk_atom("c@host"), 7);
    rk_term named = encoded(self, own);
    check_equal(self, decoded(self, named), own);
    check_equal(self, decoded(self, nameless), own);
    rk__set_local_node(rk_atom("c@host"), 8);
    check_term_contains(self, decoded(self, named), "{<c@host.");
    check_term_contains(self, decoded(self, named), ",#Ref<c@host.");
}

PROCESS_TEST(those_of_another_pe_go_out_under_it_too) {
    rk_term pid, ref;
    check_ok(rk__abroad(1, rk_self(self), &pid));
    check_ok(rk__abroad(1, rk_make_ref(self), &ref));
    rk_term both = rk_tuple2(self, pid, ref);
    rk_term binary = encoded(self, returned(self, both));
    rk__new_local_identity();
    check_term_contains(self, decoded(self, binary), "{<nonode@nohost.");
    check_term_contains(self, decoded(self, binary), ",#Ref<nonode@nohost.");
}

static uint8_t stored[256];
static size_t stored_size;

static void store_own_pid(rk_proc *self) {
    rk_term binary = encoded(self, rk_self(self));
    for (stored_size = 0; stored_size < rk_binary_size(binary); stored_size++)
        stored[stored_size] = rk_binary_bytes(binary)[stored_size];
}

static void use_stored_pid(rk_proc *self) {
    rk_term binary = rk_binary(self, stored, stored_size);
    rk_term pid = decoded(self, binary);
    check(rk_is_pid(pid) && !rk_equal(pid, rk_self(self)));
    check_equal(self, encoded(self, pid), binary);
    rk_send(self, pid, rk_atom("lost"));
    rk_term ref = rk_monitor(self, pid);
    rk_assert_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', %, process, %, noconnection}",
                    ref, pid);
}

TEST(a_stored_pid_names_nobody_in_a_later_run) {
    run_as_process(store_own_pid, NULL);
    run_as_process(use_stored_pid, NULL);
}

/* Resources */

static atomic_int destroyed;

static void count_destruction(void *object) {
    destroyed++;
}

static const rk_resource_type counted = {.name = "counted", .destroy = count_destruction};

static void lend_a_resource(rk_proc *self, rk_term parent) {
    rk_term resource = rk_resource_new(self, &counted, 8, 0);
    check(rk_resource_get(returned(self, resource), &counted) ==
          rk_resource_get(resource, &counted));
    rk_send(self, parent, encoded(self, resource));
}

STRESSED_TEST(a_resource_that_has_gone_returns_as_a_plain_reference) {
    exit_reason_of(self, lend_a_resource, rk_self(self));
    rk_term binary = rk_receive(self, RK_FOREVER);
    while (destroyed == 0)
        rk_sleep(self, RK_MILLIS(1));
    rk_term ref = decoded(self, binary);
    check(rk_is_ref(ref) && !rk_is_resource(ref));
    check_equal(self, encoded(self, ref), binary);
}

enum {
    RACES = 2000
};

static void lend_and_drop(rk_proc *self, rk_term parent) {
    rk_send(self, parent, encoded(self, rk_resource_new(self, &counted, 8, 0)));
}

static void claim_while_they_die(rk_proc *self, rk_term unused) {
    for (int i = 0; i < RACES; i++)
        rk_spawn(self, lend_and_drop, rk_self(self));
    for (int i = 0; i < RACES; i++) {
        rk_term back = decoded(self, rk_receive(self, RK_FOREVER));
        check(rk_is_ref(back) || rk_resource_is(back, &counted));
    }
}

static void race(rk_proc *self) {
    check_term(self, exit_reason_of(self, claim_while_they_die, RK_NIL), "normal");
}

TEST(a_resource_that_returns_as_it_dies_is_destroyed_once) {
    run_as_process(race, &(rk_options){.schedulers = 2});
    check_int(destroyed, RACES);
}

/* Forgeries */

static rk_term with_byte(rk_proc *self, rk_term binary, size_t at, uint8_t byte) {
    rk_builder copy = {0};
    rk_builder_append(self, &copy, rk_binary_bytes(binary), rk_binary_size(binary));
    copy.bytes[at] = byte;
    return rk_builder_finish(self, &copy);
}

PROCESS_TEST(a_resource_cannot_be_guessed) {
    rk_term first = rk_resource_new(self, &counted, 8, 0);
    rk_term second = rk_resource_new(self, &counted, 8, 0);
    rk_term binary = encoded(self, first);
    encoded(self, second);
    for (size_t at = rk_binary_size(binary) - 16; at < rk_binary_size(binary); at++)
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
            check(rk_is_resource(decoded(self, with_byte(self, binary, at, (uint8_t)byte))) ==
                  (byte == rk_binary_bytes(binary)[at]));
    RK_KEEP_ALIVE(first);
    RK_KEEP_ALIVE(second);
}

/* Uses each term that differs from `term` in one byte of its number, which is `size` bytes long and
 * has `after` bytes behind it. */
static void use_forgeries(rk_proc *self, rk_term term, size_t size, size_t after) {
    rk_term binary = encoded(self, term);
    size_t end = rk_binary_size(binary) - after;
    for (size_t at = end - size; at < end; at++)
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
            rk_term bytes = with_byte(self, binary, at, (uint8_t)byte);
            rk_term forged = decoded(self, bytes);
            check_equal(self, returned(self, forged), forged);
            if (rk_equal(forged, term) && size < 16)
                check_equal(self, bytes, binary);
            else if (rk_is_pid(forged) || rk__boxed_is(forged, RK_BOX_ALIAS))
                rk_send(self, forged, rk_atom("forged"));
            else
                check(!rk_cancel_timer(self, forged) && !rk_demonitor(self, forged));
        }
}

PROCESS_TEST(a_forged_number_reaches_nothing) {
    use_forgeries(self, rk_self(self), 8, 4);
    use_forgeries(self, rk_send_after(self, RK_SECONDS(1000), rk_self(self), RK_NIL), 12, 0);
    rk_term alias = rk_alias(self);
    rk_unalias(self, alias);
    use_forgeries(self, alias, 16, 0);
    check(!rk_expect(self, RK_SECONDS(0), "forged"));
}

PROCESS_TEST(generation_zero_is_never_local) {
    rk_term forged = decoded(self, encoded(self, rk__immediate(RK_IMM_PID, (uint64_t)5 << 20)));
    check(rk__immediate_is(forged, RK_IMM_REMOTE_PID));
}
