#include "model/store_mark.h"

#include <inttypes.h>
#include <stdio.h>

void store_mark_format(char text[STORE_MARK_TEXT_SIZE], const StoreMark *mark)
{
    snprintf(text, STORE_MARK_TEXT_SIZE,
             "%016" PRIx64 " %016" PRIx64 " %016" PRIx64 " %016" PRIx64 "\n", mark->generation,
             mark->era, mark->commits, mark->last_job_id);
}

bool store_mark_parse(const char *text, StoreMark *mark)
{
    return sscanf(text, "%16" SCNx64 " %16" SCNx64 " %16" SCNx64 " %16" SCNx64, &mark->generation,
                  &mark->era, &mark->commits, &mark->last_job_id) > 0;
}
