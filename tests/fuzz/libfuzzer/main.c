/* main.c: runs the target that FUZZ_TARGET names, on libFuzzer's own thread. */
#include "fuzz/targets.h"
#include "platform/compiler.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static rk_proc *self;
    if (!self) {
        rk_runtime *runtime;
        rk_options options = {.schedulers = 1, .no_fault_handler = true, .log_level = RK_LOG_ERROR};
        RK_REQUIRE(rk_start(&options, &runtime) == RK_OK && rk_attach(runtime, &self) == RK_OK);
    }
    FUZZ_TARGET(self, bytes, size);
    return 0;
}
