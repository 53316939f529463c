/* snapshot.c: a snapshot in memory. Its parts may come from another program, of another release, so
 * every number that is used as an index is checked, here or where it is used. */
#include "inspect/snapshot.h"

#include "rookery/process.h"
#include "telemetry/events.h"

static void *add_item(rk__vector *items, size_t item_size, const void *bytes, size_t size) {
    void *item = rk__vector_push(items, item_size);
    if (item)
        rk__part_read(item, item_size, bytes, size);
    return item;
}

static bool add_text(rk__snapshot *snapshot, const void *bytes, size_t size) {
    size_t start = snapshot->text_bytes.used;
    return add_item(&snapshot->text_bytes, size + 1, bytes, size) &&
           add_item(&snapshot->text_starts, sizeof start, &start, sizeof start);
}

static bool add_group(rk__snapshot *snapshot, const void *bytes, size_t size) {
    rk__snapshot_group *group = add_item(&snapshot->groups, sizeof *group, bytes, size);
    if (group)
        group->depth = (uint8_t)rk__min(group->depth, RK_MOST_FRAMES);
    return group != NULL;
}

/* The first row of a process stands. */
static bool add_row(rk__snapshot *snapshot, const void *bytes, size_t size) {
    rk__snapshot_row row;
    rk__part_read(&row, sizeof row, bytes, size);
    row.label[sizeof row.label - 1] = '\0';
    if (row.pid == 0 || rk__snapshot_row_of(snapshot, row.pid))
        return true;
    return add_item(&snapshot->rows, sizeof row, &row, sizeof row) &&
           rk__table_set(&snapshot->row_numbers, row.pid, snapshot->rows.used / sizeof row);
}

static bool add_part(rk__part_sink *sink, uint32_t type, const void *bytes, size_t size) {
    rk__snapshot *snapshot = RK_CONTAINER_OF(sink, rk__snapshot, sink);
    switch (type) {
    case RK_PART_TOTALS:
        rk__part_read(&snapshot->totals, sizeof snapshot->totals, bytes, size);
        return true;
    case RK_PART_TEXT:
        return add_text(snapshot, bytes, size);
    case RK_PART_GROUP:
        return add_group(snapshot, bytes, size);
    case RK_PART_ROW:
        return add_row(snapshot, bytes, size);
    case RK_PART_CHILD:
        return add_item(&snapshot->children, sizeof(rk__snapshot_child), bytes, size) != NULL;
    case RK_PART_TABLE:
        return add_item(&snapshot->tables, sizeof(rk__snapshot_table), bytes, size) != NULL;
    case RK_PART_DETAIL:
        return add_item(&snapshot->details, sizeof(rk__snapshot_detail), bytes, size) != NULL;
    default:
        return true;
    }
}

void rk__snapshot_init(rk__snapshot *snapshot) {
    *snapshot = (rk__snapshot){.sink.put = add_part};
}

void rk__snapshot_free(rk__snapshot *snapshot) {
    rk__vector *vectors[] = {&snapshot->groups,    &snapshot->rows,    &snapshot->tables,
                             &snapshot->children,  &snapshot->details, &snapshot->text_starts,
                             &snapshot->text_bytes};
    for (size_t i = 0; i < RK_COUNT_OF(vectors); i++)
        rk__vector_free(vectors[i]);
    rk__table_clear(&snapshot->row_numbers);
}

const char *rk__snapshot_text(const rk__snapshot *snapshot, uint32_t number) {
    const size_t *starts = snapshot->text_starts.items;
    if (number == 0 || number > snapshot->text_starts.used / sizeof *starts)
        return "";
    return (const char *)snapshot->text_bytes.items + starts[number - 1];
}

const rk__snapshot_group *rk__snapshot_group_at(const rk__snapshot *snapshot, uint32_t number) {
    static const rk__snapshot_group empty;
    const rk__snapshot_group *groups = snapshot->groups.items;
    return number < snapshot->groups.used / sizeof *groups ? &groups[number] : &empty;
}

const rk__snapshot_row *rk__snapshot_row_of(const rk__snapshot *snapshot, uint64_t pid) {
    uint64_t number = pid ? rk__table_value(&snapshot->row_numbers, pid) : 0;
    return number ? (const rk__snapshot_row *)snapshot->rows.items + number - 1 : NULL;
}

#define NAME_OF(constant, name) name,

static const char *name_in(const char *const *names, size_t count, unsigned number) {
    return number < count ? names[number] : "unknown";
}

const char *rk__activity_name(unsigned activity) {
    static const char *const names[] = {RK_ACTIVITIES(NAME_OF)};
    return name_in(names, RK_COUNT_OF(names), activity);
}

const char *rk__cause_name(unsigned cause) {
    static const char *const names[] = {RK_BLOCK_CAUSES(NAME_OF)};
    return name_in(names, RK_COUNT_OF(names), cause);
}

const char *rk__priority_name(unsigned priority) {
    static const char *const names[] = {
        [RK_PRIORITY_NORMAL] = "normal", [RK_PRIORITY_HIGH] = "high", [RK_PRIORITY_LOW] = "low"};
    return name_in(names, RK_COUNT_OF(names), priority);
}

const char *rk__detail_kind_name(unsigned kind) {
    static const char *const names[] = {RK_DETAIL_KINDS(NAME_OF)};
    return name_in(names, RK_COUNT_OF(names), kind);
}

const char *rk__row_flag_name(uint32_t flag) {
    static const struct {
        uint32_t flag;
        const char *word;
    } words[] = {{RK_ROW_NAMED, "registered"},        {RK_ROW_SUPERVISOR, "supervisor"},
                 {RK_ROW_TRAPS_EXITS, "traps_exits"}, {RK_ROW_COMPACT, "compact"},
                 {RK_ROW_BOUNDED, "bounded"},         {RK_ROW_OWN_THREAD, "own_thread"},
                 {RK_ROW_ATTACHED, "attached"},       {RK_ROW_ANNOUNCED, "blocking"},
                 {RK_ROW_ASLEEP, "in_system_call"},   {RK_ROW_KILLED, "killed"}};
    for (size_t i = 0; i < RK_COUNT_OF(words); i++)
        if (flag == words[i].flag)
            return words[i].word;
    return NULL;
}
