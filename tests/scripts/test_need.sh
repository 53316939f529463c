# shellcheck shell=bash
# scripts/need, with stand-ins for the package tools: nothing is really installed.
source tests/support/script.sh

mkdir "$scratch/bin" "$scratch/packages"
cp scripts/need "$scratch"
printf '# A comment.\nhere\nprovided\n' >"$scratch/packages/some"
printf 'removed # with its settings left\nunknown\n' >"$scratch/packages/more"
for tool in bash dirname env sed timeout tr; do
    ln -s "$(command -v $tool)" "$scratch/bin"
done

stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"$scratch/bin/$1"
    chmod +x "$scratch/bin/$1"
}
need() {
    run env -u ROOKERY_NO_INSTALL PATH="$scratch/bin" "$scratch/need" "$@"
}

need some more
check_equal "$status" 0
check_contains "$err" "these Debian packages: here provided removed unknown"

stand_in dpkg-query 'printf "installed here other (= 1), provided \nconfig-files removed \n"'
stand_in apt-get "echo \"\$*\" >>'$scratch/calls'"
stand_in sudo 'exec "$@"'

need some
check_equal "$status $err" "0 "
need --check some more
check_equal "$status $err" "0 Missing packages: removed unknown"
[[ ! -e $scratch/calls ]] || fail "--check ran apt-get"

need some more
check_equal "$status" 0
check_contains "$(<"$scratch/calls")" "install -y --no-install-recommends removed unknown"

stand_in apt-get 'exit 100'
need more
check_equal "$status" 100
need no_such_list
[[ $status != 0 ]] || fail "an unknown list was accepted"
