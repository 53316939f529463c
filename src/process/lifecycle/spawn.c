/* spawn.c: a record is filled in while its state word is still zero, so no other thread uses it.
 * Everything that can fail is done before the word is published, or under the word's lock. */
#include "process/lifecycle/spawn.h"

#include "process/host.h"
#include "process/label.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/exit.h"
#include "process/mailbox/bookmarks.h"
#include "process/mailbox/bound.h"
#include "process/mailbox/lanes.h"
#include "process/names.h"
#include "process/signal/link_set.h"
#include "process/wait.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/options.h"
#include "term/core/status.h"

#include <string.h>

static rk_term open_argument(rk_proc *self, rk_term packed) {
    self->packed_arg = false;
    rk__message *message = (rk__message *)packed.bits;
    if (message->is_large)
        rk__heap_size_for_argument(self, rk__message_bytes(message));
    return rk__message_open(self, message);
}

rk__departure rk__run_task(rk__task *task) {
    rk_proc *self = rk__proc_of(task);
    if (self->parked && !self->mutator.unread)
        rk__park_again_if_early(self);
    self->parked = false;
    if (RK_UNLIKELY(rk__peek(self) & RK_KILLED))
        rk__heed_kill(self);
    rk_term arg = self->mutator.resume_arg;
    self->mutator.resume_arg = RK_NONE;
    if (self->packed_arg)
        arg = open_argument(self, arg);
    self->entry(self, arg);
    return self->parked ? rk__park_until(self, RK_NEVER) : rk__exit_normally(self);
}

static RK_ALWAYS_INLINE rk_status new_record(rk_proc **made) {
    uint64_t number;
    rk_status status = rk__slots_take(&rk__processes.table, &number);
    if (RK_UNLIKELY(status != RK_OK))
        return status;
    rk_term pid = rk__immediate(RK_IMM_PID, number);
    rk_proc *proc = *made = rk__record_of(pid);
    RK_REQUIRE(proc);
    /* The cache line that senders may be reading was left clear. The other lines are cleared one at
     * a time, since for more GCC picks a string instruction that is slow to start. */
    memset(&proc->mutator, 0, sizeof proc->mutator / 2);
    memset((char *)&proc->mutator + sizeof proc->mutator / 2, 0, sizeof proc->mutator / 2);
    memset(&proc->inner, 0, sizeof *proc - offsetof(rk_proc, inner));
    rk__task_of(proc)->id = pid.bits;
    return RK_OK;
}

static RK_COLD void discard(rk_proc *proc) {
    rk__task_discard(rk__task_of(proc));
    rk__record_clear(proc);
    rk__slots_give(&rk__processes.table, rk__payload(rk__pid_of(proc)));
}

static bool is_bounded(const rk_mailbox_options *mailbox) {
    return mailbox->max_count > 0 || mailbox->max_bytes > 0;
}

static RK_ALWAYS_INLINE rk_lanes lanes_for(const rk_mailbox_options *mailbox) {
    if (mailbox && is_bounded(mailbox))
        return RK_LANES_OFF;
    return mailbox && mailbox->lanes ? mailbox->lanes : rk__processes.lanes;
}

static RK_ALWAYS_INLINE uint64_t first_state(const rk_proc *proc,
                                             const rk_mailbox_options *mailbox) {
    rk_queue_mode mode = mailbox && mailbox->mode ? mailbox->mode : rk__processes.queue_mode;
    uint64_t state = rk__payload(rk__pid_of(proc)) << RK_STATE_SHIFT;
    state |= mode == RK_QUEUE_OFF_HEAP ? RK_OFF_HEAP : 0;
    state |= lanes_for(mailbox) == RK_LANES_ADAPTIVE ? RK_ADAPTS : 0;
    state |= mailbox && is_bounded(mailbox) ? RK_BOUNDED : 0;
    /* Relaxed: the thread that stops the runtime looks through the table until it is empty. */
    return state |
           (atomic_load_explicit(&rk__processes.closing, memory_order_relaxed) ? RK_KILLED : 0);
}

bool rk__mailbox_options_are_known(const rk_mailbox_options *mailbox) {
    return (unsigned)mailbox->mode <= RK_QUEUE_OFF_HEAP &&
           (unsigned)mailbox->lanes <= RK_LANES_ON &&
           (unsigned)mailbox->overflow <= RK_OVERFLOW_KILL;
}

void rk__check_spawn_options(const rk_spawn_options *options) {
    RK_CHECK_RESERVED(rk_spawn_options, options);
    RK_CHECK_RESERVED(rk_heap_options, &options->heap);
    RK_CHECK_RESERVED(rk_mailbox_options, &options->mailbox);
    if (!rk__is_none(options->name) &&
        (!rk__is_atom(options->name) || rk__same(options->name, RK_ATOM(undefined))))
        rk__bad_argument("rk_spawn_options", "an atom other than undefined as `name`",
                         options->name);
    if (!rk__mailbox_options_are_known(&options->mailbox))
        rk__fail("badarg", "rk_spawn_options: `mailbox` has an unknown mode, lanes or overflow");
    if (!rk__is_priority(options->priority))
        rk__fail("badarg", "rk_spawn_options: `priority` is unknown");
    if (options->compact && (options->own_stack || options->stack_size || options->own_thread))
        rk__fail("badarg", "rk_spawn_options: a `compact` process shares a stack, and so cannot "
                           "have `own_stack`, `stack_size` or `own_thread`");
}

static rk_status equip(rk_proc *proc, const rk_spawn_options *options) {
    const rk_heap_options *heap = &options->heap;
    rk__task_of(proc)->priority = options->priority & 3U;
    if (options->compact)
        rk__task_of(proc)->sharing = RK_ALWAYS_SHARES;
    if ((options->label && !rk__label_set(proc, options->label)) ||
        (is_bounded(&options->mailbox) && !rk__bound_create(proc, &options->mailbox)) ||
        ((heap->min_size || heap->max_size || heap->minors_per_major) &&
         !rk__heap_configure(proc, heap)) ||
        ((options->own_stack || options->stack_size) &&
         !rk__task_own_stack(rk__task_of(proc), options->stack_size)))
        return RK_NO_MEMORY;
    return options->own_thread && !rk__task_own_thread(rk__task_of(proc)) ? RK_LIMIT : RK_OK;
}

/* Makes or unmakes the parent's side of a link and a monitor. */
static bool link_parent(rk_proc *self, rk_term child, bool link, rk_term ref, bool make) {
    if (!link && rk__is_none(ref))
        return true;
    uint64_t state = rk__lock_self(self);
    bool made = make && (!link || rk__link_add(self, child)) &&
                (rk__is_none(ref) || rk__link_set_add(self, RK_LINK_KIND_MONITOR, ref, child.bits));
    if (!made) {
        rk__link_remove(self, child);
        rk__link_set_take(self, RK_LINK_KIND_MONITOR, ref);
    }
    rk__unlock(self, state);
    return made;
}

static RK_NOINLINE rk_status publish_with(rk_proc *self, rk_proc *proc, rk_term ref,
                                          const rk_spawn_options *options) {
    rk_term parent = rk__pid_of(self), pid = rk__pid_of(proc);
    rk_status status = equip(proc, options);
    if (status != RK_OK)
        return status;
    if (RK_UNLIKELY(rk__is_seeded) && !rk__has_crashed(self) &&
        !rk__join_life(proc, rk__life_of(self)))
        return RK_NO_MEMORY;
    proc->link = options->link ? parent : RK_NONE;
    if ((options->monitor && !rk__link_set_add(proc, RK_LINK_KIND_WATCHER, ref, parent.bits)) ||
        !link_parent(self, pid, options->link, ref, true))
        return RK_NO_MEMORY;

    uint64_t state = first_state(proc, &options->mailbox);
    rk__publish(proc, state | RK_LOCKED); /* whoever finds its name waits for it to be whole */
    if (!rk__is_none(options->name) && (status = rk__name_locked(proc, options->name)) != RK_OK) {
        rk__unlock(proc, 0);
        link_parent(self, pid, options->link, ref, false);
        return status;
    }
    rk__unlock(proc,
               lanes_for(&options->mailbox) == RK_LANES_ON ? rk__lanes_open(proc, state) : state);
    if (options->monitor)
        *options->monitor = ref;
    return RK_OK;
}

static RK_ALWAYS_INLINE rk_status create(rk_proc *self, rk_proc_fn *fn, rk_proc_fn *origin,
                                         rk_term arg, const rk_spawn_options *options,
                                         rk_proc **made) {
    static const rk_spawn_options no_options;
    if (RK_UNLIKELY(!fn))
        rk__fail("badarg", "rk_spawn: expected a function, got a null pointer");
    if (options)
        rk__check_spawn_options(options);
    else if (RK_UNLIKELY(rk__processes.no_plain_spawns))
        options = &no_options;
    rk__yield_point(self, RK_COST_SPAWN);
    rk_term ref = options && options->monitor ? rk__new_ref(self) : RK_NONE;

    rk_proc *proc;
    rk_status status = new_record(&proc);
    if (RK_UNLIKELY(status != RK_OK))
        return status;
    proc->entry = fn;
    proc->origin = origin;
    if (!rk__is_none(arg) && rk__is_movable(arg.bits) && !rk__heap_seed(proc, &arg)) {
        arg.bits = (uintptr_t)rk__message_pack(arg);
        proc->packed_arg = arg.bits != 0;
        status = proc->packed_arg ? RK_OK : RK_NO_MEMORY;
    }
    proc->mutator.resume_arg = arg;
    if (RK_LIKELY(status == RK_OK && !options))
        rk__publish(proc, first_state(proc, NULL));
    else if (status == RK_OK)
        status = publish_with(self, proc, ref, options);
    if (RK_UNLIKELY(status != RK_OK)) {
        discard(proc);
        return status;
    }
    if (RK_KINDS_ON(RK_KINDS_WITH_NAMES))
        rk__note_spawn(rk__pid_of(proc), rk__pid_of(self), options && options->link);
    *made = proc;
    return RK_OK;
}

rk_status rk__create(rk_proc *self, rk_proc_fn *fn, rk_proc_fn *origin, rk_term arg,
                     const rk_spawn_options *options, rk_proc **made) {
    return create(self, fn, origin, arg, options, made);
}

static RK_ALWAYS_INLINE rk_status spawn(rk_proc *self, rk_proc_fn *fn, rk_proc_fn *origin,
                                        rk_term arg, const rk_spawn_options *options,
                                        rk_term *pid) {
    rk_proc *proc;
    rk_status status = create(self, fn, origin, arg, options, &proc);
    if (RK_LIKELY(status == RK_OK)) {
        *pid = rk__pid_of(proc);
        rk__task_start(rk__task_of(proc), rk__task_of(self));
    }
    return status;
}

rk_status rk__spawn(rk_proc *self, rk_proc_fn *fn, rk_proc_fn *origin, rk_term arg,
                    const rk_spawn_options *options, rk_term *pid) {
    return spawn(self, fn, origin, arg, options, pid);
}

static RK_NORETURN RK_COLD void cannot_spawn(rk_proc *self, rk_status status,
                                             const rk_spawn_options *options) {
    if (status == RK_EXISTS && options)
        rk__fail_with("exists", options->name, "rk_spawn: the name is already registered");
    if (status == RK_LIMIT)
        rk__fail("system_limit", "rk_spawn: %s",
                 options && options->own_thread ? "no more processes or threads can be started"
                                                : "there are already max_processes processes");
    rk__fail_allocation(self);
}

rk_term rk_spawn(rk_proc *self, rk_proc_fn *fn, rk_term arg) {
    rk_term pid;
    rk_status status = spawn(self, fn, fn, arg, NULL, &pid);
    if (RK_UNLIKELY(status != RK_OK))
        cannot_spawn(self, status, NULL);
    return pid;
}

rk_term rk_spawn_with(rk_proc *self, rk_proc_fn *fn, rk_term arg, const rk_spawn_options *options) {
    rk_term pid;
    rk_status status = rk__spawn(self, fn, fn, arg, options, &pid);
    if (status != RK_OK)
        cannot_spawn(self, status, options);
    return pid;
}

rk_term rk_spawn_link(rk_proc *self, rk_proc_fn *fn, rk_term arg) {
    static const rk_spawn_options linked = {.link = true};
    return rk_spawn_with(self, fn, arg, &linked);
}

rk_term rk_spawn_monitor(rk_proc *self, rk_proc_fn *fn, rk_term arg, rk_term *ref) {
    rk__check_pointer(__func__, ref, "a place for the reference");
    return rk_spawn_with(self, fn, arg, &(rk_spawn_options){.monitor = ref});
}

rk_status rk_try_spawn(rk_proc *self, rk_proc_fn *fn, rk_term arg, const rk_spawn_options *options,
                       rk_term *pid) {
    rk_term unwanted;
    rk_status status = rk__spawn(self, fn, fn, arg, options, pid ? pid : &unwanted);
    return status == RK_OK ? RK_OK : rk__refuse(self, status);
}

/* A process that will end as soon as it is woken. Null if none can be started. */
static rk_proc *create_killed(void) {
    rk_proc *proc;
    if (atomic_load(&rk__processes.closing) || new_record(&proc) != RK_OK)
        return NULL;
    rk__task_never_share(rk__task_of(proc));
    rk__publish(proc, first_state(proc, NULL) | RK_KILLED);
    if (RK_KINDS_ON(RK_KINDS_WITH_NAMES))
        rk__note_spawn(rk__pid_of(proc), RK_NONE, false);
    return proc;
}

rk_proc *rk__create_in_life(uint32_t life, rk_proc_fn *fn, rk_term arg) {
    rk_proc *proc;
    if (new_record(&proc) != RK_OK)
        return NULL;
    proc->entry = proc->origin = fn;
    rk__message *packed = rk__is_none(arg) ? NULL : rk__message_pack(arg);
    proc->mutator.resume_arg.bits = (uintptr_t)packed;
    proc->packed_arg = packed != NULL;
    if ((!packed && !rk__is_none(arg)) || !rk__join_life(proc, life)) {
        discard(proc);
        return NULL;
    }
    rk__task_never_share(rk__task_of(proc));
    rk__publish(proc, first_state(proc, NULL));
    if (RK_KINDS_ON(RK_KINDS_WITH_NAMES))
        rk__note_spawn(rk__pid_of(proc), RK_NONE, false);
    return proc;
}

bool rk__spawn_to_free(rk__message *message) {
    rk_proc *proc = create_killed();
    if (!proc)
        return false;
    proc->mutator.resume_arg.bits = (uintptr_t)message;
    proc->packed_arg = true;
    rk__task_wake(rk__task_of(proc));
    return true;
}

typedef struct {
    rk__attachment attachment;
    rk__shared *shared;
} destruction;

static void destroy_at_end(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)self, (void)reason;
    destruction *due = RK_CONTAINER_OF(attachment, destruction, attachment);
    due->shared->destroy(due->shared);
    rk__pool_free(due, sizeof *due);
}

bool rk__spawn_to_destroy(rk__shared *shared) {
    destruction *due = rk__pool_alloc(sizeof *due);
    if (!due)
        return false;
    *due = (destruction){{.end = destroy_at_end}, shared};
    rk_proc *proc = create_killed();
    bool attached = proc && rk__attach_to(rk__pid_of(proc), &due->attachment) == RK_OK;
    if (!attached)
        rk__pool_free(due, sizeof *due);
    if (proc)
        rk__task_wake(rk__task_of(proc));
    return attached;
}

rk_term rk__start_private(rk_proc *self, rk_proc *created) {
    rk_term pid = rk__pid_of(created);
    rk__task_never_share(rk__task_of(created));
    rk__task_start(rk__task_of(created), rk__task_of(self));
    return pid;
}

rk_status rk__try_spawn_private(rk_proc *self, rk_proc_fn *fn, rk_term arg,
                                const rk_spawn_options *options, rk_term *pid) {
    rk_proc *proc;
    rk_status status = rk__create(self, fn, fn, arg, options, &proc);
    if (status != RK_OK)
        return rk__refuse(self, status);
    rk_term started = rk__start_private(self, proc);
    if (pid)
        *pid = started;
    return RK_OK;
}

rk_term rk__spawn_private(rk_proc *self, rk_proc_fn *fn, rk_term arg,
                          const rk_spawn_options *options) {
    rk_proc *proc;
    rk_status status = rk__create(self, fn, fn, arg, options, &proc);
    if (status != RK_OK)
        cannot_spawn(self, status, options);
    return rk__start_private(self, proc);
}

rk_status rk__attach_thread(rk_proc **self) {
    rk__worker *guest = rk__thread_attach();
    if (!guest)
        return RK_NO_MEMORY;
    rk_status status = new_record(self);
    if (status != RK_OK) {
        rk__thread_detach(guest);
        return status;
    }
    rk_proc *proc = *self;
    proc->unwinds = true;
    rk__task_attach(rk__task_of(proc), guest);
    rk__publish(proc, first_state(proc, NULL));
    if (RK_KINDS_ON(RK_KINDS_WITH_NAMES))
        rk__note_spawn(rk__pid_of(proc), RK_NONE, false);
    return RK_OK;
}
