/* abort.c: ending a job that cannot be finalised, since MPI_Finalize waits for every rank.
 *
 * MPI_Abort does not return, and the program on PE 0 may have more to do after rk_main. So the job
 * is aborted as the last step of that program's exit, with the status that it exits with.
 */
#include "pe/transport/mpi/mpi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

typedef int exit_registrar(void (*handler)(int status, void *argument), void *argument);

static struct {
    const rk__mpi_module *module;
    pid_t pid; /* so that the exit of a fork does not end the job */
    int status;
} ending;

static void note_status(int status, void *unused) {
    (void)unused;
    ending.status = status;
}

__attribute__((destructor(101))) static void abort_if_asked(void) {
    if (ending.module && ending.pid == getpid()) {
        (void)fflush(NULL);
        ending.module->abort(ending.status);
    }
}

void rk__mpi_abort_at_exit(const rk__mpi_module *module, int status) {
    ending.module = module;
    ending.pid = getpid();
    ending.status = status;
    exit_registrar *on_exit_call = (exit_registrar *)dlsym(RTLD_DEFAULT, "on_exit"); /* glibc's */
    if (on_exit_call)
        on_exit_call(note_status, NULL);
}
