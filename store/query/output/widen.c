#include "query/output/widen.h"

#include <stdlib.h>

#include "base/sorter.h"

#define TYPE_BIT(type) (1U << (type))

/* What a column has held so far. */
struct survey {
    unsigned types;
    int whole_digits, scale; /* the most before and after the point, among ints and decimals */
    bool beyond_double;      /* one of those has more digits than a float keeps */
};

struct widened {
    dw_rows rows;
    struct sorter *spool; /* every key is empty, so the rows come back as they were added */
    struct {
        dw_column type;
        bool beyond_double;
    } columns[];
};

static bool has_text(dw_type type)
{
    return type == DW_TEXT || type == DW_DECIMAL || type == DW_JSON;
}

/* ---- Choosing types ---- */

static int larger(int a, int b)
{
    return a > b ? a : b;
}

static void survey_value(struct survey *survey, const dw_value *value)
{
    survey->types |= TYPE_BIT(value->type);
    int whole = 0, scale = 0;
    if (value->type == DW_INT) {
        for (int64_t rest = value->integer; rest; rest /= 10)
            whole++;
        survey->beyond_double |=
            value->integer > INT64_C(1) << 53 || value->integer < -(INT64_C(1) << 53);
    } else if (value->type == DW_DECIMAL) {
        const char *point = memchr(value->text, '.', value->size), *end = value->text + value->size;
        for (const char *at = value->text; at < (point ? point : end); at++)
            whole += whole || (*at != '-' && *at != '0');
        scale = point ? (int)(end - point - 1) : 0;
        survey->beyond_double |= whole + scale > DOUBLE_DIGITS;
    }
    survey->whole_digits = larger(survey->whole_digits, whole);
    survey->scale = larger(survey->scale, scale);
}

/* All zero if the column has numbers that no one type holds. */
static dw_column choose_type(const struct survey *survey, dw_column declared)
{
    const unsigned exact = TYPE_BIT(DW_INT) | TYPE_BIT(DW_DECIMAL);
    unsigned types = (survey->types | TYPE_BIT(declared.type)) & ~TYPE_BIT(DW_NULL);
    if (types & TYPE_BIT(DW_DECIMAL) && !(types & ~exact)) {
        int scale = larger(survey->scale, declared.scale), digits = survey->whole_digits + scale;
        if (declared.type == DW_DECIMAL && scale == declared.scale && digits <= declared.precision)
            return declared;
        return digits <= DECIMAL_DIGITS_MAX ? (dw_column){DW_DECIMAL, DECIMAL_DIGITS_MAX, scale}
                                            : (dw_column){0};
    }
    if (types & TYPE_BIT(DW_FLOAT) && !(types & ~(exact | TYPE_BIT(DW_FLOAT))))
        return (dw_column){.type = survey->beyond_double ? DW_NULL : DW_FLOAT};
    if (types == (TYPE_BIT(DW_INT) | TYPE_BIT(DW_BOOL)))
        return (dw_column){.type = DW_INT};
    return (dw_column){.type = __builtin_popcount(types) == 1 ? (dw_type)__builtin_ctz(types)
                                                              : DW_TEXT};
}

/* ---- The spool: a row is each value's type, then its counted text or its eight bytes ---- */

const char *spool_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static void spool_value(struct buf *row, const dw_value *value)
{
    buf_byte(row, (uint8_t)value->type);
    if (has_text(value->type))
        buf_counted(row, bytes_of(value->text, value->size));
    else if (value->type != DW_NULL)
        buf_fixed(row, (uint64_t)value->integer, 8);
}

static void spool_rows(struct widened *self, dw_rows *rows, struct survey *surveys)
{
    dw_error *err = &self->rows.err;
    struct buf row = {.err = err};
    while (!failed(err) && !failed(&rows->err) && rows->next(rows)) {
        row.size = 0;
        for (size_t i = 0; i < rows->width; i++) {
            survey_value(&surveys[i], &rows->values[i]);
            spool_value(&row, &rows->values[i]);
        }
        void *room = failed(err) ? NULL : sorter_add(self->spool, bytes_text(""), row.size);
        if (room)
            put_bytes(room, buf_view(&row));
        if (sorter_full(self->spool))
            sorter_spill(self->spool);
    }
    buf_free(&row);
    err_copy(err, &rows->err);
}

static bool widened_next(dw_rows *rows)
{
    struct bytes key, row;
    if (!sorter_next(((struct widened *)rows)->spool, &key, &row))
        return false;
    struct unpack in = unpack_of(row);
    for (dw_value *value = rows->values; value < rows->values + rows->width; value++) {
        *value = (dw_value){.type = (dw_type)take_fixed(&in, 1)};
        if (has_text(value->type)) {
            struct bytes text = take_counted(&in);
            value->text = (const char *)text.data;
            value->size = text.size;
        } else if (value->type != DW_NULL) {
            value->integer = (int64_t)take_fixed(&in, 8);
        }
    }
    return true;
}

static dw_column widened_column(const dw_rows *rows, size_t column)
{
    return ((const struct widened *)rows)->columns[column].type;
}

bool widened_beyond_double(const dw_rows *widened, size_t column)
{
    return ((const struct widened *)widened)->columns[column].beyond_double;
}

static void widened_close(dw_rows *rows)
{
    sorter_free(((struct widened *)rows)->spool);
    free(rows->values);
    free(rows);
}

dw_rows *rows_widened(dw_rows *rows, dw_error *err)
{
    struct widened *self = alloc(err, 1, sizeof *self + rows->width * sizeof *self->columns);
    if (!self)
        return NULL;
    self->rows = (dw_rows){.width = rows->width,
                           .names = rows->names,
                           .next = widened_next,
                           .close = widened_close,
                           .column = widened_column};
    dw_error *own = &self->rows.err;
    self->spool = sorter_new(spool_folder(), own);
    self->rows.values = alloc(own, rows->width, sizeof(dw_value));
    struct survey *surveys = alloc(own, rows->width, sizeof *surveys);
    if (!failed(own))
        spool_rows(self, rows, surveys);
    for (size_t i = 0; i < rows->width && !failed(own); i++) {
        self->columns[i].type = choose_type(&surveys[i], dw_rows_column(rows, i));
        self->columns[i].beyond_double = surveys[i].beyond_double;
        if (self->columns[i].type.type == DW_NULL)
            err_set(own, DW_USAGE,
                    "no one type holds every number of the column '%s' exactly: write "
                    "cast(... as real) to round them, or cast(... as text) to keep them",
                    rows->names[i]);
    }
    free(surveys);
    if (err_copy(err, own))
        return &self->rows;
    widened_close(&self->rows);
    return NULL;
}
