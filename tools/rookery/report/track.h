/* track.h: quantities that change over time, kept in a bounded number of segments.
 *
 * A track is a step function. While its layer has room, each step is one exact segment. Once the
 * layer is full its grain grows, and neighbours that together last no longer than the grain are
 * merged. So busy stretches blur first, and a step longer than the grain always stays exact.
 */
#ifndef TOOL_REPORT_TRACK_H
#define TOOL_REPORT_TRACK_H

#include "output.h"
#include "util/vector.h"

enum {
    CHANNELS = 4,
    TAG_MERGED = -1
};

/* Tracks that share a budget and a grain. */
typedef struct {
    size_t budget; /* in segments */
    bool gauges;   /* its tracks have one channel, and merge to its range and not its mean */
    int64_t origin;
    int64_t grain; /* zero while all is exact */
    size_t segment_count;
    rk__vector tracks; /* of step_track *: those with a segment */
} track_layer;

/* A track that is zeroed but for `layer` reads zero from the layer's origin. Never move one. */
typedef struct {
    track_layer *layer;
    double now[CHANNELS];
    int32_t tag;         /* the owner's note on the current step; not negative */
    bool used;           /* it has been changed */
    rk__vector segments; /* each begins where the one before it ends */
} step_track;

/* Ends the current step at `time`, which never goes back, and returns the values to change. */
double *track_change(step_track *changed, int64_t time);

/* Ends the last step. Do that for all of a layer's tracks before writing any. */
void track_finish(step_track *track, int64_t time);

/* As a flat JSON array: for each segment its duration, its tag, and its channels or a gauge's
 * highest and lowest value. */
void track_write(const step_track *track, output *out);

void track_free(step_track *track);
void layer_free(track_layer *layer);

#endif
