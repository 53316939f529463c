rookery_find(libdw "names of functions in the `rookery` command" libdw)
rookery_programs(tools/rookery/symbols MAY_USE libdw)
