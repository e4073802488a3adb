/* The fewest decimal digits that stand for a binary floating-point number. */
#ifndef MYSQL_SHORTEST_H
#define MYSQL_SHORTEST_H

#ifdef __cplusplus
extern "C" {
#endif

enum { SHORTEST_TEXT_BYTES = 32 };

/* Writes them as printf's %e would, such as "-1.5e+20", with a final NUL. */
void shortest_print(double value, char text[SHORTEST_TEXT_BYTES]);

/* The double that they spell: 1.1 for the float nearest to 1.1. */
double shortest_widen(float value);

#ifdef __cplusplus
}
#endif
#endif
