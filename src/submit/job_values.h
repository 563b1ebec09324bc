/* The syntax of each value in a job's request, as setters whose target is a struct job_request. */
#pragma once

#include <stdint.h>

#include "cli/options.h"

/* These set the member at the row's offset. */
option_setter job_set_minutes; /* 0 stands for the row's constant. */
option_setter job_set_date;
option_setter job_set_integer; /* An int32_t. */
option_setter job_set_size;    /* A uint64_t, in MiB. */
option_setter job_set_switch;  /* A bool, from yes or no. No value means yes. */
option_setter job_set_choice;  /* A Terms__Choice, likewise. */
option_setter job_set_stream;  /* A file name pattern, or "none". */
option_setter job_set_hosts;   /* A host list, or the path of a file of them. */
option_setter job_set_immediate;
option_setter job_set_kill_on_bad_exit;
option_setter job_set_kill_signal;
option_setter job_set_relative;
option_setter job_set_wait;

option_setter job_set_cluster;
option_setter job_set_distribution;
option_setter job_set_exclusive;
option_setter job_set_frequency;
option_setter job_set_hint;
option_setter job_set_host_file;
option_setter job_set_layout;
option_setter job_set_mail_types;
option_setter job_set_memory; /* With the scope in the row's constant. */
option_setter job_set_nice;
option_setter job_set_nodes;
option_setter job_set_open_mode;
option_setter job_set_priority;
option_setter job_set_propagate;
option_setter job_set_requeue;
option_setter job_set_switches;
option_setter job_set_warning;

/* The resource limits that a job can take from its submitter, as a mask of 1 << RLIMIT_*. */
uint32_t job_limits_all(void);
