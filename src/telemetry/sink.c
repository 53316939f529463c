/* sink.c: one log in the making. */
#include "telemetry/sink.h"

#include "platform/os.h"
#include "telemetry/clock.h"
#include "telemetry/control.h"
#include "telemetry/labels.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct {
    rk__signature signature;
    rk__chunk chunk;
    char text[8192];
} head;

/* Where chunks of labels are put together. */
static struct {
    rk__chunk chunk;
    char payload[16384];
} staging;

void rk__sink_prepare_head(void) {
    const rk__telemetry_host *host = &rk__telemetry_setup;
    const char *program = rk__os_program_name();
    memset(&head, 0, sizeof head);
    head.signature = (rk__signature)RK_LOG_SIGNATURE;
    int length = snprintf(
        head.text, sizeof head.text,
        "program %.*s\nrelease %d.%d.%d\nvariety %s\nos_pid %d\npe %" PRIu32 "\npe_count %" PRIu32
        "\nschedulers %" PRIu32 "\nbegan %" PRId64 "\nwall_clock %" PRId64 "\n%s",
        (int)rk__min(strcspn(program, "\n"), RK_LABEL_MAX), program, RK_VERSION_MAJOR,
        RK_VERSION_MINOR, RK_VERSION_PATCH, RK_CHECKED ? "checked" : "standard", getpid(), host->pe,
        host->pe_count ? host->pe_count : 1, host->schedulers, rk__clock.first.ns,
        rk__clock.wall_clock, rk__schema);
    RK_REQUIRE(length > 0 && (size_t)length < sizeof head.text);
    rk__chunk_seal(&head.chunk, RK_CHUNK_HEAD, 0, rk__round_up((size_t)length, sizeof(uint64_t)));
}

static rk_status judge(rk__sink *sink, rk_status status) {
    if (status != RK_OK && status != RK_FULL && sink->failure == RK_OK) {
        sink->failure = status;
        sink->failure_errno = errno;
    }
    return status;
}

static rk_status write_bytes(rk__sink *sink, const void *bytes, size_t size) {
    return judge(sink, sink->plinth.write(sink->plinth.context, bytes, size));
}

static rk_status write_staged(rk__sink *sink, enum rk__chunk_type type, size_t size) {
    return write_bytes(sink, &staging, rk__chunk_seal(&staging.chunk, type, 0, size));
}

static rk_status send_strings(rk__sink *sink, size_t count) {
    size_t id = sink->strings_sent, size = 0;
    for (; id < count && size + sizeof(rk__string_head) + RK_LABEL_MAX < sizeof staging.payload;
         id++) {
        const rk__string *string = rk__label_text(id);
        rk__string_head entry = {(uint32_t)id, (uint32_t)string->size};
        size_t padded = rk__round_up(string->size, sizeof(uint64_t));
        char *text = mempcpy(staging.payload + size, &entry, sizeof entry);
        memcpy(memset(text, 0, padded), string->bytes, string->size);
        size += sizeof entry + padded;
    }
    rk_status status = write_staged(sink, RK_CHUNK_STRINGS, size);
    if (status == RK_OK)
        sink->strings_sent = id;
    return status;
}

static rk_status send_addresses(rk__sink *sink, const rk__address_label *labels, size_t count) {
    count = rk__min(count - sink->addresses_sent, sizeof staging.payload / sizeof *labels);
    memcpy(staging.payload, labels + sink->addresses_sent, count * sizeof *labels);
    rk_status status = write_staged(sink, RK_CHUNK_ADDRESSES, count * sizeof *labels);
    if (status == RK_OK)
        sink->addresses_sent += count;
    return status;
}

static rk_status catch_up(rk__sink *sink) {
    rk_status status = RK_OK;
    if (!sink->has_head) {
        status =
            write_bytes(sink, &head, sizeof head.signature + sizeof head.chunk + head.chunk.size);
        sink->has_head = status == RK_OK;
    }
    /* Addresses are counted first, so that their strings are among those sent. */
    size_t address_count;
    const rk__address_label *addresses = rk__address_labels(&address_count);
    for (size_t count = rk__label_count(); status == RK_OK && sink->strings_sent < count;)
        status = send_strings(sink, count);
    while (status == RK_OK && sink->addresses_sent < address_count)
        status = send_addresses(sink, addresses, address_count);
    return status;
}

rk_status rk__sink_send(rk__sink *sink, const rk__chunk *chunk) {
    rk_status status = sink->headless ? RK_OK : catch_up(sink);
    return status == RK_OK ? write_bytes(sink, chunk, sizeof *chunk + chunk->size) : status;
}

rk_status rk__sink_send_mark(rk__sink *sink, rk__clock_mark mark) {
    struct {
        rk__chunk chunk;
        rk__clock_mark mark;
    } whole = {.mark = mark};
    whole.mark.lost += sink->lost;
    whole.mark.flags |= sink->flags;
    rk__chunk_seal(&whole.chunk, RK_CHUNK_CLOCK, 0, sizeof mark);
    return rk__sink_send(sink, &whole.chunk);
}

rk_status rk__sink_flush(rk__sink *sink) {
    return sink->plinth.flush ? judge(sink, sink->plinth.flush(sink->plinth.context)) : RK_OK;
}
