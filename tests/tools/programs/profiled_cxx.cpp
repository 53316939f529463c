/* profiled_cxx.cpp: computes for ever, under C++ names and in the stub of a call into libc. */
#include <rookery.h>

#include <cstdio>
#include <cstring>
#include <utility>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

namespace shop {
const char *volatile text = "";
volatile size_t sink;

template <typename T> FRAME std::pair<T, const char *> total(T count) {
    for (T i = 0; i < count; i++)
        sink = strlen(text);
    return {count, nullptr};
}

struct till {};

template <typename T> FRAME till operator<<(till to, T count) {
    sink = total(count).first;
    return to;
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
    puts("ready");
    (void)fflush(stdout);
    for (; !rk_cancelled(self); rk_yield(self))
        cart<size_t>()(100000);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
