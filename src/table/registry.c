/* registry.c: the life of a table: its name, its owner and heir, and its end.
 *
 * One mutex guards the list of tables, their names and their owners. No operation on entries takes
 * it. Each ownership is attached to its process, and is freed by whoever detaches it: a hand-over,
 * a drop, or the end of the process. So no table outlives a runtime.
 */
#include "process/host.h"
#include "table/table.h"

#include "process/mailbox/send.h"
#include "process/signal/signal.h"
#include "sched/seeded.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/options.h"
#include "term/core/status.h"

enum {
    MOST_TALLIES = 16
};

typedef struct rk__ownership {
    rk__attachment attachment;
    rk_term owner;
    rk__shared_table *table; /* null once it has another owner, or has been dropped */
} ownership;

typedef _Atomic(rk__shared_table *) named_table;

static struct {
    /* From each atom to a table. It is mapped with the first name, and only the pages that are used
     * take memory. Sequentially consistent, as a section needs of what it reads. */
    _Atomic(named_table *) names;
    size_t names_size;
    unsigned tally_count;

    _Alignas(RK_CACHE_LINE) RK_MUTEX(RK_RANK_TABLES) mutex;
    rk__list tables;
} registry;

const rk_resource_type rk__shared_table_type = {.name = "table"};

void rk__tables_start(size_t atoms, unsigned schedulers) {
    registry.names_size = atoms * sizeof(named_table);
    registry.tally_count = 1U << rk__log2_ceil(rk__min(schedulers, MOST_TALLIES));
}

void rk__tables_stop(void) {
    RK_ASSERT(!registry.tables.first);
    rk__shared_table_reaper_stop();
    named_table *names = atomic_exchange(&registry.names, NULL);
    if (names)
        rk__os_unmap((void *)names, registry.names_size);
}

/* Finding */

bool rk_is_table(rk_term term) {
    return rk_resource_is(term, &rk__shared_table_type);
}

rk__shared_table *rk__shared_table_named(const char *function, rk_term term) {
    if (!rk__is_atom(term))
        rk__bad_argument(function, "a table", term);
    if (RK_UNLIKELY(rk__is_seeded) && rk__is_none(term = rk__key_if_any(rk__running_life(), term)))
        return NULL;
    named_table *names = atomic_load(&registry.names);
    return names ? atomic_load(&names[rk__payload(term)]) : NULL;
}

void rk__refuse_table(const char *function, rk_term term) {
    rk__bad_argument(
        function, rk__is_atom(term) ? "the name of a table" : "a table that has not been dropped",
        term);
}

/* Takes over one reference to the table. */
static rk_term term_of(rk_proc *self, rk__shared_table *table) {
    void *box =
        rk__try_alloc_handle(self, RK_BOX_RESOURCE, sizeof(rk__handle_box) / sizeof(rk__word),
                             &RK_CONTAINER_OF(table, rk__resource, object)->shared);
    if (!box)
        rk__fail_allocation(self);
    return rk__boxed_at(box);
}

rk_term rk__access_end_with_table(rk_proc *self, const rk__access *access) {
    if (access->index)
        rk_resource_retain(access->table);
    rk__access_end(self, access);
    return access->index ? term_of(self, access->table) : RK_NONE;
}

rk_term rk_table_whereis(rk_proc *self, rk_term name) {
    RK_CHECK_ARGUMENT(rk__is_atom(name), "an atom", name);
    rk__access access = rk__access_try(__func__, name);
    return rk__access_end_with_table(self, &access);
}

/* Locks the registry, and returns the table that `term` stands for. If there is none that has not
 * been dropped, it returns null, and leaves the registry unlocked. */
static rk__shared_table *lock_table(const char *function, rk_term term) {
    if (!rk_is_table(term) && !rk__is_atom(term))
        rk__bad_argument(function, "a table", term);
    rk__mutex_lock(&registry.mutex);
    rk__shared_table *table = rk__is_atom(term) ? rk__shared_table_named(function, term)
                                                : (void *)rk__resource_of(term)->object;
    if (table && atomic_load(&table->index))
        return table;
    rk__mutex_unlock(&registry.mutex);
    return NULL;
}

/* Owning and dropping */

static void owner_ended(rk_proc *self, rk__attachment *attachment, rk_term reason);

/* The registry is locked. */
static void disown(rk__shared_table *table) {
    ownership *former = table->ownership;
    table->ownership = NULL;
    if (!former)
        return;
    former->table = NULL;
    /* An owner that is ending has taken the attachment, and frees it. */
    if (rk__detach_from(former->owner, &former->attachment))
        rk__pool_free(former, sizeof *former);
}

/* The registry is locked. Fails, with no change, with RK_NOPROC or RK_NO_MEMORY. */
static rk_status set_owner(rk__shared_table *table, rk_term pid) {
    ownership *made = rk__pool_alloc(sizeof *made);
    if (!made)
        return RK_NO_MEMORY;
    *made = (ownership){{.end = owner_ended}, pid, table};
    rk_status status = rk__attach_to(pid, &made->attachment);
    if (status != RK_OK) {
        rk__pool_free(made, sizeof *made);
        return status;
    }
    disown(table);
    table->ownership = made;
    return RK_OK;
}

/* The place of a table's name, or null if memory has run out. The registry is locked. */
static named_table *place_of(const rk__shared_table *table) {
    if (!atomic_load(&registry.names))
        atomic_store(&registry.names, rk__os_map(registry.names_size, 0));
    named_table *names = atomic_load(&registry.names);
    rk_term key = rk__key_of(table->life, table->name);
    return names && !rk__is_none(key) ? &names[rk__payload(key)] : NULL;
}

/* The registry is locked, and this unlocks it. */
static void drop_and_unlock(rk_proc *self, rk__shared_table *table) {
    disown(table);
    rk__list_remove(&registry.tables, &table->node);
    if (!rk__is_none(table->name))
        atomic_store(place_of(table), NULL);
    rk__index *index = atomic_exchange(&table->index, NULL);
    rk__mutex_unlock(&registry.mutex);

    rk__totals totals = rk__index_totals(index);
    RK_EMIT(process_table_drop, rk__pid_of(self).bits, rk__shared_table_serial(table), totals.size,
            totals.memory);
    rk__chore_hurry(&table->sweeper);
    rk__index_retire(self, index, table);
}

/* The heir may be waiting for nothing but this news, so without memory it waits for some. */
static void tell_heir(rk_term former, rk_term heir, rk__shared_table *table) {
    rk__handle_box box = {rk__header(RK_BOX_RESOURCE, 1, 0),
                          &RK_CONTAINER_OF(table, rk__resource, object)->shared};
    rk_term news = RK_LOCAL_TUPLE(3, RK_ATOM(inherited), rk__boxed_at(&box), former);
    for (unsigned rounds = 0; rk__signal_deliver(&(rk__signal){RK_SIGNAL_MESSAGE, former, heir,
                                                               .payload = news}) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
}

/* Passes an ownership that its process has detached to the heir, and returns the heir's pid, or
 * RK_NONE. The registry is locked. A lack of memory must not lose the table, so it is waited out.
 */
static rk_term bequeath(ownership *own) {
    rk_term heir = own->table->heir;
    if (rk__is_atom(heir))
        heir = rk__resolve(heir);
    rk_status status = RK_NOPROC;
    for (unsigned rounds = 0;
         !rk__is_none(heir) && (status = rk__attach_to(heir, &own->attachment)) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
    return status == RK_OK ? (own->owner = heir) : RK_NONE;
}

static void owner_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)reason;
    ownership *own = RK_CONTAINER_OF(attachment, ownership, attachment);
    rk__mutex_lock(&registry.mutex);
    rk__shared_table *table = own->table;
    rk_term heir = table ? bequeath(own) : RK_NONE;
    if (!rk__is_none(heir)) {
        rk_resource_retain(table);
        rk__mutex_unlock(&registry.mutex);
        RK_EMIT(process_table_owner, heir.bits, rk__shared_table_serial(table));
        tell_heir(rk__pid_of(self), heir, table);
        rk_resource_release(table);
        return;
    }
    if (table)
        drop_and_unlock(self, table);
    else
        rk__mutex_unlock(&registry.mutex);
    rk__pool_free(own, sizeof *own);
}

void rk_table_drop(rk_proc *self, rk_term table) {
    rk__shared_table *record = lock_table(__func__, table);
    if (record)
        drop_and_unlock(self, record);
}

rk_status rk_table_hand_over(rk_proc *self, rk_term table, rk_term pid) {
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    rk__shared_table *record = lock_table(__func__, table);
    if (!record)
        rk__refuse_table(__func__, table);
    uint64_t serial = rk__shared_table_serial(record);
    rk_status status = set_owner(record, pid);
    rk__mutex_unlock(&registry.mutex);
    if (status != RK_OK)
        return rk__refuse(self, status);
    RK_EMIT(process_table_owner, pid.bits, serial);
    return RK_OK;
}

void rk_table_clear(rk_proc *self, rk_term table) {
    rk__yield_point(self, RK_COST_SPAWN);
    rk__shared_table *record = lock_table(__func__, table);
    if (!record)
        rk__refuse_table(__func__, table);
    uint64_t serial = rk__shared_table_serial(record);
    rk__index *empty = rk__index_new(record->is_ordered, registry.tally_count);
    rk__index *old = empty ? atomic_exchange(&record->index, empty) : NULL;
    rk__mutex_unlock(&registry.mutex);
    if (!old)
        rk__fail_bare("no_memory", "rk_table_clear: the system has no memory left for it");
    RK_EMIT(process_table_size, rk__pid_of(self).bits, serial, 0, 0);
    rk__index_retire(self, old, NULL);
    rk__shared_table_reaper_keep_up(self);
}

/* Making */

static void check_options(const rk_table_options *options) {
    RK_CHECK_RESERVED(rk_table_options, options);
    if (!rk__is_none(options->name) && !rk__is_atom(options->name))
        rk__bad_argument("rk_table_options", "an atom as `name`", options->name);
    if (!rk__is_none(options->heir) && !rk__is_atom(options->heir) &&
        !rk__is_local_pid(options->heir))
        rk__bad_argument("rk_table_options", "a local pid or a name as `heir`", options->heir);
}

/* A seed fixes the secret too, and so the order of walks. An attached thread is outside the seeded
 * schedule, and may not draw from it. */
static uint64_t secret_word(rk_proc *self) {
    return rk__is_seeded && !rk__task_of(self)->has_thread ? rk__draw(UINT64_MAX) : rk__os_seed();
}

/* Gives a new table its index, owner and name, or else none of them. The registry is locked. */
static rk_status enrol(rk_proc *self, rk__shared_table *table, rk__index *index) {
    named_table *place = NULL;
    if (!rk__is_none(table->name) && !(place = place_of(table)))
        return RK_NO_MEMORY;
    if (place && atomic_load(place))
        return RK_EXISTS;
    rk_status status = set_owner(table, rk__pid_of(self));
    if (status != RK_OK)
        return status;
    rk_resource_retain(table);
    rk__list_append(&registry.tables, &table->node);
    atomic_store(&table->index, index);
    if (place)
        atomic_store(place, table);
    return RK_OK;
}

static rk_status make_table(rk_proc *self, const rk_table_options *options, rk_term *term) {
    static const rk_table_options plain;
    if (!options)
        options = &plain;
    check_options(options);
    rk__shared_table_reaper_keep_up(self);
    rk__shared_table *table = rk__resource_make(&rk__shared_table_type, sizeof *table, 0);
    if (!table)
        return RK_NO_MEMORY;
    *table = (rk__shared_table){.max_memory = options->max_memory,
                                .is_ordered = options->ordered,
                                .name = options->name,
                                .life = rk__life_of(self),
                                .heir = options->heir,
                                .sweeper = {.due = RK_NEVER,
                                            .label = "table_sweeper",
                                            .work = rk__shared_table_sweep,
                                            .resource = table}};
    for (size_t i = 0; i < RK_COUNT_OF(table->secret.words); i++)
        table->secret.words[i] = secret_word(self);
    rk_term made = term_of(self, table);
    rk__index *index = rk__index_new(table->is_ordered, registry.tally_count);
    if (!index)
        return RK_NO_MEMORY;
    rk__mutex_lock(&registry.mutex);
    rk_status status = enrol(self, table, index);
    rk__mutex_unlock(&registry.mutex);
    if (status != RK_OK) {
        rk__index_free(index);
        return status;
    }
    RK_EMIT(process_table_new, rk__pid_of(self).bits, rk__shared_table_serial(table),
            rk__intern(rk__is_none(table->name) ? NULL : rk_atom_name(table->name)));
    *term = made;
    return RK_OK;
}

rk_term rk_table_new(rk_proc *self, const rk_table_options *options) {
    rk_term table;
    rk_status status = make_table(self, options, &table);
    if (status == RK_EXISTS && options)
        rk__fail_with("exists", options->name, "rk_table_new: a table already has the name");
    if (status != RK_OK)
        rk__fail_bare("no_memory", "rk_table_new: the system has no memory left for it");
    return table;
}

rk_status rk_table_try_new(rk_proc *self, const rk_table_options *options, rk_term *table) {
    rk__check_pointer(__func__, table, "a place for the table");
    rk_status status = make_table(self, options, table);
    return status == RK_OK ? RK_OK : rk__refuse(self, status);
}

/* Describing */

rk__totals rk__index_totals(const rk__index *index) {
    int64_t size = 0, memory = 0;
    for (unsigned i = 0; i < index->tally_count; i++) {
        size += atomic_load_explicit(&index->tallies[i].size, memory_order_relaxed);
        memory += atomic_load_explicit(&index->tallies[i].memory, memory_order_relaxed);
    }
    return (rk__totals){size > 0 ? (size_t)size : 0, memory > 0 ? (size_t)memory : 0};
}

/* The mutex is held. */
static rk_table_stats stats_of(const rk__shared_table *record) {
    rk__totals totals = rk__index_totals(atomic_load(&record->index));
    return (rk_table_stats){.name = record->name,
                            .owner = record->ownership->owner,
                            .heir = record->heir,
                            .size = totals.size,
                            .memory = totals.memory,
                            .max_memory = record->max_memory,
                            .ordered = record->is_ordered};
}

void rk__tables_visit(void (*visit)(uint64_t serial, const rk_table_stats *stats, void *context),
                      void *context) {
    rk__mutex_lock(&registry.mutex);
    for (rk__node *node = registry.tables.first; node; node = node->next) {
        rk__shared_table *record = RK_CONTAINER_OF(node, rk__shared_table, node);
        rk_table_stats stats = stats_of(record);
        visit(rk__shared_table_serial(record), &stats, context);
    }
    rk__mutex_unlock(&registry.mutex);
}

rk_status rk_table_info(rk_proc *self, rk_term table, rk_table_stats *stats) {
    rk__check_pointer(__func__, stats, "a place for the figures");
    const rk__shared_table *record = lock_table(__func__, table);
    if (!record)
        return rk__refuse(self, RK_NOT_FOUND);
    *stats = stats_of(record);
    rk__mutex_unlock(&registry.mutex);
    return RK_OK;
}

static void release_tables(rk_proc *self, void *references) {
    (void)self;
    for (void **table; (table = rk__vector_pop(references, sizeof *table));)
        rk_resource_release(*table);
    rk__vector_free(references);
}

rk_term rk_tables(rk_proc *self) {
    rk__vector references = {0};
    RK_DEFER(self, release_tables, &references);
    rk__mutex_lock(&registry.mutex);
    rk__node *node = registry.tables.first;
    for (; node; node = node->next) {
        rk__shared_table *table = RK_CONTAINER_OF(node, rk__shared_table, node);
        if (table->life != rk__life_of(self))
            continue;
        void **place = rk__vector_push(&references, sizeof *place);
        if (!place)
            break;
        rk_resource_retain(*place = table);
    }
    rk__mutex_unlock(&registry.mutex);
    if (node)
        rk__fail_bare("no_memory", "rk_tables: the system has no memory left for it");
    rk_term tables = RK_NIL;
    for (void **table; (table = rk__vector_pop(&references, sizeof *table));)
        tables = rk_cons(self, term_of(self, *table), tables);
    return tables;
}
