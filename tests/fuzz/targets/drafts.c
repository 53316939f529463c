/* drafts.c: see drafts.h. */
#include "fuzz/targets/drafts.h"

#include "tools/forge.h"

#include <stdlib.h>
#include <unistd.h>

static const rk__signature signature = RK_LOG_SIGNATURE;

/* Writes the chunk or the byte that `draft` starts with, and returns how much that was. */
static size_t write_piece(forge *log, rk__bytes draft) {
    rk__chunk chunk = {0};
    if (draft.size >= sizeof chunk)
        memcpy(&chunk, draft.bytes, sizeof chunk);
    if (chunk.magic != RK_CHUNK_MAGIC || chunk.checksum || chunk.size > draft.size - sizeof chunk) {
        RK_REQUIRE(fputc(draft.bytes[0], log->file) != EOF);
        return 1;
    }
    const char *payload = (const char *)draft.bytes + sizeof chunk;
    char *head = NULL;
    if (chunk.type == RK_CHUNK_HEAD && chunk.thread)
        RK_REQUIRE(asprintf(&head, "%.*s\n%s", (int)chunk.size, payload, rk__schema) > 0);
    forge_chunk(log, chunk.type, chunk.thread, head ? head : payload,
                head ? strlen(head) : chunk.size);
    free(head);
    return sizeof chunk + chunk.size;
}

fuzz_file fuzz_fair_copy(rk__bytes draft) {
    static forge log;
    fuzz_file file = fuzz_new_file();
    RK_REQUIRE((log.file = fdopen(dup(file.fd), "wb")));
    RK_REQUIRE(fwrite(&signature, sizeof signature, 1, log.file) == 1);
    for (size_t at = 0; at < draft.size;)
        at += write_piece(&log, (rk__bytes){draft.bytes + at, draft.size - at});
    RK_REQUIRE(fclose(log.file) == 0);
    return file;
}

/* Seeds */

static rk_term draft_of(rk_proc *self, rk_term log) {
    rk_builder draft = {0};
    rk__chunk chunk;
    for (size_t at = sizeof signature, size; at < rk_binary_size(log); at += sizeof chunk + size) {
        const uint8_t *payload = rk_binary_bytes(log) + at + sizeof chunk;
        memcpy(&chunk, payload - sizeof chunk, sizeof chunk);
        size = chunk.size;
        const uint8_t *schema = memmem(payload, size, rk__schema, strlen(rk__schema));
        if (schema) {
            chunk.size = (uint32_t)(schema - payload);
            chunk.thread = 1;
        }
        chunk.checksum = 0;
        rk_builder_append(self, &draft, &chunk, sizeof chunk);
        rk_builder_append(self, &draft, payload, chunk.size);
    }
    return rk_builder_finish(self, &draft);
}

#define LATER(log, ...) ((log)->time += 3000000, FORGE(log, __VA_ARGS__))

static void forge_collections(forge *log, uint64_t pid, uint64_t name) {
    LATER(log, object_alloc, pid, 4096);
    for (uint64_t major = 0; major < 2; major++) {
        LATER(log, gc_begin, pid, major);
        LATER(log, gc_end, pid, major, 1 << 20, 64, 1 << 21, 1 << 22, 1 << 23, 1 << 19);
    }
    LATER(log, process_label, pid, name);
    LATER(log, runtime_long_stretch, pid, 2000000000);
}

static void forge_signals(forge *log, uint64_t pid, uint64_t name) {
    uint64_t other = forge_pid(2);
    LATER(log, process_spawn, other, pid, name);
    LATER(log, process_link, pid, other);
    LATER(log, signal_send, pid, other, 4096, 32);
    LATER(log, schedule_ready, other);
    LATER(log, schedule_steal, 1, 0, 1);
    log->thread = 1;
    LATER(log, schedule_run, other, 1);
    LATER(log, signal_receive, other, 4096, 20000);
    LATER(log, signal_lanes, other, true);
    LATER(log, runtime_mailbox_growth, other, 1000000);
    LATER(log, schedule_block, other, RK_BLOCK_RECEIVE);
    LATER(log, process_unlink, pid, other);
    log->thread = 0;
}

static void forge_marks(forge *log, uint64_t pid, uint64_t name) {
    uint64_t one = forge_real(1);
    forge_chunk(log, RK_CHUNK_ADDRESSES, 0, &(rk__address_label){4096, name},
                sizeof(rk__address_label));
    LATER(log, user_begin, pid, name);
    LATER(log, user_instant, pid, name, 4096, 1);
    LATER(log, user_counter, pid, name, one);
    LATER(log, user_end, pid, name);
    LATER(log, meter_summary, name, 2, one, one, one, one, one, one, one, one, one);
}

static void forge_troubles(forge *log, uint64_t pid, uint64_t name) {
    LATER(log, signal_pe_send, pid, 1, name, 64);
    LATER(log, signal_pe_receive, 1, name, 64);
    LATER(log, runtime_pe_lost, 1);
    LATER(log, runtime_stack_stall, forge_pid(2), pid);
    LATER(log, schedule_hand_off, 0, pid);
    LATER(log, schedule_sleep, 1);
    log->mark.lost = 5;
    forge_round(log);
    LATER(log, schedule_wake, 1);
    LATER(log, runtime_mask, log->mark.mask = RK_KIND_schedule);
}

/* These are small, so that a replay of them is brief. */
static void forge_slices(forge *log, uint64_t pid, uint64_t name) {
    (void)name;
    for (uint64_t round = 0; round < 4; round++) {
        LATER(log, gc_begin, pid, round == 2);
        LATER(log, gc_end, pid, round == 2, round < 3 ? 2048 : 0, 0, 4096, 8192, 16384, 1024);
        LATER(log, schedule_block, pid, RK_BLOCK_RECEIVE);
        LATER(log, schedule_run, pid, 0);
    }
    for (uint64_t last = 0; last < 2; last++) {
        LATER(log, gc_slice_begin, pid, false);
        LATER(log, gc_slice_end, pid, false, last, 512, 1024, 16384, 768);
    }
}

static void forge_snapshots(forge *log, uint64_t pid, uint64_t name) {
    uint64_t other = forge_pid(2);
    LATER(log, runtime_mask, log->mark.mask = RK_KIND_runtime);
    for (uint64_t number = 1; number <= 2; number++) {
        log->time += 2000000000;
        LATER(log, snapshot_begin, number);
        LATER(log, snapshot_process, pid, name, RK_SEEN_WAITING, RK_BLOCK_CALL, other, number << 31,
              number << 12, 4096, number << 8, number << 20);
        LATER(log, snapshot_process, other, name, RK_SEEN_RUNNING, 0, 0, number << 31, UINT64_MAX);
        LATER(log, snapshot_end, 2);
        LATER(log, snapshot_sample, other, name, 1, 10000000);
        forge_round(log);
    }
    LATER(log, runtime_cycle, pid, other);
    LATER(log, runtime_cycle, other, pid);
}

static void forge_tables(forge *log, uint64_t pid, uint64_t name) {
    LATER(log, process_table_new, pid, 1, name);
    LATER(log, process_table_size, pid, 1, 1000, 1 << 20);
    LATER(log, runtime_table_full, pid, 1, 1 << 20);
    LATER(log, process_table_owner, forge_pid(2), 1);
    LATER(log, process_table_drop, pid, 1, 1000, 1 << 20);
    LATER(log, signal_put, pid, 0, 1, 64, true);
    LATER(log, signal_take, pid, 1, 1, true);
}

static void forge_failures(forge *log, uint64_t pid, uint64_t name) {
    LATER(log, process_host, pid, name);
    LATER(log, runtime_fault, forge_string(log, "crash"), name, 0, 1000000);
    LATER(log, runtime_fault, forge_string(log, "partition"), name, name, 1000000);
    LATER(log, process_spawn, forge_pid(3), pid, name);
    LATER(log, process_restart, forge_pid(3), forge_pid(2), pid);
    LATER(log, runtime_far_pe, 70000);
    LATER(log, process_link, pid, forge_pid(3));
    LATER(log, runtime_pe_end, 1, 0, 11, false);
    LATER(log, runtime_deadlock, 1);
}

static rk_term forged(rk_proc *self, const char *head, __typeof__(forge_marks) *middle) {
    fuzz_file file = fuzz_new_file();
    forge *log = forge_open(file.path, head);
    uint64_t pid = forge_pid(1), name = forge_string(log, "worker");
    FORGE(log, runtime_start, 2);
    LATER(log, process_spawn, pid, 0, name);
    LATER(log, schedule_run, pid, 0);
    middle(log, pid, name);
    LATER(log, schedule_block, pid, RK_BLOCK_EXIT);
    LATER(log, process_exit, pid, name);
    LATER(log, runtime_stop, 0);
    forge_close(log);
    return draft_of(self, fuzz_close_file(self, file));
}

static rk_term of_another_release(rk_proc *self) {
    fuzz_file file = fuzz_new_file();
    forge *log =
        forge_open(file.path, "enum cause io fog\n"
                              "event schedule_block 1 schedule cause:cause pid:pid x:real\n"
                              "event novel 2 weather pid:pid name:string at:word n:int\n"
                              "event logs 3 weather time:ns thread:pid thread_label:string\n"
                              "event sqlite_open 4 weather pe:count\n");
    FORGE_CODE(log, 3, 1, forge_pid(1), 0);
    FORGE_CODE(log, 1, 1, forge_pid(1), forge_real(2));
    FORGE_CODE(log, 2, forge_pid(1), forge_string(log, "<\"\xc3\xa9\n"), 3, 4);
    forge_close(log);
    return draft_of(self, fuzz_close_file(self, file));
}

/* The heads are whole words long, so that what follows them is aligned. */
rk_term fuzz_drafts(rk_proc *self) {
    const char *head = "program abcdefghij\nschedulers 2\n";
    const char *second = "pe 1\npe_count 2\nbegan 100\nschedulers 1\nwall_clock 12345\n";
    rk_term drafts =
        rk_make(self, "[%, %, %, %, [%, %, %], %]", forged(self, head, forge_collections),
                forged(self, head, forge_signals), forged(self, head, forge_marks),
                of_another_release(self), forged(self, head, forge_troubles),
                RK_AS_BYTES(&signature, sizeof signature), forged(self, second, forge_marks),
                draft_of(self, fuzz_read_file(self, "tools/version1.rklog")));
    return rk_make(self, "[%, %, %, % | %]", forged(self, head, forge_slices),
                   forged(self, head, forge_snapshots), forged(self, head, forge_tables),
                   forged(self, head, forge_failures), drafts);
}
