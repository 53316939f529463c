/* short_name.c: see short_name.h. */
#include "profile/short_name.h"

#include "support.h"

#include <string.h>

/* How much of `text` belongs to the name although it has brackets or spaces. */
static size_t literal_size(const char *text, bool starts_word) {
    static const char anonymous[] = "(anonymous namespace)", keyword[] = "operator";
    if (strncmp(text, anonymous, strlen(anonymous)) == 0)
        return strlen(anonymous);
    if (!starts_word || strncmp(text, keyword, strlen(keyword)) != 0)
        return 0;
    const char *rest = text + strlen(keyword);
    if (strncmp(rest, "()", 2) == 0)
        return strlen(keyword) + 2;
    return strlen(keyword) + (*rest == ' ' ? strcspn(rest, "<(") : strspn(rest, "<>=-"));
}

char *short_name(const char *function) {
    char *name = allocate(strlen(function) + 1), *end = name;
    size_t depth = 0;
    for (const char *at = function; *at; at++) {
        size_t size = literal_size(at, at == function || at[-1] == ':' || at[-1] == ' ');
        if (size > 0) {
            end = mempcpy(end, at, depth == 0 ? size : 0);
            at += size - 1;
        } else if (*at == '<' || *at == '(') {
            depth++;
        } else if (*at == '>' || *at == ')') {
            depth -= depth > 0;
        } else if (depth == 0 && *at != ' ') {
            *end++ = *at;
        } else if (depth == 0 && at > function && at[-1] == ')') {
            at += strcspn(at, ":") - 1; /* qualifiers, such as const */
        } else if (depth == 0 && at[1] != '<') {
            end = name; /* that was the return type */
        }
    }
    if (end == name)
        return memcpy(name, function, strlen(function) + 1);
    *end = '\0';
    return name;
}
