# shellcheck shell=bash
# scripts/abi refuses each kind of break, and has additions recorded. It works here on a copy of the
# headers with some samples added, and on a stand-in for librookery-tls that defines them; then on
# copies of the library, the commands and the package from which something has been taken.
source tests/support/script.sh

[[ -z $SANITIZE ]] || skip "a sanitized build has an ABI of its own"
command -v clang >/dev/null || skip "clang is not installed"
[[ -e $BUILD_DIR/lib/librookery-erlang-bare.so ]] || skip "this build lacks some libraries"

cp -r include "$scratch/original"
cat >>"$scratch/original/rookery.h" <<'END'
RK_BEGIN_DECLS
typedef enum rk_color { RK_RED, RK_GREEN, RK_BLUE } rk_color;
typedef void rk_paint_fn(rk_color color);
typedef struct rk_brush {
    bool wet;
    int32_t width, height;
    struct { uint64_t low, high; } range;
    uint64_t reserved[2];
} rk_brush;
typedef union rk_pigment { int64_t number; } rk_pigment;
#define RK_MAX_COATS 3
#define RK_BRAND "first"
#define RK_DRYING RK_SECONDS(2)
#define RK_MIX(a, b) ((a) + (b))
static inline int rk_thinned(int amount) { return amount; }
RK_API RK_NORETURN void rk_paint(const rk_brush *brush, int coats);
RK_END_DECLS
END

mkdir "$scratch/lib"
ln -s "$BUILD_DIR"/lib/librookery* "$scratch/lib"

# stand_in VARIETY FUNCTION...
stand_in() {
    local library=$scratch/lib/librookery-tls$1.so
    rm "$library"
    {
        nm -D --defined-only "$BUILD_DIR/lib/librookery-tls.so" | grep -o '\brk_[a-z]\w*'
        printf '%s\n' "${@:2}"
    } | sed 's/..*/void &(void) {}/' |
        "$CC" -shared -xc - -o "$library" -Wl,--version-script="$BUILD_DIR/tls.map"
}

stand_ins() {
    local variety
    for variety in "" -bare -checked; do
        stand_in "$variety" "$@"
    done
}

# abi SED_SCRIPT [OPTION] runs the check on headers that the script has edited.
abi() {
    rm -rf "$scratch/include"
    cp -r "$scratch/original" "$scratch/include"
    sed -i -E "$1" "$scratch"/include/rookery.h "$scratch"/include/rookery/*.h
    run python3 -B scripts/abi "$scratch" --include "$scratch/include" --records "$scratch" \
        --only "$area" "${@:2}"
}

# fails SED_SCRIPT MESSAGE...
fails() {
    local message
    abi "$1"
    check_equal "$status" 1
    for message in "${@:2}"; do
        check_contains "$err" "$message"
    done
}

passes() {
    abi "$@"
    check_equal "$status:$err" 0:
}

area=c
stand_ins rk_paint
fails "" "there is no $scratch/version1.txt"
passes "" --record
passes 's/int coats/int layers/; s/(RK_VERSION_(MINOR|PATCH)) .*/\1 99/; s/COATS 3/COATS (1 + 2)/'

fails '/void rk_paint\(/d; /rk_thinned/d; /RK_MIX|RK_MAX_COATS|rk_paint_fn|rk_pigment/d
       s/, RK_BLUE//; s/width, height/width/' "would break programs" \
    "removed: "{"function rk_paint","inline rk_thinned","macro RK_MIX","constant RK_MAX_COATS"} \
    "removed: "{"typedef rk_paint_fn","union rk_pigment","enumerator RK_BLUE"} \
    "removed: field rk_brush.height"
fails 's/int coats/long coats/; s/rk_color color/void/; s/int amount/long amount/; s/MIX\(a/&, c/' \
    "changed: "{"function rk_paint","typedef rk_paint_fn","inline rk_thinned","macro RK_MIX"}
fails 's/COATS 3/COATS 4/; s/"first"/"second"/; s/(RK_DRYING) RK_SECONDS/\1 RK_MILLIS/' \
    "changed: constant "{"RK_MAX_COATS, from \`3\` to \`4\`",RK_BRAND,RK_DRYING}
fails 's/RK_RED,/& RK_PINK,/; s/RK_NORETURN (void rk_paint)/\1/; s/\*top, \*limit/*limit, *top/' \
    "changed: "{"enumerator RK_GREEN","function rk_paint","field rk__free_space.top"}
fails 's/width, height/height, width/; s/low, high/high, low/; s/bool wet/char wet/' \
    "changed: field rk_brush."{width,range.low,wet}
fails 's/\} rk_brush/int extra; &/; s/int64_t number;/& char text[9];/' \
    "changed: "{"struct rk_brush","union rk_pigment"}
fails 's/bool wet;/& bool in_padding;/' "outside the reserved words: field rk_brush.in_padding"
fails 's/bool wet/& : 1/' "rk_brush.wet is a bit-field"
fails 's/union rk_pigment/union/' "rk_pigment needs a tag"

# What is compiled into programs.
fails 's/2 << 16 \| 3/2 << 16 | 3 | 1 << 8/' "baked {1, 2}, in the heap" "by inline.h"
fails 's/X\(short \*, INTO_INT16/X(short *, INTO_INT32/; s/(RK__NS\(count, 1e)6/\15/' \
    "changed: baked "{"the pattern argument short *","RK_MILLIS(1)"}

# A break cannot be recorded, except for a new major version.
cp "$scratch/version1.txt" "$scratch/before"
abi 's/COATS 3/COATS 4/' --record
check_equal "$status" 1
passes 's/COATS 3/COATS 4/; s/(RK_VERSION_MAJOR) 1/\1 2/' --record
cmp "$scratch/version1.txt" "$scratch/before"

# The libraries.
stand_ins
fails "" "no library exports rk_paint"
stand_in "" rk_paint
fails "" "only one of librookery-tls and librookery-tls-bare exports rk_paint"
stand_ins rk_paint rk_leak
fails "" "exports rk_leak, which no public header declares"
stand_ins rk_paint
sed -i 's/^\(symbol rk_paint: \)librookery-tls/\1librookery/' "$scratch/version1.txt"
fails "" "changed: symbol rk_paint"
cp "$scratch/before" "$scratch/version1.txt"

archive=$scratch/lib/librookery-tls.a
rm "$archive"
fails "" "$archive is missing"
"$CC" -c -xc - -o "$scratch/stray.o" <<<'int stray;'
ar rc "$archive" "$scratch/stray.o"
fails "" "could clash with a program's own stray"
ln -sf "$BUILD_DIR/lib/librookery-tls.a" "$archive"

stand_ins rk_paint rk_dry
additions='s/RK_BLUE/&, RK_PINK/; s/int64_t number;/& double real;/
    /\} range;/ { n; s/.*/float flow; uint64_t reserved[1];/ }
    /void rk_paint\(/a RK_API void rk_dry(void);\n#define RK_NEW 1'
fails "$additions" "nothing is broken" "make record-abi" "enumerator RK_PINK" "constant RK_NEW" \
    "field "{rk_brush.flow,rk_pigment.real} {function,symbol}" rk_dry"
passes "$additions" --record
passes "$additions"
fails "" "removed: function rk_dry"

# The other areas are held to the real record.
cp tests/abi/version1.txt "$scratch"

area=c++
fails '/rk__data_pointer\(const uint8_t/,+2d; s/rk__ns\(const T &count/rk__ns(T count/
       s/rk_arg args\[sizeof/int spare; &/; /X\(short \*, INTO_INT16/s/X\([^)]*\)//' \
    "removed: "{"overload rk__data_pointer(const uint8_t **)","template rk__arg_type<short *, void>"} \
    "changed: template "{rk__ns,rk__call}
fails 's/(rk__real_ns\()\(double\)count, unit/\1(long)(double)count, unit/
       s/std::underlying_type_t<T>/uint32_t/' \
    "changed: c++ "{"RK_MILLIS of a double","the pattern argument an enum class of int64_t"}
fails 's/^RK_API RK_NORETURN void rk_paint/extern "C++" &/' "rk_paint has C++ linkage"

# patched FILE SED_SCRIPT replaces a file of the build with a copy whose strings are changed.
patched() {
    mkdir -p "$(dirname "$scratch/$1")"
    rm -f "$scratch/$1"
    LC_ALL=C sed "$2" "$BUILD_DIR/$1" >"$scratch/$1"
    chmod +x "$scratch/$1"
}

area=environment
patched lib/librookery.so.1 's/ROOKERY_GRACE\x00/ROOKERY_GRAZE\x00/; s/on_heap, off/in_heap, off/'
fails "" "removed: environment ROOKERY_GRACE" "changed: environment ROOKERY_QUEUE_MODE"

[[ -x $BUILD_DIR/bin/rookery-nif ]] || skip "rookery-nif is not built"
command -v elixir >/dev/null || skip "Elixir is not installed"

area=commands
patched bin/rookery 's/replay\x00/reploy\x00/g; s/interval\x00/intervol\x00/g'
patched bin/rookery-nif 's/no-epmd\x00/no-epnd\x00/g'
fails "" "removed: "{"command rookery replay","flag rookery top --interval","flag rookery-nif --no-epmd"}

area=package
cp -r elixir "$scratch"
(
    cd "$scratch/elixir"
    sed -i 's/call\/4, //; /^ *| restarted$/d' src/rookery.erl
    sed -i '/^is_sound(node,/d; s/ orelse What =:= restart//' src/rookery_pool.erl
    sed -i '/^parse(\["--with-zlib"/d' src/rookery_build.erl
    sed -i 's/:cflags, :ldflags,/:ldflags,/' lib/rookery/definition.ex
    sed -i 's/:node, :name | /:node | /; s/os_pid(\(server\|GenServer\)/pid(\1/' lib/rookery/node.ex
    sed -i 's/Rookery.Error do/Rookery.Failure do/' lib/rookery/error.ex
    sed -i 's/timeout: :default, //' lib/rookery.ex
)
abi "" --package "$scratch/elixir"
for message in "removed: "{"module Rookery.Error","export rookery.call/4","export Rookery.Node.os_pid/1"} \
    "removed: option rookery.start_link node" "changed: type rookery.failure/0" \
    "changed: option "{"use Rookery",Rookery.{call,Node},rookery_build.erl,"rookery.start_link on_timeout"}; do
    check_contains "$status:$err" "$message"
done
