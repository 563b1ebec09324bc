/* AMD's GPUs, as the kernel's amdgpu driver describes them in /sys. */
#pragma once

#include "proto/node.pb-c.h"

/* In the order in which ROCm counts them, with the kernel's CPUs as cores. Caller frees. */
DeviceReport *amdgpu_detect(void);
