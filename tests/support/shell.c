/* shell.c: running the rookery command, and other programs, from a test. */
#include "support/shell.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

const char *harness_shell(HARNESS_AT, int status, const char *format, ...) {
    static char *output;
    char *command, *whole;
    va_list arguments;
    va_start(arguments, format);
    check(vasprintf(&command, format, arguments) >= 0);
    va_end(arguments);
    check(asprintf(&whole, "PATH='%s/bin':$PATH; %s", build_dir(), command) >= 0);

    free(output);
    size_t size;
    FILE *from = popen(whole, "re"), *to = open_memstream(&output, &size);
    check(from && to);
    char block[4096];
    for (size_t got; (got = fread(block, 1, sizeof block, from)) > 0;)
        check(fwrite(block, 1, got, to) == got);
    check(fclose(to) == 0);
    int ended = pclose(from);
    if (!WIFEXITED(ended) || WEXITSTATUS(ended) != status)
        harness_fail(file, line, "`%s` ended with status %d, not %d, and printed:\n%.2000s",
                     command, WIFEXITED(ended) ? WEXITSTATUS(ended) : 128 + WTERMSIG(ended), status,
                     output);
    free(whole);
    free(command);
    return output;
}

int64_t harness_number(HARNESS_AT, const char *text) {
    char *end;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || (*end && *end != '\n'))
        harness_fail(file, line, "\"%.200s\" is not a number", text);
    return number;
}

void enter_scratch_dir(void) {
    check(chdir(scratch_dir()) == 0);
}

void need_program(const char *program) {
    static char why[100];
    (void)snprintf(why, sizeof why, "%s is not installed", program);
    if (!*shell("command -v %s || true", program))
        skip_test(why);
}
