/* C++ functions have short, readable names in labels and in reports. */
#include "support/harness.h"

#include <csignal>
#include <string>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static volatile int calls; /* counted after each call, so that none becomes a jump */

namespace shop {
template <typename T> struct cart {
    FRAME void add(rk_proc *self, T item) {
        rk_assert_match(self, item, "in_stock");
        calls++;
    }
};

struct till {
    FRAME void open() const {
        (void)raise(SIGABRT);
        calls++;
    }
};

template <typename T> FRAME void close(T closing) {
    closing.open();
    calls++;
}
} // namespace shop

namespace {
FRAME void shopper(rk_proc *self, rk_term item) {
    shop::cart<rk_term>().add(self, item);
    calls++;
}
} // namespace

static void cashier(rk_proc *, rk_term) {
    shop::close(shop::till());
    calls++;
}

PROCESS_TEST(a_crash_report_has_short_names) {
    exit_reason_of(self, shopper, rk_atom("sold_out"));
    check_logged("((anonymous namespace)::shopper)");
    check_logged("at shop::cart::add");
    std::string log = captured_log(); /* with no such use, the linker drops the C++ library */
    check(log.find("_Z") == std::string::npos);
}

PROCESS_TEST_WITH(a_small_stack_is_not_overrun, .stack_size = 32 << 10) {
    check_term_contains(self, exit_reason_of(self, shopper, rk_atom("sold_out")), "sold_out");
    check_logged("::shopper");
}

TEST(a_fatal_report_decodes_only_what_needs_no_malloc) {
    check_int(exit_status_of([] { rk_main(0, nullptr, cashier); }), 128 + SIGABRT);
    check_contains(captured_log(), "(cashier)");
    check_contains(captured_log(), "at shop::till::open (");
    check_contains(captured_log(), "at _ZN4shop5closeI");
}
