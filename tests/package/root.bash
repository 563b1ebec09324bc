# A clean Debian root, for a script that sources this first: the script goes on as root in its own
# mounts, host name and process table, with $root a directory that vanishes when it ends.
# shellcheck disable=SC2016
set -uo pipefail
PATH+=:/usr/sbin

here=$(dirname "$(realpath "$0")")
((EUID == 0)) || [[ ${CI:-} ]] || { echo '1..0 # SKIP needs root'; exit; }
if [[ ! ${LAB:-} ]]; then
    LAB=$(mktemp -d /tmp/drover-test.XXXXXX)
    trap 'rmdir "$LAB"' EXIT
    LAB=$LAB unshare --mount --uts --pid --fork --kill-child --mount-proc "$0" "$@"
    exit
fi
# shellcheck source=tests/harness/helpers.bash
. "$here/../harness/helpers.bash"
# shellcheck source=tests/harness/steps.bash
. "$here/../harness/steps.bash"

# In memory, dpkg's syncs cost nothing.
mount -t tmpfs -o mode=755 lab "$LAB" || exit
root=$LAB/root

# root_make PACKAGE,...: the smallest system with those, from this machine's apt mirror.
root_make() {
    local suite mirror
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $suite" | awk 'NR == 1')
    debootstrap --variant=minbase --include="$1" "$suite" "$root" "${mirror%/}"
    hostname head
    { echo '127.0.0.1 localhost head'; cat /etc/hosts; } >"$root/etc/hosts"
    # A server that a package started would listen on this machine's network.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
}
