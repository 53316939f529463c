/* passport.c: the numbers under which local pids and references travel.
 *
 *   a pid                  its payload
 *   a reference, a timer   its word, then zero
 *   an alias               the word of its reference, then the word of its pid
 *   a resource             its serial above the byte RK_BOX_RESOURCE, then its ticket
 *
 * They mean something only under this run's creation, so they may change between releases. Anyone
 * can write any number, so each word is checked before it becomes a term.
 */
#include "term/passport.h"

#include "platform/slots.h"
#include "term/resource.h"
#include "term/type.h"

static rk__passport local_passport(size_t count, uint64_t first, uint64_t second) {
    return (rk__passport){
        rk__local_identity(),
        count,
        {(uint32_t)first, (uint32_t)(first >> 32), (uint32_t)second, (uint32_t)(second >> 32)}};
}

static uint64_t word_at(const rk__passport *passport, size_t index) {
    return (uint64_t)passport->pieces[2 * index + 1] << 32 | passport->pieces[2 * index];
}

bool rk__passport_of(rk_term term, rk__passport *passport) {
    switch (rk__form(term)) {
    case RK_IMM_PID:
        *passport = local_passport(2, rk__payload(term), 0);
        return true;
    case RK_IMM_REMOTE_PID: {
        rk__origin origin = rk__pid_origin(term);
        *passport =
            (rk__passport){{origin.node, origin.creation}, 2, {rk__pid_id(term), origin.high}};
        return true;
    }
    case RK_BOX_REMOTE_REF:
        passport->home =
            (rk__identity){rk__field(term, RK_ID_NODE), rk__field_number(term, RK_ID_CREATION)};
        passport->count = rk__field_number(term, RK_REF_PIECES_SENT);
        for (size_t i = 0; i < RK_REF_MAX_PIECES; i++)
            passport->pieces[i] = rk__ref_piece(term, i);
        return true;
    case RK_BOX_ALIAS:
        *passport = local_passport(4, rk__field(term, 0).bits, rk__field(term, 1).bits);
        return true;
    case RK_BOX_RESOURCE: {
        rk__resource *resource = rk__resource_of(term);
        uint64_t ticket = rk__resource_export(resource);
        *passport = local_passport(4, resource->serial << 8 | RK_BOX_RESOURCE, ticket);
        return ticket != 0;
    }
    default:
        *passport = local_passport(3, term.bits, 0);
        return true;
    }
}

/* Any such id is safe to look up. Generation 0 is not, since it is the state of a free record. */
static bool is_slot_id(uint64_t id) {
    return id >> RK_GENERATION_BITS < RK_SLOTS_MAX && (id & RK_GENERATION_MAX) != 0;
}

static bool is_valid_pid(rk_term word) {
    return (rk__immediate_is(word, RK_IMM_PID) && is_slot_id(rk__payload(word))) ||
           (rk__immediate_is(word, RK_IMM_REMOTE_PID) && rk__has_origin(word));
}

static bool is_valid_ref(rk_term word) {
    return rk__immediate_is(word, RK_IMM_REF);
}

static bool is_valid_timer(rk_term word) {
    return rk__immediate_is(word, RK_IMM_TIMER) && is_slot_id(rk__payload(word));
}

rk_term rk__returning_pid(const rk__passport *passport) {
    uint64_t id = word_at(passport, 0);
    return rk__is_local_identity(passport->home) && is_slot_id(id) ? rk__immediate(RK_IMM_PID, id)
                                                                   : RK_NONE;
}

static rk_term returning_ref(rk_proc *self, const rk__passport *passport) {
    if (!rk__is_local_identity(passport->home) || passport->pieces[4] != 0)
        return RK_NONE;
    rk_term words[] = {rk__term(word_at(passport, 0)), rk__term(word_at(passport, 1))};
    if ((uint8_t)words[0].bits == RK_BOX_RESOURCE)
        return rk__resource_import(self, rk__payload(words[0]), words[1].bits);
    if (rk__is_none(words[1]))
        return is_valid_ref(words[0]) || is_valid_timer(words[0]) ? words[0] : RK_NONE;
    return is_valid_ref(words[0]) && is_valid_pid(words[1])
               ? rk__object(self, RK_BOX_ALIAS, 0, RK_COUNT_OF(words), words)
               : RK_NONE;
}

rk_term rk__arriving_ref(rk_proc *self, const rk__passport *passport) {
    rk_term local = returning_ref(self, passport);
    if (!rk__is_none(local))
        return local;
    rk_term fields[RK_REF_FIELDS] = {[RK_ID_NODE] = passport->home.node,
                                     [RK_ID_CREATION] = rk__small(passport->home.creation),
                                     [RK_REF_PIECES_SENT] = rk__small((int64_t)passport->count)};
    for (size_t i = 0; i < RK_REF_MAX_PIECES; i++)
        fields[RK_REF_PIECES_SENT - 1 - i] = rk__small(passport->pieces[i]);
    return rk__object(self, RK_BOX_REMOTE_REF, 0, RK_REF_FIELDS, fields);
}
