#include "cli/history/chart.h"

#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/moment.h"
#include "cli/shared/layout.h"

enum {
    ROWS = 12,
    ROWS_PER_LABEL = 3,
    EIGHTHS = 8,
    MARGIN = 9, /* a label, a space and the axis */
    LEAST_WIDTH = 10,
    MOST_WIDTH = 400,
};

struct glyphs {
    const char *levels[EIGHTHS + 1]; /* a cell filled by so many eighths; the first is for zero */
    const char *peak, *upright, *upright_tick, *corner, *flat, *flat_tick;
};

static const struct glyphs unicode_glyphs = {
    {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, "·", "│", "┤", "└", "─", "┬"};
static const struct glyphs ascii_glyphs = {
    {"_", ".", ".", ".", ":", ":", ":", "#", "#"}, "^", "|", "+", "+", "-", "+"};

struct bar {
    double weight; /* 0 in a gap */
    double value;
    double peak;
};

struct plot {
    const struct chart *chart;
    const struct glyphs *glyphs;
    int width;
    double bottom;
    double label_step;
    bool has_peak;
    struct bar bars[MOST_WIDTH];
};

int chart_capacity(int columns)
{
    return MIN(MAX(columns - MARGIN - 1, LEAST_WIDTH), MOST_WIDTH);
}

static int column_at(const struct plot *plot, int64_t moment)
{
    const struct chart *chart = plot->chart;
    double share = (double)(moment - chart->start) / (double)MAX(chart->end - chart->start, 1);
    return (int)lround(fmin(fmax(share, 0), 1) * plot->width);
}

static void bars_fill(struct plot *plot)
{
    for (size_t i = 0; i < plot->chart->count; i++) {
        const struct chart_point *point = &plot->chart->points[i];
        int first = MIN(column_at(plot, point->start), plot->width - 1);
        int end = MAX(column_at(plot, point->end), first + 1);
        double weight = (double)MAX(point->end - point->start, 1) / (end - first);
        for (struct bar *bar = &plot->bars[first]; bar < &plot->bars[end]; bar++) {
            bar->peak = bar->weight > 0 ? fmax(bar->peak, point->peak) : point->peak;
            bar->weight += weight;
            bar->value += (point->value - bar->value) * (weight / bar->weight);
        }
    }
}

/* The least step with few digits whose labels take in all values, and 0. */
static void scale_choose(struct plot *plot)
{
    static const double round_steps[] = {1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20};
    const double steps = (double)ROWS / ROWS_PER_LABEL;
    double least = 0, most = 0;
    for (int x = 0; x < plot->width; x++) {
        least = fmin(least, plot->bars[x].value);
        most = fmax(most, fmax(plot->bars[x].value, plot->bars[x].peak));
    }
    most = most > least ? most : 1;
    double magnitude = pow(10, floor(log10(most / steps - least / steps)));
    for (size_t i = 0; i < ARRAY_SIZE(round_steps); i++) {
        plot->label_step = round_steps[i] * magnitude;
        plot->bottom = floor(least / plot->label_step) * plot->label_step;
        if (plot->bottom + steps * plot->label_step >= most * (1 - 1e-9))
            return;
    }
}

/* Anything above the bottom shows, however small it is. */
static int eighths_of(const struct plot *plot, double value)
{
    double eighths = (value - plot->bottom) / plot->label_step * ROWS_PER_LABEL * EIGHTHS;
    return eighths > 0 ? (int)lround(fmin(fmax(eighths, 1), ROWS * EIGHTHS)) : 0;
}

static const char *cell_glyph(struct plot *plot, const struct bar *bar, int row)
{
    if (bar->weight == 0)
        return " ";
    int filled = eighths_of(plot, bar->value) - row * EIGHTHS;
    if (filled > 0 || row == 0)
        return plot->glyphs->levels[MIN(filled, EIGHTHS)];
    int to_peak = eighths_of(plot, bar->peak) - row * EIGHTHS;
    bool is_peak = to_peak > 0 && to_peak <= EIGHTHS && to_peak - filled >= EIGHTHS / 2;
    plot->has_peak |= is_peak;
    return is_peak ? plot->glyphs->peak : " ";
}

/* A label is the value at the top of its line. */
static void margin_show(const struct plot *plot, int rows_below, struct buffer *out)
{
    bool has_label = rows_below % ROWS_PER_LABEL == 0;
    double value = plot->bottom + plot->label_step * rows_below / ROWS_PER_LABEL;
    value = fabs(value) < plot->label_step / 1000 ? 0 : value;
    const char *axis = has_label ? plot->glyphs->upright_tick : plot->glyphs->upright;
    buffer_printf(out, "%*s %s", MARGIN - 2, has_label ? show_short_number(value).text : "",
                  rows_below ? axis : plot->glyphs->corner);
}

static void rows_show(struct plot *plot, struct buffer *out)
{
    for (int row = ROWS - 1; row >= 0; row--) {
        margin_show(plot, row + 1, out);
        for (int x = 0; x < plot->width; x++)
            buffer_append_text(out, cell_glyph(plot, &plot->bars[x], row));
        show_line_end(out);
    }
}

static struct moment_text tick_label(int64_t moment, int64_t step)
{
    if (step >= 28 * SEC_PER_DAY)
        return moment_format(moment, "%F");
    if (step < 60)
        return moment_format(moment, "%T");
    bool is_day = step >= SEC_PER_DAY || (moment + moment_zone_offset(moment)) % SEC_PER_DAY == 0;
    return moment_format(moment, is_day ? "%b %d" : "%R");
}

static int64_t tick_step(const struct plot *plot)
{
    static const int seconds[] = {1,   2,   5,    10,   15,   30,    60,    120,  300,
                                  600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    double seconds_per_column = (double)(plot->chart->end - plot->chart->start) / plot->width;
    for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
        if (seconds[i] >= seconds_per_column * (seconds[i] < 60 ? 12 : 9))
            return seconds[i];
    int64_t days = 1;
    while ((double)(days * SEC_PER_DAY) < seconds_per_column * (days < 28 ? 9 : 13))
        days = days == 4 ? 7 : days * 2;
    return days * SEC_PER_DAY;
}

/* Ticks fall on round times of the local clock. `labels` is the line below the axis. */
static void ticks_place(const struct plot *plot, bool *is_tick, struct buffer *labels)
{
    const struct chart *chart = plot->chart;
    int64_t step = tick_step(plot);
    int64_t offset = moment_zone_offset(chart->start);
    for (int64_t reading = (chart->start + offset) / step * step;
         reading - offset < chart->end + step; reading += step) {
        int64_t moment = reading - (step > 3600 ? moment_zone_offset(reading - offset) : offset);
        struct moment_text label = tick_label(moment, step);
        int x = column_at(plot, moment);
        int length = (int)strlen(label.text);
        int indent = MIN(x - length / 2, plot->width - length) + MARGIN - (int)labels->size;
        if (moment < chart->start || x >= plot->width || indent < 1)
            continue;
        is_tick[x] = true;
        buffer_printf(labels, "%*s%s", indent, "", label.text);
    }
}

static void axis_show(const struct plot *plot, struct buffer *out)
{
    bool is_tick[MOST_WIDTH] = {false};
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    ticks_place(plot, is_tick, &labels);
    margin_show(plot, 0, out);
    for (int x = 0; x < plot->width; x++)
        buffer_append_text(out, is_tick[x] ? plot->glyphs->flat_tick : plot->glyphs->flat);
    buffer_printf(out, "\n%s\n", buffer_text(&labels));
}

static void legend_show(const struct plot *plot, struct buffer *out)
{
    bool has_gap = false;
    for (int x = 0; x < plot->width; x++)
        has_gap |= plot->bars[x].weight == 0;
    if (!has_gap && !plot->has_peak)
        return;
    buffer_printf(out, "%*s", MARGIN, "");
    if (plot->has_peak)
        buffer_printf(out, "%s highest window   ", plot->glyphs->peak);
    buffer_append_text(out, has_gap ? "blank: no value" : "");
    show_line_end(out);
}

void chart_show(const struct chart *chart, struct buffer *out)
{
    struct plot plot = {
        .chart = chart,
        .glyphs = chart->has_unicode ? &unicode_glyphs : &ascii_glyphs,
        .width = chart_capacity(chart->columns),
    };
    bars_fill(&plot);
    scale_choose(&plot);
    rows_show(&plot, out);
    axis_show(&plot, out);
    legend_show(&plot, out);
}
