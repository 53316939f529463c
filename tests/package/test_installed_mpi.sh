# shellcheck shell=bash
# An installed library finds its own MPI module, even after it has been moved.
source tests/pe/launch.sh

have_mpi || skip "this build cannot run under MPI"
cmake --install "$BUILD_DIR" --prefix "$scratch/installed" >/dev/null
mv "$scratch/installed" "$scratch/moved"
PKG_CONFIG_PATH=$(dirname "$(find "$scratch/moved" -name rookery.pc)")
export PKG_CONFIG_PATH
read -ra flags < <(pkg-config --cflags --libs rookery)
"$CC" examples/first.c -o "$scratch/first" "${flags[@]}"

ROOKERY_PES=2 run "$scratch/first"
check_ran 5050
run_mpi 2 "$scratch/first"
check_ran 5050

# The build folder has a module too. That the installed one comes first shows when it is spoilt.
module=$(find "$scratch/moved" -name mpi.so)
: >"$module"
run env PMI_SIZE=2 "$scratch/first"
check_equal "$status:$out" 2:
check_contains "$err" "$module"

[[ -z $SANITIZE ]] || exit 0
read -ra flags < <(pkg-config --cflags --libs --static rookery)
run "$CC" examples/first.c -o "$scratch/first" "${flags[@]}" -static
check_equal "$status:$err" 0:
ROOKERY_PES=2 run "$scratch/first"
check_ran 5050
run env PMI_SIZE=2 "$scratch/first"
check_equal "$status:$out" 2:
check_contains "$err" "linked with -static"
