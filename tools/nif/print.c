/* print.c: printf with the VM's additions: `%T` for a term, and lengths such as `%b64d`. Every
 * other conversion goes to the C library, one at a time. */
#include "interface.h"

#include <unistd.h>

typedef enum {
    CHAR,
    SHORT,
    INT,
    LONG,
    LONG_DOUBLE
} argument_size;

typedef struct {
    char flags[8];
    int width, precision; /* a negative precision is none */
    argument_size size;
    char letter;
} conversion;

static int read_number(const char **format, va_list *arguments) {
    if (**format == '*') {
        ++*format;
        return va_arg(*arguments, int);
    }
    int number = 0;
    for (; **format >= '0' && **format <= '9'; ++*format)
        number = number % 100000000 * 10 + (**format - '0');
    return number;
}

static argument_size read_size(const char **format) {
    static const struct {
        const char *text;
        argument_size size;
    } sizes[] = {{"hh", CHAR}, {"h", SHORT},   {"ll", LONG},       {"l", LONG},  {"j", LONG},
                 {"z", LONG},  {"t", LONG},    {"L", LONG_DOUBLE}, {"bp", LONG}, {"be", LONG},
                 {"b8", CHAR}, {"b16", SHORT}, {"b32", INT},       {"b64", LONG}};
    for (size_t i = 0; i < RK_COUNT_OF(sizes); i++) {
        size_t length = strlen(sizes[i].text);
        if (strncmp(*format, sizes[i].text, length) == 0) {
            *format += length;
            return sizes[i].size;
        }
    }
    return INT;
}

/* Reads what follows a `%`, and stops at its letter. */
static conversion read_conversion(const char **format, va_list *arguments) {
    conversion read = {.precision = -1};
    size_t flags = strspn(*format, "-+ #0'");
    memcpy(read.flags, *format, rk__min(flags, sizeof read.flags - 1));
    *format += flags;
    read.width = read_number(format, arguments);
    if (**format == '.') {
        ++*format;
        read.precision = read_number(format, arguments);
    }
    read.size = read_size(format);
    read.letter = **format;
    return read;
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* Prints the next argument, which is of `type`, and which printf knows by the length `modifier`. */
#define PRINT_AS(type, modifier)                                                                   \
    ((void)snprintf(text, sizeof text, "%%%s*.*%s%c", how->flags, modifier, how->letter),          \
     fprintf(out, text, how->width, how->precision, va_arg(*arguments, type)) >= 0)

static bool print_term(FILE *out, rk_term term) {
    return rk__is_none(term) ? fputs("<no value>", out) >= 0 : rk_print(out, term);
}

static bool print_argument(FILE *out, const conversion *how, va_list *arguments) {
    char text[sizeof how->flags + sizeof "%*.*hhd"];
    if (how->letter == '\0')
        return false;
    if (how->letter == '%')
        return fputc('%', out) != EOF;
    if (how->letter == 'T')
        return print_term(out, rk__term(va_arg(*arguments, ERL_NIF_TERM)));
    if (strchr("sp", how->letter))
        return PRINT_AS(void *, "");
    if (strchr("aAeEfFgG", how->letter))
        return how->size == LONG_DOUBLE ? PRINT_AS(long double, "L") : PRINT_AS(double, "");
    if (!strchr("cdiouxX", how->letter))
        return false;
    if (how->size >= LONG)
        return PRINT_AS(long, "l");
    return PRINT_AS(int, how->size == CHAR ? "hh" : how->size == SHORT ? "h" : "");
}

/* Stores the text, which the caller frees, and returns its length; or -1 for a bad format. */
static int format_text(char **text, const char *format, va_list given) {
    size_t size;
    FILE *out = rk__nif_surely(open_memstream(text, &size));
    va_list arguments;
    va_copy(arguments, given);
    bool is_sound = true;
    for (; is_sound && *format; format++) {
        if (*format != '%') {
            is_sound = fputc(*format, out) != EOF;
            continue;
        }
        format++;
        conversion how = read_conversion(&format, &arguments);
        is_sound = print_argument(out, &how, &arguments);
    }
    va_end(arguments);
    if (fclose(out) != 0)
        rk__nif_fatal("out of memory");
    return is_sound ? (int)size : -1;
}

int enif_vsnprintf(char *buffer, size_t size, const char *fmt, va_list ap) {
    char *text;
    int length = format_text(&text, fmt, ap);
    if (size > 0) {
        size_t kept = rk__min(length < 0 ? 0 : (size_t)length, size - 1);
        memcpy(buffer, text, kept);
        buffer[kept] = 0;
    }
    free(text);
    return length;
}

int enif_vfprintf(FILE *filep, const char *fmt, va_list ap) {
    char *text;
    int length = format_text(&text, fmt, ap);
    if (length > 0 && fwrite(text, (size_t)length, 1, filep) != 1)
        length = -1;
    free(text);
    return length;
}

int enif_snprintf(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = enif_vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return length;
}

int enif_fprintf(FILE *filep, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = enif_vfprintf(filep, format, arguments);
    va_end(arguments);
    return length;
}

/* It writes past stdio, whose lock a library's thread may be holding. */
void rk__nif_fatal(const char *format, ...) {
    char cause[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "rookery-nif: %s\n", cause);
    _exit(1);
}
