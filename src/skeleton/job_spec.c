/* job_spec.c: a packed spec is `{Kind, Function, Combine, Shared}`. Shared is remote data, so each
 * PE fetches it once, however many workers come and go there while a keeper holds the spec. */
#include "skeleton/job_spec.h"

#include "pe/spawn/function.h"
#include "rookery/port.h"

rk_term rk__job_spec_pack(const char *caller, rk_proc *self, const rk__job_spec *spec) {
    bool combines = spec->kind == RK_JOB_REDUCE || spec->kind == RK_JOB_DIVIDE;
    rk_term fn = rk__function_name(caller, spec->fn);
    rk_term combine = combines ? rk__function_name(caller, (rk_any_fn *)spec->combine) : RK_NIL;
    rk_term shared = rk_is_none(spec->shared) ? RK_NIL : rk_remote_data(self, spec->shared);
    return rk_make(self, "{%, %, %, %}", (int)spec->kind, fn, combine, shared);
}

rk__job_spec rk__job_spec_open(rk_proc *self, rk_term packed) {
    int kind;
    rk_term fn, combine, shared;
    rk_assert_match(self, packed, "{%, %, %, %}", &kind, &fn, &combine, &shared);
    rk__job_spec spec = {.kind = (rk__job_kind)kind, .fn = rk__function_or_fail(fn)};
    if (!rk_is_nil(combine))
        spec.combine = (rk_combine_fn *)rk__function_or_fail(combine);
    if (!rk_is_nil(shared) && rk_await(self, shared, RK_FOREVER, &spec.shared) != RK_OK)
        rk_exit(self, rk_reason(self));
    return spec;
}

rk_term rk__job_spec_task(rk_proc *self, const rk__job_spec *spec, rk_term task, rk_term *more) {
    *more = RK_NIL;
    rk_term result = ((rk_task_fn *)spec->fn)(self, task, spec->shared, more);
    rk__length("a skeleton", "its function to leave a list in *more", *more);
    return result;
}

rk_term rk__job_spec_combine(rk_proc *self, const rk__job_spec *spec, rk_term left, rk_term right) {
    return rk__returned(spec->combine(self, left, right, spec->shared));
}
