/* A spreadsheet guesses the types of CSV, but takes those of a workbook as they are given.
 *
 * 1. A value is a number in the sheet only if it shows every digit there. All else is text.
 * 2. No cell is a formula.
 * 3. What a sheet has no room for is refused, never cut. */
#include "query/output/xlsx.h"

#include <math.h>

#include "base/day.h"
#include "query/output/widen.h"
#include "query/output/zip.h"

/* A sheet's limits. It keeps a number as a double, and counts text in UTF-16. */
enum { SHEET_ROWS = 1 << 20, CELL_UNITS = 32767 };

/* A sheet counts days from 1899-12-30, but programs disagree about those before 1900-03-01. */
enum { DAY_ZERO = 693594, DAY_FIRST_AGREED = DAY_ZERO + 61 };

/* A number of N decimal places has STYLE_PLACES + N. */
enum { STYLE_GENERAL, STYLE_TEXT, STYLE_DATE, STYLE_TIMESTAMP, STYLE_PLACES };
enum { STYLES = STYLE_PLACES + DOUBLE_DIGITS + 1, FIRST_OWN_FORMAT = 164 };

#define XML "<?xml version='1.0' encoding='UTF-8' standalone='yes'?>\n"
#define SCHEMAS "http://schemas.openxmlformats.org/"
#define MAIN "xmlns='" SCHEMAS "spreadsheetml/2006/main'"
#define RELATIONS SCHEMAS "officeDocument/2006/relationships"
#define RELATIONSHIPS(list)                                                                        \
    XML "<Relationships xmlns='" SCHEMAS "package/2006/relationships'>" list "</Relationships>"
#define RELATIONSHIP(type, target)                                                                 \
    "<Relationship Id='" type "' Type='" RELATIONS "/" type "' Target='" target "'/>"
#define CONTENT(part, type)                                                                        \
    "<Override PartName='/xl/" part "' ContentType='application/vnd.openxmlformats-"               \
    "officedocument.spreadsheetml." type "+xml'/>"

/* clang-format off */
static const char *const FIXED_PARTS[][2] = {
    {"[Content_Types].xml",
     XML "<Types xmlns='" SCHEMAS "package/2006/content-types'>"
     "<Default Extension='rels' ContentType='application/vnd.openxmlformats-package.relationships+xml'/>"
     CONTENT("workbook.xml", "sheet.main") CONTENT("styles.xml", "styles")
     CONTENT("worksheets/sheet1.xml", "worksheet") "</Types>"},
    {"_rels/.rels", RELATIONSHIPS(RELATIONSHIP("officeDocument", "xl/workbook.xml"))},
    {"xl/_rels/workbook.xml.rels",
     RELATIONSHIPS(RELATIONSHIP("worksheet", "worksheets/sheet1.xml") RELATIONSHIP("styles", "styles.xml"))},
    {"xl/workbook.xml",
     XML "<workbook " MAIN " xmlns:r='" RELATIONS "'>"
     "<sheets><sheet name='Sheet1' sheetId='1' r:id='worksheet'/></sheets></workbook>"},
};
/* clang-format on */

struct sheet {
    const struct format *format;
    struct zip zip;
    struct buf xml; /* not in the archive yet */
    size_t row;     /* from 1, as a spreadsheet shows it */
    size_t column;
};

static void add(struct sheet *sheet, const char *xml)
{
    buf_bytes(&sheet->xml, bytes_text(xml));
}

static void flush(struct sheet *sheet)
{
    zip_add(&sheet->zip, buf_view(&sheet->xml));
    sheet->xml.size = 0;
}

/* ---- Cells ---- */

/* A character that XML cannot hold is written `_xHHHH_`, and so is a `_` that may start the like.
 */
static void add_text(struct sheet *sheet, struct bytes text)
{
    size_t units = 0;
    buf_printf(&sheet->xml, "<c s='%d' t='inlineStr'><is><t xml:space='preserve'>", STYLE_TEXT);
    for (struct unpack in = unpack_of(text); in.left && units <= CELL_UNITS;) {
        struct bytes rest = bytes_of(in.at, in.left);
        uint8_t byte = *take_bytes(&in, 1).data;
        units += byte >= 0xf0 ? 2 : (byte & 0xc0) != 0x80;
        if (bytes_start(rest, bytes_text("\ufffe")) || bytes_start(rest, bytes_text("\uffff")))
            add(sheet, take_bytes(&in, 2).data[1] & 1 ? "_xFFFF_" : "_xFFFE_");
        else if (byte == '<' || byte == '>' || byte == '&' || byte == '\r')
            buf_printf(&sheet->xml, "&#%d;", byte);
        else if ((byte < ' ' && byte != '\t' && byte != '\n') ||
                 bytes_start(rest, bytes_text("_x")))
            buf_printf(&sheet->xml, "_x%04X_", byte);
        else
            buf_byte(&sheet->xml, byte);
    }
    add(sheet, "</t></is></c>");
    if (units > CELL_UNITS)
        err_set(sheet->xml.err, DW_USAGE,
                "'%s' in row %zu does not fit a spreadsheet's cell of 32,767 characters",
                sheet->format->names[sheet->column], sheet->row);
}

/* An integer or a decimal, from its digits. False if a sheet would lose some, or it is neither. */
static bool add_exact(struct sheet *sheet, struct bytes text)
{
    int digits = 0, places = 0;
    for (size_t i = text.size && text.data[0] == '-'; i < text.size; i++) {
        if (text.data[i] == '.')
            places = (int)(text.size - i - 1);
        else if (text.data[i] < '0' || text.data[i] > '9' || ++digits > DOUBLE_DIGITS)
            return false;
    }
    buf_printf(&sheet->xml, "<c s='%d'><v>%.*s</v></c>", STYLE_PLACES + places, BYTES_ARGS(text));
    return true;
}

static bool add_moment(struct sheet *sheet, int style, int64_t wall)
{
    if (wall < day_midnight(DAY_FIRST_AGREED) || wall % SECOND)
        return false;
    /* In integers, since printing a double depends on the locale. Rounded up, so that a program
     * that drops the fraction of a second still shows this one. */
    int64_t seconds = (wall - day_midnight(DAY_ZERO)) / SECOND;
    buf_printf(&sheet->xml, "<c s='%d'><v>%d.%09d</v></c>", style, (int)(seconds / 86400),
               (int)((seconds % 86400 * 1000000000 + 86399) / 86400));
    return true;
}

/* False if the value must be text. */
static bool add_typed(struct sheet *sheet, const dw_value *value, struct bytes text)
{
    switch (value->type) {
    case DW_NULL:
        add(sheet, "<c/>");
        return true;
    case DW_BOOL:
        add(sheet, value->integer ? "<c t='b'><v>1</v></c>" : "<c t='b'><v>0</v></c>");
        return true;
    case DW_FLOAT:
        if (value->real != 0 && !isnormal(value->real))
            return false;
        buf_printf(&sheet->xml, "<c><v>%.*s</v></c>", BYTES_ARGS(text));
        return true;
    case DW_DATE:
        return add_moment(sheet, STYLE_DATE, day_midnight((dw_day)value->integer));
    case DW_TIMESTAMP:
        return add_moment(sheet, STYLE_TIMESTAMP, value->integer);
    default:
        return value->type != DW_TEXT && add_exact(sheet, text);
    }
}

static void add_cell(struct sheet *sheet, dw_value value)
{
    dw_day open_end = sheet->format->output.open_end;
    if (value.type == DW_DATE && value.integer == DW_DAY_OPEN)
        value.integer = day_for_open_end(open_end);
    struct room room;
    struct bytes text = value_text(&value, &room);
    if (!add_typed(sheet, &value, text))
        add_text(sheet, text);
}

/* ---- Parts ---- */

/* With no values, the columns' names. */
static void add_row(struct sheet *sheet, const dw_value *values)
{
    if (++sheet->row > SHEET_ROWS)
        err_set(sheet->xml.err, DW_USAGE,
                "a spreadsheet holds 1,048,575 rows under its header: ask for fewer");
    buf_printf(&sheet->xml, "<row r='%zu'>", sheet->row);
    for (sheet->column = 0; sheet->column < sheet->format->width; sheet->column++) {
        if (values)
            add_cell(sheet, values[sheet->column]);
        else
            add_text(sheet, bytes_text(sheet->format->names[sheet->column]));
    }
    add(sheet, "</row>");
}

static void add_sheet(struct sheet *sheet, dw_rows *rows)
{
    /* In a narrower column, a timestamp would show as ###. */
    add(sheet, XML "<worksheet " MAIN ">"
                   "<sheetFormatPr defaultColWidth='20' defaultRowHeight='15'/><sheetData>");
    add_row(sheet, NULL);
    while (!failed(sheet->xml.err) && !failed(&rows->err) && rows->next(rows)) {
        add_row(sheet, rows->values);
        if (sheet->xml.size >= FORMAT_SEND_BYTES)
            flush(sheet);
    }
    err_copy(sheet->xml.err, &rows->err);
    add(sheet, "</sheetData></worksheet>");
}

static void add_styles(struct sheet *sheet)
{
    static const char *const codes[] = {"General", "@", "yyyy\\-mm\\-dd",
                                        "yyyy\\-mm\\-dd\\ hh:mm:ss"};
    add(sheet, XML "<styleSheet " MAIN "><numFmts>");
    for (int style = STYLE_TEXT; style < STYLES; style++) {
        int places = style - STYLE_PLACES;
        buf_printf(&sheet->xml, "<numFmt numFmtId='%d' formatCode='%s%.*s'/>",
                   FIRST_OWN_FORMAT + style, places < 0 ? codes[style] : "0",
                   places > 0 ? places + 1 : 0, ".000000000000000");
    }
    add(sheet, "</numFmts><fonts><font><sz val='11'/><name val='Calibri'/></font></fonts>"
               "<fills><fill><patternFill patternType='none'/></fill>"
               "<fill><patternFill patternType='gray125'/></fill></fills>"
               "<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs><cellXfs>");
    for (int style = STYLE_GENERAL; style < STYLES; style++)
        buf_printf(&sheet->xml,
                   "<xf numFmtId='%d' fontId='0' fillId='0' borderId='0' xfId='0' "
                   "applyNumberFormat='1'/>",
                   style == STYLE_GENERAL ? 0 : FIRST_OWN_FORMAT + style);
    add(sheet, "</cellXfs></styleSheet>");
}

static void end_part(struct sheet *sheet)
{
    flush(sheet);
    zip_end(&sheet->zip);
}

void xlsx_write(const struct format *format, dw_rows *rows, dw_error *err)
{
    if (format->output.terminal) {
        err_set(err, DW_USAGE, "a workbook is not for a terminal: send it to a file");
        return;
    }
    struct sheet sheet = {.format = format, .xml.err = err};
    zip_open(&sheet.zip, format, err);
    for (size_t i = 0; i < COUNT_OF(FIXED_PARTS); i++) {
        zip_begin(&sheet.zip, FIXED_PARTS[i][0]);
        add(&sheet, FIXED_PARTS[i][1]);
        end_part(&sheet);
    }
    zip_begin(&sheet.zip, "xl/styles.xml");
    add_styles(&sheet);
    end_part(&sheet);
    zip_begin(&sheet.zip, "xl/worksheets/sheet1.xml");
    add_sheet(&sheet, rows);
    end_part(&sheet);
    zip_close(&sheet.zip);
    buf_free(&sheet.xml);
}
