/* command.c: one verb's command line and help. */
#include "command.h"

#include "log/nodes.h"
#include "support.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    OPTION_KIND,
    OPTION_PID,
    OPTION_FROM,
    OPTION_TO,
    FILTER_OPTIONS,
    FIRST_FILTER = 256, /* for getopt_long, whose lower values are letters */
    FIRST_OWN = FIRST_FILTER + FILTER_OPTIONS
};

static const verb_option filter_options[FILTER_OPTIONS] = {
    [OPTION_KIND] = {"kind", "LIST", "only these kinds or events, such as gc,signal_send"},
    [OPTION_PID] = {"pid", "PID", "only this process, as 0.12.1 or by label; may be repeated"},
    [OPTION_FROM] = {"from", "TIME", "only from this time after the start, such as 1.5s or 200ms"},
    [OPTION_TO] = {"to", "TIME", "only up to this time"},
};

static size_t own_option_count(const command_verb *verb) {
    size_t count = 0;
    while (count < MAX_OPTIONS && verb->options[count].name)
        count++;
    return count;
}

static void print_options(const char *title, const verb_option *options, size_t count) {
    if (count > 0)
        printf("\n%s:\n", title);
    for (size_t i = 0; i < count; i++) {
        int width =
            printf("  --%s %s", options[i].name, options[i].argument ? options[i].argument : "");
        printf("%*s%s\n", width < 20 ? 20 - width : 2, "", options[i].help);
    }
}

void print_verb_help(const command_verb *verb) {
    printf("Usage: rookery %s [OPTION]... %s\n%s\n", verb->name, verb->operands, verb->summary);
    if (verb->details)
        printf("\n%s", verb->details);
    if (verb->reads_logs)
        printf("\nA LOG is a file, - for standard input, or a running program's tether or process\n"
               "id. Several are merged by time.\n");
    print_options("Options", verb->options, own_option_count(verb));
    print_options("Filters", filter_options, verb->no_filters ? 0 : FILTER_OPTIONS);
    if (verb->example)
        printf("\nExample:\n%s", verb->example);
}

void usage_error(const command_line *command, const char *format, ...) {
    char problem[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    warning("%s; try `rookery %s --help`", problem, command->verb->name);
    give_up(EXIT_USAGE);
}

typedef struct {
    const char *suffix;
    double factor;
} unit;

/* Reads a number and one of `units`, which ends with a null suffix. Negative if `text` is not. */
static double parse_quantity(const char *text, const unit *units) {
    if (!isdigit((unsigned char)*text) && *text != '.')
        return -1;
    char *end;
    double number = strtod(text, &end);
    for (; end != text && units->suffix; units++)
        if (strcasecmp(end + strspn(end, " "), units->suffix) == 0)
            return number * units->factor < 9e18 ? number * units->factor : -1;
    return -1;
}

static int64_t parse_duration(const command_line *command, const char *name, const char *text) {
    static const unit units[] = {{"", 1e9},  {"ns", 1},   {"us", 1e3},   {"µs", 1e3},   {"ms", 1e6},
                                 {"s", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}, {0}};
    double ns = parse_quantity(text, units);
    if (ns < 0)
        usage_error(command, "--%s takes a time such as 1.5s or 200ms, not \"%s\"", name, text);
    return (int64_t)(ns + 0.5);
}

const char *command_option(const command_line *command, const char *name) {
    size_t i = 0;
    while (strcmp(command->verb->options[i].name, name) != 0)
        i++;
    return command->values[i];
}

static uint64_t parse_number(const command_line *command, const char *name, const char *text) {
    static const unit units[] = {{"", 1},         {"K", 0x1p10}, {"KiB", 0x1p10}, {"M", 0x1p20},
                                 {"MiB", 0x1p20}, {"G", 0x1p30}, {"GiB", 0x1p30}, {0}};
    char *end;
    errno = 0;
    uint64_t exact = strtoull(text, &end, 10); /* a double would round a large seed */
    if (isdigit((unsigned char)*text) && *end == '\0' && errno == 0)
        return exact;
    double number = parse_quantity(text, units);
    if (number < 0 || number != (double)(uint64_t)number)
        usage_error(command, "--%s takes a whole number such as 500 or 64K, not \"%s\"", name,
                    text);
    return (uint64_t)number;
}

uint64_t command_number(const command_line *command, const char *name, uint64_t otherwise) {
    const char *text = command_option(command, name);
    return text ? parse_number(command, name, text) : otherwise;
}

size_t command_numbers(const command_line *command, const char *name, const char *otherwise,
                       uint64_t numbers[MAX_LISTED]) {
    const char *given = command_option(command, name);
    char *list = must(strdup(given ? given : otherwise)), *rest = list;
    size_t count = 0;
    while (rest) {
        if (count == MAX_LISTED)
            usage_error(command, "--%s takes at most %d numbers", name, MAX_LISTED);
        numbers[count++] = parse_number(command, name, strsep(&rest, ","));
    }
    free(list);
    return count;
}

int64_t command_duration(const command_line *command, const char *name, int64_t otherwise) {
    const char *text = command_option(command, name);
    return text ? parse_duration(command, name, text) : otherwise;
}

/* Reads "<0.12.1>", with or without its brackets. Zero if `text` is no pid. */
static log_pid parse_pid(const char *text) {
    bool bracketed = *text == '<', foreign = text[bracketed] == 'n';
    const uint64_t limits[] = {foreign ? FOREIGN_NODE : UINT32_MAX, 1U << SLOT_BITS,
                               1U << GENERATION_BITS};
    text += bracketed + foreign;
    log_pid pid = foreign;
    for (size_t part = 0; part < RK_COUNT_OF(limits); part++) {
        if ((part > 0 && *text++ != '.') || !isdigit((unsigned char)*text))
            return 0;
        char *end;
        uint64_t number = strtoull(text, &end, 10);
        if (number >= limits[part])
            return 0;
        pid = part == 0 && !foreign ? node_of_pe((uint32_t)number, true)
                                    : pid * limits[part] + number;
        text = end;
    }
    return strcmp(text, bracketed ? ">" : "") == 0 ? pid : 0;
}

static void take_filter(command_line *command, int option, char *text) {
    log_filter *filter = &command->filter;
    if (option == OPTION_FROM) {
        filter->from = parse_duration(command, "from", text);
    } else if (option == OPTION_TO) {
        filter->to = parse_duration(command, "to", text);
    } else if (text[strspn(text, ", ")] == '\0') {
        usage_error(command, "--%s needs a value", filter_options[option].name);
    } else if (option == OPTION_KIND) {
        char *rest;
        for (char *word = strtok_r(text, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest))
            *VECTOR_PUSH(&filter->kinds, const char *) = word;
    } else if (parse_pid(text)) {
        *VECTOR_PUSH(&filter->pids, log_pid) = parse_pid(text);
    } else {
        *VECTOR_PUSH(&filter->labels, const char *) = text;
    }
}

static struct option *describe(struct option *next, const verb_option *options, size_t count,
                               int first_value) {
    for (size_t i = 0; i < count; i++)
        *next++ =
            (struct option){options[i].name, options[i].argument ? required_argument : no_argument,
                            NULL, first_value + (int)i};
    return next;
}

static void take_options(command_line *command, int argc, char **argv) {
    const command_verb *verb = command->verb;
    struct option known[MAX_OPTIONS + FILTER_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    describe(describe(known + 1, verb->options, own_option_count(verb), FIRST_OWN), filter_options,
             verb->no_filters ? 0 : FILTER_OPTIONS, FIRST_FILTER);
    for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (option == 'h') {
            print_verb_help(verb);
            exit(EXIT_SUCCESS);
        } else if (option == ':') {
            usage_error(command, "%s needs a value", argv[optind - 1]);
        } else if (option == '?' && optopt > 0 && optopt < FIRST_FILTER) {
            usage_error(command, "there is no option -%c", optopt);
        } else if (option == '?') {
            usage_error(command, "there is no option %s", argv[optind - 1]);
        } else if (option >= FIRST_OWN) {
            command->values[option - FIRST_OWN] = optarg ? optarg : "";
        } else {
            take_filter(command, option - FIRST_FILTER, optarg);
        }
    }
}

void command_parse(command_line *command, const command_verb *verb, int argc, char **argv) {
    *command = (struct command_line){.verb = verb, .filter.to = INT64_MAX};
    take_options(command, argc, argv);
    if (command->filter.from > command->filter.to)
        usage_error(command, "--from is later than --to");
    command->operands = argv + optind;
    command->operand_count = (size_t)(argc - optind);
    if (command->operand_count < (size_t)verb->reads_logs + verb->writes_output)
        usage_error(command, "%s takes %s", verb->name, verb->operands);
    if (verb->writes_output) {
        command->output = command->operands[--command->operand_count];
        command->operands[command->operand_count] = NULL;
    }
}

void command_free(command_line *command) {
    rk__vector_free(&command->filter.kinds);
    rk__vector_free(&command->filter.pids);
    rk__vector_free(&command->filter.labels);
}
