/* echo_port.c: a plain port program for `{packet, 4}`. It decodes nothing, keeps one buffer, and
 * answers each packet with one write. */
#include <arpa/inet.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

static struct {
    uint32_t size;
    char bytes[2 << 20];
} packet;

static bool read_all(void *to, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(STDIN_FILENO, (char *)to + done, size - done);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

int main(void) {
    while (read_all(&packet.size, sizeof packet.size)) {
        size_t size = ntohl(packet.size), whole = sizeof packet.size + size;
        if (size > sizeof packet.bytes || !read_all(packet.bytes, size) ||
            write(STDOUT_FILENO, &packet, whole) != (ssize_t)whole)
            return 1;
    }
    return 0;
}
