# shellcheck shell=bash
# What `make package` makes works when it is unpacked.
source tests/package/consumer.sh

[[ -z $SANITIZE ]] || skip "a sanitized build is not for packaging"
cpack --config "$BUILD_DIR/CPackConfig.cmake" -B "$scratch/packages"

# check_programs PREFIX PROGRAM
check_programs() {
    cd "$scratch"
    if [[ -e $BUILD_DIR/bin/rookery ]]; then
        ROOKERY_TELEMETRY=all ROOKERY_TELEMETRY_FILE=$scratch/run.rklog "$2" >/dev/null
        check_contains "$("$1/bin/rookery" stats "$scratch/run.rklog")" Processes:

        local line
        coproc "$2" wait
        local program=$COPROC_PID input=${COPROC[1]}
        read -r line <&"${COPROC[0]}" || fail "it ended after: $line"
        check_contains "$line" waiting
        check_contains "$("$1/bin/rookery" ps "$program" --all)" consumer
        exec {input}>&-
        wait "$program"
    fi
    if [[ -e $BUILD_DIR/bin/rookery-nif ]]; then
        check_equal "$("$1/bin/rookery-nif" --version)" "rookery-nif $(pkg-config --modversion rookery)"
    fi
    if have_mpi; then
        # The module beside the library is preferred to the build folder's.
        [[ -n $(find "$1" -path '*/rookery/mpi.so') ]] || fail "$1 has no MPI module"
        run_mpi 2 "$2"
        check_ran "table file subprocess group snapshot "
    fi
}

mkdir "$scratch/tarball"
tar -C "$scratch/tarball" --strip-components 1 -xf "$scratch"/packages/rookery-*.tar.gz
with_pkg_config "$scratch/tarball" rookery
check_programs "$scratch/tarball" "$scratch/with-rookery"

command -v dpkg-shlibdeps >/dev/null || exit 0
check_contains "$(dpkg-deb --field "$scratch"/packages/rookery_*.deb Depends)" libc6
check_contains "$(dpkg-deb --info "$scratch"/packages/rookery_*.deb shlibs)" "librookery 1 rookery"
dpkg-deb --extract "$scratch"/packages/rookery_*.deb "$scratch/root"
check_equal "$(ls "$scratch/root")" usr
check_equal "$(find "$scratch/root" -name rookery.pc -exec head -1 {} +)" prefix=/usr
with_cmake -DCMAKE_PREFIX_PATH="$scratch/root/usr" rookery "${optional[@]}"
check_programs "$scratch/root/usr" "$scratch/consumer/with-rookery"

# GDB looks for a library's script under the library's own path, and the script names the commands.
library=$(find "$scratch/root" -type f -name 'librookery.so.*' -not -name '*.py' -printf '/%P')
script=$(grep -o '/usr/.*\.py' "$scratch/root/usr/share/gdb/auto-load$library-gdb.py")
[[ -f $scratch/root$script ]] || fail "the package lacks $script"
