/* verbs.c: see verbs.h. */
#include "fuzz/targets/verbs.h"

#include "util/utf8.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_WORDS = 8,
    MOST_OUTPUT = 16 << 20
};

fuzz_file fuzz_new_file(void) {
    fuzz_file file = {memfd_create("fuzz", MFD_CLOEXEC)};
    RK_REQUIRE(file.fd >= 0);
    (void)snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

rk_term fuzz_close_file(rk_proc *self, fuzz_file file) {
    RK_REQUIRE(lseek(file.fd, 0, SEEK_SET) == 0);
    rk_term bytes = fuzz_read(self, file.fd);
    close(file.fd);
    return bytes;
}

int fuzz_redirect(int fd, fuzz_file file) {
    int saved = dup(fd);
    RK_REQUIRE(saved >= 0 && dup2(file.fd, fd) >= 0);
    return saved;
}

void fuzz_restore(int fd, int saved) {
    RK_REQUIRE(dup2(saved, fd) >= 0 && close(saved) == 0);
}

int fuzz_run_verb(rk_proc *self, const command_verb *verb, const char *const *words, size_t count,
                  const char **printed) {
    char *arguments[1 + MOST_WORDS + 1] = {(char *)verb->name};
    int used = 1;
    RK_REQUIRE(count <= MOST_WORDS);
    for (size_t i = 0; i < count; i++)
        if (words[i])
            arguments[used++] = (char *)words[i];
    fuzz_file out = fuzz_new_file();
    int saved = fuzz_redirect(STDOUT_FILENO, out);
    command_line command;
    optind = 0;
    command_parse(&command, verb, used, arguments);
    int status = verb->run(&command);
    command_free(&command);
    fuzz_restore(STDOUT_FILENO, saved);
    rk_term output = fuzz_close_file(self, out);
    RK_REQUIRE(rk_binary_size(output) < MOST_OUTPUT && (*printed = rk_c_string(self, output)));
    return status;
}

/* What is printed */

void fuzz_require_printable(const char *text) {
    uint32_t character;
    for (size_t at = 0, size = strlen(text), length; at < size; at += length) {
        length = rk__utf8_decode((const uint8_t *)text + at, size - at, &character);
        RK_REQUIRE(length > 0 && (character >= ' ' || character == '\n'));
    }
}

static const char *past_string(const char *at) {
    RK_REQUIRE(*at == '"');
    for (at++; *at != '"'; at += 1 + (*at == '\\'))
        RK_REQUIRE(*at && *at != '\n' && (*at != '\\' || (at[1] && strchr("\"\\/bfnrtu", at[1]))));
    return at + 1;
}

static const char *past_word(const char *at) {
    static const char *const words[] = {"null", "true", "false"};
    if (isdigit((unsigned char)at[*at == '-'])) {
        while (isdigit((unsigned char)*at) || (*at && strchr("-+.e", *at)))
            at++;
        return at;
    }
    size_t i = 0;
    while (strncmp(at, words[i], strlen(words[i])) != 0)
        RK_REQUIRE(++i < RK_COUNT_OF(words));
    return at + strlen(words[i]);
}

static const char *past_space(const char *at) {
    while (*at == ' ' || *at == '\n')
        at++;
    return at;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the verbs nest their output */
const char *fuzz_past_json(const char *at) {
    at = past_space(at);
    if (*at != '[' && *at != '{')
        return past_space(*at == '"' ? past_string(at) : past_word(at));
    char close = *at == '[' ? ']' : '}';
    if (*past_space(at + 1) == close)
        return past_space(past_space(at + 1) + 1);
    do {
        if (close == '}')
            RK_REQUIRE(*(at = past_string(past_space(at + 1))) == ':');
        at = fuzz_past_json(at + 1);
    } while (*at == ',');
    RK_REQUIRE(*at == close);
    return past_space(at + 1);
}
