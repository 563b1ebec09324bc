/*
 * drover-anchor: keeps drover-jobs.service alive while that has no other process, since systemd
 * removes an empty cgroup. It detaches, so that the unit has no main process whose death would
 * stop it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words)
{
    if (count > 1) {
        fputs("drover-anchor takes no argument, and only drover-jobs.service starts it.\n", stderr);
        return 2;
    }
    if (daemon(0, 0) < 0) {
        perror("drover-anchor: cannot detach");
        return EXIT_FAILURE;
    }
    for (;;)
        pause();
}
