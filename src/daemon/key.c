#include "daemon/key.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"

enum { NEW_KEY_BYTES = 64, MIN_KEY_BYTES = 32, MAX_KEY_BYTES = 4096 };

bool key_create(const char *path, GError **error)
{
    uint8_t key[NEW_KEY_BYTES];
    if (getrandom(key, sizeof(key), 0) != sizeof(key))
        return fault_set_errno(error, "cannot make a key");
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (fd < 0)
        return fault_set_errno(error, "cannot create the key %s", path);
    if (write(fd, key, sizeof(key)) == sizeof(key) && fsync(fd) == 0)
        return true;
    fault_set_errno(error, "cannot write the key %s", path);
    unlink(path);
    return false;
}

static bool key_file_check(const char *path, const struct stat *file, GError **error)
{
    if (file->st_mode & S_IRWXO)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "the key %s is open to every user (mode %03o): run chmod o= on it", path,
                         file->st_mode & ACCESSPERMS);
    if (file->st_size < MIN_KEY_BYTES || file->st_size > MAX_KEY_BYTES)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "the key %s has %jd bytes, and a key has %d to %d", path,
                         (intmax_t)file->st_size, MIN_KEY_BYTES, MAX_KEY_BYTES);
    return true;
}

GBytes *key_load(const char *path, GError **error)
{
    struct stat file;
    if (stat(path, &file) < 0) {
        fault_set_errno(error, "cannot read the key %s", path);
        return NULL;
    }
    char *key;
    gsize size;
    if (!key_file_check(path, &file, error) || !g_file_get_contents(path, &key, &size, error))
        return NULL;
    return g_bytes_new_take(key, size);
}
