/* scenario.c: what the scenarios share. */
#include "pe/scenario.h"

#include <stdlib.h>

bool is_stressed(void) {
    return getenv("ROOKERY_STRESS") != NULL;
}

rk_term next_message(rk_proc *self) {
    rk_term message = rk_receive(self, PATIENCE);
    check(!rk_is_none(message));
    return message;
}

rk_term value_of(rk_proc *self, rk_term placeholder) {
    rk_term value;
    check_ok(rk_await(self, placeholder, PATIENCE, &value));
    return value;
}

rk_term next_of(rk_proc *self, rk_term stream) {
    rk_term element;
    check_ok(rk_stream_next(self, stream, PATIENCE, &element));
    return element;
}

rk_term down_reason(rk_proc *self, rk_term monitor) {
    rk_term reason;
    check(rk_expect(self, PATIENCE, "{'DOWN', %, process, _, %}", monitor, &reason));
    return reason;
}

rk_status end_of(rk_proc *self, rk_term placeholder) {
    rk_term element;
    rk_status status;
    while ((status = rk_stream_next(self, placeholder, PATIENCE, &element)) == RK_OK) {
    }
    return status;
}

static void report_ports(rk_proc *self, rk_term parent) {
    rk_port_stats stats;
    rk_port_info(&stats);
    rk_send(self, parent,
            rk_make(self, "{ports, %, %, %}", stats.inports, stats.outports, stats.exports));
}
RK_REGISTER(report_ports);

rk_port_stats ports_of(rk_proc *self, rk_pe pe) {
    rk_port_stats stats = {0};
    rk_spawn_on(self, pe, report_ports, rk_self(self));
    check(rk_expect(self, PATIENCE, "{ports, %, %, %}", &stats.inports, &stats.outports,
                    &stats.exports));
    return stats;
}

void echo(rk_proc *self, rk_term unused) {
    for (rk_term to, term;;) {
        rk_term message = rk_receive(self, RK_FOREVER);
        if (rk_match(self, message, "{exit, %}", &term))
            rk_exit(self, term);
        check(rk_match(self, message, "{%, %}", &to, &term));
        rk_send(self, to, term);
    }
}
RK_REGISTER(echo);

rk_term echoed(rk_proc *self, rk_term server, rk_term term) {
    rk_send(self, server, rk_tuple2(self, rk_self(self), term));
    return next_message(self);
}

void count_up(rk_proc *self, rk_term channel, rk_term limit) {
    for (int64_t n = 0; rk_is_none(limit) || n < rk_int_value(limit); n++)
        rk_stream_put(self, channel, rk_int(self, n));
}
RK_REGISTER(count_up);

void idle(rk_proc *self, rk_term channel, rk_term parent) {
    rk_send(self, parent, rk_make(self, "{started, %}", rk_self(self)));
    echo(self, RK_NONE);
}
RK_REGISTER(idle);

rk_term watch_started(rk_proc *self, rk_term *pid) {
    check(rk_expect(self, PATIENCE, "{started, %}", pid));
    return rk_monitor(self, *pid);
}

rk_term await_it(rk_proc *self, rk_term placeholder) {
    rk_term value;
    if (rk_await(self, placeholder, RK_FOREVER, &value) != RK_OK)
        rk_exit(self, rk_reason(self));
    return value;
}
RK_REGISTER(await_it);

rk_term which_pe(rk_proc *self, rk_term unused) {
    return rk_int(self, rk_pe_self());
}
RK_REGISTER(which_pe);

rk_term patterned(rk_proc *self, size_t size) {
    uint8_t *bytes = malloc(size + 1);
    check(bytes != NULL);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(i * 31 + (i >> 8));
    return rk_binary_adopt(self, bytes, size, free, bytes);
}

rk_term some_resource(rk_proc *self) {
    static const rk_resource_type type = {.name = "thing"};
    return rk_resource_new(self, &type, 8, 0);
}
