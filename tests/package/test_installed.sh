# shellcheck shell=bash
# The installed library serves pkg-config and find_package, even after it has been moved.
source tests/package/consumer.sh

cmake --install "$BUILD_DIR" --prefix "$scratch/installed" >/dev/null
prefix=$scratch/moved
mv "$scratch/installed" "$prefix"

for library in rookery rookery-bare rookery-checked ${optional:+rookery-erlang}; do
    with_pkg_config "$prefix" "$library"
done
with_cmake -DCMAKE_PREFIX_PATH="$prefix" rookery static bare checked-static "${optional[@]}"

# Each public header stands alone, in C and in C++.
for header in "$prefix"/include/rookery.h "$prefix"/include/rookery/*.h; do
    "$CC" -std=c17 -Wall -Wextra -Werror -fsyntax-only -include "$header" -xc /dev/null
    "$CXX" -std=c++17 -Wall -Wextra -Werror -fsyntax-only -include "$header" -xc++ /dev/null
done

[[ -z $SANITIZE ]] || exit 0 # what follows is not true of a sanitizer's runtime
with_pkg_config "$prefix" rookery --static

if command -v gdb >/dev/null; then
    check_contains "$(gdb -nx -batch -x "$(pkg-config --variable=gdbscript rookery)" \
        -ex 'help rookery')" "rookery backtrace"
fi

libraries=$(pkg-config --variable=libdir rookery)
exports() {
    nm --dynamic --defined-only "$libraries/lib$1.so" | awk '{ print $3 }'
}
check_equal "$(exports rookery | grep -v '^rk_\|^ROOKERY_')" ""
check_equal "$(diff <(exports rookery) <(exports rookery-bare))" ""
check_equal "$(diff <(exports rookery) <(exports rookery-checked))" ""

dynamic=$(objdump --private-headers "$libraries/librookery.so")
check_equal "$(awk '/SONAME/ { print $2 }' <<<"$dynamic")" librookery.so.1
check_equal "$(awk '/NEEDED/ && $2 !~ /^(lib(c|m|dl|pthread|gcc_s)\.|ld-)/' <<<"$dynamic")" ""
