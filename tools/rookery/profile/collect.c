/* collect.c: see collect.h. Equal samples are only counted as they come. Their names are looked up
 * at the end, since reading a large library takes longer than a PE can keep its samples.
 */
#include "profile/collect.h"

#include "inspect/profiler.h"
#include "live/program.h"
#include "platform/os.h"
#include "platform/symbols.h"
#include "symbols.h"
#include "text.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    ROUND_MS = 100,
    SEARCH_NS = 250000000,
    PATIENCE_SECONDS = 5 /* for a PE's last samples */
};

typedef struct {
    live_program connection; /* to this PE alone */
    symbols *names;
    rk__profile_progress progress;
    bool has_begun, has_finished;
} sampled_pe;

/* A sample, as far as its last frame. Equal ones have equal bytes. */
typedef struct {
    uint64_t pe; /* its place in `pes` */
    rk__sample_head head;
    uint64_t frames[RK_MOST_SAMPLE_FRAMES];
} sample;

typedef struct {
    const profile_settings *settings;
    uint64_t program;
    uid_t user;
    rk__vector pes;
    rk__string_table samples;
    rk__vector periods; /* for each of `samples` */
} collection;

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number) {
    is_interrupted = number;
}

static live_pe *link_of(const sampled_pe *pe) {
    return pe->connection.pes;
}

/* Finding PEs */

static bool is_known(const collection *all, pid_t os_pid) {
    RK_FOR_EACH_IN(sampled_pe, pe, &all->pes)
        if (link_of(pe)->os_pid == os_pid)
            return true;
    return false;
}

/* Takes over the connections of the PEs that are new, and closes the others. */
static void adopt(collection *all, live_program *program) {
    for (live_pe *link = program->pes; link < program->pes + program->count; link++) {
        if (is_known(all, link->os_pid))
            continue;
        sampled_pe *pe = VECTOR_PUSH(&all->pes, sampled_pe);
        *pe = (sampled_pe){.connection = {.pes = allocate(sizeof *link), .count = 1},
                           .names = symbols_of_process(link->os_pid)};
        *link_of(pe) = *link;
        *link = (live_pe){.fd = -1};
        live_ask(link_of(pe), RK_REQUEST_PROFILE, &(rk__profile_request){all->settings->rate},
                 sizeof(rk__profile_request));
        pe->has_finished = link_of(pe)->fd < 0;
    }
    live_close(program);
}

/* A program may start workers at any time. */
static void find_new_pes(collection *all) {
    rk__vector sockets = {0};
    live_find_sockets(&sockets);
    bool has_new = false;
    RK_FOR_EACH_IN(live_socket, found, &sockets)
        has_new |= found->program == all->program && !is_known(all, found->os_pid);
    rk__vector_free(&sockets);
    live_program program;
    char error[1];
    if (has_new && live_reopen(&program, all->program, all->user, error, sizeof error))
        adopt(all, &program);
}

/* Reading */

static void count_sample(collection *all, size_t pe, const live_part *part) {
    sample taken;
    taken.pe = pe;
    rk__part_read(&taken.head, sizeof taken.head, part->bytes, part->size);
    size_t size = taken.head.depth * sizeof *taken.frames;
    if (size > sizeof taken.frames || size > part->size)
        return;
    memcpy(taken.frames, (const char *)part->bytes + part->size - size, size);
    uint32_t periods = taken.head.periods, number;
    taken.head.periods = 0;
    rk_status status =
        rk__string_add(&all->samples, &taken, offsetof(sample, frames) + size, &number);
    must(status == RK_OK ? all : NULL);
    *VECTOR_AT(&all->periods, uint64_t, number) += periods;
}

static void read_parts(collection *all, size_t index) {
    sampled_pe *pe = VECTOR_AT(&all->pes, sampled_pe, index);
    do {
        live_part part;
        if (!live_next(link_of(pe), &part)) {
            pe->has_finished = true;
            return;
        }
        pe->has_begun = true;
        if (part.type == RK_PART_SAMPLE)
            count_sample(all, index, &part);
        else if (part.type == RK_PART_PROFILE_PROGRESS)
            rk__part_read(&pe->progress, sizeof pe->progress, part.bytes, part.size);
    } while (live_has_part(link_of(pe)));
}

/* Reads what comes within a short time. False once every PE has finished. Those that have are left
 * out, since poll refuses more entries than the limit on descriptors, even unused ones. */
static bool read_round(collection *all) {
    size_t count = VECTOR_COUNT(&all->pes, sampled_pe), open = 0;
    struct pollfd *watched = allocate(count * sizeof *watched);
    RK_FOR_EACH_IN(sampled_pe, pe, &all->pes)
        if (!pe->has_finished)
            watched[open++] = (struct pollfd){link_of(pe)->fd, POLLIN};
    if (open > 0 && poll(watched, open, ROUND_MS) > 0)
        for (size_t i = 0, next = 0; i < count; i++)
            if (!VECTOR_AT(&all->pes, sampled_pe, i)->has_finished && watched[next++].revents)
                read_parts(all, i);
    free(watched);
    return open > 0;
}

static int64_t sample_for(collection *all, int64_t duration) {
    /* A second interrupt ends the command. */
    struct sigaction once = {.sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    int64_t start = rk__os_now(), now = start, searched = start;
    while (now - start < duration && !is_interrupted && read_round(all)) {
        if ((now = rk__os_now()) - searched < SEARCH_NS)
            continue;
        progress_note("sampled for %s of %s; Ctrl-C stops early",
                      show_duration((double)(now - start)).text,
                      show_duration((double)duration).text);
        find_new_pes(all);
        searched = now;
    }
    now = rk__os_now();
    RK_FOR_EACH_IN(sampled_pe, pe, &all->pes)
        shutdown(link_of(pe)->fd, SHUT_WR);
    while (read_round(all) && rk__os_now() - now < (int64_t)PATIENCE_SECONDS * RK_NS_PER_SECOND) {
    }
    progress_clear();
    (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGTERM, SIG_DFL);
    return now - start;
}

/* Naming */

static void push_frame(rk__vector *stack, call_tree *tree, frame_kind kind, const char *name,
                       const char *file) {
    *VECTOR_PUSH(stack, uint32_t) = call_tree_frame(tree, kind, name, file);
}

/* Code with no symbol counts as its module, or a function would be cut into its instructions. */
static void push_place(rk__vector *stack, call_tree *tree, const symbol *place) {
    char name[300];
    if (place->caller)
        push_place(stack, tree, place->caller);
    (void)snprintf(name, sizeof name, *place->module == '[' ? "%s" : "[%s]",
                   *place->module ? place->module : "generated code");
    if (place->is_named)
        push_frame(stack, tree, FRAME_FUNCTION, place->function,
                   place->file ? place->file : place->module);
    else
        push_frame(stack, tree, FRAME_FUNCTION, name, NULL);
}

static void push_label(rk__vector *stack, call_tree *tree, const sampled_pe *pe,
                       const rk__sample_head *head) {
    if (head->function) {
        const symbol *place = symbols_find(pe->names, head->function);
        while (place->caller)
            place = place->caller;
        push_frame(stack, tree, FRAME_LABEL, rk__without_private_prefix(place->function), NULL);
        return;
    }
    char *clean = text_clean(head->label, strnlen(head->label, sizeof head->label), true);
    char label[4 * sizeof head->label + sizeof "[thread ]"];
    (void)snprintf(label, sizeof label, head->is_process ? "%s" : "[thread %s]",
                   *clean ? clean : "[no label]");
    push_frame(stack, tree, FRAME_LABEL, label, NULL);
    free(clean);
}

static void build_tree(collection *all, call_tree *tree) {
    rk__vector stack = {0};
    for (size_t i = 0; i < VECTOR_COUNT(&all->periods, uint64_t); i++) {
        sample taken;
        const rk__string *bytes = rk__string_at(&all->samples, i);
        memcpy(&taken, bytes->bytes, bytes->size);
        const sampled_pe *pe = VECTOR_AT(&all->pes, sampled_pe, taken.pe);
        stack.used = 0;
        if (all->settings->by_pe) {
            char name[32];
            (void)snprintf(name, sizeof name, "PE %d", link_of(pe)->hello.pe);
            push_frame(&stack, tree, FRAME_GROUP, name, NULL);
        }
        push_label(&stack, tree, pe, &taken.head);
        if (!taken.head.is_complete)
            push_frame(&stack, tree, FRAME_GROUP, "[unknown callers]", NULL);
        for (size_t depth = taken.head.depth; depth > 0; depth--)
            push_place(&stack, tree, symbols_find(pe->names, taken.frames[depth - 1]));
        call_tree_add(tree, stack.items, VECTOR_COUNT(&stack, uint32_t),
                      *VECTOR_AT(&all->periods, uint64_t, i));
    }
    rk__vector_free(&stack);
    call_tree_finish(tree);
}

/* A PE that has simply ended, as workers do, is no trouble. */
static void report_trouble(const sampled_pe *pe) {
    const live_pe *link = link_of(pe);
    bool has_ended = link->fd < 0 && (pe->has_begun || kill(link->os_pid, 0) != 0);
    if (!pe->has_finished)
        warning("PE %d does not answer, and its last samples are missing", link->hello.pe);
    else if (link->error[0] && !has_ended)
        warning("cannot sample PE %d%s: %s", link->hello.pe, pe->has_begun ? " any more" : "",
                link->error);
}

void collect_profile(const char *os_pid, const profile_settings *settings, cpu_profile *profile) {
    collection all = {.samples.limit = UINT32_MAX};
    live_program program;
    live_open(&program, os_pid);
    all.settings = settings;
    all.program = program.first->hello.program;
    all.user = program.user;
    memcpy(profile->name, program.first->hello.name, sizeof profile->name);
    adopt(&all, &program);
    profile->elapsed = sample_for(&all, settings->duration);
    build_tree(&all, &profile->tree);
    for (size_t i = 0; i < VECTOR_COUNT(&all.pes, sampled_pe); i++) {
        sampled_pe *pe = VECTOR_AT(&all.pes, sampled_pe, i);
        report_trouble(pe);
        profile->pes += pe->has_begun;
        profile->cpu_time += (double)pe->progress.cpu_time;
        profile->lost += pe->progress.lost;
        live_close(&pe->connection);
        symbols_free(pe->names);
    }
    rk__vector_free(&all.pes);
    rk__vector_free(&all.periods);
    rk__string_table_free(&all.samples);
    if (profile->pes == 0)
        fatal("no PE of process %s could be sampled", os_pid);
}
