/* Lines and length prefixes: split, joined, oversized and cut short. */
#include "io/loopback.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static connection framed(rk_proc *self, rk_framing framing, size_t max_frame) {
    return connect_over_loopback(self,
                                 &(rk_socket_options){.framing = framing, .max_frame = max_frame});
}

#define say_bytes(self, socket, literal)                                                           \
    check_ok(rk_socket_write(self, socket, rk_binary(self, literal, sizeof(literal) - 1), PATIENCE))

static void check_nothing_yet(rk_proc *self, rk_term socket) {
    rk_term frame;
    check_status(rk_socket_read(self, socket, RK_MILLIS(2), &frame), RK_TIMEOUT);
}

STRESSED_TEST(lines_end_in_either_way_and_the_last_needs_no_ending) {
    connection link = framed(self, RK_FRAME_LINE, 0);
    say(self, link.far, "one\ntwo\r\n\n\r\nth\rree\r");
    const char *const lines[] = {"one", "two", "", ""};
    for (size_t i = 0; i < 4; i++)
        check_read(self, link.near, lines[i]);
    check_nothing_yet(self, link.near);
    say(self, link.far, "\nlast");
    rk_socket_close(self, link.far);
    check_read(self, link.near, "th\rree");
    check_read(self, link.near, "last");
    check_term(self, read_frame(self, link.near), "{closed, closed}");
}

STRESSED_TEST(a_write_adds_the_prefix_high_byte_first) {
    const struct {
        rk_framing framing;
        const char *wire;
    } cases[] = {{RK_FRAME_PREFIX_1, "<<2,104,105,0>>"},
                 {RK_FRAME_PREFIX_2, "<<0,2,104,105,0,0>>"},
                 {RK_FRAME_PREFIX_4, "<<0,0,0,2,104,105,0,0,0,0>>"}};
    for (size_t i = 0; i < 3; i++) {
        connection link = framed(self, cases[i].framing, 0);
        say(self, link.near, "hi");
        say(self, link.near, "");
        rk_term wire;
        check_ok(rk_socket_read_exactly(self, link.far, 2 + 2 * cases[i].framing, PATIENCE, &wire));
        check_term(self, wire, cases[i].wire);
        check_ok(rk_socket_write(self, link.far, wire, PATIENCE));
        check_read(self, link.near, "hi");
        check_read(self, link.near, "");
    }
}

STRESSED_TEST(a_frame_can_come_a_byte_at_a_time) {
    connection link = framed(self, RK_FRAME_PREFIX_4, 0);
    static const char wire[] = "\0\0\0\3abc";
    for (size_t i = 0; i < sizeof wire - 1; i++) {
        check_nothing_yet(self, link.near);
        check_ok(rk_socket_write(self, link.far, rk_binary(self, wire + i, 1), PATIENCE));
    }
    check_read(self, link.near, "abc");
}

static void send_in_pieces(rk_proc *self, rk_term arg) {
    rk_term socket, wire;
    check(rk_match(self, arg, "{%, %}", &socket, &wire));
    for (size_t at = 0, left = rk_binary_size(wire), size; left > 0; at += size, left -= size) {
        size = 1 + random_below((uint64_t)1 << random_below(18));
        size = size < left ? size : left;
        check_ok(rk_socket_write(self, socket, rk_binary_slice(self, wire, at, size), PATIENCE));
        rk_yield(self);
    }
    rk_socket_close(self, socket);
}

static rk_term random_frame(rk_proc *self, rk_framing framing, rk_builder *wire) {
    size_t size = random_below((uint64_t)1 << random_below(framing == RK_FRAME_PREFIX_2 ? 17 : 19));
    rk_builder frame = {0};
    uint8_t *bytes = rk_builder_extend(self, &frame, size);
    memcpy(bytes, rk_binary_bytes(noise(self, size, random_bits())), size);
    for (size_t i = 0; i < size && framing == RK_FRAME_LINE; i++)
        bytes[i] |= 0x10; /* so that it is neither ending */
    for (size_t i = framing == RK_FRAME_LINE ? 0 : framing; i-- > 0;)
        *rk_builder_extend(self, wire, 1) = (uint8_t)(size >> 8 * i);
    rk_builder_append(self, wire, bytes, size);
    if (framing == RK_FRAME_LINE)
        rk_builder_append(self, wire, "\r\n", 2);
    return rk_builder_finish(self, &frame);
}

STRESSED_TEST(random_frames_survive_random_splits) {
    const rk_framing framings[] = {RK_FRAME_PREFIX_2, RK_FRAME_PREFIX_4, RK_FRAME_LINE};
    for (size_t round = 0; round < 6; round++) {
        connection link = framed(self, framings[round / 2], 0);
        rk_builder wire = {0};
        rk_term frames = RK_NIL;
        for (int i = 0; i < (under_stress() ? 20 : 300); i++)
            frames = rk_cons(self, random_frame(self, framings[round / 2], &wire), frames);
        rk_spawn_link(self, send_in_pieces,
                      rk_tuple2(self, link.far, rk_builder_finish(self, &wire)));
        bool active = round % 2;
        rk_socket_activate(self, link.near, active ? SIZE_MAX : 0);
        RK_FOR_EACH(frame, rk_reverse(self, frames)) {
            if (active)
                check_next(self, "{data, _, %}", frame);
            else
                check_equal(self, read_frame(self, link.near), frame);
        }
        rk_socket_activate(self, link.near, 0);
        check_term(self, read_frame(self, link.near), "{closed, closed}");
        rk_expect(self, RK_NO_WAIT, "{closed, _, closed}");
    }
}

STRESSED_TEST(a_line_over_the_cap_is_refused_before_it_ends) {
    connection link = framed(self, RK_FRAME_LINE, 4);
    say(self, link.far, "four\r");
    check_nothing_yet(self, link.near);
    say(self, link.far, "\nfive!");
    check_read(self, link.near, "four");
    check_term(self, read_frame(self, link.near), "{system_limit, emsgsize}");
    say(self, link.near, "too long");
    check_read(self, link.far, "too long");
    rk_socket_set_framing(self, link.near, RK_FRAME_LINE, 5);
    say(self, link.far, "\n");
    check_read(self, link.near, "five!");
}

STRESSED_TEST(a_length_over_the_cap_is_refused_at_once) {
    connection link = framed(self, RK_FRAME_PREFIX_4, 0);
    say_bytes(self, link.far, "\0\x10\0\1");
    check_term(self, read_frame(self, link.near), "{system_limit, emsgsize}");
    rk_socket_activate(self, link.near, 1);
    check_next(self, "{closed, %, emsgsize}", link.near);
}

static size_t mapped_pages(void) {
    char text[64];
    FILE *file = fopen("/proc/self/statm", "r");
    check(file && fgets(text, sizeof text, file));
    check_int(fclose(file), 0);
    return strtoul(text, NULL, 10);
}

PROCESS_TEST(a_length_alone_takes_no_memory) {
    connection link = framed(self, RK_FRAME_PREFIX_4, SIZE_MAX);
    size_t before = mapped_pages();
    say_bytes(self, link.far, "\xff\xff\xff\xff and so on");
    rk_term frame;
    check_status(rk_socket_read(self, link.near, MOMENT, &frame), RK_TIMEOUT);
    check(mapped_pages() < before + 1024 * MIB / (size_t)sysconf(_SC_PAGESIZE));
}

STRESSED_TEST(a_frame_too_long_for_its_prefix_is_not_sent) {
    connection link = framed(self, RK_FRAME_PREFIX_1, 0);
    check_failure(self, rk_socket_write(self, link.near, noise(self, 256, 1), PATIENCE), RK_LIMIT,
                  "emsgsize");
    check_ok(rk_socket_write(self, link.near, noise(self, 255, 1), PATIENCE));
    rk_socket_set_framing(self, link.far, RK_FRAME_PREFIX_1, 0);
    check_equal(self, read_frame(self, link.far), noise(self, 255, 1));
}

STRESSED_TEST(a_stream_that_ends_inside_a_frame_is_truncated) {
    connection link = framed(self, RK_FRAME_PREFIX_2, 0);
    say_bytes(self, link.far, "\0\5abc");
    rk_socket_close(self, link.far);
    check_term(self, read_frame(self, link.near), "{closed, truncated}");
    rk_socket_set_framing(self, link.near, RK_FRAME_NONE, 3);
    check_term(self, read_frame(self, link.near), "<<0,5,97>>");
    check_read(self, link.near, "bc");
}

STRESSED_TEST(the_framing_can_change_between_bytes_that_came_together) {
    connection link = framed(self, RK_FRAME_PREFIX_2, 0);
    say_bytes(self, link.far, "\0\2hi\0\0\0\3youline\nbodyrest");
    check_read(self, link.near, "hi");
    rk_socket_set_framing(self, link.near, RK_FRAME_PREFIX_4, 0);
    check_read(self, link.near, "you");
    rk_socket_set_framing(self, link.near, RK_FRAME_LINE, 0);
    check_read(self, link.near, "line");
    rk_term body;
    check_ok(rk_socket_read_exactly(self, link.far, 0, RK_NO_WAIT, &body));
    check_term(self, body, "<<>>");
    check_ok(rk_socket_read_exactly(self, link.near, 4, PATIENCE, &body));
    check_term(self, body, "<<\"body\">>");
    rk_socket_activate(self, link.near, 2);
    check_no_message(self);
    rk_socket_set_framing(self, link.near, RK_FRAME_NONE, 0);
    check_next(self, "{data, _, <<\"rest\">>}");
}

static void set_odd_framing(rk_proc *self, rk_term socket) {
    rk_socket_set_framing(self, socket, (rk_framing)3, 0);
}

PROCESS_TEST(an_unknown_framing_is_a_bad_argument) {
    check_term_contains(self,
                        exit_reason_of(self, set_odd_framing, framed(self, RK_FRAME_NONE, 0).near),
                        "expected an rk_framing, got 3");
}

static void write_large_frames(rk_proc *self, rk_term socket) {
    for (uint64_t i = 0; i < 2; i++)
        check_ok(rk_socket_write(self, socket, noise(self, 9 * MIB + i, i), PATIENCE));
}

PROCESS_TEST(a_frame_that_outgrows_its_buffer_in_steps_arrives_whole) {
    connection link = connect_narrowly(self, RK_FRAME_PREFIX_4);
    rk_spawn_link(self, write_large_frames, link.far);
    check(rk_equal(read_frame(self, link.near), noise(self, 9 * MIB, 0)));
    rk_socket_activate(self, link.near, 1);
    check(rk_expect(self, PATIENCE, "{data, _, %}", noise(self, 9 * MIB + 1, 1)));
}
