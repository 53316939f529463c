/* fields.h: an event's fields as the members of a JSON object. */
#ifndef TOOL_FIELDS_H
#define TOOL_FIELDS_H

#include "log/reader.h"
#include "output.h"

/* Writes "name":value for each field, with a comma before each but the first if `first`. A pid or
 * an address that has a label is followed by "name_label". */
void put_json_fields(output *out, const log_reader *reader, const log_event *event, bool first);

/* The label of the pid or the address in one field, or zero. */
log_string field_label(const log_reader *reader, const log_event *event, unsigned index);

#endif
