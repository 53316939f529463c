/* group.c: groups, in tables that are split by the hash of their keys.
 *
 * A shard's mutex guards its groups and their members. Its holder may lock a process, but does not
 * copy, compare or free a key, since that may take long or run destructors. Each membership is
 * attached to its process, and is freed by whoever detaches it: a leave, or the end of the process.
 * So nothing outlives a runtime.
 */
#include "rookery/group.h"
#include "process/host.h"

#include "platform/lock.h"
#include "process/lifecycle/cleanup.h"
#include "process/mailbox/send.h"
#include "process/wait.h"
#include "term/core/check.h"
#include "term/core/data.h"

enum {
    SHARDS = 64
};

typedef struct {
    _Alignas(RK_CACHE_LINE) RK_MUTEX(RK_RANK_GROUP) mutex;
    rk__table groups; /* from a hash to the chain of those that have it */
} shard;

typedef struct process_group {
    struct process_group *next;
    uint64_t hash; /* never zero */
    rk__message *key;
    rk__table members; /* from each pid to its membership */
    size_t pins;       /* processes that are comparing the key, and keep the group in its chain */
} process_group;

typedef struct {
    rk__attachment attachment;
    process_group *group;
} membership;

static shard shards[SHARDS];

static uint64_t hash_of(const char *function, rk_term key) {
    if (rk__is_none(key))
        rk__bad_argument(function, "a term to name the group", key);
    /* Equal keys on two simulated hosts differ in their hashes, and so name two groups. */
    return (rk_hash(key) ^ rk__running_life()) | (uint64_t)1 << 63;
}

static shard *shard_of(uint64_t hash) {
    return &shards[hash % SHARDS];
}

static bool is_unused(const process_group *group) {
    return group->members.count == 0 && group->pins == 0;
}

/* Unlocks a shard, and frees `group`, which may be null, if it is unused. */
static void unlock_group(uint64_t hash, process_group *group) {
    bool empty = group && is_unused(group);
    rk__table *groups = &shard_of(hash)->groups;
    if (empty)
        rk__table_unchain(groups, hash, group);
    if (groups->count == 0)
        rk__table_clear(groups);
    rk__mutex_unlock(&shard_of(hash)->mutex);
    if (!empty)
        return;
    rk__message_free(group->key);
    rk__table_clear(&group->members);
    rk__pool_free(group, sizeof *group);
}

static void unpin(rk_proc *self, void *pinned) {
    (void)self;
    process_group *group = pinned;
    rk__mutex_lock(&shard_of(group->hash)->mutex);
    group->pins--;
    unlock_group(group->hash, group);
}

/* The group's shard is locked, but not during the comparison. */
static bool has_key(rk_proc *self, process_group *group, rk_term key) {
    if (rk__same(group->key->term, key))
        return true;
    group->pins++;
    rk__mutex_unlock(&shard_of(group->hash)->mutex);
    rk__assert_may_block("a comparison of groups' keys");
    rk_cleanup_push(self, unpin, group); /* comparing deep keys can run out of memory */
    bool equal = rk_equal(group->key->term, key);
    rk_cleanup_pop(self, false);
    rk__mutex_lock(&shard_of(group->hash)->mutex);
    group->pins--;
    return equal;
}

/* Locks the key's shard, and finds its group or returns null. */
static process_group *lock_group(rk_proc *self, uint64_t hash, rk_term key) {
    shard *home = shard_of(hash);
    for (;;) {
        rk__mutex_lock(&home->mutex);
        process_group *group = (process_group *)rk__table_value(&home->groups, hash);
        for (; group; group = group->next) {
            if (has_key(self, group, key))
                return group;
            if (is_unused(group))
                break;
        }
        if (!group)
            return NULL;
        unlock_group(hash, group); /* its last member left during the comparison */
    }
}

/* Takes over `*key`, unless memory has run out, for which it returns null. The group goes to the
 * end of its chain, so that a search that is under way will come to it. */
static process_group *add_group(uint64_t hash, rk__message **key) {
    process_group *group = rk__pool_alloc(sizeof *group);
    rk__entry *chain = group ? rk__table_insert(&shard_of(hash)->groups, hash) : NULL;
    if (!chain) {
        if (group)
            rk__pool_free(group, sizeof *group);
        return NULL;
    }
    *group = (process_group){.hash = hash, .key = *key};
    *key = NULL;
    process_group *first = (process_group *)chain->value, **link = &first;
    while (*link)
        link = &(*link)->next;
    *link = group;
    chain->value = (uintptr_t)first;
    return group;
}

static void remove_member(process_group *group, rk__entry *member) {
    if (member->value)
        rk__pool_free((void *)member->value, sizeof(membership));
    rk__table_remove(&group->members, member);
}

static void member_ends(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)reason;
    process_group *group = RK_CONTAINER_OF(attachment, membership, attachment)->group;
    rk__mutex_lock(&shard_of(group->hash)->mutex);
    remove_member(group, rk__table_find(&group->members, rk__pid_of(self).bits));
    unlock_group(group->hash, group);
}

static rk_status add_member(process_group *group, rk_term pid) {
    rk__entry *member = rk__table_insert(&group->members, pid.bits);
    if (!member || member->value)
        return member ? RK_EXISTS : RK_NO_MEMORY;
    membership *made = rk__pool_alloc(sizeof *made);
    rk_status status = RK_NO_MEMORY;
    if (made) {
        *made = (membership){{.end = member_ends}, group};
        member->value = (uintptr_t)made;
        status = rk__attach_to(pid, &made->attachment);
    }
    if (status != RK_OK)
        remove_member(group, member);
    return status;
}

static void free_key(rk_proc *self, void *key) {
    (void)self;
    rk__message_free(*(rk__message **)key);
}

bool rk_group_join(rk_proc *self, rk_term group, rk_term pid) {
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    uint64_t hash = hash_of(__func__, group);
    process_group *found = lock_group(self, hash, group);
    rk__message *key = NULL;
    if (!found) { /* a key may be of any size, so it is copied with the shard unlocked */
        unlock_group(hash, NULL);
        rk_cleanup_push(self, free_key, &key);
        if (!(key = rk__message_pack(group)))
            rk__fail_allocation(self);
        found = lock_group(self, hash, group);
        rk_cleanup_pop(self, false);
    }
    if (!found)
        found = add_group(hash, &key);
    rk_status status = found ? add_member(found, pid) : RK_NO_MEMORY;
    unlock_group(hash, found);
    free_key(self, &key);
    if (status == RK_NO_MEMORY)
        rk__fail_allocation(self);
    return status == RK_OK;
}

bool rk_group_leave(rk_proc *self, rk_term group, rk_term pid) {
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    uint64_t hash = hash_of(__func__, group);
    process_group *found = lock_group(self, hash, group);
    rk__entry *member = found ? rk__table_find(&found->members, pid.bits) : NULL;
    bool left = member && rk__detach_from(pid, &((membership *)member->value)->attachment);
    if (left)
        remove_member(found, member);
    unlock_group(hash, found);
    return left;
}

/* The members as the bytes of a binary, which needs no freeing if `self` is killed. Nothing is
 * allocated under the lock, so a group that has outgrown the room takes another try. */
static rk_term snapshot(rk_proc *self, const char *function, rk_term key, const rk_term **pids,
                        size_t *count) {
    uint64_t hash = hash_of(function, key);
    for (size_t room = RK_INLINE_BINARY_MAX / sizeof(rk_term);; room = *count + *count / 8) {
        uint8_t *bytes;
        rk_term binary = rk__binary_new(self, room * sizeof(rk_term), &bytes);
        rk_term *next = (rk_term *)(void *)bytes;
        *pids = next;
        process_group *group = lock_group(self, hash, key);
        *count = group ? group->members.count : 0;
        if (group && *count <= room)
            for (rk__entry *member = NULL; (member = rk__table_next(&group->members, member));)
                *next++ = rk__term(member->key);
        unlock_group(hash, group);
        if (*count <= room)
            return binary;
    }
}

rk_term rk_group_members(rk_proc *self, rk_term group) {
    const rk_term *pids;
    size_t count;
    rk_term holder = snapshot(self, __func__, group, &pids, &count);
    rk_term members = rk_list(self, count, pids);
    RK_KEEP_ALIVE(holder);
    return members;
}

size_t rk_group_publish(rk_proc *self, rk_term group, rk_term msg) {
    RK_CHECK_TERM(msg);
    rk__yield_point(self, RK_COST_SIGNAL);
    const rk_term *pids;
    size_t count, taken = 0;
    rk_term holder = snapshot(self, __func__, group, &pids, &count);
    for (size_t i = 0; i < count; i++) {
        rk__yield_point(self, RK_COST_SEND);
        taken += rk__send_local(self, pids[i], msg, 0) == RK_OK;
    }
    RK_KEEP_ALIVE(holder);
    return taken;
}
