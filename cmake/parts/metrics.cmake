rookery_find(libevent "`rookery metrics --listen`" libevent_core libevent_extra)
rookery_programs(tools/rookery/metrics/serve.c tests/tools/test_metrics NEED libevent)
