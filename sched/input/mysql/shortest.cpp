#include "input/mysql/shortest.h"

#include <charconv>

void shortest_print(double value, char text[SHORTEST_TEXT_BYTES])
{
    *std::to_chars(text, text + SHORTEST_TEXT_BYTES - 1, value, std::chars_format::scientific).ptr =
        '\0';
}

double shortest_widen(float value)
{
    char text[SHORTEST_TEXT_BYTES];
    char *end = std::to_chars(text, text + sizeof text, value, std::chars_format::scientific).ptr;
    double wide = value;
    std::from_chars(text, end, wide);
    return wide;
}
