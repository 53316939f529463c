/* log_queue.c: the queue of entries, and the thread `rk-log`, which alone runs the handler.
 *
 * The queue is two buffers. Any thread appends to one under the mutex, while the log's thread works
 * through the other with no lock held. An entry for the default handler is queued as its text, so a
 * stalled standard error keeps no term alive. One for a user's handler carries a copy of its
 * fields.
 *
 * Invariant: every entry is handled once, in the order of its queueing, or is counted as dropped.
 * Design: docs/design/log.md
 */
#include "process/log/log_queue.h"

#include "heap/message.h"
#include "platform/lock.h"
#include "platform/output.h"
#include "process/log/log.h"
#include "process/log/log_text.h"
#include "sched/failure.h"
#include "sched/task.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 2 * RK_LOG_TEXT_MAX,
    FIELDS_LIMIT = 16 << 20, /* bytes; once the queued fields weigh this much, the queue is full */
    THREAD_STACK = 1 << 20,  /* the user's handler runs on it */

    PROMPT_NS = 1000000,        /* a handler that takes longer for an entry is not waited for */
    KEEP_SCHEDULER_NS = 500000, /* how long a process waits before it gives up its scheduler */
    PATIENCE_NS = 20000000,     /* and how long in all */
    WAITS_PER_SECOND = 1000,    /* past this, processes wait only when the queue is filling up */
    FLUSH_LOOK_NS = 10000000
};

typedef struct {
    size_t size; /* of `text` */
    bool
        is_text; /* or else `text` is the entry's process, message and detail, each with its zero */
    size_t weight; /* of `fields` */
    rk__message *fields;
    rk_log_level level;
    int64_t time;
    rk_term pid;
    uint64_t dropped;
    char text[];
} record;

static _Alignas(record) char buffers[2][BUFFER_SIZE];

static struct {
    RK_MUTEX(RK_RANK_LOG_QUEUE) mutex; /* guards this group */
    rk__condition work, handler_returned;
    unsigned filling;        /* the index of the buffer that takes new records */
    size_t used;             /* of that buffer */
    size_t weight;           /* of the fields in both buffers */
    bool overflowed;         /* an entry has been refused since the buffers were last swapped */
    rk_log_handler *handler; /* null for the default */
    void *data;
    uint64_t calls; /* of a user's handler: odd while one is under way */
    int64_t waits_used_until;
    rk__os_thread thread;
    bool stopping;

    /* Sequentially consistent. The counts are of records, and wrap. */
    _Atomic pid_t owner; /* the OS process in which the thread runs, or zero */
    _Atomic uint32_t queued, handled, waiters;
    _Atomic uint64_t stalled_at; /* `handled` plus one, as a flush that gave up found it */
    _Atomic uint64_t dropped;
    _Atomic bool is_slow, has_handler;
} queue;

static __thread bool on_log_thread;

static size_t footprint(size_t text_size) {
    return rk__round_up(sizeof(record) + text_size, _Alignof(record));
}

/* The log's thread */

static jmp_buf escape;

static void on_handler_failure(const char *kind, const char *text) {
    rk_log_entry entry = {.level = RK_LOG_ERROR, .process = "", .detail = ""};
    char message[640];
    (void)snprintf(message, sizeof message, "the log's handler failed with %s: %s", kind, text);
    entry.message = message;
    entry.time = rk__os_wall_clock();
    rk_log_to_stderr(&entry, NULL);
    longjmp(escape, 1);
}

/* A programming error in the handler has no process to end. The entry goes to standard error. */
static void call_guarded(rk_log_handler *handler, const rk_log_entry *entry, void *data) {
    rk__assert_may_block("the log's handler");
    if (setjmp(escape) == 0) {
        rk__catch_failures(on_handler_failure);
        handler(entry, data);
    } else {
        rk_log_to_stderr(entry, NULL);
    }
    rk__catch_failures(NULL);
}

static void call_handler(const record *item) {
    rk_log_entry entry = {item->level, item->time, item->pid, item->text, .dropped = item->dropped};
    entry.message = entry.process + strlen(entry.process) + 1;
    entry.detail = entry.message + strlen(entry.message) + 1;
    entry.fields = item->fields ? item->fields->term : RK_NONE;

    rk__mutex_lock(&queue.mutex);
    rk_log_handler *handler = queue.handler ? queue.handler : rk_log_to_stderr;
    void *data = queue.data;
    queue.calls++;
    rk__mutex_unlock(&queue.mutex);
    call_guarded(handler, &entry, data);
    rk__message_free(item->fields);
    rk__mutex_lock(&queue.mutex);
    queue.calls++;
    queue.weight -= item->weight;
    rk__condition_wake_all(&queue.handler_returned);
    rk__mutex_unlock(&queue.mutex);
}

static void write_to_stderr(const char *text, size_t size) {
    rk__assert_may_block("a write to standard error");
    (void)rk__os_write_all(STDERR_FILENO, text, size); /* there is nowhere left to complain */
}

static void handle_all(const char *buffer, size_t used) {
    int64_t start = rk__os_now(), count = 0;
    for (size_t at = 0; at < used;) {
        const record *item = (const record *)(const void *)(buffer + at);
        if (item->is_text)
            write_to_stderr(item->text, item->size);
        else
            call_handler(item);
        at += footprint(item->size);
        atomic_store(&queue.is_slow, rk__os_now() - start > ++count * PROMPT_NS);
        atomic_fetch_add(&queue.handled, 1);
    }
    if (atomic_load(&queue.waiters) > 0)
        rk__os_wake_all(&queue.handled);
}

static void *log_main(void *unused) {
    rk__os_adopt_thread("rk-log");
    on_log_thread = true;
    sigset_t broken_pipe; /* for the sake of a user's handler that writes */
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);

    rk__mutex_lock(&queue.mutex);
    while (!queue.stopping) {
        if (queue.used == 0) {
            rk__condition_wait(&queue.work, &queue.mutex, RK_NEVER);
            continue;
        }
        const char *buffer = buffers[queue.filling];
        size_t used = queue.used;
        bool overflowed = queue.overflowed;
        queue.filling ^= 1;
        queue.used = 0;
        queue.overflowed = false;
        rk__mutex_unlock(&queue.mutex);
        if (overflowed) /* so that the count is reported even if nothing more is logged */
            rk__log_write(RK_LOG_WARNING, RK_NONE,
                          "the log's queue was full, because its output did not keep up", RK_NONE,
                          NULL);
        handle_all(buffer, used);
        rk__mutex_lock(&queue.mutex);
    }
    rk__mutex_unlock(&queue.mutex);
    return unused;
}

/* Waiting for the handler */

/* Sleeps until `target` records have been handled, or until `deadline`, and says which. */
static bool await_handled(uint32_t target, int64_t deadline) {
    uint32_t handled;
    atomic_fetch_add(&queue.waiters, 1);
    while ((int32_t)(target - (handled = atomic_load(&queue.handled))) > 0 &&
           rk__os_now() < deadline)
        rk__os_wait(&queue.handled, handled, deadline);
    atomic_fetch_sub(&queue.waiters, 1);
    return (int32_t)(target - handled) <= 0;
}

bool rk__log_queue_flush(void) {
    uint32_t target = atomic_load(&queue.queued), handled = atomic_load(&queue.handled);
    if (on_log_thread || atomic_load(&queue.owner) != getpid())
        return handled == target;
    int64_t progressed = rk__os_now();
    while (!await_handled(target, rk__os_now() + FLUSH_LOOK_NS)) {
        if (handled != atomic_load(&queue.handled)) {
            handled = atomic_load(&queue.handled);
            progressed = rk__os_now();
        } else if (atomic_load(&queue.stalled_at) == handled + (uint64_t)1 ||
                   rk__os_now() - progressed > RK_STALL_MS * (int64_t)1000000) {
            atomic_store(&queue.stalled_at, handled + (uint64_t)1);
            return false;
        }
    }
    return true;
}

void rk__log_queue_keep_pace(void) {
    rk__assert_may_block("a wait for the log");
    uint32_t target = atomic_load(&queue.queued);
    if (atomic_load(&queue.is_slow) || !atomic_load(&queue.owner))
        return;
    int64_t now = rk__os_now();
    rk__mutex_lock(&queue.mutex);
    bool waits = queue.used > BUFFER_SIZE / 4 ||
                 rk__rate_allows(&queue.waits_used_until, now, RK_NS_PER_SECOND / WAITS_PER_SECOND);
    rk__mutex_unlock(&queue.mutex);
    if (!waits || await_handled(target, now + KEEP_SCHEDULER_NS))
        return;
    int saved = errno;
    rk__task_hand_off(rk__running_task());
    errno = saved;
    if (!await_handled(target, now + PATIENCE_NS))
        atomic_store(&queue.is_slow, true);
}

bool rk__log_queue_needs_runtime(void) {
    rk__mutex_lock(&queue.mutex);
    bool needs = queue.weight > 0 || queue.calls % 2 == 1;
    rk__mutex_unlock(&queue.mutex);
    return needs;
}

/* Starting and stopping */

static void drain(const char *last_message) {
    if (rk__log_queue_flush() && atomic_load(&queue.dropped) > 0)
        rk__log_write(RK_LOG_WARNING, RK_NONE, last_message, RK_NONE, NULL);
    rk__log_queue_flush();
}

static void drain_at_exit(void) {
    if (atomic_load(&queue.owner) == getpid())
        drain("the program is ending");
}

/* The mutex is held. If the thread cannot start, the next entry tries again. */
static void start_thread(void) {
    static bool registered;
    if (atomic_load(&queue.owner) ||
        !rk__os_thread_start(&queue.thread, THREAD_STACK, log_main, NULL))
        return;
    atomic_store(&queue.owner, getpid());
    rk__set_log_flusher(rk__log_queue_flush);
    registered = registered || atexit(drain_at_exit) == 0;
}

void rk__log_queue_start(void) {
    rk__mutex_lock(&queue.mutex);
    if (atomic_load(&queue.owner) != getpid()) /* a forked child has none of its parent's threads */
        atomic_store(&queue.owner, 0);
    start_thread();
    rk__mutex_unlock(&queue.mutex);
}

void rk__log_queue_stop(void) {
    drain("the runtime has stopped");
    rk__mutex_lock(&queue.mutex);
    bool has_thread = atomic_load(&queue.owner) != 0;
    bool stops =
        has_thread && !queue.stopping && atomic_load(&queue.handled) == atomic_load(&queue.queued);
    queue.stopping |= stops;
    rk__condition_wake_one(&queue.work);
    rk__mutex_unlock(&queue.mutex);
    if (!stops) {
        if (!has_thread && !rk__log_queue_flush())
            rk__last_words(
                "rookery: error: entries of the log are lost: its thread cannot start\n");
        return;
    }
    rk__os_thread_join(&queue.thread);
    rk__mutex_lock(&queue.mutex);
    queue.stopping = false;
    atomic_store(&queue.owner, 0);
    if (queue.used > 0)
        start_thread();
    rk__mutex_unlock(&queue.mutex);
}

/* Adding entries */

typedef struct {
    const char *bytes;
    size_t size;
} piece;

/* Appends a record whose text is the `pieces`. If there is no room, counts it as dropped, together
 * with the entries whose count it was to carry. */
static bool append(record *head, const piece *pieces, size_t count) {
    for (size_t i = 0; i < count; i++)
        head->size += pieces[i].size;
    rk__mutex_lock(&queue.mutex);
    bool fits = footprint(head->size) <= BUFFER_SIZE - queue.used &&
                (head->weight == 0 || queue.weight < FIELDS_LIMIT);
    if (fits) {
        record *item = (record *)(void *)(buffers[queue.filling] + queue.used);
        *item = *head;
        char *end = item->text;
        for (size_t i = 0; i < count; end += pieces[i++].size)
            memcpy(end, pieces[i].bytes, pieces[i].size);
        queue.used += footprint(head->size);
        queue.weight += head->weight;
        atomic_fetch_add(&queue.queued, 1);
        start_thread();
        rk__condition_wake_one(&queue.work);
    } else {
        queue.overflowed = true;
        atomic_fetch_add(&queue.dropped, head->dropped + 1);
    }
    rk__mutex_unlock(&queue.mutex);
    return fits;
}

static void append_text(const rk_log_entry *entry) {
    rk__log_text text;
    rk__log_text_make(&text, entry);
    append(&(record){.is_text = true, .dropped = entry->dropped}, &(piece){text.bytes, text.size},
           1);
    rk__log_text_free(&text);
}

/* Without memory for a copy of its fields, the entry goes without them. */
static void append_entry(const rk_log_entry *entry) {
    record head = {
        .level = entry->level, .time = entry->time, .pid = entry->pid, .dropped = entry->dropped};
    if (!rk__is_none(entry->fields)) {
        rk__assert_may_block("a copy of a log entry's fields");
        if ((head.fields = rk__message_pack(entry->fields)))
            head.weight = rk__message_weight(head.fields);
    }
    const piece pieces[] = {{entry->process, strlen(entry->process) + 1},
                            {entry->message, strlen(entry->message) + 1},
                            {entry->detail, strlen(entry->detail) + 1}};
    if (!append(&head, pieces, RK_COUNT_OF(pieces)))
        rk__message_free(head.fields);
}

void rk__log_queue_add(const rk_log_entry *entry) {
    rk_log_entry counted = *entry;
    counted.dropped = atomic_exchange(&queue.dropped, 0);
    if (atomic_load(&queue.has_handler))
        append_entry(&counted);
    else
        append_text(&counted);
}

void rk__log_queue_count_dropped(void) {
    atomic_fetch_add(&queue.dropped, 1);
}

void rk_log_to_stderr(const rk_log_entry *entry, void *data) {
    (void)data;
    if (!on_log_thread) {
        append_text(entry);
        return;
    }
    rk__log_text text;
    rk__log_text_make(&text, entry);
    write_to_stderr(text.bytes, text.size);
    rk__log_text_free(&text);
}

void rk_set_log_handler(rk_log_handler *handler, void *data) {
    if (atomic_load(&queue.has_handler)) /* the old handler gets what was logged in its time */
        rk__log_queue_flush();
    rk__mutex_lock(&queue.mutex);
    queue.handler = handler == rk_log_to_stderr ? NULL : handler;
    queue.data = data;
    atomic_store(&queue.has_handler, queue.handler != NULL);
    for (uint64_t calls = queue.calls; calls % 2 == 1 && queue.calls == calls && !on_log_thread;)
        rk__condition_wait(&queue.handler_returned, &queue.mutex, RK_NEVER);
    rk__mutex_unlock(&queue.mutex);
}

bool rk_log_flush(void) {
    return rk__log_queue_flush();
}
