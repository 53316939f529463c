/* settings.h: a node's options, settled against the environment and the cookie file. */
#ifndef RK_ERLANG_SETTINGS_H
#define RK_ERLANG_SETTINGS_H

#include "erlang/protocol.h"
#include "rookery/erlang.h"

#define RK_MAX_COOKIE 255

/* Built without OpenSSL, a program can be a node only for its parent. Such a build leaves out
 * connection/handshake.c and connection/setup.c. */
#ifndef RK_HAVE_OPENSSL
#define RK_HAVE_OPENSSL 0
#endif

typedef struct {
    rk_node_options options; /* with every default filled in, and no pointers */
    char name[RK_MAX_NODE_NAME + 1];
    char cookie[RK_MAX_COOKIE + 1];
    rk_term tls;     /* a frozen context, or RK_NONE */
    rk_term exports; /* a frozen map; see calls.c */

    char parent_socket[108]; /* empty unless a VM has started this program as its child */
    rk_term parent;          /* the node of that VM, or RK_NONE */
    uint64_t parent_flags;
} rk__node_settings;

/* The settings of the running node. They are written only while none of its processes exists. */
extern rk__node_settings rk__settings;

/* Fills in all but `exports`. Fails with RK_INVALID, and text as the reason. */
rk_status rk__settle_node(rk_proc *self, const char *name, const rk_node_options *given,
                          rk__node_settings *settings);

/* The host of `name@host`, or null if `name` is not that. */
const char *rk__host_of(const char *name);

#endif
