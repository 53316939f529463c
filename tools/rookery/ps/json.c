/* json.c: a survey as one JSON object. */
#include "inspect/document.h"
#include "ps/survey.h"
#include "support.h"
#include "text.h"

#include <stdlib.h>

typedef struct {
    rk__document document;
    output *out;
    survey *all;
    bool needs_comma;
    size_t depth;
    char closers[RK_DOCUMENT_DEPTH + 2];
} json_writer;

static void put_string(output *out, const char *text) {
    char *clean = text_clean(text, strlen(text), false);
    put_json_string(out, clean);
    free(clean);
}

/* A function that has been inlined gets an item of its own, with the same address. */
static void put_frame(json_writer *writer, const rk__value *frame) {
    output *out = writer->out;
    const symbol *place =
        survey_symbol(writer->all, frame->frame.snapshot, frame->frame.group, frame->frame.depth);
    do {
        put_text(out, "{\"function\":");
        put_string(out, place ? place->function : frame->text);
        put_format(out, ",\"address\":%" PRId64, frame->number);
        if (place && place->file) {
            put_text(out, ",\"file\":");
            put_string(out, place->file);
            put_format(out, ",\"line\":%u", place->line);
        }
        place = place ? place->caller : NULL;
        put_text(out, place ? "}," : "}");
    } while (place);
}

static void add_value(rk__document *document, const rk__value *value) {
    json_writer *writer = RK_CONTAINER_OF(document, json_writer, document);
    output *out = writer->out;
    if (writer->needs_comma && value->kind != RK_VALUE_END)
        put_char(out, ',');
    if (value->key)
        put_format(out, "\"%s\":", value->key);
    writer->needs_comma = value->kind != RK_VALUE_MAP && value->kind != RK_VALUE_LIST;
    switch (value->kind) {
    case RK_VALUE_MAP:
    case RK_VALUE_LIST:
        put_char(out, value->kind == RK_VALUE_MAP ? '{' : '[');
        writer->closers[writer->depth++] = value->kind == RK_VALUE_MAP ? '}' : ']';
        break;
    case RK_VALUE_END:
        put_char(out, writer->closers[--writer->depth]);
        break;
    case RK_VALUE_NUMBER:
        put_signed(out, value->number);
        break;
    case RK_VALUE_FLAG:
        put_text(out, value->number ? "true" : "false");
        break;
    case RK_VALUE_WORD:
    case RK_VALUE_TEXT:
        put_string(out, value->text);
        break;
    case RK_VALUE_PID: {
        rk__words pid = {0};
        rk__say_pid(&pid, value->pid);
        put_format(out, "\"%s\"", pid.text);
        break;
    }
    case RK_VALUE_FRAME:
        put_frame(writer, value);
    }
}

void put_survey_json(output *out, survey *all, const rk__vector *processes) {
    json_writer writer = {{add_value}, out, all};
    rk__document *to = &writer.document;
    const rk__value end = {RK_VALUE_END};
    add_value(to, &(rk__value){RK_VALUE_MAP});
    add_value(to, &(rk__value){RK_VALUE_TEXT, "program", .text = all->program.first->hello.name});
    add_value(to, &(rk__value){RK_VALUE_LIST, "gaps"});
    rk__words gap = {0};
    for (size_t cursor = 0; survey_gap(all, &cursor, &gap); gap.length = 0)
        add_value(to, &(rk__value){RK_VALUE_TEXT, .text = gap.text});
    add_value(to, &end);
    if (processes) {
        add_value(to, &(rk__value){RK_VALUE_LIST, "processes"});
        RK_FOR_EACH_IN(rk__member, process, processes) {
            add_value(to, &(rk__value){RK_VALUE_MAP});
            rk__document_process(to, &all->found, *process);
            add_value(to, &end);
        }
        add_value(to, &end);
    } else {
        rk__document_program(to, &all->found);
    }
    add_value(to, &end);
    put_char(out, '\n');
}
