/* test_state.c: replacing a server's state. The test plays the `rex` that applies the fun;
 * tests/erlang/incoming.erl has a real one. */
#include "support/signals.h"

typedef struct {
    rk_term first, second;
    long count;
} record;

static rk_result fill(rk_proc *self, rk_term arg, void *state) {
    *(record *)state = (record){.first = arg, .count = 7};
    return RK_NOREPLY;
}

static rk_result tell_all(rk_proc *self, rk_term request, rk_term from, void *state) {
    const record *own = state;
    return RK_REPLY(
        rk_make(self, "{%, %, %}", own->first, RK_AS_BOOL(rk_is_none(own->second)), own->count));
}

static rk_term get_count(rk_proc *self, void *state) {
    return rk_int(self, ((record *)state)->count);
}

static bool set_count(rk_proc *self, rk_term term, void *state) {
    return rk_match(self, term, "%", &((record *)state)->count);
}

static const rk_server plain = {
    .state_size = sizeof(record), .state_terms = 2, .init = fill, .handle_call = tell_all};
static const rk_server counting = {.state_size = sizeof(record),
                                   .state_terms = 2,
                                   .init = fill,
                                   .handle_call = tell_all,
                                   .get_state = get_count,
                                   .set_state = set_count};

static rk_term start(rk_proc *self, const rk_server *kind) {
    check_ok(rk_register(self, rk_atom("rex"), rk_self(self)));
    return rk_server_start_link(self, kind, rk_make(self, "[old]"));
}

static void ask(rk_proc *self, rk_term server, rk_term fun) {
    rk_send(
        self, server,
        rk_make(self, "{system, {%, tag}, {replace_state, %, nonode@nohost}}", rk_self(self), fun));
}

static rk_term reply_of(rk_proc *self) {
    rk_term reply;
    check(rk_expect(self, PATIENCE, "{tag, %}", &reply));
    return reply;
}

/* Checks that the fun is given `old`, has it return `new`, and returns the server's reply. */
static rk_term replace(rk_proc *self, rk_term server, const char *old, rk_term new) {
    rk_term fun = rk_fun(self, rk_atom("m"), rk_atom("f"), 1), from, given;
    ask(self, server, fun);
    check(rk_expect(self, PATIENCE, "{'$gen_call', %, {call, lists, map, [%, [%]], _}}", &from, fun,
                    &given));
    check_term(self, given, old);
    rk_reply(self, from, rk_make(self, "[%]", new));
    return reply_of(self);
}

static rk_term contents(rk_proc *self, rk_term server) {
    rk_term all;
    check_ok(rk_call(self, server, RK_NIL, PATIENCE, &all));
    return all;
}

STRESSED_TEST(a_struct_takes_a_tuple_of_its_terms_and_keeps_the_rest) {
    rk_term server = start(self, &plain);
    check_term_contains(self, replace(self, server, "{[old], undefined}", rk_make(self, "{a}")),
                        "{error,{bad_state,{a}}}");
    check_term(self,
               replace(self, server, "{[old], undefined}", rk_make(self, "{[1.5], undefined}")),
               "{ok, {[1.5], undefined}}");
    check_term(self, contents(self, server), "{[1.5], true, 7}");
}

STRESSED_TEST(set_state_takes_what_get_state_gives_or_refuses) {
    rk_term server = start(self, &counting);
    check_term_contains(self, replace(self, server, "7", rk_atom("many")), "{bad_state,many}");
    check_term(self, replace(self, server, "7", rk_int(self, 8)), "{ok, 8}");
    check_term(self, contents(self, server), "{[old], true, 8}");
}

PROCESS_TEST(without_a_fun_or_a_node_to_run_it_the_state_stays) {
    rk_term server = rk_server_start_link(self, &plain, RK_NIL);
    ask(self, server, rk_int(self, 1));
    check_term_contains(self, reply_of(self), "{error,{badfun,1}}");
    ask(self, server, rk_fun(self, rk_atom("m"), rk_atom("f"), 1));
    check_term_contains(self, reply_of(self), "{exit,noproc}");
    check_term(self, contents(self, server), "{[], true, 7}");
}
