/* The faults of the simulated network. test_like_real.c has what can be compared with a real one.
 */
#include "sim/stage.h"

#define DAY RK_SECONDS(86400)

typedef struct {
    rk_term listener, near, far; /* near is a's, and far is b's */
} connection;

static connection connect_hosts(rk_proc *self, const rk_socket_options *options) {
    start_idle(self, "a", NULL);
    start_idle(self, "b", NULL);
    connection made = {listen_on(self, "b", PORT, options)};
    made.near = connect_from(self, "a", "b", PORT, options, PATIENCE);
    made.far = accept_on(self, "b", made.listener, PATIENCE);
    return made;
}

SEEDED_TEST(hosts_have_names_and_addresses, 1) {
    connection c = connect_hosts(self, NULL);
    start_idle(self, "db.example", &(rk_sim_host_options){.address = "192.168.0.7"});
    rk_term found;
    check_ok(rk_resolve(self, "db.example.", PATIENCE, &found));
    check_term(self, found, "[<<\"192.168.0.7\">>]");
    check_term(self, rk_socket_peer(self, c.near), "{<<\"10.0.0.3\">>, 7000}");
    check_equal(self, rk_socket_peer(self, c.far), rk_socket_address(self, c.near));
    check_term(self, connect_from(self, "a", "absent", PORT, NULL, PATIENCE), "nxdomain");
    check_term(self, connect_from(self, "a", "localhost", PORT, NULL, PATIENCE), "econnrefused");
    check_term(self, outcome(self, rk_tcp_listen(self, "b", PORT, NULL, &found)), "eaddrnotavail");
    rk_sim_set_rate(self, "a", RK_SIM_FAULT_LOOKUP, 1);
    check_term(self, connect_from(self, "a", "b", PORT, NULL, PATIENCE), "servfail");
}

SEEDED_TEST(a_packet_takes_the_latency_that_is_set, 3) {
    connection c = connect_hosts(self, NULL);
    rk_sim_set_latency(self, NULL, "b", RK_MILLIS(40));
    int64_t start = rk_now();
    write_text(self, c.near, "ping");
    check_term(self, read_within(self, c.far, PATIENCE), "<<\"ping\">>");
    check_range(ms_since(start), 40, 60);
}

SEEDED_TEST(what_is_written_in_a_partition_arrives_after_it, 3) {
    connection c = connect_hosts(self, NULL);
    rk_sim_partition(self, "a", "b");
    check_term(self, write_text(self, c.near, "late"), "ok");
    check_term(self, read_within(self, c.far, RK_SECONDS(10)), "timeout");
    check_term(self, connect_from(self, "a", "b", PORT, NULL, RK_SECONDS(1)), "timeout");
    rk_sim_heal(self, NULL, NULL);
    check_term(self, read_within(self, c.far, RK_SECONDS(12)), "<<\"late\">>");
}

SEEDED_TEST(tcp_gives_up_when_linux_would, 1) {
    connection c = connect_hosts(self, NULL);
    rk_sim_partition(self, "a", NULL);
    int64_t start = rk_now();
    check_term(self, connect_from(self, "a", "b", PORT, NULL, DAY), "etimedout");
    check_range(ms_since(start), 127000, 127100);
    start = rk_now();
    write_text(self, c.near, "lost");
    check_term(self, read_within(self, c.near, DAY), "etimedout");
    check_range(ms_since(start), 920000, 930000);
    check_term(self, read_within(self, c.far, DAY), "timeout");
}

SEEDED_TEST(a_one_way_partition_lets_data_through_and_holds_back_its_answer, 3) {
    connection c = connect_hosts(self, NULL);
    rk_sim_block(self, "b", "a");
    write_text(self, c.near, "there");
    write_text(self, c.far, "back");
    check_term(self, read_within(self, c.far, PATIENCE), "<<\"there\">>");
    check_term(self, read_within(self, c.near, RK_SECONDS(3)), "timeout");
    check_term(self, connect_from(self, "a", "b", PORT, NULL, RK_SECONDS(2)), "timeout");
    check_term(self, accept_on(self, "b", c.listener, RK_SECONDS(1)), "timeout");
    rk_sim_heal(self, "a", "b");
    check_term(self, read_within(self, c.near, PATIENCE), "<<\"back\">>");
    check_term(self, read_within(self, c.far, PATIENCE), "timeout"); /* nothing comes twice */
}

SEEDED_TEST(a_crash_leaves_a_connection_half_open, 3) {
    connection c = connect_hosts(self, NULL);
    rk_sim_restart(self, "b");
    check_term(self, read_within(self, c.near, DAY), "timeout");
    check_term(self, write_text(self, c.near, "anyone?"), "ok");
    check_term(self, read_within(self, c.near, PATIENCE), "econnreset");
    check_term(self, connect_from(self, "a", "b", PORT, NULL, PATIENCE), "econnrefused");
}

SEEDED_TEST(keep_alive_finds_a_dead_peer_and_keeps_a_live_one, 1) {
    connection c = connect_hosts(self, &(rk_socket_options){.keep_alive = true});
    check_term(self, read_within(self, c.near, DAY), "timeout");
    write_text(self, c.near, "last");
    read_within(self, c.near, RK_SECONDS(1));
    rk_sim_crash(self, "b");
    int64_t start = rk_now();
    check_term(self, read_within(self, c.near, DAY), "etimedout");
    check_range(ms_since(start) / 1000, 7873, 7875);
}

SEEDED_TEST(a_reset_reaches_both_ends, 1) {
    connection c = connect_hosts(self, NULL);
    rk_sim_set_rate(self, "a", RK_SIM_FAULT_RESET, 1);
    write_text(self, c.near, "x");
    check_term(self, read_within(self, c.near, PATIENCE), "econnreset");
    check_term(self, read_within(self, c.far, PATIENCE), "econnreset");
}

SEEDED_TEST(healing_every_host_heals_the_tester_too, 1) {
    connect_hosts(self, NULL);
    rk_sim_partition(self, "tester", NULL);
    check_term(self, connect_from(self, NULL, "b", PORT, NULL, PATIENCE), "timeout");
    rk_sim_heal(self, NULL, NULL);
    check(rk_is_socket(connect_from(self, NULL, "b", PORT, NULL, PATIENCE)));
}

SEEDED_TEST(a_read_can_be_short, 1) {
    connection c = connect_hosts(self, NULL);
    rk_sim_set_rate(self, NULL, RK_SIM_FAULT_SHORT, 1);
    write_text(self, c.near, "0123456789");
    check_range(rk_binary_size(read_within(self, c.far, PATIENCE)), 1, 9);
}

typedef struct {
    int received, repeated, late;
} tally;

static tally send_datagrams(rk_proc *self, rk_term from, rk_term to, unsigned faults) {
    enum {
        COUNT = 100
    };
    rk_sim_set_faults(self, 0);
    rk_sim_set_rate(self, "a", faults, 0.2);
    for (int i = 0; i < COUNT; i++)
        check_ok(rk_udp_send(self, from, rk_make(self, "{<<\"10.0.0.3\">>, %}", PORT),
                             rk_make(self, "<<%>>", i), PATIENCE));
    tally got = {0};
    bool seen[COUNT] = {0};
    rk_term data;
    for (int number, last = 0; rk_udp_receive(self, to, PATIENCE, NULL, &data) == RK_OK;
         last = number) {
        rk_assert_match(self, data, "<<%>>", &number);
        got = (tally){got.received + !seen[number], got.repeated + seen[number],
                      got.late + (!seen[number] && number < last)};
        seen[number] = true;
    }
    return got;
}

SEEDED_TEST(datagrams_are_lost_doubled_and_reordered_only_when_asked, 3) {
    connect_hosts(self, NULL);
    rk_term from = udp_on(self, "a", 0), to = udp_on(self, "b", PORT);
    tally got = send_datagrams(self, from, to, 0);
    check(got.received == 100 && got.repeated == 0 && got.late == 0);
    got = send_datagrams(self, from, to, RK_SIM_FAULT_LOSS);
    check(got.received > 60 && got.received < 95 && got.repeated == 0 && got.late == 0);
    got = send_datagrams(self, from, to, RK_SIM_FAULT_DUPLICATE);
    check(got.received == 100 && got.repeated > 5);
    got = send_datagrams(self, from, to, RK_SIM_FAULT_DELAY);
    check(got.received == 100 && got.repeated == 0 && got.late > 0);
}
