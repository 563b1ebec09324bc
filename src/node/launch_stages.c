#include "node/launch_stages.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "model/rlimits.h"
#include "process/kernel.h"

#define STREAM_COUNT 3
#define REPORT_FD STREAM_COUNT
#define EXTRA_FD (REPORT_FD + 1) /* Until those above it have been closed. */

static void subject_set(struct launch_child *child, const char *text, size_t length)
{
    length = MIN(length, sizeof(child->report.subject) - 1);
    memcpy(child->report.subject, text, length);
    child->report.subject[length] = '\0';
}

static bool cgroup_join(struct launch_child *child)
{
    const char *refused = cgroup_enter(child->plan->cgroup, child->forked_inside);
    if (refused)
        subject_set(child, refused, strlen(refused));
    return !refused;
}

/* Early, so that a process stuck on a path holds none of its shepherd's sockets or locks. */
static bool descriptors_arrange(struct launch_child *child)
{
    /* Each is first moved out of the way, since it may sit where another belongs. */
    int report = fcntl(child->report_fd, F_DUPFD_CLOEXEC, REPORT_FD + 1);
    if (report < 0)
        return false;
    child->report_fd = report;
    int given[STREAM_COUNT];
    for (int i = 0; i < STREAM_COUNT; i++) {
        const struct launch_stream *stream = &child->plan->streams[i];
        given[i] = stream->path ? -1 : fcntl(stream->fd, F_DUPFD, REPORT_FD + 1);
        if (!stream->path && given[i] < 0)
            return false;
    }
    int extra = child->plan->extra_fd ? fcntl(child->plan->extra_fd, F_DUPFD, EXTRA_FD + 1) : 0;
    if (extra < 0)
        return false;
    /* Until its path is open, a stream must not be a way to the daemon's log by /dev/stderr. */
    int null = open("/dev/null", O_RDWR);
    for (int i = 0; i < STREAM_COUNT; i++)
        if (given[i] < 0 && dup2(null, i) < 0)
            return false;
    for (int i = 0; i < STREAM_COUNT; i++)
        if (given[i] >= 0 && dup2(given[i], i) < 0)
            return false;
    if (dup3(report, REPORT_FD, O_CLOEXEC) < 0)
        return false;
    child->report_fd = REPORT_FD;
    if (!extra)
        return kernel_close_from(REPORT_FD + 1, child->try_close_range);
    return dup3(extra, EXTRA_FD, O_CLOEXEC) >= 0 &&
           kernel_close_from(EXTRA_FD + 1, child->try_close_range) &&
           dup2(EXTRA_FD, LAUNCH_EXTRA_FD) >= 0;
}

static bool session_start(struct launch_child *child)
{
    return setsid() >= 0 && (!child->plan->owns_terminal || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0);
}

static bool signals_reset(struct launch_child *child)
{
    for (int number = 1; number < NSIG; number++)
        kernel_signal_reset(number);
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

static int affinity_set(const struct bitmap *cpus)
{
    return sched_setaffinity(0, cpus->size / CHAR_BIT, (const cpu_set_t *)cpus->words);
}

static bool affinity_apply(struct launch_child *child)
{
    const struct launch_plan *plan = child->plan;
    if (plan->affinity)
        return affinity_set(plan->affinity) == 0;
    /* If all of the job's CPUs have been taken away, it runs on those that are left. */
    const struct bitmap *cpus = cgroup_affinity(plan->cgroup);
    return !cpus || affinity_set(cpus) == 0 || errno == EINVAL;
}

static bool memory_bind(struct launch_child *child)
{
    const struct bitmap *nodes = child->plan->memory_nodes;
    int mode = child->plan->memory_is_preferred ? MPOL_PREFERRED : MPOL_BIND;
    /* A kernel without NUMA has one node, which all memory is bound to already. */
    return !nodes || syscall(SYS_set_mempolicy, mode, nodes->words, nodes->size + 1) == 0 ||
           errno == ENOSYS;
}

/* A daemon may be shielded from the OOM killer, and its jobs must not be. */
static bool oom_score_reset(struct launch_child *child)
{
    static const char path[] = "/proc/self/oom_score_adj";
    AUTO_FD int fd = open(path, O_RDONLY);
    char sign;
    if (fd < 0 || read(fd, &sign, 1) < 0)
        return false;
    if (sign != '-')
        return true;
    AUTO_FD int writable = open(path, O_WRONLY);
    return writable >= 0 && write(writable, "0", 1) == 1;
}

static bool soft_limit_set(int resource, uint64_t soft)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    soft = MIN(soft, limit.rlim_max);
    if (limit.rlim_cur == soft)
        return true;
    limit.rlim_cur = soft;
    return setrlimit(resource, &limit) == 0;
}

/* Does nothing with 0. */
static bool hard_limit_lower(int resource, uint64_t most)
{
    struct rlimit limit;
    if (!most)
        return true;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit = (struct rlimit){ MIN(limit.rlim_cur, most), MIN(limit.rlim_max, most) };
    return setrlimit(resource, &limit) == 0;
}

static bool session_limits_set(const SessionLimits *session)
{
    for (size_t i = 0; session && i < session->n_limits; i++) {
        const SessionLimits__Limit *limit = session->limits[i];
        if (setrlimit((int)limit->resource, &(struct rlimit){ limit->soft, limit->hard }) < 0)
            return false;
    }
    return true;
}

static bool limits_apply(struct launch_child *child)
{
    const Invocation *invocation = child->plan->invocation;
    if (!invocation)
        return true;
    umask(invocation->umask & 0777);
    if (!session_limits_set(child->plan->user->session))
        return false;
    /* Fast networks pin much memory. */
    if (!soft_limit_set(RLIMIT_MEMLOCK, RLIM_INFINITY))
        return false;
    for (size_t i = 0; i < invocation->n_limits; i++) {
        const ResourceLimit *limit = invocation->limits[i];
        if (rlimit_is_propagated(invocation, limit, child->plan->propagated_limits) &&
            !soft_limit_set((int)limit->resource, limit->soft))
            return false;
    }
    return hard_limit_lower(RLIMIT_AS, child->plan->address_space_bytes) &&
           hard_limit_lower(RLIMIT_NPROC, cgroup_user_processes(child->plan->cgroup));
}

bool launch_user_become(const User *user)
{
    /* To setresuid(), -1 means "stay as you are". */
    if (user->uid == (uid_t)-1 || user->gid == (gid_t)-1) {
        errno = EINVAL;
        return false;
    }
    /* A plain user runs only their own jobs, with the groups that they have. */
    if (geteuid() == 0 && (setgroups(user->n_groups, user->groups) < 0 ||
                           setresgid(user->gid, user->gid, user->gid) < 0))
        return false;
    if (setresuid(user->uid, user->uid, user->uid) < 0 ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) < 0)
        return false;
    /* Secure bits can make capabilities survive the change. */
    if (user->uid != 0 && setuid(0) == 0) {
        errno = EPERM;
        return false;
    }
    return true;
}

static bool identity_take(struct launch_child *child)
{
    return launch_user_become(child->plan->user);
}

/* Nobody is left to tell if this fails. */
static void report_send(const struct launch_child *child)
{
    G_GNUC_UNUSED ssize_t sent = write(child->report_fd, &child->report, sizeof(child->report));
}

/* Before anything that may hang. */
static void stage_announce(const struct launch_child *child)
{
    if (child->plan->tracks_stages)
        report_send(child);
}

static bool work_dir_enter(struct launch_child *child)
{
    stage_announce(child);
    return chdir(child->plan->work_dir) == 0;
}

/* Makes the directories that lead to a file. One that is neither there nor made sets errno. */
static bool dirs_make(const char *file)
{
    char path[PATH_MAX];
    g_strlcpy(path, file, sizeof(path));
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(path, F_OK) < 0 && mkdir(path, 0777) < 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}

static bool stream_open(const struct launch_child *child, int stream, int flags)
{
    const char *path = child->plan->streams[stream].path;
    if (!path)
        return true;
    stage_announce(child);
    AUTO_FD int fd = open(path, flags | O_NOCTTY, 0666);
    if (fd < 0 && errno == ENOENT && flags & O_CREAT && dirs_make(path))
        fd = open(path, flags | O_NOCTTY, 0666);
    return fd >= 0 && dup2(fd, stream) >= 0;
}

/* Always appending, so that streams which reach one file by two names overwrite nothing. */
static int output_flags(const struct launch_plan *plan)
{
    return O_WRONLY | O_CREAT | O_APPEND | (plan->append ? 0 : O_TRUNC);
}

static bool output_open(struct launch_child *child)
{
    return stream_open(child, STDOUT_FILENO, output_flags(child->plan));
}

static bool error_open(struct launch_child *child)
{
    const char *output = child->plan->streams[STDOUT_FILENO].path;
    const char *error = child->plan->streams[STDERR_FILENO].path;
    if (output && error && strcmp(output, error) == 0)
        return dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
    return stream_open(child, STDERR_FILENO, output_flags(child->plan));
}

static bool input_open(struct launch_child *child)
{
    return stream_open(child, STDIN_FILENO, O_RDONLY);
}

static bool dir_is_usable(const char *path)
{
    struct stat dir;
    if (stat(path, &dir) < 0)
        return mkdir(path, 0700) == 0 || errno == EEXIST;
    return S_ISDIR(dir.st_mode) && access(path, W_OK | X_OK) == 0;
}

/* A TMPDIR from the submitting host may not exist here. As in Slurm, that fails no job. */
static bool tmp_dir_prepare(struct launch_child *child)
{
    char **entry = (char **)child->environment;
    while (*entry && strncmp(*entry, "TMPDIR=", strlen("TMPDIR=")) != 0)
        entry++;
    if (!*entry || strcmp(*entry, USUAL_TMPDIR) == 0)
        return true;
    stage_announce(child);
    if (dir_is_usable(*entry + strlen("TMPDIR=")))
        return true;
    char before[] = "drover: note: ";
    char after[] = " cannot be made or written on this node, so /tmp is used\n";
    const struct iovec note[] = { { before, strlen(before) },
                                  { *entry, strlen(*entry) },
                                  { after, strlen(after) } };
    G_GNUC_UNUSED ssize_t sent = writev(STDERR_FILENO, note, G_N_ELEMENTS(note));
    *entry = USUAL_TMPDIR;
    return true;
}

static void digits_write(char *out, unsigned number)
{
    size_t length = 1;
    for (unsigned rest = number; rest >= 10; rest /= 10)
        length++;
    out[length] = '\0';
    for (; length > 0; number /= 10)
        out[--length] = (char)('0' + number % 10);
}

static bool plan_prepare(struct launch_child *child)
{
    const struct launch_plan *plan = child->plan;
    if (child->task_pid)
        digits_write(child->task_pid, (unsigned)getpid());
    if (!plan->prepare)
        return true;
    stage_announce(child);
    char **environment = g_strdupv((char **)child->environment);
    g_autoptr(GError) error = NULL;
    bool prepared = plan->prepare(plan->context, &environment, &error);
    child->environment = environment;
    if (!prepared)
        subject_set(child, error->message, strlen(error->message));
    return prepared;
}

/* Finds the first file of that name that can be run, or else leaves errno as a shell would. */
static bool path_search(const struct launch_child *child, char found[PATH_MAX])
{
    const char *dir = DEFAULT_PATH;
    for (char *const *entry = child->environment; *entry; entry++)
        if (strncmp(*entry, "PATH=", strlen("PATH=")) == 0)
            dir = *entry + strlen("PATH=");
    const char *name = child->plan->program;
    int failure = ENOENT;
    for (bool last = false; !last;) {
        size_t length = strcspn(dir, ":");
        last = !*dir;
        if (length + strlen(name) + 2 <= PATH_MAX) {
            /* An empty entry means the working directory, and one follows the last. */
            stpcpy(stpcpy(mempcpy(found, dir, length), length ? "/" : ""), name);
            struct stat status;
            if (stat(found, &status) == 0 && S_ISREG(status.st_mode)) {
                if (access(found, X_OK) == 0)
                    return true;
                failure = errno;
            }
        }
        dir += length + (dir[length] == ':');
    }
    errno = failure;
    return false;
}

/* A script may belong to its user, who could otherwise drain the node by changing its mode. */
static bool node_is_to_blame(const char *path)
{
    struct stat file;
    struct statfs system;
    return stat(path, &file) < 0 || file.st_uid != getuid() || file.st_uid == 0 ||
           statfs(path, &system) < 0 || system.f_flags & ST_NOEXEC;
}

/* The kernel gives the same errors for a script and for the program on its #! line. */
static void exec_failure_explain(struct launch_child *child, const char *path, int number)
{
    if (access(path, X_OK) < 0) {
        if (!child->plan->search_path && node_is_to_blame(path))
            child->report.stage = STAGE_NODE_FILE;
        return;
    }
    if (number == E2BIG || number == EAGAIN || number == ENOMEM)
        return;
    char line[256] = "";
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0 || read(fd, line, sizeof(line) - 1) < 2 || strncmp(line, "#!", 2) != 0)
        return;
    const char *interpreter = line + 2 + strspn(line + 2, " \t");
    subject_set(child, interpreter, strcspn(interpreter, " \t\n"));
    child->report.stage = STAGE_INTERPRETER;
}

/* It blocks the signals that end a job's programs, so that their last output is still saved. */
G_GNUC_NORETURN static void input_copy(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    close(REPORT_FD);
    char block[1 << 16];
    for (ssize_t size; (size = read(STDIN_FILENO, block, sizeof(block))) > 0;)
        if (!fd_write(STDOUT_FILENO, block, (size_t)size))
            _exit(errno);
    _exit(0);
}

static bool program_run(struct launch_child *child)
{
    const char *path = child->plan->program;
    if (!path)
        input_copy();
    stage_announce(child);
    char found[PATH_MAX];
    if (child->plan->search_path && !strchr(path, '/')) {
        if (!path_search(child, found))
            return false;
        path = found;
    }
    execve(path, child->plan->arguments, child->environment);
    int number = errno;
    exec_failure_explain(child, path, number);
    errno = number;
    return false;
}

/* Each returns false with errno set. No path of the user's is touched before STAGE_IDENTITY. */
static bool (*const stages[])(struct launch_child *child) = {
    [STAGE_CGROUP] = cgroup_join,        [STAGE_DESCRIPTORS] = descriptors_arrange,
    [STAGE_SESSION] = session_start,     [STAGE_SIGNALS] = signals_reset,
    [STAGE_AFFINITY] = affinity_apply,   [STAGE_MEMORY] = memory_bind,
    [STAGE_OOM_SCORE] = oom_score_reset, [STAGE_LIMITS] = limits_apply,
    [STAGE_IDENTITY] = identity_take,    [STAGE_WORK_DIR] = work_dir_enter,
    [STAGE_OUTPUT] = output_open,        [STAGE_ERROR] = error_open,
    [STAGE_INPUT] = input_open,          [STAGE_TMP_DIR] = tmp_dir_prepare,
    [STAGE_PREPARE] = plan_prepare,      [STAGE_EXEC] = program_run,
};

void launch_stages_run(struct launch_child *child)
{
    struct launch_report *report = &child->report;
    report->stage = STAGE_CGROUP;
    while (stages[report->stage](child)) /* The last returns only if it fails. */
        report->stage++;
    report->number = errno;
    report->has_failed = true;
    report_send(child);
    _exit(child->plan->search_path && report->stage >= STAGE_EXEC ? report->number : 1);
}
