/* perform.c: real processes that allocate and drop lists as the model says. */
#include "replay/model.h"
#include "support.h"

#include <rookery.h>

enum {
    CELL_BYTES = 16,
    STEP_CELLS = 8,
    STEP_BYTES = STEP_CELLS * CELL_BYTES,
    LISTS = 32, /* few, since the collector scans each as a root */
    LISTS_IN_USE = 16
};

/* Data that dies in the order of its birth, one list at a time. */
typedef struct {
    rk_term lists[LISTS];
    uint64_t sizes[LISTS], total;
    size_t oldest, newest;
} generation_queue;

typedef struct {
    generation_queue brief, lasting;
    rk_term permanent;
    uint64_t permanent_size;
    double lasting_owed;
    uint64_t allocation_owed;
} live_data;

/* A process can be given only terms, and runtimes come one at a time. */
static struct {
    const stint *stints, *end;
    rk_heap_options heap;
    live_data live_data;
} script;

static void lengthen(rk_proc *self, rk_term *list) {
    rk_term cells = rk_is_none(*list) ? RK_NIL : *list;
    for (int i = 0; i < STEP_CELLS; i++)
        cells = rk_cons(self, RK_NIL, cells);
    *list = cells;
}

static void trim(generation_queue *queue, uint64_t limit) {
    while (queue->total > limit) {
        queue->total -= queue->sizes[queue->oldest];
        queue->sizes[queue->oldest] = 0;
        queue->lists[queue->oldest] = RK_NONE;
        if (queue->oldest != queue->newest)
            queue->oldest = (queue->oldest + 1) % LISTS;
    }
}

static void add_step(rk_proc *self, generation_queue *queue, uint64_t limit) {
    size_t next = (queue->newest + 1) % LISTS;
    if (queue->sizes[queue->newest] > limit / LISTS_IN_USE && next != queue->oldest)
        queue->newest = next;
    lengthen(self, &queue->lists[queue->newest]);
    queue->sizes[queue->newest] += STEP_BYTES;
    queue->total += STEP_BYTES;
    trim(queue, limit);
}

static void play_stint(rk_proc *self, live_data *h, const stint *part) {
    double lasting_per_step =
        (double)part->lasting * (double)STEP_BYTES / (double)rk__max(part->allocated, 1);
    for (h->allocation_owed += part->allocated; h->allocation_owed >= STEP_BYTES;
         h->allocation_owed -= STEP_BYTES) {
        h->lasting_owed += lasting_per_step;
        if (h->lasting_owed < (double)STEP_BYTES) {
            add_step(self, &h->brief, part->window);
            continue;
        }
        h->lasting_owed -= (double)STEP_BYTES;
        if (h->permanent_size < part->permanent) {
            lengthen(self, &h->permanent);
            h->permanent_size += STEP_BYTES;
        } else {
            add_step(self, &h->lasting, part->held - part->permanent);
        }
    }
    trim(&h->brief, part->window);
    trim(&h->lasting, part->held - part->permanent);
}

static void actor(rk_proc *self, rk_term director) {
    live_data *h = &script.live_data;
    *h = (live_data){0};
    rk_root_add(self, h->brief.lists, LISTS);
    rk_root_add(self, h->lasting.lists, LISTS);
    rk_root_add(self, &h->permanent, 1);
    for (size_t left = stints_of_process(script.stints, script.end); left > 0; left--) {
        /* A heap grows more slowly if its process waits between collections. */
        if (script.stints->waited) {
            rk_send(self, director, rk_self(self));
            (void)rk_receive(self, RK_FOREVER);
        }
        play_stint(self, h, script.stints++);
    }
}

static void direct(rk_proc *self, rk_term argv) {
    (void)argv;
    while (script.stints < script.end) {
        rk_term monitor, message;
        rk_spawn_options options = {.monitor = &monitor, .heap = script.heap};
        rk_term pid = rk_spawn_with(self, actor, rk_self(self), &options);
        while (rk_equal(message = rk_receive(self, RK_FOREVER), pid))
            rk_send(self, pid, RK_NIL);
        if (!rk_match(self, message, "{'DOWN', _, process, _, normal}"))
            rk_exit(self, message);
    }
}

void perform(const stint *stints, size_t count, rk_heap_options heap, const char *log_path) {
    script.stints = stints;
    script.end = stints + count;
    script.heap = heap;
    rk_options options = {.schedulers = 1,
                          .long_stretch = RK_FOREVER,
                          .ignore_environment = true,
                          .telemetry = {.mask = RK_TELEMETRY_GC, .file = log_path}};
    if (rk_main_with(0, NULL, direct, &options) != 0 || rk_telemetry_lost() > 0)
        fatal("the replay failed; a lower --limit needs less memory");
}
