/* cxx_names.c: see cxx_names.h. Names are mangled as the Itanium C++ ABI says. */
#include "platform/cxx_names.h"

#include "platform/fault.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the ABI's name */
__attribute__((weak, visibility("default"))) char *__cxa_demangle(const char *, char *, size_t *,
                                                                  int *);

enum {
    LONGEST_MANGLED = 1024,
    /* The demangler keeps its tree on the stack, and prints it by recursion. */
    DEMANGLER_STACK = 16 << 10,
    DEMANGLER_STACK_PER_BYTE = 256
};

static const char anonymous[] = "(anonymous namespace)";

/* Relaxed: it only ever names one function, and publishes no data. */
size_t (*_Atomic rk__cxx_stack_room)(void);

/* Shortening */

/* How much of `text` belongs to the name although it has brackets or spaces. */
static size_t literal_size(const char *text, bool starts_word) {
    static const char keyword[] = "operator";
    if (strncmp(text, anonymous, strlen(anonymous)) == 0)
        return strlen(anonymous);
    if (!starts_word || strncmp(text, keyword, strlen(keyword)) != 0)
        return 0;
    const char *rest = text + strlen(keyword);
    if (strncmp(rest, "()", 2) == 0)
        return strlen(keyword) + 2;
    return strlen(keyword) + (*rest == ' ' ? strcspn(rest, "<(") : strspn(rest, "<>=-"));
}

void rk__cxx_shorten(const char *function, char *name) {
    char *end = name;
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
        end = stpcpy(name, function);
    *end = '\0';
}

/* Decoding */

static void append(char *name, size_t size, const char *text, size_t length) {
    size_t used = strlen(name);
    *(char *)mempcpy(name + used, text, rk__min(length, size - 1 - used)) = '\0';
}

/* Reads an identifier that is led by its length, and returns what follows; or null. */
static const char *read_identifier(const char *at, char *name, size_t size) {
    static const char mangled_anonymous[] = "_GLOBAL__N";
    size_t length = 0;
    for (at += *at == 'L'; *at >= '0' && *at <= '9' && length < LONGEST_MANGLED; at++)
        length = 10 * length + (size_t)(*at - '0');
    if (length == 0 || strnlen(at, length) < length)
        return NULL;
    if (strncmp(at, mangled_anonymous, strlen(mangled_anonymous)) == 0)
        append(name, size, anonymous, strlen(anonymous));
    else
        append(name, size, at, length);
    return at + length;
}

/* Reads "3app..." or "N4shop4cart3addE...". */
static bool read_identifiers(const char *at, char *name, size_t size) {
    name[0] = '\0';
    if (*at != 'N')
        return read_identifier(at, name, size) != NULL;
    at += 1 + strspn(at + 1, "VKRO"); /* a method's qualifiers */
    while ((at = read_identifier(at, name, size)) && *at != 'E')
        append(name, size, "::", 2);
    return at != NULL;
}

static bool can_demangle(size_t length) {
    size_t (*stack_room)(void) = atomic_load_explicit(&rk__cxx_stack_room, memory_order_relaxed);
    return __cxa_demangle && !rk__is_reporting_fault() && length <= LONGEST_MANGLED && stack_room &&
           stack_room() >= DEMANGLER_STACK + DEMANGLER_STACK_PER_BYTE * length;
}

static bool demangle(const char *symbol, size_t length, char *name, size_t size) {
    int saved_errno = errno, status;
    char *mangled = strndup(symbol, length);
    char *whole = mangled ? __cxa_demangle(mangled, NULL, NULL, &status) : NULL;
    char *brief = whole ? malloc(strlen(whole) + 1) : NULL;
    bool is_decoded = brief != NULL;
    if (is_decoded) {
        rk__cxx_shorten(whole, brief);
        name[0] = '\0';
        append(name, size, brief, strlen(brief));
    }
    free(brief);
    free(whole);
    free(mangled);
    errno = saved_errno;
    return is_decoded;
}

bool rk__cxx_decode(const char *symbol, size_t length, char *name, size_t size) {
    return strncmp(symbol, "_Z", 2) == 0 &&
           (read_identifiers(symbol + 2, name, size) ||
            (can_demangle(length) && demangle(symbol, length, name, size)));
}
