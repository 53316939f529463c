/* facts.c: see facts.h. */
#include "inspect/facts.h"

#include <string.h>

rk_term at(rk_term map, const char *key) {
    return rk_map_get(map, rk_atom(key));
}

int64_t number_at(rk_term map, const char *key) {
    return rk_int_value(at(map, key));
}

rk_term item_with(rk_proc *self, rk_term list, const char *key, const char *text) {
    rk_term wanted;
    check_ok(rk_parse(self, text, strlen(text), &wanted));
    RK_FOR_EACH(item, list)
        if (!rk_is_none(at(item, key)) && rk_equal(at(item, key), wanted))
            return item;
    return RK_NONE;
}

rk_term snapshot_of(rk_proc *self, rk_term pid) {
    rk_term snapshot;
    check_ok(rk_process_snapshot(self, pid, &snapshot));
    return snapshot;
}

rk_term await_finding(rk_proc *self, const char *kind) {
    rk_term found;
    while (
        rk_is_none(found = item_with(self, at(rk_snapshot(self, NULL), "findings"), "kind", kind)))
        rk_sleep(self, RK_MILLIS(100));
    return found;
}

const char *functions_of(rk_term map) {
    static char text[4096];
    size_t used = 0;
    text[0] = '\0';
    RK_FOR_EACH(frame, at(map, "backtrace")) {
        rk_term name = at(frame, "function");
        used += (size_t)snprintf(text + used, sizeof text - used, "%.*s ",
                                 (int)rk_binary_size(name), (const char *)rk_binary_bytes(name));
    }
    return text;
}

void need_thread_backtraces(void) {
    if (under_emulation())
        skip_test("the kernel sees the emulator's registers");
}
