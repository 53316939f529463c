/* Meters, and their text. */
#include "platform/os.h"
#include "telemetry/floor.h"
#include "telemetry/meters.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rk_meter *meter_named(const char *name) {
    rk_meter *meter;
    check_ok(rk_meter_define(name, NULL, &meter));
    return meter;
}

TEST(totals_are_exact_for_a_small_series) {
    rk_meter *meter = meter_named("sizes");
    check(rk_meter_read(meter).count == 0 && rk_meter_percentile(meter, 50) == 0);
    const double values[] = {2, 4, NAN, 4, 4, 5, INFINITY, 5, 7, 9};
    for (size_t i = 0; i < RK_COUNT_OF(values); i++)
        rk_meter_add(meter, values[i]);
    rk_meter_reading r = rk_meter_read(meter);
    check(r.count == 8 && r.sum == 40 && r.sum_squares == 232 && r.min == 2 && r.max == 9);
    check(fabs(r.mean - 5) < 1e-12 && fabs(r.variance - 4) < 1e-12);

    char text[100];
    const char *expected = "sizes count=8 sum=40 mean=5 deviation=2 min=2 p50=4 p90=9 p99=9 max=9";
    check_int(rk_meter_format(text, sizeof text, meter), strlen(expected));
    check_string(text, expected);
    check_int(rk_meter_format(text, 8, meter), strlen(expected));
    check_string(text, "sizes c");
    check_int(rk_meter_format(NULL, 0, meter), strlen(expected));
}

static void *add_around_a_large_mean(void *meter) {
    for (int i = 0; i < 30000; i++)
        rk_meter_add(meter, 1e15 + i % 3);
    return NULL;
}

TEST(the_variance_survives_a_large_mean_and_many_threads) {
    rk_meter *meter = meter_named("epoch");
    pthread_t threads[4];
    for (size_t i = 0; i < RK_COUNT_OF(threads); i++)
        check_int(pthread_create(&threads[i], NULL, add_around_a_large_mean, meter), 0);
    for (size_t i = 0; i < RK_COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    rk_meter_reading r = rk_meter_read(meter);
    check_int(r.count, 120000);
    check(fabs(r.variance - 2.0 / 3) < 1e-9);
    check(r.mean == 1e15 + 1);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

TEST(percentiles_are_within_their_bound_at_every_magnitude) {
    rk_meter *meter = meter_named("wide");
    double values[1000];
    for (size_t i = 0; i < RK_COUNT_OF(values); i++) {
        double magnitude = ldexp(1 + (double)random_below(1000) / 1000, (int)random_below(95) - 32);
        values[i] = i % 50 == 0 ? 0 : i % 3 == 0 ? -magnitude : magnitude;
        rk_meter_add(meter, values[i]);
    }
    qsort(values, RK_COUNT_OF(values), sizeof *values, compare_doubles);
    for (size_t percent = 1; percent < 100; percent++) {
        double exact = values[10 * percent - 1],
               found = rk_meter_percentile(meter, (double)percent);
        if (found < exact || found > exact + 0.032 * fabs(exact))
            fail_test("percentile %zu is %g, not %g", percent, found, exact);
    }
    check(rk_meter_percentile(meter, 0) == values[0] &&
          rk_meter_percentile(meter, 100) == values[999]);
}

TEST(small_whole_numbers_and_extremes_are_exact) {
    rk_meter *small = meter_named("small"), *extreme = meter_named("extreme");
    for (int n = 1; n <= 64; n++)
        rk_meter_add(small, n);
    for (int n = 1; n <= 64; n++)
        check(rk_meter_percentile(small, 100.0 * n / 64) == n);
    rk_meter_add(extreme, -1e150);
    rk_meter_add(extreme, 1e150);
    check(rk_meter_percentile(extreme, 0) == -1e150 && rk_meter_percentile(extreme, 100) == 1e150);
}

TEST(names_are_checked) {
    rk_meter *meter = meter_named("wait_ms");
    check(meter_named("wait_ms") == meter && rk_meter_find("wait_ms") == meter);
    check(!rk_meter_find("wait") && !rk_meter_find(NULL));
    const char *const bad[] = {NULL, "", "9lives", "two words", "a{b=\"c\"}", "é"};
    for (size_t i = 0; i < RK_COUNT_OF(bad); i++)
        check_status(rk_meter_define(bad[i], NULL, &meter), RK_INVALID);
    check_status(rk_meter_define("wait_seconds", NULL, &meter), RK_EXISTS);
    check_status(rk_meter_define("wait_seconds_count", NULL, &meter), RK_EXISTS);
    rk_meter_add(meter, 1);
    check(!meter && rk_meter_read(meter).count == 0);
    char name[16];
    for (int i = 1; i < 1024; i++)
        meter_named((snprintf(name, sizeof name, "m%d", i), name));
    check_status(rk_meter_define("one_more", NULL, &meter), RK_LIMIT);
}

TEST(promtool_accepts_the_prometheus_text) {
    rk_meter *meter;
    check_ok(rk_meter_define("reply_ms", "Time to\nreply, \\ \"quoted\".", &meter));
    rk_meter_add(meter, 250);
    check_ok(rk_meter_define("odd", "caf\xe9 \xed\xa0\x80 \xc3\xa9 \xc3", &meter));
    check_status(rk_meter_define("caf\xe9", NULL, &meter), RK_INVALID);
    meter_named("unused");
    START(.mask = RK_TELEMETRY_METERS);
    RK_METER(gc_pause_ns, 1500);
    char text[8192];
    check_range(rk_meter_prometheus(text, sizeof text), 1, sizeof text - 1);
    rk__telemetry_stop();
    check_contains(text, "# HELP reply_seconds Time to\\nreply, \\\\ \"quoted\".\n"
                         "# TYPE reply_seconds summary\nreply_seconds{quantile=\"0\"} 0.25\n");
    check_contains(text,
                   "rookery_gc_pause_seconds_sum 1.5e-06\nrookery_gc_pause_seconds_count 1\n");
    check_contains(text, "# HELP odd caf\uFFFD \uFFFD\uFFFD\uFFFD \u00e9 \uFFFD\n");
    need_program("promtool");
    FILE *file = fopen("metrics", "w");
    check(file && fputs(text, file) >= 0 && fclose(file) == 0);
    shell("promtool check metrics <metrics");
}

TEST(quantiles_for_prometheus_forget_what_is_not_recent) {
    const int64_t second = RK_NS_PER_SECOND, start = 1000 * second;
    rk_meter *meter = meter_named("latency");
    for (int i = 0; i < 10000; i++)
        rk__meter_add_at(meter, 900.5 + i % 100, start);
    for (int i = 1; i <= 50; i++)
        rk__meter_add_at(meter, i, start + 30 * second);
    check(rk__meter_recent_percentile(meter, 100, start + 59 * second) == 999.5);
    check(rk__meter_recent_percentile(meter, 50, start + 59 * second) > 900);
    check(rk__meter_recent_percentile(meter, 0, start + 60 * second) == 1);
    check(rk__meter_recent_percentile(meter, 50, start + 60 * second) == 25);
    check(rk__meter_recent_percentile(meter, 100, start + 89 * second) == 50);
    check(isnan(rk__meter_recent_percentile(meter, 50, start + 90 * second)));

    /* The ring of periods goes round many times, and also after a pause. */
    for (int64_t at = 600; at < 900; at++)
        rk__meter_add_at(meter, at < 840 ? 5000 : -3, start + at * second);
    check(rk__meter_recent_percentile(meter, 100, start + 899 * second) == -3);
    check(rk_meter_percentile(meter, 100) == 5000);
}

TEST(prometheus_text_has_recent_quantiles_beside_whole_totals) {
    rk_meter *meter = meter_named("latency");
    int64_t long_ago = rk__os_coarse_now() - (RK_RECENT_PERIODS + 1) * RK_METER_PERIOD_NS;
    if (long_ago < 0)
        skip_test("the machine has only just started");
    rk__meter_add_at(meter, 1000, long_ago);
    char text[8192];
    rk_meter_prometheus(text, sizeof text);
    check_contains(text, "latency{quantile=\"1\"} NaN\nlatency_sum 1000\nlatency_count 1\n");
    rk_meter_add(meter, 7);
    rk_meter_prometheus(text, sizeof text);
    check_contains(text, "latency{quantile=\"1\"} 7\nlatency_sum 1007\nlatency_count 2\n");
}

TEST(meters_reach_the_log_on_request_and_at_shutdown) {
    rk_meter *meter = meter_named("batch");
    START(.mask = RK_TELEMETRY_GC);
    rk_meter_add(meter, 3);
    rk_meter_emit(meter);
    rk_meter_add(meter, 5);
    RK_METER(gc_pause_ns, 2048);
    RK_METER(queue_length, 1); /* its kind is off */
    rk__telemetry_stop();
    const char *dump = shell("rookery dump rookery.rklog");
    check_contains(dump, "name=\"batch\" count=1 sum=3 ");
    check_contains(
        dump, "name=\"batch\" count=2 sum=8 sum_squares=34 min=3 max=5 variance=1 p50=3 p90=5");
    const char *stats = shell("rookery stats rookery.rklog | tr -s ' '");
    check_contains(stats, " rookery_gc_pause_ns 1 2.05 us 0 ns 2.05 us");
    check_contains(stats, " batch 2 4 1 3 3 5 5 5\n");
    check(!strstr(stats, "queue_length"));

    START(.mask = 0);
    check_int(rk_meter_read(rk_meter_find("rookery_gc_pause_ns")).count, 0);
    check_int(rk_meter_read(meter).count, 2);
    rk__telemetry_stop();
}
