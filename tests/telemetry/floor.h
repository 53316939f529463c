/* floor.h: drives the telemetry floor by itself, with no runtime above it. */
#ifndef TESTS_TELEMETRY_FLOOR_H
#define TESTS_TELEMETRY_FLOOR_H

#include "support/shell.h"
#include "telemetry/control.h"
#include "telemetry/emit.h"

/* Starts telemetry in the scratch folder, with the caller as a thread of the runtime. */
#define START(...) start_floor(&(rk_telemetry_options){__VA_ARGS__})
void start_floor(const rk_telemetry_options *options);

/* Starts it, expecting a refusal, and returns the message. */
const char *refusal(const rk_telemetry_options *options);

/* Emits user_instant events named "tick", with `a` counting up from `first`. */
void emit_ticks(uint64_t first, uint64_t count);

/* The pid that prints as <0.slot.1>. */
static inline uint64_t pid_in_slot(uint64_t slot) {
    return (slot << 20 | 1) << 8 | 0x17;
}

/* Has snapshots find that many processes named "veteran", from slot 1 on, each waiting with as many
 * messages as its slot. Any thread may change the number. */
void pretend_veterans(uint64_t count);

/* Waits until a line of shell succeeds. */
void await_shell(const char *condition);

/* How many threads the test has. */
int64_t thread_count(void);

#endif
