/* Reading and writing streams: timeouts, gathering, half-close, resets and taking turns. */
#include "io/loopback.h"

#include <signal.h>

STRESSED_TEST(bytes_cross_in_both_directions) {
    connection link = connect_over_loopback(self, NULL);
    say(self, link.far, "ping");
    check_read(self, link.near, "ping");
    say(self, link.near, "pong");
    check_read(self, link.far, "pong");
}

STRESSED_TEST(a_read_that_times_out_loses_nothing) {
    connection link = connect_over_loopback(self, &(rk_socket_options){.framing = RK_FRAME_LINE});
    rk_term line;
    check_failure(self, rk_socket_read(self, link.near, RK_NO_WAIT, &line), RK_TIMEOUT, "timeout");
    say(self, link.far, "half ");
    int64_t start = rk_now();
    check_status(rk_socket_read(self, link.near, MOMENT, &line), RK_TIMEOUT);
    check(rk_now() - start >= MOMENT.ns);
    say(self, link.far, "and half\n");
    check_read(self, link.near, "half and half");
}

STRESSED_TEST(a_read_leaves_messages_queued) {
    connection link = connect_over_loopback(self, NULL);
    rk_term data;
    rk_send(self, rk_self(self), rk_atom("first"));
    rk_send_after(self, RK_MILLIS(1), rk_self(self), rk_atom("second"));
    check_status(rk_socket_read(self, link.near, MOMENT, &data), RK_TIMEOUT);
    check_next(self, "first");
    check_next(self, "second");
}

/* Writes, and ends with what came of it. */
static void writer(rk_proc *self, rk_term arg) {
    rk_term socket, data;
    check(rk_match(self, arg, "{%, %}", &socket, &data));
    if (rk_socket_write(self, socket, data, RK_FOREVER) != RK_OK)
        rk_exit(self, rk_reason(self));
}

static rk_term start_writing(rk_proc *self, rk_term socket, rk_term data, rk_term *pid) {
    rk_term ref, child = rk_spawn_monitor(self, writer, rk_tuple2(self, socket, data), &ref);
    if (pid)
        *pid = child;
    return ref;
}

static void reader(rk_proc *self, rk_term socket) {
    rk_exit(self, read_frame(self, socket));
}

STRESSED_TEST(an_iolist_of_any_shape_is_one_frame) {
    connection link = connect_narrowly(self, RK_FRAME_PREFIX_4);
    rk_term large = noise(self, 100000, 1), list = rk_text(self, "tail");
    /* More pieces than one system call takes. */
    for (int i = 0; i < (under_stress() ? 30 : 1500); i++) {
        rk_term slice = rk_binary_slice(self, large, random_below(1000), random_below(9000));
        list = rk_make(self, "[%, [[], % | %] | %]", i % 256, slice, rk_text(self, "x"), list);
    }
    rk_term ref = start_writing(self, link.far, list, NULL);
    check_equal(self, read_frame(self, link.near), rk_iolist_flatten(self, list));
    check_term(self, await_end(self, ref), "normal");
}

PROCESS_TEST(an_iolist_with_shared_parts_is_written_or_refused_at_once) {
    connection link = connect_narrowly(self, RK_FRAME_PREFIX_4);
    rk_term list = rk_make(self, "[1, <<2, 3>>]");
    for (int i = 0; i < 18; i++)
        list = rk_make(self, "[% | %]", list,
                       i == 14 ? rk_make(self, "[% | %]", noise(self, 5000, 1), list) : list);
    rk_term ref = start_writing(self, link.far, list, NULL);
    check_equal(self, read_frame(self, link.near), rk_iolist_flatten(self, list));
    check_term(self, await_end(self, ref), "normal");
    for (int i = 0; i < 35; i++)
        list = rk_cons(self, list, list);
    check_status(rk_socket_write(self, link.near, list, RK_FOREVER), RK_NO_MEMORY);
}

PROCESS_TEST(what_is_no_iolist_ends_the_writer_and_sends_nothing) {
    connection link = connect_over_loopback(self, NULL);
    rk_term ref = start_writing(self, link.far, rk_make(self, "[1, 2, atom]"), NULL);
    check_term_contains(self, await_end(self, ref), "rk_socket_write: expected only binaries");
    say(self, link.far, "next");
    check_read(self, link.near, "next");
    check_term_contains(self, exit_reason_of(self, reader, rk_atom("x")), "a connected socket");
}

STRESSED_TEST(after_a_half_close_the_other_direction_works) {
    connection link = connect_over_loopback(self, NULL);
    say(self, link.far, "question");
    check_ok(rk_socket_shutdown(self, link.far, PATIENCE));
    check_read(self, link.near, "question");
    check_term(self, read_frame(self, link.near), "{closed, closed}");
    say(self, link.near, "answer");
    check_read(self, link.far, "answer");
    check_failure(self, rk_socket_write(self, link.far, rk_text(self, "more"), PATIENCE), RK_CLOSED,
                  "epipe");
}

STRESSED_TEST(one_process_reads_while_another_writes) {
    connection link = connect_narrowly(self, RK_FRAME_PREFIX_4);
    rk_term up = noise(self, 3 * MIB, 1), down = noise(self, 3 * MIB, 2), read;
    rk_spawn_monitor(self, reader, link.far, &read);
    start_writing(self, link.far, up, NULL);
    start_writing(self, link.near, down, NULL);
    check_equal(self, read_frame(self, link.near), up);
    check_equal(self, await_end(self, read), down);
}

STRESSED_TEST(the_frames_of_several_writers_do_not_mix) {
    enum {
        WRITERS = 8
    };
    connection link = connect_narrowly(self, RK_FRAME_PREFIX_4);
    for (size_t i = 0; i < WRITERS; i++)
        start_writing(self, link.far, noise(self, MIB / 2 + i, i), NULL);
    unsigned seen = 0;
    for (size_t i = 0; i < WRITERS; i++) {
        rk_term frame = read_frame(self, link.near);
        size_t which = rk_binary_size(frame) - MIB / 2;
        check_equal(self, frame, noise(self, MIB / 2 + which, which));
        seen |= 1U << which;
    }
    check_int(seen, (1U << WRITERS) - 1);
}

STRESSED_TEST(several_readers_get_a_frame_each) {
    connection link = connect_over_loopback(self, &(rk_socket_options){.framing = RK_FRAME_LINE});
    rk_term refs[3];
    for (size_t i = 0; i < 3; i++)
        rk_spawn_monitor(self, reader, link.near, &refs[i]);
    rk_sleep(self, MOMENT);
    say(self, link.far, "a\nbb\ncccc\n");
    size_t sizes = 0;
    for (size_t i = 0; i < 3; i++)
        sizes |= rk_binary_size(await_end(self, refs[i]));
    check_int(sizes, 7);
}

PROCESS_TEST_WITH(a_peer_that_never_reads_holds_up_only_its_writer, .schedulers = 1) {
    connection stuck = connect_narrowly(self, RK_FRAME_NONE);
    connection other = connect_over_loopback(self, NULL);
    rk_term ref = start_writing(self, stuck.near, noise(self, 4 * MIB, 1), NULL);
    check_no_message(self);
    say(self, other.near, "still here");
    check_read(self, other.far, "still here");
    /* It has no turn, so it has sent nothing, and leaves the connection as it was. */
    check_status(rk_socket_write(self, stuck.near, rk_text(self, "x"), MOMENT), RK_TIMEOUT);
    rk_term all;
    check_ok(rk_socket_read_exactly(self, stuck.far, 4 * MIB, PATIENCE, &all));
    check_equal(self, all, noise(self, 4 * MIB, 1));
    check_term(self, await_end(self, ref), "normal");
}

STRESSED_TEST(a_write_that_times_out_half_way_resets_the_connection) {
    connection link = connect_narrowly(self, RK_FRAME_PREFIX_4);
    check_status(rk_socket_write(self, link.near, noise(self, 2 * MIB, 1), MOMENT), RK_TIMEOUT);
    check_status(rk_socket_write(self, link.near, RK_NIL, PATIENCE), RK_CLOSED);
    check_term(self, read_frame(self, link.far), "{closed, econnreset}");
}

/* Starts a write that cannot finish, and waits for its first byte. */
static rk_term start_stalled_write(rk_proc *self, connection link, rk_term *pid) {
    rk_term first, ref = start_writing(self, link.near, noise(self, 2 * MIB, 1), pid);
    check_ok(rk_socket_read_exactly(self, link.far, 1, PATIENCE, &first));
    return ref;
}

STRESSED_TEST(a_writer_that_is_killed_half_way_resets_the_connection) {
    connection link = connect_narrowly(self, RK_FRAME_NONE);
    rk_term pid, rest, ref = start_stalled_write(self, link, &pid);
    rk_send_exit(self, pid, rk_atom("kill"));
    check_term(self, await_end(self, ref), "killed");
    check_failure(self, rk_socket_read_exactly(self, link.far, 2 * MIB - 1, PATIENCE, &rest),
                  RK_CLOSED, "econnreset");
}

STRESSED_TEST(a_reset_in_mid_write_is_an_error_and_no_signal) {
    check(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    connection link = connect_narrowly(self, RK_FRAME_NONE);
    rk_term ref = start_stalled_write(self, link, NULL);
    reset(self, link.far);
    check_term(self, await_end(self, ref), "econnreset");
    check_failure(self, rk_socket_write(self, link.near, rk_text(self, "x"), PATIENCE), RK_CLOSED,
                  "epipe");
    check_term(self, read_frame(self, link.near), "{closed, econnreset}");
}

STRESSED_TEST(closing_ends_the_waits_of_others) {
    connection link = connect_narrowly(self, RK_FRAME_NONE);
    rk_term reads[2], write = start_stalled_write(self, link, NULL);
    rk_spawn_monitor(self, reader, link.near, &reads[0]);
    rk_spawn_monitor(self, reader, link.near, &reads[1]);
    rk_sleep(self, MOMENT);
    rk_socket_close(self, link.near);
    rk_socket_close(self, link.near);
    check_term(self, await_end(self, write), "closed");
    check_term(self, await_end(self, reads[0]), "{closed, closed}");
    check_term(self, await_end(self, reads[1]), "{closed, closed}");
    check_int(rk_socket_fd(link.near), -1);
    check(rk_is_none(rk_socket_peer(self, link.near)));
}

STRESSED_TEST(a_killed_reader_passes_its_turn_on) {
    connection link = connect_over_loopback(self, NULL);
    rk_term first, second, pid = rk_spawn_monitor(self, reader, link.near, &first);
    rk_sleep(self, MOMENT);
    rk_spawn_monitor(self, reader, link.near, &second);
    rk_send_exit(self, pid, rk_atom("kill"));
    check_term(self, await_end(self, first), "killed");
    say(self, link.far, "yours");
    check_term(self, await_end(self, second), "<<\"yours\">>");
}

static void reader_holding_on(rk_proc *self, rk_term socket) {
    rk_no_yield_begin(self);
    reader(self, socket);
}

PROCESS_TEST(waiting_in_a_no_yield_region_ends_the_process_and_spares_the_socket) {
    connection link = connect_over_loopback(self, NULL);
    check_term_contains(self, exit_reason_of(self, reader_holding_on, link.near), "would_block");
    say(self, link.far, "after");
    check_read(self, link.near, "after");
}
