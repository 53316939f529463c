/* parse.c: turns what syntax.c has read into a term in a heap. */
#include "memory/pool.h"
#include "rookery/binary.h"
#include "rookery/heap.h"
#include "term/core/options.h"
#include "term/core/status.h"
#include "term/map/map.h"
#include "term/text/syntax.h"

/* The memory of one parse. The heap owns it, so that it is freed if the process ends for lack of
 * memory while the term is being built. */
typedef struct {
    rk__shared shared;
    rk__reading reading;
    rk__vector stack;
} workspace;

static rk_term copy_literal(rk_proc *self, rk_term literal) {
    if (rk__kind(literal) == RK_BOX_BYTES) {
        rk__bytes binary = rk__bytes_of(literal);
        return rk_binary(self, binary.bytes, binary.size);
    }
    size_t words = 1 + rk__field_count(literal);
    return rk__boxed_at(
        memcpy(rk__alloc(self, words), rk__address(literal), words * sizeof(rk__word)));
}

static rk_term build_node(rk_proc *self, const rk__syntax *syntax, const rk__syntax_node *node,
                          const rk_term *parts) {
    switch (node->code) {
    case RK_NODE_LITERAL:
        return copy_literal(self, rk__node_literal(syntax, node));
    case RK_NODE_TUPLE:
        return rk_tuple(self, node->value, parts);
    case RK_NODE_CONS:
        return rk_cons(self, parts[0], parts[1]);
    case RK_NODE_MAP:
        return rk__map_from_pairs(self, node->value, parts);
    default:
        return rk__term(node->value);
    }
}

/* The stack grows downwards, which leaves the parts of each node in order. */
rk_term rk__build(rk_proc *self, const rk__syntax *syntax, const rk_term *args, rk_term *stack) {
    rk_term *top = stack + syntax->pending;
    rk_term term = RK_NONE;
    for (size_t i = syntax->count; i > 0; i--) {
        const rk__syntax_node *node = &syntax->nodes[i - 1];
        if (node->code == RK_NODE_ARG || node->code == RK_NODE_BINARY)
            term = args[node->code == RK_NODE_ARG ? node->value : node->first_arg];
        else
            term = build_node(self, syntax, node, top);
        top += rk__node_parts(node);
        *--top = term;
    }
    return term;
}

rk_status rk__explain_fault(rk_proc *self, const rk__fault *fault) {
    if (fault->status == RK_NO_MEMORY)
        return rk__refuse(self, RK_NO_MEMORY);
    return rk__explain(self, fault->status,
                       rk_tuple3(self, rk_uint(self, fault->line), rk_uint(self, fault->column),
                                 rk_text(self, fault->cause)));
}

static void empty_workspace(workspace *work) {
    rk__reading_free(&work->reading);
    rk__vector_free(&work->stack);
}

static void destroy_workspace(rk__shared *shared) {
    workspace *work = RK_CONTAINER_OF(shared, workspace, shared);
    empty_workspace(work);
    rk__pool_free(work, sizeof *work);
}

/* Takes over `reading`. Returns RK_NONE if there is no memory to start with. */
static rk_term build_reading(rk_proc *self, rk__reading *reading) {
    static const rk_term no_args[1];
    workspace *work = rk__pool_alloc(sizeof *work);
    if (!work) {
        rk__reading_free(reading);
        return RK_NONE;
    }
    *work = (workspace){
        .shared = {.references = 1, .destroy = destroy_workspace, .weight = sizeof *work},
        .reading = *reading};
    void *handle = rk__try_alloc_handle(self, RK_BOX_RESOURCE,
                                        sizeof(rk__handle_box) / sizeof(rk__word), &work->shared);
    if (!handle)
        rk__fail_allocation(self);

    rk_term term = RK_NONE;
    const rk__syntax *syntax = &work->reading.syntax;
    rk_term *stack = rk__vector_push(&work->stack, syntax->pending * sizeof *stack);
    if (stack) {
        rk__pause_collection(self);
        term = rk__build(self, syntax, no_args, stack);
        rk__resume_collection(self);
    }
    empty_workspace(work);
    RK_KEEP_ALIVE(rk__boxed_at(handle));
    return term;
}

static rk_status parse(rk_proc *self, const char *text, size_t size, rk__read_mode mode,
                       const rk_parse_options *options, rk_term *result) {
    static const rk_parse_options defaults;
    RK_CHECK_RESERVED(rk_parse_options, options);
    if (size > 0)
        rk__check_pointer("rk_parse", text, "text");
    rk__reading reading;
    rk__fault fault;
    if (!rk__read(&reading, text, size, mode, options ? options : &defaults, &fault))
        return rk__explain_fault(self, &fault);
    rk_term term = build_reading(self, &reading);
    if (rk__is_none(term))
        return rk__refuse(self, RK_NO_MEMORY);
    *result = term;
    return RK_OK;
}

rk_status rk_parse(rk_proc *self, const char *text, size_t size, rk_term *term) {
    return parse(self, text, size, RK_READ_TERM, NULL, term);
}

rk_status rk_parse_with(rk_proc *self, const char *text, size_t size,
                        const rk_parse_options *options, rk_term *term) {
    return parse(self, text, size, RK_READ_TERM, options, term);
}

rk_status rk_parse_all(rk_proc *self, const char *text, size_t size,
                       const rk_parse_options *options, rk_term *terms) {
    return parse(self, text, size, RK_READ_TERMS, options, terms);
}
