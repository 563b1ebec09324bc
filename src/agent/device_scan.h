/* Detects GPUs, checks the configured device files, and reports both to the controller. */
#pragma once

#include "agent/attempt.h"
#include "agent/net/uplink.h"

struct device_scan;

struct device_scan *device_scan_new(const struct runtime *runtime, struct uplink *uplink);
void device_scan_begin(struct device_scan *device_scan); /* After each Welcome. */
DeviceReport *
device_scan_report(const struct device_scan *device_scan); /* The last, or NULL. Borrowed. */
