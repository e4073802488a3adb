import java.sql.*;

/** Prints a SQLite file's tables as a BI tool finds them: each column's name and type, and its value in the first row. */
class ListTables {
    public static void main(String[] args) throws SQLException {
        try (Connection db = DriverManager.getConnection("jdbc:sqlite:" + args[0])) {
            DatabaseMetaData catalog = db.getMetaData();
            for (ResultSet tables = catalog.getTables(null, null, "%", new String[] {"TABLE"}); tables.next();) {
                String table = tables.getString("TABLE_NAME");
                System.out.println(table);
                ResultSet row = db.createStatement().executeQuery("select * from \"" + table + "\"");
                row.next();
                for (ResultSet columns = catalog.getColumns(null, null, table, "%"); columns.next();) {
                    String name = columns.getString("COLUMN_NAME");
                    System.out.println("  " + name + " " + columns.getString("TYPE_NAME") + " " + row.getObject(name));
                }
            }
        }
    }
}
