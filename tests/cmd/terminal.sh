# srun and salloc on a real terminal, which `script` provides.
# shellcheck disable=SC2016 # The shells on the terminal expand their own variables.

# terminal COMMAND: runs it on a terminal of 31 by 97. `press` types, and `shows` reads the screen.
terminal() {
    rm -f keyboard device && gate keyboard && : >./screen
    exec 3<>keyboard
    SHELL=/bin/bash PS1='$ ' timeout "$PATIENCE" script -qefc "stty rows 31 cols 97; tty >device; $1" /dev/null <&3 >./screen &
    terminal=$!
}
press() { printf %b "$1" >&3; }
shows() { eventually grep -qE -- "$1" screen || fail "no $1 on the screen: $(<screen)"; }
is_raw() { stty -F "$(<device)" -a | grep -q -- -icanon; }
# restores COMMAND: the same, and `restored` then checks that the modes are as they were.
restores() { terminal "stty -g >before; $1; echo status \$?; stty -g >after"; }
restored() { wait "$terminal" && cmp before after; }

test_pty_is_like_a_local_shell() {
    restores 'srun --pty -w n2 bash --norc'
    eventually is_raw
    press 'echo $SLURMD_NODENAME $(stty size)\r'
    shows 'n2 31 97'
    stty -F "$(<device)" rows 40 cols 120
    press 'until [[ $(stty size) == "40 120" ]]; do :; done; echo re$()sized\r'
    shows resized
    press 'sh -c "echo sl\\$()eeping; exec sleep 300"\r'
    shows sleeping
    press '\003'
    press 'echo interrupted $?\r'
    shows 'interrupted 130'
    press 'exit 4\r'
    restored
    shows 'status 4'
}

test_terminal_is_restored_after_any_signal() {
    for signal in TERM HUP XCPU; do
        restores "bash -c 'ulimit -c 0; echo \$\$ >pid; exec srun --pty sleep 300'"
        eventually test -s pid
        eventually is_raw
        kill -$signal "$(<pid)"
        restored
        rm pid
    done
}

test_pty_without_a_terminal_runs_without_one() {
    refused 0 'not a terminal.*plain' srun --pty echo plain </dev/null
}

test_ctrl_c_lists_the_tasks_and_twice_ends_them() {
    terminal 'exec srun sh -c "echo up; exec sleep 300"'
    shows up
    press '\003'
    shows 'task 0: running'
    eventually eval "grep 'forcing job termination' screen || ! press '\003'"
    wait "$terminal" && fail 'srun succeeded'
    shows 'sending Ctrl-C'
}

test_background_srun_is_not_stopped_and_reads_again_after_fg() {
    terminal 'bash --norc'
    press 'srun sh -c "echo u\\$()p; read -r line; echo got \\$line" &\r'
    shows up
    press 'jobs\r'
    shows Running
    press 'echo fore$()ground; fg; exit\r'
    shows foreground
    press 'typed\r'
    shows 'got typed'
    wait "$terminal"
}

test_salloc_gives_its_shell_the_terminal_and_takes_it_back() {
    restores 'salloc bash --norc; read -r line; echo "then $line"'
    press 'sh -c "echo sl\\$()eeping; exec sleep 300"\r'
    shows sleeping
    press '\032'
    shows Stopped
    press 'kill -KILL %1 $$\r'
    shows Relinquishing
    press 'back\r'
    restored
    shows 'then back'
}

test_interactive_step_puts_the_shell_on_the_first_node() {
    lines LaunchParameters=use_interactive_step \
        'InteractiveStepOptions="--interactive --preserve-env --pty $SHELL --norc"' >>"$LAB/slurm.conf"
    scontrol reconfigure
    terminal 'salloc -w n[2-3] -n4'
    eventually is_raw
    press 'echo on $SLURMD_NODENAME with $(srun -i none echo | wc -l) tasks; exit\r'
    shows 'on n2 with 4 tasks'
    wait "$terminal"
    config >"$LAB/slurm.conf"
    scontrol reconfigure
}
