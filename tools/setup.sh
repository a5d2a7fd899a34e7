# Shared by tools/run, tools/test and .ci/run, which set $root first. It prints only to standard error.
# shellcheck shell=bash

build=${root:?}/build

# Installs those of the named packages that are missing. Other systems are left to CMake's own messages.
install_packages() {
    command -v apt-get >/dev/null || return 0
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing missing packages: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq || echo "Going on with the package lists that there are."
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
} >&2 </dev/null

# The arguments are further packages. GCC and CMake are left out, as the system's may be too old.
install_build_packages() {
    install_packages libc6-dev ninja-build pkg-config llvm-22-dev libcjson-dev zlib1g-dev libzstd-dev "$@"
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) || { echo "$output" >&2 && return 1; }
}

# The arguments go to CMake.
configure() {
    local generator=()
    [[ ! -e $build/CMakeCache.txt ]] && command -v ninja >/dev/null && generator=(-G Ninja)
    quietly cmake -S "$root" -B "$build" "${generator[@]}" "$@"
}

# Makes build/venv hold what the requirements files name, unless it does already.
install_requirements() {
    local file stamp
    [[ -x $build/venv/bin/pip ]] || python3 -m venv "$build/venv"
    for file in "$@"; do
        stamp=$build/venv/${file//\//-}
        cmp -s "$root/$file" "$stamp" && continue
        echo "Installing $file into build/venv"
        "$build/venv/bin/pip" install -q --disable-pip-version-check -r "$root/$file"
        cp "$root/$file" "$stamp"
    done
} >&2

# Builds with Clang in build-address (ASan, UBSan and libFuzzer) or build-thread (TSan), and makes that $build.
build_sanitized() {
    local -A sanitizers=([address]=address,undefined,fuzzer-no-link [thread]=thread)
    [[ ${sanitizers[$1]:-} ]] || { echo "The sanitizers are address and thread." >&2 && return 1; }
    install_build_packages clang-22 libclang-rt-22-dev libcmocka-dev python3-venv
    install_requirements tests/requirements.txt
    python=$build/venv/bin/python build=$root/build-$1
    CC=clang-22 CXX=clang++-22 configure -DTJ_SANITIZE="${sanitizers[$1]}" -DTJ_PYTHON="$python" \
        -DTJ_STATIC_LLVM=OFF -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1
    quietly cmake --build "$build" --parallel "$(nproc)"
}
