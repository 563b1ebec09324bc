#include "node/private_dirs.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "node/scratch.h"

#define SHARED_MEMORY "/dev/shm"
#define DIR_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct private_dirs {
    char *path; /* Of the job's directory. */
    int home;
    int lock;
    int host_mounts; /* -1 until they have been left. */
};

char *private_dirs_home(const NodeSettings *settings)
{
    return g_strdup_printf("%s/drover.%s.%s", settings->private_base, settings->cluster,
                           settings->node);
}

/* Any user may have made one of that name, where the base is /tmp. */
static int home_open(const char *path, GError **error)
{
    AUTO_FD int home = open(path, DIR_FLAGS);
    struct stat status;
    if (home < 0 || fstat(home, &status) < 0)
        fault_set_errno(error, "cannot open %s", path);
    else if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
        fault_set(error, FAULT__CODE__ACCESS_DENIED,
                  "%s is open to others (uid %u, mode %03o): remove it", path, status.st_uid,
                  status.st_mode & ACCESSPERMS);
    else
        return fd_take(&home);
    return -1;
}

static int dir_lock(int home, const char *name)
{
    AUTO_FD int dir = openat(home, name, DIR_FLAGS);
    return dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) == 0 ? fd_take(&dir) : -1;
}

/* The lock on the home keeps a sweep from finding the directory before it is locked itself. */
static bool dir_make(struct private_dirs *dirs, const char *name, GError **error)
{
    flock(dirs->home, LOCK_SH);
    if (scratch_tree_remove(dirs->home, name) && mkdirat(dirs->home, name, 0700) == 0)
        dirs->lock = dir_lock(dirs->home, name);
    if (dirs->lock < 0)
        return fault_set_errno(error, "cannot make %s", dirs->path);
    flock(dirs->home, LOCK_UN);
    return true;
}

/* Renames a home that another user owns. Failing instead would let any user drain the node. */
static void foreign_dir_move_aside(const char *home)
{
    struct stat status;
    if (lstat(home, &status) < 0 || status.st_uid == geteuid())
        return;
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *aside = g_strconcat(home, ".", unique, NULL);
    if (rename(home, aside) == 0)
        g_warning("%s belonged to uid %u, and is now %s", home, status.st_uid, aside);
}

static bool home_make(struct private_dirs *dirs, const char *base, const char *home, GError **error)
{
    foreign_dir_move_aside(home);
    if (g_mkdir_with_parents(base, 0755) < 0 || (mkdir(home, 0700) < 0 && errno != EEXIST))
        return fault_set_errno(error, "cannot make %s", home);
    dirs->home = home_open(home, error);
    return dirs->home >= 0;
}

/* As a slave it sees what the host mounts later, as autofs does, and shows the host nothing. */
static bool namespace_make(struct private_dirs *dirs, GError **error)
{
    AUTO_FD int host_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    /* The working directory comes along. By name, whoever owns the base could swap it. */
    if (host_mounts < 0 || fchdir(dirs->lock) < 0 || unshare(CLONE_NEWNS) < 0)
        return fault_set_errno(error, "cannot make a mount namespace for private directories");
    dirs->host_mounts = fd_take(&host_mounts);
    return mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 ||
           fault_set_errno(error, "cannot keep the job's mounts from the host");
}

/* From the working directory, which stays in reach when one of the mounts covers it. */
static bool dir_mount(const char *target, size_t index)
{
    if (strcmp(target, SHARED_MEMORY) == 0)
        return mount("tmpfs", target, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") == 0;
    g_autofree char *source = g_strdup_printf("%zu", index);
    return mkdir(source, 0700) == 0 && chmod(source, 01777) == 0 &&
           mount(source, target, NULL, MS_BIND, NULL) == 0;
}

static bool dirs_mount(char *const *targets, GError **error)
{
    for (size_t i = 0; targets[i]; i++)
        if (!dir_mount(targets[i], i))
            return fault_set_errno(error, "cannot give the job its own %s", targets[i]);
    return chdir("/") == 0 || fault_set_errno(error, "cannot enter /");
}

static bool needed_check(const char *const *needed, const char *private, GError **error)
{
    for (; *needed; needed++)
        if (access(*needed, F_OK) < 0)
            return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                             "jobs need %s, which their private %s would hide", *needed, private);
    return true;
}

struct private_dirs *private_dirs_enter(const NodeSettings *settings, const char *name,
                                        const char *const *needed, GError **error)
{
    g_autofree char *home = private_dirs_home(settings);
    g_auto(GStrv) targets = g_strsplit(settings->private_dirs, ",", -1);
    struct private_dirs *dirs = g_new(struct private_dirs, 1);
    *dirs = (struct private_dirs){ g_build_filename(home, name, NULL), -1, -1, -1 };
    if (home_make(dirs, settings->private_base, home, error) && dir_make(dirs, name, error) &&
        namespace_make(dirs, error) && dirs_mount(targets, error) &&
        needed_check(needed, settings->private_dirs, error))
        return dirs;
    private_dirs_leave(dirs);
    return NULL;
}

void private_dirs_call_outside(const struct private_dirs *dirs, void (*work)(void *context),
                               void *context)
{
    AUTO_FD int job_mounts = dirs ? open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC) : -1;
    if (dirs && (job_mounts < 0 || setns(dirs->host_mounts, CLONE_NEWNS) < 0))
        g_error("cannot visit the host's mounts: %s", g_strerror(errno));
    work(context);
    if (dirs && setns(job_mounts, CLONE_NEWNS) < 0)
        g_error("cannot return to the job's mounts: %s", g_strerror(errno));
}

void private_dirs_leave(struct private_dirs *dirs)
{
    if (!dirs)
        return;
    if (dirs->host_mounts >= 0 && setns(dirs->host_mounts, CLONE_NEWNS) < 0)
        g_warning("cannot return to the host's mounts: %s", g_strerror(errno));
    if (dirs->lock >= 0 && !scratch_tree_remove(dirs->home, strrchr(dirs->path, '/') + 1))
        g_warning("cannot remove %s: %s", dirs->path, g_strerror(errno));
    fd_close(&dirs->host_mounts);
    fd_close(&dirs->lock);
    fd_close(&dirs->home);
    g_free(dirs->path);
    g_free(dirs);
}

void private_dirs_sweep(const char *home_path)
{
    AUTO_FD int home = home_open(home_path, NULL);
    g_autoptr(GDir) listing = home >= 0 ? g_dir_open(home_path, 0, NULL) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        flock(home, LOCK_EX);
        AUTO_FD int lock = dir_lock(home, name);
        flock(home, LOCK_UN);
        if (lock >= 0 && !scratch_tree_remove(home, name))
            g_warning("cannot remove %s/%s: %s", home_path, name, g_strerror(errno));
    }
}
