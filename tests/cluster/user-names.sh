# A user is a name: rights and past jobs follow it when its uid changes.

config() {
    cat <<'END'
ClusterName=test
AccountingStorageEnforce=associations
SlurmUser=warden
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
END
}

# people NAME:UID...: these are now the only users beyond those that the cluster began with.
people() {
    needs_root
    local person file
    for file in passwd group; do
        [[ -e $LAB/$file ]] || cp /etc/$file "$LAB/$file"
        cat "$LAB/$file" >"$LAB/etc/$file"
    done
    for person; do
        echo "${person%:*}:*:${person#*:}:${person#*:}::/:/bin/sh" >>"$LAB/etc/passwd"
        echo "${person%:*}:x:${person#*:}:" >>"$LAB/etc/group"
    done
}

administers() { as "$1" scontrol update node=n1 comment=x; }
hold() { as "$1" sbatch --parsable -H -o /dev/null --wrap true; }
restart() { crash controller && revive && eventually scontrol ping; }

test_rights_follow_the_name() {
    people eve:5001 fay:5002 warden:5003
    manage add account lab
    manage add user eve Account=lab AdminLevel=Admin
    manage add user fay,bob Account=lab
    manage add coordinator Account=lab Names=fay
    administers eve
    administers warden
    local waiting others turn
    waiting=$(hold fay)
    others=$(hold bob)

    people dan:5001 gil:5002 hal:5003 eve:6001 fay:6002 warden:6003
    for turn in : restart; do
        $turn
        refused 1 'only root' administers dan
        refused 1 'only root' administers hal
        refused 1 'Invalid account' hold gil
        refused 1 . as gil scontrol hold "$others"
        administers eve
        administers warden
        as fay scontrol update job "$others" comment=x
        scancel "$(hold fay)"
    done
    expect 'fay lab' squeue -h -j "$waiting" -o '%u %a'
    scancel "$waiting" "$others"
}

test_a_name_in_capitals_is_not_its_namesake() {
    people ivy:5011 Ivy:5012 Jo:5013
    manage add user ivy,jo Account=root AdminLevel=Admin
    refused 1 'only root' administers Ivy
    administers ivy
    administers Jo
}

test_past_jobs_keep_their_users_name() {
    people kim:5021
    manage add account past
    manage add user kim,lee Account=past
    local first second window=(-nP -t seconds start=now-1hours end=now+1hours format=login)
    first=$(as kim sbatch --parsable -o /dev/null --wrap 'sleep 1')
    await_end "$first"
    manage delete user kim

    people lee:5021
    expect "$first|kim" sacct -nXP -u kim -o jobid,user
    expect kim sreport cluster AccountUtilizationByUser users=kim "${window[@]}"
    expect kim sreport user top accounts=past "${window[@]}"
    expect '' sacct -nXP -u lee
    expect '' as lee sacct -nXP
    expect '' as lee sacct -nXP -j "$first" -o submitline
    refused 1 . as lee sacct -B -j "$first"
    refused 1 'no user "kin"' sacct -u kin

    people lee:5021 kim:5022
    manage add user kim Account=past
    second=$(as kim sbatch --parsable -o /dev/null --wrap true)
    expect "$(lines "$first" "$second")" as kim sacct -nXP -o jobid
    config_add PrivateData=jobs && scontrol reconfigure
    expect '' as lee sacct -nXP -a
    expect '' as lee sacct -nXP -u kim
    expect "$(lines "$first" "$second")" as kim sacct -nXP -a -o jobid
}

# controller_passwd FILE: the controller alone now has that file for its /etc/passwd.
controller_passwd() { nsenter -m -t "$(daemon_pid controller)" mount --bind "$PWD/$1" /etc/passwd; }

test_nobody_has_a_rank_while_lookups_fail() {
    people max:5031
    manage add user max Account=root AdminLevel=Admin
    local job
    job=$(hold max)
    crash controller
    # shellcheck disable=SC2154
    crashed_command=(unshare -m "${crashed_command[@]}")
    revive
    eventually administers max

    touch empty && controller_passwd empty
    refused 1 'cannot look up uid 5031' administers max
    refused 1 'Invalid account' hold max
    mkfifo hung && controller_passwd hung
    expect "$job max" as max squeue -h -j "$job" -o '%i %u'
    refused 1 'cannot look up uid 5031' administers max
    as max scancel "$job"
    restart
    administers max
}
