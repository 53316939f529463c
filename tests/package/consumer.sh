# shellcheck shell=bash
# The ways in which a user builds a program. Each builds one of tests/package/consumer/ for a
# library, outside the checkout, and checks what it prints.
source tests/pe/launch.sh

cp -r tests/package/consumer "$scratch/project"

# The Erlang library, in the forms that this build has it and the tests can try it.
optional=()
if [[ -e $BUILD_DIR/lib/librookery-erlang.so ]] && command -v openssl >/dev/null; then
    # shellcheck disable=SC2034 # for the tests
    optional=(erlang erlang-static)
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
        -keyout - 2>/dev/null >"$scratch/localhost.pem"
fi

# check_consumer PROGRAM LIBRARY
check_consumer() {
    if [[ $2 == *erlang* ]]; then
        run env -C "$scratch" "$1"
        check_equal "$status:$out$err" "0:{tls,erlang}"
    else
        run env -C "$scratch" "$1"
        check_equal "$status:$out$err" "0:table file subprocess group snapshot "
        run env -C "$scratch" ROOKERY_SEED=1 "$1"
        check_equal "$status:$out$err" "0:simulation "
    fi
}

# with_pkg_config PREFIX LIBRARY [--static] leaves the program in $scratch/with-LIBRARY.
with_pkg_config() {
    local flags source=core.c
    [[ $2 != *erlang* ]] || source=optional.c
    PKG_CONFIG_PATH=$(dirname "$(find "$1" -name rookery.pc)")
    export PKG_CONFIG_PATH
    read -ra flags < <(pkg-config --cflags --libs "${@:2}")
    "$CC" -Wall -Werror "$scratch/project/$source" -o "$scratch/with-$2" "${flags[@]}" ${3:+-static}
    check_consumer "$scratch/with-$2" "$2"
}

# with_cmake OPTION LIBRARY... leaves the programs in $scratch/consumer/with-LIBRARY.
with_cmake() {
    local library IFS=';'
    cmake -S "$scratch/project" -B "$scratch/consumer" -DCMAKE_C_COMPILER="$CC" \
        -DLIBRARIES="${*:2}" "$1"
    cmake --build "$scratch/consumer" --parallel 2
    for library in "${@:2}"; do
        check_consumer "$scratch/consumer/with-$library" "$library"
    done
}
