/* message_view.c: one packed term that many messages stand for. */
#include "heap/heap.h"
#include "heap/message.h"

/* The `data` of the shared object is the original. */
static void free_original(rk__shared *shared) {
    rk__message_free(shared->data);
    rk__pool_free(shared, sizeof *shared);
}

static rk__message *new_view(rk__shared *shared) {
    rk__message *view = rk__pool_alloc(rk__message_size(1));
    if (view) {
        const rk__message *original = shared->data;
        *view = (rk__message){.term = original->term, .length = 1, .is_view = true};
        view->words[0] = (rk__word)shared;
        rk__shared_retain(shared);
    }
    return view;
}

rk__message *rk__message_share(rk__message *original) {
    rk__shared *shared = rk__pool_alloc(sizeof *shared);
    if (!shared) {
        rk__message_free(original);
        return NULL;
    }
    *shared = (rk__shared){
        .destroy = free_original, .data = original, .weight = rk__message_weight(original)};
    rk__message *view = new_view(shared);
    if (!view)
        free_original(shared);
    return view;
}

rk__message *rk__message_view(const rk__message *view) {
    return new_view(rk__message_shared(view));
}

rk_term rk__message_open_view(rk_proc *self, rk__message *view) {
    rk_term term;
    rk__message *copy = NULL;
    bool copied = rk__copy_in_quickly(self, view->term, &term) ||
                  (copy = rk__message_pack(view->term)) != NULL;
    rk__message_free(view);
    if (!copied)
        rk__fail_allocation(self);
    return copy ? rk__message_open(self, copy) : term;
}
