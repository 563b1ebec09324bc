#include "node/cgroup/device_filter.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/fault.h"
#include "base/fd.h"
#include "process/kernel.h"

enum { VERDICT = BPF_REG_0, CONTEXT = BPF_REG_1, TYPE, MAJOR, MINOR };

#define LOAD(to, member)                                                                           \
    {                                                                                              \
        BPF_LDX | BPF_MEM | BPF_W, to, CONTEXT, offsetof(struct bpf_cgroup_dev_ctx, member)        \
    }
#define COMPUTE(operation, target, value)                                                          \
    {                                                                                              \
        BPF_ALU64 | (operation) | BPF_K, target, .imm = (value)                                    \
    }
#define SKIP_UNLESS(source, value, count)                                                          \
    {                                                                                              \
        BPF_JMP | BPF_JNE | BPF_K, source, .off = (count), .imm = (int32_t)(value)                 \
    }
#define RETURN                                                                                     \
    {                                                                                              \
        BPF_JMP | BPF_EXIT                                                                         \
    }

/* The kernel runs it at each open and mknod of a device, which it allows on a verdict of 1. */
static GArray *program_write(const GArray *denied)
{
    static const struct bpf_insn opening[] = {
        LOAD(TYPE, access_type),
        COMPUTE(BPF_AND, TYPE, 0xFFFF), /* The rest says how it is used. */
        LOAD(MAJOR, major),
        LOAD(MINOR, minor),
        COMPUTE(BPF_MOV, VERDICT, 0),
    };
    static const struct bpf_insn closing[] = { COMPUTE(BPF_MOV, VERDICT, 1), RETURN };
    GArray *program = g_array_new(false, false, sizeof(struct bpf_insn));
    g_array_append_vals(program, opening, G_N_ELEMENTS(opening));
    for (guint i = 0; denied && i < denied->len; i++) {
        const struct device_number *device = &g_array_index(denied, struct device_number, i);
        const struct bpf_insn test[] = {
            SKIP_UNLESS(MINOR, device->minor, 3),
            SKIP_UNLESS(MAJOR, device->major, 2),
            SKIP_UNLESS(TYPE, device->is_block ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR, 1),
            RETURN,
        };
        g_array_append_vals(program, test, G_N_ELEMENTS(test));
    }
    return g_array_append_vals(program, closing, G_N_ELEMENTS(closing));
}

static int program_load(const GArray *denied)
{
    g_autoptr(GArray) program = program_write(denied);
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insns = (uintptr_t)program->data;
    request.insn_cnt = program->len;
    request.license = (uintptr_t) "";

    /* Before Linux 5.11, all of root's programs together count as its locked memory. */
    struct rlimit usual;
    getrlimit(RLIMIT_MEMLOCK, &usual);
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
    setrlimit(RLIMIT_MEMLOCK, &usual);
    return fd;
}

static bool attachment_change(enum bpf_cmd change, const struct cgroup_dir *dir, int program)
{
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.target_fd = dir->fd;
    request.attach_bpf_fd = program;
    request.attach_type = BPF_CGROUP_DEVICE;
    /* A program further down then runs as well as this one, and never in its place. */
    request.attach_flags = change == BPF_PROG_ATTACH ? BPF_F_ALLOW_MULTI : 0;
    return syscall(SYS_bpf, change, &request, sizeof(request)) == 0;
}

static bool list_write(const struct cgroup_dir *dir, const GArray *denied, GError **error)
{
    for (guint i = 0; i < denied->len; i++) {
        const struct device_number *device = &g_array_index(denied, struct device_number, i);
        g_autofree char *rule = g_strdup_printf("%c %u:%u rwm", device->is_block ? 'b' : 'c',
                                                device->major, device->minor);
        if (!cgroup_dir_write(dir, "devices.deny", rule, error))
            return false;
    }
    return true;
}

bool device_filter_apply(const struct cgroup_dir *dir, const GArray *denied, GError **error)
{
    if (!dir->unified)
        return list_write(dir, denied, error);
    AUTO_FD int program = program_load(denied);
    if (program < 0)
        return fault_set_errno(error, "cannot load a BPF program that denies %u devices",
                               denied->len);
    return attachment_change(BPF_PROG_ATTACH, dir, program) ||
           fault_set_errno(error, "cannot attach a BPF device program to %s", dir->path);
}

bool device_filter_is_possible(const struct cgroup_dir *dir)
{
    AUTO_FD int program = kernel_may_use("device-bpf") ? program_load(NULL) : -1;
    return program >= 0 && attachment_change(BPF_PROG_ATTACH, dir, program) &&
           attachment_change(BPF_PROG_DETACH, dir, program);
}
