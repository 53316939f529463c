/* main.c: the `rookery` command, which hands its arguments to one verb. */
#include "command.h"
#include "support.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each is defined as NAME_verb, in the file or folder of that name. */
#define VERBS(X)                                                                                   \
    X(ps)                                                                                          \
    X(profile)                                                                                     \
    X(metrics)                                                                                     \
    X(stats)                                                                                       \
    X(report)                                                                                      \
    X(top)                                                                                         \
    X(dump)                                                                                        \
    X(trace)                                                                                       \
    X(sql)                                                                                         \
    X(replay)                                                                                      \
    X(explore)                                                                                     \
    /* in the order of the help */

#define DECLARE(name) extern const command_verb name##_verb;
VERBS(DECLARE)

#define ADDRESS(name) &name##_verb,
static const command_verb *const verbs[] = {VERBS(ADDRESS)};

static void print_help(FILE *to) {
    (void)fputs("Usage: rookery VERB [OPTION]... [LOG]...\n"
                "Explains a run of a Rookery program from its telemetry.\n\nVerbs:\n",
                to);
    for (size_t i = 0; i < RK_COUNT_OF(verbs); i++)
        (void)fprintf(to, "  %-8s %s\n", verbs[i]->name, verbs[i]->summary);
    (void)fputs("\nExample:\n"
                "  ROOKERY_TELEMETRY=all ./program    # writes rookery.rklog\n"
                "  rookery stats rookery.rklog\n\n"
                "`rookery VERB --help` describes a verb, and `rookery --version` the release.\n",
                to);
}

static const command_verb *find_verb(const char *name) {
    for (size_t i = 0; i < RK_COUNT_OF(verbs); i++)
        if (strcmp(verbs[i]->name, name) == 0)
            return verbs[i];
    warning("there is no verb \"%s\"; try `rookery --help`", name);
    exit(EXIT_USAGE);
}

int main(int argc, char **argv) {
    /* Only for the widths of characters: numbers are written the same everywhere. */
    (void)setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("rookery %d.%d.%d\n", RK_VERSION_MAJOR, RK_VERSION_MINOR, RK_VERSION_PATCH);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        if (argc > 2)
            print_verb_help(find_verb(argv[2]));
        else
            print_help(stdout);
        return EXIT_SUCCESS;
    }
    command_line command;
    command_parse(&command, find_verb(argv[1]), argc - 1, argv + 1);
    int status = command.verb->run(&command);
    command_free(&command);
    return status;
}
