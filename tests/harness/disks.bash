# Disks that freeze or are on the network: see disk_stand_in.c.

# with_stand_in [VARIABLE=VALUE...] COMMAND...
with_stand_in() {
    env LD_PRELOAD="${DISK_STAND_IN:-$TESTS/../build/release/tests/harness/libdisk-stand-in.so}" \
        ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0" "$@"
}

# controller_restart_with VARIABLE=VALUE...: the new one logs to ./controller.log.
controller_restart_with() {
    crash controller
    # shellcheck disable=SC2154 # crash sets it.
    with_stand_in "$@" setsid --fork "${crashed_command[@]}" </dev/null >>controller.log 2>&1
    eventually srun -N2 true
    await_release
}
