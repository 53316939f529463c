/* profiled_cxx.cpp: computes for ever, under C++ names and in code like a linker's stub.
 * Another process waits. */
#include <rookery.h>

#include <cstdio>
#include <utility>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* It has no frame, no rule to unwind by, and no function's symbol. */
extern "C" void count_down(size_t count);
#if defined(__x86_64__)
__asm__(".pushsection .text\ncount_down: dec %rdi\njnz count_down\nret\n.popsection");
#else
__asm__(".pushsection .text\ncount_down: subs x0, x0, 1\nb.ne count_down\nret\n.popsection");
#endif

namespace shop {
volatile size_t sink;

template <typename T> FRAME std::pair<T, const char *> total(T count) {
    count_down(count);
    sink = 0;
    return {count, nullptr};
}

struct till {};

template <typename T> FRAME till operator<<(till to, T count) {
    sink = total(count).first;
    return to;
}

template <typename T> FRAME void await_customer(rk_proc *self, T patience) {
    rk_receive(self, patience);
    sink = 0;
}

void clerk(rk_proc *self, rk_term arg) {
    await_customer(self, RK_FOREVER);
    sink = 0;
}
} // namespace shop

namespace {
template <typename T> struct cart {
    FRAME void operator()(T count) const {
        shop::till() << count;
        shop::sink = 0;
    }
};
} // namespace

static void app(rk_proc *self, rk_term argv) {
    rk_spawn(self, shop::clerk, RK_NIL);
    puts("ready");
    (void)fflush(stdout);
    for (; !rk_cancelled(self); rk_yield(self))
        cart<size_t>()(100000);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
