# shellcheck shell=bash
# The ways in which a user builds the first program. Each checks that it prints 5050.
source tests/pe/launch.sh

first=$SOURCE_DIR/examples/first.c

# with_pkg_config PREFIX LIBRARY [--static]
with_pkg_config() {
    local flags
    PKG_CONFIG_PATH=$(dirname "$(find "$1" -name rookery.pc)")
    export PKG_CONFIG_PATH
    read -ra flags < <(pkg-config --cflags --libs "${@:2}")
    "$CC" -Wall -Werror "$first" -o "$scratch/first" "${flags[@]}" ${3:+-static}
    check_equal "$("$scratch/first")" 5050
}

# with_cmake OPTION LIBRARY...
with_cmake() {
    local library IFS=';'
    cmake -S tests/package/consumer -B "$scratch/consumer" -DCMAKE_C_COMPILER="$CC" \
        -DPROGRAM="$first" -DLIBRARIES="${*:2}" "$1"
    cmake --build "$scratch/consumer" --parallel 2
    for library in "${@:2}"; do
        check_equal "$("$scratch/consumer/first-$library")" 5050
    done
}
