/* Where the daemons keep their files unless they are told otherwise. */
#pragma once

#define SYSTEM_CONFIG_PATH "/etc/drover/slurm.conf"
#define SYSTEM_STATE_DIR "/var/lib/drover"
#define SYSTEM_SPOOL_DIR "/var/spool/drover"
