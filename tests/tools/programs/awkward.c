/* awkward LOG: writes a log with hostile labels, spans that do not nest and ids that are reused. */
#include "tools/forge.h"

#include <math.h>

#define STEP(name, ...) (log->time += 1000, FORGE(log, name, __VA_ARGS__))

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    forge *log = forge_open(argv[1], "program \033[31mred\nschedulers 2\n");
    uint64_t a = forge_pid(1), b = forge_pid(2);
    uint64_t hostile =
        forge_string(log, "'); DROP TABLE logs; --\"\\ </script> \033[2J\n\xc2\x9b \xff é");
    uint64_t outer = forge_string(log, "outer"), inner = forge_string(log, "inner");
    STEP(process_spawn, a, 0, hostile);
    STEP(process_spawn, b, a, forge_string(log, "plain"));
    STEP(user_end, a, inner); /* it began before the log did */
    STEP(user_begin, a, outer);
    STEP(user_begin, 0, hostile); /* it never ends */
    for (int round = 0; round < 3; round++) {
        STEP(schedule_run, a, 0);
        STEP(user_begin, a, inner); /* it crosses a wait, and only `outer` ends it */
        STEP(signal_send, a, b, 77, 24);
        STEP(schedule_ready, b);
        STEP(schedule_run, b, 1);
        STEP(schedule_block, a, RK_BLOCK_RECEIVE);
        STEP(gc_begin, b, false);
        STEP(gc_end, b, false, 1, 2, 3, 4, 5, 0);
        STEP(signal_receive, b, 77, 0);
        STEP(schedule_block, b, RK_BLOCK_RECEIVE);
    }
    STEP(schedule_run, a, 0);
    STEP(user_end, a, outer);
    STEP(signal_send, a, b, 78, 24); /* never received */
    STEP(signal_receive, a, 79, 0);  /* never sent */
    STEP(schedule_hand_off, 0, a);
    STEP(schedule_run, b, 0);
    STEP(user_instant, a, hostile, UINT64_MAX, 0);
    STEP(user_counter, a, hostile, forge_real(NAN));
    STEP(user_counter, a, outer, forge_real(0.1));
    STEP(meter_summary, hostile, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    STEP(runtime_mailbox_growth, a, 1000000);
    STEP(process_exit, a, hostile);
    STEP(signal_send, (uint64_t)5 << 40 | 9 << 8, b, 0, 24);             /* from an Erlang node */
    STEP(signal_send, (uint64_t)4 << RK_LOG_PID_PE_SHIFT | a, b, 0, 24); /* from a PE with no log */
    forge_close(log);
    return 0;
}
