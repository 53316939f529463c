rookery_find(libdw "names of functions in the `rookery` command" libdw)
rookery_programs(tools/rookery/symbols MAY_USE libdw)
rookery_programs(tests/tools/test_profile tests/tools/test_flame_graph NEED libdw)
