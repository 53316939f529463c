/* debugged.c: gets processes into every state, prints what a debugger should find, and then calls
 * `all_are_placed`. With the argument "crash", a process then faults. */
#include <rookery.h>

#include <alloca.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* Ends a function, so that its last call is no tail call. */
#define KEEP_FRAME() __asm__ volatile("")

enum {
    COMPACT = 12
};

static _Atomic int in_c;

void all_are_placed(void);
FRAME void all_are_placed(void) {
    KEEP_FRAME();
}

static FRAME void wait_for_ever(rk_proc *self) {
    (void)rk_expect(self, RK_FOREVER, "never");
    KEEP_FRAME();
}

/* alloca gives this function a frame pointer, which points into the shared stack. */
static FRAME void descend(rk_proc *self, long depth) {
    volatile char *room = alloca((size_t)(16 * depth + 16));
    room[0] = 1;
    if (depth > 0)
        descend(self, depth - 1);
    else
        wait_for_ever(self);
    KEEP_FRAME();
}

static void nested(rk_proc *self, rk_term depth) {
    descend(self, (long)rk_int_value(depth));
    KEEP_FRAME();
}

static void woken(rk_proc *self, rk_term unused) {
    wait_for_ever(self);
}

static void dozing(rk_proc *self, rk_term unused) {
    rk_hibernate(self, woken, RK_NIL);
}

static FRAME void sleep_in_c(void) {
    in_c++;
    for (;;)
        pause();
}

static void blocked(rk_proc *self, rk_term unused) {
    sleep_in_c();
    KEEP_FRAME();
}

static FRAME void *host_thread(void *runtime) {
    rk_proc *self;
    if (rk_attach(runtime, &self) == RK_OK)
        sleep_in_c();
    return NULL;
}

static FRAME void write_to_null(void) {
    *(volatile int *volatile)(uintptr_t)in_c = 1;
    KEEP_FRAME();
}

static void await_waiting(rk_proc *self, rk_term pid) {
    rk_process_stats stats;
    while (rk_process_info(self, pid, &stats) == RK_OK && stats.state == RK_PROCESS_RUNNING)
        rk_sleep(self, RK_MILLIS(1));
}

static void place(rk_proc *self, rk_proc_fn *fn, long depth, rk_spawn_options options) {
    await_waiting(self, rk_spawn_with(self, fn, rk_int(self, depth), &options));
}

static void post(rk_proc *self, rk_term term) {
    rk_send(self, rk_atom("hoarder"), term);
    printf("message ");
    rk_print(stdout, term);
    printf("\n");
}

static void post_stored_samples(rk_proc *self) {
    static uint8_t bytes[1 << 16];
    FILE *file = fopen("tests/encoding/version1.etf", "rb");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    if (size == 0)
        rk_exit(self, rk_make(self, "no_samples"));
    for (size_t at = 0, used; at < size; at += used) {
        rk_term term;
        if (rk_decode_with(self, bytes + at, size - at, NULL, &term, &used) != RK_OK)
            rk_exit(self, rk_reason(self));
        post(self, term);
    }
    (void)fclose(file);
}

static void post_every_kind(rk_proc *self) {
    static const rk_resource_type type = {.name = "od>d\n"};
    static const double floats[] = {0, 0.1, 100, 1e3, 1234.5e-7, 1e15, 0x1p53, -1e300, 5e-324};
    post_stored_samples(self);
    rk_term channel, placeholder = rk_placeholder(self, &channel), map = rk_make(self, "#{}");
    for (int i = 0; i < 300; i++)
        map = rk_map_put(self, map, rk_int(self, i), rk_atom("x"));
    post(self, map);
    post(self, rk_make(self, "{%, %, %, %}", rk_self(self), rk_make_ref(self), rk_alias(self),
                       rk_send_after(self, RK_SECONDS(1000), rk_self(self), RK_NIL)));
    post(self,
         rk_make(self, "{%, %, %}", placeholder, channel, rk_resource_new(self, &type, 1, 0)));
    post(self, rk_make(self, "['end', 'A', '', 'it\\'s', a@B, 'é', '\\e[2J', -5 | %]",
                       rk_text(self, "say \"\\\n\033\u202E é")));
    post(self, rk_text(self, "\xff\1"));
    for (size_t i = 0; i < sizeof floats / sizeof *floats; i++)
        post(self, rk_float(self, floats[i]));
}

static void app(rk_proc *self, rk_term argv) {
    place(self, nested, 2, (rk_spawn_options){.label = "private"});
    place(self, nested, 1, (rk_spawn_options){.label = "\033[2J threaded", .own_thread = true});
    place(self, dozing, 0, (rk_spawn_options){0});
    place(self, nested, 0,
          (rk_spawn_options){.name = rk_atom("hoarder"), .mailbox.lanes = RK_LANES_ON});
    for (long i = 0; i < COMPACT; i++)
        place(self, nested, i, (rk_spawn_options){.label = "compact", .compact = true});
    post_every_kind(self);
    await_waiting(self, rk_whereis(self, rk_atom("hoarder")));
    rk_spawn(self, blocked, RK_NIL);
    pthread_t thread;
    pthread_create(&thread, NULL, host_thread, rk_runtime_of(self));
    while (in_c < 2)
        rk_sleep(self, RK_MILLIS(1));
    (void)fflush(stdout);
    if (rk_match(self, argv, "[<<\"crash\">>]"))
        write_to_null();
    all_are_placed();
    _exit(0);
}

int main(int argc, char **argv) {
    return rk_main_with(argc, argv, app, &(rk_options){.stacks = 8, .long_stretch = RK_FOREVER});
}
