/* load.c: noticing a launcher, and finding the module. */
#include "pe/transport/mpi/mpi.h"

#include "platform/executable.h"
#include "platform/os.h"
#include "util/setting.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MODULE_FILE "rookery/mpi.so"

typedef void *opener(const char *path, int flags);

/* Hydra's -pmi-port sets this and PMI_ID, which is the rank, and leaves the size to MPI. */
static const char pmi_port[] = "PMI_PORT";

/* The variables that show a launcher. All but PMI_PORT give the size of the job. A launcher that
 * runs inside another's job comes before it. */
static const char *const launchers[] = {
    "OMPI_COMM_WORLD_SIZE", /* Open MPI's mpirun */
    "PMI_SIZE",             /* MPICH's Hydra and its descendants, Flux, and srun --mpi=pmi2 */
    pmi_port, "SLURM_STEP_NUM_TASKS" /* srun; a batch script's own commands do not have it */
};

static long number_in(const char *variable) {
    const char *text = rk__os_variable(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* How many ranks a launcher has started; for PMI_PORT, the fewest possible. Zero if it is absent.
 */
static long ranks_of(const char *launcher) {
    if (launcher != pmi_port)
        return number_in(launcher);
    if (!rk__os_variable(pmi_port) || !rk__os_variable("PMI_ID"))
        return 0;
    long up_to_this = number_in("PMI_ID") + 1, on_this_machine = number_in("MPI_LOCALNRANKS");
    return up_to_this > on_this_machine ? up_to_this : on_this_machine;
}

const char *rk__mpi_launcher(void) {
    for (size_t i = 0; i < RK_COUNT_OF(launchers); i++)
        if (ranks_of(launchers[i]) > 0)
            return ranks_of(launchers[i]) > 1 || launchers[i] == pmi_port ? launchers[i] : NULL;
    return NULL;
}

static bool is_in(char path[static PATH_MAX], const char *folder, const char *step) {
    return snprintf(path, PATH_MAX, "%s/%s" MODULE_FILE, folder, step) < PATH_MAX &&
           access(path, F_OK) == 0;
}

/* Looks beside the file that holds this code, and in the `lib` beside that file's folder. */
static bool is_near_this_code(char path[static PATH_MAX]) {
    char folder[PATH_MAX];
    return rk__library_folder(folder) &&
           (is_in(path, folder, "") || is_in(path, folder, "../lib/"));
}

static bool holds_module(const char *folder, void *path) {
    return is_in(path, folder, "");
}

/* Looks where the loader looks for the executable's libraries: its run path, LD_LIBRARY_PATH and
 * the system's folders. */
static bool is_on_library_path(char path[static PATH_MAX], opener *open_library) {
    void *executable = open_library(NULL, RTLD_LAZY);
    return executable && rk__search_library_path(executable, holds_module, path);
}

/* A static library has no other way to its module. A build folder may be gone, and its name taken
 * by someone else, so that file must be the user's or root's. */
static bool is_where_built(char path[static PATH_MAX]) {
    struct stat file;
    return (is_in(path, RK_BUILD_LIBDIR, "") && stat(path, &file) == 0 &&
            (file.st_uid == geteuid() || file.st_uid == 0)) ||
           is_in(path, RK_INSTALL_LIBDIR, "");
}

static const rk__mpi_module *load(const char **cause) {
    /* To name dlopen would earn every program that is linked with -static a warning. */
    opener *open_library = (opener *)dlsym(RTLD_DEFAULT, "dlopen");
    char found[PATH_MAX];
    const char *path = rk__variable("ROOKERY_MPI_MODULE");
    if (!open_library) {
        *cause = "a program that is linked with -static cannot load the MPI module";
        return NULL;
    }
    if (!path || !*path) {
        if (!is_near_this_code(found) && !is_on_library_path(found, open_library) &&
            !is_where_built(found)) {
            *cause = "the MPI module, " MODULE_FILE ", is missing; build Rookery with an MPI "
                     "library installed, or set ROOKERY_MPI_MODULE to the module's path";
            return NULL;
        }
        path = found;
    }
    /* Open MPI's plug-ins look for its symbols in the global scope. */
    void *library = open_library(path, RTLD_NOW | RTLD_GLOBAL);
    const rk__mpi_module *module = library ? dlsym(library, RK_MPI_MODULE_NAME) : NULL;
    *cause = module ? NULL : dlerror();
    return module;
}

const rk__mpi_module *rk__mpi_load(const char *launcher, int *rank, int *count, char *error,
                                   size_t size) {
    long expected = ranks_of(launcher);
    const char *cause;
    const rk__mpi_module *module = load(&cause);
    if (module && !(cause = module->open(rank, count)) &&
        (launcher == pmi_port ? *count < expected : *count != expected)) {
        cause = "MPI counts another number, so the module was built for another MPI than the "
                "launcher's, or srun lacks the right --mpi";
        if (*count == 1)
            module->close();
    }
    if (cause) {
        (void)snprintf(error, size,
                       "%s says that this is one of %ld%s ranks, but cannot use MPI: %s", launcher,
                       expected, launcher == pmi_port ? " or more" : "", cause);
        return NULL;
    }
    /* A program that this rank starts is no rank. */
    for (size_t i = 0; i < RK_COUNT_OF(launchers); i++)
        unsetenv(launchers[i]);
    return module;
}
