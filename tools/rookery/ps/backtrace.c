/* backtrace.c: the lines of a backtrace. A process that waits does so deep in the runtime, so of
 * the runtime's innermost frames only the one that the program called is shown. */
#include "ps/survey.h"
#include "support.h"
#include "util/hash.h"

#include <string.h>

typedef struct {
    const symbol *place; /* null if only the program can name the frame */
    const char *function;
    bool stands_for_several;
} frame_line;

/* The length of the part of `file` that leads to the runtime's sources, or zero if it is not one
 * that a wait can begin in. */
static size_t runtime_root(const char *file) {
    static const char *const folders[] = {"/src/process/", "/src/sched/",    "/src/io/",
                                          "/src/pe/",      "/src/skeleton/", "/src/erlang/"};
    for (size_t i = 0; file && i < RK_COUNT_OF(folders); i++) {
        const char *found = strstr(file, folders[i]);
        if (found)
            return (size_t)(found - file) + strlen("/src/");
    }
    return 0;
}

/* Fills a vector of frame_line, and returns the place of the first that is shown. */
static size_t make_lines(survey *all, const rk__snapshot *snapshot, const rk__snapshot_group *group,
                         rk__vector *lines) {
    for (size_t i = 0; i < group->depth; i++) {
        const symbol *place = survey_symbol(all, snapshot, group, i);
        if (!place)
            *VECTOR_PUSH(lines, frame_line) =
                (frame_line){NULL, rk__snapshot_text(snapshot, group->frame_names[i])};
        for (; place; place = place->caller)
            *VECTOR_PUSH(lines, frame_line) = (frame_line){place, place->function};
    }
    frame_line *line = lines->items;
    size_t count = VECTOR_COUNT(lines, frame_line), first = 0;
    bool has_stopped = group->activity == RK_IS_WAITING || group->activity == RK_IS_READY;
    size_t root = has_stopped && count > 0 && line->place ? runtime_root(line->place->file) : 0;
    if (root == 0)
        return 0;
    while (first + 1 < count && line[first + 1].place && line[first + 1].place->file &&
           strncmp(line[first + 1].place->file, line->place->file, root) == 0)
        first++;
    line[first].stands_for_several = true;
    return first;
}

static void say_line(rk__words *words, const frame_line *line) {
    const symbol *place = line->stands_for_several ? NULL : line->place;
    rk__say(words, "at %s", line->function);
    const char *slash = place && place->file ? strrchr(place->file, '/') : NULL;
    if (place && place->file)
        rk__say(words, " (%s:%u)", slash ? slash + 1 : place->file, place->line);
    else if (place)
        rk__say(words, " (%s+0x%" PRIx64 ")", place->module, place->offset);
}

void put_backtrace(output *out, survey *all, const rk__snapshot *snapshot,
                   const rk__snapshot_group *group) {
    rk__vector lines = {0};
    rk__words words = {0};
    for (size_t i = make_lines(all, snapshot, group, &lines); i < VECTOR_COUNT(&lines, frame_line);
         i++) {
        say_line(&words, &VECTOR_ITEMS(&lines, frame_line)[i]);
        put_line(out, 6, &words);
    }
    if (group->is_cut)
        put_text(out, "      ...\n");
    rk__vector_free(&lines);
}

uint64_t hash_backtrace(survey *all, const rk__snapshot *snapshot,
                        const rk__snapshot_group *group) {
    rk__vector lines = {0};
    rk__words words = {0};
    uint64_t hash = group->is_cut;
    for (size_t i = make_lines(all, snapshot, group, &lines); i < VECTOR_COUNT(&lines, frame_line);
         i++) {
        words.length = 0;
        say_line(&words, &VECTOR_ITEMS(&lines, frame_line)[i]);
        hash = rk__hash_bytes(hash, words.text, words.length);
    }
    rk__vector_free(&lines);
    return hash;
}
