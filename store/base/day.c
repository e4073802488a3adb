/* The arithmetic counts years from March, so that the leap day is a year's last. */
#include "base/day.h"

enum { MARCH_TO_JANUARY_DAYS = 306, ERA_DAYS = 146097 };

static const char OPEN_TEXT[] = "9999-99-99";

dw_day day_of_date(int year, int month, int day)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1)
        return DW_DAY_NONE;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (day > lengths[month - 1] + (month == 2 && leap))
        return DW_DAY_NONE;
    int years = year - (month < 3);
    int months = month < 3 ? month + 9 : month - 3;
    return years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day -
           MARCH_TO_JANUARY_DAYS;
}

/* -1 unless all are digits. */
static int number_of(const uint8_t *digits, size_t count)
{
    int number = 0;
    for (size_t i = 0; i < count; i++) {
        if (digits[i] < '0' || digits[i] > '9')
            return -1;
        number = number * 10 + (digits[i] - '0');
    }
    return number;
}

dw_day day_of_text(struct bytes text)
{
    if (text.size != 10 || text.data[4] != '-' || text.data[7] != '-')
        return DW_DAY_NONE;
    if (bytes_are(text, OPEN_TEXT))
        return DW_DAY_OPEN;
    return day_of_date(number_of(text.data, 4), number_of(text.data + 5, 2),
                       number_of(text.data + 8, 2));
}

dw_day day_of_wall(int64_t wall)
{
    return (dw_day)(wall / DAY_MICROS - (wall % DAY_MICROS < 0) + DAY_1970);
}

static char *print_pair(char *out, uint32_t number)
{
#define TEN(tens)                                                                                  \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
    static const char PAIRS[] =
        TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6") TEN("7") TEN("8") TEN("9");
#undef TEN
    return (char *)memcpy(out, PAIRS + (size_t)2 * number, 2) + 2;
}

char *day_print(char *out, dw_day day)
{
    if (day >= DW_DAY_OPEN)
        return (char *)put_bytes((uint8_t *)out, bytes_text(OPEN_TEXT));
    uint32_t quarters = 4 * (uint32_t)((day > 0 ? day : 0) + MARCH_TO_JANUARY_DAYS - 1) + 3;
    uint32_t century = quarters / ERA_DAYS;
    uint32_t in_century = quarters % ERA_DAYS | 3;
    uint32_t in_year = in_century % 1461 / 4;
    uint32_t months = (5 * in_year + 2) / 153;
    uint32_t year = 100 * century + in_century / 1461 + (months >= 10);
    out = print_pair(print_pair(out, year / 100), year % 100);
    *out++ = '-';
    out = print_pair(out, months < 10 ? months + 3 : months - 9);
    *out++ = '-';
    return print_pair(out, in_year - (153 * months + 2) / 5 + 1);
}

char *wall_print(char *out, int64_t wall)
{
    int64_t in_day = wall % DAY_MICROS + (wall % DAY_MICROS < 0 ? DAY_MICROS : 0);
    uint32_t seconds = (uint32_t)(in_day / SECOND);
    uint32_t micros = (uint32_t)(in_day % SECOND);
    out = day_print(out, day_of_wall(wall));
    *out++ = ' ';
    out = print_pair(out, seconds / 3600);
    *out++ = ':';
    out = print_pair(out, seconds / 60 % 60);
    *out++ = ':';
    out = print_pair(out, seconds % 60);
    if (micros == 0)
        return out;
    *out++ = '.';
    out = print_pair(out, micros / 10000);
    return print_pair(print_pair(out, micros / 100 % 100), micros % 100);
}

dw_status dw_day_parse(const char *text, dw_day *day, dw_error *err)
{
    err_clear(err);
    *day = day_of_text(bytes_text(text));
    if (*day == DW_DAY_NONE)
        err_set(err, DW_USAGE, "'%.60s' is not a day of the calendar, written YYYY-MM-DD", text);
    return err->code;
}

char *dw_day_format(dw_day day, char text[DW_DAY_TEXT_BYTES])
{
    *day_print(text, day) = '\0';
    return text;
}
