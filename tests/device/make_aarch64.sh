#!/bin/sh
# Unpack Debian Bookworm's arm64 Python and packages, which are a Pi's, and write FOLDER/python to emulate them.
# Needs the Debian or Ubuntu packages mmdebstrap and qemu-user-static. This shows correctness, never speed.
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$1"
folder=$(cd "$1" && pwd)
root=$folder/root
packages=$folder/packages
rm -rf "$root" "$packages" "$folder/wheel"

mmdebstrap --quiet --variant=extract --architectures=arm64 --skip=check/qemu \
    --include=python3,python3-numpy,python3-pil,python3-yaml,python3-pytest,python3-pip,python3-av,python3-opencv \
    --include=gstreamer1.0-plugins-base bookworm "$root"

# LiteRT crashes unless /proc/cpuinfo describes an ARM processor. This is a Pi 4's core.
mkdir -p "$root/proc"
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
    printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
done >"$root/proc/cpuinfo"

# With its own name as argv[0], the script is also sys.executable, so child processes are emulated too.
# The packages come without bytecode, and compiling it anew for each process would take most of the time.
libraries=$root/usr/lib/aarch64-linux-gnu
cat >"$folder/python" <<SCRIPT
#!/bin/sh
exec qemu-aarch64-static -U PYTHONDONTWRITEBYTECODE -cpu cortex-a72 -L "$root" -0 "$folder/python" \\
    -E "LD_LIBRARY_PATH=$libraries/blas:$libraries/lapack" -E "PYTHONHOME=$root/usr" \\
    -E "GST_PLUGIN_SYSTEM_PATH=$libraries/gstreamer-1.0" -E "GST_REGISTRY=$root/registry" -E GST_REGISTRY_FORK=no \\
    -E "PYTHONPATH=$checkout:$checkout/edge:$packages/local/lib/python3.11/dist-packages" "$root/usr/bin/python3.11" "\$@"
SCRIPT
chmod +x "$folder/python"

# Bookworm's own pip chooses the dependencies, over Bookworm's own packages. The tests use the checkout's code.
"${PYTHON:-python3}" -m pip wheel --quiet --no-deps --wheel-dir "$folder/wheel" "$checkout"
"$folder/python" -m pip install --no-compile --no-warn-script-location --prefix "$packages" \
    "$(echo "$folder"/wheel/*.whl)[litert,mqtt]"
touch "$folder/installed"
