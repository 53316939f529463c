/* verbs.h: running the verbs of the `rookery` command, and judging what they print. */
#ifndef TESTS_FUZZ_VERBS_H
#define TESTS_FUZZ_VERBS_H

#include "command.h"
#include "fuzz/targets/stage.h"

/* A file in memory, which `path` opens again. */
typedef struct {
    int fd;
    char path[32];
} fuzz_file;

fuzz_file fuzz_new_file(void);

/* Returns all that it holds. */
rk_term fuzz_close_file(rk_proc *self, fuzz_file file);

/* Puts `file` in the place of the descriptor `fd`, and returns what fuzz_restore needs. */
int fuzz_redirect(int fd, fuzz_file file);
void fuzz_restore(int fd, int saved);

/* Runs a verb on those of `words` that are not null, and returns its exit status. Stores its output
 * in `printed`, which holds no NUL. */
int fuzz_run_verb(rk_proc *self, const command_verb *verb, const char *const *words, size_t count,
                  const char **printed);

/* `text` is valid UTF-8, with no control character but the line feed. */
void fuzz_require_printable(const char *text);

/* Returns what follows the JSON value that `at` must start with. */
const char *fuzz_past_json(const char *at);

#endif
