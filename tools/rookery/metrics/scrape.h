/* scrape.h: the metrics of all the PEs of a program, in Prometheus's text format. */
#ifndef TOOL_METRICS_SCRAPE_H
#define TOOL_METRICS_SCRAPE_H

#include "live/program.h"

#include <stdio.h>

/* A program that is scraped again and again. Any of its PEs may end meanwhile. */
typedef struct {
    uint64_t program;
    uid_t user;
    rk__vector pes; /* of int32_t: those that it was launched with, as far as they were seen */
} scrape_target;

scrape_target target_of(const live_program *program);

/* Whether any PE is left. */
bool target_is_alive(const scrape_target *target);

/* Writes one page. False, with nothing written and the cause in `error`, if no PE answers. */
bool scrape(const scrape_target *target, FILE *page, char *error, size_t size);

/* Answers HTTP requests for /metrics at `address` until the program ends. */
void serve_metrics(const scrape_target *target, const char *host, uint16_t port);

#endif
