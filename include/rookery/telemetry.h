/* telemetry.h: choosing what the runtime records and where it goes, and adding events of your own.
 *
 * Any thread may make these calls, and none of them yields. In the `bare` variety of the library
 * they do nothing, and those that return a status return RK_UNSUPPORTED.
 */
#ifndef ROOKERY_TELEMETRY_H
#define ROOKERY_TELEMETRY_H

#include "base.h"

RK_BEGIN_DECLS

/** The bits of the control mask: the kinds of event, from rare to very frequent. */
enum {
    RK_TELEMETRY_RUNTIME = 1,  /**< start, stop and the watchdog's reports */
    RK_TELEMETRY_GC = 2,       /**< each collection */
    RK_TELEMETRY_PROCESS = 4,  /**< spawn, exit and link */
    RK_TELEMETRY_SCHEDULE = 8, /**< run, block, steal and hand-off */
    RK_TELEMETRY_SIGNAL = 16,  /**< send, receive and lane switches */
    RK_TELEMETRY_OBJECT = 32,  /**< each allocation */
    RK_TELEMETRY_USER = 64,    /**< rk_emit_event, spans and counters */
    RK_TELEMETRY_METERS = 128, /**< all the runtime's meters, without their kinds' events */
    RK_TELEMETRY_ALL = 255
};

/** A replacement for the log file. Any function may be null. Each is given `context`, and must not
 * call Rookery. Apart from `clock` they are called one at a time, from any thread, and `write` and
 * `flush` also from the handler of a fatal signal. */
typedef struct rk_plinth {
    void *context;
    /** The mask to start with, in place of the one in the options. */
    uint32_t (*initial_mask)(void *context);
    /** Called when a kind is first on. */
    rk_status (*open)(void *context);
    /** Takes one chunk of the log, whole or not at all. After RK_FULL its events are counted as
     * lost; any other failure is also reported, with errno if it is RK_SYSTEM. If this is null,
     * the log goes where the options say, and `open`, `flush` and `close` are not called. */
    rk_status (*write)(void *context, const void *bytes, size_t size);
    rk_status (*flush)(void *context);
    void (*close)(void *context);
    /** The time in nanoseconds, which never goes back. Called for each event, on its thread. */
    int64_t (*clock)(void *context);
    uint64_t reserved[4];
} rk_plinth;

/** What to record, and where. The environment variable beside a field overrides it. In paths `%p`
 * stands for the OS process id. Strings and the plinth are copied. */
typedef struct rk_telemetry_options {
    uint32_t mask;           /**< ROOKERY_TELEMETRY; default none */
    const char *file;        /**< ROOKERY_TELEMETRY_FILE; default "rookery.rklog", or no file if
                                  there is a tether or a plinth, or only meters are on */
    const char *tether;      /**< ROOKERY_TELEMETRY_TETHER: the path of a socket for live readers,
                                  or "on" for one that `rookery top` finds by itself */
    size_t recorder;         /**< ROOKERY_TELEMETRY_RECORDER: keep only this many bytes, in memory,
                                  and write the file on a crash or at rk_telemetry_snapshot */
    int signal;              /**< ROOKERY_TELEMETRY_SIGNAL: an OS signal, such as SIGUSR2, on which
                                  the recorder writes the file; default none */
    const rk_plinth *plinth; /**< your own output or clock */
    uint64_t reserved[6];
} rk_telemetry_options;

/** An interned string. It can be stored anywhere, and lasts as long as the OS process. Zeroed, it
 * is the empty string. */
typedef struct rk_label {
    uint64_t id;
} rk_label;

/** The kinds that are on. */
RK_API uint32_t rk_telemetry_mask(void);

/** Turns on the kinds in `mask`, and opens the log if it is not open. Returns RK_INVALID for an
 * unknown bit and RK_CLOSED if no runtime is running. If the log cannot be opened, that is
 * reported and returned, and the mask stays as it was. */
RK_API RK_NODISCARD rk_status rk_telemetry_enable(uint32_t mask);

/** Turns off the kinds in `mask`. */
RK_API void rk_telemetry_disable(uint32_t mask);

/** Writes out the events of every thread. That also happens ten times a second, when a buffer is
 * full, and at shutdown. Returns the plinth's status if it refused any of them. */
RK_API RK_NODISCARD rk_status rk_telemetry_flush(void);

/** How many events have been lost to a failed write or a slow live reader since the start. */
RK_API uint64_t rk_telemetry_lost(void);

/** Writes what the flight recorder holds to `path`, or if that is null to the usual file, and goes
 * on recording. Returns RK_NOT_FOUND if none is recording, or RK_SYSTEM with errno. */
RK_API RK_NODISCARD rk_status rk_telemetry_snapshot(const char *path);

/** The label for `text`, which is copied and cut at 255 bytes. It works with no runtime and with
 * every kind off. There is room for 32,768; later ones all read "(too many labels)". */
RK_API rk_label rk_telemetry_intern(const char *text);

/** As rk_set_label, with an interned string, in every variety. Call from the process `self`. */
RK_API void rk_label_process(rk_proc *self, rk_label label);

/** Names an address, so that the tools show `label` where a word of an rk_emit_event equals it. The
 * first 32,768 calls count. */
RK_API void rk_label_address(const void *address, rk_label label);

/** Records an instant with two words of your own, if the `user` kind is on. Here and below `self`
 * is the calling process, or null on a thread that has none. */
RK_API void rk_emit_event(rk_proc *self, rk_label name, uint64_t a, uint64_t b);

/** Mark a stretch of work. The spans of one process nest, and may include waits. */
RK_API void rk_span_begin(rk_proc *self, rk_label name);
RK_API void rk_span_end(rk_proc *self, rk_label name);

/** Records the current value of a quantity, which the tools plot over time. */
RK_API void rk_emit_counter(rk_proc *self, rk_label name, double value);

RK_END_DECLS

#endif
