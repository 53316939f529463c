/* shell.h: running the rookery command, and other programs, from a test. */
#ifndef TESTS_SUPPORT_SHELL_H
#define TESTS_SUPPORT_SHELL_H

#include "support/harness.h"

/* Runs a line of shell in the current folder, with the built `rookery` on the path. Returns its
 * standard output, which is valid until the next call; its standard error goes to captured_log().
 * The test fails unless it exits with `status`. */
#define shell_exits(status, ...) harness_shell(HARNESS_HERE, status, __VA_ARGS__)
#define shell(...) shell_exits(0, __VA_ARGS__)

/* The same, for a line that prints one number. */
#define shell_number(...) harness_number(HARNESS_HERE, shell(__VA_ARGS__))

/* Makes scratch_dir() the current folder. */
void enter_scratch_dir(void);

/* Skips the test unless `program` is installed. */
void need_program(const char *program);

RK_PRINTF(4, 5) const char *harness_shell(HARNESS_AT, int status, const char *format, ...);
int64_t harness_number(HARNESS_AT, const char *text);

#endif
