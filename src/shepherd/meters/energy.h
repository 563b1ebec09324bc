/* AcctGatherEnergyType: what the whole node has consumed since the job began on it. */
#pragma once

#include "proto/agent.pb-c.h"

void energy_meter_start(NodeSettings__Energy source);
void energy_meter_stop(void);
uint64_t energy_meter_joules(void); /* 0 unless it is running. */
