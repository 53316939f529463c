/* log_text.c: the default handler of the log. An entry is one line, followed by indented ones, and
 * nothing in a message can pass for the start of another entry or drive a terminal. */
#include "rookery/log.h"

#include "platform/compiler.h"
#include "rookery/term.h"
#include "term/text/print.h"

#include <inttypes.h>
#include <string.h>

enum {
    VALUE_SIZE = 1024
};

/* Standard error is unbuffered, and an entry should reach it in as few writes as can be. */
typedef struct {
    char bytes[4096];
    size_t used;
} sheet;

static void flush(sheet *out) {
    (void)fwrite(out->bytes, 1, out->used, stderr);
    out->used = 0;
}

static void put(sheet *out, const char *text) {
    for (; *text; text++) {
        if (out->used == sizeof out->bytes)
            flush(out);
        out->bytes[out->used++] = *text;
    }
}

static void put_escaped(sheet *out, const char *text, bool indented_lines) {
    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        char piece[8] = {(char)*at};
        if (*at == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0) /* a C1 control, in UTF-8 */
            (void)snprintf(piece, sizeof piece, "\\u%04x", *++at);
        else if (*at == '\n' && !(indented_lines && (at[1] == ' ' || !at[1])))
            memcpy(piece, "\\n", sizeof "\\n");
        else if ((*at < ' ' && *at != '\n') || *at == 0x7F)
            (void)snprintf(piece, sizeof piece, "\\x%02x", *at);
        put(out, piece);
    }
}

static void put_term(sheet *out, rk_term term) {
    char text[VALUE_SIZE];
    rk_format(text, sizeof text, term);
    put_escaped(out, text, false);
}

void rk_log_to_stderr(const rk_log_entry *entry, void *data) {
    static const char *const levels[] = {"info", "debug", "info", "warning", "error"};
    (void)data;
    sheet out;
    out.used = 0;
    if (entry->dropped > 0)
        out.used = (size_t)snprintf(out.bytes, sizeof out.bytes,
                                    "rookery: warning: dropped %" PRIu64
                                    " log entries, past the rate limit\n",
                                    entry->dropped);
    put(&out, "rookery: ");
    put(&out, levels[rk__min(entry->level, RK_LOG_ERROR)]);
    put(&out, ": ");
    if (!rk_is_none(entry->pid)) {
        put_term(&out, entry->pid);
        if (*entry->process) {
            put(&out, " (");
            put_escaped(&out, entry->process, false);
            put(&out, ")");
        }
        put(&out, ": ");
    }
    put_escaped(&out, entry->message, false);
    if (!rk_is_none(entry->fields)) {
        RK_FOR_EACH_PAIR(key, value, entry->fields) {
            put(&out, *entry->detail ? "\n  " : " ");
            put_term(&out, key);
            put(&out, *entry->detail ? ": " : "=");
            put_term(&out, value);
        }
    }
    put(&out, "\n");
    put_escaped(&out, entry->detail, true);
    if (*entry->detail && entry->detail[strlen(entry->detail) - 1] != '\n')
        put(&out, "\n");
    flush(&out);
}
