/* catalog.h: what all the open logs share: their strings, and the union of their schemas. */
#ifndef TOOL_LOG_CATALOG_H
#define TOOL_LOG_CATALOG_H

#include "log/event.h"
#include "support.h"

enum {
    MAX_ENUMS = 8,
    MAX_ENUM_VALUES = 64
};

typedef struct {
    char *text, *printable;
} catalog_string;

typedef struct log_catalog {
    rk__vector types;      /* of event_type *; those of events.h come first */
    rk__vector strings;    /* of catalog_string */
    rk__table by_hash;     /* from a string's hash, or the next free one, to its index */
    rk__vector enum_names; /* of log_string, by the value of a FIELD_ENUM */
    log_string unknown;    /* stands for a string or a value that a log does not define */
    uint64_t unknown_value;
} log_catalog;

/* How to read the events that have one code in one log. */
typedef struct {
    const event_type *type;          /* null if the log has no such code */
    uint8_t count;                   /* words after the stamp */
    uint8_t place[MAX_FIELDS];       /* each one's index in event.field */
    uint8_t enumeration[MAX_FIELDS]; /* its index in schema.enums, plus one; or zero */
} event_plan;

typedef struct {
    event_plan plans[256];
    struct {
        char name[MAX_NAME];
        uint32_t count, values[MAX_ENUM_VALUES];
    } enums[MAX_ENUMS];
    unsigned enum_count;
} log_schema;

void catalog_init(log_catalog *catalog);
void catalog_free(log_catalog *catalog);

log_string catalog_intern(log_catalog *catalog, const char *bytes, size_t size);

/* Reads the lines of `text` that define events and enumerations into the zeroed `schema`. Returns
 * false if one is malformed; the others still count. */
bool catalog_read_schema(log_catalog *catalog, const char *text, log_schema *schema);

/* The type that has `code` in events.h. */
const event_type *catalog_known_type(const log_catalog *catalog, enum rk__event_code code);

#endif
