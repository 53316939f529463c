/* document.c: see document.h. A key that has no value is left out. */
#include "inspect/document.h"

#include "platform/os.h"

static void add(rk__document *to, rk__value_kind kind, const char *key) {
    to->add(to, &(rk__value){kind, key});
}

static void end(rk__document *to) {
    add(to, RK_VALUE_END, NULL);
}

static void add_number(rk__document *to, const char *key, uint64_t number) {
    to->add(to, &(rk__value){RK_VALUE_NUMBER, key, (int64_t)number});
}

static void add_flag(rk__document *to, const char *key, bool flag) {
    to->add(to, &(rk__value){RK_VALUE_FLAG, key, flag});
}

static void add_word(rk__document *to, const char *key, const char *word) {
    to->add(to, &(rk__value){RK_VALUE_WORD, key, .text = word});
}

static void add_text(rk__document *to, const char *key, const char *text) {
    if (*text)
        to->add(to, &(rk__value){RK_VALUE_TEXT, key, .text = text});
}

static void add_pid(rk__document *to, const char *key, uint64_t bits, int64_t pe) {
    if (bits)
        to->add(to, &(rk__value){RK_VALUE_PID, key, .pid = {bits, pe}});
}

/* What processes and groups share */

static void add_doing(rk__document *to, const rk__doing *doing) {
    add_word(to, "state", rk__activity_name(doing->activity));
    if (doing->activity == RK_IS_WAITING || doing->activity == RK_IS_HIBERNATING)
        add_word(to, "wait", rk__cause_name(doing->cause));
    add_text(to, "pattern", doing->pattern);
    add_text(to, "file", doing->file);
    if (*doing->file)
        add_number(to, "line", doing->line);
}

static void add_backtrace(rk__document *to, const rk__snapshot *snapshot,
                          const rk__snapshot_group *group) {
    add(to, RK_VALUE_LIST, "backtrace");
    for (size_t i = 0; i < group->depth; i++)
        to->add(to, &(rk__value){RK_VALUE_FRAME, NULL, (int64_t)group->frames[i],
                                 rk__snapshot_text(snapshot, group->frame_names[i]),
                                 .frame = {snapshot, group, i}});
    end(to);
    add_flag(to, "backtrace_is_cut", group->is_cut);
}

/* Processes */

static void add_flags(rk__document *to, uint32_t flags) {
    add(to, RK_VALUE_LIST, "flags");
    for (uint32_t flag = 1; flag != 0; flag <<= 1)
        if (flags & flag && rk__row_flag_name(flag))
            add_word(to, NULL, rk__row_flag_name(flag));
    end(to);
}

static void add_row(rk__document *to, const rk__findings *found, rk__member member) {
    const rk__snapshot_row *row = member.row;
    int64_t pe = member.snapshot->totals.pe;
    rk__member awaited = rk__findings_awaited(found, member);
    rk__doing doing = rk__doing_of_row(member.snapshot, row);
    add_pid(to, "pid", row->pid, pe);
    add_text(to, "label", row->label);
    add_doing(to, &doing);
    add_pid(to, "awaited", awaited.row ? awaited.row->pid : row->awaited.bits, row->awaited.pe);
    add_text(to, "awaited_label",
             awaited.row ? awaited.row->label
                         : rk__snapshot_text(member.snapshot, row->awaited_name));
    add_number(to, "age_ns", (uint64_t)row->age);
    if (row->timeout != RK_NEVER)
        add_number(to, "timeout_ns", (uint64_t)row->timeout);
    add_number(to, "queued", row->queued);
    if (row->growth != 0)
        add_number(to, "growth", (uint64_t)row->growth);
    add_number(to, "memory", row->memory);
    add_number(to, "heap_size", row->heap_size);
    add_number(to, "reductions", row->reductions);
    add_word(to, "priority", rk__priority_name(row->priority));
    add_pid(to, "supervisor", row->supervisor, pe);
    add_flags(to, row->flags);
}

static void add_details(rk__document *to, const rk__snapshot *snapshot, rk__detail_kind kind) {
    add(to, RK_VALUE_LIST, rk__detail_kind_name(kind));
    RK_FOR_EACH_IN(rk__snapshot_detail, detail, &snapshot->details) {
        if (detail->kind != kind)
            continue;
        bool is_term = kind == RK_DETAIL_MESSAGE || kind == RK_DETAIL_TIMER;
        add(to, RK_VALUE_MAP, NULL);
        add_pid(to, "pid", detail->pid.bits, detail->pid.pe);
        add_text(to, is_term ? "text" : "label", rk__snapshot_text(snapshot, detail->text));
        if (detail->omitted == RK_UNCOUNTED)
            add_word(to, "omitted", "uncounted");
        else if (detail->omitted)
            add_number(to, "omitted", detail->omitted);
        else if (kind == RK_DETAIL_TIMER)
            add_number(to, "due_ns", (uint64_t)detail->due);
        if (detail->period)
            add_number(to, "period_ns", (uint64_t)detail->period);
        end(to);
    }
    end(to);
}

void rk__document_process(rk__document *document, const rk__findings *found, rk__member process) {
    const rk__snapshot_group *group = rk__snapshot_group_at(process.snapshot, process.row->group);
    add_row(document, found, process);
    add_text(document, "function", rk__snapshot_text(process.snapshot, group->function));
    add_backtrace(document, process.snapshot, group);
    for (rk__detail_kind kind = 0; kind < RK_DETAIL_KIND_COUNT; kind++)
        add_details(document, process.snapshot, kind);
}

/* The program */

static void add_findings(rk__document *to, const rk__findings *found) {
    add(to, RK_VALUE_LIST, "findings");
    RK_FOR_EACH_IN(rk__finding, finding, &found->findings) {
        const rk__member *members = rk__finding_members(found, finding);
        rk__words words = {0};
        rk__finding_text(found, finding, &words);
        add(to, RK_VALUE_MAP, NULL);
        add_word(to, "kind", rk__finding_kind_name(finding->kind));
        add_text(to, "text", words.text);
        add_number(to, "count", finding->count);
        add_number(to, "age_ns", (uint64_t)finding->age);
        add(to, RK_VALUE_LIST, "pids");
        for (size_t i = 0; i < finding->member_count; i++)
            add_pid(to, NULL, members[i].row->pid, members[i].snapshot->totals.pe);
        end(to);
        end(to);
    }
    end(to);
}

static void add_totals(rk__document *to, const rk__findings *found, const rk__snapshot *snapshot) {
    (void)found;
    const rk__snapshot_totals *totals = &snapshot->totals;
    add(to, RK_VALUE_MAP, NULL);
    add_number(to, "pe", (uint64_t)totals->pe);
    add_number(to, "processes", totals->processes);
    for (unsigned activity = 0; activity < RK_ACTIVITY_COUNT; activity++)
        add_number(to, rk__activity_name(activity), totals->activities[activity]);
    add_number(to, "queued", totals->queued);
    add_number(to, "memory", totals->memory);
    add_number(to, "schedulers", totals->schedulers);
    add_number(to, "threads", totals->threads);
    add_number(to, "stacks", totals->stacks);
    end(to);
}

static void add_labels(rk__document *to, const rk__snapshot *snapshot,
                       const rk__snapshot_group *group) {
    add(to, RK_VALUE_LIST, "labels");
    for (size_t i = 0; i < RK_GROUP_LABELS && group->label_counts[i] > 0; i++) {
        add(to, RK_VALUE_MAP, NULL);
        add_text(to, "label", rk__snapshot_text(snapshot, group->labels[i]));
        add_number(to, "count", group->label_counts[i]);
        end(to);
    }
    end(to);
}

static void add_groups(rk__document *to, const rk__findings *found, const rk__snapshot *snapshot) {
    (void)found;
    RK_FOR_EACH_IN(rk__snapshot_group, group, &snapshot->groups) {
        rk__doing doing = rk__doing_of_group(snapshot, group);
        add(to, RK_VALUE_MAP, NULL);
        add_number(to, "pe", (uint64_t)snapshot->totals.pe);
        add_number(to, "count", group->count);
        add_text(to, "function", rk__snapshot_text(snapshot, group->function));
        add_word(to, "priority", rk__priority_name(group->priority));
        add_labels(to, snapshot, group);
        add(to, RK_VALUE_LIST, "pids");
        for (size_t i = 0; i < RK_GROUP_EXAMPLES; i++)
            add_pid(to, NULL, group->examples[i], snapshot->totals.pe);
        end(to);
        add_doing(to, &doing);
        add_number(to, "shortest_ns", (uint64_t)group->shortest);
        add_number(to, "longest_ns", (uint64_t)group->longest);
        add_number(to, "queued", group->queued);
        add_number(to, "memory", group->memory);
        add_backtrace(to, snapshot, group);
        end(to);
    }
}

static void add_rows(rk__document *to, const rk__findings *found, const rk__snapshot *snapshot) {
    RK_FOR_EACH_IN(rk__snapshot_row, row, &snapshot->rows) {
        add(to, RK_VALUE_MAP, NULL);
        add_row(to, found, (rk__member){snapshot, row});
        end(to);
    }
}

static void add_children(rk__document *to, const rk__findings *found,
                         const rk__snapshot *snapshot) {
    (void)found;
    RK_FOR_EACH_IN(rk__snapshot_child, child, &snapshot->children) {
        add(to, RK_VALUE_MAP, NULL);
        add_pid(to, "supervisor", child->supervisor, snapshot->totals.pe);
        add_text(to, "id", rk__snapshot_text(snapshot, child->id));
        add_pid(to, "pid", child->pid, snapshot->totals.pe);
        add_flag(to, "restarting", child->is_restarting);
        end(to);
    }
}

static void add_tables(rk__document *to, const rk__findings *found, const rk__snapshot *snapshot) {
    (void)found;
    RK_FOR_EACH_IN(rk__snapshot_table, table, &snapshot->tables) {
        add(to, RK_VALUE_MAP, NULL);
        add_number(to, "id", table->serial);
        add_text(to, "name", rk__snapshot_text(snapshot, table->name));
        add_pid(to, "owner", table->owner, snapshot->totals.pe);
        add_number(to, "size", table->size);
        add_number(to, "memory", table->memory);
        if (table->max_memory != 0 && table->max_memory != SIZE_MAX)
            add_number(to, "max_memory", table->max_memory);
        add_flag(to, "ordered", table->is_ordered);
        end(to);
    }
}

void rk__document_program(rk__document *document, const rk__findings *found) {
    static const struct {
        const char *key;
        void (*add)(rk__document *to, const rk__findings *found, const rk__snapshot *snapshot);
    } lists[] = {{"pes", add_totals},
                 {"groups", add_groups},
                 {"processes", add_rows},
                 {"children", add_children},
                 {"tables", add_tables}};
    add_findings(document, found);
    for (size_t i = 0; i < RK_COUNT_OF(lists); i++) {
        add(document, RK_VALUE_LIST, lists[i].key);
        for (size_t at = 0; at < found->snapshot_count; at++)
            lists[i].add(document, found, &found->snapshots[at]);
        end(document);
    }
}
