/* frames.h: from the bytes of a connection to control messages and their payloads. */
#ifndef RK_ERLANG_CONNECTION_FRAMES_H
#define RK_ERLANG_CONNECTION_FRAMES_H

#include "rookery/binary.h"
#include "term/etf/external.h"

/* The state of the parser. It holds terms, so it must be a local variable of the reader. */
typedef struct {
    rk_term input;   /* the bytes that were fed last, */
    size_t input_at; /* and how many of them have been taken */
    rk_builder torn; /* the start of a frame that the input before did not finish */

    rk__decoder decoder;
    rk_term partial;     /* Sequence => {NextFragment, Bytes, FragmentsInReverse} */
    size_t partial_size; /* the sum of those Bytes */

    /* The last control message, if it held only immediates: a stream repeats it. */
    rk_term last_control;
    size_t last_size;
    uint8_t last_bytes[192];
} rk__frames;

void rk__frames_init(rk_proc *self, rk__frames *frames);

/* Gives the parser the next bytes, once rk__frames_next has found nothing more. */
void rk__frames_feed(rk__frames *frames, rk_term binary);

typedef struct {
    enum {
        RK_ARRIVED_NOTHING,
        RK_ARRIVED_TICK,
        RK_ARRIVED_SIGNAL,
        RK_ARRIVED_FAULT
    } kind;
    rk_term control, payload; /* of a signal; the payload may be RK_NONE */
    const char *fault;
} rk__arrival;

rk__arrival rk__frames_next(rk_proc *self, rk__frames *frames);

#endif
