/* simulated.h: how the socket and file calls reach the simulator, which is on a higher floor.
 *
 * A simulated socket or file has a descriptor above any that the kernel gives. Only opening asks
 * who the caller is; after that, the descriptor says where a call goes. Each function here mirrors
 * one of network.h or disk.h, and those that return an int give zero or an errno.
 */
#ifndef RK_IO_SIMULATED_H
#define RK_IO_SIMULATED_H

#include "io/outcome.h"
#include "process/host.h"
#include "sched/poller.h"
#include "util/vector.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define RK_FIRST_SIMULATED_FD (1 << 30) /* above the most that fs.nr_open can be */

static inline bool rk__is_simulated(int fd) {
    return RK_UNLIKELY(fd >= RK_FIRST_SIMULATED_FD);
}

typedef struct {
    int (*open)(rk_proc *self, int family, int type, int *fd);
    int (*set_option)(int fd, int level, int name, int value);
    int (*bind)(int fd, const struct sockaddr *address, socklen_t size);
    int (*listen)(int fd, int backlog);
    int (*accept)(int fd, struct sockaddr_storage *peer, int *accepted);
    int (*connect)(int fd, const struct sockaddr *address, socklen_t size);
    int (*connect_result)(int fd);
    int (*send)(int fd, const struct iovec *pieces, size_t count, const struct sockaddr *to,
                size_t *size);
    int (*receive)(int fd, void *bytes, size_t *size, struct sockaddr *from, socklen_t *from_size);
    int (*shutdown)(int fd);
    int (*address)(int fd, bool peer, struct sockaddr *address, socklen_t *size);
    void (*close)(int fd);
    /* Stands in for the poller: reports to `watch`, which may be null, starting with a report that
     * the socket may be ready. */
    void (*watch)(int fd, rk__watch *watch);
    /* May wait, but never ends the process. */
    rk__outcome (*look_up)(rk_proc *self, const char *name, int64_t deadline,
                           char address[static INET_ADDRSTRLEN]);
} rk__network_simulator;

/* Each may wait, and gives ECANCELED if the host crashes meanwhile. */
typedef struct {
    int (*open)(rk_proc *self, const char *path, unsigned flags, int *fd);
    int (*close)(int fd);
    int (*read)(rk_proc *self, int fd, int64_t offset, void *bytes, size_t *size);
    int (*write)(rk_proc *self, int fd, int64_t offset, const struct iovec *pieces, size_t count,
                 size_t *size);
    int (*sync)(rk_proc *self, int fd);
    int (*truncate)(rk_proc *self, int fd, int64_t size);
    int (*status)(rk_proc *self, int fd, struct stat *status);
    int (*status_of)(rk_proc *self, const char *path, struct stat *status);
    int (*rename)(rk_proc *self, const char *from, const char *to);
    int (*remove)(rk_proc *self, const char *path);
    int (*make_folder)(rk_proc *self, const char *path);
    int (*list)(rk_proc *self, const char *path, rk__vector *names);
} rk__disk_simulator;

/* The simulator sets these as a seeded run starts. */
extern __attribute__((visibility("hidden"))) const rk__network_simulator *rk__simulated_network;
extern __attribute__((visibility("hidden"))) const rk__disk_simulator *rk__simulated_disk;

static inline bool rk__has_simulated_network(rk_proc *self) {
    return RK_UNLIKELY(rk__is_seeded) && rk__has_hosts() && !rk__task_of(self)->has_thread;
}

static inline bool rk__has_simulated_disk(rk_proc *self) {
    return RK_UNLIKELY(rk__life_of(self) != 0);
}

#endif
