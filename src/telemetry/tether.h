/* tether.h: the plinth that serves live readers on a Unix socket. There is only one.
 *
 * Each reader gets a log of its own, from the moment that it joins. It may send requests back, for
 * the mask, the snapshots and the samples that it wants. The control lock is held for all these
 * calls.
 */
#ifndef RK_TELEMETRY_TETHER_H
#define RK_TELEMETRY_TETHER_H

#include "telemetry/sink.h"

#include <poll.h>

enum {
    RK_TETHER_READERS = 4,
    RK_TETHER_FDS = 1 + RK_TETHER_READERS
};

/* With `own_folder`, the socket's folder is made, and must be closed to other users. Fails with
 * RK_SYSTEM and errno. */
rk_status rk__tether_open(const char *path, bool own_folder);

/* Takes over the connected socket `fd` as a reader's. False if there is no room for one more. */
bool rk__tether_add_reader(int fd);

/* Gives readers a moment to take what is left, and closes the socket if it is open. */
void rk__tether_close(void);

/* Removes the socket's name. It needs no lock, and is fit for a signal handler. */
void rk__tether_unlink(void);

/* Fills in what to wait for; unused entries have a negative fd. */
void rk__tether_watch(struct pollfd fds[RK_TETHER_FDS]);

/* Deals with what poll found. Returns whether a reader has joined. */
bool rk__tether_serve(const struct pollfd fds[RK_TETHER_FDS]);

size_t rk__tether_reader_count(void);

/* The kinds that the readers want; one that has not said wants `otherwise`. */
uint32_t rk__tether_mask(uint32_t otherwise);

/* Changes what the readers have asked for, since the program has changed its own mask. */
void rk__tether_override(uint32_t on, uint32_t off);

/* Stores the readers' sinks, and returns their number. */
size_t rk__tether_sinks(rk__sink *sinks[RK_TETHER_READERS]);

/* Whether `sink` can take a part of a snapshot now. Any that is not a reader's can. */
bool rk__tether_has_room(const rk__sink *sink);

#endif
