/* write.h: writing to a stream, for a library of ours whose bytes are in no term. */
#ifndef RK_IO_SOCKET_WRITE_H
#define RK_IO_SOCKET_WRITE_H

#include "rookery/base.h"

/* As rk_socket_write with no timeout, but it adds no length, whatever the framing. `bytes` must
 * stay valid until this returns. */
RK_API rk_status rk__stream_write(rk_proc *self, rk_term socket, const void *bytes, size_t size);

#endif
