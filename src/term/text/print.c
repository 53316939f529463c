/* print.c: writes terms in Erlang's syntax.
 *
 * Text goes into a buffer, which a sink may drain when it is full. Once draining fails, the printer
 * has stopped, and every loop here ends. Each step of the walk writes at least one byte, so the
 * cost follows the text written. Nothing here allocates in a heap while the walk holds terms.
 */
#include "term/text/print.h"

#include "memory/slots.h"
#include "sched/failure.h"
#include "term/core/atom.h"
#include "term/core/foreign.h"
#include "term/core/measure.h"
#include "term/core/resource.h"
#include "term/identity/home.h"
#include "term/identity/origin.h"
#include "term/map/map.h"
#include "term/text/number_text.h"
#include "term/text/spelling.h"
#include "util/utf8.h"
#include "util/vector.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

#define LOCAL_DEPTH 64
#define CHUNK_SIZE 1024
#define MAX_TEXT_SIZE ((size_t)1 << 30)

typedef struct {
    char *buffer;
    size_t used, capacity;
    bool (*drain)(void *sink, const char *text, size_t size); /* null if there is only `buffer` */
    void *sink;
    bool stopped;
} printer;

/* A tuple, map, record or list that has been opened. For a list, `term` is what is left of it. */
typedef struct {
    rk_term term;
    size_t written; /* elements; a map's keys and values count separately */
    bool is_list;
} frame;

static void drain(printer *out) {
    if (out->drain && out->drain(out->sink, out->buffer, out->used))
        out->used = 0;
    else
        out->stopped = true;
}

static void put_char(printer *out, char c) {
    if (RK_UNLIKELY(out->used == out->capacity) && !out->stopped)
        drain(out);
    if (!out->stopped)
        out->buffer[out->used++] = c;
}

static void put(printer *out, const char *text) {
    while (*text)
        put_char(out, *text++);
}

RK_PRINTF(2, 3) static void put_format(printer *out, const char *format, ...) {
    char text[64];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    put(out, text);
}

/* Numbers */

static void put_integer(printer *out, int64_t value) {
    char text[24];
    char *at = text + sizeof text;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    *--at = '\0';
    do {
        *--at = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest != 0);
    if (value < 0)
        *--at = '-';
    put(out, at);
}

RK_NOINLINE static void put_decimal(printer *out, const uint64_t *limbs, size_t count) {
    uint64_t groups[RK_DECIMAL_MAX_GROUPS];
    count = rk__decimal_groups(limbs, count, groups);
    for (int width = 1; count > 0; width = RK_GROUP_DIGITS)
        put_format(out, "%0*" PRIu64, width, groups[--count]);
}

static void put_big(printer *out, rk_term big) {
    const uint64_t *limbs = rk__big_limbs(big);
    size_t count = rk__field_count(big);
    if (rk__big_is_negative(big))
        put_char(out, '-');
    if (count <= RK_DECIMAL_MAX_LIMBS) {
        put_decimal(out, limbs, count);
        return;
    }
    put(out, "16#");
    for (int width = 1; count > 0 && !out->stopped; width = 16)
        put_format(out, "%0*" PRIX64, width, limbs[--count]);
}

static void put_float(printer *out, double value) {
    char text[RK_FLOAT_TEXT_SIZE];
    rk__float_text(value, text);
    put(out, text);
}

/* Text */

static void put_control(printer *out, uint32_t c) {
    const char *characters = RK_ESCAPED_CHARACTERS;
    const char *named = memchr(characters, (int)c, sizeof RK_ESCAPED_CHARACTERS - 1);
    if (named)
        put_format(out, "\\%c", RK_ESCAPE_LETTERS[named - characters]);
    else
        put_format(out, "\\%03" PRIo32, c);
}

static void put_escaped(printer *out, rk__bytes text, char quote) {
    for (size_t at = 0; at < text.size && !out->stopped;) {
        uint32_t c = 0;
        size_t length = rk__utf8_decode(text.bytes + at, text.size - at, &c);
        if (length == 0) {
            put_control(out, text.bytes[at]);
            length = 1;
        } else if (rk__is_control(c)) {
            put_control(out, c);
        } else if (rk__disturbs_layout(c)) {
            put_format(out, "\\x{%" PRIX32 "}", c);
        } else {
            if (c == '\\' || c == (uint8_t)quote)
                put_char(out, '\\');
            for (size_t i = 0; i < length; i++)
                put_char(out, (char)text.bytes[at + i]);
        }
        at += length;
    }
}

static bool is_reserved_word(const char *name) {
    static const char words[][8] = {
        "after", "and",   "andalso", "band",   "begin",   "bnot", "bor", "bsl",  "bsr", "bxor",
        "case",  "catch", "cond",    "div",    "else",    "end",  "fun", "if",   "let", "maybe",
        "not",   "of",    "or",      "orelse", "receive", "rem",  "try", "when", "xor"};
    for (size_t i = 0; i < RK_COUNT_OF(words); i++)
        if (words[i][0] == name[0] && strcmp(words[i], name) == 0)
            return true;
    return false;
}

static bool needs_quotes(rk__bytes name) {
    for (size_t at = 0, length; at < name.size; at += length) {
        uint32_t c = 0;
        length = rk__utf8_decode(name.bytes + at, name.size - at, &c);
        if (at == 0 ? !rk__is_lower(c) : !rk__continues_name(c))
            return true;
    }
    return name.size == 0 || is_reserved_word((const char *)name.bytes);
}

static void put_atom(printer *out, rk_term atom) {
    const rk__string *text = rk__atom_text(atom);
    rk__bytes name = {(const uint8_t *)text->bytes, text->size};
    if (needs_quotes(name)) {
        put_char(out, '\'');
        put_escaped(out, name, '\'');
        put_char(out, '\'');
    } else {
        put(out, text->bytes);
    }
}

/* Whether the characters that start in the first `limit` bytes are text. Erlang refuses U+FFFE and
 * U+FFFF in a string, even escaped. */
static bool is_printable(rk__bytes binary, size_t limit, bool *is_ascii) {
    *is_ascii = true;
    for (size_t at = 0, length; at < rk__min(binary.size, limit); at += length) {
        uint32_t c = 0;
        length = rk__utf8_decode(binary.bytes + at, binary.size - at, &c);
        bool is_spacing = c == '\n' || c == '\r' || c == '\t' || c == '\033';
        if (length == 0 || (rk__is_control(c) && !is_spacing) || c == 0xFFFE || c == 0xFFFF)
            return false;
        *is_ascii &= length == 1;
    }
    return binary.size > 0;
}

static void put_bytes(printer *out, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size && !out->stopped; i++) {
        if (i > 0)
            put_char(out, ',');
        put_integer(out, bytes[i]);
    }
}

static void put_bit_string(printer *out, rk_term bits) {
    rk__bytes padded = rk__bytes_of(rk__padded(bits));
    unsigned rest = rk__bits_in_last_byte(bits);
    put(out, "<<");
    put_bytes(out, padded.bytes, padded.size - 1);
    put_format(out, "%s%u:%u>>", padded.size > 1 ? "," : "",
               (unsigned)padded.bytes[padded.size - 1] >> (8 - rest), rest);
}

static void put_binary(printer *out, rk__bytes binary) {
    bool is_ascii;
    put(out, "<<");
    if (is_printable(binary, out->drain ? SIZE_MAX : out->capacity - out->used, &is_ascii)) {
        put_char(out, '"');
        put_escaped(out, binary, '"');
        put(out, is_ascii ? "\"" : "\"/utf8");
    } else {
        put_bytes(out, binary.bytes, binary.size);
    }
    put(out, ">>");
}

/* Identities, which cannot be read back */

static void put_slot(printer *out, const char *opening, rk_term term) {
    uint64_t payload = rk__payload(term);
    put_format(out, "%s%" PRIu64 ".%" PRIu64 ">", opening, payload >> RK_GENERATION_BITS,
               payload & RK_GENERATION_MAX);
}

static void put_remote_pid(printer *out, rk_term pid) {
    rk__origin origin = rk__pid_origin(pid);
    put_char(out, '<');
    put_atom(out, origin.node);
    put_format(out, ".%" PRIu32 ".%" PRIu32 ">", rk__pid_id(pid), origin.high);
}

static void put_resource(printer *out, const rk__resource *resource) {
    const char *name = resource->type->name ? resource->type->name : "";
    put(out, "#Resource<");
    put_escaped(out, (rk__bytes){(const uint8_t *)name, strlen(name)}, '>');
    put_format(out, ".%" PRIu64 ">", resource->serial);
}

static void put_port(printer *out, rk_term port) {
    put(out, "#Port<");
    put_atom(out, rk__field(port, RK_ID_NODE));
    put_format(out, ".%" PRIu64 ">", rk__port_number(port));
}

static void put_remote_ref(printer *out, rk_term ref) {
    put(out, "#Ref<");
    put_atom(out, rk__field(ref, RK_ID_NODE));
    for (size_t i = rk__field_number(ref, RK_REF_PIECES_SENT); i > 0; i--)
        put_format(out, ".%" PRIu32, rk__ref_piece(ref, i - 1));
    put_char(out, '>');
}

static void put_fun(printer *out, rk_term fun) {
    bool is_export = rk__aux(fun) == RK_FUN_EXPORT;
    put(out, is_export ? "fun " : "#Fun<");
    put_atom(out, rk__field(fun, RK_FUN_MODULE));
    if (is_export) {
        put_char(out, ':');
        put_atom(out, rk__field(fun, RK_EXPORT_NAME));
        put_format(out, "/%" PRIu32, rk__field_number(fun, RK_EXPORT_ARITY));
    } else {
        put_format(out, ".%" PRIu32 ".%" PRIu32 ">", rk__field_number(fun, RK_CLOSURE_INDEX),
                   rk__field_number(fun, RK_CLOSURE_OLD_UNIQ));
    }
}

/* The walk */

/* A pid or an immediate reference. Its first number is its PE. */
static void put_identifier(printer *out, rk_term term) {
    rk__home home = rk__home_of(term);
    if (home.pe < 0) {
        put_remote_pid(out, term);
        return;
    }
    bool is_pid = rk__immediate_is(home.term, RK_IMM_PID);
    put_format(out, "%s<%" PRId32, is_pid ? "" : "#Ref", home.pe);
    if (rk__immediate_is(home.term, RK_IMM_REF))
        put_format(out, ".0.0.%" PRIu64 ">", rk__payload(home.term));
    else
        put_slot(out, is_pid ? "." : ".1.", home.term);
}

static void put_port_end(printer *out, const char *kind, rk_term pe, rk_term id) {
    put(out, kind);
    put_format(out, "<%" PRId64 ".%" PRId64 ">", rk__small_value(pe), rk__small_value(id));
}

static void put_immediate(printer *out, rk_term term) {
    if (rk__is_small(term))
        put_integer(out, rk__small_value(term));
    else if (rk__is_atom(term))
        put_atom(out, term);
    else if (rk__is_nil(term))
        put(out, "[]");
    else
        put_identifier(out, term);
}

/* Returns true if `term` has elements, and only its opening was written. */
static bool put_boxed(printer *out, rk_term term) {
    switch (rk__kind(term)) {
    case RK_BOX_TUPLE:
        put_char(out, '{');
        return true;
    case RK_BOX_MAP:
        put(out, "#{");
        return true;
    case RK_BOX_RECORD:
        put_char(out, '#');
        put_atom(out, rk__field(term, RK_RECORD_MODULE));
        put_char(out, ':');
        put_atom(out, rk__field(term, RK_RECORD_NAME));
        put_char(out, '{');
        return true;
    case RK_BOX_FLOAT:
        put_float(out, rk__float_value(term));
        break;
    case RK_BOX_BIG:
        put_big(out, term);
        break;
    case RK_BOX_BYTES:
    case RK_BOX_BINARY:
        put_binary(out, rk__bytes_of(term));
        break;
    case RK_BOX_BIT_STRING:
        put_bit_string(out, term);
        break;
    case RK_BOX_FUN:
        put_fun(out, term);
        break;
    case RK_BOX_PORT:
        put_port(out, term);
        break;
    case RK_BOX_REMOTE_REF:
        put_remote_ref(out, term);
        break;
    case RK_BOX_ALIAS:
        put_immediate(out, rk__unaliased(term));
        break;
    case RK_BOX_RESOURCE:
        put_resource(out, rk__resource_of(term));
        break;
    case RK_BOX_PLACEHOLDER: {
        const rk__placeholder_box *box = (const rk__placeholder_box *)rk__address(term);
        put_port_end(out, "#Placeholder", box->pe, box->id);
        break;
    }
    case RK_BOX_CHANNEL:
        put_port_end(out, "#Channel", rk__field(term, 0), rk__field(term, 1));
        break;
    default:
        put_format(out, "#Opaque<%u>", (unsigned)rk__kind(term) >> 3);
        break;
    }
    return false;
}

/* Writes any term; or, if it has elements, writes only its opening and returns true. */
static bool put_start(printer *out, rk_term term) {
    if (rk__is_boxed(term))
        return put_boxed(out, term);
    if (rk__is_cons(term))
        put_char(out, '[');
    else if (rk__is_none(term))
        put(out, "#None<>");
    else
        put_immediate(out, term);
    return rk__is_cons(term);
}

/* next_in_list and next_in_braces write the separator before the next element, and return that
 * element. When there is none they write the closing bracket, and return RK_NONE. */

static rk_term next_in_list(printer *out, frame *open) {
    rk_term rest = open->term;
    if (rk__is_nil(rest)) {
        put_char(out, ']');
        return RK_NONE;
    }
    if (open->written++ > 0)
        put_char(out, rk__is_cons(rest) ? ',' : '|');
    open->term = rk__is_cons(rest) ? rk__tail(rest) : RK_NIL;
    return rk__is_cons(rest) ? rk__head(rest) : rest;
}

static rk_term next_in_braces(printer *out, frame *open) {
    bool is_map = rk__is_map(open->term);
    bool is_record = rk__kind(open->term) == RK_BOX_RECORD;
    rk_term items = is_record ? rk__field(open->term, RK_RECORD_VALUES) : open->term;
    size_t index = open->written++;
    size_t run;
    if (index == (is_map ? 2 * rk__map_size(items) : rk__field_count(items))) {
        put_char(out, '}');
        return RK_NONE;
    }
    if (index > 0)
        put(out, is_map && index % 2 ? " => " : ",");
    if (is_record) {
        put_atom(out, rk__field(rk__field(open->term, RK_RECORD_NAMES), index));
        put(out, " = ");
    }
    return is_map ? rk__map_run(items, index / 2, &run)[index % 2] : rk__field(items, index);
}

/* Returns whether all of `term` was written. */
static bool print(printer *out, rk_term term) {
    frame local[LOCAL_DEPTH];
    rk__vector stack = RK_VECTOR_IN(local);
    do {
        frame *open;
        if (put_start(out, term)) {
            open = rk__vector_push(&stack, sizeof *open);
            if (!open) {
                errno = ENOMEM;
                out->stopped = true;
                break;
            }
            *open = (frame){.term = term, .is_list = rk__is_cons(term)};
        }
        while ((open = rk__vector_top(&stack, sizeof *open)) != NULL) {
            term = open->is_list ? next_in_list(out, open) : next_in_braces(out, open);
            if (!rk__is_none(term))
                break;
            rk__vector_pop(&stack, sizeof *open);
        }
    } while (stack.used > 0 && !out->stopped);
    rk__vector_free(&stack);
    return !out->stopped;
}

/* Sinks */

/* Ends `used` bytes of text with as much of "..." as fits, and splits no character. */
static void mark_cut(char *buffer, size_t used, size_t capacity) {
    size_t dots = rk__min(3, capacity);
    size_t end = rk__min(used, capacity - dots);
    if (end < used)
        end = rk__utf8_cut(buffer, end);
    memset(buffer + end, '.', dots);
    buffer[end + dots] = '\0';
}

size_t rk_format(char *buffer, size_t size, rk_term term) {
    if (size == 0)
        return 0;
    printer out = {.buffer = buffer, .capacity = size - 1};
    if (!print(&out, term)) {
        mark_cut(buffer, out.used, out.capacity);
        return size;
    }
    buffer[out.used] = '\0';
    return out.used;
}

static bool print_to(bool (*write)(void *, const char *, size_t), void *sink, rk_term term) {
    char chunk[CHUNK_SIZE];
    printer out = {.buffer = chunk, .capacity = sizeof chunk, .drain = write, .sink = sink};
    return print(&out, term) && write(sink, chunk, out.used);
}

static bool write_to_file(void *file, const char *text, size_t size) {
    return fwrite(text, 1, size, file) == size;
}

bool rk_print(FILE *file, rk_term term) {
    flockfile(file);
    bool written = print_to(write_to_file, file, term);
    funlockfile(file);
    return written;
}

/* The least that the text of a term takes. */
static rk__portion least_text(rk_term term) {
    if (rk__is_atom(term))
        return (rk__portion){.size = rk__atom_text(term)->size};
    if (rk_is_bit_string(term))
        return (rk__portion){.size = rk__bytes_of(rk__padded(term)).size};
    if (rk__boxed_is(term, RK_BOX_BIG))
        return (rk__portion){.size = 16 * rk__field_count(term) - 15};
    if (rk_is_tuple(term))
        return (rk__portion){.size = 1 + rk__field_count(term), .has_parts = true};
    return (rk__portion){.size = 1,
                         .has_parts = rk__is_cons(term) || rk__is_map(term) || rk_is_record(term)};
}

typedef struct {
    rk_term term;
    rk__vector bytes;
    bool is_too_long;
} whole_text;

static bool write_to_memory(void *sink, const char *chunk, size_t size) {
    whole_text *text = sink;
    size_t before = text->bytes.used, after = before + size;
    text->is_too_long = after > MAX_TEXT_SIZE ||
                        (before < RK_MEASURE_FROM && after >= RK_MEASURE_FROM &&
                         rk__check_size(text->term, least_text, MAX_TEXT_SIZE) == RK_LIMIT);
    void *room = text->is_too_long ? NULL : rk__vector_push(&text->bytes, size);
    if (room)
        memcpy(room, chunk, size);
    return room != NULL;
}

rk_term rk_to_text(rk_proc *self, rk_term term) {
    whole_text text = {.term = term};
    bool is_whole = print_to(write_to_memory, &text, term);
    size_t size = text.bytes.used;
    rk__shared *shared = is_whole ? rk__shared_bytes(size) : NULL;
    if (shared)
        memcpy(shared->data, text.bytes.items, size);
    rk__vector_free(&text.bytes);
    if (text.is_too_long)
        rk__fail("system_limit", "rk_to_text: the text would take over %zu bytes", MAX_TEXT_SIZE);
    if (!shared)
        rk__fail_bare("no_memory", "rk_to_text: no room for %zu bytes of text or more", size);
    return rk__binary_of_shared(self, shared, shared->data, size);
}
