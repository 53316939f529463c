#!/usr/bin/env bash
# A fresh Mix project depends on Rookery by its git address, and goes from `mix test` to a release
# that runs after all else is deleted. Rookery is compiled once, without optimisation.
source tests/erlang/cluster.sh
command -v mix >/dev/null || skip "Elixir is not installed"
ulimit -c 0
export LC_ALL=C.UTF-8 CFLAGS=-O0 TEST_TIMEOUT=500 REPOSITORY=$scratch/repository
export ERL_AFLAGS=${ERL_AFLAGS/+S 1:1 /} # the schedulers say how many compilers run at once
unset MIX_BUILD_PATH MIX_BUILD_ROOT MIX_DEPS_PATH

# succeed COMMAND...
succeed() {
    run "$@"
    ((status == 0)) || fail "$* ended with $status:"$'\n'"$out"$'\n'"$err"
}

mkdir "$REPOSITORY"
cp -r --parents mix.exs elixir include src tools/nif "$REPOSITORY"
git -C "$REPOSITORY" init --quiet
git -C "$REPOSITORY" add .
git -C "$REPOSITORY" -c user.name=test -c user.email=test@localhost commit --quiet -m Rookery
project="$scratch/my shop"
cp -r tests/mix/project "$project"
cd "$project"

# The libraries of Rookery's optional parts must not be needed.
mkdir -p "$scratch/absent/openssl"
for header in zlib.h openssl/{ssl,evp,rand,crypto}.h; do
    echo '#error not installed' >"$scratch/absent/$header"
done
export CPATH=$scratch/absent

export MIX_ENV=test
succeed mix "do" deps.get, test
check_contains "$out" "Compiling Rookery"
check_contains "$out" "8 tests, 0 failures"
[[ $out$err != *warning* ]] || fail "there are warnings: $out$err"

# A mistake in C stops the build, and a change to a header reaches the program.
echo '#define MOTTO undeclared' >c_src/node/motto.h
run mix compile
check_equal "$status" 1
check_contains "$out$err" "undeclared"
echo '#define MOTTO "changed"' >c_src/node/motto.h
MIX_ENV=prod succeed mix release
check_contains "$out" "Compiling shop_text (1 file)"
[[ $out != *"Compiling Rookery"* ]] || fail "Rookery was compiled again: $out"

# The same script serves a build without Mix, and finds Rookery compiled.
succeed escript deps/rookery/elixir/src/rookery_build.erl "$scratch/plain" 'c_src/node/*.c'
check_equal "$err" ""
run "$scratch/plain" alone@localhost
check_contains "$err" "built without OpenSSL"

mv _build/prod/rel/shop "$scratch/moved"
cd "$scratch"
rm -rf "$project" "$REPOSITORY"
for program in moved/lib/shop-0.1.0/priv/{shop_text,rookery-nif}; do
    libraries=$(ldd "$program")
    [[ ! $libraries =~ librookery|libssl|libcrypto|libz\. ]] || fail "$program needs $libraries"
done

# Three copies at once: with a short name, a long one, and none.
for copy in short@localhost:shortnames long@127.0.0.1:longnames nonode@nohost:; do
    name=${copy%:*} domain=${copy#*:}
    start=${domain:+"{:ok, _} = Node.start(:\"$name\", :$domain);"}
    timeout 500 moved/bin/shop eval "$start IO.puts(Shop.try_everything())" >"$name.log" 2>&1 &
    copies+=($!)
done
wait "${copies[@]}" || true
for name in short@localhost long@127.0.0.1 nonode@nohost; do
    check_contains "$(<"$name.log")" "changed 105 on $name"
done
