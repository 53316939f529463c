/* inspect.c: the input is a word, and then parts. If the word is even, they are a client's requests
 * to this runtime's own inspector. If it is odd, a client has asked for the snapshot of PE 1, and
 * each part is a frame that the relay gets from there. */
#include "fuzz/targets/inspector.h"

#include "inspect/errands.h"
#include "inspect/metrics.h"
#include "inspect/profiler.h"
#include "inspect/relay.h"
#include "inspect/reports.h"
#include "pe/codec/frame.h"
#include "pe/routing/message.h"
#include "telemetry/format.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PEER = 1,
    MOST_IN_PROBE = 64
};

/* Stand-ins */

void (*fuzz_on_find)(rk__vector *sockets);
int (*fuzz_on_live_connect)(const live_socket *to);

FUZZ_STAND_IN(live_find_sockets);
FUZZ_STAND_IN(live_connect);

void live_find_sockets_stand_in(rk__vector *sockets) {
    if (fuzz_on_find)
        fuzz_on_find(sockets);
}

int live_connect_stand_in(const live_socket *to, uid_t *user) {
    *user = geteuid();
    return fuzz_on_live_connect(to);
}

/* Parts */

rk_term fuzz_part(rk_proc *self, uint32_t type, const void *bytes, size_t size) {
    rk__part_head head = {type, (uint32_t)size};
    return rk_make(self, "<<%/binary, %/binary>>", RK_AS_BYTES(&head, sizeof head),
                   RK_AS_BYTES(size ? bytes : "", size));
}

bool fuzz_next_part(rk__bytes *rest, live_part *part) {
    rk__part_head head;
    if (rest->size < sizeof head)
        return false;
    memcpy(&head, rest->bytes, sizeof head);
    if (head.size > rest->size - sizeof head)
        return false;
    *part = (live_part){head.type, head.size, rest->bytes + sizeof head};
    *rest =
        (rk__bytes){rest->bytes + sizeof head + head.size, rest->size - sizeof head - head.size};
    return true;
}

/* The program */

static void caller(rk_proc *self, rk_term other) {
    rk_term reply;
    rk_table_new(self, &(rk_table_options){.name = other, .max_memory = 1 << 20});
    rk_send_every(self, RK_SECONDS(86400), rk_self(self), other);
    rk_trap_exits(self, true);
    rk_link(self, rk_whereis(self, rk_atom("sup")));
    for (int i = 0; i < 12; i++)
        rk_send(self, rk_self(self), rk_make(self, "{hello, %}", i));
    RK_REQUIRE(rk_expect(self, RK_FOREVER, "go"));
    rk_trap_exits(self, false);
    RK_REQUIRE(rk_call(self, other, RK_NIL, RK_FOREVER, &reply) != RK_OK);
}

static const rk_server server = {0};
static const rk_supervisor supervisor = {
    .children = RK_CHILDREN({.id = "server", .server = &server, .named = true})};

static live_socket own_socket;

void fuzz_start_inspected(rk_proc *self) {
    rk_term names[] = {rk_atom("left"), rk_atom("right")}, sup;
    RK_REQUIRE(rk_supervisor_start(self, &supervisor, RK_NONE,
                                   &(rk_spawn_options){.name = rk_atom("sup")}, &sup) == RK_OK);
    for (size_t i = 0; i < 2; i++)
        rk_spawn_with(self, caller, names[!i], &(rk_spawn_options){.name = names[i]});
    for (size_t i = 0; i < 2; i++)
        rk_send(self, names[i], rk_atom("go"));
    rk_process_stats stats;
    for (size_t i = 0; i < 2; i++)
        while (rk_process_info(self, rk_whereis(self, names[i]), &stats) == RK_OK &&
               stats.state != RK_PROCESS_WAITING)
            rk_yield(self);
    rk_meter *meter;
    RK_REQUIRE(rk_meter_define("latency", "How long it takes.", &meter) == RK_OK);
    rk_meter_add(meter, 1.5);

    rk__vector sockets = {0};
    real_live_find_sockets(&sockets);
    RK_FOR_EACH_IN(live_socket, found, &sockets)
        if (found->os_pid == getpid())
            own_socket = *found;
    rk__vector_free(&sockets);
    RK_REQUIRE(own_socket.os_pid == getpid());
}

/* A client */

static int send_requests(rk__bytes requests) {
    int fd = real_live_connect(&own_socket, &(uid_t){0});
    RK_REQUIRE(fd >= 0);
    /* It may hang up before all has been sent. */
    RK_REQUIRE(send(fd, requests.bytes, requests.size, MSG_NOSIGNAL) == (ssize_t)requests.size ||
               errno == EPIPE);
    return fd;
}

static rk_term read_to_end(rk_proc *self, int fd) {
    RK_REQUIRE(shutdown(fd, SHUT_WR) == 0);
    rk_builder all = {0};
    uint8_t some[4096];
    for (ssize_t count; (count = read(fd, some, sizeof some)) != 0;) {
        if (count > 0)
            rk_builder_append(self, &all, some, (size_t)count);
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){fd, POLLIN}, 1, -1);
        else
            break;
    }
    close(fd);
    return rk_builder_finish(self, &all);
}

rk_term fuzz_ask_inspector(rk_proc *self, rk_term requests) {
    int fd = send_requests(rk__bytes_of(requests));
    RK_KEEP_ALIVE(requests);
    return read_to_end(self, fd);
}

/* Takes one answer off the front of `said`, and returns whether it ends well. */
static bool take_answer(rk__bytes *said) {
    live_part part;
    do
        RK_REQUIRE(fuzz_next_part(said, &part));
    while (part.type != RK_PART_END && part.type != RK_PART_ERROR);
    return part.type == RK_PART_END;
}

/* After the greeting, each whole request has one answer, until one makes a tether of the socket. */
static bool require_answers(rk__bytes requests, rk_term answers) {
    rk__bytes said = rk__bytes_of(answers);
    live_part part;
    RK_REQUIRE(fuzz_next_part(&said, &part) && part.type == RK_PART_HELLO);
    bool is_served = requests.size > 0;
    while (requests.size >= sizeof(rk__part_head)) {
        rk__part_head head;
        memcpy(&head, requests.bytes, sizeof head);
        if (head.size > RK_LARGEST_REQUEST) {
            RK_REQUIRE(!take_answer(&said));
            break;
        }
        if (!fuzz_next_part(&requests, &part))
            break;
        if (part.type == RK_REQUEST_TETHER &&
            memmem(said.bytes, said.size, RK_LOG_MAGIC, strlen(RK_LOG_MAGIC)) == said.bytes)
            return is_served;
        is_served &= take_answer(&said);
    }
    RK_REQUIRE(said.size == 0);
    RK_KEEP_ALIVE(answers);
    return is_served && requests.size == 0;
}

/* The relay */

static sem_t questions;
static uint64_t question_id; /* the semaphore hands it over */

static rk_status on_frame(rk_pe to, const rk__frame *frame) {
    if (frame->words[0] == rk__frame_head(RK_PE_INSPECT, RK_RELAY_ASK)) {
        question_id = frame->words[2];
        sem_post(&questions);
    }
    return to == PEER ? RK_OK : RK_NOCONNECTION;
}

/* The id in an answer counts from that of the question. */
static bool relay_frame(const live_part *part) {
    size_t count = 2 + rk__words_for(part->size);
    rk__word *words = calloc(count, sizeof *words);
    RK_REQUIRE(words);
    words[0] = rk__frame_head(RK_PE_INSPECT, part->type);
    words[1] = part->size;
    memcpy(words + 2, part->bytes, part->size);
    if (part->type == RK_RELAY_ANSWER && count > 2)
        words[2] += question_id;
    rk_status status = rk__on_inspect(PEER, &(rk__frame){words, count});
    free(words);
    RK_REQUIRE(status == RK_OK || status == RK_INVALID);
    return status == RK_OK;
}

/* Whatever PE 1 says, the client gets whole parts, and an end after them and nowhere else. */
static bool relay(rk_proc *self, rk__bytes frames) {
    rk_term request = fuzz_part(self, RK_REQUEST_RELAY, &(rk__relay_request){1, {PEER}},
                                sizeof(rk__relay_request));
    int fd = send_requests(rk__bytes_of(request));
    while (sem_wait(&questions) != 0) {
    }
    bool accepted = frames.size > 0;
    for (live_part part; fuzz_next_part(&frames, &part);)
        accepted &= relay_frame(&part);
    RK_REQUIRE(require_answers(rk__bytes_of(request), read_to_end(self, fd)));
    RK_KEEP_ALIVE(request);
    return accepted && frames.size == 0;
}

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    if (size < sizeof(uint64_t))
        return false;
    rk__bytes parts = {bytes + sizeof(uint64_t), size - sizeof(uint64_t)};
    bool accepted = bytes[0] % 2 ? relay(self, parts)
                                 : require_answers(parts, read_to_end(self, send_requests(parts)));
    rk__errands_stop(); /* so that none outlasts its input */
    rk__errands_start();
    while (sem_trywait(&questions) == 0) {
    }
    return accepted;
}

/* Seeds */

#define PART(type, ...) fuzz_part(self, type, &(__VA_ARGS__), sizeof(__VA_ARGS__))

/* A probe, as probes.c lays it out, that has passed "left" and one more, and comes to "left" again.
 * The label of the last has no end. */
static rk_term probe_of_a_cycle(rk_proc *self, uint32_t count) {
    struct {
        uint64_t pid;
        char name[1024];
        uint32_t steps, count;
        rk__cycle_member members[MOST_IN_PROBE];
    } probe = {.name = "left", .count = count};
    rk__snapshot left;
    rk__snapshot_init(&left);
    RK_REQUIRE(rk__snapshot_take(&(rk__snapshot_request){.name = "left"}, &left.sink) == RK_OK);
    rk__cycle_member *cycle = &probe.members[count - 2];
    cycle[0].row = *(rk__snapshot_row *)left.rows.items;
    cycle[0].row.age = RK_CYCLE_LASTS_NS;
    memset(&cycle[1], 'x', sizeof *cycle);
    cycle[1].row.wait_id = count; /* or the cycle would be logged only once */
    rk__snapshot_free(&left);
    return fuzz_part(self, RK_RELAY_PROBE, &probe, (size_t)((char *)(cycle + 2) - (char *)&probe));
}

static rk_term conversations(rk_proc *self) {
    const size_t unnamed = offsetof(rk__snapshot_request, name);
    rk__snapshot_request all = {RK_SNAPSHOT_USUAL | RK_SNAPSHOT_TREE | RK_SNAPSHOT_EVERY_ROW};
    rk__snapshot_request one = {RK_SNAPSHOT_BACKTRACES, 5, .name = "left"};
    rk__tether_request wishes[] = {
        {RK_REQUEST_MASK, RK_TELEMETRY_ALL}, {RK_REQUEST_SNAPSHOTS, 100}, {RK_REQUEST_SAMPLES, 1}};
    struct {
        uint64_t id;
        rk_pe asker, pe;
        rk__snapshot_request request;
    } question = {1, PEER, 0, all};
    struct {
        uint64_t id;
        uint32_t is_last, size;
        rk__part_head head;
        char text[8];
    } piece = {0, false, 16, {RK_PART_TEXT, 8}, "a text"}, last = piece;
    last.is_last = true;
    last.head.type = RK_PART_END;
    rk_term requests = rk_make(
        self, "[[%, %], [%, %], %, %, [%, %]]", fuzz_part(self, RK_REQUEST_SNAPSHOT, &all, unnamed),
        fuzz_part(self, RK_REQUEST_SNAPSHOT, &one, unnamed + 8),
        fuzz_part(self, RK_REQUEST_METRICS, NULL, 0), fuzz_part(self, RK_REQUEST_METERING, NULL, 0),
        PART(RK_REQUEST_PROFILE, (rk__profile_request){99}),
        PART(RK_REQUEST_RELAY, (int32_t[]){3, PEER, 0, 2}),
        fuzz_part(self, RK_REQUEST_TETHER, NULL, 0), RK_AS_BYTES(wishes, sizeof wishes));
    rk_term frames = rk_make(self, "[%, [%, %], %, %]", PART(RK_RELAY_ASK, question),
                             PART(RK_RELAY_ANSWER, piece), PART(RK_RELAY_ANSWER, last),
                             probe_of_a_cycle(self, 2), probe_of_a_cycle(self, MOST_IN_PROBE));
    rk_term seeds = RK_NIL;
    for (uint64_t mode = 0; mode < 2; mode++)
        for (rk_term list = mode ? frames : requests, parts; rk_list_next(&list, &parts);)
            seeds =
                rk_cons(self,
                        rk_iolist_flatten(
                            self, rk_make(self, "[%, %]", RK_AS_BYTES(&mode, sizeof mode), parts)),
                        seeds);
    return seeds;
}

static void prepare(rk_proc *self) {
    RK_REQUIRE(sem_init(&questions, 0, 0) == 0);
    fuzz_on_frame = on_frame;
    fuzz_start_inspected(self);
}

const fuzz_target fuzz_inspect = {prepare, conversations, run, .in_words = true};
