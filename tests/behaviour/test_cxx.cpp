/* test_cxx.cpp: servers and supervisors can be declared in C++, whose destructors run when a killed
 * callback unwinds. */
#include "support/harness.h"

#include <atomic>

namespace {

std::atomic<int> destroyed;

struct witness {
    witness() = default;
    witness(const witness &) = delete;
    witness &operator=(const witness &) = delete;
    ~witness() {
        destroyed++;
    }
};

rk_result handle_call(rk_proc *self, rk_term request, rk_term from, void * /*state*/) {
    if (rk_match(self, request, "echo"))
        return rk_then_timeout(RK_REPLY(request), RK_FOREVER);
    const witness local;
    rk_unwind_on_kill(self, true);
    rk_reply(self, from, request);
    rk_sleep(self, RK_FOREVER);
    return RK_NOREPLY;
}

rk_server server;
rk_child children[2];
rk_supervisor tree;

} // namespace

PROCESS_TEST(a_callback_that_is_shut_down_unwinds) {
    server.handle_call = handle_call;
    children[0].id = "echo";
    children[0].server = &server;
    children[0].named = true;
    tree.children = children;
    const rk_term sup = rk_supervisor_start_link(self, &tree, RK_NONE);
    check_ok(rk_call(self, rk_atom("echo"), rk_atom("echo"), RK_FOREVER, nullptr));
    check_ok(rk_call(self, rk_atom("echo"), rk_atom("wait"), RK_FOREVER, nullptr));
    check_ok(rk_server_stop(self, sup, rk_atom("normal"), RK_FOREVER));
    check_int(destroyed.load(), 1);
}
