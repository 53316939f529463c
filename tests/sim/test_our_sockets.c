/* The socket calls themselves under the simulator: framing, timeouts, turns, credit, hand-overs and
 * graceful closes, while the network misbehaves and processes are killed in the middle of a call.
 */
#include "sim/stage.h"

#include <string.h>

enum {
    WRITERS = 3,
    FRAMES = 25
};

static rk_socket_options options;
static bool is_violent; /* so that a connection may be lost, though never garbled */

static rk_time some_time(rk_proc *self) {
    return RK_MICROS(rk_random(self, 3) ? rk_random(self, 500) : rk_random(self, 300000));
}

/* A frame has no control character, so that it can be a line too. */
static rk_term frame_of(rk_proc *self, int writer, int number) {
    uint64_t random = rk_seed() << 16 | (uint64_t)(writer << 8 | number);
    size_t size =
        random_next(&random) % 8 ? random_next(&random) % 250 : random_next(&random) % 60000;
    rk_builder frame = {0};
    rk_builder_append(self, &frame, (char[]){(char)('a' + writer), (char)('A' + number)}, 2);
    size = options.framing == RK_FRAME_PREFIX_1 ? size % 250 : size;
    uint8_t *bytes = rk_builder_extend(self, &frame, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(' ' + (random + i) % 251 % 90);
    return rk_builder_finish(self, &frame);
}

static void writer(rk_proc *self, rk_term job) {
    int id;
    rk_term socket;
    rk_assert_match(self, job, "{%, %}", &id, &socket);
    for (int number = 0; number < FRAMES; number++) {
        rk_term frame = frame_of(self, id, number);
        if (options.framing == RK_FRAME_LINE)
            frame = rk_make(self, "[%, <<\"\\r\\n\">>]", frame);
        rk_status status;
        while ((status = rk_socket_write(self, socket, frame,
                                         is_violent ? some_time(self) : RK_FOREVER)) ==
               RK_TIMEOUT) {
        }
        if (status != RK_OK) {
            check(is_violent);
            return;
        }
        rk_sleep(self, rk_random(self, 4) ? RK_NO_WAIT : some_time(self));
    }
}

static void client(rk_proc *self, rk_term arg) {
    rk_term socket, pids[WRITERS], ref;
    while (rk_tcp_connect(self, "server", PORT, &options, RK_FOREVER, &socket) != RK_OK)
        rk_sleep(self, RK_MILLIS(10));
    for (int id = 0; id < WRITERS; id++)
        pids[id] = rk_spawn_monitor(self, writer, rk_make(self, "{%, %}", id, socket), &ref);
    if (is_violent && rk_sleep(self, some_time(self)))
        rk_kill(self, pids[0]);
    for (int id = 0; id < WRITERS; id++)
        rk_expect(self, RK_FOREVER, "{'DOWN', _, _, _, _}");
    check(rk_socket_finish(self, socket, RK_FOREVER) == RK_OK || is_violent);
}

static int next[WRITERS];

static void take_frame(rk_proc *self, rk_term frame) {
    int letter;
    check(rk_match(self, frame, "<<%, _/binary>>", &letter));
    check_range(letter - 'a', 0, WRITERS - 1);
    check_equal(self, frame, frame_of(self, letter - 'a', next[letter - 'a']++));
}

/* Takes what has been sent as messages. Returns why the input has ended, or RK_NONE. */
static rk_term take_messages(rk_proc *self, rk_time timeout) {
    for (rk_term message, content; !rk_is_none(message = rk_receive(self, timeout));) {
        if (rk_match(self, message, "{closed, _, %}", &content))
            return content;
        if (rk_match(self, message, "{data, _, %}", &content))
            take_frame(self, content);
    }
    return RK_NONE;
}

static void reader(rk_proc *self, rk_term job);

static void pass_on(rk_proc *self, rk_term socket, rk_term job) {
    rk_term heir = rk_spawn(self, reader, job);
    check_ok(rk_socket_hand_over(self, socket, heir));
    rk_send(self, heir, rk_atom("yours"));
}

/* Reads for a while in one way or the other, and then passes the socket to a new process. */
static void reader(rk_proc *self, rk_term job) {
    rk_term tester, socket, ending = RK_NONE, frame;
    rk_assert_match(self, job, "{%, %}", &tester, &socket);
    rk_expect(self, RK_FOREVER, "yours");
    while (rk_is_none(ending) && rk_random(self, 8) > 0) {
        rk_socket_activate(self, socket, rk_random(self, 2) * rk_random(self, 5));
        if (!rk_is_none(ending = take_messages(self, some_time(self))))
            break;
        rk_socket_activate(self, socket, 0);
        if (!rk_is_none(ending = take_messages(self, RK_NO_WAIT)))
            break;
        rk_status status = rk_socket_read(self, socket, some_time(self), &frame);
        if (status == RK_OK)
            take_frame(self, frame);
        else if (status != RK_TIMEOUT)
            ending = rk_reason(self);
    }
    if (rk_is_none(ending)) {
        rk_socket_activate(self, socket, rk_random(self, 5));
        rk_sleep(self, some_time(self));
        pass_on(self, socket, job);
    } else {
        rk_socket_close(self, socket);
        rk_send(self, tester, ending);
    }
}

static void server(rk_proc *self, rk_term tester) {
    rk_term listener, socket;
    check_ok(rk_tcp_listen(self, "::", PORT, &options, &listener));
    while (rk_socket_accept(self, listener, some_time(self), &socket) != RK_OK) {
    }
    pass_on(self, socket, rk_tuple2(self, tester, socket));
    rk_sleep(self, RK_FOREVER);
}

static void stream(rk_proc *self) {
    static const rk_framing framings[] = {RK_FRAME_PREFIX_1, RK_FRAME_PREFIX_2, RK_FRAME_PREFIX_4,
                                          RK_FRAME_LINE};
    options = (rk_socket_options){.framing = framings[rk_seed() % 4], .keep_alive = true};
    memset(next, 0, sizeof next);
    rk_sim_set_faults(self,
                      RK_SIM_FAULT_ALL & ~(unsigned)(RK_SIM_FAULT_CRASH | RK_SIM_FAULT_PARTITION |
                                                     (is_violent ? 0 : RK_SIM_FAULT_RESET)));
    rk_sim_set_rate(self, NULL, RK_SIM_FAULT_SHORT, 0.3);
    rk_sim_start(self, "server", server, rk_self(self), NULL);
    rk_sim_start(self, "client", client, RK_NIL, NULL);
    rk_term ending = rk_receive(self, RK_SECONDS(is_violent ? 60 : 3600));
    if (!rk_match(self, ending, "closed")) {
        check(is_violent);
        return;
    }
    /* An orderly end says that nothing was lost, of the writers that lived. */
    for (int id = is_violent; id < WRITERS; id++)
        check_int(next[id], FRAMES);
}

TEST(every_frame_arrives_once_and_in_order) {
    for_each_seed(stream, (uint64_t)scaled(100) / 3 + 4);
}

TEST(a_frame_is_never_cut_by_a_timeout_a_kill_or_a_reset) {
    is_violent = true;
    for_each_seed(stream, (uint64_t)scaled(100) / 2 + 4);
}
