/* chunks.h: cuts one log's bytes into chunks whose checksums hold, and steps over the rest. */
#ifndef TOOL_LOG_CHUNKS_H
#define TOOL_LOG_CHUNKS_H

#include "telemetry/format.h"

typedef enum {
    STEP_READY,
    STEP_WAIT, /* a stream has nothing more for now */
    STEP_END
} step;

typedef struct {
    const char *path;
    int fd;        /* -1 for a file that is open only while it is being read */
    uint64_t size; /* zero for a stream */
    bool is_file, is_tether;
    bool quiet;      /* warn of nothing */
    bool at_end;     /* nothing more will be read; the caller may set it */
    bool cut;        /* the log ends within a chunk */
    uint64_t offset; /* of buffer[start], within the log */
    uint64_t damaged;

    char *buffer;
    size_t start, filled, capacity;
    uint64_t skipped;     /* damaged bytes just before `offset` that are not yet reported */
    uint64_t false_leads; /* bytes summed in vain */
    unsigned warnings;
} chunk_input;

/* Opens a file, a tether or "-", and checks its signature. Ends the command if it cannot. */
void chunks_open(chunk_input *in, const char *path);
void chunks_close(chunk_input *in);

/* Closes a named file's descriptor, and from now on opens the file for each read. So any number of
 * logs can be read together. */
void chunks_spare_descriptor(chunk_input *in);

/* Goes back to the first chunk of a file, and turns quiet. */
void chunks_rewind(chunk_input *in);

/* The payload, which need not be aligned, lasts until the next call. Never waits. */
step chunks_next(chunk_input *in, rk__chunk *chunk, const char **payload);

/* Counts `size` bytes at `offset` as damaged, and says so. */
void chunks_report_damage(chunk_input *in, uint64_t offset, uint64_t size);

/* Sleeps until there is more to read. Ends the command if a tether stays silent. */
void chunks_wait(chunk_input *in);

#endif
