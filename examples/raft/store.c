/* store.c: two files in a node's folder. `vote` is replaced whole. `log` only grows: each record
 * has an index, and drops any earlier records from that index on. */
#include "raft.h"

static void must(rk_proc *self, rk_status status) {
    if (status != RK_OK)
        rk_exit(self, rk_make(self, "{shutdown, {disk, %}}", rk_reason(self)));
}

static rk_term path_of(rk_proc *self, const store *disk, const char *name) {
    return rk_make(self, "<<%/binary, \"/\", %/binary>>", disk->folder, RK_AS_TEXT(name));
}

static rk_term read_file(rk_proc *self, rk_term path) {
    rk_term bytes = rk_text(self, "");
    rk_status status = rk_file_read_all(self, rk_c_string(self, path), &bytes);
    must(self, status == RK_NOT_FOUND ? RK_OK : status);
    return bytes;
}

/* FNV-1a, which tells a record that a crash has torn. */
static uint32_t checksum(rk_term bytes) {
    uint32_t sum = 2166136261U;
    const uint8_t *next = rk_binary_bytes(bytes);
    for (size_t left = rk_binary_size(bytes); left > 0; left--)
        sum = (sum ^ *next++) * 16777619U;
    return sum;
}

static rk_term records_of(rk_proc *self, uint64_t after, rk_term entries) {
    rk_items records = {0};
    for (rk_term entry; rk_list_next(&entries, &entry);) {
        rk_term body = rk_make(self, "<<%:64, %/binary>>", ++after, entry);
        rk_items_add(self, &records,
                     rk_make(self, "<<%:32, Size:32, %:Size/binary>>", checksum(body), body));
    }
    return rk_items_list(self, &records);
}

static void load_log(rk_proc *self, store *disk, rk_term bytes) {
    uint32_t sum;
    rk_term body, entry;
    while (
        rk_match(self, bytes, "<<%:32, Size:32, %:Size/binary, %/binary>>", &sum, &body, &bytes) &&
        sum == checksum(body) && rk_match(self, body, "<<%:64, %/binary>>", &disk->last, &entry))
        disk->log = rk_map_put(self, disk->log, rk_uint(self, disk->last), entry);
}

void store_open(rk_proc *self, store *disk, rk_term folder) {
    *disk = (store){.voted_for = NOBODY, .log = rk_map_new(self), .folder = folder};
    rk_term vote = read_file(self, path_of(self, disk, "vote")), path = path_of(self, disk, "log");
    rk_match(self, vote, "<<%:64, %:8>>", &disk->term, &disk->voted_for);
    load_log(self, disk, read_file(self, path));

    /* What was read may be only in the system's cache, if the last run ended before or in a sync.
     * Writing it all again makes it safe, and drops a torn record too. */
    store_vote(self, disk, disk->term, disk->voted_for);
    rk_term records = records_of(self, 0, store_entries(self, disk, 1, disk->last));
    must(self, rk_file_replace(self, rk_c_string(self, path), records));
    must(self, rk_file_open(self, rk_c_string(self, path), RK_FILE_APPEND, &disk->file));
}

void store_vote(rk_proc *self, store *disk, uint64_t term, int voted_for) {
    const char *path = rk_c_string(self, path_of(self, disk, "vote"));
    rk_term vote = rk_make(self, "<<%:64, %:8>>", term, voted_for);
    if (cluster.planted == UNSYNCED_VOTE)
        must(self, rk_file_write_all(self, path, vote));
    else
        must(self, rk_file_replace(self, path, vote));
    disk->term = term;
    disk->voted_for = voted_for;
}

void store_append(rk_proc *self, store *disk, uint64_t after, rk_term entries) {
    must(self, rk_file_write(self, disk->file, records_of(self, after, entries)));
    if (cluster.planted != UNSYNCED_LOG)
        must(self, rk_file_sync(self, disk->file));
    disk->last = after;
    for (rk_term entry; rk_list_next(&entries, &entry);)
        disk->log = rk_map_put(self, disk->log, rk_uint(self, ++disk->last), entry);
}

rk_term store_entries(rk_proc *self, const store *disk, uint64_t first, uint64_t last) {
    rk_term entries = RK_NIL;
    for (uint64_t index = last < disk->last ? last : disk->last; index >= first && index > 0;
         index--)
        entries = rk_cons(self, rk_map_get(disk->log, rk_uint(self, index)), entries);
    return entries;
}

uint64_t store_term_at(rk_proc *self, const store *disk, uint64_t index) {
    uint64_t term = 0;
    if (index <= disk->last)
        rk_match(self, rk_map_get(disk->log, rk_uint(self, index)), "<<%:64, _/binary>>", &term);
    return term;
}
