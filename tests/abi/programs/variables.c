/* variables: starts a runtime and a node that has no socket, and prints the name of each
 * environment variable that the libraries ask for. See scripts/abi/environment.py. */
#include <rookery.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These two take the place of the C library's. */
char *getenv(const char *name) {
    size_t length = strlen(name);
    (void)dprintf(STDOUT_FILENO, "%s\n", name);
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

char *secure_getenv(const char *name) {
    return getenv(name); /* NOLINT(concurrency-mt-unsafe): the one above */
}

static void start_node(rk_proc *self, rk_term arguments) {
    (void)arguments;
    rk_node_options options = {.no_epmd = true, .no_listen = true};
    if (rk_node_start(self, "variables@localhost", &options) != RK_OK)
        rk_exit(self, rk_reason(self));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, start_node);
}
