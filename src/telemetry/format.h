/* format.h: the bytes of a log, for its writer and its readers. All numbers are little-endian.
 *
 * Format: docs/log-format.md
 */
#ifndef RK_TELEMETRY_FORMAT_H
#define RK_TELEMETRY_FORMAT_H

#include "platform/compiler.h"
#include "telemetry/events.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "logs are written as they lie in memory");

#define RK_LOG_MAGIC "\x89ROOKERY\r\n\x1a\n"
#define RK_LOG_VERSION 1

typedef struct {
    char magic[12];
    uint32_t version;
} rk__signature;

/* RK_LOG_MAGIC is spelt out here, because compilers warn of a string that loses its zero. */
#define RK_LOG_SIGNATURE                                                                           \
    { {'\x89', 'R', 'O', 'O', 'K', 'E', 'R', 'Y', '\r', '\n', '\x1a', '\n'}, RK_LOG_VERSION }

#define RK_CHUNK_MAGIC 0x6b6352f5u         /* F5 "Rck"; no UTF-8 text holds that first byte */
#define RK_CHUNK_MAX ((size_t)1024 * 1024) /* the largest payload */

enum rk__chunk_type {
    RK_CHUNK_HEAD = 1,  /* lines of text: facts about the run, and the schema */
    RK_CHUNK_STRINGS,   /* each an rk__string_head, then its bytes, padded to a word */
    RK_CHUNK_ADDRESSES, /* rk__address_labels */
    RK_CHUNK_EVENTS,    /* each a stamp, then a word for each field */
    RK_CHUNK_CLOCK      /* an rk__clock_mark */
};

typedef struct {
    uint32_t magic;
    uint32_t type;
    uint32_t size;   /* of the payload, a multiple of eight */
    uint32_t thread; /* whose events these are */
    uint64_t checksum;
} rk__chunk;

typedef struct {
    uint32_t id, length;
} rk__string_head;

typedef struct {
    uint64_t address, string;
} rk__address_label;

enum {
    RK_MARK_ALIGNED = 1, /* `offset` is final */
    RK_MARK_LAST = 2,    /* the log ends here, by design */
    RK_MARK_CRASH = 4,   /* the program is crashing */
    RK_MARK_PARTIAL = 8  /* events from before the first one here were never meant to be kept */
};

/* Ends a round: every thread's events from before `ticks` have been written. */
typedef struct {
    uint64_t ticks;
    int64_t ns;         /* the same moment, by the monotonic clock */
    double ns_per_tick; /* an estimate, for events that no later mark follows */
    int64_t offset;     /* from this PE's monotonic clock to the first PE's */
    uint64_t lost;      /* events that this log lacks, so far */
    uint32_t mask;
    uint32_t flags;
} rk__clock_mark;

/* The first word of an event. It keeps the low 56 bits of the ticks. */
static inline uint64_t rk__stamp(uint64_t ticks, unsigned code) {
    return ticks << 8 | code;
}

/* A pid field holds slot:26 generation:20 above this tag. If the process is on another PE, that
 * PE's number modulo RK_LOG_NEAR_PES, plus one, is above those. The whole of a larger number is in
 * a runtime_far_pe just before the event. Any other tag marks a process of an Erlang node. */
#define RK_LOG_PID_TAG 0x17
#define RK_LOG_PID_PE_SHIFT 54
#define RK_LOG_NEAR_PES 1023
#define RK_LOG_GENERATIONS ((uint64_t)1 << 20)

/* The field for a process of another PE, which has the pid `bits` there. */
static inline uint64_t rk__pid_field(uint64_t bits, uint64_t pe) {
    return bits | (pe % RK_LOG_NEAR_PES + 1) << RK_LOG_PID_PE_SHIFT;
}

/* Whether `a` is `b` or a generation after it. Higher bits are ignored. */
static inline bool rk__is_later_generation(uint64_t a, uint64_t b) {
    return a % RK_LOG_GENERATIONS >= b % RK_LOG_GENERATIONS;
}

/* Fletcher's two sums, over the first two words of `chunk` and the words of its payload. */
uint64_t rk__chunk_checksum(const rk__chunk *chunk, const void *payload);

/* Fills in `chunk`, which `size` bytes of payload follow. Returns the size of the two together. */
size_t rk__chunk_seal(rk__chunk *chunk, enum rk__chunk_type type, uint32_t thread, size_t size);

/* The schema of this release, as the lines of a head chunk. */
extern const char rk__schema[];

/* How many fields the event with each code has. */
extern const uint8_t rk__field_counts[256];

/* The name of each bit of the mask. */
extern const char *const rk__kind_names[8];

/* The names of the kinds as one string literal, each followed by a comma. */
#define RK_KIND_LIST RK_KINDS(RK__LISTED_KIND)
#define RK__LISTED_KIND(name, bit) #name ", "

/* Reads kind names, `all`, `none` and numbers, joined by commas, spaces, `+` or `|`. */
bool rk__parse_mask(const char *text, uint32_t *mask);

/* What a live reader sends. One of an unknown type is ignored. */
typedef struct {
    uint32_t type, value;
} rk__tether_request;

enum {
    RK_REQUEST_MASK = 1,
    RK_REQUEST_SNAPSHOTS = 2, /* the milliseconds from one to the next; zero for no more */
    RK_REQUEST_SAMPLES = 3    /* whether the reader wants them */
};

/* The folder that holds this user's default tethers, each named "PID.sock". */
void rk__tether_folder(char *path, size_t size);

#endif
