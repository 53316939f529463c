/* pipeline.c: each stage starts the one before it. So every stream is made by its reader and runs
 * straight between two PEs, and nothing else holds it: when a stage ends, the one before is told.
 *
 * A plan is the list of stages from the last, each `{Pe, Window, Each, Function, WrappedArgument}`.
 */
#include "pe/spawn/function.h"
#include "rookery/port.h"
#include "skeleton/common.h"
#include "term/core/check.h"
#include "term/core/options.h"

static void put_list(rk_proc *self, rk_term output, rk_term list) {
    RK_FOR_EACH(element, list)
        rk_stream_put(self, output, element);
}
RK_REGISTER(put_list);

static rk_producer_fn pipeline_stage;

/* Returns the output of the stages in `plan`. The first reads `source`, which is wrapped. */
static rk_term start_stages(rk_proc *self, rk_term plan, rk_term source) {
    if (rk_is_nil(plan))
        return rk__unwrap(source);
    rk_pe pe;
    rk_port_options options = {0};
    rk_assert_match(self, plan, "[{%, %, _, _, _} | _]", &pe, &options.window);
    return rk_produce_with(self, pe, pipeline_stage, rk_tuple2(self, plan, source), &options);
}

static void run_each(rk_proc *self, rk_item_fn *each, rk_term input, rk_term output, rk_term arg) {
    for (rk_term element; rk_stream_next(self, input, RK_FOREVER, &element) == RK_OK;) {
        rk_term result = each(self, element, arg);
        if (!rk_is_none(result) && !rk_stream_put(self, output, result))
            return;
    }
}

static void pipeline_stage(rk_proc *self, rk_term output, rk_term packed) {
    bool each;
    rk_term name, arg, earlier, source, unread;
    rk_assert_match(self, packed, "{[{_, _, %, %, %} | %], %}", &each, &name, &arg, &earlier,
                    &source);
    rk_any_fn *fn = rk__function_or_fail(name);
    rk_set_label(self, rk_atom_name(name));
    rk_term input = start_stages(self, earlier, source);
    if (!rk_is_nil(earlier) && !rk_is_nil(source))
        rk_placeholder_close(self, rk__unwrap(source));

    if (each)
        run_each(self, (rk_item_fn *)fn, input, output, rk__unwrap(arg));
    else
        ((rk_stage_fn *)fn)(self, input, output, rk__unwrap(arg));

    rk_status end =
        rk_is_none(input) ? RK_CLOSED : rk_stream_next(self, input, RK_NO_WAIT, &unread);
    if (end == RK_EXITED || end == RK_NOCONNECTION)
        rk_channel_fail(self, output, rk_reason(self));
}
RK_REGISTER(pipeline_stage);

static rk_term make_plan(const char *caller, rk_proc *self, size_t count, const rk_stage *stages) {
    rk_term plan = RK_NIL;
    for (size_t i = 0; i < count; i++) {
        const rk_stage *stage = &stages[i];
        RK_CHECK_RESERVED(rk_stage, stage);
        if (!stage->each == !stage->run)
            rk__fail("badarg", "%s: stage %zu must set one of `each` and `run`", caller, i);
        rk_any_fn *fn = stage->each ? (rk_any_fn *)stage->each : (rk_any_fn *)stage->run;
        plan = rk_make(self, "[{%, %, %, %, %} | %]", rk__living_pe(self, i), stage->window,
                       RK_AS_BOOL(stage->each), rk__function_name(caller, fn),
                       rk__wrap(self, stage->arg), plan);
    }
    return plan;
}

rk_term rk_pipeline(rk_proc *self, rk_term input, size_t count, const rk_stage *stages) {
    if (count == 0)
        rk__fail("badarg", "%s: expected at least one stage", __func__);
    rk__check_pointer(__func__, stages, "stages");
    rk_term plan = make_plan(__func__, self, count, stages);
    if (rk_is_placeholder(input) || (rk_is_none(input) && stages[0].run))
        return start_stages(self, plan, rk__wrap(self, input));

    rk__length(__func__, "a list or a stream as the input", input);
    rk_term source = rk_produce(self, rk_pe_self(), put_list, input);
    rk_term output = start_stages(self, plan, rk__wrap(self, source));
    rk_placeholder_close(self, source);
    return output;
}
