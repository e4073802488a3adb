store_sources += files('apply.c', 'columns.c', 'plan.c', 'rewrite.c')
