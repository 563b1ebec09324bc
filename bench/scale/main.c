#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/daemon.h"
#include "scale.h"

enum { PATIENCE_SECONDS = 120, USAGE_STATUS = 2 };

static const struct part {
    const char *name;
    void (*measure)(void);
} parts[] = {
    { "nodes", nodes_measure },       { "queue", queue_measure }, { "history", history_measure },
    { "listings", listings_measure }, { "soak", soak_measure },
};

static struct {
    char *only;
    double scale;
    char *bin;
    char *dir;
} chosen = { .scale = 1, .bin = "build/bin", .dir = "/var/tmp" };

static const GOptionEntry options[] = {
    { "only", 0, 0, G_OPTION_ARG_FILENAME, &chosen.only,
      "Some of nodes, queue, history, listings and soak", "PART,..." },
    { "scale", 0, 0, G_OPTION_ARG_DOUBLE, &chosen.scale,
      "Multiply the sizes, but not the targets, by this (1)", "FACTOR" },
    { "bin", 0, 0, G_OPTION_ARG_FILENAME, &chosen.bin, "Where Drover is (build/bin)", "DIR" },
    { "dir", 0, 0, G_OPTION_ARG_FILENAME, &chosen.dir, "Keep the stores under this (/var/tmp)",
      "DIR" },
    { NULL },
};

struct event_base *loop;
const char *scratch_dir;

unsigned scaled(unsigned full_size)
{
    return (unsigned)(full_size * chosen.scale + 0.5);
}

char *program_path(const char *name)
{
    return g_build_filename(chosen.bin, name, NULL);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "scale: %s\n", g_strdup_vprintf(format, arguments));
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void error_check(const GError *error)
{
    if (error)
        fail("%s", error->message);
}

void loop_run(double seconds)
{
    int64_t us = (int64_t)(seconds * G_USEC_PER_SEC);
    event_base_loopexit(loop, &(struct timeval){ us / G_USEC_PER_SEC, us % G_USEC_PER_SEC });
    event_base_dispatch(loop);
}

void loop_until(const unsigned *count, unsigned goal, const char *what)
{
    double deadline = seconds_now() + PATIENCE_SECONDS;
    while (*count < goal) {
        if (seconds_now() > deadline)
            fail("%u of %u %s after %d s", *count, goal, what, PATIENCE_SECONDS);
        event_base_loop(loop, EVLOOP_ONCE);
    }
}

static void nothing_do(evutil_socket_t unused, short what, void *context)
{
}

static bool parts_choose(GPtrArray *wanted)
{
    g_auto(GStrv) names = chosen.only ? g_strsplit(chosen.only, ",", -1) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (!names || g_strv_contains((const char *const *)names, parts[i].name))
            g_ptr_array_add(wanted, (void *)&parts[i]);
    return !names || (*names && g_strv_length(names) == wanted->len);
}

static int parts_run(const GPtrArray *wanted)
{
    daemon_setup();
    loop = event_base_new();
    /* So that a deadline is noticed when all else is silent. */
    event_add(event_new(loop, -1, EV_PERSIST, nothing_do, NULL), &(struct timeval){ .tv_sec = 1 });
    for (guint i = 0; i < wanted->len; i++)
        ((const struct part *)wanted->pdata[i])->measure();
    printf("Targets missed: %u%s\n", figures_missed(),
           chosen.scale < 1 ? ", at less than full size" : "");
    return figures_missed() ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The work is a child's, so that this process is left to clean up after any end of it. */
static int parts_supervise(const GPtrArray *wanted)
{
    char *dir = g_build_filename(chosen.dir, "drover-scale-XXXXXX", NULL);
    scratch_dir = g_mkdtemp(dir);
    if (!scratch_dir)
        fail("cannot make a folder in %s: %s", chosen.dir, g_strerror(errno));
    sigset_t endings;
    sigemptyset(&endings);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = fork();
    if (child == 0)
        exit(parts_run(wanted));

    const int numbers[] = { SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGTERM };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&endings, numbers[i]);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    int status = -1;
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0)
        if (sigwaitinfo(&endings, NULL) != SIGCHLD)
            kill(child, SIGKILL);
    while (wait(NULL) > 0) /* Its controllers die with it. */
        continue;
    tree_remove(scratch_dir);
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    const char *misuse =
        !daemon_options_parse("Measures Drover at scale, and fails if it misses a target.", options,
                              argc, argv, &error)
            ? error->message
        : !parts_choose(wanted) ? "--only takes nodes, queue, history, listings and soak"
        : !(chosen.scale >= 0.01 && chosen.scale <= 10) ? "--scale must be from 0.01 to 10"
                                                        : NULL;
    if (misuse) {
        fprintf(stderr, "scale: %s\n", misuse);
        return USAGE_STATUS;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    return parts_supervise(wanted);
}
