/* sql.c: the verb that loads events into SQLite.
 *
 * Only names from a schema, which hold nothing but letters, digits and underscores, go into the
 * text of a statement. Every value is bound.
 */
#include "command.h"
#include "fields.h"
#include "support.h"
#include "text.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef RK_HAVE_SQLITE

#include <sqlite3.h>

typedef struct {
    sqlite3 *db;
    const char *path;
    const log_reader *reader;
} database;

static void check(const database *base, int result) {
    if (result != SQLITE_OK && result != SQLITE_DONE)
        fatal("cannot write %s: %s", base->path, sqlite3_errmsg(base->db));
}

static void execute(const database *base, const char *sql) {
    check(base, sqlite3_exec(base->db, sql, NULL, NULL, NULL));
}

static bool can_have_label(field_type type) {
    return type == FIELD_PID || type == FIELD_WORD;
}

static const char *column_type(field_type type) {
    if (type == FIELD_PID || type == FIELD_STRING || type == FIELD_ENUM)
        return "TEXT";
    return type == FIELD_REAL ? "REAL" : "INTEGER";
}

/* A log of another release may have names that this verb or SQLite keeps for itself. Those get a
 * prefix with a colon, which no name has. */
static const char *table_prefix(const char *name) {
    bool is_kept = strcmp(name, "logs") == 0 || strncmp(name, "sqlite_", strlen("sqlite_")) == 0;
    return is_kept ? "event:" : "";
}

static const char *column_prefix(const char *name) {
    const char *last_word = strrchr(name, '_');
    bool is_kept = strcmp(name, "time") == 0 || strcmp(name, "pe") == 0 ||
                   strcmp(name, "thread") == 0 || (last_word && strcmp(last_word, "_label") == 0);
    return is_kept ? "field:" : "";
}

/* Makes the table for `type`, and returns the statement that adds a row to it. */
static sqlite3_stmt *create_table(const database *base, const event_type *type) {
    sqlite3_str *create = sqlite3_str_new(base->db), *insert = sqlite3_str_new(base->db);
    sqlite3_str_appendf(create, "CREATE TABLE \"%s%w\" (time INTEGER, pe INTEGER, thread INTEGER",
                        table_prefix(type->name), type->name);
    sqlite3_str_appendf(insert, "INSERT INTO \"%s%w\" VALUES (?, ?, ?", table_prefix(type->name),
                        type->name);
    for (const event_field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        sqlite3_str_appendf(create, ", \"%s%w\" %s", column_prefix(field->name), field->name,
                            column_type(field->type));
        sqlite3_str_appendall(insert, ", ?");
        if (can_have_label(field->type)) {
            sqlite3_str_appendf(create, ", \"%w_label\" TEXT", field->name);
            sqlite3_str_appendall(insert, ", ?");
        }
    }
    sqlite3_str_appendall(create, ")");
    sqlite3_str_appendall(insert, ")");
    char *create_text = must(sqlite3_str_finish(create)),
         *insert_text = must(sqlite3_str_finish(insert));
    execute(base, create_text);
    sqlite3_stmt *statement;
    check(base, sqlite3_prepare_v2(base->db, insert_text, -1, &statement, NULL));
    sqlite3_free(create_text);
    sqlite3_free(insert_text);
    return statement;
}

static int bind_field(const database *base, sqlite3_stmt *row, int column, field_type type,
                      uint64_t value) {
    switch (type) {
    case FIELD_PID:
        return sqlite3_bind_text(row, column, value ? show_pid(value).text : NULL, -1,
                                 SQLITE_TRANSIENT);
    case FIELD_STRING:
        return sqlite3_bind_text(row, column, reader_string(base->reader, (log_string)value), -1,
                                 SQLITE_STATIC);
    case FIELD_ENUM:
        return sqlite3_bind_text(row, column, reader_enum(base->reader, value), -1, SQLITE_STATIC);
    case FIELD_REAL:
        return sqlite3_bind_double(row, column, field_real(value));
    default:
        return sqlite3_bind_int64(row, column, (int64_t)value);
    }
}

static void insert_event(const database *base, sqlite3_stmt *row, const log_event *event) {
    int column = 0;
    check(base, sqlite3_bind_int64(row, ++column, event->time));
    check(base, sqlite3_bind_int64(row, ++column, reader_log(base->reader, event->log)->pe));
    check(base, sqlite3_bind_int64(row, ++column, event->thread));
    for (unsigned i = 0; i < event->type->field_count; i++) {
        field_type type = event->type->fields[i].type;
        check(base, bind_field(base, row, ++column, type, event->field[i]));
        if (!can_have_label(type))
            continue;
        log_string label = field_label(base->reader, event, i);
        check(base, label ? bind_field(base, row, ++column, FIELD_STRING, label)
                          : sqlite3_bind_null(row, ++column));
    }
    check(base, sqlite3_step(row));
    check(base, sqlite3_reset(row));
}

static void describe_logs(const database *base) {
    execute(base, "CREATE TABLE logs (path TEXT, program TEXT, pe INTEGER, schedulers INTEGER, "
                  "start_time INTEGER, end_time INTEGER, wall_clock INTEGER, lost_events INTEGER, "
                  "damaged_bytes INTEGER, complete INTEGER)");
    sqlite3_stmt *row;
    check(base,
          sqlite3_prepare_v2(base->db, "INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", -1,
                             &row, NULL));
    for (size_t i = 0; i < reader_log_count(base->reader); i++) {
        const log_info *log = reader_log(base->reader, i);
        const int64_t numbers[] = {log->pe,
                                   log->schedulers,
                                   log->start,
                                   log->end,
                                   log->wall_clock,
                                   (int64_t)log->lost,
                                   (int64_t)log->damaged,
                                   log->complete};
        check(base, sqlite3_bind_text(row, 1, log->path, -1, SQLITE_STATIC));
        check(base, sqlite3_bind_text(row, 2, log->program, -1, SQLITE_STATIC));
        for (size_t n = 0; n < RK_COUNT_OF(numbers); n++)
            check(base, sqlite3_bind_int64(row, 3 + (int)n, numbers[n]));
        check(base, sqlite3_step(row));
        check(base, sqlite3_reset(row));
    }
    sqlite3_finalize(row);
}

static int run(const command_line *command) {
    log_reader *reader = reader_open(command->operands, command->operand_count, &command->filter);
    reader_number_messages(reader);
    output *out = output_open(command->output);
    database base = {.path = command->output, .reader = reader};
    /* An absolute path cannot be taken for a URI. */
    char *path = realpath(output_scratch_path(out), NULL);
    check(&base,
          sqlite3_open_v2(must(path), &base.db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    free(path);
    execute(&base, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");

    size_t count = reader_type_count(reader);
    sqlite3_stmt **rows = allocate(count * sizeof(sqlite3_stmt *));
    for (size_t i = 0; i < count; i++)
        rows[i] = create_table(&base, reader_type(reader, i));
    for (const log_event *event; (event = reader_next(reader));)
        insert_event(&base, rows[event->type->index], event);
    for (size_t i = 0; i < count; i++)
        sqlite3_finalize(rows[i]);
    free(rows);
    describe_logs(&base);

    execute(&base, "COMMIT");
    check(&base, sqlite3_close(base.db));
    output_close(out);
    reader_close(reader);
    return EXIT_SUCCESS;
}

#else

static int run(const command_line *command) {
    (void)command;
    fatal("this command was built without SQLite; install libsqlite3-dev, and build it again");
}

#endif

const command_verb sql_verb = {
    .name = "sql",
    .operands = "LOG... OUT.db",
    .summary = "Loads events into SQLite, in a table for each type",
    .details = "Each table has the columns time (in nanoseconds), pe and thread, and then the\n"
               "event's fields. The table `logs` describes the logs. OUT.db is replaced.\n",
    .example = "  rookery sql rookery.rklog run.db\n"
               "  sqlite3 run.db 'SELECT label, count(*) FROM process_spawn GROUP BY label'\n",
    .reads_logs = true,
    .writes_output = true,
    .run = run,
};
