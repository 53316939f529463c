/* fork.c: an RFORK is `{Role, Function, Argument, Channel, Settings}`, where Argument is a list of
 * one or none. From before the new process runs, its abnormal end fails Channel (see
 * rk__answer_for). So the PE that asked learns whatever becomes of the process. */
#include "pe/spawn/fork.h"

#include "pe/port/inport.h"
#include "pe/port/outport.h"
#include "pe/routing/signals.h"
#include "pe/service.h"
#include "pe/spawn/function.h"
#include "process/lifecycle/spawn.h"
#include "process/mailbox/bookmarks.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery/binary.h"
#include "rookery/link.h"
#include "rookery/port.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/options.h"
#include "term/core/status.h"

typedef enum {
    SPAWN,   /* fills the channel with its pid, or with a status, and runs an rk_proc_fn */
    PRODUCE, /* runs an rk_producer_fn */
    COMPUTE, /* runs an rk_compute_fn */
    FORWARD  /* passes on what comes to the placeholder that is its argument; has no function */
} role;

enum {
    ROLE,
    FUNCTION,
    ARGUMENT,
    CHANNEL,
    SETTINGS,
    REQUEST_FIELDS
};

/* The settings of a SPAWN. What it lacks is `[]`. */
enum {
    PARENT,
    LINK,
    MONITOR,
    NAME,
    LABEL,   /* with its NUL */
    NUMBERS, /* the bytes of a `numbers` */
    SETTINGS_FIELDS
};

typedef struct {
    rk_heap_options heap;
    rk_mailbox_options mailbox;
    size_t stack_size, own_stack, own_thread, compact, priority;
} numbers;

static role role_of(rk_term request) {
    return (role)rk__small_value(rk__field(request, ROLE));
}

static rk_term argument_of(rk_term request) {
    rk_term list = rk__field(request, ARGUMENT);
    return rk__is_nil(list) ? RK_NONE : rk__head(list);
}

static rk_any_fn *function_of(rk_term request) {
    return rk__function_named(rk__field(request, FUNCTION));
}

/* The next channel that `*arg` is, or has as an element; or RK_NONE. `*at` starts at zero. */
static rk_term next_channel(rk_term *arg, size_t *at) {
    if (rk__boxed_is(*arg, RK_BOX_TUPLE)) {
        while (*at < rk__field_count(*arg))
            if (rk_is_channel(rk__field(*arg, (*at)++)))
                return rk__field(*arg, *at - 1);
        return RK_NONE;
    }
    while (!rk__is_none(*arg)) {
        rk_term element = rk__is_cons(*arg) ? rk__head(*arg) : *arg;
        *arg = rk__is_cons(*arg) ? rk__tail(*arg) : RK_NONE;
        if (rk_is_channel(element))
            return element;
    }
    return RK_NONE;
}

/* Starts a process that rk__create has made, as answering for the channels in `arg`. */
static void start(rk_proc *self, rk_proc *proc, rk_term arg) {
    size_t at = 0;
    for (rk_term channel; !rk__is_none(channel = next_channel(&arg, &at));)
        rk__answer_for(proc, channel);
    rk__task_start(rk__task_of(proc), rk__task_of(self));
}

/* The new process */

/* The process makes its own links, so that they are in place before it can end. */
static void run_spawned(rk_proc *self, rk_term request) {
    rk_term channel = rk__field(request, CHANNEL), settings = rk__field(request, SETTINGS);
    rk_term name = rk__field(settings, NAME), parent = rk__field(settings, PARENT);
    rk__outport_connect(self, channel);
    rk_status status = rk__is_nil(name) ? RK_OK : rk_register(self, name, rk__pid_of(self));
    if (status != RK_OK) {
        rk_fill(self, channel, rk__small(status));
        return;
    }
    rk_no_yield_begin(self);
    if (!rk__is_nil(rk__field(settings, MONITOR)))
        rk__be_monitored(self, parent, rk__field(settings, MONITOR));
    if (!rk__is_nil(rk__field(settings, LINK)))
        rk_link(self, parent);
    rk_fill(self, channel, rk__pid_of(self));
    rk_no_yield_end(self);
    ((rk_proc_fn *)function_of(request))(self, argument_of(request));
}

static void forward_placeholder(rk_proc *self, rk_term channel, rk_term source) {
    bool is_stream;
    rk_term term;
    rk_status status = rk__await_kind(self, source, &is_stream);
    if (status == RK_OK && !is_stream &&
        (status = rk_await(self, source, RK_FOREVER, &term)) == RK_OK) {
        rk_fill(self, channel, term);
        return;
    }
    while (status == RK_OK && (status = rk_stream_next(self, source, RK_FOREVER, &term)) == RK_OK)
        if (!rk_stream_put(self, channel, term))
            return;
    rk__channel_end(self, channel, status, rk_reason(self));
}

static void run_producer(rk_proc *self, rk_term request) {
    rk_term channel = rk__field(request, CHANNEL), arg = argument_of(request);
    rk_set_producer(self, true);
    if (!rk_channel_connect(self, channel))
        return;
    if (role_of(request) == FORWARD) {
        forward_placeholder(self, channel, arg);
    } else if (role_of(request) == PRODUCE) {
        ((rk_producer_fn *)function_of(request))(self, channel, arg);
    } else {
        rk_term value = ((rk_compute_fn *)function_of(request))(self, arg);
        if (rk__is_none(value))
            rk__bad_argument("rk_compute", "the function to return a term", value);
        rk_fill(self, channel, value);
    }
}

/* The PE that is asked */

static bool read_settings(rk_term settings, rk_spawn_options *options) {
    if (!rk__is_tuple_of(settings, SETTINGS_FIELDS) || !rk_is_pid(rk__field(settings, PARENT)))
        return false;
    rk_term monitor = rk__field(settings, MONITOR);
    rk_pe parent = rk_pe_of(rk__field(settings, PARENT));
    if (!rk__is_nil(monitor) &&
        (!rk__immediate_is(monitor, RK_IMM_PE_REF) || parent < 0 || parent == rk__own_pe))
        return false;
    rk_term label = rk__field(settings, LABEL), bytes = rk__field(settings, NUMBERS);
    if (rk__is_binary(label)) {
        rk__bytes text = rk__bytes_of(label);
        if (!memchr(text.bytes, 0, text.size))
            return false;
        options->label = (const char *)text.bytes;
    }
    numbers given = {0};
    if (rk__is_binary(bytes) && rk__bytes_of(bytes).size == sizeof given)
        memcpy(&given, rk__bytes_of(bytes).bytes, sizeof given);
    options->heap = given.heap;
    options->mailbox = given.mailbox;
    options->stack_size = given.stack_size;
    options->own_stack = given.own_stack != 0;
    options->own_thread = given.own_thread != 0;
    options->compact = given.compact && !(given.stack_size | given.own_stack | given.own_thread);
    options->priority =
        rk__is_priority(given.priority) ? (rk_priority)given.priority : RK_PRIORITY_NORMAL;
    return rk__mailbox_options_are_known(&options->mailbox) && !RK_USES_RESERVED(&given.heap) &&
           !RK_USES_RESERVED(&given.mailbox);
}

rk_status rk__on_rfork(rk_pe from, uint64_t id, rk_term body) {
    (void)from;
    (void)id;
    rk_spawn_options options = {0};
    if (!rk__is_tuple_of(body, REQUEST_FIELDS) ||
        !rk__is_small_within(rk__field(body, ROLE), SPAWN, FORWARD) ||
        !rk_is_list(rk__field(body, ARGUMENT)) || !rk_is_channel(rk__field(body, CHANNEL)) ||
        (role_of(body) == SPAWN && !read_settings(rk__field(body, SETTINGS), &options)) ||
        (role_of(body) == FORWARD && !rk_is_placeholder(argument_of(body))))
        return RK_INVALID;
    rk_status status = rk__pe_service_post(body);
    if (status != RK_OK)
        rk__inport_end(rk__channel_name(rk__field(body, CHANNEL)), RK_ANY_WRITER, RK_EXITED,
                       status == RK_NOPROC ? RK_ATOM(shutdown) : RK_ATOM(no_memory));
    return RK_OK;
}

void rk__fork_here(rk_proc *self, rk_term request) {
    rk_any_fn *fn =
        role_of(request) == FORWARD ? (rk_any_fn *)forward_placeholder : function_of(request);
    rk_spawn_options options = {0};
    bool plain =
        role_of(request) != SPAWN || !read_settings(rk__field(request, SETTINGS), &options);
    rk_proc *proc;
    rk_status status = RK_NOT_FOUND;
    if (fn)
        status = rk__create(self, role_of(request) == SPAWN ? run_spawned : run_producer,
                            (rk_proc_fn *)fn, request, plain ? NULL : &options, &proc);
    if (status == RK_OK) {
        if (role_of(request) != SPAWN) /* it has no spawn options with which to ask for a stack */
            rk__task_never_share(rk__task_of(proc));
        rk__answer_for(proc, rk__field(request, CHANNEL));
        start(self, proc, argument_of(request));
        return;
    }
    rk__port_name channel = rk__channel_name(rk__field(request, CHANNEL));
    rk_term unknown = RK_LOCAL_TUPLE(2, RK_ATOM(not_found), rk__field(request, FUNCTION));
    if (role_of(request) == SPAWN)
        rk__pe_tell(
            channel, RK_PE_DATA,
            RK_LOCAL_TUPLE(3, rk__small(RK_ANY_WRITER), rk__small(RK_OK), rk__small(status)));
    else
        rk__inport_end(channel, RK_ANY_WRITER, RK_EXITED, fn ? rk__status_atom(status) : unknown);
}

/* The PE that asks */

static void fail_for_lack_of(rk_pe pe, rk_term channel) {
    rk__word room[RK_PE_DOWN_WORDS];
    rk__inport_end(rk__channel_name(channel), RK_ANY_WRITER, RK_NOCONNECTION,
                   rk__pe_down(pe, room));
}

void rk__fetch(rk__inport *proxy) {
    rk__placeholder_box box;
    rk__word room[RK_CHANNEL_WORDS];
    rk__word argument[] = {rk__placeholder_in(&box, proxy).bits, RK_IMM_NIL};
    rk_term channel = rk__own_channel(room, proxy);
    rk__inport_expect(rk__channel_name(channel), proxy->origin.pe);
    if (!rk__pe_tell((rk__port_name){proxy->origin.pe, 0}, RK_PE_RFORK,
                     RK_LOCAL_TUPLE(REQUEST_FIELDS, rk__small(FORWARD), RK_NIL,
                                    rk__cons_at(argument), channel, RK_NIL)))
        fail_for_lack_of(proxy->origin.pe, channel);
}

typedef struct {
    role role;
    rk_term function, arg, settings;
    const rk_port_options *port;
} order;

/* Returns the placeholder of the new process's channel. */
static rk_term fork_on(rk_proc *self, rk_pe pe, order asked) {
    rk_term channel, placeholder = rk_placeholder_with(self, &channel, asked.port);
    rk__word argument[] = {asked.arg.bits, RK_IMM_NIL};
    rk_term request = RK_LOCAL_TUPLE(REQUEST_FIELDS, rk__small(asked.role), asked.function,
                                     rk__is_none(asked.arg) ? RK_NIL : rk__cons_at(argument),
                                     channel, asked.settings);
    if (pe == rk__own_pe) {
        rk__fork_here(self, request);
        return placeholder;
    }
    rk__yield_point(self, RK_COST_SPAWN);
    if (rk__transport_await_room(self, pe, RK_NEVER) != RK_OK)
        rk__heed_kill(self);
    rk__inport_expect(rk__channel_name(channel), pe);
    rk_status status = rk__pe_send((rk__port_name){pe, 0}, RK_PE_RFORK, request);
    rk__check_sent(self, status, asked.arg);
    if (status != RK_OK)
        fail_for_lack_of(pe, channel);
    return placeholder;
}

static void expect_writers(rk_term arg, rk_pe pe) {
    size_t at = 0;
    for (rk_term channel; !rk__is_none(channel = next_channel(&arg, &at));)
        rk__inport_expect(rk__channel_name(channel), pe);
}

static rk_term produce(const char *caller, rk_proc *self, rk_pe pe, rk_any_fn *fn, order asked) {
    asked.function = rk__function_name(caller, fn);
    asked.settings = RK_NIL;
    pe = rk__pe_choose(caller, pe);
    rk_term placeholder = fork_on(self, pe, asked);
    expect_writers(asked.arg, pe);
    return placeholder;
}

rk_term rk_produce(rk_proc *self, rk_pe pe, rk_producer_fn *fn, rk_term arg) {
    return produce(__func__, self, pe, (rk_any_fn *)fn, (order){PRODUCE, .arg = arg});
}

rk_term rk_produce_with(rk_proc *self, rk_pe pe, rk_producer_fn *fn, rk_term arg,
                        const rk_port_options *options) {
    return produce(__func__, self, pe, (rk_any_fn *)fn,
                   (order){PRODUCE, .arg = arg, .port = options});
}

rk_term rk_compute(rk_proc *self, rk_pe pe, rk_compute_fn *fn, rk_term arg) {
    return produce(__func__, self, pe, (rk_any_fn *)fn, (order){COMPUTE, .arg = arg});
}

static rk_term settings_for(rk_proc *self, const rk_spawn_options *options, rk_term ref) {
    rk_term fields[SETTINGS_FIELDS] = {rk__pid_of(self), RK_NIL, ref, RK_NIL, RK_NIL, RK_NIL};
    if (options) {
        rk__check_spawn_options(options);
        numbers given;
        memset(&given, 0, sizeof given);
        given.heap = options->heap;
        given.mailbox = options->mailbox;
        given.stack_size = options->stack_size;
        given.own_stack = options->own_stack;
        given.own_thread = options->own_thread;
        given.compact = options->compact;
        given.priority = options->priority;
        fields[NUMBERS] = rk_binary(self, &given, sizeof given);
        if (options->label)
            fields[LABEL] = rk_binary(self, options->label, strlen(options->label) + 1);
        if (options->link)
            fields[LINK] = RK_ATOM(true);
        if (!rk__is_none(options->name))
            fields[NAME] = options->name;
    }
    return rk_tuple(self, SETTINGS_FIELDS, fields);
}

static rk_status spawn_here(rk_proc *self, rk_proc_fn *fn, rk_term arg,
                            const rk_spawn_options *options, rk_term *pid) {
    rk_proc *proc;
    rk_status status = rk__create(self, fn, fn, arg, options, &proc);
    if (status != RK_OK)
        return rk__refuse(self, status);
    if (pid)
        *pid = rk__pid_of(proc);
    start(self, proc, arg);
    return RK_OK;
}

static rk_status spawn_on(const char *caller, rk_proc *self, rk_pe pe, rk_proc_fn *fn, rk_term arg,
                          const rk_spawn_options *options, rk_term *pid) {
    rk_term function = rk__function_name(caller, (rk_any_fn *)fn);
    pe = rk__pe_choose(caller, pe);
    if (pe == rk__own_pe)
        return spawn_here(self, fn, arg, options, pid);

    rk_term ref = options && options->monitor ? rk__new_ref(self) : RK_NIL, answer;
    rk_term reply = fork_on(
        self, pe, (order){SPAWN, function, arg, .settings = settings_for(self, options, ref)});
    rk_status status = rk_await(self, reply, RK_FOREVER, &answer);
    rk_placeholder_close(self, reply);
    if (status != RK_OK)
        return status;
    if (!rk_is_pid(answer))
        return rk__refuse(self, rk__is_small_within(answer, RK_TIMEOUT, RK_NOCONNECTION)
                                    ? (rk_status)rk__small_value(answer)
                                    : RK_INVALID);
    expect_writers(arg, pe);
    if (options && options->monitor)
        *options->monitor = ref;
    if (pid)
        *pid = answer;
    return RK_OK;
}

rk_status rk_try_spawn_on(rk_proc *self, rk_pe pe, rk_proc_fn *fn, rk_term arg,
                          const rk_spawn_options *options, rk_term *pid) {
    return spawn_on(__func__, self, pe, fn, arg, options, pid);
}

rk_term rk_spawn_on(rk_proc *self, rk_pe pe, rk_proc_fn *fn, rk_term arg) {
    rk_term pid = RK_NONE;
    rk_status status = spawn_on(__func__, self, pe, fn, arg, NULL, &pid);
    if (status == RK_CANCELLED)
        rk_exit(self, RK_ATOM(killed));
    if (status != RK_OK)
        rk__fail_with(rk_status_name(status), rk_reason(self),
                      "rk_spawn_on: the process could not be started");
    return pid;
}
