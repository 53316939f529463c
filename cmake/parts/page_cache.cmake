rookery_find(curl "the page_cache example" libcurl)
rookery_find(sqlite "the page_cache example" sqlite3)
rookery_programs(examples/page_cache tests/examples/test_page_cache NEED curl sqlite)
