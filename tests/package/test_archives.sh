# shellcheck shell=bash
# What `make package` makes works when it is unpacked.
source tests/package/consumer.sh

[[ -z $SANITIZE ]] || skip "a sanitized build is not for packaging"
cpack --config "$BUILD_DIR/CPackConfig.cmake" -B "$scratch/packages"

# check_programs PREFIX
check_programs() {
    [[ ! -e $BUILD_DIR/bin/rookery ]] || "$1/bin/rookery" --help >/dev/null
}

mkdir "$scratch/tarball"
tar -C "$scratch/tarball" --strip-components 1 -xf "$scratch"/packages/rookery-*.tar.gz
with_pkg_config "$scratch/tarball" rookery
check_programs "$scratch/tarball"

command -v dpkg-shlibdeps >/dev/null || exit 0
check_contains "$(dpkg-deb --field "$scratch"/packages/rookery_*.deb Depends)" libc6
dpkg-deb --extract "$scratch"/packages/rookery_*.deb "$scratch/root"
check_equal "$(ls "$scratch/root")" usr
check_equal "$(find "$scratch/root" -name rookery.pc -exec head -1 {} +)" prefix=/usr
with_cmake -DCMAKE_PREFIX_PATH="$scratch/root/usr" rookery
check_programs "$scratch/root/usr"
