#include "cli/diff/operand.h"

#include <inttypes.h>
#include <string.h>

#include "base/moment.h"
#include "cli/shared/ask.h"
#include "model/waits.h"

#define JOB_PREFIX "job:"
#define RAN_TO_END "its end"

static int time_parse(const char *text, int64_t now, bool is_end, int64_t *out, struct error *err)
{
    int status = moment_parse(text, now, out, err);
    if (status == -ERANGE)
        return is_end ? 0 : -ENODATA;
    return status;
}

static int span_parse(struct source *source, const char *text, int64_t now, struct error *err)
{
    const char *dots = strstr(text, "..");
    CLEANUP(free) char *from = strndup(text, (size_t)(dots - text));
    if (!from)
        return error_no_memory(err);
    const char *to = dots + strlen("..");
    source->from_option = "--since";
    source->from = 0;
    source->has_to = to[0] && strcmp(to, "now") != 0;
    int status = from[0] ? time_parse(from, now, false, &source->from, err) : 0;
    if (status == 0 && source->has_to)
        status = time_parse(to, now, true, &source->to, err);
    if (status == 0 && source->has_to && source->to <= source->from)
        return error_set(err, -EINVAL, "its end (%s) is not after its start (%s)",
                         moment_format(source->to, "%F %T").text,
                         moment_format(source->from, "%F %T").text);
    return status;
}

/* An id may have an @ of its own, as a templated service does, and so may a time. */
static const char *span_mark_find(const char *text)
{
    const char *dots = strstr(text, "..");
    const char *mark = dots ? memrchr(text, '@', (size_t)(dots - text)) : NULL;
    return mark && mark > text && mark[-1] == '@' ? mark - 1 : mark;
}

/* Cuts MARK and a number from the end of the id, if they are there. */
static void suffix_take(char *id, char mark, uint64_t *number)
{
    char *found = strrchr(id, mark);
    if (found && found > id && text_parse_u64(found + 1, number) == 0)
        *found = '\0';
}

static int job_parse(struct operand *operand, const char *text, int64_t now, struct error *err)
{
    struct source *source = &operand->picking.source;
    const char *mark = span_mark_find(text);
    size_t length = mark ? (size_t)(mark - text) : strlen(text);
    if (length == 0 || length >= sizeof operand->job)
        return error_set(err, -EINVAL, "a job's id has 1 to %zu bytes; `perfgauge jobs` lists them",
                         sizeof operand->job - 1);
    text_copy(operand->job, length + 1, text);
    suffix_take(operand->job, '~', &operand->runs_back);
    suffix_take(operand->job, '#', &source->run);
    source->job = operand->job;
    return mark ? span_parse(source, mark + 1, now, err) : 0;
}

static bool has_scheduler(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz_-");
    return length > 0 && text[length] == ':';
}

int operand_parse(struct operand *operand, char *text, int64_t now, struct error *err)
{
    operand->text = text;
    bool may_be_history = access(text, F_OK) != 0;
    if (may_be_history && text_starts_with(text, JOB_PREFIX))
        return job_parse(operand, text + strlen(JOB_PREFIX), now, err);
    may_be_history &= !strchr(text, '/');
    if (may_be_history && has_scheduler(text))
        return job_parse(operand, text, now, err);
    if (may_be_history && strstr(text, ".."))
        return span_parse(&operand->picking.source, text, now, err);
    if (may_be_history && strcmp(text, "-") != 0)
        return error_set(err, -ENOENT,
                         "there is no such file; a job is job:ID, and a stretch of time is T..T");
    operand->picking.files = &operand->text;
    operand->picking.file_count = 1;
    return 0;
}

static double overlap_sec(const struct job *job, const struct source *source)
{
    double end = job->end > 0 ? job->end : (double)INT64_MAX;
    return MIN(end, source->has_to ? (double)source->to : (double)INT64_MAX) -
           MAX(job->start, (double)source->from);
}

/* The earlier run that was asked for, or the one that was there for most of the time. */
static int run_find(struct operand *operand, const struct config *config, struct error *err)
{
    struct source *source = &operand->picking.source;
    CLEANUP(answer_deinit) struct answer answer = {0};
    json_t *request =
        source_request(&(struct source){.job = source->job}, "job", json_pack("{si}", "limit", 0));
    int status = history_ask_again(config, request, &answer, err);
    if (status < 0)
        return status;
    const json_t *others = answer_get(&answer, "other_runs");
    struct job best = job_from_json(answer_get(&answer, "job"));
    if (operand->runs_back > json_array_size(others))
        return error_set(err, -ENODATA, "history has %zu earlier runs of this job, not %" PRIu64,
                         json_array_size(others), operand->runs_back);
    if (operand->runs_back > 0)
        best = job_from_json(json_array_get(others, operand->runs_back - 1));
    /* An open end is now, and not for ever: else a running job would always win. */
    struct source until_now = *source;
    until_now.to = source->has_to ? MIN(source->to, time(NULL)) : time(NULL);
    until_now.has_to = true;
    for (size_t i = 0; operand->runs_back == 0 && i < json_array_size(others); i++) {
        struct job other = job_from_json(json_array_get(others, i));
        bool is_namesake = other.is_by_environment != best.is_by_environment ||
                           strcmp(other.scheduler, best.scheduler) != 0;
        if (!is_namesake && overlap_sec(&other, &until_now) > overlap_sec(&best, &until_now))
            best = other;
    }
    source->run = best.run;
    return 0;
}

int operand_load(struct operand *operand, const struct config *config, struct error *err)
{
    const struct source *source = &operand->picking.source;
    int status = 0;
    if (source->job && !source->run && (operand->runs_back > 0 || source->from_option))
        status = run_find(operand, config, err);
    if (status == 0)
        status = material_load(config, &operand->picking, &operand->material, err);
    /* A side on which no thread waited is an answer. */
    if (status == 0 && !profile_is_wall(operand->material.profile))
        status = material_require_samples(&operand->material, err);
    if (status == 0 || operand_is_file(operand) || status == -ECONNREFUSED)
        return status;
    return error_wrap(err, status, "%s", operand->text);
}

const json_t *operand_file(const struct operand *operand)
{
    return json_array_get(operand->material.files, 0);
}

/* A service ends when it is stopped, and not when its work is done. */
static bool job_ran_to_end(const struct operand *operand)
{
    const struct source *source = &operand->picking.source;
    const json_t *window = operand->material.window;
    struct job job = job_from_json(window);
    double seconds = json_get_number(window, "seconds");
    return source->job && !source->from_option && job.end > 0 &&
           strcmp(job.scheduler, "systemd") != 0 &&
           json_get_number(window, "gap_seconds") <= seconds / 20 &&
           material_sampled_seconds(&operand->material) >= seconds * 19 / 20;
}

const char *operand_work_end(const struct operand *operand)
{
    if (!operand_is_file(operand))
        return job_ran_to_end(operand) ? RAN_TO_END : NULL;
    const char *subject = json_get_text(operand_file(operand), "subject");
    const char *ending = json_get_text(operand_file(operand), "ended_by");
    if (text_starts_with(subject, "pid ") || text_starts_with(subject, "job "))
        return NULL;
    if (strcmp(ending, "the command's exit") == 0)
        return RAN_TO_END;
    bool is_exact_entry = text_starts_with(ending, "entry ") && !strstr(ending, "later");
    return is_exact_entry || strstr(ending, "perfgauge_stop") ? ending : NULL;
}

struct build operand_build(const struct operand *operand)
{
    const json_t *listed = json_array_get(json_object_get(operand->material.window, "builds"), 0);
    if (!listed)
        return profile_busiest_build(operand->material.profile);
    return (struct build){.path = json_get_text(listed, "path"),
                          .build_id = json_get_text(listed, "build_id")};
}
