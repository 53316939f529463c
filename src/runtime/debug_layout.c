/* debug_layout.c: the table that the GDB commands in tools/gdb/ read.
 *
 * An installed library is optimised, and often stripped. So the commands know no offset and no
 * type: they ask this table by name. Design: docs/design/debugging.md
 */
#include "runtime/debug_layout.h"

#include "process/label.h"
#include "process/mailbox/lanes.h"
#include "sched/worker.h"
#include "term/core/atom.h"
#include "term/core/foreign.h"
#include "term/core/resource.h"
#include "term/identity/home.h"
#include "term/identity/origin.h"

/* clang-format off */
#define VALUE(name, value) {name, 0, (uintptr_t)(value)}
#define CONSTANT(name) VALUE(#name, RK_##name)
#define FIELD(name, type, field) {name, sizeof(((type *)0)->field), offsetof(type, field)}
#define CAUSE(constant, name) VALUE("cause " name, constant),
/* clang-format on */

const rk__layout_row rk__debug_layout[] = {
    /* Processes */
    VALUE("chunks", rk__processes.table.chunks),
    VALUE("chunk count", RK_SLOTS_MAX / RK_CHUNK_SLOTS),
    VALUE("process size", sizeof(rk_proc)),
    CONSTANT(CHUNK_SLOTS),
    CONSTANT(GENERATION_BITS),
    CONSTANT(STATE_SHIFT),
    CONSTANT(WAITING),
    CONSTANT(KILLED),
    CONSTANT(CLOSING),
    CONSTANT(HAS_LANES),
    CONSTANT(LABEL_SIZE),
    CONSTANT(CACHE_LINE),
    FIELD("process.state", rk_proc, state),
    FIELD("process.cause", rk_proc, cause),
    FIELD("process.entry", rk_proc, entry),
    FIELD("process.origin", rk_proc, origin),
    FIELD("process.extras", rk_proc, extras),
    FIELD("process.heap_lines", rk_proc, mutator.size_in_lines),
    FIELD("extras.name", rk__extras, name),
    FIELD("extras.label", rk__extras, label),
    RK_BLOCK_CAUSES(CAUSE)

    /* Mailboxes */
    FIELD("process.unread", rk_proc, mutator.unread),
    FIELD("process.message", rk_proc, mutator.message),
    FIELD("process.inner", rk_proc, inner.first),
    FIELD("process.inner_length", rk_proc, inner_length),
    FIELD("process.outer", rk_proc, outer.first),
    FIELD("process.outer_length", rk_proc, outer_length),
    FIELD("process.lanes", rk_proc, lanes),
    CONSTANT(LANE_COUNT),
    VALUE("lane size", sizeof(rk__lane)),
    FIELD("lane.first", rk__lane, queue.first),
    FIELD("lane.length", rk__lane, length),
    FIELD("message.next", rk__message, next),
    FIELD("message.term", rk__message, term),

    /* Frames */
    FIELD("process.task", rk_proc, mutator.task),
    FIELD("process.context", rk_proc, mutator.task.context),
    FIELD("process.stack", rk_proc, mutator.task.stack),
    FIELD("process.evicted", rk_proc, mutator.task.evicted),
    FIELD("process.worker", rk_proc, mutator.task.worker),
    FIELD("process.has_thread", rk_proc, mutator.task.has_thread),
    FIELD("stack.base", rk__stack, base),
    FIELD("stack.top", rk__stack, top),
    FIELD("stack.occupant", rk__stack, occupant),
    FIELD("worker.running", rk__worker, head.running),
    FIELD("worker.thread_id", rk__worker, thread_id),

    /* Terms. Their tags are part of the ABI. */
    VALUE("own PE", &rk__own_pe),
    VALUE("atoms", &rk__atoms),
    VALUE("origins", &rk__origins),
    VALUE("FIRST_PE_ORIGIN", RK_FIRST_PE_ORIGIN),
    VALUE("string size", sizeof(rk__string)),
    FIELD("table.strings", rk__string_table, strings),
    FIELD("table.count", rk__string_table, count),
    FIELD("string.bytes", rk__string, bytes),
    FIELD("string.size", rk__string, size),
    FIELD("origin.node", rk__origin, node),
    FIELD("origin.high", rk__origin, high),
    FIELD("binary.bytes", rk__binary_box, bytes),
    FIELD("binary.size", rk__binary_box, size),
    FIELD("handle.shared", rk__handle_box, shared),
    FIELD("placeholder.pe", rk__placeholder_box, pe),
    FIELD("placeholder.id", rk__placeholder_box, id),
    FIELD("resource.type", rk__resource, type),
    FIELD("resource.serial", rk__resource, serial),
    FIELD("resource_type.name", rk_resource_type, name),
    CONSTANT(IMM_NIL),
    CONSTANT(IMM_ATOM),
    CONSTANT(IMM_PID),
    CONSTANT(IMM_REMOTE_PID),
    CONSTANT(IMM_REF),
    CONSTANT(IMM_TIMER),
    CONSTANT(IMM_PE_REF),
    CONSTANT(BOX_TUPLE),
    CONSTANT(BOX_MAP),
    CONSTANT(BOX_ALIAS),
    CONSTANT(BOX_BIT_STRING),
    CONSTANT(BOX_FUN),
    CONSTANT(BOX_PORT),
    CONSTANT(BOX_REMOTE_REF),
    CONSTANT(BOX_RECORD),
    CONSTANT(BOX_CHANNEL),
    CONSTANT(BOX_FLOAT),
    CONSTANT(BOX_BIG),
    CONSTANT(BOX_BYTES),
    CONSTANT(BOX_BINARY),
    CONSTANT(BOX_RESOURCE),
    CONSTANT(BOX_PLACEHOLDER),
    CONSTANT(FUN_EXPORT),
    {""},
};
