/* inquiry.c: see inquiry.h. */
#include "analysis/inquiry.h"

#include "util/utf8.h"

enum {
    LABEL_SHOWN = 60, /* columns */
    LABEL_BYTES = 120
};

short_name name_of_label(const inquiry *in, log_string label) {
    const char *text = label ? reader_printable(in->reader, label) : "(no label)";
    size_t size = rk__utf8_cut(text, rk__min(text_fit(text, LABEL_SHOWN), LABEL_BYTES));
    short_name result;
    WRITE(result.text, "%.*s%s", (int)size, text, text[size] ? "..." : "");
    return result;
}

short_name name_of_pid(const inquiry *in, log_pid pid, log_string label) {
    short_name result;
    WRITE(result.text, "%.128s%s%s", label ? name_of_label(in, label).text : "", label ? " " : "",
          show_pid(pid).text);
    return result;
}

finding *add_finding(inquiry *in, finding_severity severity, const char *topic, log_pid pid) {
    finding *added = in->count < MAX_FINDINGS ? &in->findings[in->count++] : &in->overflow;
    *added = (finding){.severity = severity, .topic = topic, .pid = pid, .from = -1, .to = -1};
    return added;
}

void place_finding(finding *placed, int64_t end, int64_t length) {
    placed->from = end > length ? end - length : 0;
    placed->to = end;
}

void report_worst(inquiry *in, measure_fn *measure, uint64_t least, report_fn *report) {
    const run_summary *summary = in->summary;
    log_string done[MOST_PER_RULE];
    for (size_t round = 0; round < MOST_PER_RULE; round++) {
        const process_info *worst = NULL;
        for (size_t i = 0; i < summary->leader_count; i++) {
            const process_info *process = &summary->leaders[i];
            bool fresh = measure(&process->totals) >= least;
            for (size_t earlier = 0; earlier < round; earlier++)
                fresh &= process->label != done[earlier];
            if (fresh && (!worst || measure(&process->totals) > measure(&worst->totals)))
                worst = process;
        }
        if (!worst)
            return;
        size_t alike = 0;
        for (size_t i = 0; i < summary->leader_count; i++)
            alike += summary->leaders[i].label == worst->label &&
                     measure(&summary->leaders[i].totals) >= least;
        done[round] = worst->label;
        report(in, worst, alike - 1);
    }
}

short_name others(size_t alike) {
    short_name result = {""};
    if (alike > 0)
        WRITE(result.text, " The same goes for %s%zu more with that label.",
              alike + 1 >= LEADERS ? "at least " : "", alike);
    return result;
}
