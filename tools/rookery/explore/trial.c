/* trial.c: a run gets its seed and its plan in variables, and leaves a journal of what the seed
 * did; see src/sched/choices.c. The files have no names, so none is left behind. A run reaches them
 * by way of this command's descriptors, which works through a wrapper that closes its own. */
#include "explore/trial.h"

#include "live/sockets.h"
#include "platform/os.h"
#include "ps/ps.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static rk__vector running; /* oldest first */

size_t trials_running(void) {
    return VECTOR_COUNT(&running, trial *);
}

static FILE *temporary_file(void) {
    FILE *file = tmpfile();
    if (!file || fcntl(fileno(file), F_SETFD, FD_CLOEXEC) != 0)
        fatal("cannot make a temporary file: %s", strerror(errno));
    return file;
}

static void set_variable(const char *variable, const char *value) {
    if ((value ? setenv(variable, value, 1) : unsetenv(variable)) != 0)
        fatal("cannot set %s: %s", variable, strerror(errno));
}

static void set_number(const char *variable, uint64_t value) {
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, value);
    set_variable(variable, text);
}

static void set_path(const char *variable, const char *prefix, FILE *file) {
    char path[64];
    (void)snprintf(path, sizeof path, "%s/proc/%d/fd/%d", prefix, getpid(),
                   file ? fileno(file) : 0);
    set_variable(variable, file ? path : NULL);
}

static void set_environment(const trial_setup *setup, const trial *begun) {
    set_number("ROOKERY_SEED", begun->seed);
    if (setup->kills)
        set_number("ROOKERY_SEED_KILLS", setup->kills);
    set_path("ROOKERY_SEED_PLAN", "@", begun->plan_file);
    set_path("ROOKERY_SEED_JOURNAL", "", begun->journal_file);
    if (begun->log) {
        set_variable("ROOKERY_TELEMETRY", "runtime,process,schedule,signal,user");
        set_variable("ROOKERY_TELEMETRY_FILE", begun->log);
    }
}

static sigset_t only_child_signal(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

/* The program gets no input. SIGCHLD stays blocked here, for trial_wait to take. */
static pid_t spawn(char **argv, FILE *output, FILE *errors) {
    sigset_t ended = only_child_signal(), mask;
    if (trials_running() == 0) /* it may have been inherited as ignored */
        (void)signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &ended, &mask);
    sigdelset(&mask, SIGCHLD);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, fileno(errors), STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int error = posix_spawnp(&child, argv[0], &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0)
        fatal("cannot run %s: %s", argv[0], strerror(error));
    return child;
}

void trial_start(const trial_setup *setup, trial *begun) {
    begun->output = temporary_file();
    begun->errors = setup->keeps_outputs_apart ? temporary_file() : NULL;
    begun->journal_file = temporary_file();
    begun->plan_file = begun->plan ? temporary_file() : NULL;
    if (begun->plan && (fputs(begun->plan, begun->plan_file) < 0 || fflush(begun->plan_file) != 0))
        fatal("cannot write a temporary file: %s", strerror(errno));
    set_environment(setup, begun);
    begun->started = rk__os_now();
    begun->child = spawn(setup->argv, begun->output, begun->errors ? begun->errors : begun->output);
    *VECTOR_PUSH(&running, trial *) = begun;
}

char *trial_text(FILE *file, size_t *size) {
    long length = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (length < 0 || fseek(file, 0, SEEK_SET) != 0)
        fatal("cannot read a temporary file: %s", strerror(errno));
    char *text = allocate((size_t)length + 1);
    size_t read = fread(text, 1, (size_t)length, file);
    if (size)
        *size = read;
    return text;
}

/* The descendants go too, since `child` may be only a wrapper around the program that hangs. They
 * are listed first, while their parents still tell whose they are. */
static void kill_family(pid_t child) {
    rk__vector family = {0};
    *VECTOR_PUSH(&family, pid_t) = child;
    DIR *all = opendir("/proc");
    if (!all)
        fatal("cannot read /proc: %s", strerror(errno));
    for (const struct dirent *entry; (entry = readdir(all));) {
        pid_t os_pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (os_pid != child && descends_from(os_pid, child))
            *VECTOR_PUSH(&family, pid_t) = os_pid;
    }
    closedir(all);
    for (size_t i = 0; i < VECTOR_COUNT(&family, pid_t); i++)
        kill(VECTOR_ITEMS(&family, pid_t)[i], SIGKILL);
    rk__vector_free(&family);
}

static void expire(trial *late) {
    describe_hang(late->child, late->errors ? late->errors : late->output);
    kill_family(late->child);
    waitpid(late->child, NULL, 0);
    late->status = TIMED_OUT;
}

static trial *conclude(size_t index) {
    trial **all = VECTOR_ITEMS(&running, trial *), *ended = all[index];
    running.used -= sizeof ended;
    memmove(all + index, all + index + 1, (trials_running() - index) * sizeof ended);
    if (trials_running() == 0)
        rk__vector_free(&running);
    ended->duration = rk__os_now() - ended->started;
    ended->journal = trial_text(ended->journal_file, NULL);
    (void)fclose(ended->journal_file);
    if (ended->plan_file)
        (void)fclose(ended->plan_file);
    return ended;
}

trial *trial_wait(const trial_setup *setup) {
    trial **all = VECTOR_ITEMS(&running, trial *);
    for (sigset_t ended = only_child_signal();;) {
        for (size_t i = 0; i < trials_running(); i++)
            if (waitpid(all[i]->child, &all[i]->status, WNOHANG) != 0)
                return conclude(i);
        int64_t left = setup->timeout - (rk__os_now() - all[0]->started);
        if (left <= 0) {
            expire(all[0]);
            return conclude(0);
        }
        sigtimedwait(&ended, NULL,
                     &(struct timespec){left / RK_NS_PER_SECOND, left % RK_NS_PER_SECOND});
    }
}

void trial_run(const trial_setup *setup, trial *only) {
    trial_start(setup, only);
    trial_wait(setup);
}

void trial_free(trial *ended) {
    free(ended->journal);
    (void)fclose(ended->output);
    if (ended->errors)
        (void)fclose(ended->errors);
}

char *journal_next(const char **place, const char *word) {
    size_t length = strlen(word);
    for (const char *line = *place, *end; (end = strchr(line, '\n')); line = end + 1) {
        if (strncmp(line, word, length) == 0 && line[length] == ' ') {
            *place = end + 1;
            return must(strndup(line + length + 1, (size_t)(end - line) - length - 1));
        }
    }
    return NULL;
}
