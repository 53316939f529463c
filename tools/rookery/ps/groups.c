/* groups.c: the groups of processes, as text. Groups that would read alike are merged, whether they
 * are of several PEs or took different ways through the runtime. */
#include "ps/survey.h"
#include "rookery/process.h"
#include "support.h"
#include "telemetry/events.h"
#include "text.h"
#include "util/hash.h"

typedef struct {
    const char *text;
    uint64_t count;
} label_tally;

typedef struct {
    const rk__snapshot *snapshot; /* of the first PE that has the group */
    const rk__snapshot_group *first;
    uint64_t count, memory, queued;
    int64_t shortest, longest;
    size_t example_count;
    rk__global_pid examples[RK_GROUP_EXAMPLES];
    label_tally labels[RK_GROUP_LABELS];
} merged_group;

static uint64_t hash_text(uint64_t hash, const rk__snapshot *snapshot, uint32_t number) {
    const char *text = rk__snapshot_text(snapshot, number);
    return rk__hash_bytes(hash, text, strlen(text));
}

static uint64_t key_of(survey *all, const rk__snapshot *snapshot, const rk__snapshot_group *group) {
    rk__doing doing = rk__doing_of_group(snapshot, group);
    uint64_t hash =
        rk__hash_word(doing.activity << 8 | doing.cause, pair_key(doing.line, doing.flags));
    hash = rk__hash_word(hash, group->priority);
    hash = hash_text(hash_text(hash, snapshot, group->function), snapshot, group->pattern);
    return rk__hash_word(hash, hash_backtrace(all, snapshot, group)) | 1;
}

static void add_label(merged_group *to, const char *text, uint64_t count) {
    for (label_tally *label = to->labels; label < to->labels + RK_GROUP_LABELS; label++) {
        if (!label->text || strcmp(label->text, text) == 0) {
            *label = (label_tally){text, label->count + count};
            return;
        }
    }
}

static void merge(merged_group *to, const rk__snapshot *snapshot, const rk__snapshot_group *group) {
    if (!to->first)
        *to = (merged_group){snapshot, group, .shortest = INT64_MAX};
    to->count += group->count;
    to->memory += group->memory;
    to->queued += group->queued;
    to->shortest = group->shortest < to->shortest ? group->shortest : to->shortest;
    to->longest = group->longest > to->longest ? group->longest : to->longest;
    for (size_t i = 0; i < RK_GROUP_EXAMPLES; i++)
        if (group->examples[i] && to->example_count < RK_GROUP_EXAMPLES)
            to->examples[to->example_count++] =
                (rk__global_pid){group->examples[i], snapshot->totals.pe};
    for (size_t i = 0; i < RK_GROUP_LABELS && group->label_counts[i] > 0; i++)
        add_label(to, rk__snapshot_text(snapshot, group->labels[i]), group->label_counts[i]);
}

/* Those that run come first, then those that wait for others or have a backlog. */
static int interest_of(const merged_group *group) {
    unsigned cause = group->first->cause;
    if (group->first->activity == RK_IS_RUNNING)
        return 2;
    return cause == RK_BLOCK_CALL || cause == RK_BLOCK_MAILBOX_FULL || group->queued > 0;
}

static int by_interest(const void *left, const void *right) {
    const merged_group *a = left, *b = right;
    if (interest_of(a) != interest_of(b))
        return RK_ORDER_OF(interest_of(b), interest_of(a));
    return a->count != b->count ? RK_ORDER_OF(b->count, a->count)
                                : RK_ORDER_OF(a->examples->bits, b->examples->bits);
}

static void say_members(rk__words *line, const merged_group *group) {
    const label_tally *labels = group->labels;
    if (labels->count == group->count) {
        rk__say(line, "%s %s", show_count(group->count).text, labels->text);
        return;
    }
    uint64_t others = group->count;
    rk__say(line, "%s %s (", show_count(group->count).text,
            rk__snapshot_text(group->snapshot, group->first->function));
    for (size_t i = 0; i < RK_GROUP_LABELS && labels[i].text; others -= labels[i++].count)
        rk__say(line, "%s%s%s%s", i > 0 ? ", " : "",
                labels[i].count > 1 ? show_count(labels[i].count).text : "",
                labels[i].count > 1 ? " " : "", labels[i].text);
    rk__say(line, "%s)", others > 0 ? ", ..." : "");
}

static void say_ages(rk__words *line, const merged_group *group) {
    rk__words shortest = {0}, longest = {0};
    rk__say_duration(&shortest, group->shortest);
    rk__say_duration(&longest, group->longest);
    if (strcmp(shortest.text, longest.text) == 0)
        rk__say(line, ", for %s", longest.text);
    else
        rk__say(line, ", for %s to %s", shortest.text, longest.text);
}

static void put_group(output *out, survey *all, const merged_group *group) {
    const rk__snapshot_row *only =
        group->count == 1 ? rk__snapshot_row_of(group->snapshot, group->examples->bits) : NULL;
    rk__doing doing = rk__doing_of_group(group->snapshot, group->first);
    rk__words line = {0};
    say_members(&line, group);
    rk__say(&line, " ");
    if (only && only->wait_id && only->cause == doing.cause)
        rk__say_member_doing(&line, &all->found, (rk__member){group->snapshot, only}, false);
    else
        rk__say_doing(&line, &doing, group->count > 1);
    if (doing.activity != RK_IS_READY)
        say_ages(&line, group);
    put_line(out, 2, &line);
    for (size_t i = 0; i < group->example_count; i++) {
        rk__say(&line, "%s", i > 0 ? " " : "");
        rk__say_pid(&line, group->examples[i]);
    }
    rk__say(&line, "%s, %s", group->count > group->example_count ? " ..." : "",
            show_bytes((double)group->memory).text);
    if (group->first->priority != RK_PRIORITY_NORMAL)
        rk__say(&line, ", %s priority", rk__priority_name(group->first->priority));
    if (group->queued > 0)
        rk__say(&line, ", %s queued", show_count(group->queued).text);
    put_line(out, 6, &line);
    put_backtrace(out, all, group->snapshot, group->first);
}

void put_groups(output *out, survey *all) {
    rk__vector groups = {0};
    rk__table numbers = {0};
    for (const rk__snapshot *from = all->snapshots; from < all->snapshots + all->count; from++) {
        RK_FOR_EACH_IN(rk__snapshot_group, group, &from->groups) {
            uint64_t *number = table_slot(&numbers, key_of(all, from, group));
            if (*number == 0)
                *number = numbers.count;
            merge(VECTOR_AT(&groups, merged_group, *number - 1), from, group);
        }
    }
    VECTOR_SORT(&groups, merged_group, by_interest);
    put_text(out, "\nProcesses\n");
    size_t listed = 0;
    uint64_t others = 0;
    RK_FOR_EACH_IN(merged_group, group, &groups) {
        if (listed++ < all->limit)
            put_group(out, all, group);
        else
            others += group->count;
    }
    if (listed > all->limit)
        put_format(out, "  and %s more, in %s groups; see --limit\n", show_count(others).text,
                   show_count(listed - all->limit).text);
    rk__vector_free(&groups);
    rk__table_clear(&numbers);
}
