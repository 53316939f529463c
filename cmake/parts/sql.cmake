include_guard()
rookery_find(sqlite "`rookery sql`" sqlite3)
rookery_programs(tools/rookery/sql MAY_USE sqlite)
