# For tests that stage a node's faults.

skip() {
    echo "$*"
    exit "$SKIPPED"
}

# why JOB|NODE: the explanation, on one line.
why() { drover why "$1" | tr -s ' \n' ' '; }

has_sanitizers() { grep -q __asan_init "$(command -v drover)"; }

# v1_cgroup_of CONTROLLER PID: the directory of that process's cgroup. Fails without the hierarchy.
v1_cgroup_of() {
    local path
    path=$(sed -n "s/^[0-9]*:$1://p" "/proc/$2/cgroup")
    [[ $path && -w /sys/fs/cgroup/$1$path ]] && echo "/sys/fs/cgroup/$1${path%/}"
}

# jobs_cgroup CONTROLLER NODE: the directory above all of that node's jobs, if it has the controller.
jobs_cgroup() {
    local folder files
    while read -r folder; do
        files=("$folder/$1".{cpus,stat})
        [[ -e ${files[0]} || -e ${files[1]} ]] && echo "$folder" && return
    done < <(grep -aoE '/sys/fs/cgroup[[:print:]]*/drover-[0-9a-f]{16}' "$CLUSTER/nodes/$2/spool/cgroups")
    return 1
}

# An agent that starts between these two believes that its host has been rebooted.
boot_id_renew() {
    cat /proc/sys/kernel/random/uuid >boot_id
    mount --bind boot_id /proc/sys/kernel/random/boot_id
}
boot_id_restore() { umount /proc/sys/kernel/random/boot_id; }
