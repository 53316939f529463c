/* common.c: what all the skeletons use. */
#include "skeleton/common.h"

#include "pe/spawn/function.h"
#include "rookery/port.h"
#include "term/core/check.h"

rk_any_fn *rk__function_or_fail(rk_term name) {
    rk_any_fn *fn = rk__function_named(name);
    if (!fn)
        rk__fail_with("not_found", name, "a skeleton's function is not registered on this PE");
    return fn;
}

rk_term rk__returned(rk_term result) {
    if (rk_is_none(result))
        rk__bad_argument("a skeleton", "its function to return a term", result);
    return result;
}

rk_status rk__await_outcome(rk_proc *self, rk_term placeholder, rk_term *value) {
    rk_status status = rk_await(self, placeholder, RK_FOREVER, value);
    rk_placeholder_close(self, placeholder);
    return status;
}

rk_pe rk__living_pe(rk_proc *self, size_t steps) {
    size_t count = (size_t)rk_pe_count();
    for (size_t skipped = 0; skipped < count; skipped++) {
        rk_pe pe = (rk_pe)(((size_t)rk_pe_self() + steps + skipped) % count);
        if (rk_is_none(rk_pe_exit_reason(self, pe)))
            return pe;
    }
    return rk_pe_self();
}
