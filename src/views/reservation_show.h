/* Reservations as scontrol shows them and sinfo lists them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/node.pb-c.h"

void reservation_record_append(GString *out, const Reservation *reservation, bool one_line);
void reservations_append(GString *out, const ClusterInfo *info, bool with_heading);
