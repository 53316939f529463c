/* profiler.c: a signal handler copies the thread's stack into a slot, and the client's thread
 * unwinds it from there. So the handler takes no lock, and follows no pointer that it finds in a
 * frame.
 */
#include "inspect/profiler.h"

#include "platform/capture.h"
#include "platform/cores.h"
#include "platform/os.h"
#include "platform/sampler.h"
#include "platform/thread_probe.h"
#include "process/label.h"
#include "sched/stack/stack.h"

enum {
    ROUND_NS = 20000000,
    ROUNDS_PER_PROGRESS = 10,
    SEARCH_SHARE = 50, /* looking for new threads takes at most one such part of a core */
    SPARE_SLOTS = 32
};

enum {
    VACANT,
    FILLING,
    FILLED
};

/* Release and acquire on `state` hand a slot from a handler to the client's thread, and back. */
typedef struct {
    _Atomic int state;
    rk__sample_head head;
    rk__registers registers;
    rk__stack_image stack;
} slot;

/* Starting the sampler publishes all but `is_taken` to the handlers. */
static struct {
    _Atomic bool is_taken; /* by a client; acquire and release pass the rest to the next */
    slot *slots;
    char *buffers; /* one of RK_CAPTURE_BYTES for each slot, touched only as far as it is used */
    size_t count;
    _Atomic uint64_t lost; /* relaxed: a statistic */
} profiler;

/* In the signal handler */

/* The lowest slots are used first, so that few buffers take memory. */
static slot *claim_slot(void) {
    for (slot *place = profiler.slots; place < profiler.slots + profiler.count; place++) {
        int vacant = VACANT;
        if (atomic_compare_exchange_strong_explicit(&place->state, &vacant, FILLING,
                                                    memory_order_acquire, memory_order_relaxed))
            return place;
    }
    return NULL;
}

/* A process that has left the table may have freed its label already. */
static void name_sample(rk__sample_head *head, rk__task *task) {
    _Static_assert(sizeof head->label == RK_LABEL_SIZE, "a label fits");
    rk_proc *self = task ? rk__proc_of(task) : NULL;
    head->is_process = self != NULL;
    if (!self)
        rk__os_thread_name(head->label);
    else if (rk__state_is_of(rk__peek(self), rk__pid_of(self)))
        head->function = (uintptr_t)rk__label_unlocked(self, head->label);
    else
        head->function = (uintptr_t)self->origin;
}

/* Where to stop copying. A thread in the middle of a switch is not on its task's stack. */
static uintptr_t stack_top(const rk__task *task, uintptr_t pointer) {
    const rk__stack *stack = task ? task->stack : NULL;
    bool is_on_it = stack && pointer > (uintptr_t)stack->base && pointer <= (uintptr_t)stack->top;
    return is_on_it ? (uintptr_t)stack->top : UINTPTR_MAX;
}

static void take_sample(const void *context, unsigned periods) {
    slot *place = claim_slot();
    if (!place) {
        atomic_fetch_add_explicit(&profiler.lost, periods, memory_order_relaxed);
        return;
    }
    rk__task *task = rk__running_task();
    place->head = (rk__sample_head){.periods = periods};
    name_sample(&place->head, task);
    place->registers = rk__registers_in(context);
    place->stack =
        rk__copy_stack(place->registers.sp, stack_top(task, place->registers.sp),
                       profiler.buffers + (size_t)(place - profiler.slots) * RK_CAPTURE_BYTES);
    atomic_store_explicit(&place->state, FILLED, memory_order_release);
}

/* On the client's thread */

static void send_samples(rk__part_sink *sink, rk__unwind_cache *cache) {
    struct {
        rk__sample_head head;
        uintptr_t frames[RK_MOST_SAMPLE_FRAMES];
    } sample;
    for (slot *place = profiler.slots; place < profiler.slots + profiler.count; place++) {
        if (atomic_load_explicit(&place->state, memory_order_acquire) != FILLED)
            continue;
        bool is_complete;
        sample.head = place->head;
        sample.head.depth =
            (uint16_t)rk__unwind_deeply(cache, place->registers, place->stack, sample.frames,
                                        RK_MOST_SAMPLE_FRAMES, &is_complete);
        sample.head.is_complete = is_complete;
        atomic_store_explicit(&place->state, VACANT, memory_order_release);
        sink->put(sink, RK_PART_SAMPLE, &sample,
                  sizeof sample.head + sample.head.depth * sizeof *sample.frames);
    }
}

static void send_progress(rk__part_sink *sink, int64_t cpu_at_start) {
    rk__profile_progress progress = {rk__os_process_cpu_time() - cpu_at_start,
                                     atomic_load_explicit(&profiler.lost, memory_order_relaxed)};
    sink->put(sink, RK_PART_PROFILE_PROGRESS, &progress, sizeof progress);
}

static const char *sample_until_hang_up(rk__client *client, uint32_t rate,
                                        rk__unwind_cache *cache) {
    rk__part_sink *sink = rk__client_sink(client);
    int64_t cpu_at_start = rk__os_process_cpu_time(), next_search = 0;
    bool has_signal = true;
    unsigned round = 0;
    atomic_store_explicit(&profiler.lost, 0, memory_order_relaxed);
    rk__sampler_start(RK_NS_PER_SECOND / rate, take_sample);
    do {
        if (rk__os_now() >= next_search) {
            int64_t before = rk__os_thread_cpu_time(rk__os_thread_id());
            has_signal = rk__sampler_find_threads();
            next_search =
                rk__os_now() + SEARCH_SHARE * (rk__os_thread_cpu_time(rk__os_thread_id()) - before);
        }
        send_samples(sink, cache);
        if (round++ % ROUNDS_PER_PROGRESS == 0)
            send_progress(sink, cpu_at_start);
    } while (has_signal && rk__client_wait(client, rk__os_now() + ROUND_NS));
    rk__sampler_stop();
    send_samples(sink, cache);
    send_progress(sink, cpu_at_start);
    return has_signal ? NULL : "it has installed a handler of its own for the sampler's signal";
}

const char *rk__serve_profile(rk__client *client, const void *bytes, size_t size) {
    rk__profile_request request;
    rk__part_read(&request, sizeof request, bytes, size);
    if (request.rate == 0 || request.rate > RK_HIGHEST_SAMPLE_RATE)
        return "it cannot sample at that rate";
    if (atomic_exchange_explicit(&profiler.is_taken, true, memory_order_acquire))
        return "it is being profiled already";
    /* Room for a quarter of a second, in which this thread may not get a core. */
    profiler.count = SPARE_SLOTS + rk__available_cores() * request.rate / 4;
    size_t span = profiler.count * (RK_CAPTURE_BYTES + sizeof(slot));
    rk__unwind_cache *cache = rk__unwind_cache_new();
    const char *error = "it has no memory left for samples";
    if (cache && (profiler.buffers = rk__os_map(span, 0))) {
        rk__os_use_huge_pages(profiler.buffers, span, false);
        profiler.slots = (slot *)(void *)(profiler.buffers + profiler.count * RK_CAPTURE_BYTES);
        error = sample_until_hang_up(client, request.rate, cache);
        rk__os_unmap(profiler.buffers, span);
    }
    rk__unwind_cache_free(cache);
    atomic_store_explicit(&profiler.is_taken, false, memory_order_release);
    return error;
}
