/* recipe.c: a packed recipe is `{Kind, Function, Combine, Shared}`. Shared is remote data, so each
 * PE fetches it once, however many workers come and go there while a keeper holds the recipe. */
#include "skeleton/recipe.h"

#include "pe/spawn/function.h"
#include "rookery/port.h"

rk_term rk__recipe_pack(const char *caller, rk_proc *self, const rk__recipe *recipe) {
    bool combines = recipe->kind == RK_JOB_REDUCE || recipe->kind == RK_JOB_DIVIDE;
    rk_term fn = rk__function_name(caller, recipe->fn);
    rk_term combine = combines ? rk__function_name(caller, (rk_any_fn *)recipe->combine) : RK_NIL;
    rk_term shared = rk_is_none(recipe->shared) ? RK_NIL : rk_remote_data(self, recipe->shared);
    return rk_make(self, "{%, %, %, %}", (int)recipe->kind, fn, combine, shared);
}

rk__recipe rk__recipe_open(rk_proc *self, rk_term packed) {
    int kind;
    rk_term fn, combine, shared;
    rk_assert_match(self, packed, "{%, %, %, %}", &kind, &fn, &combine, &shared);
    rk__recipe recipe = {.kind = (rk__job_kind)kind, .fn = rk__function_or_fail(fn)};
    if (!rk_is_nil(combine))
        recipe.combine = (rk_combine_fn *)rk__function_or_fail(combine);
    if (!rk_is_nil(shared) && rk_await(self, shared, RK_FOREVER, &recipe.shared) != RK_OK)
        rk_exit(self, rk_reason(self));
    return recipe;
}

rk_term rk__recipe_task(rk_proc *self, const rk__recipe *recipe, rk_term task, rk_term *more) {
    *more = RK_NIL;
    rk_term result = ((rk_task_fn *)recipe->fn)(self, task, recipe->shared, more);
    rk__length("a skeleton", "its function to leave a list in *more", *more);
    return result;
}

rk_term rk__recipe_combine(rk_proc *self, const rk__recipe *recipe, rk_term left, rk_term right) {
    return rk__returned(recipe->combine(self, left, right, recipe->shared));
}
