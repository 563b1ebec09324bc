#include "agent/jobs_unit.h"

#include "base/fault.h"
#include "node/cgroup/base.h"
#include "process/probe.h"

enum { SYSTEMCTL_SECONDS = 60 };

bool jobs_unit_use(const char *unit, GError **error)
{
    g_autofree char *systemctl = g_find_program_in_path("systemctl");
    if (!systemctl)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--jobs-unit needs systemctl in PATH");
    char *const arguments[] = {
        systemctl, "show", "--property=ControlGroup,Delegate,ActiveState", "--", (char *)unit, NULL,
    };
    g_autoptr(GByteArray) output = g_byte_array_new();
    if (!probe_run(arguments, SYSTEMCTL_SECONDS, output, error))
        return false;
    const char *text = (char *)g_byte_array_append(output, (const uint8_t *)"", 1)->data;
    g_auto(GStrv) properties = g_strsplit(text, "\n", -1);
    const char *cgroup = g_environ_getenv(properties, "ControlGroup");
    if (!cgroup || *cgroup != '/' ||
        g_strcmp0(g_environ_getenv(properties, "ActiveState"), "active") != 0 ||
        g_strcmp0(g_environ_getenv(properties, "Delegate"), "yes") != 0)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "the jobs' unit %s must be running, and have Delegate=yes", unit);
    cgroup_base_set(cgroup);
    return true;
}
