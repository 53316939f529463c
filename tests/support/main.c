/* main.c: the main of every test program that has none of its own. */
#include "support/trial.h"

int main(int argc, char **argv) {
    return run_registered_tests(argc, argv);
}
