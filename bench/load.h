/* load.h: the clients of the socket workloads. The peers are driven by this same code. */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

/* The main function of an OS process of its own. Its arguments name a server on 127.0.0.1:
 *
 *     echo PORT          runs the `echo` workload, and prints one line: the checksum, round trips a
 *                        second, and the median and 99th percentile of their times in microseconds
 *     idle PORT COUNT    makes one round trip on each of COUNT connections, prints how many there
 *                        are, and keeps them open until the server ends
 */
int generate_load(int argc, char **argv);

#endif
