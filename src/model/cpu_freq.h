/* --cpu-freq: a governor, a frequency, or MIN-MAX[:GOVERNOR]. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define GOVERNORS "conservative,ondemand,performance,powersave,schedutil"
#define FREQUENCY_VARIABLE "SLURM_CPU_FREQ_REQ"

/* In kHz, or one of these, which each CPU has a figure of its own for. 0 leaves it as it is. */
enum {
    FREQUENCY_LOW = -1,
    FREQUENCY_MEDIUM = -2,
    FREQUENCY_BELOW_HIGH = -3,
    FREQUENCY_HIGH = -4,
};

/* One frequency is both bounds, which holds with drivers that have no userspace governor too. */
struct frequency {
    int64_t least;
    int64_t most;
    char governor[16]; /* As the kernel spells it, or empty. */
};

bool frequency_parse(const char *text, struct frequency *frequency, GError **error);
