/* frame.h: the words of a frame. Both ends run one executable, so objects keep their heap layout.
 *
 *   frame    head term...          head: the id of a port:56, the message:8
 *   term     object... end root    end: a header of RK_WIRE_END, whose size is the term's weight
 *
 * An object comes after all that it refers to, so no frame can hold a cycle. A field, or the root,
 * is a small integer, `[]`, or:
 *  - how many objects back in this term its object is, from one, shifted by RK_WIRE_SHIFT;
 *  - an atom, by the sender's number, which an ATOMS message has explained unless it is predefined;
 *  - a pid or reference of the sender's; or of the receiver's, with RK_WIRE_YOURS added.
 * Design: docs/design/pes.md
 */
#ifndef RK_PE_CODEC_FRAME_H
#define RK_PE_CODEC_FRAME_H

#include "heap/word.h"

/* Each row: a message, and its name. READY and FINISH are the transport's. */
#define RK_PE_MESSAGES(X)                                                                          \
    X(RFORK)     /* start a process: see fork.c */                                                 \
    X(DATA)      /* to an inport: {Outport, Status, Value or Reason} */                            \
    X(HEAD)      /* to an inport: Outport, then a term for each element */                         \
    X(CONSTR)    /* to an inport: {Outport, Count, Window, ChannelToReplyTo} */                    \
    X(CONNECT)   /* to an inport: {Pe, Outport} */                                                 \
    X(TERMINATE) /* to an outport or an export: [] */                                              \
    X(WITHDRAW)  /* to an inport: Outport, which is answered with TERMINATE */                     \
    X(CREDIT)    /* to an outport: how much more it may send */                                    \
    X(INSPECT)   /* no terms: see inspect/relay.c */                                               \
    X(STALL)     /* to an outport: a label; see stall.c */                                         \
    X(SIGNAL)    /* its id is the kind: {From, To, Ref, Payload} */                                \
    X(ATOMS)     /* no terms, but for each atom its word, its size and its padded text */          \
    X(ASK)       /* how much may be sent to a mailbox or a node: see credits.c */                  \
    X(ROOM)      /* the answer */                                                                  \
    X(GATEWAY)   /* which PE is an Erlang node: see gateway.c */

typedef enum {
#define RK__ROW(name) RK_PE_##name,
    RK_PE_MESSAGES(RK__ROW)
#undef RK__ROW
    RK_PE_MESSAGE_COUNT
} rk__pe_message;

static inline rk__word rk__frame_head(rk__pe_message message, uint64_t id) {
    return id << 8 | message;
}

enum {
    RK_WIRE_SHIFT = 3,
    RK_WIRE_YOURS = 0x80
};

/* Two kinds that no term has. */
#define RK_WIRE_END RK_BOX_FORWARD
#define RK_WIRE_FOREIGN RK_BOX_FILLER

/* A pid or reference of neither end. */
typedef struct {
    rk__word header;
    rk_term node;            /* as in an rk__origin */
    uint32_t creation, high; /* of its origin */
    uint32_t id, kind;       /* RK_IMM_REMOTE_PID or RK_IMM_PE_REF */
} rk__wire_foreign;

/* An RK_BOX_BINARY. Its bytes follow, unless they are a blob. */
typedef struct {
    rk__word header;
    uint64_t size;
    uint64_t blob;   /* its index among the frame's blobs, from one; or zero */
    uint64_t number; /* this object's number, for the packer alone */
} rk__wire_binary;

/* An RK_BOX_PLACEHOLDER. */
typedef struct {
    rk__word header;
    uint64_t export; /* what keeps it alive on the sender's PE; zero if it is closed */
    rk_term pe, id;
    uint64_t window;
} rk__wire_placeholder;

#define RK_WORDS_OF(type) (sizeof(type) / sizeof(rk__word))

static inline size_t rk__words_for(size_t bytes) {
    return (bytes + sizeof(rk__word) - 1) / sizeof(rk__word);
}

#endif
