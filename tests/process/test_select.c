/* Selective receives. Each message that one rejects costs a reduction, so those count the scanning.
 */
#include "support/harness.h"
#include "support/probes.h"

#include <string.h>

enum {
    BACKLOG = 5000
};

static uint64_t reductions(rk_proc *self) {
    return stats_of(self, rk_self(self)).reductions;
}

static void queue_noise(rk_proc *self) {
    for (int i = 0; i < BACKLOG; i++)
        rk_send(self, rk_self(self), rk_make(self, "{noise, %}", i));
}

static void check_noise(rk_proc *self) {
    for (int i = 0; i < BACKLOG; i++)
        check(rk_match(self, rk_receive(self, RK_NO_WAIT), "{noise, %}", i));
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
}

STRESSED_TEST(the_oldest_match_is_taken_and_the_rest_keep_their_order) {
    long n = 0;
    RK_FOR_EACH(message, rk_make(self, "[a, {b, 1}, c, {d, 2}, {b, 3}]"))
        rk_send(self, rk_self(self), message);
    check_int(rk_select(self, RK_NO_WAIT, RK_CASE("{d, %}", &n), RK_CASE("{b, %}", &n)), 2);
    check_int(n, 1);
    check_int(rk_select(self, RK_MILLIS(1), RK_CASE("x"), RK_CASE("{y, %}", &n)), 0);
    check(rk_expect(self, RK_NO_WAIT, "{b, %}", &n) && n == 3);
    RK_FOR_EACH(message, rk_make(self, "[a, c, {d, 2}]"))
        check_equal(self, rk_receive(self, RK_NO_WAIT), message);
}

static void send_when_waiting(rk_proc *self, rk_term to) {
    RK_FOR_EACH(message, rk_make(self, "[{other, [1]}, {other, [2]}, wanted]")) {
        wait_until_blocked(self, to);
        rk_send(self, to, message);
    }
}

STRESSED_TEST(a_message_that_went_straight_to_the_heap_stays_queued_if_rejected) {
    rk_spawn(self, send_when_waiting, rk_self(self));
    check(rk_expect(self, RK_FOREVER, "wanted"));
    rk_collect(self);
    check_term(self, rk_receive(self, RK_NO_WAIT), "{other, [1]}");
    check_term(self, rk_receive(self, RK_NO_WAIT), "{other, [2]}");
}

PROCESS_TEST(a_fresh_reference_skips_the_backlog) {
    rk_term peer = rk_spawn(self, echo_server, RK_NONE);
    queue_noise(self);
    uint64_t before = reductions(self);
    for (int i = 0; i < 100; i++) {
        rk_term ref = i % 2 ? rk_monitor(self, peer) : rk_alias(self);
        rk_send(self, peer, rk_make(self, "{%, {%, %}}", rk_self(self), ref, i));
        check_int(rk_select(self, RK_FOREVER, RK_CASE("{'DOWN', %, _, _, _}", ref),
                            RK_CASE("{%, %}", ref, i)),
                  2);
        rk_demonitor_flush(self, ref);
    }
    check_range(reductions(self) - before, 0, BACKLOG * 2);
    check_noise(self);
}

PROCESS_TEST(a_case_without_the_reference_still_sees_the_backlog) {
    queue_noise(self);
    rk_term ref = rk_make_ref(self);
    rk_send(self, rk_self(self), ref);
    check_int(rk_select(self, RK_NO_WAIT, RK_CASE("%", ref), RK_CASE("{noise, 4000}")), 2);
}

PROCESS_TEST(a_repeated_receive_does_not_rescan) {
    rk_term key = rk_make(self, "{some, [key]}");
    queue_noise(self);
    uint64_t before = reductions(self);
    for (long i = 0, n; i < 200; i++) {
        rk_send(self, rk_self(self), rk_make(self, "{%, %}", key, i));
        rk_send(self, rk_self(self), rk_make(self, "{wanted, %}", i));
        check(rk_expect(self, RK_NO_WAIT, "{wanted, %}", &n) && n == i);
        check(rk_expect(self, RK_NO_WAIT, "{%, %}", key, &n) && n == i);
        check(!rk_expect(self, RK_NO_WAIT, "{%, _}", RK_AS_TEXT("absent")));
    }
    check_range(reductions(self) - before, 3 * BACKLOG, 5 * BACKLOG);
    check_noise(self);
}

/* One call site, so that only the value tells its searches apart. */
static long take_kind(rk_proc *self, long kind) {
    long serial = -1;
    rk_expect(self, RK_NO_WAIT, "{%, %}", kind, &serial);
    return serial;
}

STRESSED_TEST(bookmarks_never_skip_a_message_that_matches) {
    enum {
        KINDS = 12,
        ROOM = 200
    };
    long kinds[ROOM], serials[ROOM];
    size_t length = 0;
    for (long serial = 0; serial < (under_stress() ? 3000 : 50000); serial++) {
        long kind = (long)random_below(1 + random_below(KINDS));
        if (length < ROOM && random_below(serial / 500 % 2 ? 3 : 2) == 0) {
            kinds[length] = KINDS - 1 - kind;
            serials[length] = serial;
            rk_send(self, rk_self(self), rk_make(self, "{%, %}", kinds[length], serial));
            length++;
            continue;
        }
        bool any = random_below(8) == 0;
        size_t at = 0;
        while (at < length && !any && kinds[at] != kind)
            at++;
        long found = -1;
        if (any)
            rk_match(self, rk_receive(self, RK_NO_WAIT), "{_, %}", &found);
        else
            found = take_kind(self, kind);
        check_int(found, at < length ? serials[at] : -1);
        if (at < length) {
            length--;
            memmove(kinds + at, kinds + at + 1, (length - at) * sizeof(long));
            memmove(serials + at, serials + at + 1, (length - at) * sizeof(long));
        }
    }
}

static void pester(rk_proc *self, rk_term to) {
    for (;;)
        rk_send(self, to, RK_NIL);
}

PROCESS_TEST_WITH(a_flood_of_other_messages_does_not_put_off_a_timeout, .schedulers = 2,
                  .mailbox_warning = SIZE_MAX) {
    rk_spawn(self, pester, rk_self(self));
    check(!rk_expect(self, RK_MILLIS(20), "never"));
    check(!rk_expect(self, RK_NO_WAIT, "never"));
}

enum {
    PUT = 10,
    GET = -1,
    STOP = 1
};

static int serve_buffer(rk_proc *self, int count, long *item) {
    return rk_select(self, RK_NO_WAIT, RK_CASE_AS(PUT, RK_CASE_IF(count < 2, "{put, %}", item)),
                     RK_CASE_AS(GET, RK_CASE_IF(count > 0, "get")),
                     RK_CASE_AS(STOP, RK_CASE("stop")));
}

STRESSED_TEST(a_closed_case_leaves_its_messages_queued_and_names_replace_numbers) {
    long item = 0;
    for (int i = 0; i < 10; i++)
        rk_send(self, rk_self(self), rk_make(self, "{noise, %}", i));
    RK_FOR_EACH(message, rk_make(self, "[get, {put, 1}, {put, 2}, stop]"))
        rk_send(self, rk_self(self), message);
    check(serve_buffer(self, 0, &item) == PUT && item == 1);
    check_int(serve_buffer(self, 2, &item), GET);
    check_int(serve_buffer(self, 2, &item), STOP);
    check(serve_buffer(self, 2, &item) == 0 && item == 1);
    check(serve_buffer(self, 1, &item) == PUT && item == 2);
}

PROCESS_TEST(with_every_case_closed_a_select_times_out) {
    rk_send(self, rk_self(self), rk_make(self, "a"));
    check_int(rk_select(self, RK_MILLIS(1), RK_CASE_IF(false, "a")), 0);
    check_int(rk_select(self, RK_FOREVER, RK_CASE_IF(false, "_"), RK_CASE_IF(true, "a")), 2);
}

static void select_by_the_name_zero(rk_proc *self, rk_term arg) {
    rk_select(self, RK_NO_WAIT, RK_CASE_AS(1, RK_CASE("a")), RK_CASE_AS(0, RK_CASE("b")));
}

PROCESS_TEST(a_case_cannot_have_the_name_of_a_timeout) {
    check_term_contains(self, exit_reason_of(self, select_by_the_name_zero, RK_NIL),
                        "one name for case 2, and not 0");
}

static void select_by_a_name_and_a_number(rk_proc *self, rk_term arg) {
    rk_select(self, RK_NO_WAIT, RK_CASE_AS(2, RK_CASE("a")), RK_CASE("b"));
}

PROCESS_TEST(a_name_cannot_be_taken_for_the_number_of_another_case) {
    check_term_contains(self, exit_reason_of(self, select_by_a_name_and_a_number, RK_NIL),
                        "names for all cases, or for none");
}

static void answer_twice(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (int, count), (double, share));
    rk_send(self, parent, rk_make(self, "noise"));
    rk_send(self, parent, rk_make(self, "{answer, %}", count * share));
}

STRESSED_TEST(an_asserted_receive_skips_other_messages_and_binds) {
    double answer;
    rk_spawn_link(self, answer_twice, rk_make(self, "{%, 3, 0.5}", rk_self(self)));
    rk_assert_receive(self, RK_FOREVER, "{answer, %}", &answer);
    check(answer == 1.5);
    rk_assert_receive(self, RK_NO_WAIT, "noise");
}

PROCESS_TEST(unpacking_a_tuple_of_another_shape_is_a_badmatch) {
    check(rk_match(self, exit_reason_of(self, answer_twice, rk_make(self, "{a, 3}")),
                   "{badmatch, {a, 3}}"));
}

static void receive_nothing(rk_proc *self, rk_term arg) {
    rk_assert_receive(self, RK_MILLIS(1), "{never, _}");
}

PROCESS_TEST(an_asserted_receive_that_times_out_names_its_pattern) {
    rk_term reason = exit_reason_of(self, receive_nothing, RK_NIL);
    check(rk_match(self, reason, "{timeout, _}"));
    check_term_contains(self, reason, "test_select.c:");
    check_term_contains(self, reason, "{never, _}");
}

static void receive_while_unwinding(rk_proc *self, rk_term parent) {
    rk_unwind_on_kill(self, true);
    rk_send(self, parent, rk_make(self, "ready"));
    rk_assert_receive(self, RK_FOREVER, "never");
    rk_send(self, parent, rk_make(self, "returned"));
}

PROCESS_TEST(an_asserted_receive_that_is_cancelled_does_not_return) {
    rk_term ref, pid = rk_spawn_monitor(self, receive_while_unwinding, rk_self(self), &ref);
    rk_assert_receive(self, RK_FOREVER, "ready");
    rk_send_exit(self, pid, rk_make(self, "enough"));
    check(rk_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', %, process, _, enough}", ref));
}
