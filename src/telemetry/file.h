/* file.h: the plinth that writes a file. It makes the program wait, and so loses nothing. */
#ifndef RK_TELEMETRY_FILE_H
#define RK_TELEMETRY_FILE_H

#include "rookery/telemetry.h"

#include <limits.h>
#include <sys/types.h>

typedef struct {
    int fd;
    off_t size;          /* of the whole chunks that have been written */
    char path[PATH_MAX]; /* set by the caller */
} rk__log_file;

/* If another program is writing that path, opening changes it to one with the OS process's id. */
rk_plinth rk__file_plinth(rk__log_file *file);

/* Makes "run.rklog" into "run.TAG.rklog". False if there is no room. */
bool rk__tag_path(char path[PATH_MAX], const char *tag);

#endif
