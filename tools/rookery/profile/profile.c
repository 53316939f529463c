/* profile.c: `rookery profile`, which says where a running program spends CPU time. */
#include "columns.h"
#include "command.h"
#include "inspect/profiler.h"
#include "platform/os.h"
#include "profile/collect.h"
#include "text.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_RATE = 99, /* out of step with work that is done on round times */
    DEFAULT_SECONDS = 10,
    DEFAULT_TOP = 15
};

typedef struct {
    const cpu_profile *profile;
    int64_t period;
    size_t top;
} summary;

static uint64_t sample_count(const cpu_profile *profile) {
    return node_at(&profile->tree, 0)->total;
}

static void describe(const summary *of, char *text, size_t size) {
    const cpu_profile *profile = of->profile;
    char *name = text_clean(profile->name, strlen(profile->name), true);
    (void)snprintf(text, size, "%s: %s of CPU time in %s, on %zu PE%s; %s sample%s", name,
                   show_duration(profile->cpu_time).text,
                   show_duration((double)profile->elapsed).text, profile->pes,
                   profile->pes == 1 ? "" : "s", show_count(sample_count(profile)).text,
                   sample_count(profile) == 1 ? "" : "s");
    free(name);
}

/* A label's own time is all that lies under it. */
static uint64_t own_samples(const call_frame *frame) {
    return frame->kind == FRAME_LABEL ? frame->total : frame->self;
}

static int busiest_first(const void *left, const void *right) {
    const call_frame *a = left, *b = right;
    if (own_samples(a) != own_samples(b))
        return own_samples(a) > own_samples(b) ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void put_busiest(output *out, const summary *of, frame_kind kind, const char *title,
                        const char *const *headings) {
    rk__vector frames = {0};
    vector_assign(&frames, &of->profile->tree.frames);
    VECTOR_SORT(&frames, call_frame, busiest_first);
    double all = (double)sample_count(of->profile);
    columns table = {0};
    for (size_t i = 0, rows = 0; i < VECTOR_COUNT(&frames, call_frame) && rows < of->top; i++) {
        const call_frame *frame = VECTOR_AT(&frames, call_frame, i);
        if (frame->kind != kind || own_samples(frame) == 0)
            continue;
        rows++;
        add_cell(&table, "%s", show_duration((double)own_samples(frame) * (double)of->period).text);
        add_cell(&table, "%s", show_share((double)own_samples(frame), all).text);
        if (kind == FRAME_FUNCTION)
            add_cell(&table, "%s", show_share((double)frame->total, all).text);
        add_cell(&table, "%s", frame->name);
        if (kind == FRAME_FUNCTION) {
            const char *file = frame->file ? frame->file : "", *slash = strrchr(file, '/');
            add_cell(&table, "%s", slash ? slash + 1 : file);
        }
    }
    put_columns(out, title, headings, &table);
    rk__vector_free(&frames);
}

static void put_summary(output *out, const summary *of, const char *headline) {
    put_format(out, "%s\n", headline);
    put_busiest(out, of, FRAME_LABEL, "Labels", (const char *[]){"CPU", "Share", "<Label", NULL});
    put_busiest(out, of, FRAME_FUNCTION, "Functions",
                (const char *[]){"CPU", "Share", "With callees", "<Function", "<File", NULL});
}

/* Small gaps are chance. */
static void warn_of_gaps(const summary *of) {
    const cpu_profile *profile = of->profile;
    double period = (double)of->period;
    double missed = profile->cpu_time - (double)(sample_count(profile) + profile->lost) * period;
    if (profile->lost > 0)
        warning("%s samples were lost, since they came faster than the program could send them; "
                "try a lower --rate",
                show_count(profile->lost).text);
    if (missed > profile->cpu_time / 5 && missed > 20 * period)
        warning("%s of the CPU time is in no sample: it went to threads that ran too briefly, or "
                "that block every signal",
                show_share(missed, profile->cpu_time).text);
}

static bool is_standard_output(const char *path) {
    return path && strcmp(path, "-") == 0;
}

static int run(const command_line *command) {
    const char *folded = command_option(command, "folded"), *svg = command_option(command, "svg");
    uint64_t rate = command_number(command, "rate", DEFAULT_RATE);
    const profile_settings settings = {
        (uint32_t)rate,
        command_duration(command, "duration", (int64_t)DEFAULT_SECONDS * RK_NS_PER_SECOND),
        command_option(command, "by-pe") != NULL};
    if (command->operand_count != 1)
        usage_error(command, "profile takes one process id");
    if (rate == 0 || rate > RK_HIGHEST_SAMPLE_RATE)
        usage_error(command, "--rate runs from 1 to %d", RK_HIGHEST_SAMPLE_RATE);
    if (settings.duration == 0)
        usage_error(command, "--duration must be above 0");
    if (folded && svg && strcmp(folded, svg) == 0)
        usage_error(command, "--folded and --svg name the same file");
    cpu_profile profile = {0};
    const summary whole = {&profile, RK_NS_PER_SECOND / (int64_t)rate,
                           command_number(command, "top", DEFAULT_TOP)};
    output_check(folded);
    output_check(svg);

    collect_profile(command->operands[0], &settings, &profile);
    char headline[512];
    describe(&whole, headline, sizeof headline);
    output *out;
    if (folded) {
        put_folded(out = output_open(folded), &profile.tree);
        output_close(out);
    }
    if (svg) {
        put_flame_graph(out = output_open(svg), &profile.tree, headline, whole.period);
        output_close(out);
    }
    if (!is_standard_output(folded) && !is_standard_output(svg)) {
        put_summary(out = output_open("-"), &whole, headline);
        output_close(out);
    }
    warn_of_gaps(&whole);
    call_tree_free(&profile.tree);
    return EXIT_SUCCESS;
}

const command_verb profile_verb = {
    .name = "profile",
    .operands = "PID",
    .summary = "Samples a running program's CPU time, by process label and C stack",
    .details = "The program needs no setting. All its PEs on this machine are sampled. Ctrl-C\n"
               "ends the sampling early, and keeps what there is. A FILE may be -.\n",
    .example = "  rookery profile --duration 30s --svg flame.svg 1234\n",
    .options = {{"duration", "TIME", "how long to sample; default 10s"},
                {"rate", "N", "samples for each second of CPU time; default 99"},
                {"svg", "FILE", "write a flame graph"},
                {"folded", "FILE", "write folded stacks, for other tools"},
                {"by-pe", NULL, "begin each stack with its PE"},
                {"top", "N", "labels and functions to list; default 15"}},
    .no_filters = true,
    .run = run,
};
