/* catalog.c: what all the open logs share: their strings, and the union of their schemas. */
#include "log/catalog.h"

#include "telemetry/format.h"
#include "text.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

enum {
    MAX_TYPES = 1024
};

log_string catalog_intern(log_catalog *catalog, const char *bytes, size_t size) {
    if (size == 0 && catalog->strings.used > 0)
        return 0;
    char *text = text_clean(bytes, size, false);
    uint64_t *index;
    for (uint64_t key = rk__hash_bytes((uintptr_t)catalog, text, strlen(text));; key += 2) {
        index = table_slot(&catalog->by_hash, key | 1);
        if (*index == 0)
            break;
        if (strcmp(VECTOR_ITEMS(&catalog->strings, catalog_string)[*index].text, text) == 0) {
            free(text);
            return (log_string)*index;
        }
    }
    *index = VECTOR_COUNT(&catalog->strings, catalog_string);
    *VECTOR_PUSH(&catalog->strings, catalog_string) =
        (catalog_string){text, text_clean(bytes, size, true)};
    return (log_string)*index;
}

static uint32_t enum_value(log_catalog *catalog, const char *name) {
    log_string string = catalog_intern(catalog, name, strlen(name));
    uint32_t count = (uint32_t)VECTOR_COUNT(&catalog->enum_names, log_string);
    for (uint32_t value = 0; value < count; value++)
        if (VECTOR_ITEMS(&catalog->enum_names, log_string)[value] == string)
            return value;
    *VECTOR_PUSH(&catalog->enum_names, log_string) = string;
    return count;
}

/* Copies the next name on the line. False at its end, and at anything that is no name. */
static bool next_name(const char **at, char name[MAX_NAME]) {
    *at += strspn(*at, " \",:");
    size_t length = strspn(*at, NAME_CHARACTERS);
    if (length == 0 || length >= MAX_NAME)
        return false;
    *(char *)mempcpy(name, *at, length) = '\0';
    *at += length;
    return true;
}

static bool at_line_end(const char *at) {
    return *at == '\n' || *at == '\0';
}

static bool read_enum(log_catalog *catalog, const char *at, log_schema *schema) {
    if (schema->enum_count == MAX_ENUMS || !next_name(&at, schema->enums[schema->enum_count].name))
        return false;
    uint32_t *count = &schema->enums[schema->enum_count].count;
    uint32_t *values = schema->enums[schema->enum_count++].values;
    for (char name[MAX_NAME]; *count < MAX_ENUM_VALUES && next_name(&at, name);)
        values[(*count)++] = enum_value(catalog, name);
    return at_line_end(at);
}

static field_type type_named(const char *name) {
    static const char *const names[] = {
        [FIELD_INT] = "int", [FIELD_REAL] = "real",     [FIELD_FLAG] = "flag",
        [FIELD_PID] = "pid", [FIELD_STRING] = "string", [FIELD_WORD] = "word",
        [FIELD_ID] = "id"};
    for (size_t type = 0; type < RK_COUNT_OF(names); type++)
        if (names[type] && strcmp(names[type], name) == 0)
            return (field_type)type;
    return FIELD_COUNT;
}

/* Finds or adds a type; null if there are too many. */
static event_type *type_for(log_catalog *catalog, const char *name, const char *kind) {
    size_t count = VECTOR_COUNT(&catalog->types, event_type *);
    for (size_t i = 0; i < count; i++)
        if (strcmp(VECTOR_ITEMS(&catalog->types, event_type *)[i]->name, name) == 0)
            return VECTOR_ITEMS(&catalog->types, event_type *)[i];
    if (count == MAX_TYPES)
        return NULL;
    event_type *type = allocate(sizeof *type);
    memcpy(type->name, name, strlen(name));
    memcpy(type->kind, kind, strlen(kind));
    type->index = count;
    for (unsigned bit = 0; bit < RK_COUNT_OF(rk__kind_names); bit++)
        if (strcmp(rk__kind_names[bit], kind) == 0)
            type->kind_mask = 1U << bit;
    return *VECTOR_PUSH(&catalog->types, event_type *) = type;
}

/* Adds the field that `type_name` describes to `plan`, and to `type` if it is new there. */
static bool plan_field(const log_schema *schema, event_plan *plan, event_type *type,
                       event_field field, const char *type_name) {
    unsigned place = 0;
    while (place < type->field_count && strcmp(type->fields[place].name, field.name) != 0)
        place++;
    if (place == MAX_FIELDS || memchr(plan->place, (int)place, plan->count))
        return false;
    field.type = type_named(type_name);
    for (unsigned i = 0; i < schema->enum_count; i++) {
        if (strcmp(schema->enums[i].name, type_name) == 0) {
            field.type = FIELD_ENUM;
            plan->enumeration[plan->count] = (uint8_t)(i + 1);
        }
    }
    if (place == type->field_count)
        type->fields[type->field_count++] = field;
    plan->place[plan->count++] = (uint8_t)place;
    return true;
}

static bool read_event(log_catalog *catalog, const char *at, log_schema *schema) {
    char name[MAX_NAME], number[MAX_NAME], kind[MAX_NAME], type_name[MAX_NAME];
    if (!next_name(&at, name) || !next_name(&at, number) || !next_name(&at, kind))
        return false;
    unsigned long code = strtoul(number, NULL, 10);
    event_type *type = type_for(catalog, name, kind);
    if (code == 0 || code >= RK_COUNT_OF(schema->plans) || !type)
        return false;
    event_plan plan = {.type = type};
    for (event_field field = {0}; next_name(&at, field.name);)
        if (!next_name(&at, type_name) || !plan_field(schema, &plan, type, field, type_name))
            return false;
    if (at_line_end(at))
        schema->plans[code] = plan;
    return at_line_end(at);
}

bool catalog_read_schema(log_catalog *catalog, const char *text, log_schema *schema) {
    bool sound = true;
    while (*text) {
        if (strncmp(text, "enum ", strlen("enum ")) == 0)
            sound &= read_enum(catalog, text + strlen("enum "), schema);
        else if (strncmp(text, "event ", strlen("event ")) == 0)
            sound &= read_event(catalog, text + strlen("event "), schema);
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return sound;
}

void catalog_init(log_catalog *catalog) {
    *catalog = (struct log_catalog){0};
    catalog_intern(catalog, "", 0);
    log_schema *own = allocate(sizeof *own);
    RK_REQUIRE(catalog_read_schema(catalog, rk__schema, own));
    for (unsigned code = 0; code < RK_COUNT_OF(own->plans); code++)
        if (own->plans[code].type)
            VECTOR_ITEMS(&catalog->types, event_type *)[own->plans[code].type->index]->code = code;
    free(own);
    catalog->unknown = catalog_intern(catalog, "(unknown)", strlen("(unknown)"));
    catalog->unknown_value = enum_value(catalog, "unknown");
}

const event_type *catalog_known_type(const log_catalog *catalog, enum rk__event_code code) {
    event_type *const *type = catalog->types.items;
    while ((*type)->code != code)
        type++;
    return *type;
}

void catalog_free(log_catalog *catalog) {
    for (event_type **type; (type = rk__vector_pop(&catalog->types, sizeof(event_type *)));)
        free(*type);
    for (catalog_string *string; (string = rk__vector_pop(&catalog->strings, sizeof *string));) {
        free(string->text);
        free(string->printable);
    }
    rk__vector_free(&catalog->types);
    rk__vector_free(&catalog->strings);
    rk__vector_free(&catalog->enum_names);
    rk__table_clear(&catalog->by_hash);
}
