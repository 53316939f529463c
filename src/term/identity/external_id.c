/* external_id.c: the numbers under which local pids and references travel.
 *
 *   a pid                  its payload, with OF_ANOTHER_PE if so
 *   a reference, a timer   its word, then zero
 *   an alias               the word of its reference, then the word of its pid
 *   a resource             its serial above the byte RK_BOX_RESOURCE, then its ticket
 *
 * They mean something only under this run's creation, so they may change between releases. Anyone
 * can write any number, so each word is checked before it becomes a term.
 */
#include "term/identity/external_id.h"

#include "memory/slots.h"
#include "term/core/resource.h"
#include "term/core/type.h"
#include "term/identity/home.h"

#define OF_ANOTHER_PE ((uint64_t)1 << 56)

static rk__external_id local_external_id(size_t count, uint64_t first, uint64_t second) {
    return (rk__external_id){
        rk__local_identity(),
        count,
        {(uint32_t)first, (uint32_t)(first >> 32), (uint32_t)second, (uint32_t)(second >> 32)}};
}

static uint64_t word_at(const rk__external_id *external_id, size_t index) {
    return (uint64_t)external_id->pieces[2 * index + 1] << 32 | external_id->pieces[2 * index];
}

bool rk__external_id_of(rk_term term, rk__external_id *external_id) {
    switch (rk__form(term)) {
    case RK_IMM_PID:
        *external_id = local_external_id(2, rk__payload(term), 0);
        return true;
    case RK_IMM_REMOTE_PID: {
        if (rk__home_of(term).pe >= 0) {
            *external_id = local_external_id(2, rk__payload(term) | OF_ANOTHER_PE, 0);
            return true;
        }
        rk__origin origin = rk__pid_origin(term);
        *external_id =
            (rk__external_id){{origin.node, origin.creation}, 2, {rk__pid_id(term), origin.high}};
        return true;
    }
    case RK_BOX_REMOTE_REF:
        external_id->home =
            (rk__identity){rk__field(term, RK_ID_NODE), rk__field_number(term, RK_ID_CREATION)};
        external_id->count = rk__field_number(term, RK_REF_PIECES_SENT);
        for (size_t i = 0; i < RK_REF_MAX_PIECES; i++)
            external_id->pieces[i] = rk__ref_piece(term, i);
        return true;
    case RK_BOX_ALIAS:
        *external_id = local_external_id(4, rk__field(term, 0).bits, rk__field(term, 1).bits);
        return true;
    case RK_BOX_RESOURCE: {
        rk__resource *resource = rk__resource_of(term);
        uint64_t ticket = rk__resource_export(resource);
        *external_id = local_external_id(4, resource->serial << 8 | RK_BOX_RESOURCE, ticket);
        return ticket != 0;
    }
    default:
        *external_id = local_external_id(3, term.bits, 0);
        return true;
    }
}

/* What `word` is on its own PE, if it is a sound pid or immediate reference; else RK_IMM_NIL. */
static rk__immediate_kind sound_kind(rk_term word) {
    if (rk__is_abroad(word) && !rk__has_origin(word))
        return RK_IMM_NIL;
    rk__home home = rk__home_of(word);
    rk__immediate_kind kind = (rk__immediate_kind)(uint8_t)home.term.bits;
    bool is_slot =
        (kind == RK_IMM_PID || kind == RK_IMM_TIMER) && rk__is_slot_id(rk__payload(home.term));
    bool is_sound =
        home.pe >= 0 && (is_slot || kind == RK_IMM_REF) && rk_is_pid(word) == (kind == RK_IMM_PID);
    return is_sound ? kind : RK_IMM_NIL;
}

rk_term rk__returning_pid(const rk__external_id *external_id) {
    uint64_t number = word_at(external_id, 0);
    if (!rk__is_local_identity(external_id->home) || (number & ~OF_ANOTHER_PE) >> 56 != 0)
        return RK_NONE;
    rk_term pid = rk__immediate(number & OF_ANOTHER_PE ? RK_IMM_REMOTE_PID : RK_IMM_PID, number);
    return sound_kind(pid) == RK_IMM_PID ? pid : RK_NONE;
}

static rk_term returning_ref(rk_proc *self, const rk__external_id *external_id) {
    if (!rk__is_local_identity(external_id->home) || external_id->pieces[4] != 0)
        return RK_NONE;
    rk_term words[] = {rk__term(word_at(external_id, 0)), rk__term(word_at(external_id, 1))};
    if ((uint8_t)words[0].bits == RK_BOX_RESOURCE)
        return rk__resource_import(self, rk__payload(words[0]), words[1].bits);
    rk__immediate_kind kind = sound_kind(words[0]);
    if (rk__is_none(words[1]))
        return kind == RK_IMM_REF || kind == RK_IMM_TIMER ? words[0] : RK_NONE;
    return kind == RK_IMM_REF && sound_kind(words[1]) == RK_IMM_PID
               ? rk__object(self, RK_BOX_ALIAS, 0, RK_COUNT_OF(words), words)
               : RK_NONE;
}

rk_term rk__arriving_ref(rk_proc *self, const rk__external_id *external_id) {
    rk_term local = returning_ref(self, external_id);
    if (!rk__is_none(local))
        return local;
    rk_term fields[RK_REF_FIELDS] = {[RK_ID_NODE] = external_id->home.node,
                                     [RK_ID_CREATION] = rk__small(external_id->home.creation),
                                     [RK_REF_PIECES_SENT] = rk__small((int64_t)external_id->count)};
    for (size_t i = 0; i < RK_REF_MAX_PIECES; i++)
        fields[RK_REF_PIECES_SENT - 1 - i] = rk__small(external_id->pieces[i]);
    return rk__object(self, RK_BOX_REMOTE_REF, 0, RK_REF_FIELDS, fields);
}
