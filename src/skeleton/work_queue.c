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

rk__work_queue rk__work_queue_new(rk_proc *self, rk__job *job, rk_term items) {
    bool is_stream = rk_is_placeholder(items);
    return (rk__work_queue){.job = job,
                            .front = is_stream ? RK_NIL : items,
                            .back = RK_NIL,
                            .fresh = rk__job_read(&job->total),
                            .again = rk_map_new(self),
                            .suspects = rk_map_new(self),
                            .repeat_suspects = rk_map_new(self),
                            .paused = rk_map_new(self),
                            .source = is_stream ? items : RK_NONE};
}

static void add_one(rk_proc *self, rk__work_queue *work_queue, rk_term *end, rk_term item) {
    *end = rk_cons(self, item, *end);
    work_queue->fresh++;
    rk__job_count(&work_queue->job->total, 1);
}

void rk__work_queue_add(rk_proc *self, rk__work_queue *work_queue, rk_term tasks) {
    bool last = work_queue->job->ordered;
    RK_FOR_EACH(task, last ? tasks : rk_reverse(self, tasks))
        add_one(self, work_queue, last ? &work_queue->back : &work_queue->front, task);
}

void rk__work_queue_refill(rk_proc *self, rk__work_queue *work_queue, size_t wanted) {
    while (!rk_is_none(work_queue->source) && work_queue->fresh < wanted) {
        rk_term item;
        rk_status status = rk_stream_next(self, work_queue->source, RK_NO_WAIT, &item);
        if (status == RK_TIMEOUT)
            return;
        if (status == RK_OK) {
            add_one(self, work_queue, &work_queue->back, item);
        } else {
            work_queue->source_failure = status == RK_CLOSED ? RK_NONE : rk_reason(self);
            work_queue->source = RK_NONE;
        }
    }
}

void rk__work_queue_return(rk_proc *self, rk__work_queue *work_queue, const rk__batch *batch) {
    if (batch->count == 0)
        return;
    rk_term *returned_map = batch->losses > 1 ? &work_queue->repeat_suspects
                            : batch->losses   ? &work_queue->suspects
                                              : &work_queue->again;
    *returned_map =
        rk_map_put(self, *returned_map, rk_uint(self, batch->first), rk__batch_pack(self, batch));
    work_queue->returned += batch->count;
}

void rk__work_queue_pause(rk_proc *self, rk__work_queue *work_queue, const rk__batch *batch,
                          int64_t due, rk_pe pe) {
    rk_term key = rk_make(self, "{%, %}", due, batch->first);
    rk_term value = rk_make(self, "{%, %}", pe, rk__batch_pack(self, batch));
    work_queue->paused = rk_map_put(self, work_queue->paused, key, value);
    work_queue->returned++;
}

bool rk__work_queue_next_paused(rk_proc *self, rk_map_cursor *cursor, rk__paused_item *item) {
    rk_term value;
    if (!rk_map_next(cursor, &item->key, &value))
        return false;
    item->due = rk_int_value(rk_element(item->key, 0));
    item->pe = (rk_pe)rk_int_value(rk_element(value, 0));
    item->batch = rk__batch_open(self, rk_element(value, 1));
    return true;
}

rk__batch rk__work_queue_take_paused(rk_proc *self, rk__work_queue *work_queue,
                                     const rk__paused_item *item) {
    work_queue->paused = rk_map_remove(self, work_queue->paused, item->key);
    work_queue->returned--;
    return item->batch;
}

static rk__batch take_returned(rk_proc *self, rk__work_queue *work_queue, rk_term *returned_map,
                               size_t most) {
    rk_term key, packed;
    rk_map_cursor lowest = rk_map_begin(*returned_map);
    rk_map_next(&lowest, &key, &packed);
    *returned_map = rk_map_remove(self, *returned_map, key);
    rk__batch rest = rk__batch_open(self, packed);
    work_queue->returned -= rest.count;
    rk__batch taken = rk__batch_cut(self, &rest, rest.alone ? 1 : rk__min(most, rest.count));
    rk__work_queue_return(self, work_queue, &rest);
    return taken;
}

static rk_term take_fresh(rk_proc *self, rk__work_queue *work_queue) {
    if (rk_is_nil(work_queue->front)) {
        work_queue->front = rk_reverse(self, work_queue->back);
        work_queue->back = RK_NIL;
    }
    rk_term item = rk_head(work_queue->front);
    work_queue->front = rk_tail(work_queue->front);
    work_queue->fresh--;
    work_queue->next_index++;
    return item;
}

rk__batch rk__work_queue_take(rk_proc *self, rk__work_queue *work_queue, size_t most,
                              size_t limit) {
    if (rk_map_size(work_queue->again) > 0)
        return take_returned(self, work_queue, &work_queue->again, most);
    rk__batch batch = {.first = work_queue->next_index, .items = RK_NIL};
    for (; batch.count < most && work_queue->fresh > 0 && work_queue->next_index < limit;
         batch.count++) {
        rk_term item = take_fresh(self, work_queue);
        batch.items = rk_cons(self, item, batch.items);
    }
    batch.items = rk_reverse(self, batch.items);
    return batch;
}

rk__batch rk__work_queue_take_one(rk_proc *self, rk__work_queue *work_queue,
                                  rk_term *returned_map) {
    return take_returned(self, work_queue, returned_map, 1);
}
