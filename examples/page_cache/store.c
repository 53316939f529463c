/* store.c: the pages, in one SQLite connection that every handler calls directly. SQLite's own
 * mutex takes the callers in turn, and each of its calls releases that mutex before it returns. */
#include "page_cache.h"

#include <sqlite3.h>

static sqlite3 *database;

static void check(rk_proc *self, int code) {
    if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
        rk_exit(self, rk_make(self, "{sqlite, %}", RK_AS_TEXT(sqlite3_errstr(code))));
}

static void finalize(rk_proc *self, void *statement) {
    sqlite3_finalize(*(sqlite3_stmt **)statement);
}

/* Runs `sql` with `name` as ?1 and `page` as ?2, where it is given them. Returns the first value of
 * the first row, or RK_NONE. */
static rk_term execute(rk_proc *self, const char *sql, const char *name, rk_term page) {
    const uint8_t *bytes = rk_is_none(page) ? NULL : rk_binary_bytes(page);
    size_t size = bytes ? rk_binary_size(page) : 0;
    sqlite3_stmt *statement = NULL;
    RK_DEFER(self, finalize, &statement);

    rk_blocking_begin(self);
    int code = sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    if (code == SQLITE_OK && name)
        code = sqlite3_bind_text(statement, 1, name, -1, SQLITE_TRANSIENT);
    if (code == SQLITE_OK && bytes)
        code = sqlite3_bind_blob64(statement, 2, bytes, size, SQLITE_TRANSIENT);
    if (code == SQLITE_OK)
        code = sqlite3_step(statement);
    rk_blocking_end(self);

    check(self, code);
    if (code != SQLITE_ROW)
        return RK_NONE;
    const void *value = sqlite3_column_blob(statement, 0);
    return rk_binary(self, value, (size_t)sqlite3_column_bytes(statement, 0));
}

void store_open(rk_proc *self, const char *path) {
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_FULLMUTEX;
    check(self, sqlite3_open_v2(path, &database, flags, NULL));
    sqlite3_busy_timeout(database, 5000);
    execute(self, "PRAGMA synchronous = OFF", NULL, RK_NONE); /* it is only a cache */
    execute(self, "CREATE TABLE IF NOT EXISTS pages (name TEXT PRIMARY KEY, page BLOB NOT NULL)",
            NULL, RK_NONE);
}

void store_close(void) {
    sqlite3_close_v2(database);
}

rk_term store_get(rk_proc *self, const char *name) {
    return execute(self, "SELECT page FROM pages WHERE name = ?1", name, RK_NONE);
}

void store_put(rk_proc *self, const char *name, rk_term page) {
    execute(self, "INSERT OR REPLACE INTO pages VALUES (?1, ?2)", name, page);
}

void store_clear(rk_proc *self) {
    execute(self, "DELETE FROM pages", NULL, RK_NONE);
}
