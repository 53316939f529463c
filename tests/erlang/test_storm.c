/* A node on a simulated host, and a peer played on another, through crashes, pauses, skews and
 * partitions. Each side streams numbers to the other. A number may go missing only along with a
 * connection, and once the faults stop the two must find each other and stay connected. */
#include "erlang/fake.h"

#include "support/probes.h"

#include <openssl/evp.h>
#include <stdio.h>

#define FAR "fake@far"
#define FAR_PID "X\x77\x08" FAR "\0\0\0\1\0\0\0\0\0\0\0\7"
#define TICK_TIME RK_SECONDS(2)
#define PERIOD RK_MILLIS(100)

enum {
    PORT = 4370
};

static struct {
    long heard_near, heard_far, losses;
    int far_connections;
} seen;

static long losses_in_storms;

/* The peer. Whatever goes wrong just ends the process of that connection. */

static rk_term take(rk_proc *self, rk_term socket) {
    rk_term frame;
    if (rk_socket_read(self, socket, TICK_TIME, &frame) != RK_OK)
        rk_exit(self, rk_atom("shutdown"));
    return frame;
}

static void give(rk_proc *self, rk_term socket, rk_term data) {
    if (rk_socket_write(self, socket, data, TICK_TIME) != RK_OK)
        rk_exit(self, rk_atom("shutdown"));
}

static rk_term digest_of(rk_proc *self, uint32_t challenge) {
    char text[64];
    uint8_t digest[16];
    int size = snprintf(text, sizeof text, COOKIE "%u", challenge);
    check(EVP_Digest(text, (size_t)size, digest, NULL, EVP_md5(), NULL));
    return rk_binary(self, digest, sizeof digest);
}

static void far_writer(rk_proc *self, rk_term socket) {
    for (int number = 1;; number++) {
        give(self, socket,
             rk_make(self, "[%, <<131, \"b\", %:32>>]",
                     BYTES("p\x83h\4a\6" FAR_PID "\x77\0\x77\4sink"), number));
        rk_sleep(self, PERIOD);
    }
}

static void count_out(rk_proc *self, void *unused) {
    seen.far_connections--;
}

static void converse(rk_proc *self, rk_term socket) {
    rk_socket_set_framing(self, socket, RK_FRAME_PREFIX_4, 0);
    rk_spawn_link(self, far_writer, socket);
    seen.far_connections++;
    RK_DEFER(self, count_out, NULL);
    for (long last = 0, number;;) {
        rk_term frame = take(self, socket), control, message;
        const uint8_t *bytes;
        size_t size, used;
        if (!rk_match(self, frame, "<<\"p\", %/binary>>", RK_INTO_BYTES(&bytes, &size)))
            continue;
        check_ok(rk_decode_with(self, bytes, size, NULL, &control, &used));
        if (used == size || rk_decode(self, bytes + used, size - used, &message) != RK_OK ||
            !rk_match(self, message, "{%, _}", &number))
            continue;
        check_int(number, last ? last + 1 : number);
        last = number;
        seen.heard_far++;
    }
}

static void far_answer(rk_proc *self, rk_term socket) {
    uint32_t challenge;
    if (rk_socket_hand_over(self, socket, rk_self(self)) != RK_OK)
        return;
    take(self, socket);
    give(self, socket, rk_text(self, "sok"));
    give(self, socket,
         rk_make(self, "<<\"N\", %:64, 5:32, 7:32, Size:16, %:Size/binary>>",
                 (uint64_t)RK_FLAGS_REQUIRED, RK_AS_TEXT(FAR)));
    rk_assert_match(self, take(self, socket), "<<\"r\", %:32, _/binary>>", &challenge);
    give(self, socket, rk_make(self, "[97, %]", digest_of(self, challenge)));
    converse(self, socket);
}

static const rk_socket_options handshaking = {.framing = RK_FRAME_PREFIX_2};

static void far_dial(rk_proc *self, rk_term arg) {
    rk_term socket;
    uint32_t challenge;
    if (rk_tcp_connect(self, "near", PORT, &handshaking, TICK_TIME, &socket) != RK_OK)
        return;
    give(self, socket,
         rk_make(self, "<<\"N\", %:64, 7:32, Size:16, %:Size/binary>>", (uint64_t)RK_FLAGS_REQUIRED,
                 RK_AS_TEXT(FAR)));
    rk_term status = take(self, socket);
    if (rk_match(self, status, "<<\"salive\">>"))
        give(self, socket, rk_text(self, seen.far_connections ? "sfalse" : "strue"));
    rk_assert_match(self, take(self, socket), "<<\"N\", _:64, %:32, _/binary>>", &challenge);
    give(self, socket, rk_make(self, "[114, 1, 2, 3, 4, %]", digest_of(self, challenge)));
    take(self, socket);
    converse(self, socket);
}

static void far_program(rk_proc *self, rk_term arg) {
    rk_term listener, socket;
    seen.far_connections = 0;
    check_ok(rk_tcp_listen(self, "0.0.0.0", PORT, &handshaking, &listener));
    for (;;) {
        if (rk_socket_accept(self, listener, RK_MILLIS(rk_random(self, 500)), &socket) == RK_OK)
            rk_spawn(self, far_answer, socket);
        else if (seen.far_connections == 0 && rk_seed() % 4 > 0)
            rk_spawn(self, far_dial, RK_NIL);
    }
}

/* The node */

static void near_sender(rk_proc *self, rk_term arg) {
    static const char bulk[100000];
    for (long number = 1; rk_sleep(self, PERIOD); number++) {
        rk_term load = rk_binary(self, bulk, rk_random(self, 10) ? 10 : sizeof bulk);
        rk_send(self, rk_make(self, "{any, '" FAR "'}"), rk_make(self, "{%, %}", number, load));
    }
}

static void near_caller(rk_proc *self, rk_term arg) {
    for (rk_term result; rk_sleep(self, PERIOD);) { /* the peer never answers */
        rk_status status = rk_rpc(self, rk_atom(FAR), "m", "f", RK_NIL, PERIOD, &result);
        check(status == RK_TIMEOUT || status == RK_NOCONNECTION);
    }
}

static void near_program(rk_proc *self, rk_term arg) {
    check_ok(rk_register(self, rk_atom("sink"), rk_self(self)));
    if (rk_node_start(self, "node@near",
                      &(rk_node_options){.cookie = COOKIE,
                                         .no_epmd = true,
                                         .address = "0.0.0.0",
                                         .port = PORT,
                                         .peers = FAR,
                                         .tick_time = TICK_TIME,
                                         .max_queued = 150000}) != RK_OK)
        fail_test("%s", rk_c_string(self, rk_to_text(self, rk_reason(self))));
    rk_monitor_nodes(self, true);
    rk_spawn_link(self, near_sender, RK_NIL);
    rk_spawn_link(self, near_caller, RK_NIL);
    /* News of a node is not ordered with that node's messages, so numbers are checked by
     * themselves.
     */
    for (long last = 0, number, ups = -1;;) {
        rk_term message = rk_receive(self, RK_FOREVER);
        if (rk_match(self, message, "%", &number)) {
            check_int(number, number == 1 ? 1 : last + 1);
            last = number;
            seen.heard_near++;
        } else {
            bool is_up = rk_match(self, message, "{nodeup, _}");
            check(is_up || rk_match(self, message, "{nodedown, _}"));
            check(ups != is_up);
            ups = is_up;
            seen.losses += !is_up;
        }
    }
}

static void weather_a_storm(rk_proc *self) {
    rk_set_log_level(RK_LOG_ERROR);
    rk_sim_start(self, "far", far_program, RK_NIL, NULL);
    rk_sim_start(self, "near", near_program, RK_NIL, NULL);
    rk_sim_set_faults(self, RK_SIM_FAULT_ALL);
    rk_sleep(self, RK_SECONDS(20));
    rk_sim_set_faults(self, 0);
    rk_sleep(self, RK_SECONDS(20));
    losses_in_storms += seen.losses;
    seen.heard_near = seen.heard_far = seen.losses = 0;
    rk_sleep(self, RK_SECONDS(5));
    check_int(seen.losses, 0);
    check_range(seen.heard_near, 45, 51);
    check_range(seen.heard_far, 45, 51);
    check_int(seen.far_connections, 1);
    rk_sim_crash(self, "far");
    rk_sim_crash(self, "near");
    wait_until(self, runtime_stats(self).processes == 1);
}

TEST(a_node_weathers_a_storm) {
    for (uint64_t seed = 1; seed <= 5 + (uint64_t)scaled(100) / 20; seed++) {
        clear_log();
        (void)fprintf(stderr, "under the seed %llu\n", (unsigned long long)seed);
        run_as_process(weather_a_storm, &(rk_options){.seed = seed});
    }
    check(losses_in_storms > 0);
}
