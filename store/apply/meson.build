store_sources += files('apply.c', 'columns.c', 'init.c', 'plan.c', 'rewrite.c', 'statements.c')
