/* Reservations as sinfo lists them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/node.pb-c.h"

void reservations_append(GString *out, const ClusterInfo *info, bool with_heading);
