/* labels.c: the strings and the labelled addresses that events refer to. */
#include "telemetry/labels.h"

#include "platform/lock.h"
#include "platform/os.h"
#include "rookery/telemetry.h"
#include "telemetry/emit.h"
#include "util/utf8.h"

#include <errno.h>
#include <string.h>

enum {
    OVERFLOW_ID = 1,
    /* The runtime and the user each have this many, so that neither starves the other. */
    QUOTA = 32768
};

static const char nothing[8] = "", overflow[] = "(too many labels)";
static const rk__string first_strings[] = {{nothing, 0}, {overflow, sizeof overflow - 1}};

static rk__string_table strings = {
    .strings = first_strings, .count = RK_COUNT_OF(first_strings), .limit = SIZE_MAX};

/* Guards adding, to both tables. */
static RK_MUTEX(RK_RANK_LABELS) lock;
static size_t runtime_strings, user_strings;

/* Stored with release once the entries are in place; readers acquire. */
static _Atomic size_t string_count = RK_COUNT_OF(first_strings), address_count;
static rk__address_label *addresses;

static uint64_t intern(const char *text, size_t *spent) {
    if (!text || !*text)
        return 0;
    int saved = errno;
    size_t length = rk__utf8_cut(text, strnlen(text, RK_LABEL_MAX));
    uint32_t id;
    /* A string that is found but not yet counted could be in an event before it is in the log. */
    if (rk__string_find(&strings, text, length, &id) != RK_OK || id >= rk__label_count()) {
        rk__mutex_lock(&lock);
        size_t before = rk__string_count(&strings);
        if ((*spent < QUOTA ? rk__string_add : rk__string_find)(&strings, text, length, &id) !=
            RK_OK)
            id = OVERFLOW_ID;
        *spent += rk__string_count(&strings) - before;
        atomic_store_explicit(&string_count, rk__string_count(&strings), memory_order_release);
        rk__mutex_unlock(&lock);
    }
    errno = saved;
    return id;
}

uint64_t rk__intern(const char *text) {
    return intern(text, &runtime_strings);
}

rk_label rk_telemetry_intern(const char *text) {
    return (rk_label){intern(text, &user_strings)};
}

size_t rk__label_count(void) {
    return atomic_load_explicit(&string_count, memory_order_acquire);
}

const rk__string *rk__label_text(uint64_t id) {
    return rk__string_at(&strings, id < rk__label_count() ? id : 0);
}

void rk_label_address(const void *address, rk_label label) {
    if (RK_BARE)
        return;
    rk__mutex_lock(&lock);
    /* Relaxed: it changes only under the lock. */
    size_t count = atomic_load_explicit(&address_count, memory_order_relaxed);
    if (!addresses)
        addresses = rk__os_map(QUOTA * sizeof *addresses, 0);
    if (addresses && count < QUOTA) {
        addresses[count] = (rk__address_label){(uintptr_t)address, label.id};
        atomic_store_explicit(&address_count, count + 1, memory_order_release);
    }
    rk__mutex_unlock(&lock);
}

const rk__address_label *rk__address_labels(size_t *count) {
    *count = atomic_load_explicit(&address_count, memory_order_acquire);
    return *count ? addresses : NULL;
}
