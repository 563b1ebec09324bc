/* The keys of cgroup.conf. Everything is confined unless it is turned off here. */
#include "base/fault.h"
#include "base/units.h"
#include "config/private.h"

#define FOUND "Each controller is found where it is mounted."
#define KERNEL_MEMORY "The kernel's memory counts towards the job's limit."
#define OWN_CGROUP "Jobs live beneath the cgroup that the agent was started in or given."

/* A fraction of a percent is rounded up. */
static bool percent_set(const struct config_key *key, void *target, const char *value,
                        GError **error)
{
    char *end;
    double percent = g_ascii_strtod(value, &end);
    if (!g_ascii_isdigit(*value) || *end || percent < (double)key->constant || percent > UINT16_MAX)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a percentage from %" PRIu64 " to %d", value, key->constant,
                         UINT16_MAX);
    uint32_t whole = (uint32_t)percent;
    *(uint32_t *)config_key_member(key, target) = whole + (whole < percent);
    return true;
}

static bool swappiness_set(const struct config_key *key, void *target, const char *value,
                           GError **error)
{
    NodeSettings *settings = &((struct config_private *)target)->node_settings;
    uint64_t swappiness;
    if (!count_parse(value, 0, 100, &swappiness, error))
        return false;
    settings->sets_swappiness = true;
    settings->swappiness = (uint32_t)swappiness;
    return true;
}

static const struct config_key plugins[] = {
    { "autodetect", NOT_NEEDED(FOUND) },
    { "cgroup/v1", NOT_NEEDED(FOUND) },
    { "cgroup/v2", NOT_NEEDED(FOUND) },
    { "disabled", MEANS(true), KEY_PRIVATE(cgroups_disabled),
      .remark = "Turns off every limit. Cgroups still track each job's processes." },
    { 0 },
};

const struct config_key config_cgroup_keys[] = {
    { "AllowedDevicesFile", NOT_NEEDED("Only the files in gres.conf are ever denied.") },
    { "AllowedKmemSpace", NOT_NEEDED(KERNEL_MEMORY) },
    { "AllowedRAMSpace", percent_set, KEY_SETTING(allowed_memory_percent), .constant = 1,
      .default_value = "100" },
    { "AllowedSwapSpace", percent_set, KEY_SETTING(allowed_swap_percent), .default_value = "0" },
    { "CgroupAutomount", NOT_NEEDED(FOUND) },
    { "CgroupJobIdPaths", NOT_NEEDED(OWN_CGROUP) },
    { "CgroupMountpoint", NOT_NEEDED(FOUND) },
    { "CgroupPlugin", .words = plugins },
    { "CgroupReleaseAgentDir", NOT_NEEDED("The agent removes the cgroups that it made.") },
    { "CgroupSlice", NOT_NEEDED(OWN_CGROUP) },
    { "ConstrainCores", config_set_yes_no, KEY_SETTING(constrain_cpus), .default_value = "yes",
      .if_absent = "Jobs are confined to their CPUs." },
    { "ConstrainDevices", config_set_yes_no, KEY_SETTING(constrain_devices), .default_value = "yes",
      .if_absent = "Jobs can open only the devices that they were given." },
    { "ConstrainKmemSpace", NOT_NEEDED(KERNEL_MEMORY) },
    { "ConstrainRAMSpace", config_set_yes_no, KEY_SETTING(constrain_memory), .default_value = "yes",
      .if_absent = "A job that outgrows its memory is killed." },
    { "ConstrainSwapSpace", config_set_yes_no, KEY_SETTING(constrain_swap), .default_value = "yes",
      .if_absent = "Jobs cannot swap." },
    { "EnableControllers", NOT_NEEDED(OWN_CGROUP) },
    { "EnableExtraControllers", UNSUPPORTED },
    { "IgnoreSystemd", NOT_NEEDED(OWN_CGROUP) },
    { "IgnoreSystemdOnFailure", NOT_NEEDED(OWN_CGROUP) },
    { "MaxKmemPercent", NOT_NEEDED(KERNEL_MEMORY) },
    { "MaxRAMPercent", percent_set, KEY_SETTING(max_memory_percent), .constant = 1,
      .default_value = "100", .remark = "Of the node's RealMemory." },
    { "MaxSwapPercent", percent_set, KEY_SETTING(max_swap_percent), .default_value = "100",
      .remark = "Bounds memory and swap together, by taking from swap alone." },
    { "MemorySwappiness", swappiness_set,
      .remark = "On cgroup v1 with ConstrainSwapSpace. v2 has no such setting." },
    { "MinKmemSpace", NOT_NEEDED(KERNEL_MEMORY) },
    { "MinRAMSpace", config_set_memory, KEY_SETTING(min_memory_mib), .default_value = "30",
      .unit = "MB" },
    { "SignalChildrenProcesses", UNSUPPORTED_UNLESS("no") },
    { "SystemdTimeout", NOT_NEEDED(OWN_CGROUP) },
    { "TaskAffinity", NOT_NEEDED("Tasks are bound as --cpu-bind says.") },
    { 0 },
};
