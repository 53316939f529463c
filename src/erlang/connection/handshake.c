/* handshake.c: version 6 of the handshake. MD5 is what the protocol prescribes. */
#include "erlang/connection/handshake.h"

#include "erlang/settings.h"
#include "rookery.h"
#include "term/core/data.h"
#include "term/identity/origin.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdio.h>

enum {
    DIGEST_SIZE = 16,
    LONGEST_FRAME = 1024
};

static const char *const statuses[] = {[RK_STATUS_OK] = "ok",
                                       [RK_STATUS_OK_SIMULTANEOUS] = "ok_simultaneous",
                                       [RK_STATUS_NOK] = "nok",
                                       [RK_STATUS_ALIVE] = "alive"};

static rk_status refuse(rk_proc *self, const char *cause) {
    return rk__explain(self, RK_INVALID, rk_atom(cause));
}

static rk_term number(rk_proc *self, size_t size, uint64_t value) {
    uint8_t bytes[sizeof value];
    rk__put_be(bytes, size, value);
    return rk_binary(self, bytes, size);
}

static rk_term counted_text(rk_proc *self, const char *text) {
    return rk_make(self, "[%, %]", number(self, 2, strlen(text)), RK_AS_TEXT(text));
}

static rk_status say(rk_proc *self, const rk__handshake *shake, int tag, rk_term rest) {
    return rk_socket_write(self, shake->socket, rk_make(self, "[%, %]", tag, rest),
                           shake->deadline);
}

/* Reads a frame that has `tag`, and after it `least` bytes or more. */
static rk_status hear(rk_proc *self, const rk__handshake *shake, int tag, size_t least,
                      rk__bytes *rest) {
    rk_term frame;
    rk_status status = rk_socket_read(self, shake->socket, shake->deadline, &frame);
    if (status != RK_OK)
        return status;
    *rest = (rk__bytes){rk_binary_bytes(frame), rk_binary_size(frame)};
    if (rest->size <= least || rest->bytes[0] != tag)
        return refuse(self, "bad_handshake");
    *rest = (rk__bytes){rest->bytes + 1, rest->size - 1};
    return RK_OK;
}

static bool spells(rk__bytes bytes, const char *text) {
    return bytes.size == strlen(text) && memcmp(bytes.bytes, text, bytes.size) == 0;
}

static void set_framing(rk_proc *self, const rk__handshake *shake) {
    rk_socket_set_framing(self, shake->socket,
                          rk_is_none(rk__settings.tls) ? RK_FRAME_PREFIX_2 : RK_FRAME_PREFIX_4,
                          LONGEST_FRAME);
}

/* `challenge` is its four bytes, or `[]` from the node that connects. */
static rk_status say_name(rk_proc *self, const rk__handshake *shake, rk_term challenge) {
    return say(self, shake, 'N',
               rk_make(self, "[%, %, %, %]", number(self, 8, RK_FLAGS_OFFERED), challenge,
                       number(self, 4, rk__local_identity().creation),
                       counted_text(self, rk__settings.name)));
}

/* Reads what say_name writes. `challenge` is null if the frame has none. */
static rk_status hear_name(rk_proc *self, const rk__handshake *shake, uint64_t *flags,
                           uint32_t *challenge, char *name) {
    size_t name_at = challenge ? 18 : 14;
    rk__bytes frame;
    rk_status status = hear(self, shake, 'N', name_at, &frame);
    if (status != RK_OK)
        return status;
    size_t size = rk__get_be(frame.bytes + name_at - 2, 2);
    if (size > frame.size - name_at || size > RK_MAX_NODE_NAME ||
        memchr(frame.bytes + name_at, '\0', size))
        return refuse(self, "bad_name");
    memcpy(name, frame.bytes + name_at, size);
    name[size] = '\0';
    *flags = rk__get_be(frame.bytes, 8);
    if (*flags & RK_FLAG_DIGEST_25)
        *flags |= RK_FLAGS_OF_25;
    if (challenge)
        *challenge = (uint32_t)rk__get_be(frame.bytes + 8, 4);
    return RK_OK;
}

static rk_status draw(rk_proc *self, uint32_t *random) {
    return RAND_bytes((uint8_t *)random, sizeof *random) == 1 ? RK_OK
                                                              : refuse(self, "no_randomness");
}

static rk_status digest_of(rk_proc *self, uint32_t challenge, uint8_t digest[DIGEST_SIZE]) {
    char text[RK_MAX_COOKIE + sizeof "4294967295"];
    int size = snprintf(text, sizeof text, "%s%" PRIu32, rk__settings.cookie, challenge);
    bool done = EVP_Digest(text, (size_t)size, digest, NULL, EVP_md5(), NULL) == 1;
    OPENSSL_cleanse(text, sizeof text);
    return done ? RK_OK : refuse(self, "no_md5");
}

static rk_status say_digest(rk_proc *self, const rk__handshake *shake, int tag, rk_term before,
                            uint32_t challenge) {
    uint8_t digest[DIGEST_SIZE];
    rk_status status = digest_of(self, challenge, digest);
    if (status != RK_OK)
        return status;
    return say(self, shake, tag,
               rk_make(self, "[%, %]", before, RK_AS_BYTES(digest, sizeof digest)));
}

static rk_status check_digest(rk_proc *self, const uint8_t *theirs, uint32_t challenge) {
    uint8_t ours[DIGEST_SIZE];
    rk_status status = digest_of(self, challenge, ours);
    if (status == RK_OK && CRYPTO_memcmp(theirs, ours, sizeof ours) != 0)
        return refuse(self, "bad_cookie");
    return status;
}

static rk_status agree_on_flags(rk_proc *self, rk__handshake *shake, uint64_t theirs) {
    shake->flags = theirs & RK_FLAGS_OFFERED;
    return RK_FLAGS_REQUIRED & ~theirs ? refuse(self, "missing_flags") : RK_OK;
}

rk_status rk__handshake_introduce(rk_proc *self, rk__handshake *shake, rk__verdict *verdict) {
    set_framing(self, shake);
    rk__bytes text;
    rk_status status = say_name(self, shake, RK_NIL);
    if (status != RK_OK || (status = hear(self, shake, 's', 0, &text)) != RK_OK)
        return status;
    for (*verdict = 0; *verdict < RK_COUNT_OF(statuses); ++*verdict)
        if (spells(text, statuses[*verdict]))
            return RK_OK;
    return refuse(self, spells(text, "not_allowed") ? "not_allowed" : "bad_handshake");
}

rk_status rk__handshake_prove(rk_proc *self, rk__handshake *shake, rk__verdict verdict) {
    rk_status status =
        verdict == RK_STATUS_ALIVE ? say(self, shake, 's', rk_text(self, "true")) : RK_OK;
    char name[sizeof shake->name];
    uint64_t flags = 0;
    uint32_t theirs = 0, ours;
    if (status != RK_OK || (status = hear_name(self, shake, &flags, &theirs, name)) != RK_OK)
        return status;
    if (strcmp(name, shake->name) != 0)
        return refuse(self, "wrong_name");
    if ((status = agree_on_flags(self, shake, flags)) != RK_OK ||
        (status = draw(self, &ours)) != RK_OK ||
        (status = say_digest(self, shake, 'r', number(self, 4, ours), theirs)) != RK_OK)
        return status;
    rk__bytes proof;
    status = hear(self, shake, 'a', DIGEST_SIZE, &proof);
    if (status == RK_CLOSED) /* which is all that a node says to a wrong digest */
        return refuse(self, "bad_cookie");
    return status == RK_OK ? check_digest(self, proof.bytes, ours) : status;
}

/* Makes up a name for a node that has asked for one, and has given only its host. Each name is an
 * atom for good, so the names are few, and only the creation tells their bearers apart. */
static rk_status make_up_name(rk_proc *self, rk__handshake *shake) {
    static _Atomic uint32_t issued; /* relaxed: only uniqueness matters */
    char name[sizeof shake->name];
    uint32_t own = rk__local_identity().creation;
    do /* lower creations have meanings of their own */
        shake->given_creation = own + atomic_fetch_add_explicit(&issued, 1, memory_order_relaxed);
    while (shake->given_creation < 4);
    if ((size_t)snprintf(name, sizeof name, "r%08" PRIx32 "_%" PRIu64 "@%s", own, shake->seat,
                         shake->name) >= sizeof name)
        return refuse(self, "bad_name");
    memcpy(shake->name, name, sizeof name);
    return RK_OK;
}

rk_status rk__handshake_listen(rk_proc *self, rk__handshake *shake) {
    set_framing(self, shake);
    uint64_t flags = 0;
    rk_status status = hear_name(self, shake, &flags, NULL, shake->name);
    if (status == RK_OK && flags & RK_FLAG_NAME_ME)
        status = make_up_name(self, shake);
    if (status != RK_OK)
        return status;
    bool sound = rk__host_of(shake->name) && strcmp(shake->name, rk__settings.name) != 0;
    if (sound && agree_on_flags(self, shake, flags) == RK_OK)
        return RK_OK;
    status = say(self, shake, 's', rk_text(self, "not_allowed"));
    return status == RK_OK && !sound ? refuse(self, "bad_name") : RK_INVALID;
}

static rk_status say_verdict(rk_proc *self, const rk__handshake *shake, rk__verdict verdict) {
    rk_term text = shake->given_creation ? rk_make(self, "[%, %, %]", RK_AS_TEXT("named:"),
                                                   counted_text(self, shake->name),
                                                   number(self, 4, shake->given_creation))
                                         : rk_text(self, statuses[verdict]);
    rk_status status = say(self, shake, 's', text);
    rk__bytes answer;
    if (status == RK_OK && verdict == RK_STATUS_ALIVE &&
        (status = hear(self, shake, 's', 0, &answer)) == RK_OK && !spells(answer, "true"))
        return RK_EXISTS;
    return status == RK_OK && verdict == RK_STATUS_NOK ? RK_EXISTS : status;
}

rk_status rk__handshake_judge(rk_proc *self, rk__handshake *shake, rk__verdict verdict) {
    uint32_t ours;
    rk__bytes reply;
    rk_status status = say_verdict(self, shake, verdict);
    if (status != RK_OK || (status = draw(self, &ours)) != RK_OK ||
        (status = say_name(self, shake, number(self, 4, ours))) != RK_OK ||
        (status = hear(self, shake, 'r', 4 + DIGEST_SIZE, &reply)) != RK_OK ||
        (status = check_digest(self, reply.bytes + 4, ours)) != RK_OK)
        return status;
    return say_digest(self, shake, 'a', RK_NIL, (uint32_t)rk__get_be(reply.bytes, 4));
}
