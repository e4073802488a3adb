/* What the formats of change events share. */
#include "read/format.h"

#include "base/day.h"
#include "base/hash.h"

void event_names(struct decoding *decoding, const struct json *database, const struct json *table)
{
    if (!node_is(table, JSON_STRING) || !table->text.size) {
        reject(decoding, "the event names no table");
        return;
    }
    decoding->event.table = table->text;
    decoding->event.database = node_is(database, JSON_STRING) ? database->text : bytes_text("");
    if (memchr(table->text.data, 0, table->text.size) ||
        memchr(decoding->event.database.data, 0, decoding->event.database.size))
        reject(decoding, "the name of the event's database or table has a NUL character");
}

void event_time(struct decoding *decoding, const struct json *count, int64_t unit,
                const char *problem)
{
    uint64_t units;
    int64_t time;
    if (node_count(count, &units) && !__builtin_mul_overflow(units, unit, &time) &&
        time < day_midnight(DAY_LAST))
        decoding->event.time = time;
    else
        reject(decoding, problem);
}

bool event_binlog(struct event *event, struct bytes name, const struct json *server_id)
{
    size_t start = name.size;
    while (start && name.data[start - 1] >= '0' && name.data[start - 1] <= '9')
        start--;
    int64_t value;
    if (start == name.size ||
        !int_of_text(bytes_of(name.data + start, name.size - start), &value) || value > UINT32_MAX)
        return false;
    uint64_t server = 0;
    node_count(server_id, &server);
    event->position.file = (uint32_t)value;
    event->log = (struct log_clues){(uint32_t)hash_bytes(bytes_of(name.data, start), 0) | 1,
                                    (uint32_t)server, (uint64_t)value};
    return true;
}
