/* writer.c: a snapshot's texts, rows and groups, on their way to a sink. Texts and groups are told
 * apart by a 64-bit hash alone. */
#include "inspect/writer.h"

#include "platform/backtrace.h"
#include "platform/symbols.h"
#include "process/label.h"
#include "util/hash.h"

enum {
    MOST_GROUPS = 10000 /* with backtraces; further processes are grouped without theirs */
};

typedef struct {
    rk__snapshot_group part;
    char labels[RK_GROUP_LABELS][RK_LABEL_SIZE];
} open_group;

static void fail(rk__snapshot_writer *out, rk_status status) {
    if (out->status == RK_OK)
        out->status = status;
}

void rk__snapshot_put(rk__snapshot_writer *out, uint32_t type, const void *bytes, size_t size) {
    if (out->status == RK_OK && !out->sink->put(out->sink, type, bytes, size))
        fail(out, RK_CANCELLED);
}

uint32_t rk__snapshot_intern(rk__snapshot_writer *out, const char *text) {
    size_t size = strlen(text);
    if (size == 0)
        return 0;
    rk__entry *entry = rk__table_insert(&out->text_numbers, rk__hash_bytes(0, text, size) | 1);
    if (!entry) {
        fail(out, RK_NO_MEMORY);
        return 0;
    }
    if (entry->value == 0) {
        entry->value = out->text_numbers.count;
        rk__snapshot_put(out, RK_PART_TEXT, text, size);
    }
    return (uint32_t)entry->value;
}

void rk__snapshot_put_row(rk__snapshot_writer *out, rk__observation *seen) {
    char name[2 * RK_LABEL_SIZE];
    rk__observation_label(seen);
    seen->row.awaited_name =
        rk__snapshot_intern(out, rk__observation_awaited_name(seen, name, sizeof name));
    seen->row.pattern = rk__snapshot_intern(out, seen->site.pattern);
    seen->row.file = rk__snapshot_intern(out, seen->site.file);
    seen->row.line = seen->site.line;
    rk__snapshot_put(out, RK_PART_ROW, &seen->row, sizeof seen->row);
}

/* Groups */

static uint64_t key_of(const rk__observation *seen, const uintptr_t *frames, size_t depth) {
    uint64_t kind = (uint64_t)seen->row.activity << 8 | seen->row.cause;
    uint64_t hash = rk__hash_word((uintptr_t)seen->origin, (uint64_t)seen->site.line << 16 | kind);
    hash =
        rk__hash_word(hash, (uint64_t)seen->row.priority << 32 | (seen->row.flags & RK_ROW_ASLEEP));
    if (seen->site.pattern[0])
        hash = rk__hash_bytes(hash, seen->site.pattern, strlen(seen->site.pattern));
    for (size_t i = 0; i < depth; i++)
        hash = rk__hash_word(hash, frames[i]);
    return hash | 1;
}

static void open_new(rk__snapshot_writer *out, open_group *group, const rk__observation *seen,
                     const rk__trace *trace, size_t depth) {
    char name[256];
    rk__observation_function(seen, name);
    memset(group, 0, sizeof *group);
    rk__snapshot_group *part = &group->part;
    part->shortest = INT64_MAX;
    part->function = rk__snapshot_intern(out, name);
    part->pattern = rk__snapshot_intern(out, seen->site.pattern);
    part->file = rk__snapshot_intern(out, seen->site.file);
    part->line = seen->site.line;
    part->activity = seen->row.activity;
    part->cause = seen->row.cause;
    part->priority = seen->row.priority;
    part->is_cut = trace->depth > 0 && (depth < trace->depth || !trace->is_complete);
    void *frames[RK_MOST_FRAMES];
    for (size_t i = 0; i < depth; i++)
        frames[i] = (void *)trace->frames[i];
    part->depth = (uint8_t)rk__backtrace_hide_runtime(frames, depth);
    for (size_t i = 0; i < part->depth; i++) {
        part->frames[i] = (uintptr_t)frames[i];
        rk__symbol_name(frames[i], name, sizeof name);
        part->frame_names[i] = rk__snapshot_intern(out, name);
        rk__symbol_place(frames[i], name, sizeof name);
        part->frame_places[i] = rk__snapshot_intern(out, name);
    }
}

/* Null if memory has run out. */
static open_group *group_for(rk__snapshot_writer *out, rk__observation *seen,
                             const rk__trace *trace) {
    size_t depth = rk__min(trace->depth, RK_MOST_FRAMES);
    uint64_t key = key_of(seen, trace->frames, depth);
    uint64_t number = rk__table_value(&out->group_numbers, key);
    if (!number && out->group_numbers.count >= MOST_GROUPS) {
        key = key_of(seen, NULL, depth = 0) ^ 2;
        number = rk__table_value(&out->group_numbers, key);
    }
    if (!number) {
        number = out->group_numbers.count + 1;
        open_group *group = rk__vector_push(&out->groups, sizeof *group);
        if (group)
            open_new(out, group, seen, trace, depth);
        if (!group || !rk__table_set(&out->group_numbers, key, number))
            return NULL;
    }
    seen->row.group = (uint32_t)number - 1;
    return (open_group *)out->groups.items + seen->row.group;
}

static void count_label(open_group *group, const char *label) {
    for (size_t i = 0; i < RK_GROUP_LABELS; i++) {
        if (group->part.label_counts[i] == 0)
            memcpy(group->labels[i], label, RK_LABEL_SIZE);
        if (strcmp(group->labels[i], label) == 0) {
            group->part.label_counts[i]++;
            return;
        }
    }
}

bool rk__snapshot_count(rk__snapshot_writer *out, rk__observation *seen, const rk__trace *trace) {
    open_group *group = out->status == RK_OK ? group_for(out, seen, trace) : NULL;
    if (!group) {
        fail(out, RK_NO_MEMORY);
        return false;
    }
    const rk__snapshot_row *row = &seen->row;
    rk__snapshot_group *part = &group->part;
    count_label(group, row->label);
    part->memory += row->memory;
    part->queued += row->queued;
    part->shortest = row->age < part->shortest ? row->age : part->shortest;
    part->longest = row->age > part->longest ? row->age : part->longest;
    if (part->count < RK_GROUP_EXAMPLES)
        part->examples[part->count] = row->pid;
    return part->count++ < RK_GROUP_EXAMPLES;
}

rk_status rk__snapshot_finish(rk__snapshot_writer *out) {
    for (size_t number = 0; number < out->groups.used / sizeof(open_group); number++) {
        open_group *group = (open_group *)out->groups.items + number;
        for (size_t i = 0; i < RK_GROUP_LABELS && group->part.label_counts[i] > 0; i++)
            group->part.labels[i] = group->labels[i][0] ? rk__snapshot_intern(out, group->labels[i])
                                                        : group->part.function;
        rk__snapshot_put(out, RK_PART_GROUP, &group->part, sizeof group->part);
    }
    rk__vector_free(&out->groups);
    rk__table_clear(&out->group_numbers);
    rk__table_clear(&out->text_numbers);
    return out->status;
}
