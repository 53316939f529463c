/* port.c: an Erlang port with {packet, 4}. It answers each term that it is sent:
 *
 *     {echo, Level, T}   T, compressed at that level
 *     {compare, A, B}    {Order, Equal, SameHash}
 *     {print, T}         the text of T
 *     identities         a pid, a reference, an alias and a timer of its own
 *     {own, List}        whether List is what `identities` gave
 *     what is no term    {Offset, Cause}
 */
#include <rookery.h>

#include <arpa/inet.h>
#include <stdio.h>

static bool read_packet(rk_proc *self, rk_builder *packet) {
    uint32_t head;
    if (fread(&head, sizeof head, 1, stdin) != 1)
        return false;
    size_t size = ntohl(head);
    return fread(rk_builder_extend(self, packet, size), 1, size, stdin) == size;
}

static void write_packet(rk_proc *self, rk_term term, int level) {
    rk_term binary;
    if (rk_encode_with(self, term, &(rk_encode_options){.compression = level}, &binary) != RK_OK)
        rk_exit(self, rk_reason(self));
    uint32_t head = htonl((uint32_t)rk_binary_size(binary));
    if (fwrite(&head, sizeof head, 1, stdout) != 1 ||
        fwrite(rk_binary_bytes(binary), rk_binary_size(binary), 1, stdout) != 1 || fflush(stdout))
        rk_exit(self, rk_atom("cannot_write"));
}

static rk_term answer(rk_proc *self, rk_term request, rk_term identities, int *level) {
    rk_term a, b;
    if (rk_match(self, request, "{echo, %, %}", level, &a))
        return a;
    if (rk_match(self, request, "{compare, %, %}", &a, &b))
        return rk_make(self, "{%, %, %}", rk_compare(a, b), RK_AS_BOOL(rk_equal(a, b)),
                       RK_AS_BOOL(rk_hash(a) == rk_hash(b)));
    if (rk_match(self, request, "{print, %}", &a))
        return rk_to_text(self, a);
    if (rk_match(self, request, "{own, %}", &a))
        return rk_bool(rk_equal(a, identities));
    rk_assert_match(self, request, "identities");
    return identities;
}

static void serve(rk_proc *self, rk_term arguments) {
    rk_term identities =
        rk_make(self, "[%, %, %, %]", rk_self(self), rk_make_ref(self), rk_alias(self),
                rk_send_after(self, RK_SECONDS(1000), rk_self(self), RK_NIL));
    for (rk_builder packet = {0}; read_packet(self, &packet); packet.size = 0) {
        int level = 0;
        rk_term request;
        rk_term reply = rk_decode(self, packet.bytes, packet.size, &request) == RK_OK
                            ? answer(self, request, identities, &level)
                            : rk_reason(self);
        write_packet(self, reply, level);
    }
}

int main(int argc, char **argv) {
    return rk_main_with(argc, argv, serve, &(rk_options){.log_level = RK_LOG_ERROR});
}
