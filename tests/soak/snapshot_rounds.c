/* snapshot_rounds.c: the activity that inspects the others. A snapshot must be right about what
 * stands still, and must come to no harm from what changes, collects or ends under it. */
#include "soak/rounds.h"
#include "support/probes.h"

enum {
    STRANGERS = 20
};

static void ignore_mail(rk_proc *self, rk_term unused) {
    rk_expect(self, RK_FOREVER, "{never, comes}");
}

/* The one map of `list` that has `value` at `key`. */
static rk_term only_item(rk_proc *self, rk_term list, const char *key, rk_term value) {
    rk_term found = RK_NONE;
    RK_FOR_EACH(item, list) {
        if (!rk_equal(rk_map_get(item, rk_atom(key)), value))
            continue;
        require(self, rk_is_none(found));
        found = item;
    }
    require(self, !rk_is_none(found));
    return found;
}

/* The calls of `priorities` change direction all the time, but never form a cycle. */
static void inspect_all(rk_proc *self, rk_term hoarder, long count) {
    rk_term table = rk_table_new(self, NULL), findings, processes, tables;
    for (long i = 0; i < count; i++)
        rk_table_put(self, table, rk_int(self, i), RK_NIL);
    rk_assert_match(self, rk_snapshot(self, &(rk_snapshot_options){.all_processes = true}),
                    "#{findings := %, processes := %, tables := %}", &findings, &processes,
                    &tables);
    RK_FOR_EACH(finding, findings)
        require(self, !rk_match(self, finding, "#{kind := cycle}"));
    require(self, rk_match(self, only_item(self, processes, "pid", hoarder),
                           "#{state := waiting, queued := %}", count));
    require(self,
            rk_match(self, only_item(self, tables, "owner", rk_self(self)), "#{size := %}", count));
    rk_table_drop(self, table);
}

static void inspect_hoarder(rk_proc *self, rk_term hoarder, long count) {
    rk_term facts, messages, link;
    require(self, rk_process_snapshot(self, hoarder, &facts) == RK_OK);
    require(self, rk_match(self, facts,
                           "#{pattern := <<\"{never, comes}\">>, queued := %, messages := %,"
                           "  links := [%], backtrace := [_ | _]}",
                           count, &messages, &link));
    require(self, rk_match(self, messages, "[#{text := <<\"{job,0}\">>} | _]"));
    require(self, rk_match(self, link, "#{pid := %}", rk_self(self)));
}

static void inspect_strangers(rk_proc *self, player *me) {
    rk_term pids = rk_processes(self), facts;
    size_t count = rk_length(pids);
    RK_FOR_EACH(pid, pids) {
        if (below(me, count) >= STRANGERS)
            continue;
        rk_status status = rk_process_snapshot(self, pid, &facts);
        require(self, status == RK_OK ? rk_match(self, facts, "#{pid := %}", pid)
                                      : status == RK_NOPROC && !rk_is_alive(self, pid));
    }
}

static void inspect(rk_proc *self, rk_term dice) {
    player me = {.dice = rk_uint_value(dice)};
    long count = 1 + (long)below(&me, 100);
    rk_term hoarder = rk_spawn_with(self, ignore_mail, RK_NONE,
                                    &(rk_spawn_options){.link = true, .compact = below(&me, 2)});
    for (long i = 0; i < count; i++)
        rk_send(self, hoarder, rk_make(self, "{job, %}", i));
    wait_until_blocked(self, hoarder);
    inspect_all(self, hoarder, count);
    inspect_hoarder(self, hoarder, count);
    inspect_strangers(self, &me);
    rk_unlink(self, hoarder);
    rk_kill(self, hoarder);
}

/* Half of the inspectors are compact, and so have their snapshots taken for them. */
void snapshots(rk_proc *self, player *me) {
    rk_term ref;
    rk_spawn_with(self, inspect, rk_uint(self, below(me, UINT32_MAX)),
                  &(rk_spawn_options){.link = true, .monitor = &ref, .compact = below(me, 2)});
    require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', %, _, _, normal}", ref));
}
