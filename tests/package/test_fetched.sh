# shellcheck shell=bash
# FetchContent builds the one library that is linked, and looks for no other until it is asked to.
source tests/package/consumer.sh

[[ -z $SANITIZE ]] || skip "it makes its own build, which has no sanitizer"
mkdir "$scratch/repository"
cp -r CMakeLists.txt cmake examples include src tests "$scratch/repository"
(
    cd "$scratch/repository"
    git init --quiet --initial-branch main
    git add .
    git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
        commit --quiet --message Snapshot
)

export CMAKE_BUILD_TYPE=None # optimising would triple the time
with_cmake -DROOKERY_URL="file://$scratch/repository" rookery
built=$(find "$scratch/consumer/_deps/rookery-build" -name '*.o' | grep -o '[^/]*\.dir' | sort -u)
check_equal "$built" rookery-objects.dir
check_equal "$(grep -E '^ROOKERY_(WITH|CMOCKA)' "$scratch/consumer/CMakeCache.txt")" ""

((${#optional[@]} == 0)) || with_cmake -DROOKERY_PARTS=ON "${optional[@]}"
