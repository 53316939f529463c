/* Streams: order, batches, credits and rings. */
#include "pe/scenario.h"

static void check_count(rk_proc *self, rk_term stream, int64_t count) {
    for (int64_t n = 0; n < count; n++)
        check_int(rk_int_value(next_of(self, stream)), n);
}

static void a_stream_comes_in_order_and_then_ends(rk_proc *self) {
    static const size_t windows[] = {0, 1, 2, 5, 64};
    for (size_t i = 0; i < sizeof windows / sizeof windows[0]; i++) {
        int64_t count = windows[i] ? 300 : scaled(100000);
        rk_term stream = rk_produce_with(self, far(1), count_up, rk_int(self, count),
                                         &(rk_port_options){.window = windows[i]});
        check_count(self, stream, count);
        rk_term element;
        check_status(rk_stream_next(self, stream, PATIENCE, &element), RK_CLOSED);
        check_status(rk_stream_next(self, stream, PATIENCE, &element), RK_CLOSED);
    }
}

static rk_term element_number(rk_proc *self, int n) {
    return rk_make(self, "{element, %, %}", n, patterned(self, (size_t)(n * n) * 80));
}

static void put_all_sorts(rk_proc *self, rk_term channel, rk_term unused) {
    for (int n = 0; n < 80; n++)
        rk_stream_put(self, channel, element_number(self, n));
    rk_stream_put(self, channel, rk_remote_data(self, rk_atom("inside")));
    rk_exit(self, rk_atom("spent"));
}
RK_REGISTER(put_all_sorts);

static void what_was_put_comes_before_a_crash(rk_proc *self) {
    rk_term stream = rk_produce(self, far(1), put_all_sorts, RK_NONE), element;
    for (int n = 0; n < 80; n++)
        check(rk_equal(next_of(self, stream), element_number(self, n)));
    check_term(self, value_of(self, next_of(self, stream)), "inside");
    check_status(rk_stream_next(self, stream, PATIENCE, &element), RK_EXITED);
    check_term(self, rk_reason(self), "spent");
}

static void put_placeholders(rk_proc *self, rk_term channel, rk_term unused) {
    for (;;)
        rk_stream_put(self, channel, rk_remote_data(self, RK_NIL));
}
RK_REGISTER(put_placeholders);

static void unread_elements_are_let_go(rk_proc *self) {
    rk_term stream =
        rk_produce_with(self, far(1), put_placeholders, RK_NONE, &(rk_port_options){.window = 200});
    check_term(self, value_of(self, next_of(self, stream)), "[]");
}

static void put_and_block(rk_proc *self, rk_term channel, rk_term how) {
    rk_stream_put(self, channel, how);
    if (rk_match(self, how, "receiving"))
        rk_receive(self, RK_FOREVER);
    else if (rk_match(self, how, "sleeping"))
        rk_sleep(self, RK_SECONDS(1000));
    while (!rk_cancelled(self)) {
    }
}
RK_REGISTER(put_and_block);

static void a_batch_is_not_left_behind_its_writer(rk_proc *self) {
    static const char *const ways[] = {"receiving", "sleeping", "computing"};
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++) {
        rk_term stream = rk_produce(self, far(1), put_and_block, rk_atom(ways[i]));
        check_term(self, next_of(self, stream), ways[i]);
        rk_placeholder_close(self, stream);
    }
}

/* Says how many elements of a size it can put without waiting for long, each time that it is asked.
 * It holds a stream that has a stalled writer too, as a stage of a pipeline would. */
static void fill_window(rk_proc *self, rk_term channel, rk_term size) {
    rk_term input = rk_produce(self, far(2), count_up, RK_NONE), parent;
    rk_term element = patterned(self, (size_t)rk_int_value(size));
    next_of(self, input);
    rk_stream_put(self, channel, rk_self(self));
    while (rk_expect(self, RK_FOREVER, "{count, %}", &parent)) {
        int count = 0;
        while (rk_stream_try_put(self, channel, element, RK_MILLIS(30)) == RK_OK)
            count++;
        rk_send(self, parent, rk_int(self, count));
    }
    RK_KEEP_ALIVE(input);
}
RK_REGISTER(fill_window);

static int64_t more_put_by(rk_proc *self, rk_term writer) {
    rk_send(self, writer, rk_make(self, "{count, %}", rk_self(self)));
    return rk_int_value(next_message(self));
}

static void a_writer_gets_no_further_than_the_window(rk_proc *self) {
    rk_port_options options = {.window = 100};
    rk_term stream = rk_produce_with(self, far(1), fill_window, rk_int(self, 8), &options);
    rk_term writer = next_of(self, stream);
    check_int(more_put_by(self, writer), 99);
    check_int(more_put_by(self, writer), 0);
    for (int i = 0; i < 49; i++)
        next_of(self, stream);
    int64_t more = 0;
    for (rk_time deadline = rk_deadline(PATIENCE); more < 50 && rk_remaining(deadline) > 0;)
        more += more_put_by(self, writer);
    check_int(more, 50);
    rk_placeholder_close(self, stream);

    stream = rk_produce_with(self, far(1), fill_window, rk_int(self, 1 << 20), &options);
    check_int(more_put_by(self, next_of(self, stream)), 4);
    rk_placeholder_close(self, stream);
}

static rk_term memory_in_use(rk_proc *self, rk_term unused) {
    rk_runtime_stats stats;
    rk_runtime_info(self, &stats);
    return rk_uint(self, stats.memory);
}
RK_REGISTER(memory_in_use);

static int64_t memory_at_both_ends(rk_proc *self) {
    return rk_int_value(memory_in_use(self, RK_NONE)) +
           rk_int_value(value_of(self, rk_compute(self, far(1), memory_in_use, RK_NONE)));
}

static void put_kilobytes(rk_proc *self, rk_term channel, rk_term unused) {
    static const char kilobyte[1024];
    for (;;)
        rk_stream_put(self, channel, rk_binary(self, kilobyte, sizeof kilobyte));
}
RK_REGISTER(put_kilobytes);

/* 80 MB go by, and the writer is as far ahead as it can get. */
static void a_slow_reader_takes_constant_memory(rk_proc *self) {
    int64_t before = memory_at_both_ends(self);
    rk_term stream = rk_produce(self, far(1), put_kilobytes, RK_NONE);
    for (int round = 0; round < 20; round++) {
        rk_sleep(self, RK_MILLIS(5));
        for (int i = 0; i < (is_stressed() ? 10 : 4000); i++)
            next_of(self, stream);
        check_range(memory_at_both_ends(self), 0, before + (32 << 20));
    }
}

/* Puts all that it has before it reads anything. Its result is how much it then read. */
static rk_term ring_member(rk_proc *self, rk_term arg) {
    rk_term parent, channel,
        input = rk_placeholder_with(self, &channel, &(rk_port_options){.window = 16});
    int index;
    check(rk_match(self, arg, "{%, %}", &parent, &index));
    rk_send(self, parent, rk_make(self, "{%, %, %}", index, rk_self(self), channel));
    rk_term output = next_message(self);
    count_up(self, output, rk_int(self, 300));
    rk_channel_close(self, output);
    check_count(self, input, 300);
    return rk_atom(rk_status_name(end_of(self, input)));
}
RK_REGISTER(ring_member);

static void a_ring_that_writes_before_it_reads_does_not_deadlock(rk_proc *self) {
    for (int size = 1; size <= 4; size++) {
        rk_term results[4], pids[4], channels[4];
        for (int i = 0; i < size; i++) {
            results[i] =
                rk_compute(self, far(i), ring_member, rk_make(self, "{%, %}", rk_self(self), i));
            check(rk_expect(self, PATIENCE, "{%, %, %}", i, &pids[i], &channels[i]));
        }
        for (int i = 0; i < size; i++)
            rk_send(self, pids[i], channels[(i + 1) % size]);
        for (int i = 0; i < size; i++)
            check_term(self, value_of(self, results[i]), "closed");
    }
}

static rk_term total_of(rk_proc *self, rk_term stream) {
    int64_t sum = 0;
    rk_status status;
    for (rk_term element; (status = rk_stream_next(self, stream, PATIENCE, &element)) == RK_OK;)
        sum += rk_int_value(element);
    check_status(status, RK_CLOSED);
    return rk_int(self, sum);
}
RK_REGISTER(total_of);

static void readers_on_several_pes_share_out_a_stream(rk_proc *self) {
    rk_term stream = rk_produce_with(self, far(1), count_up, rk_int(self, 20000),
                                     &(rk_port_options){.window = 100});
    rk_term sums[5];
    for (int i = 0; i < 5; i++)
        sums[i] = rk_compute(self, far(i), total_of, stream);
    int64_t total = 0;
    for (int i = 0; i < 5; i++)
        total += rk_int_value(value_of(self, sums[i]));
    check_int(total, 19999 * 20000 / 2);
}

static rk_term put_until_refused(rk_proc *self, rk_term channel) {
    while (rk_stream_put(self, channel, rk_int(self, -1))) {
    }
    check_status(rk_stream_try_put(self, channel, RK_NIL, RK_FOREVER), RK_CLOSED);
    return rk_atom("refused");
}
RK_REGISTER(put_until_refused);

static void a_stream_has_one_writer(rk_proc *self) {
    rk_term channel, stream = rk_placeholder(self, &channel);
    check(rk_stream_put(self, channel, rk_int(self, 0)));
    check_term(self, value_of(self, rk_compute(self, far(1), put_until_refused, channel)),
               "refused");
    check(rk_stream_put(self, channel, rk_int(self, 1)));
    rk_channel_close(self, channel);
    check_term(self, total_of(self, stream), "1");
}

static void misuse(rk_proc *self, rk_term how) {
    rk_term channel, placeholder = rk_placeholder(self, &channel), value;
    if (rk_match(self, how, "next_of_a_value"))
        next_of(self, rk_remote_data(self, RK_NIL));
    if (rk_match(self, how, "put_to_a_placeholder"))
        rk_stream_put(self, placeholder, RK_NIL);
    rk_stream_put(self, channel, RK_NIL);
    if (rk_match(self, how, "fill_a_stream"))
        rk_fill(self, channel, RK_NIL);
    check_ok(rk_await(self, rk_match(self, how, "await_a_stream") ? placeholder : channel,
                      RK_FOREVER, &value));
}

static void mixing_up_ports_is_an_error(rk_proc *self) {
    static const char *const rows[][2] = {{"next_of_a_value", "a stream, and not one value"},
                                          {"put_to_a_placeholder", "expected a channel"},
                                          {"fill_a_stream", "no element has been put"},
                                          {"await_a_stream", "and not a stream"},
                                          {"await_a_channel", "expected a placeholder"}};
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
        check_term_contains(self, exit_reason_of(self, misuse, rk_atom(rows[i][0])), rows[i][1]);
}

const scenario stream_scenarios[] = {
    SCENARIO(a_stream_comes_in_order_and_then_ends),
    SCENARIO(what_was_put_comes_before_a_crash),
    SCENARIO(unread_elements_are_let_go),
    SCENARIO(a_batch_is_not_left_behind_its_writer),
    SCENARIO(a_writer_gets_no_further_than_the_window),
    SCENARIO(a_slow_reader_takes_constant_memory),
    SCENARIO(a_ring_that_writes_before_it_reads_does_not_deadlock),
    SCENARIO(readers_on_several_pes_share_out_a_stream),
    SCENARIO(a_stream_has_one_writer),
    SCENARIO(mixing_up_ports_is_an_error),
    {0},
};
