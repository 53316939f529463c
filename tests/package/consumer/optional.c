/* optional: uses librookery-tls and librookery-erlang, as a program outside the checkout would. It
 * starts a node, and sends itself an encoded term through TLS, with the key in localhost.pem. */
#include <rookery.h>

#include <stdio.h>

static const rk_socket_options framed = {.framing = RK_FRAME_PREFIX_1};

static void client(rk_proc *self, rk_term port) {
    rk_term context, socket, encoded;
    rk_assert_ok(self,
                 rk_tls_context(self, &(rk_tls_options){.ca_file = "localhost.pem"}, &context));
    rk_assert_ok(self, rk_tcp_connect(self, "127.0.0.1", (uint16_t)rk_int_value(port), &framed,
                                      RK_FOREVER, &socket));
    rk_assert_ok(self, rk_tls_connect(self, socket, context, "localhost", RK_FOREVER));
    rk_assert_ok(self, rk_encode(self, rk_make(self, "{tls, erlang}"), &encoded));
    rk_assert_ok(self, rk_socket_write(self, socket, encoded, RK_FOREVER));
    rk_sleep(self, RK_FOREVER);
}

static void app(rk_proc *self, rk_term arguments) {
    (void)arguments;
    rk_node_options node = {.cookie = "cookie", .no_epmd = true, .no_listen = true};
    rk_assert_ok(self, rk_node_start(self, "consumer@localhost", &node));

    rk_term context, listener, socket, encoded, term;
    rk_tls_options server = {.certificate_file = "localhost.pem"};
    rk_assert_ok(self, rk_tls_context(self, &server, &context));
    rk_assert_ok(self, rk_tcp_listen(self, "127.0.0.1", 0, &framed, &listener));
    rk_spawn_link(self, client, rk_int(self, rk_socket_port(listener)));
    rk_assert_ok(self, rk_socket_accept(self, listener, RK_FOREVER, &socket));
    rk_assert_ok(self, rk_tls_accept(self, socket, context, RK_FOREVER));
    rk_assert_ok(self, rk_socket_read(self, socket, RK_FOREVER, &encoded));

    const void *bytes;
    size_t size;
    rk_assert_match(self, encoded, "%", RK_INTO_BYTES(&bytes, &size));
    rk_assert_ok(self, rk_decode(self, bytes, size, &term));
    char text[32];
    rk_format(text, sizeof text, term);
    (void)puts(text);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
