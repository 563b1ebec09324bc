/*
 * AcctGatherFilesystemType and AcctGatherInterconnectType: the bytes that the whole node has moved
 * to and from Lustre and the network. The counters have 64 bits, so nothing is sampled on a timer.
 */
#pragma once

#include "model/job.h"
#include "proto/agent.pb-c.h"

void traffic_meter_start(const NodeSettings *settings);
void traffic_meter_stop(void);
/* Sets the kinds that are traffic to totals that never fall. Does nothing unless it is running. */
void traffic_meter_read(uint64_t amounts[METER_KINDS]);
