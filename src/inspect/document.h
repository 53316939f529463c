/* document.h: snapshots as nested maps and lists. The C API builds a term from these calls, and the
 * command writes JSON, so the two have one shape. docs/inspection.md describes it. */
#ifndef RK_INSPECT_DOCUMENT_H
#define RK_INSPECT_DOCUMENT_H

#include "inspect/findings.h"

#define RK_DOCUMENT_DEPTH 6

typedef enum {
    RK_VALUE_MAP, /* these two begin a value that RK_VALUE_END ends */
    RK_VALUE_LIST,
    RK_VALUE_END,
    RK_VALUE_NUMBER,
    RK_VALUE_FLAG,
    RK_VALUE_WORD, /* one of a few texts of our own */
    RK_VALUE_TEXT, /* any bytes */
    RK_VALUE_PID,
    RK_VALUE_FRAME /* `number` is its address, and `text` names its function */
} rk__value_kind;

typedef struct {
    rk__value_kind kind;
    const char *key; /* null in a list */
    int64_t number;
    const char *text;
    rk__global_pid pid;
    struct {
        const rk__snapshot *snapshot;
        const rk__snapshot_group *group;
        size_t depth;
    } frame;
} rk__value;

typedef struct rk__document {
    void (*add)(struct rk__document *document, const rk__value *value);
} rk__document;

/* Each adds keys and values to a map that the caller has begun. */
void rk__document_program(rk__document *document, const rk__findings *found);

/* For a process whose snapshot has its details. */
void rk__document_process(rk__document *document, const rk__findings *found, rk__member process);

#endif
