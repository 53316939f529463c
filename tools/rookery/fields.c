/* fields.c: an event's fields as the members of a JSON object. */
#include "fields.h"

log_string field_label(const log_reader *reader, const log_event *event, unsigned index) {
    field_type type = event->type->fields[index].type;
    return type == FIELD_PID    ? reader_label(reader, event->field[index])
           : type == FIELD_WORD ? reader_address(reader, event, event->field[index])
                                : 0;
}

static void put_json_value(output *out, const log_reader *reader, field_type type, uint64_t value) {
    if (type == FIELD_PID && value == 0) {
        put_text(out, "null");
    } else if (type == FIELD_PID) {
        put_char(out, '"');
        put_pid(out, value);
        put_char(out, '"');
    } else if (type == FIELD_STRING) {
        put_json_string(out, reader_string(reader, (log_string)value));
    } else if (type == FIELD_ENUM) {
        put_json_string(out, reader_enum(reader, value));
    } else if (type == FIELD_FLAG) {
        put_text(out, value ? "true" : "false");
    } else if (type == FIELD_REAL) {
        put_json_real(out, field_real(value));
    } else if (type == FIELD_INT) {
        put_signed(out, (int64_t)value);
    } else {
        put_unsigned(out, value);
    }
}

void put_json_fields(output *out, const log_reader *reader, const log_event *event, bool first) {
    for (unsigned i = 0; i < event->type->field_count; i++) {
        const event_field *field = &event->type->fields[i];
        if (i > 0 || !first)
            put_char(out, ',');
        put_char(out, '"');
        put_text(out, field->name);
        put_text(out, "\":");
        put_json_value(out, reader, field->type, event->field[i]);
        log_string label = field_label(reader, event, i);
        if (label) {
            put_text(out, ",\"");
            put_text(out, field->name);
            put_text(out, "_label\":");
            put_json_string(out, reader_string(reader, label));
        }
    }
}
