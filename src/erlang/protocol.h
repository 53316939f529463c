/* protocol.h: the numbers of Erlang's distribution protocol. Design: docs/design/distribution.md */
#ifndef RK_ERLANG_PROTOCOL_H
#define RK_ERLANG_PROTOCOL_H

#include "platform/compiler.h"
#include "util/big_endian.h"

/* What a node can do. A connection has the flags that both ends offer. */
#define RK_FLAG_MONITOR ((uint64_t)1 << 3)
#define RK_FLAG_MONITOR_NAME ((uint64_t)1 << 5)
#define RK_FLAG_UNICODE_IO ((uint64_t)1 << 12)
#define RK_FLAG_SMALL_ATOMS ((uint64_t)1 << 14)
#define RK_FLAG_SEND_SENDER ((uint64_t)1 << 19)
#define RK_FLAG_BIG_LABELS ((uint64_t)1 << 20)
#define RK_FLAG_EXIT_PAYLOAD ((uint64_t)1 << 22)
#define RK_FLAG_FRAGMENTS ((uint64_t)1 << 23)
#define RK_FLAG_UNLINK_ID ((uint64_t)1 << 25)
#define RK_FLAG_DIGEST_25 ((uint64_t)1 << 26) /* stands for all of RK_FLAGS_OF_25 */
#define RK_FLAG_SPAWN ((uint64_t)1 << 32)
#define RK_FLAG_NAME_ME ((uint64_t)1 << 33)
#define RK_FLAG_V4_NC ((uint64_t)1 << 34)
#define RK_FLAG_ALIAS ((uint64_t)1 << 35)
#define RK_FLAG_ALTACT ((uint64_t)1 << 37)
#define RK_FLAG_RECORDS ((uint64_t)1 << 38)
#define RK_FLAG_PARENT ((uint64_t)1 << 63) /* ours, and never offered: see parent/parent.h */

#define RK_FLAGS_OF_25 ((uint64_t)0x1070F94) /* what OTP 25 made mandatory */
#define RK_FLAGS_REQUIRED (RK_FLAGS_OF_25 | RK_FLAG_UNLINK_ID | RK_FLAG_V4_NC)
#define RK_FLAGS_OFFERED                                                                           \
    (RK_FLAGS_REQUIRED | RK_FLAG_MONITOR | RK_FLAG_MONITOR_NAME | RK_FLAG_UNICODE_IO |             \
     RK_FLAG_SMALL_ATOMS | RK_FLAG_SEND_SENDER | RK_FLAG_BIG_LABELS | RK_FLAG_EXIT_PAYLOAD |       \
     RK_FLAG_FRAGMENTS | RK_FLAG_DIGEST_25 | RK_FLAG_SPAWN | RK_FLAG_ALIAS | RK_FLAG_ALTACT |      \
     RK_FLAG_RECORDS)

/* The first element of a control message. TT adds a trace token; with PAYLOAD, the reason follows
 * the control message instead of ending it. */
typedef enum {
    RK_OP_LINK = 1,
    RK_OP_SEND = 2,
    RK_OP_EXIT = 3,
    RK_OP_NODE_LINK = 5,
    RK_OP_REG_SEND = 6,
    RK_OP_GROUP_LEADER = 7,
    RK_OP_EXIT2 = 8,
    RK_OP_SEND_TT = 12,
    RK_OP_EXIT_TT = 13,
    RK_OP_REG_SEND_TT = 16,
    RK_OP_EXIT2_TT = 18,
    RK_OP_MONITOR = 19,
    RK_OP_DEMONITOR = 20,
    RK_OP_DOWN = 21,
    RK_OP_SEND_SENDER = 22,
    RK_OP_SEND_SENDER_TT = 23,
    RK_OP_PAYLOAD_EXIT = 24,
    RK_OP_PAYLOAD_EXIT_TT = 25,
    RK_OP_PAYLOAD_EXIT2 = 26,
    RK_OP_PAYLOAD_EXIT2_TT = 27,
    RK_OP_PAYLOAD_DOWN = 28,
    RK_OP_SPAWN = 29,
    RK_OP_SPAWN_TT = 30,
    RK_OP_SPAWN_REPLY = 31,
    RK_OP_ALIAS_SEND = 33,
    RK_OP_ALIAS_SEND_TT = 34,
    RK_OP_UNLINK = 35,
    RK_OP_UNLINK_ACK = 36,
    RK_OP_ALTACT = 37,
    RK_OP_PARENT_CALL = 64, /* these two are ours, and come only from the parent */
    RK_OP_PARENT_ABANDON = 65
} rk__opcode;

enum {
    RK_ALTACT_ALIAS = 4,
    RK_ALTACT_EXIT = 16,
    RK_SPAWN_LINKED = 1,
    RK_SPAWN_MONITORED = 2
};

/* How a frame begins: the first alone, and the others after the version byte. */
enum {
    RK_PASS_THROUGH = 112,
    RK_HEADER_WHOLE = 68,
    RK_HEADER_FIRST = 69,
    RK_HEADER_NEXT = 70
};

#define RK_FRAGMENT_SIZE ((size_t)65536)
#define RK_MAX_NODE_NAME 255

#endif
