rookery_find(sqlite "the chat example" sqlite3)
rookery_programs(examples/chat tests/examples/test_chat NEED sqlite)
