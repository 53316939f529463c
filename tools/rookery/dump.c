/* dump.c: the verb that prints events, one on each line. */
#include "command.h"
#include "fields.h"

#include <stdlib.h>

#define PADDING "                " /* names are padded to this width */

static void put_json_event(output *out, const log_reader *reader, const log_event *event) {
    put_text(out, "{\"time\":");
    put_signed(out, event->time);
    put_text(out, ",\"pe\":");
    put_unsigned(out, reader_log(reader, event->log)->pe);
    put_text(out, ",\"thread\":");
    put_unsigned(out, event->thread);
    put_text(out, ",\"event\":\"");
    put_text(out, event->type->name);
    put_char(out, '"');
    put_json_fields(out, reader, event, false);
    put_text(out, "}\n");
}

static void put_quoted(output *out, const char *text) {
    put_char(out, '"');
    for (size_t plain; text[plain = strcspn(text, "\"")] != '\0'; text += plain + 1) {
        put_bytes(out, text, plain);
        put_text(out, "\\\"");
    }
    put_text(out, text);
    put_char(out, '"');
}

static void put_value(output *out, const log_reader *reader, field_type type, uint64_t value) {
    if (type == FIELD_PID)
        put_pid(out, value);
    else if (type == FIELD_STRING)
        put_quoted(out, reader_printable(reader, (log_string)value));
    else if (type == FIELD_ENUM)
        put_text(out, reader_enum(reader, value));
    else if (type == FIELD_FLAG)
        put_text(out, value ? "yes" : "no");
    else if (type == FIELD_REAL)
        put_json_real(out, field_real(value));
    else if (type == FIELD_INT)
        put_signed(out, (int64_t)value);
    else
        put_unsigned(out, value);
}

static void put_text_event(output *out, const log_reader *reader, const log_event *event) {
    const event_type *type = event->type;
    put_fixed(out, (uint64_t)event->time, 9);
    put_char(out, ' ');
    put_unsigned(out, reader_log(reader, event->log)->pe);
    put_char(out, '/');
    put_unsigned(out, event->thread);
    put_char(out, ' ');
    put_text(out, type->name);
    if (type->field_count > 0)
        put_text(out, &PADDING[rk__min(strlen(type->name), strlen(PADDING))]);
    for (unsigned i = 0; i < type->field_count; i++) {
        put_char(out, ' ');
        put_text(out, type->fields[i].name);
        put_char(out, '=');
        put_value(out, reader, type->fields[i].type, event->field[i]);
        log_string label = field_label(reader, event, i);
        if (label) {
            put_char(out, '(');
            put_text(out, reader_printable(reader, label));
            put_char(out, ')');
        }
    }
    put_char(out, '\n');
}

static void flush_while_idle(void *out) {
    output_flush(out);
}

static int run(const command_line *command) {
    log_reader *reader = reader_open(command->operands, command->operand_count, &command->filter);
    output *out = output_open("-");
    reader_number_messages(reader);
    reader_on_idle(reader, flush_while_idle, out);
    bool json = command_option(command, "json");
    for (const log_event *event; (event = reader_next(reader));)
        (json ? put_json_event : put_text_event)(out, reader, event);
    output_close(out);
    reader_close(reader);
    return EXIT_SUCCESS;
}

const command_verb dump_verb = {
    .name = "dump",
    .operands = "LOG...",
    .summary = "Prints events in order of time, as text or JSON lines",
    .details = "Each line has the time in seconds, PE/thread, the event and its fields. A label\n"
               "follows its pid or address in brackets. In JSON, time is in nanoseconds.\n",
    .example = "  rookery dump --kind gc --pid worker --from 2s --to 2.5s rookery.rklog\n",
    .options = {{"json", NULL, "print one JSON object on each line"}},
    .reads_logs = true,
    .run = run,
};
