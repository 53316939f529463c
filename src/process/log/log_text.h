/* log_text.h: an entry of the log as the text that goes to standard error. */
#ifndef RK_PROCESS_LOG_LOG_TEXT_H
#define RK_PROCESS_LOG_LOG_TEXT_H

#include "rookery/log.h"

/* The text of a longer entry is cut. */
#define RK_LOG_TEXT_MAX ((size_t)256 << 10)

/* Most entries fit in `small`, and so can be logged when memory has run out. */
typedef struct {
    char *bytes; /* `small`, or a block from malloc */
    size_t size, capacity;
    bool is_cut;
    char small[4096];
} rk__log_text;

/* Chooses whether each entry starts with its time. */
void rk__log_text_show_times(bool show);

/* Fills in `out`. The text ends with a newline and has no terminating zero. */
void rk__log_text_make(rk__log_text *out, const rk_log_entry *entry);
void rk__log_text_free(rk__log_text *text);

#endif
