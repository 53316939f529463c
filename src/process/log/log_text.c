/* log_text.c: the text of an entry. It is one line, followed by indented ones, and
 * nothing in a message can pass for the start of another entry or drive a terminal. */
#include "process/log/log_text.h"

#include "platform/os.h"
#include "rookery/term.h"
#include "term/text/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    VALUE_SIZE = 1024
};

static const char cut_mark[] = "...\n";

static _Atomic bool shows_times; /* relaxed: a change may take a moment to show */

void rk__log_text_show_times(bool show) {
    atomic_store_explicit(&shows_times, show, memory_order_relaxed);
}

void rk__log_text_free(rk__log_text *text) {
    if (text->bytes != text->small)
        free(text->bytes);
}

/* Moves the text to a block of the largest size, whose pages take memory only as they are used. */
static bool grow(rk__log_text *out) {
    char *bytes = out->bytes == out->small ? malloc(RK_LOG_TEXT_MAX) : NULL;
    if (bytes) {
        out->bytes = memcpy(bytes, out->small, out->size);
        out->capacity = RK_LOG_TEXT_MAX;
    }
    return bytes != NULL;
}

/* Always leaves room for the mark of a cut. */
static void put(rk__log_text *out, const char *text) {
    for (; *text && !out->is_cut; text++) {
        out->is_cut = out->size + sizeof cut_mark > out->capacity && !grow(out);
        if (!out->is_cut)
            out->bytes[out->size++] = *text;
    }
}

static void put_escaped(rk__log_text *out, const char *text, bool indented_lines) {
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

static void put_term(rk__log_text *out, rk_term term) {
    char text[VALUE_SIZE];
    rk_format(text, sizeof text, term);
    put_escaped(out, text, false);
}

/* As RFC 3339 has it, in UTC. */
static void put_time(rk__log_text *out, int64_t time) {
    time_t seconds = (time_t)(time / RK_NS_PER_SECOND);
    struct tm parts;
    char text[32];
    if (!gmtime_r(&seconds, &parts) ||
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts) == 0)
        return;
    put(out, text);
    (void)snprintf(text, sizeof text, ".%06dZ ", (int)(time % RK_NS_PER_SECOND / 1000));
    put(out, text);
}

static void put_head(rk__log_text *out, int64_t time, rk_log_level level) {
    static const char *const levels[] = {"info", "debug", "info", "warning", "error"};
    if (atomic_load_explicit(&shows_times, memory_order_relaxed))
        put_time(out, time);
    put(out, "rookery: ");
    put(out, levels[rk__min(level, RK_LOG_ERROR)]);
    put(out, ": ");
}

void rk__log_text_make(rk__log_text *out, const rk_log_entry *entry) {
    out->bytes = out->small;
    out->size = 0;
    out->capacity = sizeof out->small;
    out->is_cut = false;
    if (entry->dropped > 0) {
        char line[128];
        (void)snprintf(line, sizeof line,
                       "dropped %" PRIu64 " log entries, past the rate limit or a full queue\n",
                       entry->dropped);
        put_head(out, entry->time, RK_LOG_WARNING);
        put(out, line);
    }
    put_head(out, entry->time, entry->level);
    if (!rk_is_none(entry->pid)) {
        put_term(out, entry->pid);
        if (*entry->process) {
            put(out, " (");
            put_escaped(out, entry->process, false);
            put(out, ")");
        }
        put(out, ": ");
    }
    put_escaped(out, entry->message, false);
    if (!rk_is_none(entry->fields)) {
        RK_FOR_EACH_PAIR(key, value, entry->fields) {
            if (out->is_cut)
                break;
            put(out, *entry->detail ? "\n  " : " ");
            put_term(out, key);
            put(out, *entry->detail ? ": " : "=");
            put_term(out, value);
        }
    }
    put(out, "\n");
    put_escaped(out, entry->detail, true);
    if (*entry->detail && entry->detail[strlen(entry->detail) - 1] != '\n')
        put(out, "\n");
    if (out->is_cut) {
        memcpy(out->bytes + out->size, cut_mark, sizeof cut_mark - 1);
        out->size += sizeof cut_mark - 1;
    }
}
