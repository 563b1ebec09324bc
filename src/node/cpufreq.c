#include "node/cpufreq.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"

/*
 * A line of "PATH\tVALUE" comes before each change, with the value to put back, and one with no
 * value once that has been done. It is there only while some change is in force.
 */
static struct {
    int dir;
    char name[64];
    unsigned changes;
} journal;

static void journal_name_make(char *name, const char *mark)
{
    g_snprintf(name, sizeof(journal.name), "%s/cpufreq", mark);
}

void governors_journal_set(int spool, const char *mark)
{
    journal.dir = spool;
    journal_name_make(journal.name, mark);
}

static bool journal_append(const char *path, const char *value, GError **error)
{
    if (!*journal.name)
        return true;
    g_autofree char *line = g_strdup_printf("%s\t%s\n", path, value);
    AUTO_FD int fd =
        openat(journal.dir, journal.name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    errno = fd < 0 ? errno : ENOSPC; /* For a short write. */
    return (fd >= 0 && write(fd, line, strlen(line)) == (ssize_t)strlen(line)) ||
           fault_set_errno(error, "cannot write to %s in the spool", journal.name);
}

static void journal_change_end(const char *path)
{
    if (--journal.changes)
        journal_append(path, "", NULL);
    else if (*journal.name)
        unlinkat(journal.dir, journal.name, 0);
}

static bool setting_write(const char *path, const char *value, GError **error)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return (fd >= 0 && write(fd, value, strlen(value)) >= 0) ||
           fault_set_errno(error, "cannot write %s to %s", value, path);
}

static char *setting_read(const char *dir, const char *name)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    char *value = NULL;
    return g_file_get_contents(path, &value, NULL, NULL) ? g_strchomp(value) : NULL;
}

/* Appends to `former` the path, and then the value that was there. */
static bool setting_change(const char *dir, const char *name, const char *value, GPtrArray *former,
                           GError **error)
{
    g_autofree char *present = setting_read(dir, name);
    if (!present || g_str_equal(present, value))
        return true;
    g_autofree char *path = g_build_filename(dir, name, NULL);
    journal.changes++;
    if (!journal_append(path, present, error) || !setting_write(path, value, error)) {
        journal_change_end(path);
        return false;
    }
    g_ptr_array_add(former, g_steal_pointer(&path));
    g_ptr_array_add(former, g_steal_pointer(&present));
    return true;
}

static char *cpu_dir(const char *cpus_dir, size_t cpu)
{
    return g_strdup_printf("%s/cpu%zu/cpufreq", cpus_dir, cpu);
}

GPtrArray *governors_set(const char *cpus_dir, const struct bitmap *cpus, const char *name)
{
    GPtrArray *former = g_ptr_array_new_with_free_func(g_free);
    BITMAP_FOREACH(cpu, cpus) {
        g_autofree char *dir = cpu_dir(cpus_dir, cpu);
        g_autoptr(GError) error = NULL;
        if (!setting_change(dir, "scaling_governor", name, former, &error)) {
            g_warning("%s", error->message);
            break;
        }
    }
    return former;
}

static void settings_restore(const GPtrArray *former)
{
    for (guint i = former->len; i > 0; i -= 2) {
        g_autoptr(GError) error = NULL;
        if (!setting_write(former->pdata[i - 2], former->pdata[i - 1], &error))
            g_warning("%s", error->message);
    }
}

void governors_restore(GPtrArray *former)
{
    if (!former)
        return;
    settings_restore(former);
    for (guint i = 0; i < former->len; i += 2)
        journal_change_end(former->pdata[i]);
    g_ptr_array_unref(former);
}

static void journal_line_read(char *line, GPtrArray *former)
{
    const char *path = strsep(&line, "\t");
    if (!line || !g_str_has_suffix(line, "\n"))
        return;
    if (*g_strchomp(line)) {
        g_ptr_array_add(former, g_strdup(path));
        g_ptr_array_add(former, g_strdup(line));
        return;
    }
    for (guint i = former->len; i > 0; i -= 2) {
        if (g_str_equal(former->pdata[i - 2], path)) {
            g_ptr_array_remove_range(former, i - 2, 2);
            return;
        }
    }
}

void governors_recover(int spool, const char *mark)
{
    char name[sizeof(journal.name)];
    journal_name_make(name, mark);
    AUTO_FD int fd = openat(spool, name, O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return;
    fd_take(&fd);
    g_autoptr(GPtrArray) former = g_ptr_array_new_with_free_func(g_free);
    for (char line[PATH_MAX]; fgets(line, sizeof(line), file);)
        journal_line_read(line, former);
    (void)fclose(file);
    settings_restore(former);
    unlinkat(spool, name, 0);
}

struct frequency_hold {
    GPtrArray *former;
    GArray *locks; /* A descriptor for each policy, which several CPUs may share. */
    GHashTable *inodes;
};

static int64_t setting_number(const char *dir, const char *name)
{
    g_autofree char *value = setting_read(dir, name);
    return value ? g_ascii_strtoll(value, NULL, 10) : 0;
}

/* The kernel rounds a bound to what the CPU can do. */
static int64_t level_khz(const char *dir, int64_t level)
{
    enum { USUAL_STEP_KHZ = 100000 };
    int64_t low = setting_number(dir, "cpuinfo_min_freq");
    int64_t high = setting_number(dir, "cpuinfo_max_freq");
    const int64_t named[] = { [-FREQUENCY_LOW] = low,
                              [-FREQUENCY_MEDIUM] = (low + high) / 2,
                              [-FREQUENCY_BELOW_HIGH] = high - USUAL_STEP_KHZ,
                              [-FREQUENCY_HIGH] = high };
    return MAX(level < 0 ? named[-level] : level, low);
}

static bool bound_change(const char *dir, const char *name, int64_t khz, GPtrArray *former,
                         GError **error)
{
    g_autofree char *value = g_strdup_printf("%" PRId64, khz);
    return setting_change(dir, name, value, former, error);
}

/* A step stays within the bounds that it finds, which may be an administrator's. */
static bool policy_set(const char *dir, const struct frequency *frequency, GPtrArray *former,
                       GError **error)
{
    if (*frequency->governor &&
        !setting_change(dir, "scaling_governor", frequency->governor, former, error))
        return false;
    if (!frequency->most)
        return true;
    int64_t floor = setting_number(dir, "scaling_min_freq");
    int64_t ceiling = setting_number(dir, "scaling_max_freq");
    int64_t least = level_khz(dir, frequency->least), most = level_khz(dir, frequency->most);
    most = CLAMP(most, floor, ceiling);
    return bound_change(dir, "scaling_max_freq", most, former, error) &&
           bound_change(dir, "scaling_min_freq", CLAMP(least, floor, most), former, error);
}

static bool cpu_hold(struct frequency_hold *hold, const char *dir,
                     const struct frequency *frequency, GError **error)
{
    AUTO_FD int lock = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (lock < 0 || fstat(lock, &status) < 0)
        return fault_set_errno(error, "cannot open %s", dir);
    if (!g_hash_table_add(hold->inodes, GSIZE_TO_POINTER(status.st_ino)))
        return true;
    if (flock(lock, LOCK_EX | LOCK_NB) < 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "another step has set %s", dir);
    g_array_append_vals(hold->locks, &(int){ fd_take(&lock) }, 1);
    return policy_set(dir, frequency, hold->former, error);
}

struct frequency_hold *frequency_hold(const char *cpus_dir, const struct bitmap *cpus,
                                      const struct frequency *frequency, GError **failure)
{
    struct frequency_hold *hold = g_new(struct frequency_hold, 1);
    hold->former = g_ptr_array_new_with_free_func(g_free);
    hold->locks = g_array_new(false, false, sizeof(int));
    hold->inodes = g_hash_table_new(NULL, NULL);
    BITMAP_FOREACH(cpu, cpus) {
        g_autofree char *dir = cpu_dir(cpus_dir, cpu);
        cpu_hold(hold, dir, frequency, *failure ? NULL : failure);
    }
    return hold;
}

void frequency_release(struct frequency_hold *hold)
{
    if (!hold)
        return;
    governors_restore(hold->former);
    for (guint i = 0; i < hold->locks->len; i++) {
        AUTO_FD int lock = g_array_index(hold->locks, int, i);
        flock(lock, LOCK_UN); /* A child that has not yet run its program has a copy. */
    }
    g_array_unref(hold->locks);
    g_hash_table_unref(hold->inodes);
    g_free(hold);
}
