/* load.c: one thread and epoll, with two system calls a round trip. It uses nothing of Rookery. */
#include "load.h"

#include "peers/report.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CONNECTIONS = 100,
    ROUND_TRIPS = 200000,
    MESSAGE_WORDS = 8,
    PATIENCE_MS = 30000
};

typedef struct {
    int fd;
    long number; /* of the message that is out; each of its words is this */
    double sent_at;
    size_t received;
    int64_t reply[MESSAGE_WORDS];
} client;

static client connect_to(long port) {
    struct sockaddr_in server = {.sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)port),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    require(fd >= 0, "cannot open a socket; is the limit on descriptors high enough?");
    require(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
                setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_MS / 1000, 0},
                           sizeof(struct timeval)) == 0 &&
                connect(fd, (struct sockaddr *)&server, sizeof server) == 0,
            "cannot connect");
    return (client){.fd = fd};
}

static void ask(client *one, long number) {
    int64_t message[MESSAGE_WORDS];
    for (size_t i = 0; i < MESSAGE_WORDS; i++)
        message[i] = number;
    *one = (client){.fd = one->fd, .number = number, .sent_at = now_ns()};
    require(send(one->fd, message, sizeof message, MSG_NOSIGNAL) == sizeof message, "cannot send");
}

/* Reads once, and returns whether the reply is whole. */
static int hear(client *one) {
    ssize_t size =
        recv(one->fd, (char *)one->reply + one->received, sizeof one->reply - one->received, 0);
    require(size > 0, "the server does not answer");
    if ((one->received += (size_t)size) < sizeof one->reply)
        return 0;
    for (size_t i = 0; i < MESSAGE_WORDS; i++)
        require(one->reply[i] == one->number, "the reply is not the message");
    return 1;
}

static client connect_and_greet(long port) {
    client one = connect_to(port);
    ask(&one, 1);
    while (!hear(&one)) {
    }
    return one;
}

static int by_value(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void run_echo(long port) {
    static client clients[CONNECTIONS];
    static float times[ROUND_TRIPS];
    int set = epoll_create1(0);
    for (client *one = clients; one < clients + CONNECTIONS; one++) {
        *one = connect_and_greet(port);
        struct epoll_event input = {.events = EPOLLIN | EPOLLET, .data.ptr = one};
        require(epoll_ctl(set, EPOLL_CTL_ADD, one->fd, &input) == 0, "cannot watch a socket");
    }
    long asked = 0, heard = 0, sum = 0;
    double start = now_ns();
    for (client *one = clients; one < clients + CONNECTIONS; one++)
        ask(one, ++asked);
    while (heard < ROUND_TRIPS) {
        struct epoll_event events[CONNECTIONS];
        int count = epoll_wait(set, events, CONNECTIONS, PATIENCE_MS);
        require(count > 0, "the server does not answer");
        for (int i = 0; i < count; i++) {
            client *one = events[i].data.ptr;
            if (!hear(one))
                continue;
            times[heard++] = (float)((now_ns() - one->sent_at) / 1000);
            sum += one->reply[0];
            if (asked < ROUND_TRIPS)
                ask(one, ++asked);
        }
    }
    double rate = (double)ROUND_TRIPS / (now_ns() - start) * 1e9;
    require(sum == triangle(ROUND_TRIPS), "wrong checksum");
    qsort(times, ROUND_TRIPS, sizeof *times, by_value);
    printf("%ld %.1f %.1f %.1f\n", sum, rate, times[ROUND_TRIPS / 2],
           times[ROUND_TRIPS / 100 * 99L]);
}

static void run_idle(long port, long count) {
    int first = connect_and_greet(port).fd;
    for (long i = 1; i < count; i++)
        connect_and_greet(port);
    printf("%ld\n", count);
    require(fflush(stdout) == 0, "cannot write the result");
    recv(first, &(char){0}, 1, 0);
}

int generate_load(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "echo") == 0)
        run_echo(strtol(argv[2], NULL, 10));
    else if (argc == 4 && strcmp(argv[1], "idle") == 0)
        run_idle(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    else
        require(0, "usage: load echo PORT | load idle PORT COUNT");
    return 0;
}
