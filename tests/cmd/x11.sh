# srun --x11, to a real X server that demands its cookie.
# shellcheck disable=SC2016

config() {
    lines ClusterName=test PrologFlags=X11 'NodeName=n[1-2] CPUs=2 RealMemory=1000' \
        'PartitionName=main Nodes=ALL Default=YES'
}

# Starts a server until the test ends. Tasks run with $blind, so that they cannot find the cookie.
desktop() {
    local number cookie
    cookie=$(mcookie)
    export XAUTHORITY=$PWD/authority
    : >"$XAUTHORITY"
    xauth add :0 . "$cookie"
    gate ready
    Xvfb -displayfd 3 -auth "$XAUTHORITY" -noreset -screen 0 1024x768x24 3>ready &>server.log &
    # shellcheck disable=SC2064
    trap "kill $!" EXIT
    read -r number <ready
    export DISPLAY=:$number
    xauth add "$DISPLAY" . "$cookie"
    # A client that is hung up on may still be writing.
    blind=(env --ignore-signal=PIPE XAUTHORITY=/dev/null)
}

test_tasks_reach_the_display_through_srun() {
    desktop
    refused 1 'unable to open display' srun "${blind[@]}" xprop -root
    srun --x11 -N2 "${blind[@]}" sh -c 'xprop -root -f "FROM_$SLURMD_NODENAME" 8s -set "FROM_$SLURMD_NODENAME" hello; xprop -root >/dev/null'
    expect 'FROM_n1(STRING) = "hello"'$'\n''FROM_n2(STRING) = "hello"' xprop -root FROM_n1 FROM_n2
    expect n2 srun --x11=last -N2 "${blind[@]}" sh -c '! xprop -root >/dev/null 2>&1 || echo "$SLURMD_NODENAME"'
    expect_match 'hello' salloc -Q --x11 srun "${blind[@]}" xprop -root FROM_n1
    expect_match 'hello' srun --x11 "${blind[@]}" srun --overlap xprop -root FROM_n1
}

test_large_messages_pass_whole() {
    desktop
    head -c 90000 /dev/urandom | base64 -w0 >text
    xwd -root -silent >direct
    srun --x11 "${blind[@]}" xwd -root -silent -out forwarded
    cmp direct forwarded
    srun --x11 "${blind[@]}" sh -c 'xprop -root -f BIG 8s -set BIG "$(cat text)"; xprop -root BIG >back'
    expect "BIG(STRING) = \"$(<text)\"" cat back
}

test_the_display_is_only_the_owners() {
    needs_root
    desktop
    refused 1 'unable to open display' srun --x11 "${blind[@]}" setpriv --reuid bob xprop -root
}

test_failures_name_their_cause() {
    DISPLAY='' refused 255 'No DISPLAY variable set' srun --x11 true
    DISPLAY=desk refused 1 'not \[HOST\]:NUMBER' srun --x11 true
    DISPLAY=:0 refused 255 'is not all, first' srun --x11=some true
    desktop
    trap config_restore EXIT
    kill $!
    wait $! || :
    refused 1 "cannot reach display $DISPLAY" srun --x11 xprop -root
    config | grep -v X11 >"$LAB/slurm.conf"
    scontrol reconfigure
    eventually refused 1 'no PrologFlags=X11' srun --x11 true
}
