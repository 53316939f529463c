/* backtrace.c: the lines of a backtrace. */
#include "platform/symbols.h"
#include "ps/survey.h"
#include "support.h"
#include "util/hash.h"

#include <string.h>

typedef struct {
    const symbol *place; /* null if only the program can name the frame */
    const char *function;
} frame_line;

/* Fills a vector of frame_line. */
static void make_lines(survey *all, const rk__snapshot *snapshot, const rk__snapshot_group *group,
                       rk__vector *lines) {
    for (size_t i = 0; i < group->depth; i++) {
        const symbol *place = survey_symbol(all, snapshot, group, i);
        if (!place)
            *VECTOR_PUSH(lines, frame_line) =
                (frame_line){NULL, rk__snapshot_text(snapshot, group->frame_names[i])};
        for (; place; place = place->caller)
            *VECTOR_PUSH(lines, frame_line) = (frame_line){place, place->function};
    }
}

static void say_line(rk__words *words, const frame_line *line) {
    /* A line within the runtime would tell a user nothing. */
    const symbol *place =
        rk__code_owner_by_name(line->function) == RK_CODE_FOREIGN ? line->place : NULL;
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
    make_lines(all, snapshot, group, &lines);
    for (size_t i = 0; i < VECTOR_COUNT(&lines, frame_line); i++) {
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
    make_lines(all, snapshot, group, &lines);
    for (size_t i = 0; i < VECTOR_COUNT(&lines, frame_line); i++) {
        words.length = 0;
        say_line(&words, &VECTOR_ITEMS(&lines, frame_line)[i]);
        hash = rk__hash_bytes(hash, words.text, words.length);
    }
    rk__vector_free(&lines);
    return hash;
}
