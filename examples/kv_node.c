/* kv_node.c: a supervised key-value store that Erlang and Elixir use like any other gen_server.
 *
 *     $ kv_node kv@localhost
 *     1> gen_server:call({kv, kv@localhost}, {put, answer, 42}).
 *     2> erpc:call(kv@localhost, kv, sum, [[1, 2, 3]]).
 *     3> pg:start_link().
 *     4> pg:get_members(kv).
 */
#include <rookery.h>

#include <openssl/bn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void worker(rk_proc *self, rk_term unused) {
    (void)unused;
    for (;;) {
        rk_term message = rk_receive(self, RK_FOREVER), from, term;
        if (rk_match(self, message, "{stop, %}", &term))
            rk_exit(self, term);
        if (rk_match(self, message, "{%, %}", &from, &term))
            rk_send(self, from, term);
    }
}

static rk_result kv_init(rk_proc *self, rk_term arg, void *state) {
    (void)arg;
    *(rk_term *)state = rk_map_new(self);
    rk_pg_join(self, RK_NONE, rk_atom("kv"), rk_self(self));
    return RK_NOREPLY;
}

static rk_result kv_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from;
    rk_term *map = state, key, value;
    if (rk_match(self, request, "{put, %, %}", &key, &value)) {
        *map = rk_map_put(self, *map, key, value);
        return RK_REPLY(rk_make(self, "ok"));
    }
    if (rk_match(self, request, "{get, %}", &key)) {
        value = rk_map_get(*map, key);
        return RK_REPLY(rk_is_none(value) ? rk_make(self, "error")
                                          : rk_make(self, "{ok, %}", value));
    }
    if (rk_match(self, request, "{echo, %}", &value))
        return RK_REPLY(value);
    if (rk_match(self, request, "worker"))
        return RK_REPLY(rk_spawn(self, worker, RK_NONE));
    if (rk_match(self, request, "{crash, %}", &value))
        return RK_STOP(value);
    return RK_REPLY(rk_make(self, "{error, {unknown_call, %}}", request));
}

static const rk_server kv = {.init = kv_init, .handle_call = kv_call};

static const rk_supervisor kv_sup = {.intensity = 1000,
                                     .period = RK_SECONDS(1),
                                     .children =
                                         RK_CHILDREN({.id = "kv", .server = &kv, .named = true})};

/* Erlang's integers have no bound, so those past 64 bits are added by OpenSSL, in decimal. */
static rk_term add_large(rk_proc *self, rk_term a, rk_term b) {
    const char *left = rk_c_string(self, rk_to_text(self, a));
    const char *right = rk_c_string(self, rk_to_text(self, b));
    BIGNUM *x = NULL, *y = NULL;
    char *digits =
        BN_dec2bn(&x, left) && BN_dec2bn(&y, right) && BN_add(x, x, y) ? BN_bn2dec(x) : NULL;
    BN_free(x);
    BN_free(y);
    rk_term total;
    rk_status status = digits ? rk_parse(self, digits, strlen(digits), &total) : RK_NO_MEMORY;
    OPENSSL_free(digits);
    if (status != RK_OK)
        rk_exit(self, rk_atom(rk_status_name(status)));
    return total;
}

/* kv:sum/1 */
static rk_term sum(rk_proc *self, rk_term args) {
    rk_term total = rk_int(self, 0);
    RK_FOR_EACH(item, rk_head(args)) {
        int64_t a, b, small;
        if (!rk_is_int(item))
            rk_exit(self, rk_make(self, "{badarg, %}", item));
        bool fits = rk_match(self, total, "%", &a) && rk_match(self, item, "%", &b) &&
                    !__builtin_add_overflow(a, b, &small);
        total = fits ? rk_int(self, small) : add_large(self, total, item);
    }
    return total;
}

static RK_NORETURN void usage(rk_proc *self) {
    fputs("usage: kv_node NAME@HOST [--port PORT] [--no-epmd] [--tls CERT_AND_KEY.pem CA.pem]\n",
          stderr);
    rk_halt(self, 2);
}

static const char *next_argument(rk_proc *self, rk_term *argv) {
    rk_term argument = RK_NONE;
    if (!rk_list_next(argv, &argument))
        usage(self);
    return rk_c_string(self, argument);
}

static uint16_t next_port(rk_proc *self, rk_term *argv) {
    char *end;
    long port = strtol(next_argument(self, argv), &end, 10);
    if (*end || port < 1 || port > UINT16_MAX)
        usage(self);
    return (uint16_t)port;
}

static void app(rk_proc *self, rk_term argv) {
    rk_tls_options tls = {0};
    rk_node_options options = {
        .exports = RK_EXPORTS({.module = "kv", .function = "sum", .arity = 1, .fn = sum})};
    const char *name = next_argument(self, &argv);
    if (name[0] == '-')
        usage(self);
    while (!rk_is_nil(argv)) {
        const char *flag = next_argument(self, &argv);
        if (strcmp(flag, "--port") == 0) {
            options.port = next_port(self, &argv);
        } else if (strcmp(flag, "--no-epmd") == 0) {
            options.no_epmd = true;
        } else if (strcmp(flag, "--tls") == 0) {
            tls.certificate_file = next_argument(self, &argv);
            tls.ca_file = next_argument(self, &argv);
            options.tls = &tls;
        } else {
            usage(self);
        }
    }

    rk_spawn_options named = {.name = rk_atom("kv_sup"), .link = true};
    rk_assert_ok(self, rk_supervisor_start(self, &kv_sup, RK_NONE, &named, NULL));
    rk_assert_ok(self, rk_signal_subscribe(self, SIGTERM));
    if (rk_node_start(self, name, &options) != RK_OK) {
        rk_term reason = rk_reason(self);
        fprintf(stderr, "kv_node: %s\n",
                rk_c_string(self, rk_is_binary(reason) ? reason : rk_to_text(self, reason)));
        rk_halt(self, 1);
    }
    puts("ready");
    fflush(stdout);
    rk_assert_receive(self, RK_FOREVER, "{signal, _}");
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
