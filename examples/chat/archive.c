/* archive.c: the history, in SQLite. A message is stored before anyone hears of it. */
#include "chat.h"

#include <sqlite3.h>

enum {
    BUSY_TIMEOUT_MS = 2000
};

typedef struct {
    sqlite3 *database;
    sqlite3_stmt *insert, *select;
    bool draining;
} store;

static const char schema[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                             "CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, topic "
                             "TEXT, nick TEXT, text TEXT);"
                             "CREATE INDEX IF NOT EXISTS by_topic ON messages (topic, id)";
static const char insert[] = "INSERT INTO messages (topic, nick, text) VALUES (?, ?, ?)";
static const char newest[] =
    "SELECT nick, text FROM messages WHERE topic = ? ORDER BY id DESC LIMIT ?";

static rk_term last_error(rk_proc *self, const store *db) {
    return rk_text(self, sqlite3_errmsg(db->database));
}

static rk_result open_store(rk_proc *self, rk_term settings, void *state) {
    store *db = state;
    rk_term path;
    rk_assert_match(self, settings, "#{database => %}", &path);
    if (sqlite3_open(rk_c_string(self, path), &db->database) != SQLITE_OK ||
        sqlite3_busy_timeout(db->database, BUSY_TIMEOUT_MS) != SQLITE_OK ||
        sqlite3_exec(db->database, schema, NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(db->database, insert, -1, &db->insert, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(db->database, newest, -1, &db->select, NULL) != SQLITE_OK)
        return RK_STOP(rk_make(self, "{cannot_open, %, %}", path, last_error(self, db)));
    return RK_NOREPLY;
}

static void close_store(rk_proc *self, void *state) {
    store *db = state;
    sqlite3_finalize(db->insert);
    sqlite3_finalize(db->select);
    sqlite3_close(db->database);
}

static bool bind(sqlite3_stmt *statement, int place, rk_term text) {
    return sqlite3_bind_text(statement, place, (const char *)rk_binary_bytes(text),
                             (int)rk_binary_size(text), SQLITE_TRANSIENT) == SQLITE_OK;
}

static rk_term column(rk_proc *self, sqlite3_stmt *statement, int place) {
    const void *bytes = sqlite3_column_blob(statement, place);
    return rk_binary(self, bytes, (size_t)sqlite3_column_bytes(statement, place));
}

static rk_term line_of(rk_proc *self, const char *verb, rk_term topic, rk_term nick, rk_term text) {
    return rk_make(self, "[%, $\\s, %, $\\s, %, $\\s, %, $\\n]", RK_AS_TEXT(verb), topic, nick,
                   text);
}

static rk_term publish(rk_proc *self, store *db, rk_term topic, rk_term nick, rk_term text) {
    if (db->draining)
        return rk_make(self, "{error, <<\"the server is shutting down\">>}");
    bool stored = bind(db->insert, 1, topic) && bind(db->insert, 2, nick) &&
                  bind(db->insert, 3, text) && sqlite3_step(db->insert) == SQLITE_DONE;
    sqlite3_reset(db->insert);
    if (!stored)
        return rk_make(self, "{error, %}", last_error(self, db));
    /* As one binary, a long line is shared by all its readers. */
    rk_term line = rk_iolist_flatten(self, line_of(self, "MSG", topic, nick, text));
    rk_group_publish(self, topic, rk_make(self, "{line, %}", line));
    return rk_atom("ok");
}

static rk_term history(rk_proc *self, store *db, rk_term topic, int count) {
    rk_term lines = RK_NIL;
    int status = bind(db->select, 1, topic) ? sqlite3_bind_int(db->select, 2, count) : SQLITE_NOMEM;
    while (status != SQLITE_NOMEM && (status = sqlite3_step(db->select)) == SQLITE_ROW) {
        rk_term nick = column(self, db->select, 0), text = column(self, db->select, 1);
        lines = rk_cons(self, line_of(self, "PAST", topic, nick, text), lines);
    }
    sqlite3_reset(db->select);
    return status == SQLITE_DONE ? rk_make(self, "{ok, %}", lines)
                                 : rk_make(self, "{error, %}", last_error(self, db));
}

static rk_result serve(rk_proc *self, rk_term request, rk_term from, void *state) {
    store *db = state;
    rk_term topic, nick, text;
    int count;
    if (rk_match(self, request, "{publish, %, %, %}", &topic, &nick, &text))
        return RK_REPLY(publish(self, db, topic, nick, text));
    if (rk_match(self, request, "{history, %, %}", &topic, &count))
        return RK_REPLY(history(self, db, topic, count));
    rk_assert_match(self, request, "drain");
    db->draining = true;
    return RK_REPLY(rk_atom("ok"));
}

const rk_server archive = {
    .state_size = sizeof(store), .init = open_store, .handle_call = serve, .cleanup = close_store};
