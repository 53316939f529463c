/* stage.c: the stand-ins for all that is outside, and the processes of one input. */
#include "fuzz/targets/stage.h"

#include "inspect/snapshot.h"
#include "term/core/atom.h"
#include "term/identity/origin.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Stand-ins */

rk_status (*fuzz_on_connect)(rk_proc *self, const rk_socket_options *options, rk_term *socket);
rk_status (*fuzz_on_frame)(rk_pe to, const rk__frame *frame);
rk_status (*fuzz_on_receive)(rk_pe from, const rk__frame *frame);
void (*fuzz_on_abandon)(rk_pe pe);

FUZZ_STAND_IN(rk_tcp_connect);
FUZZ_STAND_IN(rk_unix_connect);
FUZZ_STAND_IN(rk__transport_send);
FUZZ_STAND_IN(rk__pe_receive);
FUZZ_STAND_IN(rk__snapshot_take);
void abandon_stand_in(rk_pe pe) __asm__("__wrap_rk__session_abandon");
int random_stand_in(uint8_t *bytes, int count) __asm__("__wrap_RAND_bytes");

static rk_status connect_to_script(rk_proc *self, const rk_socket_options *options,
                                   rk_term *socket) {
    rk_status status = fuzz_on_connect ? fuzz_on_connect(self, options, socket) : RK_SYSTEM;
    return status == RK_OK ? RK_OK : rk__explain(self, status, rk_atom("econnrefused"));
}

/* A simulated host reaches only the simulated network. */
rk_status rk_tcp_connect_stand_in(rk_proc *self, const char *host, uint16_t port,
                                  const rk_socket_options *options, rk_time timeout,
                                  rk_term *socket) {
    return rk_sim_host(self) ? real_rk_tcp_connect(self, host, port, options, timeout, socket)
                             : connect_to_script(self, options, socket);
}

rk_status rk_unix_connect_stand_in(rk_proc *self, const char *path,
                                   const rk_socket_options *options, rk_time timeout,
                                   rk_term *socket) {
    (void)path, (void)timeout;
    return connect_to_script(self, options, socket);
}

rk_status rk__transport_send_stand_in(rk_pe to, const rk__frame *frame) {
    return fuzz_on_frame ? fuzz_on_frame(to, frame) : RK_NOCONNECTION;
}

rk_status rk__pe_receive_stand_in(rk_pe from, const rk__frame *frame) {
    return (fuzz_on_receive ? fuzz_on_receive : real_rk__pe_receive)(from, frame);
}

void abandon_stand_in(rk_pe pe) {
    RK_REQUIRE(fuzz_on_abandon);
    fuzz_on_abandon(pe);
}

/* The second look would take a fifth of a second. */
rk_status rk__snapshot_take_stand_in(const rk__snapshot_request *request, rk__part_sink *sink) {
    rk__snapshot_request brief = *request;
    brief.flags &= ~(uint32_t)RK_SNAPSHOT_GROWTH;
    return real_rk__snapshot_take(&brief, sink);
}

int random_stand_in(uint8_t *bytes, int count) {
    memset(bytes, (uint8_t)FUZZ_RANDOM, (size_t)count);
    return 1;
}

static void print_to_nowhere(const rk_log_entry *entry, void *unused) {
    (void)unused;
    char text[256];
    if (!rk_is_none(entry->fields))
        rk_format(text, sizeof text, entry->fields);
}

void fuzz_prepare(rk_proc *self, const fuzz_target *target) {
    rk_set_log_handler(print_to_nowhere, NULL);
    if (target->prepare)
        target->prepare(self);
}

static rk_term echo(rk_proc *self, rk_term args) {
    (void)self;
    return rk_head(args);
}

static void start_node(rk_proc *self, size_t max_message) {
    /* An input can name any host, so make sure that the linker has done its part. */
    __typeof__(rk_tcp_connect) *volatile linked = rk_tcp_connect;
    RK_REQUIRE(linked == rk_tcp_connect_stand_in);
    /* Now, so that at exit OpenSSL ends after the runtime, whose threads then free their share. */
    RK_REQUIRE(OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CRYPTO_STRINGS, NULL) == 1);
    rk_node_options options = {.cookie = FUZZ_COOKIE,
                               .exports = RK_EXPORTS({"fuzz", "echo", 1, echo}),
                               .no_listen = true,
                               .setup_time = RK_SECONDS(3600),
                               .max_message = max_message,
                               .max_calls = 2,
                               .max_waiting_calls = 2};
    RK_REQUIRE(rk_node_start(self, FUZZ_NODE, &options) == RK_OK);
}

void fuzz_start_node(rk_proc *self) {
    start_node(self, 256);
}

void fuzz_start_roomy_node(rk_proc *self) {
    start_node(self, 0);
}

/* Processes */

static struct {
    bool (*body)(rk_proc *self, rk__bytes input);
    rk__bytes input;
    bool accepted;
    rk_term crew[8];
    size_t crew_size;
} scene;

bool fuzz_is_crew(rk_term pid) {
    for (size_t i = 0; i < scene.crew_size; i++)
        if (rk__same(scene.crew[i], pid))
            return true;
    return false;
}

static void require_end(rk_proc *self, rk_term monitor, rk_term expected) {
    rk_term reason;
    RK_REQUIRE(rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, %}", monitor, &reason));
    if (rk__same(reason, expected))
        return;
    char text[1024];
    rk_format(text, sizeof text, reason);
    (void)fprintf(stderr, "a process has ended with %s\n", text);
    abort();
}

void fuzz_dismiss(rk_proc *self, rk_term pid, rk_term monitor) {
    rk_kill(self, pid);
    require_end(self, monitor, RK_ATOM(killed));
}

static bool another_runs(rk_proc *self) {
    rk_process_stats stats;
    for (rk_term all = rk_processes(self), pid; rk_list_next(&all, &pid);)
        if (!rk__same(pid, rk_self(self)) && rk_process_info(self, pid, &stats) == RK_OK &&
            (stats.state == RK_PROCESS_RUNNING || stats.state == RK_PROCESS_EXITING))
            return true;
    return false;
}

/* On a busy machine the scheduler is handed to a second thread, and a process may be on either. */
void fuzz_settle(rk_proc *self) {
    rk_runtime_stats stats;
    do {
        rk_yield(self);
        rk_runtime_info(self, &stats);
    } while (stats.runnable > 0 || (stats.threads > 1 && another_runs(self)));
}

/* Returns whether there was any to kill. */
static bool kill_extras(rk_proc *self) {
    size_t crew = 0, extras = 0;
    for (rk_term all = rk_processes(self), pid; rk_list_next(&all, &pid);) {
        crew += fuzz_is_crew(pid);
        if (!fuzz_is_crew(pid)) {
            rk_kill(self, pid);
            extras++;
        }
    }
    RK_REQUIRE(crew == scene.crew_size && "no service of the runtime has failed");
    return extras > 0;
}

static void play(rk_proc *self, rk_term unused) {
    (void)unused;
    scene.crew_size = 0;
    for (rk_term all = rk_processes(self), pid; rk_list_next(&all, &pid);) {
        RK_REQUIRE(scene.crew_size < RK_COUNT_OF(scene.crew));
        scene.crew[scene.crew_size++] = pid;
    }
    scene.accepted = scene.body(self, scene.input);
    do
        fuzz_settle(self);
    while (kill_extras(self));
}

bool fuzz_in_process(rk_proc *self, bool (*body)(rk_proc *self, rk__bytes input), rk__bytes input) {
    scene.body = body;
    scene.input = input;
    rk_term monitor;
    rk_spawn_monitor(self, play, RK_NONE, &monitor);
    require_end(self, monitor, RK_ATOM(normal));
    while (!rk_is_none(rk_receive(self, RK_MILLIS(0)))) {
    }
    return scene.accepted;
}

/* Terms */

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than `depth` */
static rk_term cast_within(rk_proc *self, rk_term term, rk_term roles, int depth) {
    if (rk_is_atom(term) && !rk_is_none(rk_map_get(roles, term)))
        return rk_map_get(roles, term);
    if (depth == 0 || !(rk_is_tuple(term) || rk_is_cons(term)))
        return term;
    rk_items items = {0};
    rk_term rest = rk_is_tuple(term) ? rk_tuple_to_list(self, term) : term;
    for (; rk_is_cons(rest); rest = rk_tail(rest))
        rk_items_add(self, &items, cast_within(self, rk_head(rest), roles, depth - 1));
    if (rk_is_tuple(term))
        return rk_tuple_from_list(self, rk_items_list(self, &items));
    return rk_append(self, rk_items_list(self, &items), cast_within(self, rest, roles, depth - 1));
}

rk_term fuzz_cast(rk_proc *self, rk_term term, rk_term roles) {
    return cast_within(self, term, roles, 16);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the budget */
static bool fits(rk_term term, size_t *budget) {
    if (rk__is_immediate(term) || rk__is_none(term))
        return true;
    const rk__word *object = rk__address(term);
    bool boxed = !rk__is_cons(term);
    size_t length = rk__object_words(*object);
    if (length > *budget)
        return false;
    *budget -= length;
    for (size_t at = boxed; at < length && !(boxed && rk__header_is_raw(*object)); at++)
        if (!fits(rk__term(object[at]), budget))
            return false;
    return true;
}

bool fuzz_is_modest(rk_term term) {
    return fits(term, &(size_t){2048});
}

void fuzz_require_same(rk_term a, rk_term b) {
    RK_REQUIRE(rk_equal(a, b) && rk_compare(a, b) == 0 && rk_hash(a) == rk_hash(b));
}

static void use_map(rk_proc *self, rk_term map) {
    rk_term key, fewer = map, more = map;
    size_t count = 0;
    for (rk_map_cursor at = rk_map_begin(map); rk_map_next(&at, &key, NULL); count++) {
        (void)rk_map_get(map, key);
        fewer = rk_map_remove(self, fewer, key);
        more = rk_map_put(self, more, rk_tuple2(self, key, key), key);
    }
    RK_REQUIRE(count == rk_map_size(map));
    (void)rk_hash(rk_tuple2(self, fewer, more));
}

void fuzz_use(rk_proc *self, rk_term term) {
    char text[256];
    rk_term bytes;
    if (!fuzz_is_modest(term))
        return;
    RK_REQUIRE(rk_format(text, sizeof text, term) > 0);
    (void)rk_hash(term);
    if (rk_is_map(term))
        use_map(self, term);
    if (rk_encode(self, term, &bytes) == RK_OK)
        RK_REQUIRE(rk_decode(self, rk_binary_bytes(bytes), rk_binary_size(bytes), &term) !=
                   RK_NO_MEMORY);
}

rk_term fuzz_samples(rk_proc *self) {
    rk_term stored = fuzz_read_file(self, "encoding/version1.etf"), samples = RK_NIL, term;
    for (size_t at = 0, used; at < rk_binary_size(stored); at += used) {
        RK_REQUIRE(rk_decode_with(self, rk_binary_bytes(stored) + at, rk_binary_size(stored) - at,
                                  NULL, &term, &used) == RK_OK);
        samples = rk_cons(self, term, samples);
    }
    rk_term map = rk_map_new(self);
    for (int i = 0; i < 40; i++)
        map = rk_map_put(self, map, rk_int(self, i), RK_NIL);
    return rk_make(self, "[%, {%, %, %} | %]", map, rk_self(self), rk_make_ref(self),
                   rk_alias(self), samples);
}

/* Bytes */

rk_term fuzz_replace(rk_proc *self, rk_term bytes, const void *from, const void *to, size_t size) {
    rk_builder copy = {0};
    rk_builder_append(self, &copy, rk_binary_bytes(bytes), rk_binary_size(bytes));
    for (size_t at = 0; at + size <= copy.size; at++)
        if (copy.bytes[at] == *(const uint8_t *)from && memcmp(copy.bytes + at, from, size) == 0)
            memcpy(copy.bytes + at, to, size);
    return rk_builder_finish(self, &copy);
}

rk_term fuzz_read(rk_proc *self, int fd) {
    rk_builder all = {0};
    uint8_t some[4096];
    for (ssize_t count; (count = read(fd, some, sizeof some)) > 0;)
        rk_builder_append(self, &all, some, (size_t)count);
    return rk_builder_finish(self, &all);
}

rk_term fuzz_read_file(rk_proc *self, const char *name) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/tests/%s", SOURCE_DIR, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    RK_REQUIRE(fd >= 0);
    rk_term bytes = fuzz_read(self, fd);
    close(fd);
    return bytes;
}
