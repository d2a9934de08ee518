#include "cli/span.h"

#include "cli/job_table.h"

json_t *span_request(const struct source *source, const struct view *view)
{
    return source_request(source, "span", view_to_request(view));
}

struct source span_source_of(const struct window *window)
{
    return (struct source){
        .from_option = "--at", .from = window->start, .has_to = true, .to = window->start + 1};
}

void span_show(const struct answer *answer, const char *job, const struct view *view,
               struct buffer *out)
{
    const json_t *window = answer_get(answer, "window");
    if (job)
        show_labelled(out, "", 0, view->columns, "Job %s", job);
    show_heading(window, out);
    if (view->is_by_job) {
        job_table_show_shares(window, answer->catalogue, view->columns, out);
        return;
    }
    show_counters(window, answer->catalogue, view->columns, out);
    show_hot(window, job, view, out);
}
