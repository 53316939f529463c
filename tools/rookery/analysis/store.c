/* store.c: a seat's word is the address of a place at hand; or, plus one, that of a packed record.
 */
#include "analysis/store.h"

#include "log/seats.h"
#include "memory/pool.h"

enum {
    AT_HAND = 1 << 15,
    LANES = sizeof(process_info) / sizeof(uint32_t),
    MAP_WORDS = (LANES + 31) / 32,
    PACKED = 1
};

typedef struct {
    process_info record;
    uint64_t *seat;
    uint64_t used_at; /* by the store's count of look-ups */
} place;

typedef struct {
    uint32_t map[MAP_WORDS]; /* a bit for each 32 of the record that are not zero */
    uint32_t lanes[];        /* those */
} packed_record;

struct process_store {
    seat_map seats;
    place *latest;
    uint64_t look_ups;
    size_t next; /* the places are taken in turn */
    place places[AT_HAND];
};

static size_t size_of(const packed_record *packed) {
    size_t count = 0;
    for (size_t i = 0; i < MAP_WORDS; i++)
        count += (size_t)__builtin_popcount(packed->map[i]);
    return sizeof *packed + count * sizeof *packed->lanes;
}

static packed_record *pack(const process_info *record) {
    uint32_t lanes[LANES], map[MAP_WORDS] = {0};
    memcpy(lanes, record, sizeof lanes);
    size_t count = 0;
    for (size_t i = 0; i < LANES; i++) {
        map[i / 32] |= (uint32_t)(lanes[i] != 0) << i % 32;
        lanes[count] = lanes[i];
        count += lanes[i] != 0;
    }
    packed_record *packed = must(rk__pool_alloc(sizeof *packed + count * sizeof *lanes));
    memcpy(packed->map, map, sizeof map);
    memcpy(packed->lanes, lanes, count * sizeof *lanes);
    return packed;
}

static void unpack_and_free(packed_record *packed, process_info *record) {
    uint32_t lanes[LANES] = {0};
    const uint32_t *next = packed->lanes;
    for (size_t i = 0; i < MAP_WORDS; i++)
        for (uint32_t bits = packed->map[i]; bits; bits &= bits - 1)
            lanes[32 * i + (size_t)__builtin_ctz(bits)] = *next++;
    memcpy(record, lanes, sizeof lanes);
    rk__pool_free(packed, size_of(packed));
}

/* Gives `seat` a place, from which another record may have to be packed away. */
static place *take_place(process_store *store, uint64_t *seat) {
    place *taken;
    do
        taken = &store->places[store->next++ % AT_HAND];
    while (taken->seat && store->look_ups - taken->used_at <= STORE_PROMISE);
    if (taken->seat)
        *taken->seat = (uintptr_t)pack(&taken->record) + PACKED;
    taken->seat = seat;
    *seat = (uintptr_t)taken;
    return taken;
}

static process_info *use(process_store *store, place *used) {
    used->used_at = ++store->look_ups;
    store->latest = used;
    return &used->record;
}

static process_info *bring(process_store *store, uint64_t *seat) {
    if (*seat & PACKED) {
        packed_record *packed = (packed_record *)(*seat - PACKED);
        unpack_and_free(packed, &take_place(store, seat)->record);
    }
    return use(store, (place *)*seat);
}

process_store *store_new(void) {
    return allocate(sizeof(process_store));
}

void store_free(process_store *store) {
    uint64_t *seat;
    for (size_t cursor = 0; (seat = seat_next(&store->seats, &cursor));) {
        if (*seat & PACKED) {
            packed_record *packed = (packed_record *)(*seat - PACKED);
            rk__pool_free(packed, size_of(packed));
        }
    }
    seats_clear(&store->seats);
    free(store);
}

process_info *store_find(process_store *store, log_pid pid) {
    if (store->latest && store->latest->record.pid == pid)
        return use(store, store->latest);
    uint64_t *seat = seat_find(&store->seats, pid);
    return seat && *seat ? bring(store, seat) : NULL;
}

process_info *store_add(process_store *store, log_pid pid) {
    return use(store, take_place(store, seat_word(&store->seats, pid)));
}

process_info *store_next(process_store *store, size_t *cursor) {
    uint64_t *seat = seat_next(&store->seats, cursor);
    return seat ? bring(store, seat) : NULL;
}
