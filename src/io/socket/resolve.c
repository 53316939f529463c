/* resolve.c: from a host's name to its addresses. The C library's resolver blocks, so it runs on a
 * pool of its own, where a program's offloaded calls cannot hold it up. */
#include "io/offload.h"
#include "io/outcome.h"
#include "io/simulated.h"
#include "io/socket/endpoint.h"
#include "platform/poll.h"
#include "rookery/binary.h"
#include "rookery/process.h"
#include "rookery/socket.h"
#include "sched/clock.h"
#include "term/core/check.h"

#include <errno.h>
#include <unistd.h>

enum {
    LONGEST_NAME = 254 /* with a final dot */
};

static void free_answers(rk_proc *self, void *answers) {
    (void)self;
    freeaddrinfo(answers);
}

/* EMFILE or ENFILE if no descriptor can be opened now, and otherwise zero. */
static int descriptor_shortage(void) {
    int fd = rk__event_fd_open();
    if (fd < 0)
        return errno == EMFILE || errno == ENFILE ? errno : 0;
    close(fd);
    return 0;
}

/* `code` is from getaddrinfo, and `error` the errno that it left. A resolver that can open neither
 * the hosts file nor a socket may say that the name is unknown, and need not keep the errno. */
static rk__outcome failure_of(int code, int error) {
    if (code == EAI_MEMORY || error == ENOMEM)
        return RK_OUTCOME(RK_NO_MEMORY);
    int shortage = error == EMFILE || error == ENFILE ? error : descriptor_shortage();
    if (shortage)
        return rk__outcome_of(shortage);
    if (code == EAI_SYSTEM && error != 0 && error != EAGAIN && error != ENOENT)
        return rk__outcome_of(error);
    if (code == EAI_AGAIN || code == EAI_FAIL || code == EAI_SYSTEM)
        return rk__outcome_named(RK_SYSTEM, "servfail");
    return rk__outcome_named(RK_NOT_FOUND, "nxdomain");
}

/* Runs on the pool. Returns a list of addresses, or `{Status, Reason}`. */
static rk_term look_up(rk_proc *self, rk_term name) {
    struct addrinfo *answers;
    const char *text = rk_c_string(self, name);
    errno = 0;
    int code = getaddrinfo(text, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &answers);
    if (code != 0) {
        rk__outcome failure = failure_of(code, errno);
        return rk_tuple2(self, rk__small(failure.status), rk__outcome_reason(failure));
    }
    RK_DEFER(self, free_answers, answers);
    rk_term found = RK_NIL;
    for (const struct addrinfo *answer = answers; answer; answer = answer->ai_next) {
        rk__endpoint endpoint = rk__endpoint_from(answer);
        rk__stack_binary host;
        rk__endpoint_host(&endpoint, &host);
        found = rk_cons(self, rk__stack_binary_to_heap(self, &host), found);
    }
    return rk_reverse(self, found);
}

static RK_COLD rk_status look_up_simulated(rk_proc *self, const char *name, rk_time timeout,
                                           rk_term *addresses) {
    char address[INET_ADDRSTRLEN];
    rk__outcome outcome =
        rk__simulated_network->look_up(self, name, rk__deadline_of(timeout), address);
    if (outcome.status == RK_OK)
        *addresses = rk_cons(self, rk_text(self, address), RK_NIL);
    return rk__conclude(self, outcome);
}

rk_status rk_resolve(rk_proc *self, const char *host, rk_time timeout, rk_term *addresses) {
    rk__check_pointer(__func__, addresses, "a place for the addresses");
    rk_term name = rk_text(self, host ? host : "127.0.0.1"), answer;
    rk__bytes text = rk__bytes_of(name);
    if (text.size == 0 || text.size > LONGEST_NAME)
        return rk__conclude(self, rk__outcome_of(text.size ? ENAMETOOLONG : EINVAL));
    rk__endpoint numeric;
    if (rk__endpoint_parse(&numeric, text, 0)) {
        rk__stack_binary address;
        rk__endpoint_host(&numeric, &address);
        *addresses = rk_cons(self, rk__stack_binary_to_heap(self, &address), RK_NIL);
        return RK_OK;
    }
    if (rk__has_simulated_network(self))
        return look_up_simulated(self, rk_c_string(self, name), timeout, addresses);
    rk_status status = rk__offload(self, RK_POOL_OF_LOOKUPS, look_up, name, timeout, &answer);
    if (status != RK_OK)
        return status;
    if (!rk__is_cons(answer))
        return rk__explain(self, (rk_status)rk__small_value(rk__field(answer, 0)),
                           rk__field(answer, 1));
    *addresses = answer;
    return RK_OK;
}
