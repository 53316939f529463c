/* control.c: the input is what a connected Erlang node sends, after a byte of choices. It is aimed
 * at a process that is made for it, whose pid and references it gives by fixed stand-ins. */
#include "erlang/connection/frames.h"
#include "erlang/parent/parent.h"
#include "erlang/protocol.h"
#include "erlang/settings.h"
#include "erlang/signal/inbound.h"
#include "erlang/signal/outbound.h"
#include "fuzz/targets/stage.h"
#include "term/core/atom.h"
#include "term/core/foreign.h"
#include "term/identity/home.h"
#include "term/identity/origin.h"

enum {
    OLD_PEER = 1,    /* it has none of the optional flags */
    UNLINKING = 2,   /* the process has an unlink that awaits its acknowledgement */
    LOSE_FIRST = 4,  /* the connection ends before the process does */
    PARENT = 8,      /* it is the VM that has started this program */
    PIECE_SHIFT = 4, /* the rest is how many bytes are read at a time */
};

#define SOME_PID rk__immediate(RK_IMM_PID, 0x1234567890)
#define SOME_MONITOR rk__immediate(RK_IMM_REF, 0x6D6F6E69746F72)
#define SOME_ALIAS rk__immediate(RK_IMM_REF, 0x616C696173)

static rk_term pid_on(const char *node) {
    rk_term pid;
    RK_REQUIRE(rk__remote_pid((rk__origin){rk_atom(node), 7, 0}, 9, &pid) == RK_OK);
    return pid;
}

static rk_term pid_of_another_pe(void) {
    rk_term pid;
    RK_REQUIRE(rk__abroad(1, rk__immediate(RK_IMM_PID, 1), &pid) == RK_OK);
    return pid;
}

static void recipient(rk_proc *self, rk_term arg) {
    rk_trap_exits(self, true);
    RK_REQUIRE(rk_register(self, rk_atom("recipient"), rk_self(self)) == RK_OK);
    rk_link(self, pid_on(FUZZ_PEER));
    if (rk_int_value(rk_element(arg, 1)) & UNLINKING)
        rk_unlink(self, pid_on(FUZZ_PEER));
    rk_send(self, rk_element(arg, 0),
            rk_make(self, "{ready, %, %}", rk__unaliased(rk_monitor(self, pid_on(FUZZ_PEER))),
                    rk__unaliased(rk_alias(self))));
    for (;;) {
        rk_term message = rk_receive(self, RK_FOREVER), from;
        fuzz_use(self, message);
        if (rk_match(self, message, "{system, {%, state}, get_state}", &from) && rk_is_pid(from))
            rk_send(self, from, rk_make(self, "{state, idle}"));
    }
}

/* Replaces a number in the pids or references that bear it. */
static rk_term renumber(rk_proc *self, rk_term bytes, uint64_t from, uint64_t to) {
    uint8_t before[8], after[8];
    rk__put_be(before, 8, from << 32 | from >> 32);
    rk__put_be(after, 8, to << 32 | to >> 32);
    return fuzz_replace(self, bytes, before, after, sizeof before);
}

/* A list of `{Control}` and `{Control, Payload}`, which ends in the text of any fault. */
static rk_term signals_in(rk_proc *self, rk_term bytes, size_t piece) {
    rk__frames frames;
    rk__frames_init(self, &frames);
    rk_term signals = RK_NIL;
    for (size_t at = 0, size = rk_binary_size(bytes); at < size; at += piece) {
        rk__frames_feed(&frames, rk_binary_slice(self, bytes, at, rk__min(piece, size - at)));
        for (rk__arrival got; (got = rk__frames_next(self, &frames)).kind != RK_ARRIVED_NOTHING;) {
            if (got.kind == RK_ARRIVED_FAULT)
                return rk_reverse(self, rk_cons(self, rk_text(self, got.fault), signals));
            rk_term parts[] = {got.control, got.payload};
            if (got.kind == RK_ARRIVED_SIGNAL)
                signals = rk_cons(self, rk_tuple(self, 1 + !rk_is_none(parts[1]), parts), signals);
        }
    }
    return rk_reverse(self, signals);
}

static bool could_end_crew(rk_proc *self, rk_term control) {
    size_t count = rk_is_tuple(control) ? rk_arity(control) : 0;
    for (size_t i = 0; i < count; i++) {
        rk_term field = rk_element(control, i);
        if (rk__boxed_is(field, RK_BOX_ALIAS))
            field = rk__field(field, 1);
        else if (rk_is_atom(field) && rk__same(rk_element(control, 0), rk__small(RK_OP_ALTACT)))
            field = rk_whereis(self, field);
        if (fuzz_is_crew(field))
            return true;
    }
    return false;
}

static bool act_on(rk_proc *self, rk__connection *peer, rk_term signals) {
    for (rk_term signal; rk_list_next(&signals, &signal); rk_yield(self))
        if (!rk_is_tuple(signal) || could_end_crew(self, rk_element(signal, 0)) ||
            !rk__inbound(self, peer, rk_element(signal, 0),
                         rk_arity(signal) > 1 ? rk_element(signal, 1) : RK_NONE))
            return false;
    return true;
}

/* Frees `batch`. */
static rk_term bytes_of(rk_proc *self, rk__vector *batch) {
    rk_term bytes = rk_binary(self, batch->items, batch->used);
    rk__vector_free(batch);
    return bytes;
}

static void require_sound_answers(rk_proc *self, rk__connection *peer) {
    rk__vector batch = {0};
    if (rk__connection_lock(peer)) {
        RK_REQUIRE(!rk__connection_has_output(peer) || rk__connection_take(peer, &batch));
        rk__connection_unlock(peer);
    }
    rk_term answers = signals_in(self, bytes_of(self, &batch), SIZE_MAX);
    for (rk_term answer; rk_list_next(&answers, &answer);)
        RK_REQUIRE(rk_is_tuple(answer));
}

static bool hear(rk_proc *self, rk__bytes input) {
    int choices = input.bytes[0];
    rk_trap_exits(self, true); /* the connection's rex links to its reader */
    rk__connection *peer = rk__connection_get(rk_atom(FUZZ_PEER), RK_CONNECTION_MAKE);
    uint64_t flags = choices & OLD_PEER ? RK_FLAGS_REQUIRED : RK_FLAGS_OFFERED;
    rk__settings.parent = choices & PARENT ? rk_atom(FUZZ_PEER) : RK_NONE;
    rk__settings.parent_flags = flags |= choices & PARENT ? RK_FLAG_PARENT : 0;
    RK_REQUIRE(peer && rk__connection_claim(peer, RK_NONE, flags));
    rk_term watch, monitor, alias;
    rk_term pid =
        rk_spawn_monitor(self, recipient, rk_make(self, "{%, %}", rk_self(self), choices), &watch);
    RK_REQUIRE(rk_expect(self, RK_FOREVER, "{ready, %, %}", &monitor, &alias));

    rk_term bytes = rk_binary(self, input.bytes + 1, input.size - 1);
    bytes = renumber(self, bytes, rk__payload(SOME_PID), rk__payload(pid));
    bytes = renumber(self, bytes, SOME_PID.bits, pid.bits);
    bytes = renumber(self, bytes, SOME_MONITOR.bits, monitor.bits);
    bytes = renumber(self, bytes, SOME_ALIAS.bits, alias.bits);
    rk_term signals = signals_in(self, bytes, SIZE_MAX);
    if (choices >> PIECE_SHIFT)
        fuzz_require_same(signals, signals_in(self, bytes, (size_t)choices >> PIECE_SHIFT));
    bool accepted = act_on(self, peer, signals) && !rk_is_nil(signals);

    fuzz_settle(self);
    if (choices & LOSE_FIRST)
        rk__connection_lose(peer, RK_CONNECTION_UP, RK_ATOM(closed));
    fuzz_dismiss(self, pid, watch);
    fuzz_settle(self);
    require_sound_answers(self, peer);
    rk__connection_lose(peer, RK_CONNECTION_UP, RK_ATOM(closed));
    rk__connection_release(peer);
    rk__parent_forget_calls();
    return accepted;
}

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    return size > 0 && fuzz_in_process(self, hear, (rk__bytes){bytes, size});
}

/* Seeds */

/* Each line is a list of signals. `from` and `theirs` are the other node's pid and reference. */
static const char *const dialogues[] = {
    "[{{2, '', to}, hello}, {{12, '', to, token}, 1.5}, {{22, from, to}, []}]",
    "[{{23, from, to, token}, hello}, {{23, from, to, token}, again}, {{5}}, {{7, from, to}}]",
    "[{{6, from, '', recipient}, {system, {from, theirs}, get_state}}]",
    "[{{16, from, '', net_kernel, token}, {'$gen_call', {from, [alias | theirs]}, {is_auth, a}}}]",
    "[{{6, from, '', rex}, {'$gen_call', {from, theirs}, {call, fuzz, echo, [1], user}}}]",
    "[{{6, from, '', rex}, {from, {call, fuzz, none, [], user}}}]",
    "[{{6, from, '', rex}, {'$gen_cast', {cast, fuzz, echo, [to], user}}}]",
    "[{{6, from, '', rex}, {'EXIT', to, a}}, {{6, from, '', rex}, {'DOWN', a, process, to, a}}]",
    "[{{33, from, own_alias}, a}, {{34, from, own_alias, token}, b}]",
    "[{{37, 4, from, own_alias}, a}]",
    "[{{22, from, afar}, a}, {{8, from, afar, why}}, {{1, from, afar}}]",
    "[{{37, 16, from, recipient, token}, why}, {{8, from, to, why}}, {{18, from, to, token, why}}]",
    "[{{26, from, to}, normal}, {{27, from, to, token}, kill}, {{1, from, to}}]",
    "[{{35, 1, from, to}}, {{36, 1, from, to}}, {{1, from, to}}, {{3, from, to, why}}]",
    "[{{13, from, to, token, why}}, {{1, from, to}}, {{24, from, to}, a}, {{25, from, to, 1}, b}]",
    "[{{19, from, to, theirs}}, {{20, from, to, theirs}}, {{19, from, recipient, theirs}}]",
    "[{{19, from, nobody, theirs}}, {{21, from, to, ours, why}}, {{28, from, to, ours}, why}]",
    "[{{29, theirs, from, from, {fuzz, echo, 1}, [link, {monitor, []}]}, [1]}]",
    "[{{30, theirs, from, from, {erpc, execute_call, 4}, [monitor], 1}, [a, fuzz, echo, [1]]}]",
    "[{{29, theirs, from, from, {erpc, execute_cast, 3}, []}, [fuzz, echo, [1]]}]",
};

/* Only a parent may call so, or speak for a pid of another node. */
static const char *const dialogues_of_parent[] = {
    "[{{64, 1, from, fuzz, echo, [to]}}, {{64, 2, from, fuzz, none, []}}, {{65, 1}}, {{65, 3}}]",
    "[{{1, stranger, to}}, {{19, stranger, recipient, theirs}}, {{3, stranger, to, why}}]",
    "[{{6, stranger, '', rex}, {stranger, {call, fuzz, echo, [1], user}}}]",
};

static rk_term framed(rk_proc *self, rk_term signals, bool with_headers) {
    rk__outbox outbox = {0};
    RK_REQUIRE(rk__outbox_open(&outbox, with_headers));
    for (rk_term signal; rk_list_next(&signals, &signal);) {
        rk__encoded packet;
        rk_term payload = rk_arity(signal) > 1 ? rk_element(signal, 1) : RK_NONE;
        RK_REQUIRE(rk__encode_signal(&packet, SOME_PID, rk_element(signal, 0), payload) == RK_OK);
        RK_REQUIRE(rk__outbox_add(&outbox, &packet));
        rk__encoded_free(&packet);
    }
    rk__vector batch = {0};
    RK_REQUIRE(rk__outbox_take(&outbox, &batch));
    rk__outbox_clear(&outbox);
    return bytes_of(self, &batch);
}

/* The outbox cuts up only what is far larger than an input. `frame` is one, with a header. */
static rk_term in_fragments(rk_proc *self, rk_term frame) {
    const size_t skipped = 6, count = 3, size = rk_binary_size(frame) - skipped;
    rk_term fragments = RK_NIL;
    for (size_t left = 1; left <= count; left++) {
        size_t from = size * (count - left) / count, to = size * (count - left + 1) / count;
        uint8_t head[22] = {[4] = RK_EXTERNAL_VERSION,
                            left == count ? RK_HEADER_FIRST : RK_HEADER_NEXT};
        rk__put_be(head, 4, sizeof head - 4 + to - from);
        rk__put_be(rk__put_be(head + 6, 8, 1), 8, left);
        fragments = rk_make(self, "[%, %, <<0, 0, 0, 0>> | %]", RK_AS_BYTES(head, sizeof head),
                            rk_binary_slice(self, frame, skipped + from, to - from), fragments);
    }
    return fragments;
}

static rk_term with_seed(rk_proc *self, rk_term seeds, int choices, rk_term frames) {
    return rk_cons(self, rk_iolist_flatten(self, rk_make(self, "[%, %]", choices, frames)), seeds);
}

static rk_term framed_dialogues(rk_proc *self) {
    rk_term alias[] = {SOME_ALIAS, SOME_PID}, theirs[RK_REF_FIELDS] = {rk_atom(FUZZ_PEER)};
    for (size_t i = 1; i < RK_REF_FIELDS; i++)
        theirs[i] = rk__small(RK_REF_MAX_PIECES);
    rk_term roles = rk_make(self, "#{from => %, to => %, ours => %, own_alias => %, theirs => %}",
                            pid_on(FUZZ_PEER), SOME_PID, SOME_MONITOR,
                            rk__object(self, RK_BOX_ALIAS, 0, RK_COUNT_OF(alias), alias),
                            rk__object(self, RK_BOX_REMOTE_REF, 0, RK_REF_FIELDS, theirs));
    roles = rk_map_put(self, roles, rk_atom("afar"), pid_of_another_pe());
    rk_term seeds = RK_NIL, signals;
    for (size_t i = 0; i < RK_COUNT_OF(dialogues); i++) {
        RK_REQUIRE(rk_parse(self, dialogues[i], strlen(dialogues[i]), &signals) == RK_OK);
        signals = fuzz_cast(self, signals, roles);
        rk_term first = framed(self, rk_make(self, "[%]", rk_head(signals)), true);
        seeds = with_seed(self, seeds, OLD_PEER | UNLINKING, framed(self, signals, false));
        seeds = with_seed(self, seeds, LOSE_FIRST, framed(self, signals, true));
        seeds = with_seed(self, seeds, 7 << PIECE_SHIFT, in_fragments(self, first));
    }
    roles = rk_map_put(self, roles, rk_atom("stranger"), pid_on("other@host"));
    for (size_t i = 0; i < RK_COUNT_OF(dialogues_of_parent); i++) {
        const char *text = dialogues_of_parent[i];
        RK_REQUIRE(rk_parse(self, text, strlen(text), &signals) == RK_OK);
        seeds =
            with_seed(self, seeds, PARENT, framed(self, fuzz_cast(self, signals, roles), false));
    }
    return seeds;
}

/* An input gives a pid of another PE by the number of its origin, so that is made first. */
static void prepare(rk_proc *self) {
    pid_of_another_pe();
    fuzz_start_node(self);
}

const fuzz_target fuzz_control = {prepare, framed_dialogues, run};
