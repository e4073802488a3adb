/* date and timestamp.
 *
 *   date:       its dw_day, as a varint
 *   timestamp:  a varint: zigzag seconds and then a 0 bit, or, only where there is a fraction,
 *               zigzag microseconds and then a 1 bit */
#include "row/moment.h"
#include "row/types.h"

static bool refuse_spelling(const struct parsing *p, enum spelling spelling)
{
    switch (spelling) {
    case SPELLING_ZERO:
        return parse_null(p);
    case SPELLING_AMBIGUOUS:
        return parse_refuse(p, worded("could be day-first or month-first: give the date order"));
    case SPELLING_SHORT_YEAR:
        return parse_refuse(p, "has a year of two digits: write all four");
    case SPELLING_NO_SUCH_DAY:
        return parse_refuse(p, "is no day of the calendar");
    default:
        return parse_refuse(p, "is not a %s",
                            p->type->id == DW_DATE ? "date such as 2020-06-14"
                                                   : "timestamp such as 2020-06-14 08:05:00");
    }
}

static bool is_debezium_number(const struct parsing *p)
{
    return p->input->meaning == MEANING_DEBEZIUM && p->input->type == JSON_NUMBER;
}

static bool date_parse(const struct parsing *p)
{
    if (is_debezium_number(p)) {
        int64_t days;
        if (!int_of_text(p->text, &days) || days < DAY_FIRST - DAY_1970 ||
            days > DAY_LAST - DAY_1970)
            return parse_refuse(p,
                                "is no count of days since 1970 in the years 1 to 9999: it may be "
                                "infinity, or a DATETIME, which needs a timestamp column");
        return parse_varint(p, (uint64_t)(days + DAY_1970));
    }
    struct moment moment;
    enum spelling spelling = moment_scan(p->text, p->rules->date_order, &moment);
    if (spelling != SPELLING_GOOD)
        return refuse_spelling(p, spelling);
    if (moment.clock)
        return parse_refuse(p, "has a time of day, which needs a timestamp column");
    return parse_varint(p, (uint64_t)moment.day);
}

static bool date_decode(const struct type *type, struct bytes cell, dw_value *value,
                        struct room *room)
{
    (void)type, (void)room;
    uint64_t day;
    bool good = varint_of_cell(cell, &day) && day >= DAY_FIRST && day <= DW_DAY_OPEN;
    value->integer = (int64_t)day;
    return good;
}

static char *date_text(char *out, const dw_value *value)
{
    return day_print(out, (dw_day)value->integer);
}

const struct type_class date_class = {
    .name = "date",
    .shape = SHAPE_VARINT,
    .parse = date_parse,
    .decode = date_decode,
    .print = date_text,
    .key_add = key_add_unsigned,
    .key_take = key_take_unsigned,
};

static uint64_t wall_pack(int64_t wall)
{
    return wall % SECOND ? zigzag(wall) << 1 | 1 : zigzag(wall / SECOND) << 1;
}

static bool wall_of_cell(struct bytes cell, int64_t *wall)
{
    uint64_t bits;
    return varint_of_cell(cell, &bits) &&
           !__builtin_mul_overflow(unzigzag(bits >> 1), bits & 1 ? 1 : SECOND, wall) &&
           wall_in_range(*wall);
}

static bool parse_wall(const struct parsing *p, int64_t wall)
{
    return wall_in_range(wall) ? parse_varint(p, wall_pack(wall))
                               : parse_refuse(p, "falls outside the years 1 to 9999");
}

/* A time that was written without an offset. */
static bool parse_local(const struct parsing *p, int64_t wall)
{
    const struct zone *zone = p->input->meaning == MEANING_INSTANT ? NULL : p->type->zone;
    return parse_wall(p, zone ? zone_wall(p->rules->zone, zone_instant(zone, wall)) : wall);
}

static bool parse_count(const struct parsing *p)
{
    static const char *const units[] = {"milliseconds", "microseconds", "nanoseconds"};
    enum time_unit unit = p->type->unit;
    int64_t count, wall;
    bool is_count = int_of_text(p->text, &count) &&
                    !__builtin_mul_overflow(count, unit == UNIT_MS ? 1000 : 1, &wall);
    if (is_count && unit == UNIT_NS)
        wall = count / 1000 - (count % 1000 < 0);
    if (!is_count || !wall_in_range(wall))
        return parse_refuse(
            p,
            "is no time of the years 1 to 9999 in %s since 1970: unless it is "
            "infinity, check the column's \"unit\", which is \"ms\", \"us\" or \"ns\"",
            units[unit]);
    return parse_local(p, wall);
}

static bool timestamp_parse(const struct parsing *p)
{
    /* Only Debezium is known to count since 1970, unless the column says that its producer does. */
    if (is_debezium_number(p) || (p->input->type == JSON_NUMBER && p->type->unit != UNIT_MS))
        return parse_count(p);
    struct moment moment;
    enum spelling spelling = moment_scan(p->text, p->rules->date_order, &moment);
    if (spelling != SPELLING_GOOD)
        return refuse_spelling(p, spelling);
    int64_t wall = day_midnight(moment.day) + moment.clock;
    return moment.zoned ? parse_wall(p, zone_wall(p->rules->zone, wall - moment.offset))
                        : parse_local(p, wall);
}

static bool timestamp_decode(const struct type *type, struct bytes cell, dw_value *value,
                             struct room *room)
{
    (void)type, (void)room;
    return wall_of_cell(cell, &value->integer);
}

static char *timestamp_text(char *out, const dw_value *value)
{
    return wall_print(out, value->integer);
}

static bool timestamp_key_add(struct key *key, const struct type *type, struct bytes cell)
{
    (void)type;
    int64_t wall;
    return wall_of_cell(cell, &wall) && key_put_int(key, wall);
}

static bool timestamp_key_take(struct unpack *key, const struct type *type, struct cell *cell,
                               struct key_room *room)
{
    (void)type;
    int64_t wall;
    return key_get_int(key, &wall) && wall_in_range(wall) &&
           key_keep_varint(room, wall_pack(wall), cell);
}

const struct type_class timestamp_class = {
    .name = "timestamp",
    .shape = SHAPE_VARINT,
    .parse = timestamp_parse,
    .decode = timestamp_decode,
    .print = timestamp_text,
    .key_add = timestamp_key_add,
    .key_take = timestamp_key_take,
};
