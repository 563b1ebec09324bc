#include "daemon/protocol.h"

#include "base/fault.h"
#include "proto/message.h"

bool protocol_check(const char *peer, const char *version, uint32_t level, GError **error)
{
    return level >= OLDEST_PROTOCOL_LEVEL ||
           fault_set(error, FAULT__CODE__UNSUPPORTED,
                     "%s runs Drover %.40s, with protocol %u, which is too old: Drover %s needs "
                     "protocol %d or later",
                     peer, version, level, DROVER_VERSION, OLDEST_PROTOCOL_LEVEL);
}
