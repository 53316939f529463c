/* labels.h: the strings and the labelled addresses that events refer to.
 *
 * Both only grow, and outlive runtimes. A log is sent those that it lacks before each chunk of
 * events, so it does not matter when a label was made, or which kinds were on.
 */
#ifndef RK_TELEMETRY_LABELS_H
#define RK_TELEMETRY_LABELS_H

#include "telemetry/format.h"
#include "util/string_table.h"

enum {
    RK_LABEL_MAX = 255
};

/* Neither of these two locks. Ids are below the count, and zero is the empty string. */
size_t rk__label_count(void);
const rk__string *rk__label_text(uint64_t id);

/* Stores the number of labelled addresses, and returns them. */
const rk__address_label *rk__address_labels(size_t *count);

#endif
