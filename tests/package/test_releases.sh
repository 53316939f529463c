# shellcheck shell=bash
# A program runs with the core of another release, but an optional library refuses to.
source tests/support/script.sh

[[ -z $SANITIZE ]] || skip "a sanitized build is not for packaging"
[[ -e $BUILD_DIR/lib/librookery-tls.so ]] || skip "this build has no optional library"

mkdir "$scratch/other"
sed 's/^ROOKERY_PRIVATE_[0-9.]*/&.1/' "$BUILD_DIR/core.map" >"$scratch/exports.map"
"$CC" -shared -o "$scratch/other/librookery.so.1" -pthread \
    -Wl,-soname,librookery.so.1,-z,now,--version-script="$scratch/exports.map" \
    -Wl,--whole-archive "$BUILD_DIR/lib/librookery.a" -Wl,--no-whole-archive -lm -ldl

"$CC" -Iinclude examples/first.c -o "$scratch/alone" -L"$BUILD_DIR/lib" -lrookery
run env LD_LIBRARY_PATH="$scratch/other" "$scratch/alone"
check_equal "$status:$out" 0:5050

"$CC" -Iinclude examples/first.c -o "$scratch/paired" -L"$BUILD_DIR/lib" -Wl,--no-as-needed \
    -lrookery-tls -lrookery
run env LD_LIBRARY_PATH="$BUILD_DIR/lib" "$scratch/paired"
check_equal "$status:$out" 0:5050
run env LD_LIBRARY_PATH="$scratch/other:$BUILD_DIR/lib" "$scratch/paired"
check_equal "$status:$out" 1:
check_contains "$err" "version \`ROOKERY_PRIVATE_"
