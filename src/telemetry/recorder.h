/* recorder.h: the plinth that keeps the last moments in memory. There is only one. */
#ifndef RK_TELEMETRY_RECORDER_H
#define RK_TELEMETRY_RECORDER_H

#include "telemetry/sink.h"

/* A sink that keeps about `size` bytes. */
rk__sink rk__recorder_sink(size_t size);

/* Takes the snapshot that the next rk__recorder_save includes, if the recorder is open. The control
 * lock is held and the writer's is not; or else, `in_crash`, only the writer's is. */
void rk__recorder_observe(bool in_crash);

/* Writes what is kept as a whole log, ending in a mark with `flags`. It needs the writer's lock,
 * and is fit for a signal handler. Returns RK_NOT_FOUND if the recorder is not open. */
rk_status rk__recorder_save(const char *path, uint32_t flags);

/* Makes the recorder allocate nothing more, since the allocator may be broken. */
void rk__recorder_stop_allocating(void);

#endif
