rookery_find(unistring "the wordfreq example" HEADER unicase.h LIBRARY unistring)
rookery_programs(examples/wordfreq tests/examples/test_wordfreq NEED unistring)
