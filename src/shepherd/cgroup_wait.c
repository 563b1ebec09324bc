#include "shepherd/cgroup_wait.h"

enum { POLL_SECONDS = 1 }; /* How often a cgroup that cannot be watched is looked at. */

bool watch_cgroup(struct watch *watch, struct cgroup *cgroup)
{
    int changes = cgroup_watch(cgroup, NULL);
    watch_input(watch, changes, changes < 0 ? seconds_from_now(POLL_SECONDS) : NEVER);
    return cgroup_is_empty(cgroup);
}
