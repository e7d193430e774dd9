# Shared by the scripts here: builds programs against an installation, outside the checkout.
set -euo pipefail
project=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/user"
cp -r docs/examples "$scratch/user/"
cp tests/install/{CMakeLists.txt,everything.c} "$scratch/user/"
cp tests/install/everything.c "$scratch/user/everything.cpp"

# check_programs FOLDER: the main job agrees with wc, and every library is in force.
check_programs() {
    local expected
    expected="$(cat "$project"/include/ramie/*.h | LC_ALL=C wc | xargs) total"
    [ "$("$1/count" "$project"/include/ramie/*.h | tail -n 1 | xargs)" = "$expected" ]
    [ "$("$1/count-static" "$project"/include/ramie/*.h | tail -n 1 | xargs)" = "$expected" ]
    "$1/everything"
    "$1/everything++"
}

# with_pkg_config CC CXX LIBDIR
with_pkg_config() (
    export PKG_CONFIG_PATH=$3/pkgconfig LD_LIBRARY_PATH=$3
    cd "$scratch/user"
    # pkg-config quotes its output for a shell.
    eval "$1 -std=gnu23 -D_GNU_SOURCE examples/count*.c -o count $(pkg-config --cflags --libs ramie)"
    eval "$1 -std=gnu23 -D_GNU_SOURCE examples/count*.c -o count-static $(pkg-config --static --cflags --libs ramie | sed 's/-lramie\b/-l:libramie.a/')"
    all=$(pkg-config --cflags --libs ramie-jemalloc ramie-auto ramie-remote)
    eval "$1 -std=c23 everything.c -o everything $all"
    eval "$2 -std=c++23 everything.cpp -o everything++ $all"
    check_programs .
)

# with_cmake CC CXX PREFIX
with_cmake() {
    rm -rf "$scratch/cmake"
    CC=$1 CXX=$2 cmake -GNinja -S "$scratch/user" -B "$scratch/cmake" -DCMAKE_PREFIX_PATH="$3" >/dev/null
    ninja --quiet -C "$scratch/cmake"
    check_programs "$scratch/cmake"
}
