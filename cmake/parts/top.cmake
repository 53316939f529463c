include_guard()
rookery_find(ncurses "`rookery top`" ncursesw)
rookery_programs(tools/rookery/top/top.c MAY_USE ncurses)
rookery_programs(tools/rookery/top/screen.c tools/rookery/top/keys.c tests/tools/test_top NEED ncurses)
