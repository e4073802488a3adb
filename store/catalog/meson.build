store_sources += files(
  'catalog.c', 'definition.c', 'definition_table.c', 'document.c', 'forgotten.c',
  'definition_sql.c', 'drift.c', 'from.c', 'reads.c',
  'input.c', 'ledger.c', 'migrate.c', 'migration_steps.c',
  'names.c', 'preset.c', 'route.c', 'route_record.c', 'schema.c',
  'kinds.c', 'schema_key.c', 'schema_order.c',
  'seen.c', 'sides.c', 'slots.c', 'state.c', 'store.c', 'upstream.c', 'widening.c',
)
