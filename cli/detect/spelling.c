#include "cli/detect/spelling.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/moment.h"
#include "base/text.h"

enum {
    NEXT_ROW_SEC = 12 * 3600,
    OTHER_MONTH_SEC = 20 * 86400,
};

/* The first cell that can be read in two ways. */
struct doubt {
    unsigned line; /* 0 if there is none */
    char text[80];
};

static void doubt_keep(struct doubt *doubt, const struct row *row, const char *text)
{
    if (doubt->line > 0)
        return;
    doubt->line = row->start.line;
    TEXT_COPY(doubt->text, text);
}

/* No cell has shown which mark is the decimal one. */
static int mark_assume(const struct sheet *sheet, const struct doubt *doubt, bool has_plain,
                       char *out, struct buffer *notes, struct error *err)
{
    bool has_comma = strchr(doubt->text, ',');
    bool is_comma_separated = sheet->body.separator == ',';
    *out = has_comma && !is_comma_separated ? ',' : '.';
    if (doubt->line == 0 || (is_comma_separated && !has_comma))
        return 0;
    double with_point = 0, with_comma = 0;
    cell_number(doubt->text, '.', &with_point);
    cell_number(doubt->text, ',', &with_comma);
    /* If every value has the mark, the same shifts are found either way. */
    if (has_plain)
        return error_set(err, -EINVAL,
                         "line %u: \"%s\" may be %g or %g; give --decimal point or --decimal comma",
                         doubt->line, doubt->text, with_point, with_comma);
    buffer_printf(notes, "line %u: \"%s\" is read as %g; if it is %g, give --decimal %s\n",
                  doubt->line, doubt->text, *out == '.' ? with_point : with_comma,
                  *out == '.' ? with_comma : with_point, *out == '.' ? "comma" : "point");
    return 0;
}

static int mark_find(const struct sheet *sheet, char *out, struct buffer *notes, struct error *err)
{
    CLEANUP(row_deinit) struct row row = {0};
    struct row_place place = sheet->body;
    struct doubt doubt = {0};
    bool has_plain = false;
    int status;
    while ((status = sheet_read_row(sheet, &place, &row, err)) > 0) {
        const char *cell = row_cell(&row, sheet->value_column);
        if (!strpbrk(cell, ".,")) {
            has_plain |= strpbrk(cell, "123456789") != NULL;
            continue;
        }
        double number;
        bool fits_point = cell_number(cell, '.', &number);
        bool fits_comma = cell_number(cell, ',', &number);
        *out = fits_point ? '.' : ',';
        if (fits_point != fits_comma)
            return 0;
        if (fits_point)
            doubt_keep(&doubt, &row, cell);
    }
    return status < 0 ? status : mark_assume(sheet, &doubt, has_plain, out, notes, err);
}

static enum date_order first_order(unsigned orders)
{
    return orders & -orders;
}

static int64_t moment_in_order(const char *text, enum date_order order)
{
    struct date date = {0};
    return cell_date(text, order, &date) && date.count > 0 ? date.moments[0] : 0;
}

/* Rows that run on through midnight in one order jump by a month or a year in the others. */
static unsigned orders_without_jump(unsigned orders, const char *previous, const char *text)
{
    unsigned near = 0, far = 0;
    for (unsigned left = orders; left; left &= left - 1) {
        enum date_order order = first_order(left);
        int64_t step = llabs(moment_in_order(text, order) - moment_in_order(previous, order));
        near |= step <= NEXT_ROW_SEC ? order : 0;
        far |= step >= OTHER_MONTH_SEC ? order : 0;
    }
    return near ? orders & ~far : orders;
}

/* The first of `orders` in which the date is another than in the very first; 0 if none. */
static enum date_order differing_order(unsigned orders, const char *text)
{
    int64_t moment = moment_in_order(text, first_order(orders));
    for (unsigned left = orders & (orders - 1); left; left &= left - 1)
        if (moment_in_order(text, first_order(left)) != moment)
            return first_order(left);
    return 0;
}

static const char *order_name(enum date_order order)
{
    if (order == ORDER_YMD)
        return "ymd";
    return order == ORDER_DMY ? "dmy" : "mdy";
}

static int order_refuse(const struct doubt *doubt, unsigned orders, struct error *err)
{
    enum date_order one = first_order(orders), other = differing_order(orders, doubt->text);
    if (!other)
        other = first_order(orders & (orders - 1));
    return error_set(
        err, -EINVAL, "line %u: \"%s\" may be %s or %s; give --date-order %s or --date-order %s",
        doubt->line, doubt->text, moment_format(moment_in_order(doubt->text, one), "%d %B %Y").text,
        moment_format(moment_in_order(doubt->text, other), "%d %B %Y").text, order_name(one),
        order_name(other));
}

static bool is_in_no_order(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 2 || (digits > 0 && text[digits] == ' ');
}

static int order_find(const struct sheet *sheet, enum date_order *out, struct error *err)
{
    CLEANUP(row_deinit) struct row row = {0};
    struct row_place place = sheet->body;
    struct doubt doubt = {0};
    struct time_text previous = {""};
    unsigned orders = ORDER_ANY;
    int status = 0;
    while (orders != first_order(orders) &&
           (status = sheet_read_row(sheet, &place, &row, err)) > 0) {
        struct time_text time = sheet_time(sheet, &row);
        size_t day_size = strcspn(time.text, " T");
        bool is_same_day = strncmp(time.text, previous.text, day_size + 1) == 0;
        if (is_in_no_order(time.text))
            continue;
        unsigned fitting = is_same_day ? orders : orders & cell_date_orders(time.text);
        if (!fitting)
            continue;
        orders = is_same_day || !*previous.text
                     ? fitting
                     : orders_without_jump(fitting, previous.text, time.text);
        if (!is_same_day && differing_order(orders, time.text))
            doubt_keep(&doubt, &row, time.text);
        previous = time;
    }
    *out = first_order(orders);
    if (status < 0)
        return status;
    return orders != *out && doubt.line > 0 ? order_refuse(&doubt, orders, err) : 0;
}

int spelling_find(const struct sheet *sheet, struct spelling *out, struct buffer *notes,
                  struct error *err)
{
    *out = (struct spelling){sheet->options->decimal_mark, sheet->options->date_order};
    int status = out->decimal_mark ? 0 : mark_find(sheet, &out->decimal_mark, notes, err);
    if (status < 0 || out->date_order || !sheet->has_dates)
        return status;
    return order_find(sheet, &out->date_order, err);
}
