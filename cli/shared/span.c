#include "cli/shared/span.h"

#include "cli/shared/charge.h"
#include "cli/shared/job_table.h"

json_t *span_request(const struct source *source, const struct view *view)
{
    return source_request(source, "span", view_to_request(view));
}

struct source span_source_of(const struct window *window)
{
    return (struct source){
        .from_option = "--at", .from = window->start, .has_to = true, .to = window->start + 1};
}

json_t *span_window(const struct answer *answer)
{
    static const char *const parts[] = {"jobs", "other_jobs", "system", "unattributed"};
    json_t *window = answer_get(answer, "window");
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (answer_get(answer, parts[i]))
            json_object_set(window, parts[i], answer_get(answer, parts[i]));
    return window;
}

static void job_name_show(const struct job *job, int columns, struct buffer *out)
{
    show_labelled(out, "", 0, columns, "Job %s (%s)%s%s%s%s", job->id, job->scheduler,
                  job->user[0] ? " of " : "", job->user, job->name[0] ? ": " : "", job->name);
}

void span_show_heading(const json_t *window, int columns, struct buffer *out)
{
    struct job job = job_from_json(window);
    if (job.id[0])
        job_name_show(&job, columns, out);
    show_heading(window, out);
}

void span_show(const struct answer *answer, const struct view *view, struct buffer *out)
{
    const json_t *window = span_window(answer);
    span_show_heading(window, view->columns, out);
    if (!view->is_by_job) {
        show_counters(window, answer->catalogue, view->columns, out);
        show_hot(window, job_from_json(window).id[0], view, out);
    } else if (json_object_size(json_object_get(json_object_get(window, "system"), "metrics"))) {
        job_table_show_shares(window, answer->catalogue, view->columns, out);
        charge_show_jobs(window, view->columns, out);
    } else {
        show_labelled(out, "", 0, view->columns,
                      "Jobs were not counted then, or history no longer has them; `perfgauge "
                      "status` says whether they are counted now.");
    }
}
