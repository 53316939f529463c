/* main.c: the load generator of rookery-bench, as a program for the peers to start. */
#include "../../load.h"

int main(int argc, char **argv) {
    return generate_load(argc, argv);
}
