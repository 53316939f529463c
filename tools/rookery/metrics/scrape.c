/* scrape.c: see scrape.h. Prometheus wants the series of one metric together, so every PE is read
 * before anything is written. */
#include "metrics/scrape.h"

#include "inspect/metrics.h"
#include "support.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct {
    char pe[16]; /* the value of its label */
    rk__snapshot_totals totals;
    rk__metrics_counters counters;
    uint64_t cpu_ms, resident, os_threads, open_files, max_files;
    char *meters; /* null for the workers */
} reading;

/* Workers come and go, and each has a new number. So they have one series together, and only in the
 * metrics that can be combined. */
typedef enum {
    LAUNCHED_ONLY,
    SUMMED,
    GREATEST
} for_workers;

typedef struct {
    const char *name;
    size_t field; /* of a uint64_t in a reading */
    for_workers workers;
    const char *help;
} metric;

#define AT(field) offsetof(reading, field)

static const metric metrics[] = {
    {"rookery_processes", AT(totals.processes), SUMMED, "Processes that are alive."},
    {"rookery_max_processes", AT(counters.max_processes), LAUNCHED_ONLY, "The limit on processes."},
    {"rookery_memory_bytes", AT(totals.memory), SUMMED,
     "Memory in use for processes, heaps, messages and binaries."},
    {"rookery_queued_messages", AT(totals.queued), SUMMED, "Messages in all mailboxes."},
    {"rookery_longest_mailbox_messages", AT(totals.longest_queue), GREATEST,
     "Messages in the longest mailbox."},
    {"rookery_run_queue_length", AT(totals.runnable), SUMMED,
     "Processes in the run queues, which wait for a scheduler."},
    {"rookery_schedulers", AT(totals.schedulers), SUMMED, "Schedulers."},
    {"rookery_threads", AT(totals.threads), SUMMED,
     "Threads that run processes: the schedulers, spares, and those in blocking calls."},
    {"rookery_stacks", AT(totals.stacks), SUMMED, "Stacks that are mapped."},
    {"rookery_max_stacks", AT(totals.max_stacks), LAUNCHED_ONLY, "The limit on private stacks."},
    {"rookery_atoms", AT(totals.atoms), LAUNCHED_ONLY, "Atoms."},
    {"rookery_max_atoms", AT(counters.max_atoms), LAUNCHED_ONLY, "The limit on atoms."},
    {"rookery_crashes_total", AT(counters.crashes), LAUNCHED_ONLY,
     "Processes that ended with a crash report, whether or not the log took it."},
    {"rookery_restarts_total", AT(counters.restarts), LAUNCHED_ONLY,
     "Exits and failed starts of children that a supervisor answered with a restart."},
    {"rookery_supervisor_give_ups_total", AT(counters.give_ups), LAUNCHED_ONLY,
     "Supervisors that ended because their children restarted too often."},
    {"rookery_steals_total", AT(totals.steals), LAUNCHED_ONLY,
     "Times that a scheduler took work from another."},
    {"rookery_hand_offs_total", AT(totals.hand_offs), LAUNCHED_ONLY,
     "Times that a scheduler left a thread that was blocked or in a long stretch."},
    {"rookery_stack_evictions_total", AT(totals.evictions), LAUNCHED_ONLY,
     "Times that frames were copied out of a shared stack."},
    {"process_cpu_seconds_total", AT(cpu_ms), LAUNCHED_ONLY, "CPU time of the OS process."},
    {"process_resident_memory_bytes", AT(resident), SUMMED, "Resident memory of the OS process."},
    {"process_threads", AT(os_threads), SUMMED, "All the threads of the OS process."},
    {"process_open_fds", AT(open_files), SUMMED, "Open descriptors."},
    {"process_max_fds", AT(max_files), LAUNCHED_ONLY, "The limit on open descriptors."},
};

#define UP "rookery_up"
#define WORKERS "rookery_workers"
#define BY_STATE "rookery_processes_by_state"

static uint64_t *field_of(const reading *pe, const metric *of) {
    return (uint64_t *)((uintptr_t)pe + of->field);
}

/* Reading */

static uint64_t count_entries(const char *path) {
    uint64_t count = 0;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return count;
}

/* proc(5) numbers the fields of `stat`. The second is a name in brackets, with any characters. */
static void read_os_figures(reading *pe, pid_t os_pid) {
    enum {
        USER_TICKS = 14,
        SYSTEM_TICKS,
        THREADS = 20,
        RESIDENT_PAGES = 24
    };
    char path[64], line[1024] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/stat", os_pid);
    FILE *file = fopen(path, "re");
    if (file) {
        line[fread(line, 1, sizeof line - 1, file)] = '\0';
        (void)fclose(file);
    }
    uint64_t fields[RESIDENT_PAGES + 1] = {0};
    const char *at = strrchr(line, ')');
    for (size_t i = 3; at && i <= RESIDENT_PAGES && (at = strchr(at + 1, ' ')); i++)
        fields[i] = strtoull(at, NULL, 10);
    pe->cpu_ms =
        (fields[USER_TICKS] + fields[SYSTEM_TICKS]) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    pe->resident = fields[RESIDENT_PAGES] * (uint64_t)sysconf(_SC_PAGESIZE);
    pe->os_threads = fields[THREADS];

    (void)snprintf(path, sizeof path, "/proc/%d/fd", os_pid);
    pe->open_files = count_entries(path);
    struct rlimit limit;
    pe->max_files = prlimit(os_pid, RLIMIT_NOFILE, NULL, &limit) == 0 ? limit.rlim_cur : 0;
}

/* A line that is not whole would run into the next on the page. */
static char *whole_lines(const live_part *part) {
    char *text = must(strndup(part->bytes, part->size)), *last = strrchr(text, '\n');
    *(last ? last + 1 : text) = '\0';
    return text;
}

static bool read_answer(live_pe *link, reading *pe) {
    *pe = (reading){0};
    (void)snprintf(pe->pe, sizeof pe->pe, "%d", link->hello.pe);
    for (live_part part; live_next(link, &part);) {
        if (part.type == RK_PART_TOTALS)
            rk__part_read(&pe->totals, sizeof pe->totals, part.bytes, part.size);
        else if (part.type == RK_PART_COUNTERS)
            rk__part_read(&pe->counters, sizeof pe->counters, part.bytes, part.size);
        else if (part.type == RK_PART_METERS && !pe->meters)
            pe->meters = whole_lines(&part);
    }
    read_os_figures(pe, link->os_pid);
    return !link->error[0] && pe->meters;
}

static void add_worker(reading *workers, const reading *pe) {
    for (const metric *of = metrics; of < metrics + RK_COUNT_OF(metrics); of++) {
        uint64_t *all = field_of(workers, of), one = *field_of(pe, of);
        *all = of->workers == GREATEST ? rk__max(*all, one) : *all + one;
    }
    for (size_t i = 0; i < RK_ACTIVITY_COUNT; i++)
        workers->totals.activities[i] += pe->totals.activities[i];
}

/* Fills `readings`, with the workers last if there are any, and returns how many workers there are.
 */
static size_t read_program(live_program *program, rk__vector *readings) {
    reading workers = {.pe = "workers"}, pe;
    size_t worker_count = 0;
    for (size_t i = 0; i < program->count; i++)
        live_ask(&program->pes[i], RK_REQUEST_METRICS, NULL, 0);
    for (live_pe *link = program->pes; link < program->pes + program->count; link++) {
        bool is_read = read_answer(link, &pe);
        if (is_read && link->hello.pe < link->hello.pe_count) {
            *VECTOR_PUSH(readings, reading) = pe;
            continue;
        }
        if (is_read)
            add_worker(&workers, &pe);
        worker_count += is_read;
        free(pe.meters);
    }
    if (worker_count > 0)
        *VECTOR_PUSH(readings, reading) = workers;
    return worker_count;
}

/* Writing */

static void put_head(FILE *page, const char *name, const char *help) {
    (void)fprintf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  strstr(name, "_total") ? "counter" : "gauge");
}

static void put_presence(FILE *page, const scrape_target *target, const rk__vector *readings,
                         size_t workers) {
    put_head(page, UP, "Whether the PE answered.");
    RK_FOR_EACH_IN(int32_t, number, &target->pes) {
        bool is_up = false;
        RK_FOR_EACH_IN(reading, pe, readings)
            is_up |= pe->meters && pe->totals.pe == *number;
        (void)fprintf(page, UP "{pe=\"%d\"} %d\n", *number, is_up);
    }
    put_head(page, WORKERS, "PEs that the program has started while running, and that answered.");
    (void)fprintf(page, WORKERS " %zu\n", workers);
}

static void put_metric(FILE *page, const metric *of, const rk__vector *readings) {
    put_head(page, of->name, of->help);
    RK_FOR_EACH_IN(reading, pe, readings) {
        if (pe->meters || of->workers != LAUNCHED_ONLY)
            (void)fprintf(page, "%s{pe=\"%s\"} %.15g\n", of->name, pe->pe,
                          (double)*field_of(pe, of) / (of->field == AT(cpu_ms) ? 1000 : 1));
    }
}

static void put_states(FILE *page, const rk__vector *readings) {
#define NAME(constant, name) name,
    static const char *const states[] = {RK_ACTIVITIES(NAME)};
    put_head(page, BY_STATE, "Processes in each state.");
    RK_FOR_EACH_IN(reading, pe, readings)
        for (size_t i = 0; i < RK_COUNT_OF(states); i++)
            (void)fprintf(page, BY_STATE "{pe=\"%s\",state=\"%s\"} %" PRIu64 "\n", pe->pe,
                          states[i], pe->totals.activities[i]);
}

/* One meter of one PE: its lines of help and type, and then its series. */
typedef struct {
    const char *name, *head, *series, *end;
    size_t name_size;
    const reading *pe;
} meter_lines;

static const char *next_line(const char *at) {
    at = strchrnul(at, '\n');
    return *at ? at + 1 : at;
}

static void split_meters(const reading *pe, rk__vector *meters) {
    static const char help[] = "# HELP ", type[] = "# TYPE ";
    for (const char *at = pe->meters; at && strncmp(at, help, strlen(help)) == 0;) {
        meter_lines meter = {.head = at, .name = at + strlen(help), .pe = pe};
        meter.name_size = strcspn(meter.name, " \n");
        at = next_line(at);
        meter.series = strncmp(at, type, strlen(type)) == 0 ? next_line(at) : at;
        for (at = meter.series; *at && *at != '#';)
            at = next_line(at);
        meter.end = at;
        *VECTOR_PUSH(meters, meter_lines) = meter;
    }
}

static int compare_names(const meter_lines *a, const meter_lines *b) {
    return strncmp(a->name, b->name, a->name_size + 1); /* with the space that ends it */
}

static int compare_meters(const void *left, const void *right) {
    const meter_lines *a = left, *b = right;
    return compare_names(a, b) ? compare_names(a, b) : (a->pe > b->pe) - (a->pe < b->pe);
}

static bool is_called(const meter_lines *meter, const char *name) {
    return strlen(name) == meter->name_size && memcmp(name, meter->name, meter->name_size) == 0;
}

static bool name_is_taken(const meter_lines *meter) {
    bool is_taken = is_called(meter, UP) || is_called(meter, WORKERS) || is_called(meter, BY_STATE);
    for (size_t i = 0; i < RK_COUNT_OF(metrics); i++)
        is_taken |= is_called(meter, metrics[i].name);
    return is_taken;
}

static void put_series(FILE *page, const meter_lines *meter) {
    for (const char *line = meter->series; line < meter->end; line = next_line(line)) {
        const char *rest = line + strcspn(line, "{ \n");
        bool has_labels = *rest == '{';
        (void)fprintf(page, "%.*s{pe=\"%s\"%c%.*s", (int)(rest - line), line, meter->pe->pe,
                      has_labels ? ',' : '}', (int)(next_line(line) - rest - has_labels),
                      rest + has_labels);
    }
}

static void put_meters(FILE *page, const rk__vector *readings) {
    rk__vector meters = {0};
    RK_FOR_EACH_IN(reading, pe, readings)
        split_meters(pe, &meters);
    VECTOR_SORT(&meters, meter_lines, compare_meters);
    RK_FOR_EACH_IN(meter_lines, meter, &meters) {
        bool is_first = meter == meters.items || compare_names(meter - 1, meter) != 0;
        if (is_first && name_is_taken(meter))
            (void)fprintf(page, "# The meter %.*s is left out, since its name is taken.\n",
                          (int)meter->name_size, meter->name);
        else if (is_first)
            (void)fwrite(meter->head, 1, (size_t)(meter->series - meter->head), page);
        if (!name_is_taken(meter))
            put_series(page, meter);
    }
    rk__vector_free(&meters);
}

/* The program */

scrape_target target_of(const live_program *program) {
    scrape_target target = {.program = program->first->hello.program, .user = program->user};
    for (size_t i = 0; i < program->count; i++)
        if (program->pes[i].hello.pe < program->first->hello.pe_count)
            *VECTOR_PUSH(&target.pes, int32_t) = program->pes[i].hello.pe;
    return target;
}

bool target_is_alive(const scrape_target *target) {
    rk__vector sockets = {0};
    live_find_sockets(&sockets);
    bool is_alive = false;
    RK_FOR_EACH_IN(live_socket, found, &sockets)
        is_alive |= found->program == target->program;
    rk__vector_free(&sockets);
    return is_alive;
}

bool scrape(const scrape_target *target, FILE *page, char *error, size_t size) {
    live_program program;
    if (!live_reopen(&program, target->program, target->user, error, size))
        return false;
    rk__vector readings = {0};
    size_t workers = read_program(&program, &readings);
    bool has_answer = readings.used > 0;
    (void)snprintf(error, size, "cannot read process %d: %s", program.first->os_pid,
                   program.first->error);
    live_close(&program);
    if (has_answer) {
        put_presence(page, target, &readings, workers);
        for (size_t i = 0; i < RK_COUNT_OF(metrics); i++)
            put_metric(page, &metrics[i], &readings);
        put_states(page, &readings);
        put_meters(page, &readings);
    }
    RK_FOR_EACH_IN(reading, pe, &readings)
        free(pe->meters);
    rk__vector_free(&readings);
    return has_answer;
}
