/* client.c: calls kv:sum on a node through OTP's own C library, and prints each answer.
 *
 *     client NODE COOKIE
 */
#include <ei.h>
#include <netinet/in.h>
#include <stdio.h>

static int call(ei_cnode *self, int fd, char *function, int addend) {
    ei_x_buff args, result;
    int at = 0;
    if (ei_x_new(&args) < 0 || ei_x_new(&result) < 0 ||
        ei_x_format_wo_ver(&args, "[[1000, ~i]]", addend) < 0 ||
        ei_rpc(self, fd, "kv", function, args.buff, args.index, &result) < 0)
        return 1;
    ei_print_term(stdout, result.buff, &at);
    putchar('\n');
    return ei_x_free(&args) | ei_x_free(&result);
}

int main(int argc, char **argv) {
    ei_cnode self;
    struct in_addr loopback = {htonl(INADDR_LOOPBACK)};
    if (argc != 3 || ei_init() != 0 ||
        ei_connect_xinit(&self, "localhost", "client", "client@localhost", &loopback, argv[2], 7) <
            0)
        return 2;
    int fd = ei_connect(&self, argv[1]);
    return fd < 0 || call(&self, fd, "sum", 1) || call(&self, fd, "absent", 2) ||
           call(&self, fd, "sum", 3);
}
