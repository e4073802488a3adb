#include "query/answer.h"

#include <stdalign.h>
#include <stdlib.h>

static size_t aligned(size_t size)
{
    return (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

void *answer_new(const struct schema *schema, const struct relation *relation, size_t size,
                 dw_error *err)
{
    size_t width = shown_width(relation);
    size_t values_at = aligned(size);
    size_t names_at = values_at + width * sizeof(dw_value);
    size_t view_at = aligned(names_at + width * sizeof(char *));
    /* Not zeroed: clearing these kilobytes would be a measurable part of a lookup. */
    char *block = malloc(view_at + decoded_size(relation));
    if (!block) {
        err_memory(err);
        return NULL;
    }
    dw_value *values = (void *)(block + values_at);
    const char **names = (void *)(block + names_at);
    for (size_t i = 0; i < width; i++) {
        values[i] = (dw_value){.type = DW_NULL};
        names[i] = shown_name(relation, i);
    }
    struct answer *answer = (void *)block;
    answer->rows.width = width;
    answer->rows.names = names;
    answer->rows.values = values;
    answer->rows.column = NULL;
    answer->rows.split = NULL;
    err_clear(&answer->rows.err);
    answer->schema = schema_retain(schema);
    answer->relation = relation;
    answer->decoded = block + view_at;
    return answer;
}

void answer_free(dw_rows *rows)
{
    schema_release(((struct answer *)rows)->schema);
    free(rows);
}

HOT_PATH bool answer_expand(const dw_rows *rows, const void *reference, dw_value *values,
                            void *scratch, dw_error *err)
{
    const struct answer *answer = (const struct answer *)rows;
    struct decoded *decoded = decoded_of(scratch, answer->schema, answer->relation, reference, err);
    if (decoded)
        decoded_values(decoded, rows->width, values);
    return decoded != NULL;
}

bool answer_show(struct answer *answer, const struct row_ref *row)
{
    return answer_expand(&answer->rows, row, answer->rows.values, answer->decoded,
                         &answer->rows.err);
}
