/* Memory follows what is live: in heaps, in binaries and resources, and in the OS process. */
#include "support/harness.h"
#include "support/probes.h"

#include "platform/compiler.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define APART static __attribute__((noinline))
#define MIB ((size_t)1 << 20)

static atomic_int buffers;

static void free_buffer(void *buffer) {
    buffers--;
    free(buffer);
}

APART rk_term new_buffer(rk_proc *self, size_t size) {
    void *buffer = malloc(size);
    check(buffer);
    buffers++;
    return rk_binary_adopt(self, memset(buffer, 'b', size), size, free_buffer, buffer);
}

static size_t heap_size(rk_proc *self) {
    return stats_of(self, rk_self(self)).heap_size;
}

static void make_one_term(rk_proc *self, rk_term arg) {
    rk_term term = rk_tuple2(self, arg, arg);
    rk_sleep(self, RK_FOREVER);
    RK_KEEP_ALIVE(term);
}

PROCESS_TEST(a_process_has_no_heap_until_it_allocates_and_then_a_small_one) {
    rk_term bare = rk_spawn(self, wait_for_ever, RK_NIL),
            small = rk_spawn(self, make_one_term, RK_NIL);
    wait_until_blocked(self, bare);
    wait_until_blocked(self, small);
    check_int(stats_of(self, bare).heap_size, 0);
    check_int(stats_of(self, small).heap_size, 256);
}

PROCESS_TEST(resources_are_pressure) {
    long most = 0;
    for (int i = 0; i < 2000; i++) {
        new_token(self, MIB);
        most = tokens_alive() > most ? tokens_alive() : most;
    }
    check_range(most, 1, 20);
}

static void send_buffers(rk_proc *self, rk_term parent) {
    for (int i = 0; i < 300; i++) {
        rk_send(self, parent, new_buffer(self, MIB));
        rk_receive(self, RK_FOREVER);
    }
}

PROCESS_TEST(binaries_are_pressure_on_a_process_that_only_passes_them_on) {
    rk_term sender = rk_spawn(self, send_buffers, rk_self(self));
    for (int i = 0; i < 300; i++) {
        check_int(rk_binary_size(rk_receive(self, RK_FOREVER)), MIB);
        check_range(buffers, 1, 20);
        rk_send(self, sender, RK_NIL);
    }
}

static void hold_one_binary_often(rk_proc *self, rk_term binary) {
    rk_term all = RK_NIL;
    for (size_t i = 0; i < 200; i++) {
        rk_send(self, rk_self(self), binary);
        all = rk_make(self, "[%, % | %]", rk_receive(self, RK_FOREVER),
                      rk_binary_slice(self, binary, i, MIB / 2), all);
    }
    rk_collect(self);
    check_range(heap_size(self), MIB, MIB + MIB / 4);
    RK_KEEP_ALIVE(all);
}

PROCESS_TEST_WITH(a_binary_counts_once_against_the_limit, .heap = {.max_size = 2 * MIB}) {
    check_term(self, exit_reason_of(self, hold_one_binary_often, new_buffer(self, MIB)), "normal");
}

APART void take_and_drop(rk_proc *self) {
    rk_receive(self, RK_FOREVER);
}

static void drop_then_idle(rk_proc *self, rk_term period) {
    take_and_drop(self);
    rk_make(self, "{some, %}", period); /* what the registers last held may be kept */
    scrub_stack();
    for (;;)
        rk_expect(self, rk_is_nil(period) ? RK_FOREVER : RK_MILLIS(1), "never");
}

static void give_buffer(rk_proc *self, rk_term pid) {
    rk_send(self, pid, new_buffer(self, 1000));
}

PROCESS_TEST(a_process_that_does_not_allocate_still_lets_go_of_dead_binaries) {
    rk_term idle = rk_spawn(self, drop_then_idle, RK_NIL);
    rk_term ticking = rk_spawn(self, drop_then_idle, rk_atom("tick"));
    exit_reason_of(self, give_buffer, idle);
    exit_reason_of(self, give_buffer, ticking);
    wait_until(self, buffers == 0);
    check(rk_is_alive(self, idle) && rk_is_alive(self, ticking));
}

APART rk_term slice_of_new_buffer(rk_proc *self, size_t size) {
    return rk_binary_slice(self, new_buffer(self, MIB), 1000, size);
}

static void keep_slice(rk_proc *self, rk_term size) {
    rk_term slice = slice_of_new_buffer(self, (size_t)rk_int_value(size));
    scrub_stack();
    rk_collect(self);
    int left = buffers;
    for (size_t i = 0; i < rk_binary_size(slice); i++)
        check_int(rk_binary_bytes(slice)[i], 'b');
    rk_exit(self, rk_int(self, left));
}

STRESSED_TEST(a_small_slice_does_not_pin_its_parent_and_a_large_one_is_not_copied) {
    check_term(self, exit_reason_of(self, keep_slice, rk_int(self, 1000)), "0");
    check_term(self, exit_reason_of(self, keep_slice, rk_int(self, MIB / 2)), "1");
    check_int(buffers, 0);
}

STRESSED_TEST(the_bytes_of_a_slice_stay_put_while_it_is_kept_alive) {
    static const uint8_t *volatile hidden;
    rk_term slice = slice_of_new_buffer(self, 1000);
    hidden = rk_binary_bytes(slice);
    scrub_stack();
    rk_collect(self);
    check(buffers == 1 && hidden[999] == 'b');
    RK_KEEP_ALIVE(slice);
}

APART void burst(rk_proc *self) {
    check_int(rk_length(count_to(self, 2000000)), 2000000);
    check_range(heap_size(self), 30 * MIB, 200 * MIB);
}

static void burst_then_idle(rk_proc *self, rk_term parent) {
    burst(self);
    scrub_stack();
    rk_send(self, parent, RK_NIL);
    wait_for_ever(self, RK_NIL);
}

/* qemu-user 7 keeps 24 bytes for each page that was ever mapped, which is 7.5 KiB for a stack. */
PROCESS_TEST_WITH(memory_goes_back_to_the_system_after_a_burst,
                  .stacks = under_emulation() ? 256 : 0) {
    if (RK_ASAN || RK_TSAN)
        skip_test("the sanitizer's own memory stays");
    long before = status_figure("VmRSS");
    rk_term pids = RK_NIL, hoarder = rk_spawn(self, burst_then_idle, rk_self(self));
    rk_term sink = rk_spawn(self, wait_for_ever, RK_NONE);
    for (int i = 0; i < 100000; i++) {
        pids = rk_cons(self, rk_spawn(self, wait_for_ever, RK_NONE), pids);
        rk_send(self, sink, count_to(self, 20));
    }
    rk_receive(self, RK_FOREVER);
    check_range(status_figure("VmHWM") - before, 100000, INT64_MAX);
    RK_FOR_EACH(pid, rk_cons(self, sink, pids))
        rk_kill(self, pid);
    while (status_figure("VmRSS") - before > (under_emulation() ? 48000 : 16000))
        rk_sleep(self, RK_MILLIS(50));
    check_range(stats_of(self, hoarder).heap_size, 0, 100000);
}

static void woken(rk_proc *self, rk_term state) {
    rk_send(self, rk_receive(self, RK_NO_WAIT), state);
}

static void hibernator(rk_proc *self, rk_term arg) {
    rk_term dead = rk_tuple2(self, count_to(self, 200), new_token(self, 0));
    rk_term state = count_to(self, rk_int_value(arg));
    RK_KEEP_ALIVE(dead);
    rk_hibernate(self, woken, state);
}

STRESSED_TEST(hibernating_keeps_only_the_argument) {
    const long lengths[] = {0, 3, 100}, sizes[] = {0, 64, 2048};
    for (int i = 0; i < 3; i++) {
        rk_term pid = rk_spawn(self, hibernator, rk_int(self, lengths[i]));
        wait_until_blocked(self, pid);
        rk_process_stats stats = stats_of(self, pid);
        check_int(stats.state, RK_PROCESS_HIBERNATING);
        check_int(stats.heap_size, sizes[i]);
        check_int(stats.memory, 256 + sizes[i]);
        check_int(tokens_alive(), 0);
        rk_send(self, pid, rk_self(self));
        check_equal(self, rk_receive(self, RK_FOREVER), count_to(self, lengths[i]));
    }
}

static void chain(rk_proc *self, rk_term arg) {
    rk_term parent;
    long left;
    rk_assert_match(self, arg, "{%, %}", &parent, &left);
    if (left > 0)
        rk_spawn(self, chain, rk_make(self, "{%, %}", parent, left - 1));
    else
        rk_send(self, parent, rk_uint(self, runtime_stats(self).memory));
}

PROCESS_TEST(a_chain_of_two_million_short_lived_processes_takes_no_memory) {
    rk_spawn(self, chain, rk_make(self, "{%, %}", rk_self(self), scaled(2000000)));
    check_range(rk_int_value(rk_receive(self, RK_FOREVER)), 0, 8 * MIB);
}

PROCESS_TEST_WITH(receives_with_a_timeout_leak_nothing, .schedulers = 1) {
    rk_term peer = rk_spawn(self, echo_server, RK_NONE);
    for (int i = 0; i < scaled(300000); i++) {
        rk_send(self, peer, rk_make(self, "{%, pong}", rk_self(self)));
        check(rk_expect(self, RK_SECONDS(100 + i % 2 * 100), "pong"));
        if (i % 1000 == 0)
            check(rk_is_none(rk_receive(self, RK_MICROS(1))));
    }
    check_range(runtime_stats(self).memory, 0, 4 * MIB);
}
