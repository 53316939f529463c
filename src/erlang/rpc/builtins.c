/* builtins.c: each gives what Erlang's function gives, as far as a process here has the like. */
#include "erlang/rpc/builtins.h"

#include "process/signal/link_set.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/data.h"

#include <string.h>

static rk_term argument(const rk__call *call, size_t index) {
    return rk_head(index == 0 ? call->args : rk_tail(call->args));
}

static rk_term or_badarg(rk__call *call, rk_term result) {
    if (rk_is_none(result))
        call->error = RK_ATOM(badarg);
    return result;
}

/* From a map of all items: `{Item, Value}` for each of the list `items`, or RK_NONE. */
static rk_term pick(rk_proc *self, rk_term all, rk_term items) {
    rk_term pairs = RK_NIL;
    for (; rk__is_cons(items); items = rk__tail(items)) {
        rk_term value = rk_map_get(all, rk__head(items));
        if (rk_is_none(value))
            return RK_NONE;
        pairs = rk_cons(self, rk_tuple2(self, rk__head(items), value), pairs);
    }
    return rk_is_nil(items) ? rk_reverse(self, pairs) : RK_NONE;
}

/* The node */

static rk_term own_node(rk_proc *self, rk__call *call) {
    (void)self, (void)call;
    return rk_node_name();
}

/* As on any hidden node, every connection is a hidden one. */
static rk_term nodes(rk_proc *self, rk__call *call) {
    rk_term kinds = rk_is_nil(call->args) ? RK_NIL : argument(call, 0), found = RK_NIL;
    bool has_own = false, has_others = false;
    for (kinds = rk_is_atom(kinds) ? rk_cons(self, kinds, RK_NIL) : kinds; rk__is_cons(kinds);
         kinds = rk__tail(kinds)) {
        rk_term kind = rk__head(kinds);
        bool is_known = rk_match(self, kind, "known"), is_own = rk_match(self, kind, "this");
        bool is_others = rk_match(self, kind, "hidden") || rk_match(self, kind, "connected");
        if (!is_known && !is_own && !is_others && !rk_match(self, kind, "visible"))
            break;
        has_own |= is_known || is_own;
        has_others |= is_known || is_others;
    }
    if (has_others)
        found = rk_nodes(self);
    if (has_own)
        found = rk_cons(self, rk_node_name(), found);
    return or_badarg(call, rk_is_nil(kinds) ? found : RK_NONE);
}

/* `processes` is their records and heaps, with the binaries that those hold. */
static rk_term memory(rk_proc *self, rk__call *call) {
    rk_runtime_stats runtime;
    rk_runtime_info(self, &runtime);
    size_t in_processes = 0, in_tables = 0;
    RK_FOR_EACH(pid, rk_processes(self)) {
        rk_process_stats process;
        in_processes += rk_process_info(self, pid, &process) == RK_OK ? process.memory : 0;
    }
    RK_FOR_EACH(table, rk_tables(self)) {
        rk_table_stats stats;
        in_tables += rk_table_info(self, table, &stats) == RK_OK ? stats.memory : 0;
    }
    size_t total = rk__max(runtime.memory, in_processes + in_tables);
    rk_term pairs = rk_make(self,
                            "[{total, %}, {processes, %}, {processes_used, %}, {system, %}, "
                            "{atom, 0}, {atom_used, 0}, {binary, 0}, {code, 0}, {ets, %}]",
                            total, in_processes, in_processes, total - in_processes, in_tables);
    if (rk_is_nil(call->args))
        return pairs;
    rk_term all = rk_map_from_list(self, pairs), wanted = argument(call, 0);
    return or_badarg(call, rk_is_atom(wanted) ? rk_map_get(all, wanted) : pick(self, all, wanted));
}

static rk_term system_info(rk_proc *self, rk__call *call) {
    rk_runtime_stats stats;
    rk_runtime_info(self, &stats);
    rk_term all =
        rk_make(self,
                "#{process_count => %, atom_count => %, schedulers => %, "
                "schedulers_online => %, wordsize => %}",
                stats.processes, stats.atoms, stats.schedulers, stats.schedulers, sizeof(rk_term));
    return or_badarg(call, rk_map_get(all, argument(call, 0)));
}

/* Names */

static rk_term whereis(rk_proc *self, rk__call *call) {
    if (!rk_is_atom(argument(call, 0)))
        return or_badarg(call, RK_NONE);
    rk_term pid = rk_whereis(self, argument(call, 0));
    return rk_is_none(pid) ? RK_ATOM(undefined) : pid;
}

static rk_term registered(rk_proc *self, rk__call *call) {
    (void)call;
    rk_term names = RK_NIL;
    RK_FOR_EACH(pid, rk_processes(self)) {
        rk_process_stats stats;
        if (rk_process_info(self, pid, &stats) == RK_OK && !rk_is_none(stats.name))
            names = rk_cons(self, stats.name, names);
    }
    return names;
}

/* Processes */

static rk_term processes(rk_proc *self, rk__call *call) {
    (void)call;
    return rk_processes(self);
}

static rk_term monitors_of(rk_proc *self, rk_term pid) {
    rk_term monitors = RK_NIL;
    RK_FOR_EACH(target, rk__link_set_pids(self, pid, RK_LINK_KIND_MONITOR)) {
        monitors = rk_cons(self, rk_tuple2(self, RK_ATOM(process), target), monitors);
    }
    return monitors;
}

/* A map of every item about the local process `pid`, or `undefined` if it has ended. A function of
 * C has no module, so what it runs is told by its label. */
static rk_term describe_process(rk_proc *self, rk_term pid) {
    static const char *const statuses[] = {[RK_PROCESS_RUNNING] = "running",
                                           [RK_PROCESS_WAITING] = "waiting",
                                           [RK_PROCESS_HIBERNATING] = "waiting",
                                           [RK_PROCESS_EXITING] = "exiting"};
    rk_process_stats stats;
    if (rk_process_info(self, pid, &stats) != RK_OK)
        return RK_ATOM(undefined);
    size_t words = stats.heap_size / sizeof(rk_term);
    rk_term label = rk_text(self, stats.label);
    return rk_make(self,
                   "#{registered_name => %, status => %, message_queue_len => %, trap_exit => %, "
                   "memory => %, heap_size => %, total_heap_size => %, stack_size => 0, "
                   "reductions => %, garbage_collection => [{minor_gcs, %}], "
                   "links => %, monitors => %, monitored_by => %, "
                   "label => %, dictionary => [{'$process_label', %}], "
                   "initial_call => {rookery, process, 1}, "
                   "current_function => {rookery, process, 1}, current_stacktrace => [], "
                   "group_leader => undefined, suspending => []}",
                   rk_is_none(stats.name) ? RK_NIL : stats.name, RK_AS_ATOM(statuses[stats.state]),
                   stats.queue_length, RK_AS_BOOL(stats.traps_exits), stats.memory, words, words,
                   stats.reductions, stats.minor_collections,
                   rk__link_set_pids(self, pid, RK_LINK_KIND_LINK), monitors_of(self, pid),
                   rk__link_set_pids(self, pid, RK_LINK_KIND_WATCHER), label, label);
}
RK_REGISTER(describe_process);

/* As describe_process, for a pid of any PE; RK_NONE for any other term. */
static rk_term describe(rk_proc *self, rk_term pid) {
    if (!rk_is_pid(pid) || rk_pe_of(pid) < 0) /* one with our name is of an earlier run */
        return rk_is_pid(pid) && rk__same(rk_node_of(pid), rk_node_name()) ? RK_ATOM(undefined)
                                                                           : RK_NONE;
    if (rk__is_local_pid(pid))
        return describe_process(self, pid);
    rk_term all, later = rk_compute(self, rk_pe_of(pid), describe_process, pid);
    return rk_await(self, later, RK_FOREVER, &all) == RK_OK ? all : RK_ATOM(undefined);
}

static rk_term is_process_alive(rk_proc *self, rk__call *call) {
    rk_term all = describe(self, argument(call, 0));
    if (rk_is_none(all))
        return or_badarg(call, RK_NONE);
    return rk_bool(rk_is_map(all) && !rk_match(self, all, "#{status => exiting}"));
}

static rk_term process_info(rk_proc *self, rk__call *call) {
    rk_term all = describe(self, argument(call, 0)), pairs;
    if (!rk_is_map(all))
        return or_badarg(call, all);
    bool has_name = !rk_match(self, all, "#{registered_name => []}");
    if (rk_is_nil(rk_tail(call->args))) {
        pairs = pick(self, all,
                     rk_make(self, "[registered_name, current_function, initial_call, status, "
                                   "message_queue_len, links, dictionary, trap_exit, group_leader, "
                                   "total_heap_size, heap_size, stack_size, reductions, "
                                   "garbage_collection, suspending]"));
        return has_name ? pairs : rk_tail(pairs);
    }
    rk_term wanted = argument(call, 1);
    if (!rk_is_atom(wanted))
        return or_badarg(call, pick(self, all, wanted));
    if (!has_name && rk_match(self, wanted, "registered_name"))
        return RK_NIL;
    pairs = pick(self, all, rk_cons(self, wanted, RK_NIL));
    return rk_is_none(pairs) ? or_badarg(call, RK_NONE) : rk_head(pairs);
}

static const struct {
    const char *name;
    size_t least, most; /* arguments */
    rk__call_handler *handler;
} builtins[] = {
    {"node", 0, 0, own_node},
    {"nodes", 0, 1, nodes},
    {"memory", 0, 1, memory},
    {"system_info", 1, 1, system_info},
    {"whereis", 1, 1, whereis},
    {"registered", 0, 0, registered},
    {"processes", 0, 0, processes},
    {"is_process_alive", 1, 1, is_process_alive},
    {"process_info", 1, 2, process_info},
};

static bool spells(rk_term term, const char *name) {
    return rk__is_atom(term) && rk_atom_size(term) == strlen(name) &&
           strcmp(rk_atom_name(term), name) == 0;
}

rk__call_handler *rk__builtin(rk_term module, rk_term function, rk_term args) {
    if (!spells(module, "erlang"))
        return NULL;
    size_t arity = 0;
    for (; rk__is_cons(args); args = rk__tail(args))
        arity++;
    for (size_t i = 0; i < RK_COUNT_OF(builtins) && rk__is_nil(args); i++)
        if (spells(function, builtins[i].name) && arity >= builtins[i].least &&
            arity <= builtins[i].most)
            return builtins[i].handler;
    return NULL;
}
