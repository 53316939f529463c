/* relay.h: inspection between PEs, in frames of their transport. So the command reaches the PEs on
 * other machines through one on its own, and a cycle is followed from PE to PE. No process takes
 * part. Frames are sent only by errands, which are over before the transport closes. */
#ifndef RK_INSPECT_RELAY_H
#define RK_INSPECT_RELAY_H

#include "inspect/inspector.h"
#include "rookery/pe.h"

#define RK_LARGEST_RELAYED ((size_t)20480) /* bytes in a frame */

typedef enum {
    RK_RELAY_ASK,    /* for a snapshot */
    RK_RELAY_ANSWER, /* a piece of one */
    RK_RELAY_PROBE   /* for a cycle */
} rk__relay_kind;

/* For an errand. */
bool rk__inspect_relay_send(rk_pe to, rk__relay_kind kind, const void *bytes, size_t size);

/* Begins to take frames. Unless `gives_snapshots`, other PEs are refused them. */
void rk__inspect_relay_start(bool gives_snapshots);

/* The handler of RK_REQUEST_RELAY. */
rk__request_handler rk__relay_snapshots;

#endif
