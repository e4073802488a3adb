/* For a terminal, a field is first written as for a file, and then made visible. */
#include "query/output/format.h"

#include <math.h>
#include <stdlib.h>

static bool is_json(const struct format *format)
{
    return format->output.format == DW_FORMAT_JSONL || format->output.format == DW_FORMAT_JSON;
}

/* ---- Values ---- */

static void add_json(const struct format *format, struct buf *out, const dw_value *value)
{
    struct room room;
    if (value->type == DW_NULL || (value->type == DW_FLOAT && isnan(value->real))) {
        buf_add(out, "null", 4);
    } else if (value->type == DW_FLOAT && isinf(value->real)) {
        buf_bytes(out, bytes_text(value->real < 0 ? "-9e999" : "9e999")); /* as SQLite does */
    } else if (value->type == DW_TEXT && !value->plain) {
        json_write_string(out, bytes_of(value->text, value->size));
    } else if (value->type == DW_TEXT || value->type == DW_DATE || value->type == DW_TIMESTAMP) {
        buf_byte(out, '"');
        buf_bytes(out, output_text(&format->output, value, &room));
        buf_byte(out, '"');
    } else {
        buf_bytes(out, output_text(&format->output, value, &room));
    }
}

static void add_for_file(const struct format *format, struct buf *out, const dw_value *value)
{
    if (is_json(format))
        add_json(format, out, value);
    else
        delimited_add(&format->output, value, 1, out);
}

static void add_for_terminal(const struct format *format, struct buf *out, const dw_value *value)
{
    struct buf field = {.err = out->err};
    add_for_file(format, &field, value);
    visible_add(out, format->locale, buf_view(&field), is_json(format));
    buf_free(&field);
}

static void add_value(const struct format *format, struct buf *out, const dw_value *value)
{
    if (format->output.terminal)
        add_for_terminal(format, out, value);
    else
        add_for_file(format, out, value);
}

static void add_name(const struct format *format, struct buf *out, size_t column)
{
    const char *name = format->names[column];
    add_value(format, out, &(dw_value){.type = DW_TEXT, .text = name, .size = strlen(name)});
}

/* ---- Rows ---- */

static void add_object(const struct format *format, const dw_value *values, struct buf *out)
{
    buf_byte(out, '{');
    for (size_t i = 0, at = 0; i < format->width; at = format->key_ends[i++]) {
        buf_add(out, format->keys.data + at, format->key_ends[i] - at);
        add_value(format, out, &values[i]);
    }
    buf_byte(out, '}');
}

static void add_fields(const struct format *format, const dw_value *values, struct buf *out)
{
    for (size_t i = 0; i < format->width; i++) {
        if (i)
            buf_byte(out, delimited_separator(format->output.format));
        add_value(format, out, &values[i]);
    }
}

void format_head(const struct format *format, struct buf *out)
{
    if (format->output.format == DW_FORMAT_JSON)
        buf_byte(out, '[');
    if (format->output.format != DW_FORMAT_CSV && format->output.format != DW_FORMAT_TSV)
        return;
    for (size_t i = 0; i < format->width; i++) {
        if (i)
            buf_byte(out, delimited_separator(format->output.format));
        add_name(format, out, i);
    }
    buf_byte(out, '\n');
}

void format_row(const struct format *format, const dw_value *values, bool first, struct buf *out)
{
    if (format->output.format == DW_FORMAT_JSON) {
        if (!first)
            buf_add(out, ",\n", 2);
        add_object(format, values, out);
        return;
    }
    if (format->output.format == DW_FORMAT_JSONL)
        add_object(format, values, out);
    else if (format->output.terminal)
        add_fields(format, values, out);
    else
        delimited_add(&format->output, values, format->width, out);
    buf_byte(out, '\n');
}

void format_tail(const struct format *format, struct buf *out)
{
    if (format->output.format == DW_FORMAT_JSON)
        buf_add(out, "]\n", 2);
}

bool format_send(const struct format *format, struct buf *out)
{
    if (out->size && !failed(out->err)) {
        int error = format->output.write(format->output.context, (char *)out->data, out->size);
        if (error)
            err_system(out->err, error, "cannot write the output");
    }
    out->size = 0;
    return !failed(out->err);
}

/* ---- Opening ---- */

static void write_keys(struct format *format, dw_error *err)
{
    format->key_ends = alloc(err, format->width + 1, sizeof *format->key_ends);
    for (size_t i = 0; format->key_ends && i < format->width; i++) {
        if (i)
            buf_byte(&format->keys, ',');
        add_name(format, &format->keys, i);
        buf_byte(&format->keys, ':');
        format->key_ends[i] = format->keys.size;
    }
}

bool format_open(struct format *format, const dw_rows *rows, const dw_output *output, dw_error *err)
{
    *format = (struct format){
        .output = *output, .width = rows->width, .names = rows->names, .keys = {.err = err}};
    if ((unsigned)output->format > DW_FORMAT_PARQUET && output->format != DW_FORMAT_XLSX)
        return err_set(err, DW_USAGE, "%d is not a dw_format for rows", (int)output->format);
    if (output->open_end < DW_DAY_NONE || output->open_end > DW_DAY_OPEN)
        return err_set(err, DW_USAGE, "%d is not a dw_day", output->open_end);
    if (output->terminal || output->format == DW_FORMAT_TABLE)
        format->locale = visible_locale(err);
    if (!failed(err) && is_json(format))
        write_keys(format, err);
    return !failed(err);
}

void format_close(struct format *format)
{
    if (format->locale)
        freelocale(format->locale);
    buf_free(&format->keys);
    free(format->key_ends);
}
