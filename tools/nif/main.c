/* main.c: rookery-nif, a node that runs compiled NIF libraries. Manual: docs/nif.md */
#include "call.h"
#include "library.h"
#include "messages.h"
#include "platform/backtrace.h"
#include "platform/fault.h"
#include "platform/output.h"
#include "process/log/report.h"
#include "processes.h"
#include "resources.h"
#include "select.h"
#include "telemetry/control.h"
#include "util/setting.h"
#include "vm.h"

#include <getopt.h>
#include <signal.h>
#include <unistd.h>

/* Twice what a scheduler of the VM has. */
#define STACK_SIZE ((size_t)2 << 20)

/* At the top of a backtrace: report_fault, the signal handler, and the return from that. */
#define HANDLER_FRAMES 3

static const char usage[] =
    "usage: rookery-nif NAME@HOST LIBRARY.so... [OPTION]...\n"
    "       rookery-nif --list LIBRARY.so...\n"
    "\n"
    "Runs compiled NIF libraries as a hidden Erlang node, and prints \"ready\". From Erlang,\n"
    "erpc:call(Node, Module, Function, Args) then gives what the NIF gives inside the VM.\n"
    "\n"
    "  --load-info TERM     for the load function of the library before it, in Erlang's syntax\n"
    "                       (default 0)\n"
    "  --load-info-hex HEX  the same, as the hexadecimal of term_to_binary\n"
    "  --linger TIME        how long a process holds its resources after its end (default 2s)\n"
    "  --max-held COUNT     the most resources that a process holds; past it, the least recently\n"
    "                       used go (default: no limit)\n"
    "  --max-calls COUNT    the most calls that run at once (default 256)\n"
    "  --address ADDRESS    where to listen (default: the address of HOST)\n"
    "  --port PORT          where to listen (default: any free port)\n"
    "  --no-epmd            do not register with EPMD\n"
    "  --list               print the libraries' functions, and exit\n"
    "  --help, --version\n"
    "\n"
    "The cookie is ROOKERY_COOKIE, or else ~/.erlang.cookie. OTP's crypto needs\n"
    "--load-info '{302, <<\"FOLDER/crypto\">>, false}', where FOLDER has crypto.so.\n";

typedef struct {
    const char *path;
    const char *info; /* null for the default */
    bool is_hex;
} wanted_library;

static struct {
    const char *name;
    wanted_library *libraries; /* a null path ends them */
    size_t library_count;
    rk__nif_lifetimes lifetimes;
    rk_node_options node;
    bool only_lists;
} settings;

/* The command line */

static RK_NORETURN RK_PRINTF(1, 2) void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("rookery-nif: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputs("; see rookery-nif --help\n", stderr);
    exit(2);
}

static uint64_t count_of(const char *option, uint64_t most) {
    uint64_t count;
    if (!rk__setting_count(optarg, &count) || count == 0 || count > most)
        refuse("%s takes a number from 1 to %lu, not \"%s\"", option, most, optarg);
    return count;
}

static int64_t linger_time(void) {
    uint64_t ns = 0;
    if (strcmp(optarg, "0") != 0 && (!rk__setting_duration(optarg, &ns) || ns >= INT64_MAX))
        refuse("--linger takes a time such as 0, 500ms or 30s, not \"%s\"", optarg);
    return (int64_t)ns;
}

/* Before any library, the option is for the first. */
static void set_load_info(bool is_hex) {
    wanted_library *library =
        &settings.libraries[settings.library_count - (settings.library_count > 0)];
    if (library->info)
        refuse("a library takes one --load-info");
    library->info = optarg;
    library->is_hex = is_hex;
}

static void add_operand(const char *operand) {
    if (!settings.name && !settings.only_lists)
        settings.name = operand;
    else
        settings.libraries[settings.library_count++].path = operand;
}

static void apply_option(int letter, const char *as_given) {
    switch (letter) {
    case 1:
        add_operand(optarg);
        break;
    case 'i':
    case 'x':
        set_load_info(letter == 'x');
        break;
    case 'g':
        settings.lifetimes.linger = linger_time();
        break;
    case 'm':
        settings.lifetimes.max_held = count_of("--max-held", INT32_MAX);
        break;
    case 'c':
        settings.node.max_calls = count_of("--max-calls", INT32_MAX);
        break;
    case 'a':
        settings.node.address = optarg;
        break;
    case 'p':
        settings.node.port = (uint16_t)count_of("--port", UINT16_MAX);
        break;
    case 'n':
        settings.node.no_epmd = true;
        break;
    case 'l':
        if (settings.name)
            refuse("--list comes first, and takes no node");
        settings.only_lists = true;
        break;
    case 'h':
        fputs(usage, stdout);
        exit(0);
    case 'v':
        printf("rookery-nif %s\n", rk_version());
        exit(0);
    case ':':
        refuse("%s needs a value", as_given);
    default:
        refuse("there is no option %s", as_given);
    }
}

static void read_command_line(int argc, char **argv) {
    static const struct option options[] = {{"load-info", required_argument, NULL, 'i'},
                                            {"load-info-hex", required_argument, NULL, 'x'},
                                            {"linger", required_argument, NULL, 'g'},
                                            {"max-held", required_argument, NULL, 'm'},
                                            {"max-calls", required_argument, NULL, 'c'},
                                            {"address", required_argument, NULL, 'a'},
                                            {"port", required_argument, NULL, 'p'},
                                            {"no-epmd", no_argument, NULL, 'n'},
                                            {"list", no_argument, NULL, 'l'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    settings.libraries = rk__nif_surely(calloc((size_t)argc + 1, sizeof *settings.libraries));
    settings.lifetimes.linger = RK_SECONDS(2).ns;
    /* Inside the VM, a NIF's arguments have neither limit. */
    settings.node = (rk_node_options){.max_message = INT32_MAX, .max_new_atoms = SIZE_MAX};
    for (int at = optind, letter; (letter = getopt_long(argc, argv, "-:h", options, NULL)) != -1;
         at = optind)
        apply_option(letter, argv[at]);
    while (optind < argc)
        add_operand(argv[optind++]);
    if (settings.library_count == 0)
        refuse(settings.only_lists ? "expected a library" : "expected NAME@HOST and a library");
}

/* The node */

static const char *last_reason(rk_proc *self) {
    static char text[1024];
    if (!rk_match(self, rk_reason(self), "%", RK_INTO_TEXT(text, sizeof text)))
        rk_format(text, sizeof text, rk_reason(self));
    return text;
}

static rk_status decode_hex(rk_proc *self, const char *hex, rk_term *term) {
    size_t size = strlen(hex) / 2;
    if (strspn(hex, "0123456789abcdefABCDEF") != 2 * size || hex[2 * size])
        rk__nif_fatal("--load-info-hex takes pairs of hexadecimal digits");
    rk_builder builder = {0};
    uint8_t *bytes = rk_builder_extend(self, &builder, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return rk_decode(self, bytes, size, term);
}

static rk_term load_info(rk_proc *self, const wanted_library *library) {
    rk_term info = rk_int(self, 0);
    if (library->info &&
        (library->is_hex ? decode_hex(self, library->info, &info)
                         : rk_parse(self, library->info, strlen(library->info), &info)) != RK_OK)
        rk__nif_fatal("the load info of %s is not a term: %s", library->path, last_reason(self));
    return info;
}

/* The runtime says nothing of a fault outside its processes, which it takes to be its host's. */
static void report_fault(const char *signal_name, const void *address) {
    if (!rk__running_task()) {
        void *frames[24];
        char text[4096];
        char *end = stpcpy(stpcpy(stpcpy(text, "rookery: fatal: "), signal_name), " in a thread\n");
        size_t count = rk__backtrace(frames, RK_COUNT_OF(frames)),
               first = rk__min(count, HANDLER_FRAMES);
        end[rk__backtrace_text(frames + first, count - first, end,
                               (size_t)(text + sizeof text - 1 - end))] = 0;
        rk__last_words(text);
    }
    rk__report_fault(signal_name, address);
}

/* Returns on a signal, or when the runtime is told to stop. A library may send this process
 * anything, since `load` ran in it. */
static void await_stop(rk_proc *self) {
    for (;;) {
        rk_term message = rk_receive(self, RK_FOREVER), from, reason;
        if (rk_match(self, message, "{signal, %}", SIGTERM) ||
            rk_match(self, message, "{'EXIT', %, shutdown}", rk_self(self)))
            return;
        if (rk_match(self, message, "{'EXIT', %, %}", &from, &reason))
            rk__nif_fatal("a process of the node ended with %s",
                          rk_c_string(self, rk_to_text(self, reason)));
    }
}

/* The libraries are loaded before the node starts, and so before it uses OpenSSL, whose allocator
 * OTP's crypto must be the first to set. The runtime is never taken down, since a library's threads
 * may go on using it to the last. */
static void run_node(rk_proc *self, rk_term argv) {
    rk_trap_exits(self, true);
    rk__faults_catch(report_fault);
    rk__nif_resources_start(self);
    rk__nif_processes_start(self, settings.lifetimes);
    rk__nif_messages_start(self);
    rk__nif_select_start(self);
    rk__nif_vm_start(self);
    for (const wanted_library *library = settings.libraries; library->path; library++)
        rk__nif_load(self, library->path, load_info(self, library));
    rk__calls_fall_back_on(rk__nif_serve);
    if (rk_signal_subscribe(self, SIGTERM) != RK_OK ||
        rk_node_start(self, settings.name, &settings.node) != RK_OK)
        rk__nif_fatal("%s", last_reason(self));
    puts("ready");
    fflush(stdout);

    await_stop(self);
    rk__nif_halt(self);
    rk_node_stop(self, RK_SECONDS(1));
    rk_log_flush();
    rk__telemetry_stop();
    fflush(stdout);
    _exit(0);
}

int main(int argc, char **argv) {
    read_command_line(argc, argv);
    if (settings.only_lists) {
        for (const wanted_library *library = settings.libraries; library->path; library++)
            rk__nif_list(library->path);
        return fflush(stdout) != 0;
    }
    signal(SIGPIPE, SIG_IGN); /* as in the VM */
    rk_options options = {.stack_size = STACK_SIZE, .ignore_launcher = true};
    return rk_main_with(1, argv, run_node, &options);
}
