/* work_queue.c: an item gets its index when it is first taken, and keeps it if it comes back. */
#include "skeleton/work_queue.h"

#include "platform/compiler.h"
#include "rookery/pattern.h"
#include "rookery/port.h"
#include "rookery/term.h"

rk_term rk__batch_pack(rk_proc *self, const rk__batch *batch) {
    return rk_make(self, "{%, %, %, %, %, %}", batch->first, batch->count, batch->items,
                   batch->failures, batch->losses, batch->alone);
}

rk__batch rk__batch_open(rk_proc *self, rk_term packed) {
    rk__batch batch;
    rk_assert_match(self, packed, "{%, %, %, %, %, %}", &batch.first, &batch.count, &batch.items,
                    &batch.failures, &batch.losses, &batch.alone);
    return batch;
}

void rk__batch_skip(rk__batch *batch, size_t count) {
    batch->first += count;
    batch->count -= count;
    if (batch->count == 0)
        batch->items = RK_NIL;
    for (; count > 0 && batch->count > 0; count--)
        batch->items = rk_tail(batch->items);
}

rk__batch rk__batch_cut(rk_proc *self, rk__batch *batch, size_t count) {
    rk__batch head = *batch;
    head.count = count;
    if (count < batch->count) {
        rk_term reversed = RK_NIL, item;
        for (size_t i = 0; i < count && rk_list_next(&head.items, &item); i++)
            reversed = rk_cons(self, item, reversed);
        head.items = rk_reverse(self, reversed);
    }
    rk__batch_skip(batch, count);
    return head;
}

rk__agenda rk__agenda_new(rk_proc *self, rk__job *job, rk_term items) {
    bool is_stream = rk_is_placeholder(items);
    return (rk__agenda){.job = job,
                        .front = is_stream ? RK_NIL : items,
                        .back = RK_NIL,
                        .fresh = rk__job_read(&job->total),
                        .again = rk_map_new(self),
                        .suspects = rk_map_new(self),
                        .accused = rk_map_new(self),
                        .source = is_stream ? items : RK_NONE};
}

static void add_one(rk_proc *self, rk__agenda *agenda, rk_term *end, rk_term item) {
    *end = rk_cons(self, item, *end);
    agenda->fresh++;
    rk__job_count(&agenda->job->total, 1);
}

void rk__agenda_add(rk_proc *self, rk__agenda *agenda, rk_term tasks) {
    bool last = agenda->job->ordered;
    RK_FOR_EACH(task, last ? tasks : rk_reverse(self, tasks))
        add_one(self, agenda, last ? &agenda->back : &agenda->front, task);
}

void rk__agenda_refill(rk_proc *self, rk__agenda *agenda, size_t wanted) {
    while (!rk_is_none(agenda->source) && agenda->fresh < wanted) {
        rk_term item;
        rk_status status = rk_stream_next(self, agenda->source, RK_NO_WAIT, &item);
        if (status == RK_TIMEOUT)
            return;
        if (status == RK_OK) {
            add_one(self, agenda, &agenda->back, item);
        } else {
            agenda->source_failure = status == RK_CLOSED ? RK_NONE : rk_reason(self);
            agenda->source = RK_NONE;
        }
    }
}

void rk__agenda_return(rk_proc *self, rk__agenda *agenda, const rk__batch *batch) {
    if (batch->count == 0)
        return;
    rk_term *shelf = batch->losses > 1 ? &agenda->accused
                     : batch->losses   ? &agenda->suspects
                                       : &agenda->again;
    *shelf = rk_map_put(self, *shelf, rk_uint(self, batch->first), rk__batch_pack(self, batch));
    agenda->returned += batch->count;
}

static rk__batch take_returned(rk_proc *self, rk__agenda *agenda, rk_term *shelf, size_t most) {
    rk_term key, packed;
    rk_map_cursor lowest = rk_map_begin(*shelf);
    rk_map_next(&lowest, &key, &packed);
    *shelf = rk_map_remove(self, *shelf, key);
    rk__batch rest = rk__batch_open(self, packed);
    agenda->returned -= rest.count;
    rk__batch taken = rk__batch_cut(self, &rest, rest.alone ? 1 : rk__min(most, rest.count));
    rk__agenda_return(self, agenda, &rest);
    return taken;
}

static rk_term take_fresh(rk_proc *self, rk__agenda *agenda) {
    if (rk_is_nil(agenda->front)) {
        agenda->front = rk_reverse(self, agenda->back);
        agenda->back = RK_NIL;
    }
    rk_term item = rk_head(agenda->front);
    agenda->front = rk_tail(agenda->front);
    agenda->fresh--;
    agenda->next_index++;
    return item;
}

rk__batch rk__agenda_take(rk_proc *self, rk__agenda *agenda, size_t most, size_t limit) {
    if (rk_map_size(agenda->again) > 0)
        return take_returned(self, agenda, &agenda->again, most);
    rk__batch batch = {.first = agenda->next_index, .items = RK_NIL};
    for (; batch.count < most && agenda->fresh > 0 && agenda->next_index < limit; batch.count++) {
        rk_term item = take_fresh(self, agenda);
        batch.items = rk_cons(self, item, batch.items);
    }
    batch.items = rk_reverse(self, batch.items);
    return batch;
}

rk__batch rk__agenda_take_one(rk_proc *self, rk__agenda *agenda, rk_term *shelf) {
    return take_returned(self, agenda, shelf, 1);
}
