/* pack.h: building a frame for one other PE. Any thread may; nothing here waits or yields. */
#ifndef RK_PE_CODEC_PACK_H
#define RK_PE_CODEC_PACK_H

#include "pe/codec/frame.h"
#include "pe/routing/peer.h"
#include "util/vector.h"

/* A frame that is being built. With only `peer` set, a packet is empty. `words` may start in a
 * buffer of the caller's. */
typedef struct {
    rk__peer *peer;
    rk__vector words;
    rk__vector blobs;   /* of rk__blob, each retained */
    rk__vector exports; /* the ids of the exports that packing has made */
} rk__packet;

/* Starts the frame in an empty packet. False if memory has run out. */
bool rk__packet_begin(rk__packet *packet, rk__pe_message message, uint64_t id);

/* Adds a term, which may lie outside any heap, and which no other thread is reading unless it is a
 * constant. Stores its weight in bytes. Fails, having added nothing, with RK_UNSUPPORTED if it
 * holds a resource, RK_NO_MEMORY or RK_NOCONNECTION. */
rk_status rk__pack(rk__packet *packet, rk_term term, size_t *weight);

/* As rk__pack, in bounded time: a term that needs the full walk fails with RK_LIMIT. */
rk_status rk__pack_small(rk__packet *packet, rk_term term, size_t *weight);

/* Sends the frame and empties the packet; except that it stays as it is after RK_NO_MEMORY. */
rk_status rk__packet_send(rk__packet *packet);

/* Frees the packet's memory, and undoes the exports of whatever it has not sent. */
void rk__packet_free(rk__packet *packet);

#endif
