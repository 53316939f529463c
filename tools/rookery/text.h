/* text.h: quantities in words, and strings that are safe to show. */
#ifndef TOOL_TEXT_H
#define TOOL_TEXT_H

#include "log/event.h"

/* Returned by value, so `show_bytes(n).text` can be an argument of printf. */
typedef struct {
    char text[40];
} shown;

shown show_duration(double ns);           /* 1.25 ms */
shown show_bytes(double bytes);           /* 3.40 MiB */
shown show_count(uint64_t n);             /* 1,234,567 */
shown show_share(double a, double whole); /* 12%; 0% of nothing */
shown show_pid(log_pid pid);              /* <0.12.1> */

/* Writes the decimal digits of `n`, at most 20, and returns their end. */
char *write_decimal(char *at, uint64_t n);

/* As show_pid, with no terminator. Returns the end. */
char *write_pid(char *at, log_pid pid);

/* A copy for free(), in which each byte that is not valid UTF-8 is spelled \xNN. With `printable`,
 * so are control characters, and those that reorder text on a screen. */
char *text_clean(const char *bytes, size_t size, bool printable);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *text);

/* How many bytes of printable text fit in `columns`. */
size_t text_fit(const char *text, size_t columns);

#endif
