# shellcheck shell=bash
# Collection alone ends a pipeline that spans PEs, whatever the compiler leaves on the stack.
source tests/pe/launch.sh

for level in -O0 -O2; do
    "$CC" "$level" ${SANITIZE:+"-fsanitize=$SANITIZE"} -Iinclude tests/pe/programs/dropped.c \
        -L"$BUILD_DIR/lib" -Wl,-rpath,"$BUILD_DIR/lib" -lrookery -o "$scratch/dropped"
    on_every_transport "$scratch/dropped"
    check_equal "$out" "sum 1998000, and 3 stages ended
sum 1998000, and 3 stages ended
0 ports left"
done
