/* track.c: appending steps to tracks, and merging them when a layer is full. */
#include "report/track.h"

#include "support.h"

#include <math.h>

typedef struct {
    int64_t from, to;
    double value[CHANNELS]; /* a gauge's highest and lowest, or each channel's integral over time */
    int32_t tag;
} segment;

/* Makes `next` part of `last`, if the grain allows it. */
static bool absorb(const track_layer *layer, segment *last, const segment *next) {
    if (!last || next->to - last->from > layer->grain)
        return false;
    last->to = next->to;
    last->tag = TAG_MERGED;
    if (layer->gauges) {
        last->value[0] = fmax(last->value[0], next->value[0]);
        last->value[1] = fmin(last->value[1], next->value[1]);
    } else {
        for (size_t c = 0; c < CHANNELS; c++)
            last->value[c] += next->value[c];
    }
    return true;
}

static size_t merge_track(step_track *track) {
    segment *segments = VECTOR_ITEMS(&track->segments, segment);
    size_t kept = 1;
    for (size_t i = 1; i < VECTOR_COUNT(&track->segments, segment); i++)
        if (!absorb(track->layer, &segments[kept - 1], &segments[i]))
            segments[kept++] = segments[i];
    track->segments.used = kept * sizeof(segment);
    return kept;
}

/* Each track may have one segment beyond the budget, so that this always ends. */
static size_t spent(const track_layer *layer) {
    return layer->segment_count - VECTOR_COUNT(&layer->tracks, step_track *);
}

/* Frees an eighth of the budget, which spreads the cost over as many later steps. */
static RK_COLD void coarsen(track_layer *layer) {
    while (spent(layer) > layer->budget - layer->budget / 8 && layer->grain < INT64_MAX) {
        if (__builtin_add_overflow(layer->grain, layer->grain / 4 + 16, &layer->grain))
            layer->grain = INT64_MAX;
        layer->segment_count = 0;
        for (size_t i = 0; i < VECTOR_COUNT(&layer->tracks, step_track *); i++)
            layer->segment_count += merge_track(VECTOR_ITEMS(&layer->tracks, step_track *)[i]);
    }
}

double *track_change(step_track *changed, int64_t time) {
    track_layer *layer = changed->layer;
    segment *last = rk__vector_top(&changed->segments, sizeof(segment));
    segment step = {.from = last ? last->to : layer->origin, .to = time, .tag = changed->tag};
    changed->used = true;
    if (step.to <= step.from)
        return changed->now;
    for (size_t c = 0; c < CHANNELS; c++)
        step.value[c] =
            layer->gauges ? changed->now[0] : changed->now[c] * (double)(step.to - step.from);
    if (absorb(layer, last, &step))
        return changed->now;
    if (!last)
        *VECTOR_PUSH(&layer->tracks, step_track *) = changed;
    *VECTOR_PUSH(&changed->segments, segment) = step;
    layer->segment_count++;
    if (spent(layer) > layer->budget)
        coarsen(layer);
    return changed->now;
}

void track_finish(step_track *track, int64_t time) {
    if (track->used)
        track_change(track, time);
}

/* Three digits are more than a screen can show of a small mean. */
static void put_mean(output *out, double mean) {
    if (mean >= 100 || mean == 0)
        put_signed(out, llround(mean));
    else
        put_format(out, "%.3g", mean);
}

void track_write(const step_track *track, output *out) {
    put_char(out, '[');
    for (size_t i = 0; i < VECTOR_COUNT(&track->segments, segment); i++) {
        const segment *part = &VECTOR_ITEMS(&track->segments, segment)[i];
        if (i > 0)
            put_char(out, ',');
        put_signed(out, part->to - part->from);
        put_char(out, ',');
        put_signed(out, part->tag);
        for (size_t c = 0; c < (track->layer->gauges ? 2 : CHANNELS); c++) {
            put_char(out, ',');
            if (track->layer->gauges)
                put_json_real(out, part->value[c]);
            else
                put_mean(out, part->value[c] / (double)(part->to - part->from));
        }
    }
    put_char(out, ']');
}

void track_free(step_track *track) {
    rk__vector_free(&track->segments);
}

void layer_free(track_layer *layer) {
    rk__vector_free(&layer->tracks);
}
