/* The setters of those keys of slurm.conf whose values have a syntax of their own. */
#pragma once

#include "config/key.h"

config_setter config_set_age;
config_setter config_set_cluster_name;
config_setter config_set_controller_host;
config_setter config_set_exempt_time;
config_setter config_set_first_port;
config_setter config_set_governor;
config_setter config_set_licenses;
config_setter config_set_mpi_default;
config_setter config_set_percent;
config_setter config_set_positive; /* A count of which Slurm takes 0 too. */
config_setter config_set_preempt_mode;
config_setter config_set_sample_seconds;
config_setter config_set_span;
config_setter config_set_store_url;
