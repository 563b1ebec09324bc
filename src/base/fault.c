#include "base/fault.h"

#include <errno.h>

G_DEFINE_QUARK(drover, fault)

static const char *const lines[] = {
    [FAULT__CODE__UNSPECIFIED] = "Unspecified error",
    [FAULT__CODE__SYSTEM] = "System error",
    [FAULT__CODE__BAD_INPUT] = "Invalid argument",
    [FAULT__CODE__BAD_MESSAGE] = "Malformed message",
    [FAULT__CODE__TOO_LARGE] = "Request is too large",
    [FAULT__CODE__UNSUPPORTED] = "Requested operation not supported on this system",
    [FAULT__CODE__UNREACHABLE] = "Unable to contact slurm controller (connect failure)",
    [FAULT__CODE__TIMED_OUT] = "Socket timed out on send/recv operation",
    [FAULT__CODE__STORE] = "The controller cannot write to its store",
    [FAULT__CODE__ACCESS_DENIED] = "Access/permission denied",
    [FAULT__CODE__INVALID_USER] = "Invalid user id",
    [FAULT__CODE__INVALID_JOB] = "Invalid job id specified",
    [FAULT__CODE__INVALID_PARTITION] = "Invalid partition name specified",
    [FAULT__CODE__NO_DEFAULT_PARTITION] = "No partition specified or system default partition",
    [FAULT__CODE__PARTITION_UNAVAILABLE] = "Required partition not available (inactive or drain)",
    [FAULT__CODE__PARTITION_CONFIG] = "Requested partition configuration not available now",
    [FAULT__CODE__INVALID_NODE] = "Invalid node name specified",
    [FAULT__CODE__INVALID_NODE_STATE] = "Invalid node state specified",
    [FAULT__CODE__INVALID_NODE_COUNT] = "Node count specification invalid",
    [FAULT__CODE__INVALID_CPU_COUNT] = "CPU count specification invalid",
    [FAULT__CODE__INVALID_FEATURE] = "Invalid feature specification",
    [FAULT__CODE__INVALID_TIME_LIMIT] =
        "Requested time limit is invalid (missing or exceeds some limit)",
    [FAULT__CODE__INVALID_TIME_MIN] =
        "Invalid time-min specification (exceeds job's time or other limits)",
    [FAULT__CODE__INVALID_NICE] = "Invalid --nice value",
    [FAULT__CODE__INVALID_MEMORY] = "Memory required by task is not available",
    [FAULT__CODE__INVALID_ARRAY] = "Invalid job array specification",
    [FAULT__CODE__NODE_CONFIG] = "Requested node configuration is not available",
    [FAULT__CODE__NODES_BUSY] = "Requested nodes are busy",
    [FAULT__CODE__NODES_UNAVAILABLE] = "Required node not available (down, drained or reserved)",
    [FAULT__CODE__DEPENDENCY] = "Job dependency problem",
    [FAULT__CODE__CIRCULAR_DEPENDENCY] = "Circular job dependency",
    [FAULT__CODE__DISABLED] = "Requested operation is presently disabled",
    [FAULT__CODE__NOT_PENDING] = "Job is no longer pending execution",
    [FAULT__CODE__NOT_RUNNING] = "Job is not running",
    [FAULT__CODE__NOT_SUSPENDED] = "Job is not suspended",
    [FAULT__CODE__STILL_PENDING] = "Job is pending execution",
    [FAULT__CODE__ALREADY_DONE] = "Job/step already completing or completed",
    [FAULT__CODE__QUEUE_FULL] = "Resource temporarily unavailable",
    [FAULT__CODE__INVALID_CLUSTER] = "Invalid cluster name",
    [FAULT__CODE__INVALID_CONFIG] = "Invalid configuration",
    [FAULT__CODE__PARTITION_DENIED] = "User's group not permitted to use this partition",
    [FAULT__CODE__TOO_MANY_CPUS] = "More processors requested than permitted",
    [FAULT__CODE__INVALID_ACCOUNT] = "Invalid account or account/partition combination specified",
    [FAULT__CODE__INVALID_WCKEY] = "Invalid wckey specification",
    [FAULT__CODE__INVALID_QOS] = "Invalid qos specification",
    [FAULT__CODE__OVER_QUOTA] =
        "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)",
    [FAULT__CODE__MISSING_TIME_LIMIT] = "Time limit specification required, but not provided",
    [FAULT__CODE__MISSING_SIZE] = "Job size specification needs to be provided",
    [FAULT__CODE__INVALID_STEP] = "Invalid job step id specified",
    [FAULT__CODE__INVALID_MPI] = "Invalid MPI type",
    [FAULT__CODE__INVALID_LICENSE] = "Invalid license specification",
    [FAULT__CODE__INVALID_RESERVATION] = "Requested reservation is invalid",
    [FAULT__CODE__RESERVATION_DENIED] = "Access denied to requested reservation",
    [FAULT__CODE__RESERVATION_BUSY] = "Requested reservation is in use",
    [FAULT__CODE__RESERVATION_OVERLAP] = "Requested reservation overlaps with another reservation",
    [FAULT__CODE__RESERVATION_EXISTS] = "Duplicate reservation name",
    [FAULT__CODE__INVALID_TIME] = "Invalid time specified",
    [FAULT__CODE__STEP_LIMIT] = "Step limit reached for this job",
    [FAULT__CODE__INVALID_GRES] = "Invalid generic resource (gres) specification",
};

bool fault_set(GError **error, Fault__Code code, const char *format, ...)
{
    if (!error)
        return false;
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(FAULT_DOMAIN, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

bool fault_set_errno(GError **error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *action = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fault_set(error, FAULT__CODE__SYSTEM, "%s: %s", action, g_strerror(number));
    errno = number;
    return false;
}

bool fault_set_from(GError **error, const Fault *fault)
{
    return fault_set(error, fault->code, "%s", fault->cause);
}

Fault__Code fault_code(const GError *error)
{
    return error->domain == FAULT_DOMAIN ? (Fault__Code)error->code : FAULT__CODE__SYSTEM;
}

Fault fault_from(const GError *error)
{
    Fault fault = FAULT__INIT;
    fault.code = fault_code(error);
    fault.cause = error->message;
    return fault;
}

bool fault_is_outage(const GError *error)
{
    Fault__Code code = fault_code(error);
    return code == FAULT__CODE__UNREACHABLE || code == FAULT__CODE__TIMED_OUT ||
           code == FAULT__CODE__STORE;
}

const char *fault_line(Fault__Code code)
{
    return lines[(size_t)code < G_N_ELEMENTS(lines) && lines[code] ? code
                                                                   : FAULT__CODE__UNSPECIFIED];
}
