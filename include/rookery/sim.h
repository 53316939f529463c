/* sim.h: a whole distributed system in one seeded run: hosts, their network and disks, and faults.
 *
 * A host has its own processes, names, tables, groups, clock, address and files. Its processes use
 * the ordinary socket and file calls. The processes outside every host are the host "tester": once
 * a host has started, their new sockets are simulated too, but their files stay real.
 *
 * rk_seed, rk_random, rk_sim_host, rk_sim_rarely and rk_sim_sometimes work in any run. The other
 * calls end `self` with `badarg` if the run has no seed, if `self` is an attached thread, or if
 * there is no host of the name given.
 */
#ifndef ROOKERY_SIM_H
#define ROOKERY_SIM_H

#include "base.h"
#include "time.h"

RK_BEGIN_DECLS

/* In any run */

/** The seed of this run, or zero if it has none. Any thread may call. */
RK_API uint64_t rk_seed(void);

/** A random number below `bound`, or 64 random bits if that is zero. In a seeded run it comes from
 * the seed. It is not fit for secrets. Never yields. */
RK_API uint64_t rk_random(rk_proc *self, uint64_t bound);

/** Guards a rare but legal branch, such as a batch of one. False without a seed. With one, it is
 * true now and then for some of the names, while RK_SIM_FAULT_RARE is allowed. Never yields. */
RK_API bool rk_sim_rarely(rk_proc *self, const char *name);

/** Says that `reached` must be true under some seed. `rookery explore` lists each `name` for which
 * it never was. Does nothing without a seed. Never yields. */
RK_API void rk_sim_sometimes(rk_proc *self, const char *name, bool reached);

/** The name of the host that `self` runs on, or null if there is none. The text is never freed. */
RK_API const char *rk_sim_host(rk_proc *self);

/* Hosts */

/** How to start a host. */
typedef struct rk_sim_host_options {
    const char *address; /**< numeric, in IPv4; default: the next free one from 10.0.0.2 */
    uint64_t disk_size;  /**< bytes; default 1 GiB */
    bool respawn;        /**< run the program again 100 ms after it ends, as systemd would */
    bool spared;         /**< the seed injects no faults into the host and its disk */
    uint64_t reserved[8];
} rk_sim_host_options;

/** Starts the host `name`, of up to 63 letters, digits, dots, dashes and underscores, and returns
 * the pid of its program: `fn` with a copy of `arg`. Every restart runs that again. `options` may
 * be null. A name or address in use ends `self` with `badarg`, and host 4,096 with `system_limit`.
 *
 * When the program ends, the host's other processes are killed. Unless its reason is `normal`,
 * `shutdown`, `{shutdown, _}` or `killed`, the whole run fails with status 1. Yields. */
RK_API rk_term rk_sim_start(rk_proc *self, const char *name, rk_proc_fn *fn, rk_term arg,
                            const rk_sim_host_options *options);

/** Starts one more process on `host`, to look at its files, say. Returns its pid, or RK_NONE if the
 * host is down. Yields. */
RK_API rk_term rk_sim_spawn(rk_proc *self, const char *host, rk_proc_fn *fn, rk_term arg);

/** Cuts the power. The host's processes end with `noconnection`, and run no clean-up. Its peers are
 * told nothing. Of its files, only what was synced is sure to survive. Yields. */
RK_API void rk_sim_crash(rk_proc *self, const char *host);

/** Starts the host's program again, after a crash if it is still running, and returns its pid.
 * Yields. */
RK_API rk_term rk_sim_restart(rk_proc *self, const char *host);

/** Stop and continue the host's processes and timers, as SIGSTOP and SIGCONT do. Its clock and its
 * kernel go on, so connections are accepted and buffers fill. Both yield. */
RK_API void rk_sim_pause(rk_proc *self, const char *host);
RK_API void rk_sim_resume(rk_proc *self, const char *host);

/** Moves the host's rk_now forward by the duration `jump`, and from then on has it run at `rate`
 * times the true speed, from 0.01 to 100. Its timeouts and timers follow. Never yields. */
RK_API void rk_sim_skew(rk_proc *self, const char *host, rk_time jump, double rate);

/* The network. These calls take "tester" too. A null name stands for every host so far, other than
 * "tester". None yields. */

/** Drops every packet between `a` and `b`. */
RK_API void rk_sim_partition(rk_proc *self, const char *a, const char *b);

/** Drops every packet from `from` to `to`, and lets those in the other direction pass. */
RK_API void rk_sim_block(rk_proc *self, const char *from, const char *to);

/** Undoes rk_sim_partition and rk_sim_block between `a` and `b`, in both directions. Here a null
 * name includes "tester", so two of them heal all that those calls have cut. */
RK_API void rk_sim_heal(rk_proc *self, const char *a, const char *b);

/** Has a packet between `a` and `b` take from one to one and a half times the duration `latency`,
 * in either direction. The default is 250 microseconds. */
RK_API void rk_sim_set_latency(rk_proc *self, const char *a, const char *b, rk_time latency);

/* Faults from the seed */

/** The kinds of fault, as bits. */
enum {
    RK_SIM_FAULT_CRASH = 1,         /**< one host or several crash, and later restart */
    RK_SIM_FAULT_PAUSE = 2,         /**< a host stops for a while */
    RK_SIM_FAULT_SKEW = 4,          /**< a clock runs at half to twice the true speed */
    RK_SIM_FAULT_PARTITION = 8,     /**< hosts are cut off for a while, in one direction or both */
    RK_SIM_FAULT_DELAY = 16,        /**< a packet or a look-up is late; datagrams so change order */
    RK_SIM_FAULT_LOSS = 32,         /**< a packet is lost; TCP sends it again */
    RK_SIM_FAULT_DUPLICATE = 64,    /**< a datagram arrives twice */
    RK_SIM_FAULT_RESET = 128,       /**< a connection is reset */
    RK_SIM_FAULT_SHORT = 256,       /**< short reads and writes, and small buffers */
    RK_SIM_FAULT_LOOKUP = 512,      /**< a look-up fails with `servfail` */
    RK_SIM_FAULT_DISK_DELAY = 1024, /**< a file call is slow */
    RK_SIM_FAULT_DISK_ERROR = 2048, /**< a file call fails with `eio` */
    RK_SIM_FAULT_DISK_FULL = 4096,  /**< writes fail with `enospc` for a while */
    RK_SIM_FAULT_RARE = 8192,       /**< rk_sim_rarely is true */
    RK_SIM_FAULT_ALL = 16383
};

/** Lets the seed inject the faults in `kinds`, and no others; at first it is RK_SIM_FAULT_RARE.
 * Each seed uses some of the kinds, at rates of its own. Faults of the seed's that are under way
 * end now. Rates from rk_sim_set_rate stay, unless `kinds` is zero, which so brings calm. Never
 * yields. */
RK_API void rk_sim_set_faults(rk_proc *self, unsigned kinds);

/** Fixes how often `host`, or every host if that is null, has the faults in `kinds`, whatever
 * rk_sim_set_faults allows. For crashes, pauses, skews and partitions, `rate` is how many a host
 * has in a second, up to 1,000. For the others it is the chance at each packet or call. Kinds of
 * both sorts in one call end `self` with `badarg`.
 *
 * A chance of 1 is part of the script, and holds under ROOKERY_SEED_PLAN too. At any other rate the
 * seed chooses, and so a plan does. Never yields. */
RK_API void rk_sim_set_rate(rk_proc *self, const char *host, unsigned kinds, double rate);

RK_END_DECLS

#endif
