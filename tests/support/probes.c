/* probes.c: see probes.h. */
#include "support/probes.h"

#include "support/harness.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

rk_process_stats stats_of(rk_proc *self, rk_term pid) {
    rk_process_stats stats;
    check_ok(rk_process_info(self, pid, &stats));
    return stats;
}

rk_runtime_stats runtime_stats(rk_proc *self) {
    rk_runtime_stats stats;
    rk_runtime_info(self, &stats);
    return stats;
}

void wait_until_blocked(rk_proc *self, rk_term pid) {
    while (stats_of(self, pid).state == RK_PROCESS_RUNNING)
        rk_sleep(self, RK_MICROS(100));
}

long status_figure(const char *key) {
    char line[256];
    long figure = -1;
    FILE *file = fopen("/proc/self/status", "re");
    check(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0 && line[strlen(key)] == ':')
            figure = strtol(line + strlen(key) + 1, NULL, 10);
    check(fclose(file) == 0 && figure >= 0);
    return figure;
}

bool under_emulation(void) {
    return EMULATED;
}

__attribute__((noinline, no_sanitize("address"))) void scrub_stack(void) {
    char area[16384];
    explicit_bzero(area, sizeof area);
}

static atomic_long tokens;

static void destroy_token(void *object) {
    (void)object;
    tokens--;
}

rk_term new_token(rk_proc *self, size_t weight) {
    static const rk_resource_type token = {.name = "token", .destroy = destroy_token};
    rk_term made = rk_resource_new(self, &token, sizeof(long), weight);
    tokens++;
    return made;
}

long tokens_alive(void) {
    return tokens;
}

rk_term count_to(rk_proc *self, long count) {
    rk_term list = RK_NIL;
    for (; count > 0; count--)
        list = rk_cons(self, rk_int(self, count), list);
    return list;
}

long sum_of(rk_term list) {
    long sum = 0;
    RK_FOR_EACH(item, list)
        sum += rk_int_value(item);
    return sum;
}

void wait_for_ever(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_sleep(self, RK_FOREVER);
}

void echo_server(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_term from, term;
    while (rk_expect(self, RK_FOREVER, "{%, %}", &from, &term))
        rk_send(self, from, term);
}
