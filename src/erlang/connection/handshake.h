/* handshake.h: how two nodes learn each other's names and prove that they share a cookie.
 *
 * The calls yield. After a failure rk_reason is an atom, and the caller closes the socket.
 */
#ifndef RK_ERLANG_CONNECTION_HANDSHAKE_H
#define RK_ERLANG_CONNECTION_HANDSHAKE_H

#include "erlang/protocol.h"
#include "rookery/time.h"

typedef struct {
    rk_term socket;
    rk_time deadline;
    char name[RK_MAX_NODE_NAME + 1]; /* the other node's; text, since it is not trusted yet */
    uint64_t flags;                  /* the flags that both nodes offer */
    uint32_t given_creation;         /* not zero if we made up its name, as it asked */
    uint64_t seat; /* for such a name: a number that no other incoming connection has now */
} rk__handshake;

/* What the node that accepts says to the name of the one that connects. */
typedef enum {
    RK_STATUS_OK,
    RK_STATUS_OK_SIMULTANEOUS, /* both are connecting, and this connection wins */
    RK_STATUS_NOK,             /* both are connecting, and this connection loses */
    RK_STATUS_ALIVE
} rk__verdict;

/* Connecting, to `name`: first our name and the other node's verdict, then the challenges. */
rk_status rk__handshake_introduce(rk_proc *self, rk__handshake *shake, rk__verdict *verdict);
rk_status rk__handshake_prove(rk_proc *self, rk__handshake *shake, rk__verdict verdict);

/* Accepting: first the other node's name, then our verdict and the challenges. rk__handshake_judge
 * returns RK_EXISTS if the two nodes agree to use another connection. */
rk_status rk__handshake_listen(rk_proc *self, rk__handshake *shake);
rk_status rk__handshake_judge(rk_proc *self, rk__handshake *shake, rk__verdict verdict);

#endif
