/* file.h: the plinth that writes a file or a named pipe.
 *
 * What a pipe does not take at once goes to a backlog. When that is full the program waits for a
 * reader that is only slow, and so loses nothing; but writes fail while the reader has stalled.
 */
#ifndef RK_TELEMETRY_FILE_H
#define RK_TELEMETRY_FILE_H

#include "rookery/telemetry.h"
#include "telemetry/byte_queue.h"

#include <limits.h>
#include <sys/types.h>

typedef struct {
    int fd;
    off_t size;             /* of the whole chunks that have been written */
    rk__byte_queue backlog; /* open only for a pipe */
    bool has_stalled;       /* the pipe has taken nothing since a wait for it ran out */
    char path[PATH_MAX];    /* set by the caller */
} rk__log_file;

/* If another program is writing that path, opening changes it to one with the OS process's id. */
rk_plinth rk__file_plinth(rk__log_file *file);

/* Waits until a pipe has taken its backlog. Fails with RK_SYSTEM and errno. */
rk_status rk__file_drain(rk__log_file *file);

/* Makes "run.rklog" into "run.TAG.rklog". False if there is no room. */
bool rk__tag_path(char path[PATH_MAX], const char *tag);

#endif
