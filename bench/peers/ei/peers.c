/* peers.c: the etf workloads of ../README.md with Erlang's C library, ei.
 *
 * ei has no term type, so this converts between bytes and an array of structs.
 */
#include <ei.h>

#include "../report.h"

enum {
    USERS = 1000,
    ROUNDS = 2000,
    BYTES = 121635
};

typedef struct {
    long id, counts[3], name_size;
    double score, position[2];
    int active;
    char name[16];
} user;

static user original[USERS], decoded[USERS];
static char buf[2 * BYTES];

static void put_key(int *at, const char *key) {
    ei_encode_atom_len_as(buf, at, key, strlen(key), ERLANG_UTF8, ERLANG_UTF8);
}

static int encode(void) {
    int at = 0;
    ei_encode_version(buf, &at);
    ei_encode_list_header(buf, &at, USERS);
    for (const user *u = original; u < original + USERS; u++) {
        ei_encode_map_header(buf, &at, 6);
        put_key(&at, "id");
        ei_encode_long(buf, &at, u->id);
        put_key(&at, "name");
        ei_encode_binary(buf, &at, u->name, u->name_size);
        put_key(&at, "score");
        ei_encode_double(buf, &at, u->score);
        put_key(&at, "active");
        put_key(&at, u->active ? "true" : "false");
        put_key(&at, "position");
        ei_encode_tuple_header(buf, &at, 2);
        for (int i = 0; i < 2; i++)
            ei_encode_double(buf, &at, u->position[i]);
        put_key(&at, "counts");
        ei_encode_list_header(buf, &at, 3);
        for (int i = 0; i < 3; i++)
            ei_encode_long(buf, &at, u->counts[i]);
        ei_encode_empty_list(buf, &at);
    }
    ei_encode_empty_list(buf, &at);
    return at;
}

static int get_key(int *at, const char *key) {
    char atom[MAXATOMLEN_UTF8];
    return ei_decode_atom_as(buf, at, atom, sizeof atom, ERLANG_UTF8, NULL, NULL) ||
           strcmp(atom, key) != 0;
}

/* Reads only what encode wrote, so it trusts field order and sizes. */
static int decode(void) {
    int at = 0, n;
    int bad = ei_decode_version(buf, &at, &n) || ei_decode_list_header(buf, &at, &n);
    for (user *u = decoded; !bad && u < decoded + USERS; u++)
        bad = ei_decode_map_header(buf, &at, &n) || get_key(&at, "id") ||
              ei_decode_long(buf, &at, &u->id) || get_key(&at, "name") ||
              ei_decode_binary(buf, &at, u->name, &u->name_size) || get_key(&at, "score") ||
              ei_decode_double(buf, &at, &u->score) || get_key(&at, "active") ||
              ei_decode_boolean(buf, &at, &u->active) || get_key(&at, "position") ||
              ei_decode_tuple_header(buf, &at, &n) || ei_decode_double(buf, &at, &u->position[0]) ||
              ei_decode_double(buf, &at, &u->position[1]) || get_key(&at, "counts") ||
              ei_decode_list_header(buf, &at, &n) || ei_decode_long(buf, &at, &u->counts[0]) ||
              ei_decode_long(buf, &at, &u->counts[1]) || ei_decode_long(buf, &at, &u->counts[2]) ||
              ei_decode_list_header(buf, &at, &n);
    require(!bad && ei_decode_list_header(buf, &at, &n) == 0, "decoding failed");
    return at;
}

int main(int argc, char **argv) {
    require(argc == 3, "usage: peers WORKLOAD VERSION");
    int encoding = strcmp(argv[1], "etf_encode") == 0, size = 0;
    require(encoding || strcmp(argv[1], "etf_decode") == 0, "unknown workload");
    ei_init();
    for (int i = 1; i <= USERS; i++) {
        user *u = &original[i - 1];
        *u = (user){.id = i,
                    .score = i / 8.0,
                    .active = i % 2 == 0,
                    .position = {i * 0.5, i * 0.25},
                    .counts = {i + 1000, i + 2000, i + 3000}};
        u->name_size = snprintf(u->name, sizeof u->name, "user-%d", i);
    }
    encode();
    decode();
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding of both is zero */
    require(memcmp(original, decoded, sizeof original) == 0, "round trip differs");
    double start = now_ns();
    for (int i = 0; i < ROUNDS; i++)
        size = encoding ? encode() : decode();
    report("ei", argv[2], argv[1], 1,
           (outcome){1e3 * size * ROUNDS / (now_ns() - start), "MB/s", size, BYTES});
}
