/* signals.h: what the tests of links, monitors, timers, servers and supervisors share. */
#ifndef TESTS_SUPPORT_SIGNALS_H
#define TESTS_SUPPORT_SIGNALS_H

#include "harness.h"
#include "platform/compiler.h"
#include "probes.h"

#include <string.h>

/* For what must come: longer than any loaded machine needs. */
#define PATIENCE RK_SECONDS(30)

/* That the next message is `text`; that it is a 'DOWN' with that reason; that there is none. */
#define check_next(text) check_term(self, rk_receive(self, PATIENCE), text)
#define check_down(text) check_term(self, rk_element(rk_receive(self, PATIENCE), 4), text)
#define check_no_mail() check_equal(self, rk_receive(self, RK_NO_WAIT), RK_NONE)

/* How many processes to use for a test of `count`: few under stress, or a sanitizer, which keeps a
 * large record of each. */
static inline int multitude(int count) {
    return RK_ASAN || RK_TSAN || under_stress() ? 200 : count;
}

/* A process that ends with the first message that it gets as its reason. */
static inline void end_when_told(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_exit(self, rk_receive(self, RK_FOREVER));
}

/* Kills `pid`, and waits until it has ended. */
static inline void kill_and_wait(rk_proc *self, rk_term pid) {
    rk_term ref = rk_monitor(self, pid);
    rk_kill(self, pid);
    check(rk_expect(self, PATIENCE, "{'DOWN', %, process, _, _}", ref));
}

static inline size_t times_logged(const char *part) {
    size_t count = 0;
    for (const char *at = captured_log(); (at = strstr(at, part)); at++)
        count++;
    return count;
}

#endif
