/* api.c: snapshots as terms. */
#include "behaviour/server.h"
#include "inspect/document.h"
#include "inspect/snapshot.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "rookery/binary.h"
#include "rookery/inspect.h"
#include "rookery/link.h"
#include "rookery/pattern.h"
#include "rookery/term.h"
#include "sched/glimpse.h"
#include "sched/seeded.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/options.h"
#include "term/core/status.h"
#include "term/identity/home.h"

enum {
    MOST_DETAILS = 32
};

/* It lies in the frames of `self`, which makes its terms roots. */
typedef struct {
    rk__document document;
    rk_proc *self;
    size_t depth;
    struct {
        const char *key;
        rk_term term; /* a map, or a list in reverse */
    } open[RK_DOCUMENT_DEPTH];
} term_builder;

static rk_term pid_term(rk_proc *self, rk__global_pid pid) {
    rk_term term = rk__term(pid.bits);
    if (pid.pe != rk__own_pe && rk__abroad((int32_t)pid.pe, rk__term(pid.bits), &term) != RK_OK)
        rk__fail_allocation(self);
    return term;
}

static rk_term frame_term(rk_proc *self, const rk__value *frame) {
    rk_term pairs[] = {rk_atom("function"), rk_text(self, frame->text), rk_atom("address"),
                       rk_int(self, frame->number)};
    return rk_map(self, RK_COUNT_OF(pairs) / 2, pairs);
}

static rk_term term_of(rk_proc *self, const rk__value *value) {
    switch (value->kind) {
    case RK_VALUE_NUMBER:
        return rk_int(self, value->number);
    case RK_VALUE_FLAG:
        return rk_bool(value->number != 0);
    case RK_VALUE_WORD:
        return rk_atom(value->text);
    case RK_VALUE_PID:
        return pid_term(self, value->pid);
    case RK_VALUE_FRAME:
        return frame_term(self, value);
    default:
        return rk_text(self, value->text);
    }
}

static void add_value(rk__document *document, const rk__value *value) {
    term_builder *builder = RK_CONTAINER_OF(document, term_builder, document);
    rk_proc *self = builder->self;
    if (value->kind == RK_VALUE_MAP || value->kind == RK_VALUE_LIST) {
        RK_REQUIRE(builder->depth + 1 < RK_DOCUMENT_DEPTH);
        builder->open[++builder->depth].key = value->key;
        builder->open[builder->depth].term =
            value->kind == RK_VALUE_MAP ? rk_map(self, 0, NULL) : RK_NIL;
        return;
    }
    const char *key = value->key;
    rk_term term;
    if (value->kind == RK_VALUE_END) {
        key = builder->open[builder->depth].key;
        term = builder->open[builder->depth--].term;
        term = rk_is_map(term) ? term : rk_reverse(self, term);
    } else {
        term = term_of(self, value);
    }
    rk_term *outer = &builder->open[builder->depth].term;
    *outer = key ? rk_map_put(self, *outer, rk_atom(key), term) : rk_cons(self, term, *outer);
}

typedef struct {
    rk__snapshot snapshot;
    rk__findings found;
} facts;

static RK_OWN_CLEANUP void free_facts(rk_proc *self, void *data) {
    (void)self;
    facts *taken = data;
    rk__findings_free(&taken->found);
    rk__snapshot_free(&taken->snapshot);
}

/* RK_NONE if the one process that is asked for has ended. */
static rk_term take_here(rk_proc *self, const rk__snapshot_request *request) {
    facts taken = {0};
    rk__snapshot_init(&taken.snapshot);
    RK_DEFER(self, free_facts, &taken);
    rk_blocking_begin(self);
    rk_status status = rk__snapshot_take(request, &taken.snapshot.sink);
    if (status == RK_OK && !rk__findings_make(&taken.snapshot, 1, &taken.found))
        status = RK_NO_MEMORY;
    rk_blocking_end(self);
    if (status == RK_NOPROC)
        return RK_NONE;
    if (status != RK_OK)
        rk__fail_allocation(self);
    term_builder builder = {{add_value}, self, .open[0].term = rk_map(self, 0, NULL)};
    if (request->pid)
        rk__document_process(&builder.document, &taken.found,
                             (rk__member){&taken.snapshot, taken.snapshot.rows.items});
    else
        rk__document_program(&builder.document, &taken.found);
    return builder.open[0].term;
}

static void take_for_another(rk_proc *self, rk_term asked) {
    rk__snapshot_request request = {(uint32_t)rk__small_value(rk__field(asked, 0)), MOST_DETAILS};
    if (rk__is_local_pid(rk__field(asked, 1)))
        request.pid = rk__field(asked, 1).bits;
    rk_term taken = take_here(self, &request);
    rk_exit(self, rk_make(self, "{shutdown, %}", rk__is_none(taken) ? RK_NIL : taken));
}

/* A compact process would hold up all that share its stack, so another takes its snapshot. */
static rk_term take_as_term(rk_proc *self, const rk__snapshot_request *request) {
    if (!rk__task_is_compact(rk__task_of(self)) || self->no_yield || rk__is_seeded)
        return take_here(self, request);
    rk_term monitor, taker, reason;
    rk_term asked = rk_make(self, "{%, %}", (long)request->flags,
                            request->pid ? rk__term(request->pid) : RK_NIL);
    if (rk__try_spawn_private(self, take_for_another, asked,
                              &(rk_spawn_options){.monitor = &monitor, .label = "snapshot"},
                              &taker) != RK_OK)
        return take_here(self, request);
    if (rk__await_down(self, monitor, RK_NEVER, &reason) == RK_OK &&
        rk__is_tagged(reason, RK_ATOM(shutdown), 2))
        return rk_is_map(rk__field(reason, 1)) ? rk__field(reason, 1) : RK_NONE;
    rk_demonitor_flush(self, monitor); /* one of the two has been killed */
    return take_here(self, request);
}

rk_term rk_snapshot(rk_proc *self, const rk_snapshot_options *options) {
    rk__snapshot_request request = {.flags = RK_SNAPSHOT_USUAL};
    if (options) {
        RK_CHECK_RESERVED(rk_snapshot_options, options);
        request.flags |= options->tree ? RK_SNAPSHOT_TREE : 0;
        request.flags |= options->all_processes ? RK_SNAPSHOT_EVERY_ROW : 0;
    }
    return take_as_term(self, &request);
}

rk_status rk_process_snapshot(rk_proc *self, rk_term pid, rk_term *snapshot) {
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    rk__check_pointer(__func__, snapshot, "a place for the snapshot");
    rk_term taken =
        take_as_term(self, &(rk__snapshot_request){RK_SNAPSHOT_BACKTRACES, MOST_DETAILS, pid.bits});
    if (rk__is_none(taken))
        return rk__refuse(self, RK_NOPROC);
    *snapshot = taken;
    return RK_OK;
}
