/* test_symbols.c: names from addresses, and backtraces. */
#include "support/harness.h"

#include "platform/backtrace.h"
#include "platform/compiler.h"
#include "platform/symbols.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *name_of(const void *address) {
    static __thread char name[128];
    size_t length = rk__symbol_name(address, name, sizeof name);
    check_int(length, strlen(name));
    return name;
}

static char trace[4096];

static RK_NOINLINE void take_trace(void) {
    void *frames[32];
    rk__backtrace_text(frames, rk__backtrace(frames, RK_COUNT_OF(frames)), trace, sizeof trace);
}

TEST(a_static_function_is_named_from_any_address_in_it) {
    for (int repeat = 0; repeat < 2; repeat++) {
        check_string(name_of((void *)take_trace), "take_trace");
        check_string(name_of((char *)take_trace + 5), "take_trace");
    }
}

TEST(a_stripped_library_still_has_its_exported_names) {
    void *library = dlopen("libm.so.6", RTLD_NOW);
    check_contains(name_of(dlsym(library, "cbrt")), "cbrt");
}

TEST(an_address_in_no_file_is_printed_and_errno_kept) {
    errno = EDOM;
    check_string(name_of(NULL), "0x0");
    check_string(name_of((void *)0x1230), "0x1230");
    check_string(name_of((void *)UINTPTR_MAX), "0xffffffffffffffff");
    check_int(errno, EDOM);
}

TEST(a_name_is_cut_to_fit) {
    char name[5] = "....";
    check_int(rk__symbol_name((void *)take_trace, name, 0), 0);
    check_string(name, "....");
    check_int(rk__symbol_name((void *)take_trace, name, sizeof name), 4);
    check_string(name, "take");
}

static void *look_up(void *unused) {
    for (int i = 0; i < 1000; i++)
        check_string(name_of((void *)look_up), "look_up");
    return NULL;
}

TEST(threads_may_race_for_the_first_look_up) {
    pthread_t threads[8];
    for (size_t i = 0; i < RK_COUNT_OF(threads); i++)
        check_int(pthread_create(&threads[i], NULL, look_up, NULL), 0);
    for (size_t i = 0; i < RK_COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

/* Copies of this program, mapped whole, and each left mapped so that the next gets a new address.
 */

typedef struct {
    char *bytes;
    size_t size;
    Elf64_Ehdr *header;
    size_t code; /* where take_trace is in the file */
} copy;

static copy map_copy(const char *name) {
    int original = open("/proc/self/exe", O_RDONLY);
    struct stat info;
    check(original >= 0 && fstat(original, &info) == 0);
    copy made = {.size = (size_t)info.st_size};

    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scratch_dir(), name);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    check(file >= 0 && ftruncate(file, info.st_size) == 0);
    made.bytes = mmap(NULL, made.size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    check(made.bytes != MAP_FAILED);
    check_int(read(original, made.bytes, made.size), made.size);
    close(original);
    close(file);

    made.header = (Elf64_Ehdr *)made.bytes;
    uintptr_t place = (uintptr_t)take_trace - getauxval(AT_ENTRY) + made.header->e_entry;
    const Elf64_Phdr *segment = (Elf64_Phdr *)(made.bytes + made.header->e_phoff);
    while (segment->p_type != PT_LOAD || place - segment->p_vaddr >= segment->p_filesz)
        segment++;
    made.code = place - segment->p_vaddr + segment->p_offset;
    return made;
}

TEST(without_symbols_the_module_and_offset_are_given) {
    copy whole = map_copy("with a space");
    char place[128];
    rk__symbol_place(whole.bytes + whole.code, place, sizeof place);
    check_contains(place, "take_trace (with a space+0x");

    copy stripped = map_copy("stripped");
    stripped.header->e_shnum = 0;
    char expected[128];
    snprintf(expected, sizeof expected, "%s)", name_of(stripped.bytes + stripped.code));
    check_contains(expected, "stripped+0x");
    check_string(strchr(expected, '+'), strchr(place, '+'));
}

TEST(a_damaged_file_is_never_followed_out_of_bounds) {
    for (int round = 0; round < 40; round++) {
        char name[16];
        snprintf(name, sizeof name, "damaged%d", round);
        copy damaged = map_copy(name);
        char *sections = damaged.bytes + damaged.header->e_shoff;
        size_t size = damaged.header->e_shnum * sizeof(Elf64_Shdr);
        for (int i = 0; i < 100; i++)
            sections[random_below(size)] = (char)random_bits();
        damaged.bytes[random_below(sizeof(Elf64_Ehdr))] = (char)random_bits();
        name_of(damaged.bytes + damaged.code);
    }
}

static RK_NOINLINE void calls_take_trace(void) {
    take_trace();
    __asm__ volatile(""); /* no tail call */
}

TEST(a_backtrace_starts_at_its_caller) {
    calls_take_trace();
    check(strncmp(trace, "    at take_trace (test_symbols+0x", 34) == 0);
    check_contains(trace, ")\n    at calls_take_trace (");
}

TEST(a_backtrace_keeps_to_its_bounds) {
    void *frames[3] = {0};
    check_int(rk__backtrace(frames, 0), 0);
    check_int(rk__backtrace(frames, 2), 2);
    check(frames[2] == NULL);

    char text[20];
    check_int(rk__backtrace_text((void *[]){NULL, NULL}, 2, text, sizeof text), 11);
    check_string(text, "    at 0x0\n");
}

static void on_fault(int number) {
    take_trace();
    _exit(strstr(trace, "at touches (") ? 0 : 1);
}

static RK_NOINLINE void touches(volatile char *byte) {
    *byte = 1;
}

static void fault(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);
    touches(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    _exit(2);
}

TEST(a_signal_handler_sees_the_function_that_faulted) {
    check_int(exit_status_of(fault), 0);
}
