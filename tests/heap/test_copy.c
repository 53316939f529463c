/* Copying between heaps: sharing, constants, and messages of every size. */
#include "heap/message.h"
#include "support/harness.h"
#include "support/probes.h"

#include <sys/mman.h>

static rk_term round_trip(rk_proc *self, rk_term peer, rk_term term) {
    rk_send(self, peer, rk_tuple2(self, rk_self(self), term));
    return rk_receive(self, RK_FOREVER);
}

static rk_term doubled(rk_proc *self, rk_term term, int times) {
    while (times-- > 0)
        term = times % 2 ? rk_tuple2(self, term, term) : rk_cons(self, term, term);
    return term;
}

static void check_doubled(rk_proc *self, rk_term term) {
    for (int i = 0; i < 100; i++) {
        rk_term left, right;
        check(rk_match(self, term, "{%, %}", &left, &right) ||
              rk_match(self, term, "[% | %]", &left, &right));
        check(left.bits == right.bits);
        term = left;
    }
    check_term(self, term, "{leaf, 1.5}");
}

STRESSED_TEST(a_graph_with_2_to_the_100_paths_keeps_its_sharing) {
    rk_term graph = doubled(self, rk_make(self, "{leaf, 1.5}"), 100);
    check_doubled(self, round_trip(self, rk_spawn(self, echo_server, RK_NONE), graph));
    check_term(self, exit_reason_of(self, check_doubled, graph), "normal");
    check_doubled(self, exit_reason_of(self, rk_exit, graph));
    check_doubled(self, rk_freeze(self, graph));
    check_doubled(self, graph);
}

PROCESS_TEST(sharing_is_kept_below_a_long_run_of_single_pointers) {
    rk_term peer = rk_spawn(self, echo_server, RK_NONE), numbers = count_to(self, 3000);
    rk_term graph = doubled(self, rk_make(self, "{leaf, 1.5}"), 100);
    rk_term back = round_trip(self, peer, rk_append(self, numbers, rk_make(self, "[{%}]", graph)));
    for (int i = 0; i < 3000; i++)
        back = rk_tail(back);
    check_doubled(self, rk_element(rk_head(back), 0));

    back = round_trip(self, peer, rk_tuple2(self, numbers, rk_tail(numbers)));
    check(rk_tail(rk_element(back, 0)).bits == rk_element(back, 1).bits);
}

static rk_term random_item(rk_proc *self, bool plain) {
    static const char bytes[200] = "some bytes";
    switch (plain ? 0 : random_below(7)) {
    case 1:
        return rk_float(self, (double)random_bits());
    case 2:
        return rk_uint(self, random_bits());
    case 3:
        return rk_binary(self, bytes, random_below(sizeof bytes));
    case 4:
        return rk_make(self, "#{a => [%], b => {}}", random_bits());
    case 5:
        return new_token(self, 0);
    default:
        return rk_uint(self, random_below(1000));
    }
}

static void send_every_size(rk_proc *self, rk_term peer) {
    for (long length = 0; length < (under_stress() ? 40 : 1300); length += 1 + length / 50) {
        for (int plain = 0; plain < 2; plain++) {
            rk_term list = RK_NIL;
            for (long i = 0; i < length; i++)
                list = rk_cons(self, random_item(self, plain), list);
            rk_term tuple = rk_tuple_from_list(self, list);
            rk_term improper = rk_append(self, list, random_item(self, false));
            check_equal(self, round_trip(self, peer, list), list);
            check_equal(self, round_trip(self, peer, tuple), tuple);
            check_equal(self, round_trip(self, peer, improper), improper);
        }
    }
    rk_kill(self, peer);
}

STRESSED_TEST(messages_of_every_size_arrive_whole_and_release_what_they_hold) {
    for (rk_queue_mode mode = RK_QUEUE_ON_HEAP; mode <= RK_QUEUE_OFF_HEAP; mode++) {
        rk_term ref,
            peer = rk_spawn_with(self, echo_server, RK_NONE,
                                 &(rk_spawn_options){.mailbox.mode = mode, .monitor = &ref});
        check_term(self, exit_reason_of(self, send_every_size, peer), "normal");
        check(rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, _}", ref));
        check_int(tokens_alive(), 0);
    }
}

/* Copies `term` into memory that is then made read-only, and from there back onto the heap. */
static rk_term through_read_only_memory(rk_proc *self, rk_term term) {
    rk__copy_plan plan;
    check(rk__copy_plan_make(&plan, term));
    size_t size = (plan.words + 1) * sizeof(rk__word);
    rk__word *words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(words != MAP_FAILED);
    bool handles = false;
    rk_term flat = rk__copy_flat(&plan, term, words, &handles), back;
    check(words[plan.words] == 0);
    check_int(mprotect(words, size, PROT_READ), 0);
    if (!rk__copy_in_quickly(self, flat, &back))
        back = rk__message_open(self, rk__message_pack(flat));
    munmap(words, size);
    RK_KEEP_ALIVE(term);
    return back;
}

STRESSED_TEST(a_flat_copy_keeps_its_sharing_and_is_read_without_a_write) {
    rk_term graph = doubled(self, rk_make(self, "{leaf, 1.5}"), 100);
    check_doubled(self, through_read_only_memory(self, graph));
    for (long length = 0; length < (under_stress() ? 40 : 3000); length += 1 + length / 4) {
        rk_term list = RK_NIL;
        for (long i = 0; i < length; i++)
            list = rk_cons(self, random_item(self, length % 2), list);
        rk_term both = rk_tuple2(self, list, rk_tuple_from_list(self, list));
        check_equal(self, through_read_only_memory(self, list), list);
        check_equal(self, through_read_only_memory(self, both), both);
    }
}

PROCESS_TEST(a_term_a_million_deep_is_sent_and_collected) {
    rk_term deep = RK_NIL;
    for (int i = 0; i < scaled(1000000); i++)
        deep = rk_tuple2(self, deep, RK_NIL);
    rk_term back = round_trip(self, rk_spawn(self, echo_server, RK_NONE), deep);
    rk_collect(self);
    check(rk_equal(back, deep));
}

static void freeze_and_leave(rk_proc *self, rk_term arg) {
    rk_exit(self, rk_freeze(self, rk_tuple2(self, count_to(self, rk_int_value(arg)),
                                            new_token(self, 0))));
}

static void read_constant(rk_proc *self, rk_term constant) {
    rk_term holder = rk_tuple2(self, constant, rk_tail(rk_element(constant, 0)));
    rk_collect(self);
    check_int(sum_of(rk_element(holder, 1)), 2000L * 2001 / 2 - 1);
    check_range(stats_of(self, rk_self(self)).heap_size, 1, 1024);
    rk_exit(self, holder);
}

static void use_constant(rk_proc *self) {
    rk_term constant = exit_reason_of(self, freeze_and_leave, rk_int(self, 2000));
    for (int i = 0; i < 10; i++)
        check(rk_element(exit_reason_of(self, read_constant, constant), 0).bits == constant.bits);
    check(rk_freeze(self, constant).bits == constant.bits);
    check_int(tokens_alive(), 1);
}

TEST(a_constant_is_never_copied_and_lives_until_the_runtime_stops) {
    for (int stress = 0; stress < 2; stress++) {
        run_as_process(use_constant, &(rk_options){.stress = stress});
        check_int(tokens_alive(), 0);
    }
}
