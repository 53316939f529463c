/* Single values, tuples of placeholders, remote data, and what ends a producer. */
#include "pe/port/inport.h"
#include "pe/scenario.h"
#include "support/probes.h"

/* Does with its channel what each message says. */
static void puppet(rk_proc *self, rk_term channel) {
    for (rk_term term;;) {
        rk_term order = rk_receive(self, RK_FOREVER);
        if (rk_match(self, order, "{use, %}", &term))
            channel = term;
        else if (rk_match(self, order, "{fill, %}", &term))
            rk_fill(self, channel, term);
        else if (rk_match(self, order, "{fail, %}", &term))
            rk_channel_fail(self, channel, term);
        else if (rk_match(self, order, "{connect, %}", &term))
            rk_send(self, term, rk_bool(rk_channel_connect(self, channel)));
        else if (rk_match(self, order, "{exit, %}", &term))
            rk_exit(self, term);
    }
}
RK_REGISTER(puppet);

#define ORDER(pid, ...) rk_send(self, pid, rk_make(self, __VA_ARGS__))

static void a_placeholder_is_filled_once_and_read_often(rk_proc *self) {
    rk_term channel, placeholder = rk_placeholder(self, &channel), value;
    check(rk_is_placeholder(placeholder) && rk_is_channel(channel) && !rk_is_channel(placeholder));
    check_term_contains(self, rk_tuple2(self, placeholder, channel), ">,#Channel<0.");
    rk_term writer = rk_spawn_on(self, far(1), puppet, channel), monitor = rk_monitor(self, writer);
    check_status(rk_await(self, placeholder, RK_NO_WAIT, &value), RK_TIMEOUT);
    check_status(rk_await(self, placeholder, RK_MILLIS(3), &value), RK_TIMEOUT);
    rk_term readers[6];
    for (int i = 0; i < 6; i++)
        readers[i] = rk_compute(self, far(i), await_it, placeholder);
    ORDER(writer, "{fill, {first, 1.5}}");
    ORDER(writer, "{fill, second}");
    ORDER(writer, "{exit, crashed}");
    down_reason(self, monitor);
    for (int i = 0; i < 6; i++) {
        check_term(self, value_of(self, readers[i]), "{first, 1.5}");
        check_term(self, value_of(self, placeholder), "{first, 1.5}");
    }
}

static void check_failure(rk_proc *self, rk_term placeholder, const char *reason) {
    check_status(end_of(self, placeholder), RK_EXITED);
    check_term(self, rk_reason(self), reason);
}

static void a_crash_fails_the_placeholder_for_every_holder(rk_proc *self) {
    rk_term pid, placeholder = rk_produce(self, far(1), idle, rk_self(self));
    rk_term relayed = rk_compute(self, far(2), await_it, placeholder);
    watch_started(self, &pid);
    ORDER(pid, "{exit, {out_of, luck}}");
    check_failure(self, placeholder, "{out_of, luck}");
    check_failure(self, relayed, "{out_of, luck}");
}

static void a_writer_that_ends_normally_closes_its_channel(rk_proc *self) {
    rk_term value, placeholder = rk_produce(self, far(1), count_up, rk_int(self, 0));
    check_status(rk_await(self, placeholder, PATIENCE, &value), RK_CLOSED);
}

static void a_channel_given_at_spawn_fails_with_the_process(rk_proc *self) {
    rk_term channel, placeholder = rk_placeholder(self, &channel);
    rk_kill(self, rk_spawn_on(self, far(1), echo, rk_make(self, "{job, %}", channel)));
    check_failure(self, placeholder, "killed");

    /* One that ends normally may have handed the channel on. */
    placeholder = rk_placeholder(self, &channel);
    rk_term pid = rk_spawn_on(self, far(1), puppet, channel), monitor = rk_monitor(self, pid);
    ORDER(pid, "{exit, normal}");
    down_reason(self, monitor);
    rk_fill(self, channel, rk_atom("later"));
    check_term(self, value_of(self, placeholder), "later");
}

static void an_entrusted_channel_fails_only_if_it_is_left_alone(rk_proc *self) {
    rk_term pid = rk_spawn_on(self, far(1), puppet, RK_NIL), channels[3], placeholders[3];
    for (int i = 0; i < 3; i++) {
        placeholders[i] = rk_placeholder(self, &channels[i]);
        rk_entrust(self, placeholders[i], pid);
    }
    ORDER(pid, "{use, %}", channels[0]);
    ORDER(pid, "{fill, done}");
    ORDER(pid, "{use, %}", channels[1]);
    ORDER(pid, "{fail, refused}");
    check_failure(self, placeholders[1], "refused");
    ORDER(pid, "{exit, normal}");
    check_status(end_of(self, placeholders[2]), RK_EXITED);
    check_term(self, value_of(self, placeholders[0]), "done");
}

static void a_late_connect_is_told_to_stop(rk_proc *self) {
    rk_term channel, other;
    rk_placeholder_close(self, rk_placeholder(self, &channel));
    /* No later placeholder takes over the id, and so the old channel's data. */
    rk_term later = rk_placeholder(self, &other), value;
    check(!rk_equal(channel, other));
    rk_term pid = rk_spawn_on(self, far(1), puppet, channel);
    rk_time deadline = rk_deadline(PATIENCE);
    do {
        check(rk_remaining(deadline) > 0);
        ORDER(pid, "{connect, %}", rk_self(self));
    } while (rk_match(self, next_message(self), "true"));
    ORDER(pid, "{fill, stray}");
    ORDER(pid, "{connect, %}", rk_self(self));
    next_message(self);
    check_status(rk_await(self, later, RK_NO_WAIT, &value), RK_TIMEOUT);
    rk_kill(self, pid);
}

/* Each TERMINATE must find the one producer that it is for. */
static void closing_ends_just_that_producer(rk_proc *self) {
    enum {
        COUNT = 200
    };
    rk_term placeholders[COUNT], monitors[COUNT], pids[COUNT];
    for (int i = 0; i < COUNT; i++) {
        placeholders[i] = rk_produce(self, far(1), idle, rk_self(self));
        monitors[i] = watch_started(self, &pids[i]);
    }
    for (int i = 0; i < COUNT; i++) {
        int victim = i * 77 % COUNT;
        check_term(self, echoed(self, pids[victim], rk_atom("alive")), "alive");
        rk_placeholder_close(self, placeholders[victim]);
        check(rk_match(self, next_message(self), "{'DOWN', %, _, _, normal}", monitors[victim]));
        check_status(end_of(self, placeholders[victim]), RK_CLOSED);
    }
}

static void closing_leaves_other_holders_alone(rk_proc *self) {
    rk_term pid, placeholder = rk_produce(self, far(1), idle, rk_self(self));
    rk_term monitor = watch_started(self, &pid), copy = rk_tuple2(self, placeholder, placeholder);
    rk_term holder = rk_compute(self, far(2), await_it, placeholder);
    rk_placeholder_close(self, placeholder);
    rk_collect(self);
    check_status(end_of(self, rk_element(copy, 1)), RK_CLOSED);
    check_equal(self, rk_element(copy, 0), placeholder);
    check_status(end_of(self, rk_compute(self, far(1), await_it, placeholder)), RK_EXITED);
    check_term(self, echoed(self, pid, rk_atom("alive")), "alive");
    rk_placeholder_close(self, holder);
    check_term(self, down_reason(self, monitor), "normal");
}

static __attribute__((noinline)) void produce_and_forget(rk_proc *self, rk_term parent) {
    rk_produce(self, far(2), idle, parent);
}

static void forget_and_wait(rk_proc *self, rk_term parent) {
    produce_and_forget(self, parent);
    rk_receive(self, RK_FOREVER);
}
RK_REGISTER(forget_and_wait);

static void an_idle_holder_is_collected(rk_proc *self) {
    rk_term pid, holder = rk_spawn_on(self, far(1), forget_and_wait, rk_self(self));
    rk_term reason = down_reason(self, watch_started(self, &pid));
    check(rk_match(self, reason, "normal") || rk_match(self, reason, "noproc"));
    rk_kill(self, holder);
}

static rk_term await_a_new_one(rk_proc *self, rk_term parent) {
    rk_term channel, placeholder = rk_placeholder(self, &channel);
    rk_send(self, parent, channel);
    return await_it(self, placeholder);
}
RK_REGISTER(await_a_new_one);

static void a_waiting_reader_outlives_collections(rk_proc *self) {
    rk_term result = rk_compute(self, far(1), await_a_new_one, rk_self(self));
    rk_term channel = next_message(self);
    rk_sleep(self, RK_MILLIS(400)); /* past the time at which an idle process is collected */
    rk_fill(self, channel, rk_atom("at_last"));
    check_term(self, value_of(self, result), "at_last");
}

static void finish_stream(rk_proc *self, rk_term channel) {
    count_up(self, channel, rk_int(self, 3));
}
RK_REGISTER(finish_stream);

/* Fills its last field at once, hands on the next, and leaves the first until it is told. */
static void three_fields(rk_proc *self, rk_term channel, rk_term parent) {
    rk_term fields[3];
    check(rk_fill_tuple(self, channel, 3, fields));
    rk_fill(self, fields[2], rk_atom("early"));
    rk_channel_disconnect(self, fields[1]);
    rk_spawn_on(self, far(2), finish_stream, fields[1]);
    rk_send(self, parent, rk_make(self, "{started, %}", rk_self(self)));
    puppet(self, fields[0]);
}
RK_REGISTER(three_fields);

static void the_fields_of_a_tuple_arrive_separately(rk_proc *self) {
    for (int round = 0; round < 3; round++) {
        rk_term whole = rk_produce(self, far(1), three_fields, rk_self(self));
        rk_term late, stream, early, pid, value;
        check(rk_match(self, value_of(self, whole), "{%, %, %}", &late, &stream, &early));
        check_term(self, value_of(self, early), "early");
        for (int i = 0; i < 3; i++)
            check_int(rk_int_value(next_of(self, stream)), i);
        check_status(end_of(self, stream), RK_CLOSED);
        check_status(rk_await(self, late, RK_NO_WAIT, &value), RK_TIMEOUT);
        rk_term monitor = watch_started(self, &pid);
        if (round == 0) {
            ORDER(pid, "{fill, late}");
            check_term(self, value_of(self, late), "late");
            rk_kill(self, pid);
        } else if (round == 1) {
            rk_kill(self, pid);
            check_failure(self, late, "killed");
        } else {
            rk_placeholder_close(self, whole);
            rk_placeholder_close(self, late);
            check_term(self, down_reason(self, monitor), "normal");
        }
    }
}

static void an_unwanted_tuple_has_channels_that_lead_nowhere(rk_proc *self) {
    rk_term channel, fields[2];
    rk_placeholder_close(self, rk_placeholder(self, &channel));
    check(!rk_fill_tuple(self, channel, 2, fields));
    rk_fill(self, fields[0], RK_NIL);
    check(!rk_stream_put(self, fields[1], RK_NIL));
}

static void the_first_of_several_is_found(rk_proc *self) {
    rk_term channels[2], entries[] = {rk_placeholder(self, &channels[0]), RK_NONE, RK_MAILBOX,
                                      rk_placeholder(self, &channels[1])};
    size_t index;
    check_status(rk_await_any(self, 4, entries, RK_MILLIS(3), &index), RK_TIMEOUT);
    rk_term pid = rk_spawn_on(self, far(1), puppet, channels[1]);
    ORDER(pid, "{connect, %}", rk_self(self));
    check_ok(rk_await_any(self, 4, entries, PATIENCE, &index));
    check_int(index, 2);
    check_term(self, rk_receive(self, RK_NO_WAIT), "true");
    ORDER(pid, "{exit, gone}");
    check_ok(rk_await_any(self, 4, entries, PATIENCE, &index));
    check_int(index, 3);

    rk_fill(self, channels[0], RK_NIL);
    rk_send(self, rk_self(self), RK_NIL);
    unsigned chosen = 0;
    for (int i = 0; i < 200; i++) {
        check_ok(rk_await_any(self, 4, entries, RK_NO_WAIT, &index));
        chosen |= 1U << index;
    }
    check_int(chosen, 1 | 4 | 8);
}

static void a_placeholder_is_itself_wherever_it_goes(rk_proc *self) {
    rk_term channel, placeholder = rk_placeholder(self, &channel);
    rk_term first = rk_spawn_on(self, far(1), echo, RK_NONE);
    rk_term second = rk_spawn_on(self, far(2), echo, RK_NONE);
    ORDER(first, "{%, {%, {%, %}}}", second, rk_self(self), placeholder, channel);
    rk_term back, channel_back;
    check(rk_match(self, next_message(self), "{%, %}", &back, &channel_back));
    check(rk_equal(back, placeholder) && rk_hash(back) == rk_hash(placeholder));
    check_equal(self, channel_back, channel);
    rk_kill(self, first);
    rk_kill(self, second);
    rk_fill(self, channel_back, rk_atom("same"));
    check_ok(rk_await(self, back, RK_NO_WAIT, &channel));
    check_term(self, channel, "same");
}

/* The data holds a placeholder, whose producer ends when the data is freed. */
static rk_term own_data(rk_proc *self, rk_term parent) {
    rk_term canary = rk_produce(self, rk_pe_self(), idle, parent);
    return rk_remote_data(self, rk_tuple2(self, patterned(self, 300000), canary));
}
RK_REGISTER(own_data);

static rk_term size_of_data(rk_proc *self, rk_term data) {
    return rk_uint(self, rk_binary_size(rk_element(await_it(self, data), 0)));
}
RK_REGISTER(size_of_data);

static void remote_data_goes_from_owner_to_user_and_is_freed(rk_proc *self) {
    rk_term handle = rk_compute(self, far(1), own_data, rk_self(self)), canary;
    rk_term data = value_of(self, handle), monitor = watch_started(self, &canary);
    rk_placeholder_close(self, handle);
    for (int i = 0; i < 2; i++)
        check_term(self, value_of(self, rk_compute(self, far(2), size_of_data, data)), "300000");
    if (rk_pe_count() > 2) /* it has not come this way */
        check(!rk__inport_of(data)->fetched);
    check_term(self, echoed(self, canary, rk_atom("alive")), "alive");
    rk_placeholder_close(self, data);
    check_term(self, down_reason(self, monitor), "normal");
}

static void a_long_chain_of_placeholders_is_freed(rk_proc *self) {
    rk_term chain = RK_NIL;
    for (int i = 0; i < (is_stressed() ? 100 : scaled(50000)); i++)
        chain = rk_remote_data(self, chain);
    check(rk_is_placeholder(value_of(self, rk_compute(self, far(1), await_it, chain))));
}

const scenario placeholder_scenarios[] = {
    SCENARIO(a_placeholder_is_filled_once_and_read_often),
    SCENARIO(a_crash_fails_the_placeholder_for_every_holder),
    SCENARIO(a_writer_that_ends_normally_closes_its_channel),
    SCENARIO(a_channel_given_at_spawn_fails_with_the_process),
    SCENARIO(an_entrusted_channel_fails_only_if_it_is_left_alone),
    SCENARIO(a_late_connect_is_told_to_stop),
    SCENARIO(closing_ends_just_that_producer),
    SCENARIO(closing_leaves_other_holders_alone),
    SCENARIO(an_idle_holder_is_collected),
    SCENARIO(a_waiting_reader_outlives_collections),
    SCENARIO(the_fields_of_a_tuple_arrive_separately),
    SCENARIO(an_unwanted_tuple_has_channels_that_lead_nowhere),
    SCENARIO(the_first_of_several_is_found),
    SCENARIO(a_placeholder_is_itself_wherever_it_goes),
    SCENARIO(remote_data_goes_from_owner_to_user_and_is_freed),
    SCENARIO(a_long_chain_of_placeholders_is_freed),
    {0},
};
