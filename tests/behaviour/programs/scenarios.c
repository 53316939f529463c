/* scenarios FILE runs the scenarios of scenarios.terms, and prints the outcome of each step. It is
 * the twin of scenarios.erl, and like it runs on one scheduler, so as to know when all others wait.
 */
#include <rookery.h>

#include <stdio.h>
#include <stdlib.h>

#define IS(term, ...) rk_match(self, term, __VA_ARGS__)
#define OK rk_atom("ok")

static void tell_driver(rk_proc *self, rk_term news) {
    rk_send(self, rk_atom("driver"), news);
}

static void announce(rk_proc *self, rk_term event) {
    tell_driver(self, rk_make(self, "{event, %}", event));
}

static void announce_name(rk_proc *self, rk_term id, rk_term value) {
    tell_driver(self, rk_make(self, "{bind, %, %}", id, value));
}

static rk_term mail(rk_proc *self) {
    rk_term taken = RK_NIL;
    for (rk_term message; !rk_is_none(message = rk_receive(self, RK_NO_WAIT));)
        taken = rk_cons(self, message, taken);
    return rk_reverse(self, taken);
}

/* Servers and supervisors */

static rk_term id_of(const void *state) {
    return rk_element(*(const rk_term *)state, 0);
}

static rk_result init(rk_proc *self, rk_term arg, void *state) {
    if (IS(arg, "{_, ignores}"))
        return RK_IGNORE;
    if (IS(arg, "{_, refuses}") ||
        (IS(arg, "{_, fussy}") && rk_unregister(self, rk_atom("veto")))) {
        announce(self, rk_make(self, "{refused, %}", id_of(state)));
        return RK_STOP(rk_atom("refused"));
    }
    rk_trap_exits(self, true);
    announce_name(self, id_of(state), rk_self(self));
    announce(self, rk_make(self, "{started, %}", id_of(state)));
    return RK_NOREPLY;
}

static rk_result handle_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from, (void)state;
    rk_term reason;
    if (IS(request, "{stop, %}", &reason))
        return rk_then_stop(RK_REPLY(rk_atom("stopping")), reason);
    if (IS(request, "{exit, %}", &reason))
        rk_exit(self, reason);
    return RK_REPLY(request);
}

static rk_result handle_cast(rk_proc *self, rk_term request, void *state) {
    (void)state;
    if (IS(request, "{exit, _}"))
        rk_exit(self, rk_element(request, 1));
    return rk_then_continue(RK_NOREPLY, rk_element(request, 1));
}

static rk_result handle_info(rk_proc *self, rk_term message, void *state) {
    announce(self, rk_make(self, "{handled, %, %}", id_of(state), message));
    return RK_NOREPLY;
}

static void terminate(rk_proc *self, rk_term reason, void *state) {
    if (IS(*(rk_term *)state, "{_, stubborn}"))
        rk_sleep(self, RK_FOREVER);
    announce(self, rk_make(self, "{stopped, %, %}", id_of(state), reason));
}

static const rk_server worker = {.init = init,
                                 .handle_call = handle_call,
                                 .handle_cast = handle_cast,
                                 .handle_info = handle_info,
                                 .handle_continue = handle_info,
                                 .terminate = terminate};

static int position(rk_proc *self, rk_term atom, rk_term list) {
    int at = 0;
    for (; !IS(list, "[% | _]", atom); list = rk_tail(list))
        at++;
    return at;
}

enum {
    MAX_CHILDREN = 8,
    MAX_TREES = 4
};

typedef struct {
    rk_supervisor kind;
    rk_child children[MAX_CHILDREN + 1];
    char args[MAX_CHILDREN][64];
} tree;

/* Declares the supervisor `{Strategy, Intensity, Children}`, until the next call. A strategy may
 * be `{Strategy, AutoShutdown}`, and a child's restart `{significant, Restart}`. */
static const rk_supervisor *declare(rk_proc *self, rk_term root) {
    static tree trees[MAX_TREES];
    rk_term specs[MAX_TREES] = {root}, strategy, children, id, restart, kind;
    for (size_t at = 0, count = 1; at < count; at++) {
        tree *made = &trees[at];
        int32_t intensity;
        rk_assert_match(self, specs[at], "{%, %, %}", &strategy, &intensity, &children);
        *made = (tree){.kind = {.intensity = intensity ? intensity : RK_NO_RESTARTS,
                                .period = RK_SECONDS(3600),
                                .children = made->children}};
        rk_term ending = rk_atom("never");
        (void)IS(strategy, "{%, %}", &strategy, &ending);
        made->kind.auto_shutdown = (rk_auto_shutdown)position(
            self, ending, rk_make(self, "[never, any_significant, all_significant]"));
        made->kind.strategy = (rk_strategy)position(
            self, strategy,
            rk_make(self, "[one_for_one, one_for_all, rest_for_one, simple_one_for_one]"));
        for (size_t i = 0; IS(children, "[{%, %, %} | %]", &id, &restart, &kind, &children); i++) {
            if (i == MAX_CHILDREN || count == MAX_TREES)
                rk_exit(self, rk_atom("tree_too_large"));
            rk_child *child = &made->children[i];
            child->id = rk_atom_name(id);
            child->significant = IS(restart, "{significant, %}", &restart);
            child->restart = (rk_restart)position(
                self, restart, rk_make(self, "[permanent, transient, temporary]"));
            if (rk_is_tuple(kind)) {
                child->supervisor = &trees[count].kind;
                specs[count++] = kind;
                continue;
            }
            rk_format(made->args[i], sizeof made->args[i], rk_tuple2(self, id, kind));
            child->arg = made->args[i];
            child->server = &worker;
            child->shutdown = IS(kind, "brutal") ? RK_NO_WAIT : RK_FOREVER;
            if (IS(kind, "stubborn"))
                child->shutdown = RK_MILLIS(200);
        }
    }
    return &trees[0].kind;
}

/* Actors */

static rk_term outcome(rk_proc *self, rk_status status, const rk_term *value) {
    if (status != RK_OK)
        return rk_make(self, "{error, %}", rk_reason(self));
    if (!value)
        return OK;
    return rk_is_none(*value) ? rk_atom("ignore") : rk_tuple2(self, OK, *value);
}

static rk_term perform_on_server(rk_proc *self, rk_term action) {
    static const rk_spawn_options linked = {.link = true};
    rk_term a, b, value = RK_NONE;
    if (IS(action, "{start, %}", &a))
        return outcome(self, rk_server_start(self, &worker, a, &linked, &value), &value);
    if (IS(action, "{call, %, %}", &a, &b))
        return outcome(self, rk_call(self, a, b, RK_FOREVER, &value), &value);
    if (IS(action, "{get_state, %}", &a))
        return outcome(self, rk_server_get_state(self, a, RK_FOREVER, &value), &value);
    if (IS(action, "{suspend, %}", &a))
        return outcome(self, rk_server_suspend(self, a, RK_FOREVER), NULL);
    if (IS(action, "{resume, %}", &a))
        return outcome(self, rk_server_resume(self, a, RK_FOREVER), NULL);
    if (IS(action, "{stop, %, %}", &a, &b))
        return outcome(self, rk_server_stop(self, a, b, RK_FOREVER), NULL);
    rk_assert_match(self, action, "{supervise, %}", &a);
    rk_status status = rk_supervisor_start(self, declare(self, a), RK_NONE, &linked, &value);
    if (status == RK_OK)
        announce_name(self, rk_atom("sup"), value);
    return outcome(self, status, &value);
}

/* Performs an action that has no result. False if it is not one. */
static bool perform_quietly(rk_proc *self, rk_term action, rk_term *monitor) {
    rk_term a, b;
    if (IS(action, "wait"))
        rk_sleep(self, RK_FOREVER);
    else if (IS(action, "{link, %}", &a))
        rk_link(self, a);
    else if (IS(action, "{unlink, %}", &a))
        rk_unlink(self, a);
    else if (IS(action, "{exit, %}", &a))
        rk_exit(self, a);
    else if (IS(action, "{exit, %, %}", &a, &b))
        rk_send_exit(self, a, b);
    else if (IS(action, "{send, %, %}", &a, &b))
        rk_send(self, a, b);
    else if (IS(action, "{cast, %, %}", &a, &b))
        rk_cast(self, a, b);
    else if (IS(action, "{spawn_link, %}", &a))
        rk_spawn_link(self, rk_exit, a);
    else if (IS(action, "{spawn_monitor, %}", &a))
        rk_spawn_monitor(self, rk_exit, a, &b);
    else if (IS(action, "{monitor, %}", &a))
        *monitor = rk_monitor(self, a);
    else if (IS(action, "demonitor_flush"))
        rk_demonitor_flush(self, *monitor);
    else if (IS(action, "{alias, %}", &a))
        announce_name(self, a, rk_alias(self));
    else
        return false;
    return true;
}

static rk_term perform(rk_proc *self, rk_term action, rk_term *monitor) {
    rk_term a;
    if (perform_quietly(self, action, monitor))
        return OK;
    if (IS(action, "mail"))
        return mail(self);
    if (IS(action, "{trap, %}", &a))
        return rk_bool(rk_trap_exits(self, rk_bool_value(a)));
    if (IS(action, "demonitor"))
        return rk_bool(rk_demonitor(self, *monitor));
    if (IS(action, "{unalias, %}", &a))
        return rk_bool(rk_unalias(self, a));
    if (IS(action, "{register, %}", &a))
        return rk_bool(rk_register(self, a, rk_self(self)) == RK_OK);
    if (IS(action, "{unregister, %}", &a))
        return rk_bool(rk_unregister(self, a));
    if (IS(action, "{whereis, %}", &a))
        return rk_is_none(a = rk_whereis(self, a)) ? rk_atom("undefined") : a;
    return perform_on_server(self, action);
}

static void actor(rk_proc *self, rk_term monitor) {
    for (rk_term actions; rk_expect(self, RK_FOREVER, "{perform, %}", &actions);) {
        rk_term results = RK_NIL;
        RK_FOR_EACH(action, actions) {
            results = rk_cons(self, perform(self, action, &monitor), results);
        }
        tell_driver(self, rk_make(self, "{performed, %}", rk_reverse(self, results)));
    }
}

/* The driver. Its `names` map each name to its latest value, and each value to its name. */

static void settle(rk_proc *self) {
    for (bool busy = true; busy;) {
        rk_yield(self);
        busy = false;
        RK_FOR_EACH(pid, rk_processes(self)) {
            rk_process_stats stats;
            busy |= !rk_equal(pid, rk_self(self)) &&
                    (rk_process_info(self, pid, &stats) != RK_OK ||
                     (stats.state != RK_PROCESS_WAITING && stats.state != RK_PROCESS_HIBERNATING));
        }
    }
}

static rk_term name_of(rk_term id) {
    char name[64];
    (void)snprintf(name, sizeof name, "%s@", rk_atom_name(id));
    return rk_atom(name);
}

static void bind_name(rk_proc *self, rk_term *names, rk_term *monitors, rk_term id, rk_term value) {
    if (rk_is_pid(value))
        *monitors = rk_cons(self, rk_monitor(self, value), *monitors);
    *names = rk_map_put(self, rk_map_put(self, *names, name_of(id), value), value, name_of(id));
}

/* Swaps names and their values. */
static rk_term swap(rk_proc *self, rk_term term, rk_term names) { /* NOLINT(misc-no-recursion) */
    if (rk_is_tuple(term))
        return rk_tuple_from_list(self, swap(self, rk_tuple_to_list(self, term), names));
    if (rk_is_cons(term))
        return rk_cons(self, swap(self, rk_head(term), names), swap(self, rk_tail(term), names));
    if (!rk_is_none(rk_map_get(names, term)))
        return rk_map_get(names, term);
    if (rk_is_pid(term) || rk_is_ref(term))
        return rk_atom(rk_is_pid(term) ? "pid" : "ref");
    return term;
}

static rk_term run_step(rk_proc *self, rk_term step, rk_term *names, rk_term *monitors) {
    rk_term who = rk_element(step, 0), results = rk_atom("ended"), events = RK_NIL, ends = RK_NIL;
    if (rk_is_none(rk_map_get(*names, name_of(who))))
        bind_name(self, names, monitors, who, rk_spawn(self, actor, RK_NONE));
    rk_term pid = rk_map_get(*names, name_of(who)), ref = rk_monitor(self, pid), a, b;
    rk_send(self, pid, rk_make(self, "{perform, %}", swap(self, rk_element(step, 1), *names)));
    rk_select(self, RK_FOREVER, RK_CASE("{performed, %}", &results),
              RK_CASE("{'DOWN', %, _, _, _}", ref));
    rk_demonitor_flush(self, ref);
    settle(self);
    while (rk_expect(self, RK_NO_WAIT, "{bind, %, %}", &a, &b))
        bind_name(self, names, monitors, a, b);
    RK_FOR_EACH(news, mail(self)) {
        if (IS(news, "{'DOWN', _, _, %, %}", &a, &b))
            ends = rk_cons(self, rk_tuple2(self, a, b), ends);
        else
            events = rk_cons(self, rk_element(news, 1), events);
    }
    events = swap(self, rk_reverse(self, events), *names);
    return rk_tuple3(self, swap(self, results, *names),
                     rk_arity(step) > 2 ? rk_sort(self, events) : events,
                     rk_sort(self, swap(self, ends, *names)));
}

static uint64_t hand_offs(rk_proc *self) {
    rk_runtime_stats stats;
    rk_runtime_info(self, &stats);
    return stats.hand_offs;
}

static rk_term run_scenario(rk_proc *self, rk_term steps, rk_term app) {
    rk_term names = rk_map_new(self), monitors = RK_NIL, outcomes = RK_NIL;
    RK_FOR_EACH(step, steps) {
        outcomes = rk_cons(self, run_step(self, step, &names, &monitors), outcomes);
    }
    for (rk_term all; rk_length(all = rk_processes(self)) > 2; settle(self)) {
        RK_FOR_EACH(pid, all) {
            if (!rk_equal(pid, rk_self(self)) && !rk_equal(pid, app))
                rk_kill(self, pid);
        }
    }
    /* A process is no longer listed once it begins to exit, but its DOWN may be yet to come. */
    RK_FOR_EACH(monitor, monitors) {
        rk_demonitor(self, monitor);
    }
    mail(self);
    return rk_reverse(self, outcomes);
}

static char source[1 << 16];
static size_t source_size;

static void drive(rk_proc *self, rk_term app) {
    rk_term scenarios, outcomes = RK_NIL;
    if (rk_register(self, rk_atom("driver"), rk_self(self)) != RK_OK ||
        rk_parse_all(self, source, source_size, NULL, &scenarios) != RK_OK)
        rk_exit(self, rk_reason(self));
    RK_FOR_EACH(scenario, scenarios) {
        /* On a busy machine a second thread may step in, and then the others were not waiting. */
        for (uint64_t before = UINT64_MAX; before != hand_offs(self);) {
            before = hand_offs(self);
            outcomes = run_scenario(self, rk_element(scenario, 1), app);
        }
        RK_FOR_EACH(result, outcomes) {
            rk_print(stdout, rk_tuple2(self, rk_element(scenario, 0), result));
            puts(".");
        }
    }
}

/* The driver tells the order of events by their arrival, which lanes keep only for each sender. */
static void start(rk_proc *self, rk_term argv) {
    (void)argv;
    rk_term ref;
    rk_spawn_with(self, drive, rk_self(self),
                  &(rk_spawn_options){.monitor = &ref, .mailbox.lanes = RK_LANES_OFF});
    rk_exit(self, rk_element(rk_receive(self, RK_FOREVER), 4));
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (file)
        source_size = fread(source, 1, sizeof source, file);
    if (!file || fclose(file) != 0 || source_size == sizeof source) {
        (void)fputs("usage: scenarios FILE, which is readable and under 64 KiB\n", stderr);
        return 2;
    }
    return rk_main_with(argc, argv, start, &(rk_options){.schedulers = 1, .log_level = RK_LOG_OFF});
}
