# Installs the stand-in for NVML, and the files /dev/nvidia[0-3]. See nvml_stand_in.c.

export LD_LIBRARY_PATH=$LAB/nvml
mkdir -p "$LAB/nvml/faults"
cp "${NVML_LIBRARY:-$TESTS/../build/release/tests/harness/libnvidia-ml.so.1}" "$LAB/nvml"

# As root, the cluster has a /dev of its own. No driver has major 60.
if ((EUID == 0)); then
    mkdir "$LAB/dev"
    mount -t tmpfs -o mode=755 tmpfs "$LAB/dev"
    cp -a /dev/{null,zero,urandom,fd,stdin,stdout,stderr} "$LAB/dev"
    for minor in 0 1 2 3; do mknod -m 666 "$LAB/dev/nvidia$minor" c 60 $minor; done
    mount --bind "$LAB/dev" /dev
fi
