#include "row/rows.h"

dw_status dw_rows_next(dw_rows *rows, dw_error *err)
{
    err_clear(err);
    bool found = !failed(&rows->err) && rows->next(rows);
    if (failed(&rows->err)) {
        err_copy(err, &rows->err);
        return err->code;
    }
    return found ? DW_OK : DW_DONE;
}

size_t dw_rows_width(const dw_rows *rows)
{
    return rows->width;
}

const char *dw_rows_name(const dw_rows *rows, size_t column)
{
    return column < rows->width ? rows->names[column] : NULL;
}

dw_column dw_rows_column(const dw_rows *rows, size_t column)
{
    return column < rows->width && rows->column ? rows->column(rows, column) : (dw_column){0};
}

const dw_value *dw_rows_value(const dw_rows *rows, size_t column)
{
    return column < rows->width ? &rows->values[column] : NULL;
}

const dw_value *dw_rows_find(const dw_rows *rows, const char *name)
{
    for (size_t i = 0; i < rows->width; i++) {
        if (strcmp(rows->names[i], name) == 0)
            return &rows->values[i];
    }
    return NULL;
}

void dw_rows_close(dw_rows *rows)
{
    if (rows)
        rows->close(rows);
}
