/* command.h: verbs, their command lines, and how they complain. */
#ifndef TOOL_COMMAND_H
#define TOOL_COMMAND_H

#include "log/filter.h"

enum {
    EXIT_USAGE = 2,
    MAX_OPTIONS = 12,
    MAX_LISTED = 16
};

typedef struct {
    const char *name;     /* without the dashes */
    const char *argument; /* such as "N"; null for a switch */
    const char *help;
} verb_option;

typedef struct command_line command_line;

typedef struct {
    const char *name;
    const char *operands; /* for the usage line, such as "LOG... OUT.db" */
    const char *summary;  /* one line */
    const char *details;  /* whole lines of at most 80 columns; may be null */
    const char *example;  /* the same */
    verb_option options[MAX_OPTIONS];
    bool reads_logs;    /* it needs at least one LOG */
    bool writes_output; /* its last operand names a file to write */
    bool no_filters;
    int (*run)(const command_line *command); /* returns the exit status */
} command_verb;

struct command_line {
    const command_verb *verb;
    char **operands; /* null-terminated, and without the output */
    size_t operand_count;
    const char *output;
    log_filter filter;
    const char *values[MAX_OPTIONS];
};

void print_verb_help(const command_verb *verb);

/* Parses the arguments, of which the first is the verb. May print help or a complaint, and exit. */
void command_parse(command_line *command, const command_verb *verb, int argc, char **argv);
void command_free(command_line *command);

/* The value given to one of the verb's own options: "" for a switch, null if it is absent. */
const char *command_option(const command_line *command, const char *name);

/* An option's value as a whole number, which may end in K, M or G (powers of 1024), or as
 * nanoseconds from the likes of "1.5s" and "200ms". */
uint64_t command_number(const command_line *command, const char *name, uint64_t otherwise);
int64_t command_duration(const command_line *command, const char *name, int64_t otherwise);

/* Reads a list of whole numbers, joined by commas, and returns how many it has. */
size_t command_numbers(const command_line *command, const char *name, const char *otherwise,
                       uint64_t numbers[MAX_LISTED]);

/* Complains about the command line, points to --help and exits with EXIT_USAGE. */
RK_NORETURN RK_PRINTF(2, 3) void usage_error(const command_line *command, const char *format, ...);

#endif
