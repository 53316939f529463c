/* operands.h: the logs of a command line, written out again for a command that is advised. */
#ifndef TOOL_LOG_OPERANDS_H
#define TOOL_LOG_OPERANDS_H

#include <stddef.h>

enum {
    OPERANDS_SIZE = 4096 /* the most that the result takes, with its terminator */
};

/* Printable text for free(), which a shell reads back as `paths`. Many paths become a pattern, and
 * standard input, which cannot be read again, becomes LOG. */
char *operands_as_words(char *const *paths, size_t count);

#endif
