/* resolve.c: from a host's name to its addresses. The C library's resolver blocks, so it runs on a
 * pool of its own, where a program's offloaded calls cannot hold it up. */
#include "io/offload.h"
#include "io/outcome.h"
#include "io/socket/endpoint.h"
#include "rookery/binary.h"
#include "rookery/process.h"
#include "rookery/socket.h"
#include "term/core/check.h"

#include <errno.h>
#include <netdb.h>

enum {
    LONGEST_NAME = 254 /* with a final dot */
};

static void free_answers(rk_proc *self, void *answers) {
    (void)self;
    freeaddrinfo(answers);
}

static rk__outcome failure_of(int code, int error) {
    if (code == EAI_SYSTEM && error != 0 && error != EAGAIN)
        return rk__outcome_of(error);
    if (code == EAI_MEMORY)
        return RK_OUTCOME(RK_NO_MEMORY);
    return code == EAI_AGAIN || code == EAI_FAIL ? rk__outcome_named(RK_SYSTEM, "servfail")
                                                 : rk__outcome_named(RK_NOT_FOUND, "nxdomain");
}

/* Returns a list of addresses, or `{Status, Reason}`. */
static rk_term look_up(rk_proc *self, rk_term name) {
    struct addrinfo *answers;
    const char *text = rk_c_string(self, name);
    int code = getaddrinfo(text, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &answers);
    if (code != 0) {
        rk__outcome failure = failure_of(code, errno);
        return rk_tuple2(self, rk__small(failure.status), rk__outcome_reason(failure));
    }
    RK_DEFER(self, free_answers, answers);
    rk_term found = RK_NIL;
    for (const struct addrinfo *answer = answers; answer; answer = answer->ai_next) {
        rk__endpoint endpoint = {.size =
                                     (socklen_t)rk__min(answer->ai_addrlen, sizeof endpoint.v6)};
        memcpy(&endpoint.v6, answer->ai_addr, endpoint.size);
        rk__stack_binary host;
        rk__endpoint_host(&endpoint, &host);
        found = rk_cons(self, rk__stack_binary_to_heap(self, &host), found);
    }
    return rk_reverse(self, found);
}

rk_status rk_resolve(rk_proc *self, const char *host, rk_time timeout, rk_term *addresses) {
    rk__check_pointer(__func__, addresses, "a place for the addresses");
    rk_term name = rk_text(self, host ? host : "127.0.0.1"), answer;
    rk__bytes text = rk__bytes_of(name);
    if (text.size == 0 || text.size > LONGEST_NAME)
        return rk__conclude(self, rk__outcome_of(text.size ? ENAMETOOLONG : EINVAL));
    rk__endpoint numeric;
    if (rk__endpoint_parse(&numeric, text, 0)) {
        *addresses = rk_cons(self, name, RK_NIL);
        return RK_OK;
    }
    rk_status status = rk__offload(self, RK_POOL_OF_LOOKUPS, look_up, name, timeout, &answer);
    if (status != RK_OK)
        return status;
    if (!rk__is_cons(answer))
        return rk__explain(self, (rk_status)rk__small_value(rk__field(answer, 0)),
                           rk__field(answer, 1));
    *addresses = answer;
    return RK_OK;
}
