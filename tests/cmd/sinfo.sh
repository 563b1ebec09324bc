# sinfo's views, formats, filters and sorting.

# Leaves n1 allocated and n3 mixed.
load_nodes() {
    await_start "$(submit -w n1 -c8 --wrap 'exec sleep 300')" \
        "$(submit -w n3 -c2 --mem=1000 --wrap 'exec sleep 300')"
}

test_views() {
    load_nodes
    expect "\
PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST
main*        up 1-00:00:00      1    mix n3
main*        up 1-00:00:00      1  alloc n1
main*        up 1-00:00:00      2   idle n[2,4]
short        up      30:00      1    mix n3
short        up      30:00      1   idle n4" sinfo
    expect "\
PARTITION AVAIL  TIMELIMIT   NODES(A/I/O/T) NODELIST
main*        up 1-00:00:00          2/2/0/4 n[1-4]
short        up      30:00          1/1/0/2 n[3-4]" sinfo -s
    expect $'NODELIST   NODES PARTITION STATE \nn3             1     main* mix   \nn3             1     short mix   ' \
        sinfo -N -n n3
    expect 'n1             1     main*   allocated 8       2:4:1   4000        0      1 fast,ssd none                ' \
        sinfo -hNl -n n1
    expect_match $'[0-9]{4}\nPARTITION .* JOB_SIZE ROOT OVERSUBS .*\nshort .* 1-infinite   no       NO ' \
        sinfo -l -p short
}

test_nodes_share_a_line_when_they_look_alike() {
    expect 'n[1-4] 4 0/32/0/32' sinfo -h -o '%N %D %C'
    expect $'main 4000+ 2:4:1\nshort 8000 2:4:1' sinfo -h -o '%R %m %z'
    expect $'n[1-2] 4000\nn[3-4] 8000' sinfo -h -e -o '%N %m'
    expect $'fast,ssd n[1-2]\nbig n[3-4]' sinfo -h -o '%f %N'
}

test_formats() {
    load_nodes
    expect $'PARTITION|DEFAULTTIME|NODES(A/I)\nmain|n/a|2/2\nshort|10:00|1/1' sinfo -o '%R|%L|%A'
    expect '[short   ][   short][sh]' sinfo -h -p short -o '[%8R][%.8R][%2R]'
    expect 'n3    1000|   2/6/0/8mixed' sinfo -hN -p short -n n3 -O nodelist:6,AllocMem:'|',CPUsState:.10,StateLong:0
    expect_match '^AVAIL\|ACTIVE_FEATURES\|CPUS\|.*\|THREADS' sinfo -o %all
    refused 1 'Invalid field.*%y' sinfo -o %y
    refused 1 'Invalid field.*colour' sinfo -O colour
}

test_filters() {
    load_nodes
    expect 'n[2,4]' sinfo -h -o %N -t IDLE
    expect 'n[1,3]' sinfo -h -o %N -t alloc
    expect 'n[2-4]' sinfo -h -o %N -t idle,mix
    expect n1 sinfo -h -o %N -t 'alloc&~mixed'
    expect '' sinfo -h -o %N -t maint
    expect n2 sinfo -h -o %N -n n2,n9
    expect $'main 1 alloc\nshort 0 n/a' sinfo -h -o '%R %D %t' -n n1
    expect '' sinfo -h -p nowhere
    refused 1 '"asleep" is not a node state' sinfo -t asleep
}

test_sorting() {
    load_nodes
    expect $'short\nmain' sinfo -h -o %R -S -P
    expect $'idle\nalloc\nmix' sinfo -h -o %t -S t
    expect $'n3\nn4\nn1\nn2' sinfo -hN -p main -o %N -S -m,N
}

test_variables_yield_to_options() {
    export SINFO_FORMAT=%R SINFO_SORT=-P
    expect $'short\nmain' sinfo -h
    expect short env SINFO_PARTITION=short sinfo -h
    expect 'main*' env SINFO_PARTITION=short sinfo -h -p main -o %P
}

test_hidden_partitions() {
    needs_root
    scontrol update PartitionName=short Hidden=YES
    expect main as ada sinfo -h -o %R
    expect $'main\nshort' as ada sinfo -ah -o %R
    expect short as ada sinfo -h -p short -o %R
    expect $'main\nshort' sinfo -h -o %R
    scontrol update PartitionName=short Hidden=NO
}

test_silent_nodes() {
    crash n2
    eventually expect 'n2 idle*' sinfo -dh -o '%N %t'
    expect 'n[1,3-4]' sinfo -rh -o %N
    revive
    eventually expect '' sinfo -dh -o %N
}

test_unsupported_options_are_refused_by_name() {
    refused 1 --yaml sinfo --yaml
}
