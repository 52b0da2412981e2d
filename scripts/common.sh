#!/bin/bash
# Installing and building, for scripts/quickstart, scripts/test and .ci/run. They source it from the checkout's top.

build_packages=(
  g++ cmake ninja-build git pkg-config ca-certificates
  libopenmpi-dev openmpi-bin libhdf5-dev libopenblas-openmp-dev libhwy-dev libbenchmark-dev
  libyaml-cpp-dev libcli11-dev libfmt-dev nlohmann-json3-dev zlib1g-dev libcurl4-openssl-dev libssl-dev
  gnuplot-nox fonts-dejavu-core
)
test_packages=(libgtest-dev hdf5-tools python3 iproute2 hostname dataset-fashion-mnist)
slurm_packages=(slurm-wlm slurm-wlm-basic-plugins munge)

note() { echo "${0##*/}: $*" >&2; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
  # Any gnuplot will do, and Debian's exclude one another.
  [[ $1 == gnuplot-nox ]] && command -v gnuplot >/dev/null && return
  [[ $(dpkg-query --show --showformat=' ${db:Status-Status}' "$1" 2>/dev/null) == *" installed"* ]]
}

# Debian starts a daemon when it installs it, and again at each boot. The testbed runs Slurm and MUNGE by itself.
apt_install_without_daemons() (
  local policy=/usr/sbin/policy-rc.d daemon new_daemons=()
  for daemon in munge slurmctld slurmd; do is_installed "$daemon" || new_daemons+=("$daemon"); done
  if [[ ! -e $policy && ! -L $policy ]]; then
    trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy" || exit
  fi
  as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get install -y -q --no-install-recommends --no-remove -o DPkg::Lock::Timeout=120 "$@" </dev/null || exit
  [[ -d /run/systemd/system ]] || exit 0
  for daemon in "${new_daemons[@]}"; do
    if is_installed "$daemon"; then as_root systemctl disable --quiet "$daemon"; fi
  done
)

# Calls apt only if one of these packages is missing.
install_missing() {
  local package missing=()
  if ! command -v apt-get >/dev/null; then
    note "this is not Debian or Ubuntu, so nothing is installed. Needed, by Debian's names: $*"
    return 0
  fi
  for package; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    note "without root or sudo, these cannot be installed: ${missing[*]}"
    return 2
  fi
  note "installing ${missing[*]}"
  # One unreachable source of packages need not stop the others.
  as_root apt-get update -q </dev/null || note "apt-get update failed; trying with the lists at hand"
  apt_install_without_daemons "${missing[@]}"
}

install_for_build() { install_missing "${build_packages[@]}" "$@"; }

install_for_tests() {
  # Debian's Slurm is never put beside one that a site has installed in its own way.
  if ! is_installed slurm-client && PATH=$PATH:/usr/sbin command -v slurmctld >/dev/null; then slurm_packages=(); fi
  install_for_build "${test_packages[@]}" "${slurm_packages[@]}" "$@"
}

# configure [CMAKE_OPTION...]: an existing build/ keeps its generator and its other settings.
configure() {
  local generator=()
  [[ -f build/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S . -B build "${generator[@]}" "$@"
}

# A login node has many cores and many users.
parallel_jobs() {
  local cores
  cores=$(nproc)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < 16 ? cores : 16))}"
}

# build [CMAKE_BUILD_OPTION...]
build() { cmake --build build --parallel "$(parallel_jobs)" "$@"; }
