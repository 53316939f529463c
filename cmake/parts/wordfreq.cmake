rookery_find(utf8proc "the wordfreq example" libutf8proc)
rookery_programs(examples/wordfreq tests/examples/test_wordfreq NEED utf8proc)
