/* command.c: the arguments, the environment and the search for the program. */
#include "io/subprocess/command.h"

#include "util/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"

/* The functions that return bool give false if memory has run out. */

static bool push(rk__vector *strings, const char *string) {
    const char **item = rk__vector_push(strings, sizeof string);
    if (item)
        *item = string;
    return item != NULL;
}

static bool push_all(rk__vector *strings, const char *const *more) {
    while (*more && push(strings, *more))
        more++;
    return !*more;
}

/* A shell gets the user's other arguments as parameters, never as part of its command. */
static bool list_arguments(rk__vector *arguments, const char *const *argv, bool shell) {
    if (shell && !push_all(arguments, (const char *[]){"/bin/sh", "-c", "--", argv[0], "sh", NULL}))
        return false;
    return push_all(arguments, argv + shell) && push(arguments, NULL);
}

/* The entry of `entries`, which may be null, for the variable that `name` starts with. */
static const char *entry_for(const char *const *entries, const char *name) {
    size_t length = strcspn(name, "=");
    for (; entries && *entries; entries++)
        if (strncmp(*entries, name, length) == 0 && strcspn(*entries, "=") == length)
            return *entries;
    return NULL;
}

static const char *const *own_environment(void) {
    return (const char *const *)environ;
}

static bool list_environment(rk__vector *environment, const rk_subprocess_options *options) {
    for (const char *const *old = options->empty_environment ? NULL : own_environment();
         old && *old; old++)
        if (!entry_for(options->environment, *old) && !push(environment, *old))
            return false;
    for (const char *const *change = options->environment; change && *change; change++)
        if (strchr(*change, '=') && !push(environment, *change))
            return false;
    return push(environment, NULL);
}

static const char *search_path(const char *const *environment) {
    const char *entry = entry_for(environment, "PATH");
    entry = entry ? entry : entry_for(own_environment(), "PATH");
    return entry && strchr(entry, '=') ? entry + strlen("PATH=") : DEFAULT_SEARCH_PATH;
}

/* Looks for the program `name` as execvp does, and points the command to `found`. Returns zero or
 * an errno. */
static int search(rk__os_command *command, const char *name, char found[static PATH_MAX]) {
    int error = ENOENT;
    const char *folders = search_path(command->environment);
    do {
        size_t length = strcspn(folders, ":"); /* an empty entry is the current folder */
        int size =
            snprintf(found, PATH_MAX, "%.*s%s/%s", (int)length, folders, length ? "" : ".", name);
        folders += length;
        struct stat file;
        if (size >= PATH_MAX || fstatat(command->folder, found, &file, 0) != 0 ||
            !S_ISREG(file.st_mode))
            continue;
        if (faccessat(command->folder, found, X_OK, AT_EACCESS) == 0) {
            command->path = found;
            return 0;
        }
        error = EACCES;
    } while (*folders++);
    return error;
}

static int find_and_start(rk__os_command *command, rk__os_child *child) {
    char found[PATH_MAX];
    const char *name = command->path = command->arguments[0];
    int error = strchr(name, '/') ? 0 : search(command, name, found);
    if (!error)
        error = rk__os_child_start(command, child);
    command->path = NULL;
    return error;
}

rk__launch_fault rk__command_launch(const char *const *argv, const rk_subprocess_options *options,
                                    const int streams[3], rk__os_child *child) {
    rk__os_command command = {.folder = AT_FDCWD,
                              .streams = {streams[0], streams[1], streams[2]},
                              .own_group = !options->same_group};
    if (options->folder && (command.folder = rk__os_open_folder(options->folder)) < 0)
        return (rk__launch_fault){errno, .of_folder = true};
    rk__vector arguments = {0}, environment = {0};
    int error = ENOMEM;
    if (list_arguments(&arguments, argv, options->shell) &&
        list_environment(&environment, options)) {
        command.arguments = arguments.items;
        command.environment = environment.items;
        error = find_and_start(&command, child);
    }
    rk__vector_free(&environment);
    rk__vector_free(&arguments);
    if (options->folder)
        close(command.folder);
    return (rk__launch_fault){.error = error};
}
