#include "views/job_plain.h"

#include "format/json_record.h"

static const unsigned part_needs[] = {
    [JOB_PART_SHAPE] = JOB_SHAPE, [JOB_PART_DETAILS] = JOB_DETAILS
};

static struct cell number_or(struct cell number, const char *none)
{
    return number.number || !none ? number : cell_ranked(0, none);
}

struct cell job_plain_cell(const struct job_field *field, const struct job_row *row,
                           const char *none)
{
    const void *parts[] = { [JOB_PART_TERMS] = row->job->terms,
                            [JOB_PART_SHAPE] = row->shape,
                            [JOB_PART_DETAILS] = row->details };
    const void *member = (const char *)parts[field->part] + field->offset;
    switch (field->type) {
    case JOB_FIELD_TEXT:
        return cell_free_text(*(char *const *)member, none);
    case JOB_FIELD_WORDS:
        return cell_text_or(*(char *const *)member, none);
    case JOB_FIELD_FLAG:
    case JOB_FIELD_INTEGER:
        return number_or(cell_count(*(const int32_t *)member), none);
    case JOB_FIELD_COUNT:
        return number_or(cell_count(*(const uint32_t *)member), none);
    case JOB_FIELD_SECONDS:
        return number_or(cell_duration(*(const uint32_t *)member), none);
    case JOB_FIELD_MINUTES:
        return number_or(cell_minutes(*(const uint32_t *)member, "UNLIMITED"), none);
    case JOB_FIELD_DATE:
        return cell_date(*(const int64_t *)member, none ?: row->view->no_date);
    case JOB_FIELD_MEMORY:
        return number_or(cell_memory(*(const uint64_t *)member), none);
    case JOB_FIELD_OTHER:
        break;
    }
    return cell_absent();
}

/* A column is never left out. */
static struct cell column_cell(const struct job_field *field, const struct job_row *row,
                               const char *none)
{
    struct cell cell = job_plain_cell(field, row, none);
    return cell.kind == CELL_ABSENT ? cell_text_or(NULL, row->view->no_text) : cell;
}

static struct cell squeue_cell(const struct field *column, const void *row)
{
    const struct job_field *field = column->key;
    return column_cell(field, row, field->squeue.none);
}

static struct cell sacct_cell(const struct field *column, const void *row)
{
    return column_cell(column->key, row, NULL);
}

void job_plain_for_squeue(const struct job_field *field, void *entry)
{
    *(struct field *)entry = (struct field){
        .name = field->squeue.name,
        .letter = field->squeue.letter,
        .heading = field->squeue.heading,
        .needs = part_needs[field->part],
        .get_keyed = squeue_cell,
        .key = field,
    };
}

void job_plain_for_sacct(const struct job_field *field, void *entry)
{
    *(struct field *)entry = (struct field){
        .name = field->sacct.name,
        .width = field->sacct.width,
        .needs = part_needs[field->part] | (field->sacct.is_on_steps ? 0 : JOB_WHOLE),
        .get_keyed = sacct_cell,
        .key = field,
    };
}

/* The member's constant is the index of its row. */
static void member_write(GString *out, const struct json_member *member, const void *row)
{
    const struct job_field *field = &job_fields[member->constant];
    struct cell cell = job_plain_cell(field, row, NULL);
    if (field->type == JOB_FIELD_MINUTES && cell.kind == CELL_DURATION)
        cell.number /= 60;
    if (cell.kind < CELL_COUNT)
        json_text_append(out, member->key, cell.text);
    else if (field->type == JOB_FIELD_FLAG)
        json_flag_append(out, member->key, cell.number);
    else if (field->json.number == JSON_BARE)
        json_integer_append(out, member->key, cell.number);
    else if (field->json.number == JSON_OPTIONAL && !cell.number)
        json_limit_append(out, member->key, cell_absent());
    else
        json_limit_append(out, member->key, cell);
}

static struct json_member member_of(const struct job_field *field, const char *key)
{
    return (struct json_member){ key, member_write, .constant = (int)(field - job_fields) };
}

void job_plain_for_queue_json(const struct job_field *field, void *entry)
{
    *(struct json_member *)entry = member_of(field, field->json.queue);
}

void job_plain_for_history_json(const struct job_field *field, void *entry)
{
    *(struct json_member *)entry = member_of(field, field->json.history);
}
