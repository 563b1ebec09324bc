# What the tests of streams share.

head -c 16777259 /dev/urandom >"$LAB/noise"

# noise MIB: the same bytes each time. Their period is odd, so a lost or repeated packet shows.
noise() {
    { while cat "$LAB/noise"; do :; done || true; } 2>/dev/null | head -c "$1M"
}

# interrupted [MIB]: copies its input, and after 1 or so many MiB waits at the gates `midway` and `onward`.
interrupted() {
    dd bs=1M count="${1:-1}" iflag=fullblock status=none
    echo >midway
    read -r _ <onward
    cat
}
